"""Data frames of any library as Polars frames, and the columns that arguments name."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath.errors import InputError, InputTypeError, suggestion

if TYPE_CHECKING:
    import polars as pl

_FRAME_TYPES = {
    "polars": ("DataFrame", "LazyFrame"),
    "pandas": ("DataFrame",),
    "pyarrow": ("Table", "RecordBatch"),
}


def _library_of(obj: object) -> str | None:
    for library, types in _FRAME_TYPES.items():
        module = sys.modules.get(library)  # no one holds a frame without having imported its library
        if module is not None and any(isinstance(obj, getattr(module, name, ())) for name in types):
            return library
    return None


def is_frame(obj: object) -> bool:
    """Whether `obj` is a pandas, Polars or Arrow table."""
    return type(obj) is not np.ndarray and _library_of(obj) is not None


def to_polars(frame: Any) -> pl.DataFrame:
    """The same columns in a Polars frame, under names that are text. A pandas index is not a column."""
    import polars as pl

    from shrinkpath.tables.from_pandas import from_pandas

    library = _library_of(frame)
    if library == "polars":
        return frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    names = _column_names(frame)
    require_distinct(names)
    return pl.DataFrame(frame) if library == "pyarrow" else from_pandas(frame, names)


def _column_names(frame: Any) -> list[str]:
    match _library_of(frame):
        case "polars":
            return frame.columns
        case "pandas":
            return list(map(str, frame.columns.tolist()))
        case "pyarrow":
            return frame.column_names
    raise InputTypeError(f"Expected a pandas, Polars or Arrow frame, but got {type(frame).__name__}.")


def model_columns(frame: Any, needed: list[str]) -> Any:
    """The columns that a model needs, in its order, as a pandas or a Polars frame.

    A pandas frame stays one, because converting it can cost many times more than predicting from it.
    """
    is_pandas = _library_of(frame) == "pandas"
    frame = frame if is_pandas else to_polars(frame)
    names = _column_names(frame)
    if names == needed:
        return frame
    require_distinct(names)
    places = dict(zip(names, range(len(names))))
    if absent := [name for name in needed if name not in places]:
        nearest = suggestion(absent[0], places.keys() - set(needed))
        raise InputError(f"The table lacks {listing(absent)}, which the model needs.{nearest}")
    return frame.iloc[:, [places[name] for name in needed]] if is_pandas else frame[needed]


def require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise InputError(f"{count} columns are named {name!r}. Give each column a name of its own.")


def require_columns(wanted: Iterable[str], names: Sequence[str], argument: str) -> None:
    """Refuse a name that is not among `names`, suggesting the nearest."""
    known = set(names)
    for name in wanted:
        if name not in known:
            raise InputError(f"{argument} names {name!r}, but there is no such column.{hint(name, names)}")


def hint(name: str, names: Sequence[str]) -> str:
    """The nearest column name as a question, or else the first few names."""
    return suggestion(name, names) or f" The columns are {listing(names, limit=8)}."


def listing(values: Sequence[Any], limit: int = 5) -> str:
    """The first few values, quoted, for a message."""
    shown = ", ".join(repr(value)[:80] for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def take_columns(frame: pl.DataFrame, wanted: dict[str, Any]) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Replace each argument that names columns by their values, and return the frame without them."""
    values, taken = dict(wanted), set()
    for argument, given in wanted.items():
        chosen = _named_columns(argument, given, frame)
        if chosen:
            require_columns(chosen, frame.columns, argument)
            require_distinct(chosen)
            values[argument] = frame[chosen] if len(chosen) > 1 else _to_numpy(frame[chosen[0]])
            taken.update(chosen)
    if not taken:
        return frame, values
    rest = [name for name in frame.columns if name not in taken]
    return (frame[rest] if rest else type(frame)(height=frame.height)), values


def _named_columns(argument: str, given: Any, frame: pl.DataFrame) -> list[str]:
    if isinstance(given, str):
        return [given]
    if argument not in ("y", "offset") or not isinstance(given, list | tuple):
        return []
    if not all(isinstance(item, str) for item in given):
        return []
    known = set(given).intersection(frame.columns)
    # One string for each row is a list of labels, unless each is a different column.
    is_names = len(known) == len(given) or (known and len(given) != frame.height)
    return list(given) if is_names else []


def _to_numpy(column: pl.Series) -> np.ndarray:
    return (column.cast(float) if column.dtype.is_decimal() else column).to_numpy()
