"""The product of a multinomial Hessian with a vector, which reads each panel of rows from memory only once."""

from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.jit import always_compiled, inner, lanes

PANEL = 64  # rows, which stay in cache from the first half of the product to the second
LINE = 16  # single-precision values in a cache line. Rows of X, and the classes, are filled up to whole ones


@inner
def _curve(pairs: Floats, diagonal: Floats, shares: Floats, eta: Floats) -> None:
    """Add up each row's η from its two halves, and multiply it by that row's Hessian. `eta` has a spare last row."""
    shifts = eta[len(eta) - 1]
    shifts[:] = 0
    for k in range(len(diagonal)):
        for i in range(PANEL):
            eta[k, i] = pairs[i, 2 * k] + pairs[i, 2 * k + 1]
        for i in range(PANEL):
            shifts[i] += eta[k, i] * shares[k, i]
    for k in range(len(diagonal)):
        for i in range(PANEL):
            eta[k, i] = diagonal[k, i] * eta[k, i] - shares[k, i] * shifts[i]


@always_compiled
def add_class_products(
    by_row: np.ndarray,
    offsets: Indices,
    span: tuple[int, int],
    curvature: tuple[Floats, Floats],
    direction: Floats,
    work: Any,
    out: Floats,
) -> None:
    """Add to `out` (classes, columns) the product on a `span` of the panels, whose rows start at `offsets`.

    `curvature` is the diagonal and the shares, as (panels, K, PANEL). `direction` is (columns / 2, classes, 2).
    `work` is scratch space (PANEL, 2·classes) and (classes + 1, PANEL), and the offsets of the second's rows.
    """
    (diagonal, shares), (pairs, eta, eta_offsets) = curvature, work
    step, width, stride = 2 * lanes.REGISTER_BYTES // by_row.itemsize, pairs.shape[1], out.shape[1]
    n_classes, n_pairs = diagonal.shape[1], len(direction)
    for panel in range(span[0], span[1]):
        first, start = panel * PANEL, panel - panel
        pairs[:] = 0
        for row in range(first, first + PANEL, lanes.TILE_ROWS):
            left, ahead = (by_row, start, offsets, row), (by_row, start, offsets, row + lanes.TILE_ROWS)
            for lane in range(0, 2 * n_classes, step):
                sums, factors = (pairs, width * (row - first) + lane, width), (direction, lane, width)
                if lane + step // 2 < 2 * n_classes:
                    lanes.add_paired_tile(sums, left, factors, n_pairs, ahead)
                else:
                    lanes.add_narrow_paired_tile(sums, left, factors, n_pairs, ahead)
        _curve(pairs, diagonal[panel], shares[panel], eta)
        next_panel = offsets[first + PANEL] - offsets[first]
        for column in range(0, 2 * n_pairs, step):
            right = by_row, column, offsets, first
            for k in range(0, n_classes, lanes.TILE_ROWS):
                totals, curved = (out, stride * k + column, stride), (eta, start, eta_offsets, k)
                if column + step // 2 >= 2 * n_pairs:
                    lanes.add_narrow_streamed_tile(totals, curved, right, PANEL, next_panel)
                elif k + lanes.TILE_ROWS // 2 >= n_classes:
                    lanes.add_low_streamed_tile(totals, curved, right, PANEL, next_panel)
                else:
                    lanes.add_streamed_tile(totals, curved, right, PANEL, next_panel)
