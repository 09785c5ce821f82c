"""Sparse X. It is centred implicitly, so that it stays sparse."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sps

from shrinkpath.arrays import Floats, Indices, Matrix, aligned
from shrinkpath.design.base import Columns, Design, Hessian, View
from shrinkpath.design.moments import Moments
from shrinkpath.design.scaling import Scaling
from shrinkpath.errors import InputError
from shrinkpath.families import Curvature
from shrinkpath.kernels import sparse
from shrinkpath.runtime import n_workers, parallel_map

_FAR = 10.0  # a column whose mean is this many spreads from zero is 99% full, so centring it costs no space
_MOST_CELLS = 2**31 - 1
_FEW_PRODUCTS, _THREADED_CELLS = 50_000, 500_000
_NO_SHARES = np.empty((0, 0))


def _compressed(matrix: Matrix) -> sparse.Compressed:
    starts, indices = (np.asarray(part, np.int32).view(np.uint32) for part in (matrix.indptr, matrix.indices))
    parts = starts, indices, matrix.data.view(np.ndarray)
    for part in parts:
        part.flags.writeable = False
    return parts


def _csc(values: Floats, rows: Any, starts: Any, n_rows: int) -> Matrix:
    indices = np.ascontiguousarray(rows, np.int32), np.ascontiguousarray(starts, np.int32)
    return sps.csc_array((np.ascontiguousarray(values), *indices), shape=(n_rows, len(starts) - 1))


def _times(matrix: Matrix, vectors: Floats, margin: int = 0) -> Floats:
    """(matrix @ vectors.T).T, after `margin` columns that are left for the caller to fill."""
    out = np.empty((len(vectors), margin + matrix.shape[0]))
    if len(vectors) <= 2 or len(vectors) * matrix.nnz < _FEW_PRODUCTS:
        out.fill(0)
        lines, is_by_row = _compressed(matrix), matrix.format == "csr"
        for vector, product in zip(np.ascontiguousarray(vectors), out):
            sparse.times_vector(lines, is_by_row, vector, product[margin:])
        return out
    from shrinkpath.kernels import products

    lines, groups = _compressed(matrix), products.packed(vectors)
    if matrix.format == "csr":

        def fill(span: tuple[int, int]) -> None:
            share, sums = (
                (lines[0][span[0] : span[1] + 1], *lines[1:]),
                aligned(1, products.STRIP, 8),
            )
            products.line_products(share, groups, sums, out, margin + span[0])

        parts = n_workers() if matrix.nnz > _THREADED_CELLS else 1
        edges = np.searchsorted(matrix.indptr, np.arange(1, parts) * matrix.nnz // parts).tolist()
        parallel_map(fill, pairwise([0, *edges, matrix.shape[0]]))
    else:
        products.line_combinations(lines, groups, aligned(1, matrix.shape[0], 8), out)
    return out


class SparseDesign(Design):
    def __init__(self, X: Matrix, names: Any) -> None:
        if X.nnz + 2 * X.shape[0] > _MOST_CELLS:
            raise InputError(
                f"Sparse X has {X.nnz:,} stored values, and the limit is 2 billion. Use fewer rows."
            )
        # Duplicates are summed in float64, where booleans and small integers cannot overflow.
        if X.dtype != np.float64:
            X = X.tocoo()
            X = sps.coo_array((X.data.astype(float), (X.row, X.col)), shape=X.shape)
        X = X.tocsc()
        X = _csc(X.data, X.indices, X.indptr, X.shape[0])
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        super().__init__(X, names)
        self.counts = np.diff(X.indptr)

    @property
    def n_cells(self) -> int:
        return int(self.X.nnz)

    def column_moments(self, weights: Floats) -> tuple[Floats, Floats]:
        means, variances = np.empty((2, self.n_columns))
        sparse.column_moments(_compressed(self.X), weights, np.count_nonzero(weights), means, variances)
        self.require_usable(means, variances)
        return means, variances

    def moments(
        self, responses: Floats, weights: Floats, parts: Indices | None, n_parts: int
    ) -> list[Moments]:
        self.column_moments(weights / weights.sum())  # refuses NaN here, where the row numbers are the user's
        joined = sps.hstack([self.X, sps.csc_array(responses.T)], format="csc")
        if parts is None:
            return [SparseDesign(joined, None)._own_moments(weights)]
        by_row = joined.tocsr()
        return parallel_map(
            lambda rows: SparseDesign(by_row[rows], None)._own_moments(weights[rows]),
            (np.flatnonzero(parts == part) for part in range(n_parts)),
        )

    def _own_moments(self, weights: Floats) -> Moments:
        total, width = float(weights.sum()), self.n_columns
        if total == 0:
            return Moments(0.0, 0, np.zeros((2, width)), np.zeros((width, width)))
        means, variances = self.column_moments(weights / total)
        scaling = Scaling.from_moments(means, variances, center=True)
        slots = np.arange(1 + width)
        gram = self.gather(scaling, slots[:-1]).gram(slots, 0 * slots, Curvature(weights[None]), False)
        rest = gram[0, 1:] / total
        scatter = (gram[1:, 1:] - total * np.outer(rest, rest)) * np.outer(scaling.spreads, scaling.spreads)
        return Moments(total, np.count_nonzero(weights), np.array([means, rest * scaling.spreads]), scatter)

    def view(self, scaling: Scaling) -> Columns:
        far = np.flatnonzero(scaling.far_from_zero(_FAR))
        return View(_Table(self.X), scaling, far, self.gather(scaling, far) if len(far) else None)

    def gather(self, scaling: Scaling, columns: Indices) -> "SparseColumns":
        transform = scaling.transform.take(columns, axis=1)
        shifts = transform[0] * transform[1]
        is_far = np.abs(shifts) > _FAR
        transform[0] *= is_far
        size = int(self.counts[columns].sum()) + (1 + int(is_far.sum())) * self.n_rows
        starts, rows, values = np.empty(len(columns) + 2, np.int32), np.empty(size, np.int32), np.empty(size)
        sparse.gather(_compressed(self.X), columns, transform, self.n_rows, (starts, rows, values))
        matrix = _csc(values[: starts[-1]], rows[: starts[-1]], starts, self.n_rows)
        return SparseColumns(matrix, np.concatenate([[0.0], np.where(is_far, 0, shifts)]))

    def row_gram(self, scaling: Scaling, scales: Floats, factors: Floats) -> Floats:
        columns = self.gather(scaling, np.arange(self.n_columns))
        scales = np.append(0, scales)
        matrix, shifts = columns.matrix * scales, columns.shifts * scales
        shifted = matrix @ shifts - shifts @ shifts / 2
        return ((matrix @ matrix.T).toarray() - shifted - shifted[:, None]) * factors * factors[:, None]

    @cached_property
    def _by_row(self) -> Matrix:
        return self.X.tocsr()

    def predict(self, rows: Indices, columns: Indices, slopes: Matrix) -> Floats:
        block = self._by_row[rows] if len(columns) == self.n_columns else self._by_row[rows][:, columns]
        return (slopes @ block.T).toarray() if sps.issparse(slopes) else _times(block, slopes)

    def prefers_gram(self, n_coefs: int, n_outputs: int, is_lasting: bool) -> bool:
        # A factor gives exact answers, so a small problem gets one for as long as that is quick.
        limit = 1500 if is_lasting and (self.n_cells < 100_000 or self.n_columns <= 1500) else 250
        return n_coefs <= limit or (n_coefs**2 <= self.n_cells and 50 * n_coefs < self.n_rows)

    def tile_rows(self, n_columns: int) -> int:
        return 8192 if self.n_rows > max(30_000, 50 * n_columns) else self.n_rows

    def arranged(self, columns: Indices) -> Indices:
        """Columns of equal length side by side let the processor predict where each loop ends."""
        return np.argsort(-np.minimum(self.counts[columns], 30_000).astype(np.int16), kind="stable")


class _Table:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix

    def predict(self, slopes: Floats) -> Floats:
        return _times(self.matrix, slopes)

    def correlate(self, residuals: Floats, margin: int) -> Floats:
        return _times(self.matrix.T, residuals, margin)


class SparseColumns(Columns):
    """Column j is column j of `matrix`, less shifts[j] times the column of ones that comes first."""

    def __init__(self, matrix: Matrix, shifts: Floats) -> None:
        self.matrix, self.transposed, self.shifts = matrix, matrix.T, shifts

    @classmethod
    def from_dense(cls, columns: Floats) -> "SparseColumns":
        count, n_rows = columns.shape
        matrix = _csc(
            columns.ravel(), np.tile(np.arange(n_rows), count), np.arange(count + 1) * n_rows, n_rows
        )
        return cls(matrix, np.zeros(count))

    def predict(self, coefs: Floats) -> Floats:
        shifted = coefs.copy()
        shifted[:, 0] -= coefs @ self.shifts
        return _times(self.matrix, shifted)

    def correlate(self, residuals: Floats) -> Floats:
        products = _times(self.transposed, residuals)
        products -= products[:, :1] * self.shifts
        return products

    def tiles(self, spans: list[tuple[int, int]]) -> list[Columns]:
        by_row = self.matrix.tocsr()
        return [SparseColumns(by_row[start:stop], self.shifts) for start, stop in spans]

    def gram(self, slots: Indices, classes: Indices, curvature: Any, single: bool) -> Floats:
        by_row = (self.matrix if len(curvature.diagonal) == 1 else self.matrix[:, slots]).tocsr()
        by_row.sort_indices()
        shares = _NO_SHARES if curvature.shares is None else curvature.shares
        gram = np.zeros((len(slots), len(slots)))
        sparse.add_gram(_compressed(by_row), classes, curvature.diagonal, shares, gram)
        gram += np.tril(gram, -1).T
        if curvature.is_coupled and curvature.shares is None:
            step = max(1, 2**20 // self.matrix.shape[0])
            pieces = [slice(start, start + step) for start in range(0, len(slots), step)]
            coupled = np.vstack(
                [curvature.coupling(self.transposed[part].toarray(), classes[part]) for part in pieces]
            )
            gram -= coupled @ coupled.T
        # Coefficient k is the intercept of class k, so these two steps centre the rows and the columns.
        shifts = self.shifts[slots]
        gram -= shifts[:, None] * gram[classes]
        gram -= gram[:, classes] * shifts
        return gram

    def hessian_form(self, slots: Indices, classes: Indices, curvature: Any, is_centered: bool) -> Hessian:
        from shrinkpath.kernels.sweeps import SparseForm

        n_classes, n_rows = curvature.diagonal.shape
        shares = _NO_SHARES if curvature.shares is None else np.ascontiguousarray(curvature.shares.T)
        # Minimizing over the intercepts centres every column by the curvature, at the cost of K more rows.
        n_tail, eliminated = n_classes * is_centered, None
        size = int(np.diff(self.matrix.indptr)[slots].sum()) * (2 if len(shares) else 1) + n_tail * len(slots)
        starts, _, values = factors = (
            np.zeros(2 * len(slots) + 1, np.uint64),
            np.empty(size, np.uint32),
            np.empty(size),
        )
        cross, (bounds, diagonal) = sums = np.zeros((len(slots), n_classes)), np.empty((2, len(slots)))
        weights = np.sqrt(curvature.diagonal), shares
        sparse.signed_factors(_compressed(self.matrix), (slots, classes), weights, n_tail, factors, sums)
        if is_centered:
            sizes, axes = np.linalg.eigh(cross[:n_classes])
            inverse_root = axes / np.sqrt(np.where(sizes > 1e-13 * bounds[:n_classes].max(), sizes, np.inf))
            tail = cross.dot(inverse_root)
            values[starts[2::2, None].view(np.intp) + np.arange(-n_tail, 0)] = tail
            diagonal = np.maximum(diagonal - np.einsum("ij,ij->i", tail, tail), 1e-13 * bounds)
            eliminated = (
                cross - self.shifts[slots, None] * cross.take(classes, 0),
                inverse_root @ inverse_root.T,
            )
        bounds = diagonal if n_classes == 1 else bounds
        diagonal[:n_classes] = bounds[:n_classes] = 0
        return Hessian(
            diagonal,
            form=SparseForm(factors, n_classes * n_rows),
            image_size=(n_classes + (len(shares) > 0)) * n_rows + n_tail,
            bounds=bounds,
            eliminated=eliminated,
        )
