"""Products of a large matrix with a few vectors.

BLAS first repacks the matrix, which with so few vectors takes longer than the arithmetic. These read it once,
where it lies and in its own type, and keep their running sums in registers.
"""

from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, aligned
from shrinkpath.engine.kernels.sparse import Compressed
from shrinkpath.jit import always_compiled, inner, lanes

WIDTH = 8  # vectors in one value of `lanes`
STRIP = 512  # outputs whose running sums stay in cache
_SPARSE_STRIP = 128  # lines whose sums or factors stay in the nearest cache
LONG_RUN = 1024  # entries along a line, for which the vectors stay in cache
_SHORT_RUN = 32  # lines that can be streamed at once
_AHEAD = 384  # bytes along them
SPARE_LINES = 16  # offsets past the last, for a whole tile and the one that is read ahead


@inner
def _eight(rows: Floats, first: int, start: int) -> tuple[Floats, ...]:
    """Rows from `first`, the last standing in for any that are lacking."""
    last, own = len(rows) - 1 - first, rows[first:]
    a = own[0][start:]
    b = own[min(1, last)][start:]
    c = own[min(2, last)][start:]
    d = own[min(3, last)][start:]
    return (
        a,
        b,
        c,
        d,
        own[min(4, last)][start:],
        own[min(5, last)][start:],
        own[min(6, last)][start:],
        own[min(7, last)][start:],
    )


@inner
def _pack(rows: tuple[Floats, ...], count: int, out: Floats) -> None:
    """Written out in full, so that the compiler transposes in registers."""
    a, b, c, d, e, f, g, h = rows
    for i in range(count):
        out[8 * i], out[8 * i + 1], out[8 * i + 2], out[8 * i + 3] = a[i], b[i], c[i], d[i]
        out[8 * i + 4], out[8 * i + 5], out[8 * i + 6], out[8 * i + 7] = e[i], f[i], g[i], h[i]


@inner
def _unpack(sums: Floats, count: int, rows: tuple[Floats, ...]) -> None:
    a, b, c, d, e, f, g, h = rows
    for i in range(count):
        a[i], b[i], c[i], d[i] = sums[8 * i], sums[8 * i + 1], sums[8 * i + 2], sums[8 * i + 3]
        e[i], f[i], g[i], h[i] = sums[8 * i + 4], sums[8 * i + 5], sums[8 * i + 6], sums[8 * i + 7]


