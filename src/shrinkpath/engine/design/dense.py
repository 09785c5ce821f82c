"""Dense X, in row-major or column-major order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, Matrix, require_finite
from shrinkpath.engine.design.base import EVERY, Columns, Design, Products
from shrinkpath.engine.design.dense_columns import DenseColumns, DenseView, times_transpose
from shrinkpath.engine.design.dense_gram import DenseGramCache
from shrinkpath.engine.design.dense_matrix import DenseMatrix, RoughMatrix, read_only
from shrinkpath.engine.design.gram_cache import GramCache
from shrinkpath.engine.design.moments import Moments
from shrinkpath.engine.design.scaling import Scaling
from shrinkpath.engine.kernels import centering
from shrinkpath.lazy import cached_property
from shrinkpath.packed import PackedMatrix
from shrinkpath.packed.arrays import packed_dosages
from shrinkpath.runtime import checkpoint, n_workers, parallel_map, spans

_THREADED_READ, _THREADED_COPY = 1_500_000, 500_000  # cells beyond which threads pay
_THREADED_MOMENTS = 3e7  # the same in cells times columns
_TILE_CELLS = 2**18  # stay in cache
_SHORTEST_TILE, _LONGEST_TILE = 2048, 8192  # rows: to spread Python's overhead, and to stay in cache
_CHUNK_CELLS = 2**22  # that are centred at once for all the folds, or a twelfth of X if that is more
_SMALL_COPY = 500_000  # cells that are quicker to use as a scaled copy than where they lie
_ROUGH_COPY = 8_000_000  # cells that are worth copying in single precision, for a few dozen products
_FAR = 1e3  # a mean this many spreads from zero is subtracted before any product
_SECONDS_TO_PACK = 2e-10  # for each cell, allowing that later working sets will gain too
_STREAMED_CELLS = 2**20  # X this large is out of the cache, so it pays to read it once and in order


class DenseDesign(Design):
    def __init__(self, X: np.ndarray, names: Any) -> None:
        if X.dtype.kind == "b":
            X = X.view(np.uint8)
        elif not X.dtype.isnative or X.dtype.char in "eg":  # no kernel reads these
            X = X.astype(float)
        super().__init__(X, names, X.size)
        by_column = abs(X.strides[0]) <= abs(X.strides[1])
        cells = X.T if by_column else X
        self._matrix = DenseMatrix(
            cells if cells.flags.c_contiguous and cells.flags.aligned else cells.copy(), by_column
        )

    def take(self, rows: Indices) -> Design:
        return DenseDesign(self._X[rows], self.names)

    def values(self, rows: Any = EVERY, columns: Any = EVERY) -> Floats:
        are_positions = not (isinstance(rows, slice) or isinstance(columns, slice))
        return np.asarray(self._X[np.ix_(rows, columns) if are_positions else (rows, columns)], float)

    def _column_sizes(self) -> Floats:
        return np.maximum(self._X.max(axis=0), -self._X.min(axis=0).astype(float))  # type: ignore[no-any-return]

    def column_moments(self, weights: Floats) -> tuple[Floats, Floats]:
        add_up = (
            centering.deviation_sums_by_column if self._matrix.by_column else centering.deviation_sums_by_row
        )
        means = self._X[weights.argmax()]
        shares = spans(self.n_columns, n_workers() if self.n_cells > _THREADED_READ else 1)
        for _ in range(3):
            sums = np.zeros((3, self.n_columns))
            sums[0] = means
            parallel_map(lambda span, sums=sums: add_up(self._matrix.cells, span, weights, sums), shares)  # type: ignore[misc]
            with np.errstate(over="ignore", invalid="ignore"):
                means, variances = sums[0] + sums[1], np.maximum(sums[2] - sums[1] ** 2, 0)
                is_imprecise = sums[2] > _FAR * variances  # the origin was an outlier
            if not is_imprecise.any():
                break
        self.require_usable(means, variances)
        return means, variances

    def moments(
        self, responses: Floats, weights: Floats, parts: Indices | None, n_parts: int
    ) -> list[Moments]:
        width = self.n_columns + len(responses)
        responses = read_only(np.ascontiguousarray(responses if self._matrix.by_column else responses.T))
        # Each thread sums into its own matrices, unless those would rival X in size.
        is_lean = n_parts == 1 or 8 * n_parts * width < self.n_rows
        threads = n_workers() if is_lean and self.n_cells * width > _THREADED_MOMENTS else 1
        run_length = max(2 * width, min(_SHORTEST_TILE, _TILE_CELLS // width))
        chunk = min(run_length * n_parts, max(run_length, self.n_rows // 12, _CHUNK_CELLS // width))

        def summarize(span: tuple[int, int]) -> _Runs:
            runs = _Runs(self._matrix, responses, n_parts, min(chunk, span[1] - span[0]))
            for start in range(span[0], span[1], chunk):
                checkpoint()
                runs.add(start, min(start + chunk, span[1]), weights, parts)
            return runs

        with np.errstate(over="ignore", invalid="ignore"):
            first, *others = parallel_map(summarize, spans(self.n_rows, threads))
            for other in others:
                first.absorb(other)
            moments = first.finish()
        if sum(part.n_rows for part in moments) < self.n_rows:
            require_finite(self._X, "X", self.names)
        return moments

    def view(self, scaling: Scaling) -> Products:
        return self._view(self._matrix, scaling)

    def rough_view(self, scaling: Scaling) -> Products:
        matrix = self._matrix
        if isinstance(self._X, np.ndarray) and (self.n_cells <= _ROUGH_COPY or self._X.dtype == np.float32):
            with np.errstate(over="ignore"):  # the solver refuses a step that is not finite
                matrix = RoughMatrix(matrix.cells.astype(np.float32, copy=False), matrix.by_column)
        return self._view(matrix, scaling)

    def _view(self, matrix: DenseMatrix, scaling: Scaling) -> Products:
        far = np.flatnonzero(scaling.far_from_zero(_FAR))
        return DenseView(matrix, scaling, far, self.gather(scaling, far) if len(far) else None)

    def gather(self, scaling: Scaling, columns: Indices) -> Columns:
        cells = np.empty((1 + len(columns), self.n_rows))
        cells[0] = 1
        self.scale_into(cells, np.arange(1, len(cells)), columns, scaling)
        return DenseColumns(DenseMatrix(cells, True))

    def subset(self, scaling: Scaling, columns: Indices) -> Columns:
        if len(columns) * self.n_rows <= _SMALL_COPY:
            return self.gather(scaling, columns)
        own = scaling.on(columns)
        far = np.flatnonzero(own.far_from_zero(_FAR))
        is_all = len(columns) == self.n_columns and bool((columns[:-1] < columns[1:]).all())
        matrix = self._matrix if is_all else self._matrix.subset(columns)
        return DenseView(matrix, own, far, self.gather(scaling, columns[far]) if len(far) else None)

    def gram_cache(self, scaling: Scaling, weights: Floats) -> GramCache:
        if self._X.itemsize > 1:
            return DenseGramCache(self, scaling, weights)
        from shrinkpath.engine.design.coded_gram import CodedGramCache

        return CodedGramCache(self, scaling, weights)

    def packed(self, seconds_saved: float) -> PackedMatrix | None:
        """X at two bits a value, if it holds only 0, 1 and 2, and if that would save time enough to repay it."""
        is_worth = "_packed" in vars(self) or seconds_saved > _SECONDS_TO_PACK * self.n_cells
        return self._packed if is_worth else None

    @cached_property
    def _packed(self) -> PackedMatrix | None:
        return packed_dosages(self._X)

    def scale_into(self, cells: Floats, slots: Indices, columns: Indices, scaling: Scaling) -> None:
        order, ones = np.argsort(columns), np.ones(self.n_rows)
        shares = spans(len(order), n_workers() if len(order) * self.n_rows > _THREADED_COPY else 1)
        parallel_map(
            lambda picked: self._matrix.scale_into(
                cells, slots[picked], columns[picked], scaling.transform, ones
            ),
            [order[start:stop] for start, stop in shares],
        )

    def row_gram(self, scaling: Scaling, scales: Floats, factors: Floats) -> Floats:
        transform = np.array([scaling.centers, scaling.inverses * scales])
        width = max(256, _TILE_CELLS // self.n_rows)

        def add_up(span: tuple[int, int]) -> Floats:
            total, tile = np.zeros((self.n_rows, self.n_rows)), np.empty((width, self.n_rows))
            for start in range(span[0], span[1], width):
                checkpoint()
                columns = np.arange(start, min(start + width, span[1]))
                self._matrix.scale_into(tile, columns - start, columns, transform, factors)
                total += tile[: len(columns)].T @ tile[: len(columns)]
            return total

        return sum(parallel_map(add_up, spans(self.n_columns, n_workers())))  # type: ignore[return-value]

    def predict(self, rows: Indices, columns: Indices, slopes: Matrix) -> Floats:
        eta, matrix = np.empty((slopes.shape[0], len(rows))), self._matrix
        step = max(16, _TILE_CELLS // max(len(columns), 1))
        for start in range(0, len(rows), step):
            picked = rows[start : start + step]
            if len(columns) == self.n_columns:
                tile = matrix.cells.take(picked, axis=1) if matrix.by_column else matrix.cells[picked].T
            else:  # one take of flat positions is several times quicker than indexing by two arrays
                across, along = (self.n_rows, 1) if matrix.by_column else (1, self.n_columns)
                tile = matrix.cells.take(columns[:, None] * across + picked * along)
            eta[:, start : start + step] = slopes @ tile
        return eta

    def predict_by_part(self, parts: Indices, columns: Indices, slopes: Floats) -> Floats:
        n_parts, q, _ = slopes.shape
        if self.n_cells >= _STREAMED_CELLS:
            return self._matrix.predict_by_part(parts, columns, slopes)
        if n_parts * q * self.n_cells >= _STREAMED_CELLS:
            return super().predict_by_part(parts, columns, slopes)
        # So little that every part's slopes on every row take less time than a call for each part.
        eta = self._X.take(columns, axis=1) @ slopes.reshape(n_parts * q, len(columns)).T
        return eta.reshape(-1, q).take(np.arange(0, self.n_rows * n_parts, n_parts) + parts, axis=0)

    def correlator(self, scaling: Scaling, weights: Floats) -> Callable[[Indices, int], np.ndarray]:
        unit, columns = np.empty((self.n_columns, self.n_rows), np.float32), np.arange(self.n_columns)
        self._matrix.scale_into(unit, columns, columns, scaling.transform, np.sqrt(weights))
        return lambda block, first: unit[block] @ unit[first:].T

    def tile_rows(self, n_columns: int) -> int:
        return max(_SHORTEST_TILE, min(_LONGEST_TILE, 2 * _TILE_CELLS // n_columns))


class _Runs:
    """Scatter matrices of runs of rows, each centred on its own mean while it is in cache."""

    def __init__(self, matrix: DenseMatrix, responses: Floats, n_parts: int, capacity: int) -> None:
        self.matrix, self.responses = matrix, responses
        self.width = matrix.n_columns + responses.shape[0 if matrix.by_column else 1]
        self.tile = np.empty((self.width, capacity) if matrix.by_column else (capacity, self.width))
        self.scatters: list[Any] = [None] * n_parts
        self.weights: list[Any] = []
        self.means: list[Floats] = []
        self.counts = [0] * n_parts

    def add(self, start: int, stop: int, weights: Floats, parts: Indices | None) -> None:
        rows, n_parts = weights[start:stop].nonzero()[0] + start, len(self.counts)
        if parts is None:
            bounds = np.array([0, len(rows)])
        else:
            rows = rows[np.argsort(parts[rows], kind="stable")]
            bounds = np.searchsorted(parts[rows], np.arange(n_parts + 1))
        picked, means = weights[rows], np.zeros((n_parts, 2, self.width))
        center = centering.center_by_column if self.matrix.by_column else centering.center_by_row
        roots, unsigned = np.sqrt(picked), rows.view(np.uintp)
        center(self.matrix.cells, unsigned, roots, bounds, self.tile, means, 0)
        center(self.responses, unsigned, roots, bounds, self.tile, means, self.matrix.n_columns)
        edges = bounds.tolist()

        def multiply(part: int) -> None:
            first, end = edges[part], edges[part + 1]
            run = self.tile[:, first:end] if self.matrix.by_column else self.tile[first:end].T
            self._add_scatter(part, times_transpose(run), end - first)

        parallel_map(multiply, range(n_parts))
        self.weights.append(
            picked.sum(keepdims=True) if parts is None else np.bincount(parts[rows], picked, n_parts)
        )
        self.means.append(means)

    def absorb(self, other: "_Runs") -> None:
        self.weights += other.weights
        self.means += other.means
        for part, scatter in enumerate(other.scatters):
            self._add_scatter(part, scatter, other.counts[part])

    def finish(self) -> list[Moments]:
        weights, means = np.array(self.weights), np.array(self.means)
        return [
            Moments.pooled(weights[:, part], self.counts[part], means[:, part], scatter)
            for part, scatter in enumerate(self.scatters)
        ]

    def _add_scatter(self, part: int, scatter: Floats, count: int) -> None:
        self.counts[part] += count
        if self.scatters[part] is None:
            self.scatters[part] = scatter
        else:
            self.scatters[part] += scatter
