"""Frames of ordinary numbers, held as one array. Column by column, a wide one takes longer than its fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from shrinkpath.arrays import Floats, Mask
from shrinkpath.tables.frames import column_names, pandas_or_polars, to_polars
from shrinkpath.tables.values import find_gaps, plain_numbers


@dataclass(frozen=True, eq=False)
class NumberFrame:
    """Stands in for `source` while an encoding is learned and applied, so that it is converted once."""

    source: Any
    columns: list[str]
    values: Floats  # column-major, and perhaps read-only

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def gaps(self) -> Mask | None:
        return find_gaps(self.values, self.columns)


def for_encoding(frame: Any) -> NumberFrame | pl.DataFrame:
    """Any frame in the form that is quickest to encode."""
    if isinstance(frame, NumberFrame):
        return frame
    frame = pandas_or_polars(frame)
    values = plain_numbers(frame)
    if values is None:
        return to_polars(frame)
    return NumberFrame(frame, column_names(frame), np.asfortranarray(values))


def source_of(frame: Any) -> Any:
    return frame.source if isinstance(frame, NumberFrame) else frame
