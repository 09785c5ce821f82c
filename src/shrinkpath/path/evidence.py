"""How strongly a model's residuals ask for a group of features that it lacks.

The evidence is twice the log Bayes factor for adding the group, with normal coefficients, in the loss's quadratic
model. That compares groups of different sizes fairly, and passes over one that only repeats another.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.families import Likelihood
from shrinkpath.runtime import checkpoint
from shrinkpath.tables.bases import Basis
from shrinkpath.tables.expansions import products

# In rows: enough to settle collinear features, and too little to leave a main effect behind.
_MAIN_RIDGE = 5.0
# Features that are added at once: enough for matrix products, and few enough to reuse memory.
_MAIN_BLOCK = 40
_SAMPLED_ROWS = 4000  # which give a variance to a few percent
_ROUNDING = 1e-5  # a ridge that outweighs the errors of single precision
_PRIOR_SIZES = 4.0 ** np.arange(-1, 10)[:, None]  # a group's variance, in units of the noise's over the rows
_LEAST_PRODUCT_VARIANCE = 0.1  # a product that is nearly 0 on every row would pass for a sure one
_LEAST_EIGENVALUE = 1e-6  # of a column's functions, whose variances sum to 1


def residuals_and_curvatures(likelihood: Likelihood, eta: Floats) -> tuple[Floats, Floats]:
    """At one (K, n) predictor: the weighted residuals (K, n), and the mean curvature of the classes (n,)."""
    curvatures = likelihood.curvature(eta).diagonal.mean(axis=0)
    return likelihood.evaluate(eta[None].copy())[1][0], curvatures


class _Span:
    """Blocks of features on some rows, each whitened against those before, in single precision."""

    def __init__(self, weights: Floats) -> None:
        self.weights = (weights / (weights.sum() or 1.0)).astype(np.float32)
        self.blocks: list[np.ndarray] = []

    def add(self, features: np.ndarray, ridge: float) -> Floats:
        """Returns the matrix that has whitened what the earlier blocks leave of them."""
        weighted, left = features * self.weights, features.copy()
        gram = np.asarray(weighted @ features.T, float)
        for block in self.blocks:
            overlap = weighted @ block.T
            gram -= overlap @ overlap.T
            left -= overlap @ block
        variances, directions = np.linalg.eigh(gram)
        whitener = (directions / np.sqrt(np.maximum(variances, 0) + max(ridge, _ROUNDING))).T
        self.blocks.append(whitener.astype(np.float32) @ left)
        return np.asarray(whitener)


class ResidualFit:
    """Ridge regression of the residuals in the loss's quadratic model, to which features are added in blocks.

    It uses every row, and so do a candidate's scores. Only the variances of those are judged on a `sample`.
    """

    def __init__(self, residuals: Floats, curvatures: Floats) -> None:
        self.residuals, self.weights = residuals / curvatures.sum(), curvatures / curvatures.sum()
        self.sampled_rows: Any = slice(None)
        self.sample = self._whole = _Span(self.weights)
        if len(curvatures) > 2 * _SAMPLED_ROWS:
            # Rows are drawn evenly along the sum of the weights, so each then counts alike.
            jitter = np.random.default_rng(0).random(_SAMPLED_ROWS)
            marks = (np.arange(_SAMPLED_ROWS) + jitter) / _SAMPLED_ROWS
            self.sampled_rows = self.weights.cumsum()[:-1].searchsorted(marks)
            self.sample = _Span(np.ones(_SAMPLED_ROWS))
        self.add(np.ones((1, len(curvatures)), np.float32), 0.0)

    def standardized(self) -> np.ndarray:
        """(K, n) the residuals, on the scale on which the score of a feature of unit size has a variance of 1."""
        noise = np.maximum((self.residuals**2).sum(axis=1, keepdims=True), 1e-300)
        return np.asarray(self.residuals / np.sqrt(noise), np.float32)

    def normalized(self, features: Floats) -> np.ndarray:
        """Centred, with variances that sum to 1, and in single precision."""
        features = features - (features @ self.weights)[:, None]
        return np.asarray(features / (math.sqrt((features**2 @ self.weights).sum()) or 1.0), np.float32)

    def add_main_effects(self, features: Callable[[Indices], Floats], columns: Indices) -> None:
        """`features` gives the (columns, n) values of a few at a time."""
        for start in range(0, len(columns), _MAIN_BLOCK):
            block = np.concatenate(
                [self.normalized(each[None]) for each in features(columns[start:][:_MAIN_BLOCK])]
            )
            self.add(block, _MAIN_RIDGE / len(self.weights))

    def add(self, features: np.ndarray, ridge: float) -> None:
        checkpoint()
        scores = self._whole.add(features, ridge) @ (features @ self.residuals.T.astype(np.float32))
        self.residuals = self.residuals - scores.T.astype(np.float32) @ self._whole.blocks[-1] * self.weights
        if self.sample is not self._whole:
            self.sample.add(features[:, self.sampled_rows], ridge)

    def ranked_pairs(self, by_column: Sequence[Floats]) -> list[tuple[int, int, float]]:
        """The pairs of these columns' functions whose χ² is above its mean, by (χ² − df)/√df, greatest first."""
        whitened = [self._whitened(own) for own in by_column]
        owners = np.eye(len(whitened)).repeat([len(own) for own in whitened], axis=1)
        stacked = np.concatenate(whitened)
        squares = stacked**2 * np.sqrt(self._whole.weights)
        variances = np.maximum(squares @ squares.T, _LEAST_PRODUCT_VARIANCE)
        excess = sum(((stacked * own) @ stacked.T) ** 2 / variances - 1 for own in self.standardized())
        sizes = np.maximum(owners.sum(axis=1), 1)
        scores = np.triu(owners @ excess @ owners.T / np.sqrt(np.outer(sizes, sizes)), 1)
        best = np.argsort(-scores, axis=None, kind="stable")[: np.count_nonzero(scores > 0)]
        return [(*divmod(int(place), len(scores)), scores.flat[place]) for place in best]

    def _whitened(self, features: Floats) -> np.ndarray:
        features = self.normalized(features)
        variances, directions = np.linalg.eigh(features * self.weights @ features.T)
        is_kept = variances > _LEAST_EIGENVALUE
        return np.asarray((directions[:, is_kept] / np.sqrt(variances[is_kept])).T, np.float32) @ features


