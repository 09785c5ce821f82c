"""A column of text in memory, judged as the same cells would be in a file."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from shrinkpath.tables.reading.block import Block
from shrinkpath.tables.reading.conversion import convert
from shrinkpath.tables.reading.plan import Plan
from shrinkpath.tables.reading.request import Choices
from shrinkpath.tables.reading.survey import Survey


class Parsed(NamedTuple):
    kind: str  # number, date, time, boolean, or text for labels and codes
    values: pl.Series
    conventions: dict[str, Any]  # what was settled, such as the decimal mark, ready for JSON


def parse_text(
    column: pl.Series,
    counts: ArrayLike | None = None,
    rows: ArrayLike | None = None,
    conventions: dict[str, Any] | None = None,
) -> Parsed:
    """Text that is plainly numbers, dates or times as those, and other text unchanged. Doubt is an error.

    `column` may hold only the distinct values, with the `counts` of each and the `rows` where each first appears.
    `conventions` from an earlier call settle what these cells leave open, and hold them to the same unit.
    """
    if column.is_empty():
        return Parsed("text", column, {})
    block = Block(
        column.alias("").rechunk(), np.arange(len(column)) if rows is None else np.asarray(rows), missing=()
    )
    survey = Survey([column.name], file="")
    survey.add_spelled(block, np.zeros(1, dtype=np.intp), counts)
    plan = Plan(survey.columns(), Choices(conventions=conventions))
    if plan.kinds[0] == "text":
        return Parsed("text", column, {})
    return Parsed(plan.kinds[0], convert(block, plan.readings).to_series(), plan.conventions)
