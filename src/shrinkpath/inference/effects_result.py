"""The result of `effects`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from shrinkpath.arrays import Floats, ReadOnlyArrays
from shrinkpath.display import Printable, Summary, counted, format_number
from shrinkpath.inference.refit import JointTest

if TYPE_CHECKING:
    import polars as pl

ALL_COLUMNS, DOUBLE_SELECTION, SPLITTING = "all columns", "double selection", "sample splitting"
_MEANINGS = {
    ALL_COLUMNS: "Each interval is for a column's coefficient in the unpenalized model with all the columns.",
    DOUBLE_SELECTION: (
        "Each interval is for a column's coefficient in the model with all the columns. "
        "It assumes that few of the others predict that column or the target."
    ),
    SPLITTING: (
        "The rows are too few to judge all the columns, so a random half selected some, and the other half "
        "judged them. Each interval is for a coefficient in the model with the selected columns alone."
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Printable, ReadOnlyArrays):
    """One entry for each number, and each level but the base, on the scale of η. NaN marks what is unknown."""

    names: tuple[str, ...]
    sources: tuple[str, ...]  # the column that each comes from
    bases: tuple[str | None, ...]  # the level that each is compared with
    estimate: Floats
    se: Floats
    df: Floats  # of the t distribution behind each interval
    spreads: Floats  # each feature's standard deviation
    level: float
    joint_tests: dict[str, JointTest]  # for each categorical column of three levels or more
    method: str  # "all columns", "double selection" or "sample splitting"
    controls: dict[str, tuple[str, ...]]  # those that double selection chose for each column
    n_factors: int  # principal components of the other columns, for which it adjusted too
    family: str
    ratio_name: str | None  # what exp(estimate) is called, where it has a meaning
    n_rows: int  # behind the estimates
    n_columns: int
    n_clusters: int | None
    classes: tuple[Any, ...] | None  # of a binary target. Effects are on the chance of the second
    cautions: tuple[str, ...] = ()  # about the estimates
    notes: tuple[str, ...] = ()  # about the reading of the data

    @property
    def lower(self) -> Floats:
        return self.estimate - self._margin

    @property
    def upper(self) -> Floats:
        return self.estimate + self._margin

    @property
    def _margin(self) -> Floats:
        return np.asarray(special.stdtrit(self.df, (1 + self.level) / 2) * self.se)

    @property
    @np.errstate(divide="ignore", invalid="ignore")
    def p_value(self) -> Floats:
        """Two-sided, for each effect by itself."""
        return np.asarray(2 * special.stdtr(self.df, -np.abs(self.estimate / self.se)))

    @property
    def p_adjusted(self) -> Floats:
        """By Holm's method, which bounds the chance of any false finding among all these effects."""
        values = self.p_value
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
        return values

    @property
    def meaning(self) -> str:
        """What the intervals are for, in words."""
        if not self.names:
            return "The rows are too few to judge all the columns, and a random half of them selected none."
        if self.n_factors:
            common = counted(self.n_factors, "common factor")
            return f"{_MEANINGS[self.method].removesuffix('.')}, beyond the {common} that it adjusts for."
        return _MEANINGS[self.method]

    @property
    def standard_errors(self) -> str:
        """Their kind, in words."""
        kind = 3 if self.family == "cox" else 2
        if self.n_clusters is None:
            return f"robust (HC{kind})"
        return f"clustered in {counted(self.n_clusters, 'group')} (CR{kind})"

    def table(self) -> "pl.DataFrame":
        """One row for each effect. Ratios, base levels and joint tests have columns where there are any."""
        import polars as pl

        numbers = {name: getattr(self, name) for name in ("estimate", "se", "lower", "upper")}
        numbers |= {"p_value": self.p_value, "p_adjusted": self.p_adjusted}
        if (ratio := self.ratio_name) is not None:
            with np.errstate(over="ignore"):
                numbers[ratio] = np.exp(self.estimate)
                numbers |= {f"{ratio}_{end}": np.exp(numbers[end]) for end in ("lower", "upper")}
        numbers["df"] = self.df
        if self.joint_tests:
            joint = {column: test.p_value for column, test in self.joint_tests.items()}
            numbers["p_joint"] = np.array([joint.get(column, np.nan) for column in self.sources])
        texts: dict[str, Any] = {"term": self.names}
        if any(base is not None for base in self.bases):
            texts |= {"source": self.sources, "base": self.bases}
        labels = pl.DataFrame(texts, dict.fromkeys(texts, pl.String))
        return labels.hstack(pl.DataFrame(numbers, nan_to_null=True))

    def plot(self, ax: Any = None, *, standardized: bool | None = None) -> Any:
        """Each estimate with its interval.

        `standardized` draws the effect of one standard deviation of each number, so that they can share an
        axis. That is the default where there are several columns.
        """
        from shrinkpath.plots.inference import plot_effects

        is_number = np.array([base is None for base in self.bases], bool)
        is_scaled = len(set(self.sources)) > 1 if standardized is None else standardized
        scales = np.where(is_number & is_scaled, self.spreads, 1)
        label = (self.ratio_name or "effect").replace("_", " ").capitalize()
        if is_scaled and is_number.any():
            label += ", per standard deviation of each number"
        return plot_effects(
            self.names,
            *(values * scales for values in (self.estimate, self.lower, self.upper)),
            label=label,
            title=f"Effects with {self.level * 100:g}% intervals",
            is_ratio=self.ratio_name is not None,
            ax=ax,
        )

    def _summary(self) -> Summary:
        scale = "probit" if self.family == "probit" else "odds"
        facts = [
            ("method", self.method),
            ("intervals", f"{self.level * 100:g}%. {self.meaning}"),
            ("standard errors", f"{self.standard_errors}, on {counted(self.n_rows, 'row')}"),
            *([(f"{scale} of", str(self.classes[-1]))] if self.classes else []),
            *(
                (f"all levels of {column}", f"p = {format_number(test.p_value)}")
                for column, test in self.joint_tests.items()
            ),
            *(("caution", caution) for caution in self.cautions),
        ]
        unshown = ("source", "df", "p_joint", f"{self.ratio_name}_lower", f"{self.ratio_name}_upper")
        return Summary(f"Effects, {self.family}", facts, lambda: self.table().drop(unshown, strict=False))
