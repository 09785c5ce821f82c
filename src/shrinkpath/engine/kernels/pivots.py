"""Following the solution of a piecewise quadratic loss exactly, from one event to the next.

While the same coefficients are active and the same rows are in the loss's band, the solution moves in a straight
line as the penalty falls (Rosset and Zhu, 2007). The line ends when a coefficient enters or leaves, or a row crosses
an edge of the band. Each such event changes the Hessian by rank one, so its inverse is kept and updated.

Every line is aimed at the wanted penalty from the gradient as it really is, so rounding in the inverse costs a
further step and does not build up. The Hessian has a slight ridge added. Where it is singular, that makes the line
run almost wholly along the flat direction, as a step of the simplex method does.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.kernels.penalty import FLOOR, L1, L2, LOWER, UPPER, YARDSTICK
from shrinkpath.engine.kernels.vectors import add_4, add_multiple, copy, dot, dots_4
from shrinkpath.jit import each, inner, kernel, select

NEVER = 1e100  # the threshold of a coefficient that cannot enter, since it is active or held at 0
_TINY = 1e-150  # a distance of 0, by which it is safe to divide
_SAME = 1e-11  # within which two columns are copies
_MOST_POLISHES = 6  # whole steps that still leave a violation, after which the inverse is to blame
ARRIVED, PAUSED, LOST = range(3)

# The rows of `Track.by_row`. Each row's error lies between two limits, at which its curvature next changes.
ERROR, BELOW, ABOVE, CURVATURE, BAND_CURVATURE, _SHIFT, _WEIGHTED, _ROW_RATE = range(8)
# The rows of `Track.by_coef`. A zero coefficient's threshold moves with each step, and ends at its `GOAL`.
COEF, GRADIENT, SIGN, THRESHOLD, GOAL, L1_TERM, RIDGE_TERM, SLACK, _CHANGE, _RATE, _STEP, _SIDE, _SOLVED = (
    range(13)
)
N_BY_ROW, N_BY_COEF = 8, 13


class Track(NamedTuple):
    columns: Floats  # (coefficients, n)
    by_row: Floats
    by_coef: Floats
    inverse: Floats  # of the Hessian in the active coefficients, in their `order`
    order: Indices
    counts: Indices  # of active coefficients; of events since the inverse was made, and of penalties begun
    edges: tuple[float, float]  # of the band
    least_curvature: float  # the slight ridge


@inner
def _times(matrix: Floats, n_rows: int, vector: Floats, length: int, out: Floats) -> None:
    for r in range(0, n_rows - 3, 4):
        rows = matrix[r], matrix[r + 1], matrix[r + 2], matrix[r + 3]
        out[r], out[r + 1], out[r + 2], out[r + 3] = dots_4(rows, vector, length)
    for r in range(n_rows - n_rows % 4, n_rows):
        out[r] = dot(matrix[r], vector, length)


@inner
def _add_outer(inverse: Floats, size: int, factor: float, vector: Floats) -> None:
    for r in range(size):
        add_multiple(factor * vector[r], vector, inverse[r], size)


@inner
def _aim(track: Track) -> bool:
    """Find the step that would reach the solution if no event came first. Returns whether none is needed."""
    columns, by_row, by_coef, inverse, order, counts, _, _ = track
    size, n, side, step, shift = counts[0], columns.shape[1], by_coef[_SIDE], by_coef[_STEP], by_row[_SHIFT]
    is_solved = True
    for a in range(size):
        c = order[a]
        penalty = by_coef[SIGN, c] * by_coef[L1_TERM, c] + by_coef[RIDGE_TERM, c] * by_coef[COEF, c]
        side[a] = -(by_coef[GRADIENT, c] + penalty)
        is_solved &= abs(side[a]) <= by_coef[SLACK, c]
    _times(inverse, size, side, size, step)
    for i in each(n):
        shift[i] = 0.0
    for a in range(0, size - 3, 4):
        rows = columns[order[a]], columns[order[a + 1]], columns[order[a + 2]], columns[order[a + 3]]
        add_4((step[a], step[a + 1], step[a + 2], step[a + 3]), rows, shift, n)
    for a in range(size - size % 4, size):
        add_multiple(step[a], columns[order[a]], shift, n)
    weighted, curvatures = by_row[_WEIGHTED], by_row[CURVATURE]
    for i in each(n):
        weighted[i] = curvatures[i] * shift[i]
    _times(columns, len(columns), weighted, n, by_coef[_CHANGE])
    return is_solved


@inner
def _rate_events(track: Track) -> None:
    """For each row and coefficient, one over the share of the step at which its event would come."""
    _, by_row, by_coef, _, order, counts, _, _ = track
    errors = by_row[ERROR]
    below = by_row[BELOW]
    above = by_row[ABOVE]
    shift = by_row[_SHIFT]
    rates = by_row[_ROW_RATE]
    for i in each(len(errors)):
        room = select(shift[i] > 0, errors[i] - below[i], above[i] - errors[i])
        rates[i] = abs(shift[i]) / select(room > _TINY, room, _TINY)
    gradient, change, rates = by_coef[GRADIENT], by_coef[_CHANGE], by_coef[_RATE]
    thresholds, goals, slack = by_coef[THRESHOLD], by_coef[GOAL], by_coef[SLACK]
    for c in each(len(rates)):
        end = gradient[c] + change[c]
        room = thresholds[c] + slack[c] - select(end > 0, gradient[c], -gradient[c])
        rates[c] = 1 + (abs(end) - goals[c] - slack[c]) / select(room > _TINY, room, _TINY)
    for a in range(counts[0]):
        c = order[a]
        rates[c] = -by_coef[SIGN, c] * by_coef[_STEP, a] / max(abs(by_coef[COEF, c]), _TINY)


@inner
def _advance(track: Track, share: float) -> None:
    _, by_row, by_coef, _, order, counts, _, _ = track
    add_multiple(-share, by_row[_SHIFT], by_row[ERROR], by_row.shape[1])
    add_multiple(share, by_coef[_CHANGE], by_coef[GRADIENT], by_coef.shape[1])
    thresholds, goals = by_coef[THRESHOLD], by_coef[GOAL]
    for c in each(len(goals)):
        thresholds[c] += share * (goals[c] - thresholds[c])
    for a in range(counts[0]):
        by_coef[COEF, order[a]] += share * by_coef[_STEP, a]


@inner
def _cross(track: Track, i: int) -> None:
    """Take row i into the band, or out of it."""
    columns, by_row, by_coef, inverse, order, counts, (low, high), least = track
    size, row, solved, curvature = counts[0], by_coef[_SIDE], by_coef[_SOLVED], by_row[BAND_CURVATURE, i]
    for a in range(size):
        row[a] = columns[order[a], i]
    _times(inverse, size, row, size, solved)
    leverage = curvature * dot(row, solved, size)
    if by_row[CURVATURE, i] == 0:
        by_row[BELOW, i], by_row[ABOVE, i], by_row[CURVATURE, i] = low, high, curvature
        _add_outer(inverse, size, -curvature / (1 + leverage), solved)
    else:
        by_row[BELOW, i], by_row[ABOVE, i] = (-math.inf, low) if by_row[_SHIFT, i] > 0 else (high, math.inf)
        by_row[CURVATURE, i], floor = 0.0, least / (least + curvature * dot(row, row, size))
        _add_outer(inverse, size, curvature / max(1 - leverage, floor), solved)


@inner
def _is_spare_copy(track: Track, c: int) -> bool:
    """Whether it would only share a slope with an active column that is no dearer. Copies have the same gradient."""
    columns, _, by_coef, _, order, counts, _, _ = track
    own, n, size = columns[c], columns.shape[1], abs(by_coef[GRADIENT, c])
    for a in range(counts[0] if by_coef[RIDGE_TERM, c] == 0 else 0):
        other = order[a]
        if (
            abs(abs(by_coef[GRADIENT, other]) - size) <= _SAME * size
            and by_coef[L1_TERM, other] <= by_coef[L1_TERM, c]
        ):
            lengths = dot(own, own, n) * dot(columns[other], columns[other], n)
            if dot(own, columns[other], n) ** 2 >= (1 - _SAME) * lengths:
                return True
    return False


@inner
def _enter(track: Track, c: int) -> None:
    columns, by_row, by_coef, inverse, order, counts, _, least = track
    size = counts[0]
    n = columns.shape[1]
    column = columns[c]
    products = by_coef[_SIDE]
    solved = by_coef[_SOLVED]
    weighted, curvatures = by_row[_WEIGHTED], by_row[CURVATURE]
    for i in each(n):
        weighted[i] = curvatures[i] * column[i]
    for a in range(size):
        products[a] = dot(columns[order[a]], weighted, n)
    _times(inverse, size, products, size, solved)
    pivot = max(dot(column, weighted, n) - dot(products, solved, size), 0.0) + by_coef[RIDGE_TERM, c] + least
    _add_outer(inverse, size, 1 / pivot, solved)
    for a in range(size):
        inverse[a, size] = inverse[size, a] = -solved[a] / pivot
    inverse[size, size], order[size], counts[0] = 1 / pivot, c, size + 1
    by_coef[SIGN, c] = -1.0 if by_coef[GRADIENT, c] + by_coef[_CHANGE, c] > 0 else 1.0
    by_coef[THRESHOLD, c] = by_coef[GOAL, c] = NEVER


@inner
def _leave(track: Track, c: int) -> None:
    """The last active coefficient takes its place."""
    _, _, by_coef, inverse, order, counts, _, _ = track
    last, place, own = counts[0] - 1, 0, by_coef[_SOLVED]
    while order[place] != c:
        place += 1
    copy(inverse[place], own, last + 1)
    _add_outer(inverse, last + 1, -1 / own[place], own)
    copy(inverse[last], own, last + 1)
    own[place] = own[last]
    for a in range(last):
        inverse[a, place] = inverse[place, a] = own[a]
    order[place], counts[0] = order[last], last
    by_coef[COEF, c] = by_coef[SIGN, c] = 0.0
    by_coef[THRESHOLD, c], by_coef[GOAL, c] = abs(by_coef[GRADIENT, c]), by_coef[L1_TERM, c]


@inner
def _set_penalty(track: Track, table: Floats, lam: float, last: float, accuracy: float) -> None:
    """`last` is the penalty at which the present point is the solution, or would be with fewer columns."""
    by_coef = track.by_coef
    for c in each(by_coef.shape[1]):
        l1, size = table[L1, c], abs(by_coef[GRADIENT, c])
        by_coef[L1_TERM, c], by_coef[RIDGE_TERM, c] = lam * l1, lam * table[L2, c]
        unit = lam * table[YARDSTICK, c]
        by_coef[SLACK, c] = accuracy * select(unit > table[FLOOR, c], unit, table[FLOOR, c])
        is_shut = (l1 == 0) | (by_coef[SIGN, c] != 0) | (table[LOWER, c] == table[UPPER, c])
        by_coef[THRESHOLD, c] = select(is_shut, NEVER, select(size > last * l1, size, last * l1))
        by_coef[GOAL, c] = select(is_shut, NEVER, lam * l1)


@inner
def _follow(track: Track, most_events: int) -> int:
    """Move toward the solution, until so many events have passed since the inverse was made."""
    row_rates, rates, n_whole_steps = track.by_row[_ROW_RATE], track.by_coef[_RATE], 0
    while track.counts[1] < most_events:
        if _aim(track) and n_whole_steps:
            return ARRIVED
        _rate_events(track)
        i, c = int(np.argmax(row_rates)), int(np.argmax(rates))
        rate = max(row_rates[i], rates[c])
        if not math.isfinite(rate) or n_whole_steps > _MOST_POLISHES:
            return LOST
        _advance(track, 1 / max(rate, 1.0))
        if rate <= 1:
            n_whole_steps += 1
            continue
        if row_rates[i] > rates[c]:
            _cross(track, i)
        elif track.by_coef[SIGN, c] != 0:
            _leave(track, c)
        elif _is_spare_copy(track, c):
            track.by_coef[THRESHOLD, c] = track.by_coef[GOAL, c] = NEVER
        else:
            _enter(track, c)
        track.counts[1] += 1
        n_whole_steps = 0
    return PAUSED


@kernel
def follow(
    track: Track, table: Floats, lambdas: Floats, first: int, accuracy: float, most_events: int, out: Floats
) -> tuple[int, int]:
    """Solve `lambdas` from place `first`, into `out`. Returns the place reached, and how the work there ended."""
    for place in range(first, len(lambdas)):
        if track.counts[2] < place:
            _set_penalty(track, table, lambdas[place], lambdas[place - 1], accuracy)
            track.counts[2] = place
        outcome = _follow(track, most_events)
        if outcome != ARRIVED:
            return place, outcome
        copy(track.by_coef[COEF], out[place], out.shape[1])
    return len(lambdas), ARRIVED
