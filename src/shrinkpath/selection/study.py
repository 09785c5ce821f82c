"""The result of a selection study, alone and beside another. Standard errors are those of Monte Carlo."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath.arrays import Floats, Mask, ReadOnlyArrays
from shrinkpath.display import Printable, Summary, capitalized
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.intake import positions
from shrinkpath.lazy import cached_property
from shrinkpath.model.method import Method
from shrinkpath.notes import Option
from shrinkpath.plots import selection as plots
from shrinkpath.selection.near_copies import StandIns

if TYPE_CHECKING:
    import polars as pl

MEASURES = {"frequency": "Selection frequency", "mean_abs": "Mean absolute slope"}
_BLOCK_CELLS = 2**18  # slopes summarized at a time
_PLAIN = Method()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SelectionStudy(Printable, ReadOnlyArrays):
    """With K classes or responses, a feature's size is the length of its K slopes."""

    lambdas: Floats  # (L,) in the order given
    coefs: Floats  # (repeats, p, L), or (repeats, K, p, L), on the original scale
    converged: Mask  # (repeats, L)
    feature_names: tuple[str, ...]
    sources: tuple[str, ...]  # the column of the data that each feature came from
    l1_ratio: float
    stand_ins: StandIns  # in the first data set
    penalty: Method = _PLAIN

    @property
    def repeats(self) -> int:
        return len(self.coefs)

    @property
    def method(self) -> str:
        return self.penalty.name(self.l1_ratio)

    @property
    def frequency(self) -> Floats:
        """(p, L) the share of repetitions that select each feature."""
        return self._estimates["frequency"][0].copy()

    @property
    def frequency_se(self) -> Floats:
        return self._estimates["frequency"][1].copy()

    @property
    def mean_abs(self) -> Floats:
        """(p, L) the mean absolute slope, zeros included."""
        return self._estimates["mean_abs"][0].copy()

    @property
    def mean_abs_se(self) -> Floats:
        return self._estimates["mean_abs"][1].copy()

    def any_of(self, *columns: int | str) -> Floats:
        """(L,) the share of repetitions that select at least one of these columns, or groups by name."""
        return np.asarray(self._selects(columns).mean(axis=0))

    def pair(self, first: int | str, second: int | str) -> dict[str, Floats]:
        """The (L,) shares of the four outcomes for two columns, given by position or name."""
        one, other = self._selects([first]), self._selects([second])
        outcomes = {
            "first_only": one & ~other,
            "second_only": ~one & other,
            "both": one & other,
            "neither": ~one & ~other,
        }
        return {name: happened.mean(axis=0) for name, happened in outcomes.items()}

    def table(self, measure: str | None = None) -> "pl.DataFrame":
        """A row for each feature and penalty; or one `measure`, with a column for each penalty."""
        import polars as pl

        if measure is None:
            names = [name + suffix for name in MEASURES for suffix in ("", "_se")]
            return self._long({name: getattr(self, name) for name in names})
        values = self._estimates[_checked(measure)][0]
        headings = [f"λ={lam:.12g}" for lam in self.lambdas]
        return pl.DataFrame({"term": self.feature_names} | dict(zip(headings, values.T)))

    def pair_table(self, first: int | str, second: int | str) -> "pl.DataFrame":
        """`pair`, with a row for each penalty."""
        import polars as pl

        shares = self.pair(first, second)
        errors = {f"{name}_se": self._share_se(share) for name, share in shares.items()}
        return pl.DataFrame({"lambda": self.lambdas} | shares | errors)

    def stand_in_table(self) -> "pl.DataFrame":
        """For each set of near-copies and penalty, how often any member is selected."""
        import polars as pl

        rows: list[tuple[Any, ...]] = []
        for names, members in zip(self.stand_ins.sets, self.stand_ins.positions):
            shares, best = self.any_of(*members), self.frequency[list(members)].max(axis=0)
            rows += [
                (", ".join(names), *row) for row in zip(self.lambdas, shares, self._share_se(shares), best)
            ]
        numbers = dict.fromkeys(["lambda", "any_member", "any_member_se", "best_member"], pl.Float64)
        return pl.DataFrame(rows, {"members": pl.String} | numbers, orient="row")

    def plot(self, ax: Any = None, *, measure: str = "frequency") -> Any:
        """One measure, "frequency" or "mean_abs", for each feature and penalty."""
        return plots.plot_study(**self._plot_arguments(measure), ax=ax)

    def plot_pair(self, first: int | str, second: int | str, ax: Any = None) -> Any:
        """The four outcomes of `pair` at each penalty."""
        shares = self.pair(first, second).values()
        one, other = (key if isinstance(key, str) else self.feature_names[key] for key in (first, second))
        outcomes = list(zip([f"only {one}", f"only {other}", "both", "neither"], shares))
        return plots.plot_outcomes(self.lambdas, outcomes, ax=ax, title=capitalized(self.method))

    def beside(self, other: "SelectionStudy", labels: tuple[str, str] | None = None) -> "StudyComparison":
        """This study and another of the same columns and penalties, such as one of another method."""
        if not isinstance(other, SelectionStudy):
            raise InputTypeError(
                f"beside takes another selection study, not {type(other).__name__}.", kind="wrong type"
            )
        if other.feature_names != self.feature_names or not np.array_equal(other.lambdas, self.lambdas):
            raise InputError(
                "The two studies must have the same columns and the same ",
                Option("lambdas"),
                ".",
                kind="studies differ",
            )
        if labels is None:
            labels = (self.method, other.method) if self.method != other.method else ("first", "second")
        if len(labels) != 2 or len({*labels, "term", "lambda", "change", "change_se"}) != 6:
            raise InputError(
                Option("labels"),
                f" must be two different names for the table's columns, not {labels!r}.",
                kind="repeated name",
            )
        return StudyComparison((self, other), (str(labels[0]), str(labels[1])))

    @cached_property
    def _estimates(self) -> dict[str, tuple[Floats, Floats]]:
        return {measure: _mean_and_se(self._blocks(measure)) for measure in MEASURES}

    def _blocks(self, measure: str) -> Iterator[Floats]:
        """The measure in each repetition, a few at a time, so that no second array of slopes is needed."""
        step = max(1, _BLOCK_CELLS // (len(self.feature_names) * len(self.lambdas)))
        for start in range(0, self.repeats, step):
            block = self.coefs[start : start + step]
            sizes = np.abs(block) if block.ndim == 3 else np.linalg.norm(block, axis=1)
            yield sizes if measure == "mean_abs" else np.sign(sizes)

    def _selects(self, columns: Any) -> Mask:
        """(repeats, L)"""
        places, groups = [], self.penalty.groups
        for key in columns:
            if groups is not None and key in groups.names and len(groups.codes) == len(self.feature_names):
                places += np.flatnonzero(groups.codes == groups.names.index(key)).tolist()
            else:
                places += positions([key], "columns", self.feature_names, self.sources)
        members = self.coefs[..., places, :]
        return np.asarray(members.any(axis=tuple(range(1, members.ndim - 1))))

    def _share_se(self, shares: Floats) -> Floats:
        return _standard_error(shares * (1 - shares), self.repeats)

    def _long(self, columns: dict[str, Floats]) -> "pl.DataFrame":
        import polars as pl

        terms = [name for name in self.feature_names for _ in self.lambdas]
        keys = {"term": terms, "lambda": np.tile(self.lambdas, len(self.feature_names))}
        return pl.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})

    def _plot_arguments(self, measure: str) -> dict[str, Any]:
        values, errors = self._estimates[_checked(measure)]
        details = {"names": self.feature_names, "label": MEASURES[measure], "title": capitalized(self.method)}
        return {"lambdas": self.lambdas, "values": values, "errors": errors} | details

    def _summary(self) -> Summary:
        failed = int((~self.converged).sum())
        facts: list[tuple[str, Any]] = [
            ("repetitions", self.repeats),
            ("certified", f"no, in {failed:,} fits" if failed else f"all {self.converged.size:,} fits"),
            ("standard error", f"at most {self.frequency_se.max():.2g} on a frequency"),
            ("stand-ins", [" ~ ".join(names) for names in self.stand_ins] or "none"),
        ]
        return Summary(f"Selection frequency, {self.method}", facts, lambda: self.table("frequency"))


