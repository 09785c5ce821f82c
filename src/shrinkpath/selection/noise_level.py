"""The penalty below which noise enters a path, by which stability selection tells strong columns from the rest.

Take a standardized column that is independent of everything. At a fit with weighted residuals r (minus the
loss's gradient in η), its score Σ x_i·r_i is about normal with standard deviation ‖r‖, and it enters the lasso
path once λ falls below the size of that score. So a column that half-samples pick while λ is above c·‖r‖ is
doing what a permuted copy of it seldom would, and no permuted copies need be fitted to know that.

If a column's score on all rows is t standard deviations, on a half it is about t + e, with e standard normal.
That gives the chance that `STRONG_SHARE` of the halves pick a noise column above c·‖r‖, and c is set so that
this chance, over all columns, is as small as required.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from shrinkpath import intake
from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.families import BaseFamily
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.fit import Fit
from shrinkpath.path.problem import MemoryProblem

STRONG_SHARE = 0.95  # not all the halves, or more of them would make the test stricter without limit
_LARGEST_SCORE = 12.0  # in standard deviations, beyond which the normal density is nothing
_N_SCORES, _N_BISECTIONS = 240, 12  # enough to place c within 0.01


class NoiseLevel(NamedTuple):
    lambdas: Floats  # (p,) for each feature, at a learned factor of 1; infinite for one that does not compete
    least: float  # the λ below which nothing that enters is likely to be above it
    design_effect: float  # how many times higher it is for a column that is constant within groups
    is_above: Mask  # (p,) the features that the fit on all rows has at that level


def noise_level(
    problem: MemoryProblem, fit: Fit, lambdas: Floats, owners: Indices, chance: float, n_halves: int
) -> NoiseLevel:
    """Follow the path on all rows down to where λ meets the level that its own residuals imply.

    `chance` is the expected number of noise columns that may pass for strong.
    """
    from scipy.special import ndtr, ndtri

    competes, penalty = owners >= 0, problem.penalty(fit.options)
    margin = _margin(chance / (owners.max() + 1), n_halves) / math.sqrt(2)  # in a half's standard deviations
    # A column has a chance to enter with each of its levels and each class, so each must do better.
    n_chances = np.bincount(owners[competes])[owners[competes]] * problem.sample.response.n_outputs
    multiples = -math.sqrt(2) * ndtri(ndtr(-margin) / n_chances) / penalty.l1_ratio
    if penalty.factors is not None:
        multiples /= penalty.factors[competes]
    if not penalty.standardize:
        multiples *= fit.loss.scaling.spreads[competes]
    if penalty.column_groups is not None:
        # A group's score is the RMS of its columns', so at most their largest.
        largest = np.zeros(owners.max() + 1)
        np.maximum.at(largest, owners[competes], multiples)
        multiples = largest[owners[competes]]
    is_grouped = penalty.grouped or penalty.column_groups is not None

    typical, level = float(np.median(multiples)) / _typical_factor(fit, competes), math.inf
    fits = (
        (lam, trace, step) for trace, _ in fit.stretches(lambdas) for step, lam in enumerate(trace.lambdas)
    )
    for lam, trace, step in fits:
        if lam <= level or lam == lambdas[-1]:  # the level only falls with λ, so it cannot be met sooner
            at_level = trace.coefficients.rows(slice(step, step + 1))
            residuals = _residuals(problem, fit.loss.family, at_level)
            spread = _score_spread(residuals, is_grouped)
            if (level := typical * spread) >= lam:
                break

    levels, is_above = np.full(len(owners), np.inf), np.zeros(len(owners), bool)
    levels[competes] = multiples * spread
    is_above[at_level.indices[at_level.values[0] != 0] // at_level.n_outputs] = True
    design_effect = 1.0
    if problem.extras["groups"] is not None and spread > 0:
        _, groups = intake.labels_of(problem.extras["groups"], "groups", problem.n_rows)
        totals = np.array([np.bincount(groups, each) for each in residuals], float)
        design_effect = max(_score_spread(totals, is_grouped) / spread, 1.0)
    return NoiseLevel(levels, min(levels.min(), level), design_effect, is_above & competes)


def _typical_factor(fit: Fit, competes: Mask) -> float:
    factors = np.ones(1) if fit.learned_factors is None else fit.learned_factors[competes]
    factors = factors[(factors > 0) & (factors < np.inf)]
    return float(np.median(factors)) if len(factors) else 1.0


def _residuals(problem: MemoryProblem, family: BaseFamily, fit: Coefficients) -> Floats:
    """(K, n)"""
    sample = problem.sample
    likelihood = family.bind(sample.response.values, sample.weights)
    residuals: Floats = likelihood.evaluate(problem.eta(fit, np.arange(problem.n_rows)))[1][0]
    return residuals


def _score_spread(residuals: Floats, is_grouped: bool) -> float:
    """A grouped penalty tests the length of a column's K scores, and any other tests each one."""
    squares = np.square(residuals).sum(axis=1)
    return math.sqrt(squares.sum() if is_grouped else squares.max())


@cache
def _margin(chance: float, n_halves: int) -> float:
    """The least c at which a noise column passes for strong with no more than this chance."""
    from scipy.special import bdtr, ndtr

    width = _LARGEST_SCORE / _N_SCORES
    scores = (np.arange(_N_SCORES) + 0.5) * width
    masses = 2 * width * np.exp(-(scores**2) / 2) / math.sqrt(2 * math.pi)
    most_misses = n_halves - math.ceil(STRONG_SHARE * n_halves)
    low, high = 0.0, _LARGEST_SCORE
    for _ in range(_N_BISECTIONS):
        middle = (low + high) / 2
        miss = ndtr(middle - scores) - ndtr(-middle - scores)
        low, high = (middle, high) if masses @ bdtr(most_misses, n_halves, miss) > chance else (low, middle)
    return high
