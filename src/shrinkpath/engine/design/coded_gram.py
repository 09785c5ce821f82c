"""The Gram matrix of genotypes, or of other columns of 0, 1 and 2, by counting bits.

A variant's column is α + β·s + γ·m, where s is its dosage less 1, and m marks a missing call, at which s is 0.
Where rows have equal weights, the products of s and m for two variants are counts, and 512 samples take a few
instructions. That is several times quicker than multiplying them, and exact.
"""

from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.design.dense_gram import DenseGramCache
from shrinkpath.engine.design.scaling import Scaling
from shrinkpath.jit import always_compiled
from shrinkpath.packed import PackedMatrix, sums
from shrinkpath.packed.kernels import LOW_BITS, count_bits
from shrinkpath.runtime import parallel_map, spans

_WORD_SAMPLES, _VECTOR_WORDS = 64, 8
_TILE_BYTES = 2**18  # of each side of a product, which stay in cache
_TASK_PRODUCTS = 2**33  # tens of milliseconds of work, so that Ctrl-C is heard
_SECONDS_SAVED = 1e-11  # on each product


class CodedGramCache(DenseGramCache):
    def __init__(self, design: Any, scaling: Scaling, weights: Floats) -> None:
        super().__init__(design, scaling, weights)
        self._rows = np.flatnonzero(weights)
        self._known = np.zeros(0, np.intp)  # the column of which each slot has the planes and the figures
        self._planes, self._figures = np.empty((0, 3, self._n_words), np.uint64), np.empty((0, 5))

    def _fill_by_tiles(self, columns: Any, slots: Indices) -> None:
        n_rows, weights = len(self._rows), self.weights
        work = n_rows * len(slots) * len(self.held)
        may_count = np.ptp(weights[self._rows]) == 0 and _count_products.is_worth(_SECONDS_SAVED * work)
        if not may_count or (X := self.design.packed(_SECONDS_SAVED * work)) is None:
            super()._fill_by_tiles(columns, slots)
            return
        is_variant = (self.held > 0) & (self.held <= len(X.variants))
        others, variants = np.flatnonzero(~is_variant), np.flatnonzero(is_variant)
        new = slots[is_variant[slots]]
        self._set_rows(others, columns.correlate(columns.stack(others, weights, float)))
        self._prepare(X[self._rows], variants)
        order = np.concatenate([np.setdiff1d(variants, new), new])  # each new one meets those before it
        step = max(1, _TILE_BYTES // self._planes[0].nbytes)
        given = self._planes, self._figures, (float(n_rows), float(weights.max())), order
        first = len(order) - len(new)
        tasks = spans(len(new), max(-(-len(new) // (4 * step)), work // _TASK_PRODUCTS))
        parallel_map(
            lambda span: _count_products(*given, (first + span[0], first + span[1]), step, self.gram),
            tasks[::-1],
        )

    @property
    def _n_words(self) -> int:
        return -(-len(self._rows) // (_WORD_SAMPLES * _VECTOR_WORDS)) * _VECTOR_WORDS

    def _prepare(self, X: PackedMatrix, slots: Indices) -> None:
        """Give these slots the planes and figures of their variants."""
        if (size := len(self.gram)) > len(self._known):
            self._known = _lengthened(self._known, size)
            self._planes, self._figures = _lengthened(self._planes, size), _lengthened(self._figures, size)
        slots = slots[self._known[slots] != self.held[slots]]
        self._known[slots] = self.held[slots]
        step = max(1, _TILE_BYTES // self._planes[0].nbytes) * 8
        parallel_map(lambda start: self._describe(X, slots[start : start + step]), range(0, len(slots), step))

    def _describe(self, X: PackedMatrix, slots: Indices) -> None:
        """The planes mark the samples whose s is not 0, whose s is −1, and whose call is missing.

        The figures are the sums of s and of m, β, γ, and the column's mean.
        """
        columns, n_rows = self.held[slots] - 1, len(self._rows)
        own = sums.repacked(X.on_variants(columns), _WORD_SAMPLES * _VECTOR_WORDS)
        is_row = np.arange(_WORD_SAMPLES * self._n_words).repeat(2) < n_rows
        low, high = _bit_planes(own.codes.view(np.uint64))
        counted, _ = _bit_planes(np.packbits(is_row, bitorder="little").view(np.uint64))
        self._planes[slots] = planes = np.stack([~(low ^ high), low & high, low & ~high], axis=1) & counted
        n_nonzero, n_negative, n_missing = np.bitwise_count(planes).sum(axis=2, dtype=np.intp).T
        two, missing, one, _ = own.levels.T
        centers, inverses = self.scaling.transform[:, columns]
        means = (self.scaling.means[columns] - centers) * inverses
        figures = (
            n_nonzero - 2 * n_negative,
            n_missing,
            (two - one) * inverses,
            (missing - one) * inverses,
            means,
        )
        self._figures[slots] = np.transpose(figures)


def _lengthened(array: np.ndarray, length: int) -> Any:
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])


def _bit_planes(words: np.ndarray) -> list[np.ndarray]:
    """The codes' low bits and their high bits. Two words share each plane's word, since the order is immaterial."""
    first, second = np.split(words, 2, axis=-1)
    return [first >> bit & LOW_BITS | (second >> bit & LOW_BITS) << 1 for bit in (0, 1)]


@always_compiled
def _count_products(
    planes: np.ndarray,
    figures: Floats,
    rows: tuple[float, float],
    order: Indices,
    span: Any,
    step: int,
    gram: Any,
) -> None:
    """The entries of each slot in a `span` of `order` with those up to it. `rows` is their count and weight."""
    n, weight = rows
    for start in range(0, span[1], step):
        for place in range(max(span[0], start), span[1]):
            j = order[place]
            left, (s, m, beta, gamma, mean) = planes[j], figures[j]
            for k in order[start : min(start + step, place + 1)]:
                right, other, ss, sm, ms, mm = planes[k], figures[k], 0, 0, 0, 0
                for i in range(planes.shape[2]):
                    both = left[0, i] & right[0, i]
                    ss += count_bits(both) - 2 * count_bits(both & (left[1, i] ^ right[1, i]))
                for i in range(planes.shape[2] if m + other[1] > 0 else 0):
                    sm += count_bits(left[0, i] & right[2, i]) - 2 * count_bits(left[1, i] & right[2, i])
                    ms += count_bits(left[2, i] & right[0, i]) - 2 * count_bits(left[2, i] & right[1, i])
                    mm += count_bits(left[2, i] & right[2, i])
                # Centred as whole numbers, so that nothing cancels.
                with_s = other[2] * (n * ss - s * other[0]) + other[3] * (n * sm - s * other[1])
                with_m = other[2] * (n * ms - m * other[0]) + other[3] * (n * mm - m * other[1])
                gram[j, k] = gram[k, j] = weight * (
                    (beta * with_s + gamma * with_m) / n + n * mean * other[4]
                )
