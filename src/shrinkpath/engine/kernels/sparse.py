"""Loops over compressed sparse columns or rows, given as (starts, indices, values)."""

from typing import Any, TypeAlias

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.kernels.vectors import add_multiple
from shrinkpath.jit import compiled_as, each, in_order, inner, kernel, lanes, vector_kernel

# The indices are unsigned, which spares a test for negative ones.
Compressed: TypeAlias = tuple[Any, Any, Floats]
_FEW_DIGITS = 1e-3  # 1 less a sum of weights this near to it has too few digits left
_AHEAD = 8  # scattered rows that memory is asked for before they are needed
_TILE = 32  # rows and columns that are transposed while they are in cache


@inner
def line(matrix: Compressed, j: int) -> tuple[Any, Floats]:
    starts, indices, values = matrix
    return indices[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]]


@kernel
def column_moments(
    matrix: Compressed, weights: Floats, n_weighted: int, means: Floats, variances: Floats
) -> None:
    """Two passes over each column. One with no zeros is summed from its own value, so a constant has variance 0."""
    for j in range(len(means)):
        rows, values = line(matrix, j)
        count, covered, origin = 0, 0.0, 0.0
        for t in range(len(rows)):
            if weights[rows[t]] > 0:
                count, covered, origin = count + 1, covered + weights[rows[t]], values[t]
        uncovered = 0.0
        if count < n_weighted:
            origin, uncovered = 0.0, 1 - covered
            if uncovered < _FEW_DIGITS:  # so add up the other rows' weights instead
                uncovered, t = 0.0, 0
                for i in range(len(weights)):
                    if t < len(rows) and rows[t] == i:
                        t += 1
                    else:
                        uncovered += weights[i]
        shift = 0.0
        for t in range(len(rows)):
            shift += weights[rows[t]] * (values[t] - origin)
        mean = origin + shift
        variance = uncovered * mean * mean
        for t in range(len(rows)):
            variance += weights[rows[t]] * (values[t] - mean) ** 2
        means[j], variances[j] = mean, variance


@kernel
def gather(matrix: Compressed, columns: Indices, scaling: Floats, n_rows: int, out: Compressed) -> None:
    """A column of ones, then scaled copies of `columns`. One with a centre in `scaling` is filled in."""
    starts, out_rows, out_values = out
    for i in range(n_rows):
        out_rows[i], out_values[i] = i, 1.0
    starts[0], starts[1] = 0, n_rows
    for slot in range(len(columns)):
        rows, values = line(matrix, columns[slot])
        center, inverse, start = scaling[0, slot], scaling[1, slot], starts[slot + 1]
        new_rows, new_values = out_rows[start:], out_values[start:]
        if center == 0:
            for t in each(len(rows)):
                new_rows[t], new_values[t] = rows[t], values[t] * inverse
        else:
            for i in range(n_rows):
                new_rows[i], new_values[i] = i, -center * inverse
            for t in range(len(rows)):
                new_values[rows[t]] = (values[t] - center) * inverse
        starts[slot + 2] = start + (len(rows) if center == 0 else n_rows)


@kernel(passes=10)
def add_gram(
    by_row: Compressed,
    classes: Indices,
    curvature: tuple[Floats, Floats],
    span: tuple[int, int],
    gram: Floats,
) -> None:
    """Add each row's outer product to a `span` of the lower triangle's rows. The curvature's shares may be empty."""
    diagonal, shares = curvature
    for i in range(diagonal.shape[1]):
        slots, values = line(by_row, i)
        for a in range(len(slots)):
            if not span[0] <= slots[a] < span[1]:
                continue
            target, own = gram[slots[a]], classes[slots[a]]
            weighted = values[a] * diagonal[own, i]
            if len(shares) == 0:
                for b in range(a + 1):
                    target[slots[b]] += weighted * values[b]
            else:
                shared = values[a] * shares[own, i]
                for b in range(a + 1):
                    other = classes[slots[b]]
                    target[slots[b]] += values[b] * (weighted * (other == own) - shared * shares[other, i])


@inner
def _start_reading(by_row: Compressed, weights: Floats, far: int, near: int) -> None:
    starts, indices, values = by_row
    lanes.prefetch(starts, far)
    lanes.prefetch(weights, far)
    for at in starts[near], starts[near + 1]:
        lanes.prefetch(indices, at)
        lanes.prefetch(values, at)


@compiled_as(_start_reading)
def _prefetch_row(by_row: Compressed, weights: Floats, far: int, near: int) -> None:
    """Ask memory for the values of a row that is soon needed, and for the place of a later one."""


@kernel(passes=3)
def gram_rows(
    by_column: Compressed, by_row: Compressed, slots: Indices, weights: Floats, out: Floats
) -> None:
    """out[t] = the weighted products of column slots[t] with every column."""
    starts = by_row[0]
    for t in range(len(slots)):
        rows, values = line(by_column, slots[t])
        for j in each(out.shape[1]):
            out[t, j] = 0.0
        for place, i in enumerate(rows):
            far, near = rows[min(place + 2 * _AHEAD, len(rows) - 1)], rows[min(place + _AHEAD, len(rows) - 1)]
            _prefetch_row(by_row, weights, far, near)
            scatter(by_row, starts[i], starts[i + 1], weights[i] * values[place], out[t])


