"""pandas, Polars and Arrow frames: their columns, their rows, and the `Table` that an encoding takes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath.arrays import Indices, Mask
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.intake.pandas_frames import pandas_table, pandas_to_polars
from shrinkpath.lazy import LazyModule
from shrinkpath.notes import Option
from shrinkpath.tables.names import require_distinct
from shrinkpath.tables.table import Table
from shrinkpath.tables.values import as_factor

if TYPE_CHECKING:
    import polars as pl
else:
    pl = LazyModule("polars")

_FRAMES = {
    "polars": ("DataFrame", "LazyFrame"),
    "pandas": ("DataFrame",),
    "pyarrow": ("Table", "RecordBatch"),
}
_SERIES = {
    "polars": ("Series",),
    "pandas": ("Series", "Index", "ExtensionArray"),
    "pyarrow": ("Array", "ChunkedArray"),
}


@cache
def _classify(kind: Any) -> tuple[str | None, bool]:
    """A type's library, and whether it is a frame."""
    for base in kind.__mro__:
        library, name = base.__module__.partition(".")[0], base.__name__
        if name in _FRAMES.get(library, ()) or name in _SERIES.get(library, ()):
            return library, name in _FRAMES[library]
    return None, False


def library_of(obj: Any) -> str | None:
    """Of a frame or a series. No library is imported to find out."""
    return _classify(obj.__class__)[0]


def is_frame(obj: Any) -> bool:
    """Whether `obj` is a pandas, Polars or Arrow table."""
    return _classify(obj.__class__)[1]


def has_index(obj: Any) -> bool:
    """Whether `obj` is a pandas frame or series, whose rows have labels."""
    return library_of(obj) == "pandas" and hasattr(obj, "iloc")


def indexed_parts(argument: Any) -> list[Any]:
    """The argument or its columns, if they have an index. Three cover (start, stop, event), and spare a long list."""
    return list(filter(has_index, argument[:3] if isinstance(argument, list | tuple) else [argument]))


def pandas_or_polars(frame: Any) -> Any:
    """A pandas frame stays one, because converting it can cost many times more than fitting it."""
    return frame if library_of(frame) == "pandas" else to_polars(frame)


def to_polars(frame: Any) -> pl.DataFrame:
    """The same columns in a Polars frame, under names that are text. A pandas index is not a column."""
    if library_of(frame) == "polars":
        return frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    names = column_names(frame)
    return _arrow_to_polars(frame) if library_of(frame) == "pyarrow" else pandas_to_polars(frame, names)


def _arrow_to_polars(table: Any) -> pl.DataFrame:
    metadata = pandas_metadata(table)
    table = table.drop_columns(
        [name for name in metadata.get("index_columns", ()) if name in table.column_names]
    )
    factors = [
        as_factor(*dictionary_parts(column, bool(metadata))).alias(name)
        for name, column in zip(table.column_names, table.columns)
        if is_dictionary(column)
    ]
    return pl.DataFrame(table).with_columns(factors)


def pandas_metadata(table: Any) -> dict[str, Any]:
    """What pandas recorded in an Arrow table, if it made it."""
    return table.schema.pandas_metadata or {}


def is_dictionary(array: Any) -> bool:
    return hasattr(array.type, "index_type")


def dictionary_parts(array: Any, is_from_pandas: bool) -> tuple[pl.Series, pl.Series]:
    """An Arrow dictionary's levels, and each row's position among them.

    Unless it is marked as ordered or was a pandas category, its order is an accident of the rows, so it is sorted.
    """
    array = array.unify_dictionaries().combine_chunks() if hasattr(array, "chunks") else array
    levels, codes = pl.Series(array.dictionary), pl.Series(array.indices)
    if is_from_pandas or array.type.ordered:
        return levels, codes
    return levels.sort(), levels.arg_sort().arg_sort().gather(codes)


def column_names(frame: Any) -> list[str]:
    """As text. Two columns of one name are refused."""
    match library_of(frame) if is_frame(frame) else None:
        case "polars":
            return frame.collect_schema().names() if isinstance(frame, pl.LazyFrame) else frame.columns
        case "pandas":
            names = list(map(str, np.asarray(frame.columns, dtype=object).tolist()))
        case "pyarrow":
            names = frame.column_names
        case _:
            raise InputTypeError(
                f"Expected a pandas, Polars or Arrow frame, but got {type(frame).__name__}.",
                kind="wrong type",
            )
    require_distinct(names)
    return names


def select(frame: Any, places: Sequence[int]) -> Any:
    """Some columns of a pandas or Polars frame. They go by position, since Polars reads ^a$ as a pattern."""
    if library_of(frame) == "pandas":
        return frame.iloc[:, np.array(places, dtype=np.intp)]
    columns = frame.get_columns()
    return pl.DataFrame([columns[place] for place in places]) if places else pl.DataFrame(height=frame.height)


def take_rows(X: Any, rows: Mask | Indices) -> Any:
    """Of a pandas or Polars frame, an array or a sparse matrix."""
    places = np.flatnonzero(rows) if rows.dtype == bool else rows
    if library_of(X) == "pandas":
        return X.iloc[places]
    if library_of(X) == "polars" and not X.width:
        return pl.DataFrame(height=len(places))
    return (X.tocsr() if hasattr(X, "tocsr") else X)[places]


def table_of(frame: Any, names: list[str], labels: Collection[str] = ()) -> Table:
    """A pandas or Polars frame, ready to encode. The numbers in the columns `labels` are codes."""
    return pandas_table(frame, names, labels) if library_of(frame) == "pandas" else Table.of(frame, labels)


def require_same_order(given: dict[str, Any]) -> None:
    """Refuse pandas objects that have the same row labels in different orders.

    pandas would pair their rows by label and everything else by position, so either may be meant.
    """
    indexes = [
        (name, item.index)
        for name, value in given.items()
        if type(value) is not np.ndarray
        for item in indexed_parts(value)
    ]
    for place, (name, index) in enumerate(indexes):
        for earlier_name, earlier in indexes[:place]:
            if _is_reordering(index, earlier):
                raise InputError(
                    Option(name),
                    " has the index labels of ",
                    Option(earlier_name),
                    " in another order, so their rows could be paired by label or by position. "
                    "To pair by label, give it the same order with .reindex() or .loc. "
                    "To pair by position, pass its .to_numpy().",
                    kind="rows in another order",
                )


def _is_reordering(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False
    return bool(first.isin(second).all() and second.isin(first).all())