@dataclass(frozen=True, eq=False, repr=False)
class StudyComparison(Printable):
    """Two studies of the same columns and penalties."""

    studies: tuple[SelectionStudy, SelectionStudy]
    labels: tuple[str, str]

    def table(self, measure: str = "frequency") -> "pl.DataFrame":
        """The measure in both studies, and the change from the first to the second.

        Equally long studies are paired repetition by repetition, which is far more precise on the same data.
        """
        first, second = self.studies
        (before, before_se), (after, after_se) = (
            study._estimates[_checked(measure)] for study in self.studies
        )
        errors = np.hypot(before_se, after_se)
        if first.repeats == second.repeats:
            _, errors = _mean_and_se(b - a for a, b in zip(first._blocks(measure), second._blocks(measure)))
        values = dict(zip(self.labels, (before, after)))
        return first._long(values | {"change": after - before, "change_se": errors})

    def plot(self, ax: Any = None, *, measure: str = "frequency") -> Any:
        """Both studies on one scale. `ax` holds one axes for each. Returns the figure."""
        panels = [
            study._plot_arguments(measure) | {"title": capitalized(label)}
            for study, label in zip(self.studies, self.labels)
        ]
        return plots.plot_studies(panels, ax=ax)

    def _summary(self) -> Summary:
        facts = [(label, f"{study.repeats:,} repetitions") for study, label in zip(self.studies, self.labels)]
        return Summary("Selection frequency in two studies", facts, self.table)


def _checked(measure: str) -> str:
    if measure not in tuple(MEASURES):
        raise InputError(
            Option("measure"), f" must be 'frequency' or 'mean_abs', not {measure!r}.", kind="unknown choice"
        )
    return measure


def _mean_and_se(blocks: Iterator[Floats]) -> tuple[Floats, Floats]:
    count, total, squares = 0, np.zeros(()), np.zeros(())
    for block in blocks:
        count += len(block)
        total, squares = total + block.sum(axis=0), squares + (block**2).sum(axis=0)
    mean = total / count
    return mean, _standard_error(np.maximum(squares / count - mean**2, 0), count)


def _standard_error(variance: Floats, count: int) -> Floats:
    """Of a mean, from the variance with divisor `count`. One repetition cannot tell."""
    return np.sqrt(variance / (count - 1)) if count > 1 else np.full(variance.shape, np.nan)
