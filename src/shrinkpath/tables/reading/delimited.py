"""CSV and its kin, as blocks of text cells."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import IO

import polars as pl

from shrinkpath.errors import InputError
from shrinkpath.notes import Option
from shrinkpath.tables.reading.block import Block, is_footnote
from shrinkpath.tables.reading.header import NUMBER, find_header, n_head_rows, names_wanted
from shrinkpath.tables.reading.request import Request, is_gzipped, not_in_encoding, require_within, unreadable

_SEPARATORS = "\t;|,"  # in order of preference: commas also turn up inside numbers
_SEPARATING_COMMA = re.compile(r"\D,|,\D")
_QUOTING = "Put quotes around the whole value, and double those inside it."
_HEAD_CHARS = 200_000
_MAX_ROW_CHARS = 20_000_000
_WIDE = 40  # columns to a row. Beyond this, Polars' buffers for each column cost more than parsing in Python


class Delimited:
    """A text file, read `block_chars` at a time."""

    def __init__(self, request: Request, block_chars: int) -> None:
        self.request, self.path, self.block_chars = request, request.path, block_chars
        lines: list[str] = []
        with self._open() as stream:
            # A wide file shows its shape in a few rows.
            while len(lines) < n_head_rows(request) and sum(map(len, lines[:-2])) < _HEAD_CHARS:
                if not (line := self._read_line(stream)):
                    break
                lines.append("\n" if len(lines) + 1 in request.skipped and line.count('"') % 2 == 0 else line)
        if "\0" in "".join(lines[:1]).rstrip("\0\n"):
            raise not_in_encoding(request)
        self.separator, head = _split_head(lines, request)
        self.header = find_header(head, request, short_is_usual=self.separator == " ")
        self.schema = {str(place): pl.String for place in range(self.header.width)}

    def blocks(self) -> Iterator[Block]:
        """The rows below the header, empty ones too, so that they can be numbered."""
        with self._open() as stream:
            for _ in islice(_records(stream, self.separator, strict=False), self.header.n_rows):
                pass
            first_row = self.header.n_rows + 1
            while text := self._read_rows(stream):
                is_wide = self.header.width > _WIDE * text.count("\n")
                if is_wide or (frame := self._parse_regular(text)) is None:
                    block = self._parse_by_row(text, first_row)
                else:
                    block = Block.from_frame(frame, first_row)
                first_row += len(block.rows)
                yield block

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        opener = gzip.open if is_gzipped(self.path) else open
        try:
            with opener(self.path, "rt", encoding=self.request.encoding) as stream:
                if stream.read(1) != "\ufeff":  # a byte-order mark is no part of the text
                    stream.seek(0)
                yield stream
        except UnicodeError:
            raise not_in_encoding(self.request) from None
        except (OSError, EOFError, zlib.error) as error:
            raise unreadable(self.path, "text", error) from None

    def _read_line(self, stream: IO[str]) -> str:
        line = stream.readline(_MAX_ROW_CHARS + 1)
        require_within(len(line), _MAX_ROW_CHARS, "characters in a row", self.path)
        return line

    def _read_rows(self, stream: IO[str]) -> str:
        """A block of text that ends with a row, and not at a line break inside quotes."""
        parts = [stream.read(self.block_chars), self._read_line(stream)]
        n_quotes = sum(part.count('"') for part in parts if '"' in part)
        # The search for a closing quote has an end, since an inch mark is never closed.
        while n_quotes % 2 and parts[-1] and len(parts) < 1000:
            parts.append(self._read_line(stream))
            n_quotes += parts[-1].count('"')
        return "".join(parts)

    def _parse_regular(self, text: str) -> pl.DataFrame | None:
        """Polars' reading, or None when the text may have short, long or oddly quoted rows."""
        quoted = '"' in text
        if quoted and f'{self.separator} "' in text:
            return None
        if self.separator == " " and (text[0] == " " or any(odd in text for odd in ("  ", "\n ", '\\"'))):
            return None
        try:
            frame = pl.read_csv(text.encode(), has_header=False, separator=self.separator, schema=self.schema)
        except pl.exceptions.PolarsError:
            return None
        if not frame.to_series(self.header.needed - 1).has_nulls():
            return frame
        # Polars pads a short row in silence. With no long rows, the count of separators gives it away.
        n_separators = text.count(self.separator)
        if quoted:
            inside = pl.concat(frame.get_columns()).str.count_matches(self.separator, literal=True)
            n_separators -= int(inside.sum())
        n_blank = text[len(text.rstrip("\n")) + 1 :].count("\n")
        return frame if n_separators == (frame.height - n_blank) * (frame.width - 1) else None

    def _parse_by_row(self, text: str, first_row: int) -> Block:
        width, row = self.header.width, first_row
        all_cells: list[str] = []
        try:
            for cells in _records(io.StringIO(text), self.separator):
                uneven = not self.header.needed <= len(cells) <= width
                is_row = uneven and any(map(str.strip, cells)) and not is_footnote(cells)
                if is_row and row not in self.request.skipped:
                    raise InputError(
                        f"Row {row} of {self.request.name} has {len(cells)} cells, but the "
                        f"header has {width}: {self.separator.join(cells)[:60]!r}. "
                        f"Put quotes around any value that holds {self.separator!r}, or leave the row out with ",
                        Option("skip_rows", [*self.request.skip_rows, row]),
                        ".",
                        kind="uneven row",
                    )
                all_cells += cells[:width] + [""] * (width - len(cells))
                row += 1
        except csv.Error as error:
            raise InputError(
                f"Row {row} of {self.request.name} has a stray quote ({error}). {_QUOTING}",
                kind="stray quote",
            ) from None
        return Block.from_rows(all_cells, width, first_row)


