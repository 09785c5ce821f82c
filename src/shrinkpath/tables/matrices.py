"""Setting columns of numbers and sets of indicators side by side, as one matrix."""

from typing import NamedTuple, TypeAlias

import numpy as np

from shrinkpath.arrays import Floats, Matrix


class Indicators(NamedTuple):
    """`width` columns, in which each row has a 1 at its code. The code `width` sets none."""

    codes: np.ndarray
    width: int


Piece: TypeAlias = Floats | Indicators


def dense_matrix(pieces: list[Piece], shape: tuple[int, int]) -> Floats:
    matrix = np.zeros(shape, order="F")
    start = 0
    for piece in pieces:
        if isinstance(piece, Indicators):
            rows = np.flatnonzero(piece.codes < piece.width)
            matrix[rows, start + piece.codes[rows].astype(np.intp)] = 1.0
            start += piece.width
        else:
            matrix[:, start] = piece
            start += 1
    return matrix


def sparse_matrix(pieces: list[Piece], shape: tuple[int, int]) -> Matrix:
    """A CSC array, whose entries are written once, in their final places."""
    from scipy.sparse import csc_array

    counts = [_entries_per_column(piece) for piece in pieces]
    starts = np.cumsum(np.concatenate([[0], *counts]))
    index_type = np.int32 if max(starts[-1], *shape) < 2**31 else np.int64
    rows, data = np.empty(starts[-1], dtype=index_type), np.ones(starts[-1])
    end = 0
    for piece, count in zip(pieces, counts):
        start, end = end, end + int(count.sum())
        if isinstance(piece, Indicators):
            rows[start:end] = np.argsort(piece.codes, kind="stable")[: end - start]  # a radix sort
        else:
            nonzero = piece != 0
            rows[start:end], data[start:end] = np.flatnonzero(nonzero), piece[nonzero]
    return csc_array((data, rows, starts.astype(index_type)), shape=shape)


def _entries_per_column(piece: Piece) -> np.ndarray:
    if isinstance(piece, Indicators):
        return np.bincount(piece.codes, minlength=piece.width)[: piece.width]
    return np.array([np.count_nonzero(piece)])
