"""Unit-scale dense columns, copied or viewed where they lie, and Hessians in them."""

from abc import abstractmethod
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.design.base import LEAST_CURVATURE, Columns, Hessian, View
from shrinkpath.engine.design.dense_matrix import SMALL_CELLS, DenseMatrix, read_only
from shrinkpath.engine.kernels.sweeps import DenseForm
from shrinkpath.engine.kernels.vectors import weighted_dot
from shrinkpath.jit import vector_kernel
from shrinkpath.runtime import interruptibly


def times_transpose(lines: np.ndarray) -> np.ndarray:
    # A product runs so near the processor's peak that it counts for a tenth of other work.
    return interruptibly(len(lines) * lines.size / 10, lambda: lines @ lines.T)


@vector_kernel
def _sum_squares(columns: Floats, weights: Floats, out: Floats) -> None:
    for c in range(len(columns)):
        for k in range(len(weights)):
            out[c, k] = weighted_dot(columns[c], weights[k], columns[c])


class Stackable(Columns):
    @abstractmethod
    def stack(self, slots: Indices, factors: Floats, dtype: Any) -> Floats:
        """Those columns as rows, times a factor for each row of data, in either memory order."""

    def gram(self, slots: Indices, classes: Indices, curvature: Any, single: bool) -> Floats:
        dtype, roots = np.float32 if single else float, np.sqrt(curvature.diagonal)
        if len(roots) == 1 and not curvature.is_coupled:
            columns = self.stack(slots, roots[0], dtype)
            return np.asarray(times_transpose(columns), dtype=float)
        # Rows of no weight are zeroed, since they may hold values too large for single precision.
        columns = self.stack(slots, (roots > 0).any(axis=0).astype(float), dtype)
        coupled = curvature.coupling(columns, classes)
        gram = -np.asarray(times_transpose(coupled), dtype=float)
        for k, factors in enumerate(roots.astype(dtype)):
            own = np.flatnonzero(classes == k)
            weighted = columns if len(roots) == 1 else columns[own]
            weighted *= factors
            gram[np.ix_(own, own)] += times_transpose(weighted)
        return gram

    def by_row(self, slots: Indices, has_weight: Mask, dtype: Any) -> np.ndarray:
        return np.ascontiguousarray(self.stack(slots, has_weight.astype(float), dtype).T)

    @abstractmethod
    def _whole(self) -> Floats:
        """Every column as a row of one contiguous, read-only array."""

    def implicit_hessian(
        self, slots: Indices, classes: Indices, curvature: Any, is_centered: bool
    ) -> Hessian:
        columns, weights = self._whole(), curvature.diagonal
        shares = np.empty((0, 0)) if curvature.shares is None else np.ascontiguousarray(curvature.shares)
        # A coefficient's own curvature, without N and then with it.
        factors = np.vstack([weights, weights - shares**2]) if len(shares) else weights
        sums = np.empty((len(columns), len(factors)))
        _sum_squares(columns, np.array(factors, order="C"), sums)
        bounds, diagonal = sums[slots, classes], sums[slots, classes - len(weights)]
        return Hessian(
            np.maximum(diagonal, LEAST_CURVATURE * bounds),
            form=DenseForm(columns, slots.copy(), classes.copy(), np.sqrt(weights, order="C"), shares),
            image_size=weights.size + shares.shape[1],
            n_entries=len(slots) * columns.shape[1],
        )


class DenseView(View, Stackable):
    def tiles(self, spans: list[tuple[int, int]]) -> list[Columns]:
        far_tiles = [None] * len(spans) if self.far_columns is None else self.far_columns.tiles(spans)
        return [
            DenseView(self.matrix.rows(span), self.scaling, self.far, far)
            for span, far in zip(spans, far_tiles)
        ]

    def _whole(self) -> Floats:
        ones = np.ones(self.matrix.stop - self.matrix.start)
        return read_only(self._by_column(np.arange(1 + self.matrix.n_columns), ones, float))

    def stack(self, slots: Indices, factors: Floats, dtype: Any) -> Floats:
        if not isinstance(self.matrix, DenseMatrix) or self.matrix.by_column or not self.matrix.n_columns:
            return self._by_column(slots, factors, dtype)
        by_row = self.matrix.scaled_rows(np.maximum(slots - 1, 0), self.scaling.transform, factors, dtype)
        by_row[:, slots == 0] = factors[:, None]
        return by_row.T

    def _by_column(self, slots: Indices, factors: Floats, dtype: Any) -> Floats:
        out, places = np.empty((len(slots), len(factors)), dtype), slots.nonzero()[0]
        out[slots == 0] = factors
        self.matrix.scale_into(out, places, slots[places] - 1, self.scaling.transform, factors)
        return out


class DenseColumns(Stackable):
    def __init__(self, matrix: DenseMatrix) -> None:
        self.matrix = matrix
        self.cells = matrix.cells[:, matrix.start : matrix.stop]
        self.as_array = matrix.cells if matrix.cells.size == self.cells.size else None

    def predict(self, coefs: Floats) -> Floats:
        return coefs @ self.cells if self.cells.size < SMALL_CELLS else self.matrix.predict(coefs)

    def correlate(self, residuals: Floats) -> Floats:
        is_small = self.cells.size < SMALL_CELLS
        return residuals @ self.cells.T if is_small else self.matrix.correlate(residuals)

    def tiles(self, spans: list[tuple[int, int]]) -> list[Columns]:
        return [DenseColumns(self.matrix.rows(span)) for span in spans]

    def _whole(self) -> Floats:
        return read_only(np.ascontiguousarray(self.cells))

    def stack(self, slots: Indices, factors: Floats, dtype: Any) -> Floats:
        is_all = len(slots) == len(self.cells) and (slots[:-1] < slots[1:]).all()
        columns = self.cells if is_all else self.cells[slots]
        return np.multiply(columns, factors, out=np.empty(columns.shape, dtype), casting="same_kind")
