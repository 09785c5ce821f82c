"""What a Cox model keeps of its training rows, and the risks and survival curves that follow from it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, ReadOnlyArrays
from shrinkpath.errors import DataWarning, warn
from shrinkpath.families.base import MAX_EXPONENT, Response, allow_overflow
from shrinkpath.families.partial_likelihood import BATCH_CELLS
from shrinkpath.families.risk_sets import RiskSets
from shrinkpath.families.targets import Labels
from shrinkpath.notes import Note, Option


@dataclass(frozen=True, eq=False)
class Cohort(ReadOnlyArrays):
    """The training rows' risk sets: a life table with a line for each distinct start, stop, event and stratum."""

    values: Floats = field(repr=False)  # (m, 4), in the coding of Cox's `Response.values`
    weights: Floats = field(repr=False)  # (m,) in units of the average training row's weight
    eta: Floats = field(repr=False)  # (m,) or (L, m): the log of the line's mean exp(η)

    @classmethod
    def of(cls, values: Floats, weights: Floats, eta: Floats) -> "Cohort":
        """From rows, with (L, n) `eta`. Those of weight 0 are left out."""
        if not weights.all():
            values, weights, eta = values[weights > 0], weights[weights > 0], eta[:, weights > 0]
        weights, stops = weights / weights.mean(), np.sort(values[:, 1])
        if (stops[1:] > stops[:-1]).all():  # nothing to merge
            return cls(values, weights, eta)
        order, lines = np.lexsort(values.T), np.empty(len(values), np.intp)
        ordered = values[order]
        is_first = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
        lines[order] = is_first.cumsum() - 1
        totals = np.bincount(lines, weights).astype(float)
        parts = np.array_split(eta, min(len(eta), 1 + eta.size // BATCH_CELLS))
        merged = np.concatenate([_log_sums(part, weights, lines) for part in parts])
        return cls(ordered[is_first], totals, merged - np.log(totals))

    def follow_ups(self, n_strata: int) -> Floats:
        """The last time at which a row of each stratum was watched; −∞ where it has none."""
        _, stops, _, strata = self.values.T
        lasts = np.full(n_strata, -np.inf)
        np.maximum.at(lasts, strata.astype(np.intp), stops)
        return lasts


@dataclass(frozen=True, eq=False)
class Baseline(ReadOnlyArrays):
    """The hazard at η = 0 at each event time. It is kept as a log, since η = 0 may be far from any data.

    A path's baseline has a first axis for its L penalties; index it to get one model's.
    Release 0.1 recorded none of the last three fields.
    """

    event_times: Floats = field(repr=False)  # (T,) increasing within each stratum
    event_strata: Indices = field(repr=False)  # (T,) positions in `labels`, or zeros
    log_hazards: Floats = field(repr=False)  # (T,) or (L, T)
    labels: Labels | None = None
    center: Any = None  # a float or (L,): the average training row's η, offset included
    follow_ups: Floats | None = None  # the last in each stratum
    cohort: Cohort | None = None  # needed only for the deviance of new rows

    @classmethod
    def of(cls, sets: RiskSets, log_hazards: Floats, response: Response, eta: Floats) -> "Baseline":
        """From the training rows' risk sets and their (L, n) linear predictors."""
        center = eta @ sets.weights / sets.weights.sum()
        cohort = Cohort.of(response.values, sets.weights, eta)
        follow_ups = cohort.follow_ups(len(response.labels or [None]))
        return cls(sets.times.copy(), sets.strata, log_hazards, response.labels, center, follow_ups, cohort)

    def __getitem__(self, index: Any) -> "Baseline":
        return replace(
            self,
            log_hazards=self.log_hazards[index].copy(),
            center=None if self.center is None else self.center[index],
            cohort=self.cohort and replace(self.cohort, eta=self.cohort.eta[index].copy()),
        )

    @property
    def times(self) -> Floats:
        """The distinct times at which some curve steps down."""
        return np.unique(self.event_times)

    @property
    def corners(self) -> Floats:
        """The times that are enough to draw any curve: the origin, `times`, and each stratum's last follow-up."""
        ends = np.empty(0) if self.follow_ups is None else self.follow_ups[np.isfinite(self.follow_ups)]
        return np.unique(np.concatenate([[self.event_times.min(initial=0)], self.event_times, ends]))

    def own_strata(self, codes: Floats | Indices, labels: Labels | None) -> Indices:
        """Positions in `labels` as positions in this model's. Strata that it never saw come after its own."""
        places = {label: k for k, label in enumerate(dict.fromkeys([*(self.labels or ()), *(labels or ())]))}
        return np.array([places[label] for label in labels] if labels else [0])[codes.astype(np.intp)]

    def last_follow_up(self, stratum: int) -> float:
        """The time up to which a stratum's training rows were watched; infinite where that was not recorded."""
        if self.follow_ups is None:
            return np.inf
        return float(self.follow_ups[stratum]) if stratum < len(self.follow_ups) else -np.inf

    @allow_overflow
    def survival(self, eta: Floats, times: Floats, strata: Indices) -> Floats:
        """One model's chance of surviving beyond each time, (n, times); NaN past the stratum's last follow-up."""
        if self.follow_ups is None and times.max(initial=-np.inf) > self.event_times.max(initial=-np.inf):
            _warn_of_unknown_follow_up()
        curves = np.empty((len(eta), len(times)))
        for stratum in np.unique(strata):
            steps, rows = self.event_strata == stratum, strata == stratum
            logs = self.log_hazards[steps]
            level = logs.max() if len(logs) else 0.0  # accumulating far from 0 would round at every step
            cumulative = np.logaddexp.accumulate(np.append(-np.inf, logs - level))
            reached = cumulative[self.event_times[steps].searchsorted(times, side="right")]
            reached[times > self.last_follow_up(stratum)] = np.nan
            curves[rows] = np.exp(-np.exp((eta[rows, None] + level) + reached))
        return curves


def _log_sums(eta: Floats, weights: Floats, lines: Indices) -> Floats:
    """log Σ w·exp(η) over the rows of each line, for (B, n) `eta`. Ratios of risks are capped, to stay finite."""
    levels = eta @ weights[:, None] / len(weights)
    risks = eta - levels
    np.exp(risks.clip(-MAX_EXPONENT, MAX_EXPONENT, out=risks), out=risks)
    risks *= weights
    return levels + np.log([np.bincount(lines, one) for one in risks])


def _warn_of_unknown_follow_up() -> None:
    note = Note(
        "Some of ",
        Option("times"),
        " lie past the last event, and this model, saved by an earlier release, does not know how long its "
        "rows were followed. Its curves stay level there. Fit it again to get NaN past the last follow-up.",
        kind="unknown follow-up",
    )
    warn(note, DataWarning)
