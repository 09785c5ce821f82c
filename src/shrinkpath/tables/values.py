"""The kinds of column, and their values as numbers or as level names."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.lazy import LazyModule

if TYPE_CHECKING:
    import polars as pl
else:
    pl = LazyModule("polars")

MICROSECONDS_PER_DAY = 86_400e6


@lru_cache(maxsize=256)
def kind_of(dtype: pl.DataType) -> str:
    """One of number, date, time, boolean, text, factor (declared categories), empty and other."""
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "date" if dtype in (pl.Date, pl.Datetime) else "time"
    if dtype in (pl.Categorical, pl.Enum):
        return "factor"
    kinds: dict[Any, str] = {pl.Boolean: "boolean", pl.String: "text", pl.Null: "empty"}
    return kinds.get(dtype.base_type(), "other")


def unnamed(column: pl.Series) -> pl.Series:
    """Many of Polars' methods look a series up by its name, and would read one such as ^a$ as a pattern."""
    return column.alias("")


def as_text(column: pl.Series) -> pl.Series:
    """Each value as the name of a level, so that 1 and 1.0 are one level, and NaN is missing."""
    if column.dtype.is_float() or column.dtype.is_decimal():
        floats = column if column.dtype.is_float() else column.cast(pl.Float64)
        return floats.fill_nan(None).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    return column.dt.to_string() if column.dtype == pl.Duration else column.cast(pl.String)


def as_factor(levels: pl.Series, codes: pl.Series) -> pl.Series:
    """The `levels` at `codes`, in a type that keeps their order."""
    text = as_text(unnamed(levels))
    return text.cast(pl.Enum(text.drop_nulls().unique(maintain_order=True))).gather(codes)


def as_number(column: pl.Series) -> pl.Series:
    """Dates as days since 1970, times and durations as seconds, and numbers as they are."""
    if kind_of(column.dtype) == "date":
        return pl.Series(column.name, unnamed(column).dt.epoch("us").to_numpy() / MICROSECONDS_PER_DAY)
    if kind_of(column.dtype) == "time":
        seconds = unnamed(column).cast(pl.Duration("us")).to_physical().to_numpy() / 1e6
        return pl.Series(column.name, seconds)
    return column.cast(pl.Float64)


@lru_cache(maxsize=256)
def is_plain(dtype: pl.DataType) -> bool:
    """Polars converts any mix of these to one array without loss."""
    return dtype in (
        pl.Float64,
        pl.Float32,
        pl.Int64,
        pl.Int32,
        pl.Int16,
        pl.Int8,
        pl.UInt32,
        pl.UInt16,
        pl.UInt8,
    )


def number_block(frame: pl.DataFrame, names: Sequence[str]) -> Floats:
    """Numeric and temporal columns as an (n, len(names)) array with NaN for gaps. It may be read-only."""
    if not names:
        return np.empty((frame.height, 0))
    return pl.DataFrame([as_number(frame.get_column(name)) for name in names]).to_numpy()
