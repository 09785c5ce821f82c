"""The public readers: a table as one frame, or as batches of rows."""

import io
import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypedDict, Unpack

import polars as pl

from shrinkpath.errors import DataWarning, InputError, InputTypeError, warn
from shrinkpath.notes import Note, Option
from shrinkpath.tables.names import as_list
from shrinkpath.tables.reading.batches import Batches
from shrinkpath.tables.reading.folders import find_files
from shrinkpath.tables.reading.request import R_FILES, Caution, Request
from shrinkpath.tables.reading.workspace import read_workspace


class Options(TypedDict, total=False):
    target: str | Sequence[str] | None
    columns: Sequence[str] | None
    text: str | Sequence[str]
    sheet: str | int | None
    decimal: str | None
    day_first: bool | None
    encoding: str
    missing: str | float | Iterable[str | float] | None
    skip_rows: int | Iterable[int]
    conventions: dict[str, Any] | None


def read(path: str | os.PathLike[str], **options: Unpack[Options]) -> Any:
    """Read a file, a folder of files or a pattern such as "data/*.csv" into a Polars frame.

    It reads delimited text (gzipped too), Parquet, workbooks, and the files of R, Stata, SPSS and SAS.
    An R file with several objects gives a dict of them, unless `sheet` or `target` picks one.
    A DataWarning reports anything beyond harmless clean-up, and an ambiguous cell is an error.

    target: the name, or names, that mark the header row.
    columns: read only these, beside `target` and `text`. They mark the header row too.
    text: columns to keep as text, whatever they look like.
    sheet: the name or number (from 1) of a worksheet, or the name of an R object.
    decimal: "." or ",", where the file does not show which it uses.
    day_first: whether 01/02/2024 is in February, where the file does not show it.
    encoding: that of the text, "utf-8" unless given. It is never guessed.
    missing: the marks for a missing value, in place of the usual ones such as NA. An empty cell always is one.
    skip_rows: the numbers of the rows to leave out, counted from 1 as a spreadsheet does.
    conventions: those of an earlier `read_batches`, so that new rows are read as those were.

        frame = sp.read("sales.csv", encoding="cp1252", missing=["-999"], skip_rows=[2])
    """
    request = make_request(path, options)
    picks_one = request.sheet is not None or request.asked or request.skip_rows
    if request.suffix in R_FILES and request.path.is_file() and not picks_one:
        result, notes = read_workspace(request)
    else:
        result, notes = _read_whole(request)
    for note in notes:
        if isinstance(note, Caution):
            warn(Note(f"{request.name}: ", note), DataWarning)
    return result


def read_table(
    path: str | os.PathLike[str], **options: Unpack[Options]
) -> tuple[pl.DataFrame, tuple[Note, ...]]:
    """Like `read`, but always one frame, and with notes on all that was done in place of warnings."""
    return _read_whole(make_request(path, options))


def read_batches(
    path: str | os.PathLike[str], *, batch_bytes: int | None = 16_000_000, **options: Unpack[Options]
) -> Batches:
    """Like `read_table`, in frames of about `batch_bytes` that share one schema. None is for loading them all."""
    request = make_request(path, options, batch_bytes)
    return Batches(find_files(request.path), request)


def _read_whole(request: Request) -> tuple[pl.DataFrame, tuple[Note, ...]]:
    batches = Batches(find_files(request.path), request)
    return batches.whole(), batches.notes


def make_request(path: str | os.PathLike[str], options: Options, batch_bytes: int | None = None) -> Request:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise InputTypeError(
            f"There is no option {min(unknown)!r}. Use {', '.join(Options.__annotations__)}.",
            kind="unknown option",
        )
    if (decimal := options.get("decimal")) not in (None, ".", ","):
        raise InputError(Option("decimal"), f" must be '.' or ',', not {decimal!r}.", kind="bad option")
    if batch_bytes is not None and batch_bytes < 1:
        raise InputError(Option("batch_bytes"), f" must be positive, not {batch_bytes}.", kind="out of range")
    conventions, missing = options.get("conventions"), options.get("missing")
    if missing is None and conventions:
        missing = conventions.get("missing")
    return Request(
        path=Path(path).expanduser(),
        target=_words(options.get("target")),
        columns=_words(options.get("columns")) or None,
        text=_words(options.get("text")),
        sheet=options.get("sheet"),
        decimal=decimal,
        day_first=options.get("day_first"),
        encoding=_text_encoding(options.get("encoding", "utf-8")),
        missing=None if missing is None else tuple(mark.strip() for mark in _words(missing)),
        skip_rows=_row_numbers(options.get("skip_rows")),
        conventions=conventions,
        batch_bytes=batch_bytes,
    )


def _words(given: Any) -> tuple[str, ...]:
    return tuple(map(str, as_list(given)))


def _row_numbers(given: Any) -> tuple[int, ...]:
    rows = as_list(given)
    if wrong := [
        row for row in rows if not isinstance(row, Integral) or isinstance(row, bool) or int(row) < 1
    ]:
        raise InputError(
            Option("skip_rows"),
            f" takes the numbers of rows, counted from 1 as a spreadsheet does, not {wrong[0]!r}.",
            kind="bad option",
        )
    return tuple(sorted(set(map(int, rows))))


def _text_encoding(name: Any) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), encoding=str(name)).encoding
    except (LookupError, ValueError):
        raise InputError(
            Option("encoding", name),
            " is no text encoding. Usual ones are utf-8, cp1252 and utf-16.",
            kind="encoding",
        ) from None
