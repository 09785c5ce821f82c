"""A dense array of any real type in either memory order, and its products with a few vectors."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from shrinkpath.arrays import Floats, Indices, aligned
from shrinkpath.engine.design.scaling import no_transform
from shrinkpath.engine.kernels import by_part, centering, products
from shrinkpath.runtime import n_workers, parallel_map, spans

_THREADED_WORK = 2e7  # multiplications, counting the reading of a cell as eight
SMALL_CELLS = 60_000  # below this BLAS is as quick as our own products
_FEW_VECTORS = 64  # beyond these BLAS repays its repacking of the matrix
_SHORTEST_SPAN = 16  # outputs that our own products need
_BLAS_DELAY = 1e-9  # seconds that BLAS is slower, for each cell
_PREDICTED_RUN = 8192  # rows whose predictions stay in cache while the columns go by
_CONVERTED_CELLS = 2**17  # of another type, that are made float64 at a time
# A copy of some columns may take so much, or this part of X as float64.
_COPIED_BYTES, _COPIED_SHARE = 2**25, 12

Fill: TypeAlias = Callable[[tuple[int, int]], None]  # works out a range of a product's outputs


def read_only(array: np.ndarray) -> np.ndarray:
    """Kernels compile once for each set of flags, so they are given every matrix as read-only."""
    view = array.view(np.ndarray)
    view.setflags(write=False)
    return view


class DenseMatrix:
    """A range of the rows of X, and perhaps only some of its `columns`.

    `cells` is C-contiguous: X itself, or its transpose if `by_column`. Its rows are called lines.
    """

    def __init__(
        self,
        cells: np.ndarray,
        by_column: bool,
        span: tuple[int, int] | None = None,
        columns: Indices | None = None,
    ) -> None:
        self.cells, self.by_column, self.columns = read_only(cells), by_column, columns
        self.n_columns = cells.shape[0 if by_column else 1] if columns is None else len(columns)
        self.start: int = span[0] if span else 0
        self.stop: int = span[1] if span else cells.shape[1 if by_column else 0]

    def rows(self, span: tuple[int, int]) -> "DenseMatrix":
        return DenseMatrix(
            self.cells, self.by_column, (self.start + span[0], self.start + span[1]), self.columns
        )

    def subset(self, columns: Indices) -> "DenseMatrix":
        """Some columns of the whole matrix. Among rows they are scattered, so there a few are copied out."""
        n_rows, width = self.stop, self.n_columns
        n_bytes = n_rows * len(columns) * self.cells.itemsize
        if self.by_column or n_bytes > max(_COPIED_BYTES, 8 * n_rows * width / _COPIED_SHARE):
            return DenseMatrix(self.cells, self.by_column, None, columns)
        cells, order = np.empty((len(columns), n_rows), self.cells.dtype), np.argsort(columns)

        def copy(span: tuple[int, int]) -> None:
            slots = order[slice(*span)]
            self.scale_into(cells, slots, columns[slots], no_transform(width), np.ones(n_rows))

        parallel_map(copy, spans(len(columns), n_workers()))
        return DenseMatrix(cells, True)

    def predict(self, slopes: Floats) -> Floats:
        """(q, columns) → (q, rows)"""
        if self.columns is not None and not self.by_column:
            given, slopes = slopes, np.zeros((len(slopes), self.cells.shape[1]))
            slopes[:, self.columns] = given
        return self._product(slopes, keeps_lines=not self.by_column, margin=0)

    def correlate(self, residuals: Floats, margin: int = 0) -> Floats:
        """(q, rows) → (q, margin + columns), the margin being left for the caller to fill."""
        sums = self._product(residuals, keeps_lines=self.by_column, margin=margin)
        if self.columns is None or self.by_column:
            return sums
        return sums.take(np.concatenate([np.arange(margin), margin + self.columns]), axis=1)

    def predict_by_part(self, parts: Indices, columns: Indices, slopes: Floats) -> Floats:
        """See `Design.predict_by_part`. For the matrix of all rows."""
        (n_parts, q, count), parts = slopes.shape, read_only(parts)
        padded = np.zeros((n_parts, q, -(-count // 4) * 4 if self.by_column else self.n_columns))
        padded[..., slice(count) if self.by_column else columns] = slopes  # a whole row is read anyway
        if self.by_column:
            columns = np.resize(columns, padded.shape[2])
            padded = padded.reshape(n_parts, q, len(columns) // 4, 4).transpose(2, 1, 0, 3).copy()

        def predict(span: tuple[int, int]) -> Floats:
            own = parts[slice(*span)]
            if self.by_column:
                by_part.predict_by_column(
                    self.cells, span[0], columns, own, padded, eta := np.zeros((q, len(own)))
                )
                return eta.T
            by_part.predict_by_row(self.cells[slice(*span)], own, padded, eta := np.empty((len(own), q)))
            return eta

        n_runs = max(n_workers(), len(parts) // _PREDICTED_RUN)
        return np.concatenate(parallel_map(predict, spans(len(parts), n_runs)))

    def scale_into(
        self, out: np.ndarray, slots: Indices, columns: Indices, transform: Floats, factors: Floats
    ) -> None:
        """out[slots] = the transformed columns, times a factor for each row."""
        scale = centering.scale_by_column if self.by_column else centering.scale_by_row
        if self.columns is not None:
            given, transform = transform, np.empty((2, self.cells.shape[0 if self.by_column else 1]))
            transform[:, self.columns[columns]], columns = given[:, columns], self.columns[columns]
        scale(self.cells, columns, self.start, transform, factors, out, slots)

    def scaled_rows(self, columns: Indices, transform: Floats, factors: Floats, dtype: Any) -> np.ndarray:
        """The same as (rows, columns), for cells that are stored so."""
        out, own = np.empty((len(factors), len(columns)), dtype), transform.take(columns, axis=1)
        places = columns if self.columns is None else self.columns[columns]
        centering.scale_rows(self.cells, places.view(np.uintp), self.start, own, factors, out)
        return out

    def _product(self, vectors: Floats, keeps_lines: bool, margin: int) -> Floats:
        """With an output for each line, or else for each place along the lines."""
        cells = (
            self.cells[:, self.start : self.stop] if self.by_column else self.cells[self.start : self.stop]
        )
        lines = self.columns if self.by_column else None
        shape = len(cells) if lines is None else len(lines), cells.shape[1]
        count, size = shape[0 if keeps_lines else 1], shape[0] * shape[1]
        out = np.empty((len(vectors), margin + count))
        is_plain = cells.dtype == vectors.dtype and lines is None
        is_few = 1 < len(vectors) <= _FEW_VECTORS or not is_plain
        kernel = products.dense_dots if keeps_lines else products.dense_combinations
        if (
            is_few
            and size >= SMALL_CELLS
            and min(shape) >= _SHORTEST_SPAN
            and kernel.is_worth(_BLAS_DELAY * size)
        ):
            offsets = products.line_offsets(
                np.arange(shape[0]) if lines is None else lines, self.cells.shape[1]
            )
            flat = self.cells.reshape(-1)[self.start * (1 if self.by_column else shape[1]) :]
            fill = (_dots if keeps_lines else _combinations)(flat, offsets, vectors, out, margin)
        else:
            fill = partial(_by_blas, cells, lines, keeps_lines, vectors, out[:, margin:])
        if size * (8 + len(vectors)) > _THREADED_WORK and n_workers() > 1:
            parallel_map(fill, spans(count, min(n_workers(), count // _SHORTEST_SPAN)))
        else:
            fill((0, count))
        return out


class RoughMatrix(DenseMatrix):
    """Cells in single precision, whose products are summed in it too."""

    def _product(self, vectors: Floats, keeps_lines: bool, margin: int) -> Floats:
        return super()._product(vectors.astype(np.float32), keeps_lines, margin)


def _by_blas(
    cells: np.ndarray,
    lines: Indices | None,
    keeps_lines: bool,
    vectors: Floats,
    out: Floats,
    span: tuple[int, int],
) -> None:
    is_plain = cells.dtype == vectors.dtype and lines is None
    step = max(span[1] - span[0] if is_plain else _CONVERTED_CELLS // max(vectors.shape[1], 1), 1)
    for start in range(*span, step):
        own = slice(start, min(start + step, span[1]))
        if keeps_lines:
            factor = cells[own if lines is None else lines[own]].T
        else:
            factor = cells[:, own] if lines is None else cells[lines, own]
        np.matmul(vectors, factor, out=out[:, own])


def _dots(cells: np.ndarray, offsets: Indices, vectors: Floats, out: Floats, margin: int) -> Fill:
    side_by_side = products.transposed(vectors)

    def fill(span: tuple[int, int]) -> None:
        stage = aligned(8 * (cells.dtype != np.float64), products.LONG_RUN + 8)
        work = aligned(products.STRIP, side_by_side.shape[1]), stage, np.arange(8) * stage.shape[1]
        products.dense_dots(cells, offsets, span, side_by_side, work, out, margin)

    return fill


def _combinations(cells: np.ndarray, offsets: Indices, vectors: Floats, out: Floats, margin: int) -> Fill:
    factors = (
        read_only(np.ascontiguousarray(vectors)),
        products.line_offsets(np.arange(len(vectors)), vectors.shape[1]),
    )

    def fill(span: tuple[int, int]) -> None:
        sums = aligned(len(vectors) + 8, 2 * products.STRIP)
        products.dense_combinations(cells, offsets, span, factors, sums, out, margin)

    return fill
