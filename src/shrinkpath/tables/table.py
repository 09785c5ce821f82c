"""A table in the form that is quickest to encode.

Taken column by column, a wide table of numbers would cost more than its fit, and a sparse one would become
dense. So ordinary numbers stay together as one matrix, and only the rest are a Polars frame.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask, Matrix, is_sparse
from shrinkpath.errors import InputError
from shrinkpath.lazy import LazyModule, cached_property
from shrinkpath.notes import Columns, Row
from shrinkpath.tables.values import as_number, is_plain

if TYPE_CHECKING:
    import polars as pl
else:
    pl = LazyModule("polars")

_TILE_CELLS = 2**16  # stays in the cache, so that several statistics cost one read of the memory


class Moments(NamedTuple):
    """Of each column of a block. `lows` and `highs` are NaN for a column that has no number."""

    n_missing: Indices
    known_weights: Floats  # the total weight of the rows that have a number
    means: Floats
    lows: Floats
    highs: Floats


@dataclass(frozen=True, eq=False)
class Block:
    """Columns of numbers with NaN in their gaps, in an array that may be read-only. A sparse one has no gaps."""

    names: list[str]
    values: Matrix
    first_row: int = 0  # in the whole table

    @classmethod
    def of(cls, columns: list[pl.Series], n_rows: int, first_row: int = 0) -> Block:
        """From numeric or temporal columns."""
        plain = [column if is_plain(column.dtype) else as_number(column) for column in columns]
        values = _as_array(pl.DataFrame(plain)) if plain else np.empty((n_rows, 0))
        return cls([column.name for column in columns], values, first_row)

    def moments(self, weights: Floats) -> Moments:
        total, width = weights.sum(), len(self.names)
        shares = weights / (total or 1.0)
        if is_sparse(self.values) or not len(weights):
            means, extremes = shares @ self.values, self.extremes()
        else:
            # BLAS would wake its threads, which then spin through the fit that follows.
            tiles = [(np.einsum("i,ij->j", shares, tile), *_extremes(tile)) for tile in self._tiles()]
            means, *extremes = _joined(tiles)  # type: ignore[assignment]
        if not len(gapped := self.gapped(*extremes)):
            return Moments(np.zeros(width, np.intp), np.full(width, total), means, *extremes)
        n_missing, known = np.zeros(width, np.intp), np.full(width, total)
        for place in gapped:
            has_value = ~np.isnan(self.values[:, place])
            values, counted = self.values[has_value, place], weights[has_value]
            n_missing[place], known[place] = len(weights) - len(values), counted.sum()
            means[place] = np.einsum("i,i->", counted / (known[place] or 1.0), values)
            if len(values):
                extremes[0][place], extremes[1][place] = values.min(), values.max()
        return Moments(n_missing, known, means, *extremes)

    def extremes(self) -> tuple[Floats, Floats]:
        """Each column's least and greatest value. They are NaN if it has a gap, or no rows."""
        if 0 in self.values.shape:
            return np.full(len(self.names), np.nan), np.full(len(self.names), np.nan)
        if is_sparse(self.values):
            cells = self.values.tocsc(copy=True)  # SciPy sorts the entries in place
            lows, highs = (ends.toarray().ravel().astype(float) for ends in (cells.min(0), cells.max(0)))
        else:
            lows, highs = _joined([_extremes(tile) for tile in self._tiles()])
        return lows, highs

    def gapped(self, lows: Floats, highs: Floats, matters: Mask | None = None) -> Indices:
        """The columns that are not finite, as their extremes show. Infinity is refused in any that `matters`."""
        suspects = (~(np.isfinite(lows) & np.isfinite(highs))).nonzero()[0]
        if is_sparse(self.values):
            return suspects[:0]  # the first product with the values refuses what is not finite
        for place in suspects if matters is None else suspects[matters[suspects]]:
            if (infinite := np.isinf(self.values[:, place])).any():
                raise InputError(
                    "Column ",
                    Columns(self.names[place]),
                    " has infinity in ",
                    Row(self.first_row + int(infinite.argmax())),
                    ". Remove the row, or make the value missing.",
                    kind="not finite",
                )
        return suspects

    def column(self, place: int) -> Floats:
        values = self.values
        return values.tocsc()[:, [place]].toarray().ravel() if is_sparse(values) else values[:, place]

    def _tiles(self) -> Iterator[Floats]:
        values, (n_rows, width) = self.values, self.values.shape
        step = max(1, _TILE_CELLS // n_rows if values.flags.f_contiguous else width)
        return (values[:, start : start + step] for start in range(0, max(width, 1), step))


def _as_array(frame: pl.DataFrame) -> Floats:
    return frame.to_numpy().astype(float, copy=False)


def _extremes(tile: Floats) -> tuple[Floats, Floats]:
    lows, highs = np.minimum.reduce(tile), np.maximum.reduce(tile)
    return lows.astype(float, copy=False), highs.astype(float, copy=False)


def _joined(tiles: list[Any]) -> list[Floats]:
    return list(tiles[0] if len(tiles) == 1 else map(np.concatenate, zip(*tiles)))


@dataclass(frozen=True, eq=False)
class Table:
    """Each of `columns` is either in `block` or in `rest`, in the same order."""

    columns: list[str]
    n_rows: int
    block: Block | None = None
    rest: pl.DataFrame | None = None

    @classmethod
    def of(cls, frame: Any, labels: Collection[str] = ()) -> Table:
        """From a Polars frame, or what Polars makes one of. The numbers in the columns `labels` are codes."""
        if isinstance(frame, Table):
            return frame
        if not isinstance(frame, pl.DataFrame):
            frame = frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
        names, dtypes = frame.columns, frame.dtypes
        if not labels and all(map(is_plain, set(dtypes))):
            return cls(names, frame.height, Block(names, _as_array(frame)))
        numbers: list[pl.Series] = []
        others: list[pl.Series] = []
        for name, dtype, column in zip(names, dtypes, frame.get_columns()):
            (numbers if is_plain(dtype) and name not in labels else others).append(column)
        return cls(names, frame.height, Block.of(numbers, frame.height), pl.DataFrame(others))

    @cached_property
    def places(self) -> dict[str, int]:
        return dict(zip(self.columns, range(len(self.columns))))
