"""Any family's loss on rows in memory, a tile of rows at a time."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.design import Columns, Hessian, Products, Scaling
from shrinkpath.engine.design.class_hessian import ClassHessian, padded
from shrinkpath.engine.loss.base import DenseRows, Loss, by_class, interleaved
from shrinkpath.engine.loss.sample import Sample
from shrinkpath.engine.plan import Plan, Source
from shrinkpath.families import Curvature, Likelihood
from shrinkpath.lazy import cached_property
from shrinkpath.runtime import checkpoint, n_workers, parallel_map, spans

_UNTILED_CELLS = 250_000  # stay in cache as they are
_USUAL_BATCH, _ETA_CELLS, _FEWEST_ROWS = 8, 2**19, 512  # with many classes, a batch's η sets a tile's size
_THREADED_WORK = 1e7  # multiplications in one pass, beyond which threads pay
_FAMILY_WORK = 50  # multiplications that take as long as a family does for one row
_SINGLE_PRECISION = 1e-6  # the relative error of a Hessian that is summed in float32


class _Tile(NamedTuple):
    likelihood: Likelihood
    rows: slice | Indices
    weights: Floats
    offset: Floats | None


class RowLoss(Loss):
    source = Source.ROWS
    sample: Sample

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
        self.plan = Plan(self.source, self.design.shape, self.n_outputs, self.family.quadratic)
        self._is_centered = has_intercept or not self.family.has_intercept
        if origin is None:
            origin = (
                self.family.null_guess(sample.response, sample.weights, sample.offset) * self.has_intercept
            )
        self.scaling = scaling or Scaling.from_moments(
            *self.design.column_moments(sample.weights), self._is_centered
        )
        self.origin = self._level = origin  # the level is what η adds to the solver's intercepts
        self._values, self._offset = sample.response.values, sample.offset
        if self.family.robust:  # only residuals matter, and this keeps the digits of a y far from zero
            self._values, self._offset, self._level = sample.targets()[0] - origin, None, np.zeros(1)
        self._tiles: list[_Tile] = []
        self._order: Indices | None = None  # of their rows
        self._columns: list[Columns] = []  # those of the working set, on each tile
        self._untiled: Any = None  # the same on all rows
        self._by_row: np.ndarray | None = None  # a copy of them for a `ClassHessian`

    @cached_property
    def view(self) -> Products:
        return self.design.view(self.scaling)

    def select(self, wanted: Indices) -> Indices:
        K, design, has_matrix = self.n_outputs, self.design, self.plan.holds_matrix(len(wanted))
        if self._columns and len(wanted) == self.n_coefs == len(self._slots) and has_matrix:
            return wanted  # every coefficient is there already
        self.release()  # the old copy is freed before the new one is made
        if not has_matrix:
            wanted = np.concatenate([wanted[:K], wanted[K:][design.sweeping_order(wanted[K:] // K - 1)]])
        used, slots = (
            (wanted, np.arange(len(wanted))) if K == 1 else np.unique(wanted // K, return_inverse=True)
        )
        read = design.subset if has_matrix else design.gather
        read = design.for_tiles if self._count_tiles(len(used), len(slots)) > 1 else read
        self._hold(read(self.scaling, used[1:] - 1), len(used), slots, wanted % K)
        return wanted

    def evaluate(self, coefs: Floats) -> tuple[Floats, Floats]:
        spread = self._by_column(coefs)

        def on_tile(columns: Columns, tile: _Tile) -> tuple[Floats, Floats]:
            losses, residuals = tile.likelihood.evaluate(self._eta(columns, tile, spread))
            return losses, columns.correlate(residuals.reshape(len(spread), -1))

        losses, products = self._sum_over_tiles(on_tile, len(spread))
        if not self._is_one_to_one:
            products = products.reshape(len(coefs), -1).take(
                self._classes * self._n_columns + self._slots, axis=1
            )
        return losses, np.negative(products, out=products)

    def evaluate_all(self, coefs: Floats) -> tuple[Floats, Floats]:
        spread, residuals = self._by_column(coefs), np.empty((len(coefs), self.n_outputs, self.design.n_rows))

        def on_tile(columns: Columns, tile: _Tile) -> tuple[Floats]:
            losses, residuals[..., tile.rows] = tile.likelihood.evaluate(self._eta(columns, tile, spread))
            return (losses,)

        (losses,) = self._sum_over_tiles(on_tile, len(spread))
        return losses, self._whole_gradients(residuals)

    def evaluate_whole(self, coefs: Floats) -> tuple[Floats, Floats]:
        losses, residuals = self.whole_likelihood().evaluate(self.whole_eta(coefs))
        return losses, self._whole_gradients(residuals)

    def whole_likelihood(self) -> Likelihood:
        """On all the rows, in their own order."""
        is_whole = len(self._tiles) == 1 and self._order is None
        return (self._tiles if is_whole else self._bind(1))[0].likelihood

    def whole_eta(self, coefs: Floats) -> Floats:
        """(B, K, n) for that likelihood, at points that hold every coefficient."""
        eta = self.view.predict(by_class(coefs, self.n_outputs)).reshape(len(coefs), self.n_outputs, -1)
        if self._offset is not None:
            eta += self._offset
        eta += self._level[:, None]
        return eta

    def rough_view(self) -> Products:
        return self.design.rough_view(self.scaling)

    def hessian(self, coefs: Floats, precise: bool) -> Hessian:
        size = len(self._slots)
        if self.plan.splits_classes(size, precise):
            return self._class_hessian(coefs, precise)
        if not self.plan.holds_matrix(size, precise):
            return self._implicit_hessian(coefs)
        spread = self._by_column(coefs[None])
        single = not precise and self.plan.prefers_single_precision(size)

        def on_tile(columns: Columns, tile: _Tile) -> tuple[Floats]:
            return (columns.gram(self._slots, self._classes, self._curvature(columns, tile, spread), single),)

        if self.plan.sums_hessian_by_tile(size):
            (gram,) = self._sum_over_tiles(on_tile, size / 4)
        else:
            gram = self._untiled.gram(self._slots, self._classes, self._whole_curvature(spread), single)
        if single and not np.isfinite(gram.trace()):
            return self.hessian(coefs, True)
        return Hessian(
            gram.diagonal(), gram, _SINGLE_PRECISION if single else Hessian.precision, is_approximate=single
        )

    def column_gram(self, columns: Indices) -> Floats:
        slots, weights = np.arange(1 + len(columns)), Curvature(self.sample.weights[None])
        return self.design.gather(self.scaling, columns).gram(slots, 0 * slots, weights, False)[1:, 1:]

    def implicit_hessian(self, coefs: Floats) -> Hessian | None:
        return self._implicit_hessian(coefs) if len(self._tiles) == 1 else None

    def damped(self, damping: float) -> Loss:
        loss = copy(self)
        loss._tiles = [tile._replace(likelihood=tile.likelihood.damped(damping)) for tile in self._tiles]  # type: ignore[attr-defined]
        return loss

    def dense_rows(self) -> DenseRows | None:
        if len(self._tiles) > 1 or not self._is_one_to_one or (columns := self._columns[0].as_array) is None:
            return None
        offset = self._with_offset(np.full((1, self.design.n_rows), self._level[0]), self._tiles[0])[0]
        return DenseRows(columns, offset, self._tiles[0].likelihood, self._columns[0])

    def release(self) -> None:
        self._columns, self._untiled, self._by_row = [], None, None

    def null_scales(self, intercepts: Floats) -> tuple[float, float]:
        squares = curvature = 0.0
        for tile in self._tiles:
            weights = tile.weights
            eta = self._with_offset(
                (intercepts + self._level)[None, :, None].repeat(len(weights), axis=2), tile
            )
            curvature += float(tile.likelihood.curvature(eta[0]).diagonal.sum())
            residuals = tile.likelihood.evaluate(eta)[1][0]
            squares += float(((residuals / np.sqrt(np.where(weights > 0, weights, 1))) ** 2).sum())
        return (squares / self.n_outputs) ** 0.5, curvature / self.n_outputs

    def level_curvature(self) -> float:
        level = self.family.null_guess(self.sample.response, self.sample.weights, self.sample.offset)
        return self.null_scales(level - self._level)[1]

    def largest_shift(self, step: Floats) -> float:
        spread = self._by_column(step[None], is_step=True)
        shift = np.hstack([columns.predict(spread) for columns in self._columns])[:, self._has_weight()]
        if self.family.symmetric:
            shift -= shift.mean(axis=0)
        return float(np.abs(shift).max(initial=0) if self.family.has_intercept else np.ptp(shift))

    def _hold(self, columns: Columns, n_columns: int, slots: Indices, classes: Indices) -> None:
        """Make the working set the coefficients with these places among `columns`, and these classes."""
        self._slots, self._classes, self._n_columns = slots, classes, n_columns
        self._is_one_to_one = self.n_outputs == 1 and n_columns == len(slots)
        count = self._count_tiles(n_columns, len(slots))
        if len(self._tiles) != count or self._order is not columns.order:
            self._tiles, self._order = self._bind(count, columns.order), columns.order
        self._untiled = columns
        self._columns = [columns] if count == 1 else columns.tiles(spans(self.design.n_rows, count))

    def _count_tiles(self, n_columns: int, n_coefs: int) -> int:
        n_rows, width = self.design.n_rows, max(n_columns, _USUAL_BATCH * self.n_outputs)
        if not (self.family.rowwise and n_rows * width > _UNTILED_CELLS and self.plan.holds_matrix(n_coefs)):
            return 1
        most_rows = max(_FEWEST_ROWS, _ETA_CELLS // (_USUAL_BATCH * self.n_outputs))
        return -(-n_rows // min(self.design.tile_rows(n_columns), most_rows))

    def _bind(self, count: int, order: Indices | None = None) -> list[_Tile]:
        tiles = []
        for span in spans(self.design.n_rows, count):
            rows = slice(*span) if order is None else order[slice(*span)]
            weights = self.sample.weights[rows]
            offset = None if self._offset is None else self._offset[:, rows]
            tiles.append(_Tile(self.family.bind(self._values[rows], weights), rows, weights, offset))
        return tiles

    def _has_weight(self) -> Mask:
        return np.concatenate([tile.weights for tile in self._tiles]) > 0

    def _class_hessian(self, coefs: Floats, precise: bool) -> Hessian:
        dtype, spread = float if precise else np.float32, self._by_column(coefs[None])
        used, slots = np.unique(self._slots, return_inverse=True)
        if self._by_row is None or self._by_row.dtype != dtype:
            self._by_row = padded(self._untiled.by_row(used, self._has_weight(), dtype))
        by_class = ClassHessian(self._by_row, slots, self._classes, self._whole_curvature(spread))
        precision = Hessian.precision if precise else _SINGLE_PRECISION
        return Hessian(np.empty(0), precision=precision, is_approximate=not precise, by_class=by_class)

    def _implicit_hessian(self, coefs: Floats) -> Hessian:
        curvature = self._curvature(self._columns[0], self._tiles[0], self._by_column(coefs[None]))
        hessian = self._columns[0].implicit_hessian(self._slots, self._classes, curvature, self._is_centered)
        if not self.has_intercept:
            hessian.eliminated = None
        hessian.row_graph = curvature.row_graph()
        hessian.is_approximate = self.plan.holds_matrix(len(self._slots), must_be_precise=True)
        return hessian

    def _whole_gradients(self, residuals: Floats) -> Floats:
        products = self.view.correlate(np.negative(residuals, out=residuals).reshape(-1, residuals.shape[2]))
        return interleaved(products.reshape(*residuals.shape[:2], -1))

    def _by_column(self, coefs: Floats, is_step: bool = False) -> Floats:
        """The working set's coefficients, spread over the columns that are held: (B·K, columns)."""
        if self._is_one_to_one:
            spread = coefs[:, None].copy()
        else:
            spread = np.zeros((len(coefs), self.n_outputs, self._n_columns))
            spread[:, self._classes, self._slots] = coefs
        if not is_step:
            spread[:, :, 0] += self._level
        return spread.reshape(-1, self._n_columns)

    def _with_offset(self, eta: Floats, tile: _Tile) -> Floats:
        if tile.offset is not None:
            eta += tile.offset
        return eta

    def _eta(self, columns: Products, tile: _Tile, spread: Floats) -> Floats:
        eta = columns.predict(spread)
        return self._with_offset(eta.reshape(-1, self.n_outputs, eta.shape[1]), tile)

    def _curvature(self, columns: Columns, tile: _Tile, spread: Floats) -> Curvature:
        return tile.likelihood.curvature(self._eta(columns, tile, spread)[0])

    def _whole_curvature(self, spread: Floats) -> Curvature:
        parts: Any = parallel_map(
            lambda pair: self._curvature(*pair, spread), zip(self._columns, self._tiles)
        )
        if len(parts) == 1:
            return parts[0]  # type: ignore[no-any-return]
        shares = None if parts[0].shares is None else np.hstack([part.shares for part in parts])
        return Curvature(np.hstack([part.diagonal for part in parts]), shares)

    @np.errstate(over="ignore", invalid="ignore")  # the solver refuses a step that is not finite
    def _sum_over_tiles(self, on_tile: Callable[[Columns, _Tile], tuple[Floats, ...]], depth: float) -> Any:
        """`depth` is the number of multiplications that `on_tile` makes with each cell."""
        if len(self._tiles) == 1:
            return on_tile(self._columns[0], self._tiles[0])

        def add_up(span: tuple[int, int]) -> tuple[Floats, ...]:
            totals = on_tile(self._columns[span[0]], self._tiles[span[0]])
            for place in range(span[0] + 1, span[1]):
                checkpoint()
                for total, term in zip(totals, on_tile(self._columns[place], self._tiles[place])):
                    total += term
            return totals

        is_large = depth * self.design.n_rows * (self._n_columns + _FAMILY_WORK) > _THREADED_WORK
        partial = parallel_map(add_up, spans(len(self._tiles), n_workers() if is_large else 1))
        return [sum(terms) for terms in zip(*partial)]
