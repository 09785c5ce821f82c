"""What every source of row blocks offers.

A source is a list of parts, each of which is one task. A part is an iterable of blocks, or a Dask
`Delayed` that gives one, and only one of its blocks is in memory at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from shrinkpath.arrays import Indices
from shrinkpath.blocks.running import Job, Result
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.runtime import checkpoint, spans

_BLOCK_CELLS = 2**21  # small enough for the allocator to reuse one block's memory for the next
_FEWEST_ROWS, _MOST_ROWS = 2**11, 2**17  # fewer spend their time in Python; more make per-row arrays large


class Block(NamedTuple):
    """Some rows of one part, in order."""

    X: Any  # a frame, an array or a sparse matrix; None if no column of X was asked for
    given: dict[str, Any]  # per-row arguments that are not columns of X, by name
    n_rows: int
    part: str  # its name, for messages
    places: range | Indices  # of the rows within the part, of which a split keeps only some

    def pieces(self, most_rows: int) -> Iterator["Block"]:
        """The same rows in smaller blocks, none of them empty."""
        for first, end in spans(self.n_rows, -(-self.n_rows // most_rows)) if self.n_rows else ():
            X = None if self.X is None else rows_of(self.X, slice(first, end))
            given = {name: rows_of(values, slice(first, end)) for name, values in self.given.items()}
            yield Block(X, given, end - first, self.part, self.places[first:end])


def rows_of(values: Any, rows: slice | Indices) -> Any:
    """By position, in any container."""
    return getattr(values, "iloc", values)[rows]


class Source(ABC):
    @property
    @abstractmethod
    def columns(self) -> list[str] | None:
        """A table's column names; None for an array."""

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @property
    @abstractmethod
    def lengths(self) -> list[int] | None:
        """The number of rows in each part, if that is known without reading them."""

    @property
    @abstractmethod
    def can_skip_columns(self) -> bool:
        """Whether reading a few columns costs much less than reading all."""

    @abstractmethod
    def are_numbers(self, columns: Sequence[str]) -> bool:
        """Whether these columns are declared to be plain numbers."""

    @abstractmethod
    def parts(self, columns: Sequence[str] | None = None) -> list[Any]:
        """The parts, with at least these columns of X, or with all."""


def over_blocks(
    start: Callable[[int], Callable[[Block], Result | None]],
    merge: Callable[[Result, Result], Result],
    n_columns: int,
) -> Job[Result]:
    """The job that applies `start(number)` to each block of that part in turn, in pieces that suit their width."""
    most_rows = min(max(_BLOCK_CELLS // max(n_columns, 1), _FEWEST_ROWS), _MOST_ROWS)
    return Job(partial(_visit_blocks, start, merge, most_rows), merge)


def _visit_blocks(start: Any, merge: Any, most_rows: int, number: int, part: Iterable[Block]) -> Any:
    on_block, total = start(number), None
    for block in (piece for whole in part for piece in whole.pieces(most_rows)):
        checkpoint()
        try:
            result = on_block(block)
        except (InputError, InputTypeError) as error:
            note = error.note.with_rows_at(block.places)
            raise type(error)(f"In {block.part}: ", note) from None
        if result is not None:
            total = result if total is None else merge(total, result)
    return total
