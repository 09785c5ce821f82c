"""A sheet of a workbook, as a block of text cells."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from shrinkpath.errors import InputError
from shrinkpath.tables.frames import listing
from shrinkpath.tables.reading.block import Block
from shrinkpath.tables.reading.header import HEAD_ROWS, find_header, names_wanted
from shrinkpath.tables.reading.request import (
    MAX_UNSTREAMED_BYTES,
    MAX_WORKBOOK_CELLS,
    Caution,
    Request,
    import_format,
    require_within,
    unreadable,
)
from shrinkpath.tables.values import as_text

_REMEDY = "Save the table alone, as CSV."


class Workbook:
    """The sheet that was asked for, or else the one that names the wanted columns, or else the largest."""

    separator = None

    def __init__(self, request: Request, notes: list[str]) -> None:
        fastexcel = import_format("fastexcel", request.path)
        try:
            _require_small(request.path)
            book = fastexcel.read_excel(request.path)
            sheets = {name: _load(book, name, "string") for name in _candidates(book.sheet_names, request)}
            name = _choose(sheets, request, notes)
            self.cells = _with_exact_numbers(
                sheets[name], _load(book, name, "float"), _load(book, name, "boolean")
            )
        except (fastexcel.FastExcelError, zipfile.BadZipFile, OSError) as error:
            raise unreadable(request.path, "a workbook", error) from None
        self.header = find_header(_head_rows(self.cells), request)

    def blocks(self) -> Iterator[Block]:
        yield Block.from_frame(self.cells.slice(self.header.n_rows), self.header.n_rows + 1)


def _require_small(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one cell in a far corner could fill the memory."""
    require_within(path.stat().st_size, MAX_UNSTREAMED_BYTES, "bytes", path, _REMEDY)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        require_within(size, MAX_UNSTREAMED_BYTES, "bytes once unpacked", path, _REMEDY)
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((letter - 64) * 26**power for power, letter in enumerate(corner[1][::-1]))
                require_within(width * int(corner[2]), MAX_WORKBOOK_CELLS, "cells in a sheet", path, _REMEDY)


def _candidates(names: list[str], request: Request) -> list[str]:
    if request.sheet is None:
        return names
    if request.sheet in names:
        return [str(request.sheet)]
    if str(request.sheet).isdecimal() and 1 <= int(request.sheet) <= len(names):
        return [names[int(request.sheet) - 1]]
    raise InputError(
        f"{request.path.name} has no sheet {request.sheet!r}. Its sheets are {listing(names, 10)}."
    )


def _load(book: Any, name: str, dtype: str) -> pl.DataFrame:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _head_rows(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).rows()]


def _choose(sheets: dict[str, pl.DataFrame], request: Request, notes: list[str]) -> str:
    matches = {
        name: max(names_wanted(_head_rows(cells), request), default=0) for name, cells in sheets.items()
    }
    best = [name for name in sheets if matches[name] == max(matches.values()) and sheets[name].height]
    chosen = max(best or sheets, key=lambda name: sheets[name].height * sheets[name].width)
    if len(best) > 1:
        notes.append(
            Caution(f"Read {chosen!r}, the largest of the sheets {listing(best)}. Set sheet to choose.")
        )
    elif len(sheets) > 1:
        notes.append(f"Read the sheet {chosen!r}.")
    return chosen


def _with_exact_numbers(text: pl.DataFrame, floats: pl.DataFrame, truths: pl.DataFrame) -> pl.DataFrame:
    """Loading as text rounds numbers, so spell them again. Text such as '1.5' does not load as boolean."""
    columns = []
    for cells, numbers, truth in zip(text.get_columns(), floats.get_columns(), truths.get_columns()):
        is_number = numbers.is_not_null() & truth.is_not_null() & ~cells.is_in(["true", "false"])
        # A fourth decimal keeps a true 1.234 from being taken for thousands.
        spelled = as_text(numbers).str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
        columns.append(spelled.zip_with(is_number.fill_null(False), cells))
    return pl.DataFrame(columns)
