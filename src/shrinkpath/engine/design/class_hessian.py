"""The Hessian for many classes on dense columns, as its products and a rough block for each class.

Only the rows near a boundary between classes have any curvature, and late in a path those are few.
"""

import numpy as np

from shrinkpath.arrays import Floats, Indices, aligned, aligned_zeros
from shrinkpath.engine.kernels.class_products import LINE, PANEL, add_class_products
from shrinkpath.engine.kernels.products import line_offsets
from shrinkpath.families import Curvature
from shrinkpath.runtime import checkpoint, n_workers, parallel_map, spans

_NEGLIGIBLE = 1e-3  # of the mean curvature, below which a row is left out
_LIGHT = 0.5  # of a class's mean curvature, below which its block takes only a sample of the rows
_FEWEST_ROWS, _MOST_ROWS = 4, 20  # for each column of a block, where there are so many
_THREADED_WORK = 1e7  # multiplications in a product


def padded(by_row: np.ndarray) -> np.ndarray:
    """The columns as a `ClassHessian` takes them: in rows of whole cache lines."""
    n_rows, n_columns = by_row.shape
    out = aligned_zeros(n_rows, _filled_up(n_columns, LINE), dtype=by_row.dtype)
    out[:, :n_columns] = by_row
    return out


class ClassHessian:
    def __init__(self, by_row: np.ndarray, slots: Indices, classes: Indices, curvature: Curvature) -> None:
        """A coefficient is a class of the column of `by_row` in its slot. Products are in that array's type."""
        assert curvature.shares is not None
        self._by_row, self._slots, self._classes, dtype = by_row, slots, classes, by_row.dtype
        n_classes, self._n_columns = len(curvature.shares), int(slots.max()) + 1
        self.places = np.split(np.argsort(classes, kind="stable"), np.bincount(classes).cumsum()[:-1])
        diagonal, shares = curvature.diagonal.astype(dtype), curvature.shares.astype(dtype)
        self.row_curvatures = np.maximum(diagonal - shares**2, 0)
        totals = self.row_curvatures.sum(axis=0)
        self._rows = np.flatnonzero(totals >= _NEGLIGIBLE * totals.mean() * (dtype == np.float32))
        # The last panel is filled up with rows that have no curvature.
        rows = np.resize(self._rows, _filled_up(len(self._rows), PANEL))
        self._offsets = line_offsets(rows, by_row.shape[1])
        self._curvature = tuple(_in_panels(part, rows, len(self._rows)) for part in (diagonal, shares))
        # Where each coefficient is in the kernel's direction, and in its product.
        self._height, self._width = _filled_up(n_classes, LINE), by_row.shape[1]
        self._sources = 2 * (slots // 2 * self._height + classes) + slots % 2
        self._targets = classes * self._width + slots

    def times(self, direction: Floats) -> Floats:
        dtype, height, size = self._by_row.dtype, self._height, np.abs(direction).max() or 1.0
        spread = aligned_zeros((self._n_columns + 1) // 2, height, 2, dtype=dtype)
        spread.reshape(-1)[self._sources] = direction / size

        def on_panels(span: tuple[int, int]) -> np.ndarray:
            pairs = aligned(PANEL, 2 * height, dtype=dtype)
            eta = aligned_zeros(height + 1, PANEL, dtype=dtype)
            work = pairs, eta, np.arange(height) * PANEL
            out = aligned_zeros(height, self._width, dtype=dtype)
            add_class_products(self._by_row, self._offsets, span, self._curvature, spread, work, out)
            return out

        workers = n_workers() if len(self._rows) * spread.size > _THREADED_WORK else 1
        first, *others = parallel_map(on_panels, spans(len(self._curvature[0]), workers))
        return np.multiply(sum(others, first).take(self._targets), size, dtype=float)  # type: ignore[no-any-return]

    def grams(self) -> list[Floats]:
        def gram_of(k: int) -> Floats:
            checkpoint()
            slots = self._slots[self.places[k]]
            rows, weights = _sampled(self.row_curvatures[k, self._rows].astype(float), len(slots))
            tile = self._by_row[self._rows[rows]]
            tile = tile[:, : len(slots)] if len(slots) == self._n_columns else tile.take(slots, axis=1)
            tile *= np.sqrt(weights).astype(tile.dtype)[:, None]
            return np.asarray(tile.T @ tile, dtype=float)

        return parallel_map(gram_of, range(len(self.places)))


def _filled_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _in_panels(by_class: np.ndarray, rows: Indices, n_real: int) -> np.ndarray:
    """(K, all rows) → (panels, K, PANEL), with zeros after the first `n_real` of `rows`."""
    picked = by_class.take(rows, axis=1)
    picked[:, n_real:] = 0
    return np.ascontiguousarray(picked.reshape(len(picked), -1, PANEL).swapaxes(0, 1))


def _sampled(weights: Floats, n_columns: int) -> tuple[Indices, Floats]:
    """The heavy rows and an even sample of the light ones, with weights that stand for all."""
    place = max(len(weights) - _FEWEST_ROWS * n_columns, 0)
    level = min(_LIGHT * weights.mean(), np.partition(weights, place)[place])
    level = max(level, weights.sum() / (_MOST_ROWS * n_columns) if place else 0, 1e-300)
    rows = np.flatnonzero(np.diff(np.floor(np.minimum(weights / level, 1).cumsum()), prepend=0))
    return rows, np.maximum(weights[rows], level)
