"""Dask arrays and data frames as sources. Each chunk of rows, or partition, is one part.

X and the other per-row arguments are paired partition by partition, and by position within each. A join or
shuffle gives a partition's rows in whatever order they arrive, which differs each time that it is computed.
So collections are paired only if they share one computation of it, and its rows are then put in a fixed order.
"""

import re
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from dask import delayed, is_dask_collection

from shrinkpath import intake
from shrinkpath.arrays import is_sparse
from shrinkpath.blocks.source import Block, Source, rows_of
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.notes import Note, Option
from shrinkpath.tables.names import require_distinct
from shrinkpath.tables.reading.parquet import UNNAMED_INDEX

_UNORDERED_TASK = re.compile("diskshuffle|p2pshuffle|hashjoinp2p")  # Dask's "tasks" method keeps one order


class Collection(Source):
    def __init__(self, X: Any, given: dict[str, Any]) -> None:
        """`given` holds the per-row arguments that are not columns of X: Dask collections, or in memory."""
        if getattr(X, "ndim", None) != 2:
            advice = " in Dask must be a data frame, or an array that has rows and columns."
            raise InputTypeError(Option("X"), advice, kind="wrong shape")
        self._labels: dict[str, Any] | None = None
        if not _is_array(X):
            require_distinct([str(label) for label in X.columns])
            self._labels = {
                str(label): label for label in X.columns if not UNNAMED_INDEX.fullmatch(str(label))
            }
            X = X if len(self._labels) == len(X.columns) else X[list(self._labels.values())]
        elif np.isnan(X.shape[1]):
            advice = " has an unknown number of columns. Call X.compute_chunk_sizes()."
            raise InputError(Option("X"), advice, kind="wrong shape")
        intake.require_same_order(given)
        self._X, self._shuffles = X, _shuffles(X)
        # Simplifying would give each collection a shuffle of its own, of only the columns that it needs.
        self._may_simplify = not (self._shuffles and given)
        self._parts = self._partitions(X)
        self._given = {name: self._aligned(values, name) for name, values in given.items()}

    @property
    def columns(self) -> list[str] | None:
        return None if self._labels is None else list(self._labels)

    @property
    def n_columns(self) -> int:
        return int(self._X.shape[1]) if self._labels is None else len(self._labels)

    @property
    def lengths(self) -> list[int] | None:
        return _known_lengths(self._X)

    @property
    def can_skip_columns(self) -> bool:
        return True

    def are_numbers(self, columns: Sequence[str]) -> bool:
        if self._labels is None:
            return True
        dtypes = dict(zip(self._labels, self._X.dtypes.tolist()))
        return all(dtypes[name].kind in "fiu" for name in columns)

    def parts(self, columns: Sequence[str] | None = None) -> list[Any]:
        pieces = self._parts
        if columns is not None and not columns:
            pieces = [None] * len(pieces)
        elif columns is not None and self._labels is not None:
            narrow = self._partitions(self._X[[self._labels[name] for name in columns]])
            pieces = narrow if len(narrow) == len(pieces) else pieces
        names = ("X", *self._given)
        return [
            delayed(_as_part)(number, bool(self._shuffles), names, *loaded)
            for number, loaded in enumerate(zip(pieces, *self._given.values()))
        ]

    def _partitions(self, collection: Any) -> list[Any]:
        """Left unoptimized: Dask would fuse a frame's partitions, and differently for each choice of columns."""
        if not _is_array(collection):
            collection = collection.simplify() if self._may_simplify else collection
            return list(collection.to_delayed(optimize_graph=False))
        if collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        return list(collection.to_delayed(optimize_graph=False).ravel())

    def _aligned(self, values: Any, name: str) -> list[Any]:
        """One piece of `values` for each part."""
        lengths, is_lazy = self.lengths, is_dask_collection(values)
        if not is_lazy and lengths is None:
            cause = " is in memory, but the lengths of X's partitions are not known"
            raise _unpaired(name, cause, InputTypeError)
        if (_shuffles(values) if is_lazy else set()) != self._shuffles:
            cause = " and X do not come from one and the same join or shuffle, so their rows are in different orders"
            raise _unpaired(name, cause)
        if lengths is not None and (not is_lazy or _known_lengths(values) is not None):
            if (n_rows := _length(values)) != sum(lengths):
                has = f" has {n_rows} rows, but X has {sum(lengths)}. Give one for each row."
                raise InputError(Option(name), has, kind="wrong shape")
            if not is_lazy:
                ends = np.cumsum(lengths).tolist()
                pieces = (rows_of(values, slice(end - n, end)) for n, end in zip(lengths, ends))
                return [delayed(piece, traverse=False) for piece in pieces]
            values = values.rechunk({0: tuple(lengths)})
        if len(partitions := self._partitions(values)) != len(self._parts):
            raise _unpaired(name, f" has {len(partitions)} partitions, but X has {len(self._parts)}")
        return partitions


def _unpaired(name: str, cause: str, error: type[InputError | InputTypeError] = InputError) -> Exception:
    remedy = (
        ". Make it a column of a Dask data frame X and give that column's name, "
        "or persist() the frame that they both come from before taking them from it."
    )
    return error(Note(Option(name), cause, remedy), kind="rows do not pair")


def _is_array(collection: Any) -> bool:
    return hasattr(collection, "chunks") and hasattr(type(collection), "rechunk")


def _known_lengths(collection: Any) -> list[int] | None:
    if _is_array(collection) and collection.ndim and not np.isnan(collection.shape[0]):
        return list(collection.chunks[0])
    return None


def _length(values: Any) -> int:
    shape = getattr(values, "shape", None) or ((len(values),) if isinstance(values, Sized) else (1,))
    return int(shape[0])


def _shuffles(collection: Any) -> set[str]:
    """The names of the steps behind a collection that give their rows in no fixed order."""
    lowered = collection if _is_array(collection) else collection.to_delayed(optimize_graph=False)[0]
    names = {str(key[0] if isinstance(key, tuple) else key) for key in lowered.__dask_graph__()}
    return set(filter(_UNORDERED_TASK.search, names))


def _as_part(number: int, is_shuffled: bool, names: tuple[str, ...], *loaded: Any) -> list[Block]:
    part = f"partition {number}"
    pieces = {name: piece.tocsr() if is_sparse(piece) else piece for name, piece in zip(names, loaded)}
    pieces = {name: piece for name, piece in pieces.items() if piece is not None}
    (first_name, first), *others = pieces.items()
    for name, piece in others:
        if _length(piece) != _length(first):
            raise _unpaired(
                name, f" has {_length(piece)} rows in {part}, but {first_name} has {_length(first)}"
            )
    indexes = [(name, piece.index) for name, piece in pieces.items() if hasattr(piece, "iloc")]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise _unpaired(name, f" has other index labels than {indexes[0][0]} in {part}")
    if is_shuffled and not (indexes and _is_sorted_key(indexes[0][1])):
        order = _order_by_content(list(pieces.values()))
        pieces = {name: rows_of(piece, order) for name, piece in pieces.items()}
    return [Block(pieces.pop("X", None), pieces, _length(first), part, range(_length(first)))]


def _is_sorted_key(index: Any) -> bool:
    """As `set_index` leaves one. A join only numbers the rows as they arrive."""
    return bool(index.name is not None and index.is_unique and index.is_monotonic_increasing)


def _order_by_content(pieces: list[Any]) -> Any:
    import pandas as pd

    frames = (pd.DataFrame(piece) for piece in pieces if not is_sparse(piece))
    return np.lexsort([pd.util.hash_pandas_object(frame, index=False).to_numpy() for frame in frames])
