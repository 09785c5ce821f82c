"""Unit-scale sparse columns: their products with vectors, and Hessians in them."""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sps

from shrinkpath.arrays import Floats, Indices, Mask, Matrix
from shrinkpath.engine.design.base import LEAST_CURVATURE, Columns, Hessian
from shrinkpath.engine.design.dense_columns import DenseColumns
from shrinkpath.engine.design.dense_matrix import DenseMatrix
from shrinkpath.engine.kernels import products, sparse
from shrinkpath.engine.kernels.sweeps import SparseForm
from shrinkpath.engine.plan import Shape
from shrinkpath.lazy import cached_property
from shrinkpath.runtime import n_workers, parallel_map, spans

_FEW_PRODUCTS = 50_000  # below which packing vectors into SIMD lanes costs more than it saves
_SCALAR_DELAY = 1e-9  # seconds that a product is slower without them
_THREADED_CELLS = 500_000  # beyond which threads pay
_DENSE_ROWS, _DENSE_COLUMNS, _DENSE_CELLS = 1024, 16, 2**20  # the most that are made dense at a time
_SAMPLED_CELLS = 2000  # to share out the work of a Gram matrix
_NO_SHARES = np.empty((0, 0))


def _is_mostly_full(matrix: Matrix) -> bool:
    return Shape(matrix.shape[0], matrix.shape[1], matrix.nnz).is_mostly_full


def compressed(matrix: Matrix) -> sparse.Compressed:
    starts, indices = (np.asarray(part, np.int32).view(np.uint32) for part in (matrix.indptr, matrix.indices))
    parts = starts, indices, matrix.data.view(np.ndarray)
    for part in parts:
        part.flags.writeable = False
    return parts


def csc(values: Floats, rows: Any, starts: Any, n_rows: int) -> Matrix:
    indices = np.ascontiguousarray(rows, np.int32), np.ascontiguousarray(starts, np.int32)
    return sps.csc_array((np.ascontiguousarray(values), *indices), shape=(n_rows, len(starts) - 1))


