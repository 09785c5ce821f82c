"""What a worker reads of one file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Indices, Mask
from shrinkpath.blocks.source import Block
from shrinkpath.errors import InputError
from shrinkpath.tables.reading.source import TableFile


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

    file: TableFile
    rows: range
    position: int  # of the file's first row in the table
    columns: Sequence[str]
    holdouts: Sequence[Holdout]

    def __iter__(self) -> Iterator[Block]:
        start, path = self.rows.start, self.file.request.path
        for frame in self.file.frames(self.columns, self.rows):
            count = frame.height
            places: range | Indices = range(start, start + count)
            if self.holdouts:
                kept = kept_by(self.holdouts, self.position + start, count)
                frame, places = frame.filter(kept), start + np.flatnonzero(kept)
            yield Block(frame, {}, frame.height, str(path), places)
            start += count
        if start != self.rows.stop:
            raise InputError(
                f"{path} has changed since it was opened. Run the job again.", kind="changed file"
            )
