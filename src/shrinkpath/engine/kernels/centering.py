"""Centring dense data. Each job comes in two loop orders, for X stored by column and by row.

Sums are taken of differences from a value of the column itself. A constant column then gives exactly 0, and a
column of timestamps keeps its digits.
"""

from shrinkpath.arrays import Floats, Indices
from shrinkpath.jit import cached_run, each, exact, summed, vector_kernel


@exact
def _minus(a: float, b: float) -> float:
    return a - b


@vector_kernel
def deviation_sums_by_column(cells: Floats, span: tuple[int, int], weights: Floats, sums: Floats) -> None:
    """For the columns in `span`, with origins in sums[0]: Σ w·d in sums[1] and Σ w·d² in sums[2]."""
    for j in range(span[0], span[1]):
        column, origin, first, second = cells[j], sums[0, j], 0.0, 0.0
        for i in each(len(weights)):
            deviation = _minus(column[i], origin)
            first += summed(weights[i] * deviation)
            second += summed(weights[i] * deviation * deviation)
        sums[1, j], sums[2, j] = first, second


@vector_kernel
def deviation_sums_by_row(cells: Floats, span: tuple[int, int], weights: Floats, sums: Floats) -> None:
    start, stop = span
    origins, first, second = sums[0][start:stop], sums[1][start:stop], sums[2][start:stop]
    for i in range(len(weights)):
        row, weight = cells[i][start:stop], weights[i]
        for j in each(stop - start):
            deviation = _minus(row[j], origins[j])
            first[j] += weight * deviation
            second[j] += weight * deviation * deviation


@vector_kernel
def center_by_column(
    cells: Floats, rows: Indices, roots: Floats, bounds: Indices, tile: Floats, means: Floats, first: int
) -> None:
    """Copy `rows` into `tile` from its column `first`, each run between `bounds` centred on its own mean.

    Values are multiplied by `roots`, the roots of the weights. The mean of run r is means[r, 0] + means[r, 1]:
    the nearest float, and what that misses.
    """
    for j in range(len(cells)):
        column = cells[j]
        for run in range(len(bounds) - 1):
            start, stop = bounds[run], bounds[run + 1]
            if start == stop:
                continue
            values, picked, root = tile[first + j][start:stop], rows[start:stop], roots[start:stop]
            count = stop - start
            if int(picked[-1] - picked[0]) == count - 1:
                adjacent = column[picked[0] :]
                for i in each(count):
                    values[i] = adjacent[i]
            else:
                for i in each(count):
                    values[i] = column[picked[i]]
            mean, rest = values[0], 0.0
            for _ in range(2):
                mean, rest, total = mean + rest, 0.0, 0.0
                for i in each(count):
                    rest += summed(root[i] * root[i] * _minus(values[i], mean))
                    total += summed(root[i] * root[i])
                rest /= total
            for i in each(count):
                values[i] = _minus(_minus(values[i], mean), rest) * root[i]
            means[run, 0, first + j], means[run, 1, first + j] = mean, rest


@vector_kernel
def center_by_row(
    cells: Floats, rows: Indices, roots: Floats, bounds: Indices, tile: Floats, means: Floats, first: int
) -> None:
    width = cells.shape[1]
    for run in range(len(bounds) - 1):
        start, stop = bounds[run], bounds[run + 1]
        if start == stop:
            continue
        mean, rest = means[run, 0][first:], means[run, 1][first:]
        total = 0.0
        for i in each(start, stop):
            total += summed(roots[i] * roots[i])
        for j in each(width):
            mean[j], rest[j] = cells[rows[start], j], 0.0
        for _ in range(2):
            for j in each(width):
                mean[j], rest[j] = mean[j] + rest[j], 0.0
            for i in range(start, stop):
                row, share = cells[rows[i]], roots[i] * roots[i] / total
                for j in each(width):
                    rest[j] += share * _minus(row[j], mean[j])
        for i in range(start, stop):
            row, values, root = cells[rows[i]], tile[i][first:], roots[i]
            for j in each(width):
                values[j] = _minus(_minus(row[j], mean[j]), rest[j]) * root


@vector_kernel
def scale_by_column(
    cells: Floats, columns: Indices, first: int, scaling: Floats, factors: Floats, out: Floats, slots: Indices
) -> None:
    """out[slot, i] = (X[first + i, column] − centre) · inverse scale · factors[i], for `scaling`'s two rows."""
    for t in range(len(columns)):
        j = columns[t]
        source, target, center, inverse = cells[j][first:], out[slots[t]], scaling[0, j], scaling[1, j]
        for i in each(len(factors)):
            target[i] = _minus(source[i], center) * inverse * factors[i]


@vector_kernel
def scale_by_row(
    cells: Floats, columns: Indices, first: int, scaling: Floats, factors: Floats, out: Floats, slots: Indices
) -> None:
    run = cached_run(16)  # whole cache lines of `out` at a time
    for start in range(0, len(factors), run):
        for t in range(len(columns)):
            j, stop = columns[t], min(start + run, len(factors))
            source, target, own = cells[first + start :], out[slots[t]][start:], factors[start:]
            center, inverse = scaling[0, j], scaling[1, j]
            for i in each(stop - start):
                target[i] = _minus(source[i, j], center) * inverse * own[i]


@vector_kernel
def scale_rows(
    cells: Floats, columns: Indices, first: int, scaling: Floats, factors: Floats, out: Floats
) -> None:
    """The same with no transposing, into out[i, t]. Here `scaling` is that of these columns alone."""
    centers, inverses = scaling[0], scaling[1]
    for i in range(len(factors)):
        source, target, factor = cells[first + i], out[i], factors[i]
        for t in each(len(columns)):
            target[t] = _minus(source[columns[t]], centers[t]) * inverses[t] * factor


@vector_kernel
def to_unit_scale(products: Floats, centers: Floats, inverses: Floats) -> None:
    """Each row holds a vector's sum, and then its products with the columns as they are stored."""
    for row in range(len(products)):
        total, own = products[row, 0], products[row][1:]
        for j in each(len(own)):
            own[j] = (own[j] - total * centers[j]) * inverses[j]