class Candidate:
    """One column's functions or the products of two columns', and what a `ResidualFit` leaves of their Gram matrix."""

    def __init__(self, bases: tuple[Basis, ...], sides: Sequence[np.ndarray], fit: ResidualFit) -> None:
        """`sides` has the normalized functions of each column."""
        self.bases, self._sides, self._n_blocks = bases, sides, 0
        sampled = self.features(fit.sampled_rows)
        self._weighted = sampled * fit.sample.weights
        self._gram = np.asarray(self._weighted @ sampled.T, float)

    def features(self, rows: Any = slice(None)) -> np.ndarray:
        return reduce(products, (side[:, rows] for side in self._sides))

    def evidence(self, fit: ResidualFit, residuals: np.ndarray) -> tuple[float, float]:
        """Twice the log Bayes factor at the best of several prior variances, and that variance over the noise's."""
        for block in fit.sample.blocks[self._n_blocks :]:
            overlap = self._weighted @ block.T
            self._gram -= overlap @ overlap.T
        self._n_blocks = len(fit.sample.blocks)
        curvatures, directions = np.linalg.eigh(self._gram)
        *others, last = self._sides
        scores = (reduce(products, [residuals, *others]) @ last.T).reshape(len(residuals), -1)
        squares = ((scores @ directions) ** 2).sum(axis=0)
        signals = _PRIOR_SIZES * np.maximum(curvatures, 0)
        evidence = (squares * _PRIOR_SIZES / (1 + signals) - len(residuals) * np.log1p(signals)).sum(axis=1)
        return float(evidence.max()), float(_PRIOR_SIZES[evidence.argmax(), 0])


def strongest(
    candidates: list[Candidate], fit: ResidualFit, least: float
) -> Iterator[tuple[Candidate, float]]:
    """The candidate with most evidence, which is then added to the fit, for as long as that is above `least`."""
    while candidates:
        checkpoint()
        residuals = fit.standardized()
        judged = [candidate.evidence(fit, residuals) for candidate in candidates]
        evidence, prior = max(judged)
        if evidence <= least:
            return
        best = candidates[judged.index((evidence, prior))]
        yield best, evidence
        fit.add(best.features(), 1 / prior)
        # One with no evidence at all is most unlikely to gain enough, and judging it again is the main cost.
        candidates = [each for each, (own, _) in zip(candidates, judged) if each is not best and own > 0]
