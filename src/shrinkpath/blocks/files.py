"""A table kept in Parquet or text files."""

import glob
import os
from collections.abc import Sequence
from copy import copy
from functools import cached_property, partial
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from shrinkpath.blocks.file_parts import FilePart, Holdout, OpenedFile, is_parquet, kept_by, open_file
from shrinkpath.blocks.running import Job
from shrinkpath.blocks.source import Source
from shrinkpath.checks import held_out_fraction, whole_number
from shrinkpath.errors import InputError
from shrinkpath.runtime import working
from shrinkpath.tables.frames import listing, require_columns
from shrinkpath.tables.reading.request import PARQUET, text_bytes
from shrinkpath.tables.values import kind_of

_TEXT = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_PART_CELLS = 2**24
_SAMPLED_PARTS = 4


def open_files(where: str | os.PathLike[str], *, block_rows: int | None = None, **options: Any) -> "Files":
    """One table from a Parquet or CSV file, a folder of them, or a pattern such as "data/*.csv".

    Give the result as X to `fit_path`, `cross_validate` or `compare`, and name columns for y and the other
    per-row arguments. The files follow one another in the order of their paths. Nothing is read until it is
    needed. `block_rows` is how many rows of Parquet to read at a time, and the other options are `read`'s.
    """
    if block_rows is not None:
        whole_number(block_rows, "block_rows", 1)
    return Files(_find(Path(where).expanduser()), options, block_rows)


def _find(where: Path) -> list[Path]:
    if where.is_dir():
        # Spark and Dask leave files such as _SUCCESS and .part-0.crc beside the data.
        found = [
            path
            for path in where.rglob("*")
            if path.name.lower().endswith(PARQUET + _TEXT)
            and not any(name.startswith(("_", ".")) for name in path.relative_to(where).parts)
        ]
    else:
        found = [where] if where.exists() else [Path(name) for name in glob.glob(str(where), recursive=True)]
    paths = sorted(path.absolute() for path in found if path.is_file())
    if not paths:
        raise InputError(f"There is no Parquet or CSV file at {where}. Check the path.")
    if len(set(map(is_parquet, paths))) > 1:
        raise InputError(f"{where} has both Parquet and other files. Pick one kind, as in 'data/*.parquet'.")
    return paths


def _distinct(enough: int, number: int, part: FilePart) -> pl.Series:
    """The values in a part that has one column, as far as the block that makes them `enough`."""
    found = None
    for block in part:
        values = block.X.to_series().unique(maintain_order=True).drop_nulls()
        values = values.drop_nans() if values.dtype.is_float() else values
        found = (values if found is None else _union(found, values)).head(enough)
        if len(found) == enough:
            break
    return pl.Series(part.columns[0], []) if found is None else found


def _union(first: pl.Series, second: pl.Series) -> pl.Series:
    both = pl.concat([first.to_frame(), second.to_frame()], how="vertical_relaxed")
    return both.to_series().unique(maintain_order=True)


class Files(Source):
    """A table in files, from `open_files`. Its methods give new tables and never change the files.

    Anything but `paths` and `estimated_bytes` first opens the files, which reads all of a text file.
    """

    def __init__(self, paths: list[Path], options: dict[str, Any], block_rows: int | None) -> None:
        self.paths, self._options, self._block_rows = paths, options, block_rows
        self._dropped: frozenset[str] = frozenset()
        self._holdouts: tuple[Holdout, ...] = ()

    def __row_blocks__(self) -> "Files":
        return self

    def __repr__(self) -> str:
        return f"Files({listing([path.name for path in self.paths], 3)})"

    @property
    def estimated_bytes(self) -> int:
        """Roughly the memory that the files would take if loaded, from their sizes or Parquet's metadata."""
        if is_parquet(self.paths[0]):
            return sum(8 * file.n_rows * len(file.schema) for file in self._files)
        return sum(map(text_bytes, self.paths))

    @property
    def schema(self) -> dict[str, Any]:
        """Each column's Polars type in the first file."""
        return {name: dtype for name, dtype in self._files[0].schema.items() if name not in self._dropped}

    @property
    def columns(self) -> list[str]:
        return list(self.schema)

    @property
    def n_columns(self) -> int:
        return len(self.schema)

    @cached_property
    def n_rows(self) -> int:
        total = sum(file.n_rows for file in self._files)
        if not self._holdouts:
            return total
        runs = [(start, min(_PART_CELLS, total - start)) for start in range(0, total, _PART_CELLS)]
        return sum(int(kept_by(self._holdouts, *run).sum()) for run in runs)

    @property
    def notes(self) -> tuple[str, ...]:
        """What reading did to the files, as `read_table` reports it."""
        several = len(self.paths) > 1
        return tuple(
            f"{file.path.name}: {note}" if several else str(note)
            for file in self._files
            for note in file.notes
        )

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
            raise InputError(f"These rows were already split with the seed {seed}. Use another.")
        train, test = (Holdout(fraction, seed, is_test) for is_test in (False, True))
        return self._with(_holdouts=(*self._holdouts, train)), self._with(_holdouts=(*self._holdouts, test))

    def sample(self, n_rows: int = 10_000, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Up to `n_rows` rows from a few places in the table, for a look at its values. It is not random."""
        require_columns(columns or (), self.columns, "columns")
        parts = self.parts(columns)
        places = sorted({round(place) for place in np.linspace(0, len(parts) - 1, _SAMPLED_PARTS)})
        share = -(-n_rows // len(places))
        frames = (next(iter(parts[place])).X for place in places)
        thinned = [frame.gather_every(max(1, -(-frame.height // share))) for frame in frames]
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
        return is_parquet(self.paths[0])

    def are_numbers(self, columns: Sequence[str]) -> bool:
        return all(kind_of(file.schema[name]) == "number" for file in self._files for name in columns)

    def parts(self, columns: Sequence[str] | None = None) -> list[FilePart]:
        columns, parts, position = columns or self.columns, [], 0
        for file in self._files:
            # A power of two tends to end where a row group does.
            usual = 1 << max(0, (_PART_CELLS // len(file.schema)).bit_length() - 1)
            step = max(file.n_rows, 1) if file.stored is None else self._block_rows or usual
            for start in range(0, file.n_rows or 1, step):
                rows = range(start, min(start + step, file.n_rows))
                parts.append(FilePart(file, rows, position, columns, self._holdouts))
            position += file.n_rows
        return parts

    @cached_property
    def _files(self) -> list[OpenedFile]:
        with working("Opening", np.inf):
            files = Job(partial(open_file, self._options), add).run(self.paths)
        assert files is not None
        for file in files:
            if odd := sorted(file.schema.keys() ^ files[0].schema.keys()):
                raise InputError(
                    f"Only one of {files[0].path} and {file.path} has {listing(odd)}. "
                    "Give every file the same columns."
                )
        return files

    def _with(self, **changes: Any) -> "Files":
        changed = copy(self)
        vars(changed).update(changes, _files=self._files)
        vars(changed).pop("n_rows", None)
        return changed
