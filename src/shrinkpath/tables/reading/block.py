"""Some rows of a file, as text cells."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.tables.reading.header import Header
from shrinkpath.tables.reading.request import Caution

T = TypeVar("T")
_FOOTNOTE = re.compile(r"[^\W\d].*[ :]|[#*`(]")


@dataclass(frozen=True, eq=False)
class Block:
    """The columns lie end to end in one series, so a wide table costs no more calls than a narrow one."""

    cells: pl.Series
    rows: Indices  # as a spreadsheet numbers them

    def column(self, place: int) -> pl.Series:
        return self.cells.slice(place * len(self.rows), len(self.rows))

    def columns(self, places: Indices | list[int]) -> pl.Series:
        """Those at these rising places. Neighbours are taken in one slice."""
        n_rows = len(self.rows)
        runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
        return pl.concat([self.cells.slice(int(run[0]) * n_rows, len(run) * n_rows) for run in runs])

    def grid(self, per_cell: pl.Series) -> np.ndarray:
        """One value for each cell, as a (columns, rows) array."""
        return per_cell.to_numpy().reshape(-1, len(self.rows))

    @cached_property
    def plain_numbers(self) -> Floats:
        """NaN for each cell that is not a number as a program would write it."""
        return self.grid(self.cells.cast(pl.Float64, strict=False))

    @cached_property
    def missing(self) -> Mask:
        return self.grid(((self.cells == "") | (self.cells == "NA")).fill_null(True))


def mark_last(items: Iterable[T]) -> Iterator[tuple[T, bool]]:
    """Each item, and whether it is the last."""
    held: list[T] = []
    for item in items:
        if held:
            yield held.pop(), False
        held.append(item)
    if held:
        yield held.pop(), True


def is_footnote(cells: list[str]) -> bool:
    """Whether a row holds only a remark in its first cell, such as 'Source: …'."""
    return len(cells) > 0 and bool(_FOOTNOTE.match(cells[0])) and not any(map(str.strip, cells[1:]))


def to_blocks(frames: Iterable[pl.DataFrame], header: Header, notes: list[str]) -> Iterator[Block]:
    """The wanted cells of the rows below the header, without empty rows and footnotes."""
    next_row, n_empty = header.n_rows + 1, 0
    unnamed = list(header.unnamed)
    for frame, last in mark_last(frames):
        rows = np.arange(next_row, next_row + frame.height)
        next_row += frame.height
        kept = ~_empty_rows(frame)
        n_empty += int((~kept).sum())
        if last and len(header.places) > 1 and header.needed > 2:
            for place, remark in _footnotes(frame, kept):
                kept[place] = False
                notes.append(Caution(f"Row {rows[place]} was left out as a footnote: {remark[:60]!r}."))
        if not kept.any():
            continue
        if not kept.all():
            frame, rows = frame.filter(kept), rows[kept]
        columns = frame.get_columns()
        for column in list(unnamed):
            if len(filled := (~_blank(columns[column])).arg_true()):
                unnamed.remove(column)
                found = f"row {rows[filled[0]]} has {columns[column][filled[0]][:60]!r}"
                notes.append(Caution(f"Column {column + 1} has no name and was left out, though {found}."))
        yield Block(_stack([columns[place] for place in header.places.values()]), rows)
    if n_empty:
        notes.append(f"{n_empty:,} empty {'rows were' if n_empty > 1 else 'row was'} skipped.")


def _footnotes(frame: pl.DataFrame, filled: Mask) -> Iterator[tuple[int, str]]:
    """The place and the text of each remark below the table, from the bottom up."""
    for place in map(int, np.flatnonzero(filled)[::-1]):
        cells = [cell or "" for cell in frame.row(place)]
        if not is_footnote(cells):
            return
        yield place, cells[0]


def _stack(columns: list[pl.Series]) -> pl.Series:
    return pl.concat(columns, rechunk=True).alias("text")


def _blank(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars() == "").fill_null(True)


def _empty_rows(frame: pl.DataFrame) -> Mask:
    empty = _blank(frame.to_series(0)).to_numpy(writable=True)
    if empty.any():
        suspects = _stack(frame.filter(empty).get_columns())
        empty[empty.copy()] = _blank(suspects).to_numpy().reshape(frame.width, -1).all(axis=0)
    return empty
