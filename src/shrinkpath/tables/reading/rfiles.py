"""R's .RData and .rds files."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from shrinkpath.errors import InputError
from shrinkpath.tables.frames import is_frame, require_distinct, to_polars
from shrinkpath.tables.per_row import missing_rows
from shrinkpath.tables.reading.request import (
    MAX_UNSTREAMED_BYTES,
    Caution,
    import_format,
    require_within,
    unreadable,
)

Objects: TypeAlias = dict[str, pl.DataFrame | np.ndarray]

_DATA_TYPES = ("LGL", "INT", "REAL", "STR", "VEC", "ALTREP")
_MICROSECONDS = {"Date": 86_400e6, "POSIXct": 1e6}


def read_objects(path: Path, notes: list[str]) -> Objects:
    """Data frames and matrices as frames, and vectors as arrays, by name."""
    rdata = import_format("rdata", path)
    require_within(
        path.stat().st_size, MAX_UNSTREAMED_BYTES, "bytes", path, "Save the table as Parquet or CSV."
    )
    constructors = dict(rdata.conversion.DEFAULT_CLASS_MAP) | {name: _dates(name) for name in _MICROSECONDS}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about classes, such as a tibble's, that add nothing to the data
            converter = rdata.conversion.SimpleConverter(constructors, default_encoding="utf-8")
            stored = _load(rdata.parser.parse_file(path).object, converter.convert, path.stem)
    except Exception as error:  # the parser lets a damaged file fail in any way
        raise unreadable(path, "R data", error) from None
    objects = {}
    for name, value in stored.items():
        if (converted := _convert(value)) is None:
            notes.append(Caution(f"{str(name)!r} was left out: it is not a data frame, matrix or vector."))
        else:
            objects[str(name)] = converted
    if not objects:
        raise InputError(f"{path.name} holds no data frame, matrix or vector.")
    return objects


def _load(root: Any, convert: Callable[[Any], Any], default_name: str) -> dict[str, Any]:
    """A workspace is a linked list. Its functions and environments are never converted, and become None."""
    if root.info.type.name != "LIST":
        value = convert(root)
        return value if isinstance(value, dict) else {default_name: value}
    stored = {}
    while root.info.type.name == "LIST":
        name, (item, root) = convert(root.tag), root.value
        stored[name] = convert(item) if item.info.type.name in _DATA_TYPES else None
    return stored


def _dates(r_class: str) -> Any:
    def construct(values: Any, _attributes: Any) -> np.ndarray:
        ticks = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan) * _MICROSECONDS[r_class]
        return pl.Series(ticks).round().cast(pl.Datetime("us"), strict=False).to_numpy()

    return construct


def _convert(value: Any) -> pl.DataFrame | np.ndarray | None:
    if is_frame(value):
        return to_polars(value).fill_nan(None)
    if getattr(value, "ndim", None) not in (1, 2):
        return None
    values = np.asarray(value)
    if np.ma.is_masked(value):
        values = np.where(value.mask, np.nan if values.dtype.kind in "fiub" else None, values)  # type: ignore[arg-type]
    if values.ndim == 1:
        return values
    labels = value.coords.get(value.dims[1]) if hasattr(value, "coords") else None
    names = (
        [f"V{place + 1}" for place in range(values.shape[1])] if labels is None else labels.values.tolist()
    )
    require_distinct(names)
    return pl.DataFrame(list(map(as_column, names, values.T)))


def as_column(name: str, values: np.ndarray) -> pl.Series:
    if values.dtype == object:  # text, in which a factor's NA is NaN
        return pl.Series(name, np.where(missing_rows(values), np.array(None), values).tolist())
    return pl.Series(name, values, nan_to_null=True)
