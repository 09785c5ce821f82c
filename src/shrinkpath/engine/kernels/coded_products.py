"""The products of `products`, for lines of two-bit codes."""

from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.kernels.products import WIDTH
from shrinkpath.jit import always_compiled, inner, lanes
from shrinkpath.packed.kernels import LOW_BITS, count_bits, level, levels_of

BLOCK_WORDS = 16  # that are copied from each line at a time: two lines of the cache
TABLE_ROWS = 256 + 9  # one for each byte, and some more so that eight tables do not share sets of the cache
_AHEAD = 8  # lines
_ONE, _BYTE = np.uint64(1), np.uint64(255)


@always_compiled
def coded_dots(
    codes: np.ndarray, lines: Indices, first: int, vectors: Floats, work: Any, sums: Floats
) -> None:
    """Add to sums[0, g, j] the product of line j's dosages with group g of the `vectors` (groups, samples, 8),
    and to sums[1, g, j] the total of those over its missing calls. The samples start at byte `first`.

    No genotype is multiplied. For each four samples, a table holds the sum that every byte would give, and
    each line looks its own up: the method of the Four Russians. `work` is scratch space for a block of words
    (BLOCK_WORDS, lines), one line's part of it, a list of lines and a word's eight tables; and then 0, 1 and 2.
    """
    (block, as_bytes, gapped, tables, numbers), n_words = work, vectors.shape[1] // 32
    for start in range(0, n_words, BLOCK_WORDS):
        _copy_block(codes, lines, first + 8 * start, as_bytes, block)
        for word in range(min(BLOCK_WORDS, n_words - start)):
            words = block[word][: len(lines)]
            for group in range(len(vectors)):
                own = vectors[group][32 * (start + word) :]
                _fill_tables(own, numbers, tables)
                _look_up(words, tables, numbers, sums[0, group])
            _add_missing(words, gapped, vectors, 32 * (start + word), numbers, sums[1])


@inner
def _add_missing(
    words: np.ndarray, gapped: Indices, vectors: Floats, first: int, numbers: Floats, sums: Floats
) -> None:
    """No branch can predict a missing call. So each round lists the lines that have one left, and clears one each."""
    count = 0
    for j in range(len(words)):
        words[j] &= ~(words[j] >> _ONE) & LOW_BITS
    for j in range(len(words)):
        gapped[count] = j
        count += words[j] != 0
    while count:
        listed, count = count, 0
        for place in range(listed):
            j = gapped[place]
            missing = words[j]
            sample = first + count_bits(~missing & (missing - _ONE)) // 2
            for group in range(len(vectors)):
                at = WIDTH * (group * sums.shape[1] + j)
                values = lanes.load(vectors, WIDTH * (group * vectors.shape[1] + sample))
                lanes.store(sums, at, lanes.add_scaled(numbers, 1, values, lanes.load(sums, at)))
            words[j], gapped[count] = missing & (missing - _ONE), j
            count += words[j] != 0


@inner
def _copy_block(codes: np.ndarray, lines: Indices, first: int, scratch: Any, block: np.ndarray) -> None:
    as_bytes, words = scratch
    for j in range(len(lines)):
        ahead, line = lines[min(j + _AHEAD, len(lines) - 1)] * codes.shape[1] + first, codes[lines[j]][first:]
        for byte in range(0, 8 * BLOCK_WORDS + 64, 64):
            lanes.prefetch(codes, ahead + byte)
        if len(line) >= 8 * BLOCK_WORDS:
            for i in range(8 * BLOCK_WORDS):
                as_bytes[i] = line[i]
        else:
            for i in range(len(line)):
                as_bytes[i] = line[i]
        for word in range(BLOCK_WORDS):
            block[word, j] = words[word]


@inner
def _fill_tables(vectors: Floats, numbers: Floats, tables: Floats) -> None:
    """Only for the 81 bytes that have no missing call."""
    for byte in range(8):
        at = 4 * WIDTH * byte
        v0, v1 = lanes.load(vectors, at), lanes.load(vectors, at + WIDTH)
        v2, v3 = lanes.load(vectors, at + 2 * WIDTH), lanes.load(vectors, at + 3 * WIDTH)
        for d3 in range(3):
            s3 = lanes.add_scaled(numbers, d3, v3, lanes.zeros())
            for d2 in range(3):
                s2 = lanes.add_scaled(numbers, d2, v2, s3)
                for d1 in range(3):
                    s1 = lanes.add_scaled(numbers, d1, v1, s2)
                    row = 64 * _code(d3) + 16 * _code(d2) + 4 * _code(d1)
                    for d0 in range(3):
                        lanes.store(
                            tables,
                            WIDTH * (TABLE_ROWS * byte + row + _code(d0)),
                            lanes.add_scaled(numbers, d0, v0, s1),
                        )


@inner
def _code(dosage: int) -> int:
    return 3 - dosage - dosage // 2


@inner
def _look_up(words: np.ndarray, tables: Floats, numbers: Floats, sums: Floats) -> None:
    for j in range(len(words)):
        word = words[j] | (words[j] & LOW_BITS) << _ONE  # a missing call becomes a dosage of 0
        total = lanes.load(sums, WIDTH * j)
        for byte in range(8):
            row = TABLE_ROWS * byte + np.int64(word >> np.uint64(8 * byte) & _BYTE)
            total = lanes.add_scaled(numbers, 1, lanes.load(tables, WIDTH * row), total)
        lanes.store(sums, WIDTH * j, total)


@inner
def _stage(line: np.ndarray, levels: Any, run: int, target: Floats) -> None:
    """Past the line's end, the stage keeps what it held."""
    for plane in range(4):
        own = target[plane * run :]
        for i in range(min(run, len(line))):
            own[i] = level(line[i], plane, levels)


@always_compiled
def coded_combinations(
    codes: np.ndarray, lines: Indices, levels: Floats, layout: Any, vectors: Any, stage: Floats, sums: Floats
) -> None:
    """sums[r, v] += Σ_j run r of line j · entry j of vector v. `sums` is (runs, a multiple of 8, samples of a run).

    A few lines are decoded at a time into the `stage`, with a run's samples plane by plane (see `packed.kernels`).
    `layout` is the first byte and the bytes of a run. `vectors` is an array, the offsets of its rows and their number.
    """
    (first, run), (factors, rows, n_vectors) = layout, vectors
    for j in range(0, len(lines), len(stage)):
        count = min(len(stage), len(lines) - j)
        for place in range(len(sums)):
            for row in range(count):
                _stage(
                    codes[lines[j + row]][first + place * run :], levels_of(levels, j + row), run, stage[row]
                )
            for v in range(0, n_vectors, lanes.TILE_ROWS):
                left = factors, j, rows, v
                for lane in range(0, 4 * run, lanes.REGISTER_BYTES // 4):
                    own = sums[place], 4 * run * v + lane, 4 * run
                    lanes.add_wide_tile(own, left, (stage, lane, 4 * run), count, left)
