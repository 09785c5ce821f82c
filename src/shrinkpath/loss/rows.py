"""Any family's loss on rows in memory, a tile of rows at a time."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.design import Columns, Hessian, Scaling
from shrinkpath.design.dense import DenseColumns, DenseDesign
from shrinkpath.design.slots import SlotGram
from shrinkpath.families import Curvature, Likelihood
from shrinkpath.loss.base import Loss, by_class, interleaved
from shrinkpath.loss.sample import Sample
from shrinkpath.runtime import checkpoint, n_workers, parallel_map, spans

_LARGEST_PRECISE = 4000  # coefficients for which a matrix is made when sweeps have stalled
_SMALL_CELLS, _SMALL_COLUMNS = (
    250_000,
    280,
)  # beyond these, a batch of penalties makes better use of each pass
_THREADED_WORK = 1e7  # multiplications in one pass


class _Rows(NamedTuple):
    likelihood: Likelihood
    span: slice


class RowLoss(Loss):
    def __init__(
        self,
        sample: Sample,
        has_intercept: bool,
        scaling: Scaling | None = None,
        origin: Floats | None = None,
    ) -> None:
        """A block of a larger data set is given the `scaling` and `origin` of the whole."""
        self.sample, self.family, self.design = sample, sample.family, sample.design
        self.has_intercept = has_intercept and self.family.has_intercept
        self.n_outputs, self.n_rows = sample.response.n_outputs, int(np.count_nonzero(sample.weights))
        self._is_centered = has_intercept or not self.family.has_intercept
        centers_y = origin is None and self.family.quadratic and has_intercept
        if centers_y:  # on one of its own values first, so that a constant y becomes exactly 0
            origin = sample.targets()[:, sample.weights.argmax()]
        if origin is None:
            origin = (
                self.family.null_guess(sample.response, sample.weights, sample.offset) * self.has_intercept
            )
        self.scaling = scaling or Scaling.from_moments(
            *self.design.column_moments(sample.weights), self._is_centered
        )
        self.origin, self._values, self._offset = origin, sample.response.values, sample.offset
        if self.family.quadratic:  # subtracting first keeps the digits of a y far from zero
            targets = sample.targets() - origin[:, None]
            if centers_y:
                means = targets @ sample.weights
                targets, self.origin = targets - means[:, None], origin + means
            self._values, self._offset = targets.T.reshape(self._values.shape), None
        self.is_sparse = not isinstance(self.design, DenseDesign)
        self.is_complete = self.n_coefs <= 64
        if self.design.n_rows * self.n_coefs < 20_000:  # a pass costs less than the steps around it
            self.batch, self.batch_ratio = 32, 0.05
        self._bound: dict[int, list[_Rows]] = {}
        self._slot_gram: SlotGram | None = None
        self._columns: Columns | None = None

    @property
    def centered_targets(self) -> Floats:
        """For least squares, y less the offset and the origin, as (K, n)."""
        return self.family.observed(self._values, self.n_outputs)

    @cached_property
    def view(self) -> Columns:
        return self.design.view(self.scaling)

    def focus(self, wanted: Indices, group: int) -> Indices:
        K, design = self.n_outputs, self.design
        self._tiles: list[Columns] = []
        self._columns = None  # the old copy is freed before the new one is made
        prefers_gram = self.has_matrix(len(wanted), False)
        if self.family.quadratic and prefers_gram and isinstance(design, DenseDesign):
            self._slot_gram = self._slot_gram or SlotGram(design, self.scaling, self.sample.weights)
            used, self._columns = self._slot_gram.place(wanted[::K] // K)
            wanted, slots = (used[:, None] * K + np.arange(K)).ravel(), np.arange(len(used)).repeat(K)
        else:
            self._slot_gram = None
            if not prefers_gram:
                units = wanted[K:].reshape(-1, group)
                wanted = np.concatenate([wanted[:K], units[design.arranged(units[:, 0] // K - 1)].ravel()])
            used, slots = (
                (wanted, np.arange(len(wanted))) if K == 1 else np.unique(wanted // K, return_inverse=True)
            )
            if (
                not self.is_sparse
                and prefers_gram
                and 2 * len(used) > design.n_columns
                and design.n_cells > 500_000
            ):
                used, slots, self._columns = np.arange(1 + design.n_columns), wanted // K, self.view
            else:
                self._columns = design.gather(self.scaling, used[1:] - 1)
        self._slots, self._classes, self._n_columns = slots, wanted % K, len(used)
        self._is_one_to_one = K == 1 and len(used) == len(wanted)
        count = (
            -(-design.n_rows // design.tile_rows(len(used))) if self.family.rowwise and prefers_gram else 1
        )
        self._rows = self._bind(count)
        self._tiles = [self._columns] if count == 1 else self._columns.tiles(spans(design.n_rows, count))
        return wanted

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        coefs = self._spread(points)

        def on_tile(columns: Columns, rows: _Rows) -> tuple[Floats, Floats]:
            values, residuals = rows.likelihood.evaluate(self._eta(columns, rows, coefs))
            return values, columns.correlate(residuals.reshape(len(coefs), -1))

        with np.errstate(over="ignore", invalid="ignore"):  # the solver refuses a step that is not finite
            values, products = self._sum_over_tiles(on_tile, len(coefs))
        if not self._is_one_to_one:
            products = products.reshape(len(points), -1).take(
                self._classes * self._n_columns + self._slots, axis=1
            )
        return values, products

    def evaluate_all(self, points: Floats) -> tuple[Floats, Floats]:
        coefs = self._spread(points)
        residuals = np.empty((len(points), self.n_outputs, self.design.n_rows))

        def on_tile(columns: Columns, rows: _Rows) -> tuple[Floats]:
            values, residuals[..., rows.span] = rows.likelihood.evaluate(self._eta(columns, rows, coefs))
            return (values,)

        (values,) = self._sum_over_tiles(on_tile, len(coefs))
        return values, self._all_pulls(residuals)

    def evaluate_whole(self, points: Floats) -> tuple[Floats, Floats]:
        (rows,) = self._bind(1)
        eta = self._eta(self.view, rows, by_class(points, self.n_outputs))
        if not self.family.quadratic:
            eta += self.origin[:, None]
        values, residuals = rows.likelihood.evaluate(eta)
        return values, self._all_pulls(residuals)

    def small_rows(self) -> Any:
        columns = self._tiles[0]
        if not (isinstance(columns, DenseColumns) and self._is_one_to_one and len(self._tiles) == 1):
            return None
        if columns.cells.size > _SMALL_CELLS or self._n_columns > _SMALL_COLUMNS:
            return None
        if (form := self._rows[0].likelihood.canonical()) is None:
            return None
        from shrinkpath.kernels.pursuit import Rows

        offset = np.zeros(self.design.n_rows) if self._offset is None else self._offset[0]
        base = form.sign * (offset + self.origin) + form.shift
        observed, scale = np.array([form.observed, form.scale])
        return Rows(columns.table.cells, observed, scale, base, form.sign, form.is_logistic)

    def release(self) -> None:
        self._tiles, self._columns, self._slot_gram = [], None, None

    def hessian(self, point: Floats, precise: bool) -> Hessian:
        if self._slot_gram is not None:
            gram = self._slot_gram.gram
            return Hessian(
                gram.diagonal()[: self._n_columns], gram, copies=self.n_outputs, lineage=self._slot_gram
            )
        coefs, slots, classes = self._spread(point[None]), self._slots, self._classes
        size, n_rows = len(slots), self.design.n_rows
        if not self.has_matrix(size, precise):
            curvature = self._curvature(self._tiles[0], self._rows[0], coefs)
            hessian = self._tiles[0].hessian_form(slots, classes, curvature, self._is_centered)
            if not self.has_intercept:
                hessian.eliminated = None
            hessian.row_graph = curvature.row_graph()
            hessian.is_approximate = self.has_matrix(size, True)
            return hessian
        copies = self.n_outputs if self.family.quadratic else 1
        single = not self.is_sparse and not precise and not self.family.quadratic and n_rows * size**2 > 2e7

        def on_tile(columns: Columns, rows: _Rows) -> tuple[Floats]:
            if self.family.quadratic:
                weights = Curvature(self.sample.weights[None, rows.span])
                return (columns.gram(slots[::copies].copy(), classes[::copies].copy(), weights, False),)
            return (columns.gram(slots, classes, self._curvature(columns, rows, coefs), single),)

        with np.errstate(over="ignore", invalid="ignore"):
            (gram,) = self._sum_over_tiles(on_tile, size / 4)
        if single and not np.isfinite(gram.trace()):
            return self.hessian(point, True)
        return Hessian(
            gram.diagonal(), gram, 1e-6 if single else Hessian.precision, copies, is_approximate=single
        )

    def null_scales(self, intercepts: Floats) -> tuple[float, float]:
        squares = curvature = 0.0
        for rows in self._rows:
            weights = self.sample.weights[rows.span]
            eta = self._with_offset(
                np.repeat(self._absolute(intercepts)[None, :, None], len(weights), axis=2), rows
            )
            curvature += float(rows.likelihood.curvature(eta[0]).diagonal.sum())
            residuals = rows.likelihood.evaluate(eta)[1][0]
            squares += float(((residuals / np.sqrt(np.where(weights > 0, weights, 1))) ** 2).sum())
        return (squares / self.n_outputs) ** 0.5, curvature / self.n_outputs

    def largest_shift(self, step: Floats) -> float:
        assert self._columns is not None
        shift = self._columns.predict(self._spread(step[None], relative=True))[:, self.sample.weights > 0]
        if self.family.symmetric:
            shift -= shift.mean(axis=0)
        return float(np.abs(shift).max(initial=0) if self.family.has_intercept else np.ptp(shift))

    def _all_pulls(self, residuals: Floats) -> Floats:
        count, K, n_rows = residuals.shape
        products = self.view.correlate(residuals.reshape(-1, n_rows))
        return interleaved(products.reshape(count, K, -1))

    def has_matrix(self, n_members: int, precise: bool) -> bool:
        is_lasting = self.family.quadratic
        size, K = (n_members // self.n_outputs, 1) if is_lasting else (n_members, self.n_outputs)
        return (precise and size <= _LARGEST_PRECISE) or self.design.prefers_gram(size, K, is_lasting)

    def _bind(self, count: int) -> list[_Rows]:
        if count not in self._bound:
            slices = [slice(*span) for span in spans(self.design.n_rows, count)]
            bind, weights = self.family.bind, self.sample.weights
            self._bound = {count: [_Rows(bind(self._values[span], weights[span]), span) for span in slices]}
        return self._bound[count]

    def _absolute(self, intercepts: Floats) -> Floats:
        return intercepts if self.family.quadratic else intercepts + self.origin

    def _spread(self, points: Floats, relative: bool = False) -> Floats:
        """Points as coefficients of the columns, (B·K, columns)."""
        if self._is_one_to_one:
            coefs = points[:, None].copy()
        else:
            coefs = np.zeros((len(points), self.n_outputs, self._n_columns))
            coefs[:, self._classes, self._slots] = points
        if not relative:
            coefs[:, :, 0] = self._absolute(coefs[:, :, 0])
        return coefs.reshape(-1, self._n_columns)

    def _with_offset(self, eta: Floats, rows: _Rows) -> Floats:
        if self._offset is not None:
            eta += self._offset[:, rows.span]
        return eta

    def _eta(self, columns: Columns, rows: _Rows, coefs: Floats) -> Floats:
        eta = columns.predict(coefs)
        return self._with_offset(eta.reshape(-1, self.n_outputs, eta.shape[1]), rows)

    def _curvature(self, columns: Columns, rows: _Rows, coefs: Floats) -> Curvature:
        return rows.likelihood.curvature(self._eta(columns, rows, coefs)[0])

    def _sum_over_tiles(self, on_tile: Callable[[Columns, _Rows], tuple[Floats, ...]], depth: float) -> Any:
        def add_up(span: tuple[int, int]) -> tuple[Floats, ...]:
            totals = on_tile(self._tiles[span[0]], self._rows[span[0]])
            for tile in range(span[0] + 1, span[1]):
                checkpoint()
                for total, term in zip(totals, on_tile(self._tiles[tile], self._rows[tile])):
                    total += term
            return totals

        if len(self._tiles) == 1:
            return add_up((0, 1))
        work = depth * self.design.n_rows * (self._n_columns + 50)
        partial = parallel_map(add_up, spans(len(self._tiles), n_workers() if work > _THREADED_WORK else 1))
        return [sum(terms) for terms in zip(*partial)]
