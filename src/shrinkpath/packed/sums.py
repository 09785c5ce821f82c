"""Passes over every variant of a matrix. Its covariates are left to the caller."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.packed import kernels
from shrinkpath.packed.matrix import PER_BYTE, PackedMatrix
from shrinkpath.runtime import n_workers, parallel_map, spans

_TASK_BYTES = 2**23  # of codes: milliseconds of work, so that Ctrl-C is heard
_THREADED_BYTES = 2**17  # beyond which threads pay


def code_weights(matrix: PackedMatrix, weights: Floats) -> Floats:
    """(variants, 4): the total weight of the rows that have each code. It is exactly 0 if none has."""
    by_sample = np.bincount(matrix.samples, weights, PER_BYTE * matrix.codes.shape[1])
    is_counted, weight = by_sample > 0, by_sample.max()
    if (by_sample[is_counted] != weight).any():
        indicators = (replace(matrix, levels=np.tile(code, (len(matrix.variants), 1))) for code in np.eye(4))
        return np.column_stack([dot(indicator, weights) for indicator in indicators])
    bits = np.zeros(-(-len(by_sample) // 32) * 64, bool)  # in whole words
    bits[: 2 * len(by_sample) : 2] = is_counted
    mask = np.packbits(bits, bitorder="little").view(np.uint64)
    counts = np.empty((len(matrix.variants), 4), np.intp)

    def count(own: slice) -> None:
        words = np.zeros_like(mask)
        kernels.count_codes(
            matrix.codes, matrix.variants[own], mask, (words.view(np.uint8), words), counts[own]
        )

    over_variants(matrix, count)
    counts[:, 0] = is_counted.sum() - counts[:, 1:].sum(axis=1)
    return counts * weight


def dot(matrix: PackedMatrix, vector: Floats) -> Floats:
    """(rows,) → (variants,). The samples between the rows are read too, and count for nothing."""
    (first, end), out = matrix.byte_span, np.empty(len(matrix.variants))
    planes = _planes(np.bincount(matrix.samples - PER_BYTE * first, vector, PER_BYTE * (end - first)))
    over_variants(
        matrix,
        lambda own: kernels.dot(
            matrix.codes, matrix.variants[own], matrix.levels[own], first, planes, out[own]
        ),
    )
    return out


def as_run(matrix: PackedMatrix) -> PackedMatrix:
    """With its rows as consecutive samples: if need be, in a copy of their codes."""
    return matrix if matrix.is_run else repacked(matrix)


def repacked(matrix: PackedMatrix, multiple: int = PER_BYTE) -> PackedMatrix:
    """A copy of its codes alone, in lines that have room for a `multiple` of samples."""
    n_rows, count = len(matrix.samples), len(matrix.variants)
    places, shifts = np.divmod(_planes(np.pad(matrix.samples, (0, -n_rows % multiple))), PER_BYTE)
    places, shifts = places.astype(np.uint32), (2 * shifts).astype(np.uint8)
    codes = np.empty((count, places.shape[1]), np.uint8)
    over_variants(
        matrix, lambda own: kernels.repack(matrix.codes, matrix.variants[own], places, shifts, codes[own])
    )
    codes.flags.writeable = False  # as a file's are, so that one compiled kernel serves both
    return replace(matrix, codes=codes, samples=np.arange(n_rows), variants=np.arange(count))


def over_variants(matrix: PackedMatrix, work: Callable[[slice], None]) -> None:
    count, (first, end) = len(matrix.variants), matrix.byte_span
    size = count * (end - first)
    n_tasks = n_workers() * (1 + size // (n_workers() * _TASK_BYTES)) if size > _THREADED_BYTES else 1
    parallel_map(lambda span: work(slice(*span)), spans(count, n_tasks))


def _planes(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, PER_BYTE).T.copy()