@vector_kernel
def center_rows(rows: Floats, own_shifts: Floats, shifts: Floats, sums: Floats) -> None:
    """Take each column's shift out of some rows of a Gram matrix, whose first row is `sums`."""
    for t in range(len(rows)):
        row, own = rows[t], own_shifts[t]
        first = row[0] - own * sums[0]
        for j in each(len(row)):
            row[j] = (row[j] - own * sums[j]) - first * shifts[j]


@kernel
def mirror(gram: Floats, span: tuple[int, int]) -> None:
    """Copy the lower triangle to a `span` of the upper one's rows."""
    for first in range(span[0], span[1], _TILE):
        for a in range(first, len(gram)):
            for b in range(first, min(first + _TILE, a, span[1])):
                gram[b, a] = gram[a, b]


@kernel
def center_gram(gram: Floats, span: tuple[int, int], classes: Indices, shifts: Floats, sums: Floats) -> None:
    """Take shifts[c] times its class's intercept from each coefficient c, in a `span` of the rows.

    Coefficient k is class k's intercept, and `sums` is a copy of those rows as they were.
    """
    for a in range(span[0], span[1]):
        row = gram[a]
        add_multiple(-shifts[a], sums[classes[a]], row, len(row))
        if len(sums) == 1:
            add_multiple(-row[0], shifts, row, len(row))
        for b in range(len(row) if len(sums) > 1 else 0):
            row[b] -= row[classes[b]] * shifts[b]


@kernel
def signed_factors(
    matrix: Compressed,
    coefs: tuple[Indices, Indices],
    weights: tuple[Floats, Floats],
    n_tail: int,
    out: Compressed,
    sums: tuple[Floats, Floats],
) -> None:
    """Write a Hessian as PᵀP − NᵀN. Line 2c of `out` is column c of P, and line 2c + 1 that of N.

    `coefs` gives each coefficient's column and class. `weights` are the curvature's roots (K, n), and its
    shares (n, K) if it has any. P has a row for each class and row of data. N has one for each row of data if
    there are shares, and then `n_tail` whose values are left to the caller. `sums` receives each coefficient's
    Hessian entries with the intercepts (m, K), and with itself, without and with N (2, m).
    """
    (slots, classes), (roots, shares), (cross, own_terms) = coefs, weights, sums
    starts, out_rows, out_values = out
    n_classes, n_rows = roots.shape
    size = 0
    for c in range(len(slots)):
        rows, values = line(matrix, slots[c])
        own, first, second = classes[c], 0.0, 0.0
        root = roots[own]
        for t in range(len(rows)):
            value = values[t] * root[rows[t]]
            out_rows[size], out_values[size] = own * n_rows + int(rows[t]), value
            first, second = first + value * root[rows[t]], second + value * value
            size += value != 0  # held-out rows are left out
        cross[c, own], own_terms[0, c], starts[2 * c + 1] = first, second, size
        for t in range(len(rows) if len(shares) else 0):
            value = values[t] * shares[rows[t], own]
            out_rows[size], out_values[size] = n_classes * n_rows + int(rows[t]), value
            add_multiple(-value, shares[rows[t]], cross[c], n_classes)
            second, size = second - value * value, size + (value != 0)
        for t in range(n_tail):
            out_rows[size + t] = (n_classes + (len(shares) > 0)) * n_rows + t
        size += n_tail
        own_terms[1, c], starts[2 * c + 2] = second, size


@in_order
def _gathered_dot(matrix: Compressed, start: int, stop: int, vector: Floats) -> float:
    """Four sums, as each addition waits for the last."""
    _, indices, values = matrix
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    t, end = np.uint64(start), np.uint64(stop)
    s0 = s1 = s2 = s3 = 0.0
    while t + four <= end:
        s0 += values[t] * vector[indices[t]]
        s1 += values[t + one] * vector[indices[t + one]]
        s2 += values[t + two] * vector[indices[t + two]]
        s3 += values[t + three] * vector[indices[t + three]]
        t += four
    while t < end:
        s0 += values[t] * vector[indices[t]]
        t += one
    return (s0 + s1) + (s2 + s3)


@compiled_as(_gathered_dot)
def gathered_dot(matrix: Compressed, start: int, stop: int, vector: Floats) -> Any:
    """The product of a run of stored values with a vector."""
    return matrix[2][start:stop] @ vector[matrix[1][start:stop]]


@inner
def scatter(matrix: Compressed, start: int, stop: int, factor: float, vector: Floats) -> None:
    """Add a multiple of a run of stored values to a vector."""
    _, indices, values = matrix
    for t in each(start, stop):
        vector[indices[t]] += factor * values[t]


@kernel
def times_vector(matrix: Compressed, is_by_row: bool, vector: Floats, out: Floats) -> None:
    """Add the product to `out`."""
    starts = matrix[0]
    for j in range(len(starts) - 1):
        if is_by_row:
            out[j] += gathered_dot(matrix, starts[j], starts[j + 1], vector)
        elif vector[j] != 0:
            scatter(matrix, starts[j], starts[j + 1], vector[j], out)
