"""The held-out errors that a cross-validated model keeps for its prediction intervals."""

from collections import defaultdict

import numpy as np

from shrinkpath.arrays import Indices
from shrinkpath.engine.loss import Sample
from shrinkpath.families import BaseFamily
from shrinkpath.model.intervals import HeldOutErrors
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.problem import linear_predictors
from shrinkpath.tuning.held_out import HeldOut

_MOST_ROWS = 50_000  # fix a coverage to about a tenth of a percent


def held_out_errors(held_out: HeldOut | None, rule: str, family: BaseFamily) -> HeldOutErrors | None:
    """None unless the target is a number, and the rows were in memory."""
    if held_out is None or family.task != "regression":
        return None
    observed = held_out.observed
    rows, splits = held_out.tested_rows()
    eta = held_out.chosen[rule].for_assessment(rows, splits).eta
    weights = np.ones(len(rows)) if observed.weights is None else observed.weights[rows]
    kept = np.flatnonzero(weights)
    if len(kept) > _MOST_ROWS:
        kept = np.random.default_rng(0).choice(kept, _MOST_ROWS, replace=False)
    y = family.observed(observed.values[rows[kept]], len(eta))
    return HeldOutErrors.of(
        family, y, eta[:, kept], weights[kept], int(np.count_nonzero(np.bincount(rows[kept])))
    )


class SampledFits:
    """For data in blocks: the splits' fits, and a sample of the rows on which to find their errors."""

    def __init__(self, sample: Sample, tests: list[Indices]) -> None:
        self._sample, self._tests = sample, tests
        self._stretches: dict[tuple[int, int], list[Coefficients]] = defaultdict(list)  # by split and blend

    def add(self, split: int, fits: Coefficients, n_lambdas: int) -> None:
        """One stretch of the grid: the null model, and then one blend after another."""
        for blend, start in enumerate(range(1, len(fits.values), n_lambdas)):
            self._stretches[split, blend].append(fits.rows(slice(start, start + n_lambdas)))

    def errors(self, blend: int, place: int, family: BaseFamily) -> HeldOutErrors | None:
        sample, parts = self._sample, []
        for split, test in enumerate(self._tests):
            if len(test):
                fit = Coefficients.joined(self._stretches[split, blend]).rows(slice(place, place + 1))
                parts.append(linear_predictors(sample, fit, test)[0])
        if not parts:
            return None
        rows, eta = np.concatenate(self._tests), np.concatenate(parts, axis=1)
        y = family.observed(sample.response.values[rows], len(eta))
        return HeldOutErrors.of(family, y, eta, sample.weights[rows], len(np.unique(rows)))