def _records(lines: Iterator[str] | IO[str], separator: str, *, strict: bool = True) -> Iterator[list[str]]:
    if separator == " ":  # columns may be aligned, and R's write.table escapes a quote with a backslash
        lines = (line.strip(" \n").replace('\\"', '""') + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _split_head(lines: list[str], request: Request) -> tuple[str, list[list[str]]]:
    """The separator, and the first rows split by it. Spaces are a last resort, since any text may hold them."""
    heads = {separator: _head_rows(lines, separator) for separator in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda separator: _regularity(heads[separator]))
    found, half = _regularity(heads[separator]), sum(bool(line.strip()) for line in lines) / 2
    only_decimal_commas = separator == "," and not any(map(_SEPARATING_COMMA.search, lines))
    if found <= half or only_decimal_commas:
        spaced = _head_rows(lines, " ")
        # Without numbers, or with two cells to a row of a .csv, it is one column of names or measures.
        least_cells = 3 if request.suffix == ".csv" else 2
        has_numbers = any(len(row) >= least_cells and any(map(NUMBER.fullmatch, row)) for row in spaced)
        has_header = any(len(row) >= 2 and not any(map(NUMBER.fullmatch, row)) for row in spaced)
        is_quoted = bool(spaced) and not heads[separator]  # as in "a" "b", which nothing else can split
        named = [max(names_wanted(rows, request), default=0) for rows in (spaced, heads[separator])]
        is_table = (has_numbers and has_header) or named[0] > named[1]
        if is_quoted or (is_table and _regularity(spaced) >= max(half, found)):
            return " ", spaced
    if half and not heads[separator]:
        raise InputError(f"Row 1 of {request.name} has a stray quote. {_QUOTING}", kind="stray quote")
    return separator, heads[separator]


def _head_rows(lines: list[str], separator: str) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):  # the wrong separator, or a fault that reading the rows will report
        for cells in _records(iter(lines), separator):
            rows.append(cells)
    return rows


def _regularity(rows: list[list[str]]) -> int:
    """How many rows the separator splits into the same number of cells."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
