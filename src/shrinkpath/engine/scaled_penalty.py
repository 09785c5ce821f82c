"""One fit's penalty, as its solver takes it. This is the elastic net, and `GroupPenalty` extends it."""

from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.kernels import terms as formulae
from shrinkpath.engine.kernels.penalty import (
    FLOOR,
    L1,
    L2,
    LOWER,
    UPPER,
    YARDSTICK,
    Rounding,
    Terms,
    entry_thresholds,
)
from shrinkpath.lazy import cached_property


class Derivatives(NamedTuple):
    """Of the penalty, in the active coefficients. A group's block of the Hessian is diag(diagonal) − radial·radialᵀ."""

    is_active: Mask
    gradient: Floats
    diagonal: Floats
    radial: Floats
    labels: Indices
    full: Any = None  # with whitened groups, a sparse matrix that takes the place of diag(diagonal)

    def times(self, step: Floats) -> Floats:
        across = self.diagonal * step if self.full is None else self.full @ step
        return across - self.radial * np.bincount(self.labels, self.radial * step)[self.labels]

    def add_to(self, matrix: Floats, places: Indices) -> None:
        """Add their Hessian to a matrix of the coefficients at `places`."""
        if self.full is None:
            matrix[np.diag_indices(len(places))] += self.diagonal[places]
        else:
            matrix += self.full[places][:, places].toarray()
        radial, labels = self.radial[places], self.labels[places]
        rows, columns = np.divmod(np.flatnonzero(labels[:, None] == labels), len(places))
        matrix[rows, columns] -= radial[rows] * radial[columns]


