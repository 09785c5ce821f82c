"""A table kept in Parquet or text files."""

import os
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from operator import add
from typing import Any, Unpack

import numpy as np
import polars as pl

from shrinkpath.blocks.file_parts import FilePart, Holdout, kept_by
from shrinkpath.blocks.running import Job
from shrinkpath.blocks.source import Source
from shrinkpath.checks import held_out_fraction, whole_number
from shrinkpath.errors import InputError
from shrinkpath.lazy import cached_property
from shrinkpath.notes import Note, Option
from shrinkpath.runtime import working
from shrinkpath.tables.names import listing, require_columns
from shrinkpath.tables.reading.api import Options, make_request
from shrinkpath.tables.reading.batches import Batches
from shrinkpath.tables.reading.folders import Found, find_files
from shrinkpath.tables.reading.request import PARQUET, Request, text_bytes
from shrinkpath.tables.reading.source import TableFile
from shrinkpath.tables.reading.textfile import TextFile
from shrinkpath.tables.values import kind_of

_TEXT_BYTES = 16_000_000  # parsed at a time
_PART_CELLS = 2**24  # of Parquet in one task: 128 MB as float64
_SAMPLED_PARTS = 4


def open_files(
    where: str | os.PathLike[str], *, block_rows: int | None = None, **options: Unpack[Options]
) -> "Files":
    """One table from a Parquet or CSV file, a folder of them, or a pattern such as "data/*.csv".

    Give the result as X to `fit_path`, `cross_validate` or `compare`, and name columns for y and the other
    per-row arguments. The files follow one another in the order of their paths, and folders such as
    region=north give columns. Nothing is read until it is needed.
    `block_rows` is how many rows of Parquet to read at a time, and the other options are `read`'s.
    """
    if block_rows is not None:
        whole_number(block_rows, "block_rows", 1)
    request = make_request(where, options, _TEXT_BYTES)
    return Files(find_files(request.path), request, block_rows)


def _visit(function: Callable[[Any], Any], number: int, item: Any) -> list[Any]:
    return [function(item)]