def transposed(vectors: Floats) -> Floats:
    """(q, length) → (length, a multiple of 8), filled up with zeros."""
    out = aligned(vectors.shape[1], -(-len(vectors) // WIDTH) * WIDTH)
    _transpose(np.ascontiguousarray(vectors), out)
    return out


@always_compiled
def _transpose(vectors: Floats, out: Floats) -> None:
    for start in range(0, len(out), 64):
        target = out[start : start + 64]
        for i in range(len(target)):
            lanes.store(target, (i + 1) * out.shape[1] - WIDTH, lanes.zeros())
        for v in range(len(vectors)):
            source = vectors[v][start:]
            for i in range(len(target)):
                target[i, v] = source[i]


def line_offsets(lines: Indices, stride: int) -> Indices:
    """Where each of these lines of an array starts."""
    return np.concatenate([lines, lines[-1:].repeat(SPARE_LINES)]) * stride


@inner
def _add_products(sums: Floats, row: int, left: Any, vectors: Any, count: int, ahead: Any) -> None:
    """Add a tile's products to the rows of `sums` from `row`. The arguments are those of `lanes.add_wide_tile`."""
    (array, start, stride), step = vectors, lanes.REGISTER_BYTES // sums.itemsize
    for lane in range(0, stride, 2 * step):
        own, right = (sums, row * stride + lane, stride), (array, start + lane, stride)
        if lane + step < stride:
            lanes.add_wide_tile(own, left, right, count, ahead)
        else:
            lanes.add_narrow_tile(own, left, right, count, ahead)


@always_compiled
def dense_dots(
    cells: Floats,
    offsets: Indices,
    span: tuple[int, int],
    vectors: Floats,
    work: Any,
    out: Floats,
    first: int,
) -> None:
    """out[v, first + j] = line j · vector v, for the lines in `span`. `vectors` is (length, a multiple of 8).

    `work` is scratch space for the sums (STRIP, as wide as the vectors) and, unless the cells are float64,
    for their conversion (8, LONG_RUN), with the offsets of its lines.
    """
    (length, width), (sums, stage, staged) = vectors.shape, work
    for strip in range(span[0], span[1], STRIP):
        count = min(STRIP, span[1] - strip)
        for at in range(0, min(count + WIDTH, STRIP) * width, WIDTH):
            lanes.store(sums, at, lanes.zeros())
        for start in range(0, length, LONG_RUN):
            run, right = min(LONG_RUN, length - start), (vectors, start * width, width)
            for j in range(strip, strip + count, lanes.TILE_ROWS):
                ahead = cells, start, offsets, j + lanes.TILE_ROWS
                if len(stage) == 0:
                    _add_products(sums, j - strip, (cells, start, offsets, j), right, run, ahead)
                    continue
                for row in range(lanes.TILE_ROWS):
                    source, target = cells[offsets[j + row] + start :], stage[row]
                    for i in range(run):
                        target[i] = source[i]
                _add_products(sums, j - strip, (stage, start - start, staged, j - j), right, run, ahead)
        for block in range(0, count, 64):
            for v in range(len(out)):
                source, target = sums[block:], out[v][first + strip + block :]
                for j in range(min(64, count - block)):
                    target[j] = source[j, v]


@always_compiled
def dense_combinations(
    cells: Floats,
    offsets: Indices,
    span: tuple[int, int],
    vectors: Any,
    sums: Floats,
    out: Floats,
    first: int,
) -> None:
    """out[v, first + i] = Σ_j entry i of line j · entry j of vector v, for the 16 or more entries in `span`.

    `vectors` is an array and the offsets of its rows. `sums` is scratch space for 2·STRIP entries of each
    vector, counted in eights.
    """
    (factors, rows), n_lines = vectors, len(offsets) - SPARE_LINES
    width, height = lanes.REGISTER_BYTES // 4, (len(out) + WIDTH - 1) // WIDTH * WIDTH
    for strip in range(span[0], span[1], 2 * STRIP):
        n_panels, last = (min(2 * STRIP, span[1] - strip) + width - 1) // width, span[1] - width
        for at in range(0, n_panels * height * width, WIDTH):
            lanes.store(sums, at, lanes.zeros())
        for start in range(0, n_lines, _SHORT_RUN):
            for panel in range(n_panels):
                right = cells, min(strip + panel * width, last), offsets, start  # the last panel steps back
                for v in range(0, len(out), lanes.TILE_ROWS):
                    own, run = (sums, (panel * height + v) * width, width), min(_SHORT_RUN, n_lines - start)
                    lanes.add_streamed_tile(
                        own, (factors, start, rows, v), right, run, _AHEAD // cells.itemsize
                    )
        for v in range(len(out)):
            for panel in range(n_panels):
                source = (panel * height + v) * width
                place = v * out.shape[1] + first + min(strip + panel * width, last)
                for lane in range(0, width, WIDTH):
                    lanes.store(out, place + lane, lanes.load(sums, source + lane))


@always_compiled
def line_products(
    matrix: Compressed, vectors: Floats, work: tuple[Floats, Floats], out: Floats, first: int
) -> None:
    """out[v, first + j] = line j of a sparse matrix · vector v. `work` holds eight vectors, and a strip of sums."""
    (starts, indices, values), (packed, sums) = matrix, work
    for v in range(0, len(vectors), WIDTH):
        _pack(_eight(vectors, v, v - v), vectors.shape[1], packed)
        for strip in range(0, len(starts) - 1, _SPARSE_STRIP):
            width = min(_SPARSE_STRIP, len(starts) - 1 - strip)
            for j in range(width):
                total = lanes.zeros()
                for t in range(starts[strip + j], starts[strip + j + 1]):
                    total = lanes.add_scaled(
                        values, t, lanes.load(packed, WIDTH * indices[np.uint64(t)]), total
                    )
                lanes.store(sums, WIDTH * j, total)
            _unpack(sums, width, _eight(out, v, first + strip))


@always_compiled
def line_combinations(
    matrix: Compressed, vectors: Floats, work: tuple[Floats, Floats], out: Floats, first: int
) -> None:
    """out[v, first:] = Σ_j line j of a sparse matrix · vector v's entry j. `work` holds eight sums, and a strip."""
    (starts, indices, values), (sums, packed), count = matrix, work, out.shape[1] - first
    for v in range(0, len(vectors), WIDTH):
        for i in range(count):
            lanes.store(sums, WIDTH * i, lanes.zeros())
        for strip in range(0, len(starts) - 1, _SPARSE_STRIP):
            width = min(_SPARSE_STRIP, len(starts) - 1 - strip)
            _pack(_eight(vectors, v, strip), width, packed)
            for j in range(width):
                factors = lanes.load(packed, WIDTH * j)
                for t in range(starts[strip + j], starts[strip + j + 1]):
                    at = WIDTH * indices[np.uint64(t)]
                    lanes.store(sums, at, lanes.add_scaled(values, t, factors, lanes.load(sums, at)))
        _unpack(sums, count, _eight(out, v, first))


def sparse_work(length: int) -> tuple[Floats, Floats]:
    """For lines of this length."""
    return aligned(WIDTH * length), aligned(WIDTH * _SPARSE_STRIP)
