"""The public readers: a file as one frame, or as batches of rows."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import polars as pl

from shrinkpath.errors import DataWarning, InputTypeError, warn
from shrinkpath.tables.reading.batches import Batches, ParquetBatches, RBatches, TextBatches
from shrinkpath.tables.reading.request import PARQUET, R_FILES, Caution, Request
from shrinkpath.tables.reading.rfiles import read_objects


class Options(TypedDict, total=False):
    target: str | Sequence[str] | None
    columns: Sequence[str] | None
    text: str | Sequence[str]
    sheet: str | int | None
    decimal: str | None
    day_first: bool | None


def read(path: str | os.PathLike[str], **options: Unpack[Options]) -> Any:
    """Read CSV or TSV (gzipped too), Parquet, Excel, .RData or .rds into a Polars frame.

    An R file with several objects gives a dict of them, unless `sheet` or `target` picks one.
    A DataWarning reports anything beyond harmless clean-up, and an ambiguous cell is an error.

    target: the name, or names, that mark the header row.
    columns: read only these, beside `target` and `text`. They mark the header row too.
    text: columns to keep as text, such as an identifier with the value 007.
    sheet: the name or number (from 1) of a worksheet, or the name of an R object.
    decimal: "." or ",", where the file does not show which it uses.
    day_first: whether 01/02/2024 is in February, where the file does not show it.
    """
    request = make_request(path, options)
    picks_one = request.sheet is not None or request.header_keys or request.text
    is_workspace = request.suffix in R_FILES and not picks_one
    result, notes = _read_all_objects(request.path) if is_workspace else _read_whole(request)
    for note in notes:
        if isinstance(note, Caution):
            warn(f"{request.path.name}: {note}", DataWarning)
    return result


def read_table(
    path: str | os.PathLike[str], **options: Unpack[Options]
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Like `read`, but always one frame, and with notes on all that was done in place of warnings."""
    frame, notes = _read_whole(make_request(path, options))
    return frame, tuple(map(str, notes))


def read_batches(
    path: str | os.PathLike[str], *, batch_bytes: int = 16_000_000, **options: Unpack[Options]
) -> Batches:
    """Like `read_table`, in frames of about `batch_bytes` that share one schema."""
    return _open(replace(make_request(path, options), batch_bytes=batch_bytes))


def make_request(path: str | os.PathLike[str], options: Options) -> Request:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise InputTypeError(
            f"There is no option {min(unknown)!r}. Use {', '.join(Options.__annotations__)}."
        )
    return Request(
        Path(path).expanduser(),
        target=_names(options.get("target")),
        columns=_names(options.get("columns")) or None,
        text=_names(options.get("text")),
        sheet=options.get("sheet"),
        decimal=options.get("decimal"),
        day_first=options.get("day_first"),
    )


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return () if given is None else (given,) if isinstance(given, str) else tuple(map(str, given))


def _open(request: Request) -> Batches:
    if request.suffix in PARQUET:
        return ParquetBatches(request)
    return RBatches(request) if request.suffix in R_FILES else TextBatches(request)


def _read_whole(request: Request) -> tuple[pl.DataFrame, Sequence[str]]:
    batches = _open(request)
    frames = list(batches)
    return frames[0] if len(frames) == 1 else pl.concat(frames), batches.notes


def _read_all_objects(path: Path) -> tuple[Any, Sequence[str]]:
    notes: list[str] = []
    objects = read_objects(path, notes)
    return objects if len(objects) > 1 else next(iter(objects.values())), notes
