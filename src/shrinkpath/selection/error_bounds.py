"""Bounds on the false selections of complementary-pairs stability selection (Shah and Samworth, 2013).

Each half-sample picks at most q of p columns. The bounds are on the expected number of selected columns
among those that a half-sample picks no more often than the average, q/p.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.checks import number_above, whole_number
from shrinkpath.errors import InputError
from shrinkpath.notes import Option

ASSUMPTIONS = {
    "unimodal": "noise columns are picked no more often than average, and the share of pairs in which both "
    "halves pick one has a unimodal distribution",
    "none": "noise columns are picked no more often than average",
}
USUAL_THRESHOLD = 0.75  # where the two branches of the unimodal bound meet
_ROUNDING = 1e-9  # so that a threshold of 0.6 asks for 60 of 100 halves, and not 61
_MOST_FALSE = 1e9


@dataclass(frozen=True)
class ErrorBound:
    n_columns: int
    pairs: int
    assumption: str

    def at(self, budget: int, threshold: float) -> float:
        """The bound for the columns that at least a `threshold` share of the half-samples pick."""
        return float(self._by_count(budget)[math.ceil(2 * self.pairs * threshold - _ROUNDING)])

    def largest_budget(self, false_selections: float, threshold: float, most: int) -> int:
        """The most columns that a half-sample may pick within the bound, but at least one."""
        budget = 1
        while budget < most and self.at(budget + 1, threshold) <= false_selections:
            budget += 1
        return budget

    def lowest_threshold(self, false_selections: float, budget: int) -> float:
        bounds = self._by_count(budget)
        if bounds[-1] > false_selections:
            raise InputError(
                f"No threshold keeps the expected false selections to {false_selections:g} when each "
                f"half-sample picks {budget} of {self.n_columns} columns: the least is {bounds[-1]:.3g}. "
                "Raise ",
                Option("false_selections"),
                " or ",
                Option("pairs"),
                ". Or lower ",
                Option("max_features"),
                ".",
                kind="bound cannot be kept",
            )
        return int(np.argmax(bounds <= false_selections)) / (2 * self.pairs)

    def _by_count(self, budget: int) -> Floats:
        """The bound when 0, 1, … 2·pairs half-samples must pick a column. Only a majority has one."""
        B, share = self.pairs, budget / self.n_columns
        factors = np.full(2 * B + 1, np.inf)
        thresholds = np.arange(B + 1, 2 * B + 1) / (2 * B)
        factors[B + 1 :] = 1 / (2 * thresholds - 1)  # Markov's inequality
        if self.assumption == "unimodal" and share <= 1 / math.sqrt(3):
            thresholds = thresholds[1:]
            sharper = np.where(
                thresholds <= 0.75,
                1 / (2 * (2 * thresholds - 1 - 1 / (2 * B))),
                4 * (1 - thresholds + 1 / (2 * B)) / (1 + 1 / B),
            )
            applies = thresholds > 0.5 + min(share**2, 1 / (2 * B) + 0.75 * share**2)
            np.minimum(factors[B + 2 :], sharper, out=factors[B + 2 :], where=applies)
        return factors * budget**2 / self.n_columns


class Targets(NamedTuple):
    """What the user has fixed of the three figures that the bound ties together."""

    false_selections: float | None
    threshold: float | None
    budget: int | None
    n_rows: int = 0  # of positive weight, set once the data is known

    @classmethod
    def checked(cls, false_selections: Any, threshold: Any, budget: Any) -> "Targets":
        if all(value is not None for value in (false_selections, threshold, budget)):
            raise InputError(
                "Any two of ",
                Option("false_selections"),
                ", ",
                Option("threshold"),
                " and ",
                Option("max_features"),
                " fix the third. Drop one.",
                kind="conflicting options",
            )
        return cls(
            None
            if false_selections is None
            else number_above(false_selections, "false_selections", 0, _MOST_FALSE),
            None if threshold is None else number_above(threshold, "threshold", 0.5, 1),
            None if budget is None else whole_number(budget, "max_features", 1),
        )

    @property
    def allowed(self) -> float:
        return self.false_selections or 1.0

    @property
    def fix_budget(self) -> bool:
        return self.budget is not None or None not in (self.false_selections, self.threshold)

    def can_be_met(self, bound: ErrorBound) -> bool:
        return bound.n_columns > 0 and bound.at(1, self.threshold or 1.0) <= self.allowed

    def largest_budget(self, bound: ErrorBound) -> int:
        # Past half its rows a path takes in little but noise, and past half the columns it barely selects.
        most = min(self.n_rows // 4, bound.n_columns // 2)
        return bound.largest_budget(self.allowed, self.threshold or USUAL_THRESHOLD, most)

    def settle(self, bound: ErrorBound) -> tuple[int, float]:
        """The budget of each half-sample, and the threshold."""
        if self.budget is not None:
            whole_number(self.budget, "max_features", 1, bound.n_columns)
            return self.budget, self.threshold or bound.lowest_threshold(self.allowed, self.budget)
        budget = self.largest_budget(bound)
        lowest = bound.lowest_threshold(self.allowed, budget)
        if not self.can_be_met(bound):
            raise InputError(
                Option("threshold"),
                f" must be at least {lowest:g} for ",
                Option("false_selections", self.allowed),
                ".",
                kind="bound cannot be kept",
            )
        return budget, self.threshold or lowest