def times(matrix: Matrix, vectors: Floats, margin: int = 0) -> Floats:
    """(matrix @ vectors.T).T, after `margin` columns that are left for the caller to fill."""
    out = np.empty((len(vectors), margin + matrix.shape[0]))
    lines, is_by_row, work = compressed(matrix), matrix.format == "csr", len(vectors) * matrix.nnz
    in_lanes = products.line_products if is_by_row else products.line_combinations
    if len(vectors) <= 2 or work < _FEW_PRODUCTS or not in_lanes.is_worth(_SCALAR_DELAY * work):
        out.fill(0)
        for vector, product in zip(np.ascontiguousarray(vectors), out):
            sparse.times_vector(lines, is_by_row, vector, product[margin:])
        return out
    vectors = np.require(vectors, requirements=["C", "W"])
    if is_by_row:

        def fill(span: tuple[int, int]) -> None:
            share = (lines[0][span[0] : span[1] + 1], *lines[1:])
            in_lanes(share, vectors, products.sparse_work(matrix.shape[1]), out, margin + span[0])

        parts = n_workers() if matrix.nnz > _THREADED_CELLS else 1
        edges = np.searchsorted(matrix.indptr, np.arange(1, parts) * matrix.nnz // parts).tolist()
        parallel_map(fill, pairwise([0, *edges, matrix.shape[0]]))
    else:
        in_lanes(lines, vectors, products.sparse_work(matrix.shape[0]), out, margin)
    return out


def _even_triangles(by_row: Matrix, count: int) -> list[tuple[int, int]]:
    """Spans of a lower Gram matrix's rows. Each row costs its column's values times those of all earlier columns."""
    sample: Any = np.sort(by_row.indices[:: 1 + by_row.nnz // _SAMPLED_CELLS]) if count > 1 else []
    edges = [int(sample[int(len(sample) * (part / count) ** 0.5)]) for part in range(1, count)]
    return list(pairwise([0, *edges, by_row.shape[1]]))


class SparseColumns(Columns):
    """Column j is column j of `matrix`, less shifts[j] times the column of ones that comes first."""

    def __init__(self, matrix: Matrix, shifts: Floats) -> None:
        self.matrix, self.transposed, self.shifts = matrix, matrix.T, shifts

    def predict(self, coefs: Floats) -> Floats:
        shifted = coefs.copy()
        shifted[:, 0] -= coefs @ self.shifts
        return times(self.matrix, shifted)

    def correlate(self, residuals: Floats) -> Floats:
        sums = times(self.transposed, residuals)
        sums -= sums[:, :1] * self.shifts
        return sums

    def tiles(self, spans: list[tuple[int, int]]) -> list[Columns]:
        starts, indices, values = self._by_row.indptr, self._by_row.indices, self._by_row.data
        tiles = []
        for start, stop in spans:
            tile, cells = sps.csr_array((stop - start, len(self.shifts))), slice(starts[start], starts[stop])
            # Set afterwards, since SciPy would copy views that are a small part of their array.
            tile.data = values[cells]
            tile.indices = indices[cells]
            tile.indptr = starts[start : stop + 1] - starts[start]
            tiles.append(SparseColumns(tile, self.shifts))
        return list(tiles)

    @cached_property
    def _largest_values(self) -> Floats:
        """A value beyond √n in unit scale is in a row of little weight."""
        largest, starts = np.ones(len(self.shifts)), self.matrix.indptr
        has_values = starts[:-1] < starts[1:]
        largest[has_values] = np.maximum.reduceat(np.abs(self.matrix.data), starts[:-1][has_values])
        return largest.clip(1, self.matrix.shape[0] ** 0.5)

    @cached_property
    def _by_row(self) -> Matrix:
        return self.matrix.tocsr()

    def gram(self, slots: Indices, classes: Indices, curvature: Any, single: bool) -> Floats:
        by_row = self._by_row if len(curvature.diagonal) == 1 else self.matrix[:, slots].tocsr()
        by_row.sort_indices()
        gram = np.zeros((len(slots), len(slots)))
        workers = n_workers() if gram.size + by_row.nnz > _THREADED_CELLS else 1
        if _is_mostly_full(by_row):
            for start in range(0, by_row.shape[0], _DENSE_ROWS):
                rows = slice(start, start + _DENSE_ROWS)
                tile = DenseColumns(DenseMatrix(by_row[rows].T.toarray(order="C"), by_column=True))
                gram += tile.gram(np.arange(len(slots)), classes, curvature.on_rows(rows), False)
        else:
            shares = _NO_SHARES if curvature.shares is None else curvature.shares
            lines = compressed(by_row)
            parallel_map(
                lambda span: sparse.add_gram(lines, classes, (curvature.diagonal, shares), span, gram),
                _even_triangles(by_row, workers),
            )
            parallel_map(lambda span: sparse.mirror(gram, span), spans(len(gram), 4 * workers - 3), workers)
        if curvature.is_coupled and curvature.shares is None:
            step = max(1, _DENSE_CELLS // self.matrix.shape[0])
            pieces = [slice(start, start + step) for start in range(0, len(slots), step)]
            coupled = np.vstack(
                [curvature.coupling(self.transposed[part].toarray(), classes[part]) for part in pieces]
            )
            gram -= coupled @ coupled.T
        shifts, sums = self.shifts[slots], gram[: len(curvature.diagonal)].copy()
        parallel_map(
            lambda span: sparse.center_gram(gram, span, classes, shifts, sums), spans(len(gram), workers)
        )
        return gram

    def by_row(self, slots: Indices, has_weight: Mask, dtype: Any) -> np.ndarray:
        return np.ascontiguousarray(
            (self.matrix[:, slots].toarray() - self.shifts[slots]) * has_weight[:, None], dtype
        )

    def gram_rows(self, slots: Indices, weights: Floats) -> Floats:
        """Some rows of the weighted Gram matrix."""
        out, sums = np.empty((len(slots), len(self.shifts))), times(self.transposed, weights[None])[0]
        is_full = _is_mostly_full(self.matrix)
        lines = None if is_full else (compressed(self.matrix), compressed(self._by_row))

        def fill(span: tuple[int, int]) -> None:
            own, rows = slots[slice(*span)], out[slice(*span)]
            if lines is None:
                rows[:] = times(self.transposed, self.transposed[own].toarray() * weights)
            else:
                sparse.gram_rows(*lines, own, weights, rows)
            sparse.center_rows(rows, self.shifts[own], self.shifts, sums)

        step = _DENSE_COLUMNS if is_full else max(_DENSE_COLUMNS, _DENSE_CELLS // 8 // len(self.shifts))
        parts = spans(len(slots), -(-len(slots) // step)) if len(slots) else []
        parallel_map(fill, parts[::-1], n_workers() if out.size + self.matrix.nnz > _THREADED_CELLS else 1)
        return out

    def implicit_hessian(
        self, slots: Indices, classes: Indices, curvature: Any, is_centered: bool
    ) -> Hessian:
        n_classes, n_rows = curvature.diagonal.shape
        shares = _NO_SHARES if curvature.shares is None else np.ascontiguousarray(curvature.shares.T)
        # Minimizing over the intercepts centres every column by the curvature, at the cost of K more rows.
        n_tail, eliminated = n_classes * is_centered, None
        size = int(np.diff(self.matrix.indptr)[slots].sum()) * (2 if len(shares) else 1) + n_tail * len(slots)
        starts, values = np.zeros(2 * len(slots) + 1, np.uint64), np.empty(size)
        factors = starts, np.empty(size, np.uint32), values
        cross, (bounds, diagonal) = sums = np.zeros((len(slots), n_classes)), np.empty((2, len(slots)))
        weights = np.sqrt(curvature.diagonal), shares
        sparse.signed_factors(compressed(self.matrix), (slots, classes), weights, n_tail, factors, sums)
        if is_centered:
            sizes, axes = np.linalg.eigh(cross[:n_classes])
            inverse_root = axes / np.sqrt(
                np.where(sizes > LEAST_CURVATURE * bounds[:n_classes].max(), sizes, np.inf)
            )
            tail = cross.dot(inverse_root)
            values[starts[2::2, None].view(np.intp) + np.arange(-n_tail, 0)] = tail
            diagonal = np.maximum(diagonal - np.einsum("ij,ij->i", tail, tail), LEAST_CURVATURE * bounds)
            eliminated = (
                cross - self.shifts[slots, None] * cross.take(classes, 0),
                inverse_root @ inverse_root.T,
            )
        diagonal[:n_classes] = 0
        return Hessian(
            diagonal,
            form=SparseForm(factors, n_classes * n_rows),
            image_size=(n_classes + (len(shares) > 0)) * n_rows + n_tail,
            n_entries=size,
            eliminated=eliminated,
            largest_values=self._largest_values[slots],
        )
