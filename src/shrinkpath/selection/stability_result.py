"""The result of stability selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, ReadOnlyArrays
from shrinkpath.display import Printable, Summary, counted, format_number
from shrinkpath.lazy import cached_property
from shrinkpath.plots.selection import plot_shares
from shrinkpath.selection.error_bounds import ASSUMPTIONS
from shrinkpath.selection.near_copies import StandIns

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Entries(ReadOnlyArrays):
    """One item for each time that a feature entered a half-sample's path within the budget."""

    halves: Indices
    features: Indices
    steps: Indices  # places on the decreasing grid

    @classmethod
    def joined(cls, features: Sequence[Indices], steps: Sequence[Indices]) -> "Entries":
        """From the features and steps of each half-sample, in order of entry."""
        halves = np.arange(len(features)).repeat([len(part) for part in features])
        return cls(halves, np.concatenate(features), np.concatenate(steps))

    def firsts(self, owners: Indices) -> tuple[Indices, Indices]:
        """The owner and step of each half-sample's first entry among each owner's features."""
        owned = owners[self.features]
        _, places = np.unique(self.halves * len(owners) + owned, return_index=True)
        return owned[places], self.steps[places]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StabilitySelection(Printable, ReadOnlyArrays):
    """How often the half-samples picked each column. A frame's column is picked when any of its levels is."""

    columns: tuple[str, ...]  # (m,) those that compete: not constant, unpenalized or removed
    lambdas: Floats  # (L,)
    threshold: float
    false_selections: float  # the bound on their expected number
    assumption: str
    max_features: int  # the columns that each half-sample may pick, besides the strong ones
    pairs: int
    converged: bool
    stand_ins: StandIns  # around the features that are picked often
    unpenalized: tuple[str, ...]  # features that are in every fit
    notes: tuple[str, ...]  # what was done to a frame's rows and columns
    feature_names: tuple[str, ...]  # those of one curve or pair share its name
    owners: Indices  # each feature's position in `columns`, or −1
    entries: Entries
    steps: Indices  # (L,) the place of each of `lambdas` on the grid that `entries` refers to
    strong: tuple[str, ...] = ()  # columns that nearly every half picks far above the level of noise
    classes: tuple[Any, ...] | None = None  # of y; with two, the second is the positive one
    unit: str = "column"  # or "group", or "term" if some are pairs: what `columns` names

    @cached_property
    def probability(self) -> Floats:
        """(m,) the share of half-samples that picked each column."""
        owners, _ = self.entries.firsts(self.owners)
        shares = np.bincount(owners, minlength=len(self.columns)) / (2 * self.pairs)
        shares.flags.writeable = False
        return shares

    @property
    def probabilities(self) -> Floats:
        """(m, L) the share that had picked each column by the time that λ fell to each penalty."""
        counts = np.zeros((len(self.columns), self.steps.max() + 1))
        np.add.at(counts, self.entries.firsts(self.owners), 1)
        return counts.cumsum(axis=1)[:, self.steps] / (2 * self.pairs)

    @property
    def selected(self) -> list[str]:
        """The columns at or above the threshold, the most probable first."""
        return [self.columns[j] for j in self._ranked() if self.probability[j] >= self.threshold]

    @property
    def guarantee(self) -> str:
        """The bound and what it rests on, as a sentence."""
        strong = ", and no strong column is only a proxy for real ones" if self.strong else ""
        return (
            f"The expected number of false selections is at most {format_number(self.false_selections)}, "
            f"if {ASSUMPTIONS[self.assumption]}{strong}."
        )

    @property
    def sampling(self) -> str:
        """What each half-sample could pick, as a phrase."""
        halves, n_others = counted(2 * self.pairs, "half-sample"), len(self.columns) - len(self.strong)
        if not n_others:
            return f"{halves} found every {self.unit} strong"
        strong = f", besides {len(self.strong):,} found strong" if self.strong else ""
        return f"{halves} each picked up to {self.max_features:,} of {counted(n_others, self.unit)}{strong}"

    def table(self) -> "pl.DataFrame":
        """One row for each column, the most probable first."""
        import polars as pl

        ranked = self._ranked()
        shares = self.probability[ranked]
        names = [self.columns[j] for j in ranked]
        return pl.DataFrame({"column": names, "probability": shares, "selected": shares >= self.threshold})

    def feature_table(self) -> "pl.DataFrame":
        """One row for each feature, such as a level or a whole curve, the most probable first."""
        import polars as pl

        shares = np.bincount(self.entries.features, minlength=len(self.owners)) / (2 * self.pairs)
        ranked = [j for j in np.argsort(-shares, kind="stable").tolist() if self.owners[j] >= 0]
        table = pl.DataFrame(
            {
                "term": [self.feature_names[j] for j in ranked],
                "column": [self.columns[self.owners[j]] for j in ranked],
                "probability": shares[ranked],
            }
        )
        return table.unique("term", keep="first", maintain_order=True)

    def stand_in_table(self) -> "pl.DataFrame":
        """For each set of near-copies, how often any member was picked. The bound does not cover sets."""
        import polars as pl

        entries, rows = self.entries, []
        for names, members in zip(self.stand_ins.sets, self.stand_ins.positions):
            is_member = np.isin(entries.features, members)
            counts = len(np.unique(entries.halves[is_member])), np.bincount(entries.features[is_member]).max()
            rows.append((", ".join(names), *(count / (2 * self.pairs) for count in counts)))
        schema = {"members": pl.String, "any_member": pl.Float64, "best_member": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row").sort(
            "any_member", descending=True, maintain_order=True
        )

    def plot(self, ax: Any = None) -> Any:
        """The probabilities along the path, with the threshold, and the leading columns named."""
        return plot_shares(
            self.lambdas,
            self.probabilities,
            self.columns,
            label="Selection probability",
            threshold=self.threshold,
            ax=ax,
        )

    def _ranked(self) -> list[int]:
        return np.argsort(-self.probability, kind="stable").tolist()  # type: ignore[no-any-return]

    def _summary(self) -> Summary:
        facts: list[tuple[str, Any]] = [
            ("selected", self.selected or "none"),
            ("sampling", self.sampling),
            ("threshold", self.threshold),
            ("bound", self.guarantee),
            ("certified", self.converged),
        ]
        if self.classes is not None:
            labels = list(map(str, self.classes))
            facts.append(("positive class", labels[1]) if len(labels) == 2 else ("classes", labels))
        facts += [
            ("stand-ins", f"any of {members}: {share:.0%}")
            for members, share, _ in self.stand_in_table().head(3).rows()
        ]
        facts += [(name, getattr(self, name)) for name in ("unpenalized", "notes") if getattr(self, name)]
        return Summary("Stability selection", facts, self.table)
