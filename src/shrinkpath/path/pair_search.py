"""Finding the pairs of columns whose interaction a model without pairs has left in its residuals.

Let r and h be the loss's residuals and curvatures at that model, and P a pair's products of coarse functions.

1. Every pair is screened by the score Pᵀr. With B the functions of all the columns, these are the blocks of one
   matrix, Bᵀ·diag(r)·B, so no product is formed.
2. The best few are formed, and taken one at a time by their `evidence`, given the main effects and the pairs that
   have been taken so far.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from shrinkpath.arrays import Floats, Indices, Matrix
from shrinkpath.engine.loss import Sample
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.curves import Bases, pair_of
from shrinkpath.path.evidence import Candidate, ResidualFit, residuals_and_curvatures, strongest
from shrinkpath.path.problem import MemoryProblem
from shrinkpath.tables.bases import RAMPS, Basis
from shrinkpath.tables.expansions import Expansion, functions

MOST_COLUMNS, MOST_ROWS = 60, 100_000  # that one search looks at
_BY_MAIN_EFFECT = 40  # of those columns, where there are more
_MOST_MAIN_FEATURES = 1000  # that the evidence is adjusted for
_SCREENED_SEGMENTS, _SCREENED_LEVELS = 4, 12
_COARSE_WIDTH, _COARSE_SEGMENTS = 25, 4
_SPARE_CANDIDATES = 10  # formed beyond thrice the number that is wanted, since near-copies crowd the list
_MAIN_PENALTY = 0.5  # of the λ at which a column of noise would enter
_MAIN_TOL = 1e-2
_NOISE_PAIRS = 7  # about one pair of noise in so many has any evidence at all
_LEAST_EVIDENCE = 4.0  # a Bayes factor of 7, however few the pairs
_CLEAR_SCORE = 2.5  # which one pair of noise in twenty reaches. Spare candidates need it


class PairSearch:
    """Searches any weighting of one problem's rows."""

    def __init__(self, problem: MemoryProblem) -> None:
        assert problem.encoding is not None
        self.problem, self.encoding = replace(problem, has_sought_pairs=True), problem.encoding
        self.bases = Bases.of_rows(problem.options, self.encoding, problem.linear, problem.sample.weights)

    def run(self, sample: Sample) -> list[Expansion]:
        """The pairs that the rows of positive weight show, strongest first."""
        main_effects, residuals, curvatures = self._fit_main_effects(sample)
        columns = self._screened_columns(sample, main_effects, residuals)
        bases = [basis for column in columns for basis in self.bases.of(column)]
        rows = np.flatnonzero(sample.weights)
        if len(rows) > MOST_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False))
        if not (curvatures[rows].any() and residuals[:, rows].any()):
            return []
        fit = ResidualFit(residuals[:, rows], curvatures[rows])
        used = self._main_features(main_effects, sample)
        fit.add_main_effects(lambda some: sample.design.values(rows, some).T, used)
        linear, most = self.problem.linear[rows], self.problem.options.interactions
        found = pairs_in_residuals(fit, bases, linear, self.encoding.starts, most)
        return [pair_of(each.bases[0], each.bases[1]) for each, _ in found]

    def _fit_main_effects(self, sample: Sample) -> tuple[Coefficients, Floats, Floats]:
        """A lightly penalized fit, with its residuals (K, n) and the mean over classes of its curvatures (n,)."""
        problem = self.problem
        options = replace(problem.options, l1_ratio=1.0, standardize=True, adaptive=False, tol=_MAIN_TOL)
        fit = problem.fit(options, problem.loss_of(sample, 1))
        lam = _MAIN_PENALTY * fit.solver.residual_scale * math.sqrt(sample.weights @ sample.weights)
        coefficients = fit.trace(np.array([lam or 1.0]))[0].coefficients
        eta = problem.eta(coefficients, np.arange(problem.n_rows))
        likelihood = fit.loss.family.bind(sample.response.values, sample.weights)
        return coefficients, *residuals_and_curvatures(likelihood, eta[0])

    def _sizes(self, main_effects: Coefficients, sample: Sample) -> Floats:
        """Each feature's largest standardized slope."""
        variances = sample.design.column_moments(sample.weights)[1]
        return np.asarray(np.abs(main_effects.dense()[..., 0]).max(axis=0) * np.sqrt(variances))

    def _main_features(self, main_effects: Coefficients, sample: Sample) -> Indices:
        columns, is_selected = main_effects.selection()
        if len(used := columns[is_selected[0]]) <= _MOST_MAIN_FEATURES:
            return used
        return np.sort(np.argsort(-self._sizes(main_effects, sample))[:_MOST_MAIN_FEATURES])

    def _screened_columns(self, sample: Sample, main_effects: Coefficients, residuals: Floats) -> list[str]:
        """Those with the largest main effects, and then those along which the residuals' size changes most.

        The latter finds a pair that has no main effects: x₁·x₂ is large where x₁ is far from its mean.
        """
        if len(pairable := self.bases.pairable) <= MOST_COLUMNS:
            return pairable
        design, weights, sources = sample.design, sample.weights, np.array(self.encoding.sources, object)
        squares = (residuals**2).sum(axis=0) / np.where(weights > 0, weights, 1)
        means, variances = design.column_moments(weights)
        tilted_means, tilted = design.column_moments(squares / squares.sum() if squares.any() else weights)
        scales = np.where(variances > 0, variances, np.inf)
        changes = (tilted_means - means) ** 2 / scales + ((tilted - variances) / scales) ** 2 / 2

        def ranked(scores: Floats) -> list[str]:
            order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
            return [column for column in dict.fromkeys(sources[order]) if column in allowed]

        allowed = set(pairable)
        by_effect = ranked(self._sizes(main_effects, sample))[:_BY_MAIN_EFFECT]
        kept = list(dict.fromkeys(by_effect + ranked(changes[: self.encoding.n_linear])))[:MOST_COLUMNS]
        return sorted(kept, key=self.encoding.starts.__getitem__)


