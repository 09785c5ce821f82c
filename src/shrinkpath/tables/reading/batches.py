"""The rows of a file in batches, with one class for each kind of file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import polars as pl

from shrinkpath.errors import InputError
from shrinkpath.tables.reading.block import Block, mark_last, wanted_cells
from shrinkpath.tables.reading.conversion import convert
from shrinkpath.tables.reading.delimited import Delimited
from shrinkpath.tables.reading.plan import Plan
from shrinkpath.tables.reading.request import (
    MAX_CELLS,
    MAX_TEXT_BYTES,
    WORKBOOKS,
    Request,
    clean_name,
    least_text_bytes,
    unreadable,
)
from shrinkpath.tables.reading.rfiles import read_objects
from shrinkpath.tables.reading.survey import Survey
from shrinkpath.tables.reading.totals import Totals
from shrinkpath.tables.reading.workbook import Workbook
from shrinkpath.tables.reading.workspace import choose_table
from shrinkpath.tables.values import as_text

_WHOLE_BYTES = 64_000_000  # a text file of up to this size is parsed once, and a larger one twice


class Batches(ABC):
    """The rows of a file, to iterate over any number of times. Text and Parquet are never loaded whole."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._notes: list[str] = []

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done in reading. They are complete after one iteration."""
        return tuple(self._notes)

    @abstractmethod
    def __iter__(self) -> Iterator[pl.DataFrame]: ...


class TextBatches(Batches):
    """A text file or a worksheet. Opening it surveys every cell, so a bad one is reported before any batch."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._source = self._open()
        header = self._source.header
        self._notes += header.notes
        survey = Survey(list(header.places))
        self._only_block: list[Block] = []  # kept, so that a small file is not parsed again
        for block in self._blocks(self._notes):
            self._only_block = [] if survey.n_rows else [block]
            survey.add(block)
            request.require_loadable(survey.n_rows * len(header.places), MAX_CELLS, "cells")
        if survey.n_rows == 0:
            raise InputError(f"{request.path.name} has no rows below its header in row {header.n_rows}.")
        self._plan = Plan(survey.columns(), request, self._source.separator)
        self._notes = self._opening_notes = [*self._notes, *self._plan.notes]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        notes = list(self._opening_notes)
        totals = Totals(self._plan, notes)
        for block, last in mark_last(self._only_block or self._blocks([])):
            frame = totals.remove(convert(block, self._plan.readings), block, last=last)
            if frame.height:
                yield frame
        self._notes = notes

    def _open(self) -> Workbook | Delimited:
        request = self._request
        if request.suffix in WORKBOOKS:
            return Workbook(request, self._notes)
        request.require_loadable(least_text_bytes(request.path), MAX_TEXT_BYTES, "bytes")
        return Delimited(request, request.batch_bytes or _WHOLE_BYTES)

    def _blocks(self, notes: list[str]) -> Iterator[Block]:
        return wanted_cells(self._source.blocks(), self._source.header, notes)


class ParquetBatches(Batches):
    def __iter__(self) -> Iterator[pl.DataFrame]:
        request = self._request
        try:
            scan = pl.scan_parquet(request.path, glob=False)
            places = _wanted_places(scan.collect_schema().names(), request)
            n_rows = scan.select(pl.len()).collect().item()
            request.require_loadable(n_rows * len(places), MAX_CELLS, "cells")
            wanted = scan.select(pl.nth(list(places.values())))
            step = max(1, n_rows if request.batch_bytes is None else request.batch_bytes // (8 * len(places)))
            for start in range(0, n_rows or 1, step):
                yield _as_requested(wanted.slice(start, step).collect(), list(places), request)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise unreadable(request.path, "Parquet", error) from None


class RBatches(Batches):
    """One table of an R file, in one batch."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._table = choose_table(read_objects(request.path, self._notes), request, self._notes)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        places = _wanted_places(self._table.columns, self._request)
        wanted = pl.DataFrame([self._table.to_series(place) for place in places.values()])
        yield _as_requested(wanted, list(places), self._request)


def _wanted_places(names: list[str], request: Request) -> dict[str, int]:
    return request.choose([clean_name(name) for name in names])


def _as_requested(frame: pl.DataFrame, names: list[str], request: Request) -> pl.DataFrame:
    """A table that has types of its own, under the caller's names and with the `text` columns as text."""
    text = set(request.text)
    return pl.DataFrame(
        [(as_text(column) if name in text else column).alias(name) for name, column in zip(names, frame)]
    )
