"""Products with a matrix that has the same few slots for values in every row. See `design.local`."""

from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.kernels.products import WIDTH
from shrinkpath.jit import lanes
from shrinkpath.jit.policy import always_compiled


class Rows(NamedTuple):
    """For each t, row i has shares[i, slots[t]] in column firsts[t] + places[i, slots[t]]. All are unsigned."""

    places: Any
    shares: Floats
    slots: Any
    firsts: Any


@always_compiled
def predict(rows: Rows, coefs: Floats, out: Floats) -> None:
    """(columns, WIDTH) → (rows, WIDTH)"""
    for i in range(len(out)):
        places, shares, total = rows.places[i], rows.shares[i], lanes.zeros()
        for t in range(len(rows.slots)):
            slot = rows.slots[t]
            own = lanes.load(coefs, WIDTH * np.intp(rows.firsts[t] + places[slot]))
            total = lanes.add_scaled(shares, slot, own, total)
        lanes.store(out, WIDTH * i, total)


@always_compiled
def correlate(rows: Rows, residuals: Floats, sums: Floats) -> None:
    """(rows, WIDTH) → (columns, WIDTH), which is added to."""
    for i in range(len(residuals)):
        places, shares, own = rows.places[i], rows.shares[i], lanes.load(residuals, WIDTH * i)
        for t in range(len(rows.slots)):
            slot = rows.slots[t]
            at = WIDTH * np.intp(rows.firsts[t] + places[slot])
            lanes.store(sums, at, lanes.add_scaled(shares, slot, own, lanes.load(sums, at)))


@always_compiled
def add_half_gram(rows: Rows, weights: Floats, columns: Indices, values: Floats, half: Floats) -> None:
    """`half` and its transpose add up to the weighted Gram matrix. `columns` and `values` are room for one row."""
    for i in range(len(weights)):
        if weights[i] == 0:
            continue
        count = 0
        for t in range(len(rows.slots)):
            slot = rows.slots[t]
            columns[count], values[count] = rows.firsts[t] + rows.places[i, slot], rows.shares[i, slot]
            count += values[count] != 0
        for a in range(count):
            target, weighted = half[columns[a]], weights[i] * values[a]
            for b in range(a):
                target[columns[b]] += weighted * values[b]
            target[columns[a]] += weighted * values[a] / 2
