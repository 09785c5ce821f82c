"""What a worker does with one file: open it, and read some of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from shrinkpath.arrays import Mask
from shrinkpath.blocks.source import Block
from shrinkpath.errors import InputError
from shrinkpath.tables import Batches, read_batches
from shrinkpath.tables.reading.api import make_request
from shrinkpath.tables.reading.request import PARQUET, clean_name, unreadable
from shrinkpath.tables.values import as_text

_PARQUET_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_TEXT_BYTES = 16_000_000


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET


class OpenedFile(NamedTuple):
    """What is known of a file once it has been opened. It holds no rows."""

    path: Path
    options: dict[str, Any]
    schema: dict[str, Any]
    n_rows: int
    notes: tuple[str, ...] = ()
    stored: dict[str, str] | None = None  # Parquet: the file's own spelling of each column
    batches: Batches | None = None  # a long text file's reader, which remembers how to parse each column

    def frames(self, first: int, count: int, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        if self.stored is None:
            for frame in self.batches or read_batches(self.path, batch_bytes=_TEXT_BYTES, **self.options):
                yield frame[list(columns)]
            return
        try:
            scan = pl.scan_parquet(self.path, glob=False).slice(first, count)
            frame = scan.select(pl.selectors.by_name([self.stored[name] for name in columns])).collect()
        except _PARQUET_FAULTS as error:
            raise unreadable(self.path, "Parquet", error) from None
        frame.columns = list(columns)
        texts = [name for name in columns if self.schema[name] == pl.String != frame[name].dtype]
        yield frame.with_columns(as_text(frame[name]) for name in texts) if texts else frame


def open_file(options: Any, number: int, path: Path) -> list[OpenedFile]:
    """The visit of a `Job` whose parts are paths."""
    if not is_parquet(path):
        batches, n_rows, schema = read_batches(path, batch_bytes=_TEXT_BYTES, **options), 0, {}
        for frame in batches:
            n_rows, schema = n_rows + frame.height, dict(frame.schema)
        is_long = path.stat().st_size > 4 * _TEXT_BYTES  # a reader keeps the cells of a one-batch file
        return [OpenedFile(path, options, schema, n_rows, batches.notes, None, batches if is_long else None)]
    request, scan = make_request(path, options), pl.scan_parquet(path, glob=False)
    try:
        own, n_rows = list(scan.collect_schema().items()), scan.select(pl.len()).collect().item()
    except _PARQUET_FAULTS as error:
        raise unreadable(path, "Parquet", error) from None
    places = request.choose([clean_name(name) for name, _ in own])
    schema = {name: pl.String() if name in request.text else own[place][1] for name, place in places.items()}
    return [OpenedFile(path, options, schema, n_rows, stored={name: own[i][0] for name, i in places.items()})]


class Holdout(NamedTuple):
    """One side of a random split into training and test rows."""

    fraction: float
    seed: int
    is_test: bool

    def keeps(self, position: int, count: int) -> np.ndarray:
        """The draw for a row depends only on its position in the whole table."""
        bits = np.random.PCG64(self.seed).advance(position)
        return (np.random.Generator(bits).random(count) < self.fraction) == self.is_test


def kept_by(holdouts: Sequence[Holdout], position: int, count: int) -> Mask:
    return np.asarray(np.logical_and.reduce([holdout.keeps(position, count) for holdout in holdouts]))


@dataclass(frozen=True)
class FilePart:
    """Some rows of one file."""

    file: OpenedFile
    rows: range
    position: int  # of the file's first row in the table
    columns: Sequence[str]
    holdouts: Sequence[Holdout]

    def __iter__(self) -> Iterator[Block]:
        start = self.rows.start
        for frame in self.file.frames(start, len(self.rows), self.columns):
            count = frame.height
            if self.holdouts:
                frame = frame.filter(kept_by(self.holdouts, self.position + start, count))
            yield Block(frame, {}, frame.height, str(self.file.path), start)
            start += count
        if start != self.rows.stop:
            raise InputError(f"{self.file.path} has changed since it was opened. Run the job again.")
