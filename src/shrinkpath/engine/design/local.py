"""Linear columns, followed by groups of dense ones that are interpolated from small tables.

A row of a curve or a pair is a mix of two or four rows of its table. So products and Hessians are taken with those
few shares, and only their sums meet the tables. The dense columns are written out only for rarer tasks.
"""

from collections.abc import Sequence
from copy import copy
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import EPS, Floats, Indices, Matrix, aligned, as_dense
from shrinkpath.engine.design.base import EVERY, Columns, Design, Products
from shrinkpath.engine.design.dense import DenseDesign
from shrinkpath.engine.design.dense_columns import DenseColumns, Stackable
from shrinkpath.engine.design.dense_matrix import DenseMatrix
from shrinkpath.engine.design.scaling import Scaling
from shrinkpath.engine.kernels import local as kernels
from shrinkpath.engine.kernels.products import WIDTH
from shrinkpath.lazy import cached_property
from shrinkpath.runtime import checkpoint, spans

# (k, n) rows of a table, (k, n) shares that sum to 1, and the table.
Interpolation = tuple[Indices, Floats, Floats]

_LEAST_CELLS = 2**21  # of the dense columns, below which they are as quick
_LEAST_SAVING = 5  # dense columns for each share, since a scattered value costs that much more
_MOST_LINEAR = 1000  # columns, whose table is an identity matrix
_SECONDS_SAVED = 1e-6  # for each dense cell, in all the passes and Hessians of a tuning
_TILE_ROWS = 2**15  # each tile's Hessian has to meet the tables, so there are few
_WRITTEN_CELLS = 2**17  # that stay in cache while they are interpolated
_SAMPLED_ROWS = 1000  # for a linear column's origin
_FLAT = 1e3 * EPS  # a variance below this share of the mean square is rounding


class _Group(NamedTuple):
    slots: np.ndarray  # of each row's shares
    table: Floats
    columns: Indices  # that the table's are, where the column of ones is 0


