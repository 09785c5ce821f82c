"""What an encoding needs to know about some rows. Summaries of row blocks merge into that of the table."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from shrinkpath.arrays import Floats, Indices, Mask, per_row
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.tables.frames import require_columns, to_polars
from shrinkpath.tables.number_frame import NumberFrame, source_of
from shrinkpath.tables.values import as_text, find_gaps, kind_of, number_block

MAX_LEVELS = 200_000


@dataclass(frozen=True, eq=False)
class Tally:
    """The levels of one column."""

    levels: pl.DataFrame  # level (null for missing), count, weight and first row, in order of appearance
    declared: tuple[str, ...] = ()  # the order that the column's type gives its levels
    complete: bool = True  # False past MAX_LEVELS, so that an identifier cannot fill the memory

    def merge(self, other: "Tally") -> "Tally":
        totals = pl.col("count").sum(), pl.col("weight").sum(), pl.col("row").min()
        levels = pl.concat([self.levels, other.levels]).group_by("level").agg(*totals)
        complete = self.complete and other.complete
        return Tally(levels, self.declared or other.declared, complete).bounded()

    def bounded(self) -> "Tally":
        if self.levels.height <= MAX_LEVELS:
            return replace(self, levels=self.levels.sort("row"))
        commonest = self.levels.sort("count", "row", descending=[True, False]).head(MAX_LEVELS)
        return replace(self, levels=commonest.sort("row"), complete=False)


class ColumnSummary(NamedTuple):
    name: str
    kind: str
    mean: float
    n_missing: int
    tally: Tally | None  # None for numbers
    is_categorical: bool  # because the caller said so


@dataclass(frozen=True, eq=False)
class TableSummary:
    """Counts, means and levels of some rows. The arrays have one entry for each column."""

    columns: tuple[str, ...]
    kinds: tuple[str, ...]
    categorical: frozenset[str]
    n_rows: int
    n_missing: Indices
    known_weights: Floats  # the total weight of the rows that have a number
    means: Floats
    tallies: dict[str, Tally]

    def __post_init__(self) -> None:
        if len(empty := np.flatnonzero(self.n_missing == self.n_rows)):
            kinds = np.array(self.kinds, dtype=object)
            kinds[empty] = "empty"  # a column of nulls gets its type by accident
            vars(self)["kinds"] = tuple(kinds)

    def unusual_columns(self) -> Iterator[tuple[int, ColumnSummary]]:
        """Each column that is anything but numbers without gaps, after its place."""
        for place, (name, kind, n_missing) in enumerate(
            zip(self.columns, self.kinds, self.n_missing.tolist())
        ):
            if kind != "number" or n_missing or name in self.tallies:
                mean, tally = float(self.means[place]), self.tallies.get(name)
                yield place, ColumnSummary(name, kind, mean, n_missing, tally, name in self.categorical)

    def merge(self, other: "TableSummary") -> "TableSummary":
        """The summary of both sets of rows."""
        if self.columns != other.columns:
            odd = sorted(set(self.columns) ^ set(other.columns))
            cause = (
                f"only some have the column {odd[0]!r}" if odd else "their columns are in different orders"
            )
            raise InputError(f"The parts of the table do not match: {cause}.")
        weights = self.known_weights + other.known_weights
        share = np.divide(other.known_weights, weights, out=np.zeros_like(weights), where=weights > 0)
        tallies = self.tallies | other.tallies
        for name in self.tallies.keys() & other.tallies.keys():
            tallies[name] = self.tallies[name].merge(other.tallies[name])
        return replace(
            self,
            kinds=tuple(map(_common_kind, self.columns, self.kinds, other.kinds)),
            n_rows=self.n_rows + other.n_rows,
            n_missing=self.n_missing + other.n_missing,
            known_weights=weights,
            means=self.means + share * (other.means - self.means),
            tallies=tallies,
        )


def _common_kind(name: str, first: str, second: str) -> str:
    if first == second or second == "empty":
        return first
    if first == "empty":
        return second
    if {first, second} == {"text", "factor"}:
        return "factor"
    raise InputError(
        f"Column {name!r} is of the kind {first} in one part of the table and {second} in another. "
        "Give it one type."
    )


def summarize(
    frame: Any, *, categorical: Collection[str] = (), weights: Any = None, first_row: int = 0
) -> TableSummary:
    """Summarize one block of rows, which starts at `first_row` of the table.

    `categorical` and the scale of `weights` must be the same for all the blocks that will be merged.
    """
    if isinstance(frame, NumberFrame) and not categorical and not first_row:
        return _summarize_numbers(frame, weights)
    frame = to_polars(source_of(frame))
    columns, n_rows, dtypes = frame.columns, frame.height, frame.dtypes
    require_columns(categorical, columns, "categorical")
    marked, row_weights = frozenset(categorical), _row_weights(weights, n_rows)
    kinds = [kind_of(dtype) for dtype in dtypes]
    if "other" in kinds:
        place = kinds.index("other")
        raise InputTypeError(
            f"Column {columns[place]!r} has the type {dtypes[place]}, not a number, date or category. "
            "Drop it or convert it."
        )

    is_number = [
        kind in ("number", "date", "time") and name not in marked for name, kind in zip(columns, kinds)
    ]
    n_missing = np.zeros(len(columns), dtype=np.intp)
    known_weights, means = np.zeros((2, len(columns)))
    numeric = np.flatnonzero(is_number)
    names = [columns[place] for place in numeric.tolist()]
    block = number_block(frame, names)
    n_missing[numeric], known_weights[numeric], means[numeric] = _number_moments(
        block, find_gaps(block, names, first_row), row_weights
    )
    tallies = {}
    for place in np.flatnonzero(np.logical_not(is_number)).tolist():
        column = frame.to_series(place)
        text = as_text(column)
        declared = tuple(column.dtype.categories) if isinstance(column.dtype, pl.Enum) else ()
        tallies[column.name] = Tally(_count_levels(text, row_weights, first_row), declared).bounded()
        n_missing[place] = text.null_count()
    return TableSummary(
        tuple(columns), tuple(kinds), marked, n_rows, n_missing, known_weights, means, tallies
    )


def _summarize_numbers(frame: NumberFrame, weights: Any) -> TableSummary:
    n_rows, width = frame.values.shape
    moments = _number_moments(frame.values, frame.gaps, _row_weights(weights, n_rows))
    return TableSummary(tuple(frame.columns), ("number",) * width, frozenset(), n_rows, *moments, {})


def _row_weights(weights: Any, n_rows: int) -> Floats:
    return np.ones(n_rows) if weights is None else per_row(weights, "weights", n_rows)


def _number_moments(block: Floats, gaps: Mask | None, weights: Floats) -> tuple[Indices, Floats, Floats]:
    """Each column's number of gaps, the weight of its other rows, and their weighted mean."""
    total, width = weights.sum(), block.shape[1]
    shares = weights / (total or 1.0)
    if gaps is None:
        # BLAS would wake its threads, which then spin through the fit that follows.
        return np.zeros(width, np.intp), np.full(width, total), np.einsum("i,ij->j", shares, block)
    known = np.einsum("i,ij->j", shares, ~gaps)
    sums = shares @ np.where(gaps, 0.0, block)
    return gaps.sum(axis=0), total * known, np.divide(sums, known, out=np.zeros_like(sums), where=known > 0)


def _count_levels(text: pl.Series, weights: Floats, first_row: int) -> pl.DataFrame:
    rows = pl.DataFrame({"level": text, "weight": weights}).with_row_index("row")
    return rows.group_by("level").agg(
        pl.len().cast(pl.Int64).alias("count"),
        pl.col("weight").sum(),
        pl.col("row").min().cast(pl.Int64) + first_row,
    )