def pairs_in_residuals(
    fit: ResidualFit, bases: Sequence[Basis], linear: Matrix, starts: Mapping[str, int], most: int
) -> Iterator[tuple[Candidate, float]]:
    """Up to `most` pairs of these bases, with their evidence, given the linear features of the fit's rows."""

    @cache
    def side(basis: Basis) -> np.ndarray:
        return fit.normalized(functions(basis, linear, starts))

    def formed(first: Basis, second: Basis) -> Candidate:
        coarse = pair_of(first, second, _COARSE_WIDTH, _COARSE_SEGMENTS).bases
        return Candidate((first, second), list(map(side, coarse)), fit)

    if len(bases) < 2:
        return iter(())
    screened = [
        each.coarser(_SCREENED_SEGMENTS if each.kind == RAMPS else _SCREENED_LEVELS) for each in bases
    ]
    ranked = fit.ranked_pairs([functions(basis, linear, starts) for basis in screened])
    spare = [pair for pair in ranked[3 * most :][:_SPARE_CANDIDATES] if pair[2] > _CLEAR_SCORE]
    candidates = [formed(bases[i], bases[j]) for i, j, _ in ranked[: 3 * most] + spare]
    return islice(strongest(candidates, fit, _least_evidence(len(bases))), most)


def _least_evidence(n_bases: int) -> float:
    """That which about one of so many pairs of noise would show. The penalty can still leave it out."""
    return max(2 * math.log(n_bases * (n_bases - 1) / 2 / _NOISE_PAIRS), _LEAST_EVIDENCE)


def with_sought_pairs(problem: MemoryProblem) -> MemoryProblem:
    """The problem with the pairs that all its rows show, if the options ask for a search."""
    if not problem.options.seeks_pairs:
        return problem
    return problem.with_pairs(PairSearch(problem).run(problem.sample))
