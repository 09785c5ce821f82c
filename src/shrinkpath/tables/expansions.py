"""Curves and pairs: groups of features that are worked out from the linear ones, and placed after them."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple, cast

import numpy as np

from shrinkpath.arrays import Floats, Indices, Matrix, as_dense, is_sparse
from shrinkpath.tables.bases import LEVELS, RAMPS, Basis, joint_covariance

_TILE_CELLS = 2**19  # of a group's features, which are worked out while they stay in the cache


class Component(NamedTuple):
    """Features that are one column's functions, or the products of two columns' functions."""

    bases: tuple[Basis, ...]
    features: slice

    @property
    def name(self) -> str:
        """Of the effect that they are a part of."""
        return pair_name(self.bases)

    @property
    def source(self) -> str:
        return self.bases[0].column if len(self.bases) == 1 else self.name


class Expansion(NamedTuple):
    """Features that enter and leave a model together: a curve, a date's months or weekdays, or a pair.

    A pair has each column's own functions before their products, so it never enters without its main effects.
    """

    bases: tuple[Basis, ...]

    @property
    def is_pair(self) -> bool:
        return len(self.bases) == 2

    @property
    def name(self) -> str:
        is_curve = not self.is_pair and self.bases[0].kind == RAMPS
        return pair_name(self.bases) + " (curve)" * is_curve

    @property
    def source(self) -> str:
        """The column or pair that it describes."""
        return self.name if self.is_pair else self.bases[0].column

    @property
    def width(self) -> int:
        return prod(1 + basis.width for basis in self.bases) - 1

    def names(self) -> list[str]:
        return [f"{self.name} [{number}]" for number in range(1, self.width + 1)]

    def components(self, start: int) -> Iterator[Component]:
        """Given the position of the first feature."""
        for bases in [(basis,) for basis in self.bases] + [self.bases] * self.is_pair:
            end = start + prod(basis.width for basis in bases)
            yield Component(bases, slice(start, end))
            start = end

    def size(self, slopes: Floats) -> Floats:
        """(K, width, L) → (K, L) the standard deviation of what it adds to η, were its columns independent."""
        variances = sum(
            (slopes[:, own] * (joint_covariance(bases) @ slopes[:, own])).sum(axis=1)
            for bases, own in self.components(0)
        )
        return np.asarray(np.sqrt(np.maximum(variances, 0)))

    def features(self, linear: Matrix, starts: Mapping[str, int]) -> Floats:
        """(width, n), from the linear features and the position among them of each column's first."""
        own = [functions(basis, linear, starts) for basis in self.bases]
        return self._joined(own)

    def interpolation(
        self, linear: Matrix, starts: Mapping[str, int]
    ) -> tuple[Indices, Floats, Floats] | None:
        """The features as mixes of the rows of a table: (k, n) places in it, their (k, n) shares, and the table.

        None if some row is a mix of levels, as one with an unseen level is.
        """
        sides = [_neighbours(basis, linear, starts) for basis in self.bases]
        if any(side is None for side in sides):
            return None
        (places, shares), *other = cast(list[tuple[Indices, Floats]], sides)
        nodes = np.indices([1 + basis.width for basis in self.bases]).reshape(len(sides), -1)
        table = self._joined([basis.at_nodes()[:, own] for basis, own in zip(self.bases, nodes)]).T
        if other:
            places = ((1 + self.bases[1].width) * places[:, None] + other[0][0]).reshape(-1, linear.shape[0])
            shares = products(shares, other[0][1])
        return places, shares, table

    def _joined(self, own: list[Floats]) -> Floats:
        return np.concatenate([*own, products(*own)]) if self.is_pair else own[0]


def pair_name(bases: Sequence[Basis]) -> str:
    return " × ".join(basis.name for basis in bases)


def functions(basis: Basis, linear: Matrix, starts: Mapping[str, int]) -> Floats:
    """(width, n). A gap counts as the mean, and an unseen level as the average of the levels."""
    start = starts[basis.column]
    if basis.kind == LEVELS:
        return basis.centered(dense_columns(linear, start + np.array(basis.points, np.intp)))
    return basis.of_feature(dense_columns(linear, [start])[0])


def _neighbours(basis: Basis, linear: Matrix, starts: Mapping[str, int]) -> tuple[Indices, Floats] | None:
    start = starts[basis.column]
    if basis.kind != LEVELS:
        return basis.neighbours(dense_columns(linear, [start])[0])
    indicators = linear[:, start + np.array(basis.points, np.intp)]
    counts, squares = (each @ np.ones(basis.width) for each in (indicators, indicators * indicators))
    if not ((counts == squares).all() and counts.max() <= 1):
        return None
    return (indicators @ np.arange(1.0, 1 + basis.width)).astype(np.intp)[None], np.ones((1, len(counts)))


def dense_columns(matrix: Matrix, columns: Sequence[int] | np.ndarray) -> Floats:
    """(columns, n)"""
    return np.ascontiguousarray(as_dense(matrix[:, columns]).T, dtype=float)


def products(first: Floats, second: Floats) -> Floats:
    """Each of the first functions times each of the second, with the second changing faster."""
    return (first[:, None] * second).reshape(len(first) * len(second), first.shape[1])


def in_tiles(
    expansion: Expansion, linear: Matrix, starts: Mapping[str, int]
) -> Iterator[tuple[slice, Floats]]:
    """The features (width, rows) of one range of rows after another."""
    step = max(1, _TILE_CELLS // expansion.width)
    for first in range(0, linear.shape[0], step):
        rows = slice(first, first + step)
        yield rows, expansion.features(linear[rows], starts)


def expanded(linear: Matrix, expansions: Sequence[Expansion], starts: Mapping[str, int]) -> Matrix:
    """The linear features, and then the others. Those are dense, so only many indicators keep the whole sparse."""
    (n_rows, n_linear), n_added = linear.shape, sum(expansion.width for expansion in expansions)
    stays_sparse = is_sparse(linear) and n_linear > 2 * n_added
    start = 0 if stays_sparse else n_linear
    matrix = np.empty((n_rows, start + n_added), order="F")
    if not stays_sparse:
        matrix[:, :start] = linear = linear.toarray(order="F") if is_sparse(linear) else linear
    for expansion in expansions:
        for rows, features in in_tiles(expansion, linear, starts):
            matrix[rows, start : start + expansion.width] = features.T
        start += expansion.width
    if not stays_sparse:
        return matrix
    from scipy.sparse import csc_array, hstack

    return hstack([linear, csc_array(matrix)], format="csc")
