"""One fit's penalty on groups, or with a concave shape. Its formulae are in `kernels.groups`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.kernels import groups as formulae
from shrinkpath.engine.kernels.groups import BEND, UNIT, WITHIN, Groups
from shrinkpath.engine.kernels.penalty import L1, L2, LOWER, N_ROWS, UPPER, Terms
from shrinkpath.engine.scaled_penalty import Derivatives, ScaledPenalty
from shrinkpath.lazy import cached_property


class Roots(NamedTuple):
    """The matrices R of whitened groups."""

    matrices: Floats  # as `Groups` holds them
    starts: Indices  # for each coefficient, where its group's begin, or −1
    ranks: Indices  # for each coefficient, a number that increases along its group's rows of R


def by_size(starts: Indices, order: Indices, is_wanted: Mask) -> Iterator[tuple[Indices, Indices]]:
    """The wanted groups of each size, and their members as (groups, size), for array operations on them all."""
    sizes = np.diff(starts)
    for size in np.unique(sizes[is_wanted]).tolist():
        groups = np.flatnonzero(is_wanted & (sizes == size))
        yield groups, order[starts[groups, None] + np.arange(size)]


class GroupPenalty(ScaledPenalty):
    is_separable = False
    terms: Groups

    def __init__(
        self, table: Floats, labels: Indices | None, reach: float, roots: Roots | None = None
    ) -> None:
        """Coefficients with the same label form a group; with None, each is its own."""
        self._table, self._roots, count = table, roots, table.shape[1]
        self.is_concave, self.is_whitened = bool(table[BEND].any()), roots is not None
        self._firsts: Any = slice(None)  # a coefficient of each group
        starts = np.arange(count + 1)
        order = self._labels = starts[:-1]
        self._are_single = labels is None or np.bincount(labels).max() == 1
        if labels is not None and not self._are_single:
            order = labels.argsort(kind="stable") if roots is None else np.lexsort((roots.ranks, labels))
            is_first = np.append(True, np.diff(labels[order]) != 0)
            starts, self._labels = np.append(np.flatnonzero(is_first), count), np.empty(count, np.intp)
            self._labels[order], self._firsts = is_first.cumsum() - 1, order[is_first]
        matrices = np.empty(0) if roots is None else roots.matrices
        root_starts = np.full(len(starts) - 1, -1) if roots is None else roots.starts[self._firsts]
        self.terms = Groups(table, starts, order, matrices, root_starts, reach)

    units = property(lambda self: self._table[UNIT])
    within_weights = property(lambda self: self._table[WITHIN])

    @property
    def labels(self) -> Indices:
        return self._labels

    def has_groups_of(self, size: int) -> bool:
        """Whether every group has this many coefficients, and is not whitened."""
        return not self.is_whitened and bool((np.diff(self.terms.starts) == size).all())

    @property
    def is_plain(self) -> bool:
        """Whether a group that can move at all is only shrunk towards zero, by a constant threshold."""
        is_free = self.is_unbounded | self.is_fixed
        return not (self.is_concave or self.within_weights.any()) and bool(is_free.all())

    @property
    def ridge_weights(self) -> Floats:
        """The diagonal of the ridge term's Hessian."""
        weights: Floats = self._table[L2]
        return weights * self._metric.diagonal() if self.is_whitened and weights.any() else weights

    def per_group(self, per_coef: np.ndarray) -> np.ndarray:
        return per_coef[self._firsts]

    def per_coef(self, per_group: np.ndarray) -> np.ndarray:
        return per_group if self._are_single else per_group[self._labels]

    def sums(self, values: np.ndarray) -> Any:
        return values if self._are_single else np.bincount(self._labels, values)

    def norms(self, coefs: Floats) -> Floats:
        return np.sqrt(self.sums(coefs**2))

    def whole_groups(self, indices: Indices) -> Mask:
        sizes = np.diff(self.terms.starts)
        return np.asarray(np.bincount(self._labels[indices], minlength=len(sizes)) == sizes)

    def on(self, indices: Indices) -> "GroupPenalty":
        """Any part of a group that is there without the rest is held at 0."""
        table, reach, roots = self._table.take(indices, axis=1), self.terms.reach, self._roots
        if self._are_single:
            return GroupPenalty(table, None, reach)
        is_part = ~self.whole_groups(indices)[self._labels[indices]]
        table[LOWER : UPPER + 1, is_part] = 0
        if roots is not None:
            roots = Roots(roots.matrices, np.where(is_part, -1, roots.starts[indices]), roots.ranks[indices])
        return GroupPenalty(table, self._labels[indices], reach, roots)

    def bounds_alone(self, is_left_out: Mask) -> ScaledPenalty:
        table = self._table.copy()
        table[[L1, L2, WITHIN, BEND]] = table[LOWER : UPPER + 1, is_left_out] = 0
        if self._are_single:
            return ScaledPenalty(table[:N_ROWS])
        return GroupPenalty(table, self._labels, 1.0)

    def tangent(self, lam: float, coefs: Floats) -> "GroupPenalty":
        if not self.is_concave:
            return self
        table, reach = self._table.copy(), self.terms.reach
        sizes = self.per_coef(np.sqrt(self.sums(coefs * self._metric_times(coefs))))
        table[L1] = np.clip(reach * table[L1] - table[BEND] * sizes / (lam or 1), 0, table[L1])
        table[BEND] = 0
        return GroupPenalty(table, None if self._are_single else self._labels, 1.0, self._roots)

    @property
    def _terms_at_zero(self) -> Any:
        """There a concave penalty on single coefficients is the lasso, whose test is quicker."""
        return Terms(self._table) if self._are_single else self.terms

    def derivatives(self, lam: float, coefs: Floats) -> Derivatives:
        found = super().derivatives(lam, coefs)
        if self._roots is None:
            return found
        scales = np.sqrt(found.diagonal / self._metric.diagonal())
        return found._replace(full=(self._metric * scales * scales[:, None]).tocsr())

    def on_signs_of(self, coefs: Floats, reference: Floats) -> Floats:
        """A group passes its kink when it turns around."""
        agreement = self.sums(coefs.ravel() * self._metric_times(reference.ravel()))
        is_kept = self.per_coef(agreement > 0) | (self.l1_weights == 0)
        return np.where(is_kept & ((coefs * reference > 0) | (self.within_weights == 0)), coefs, 0)

    def _turns(self, lam: float, coefs: Floats, step: Floats) -> Floats:
        outward = self._metric_times(coefs)
        inward, has_kink = -self.sums(outward * step), lam * self.per_group(self.l1_weights) > 0
        turns = np.full(len(inward), np.inf)
        np.divide(self.sums(outward * coefs), inward, out=turns, where=has_kink & (inward > 0))
        crosses = (lam * self.within_weights > 0) & (coefs * step < 0)
        own = np.divide(-coefs, step, out=np.full(len(step), np.inf), where=crosses)
        return np.minimum(self.per_coef(turns), own)

    def _fill_thresholds(self, gradient: Floats, out: Floats) -> None:
        if self._are_single:
            super()._fill_thresholds(gradient, out)
        else:
            formulae.entry_thresholds(gradient, self.terms, out)

    def roots_of(self, groups: Indices, size: int) -> tuple[Floats, Floats]:
        """R and its inverse, for whitened groups of one size."""
        cells = self.terms.root_starts[groups, None] + np.arange(2 * size * size)
        both = self.terms.roots[cells].reshape(-1, 2, size, size)
        return both[:, 0], both[:, 1]

    def _metric_times(self, coefs: Floats) -> Floats:
        return self.units**2 * coefs if self._roots is None else self._metric @ coefs  # type: ignore[no-any-return]

    @cached_property
    def _metric(self) -> Any:
        """RᵀR for all the groups, as one sparse matrix."""
        from scipy.sparse import csr_array

        terms, count = self.terms, len(self._labels)
        plain = np.flatnonzero(self.per_coef(terms.root_starts < 0))
        parts = [(self.units[plain] ** 2, plain, plain)]
        for groups, places in by_size(terms.starts, terms.order, terms.root_starts >= 0):
            root = self.roots_of(groups, size := places.shape[1])[0]
            parts.append(((root @ root).ravel(), places.repeat(size), np.tile(places, size).ravel()))
        values, rows, columns = map(np.concatenate, zip(*parts))
        return csr_array((values, (rows, columns)), shape=(count, count))