class ScaledPenalty:
    """On some unit-scale coefficients. Here each is a group of its own."""

    is_separable = True  # and convex, which is all that the factor can take
    is_concave = is_whitened = False
    terms: Any

    def __init__(self, table: Floats) -> None:
        self._table, self.terms = table, Terms(table)

    @property
    def labels(self) -> Indices:
        """Each coefficient's group."""
        return np.arange(self._table.shape[1])

    # For each coefficient. The weights are per unit of λ.
    l1_weights = property(lambda self: self._table[L1])
    lower = property(lambda self: self._table[LOWER])
    upper = property(lambda self: self._table[UPPER])

    @property
    def ridge_weights(self) -> Floats:
        return self._table[L2]  # type: ignore[no-any-return]

    @property
    def is_fixed(self) -> Mask:
        return np.asarray(self.lower == self.upper)

    @property
    def is_unbounded(self) -> Mask:
        return np.asarray((self.lower == -np.inf) & (self.upper == np.inf))

    @property
    def least_yardstick(self) -> float:
        return float(self._table[FLOOR].min())

    def yardsticks(self, lam: float, places: slice) -> Floats:
        """What the certificate measures these coefficients' violations against."""
        return np.maximum(lam * self._table[YARDSTICK, places], self._table[FLOOR, places])

    def per_group(self, per_coef: np.ndarray) -> np.ndarray:
        """Of values that a group's coefficients share."""
        return per_coef

    def per_coef(self, per_group: np.ndarray) -> np.ndarray:
        return per_group

    def sums(self, values: np.ndarray) -> Any:
        """For each group."""
        return values

    def norms(self, coefs: Floats) -> Floats:
        return np.abs(coefs)

    def whole_groups(self, indices: Indices) -> Mask:
        """The groups that have all their coefficients among these."""
        is_there = np.zeros(self._table.shape[1], bool)
        is_there[indices] = True
        return is_there

    def on(self, indices: Indices) -> "ScaledPenalty":
        """On a working set."""
        return ScaledPenalty(self._table.take(indices, axis=1))

    def bounds_alone(self, is_left_out: Mask) -> "ScaledPenalty":
        """For an unpenalized fit, with some coefficients held at 0."""
        table = self._table.copy()
        table[L1 : L2 + 1] = table[LOWER : UPPER + 1, is_left_out] = 0
        return ScaledPenalty(table)

    def confined(self, coefs: Floats, distances: Floats) -> "ScaledPenalty":
        """With bounds that also keep within these distances of a feasible point."""
        table = self._table.copy()
        np.maximum(table[LOWER], coefs - distances, out=table[LOWER])
        np.minimum(table[UPPER], coefs + distances, out=table[UPPER])
        return ScaledPenalty(table)

    def tangent(self, lam: float, coefs: Floats) -> "ScaledPenalty":
        """The convex penalty that touches this one at `coefs`, and lies nowhere below it."""
        return self

    def rise(self, start: Floats, end: Floats, lam: float = 1.0) -> float:
        """Per unit of λ, on which only a concave penalty's still depends."""
        return float(formulae.rise(start, end, self.terms, lam)[0])

    def entry_lambdas(self, gradient: Floats, noise: float = 0.0) -> Floats:
        """The λ below which this gradient would move each group from zero; 0 for one with no L1 weight."""
        thresholds = np.empty(len(self._inverse_l1))
        self._fill_thresholds(gradient, thresholds)
        if noise:
            thresholds[thresholds <= noise] = 0
        thresholds *= self._inverse_l1
        return thresholds

    def certify(self, lambdas: Floats, coefs: Floats, gradients: Floats, rounding: Rounding) -> Floats:
        kkt = np.empty(len(lambdas))
        formulae.certify(gradients, coefs, self.terms, lambdas, rounding, kkt)
        return kkt

    def certify_zeros(
        self, lambdas: Floats, coefs: Floats, gradients: Floats, groups: Mask, rounding: Rounding
    ) -> Floats:
        """Over some groups that are zero. `coefs` need hold only the others."""
        kkt = np.empty(len(lambdas))
        formulae.certify_zeros(gradients, coefs, groups, self._terms_at_zero, lambdas, rounding, kkt)
        return kkt

    def derivatives(self, lam: float, coefs: Floats) -> Derivatives:
        is_active, rows = np.empty(len(coefs), bool), np.empty((3, len(coefs)))
        formulae.derivatives(coefs, self.terms, lam, is_active, rows)
        return Derivatives(is_active, rows[0], rows[1], rows[2], self.labels)

    def on_signs_of(self, coefs: Floats, reference: Floats) -> Floats:
        """`coefs`, with 0 wherever getting there from `reference` would cross or leave a kink."""
        return np.where((coefs * reference > 0) | (self.l1_weights == 0), coefs, 0)

    def clip(self, coefs: Floats) -> Floats:
        return coefs.clip(self.lower, self.upper)

    def kinks_along(self, lam: float, coefs: Floats, step: Floats) -> tuple[Floats, float]:
        """How much of a step each coefficient takes before its group turns around, and the first zero or bound."""
        turns, room = self._turns(lam, coefs, step), np.where(step > 0, self.upper, self.lower) - coefs
        return turns, min(turns.min(), (room[step != 0] / step[step != 0]).min(initial=np.inf))

    def duality_gap(self, lam: float, coefs: Floats, gradient: Floats, loss: float) -> float:
        """For least squares and a convex penalty, from the gradient, and so with no further pass over X.

        The dual point is the residual, shrunk until it is feasible. The gap is then the Fenchel-Young gap of the
        loss plus that of each group's penalty. Unpenalized coefficients are taken to be at their optimum. A group
        counts by its norm alone, so bounds on it leave the gap wider than it need be.
        """
        sizes, products, coefs = self.norms(gradient), self.sums(gradient * coefs), self.norms(coefs)
        matters = (coefs != 0) | (sizes > lam * self.per_group(self.l1_weights))
        table = self.per_group(self._table.T)[matters].T
        sizes, products, coefs = sizes[matters], products[matters], coefs[matters]
        l1, l2 = lam * table[L1], lam * table[L2]
        reach = np.where(gradient[matters] < 0, table[UPPER], -table[LOWER]) if self.is_separable else np.inf
        is_ray = (l2 == 0) & (reach == np.inf)
        shrink = 1 / (sizes / np.where(is_ray & (l1 > 0), l1, np.inf)).max(initial=1.0)
        excess = np.where(is_ray, 0, np.maximum(shrink * sizes - l1, 0))
        best = np.minimum(np.divide(excess, l2, out=np.where(is_ray, 0, reach), where=l2 > 0), reach)
        gaps = l1 * coefs + l2 / 2 * (coefs**2 - best**2) + excess * best + shrink * products
        return max(float(gaps.sum() + (1 - shrink) ** 2 * loss), 0.0)

    @property
    def _terms_at_zero(self) -> Any:
        return self.terms

    def _turns(self, lam: float, coefs: Floats, step: Floats) -> Floats:
        crosses = (lam * self.l1_weights > 0) & (coefs * step < 0)
        return np.divide(-coefs, step, out=np.full(len(step), np.inf), where=crosses)

    def _fill_thresholds(self, gradient: Floats, out: Floats) -> None:
        entry_thresholds(gradient, Terms(self._table), out)

    @cached_property
    def _inverse_l1(self) -> Floats:
        l1 = self.per_group(self.l1_weights)
        return np.divide(1.0, l1, out=np.zeros(len(l1)), where=l1 > 0)