def _on_workers(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return Job(partial(_visit, function), add).run(items) or []


def _read_through(file: TableFile) -> tuple[int, list[Note]]:
    """The rows that a text file has once its summary rows are removed, and the notes on those."""
    notes: list[Note] = []
    return sum(frame.height for frame in file.frames(notes=notes)), notes


def _thin(n_rows: int, part: FilePart) -> pl.DataFrame:
    frame = next(iter(part)).X
    return frame[:: max(1, -(-frame.height // n_rows))]


def _distinct(enough: int, number: int, part: FilePart) -> pl.Series:
    """The values in a part that has one column, as far as the block that makes them `enough`."""
    found = None
    for block in part:
        values = block.X.to_series().alias("").unique(maintain_order=True).drop_nulls()
        values = values.drop_nans() if values.dtype.is_float() else values
        found = (values if found is None else _union(found, values)).head(enough)
        if len(found) == enough:
            break
    return pl.Series(part.columns[0], []) if found is None else found.alias(part.columns[0])


def _union(first: pl.Series, second: pl.Series) -> pl.Series:
    both = pl.concat([first.to_frame(), second.to_frame(first.name)], how="vertical_relaxed")
    return both.to_series().unique(maintain_order=True)


class Files(Source):
    """A table in files, from `open_files`. Its methods give new tables and never change the files.

    Opening a text file reads all of it, and only `paths` and `estimated_bytes` do without that.
    """

    def __init__(self, found: Found, request: Request, block_rows: int | None) -> None:
        self.paths, self._found, self._request, self._block_rows = found.paths, found, request, block_rows
        self._dropped: frozenset[str] = frozenset()
        self._holdouts: tuple[Holdout, ...] = ()

    def __row_blocks__(self) -> "Files":
        return self

    def __repr__(self) -> str:
        return f"Files({listing([path.name for path in self.paths], 3)})"

    @property
    def estimated_bytes(self) -> int:
        """Roughly the memory that the files would take if loaded, from their sizes or Parquet's metadata."""
        if self.can_skip_columns:
            return sum(8 * file.n_rows * len(file.schema) for file in self._table.files)
        return sum(map(text_bytes, self.paths))

    @property
    def schema(self) -> dict[str, Any]:
        """Each column's Polars type."""
        return {name: dtype for name, dtype in self._table.schema.items() if name not in self._dropped}

    @property
    def columns(self) -> list[str]:
        return list(self.schema)

    @property
    def n_columns(self) -> int:
        return len(self.schema)

    @cached_property
    def n_rows(self) -> int:
        total = sum(file.n_rows for file in self._table.files)
        if not self._holdouts:
            return total
        runs = [(start, min(_PART_CELLS, total - start)) for start in range(0, total, _PART_CELLS)]
        return sum(int(kept_by(self._holdouts, *run).sum()) for run in runs)

    @property
    def notes(self) -> tuple[Note, ...]:
        """What reading did to the files, as `read_table` reports it."""
        return self._table.notes

    @property
    def conventions(self) -> dict[str, Any]:
        """How the files write dates, decimals, units and gaps, to pass on when reading new rows."""
        return self._table.conventions

    def drop(self, *columns: str) -> "Files":
        """The table without these columns."""
        require_columns(columns, self.columns, "drop")
        return self._with(_dropped=self._dropped | set(columns))

    def split(self, fraction: float, seed: int = 0) -> tuple["Files", "Files"]:
        """Training rows and test rows. Each row is a test row with probability `fraction`.

        The draw depends on the seed and the row's position alone, not on the files or blocks. It is not
        stratified, and knows nothing of groups.
        """
        fraction, seed = held_out_fraction(fraction), whole_number(seed, "seed", 0)
        if any(holdout.seed == seed for holdout in self._holdouts):
            raise InputError(
                "These rows were already split with ",
                Option("seed", seed),
                ". Use another.",
                kind="bad option",
            )
        train, test = (Holdout(fraction, seed, is_test) for is_test in (False, True))
        return self._with(_holdouts=(*self._holdouts, train)), self._with(_holdouts=(*self._holdouts, test))

    def sample(self, n_rows: int = 10_000, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Up to `n_rows` rows from a few places in the table, for a look at its values. It is not random."""
        require_columns(columns or (), self.columns, "columns")
        parts = self.parts(columns)
        places = sorted({round(place) for place in np.linspace(0, len(parts) - 1, _SAMPLED_PARTS)})
        share = -(-n_rows // len(places))
        with working("Reading", np.inf):
            thinned = _on_workers(partial(_thin, share), [parts[place] for place in places])
        return pl.concat(thinned, how="vertical_relaxed").head(n_rows)

    def distinct(self, column: str, enough: int) -> pl.Series:
        """A column's distinct values, without gaps: all of them, or at least `enough`.

        The first part usually settles it. The workers of any cluster do the reading.
        """
        require_columns([column], self.columns, "column")
        job, parts = Job(partial(_distinct, enough), _union), self.parts([column])
        with working("Reading", np.inf):
            found = job.run(parts[:1])
            assert found is not None
            if len(found) < enough and len(parts) > 1:
                found = job.merged([found, job.run(parts[1:])])
        assert found is not None
        return found

    @property
    def lengths(self) -> list[int] | None:
        return None if self._holdouts else [len(part.rows) for part in self.parts()]

    @property
    def can_skip_columns(self) -> bool:
        return self.paths[0].suffix.lower() in PARQUET

    def are_numbers(self, columns: Sequence[str]) -> bool:
        return all(kind_of(self._table.schema[name]) == "number" for name in columns)

    def parts(self, columns: Sequence[str] | None = None) -> list[FilePart]:
        columns, parts, position = columns or self.columns, [], 0
        for file in self._table.files:
            # A power of two tends to end where a row group does.
            usual = 1 << max(0, (_PART_CELLS // len(file.schema)).bit_length() - 1)
            step = max(file.n_rows, 1) if isinstance(file, TextFile) else self._block_rows or usual
            for start in range(0, file.n_rows or 1, step):
                rows = range(start, min(start + step, file.n_rows))
                parts.append(FilePart(file, rows, position, columns, self._holdouts))
            position += file.n_rows
        return parts

    @cached_property
    def _table(self) -> Batches:
        with working("Opening", np.inf):
            table = Batches(self._found, self._request, _on_workers)
            if isinstance(table.files[0], TextFile):
                for place, (n_rows, notes) in enumerate(_on_workers(_read_through, table.files)):
                    table.files[place].n_rows, table.later_notes[place] = n_rows, notes
        return table

    def _with(self, **changes: Any) -> "Files":
        changed = copy(self)
        vars(changed).update(changes, _table=self._table)
        vars(changed).pop("n_rows", None)
        return changed