class LocalColumns(Stackable):
    def __init__(self, places: np.ndarray, shares: Floats, groups: list[_Group]) -> None:
        ends = np.cumsum([0, *(len(group.table) for group in groups)])
        firsts = ends[:-1].repeat([len(group.slots) for group in groups]).astype(np.uintp)
        self._rows = kernels.Rows(places, shares, np.concatenate([group.slots for group in groups]), firsts)
        self._groups, self._spans = groups, list(map(slice, ends[:-1], ends[1:]))
        self._depth, self._width = int(ends[-1]), sum(len(group.columns) for group in groups)

    def on_rows(self, rows: Any) -> "LocalColumns":
        part, whole = copy(self), self._rows
        places, shares = (np.ascontiguousarray(each[rows]) for each in whole[:2])
        part._rows = whole._replace(places=places, shares=shares)
        return part

    def tiles(self, spans: list[tuple[int, int]]) -> list[Columns]:
        return [self.on_rows(slice(*span)) for span in spans]

    def predict(self, coefs: Floats) -> Floats:
        n_rows = len(self._rows.shares)
        eta = np.empty((len(coefs), n_rows))
        tabled = aligned(self._depth, WIDTH)
        side_by_side = aligned(n_rows, WIDTH)
        for start in range(0, len(coefs), WIDTH):
            some, tabled[:] = coefs[start : start + WIDTH].T, 0
            for group, span in zip(self._groups, self._spans):
                tabled[span, : some.shape[1]] = group.table @ some[group.columns]
            kernels.predict(self._rows, tabled, side_by_side)
            eta[start : start + WIDTH] = side_by_side[:, : some.shape[1]].T
        return eta

    def correlate(self, residuals: Floats) -> Floats:
        sums, side_by_side = aligned(self._depth, WIDTH), aligned(residuals.shape[1], WIDTH)
        products, side_by_side[:] = np.empty((len(residuals), self._width)), 0
        for start in range(0, len(residuals), WIDTH):
            some, sums[:] = residuals[start : start + WIDTH], 0
            side_by_side[:, : len(some)] = some.T
            kernels.correlate(self._rows, side_by_side, sums)
            products[start : start + WIDTH] = self._through_tables(sums[:, : len(some)]).T
        return products

    def gram(self, slots: Indices, classes: Indices, curvature: Any, single: bool) -> Floats:
        if curvature.shares is None:
            whole = self.weighted_gram(curvature.diagonal[0], single)
            return whole if np.array_equal(slots, np.arange(self._width)) else whole[np.ix_(slots, slots)]
        gram, shares = np.empty((len(slots), len(slots))), curvature.shares
        for j, k in combinations_with_replacement(range(len(shares)), 2):
            whole = self.weighted_gram((j == k) * curvature.diagonal[j] - shares[j] * shares[k], single)
            first, second = classes == j, classes == k
            gram[np.ix_(first, second)] = block = whole[np.ix_(slots[first], slots[second])]
            gram[np.ix_(second, first)] = block.T
        return gram

    def weighted_gram(self, weights: Floats, single: bool = False) -> Floats:
        checkpoint()
        half, count = np.zeros((self._depth, self._depth)), len(self._rows.slots)
        room = np.empty(count, np.uintp), np.empty(count)
        kernels.add_half_gram(self._rows, np.require(weights, requirements=["C", "W"]), *room, half)
        half = self._through_tables(self._through_tables(half.astype(np.float32) if single else half).T)
        return np.add(half, half.T, dtype=float)

    def stack(self, slots: Indices, factors: Floats, dtype: Any) -> Floats:
        out, (places, shares, *_) = np.empty((self._width, len(factors)), dtype), self._rows
        for own, table, columns in self._groups:
            for span in spans(len(factors), 1 + len(factors) * len(own) * len(columns) // _WRITTEN_CELLS):
                rows = slice(*span)
                mixes = (shares[rows][:, own] * factors[rows, None])[:, None]
                out[columns, rows] = (mixes @ table[places[rows][:, own]])[:, 0].T
        return out if np.array_equal(slots, np.arange(self._width)) else out[slots]

    def _whole(self) -> Floats:
        cells = self.stack(np.arange(self._width), np.ones(len(self._rows.shares)), float)
        cells.setflags(write=False)
        return cells

    def _through_tables(self, sums: Floats) -> Floats:
        """From a row for each of the tables' rows to one for each column."""
        out = np.empty((self._width, sums.shape[1]), sums.dtype)
        for group, span in zip(self._groups, self._spans):
            out[group.columns] = group.table.T.astype(sums.dtype, copy=False) @ sums[span]
        return out


class LocalDesign(DenseDesign):
    def __init__(self, linear: Design, parts: Sequence[Interpolation], names: Any) -> None:
        """The first of `parts` is that of the linear columns."""
        depths, widths = _sizes(parts)
        self._linear, self.names = linear, names
        self.n_rows, self.n_columns = linear.n_rows, sum(widths) - 1
        self.n_cells = self.n_rows * self.n_columns
        self.shape = linear.shape._replace(n_columns=self.n_columns, n_cells=self.n_cells)
        self._places, self._shares = (
            np.empty((self.n_rows, sum(depths)), kind) for kind in (np.uint16, float)
        )
        for span in spans(self.n_rows, 1 + self._shares.size // _WRITTEN_CELLS):
            rows = slice(*span)
            self._places[rows], self._shares[rows] = (
                np.vstack([part[j][:, rows] for part in parts]).T for j in (0, 1)
            )
        slots = np.split(np.arange(sum(depths), dtype=np.uintp), np.cumsum(depths))
        columns = np.split(np.arange(sum(widths)), np.cumsum(widths))
        self._groups = list(map(_Group, slots, [part[2] for part in parts], columns))

    @staticmethod
    def suits(linear: Design, n_added: int) -> bool:
        """Whether a fit with Hessians would gain, as far as the sizes tell."""
        cells = linear.n_rows * n_added
        is_large = cells > _LEAST_CELLS and linear.n_columns <= min(_MOST_LINEAR, n_added)
        return is_large and kernels.add_half_gram.is_worth(_SECONDS_SAVED * cells)

    @classmethod
    def of(cls, linear: Design, added: Sequence[Interpolation], names: Any) -> "LocalDesign | None":
        """None if the rows would have too many shares."""
        parts = [_as_shares(linear), *added]
        n_shares, n_columns = map(sum, _sizes(parts))
        return cls(linear, parts, names) if _LEAST_SAVING * n_shares < n_columns else None

    @cached_property
    def _X(self) -> Floats:  # type: ignore[override]
        return self.values()

    @cached_property
    def _matrix(self) -> DenseMatrix:  # type: ignore[override]
        return DenseMatrix(self._X.T, True)

    def values(self, rows: Any = EVERY, columns: Any = EVERY) -> Floats:
        return self._unscaled(np.arange(self.n_columns)[columns]).on_rows(rows)._whole()[1:].T

    def column_moments(self, weights: Floats) -> tuple[Floats, Floats]:
        moments = [self._linear.column_moments(weights)]
        for slots, table, _ in self._groups[1:]:
            own = _Group(slots, np.eye(len(table)), np.arange(len(table)))
            gram = LocalColumns(self._places, self._shares, [own]).weighted_gram(weights)
            means = gram.sum(axis=0) @ table
            variances = (gram @ (table - means) * (table - means)).sum(axis=0)
            moments.append((means, np.where(variances > _FLAT * means**2, variances, 0)))
        means, variances = map(np.concatenate, zip(*moments))
        return means, variances

    def require_usable(self, means: Floats, variances: Floats) -> None:
        """Only a linear column can be extreme."""
        self._linear.require_usable(*(each[..., : self._linear.n_columns] for each in (means, variances)))

    def view(self, scaling: Scaling) -> Products:
        return self.subset(scaling, np.arange(self.n_columns))

    def gather(self, scaling: Scaling, columns: Indices) -> Columns:
        return DenseColumns(DenseMatrix(self.subset(scaling, columns)._whole(), True))

    def subset(self, scaling: Scaling, columns: Indices) -> LocalColumns:
        return self._columns(columns, *scaling.transform[:, columns])

    def predict(self, rows: Indices, columns: Indices, slopes: Matrix) -> Floats:
        slopes = as_dense(slopes)
        return self._unscaled(columns).on_rows(rows).predict(np.pad(slopes, [(0, 0), (1, 0)]))

    def predict_by_part(self, parts: Indices, columns: Indices, slopes: Floats) -> Floats:
        return Design.predict_by_part(self, parts, columns, slopes)

    def tile_rows(self, n_columns: int) -> int:
        return _TILE_ROWS

    def _unscaled(self, columns: Indices) -> LocalColumns:
        return self._columns(columns, np.zeros(len(columns)), np.ones(len(columns)))

    def _columns(self, columns: Indices, centers: Floats, inverses: Floats) -> LocalColumns:
        wanted, centers, inverses = np.append(0, 1 + columns), np.append(0, centers), np.append(1, inverses)
        groups = []
        for slots, table, own in self._groups:
            if len(places := np.flatnonzero((own[0] <= wanted) & (wanted <= own[-1]))):
                table = table[:, wanted[places] - own[0]]
                table[slice(None) if own[0] else 0] -= centers[places]
                groups.append(_Group(slots, table * inverses[places], places))
        return LocalColumns(self._places, self._shares, groups)


def _sizes(parts: Sequence[Interpolation]) -> tuple[list[int], list[int]]:
    """The number of shares in a row, and of columns, for each."""
    return [len(places) for places, _, _ in parts], [table.shape[1] for _, _, table in parts]


def _as_shares(linear: Design) -> Interpolation:
    """The column of ones and the linear columns, as 1 times their medians, plus their departures from those.

    That keeps the digits of a column far from zero, and leaves a category's indicators one or two shares.
    """
    n_rows, n_columns, _ = linear.shape
    sampled = linear.values(slice(None, None, 1 + n_rows // _SAMPLED_ROWS))
    table, found = np.eye(1 + n_columns), []
    table[0, 1:] = origins = np.sort(sampled, axis=0)[len(sampled) // 2]
    for start, stop in spans(n_rows, 1 + n_rows * n_columns // _WRITTEN_CELLS):
        tile = linear.values(slice(start, stop)) - origins
        rows, columns = tile.nonzero()
        found.append((start + rows, 1 + columns, tile[rows, columns]))
    rows, columns, values = map(np.concatenate, zip(*found))
    counts = np.bincount(rows, minlength=n_rows)
    slots = 1 + np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    places, shares = (np.zeros((1 + counts.max(), n_rows), kind) for kind in (np.intp, float))
    shares[0], places[slots, rows], shares[slots, rows] = 1, columns, values
    return places, shares, table
