"""The arguments that have a value for each row, and leaving out the rows that have no target."""

import sys
from typing import Any

import numpy as np

from shrinkpath.arrays import Mask
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.tables.frames import is_frame, to_polars


def refuse_column_names(arguments: dict[str, Any]) -> None:
    """For an X that is not a frame."""
    for name, value in arguments.items():
        if isinstance(value, str) and (name, value) != ("folds", "loo"):
            raise InputTypeError(
                f"{name}={value!r} names a column, but X is not a data frame. Pass the values."
            )


def rows_to_keep(y: Any, n_rows: int) -> Mask | None:
    """The rows that have a target; None if all do. A y of the wrong length is for its family to refuse."""
    missing = missing_rows(y)
    return ~missing if len(missing) == n_rows and missing.any() else None


def on_kept_rows(values: Any, kept: Mask, name: str) -> Any:
    """An argument without the other rows. One that lists nothing, such as None or a count, stays as it is."""
    if isinstance(values, str) or not hasattr(values, "__len__"):
        return values
    if is_frame(values):
        values = to_polars(values)
    else:
        values = np.asanyarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if len(values) != len(kept):
        raise InputError(
            f"{name} has {len(values)} rows, but X has {len(kept)}. Give one value for each row."
        )
    return values.filter(kept) if is_frame(values) else values[kept]


def dropped_rows_note(n_kept: int, n_rows: int) -> str:
    return f"Left out {n_rows - n_kept:,} of {n_rows:,} rows, which have no target."


def missing_rows(y: Any) -> Mask:
    """The rows of an array, list, series or frame that have a null, None or NaN."""
    if hasattr(y, "isna"):
        gaps = np.asarray(y.isna())
    elif np.ma.isMaskedArray(y):
        gaps = np.ma.getmaskarray(y) | _gaps(y.data)
    elif is_frame(y):
        gaps = np.column_stack([missing_rows(column) for column in to_polars(y).get_columns()])
    else:
        values = np.asarray(y)
        if values.dtype.kind == "U" and not isinstance(y, np.ndarray):
            values = np.asarray(y, dtype=object)  # NumPy would spell a NaN among text as "nan"
        gaps = _gaps(values)
    gaps = np.atleast_1d(gaps)
    return gaps if gaps.ndim == 1 else np.asarray(gaps.any(axis=tuple(range(1, gaps.ndim))))


def _gaps(values: np.ndarray) -> Mask:
    if values.dtype.kind in "fmM":
        return np.isnan(values)
    if values.dtype.kind != "O":
        return np.zeros(values.shape, dtype=bool)
    if (pandas := sys.modules.get("pandas")) is not None:  # it has null objects of its own
        return np.asarray(pandas.isna(values))
    return np.equal(values, np.array(None)) | (values != values)
