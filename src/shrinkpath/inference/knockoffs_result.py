"""The result of `knockoffs`."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask, ReadOnlyArrays
from shrinkpath.display import Printable, Summary, counted

if TYPE_CHECKING:
    import polars as pl

ROUNDING = 1 + 1e-9  # so that one in ten is within a rate of 0.1


def fewest_discoveries(fdr: float) -> int:
    return math.ceil(1 / (fdr * ROUNDING))


@dataclass(frozen=True, eq=False, repr=False)
class Knockoffs(Printable, ReadOnlyArrays):
    """The evidence for each of `sets`. A set is one column, or several that the data cannot tell apart."""

    sets: tuple[tuple[str, ...], ...]
    is_selected: Mask
    e_value: Floats  # the mean over draws. That of a set with no effect is about 1 at most
    needed: float  # the e-value that selection took
    statistics: Floats  # (draws, sets) positive where a set beat its knockoffs
    fdr: float
    method: str  # "fixed-X", "studentized fixed-X" or "second-order"
    assumptions: str
    is_proved: bool  # whether the bound on the rate is exact under those
    unpenalized: tuple[str, ...]
    classes: tuple[Any, ...] | None  # of a binary target
    cautions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # about the reading of the data

    @property
    def draws(self) -> int:
        return len(self.statistics)

    @property
    def selected_sets(self) -> list[tuple[str, ...]]:
        """The discoveries, strongest first. Each says that at least one of its columns matters."""
        return [self.sets[j] for j in self._order if self.is_selected[j]]

    @property
    def selected(self) -> list[str]:
        """The columns of the selected sets."""
        return [name for names in self.selected_sets for name in names]

    @property
    def guarantee(self) -> str:
        """The bound on the false-discovery rate, and what it rests on, in words."""
        bound = f"is at most {self.fdr:g}"
        if not self.is_proved:
            bound = f"is about {self.fdr:g} or less"
        elif self.draws > 1:
            bound = f"aims at {self.fdr:g}, and is provably at most {2 * self.fdr:g},"
        return f"The false-discovery rate {bound} if {self.assumptions}."

    @property
    def _order(self) -> Indices:
        return np.lexsort((-self.statistics.mean(axis=0), -self.e_value))

    def table(self) -> "pl.DataFrame":
        """One row for each set, strongest first. `wins` is the share of draws in which it beat its knockoffs."""
        import polars as pl

        names, wins = [", ".join(names) for names in self.sets], (self.statistics > 0).mean(axis=0)
        columns = {"columns": names, "e_value": self.e_value, "wins": wins, "selected": self.is_selected}
        return pl.DataFrame(columns)[self._order]

    def plot(self, ax: Any = None) -> Any:
        """The largest e-values, beside the one that selection took."""
        from shrinkpath.plots.inference import plot_evidence

        table, title = self.table(), f"Knockoffs at a rate of {self.fdr:g}"
        values, is_selected = table["e_value"].to_numpy(), table["selected"].to_numpy()
        return plot_evidence(
            table["columns"].to_list(),
            values,
            is_selected,
            needed=self.needed,
            fewest=fewest_discoveries(self.fdr),
            title=title,
            ax=ax,
        )

    def _summary(self) -> Summary:
        facts = [
            ("selected", self.selected or "none"),
            ("guarantee", self.guarantee),
            *([("adjusted for", self.unpenalized)] if self.unpenalized else []),
            *(("caution", caution) for caution in self.cautions),
        ]
        return Summary(f"Knockoffs, {self.method}, {counted(self.draws, 'draw')}", facts, self.table)
