"""Unit-scale dense columns, copied or viewed where they lie, and Hessians in them."""

from abc import abstractmethod
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.design.base import Columns, Hessian, View
from shrinkpath.design.table import Table


class _Stackable(Columns):
    @abstractmethod
    def _stack(self, slots: Indices, factors: Floats, dtype: Any) -> Floats:
        """Those columns as rows, times a factor for each row of data."""

    def gram(self, slots: Indices, classes: Indices, curvature: Any, single: bool) -> Floats:
        dtype, roots = np.float32 if single else float, np.sqrt(curvature.diagonal)
        if len(roots) == 1 and not curvature.is_coupled:
            columns = self._stack(slots, roots[0], dtype)
            return np.asarray(columns @ columns.T, dtype=float)
        # Rows of no weight are zeroed, since they may hold values too large for single precision.
        columns = self._stack(slots, (roots > 0).any(axis=0).astype(float), dtype)
        coupled = curvature.coupling(columns, classes)
        gram = -np.asarray(coupled @ coupled.T, dtype=float)
        for k, factors in enumerate(roots.astype(dtype)):
            own = np.flatnonzero(classes == k)
            weighted = columns if len(roots) == 1 else columns[own]
            weighted *= factors
            gram[np.ix_(own, own)] += weighted @ weighted.T
        return gram

    def hessian_form(self, slots: Indices, classes: Indices, curvature: Any, is_centered: bool) -> Hessian:
        n_classes, n_rows = curvature.diagonal.shape
        if n_classes > 1:
            from shrinkpath.design.sparse_columns import SparseColumns

            used, places = np.unique(slots, return_inverse=True)
            columns = SparseColumns.from_dense(self._stack(used, np.ones(n_rows), float))
            return columns.hessian_form(places, classes, curvature, is_centered)
        from shrinkpath.kernels.sweeps import DenseForm

        weighted = self._stack(slots, np.sqrt(curvature.diagonal[0]), float)
        diagonal = np.vecdot(weighted, weighted)
        return Hessian(
            diagonal, form=DenseForm(weighted, 1), image_size=n_rows, n_entries=weighted.size, bounds=diagonal
        )


class DenseView(View, _Stackable):
    def tiles(self, spans: list[tuple[int, int]]) -> list[Columns]:
        far_tiles = [None] * len(spans) if self.far_columns is None else self.far_columns.tiles(spans)
        return [
            DenseView(self.table.rows(span), self.scaling, self.far, far)
            for span, far in zip(spans, far_tiles)
        ]

    def _stack(self, slots: Indices, factors: Floats, dtype: Any) -> Floats:
        out, places = np.empty((len(slots), len(factors)), dtype), slots.nonzero()[0]
        out[slots == 0] = factors
        self.table.scale_into(out, places, slots[places] - 1, self.scaling.transform, factors)
        return out


class DenseColumns(_Stackable):
    def __init__(self, table: Table) -> None:
        self.table = table
        self.cells = table.cells[:, table.start : table.stop]

    def predict(self, coefs: Floats) -> Floats:
        return coefs @ self.cells if self.cells.size < 60_000 else self.table.predict(coefs)

    def correlate(self, residuals: Floats) -> Floats:
        is_small = self.cells.size < 60_000 or not len(residuals)
        return residuals @ self.cells.T if is_small else self.table.correlate(residuals)

    def tiles(self, spans: list[tuple[int, int]]) -> list[Columns]:
        return [DenseColumns(self.table.rows(span)) for span in spans]

    def _stack(self, slots: Indices, factors: Floats, dtype: Any) -> Floats:
        is_all = len(slots) == len(self.cells) and slots[-1] == len(slots) - 1
        columns = self.cells if is_all else self.cells[slots]
        return np.multiply(columns, factors, out=np.empty(columns.shape, dtype), casting="same_kind")
