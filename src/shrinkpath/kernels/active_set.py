"""The exact minimum of a penalized quadratic, by an active-set method on its Gram matrix.

On fixed signs the objective is a plain quadratic, which the Cholesky factor of the active coefficients solves
in one step. A round takes that step, stopping to drop any coefficient that reaches zero or a bound, and then
lets in the coefficients that violate optimality, each by one coordinate update.

A ridge term changes with λ, so the factor remembers the one that each row was built with. While that is near
the true one, it preconditions conjugate gradients.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask, aligned
from shrinkpath.kernels.cholesky import (
    MOST_AT_ONCE,
    SPARE_ROWS,
    backward,
    compensate,
    forward,
    remove_row,
    start_rows,
)
from shrinkpath.kernels.jit import inlined, inner, kernel
from shrinkpath.kernels.penalty import (
    L1,
    L2,
    LOWER,
    UPPER,
    Rounding,
    net_pull,
    rounding_error,
    update,
    violation,
    yardstick,
)
from shrinkpath.kernels.vectors import add_multiple, copy, dot, dots_4, subtract_4

WORK_LIMIT = 1.5e9  # multiplications in one call, so that Ctrl-C is heard
_LARGE = 48  # rows of a factor from which reading it is the main cost
_N_SCRATCH = 10
_PULL, _SYNCED, _FORCE, _LAST_COEF, _LAST_PULL, _EXCESS, _STEP, _HALF_SOLVED, _COSINES, _SINES = range(
    _N_SCRATCH
)
_N_COUNTERS = 6
_SIZE, _REFINEMENTS, _ROUNDS, _WORK, _WEAK_PIVOTS, _IS_SETTLED = range(_N_COUNTERS)


class Goal(NamedTuple):
    accuracy: float  # in units of the certificate
    rounding: Rounding
    precision: float  # the relative error of the Gram matrix's entries
    max_rounds: int  # for one penalty


class _Aim(NamedTuple):
    """What one round works to."""

    lam: float
    accuracy: float
    noise: float
    precision: float


class Factor(NamedTuple):
    """Kernels take its fields into local names once, since every mention of the whole is slow to compile."""

    lower: Floats
    order: Indices  # the coefficient of each row
    holds: Mask  # for each coefficient, whether it has a row
    ridge: Floats  # for each coefficient, the ridge term in its row
    counters: Indices
    tie_level: Floats  # one number: violations up to this have proved to be rounding in a dependent column
    scratch: Floats


def empty_factor(size: int, rank: int, lower: Floats | None = None) -> Factor:
    """For `size` coefficients. The triangle has room for `rank` of them, unless `lower` is given to hold it."""
    if lower is None:
        lower = aligned(rank + SPARE_ROWS, (rank + SPARE_ROWS + 7) // 16 * 16 + 8)
    order, counters = np.zeros(size + SPARE_ROWS, np.intp), np.zeros(_N_COUNTERS, np.intp)
    holds, ridge, scratch = np.zeros(size, bool), np.zeros(size), aligned(_N_SCRATCH, size // 8 * 8 + 8)
    return Factor(lower, order, holds, ridge, counters, np.zeros(1), scratch)


def grown(old: Factor, size: int, most_rank: int) -> Factor:
    """The same factor, for more coefficients. A new triangle has room to spare, as far as `most_rank`."""
    fits = len(old.lower) >= min(size, most_rank) + SPARE_ROWS
    new = empty_factor(size, min(size + size // 2, most_rank), old.lower if fits else None)
    for new_part, old_part in zip(new[1:5], old[1:5]):
        new_part[: len(old_part)] = old_part
    for row in range(0, 0 if fits else old.counters[_SIZE], 64):
        triangle = old.lower[row : row + 64, : row + 64]
        new.lower[row : row + len(triangle), : triangle.shape[1]] = triangle
    return new


def clear(factor: Factor) -> None:
    factor.holds.fill(False)
    factor.counters.fill(0)


@inner
def forget(factor: Factor) -> None:
    """Empty the factor, as when its matrix has changed."""
    order, counters = factor.order, factor.counters
    for row in range(counters[_SIZE]):
        factor.holds[order[row]] = False
    counters[_SIZE] = counters[_REFINEMENTS] = counters[_WEAK_PIVOTS] = 0


@inner
def _allowed(aim: _Aim, table: Floats, c: int) -> float:
    """The largest violation that is not worth acting on."""
    return max(aim.accuracy * yardstick(table, c, aim.lam), aim.noise)


@inner
def _is_active(coef: float, table: Floats, c: int) -> bool:
    return coef != 0 and table[LOWER, c] < coef < table[UPPER, c]


@inner
def _drop(factor: Factor, row: int) -> None:
    order, counters, scratch = factor.order, factor.counters, factor.scratch
    size = counters[_SIZE]
    remove_row(factor.lower, size, row, scratch[_COSINES], scratch[_SINES])
    factor.holds[order[row]] = False
    for i in range(row, size - 1):
        order[i] = order[i + 1]
    counters[_SIZE] = size - 1
    counters[_WORK] += 2 * size * size


@inner
def _sync_pulls(gram: Floats, factor: Factor, coefs: Floats) -> None:
    """Bring the pulls up to date with the coefficients, four rows of the Gram matrix at a time."""
    scratch = factor.scratch
    pulls, synced, size = scratch[_PULL], scratch[_SYNCED], len(coefs)
    waiting, a, b, c = 0, 0, 0, 0
    for d in range(size):
        if coefs[d] == synced[d]:
            continue
        if waiting < 3:
            a, b, c, waiting = b, c, d, waiting + 1
            continue
        moves = (coefs[a] - synced[a], coefs[b] - synced[b], coefs[c] - synced[c], coefs[d] - synced[d])
        subtract_4(moves, (gram[a], gram[b], gram[c], gram[d]), pulls, size)
        waiting = 0
    for _ in range(waiting):
        add_multiple(synced[c] - coefs[c], gram[c], pulls, size)
        b, c = a, b
    copy(coefs, synced, size)


@inner
def _sync_after_step(gram: Floats, factor: Factor, coefs: Floats) -> None:
    """The same, reading only the rows that the factor lacks: the step has used up the force on the others."""
    _, order, holds, ridge, counters, _, scratch = factor
    n_held = counters[_SIZE]
    pulls, synced, moves, size = scratch[_PULL], scratch[_SYNCED], scratch[_STEP], len(coefs)
    for c in range(size):
        moves[c] = coefs[c] - synced[c]
    for row in range(n_held):
        c = order[row]
        pulls[c] += ridge[c] * moves[c] - scratch[_FORCE, row]
    waiting, a, b, c = 0, 0, 0, 0
    for d in range(size):
        if holds[d]:
            continue
        if waiting < 3:
            a, b, c, waiting = b, c, d, waiting + 1
        else:
            da, db, dc, dd = dots_4((gram[a], gram[b], gram[c], gram[d]), moves, size)
            pulls[a], pulls[b], pulls[c], pulls[d] = (
                pulls[a] - da,
                pulls[b] - db,
                pulls[c] - dc,
                pulls[d] - dd,
            )
            waiting = 0
    for _ in range(waiting):
        pulls[c] -= dot(gram[c], moves, size)
        b, c = a, b
    copy(coefs, synced, size)


@inner
def _advance(factor: Factor, count: int, limit: float, table: Floats, coefs: Floats) -> tuple[int, float]:
    """Move the first `count` coefficients of the order along the step, up to `limit` or the first zero or bound.

    Returns the row that stopped the move, or -1, and the distance.
    """
    order = factor.order
    step, stopper, distance, landing = factor.scratch[_STEP], -1, limit, 0.0
    for i in range(count):
        c = order[i]
        if step[i] != 0:
            wall = table[UPPER, c] if step[i] > 0 else table[LOWER, c]
            if table[L1, c] > 0 and (coefs[c] > 0) != (step[i] > 0):
                wall = 0.0
            reach = (wall - coefs[c]) / step[i]
            if reach <= distance:
                stopper, distance, landing = i, max(reach, 0.0), wall
    for i in range(count):
        c = order[i]
        coefs[c] = min(max(coefs[c] + distance * step[i], table[LOWER, c]), table[UPPER, c])
    if stopper >= 0:
        coefs[order[stopper]] = landing
    return stopper, distance


@inlined
def _settle_dependent(factor: Factor, pivot: float, table: Floats, aim: _Aim, coefs: Floats) -> bool:
    """Move along the null vector in the step, without raising the objective, until a coefficient leaves.

    Returns false if the objective turns upward first, which shows that the new column is independent after all.
    """
    order, tie_level, scratch = factor.order, factor.tie_level, factor.scratch
    size, step, pulls = factor.counters[_SIZE], scratch[_STEP], scratch[_PULL]
    slope, length = 0.0, 0.0
    for i in range(size + 1):
        c = order[i]
        slope += step[i] * net_pull(pulls[c], coefs[c], table, c, aim.lam)
        length += abs(step[i])
    new = order[size]
    is_tie = abs(slope) <= max(aim.noise * length, _allowed(aim, table, new))
    if abs(slope) <= aim.noise * length:  # or the column would enter again at once, round after round
        tie_level[0] = max(tie_level[0], 2 * abs(slope))
    direction = math.copysign(1.0, coefs[new] if is_tie else slope)
    for i in range(size + 1):
        step[i] *= direction
    stopper, _ = _advance(factor, size + 1, abs(coefs[new]) if is_tie else abs(slope) / pivot, table, coefs)
    if 0 <= stopper < size:
        _drop(factor, stopper)
    return is_tie or stopper >= 0


@inlined
def _append(gram: Floats, factor: Factor, count: int, table: Floats, aim: _Aim, coefs: Floats) -> None:
    """Give rows to the `count` coefficients queued in the order, as far as the first that depends on the others."""
    order, ridge, counters = factor.order, factor.ridge, factor.counters
    lower, step = factor.lower, factor.scratch[_STEP]
    first = counters[_SIZE]
    done = start_rows(gram, lower, order, first, count)
    counters[_WORK] += first * first
    for size in range(first, first + count):
        c, row = order[size], lower[size]
        forward(lower, row, done, size)
        ridge[c] = aim.lam * table[L2, c]
        diagonal = gram[c, c] + ridge[c]
        pivot, is_full = diagonal - dot(row, row, size), size + SPARE_ROWS >= len(lower)
        if pivot < max(1e-7, 100 * aim.precision) * diagonal or is_full:
            counters[_WEAK_PIVOTS] += 1
            copy(row, step, size)
            backward(lower, step, size)
            step[size], pivot_error = -1.0, 0.0
            for i in range(size + 1):
                pivot_error += aim.precision * step[i] ** 2 * gram[order[i], order[i]]
            if pivot <= pivot_error or is_full:
                # A negative pivot shows that the matrix, and so the pulls, are less exact than was thought.
                noise = aim.noise * (1 + 8 * max(-pivot, 0.0) / pivot_error)
                pivot, wary = max(pivot, pivot_error), _Aim(aim.lam, aim.accuracy, noise, aim.precision)
                is_settled = _settle_dependent(factor, pivot, table, wary, coefs)
                _sync_pulls(gram, factor, coefs)
                if is_settled:
                    return
                if is_full:
                    coefs[c] = 0.0
                    return
        row[size] = math.sqrt(pivot)
        factor.holds[c], counters[_SIZE] = True, size + 1


@inlined
def _match_active(gram: Floats, factor: Factor, table: Floats, aim: _Aim, coefs: Floats) -> None:
    """Make the factor's rows those of the active coefficients."""
    order, counters = factor.order, factor.counters
    for row in range(counters[_SIZE] - 1, -1, -1):
        if not _is_active(coefs[order[row]], table, order[row]):
            _drop(factor, row)
    start = 0
    while start < len(coefs):
        size, count = counters[_SIZE], 0
        for c in range(start, len(coefs)):
            if not factor.holds[c] and _is_active(coefs[c], table, c):
                if gram[c, c] + aim.lam * table[L2, c] <= 0:
                    continue
                order[size + count] = c
                count += 1
                if count == min(MOST_AT_ONCE, (len(factor.lower) - size) // 4 * 4):
                    break
        if count == 0:
            return
        start = order[size]  # each visit gives this one a row, or sends some coefficient to zero or a bound
        _append(gram, factor, count, table, aim, coefs)


@inlined
def _find_force(factor: Factor, table: Floats, aim: _Aim, share: float, coefs: Floats) -> None:
    """The right side of the step. For a stale factor it is adjusted until `share` of the error is left."""
    _, order, _, ridge, counters, _, scratch = factor
    size, pulls, force, excess = counters[_SIZE], scratch[_PULL], scratch[_FORCE], scratch[_EXCESS]
    least = math.inf
    for row in range(size):
        c = order[row]
        force[row], excess[row] = (
            net_pull(pulls[c], coefs[c], table, c, aim.lam),
            ridge[c] - aim.lam * table[L2, c],
        )
        least = min(least, _allowed(aim, table, c))
    if share < 1:
        goal = max(share * math.sqrt(dot(force, force, size)), least * math.sqrt(size) / 2)
        counters[_REFINEMENTS] += compensate(factor.lower, size, excess, force, goal, scratch[_STEP:])


@inlined
def _step_on_signs(factor: Factor, table: Floats, coefs: Floats) -> None:
    lower, scratch, size = factor.lower, factor.scratch, factor.counters[_SIZE]
    step, half_solved, force = scratch[_STEP], scratch[_HALF_SOLVED], scratch[_FORCE]
    start, remaining = np.intp(0), 1.0
    while True:
        copy(force[start:], half_solved[start:], size - start)
        forward(lower, half_solved, start, size)
        copy(half_solved, step, size)
        backward(lower, step, size)
        stopper, distance = _advance(factor, size, remaining, table, coefs)
        if stopper < 0:
            return
        # What is left of the force is a multiple of it, so the rows above the dropped one stay solved.
        _drop(factor, stopper)
        size, start, remaining = size - 1, stopper, remaining - distance
        for i in range(stopper, size):
            force[i] = force[i + 1]


@inner
def _is_stale(factor: Factor, table: Floats, lam: float) -> bool:
    """Whether the factor's ridge terms are out of date. It is emptied if a new one is needed or cheaper."""
    order, ridge, counters = factor.order, factor.ridge, factor.counters
    size, is_stale, is_unsafe = counters[_SIZE], False, False
    for i in range(size):
        c = order[i]
        is_stale |= ridge[c] != lam * table[L2, c]
        is_unsafe |= 5 * ridge[c] < lam * table[L2, c] or ridge[c] > 10 * lam * table[L2, c]
    if is_stale and (is_unsafe or 8 * (counters[_REFINEMENTS] + 8) > size):
        forget(factor)
        return False
    return is_stale


@inner
def _sweep(gram: Floats, factor: Factor, table: Floats, aim: _Aim, coefs: Floats, skipped: Mask) -> int:
    """Update each coefficient that violates optimality, bar any marked in `skipped`. Returns how many."""
    scratch = factor.scratch
    pulls, synced, count = scratch[_PULL], scratch[_SYNCED], 0
    for c in range(len(coefs)):
        if (len(skipped) and skipped[c]) or gram[c, c] + aim.lam * table[L2, c] <= 0:
            continue
        if violation(pulls[c], coefs[c], table, c, aim.lam) > max(
            _allowed(aim, table, c), factor.tie_level[0]
        ):
            coefs[c] = update(pulls[c], coefs[c], gram[c, c], table, c, aim.lam)
            add_multiple(synced[c] - coefs[c], gram[c], pulls, len(coefs))
            synced[c], count = coefs[c], count + 1
    factor.counters[_WORK] += count * len(coefs)
    return count


@inlined
def _round(gram: Floats, factor: Factor, table: Floats, aim: _Aim, coefs: Floats) -> bool:
    """One round. Returns whether the coefficients are optimal, or as near as the factor can bring them."""
    holds, counters = factor.holds, factor.counters
    lam, noise = aim.lam, aim.noise
    pulls = factor.scratch[_PULL]
    is_stale = _is_stale(factor, table, lam)
    if is_stale:  # each further digit costs a solve
        aim = _Aim(lam, max(aim.accuracy, min(1e3 * aim.accuracy, 1e-9)), noise, aim.precision)
    _match_active(gram, factor, table, aim, coefs)
    _sync_pulls(gram, factor, coefs)
    _find_force(factor, table, aim, 1.0 if not is_stale else 0.0 if counters[_IS_SETTLED] else 0.2, coefs)
    _step_on_signs(factor, table, coefs)
    if counters[_SIZE] > max(_LARGE, len(coefs) // 2) and not counters[_WEAK_PIVOTS]:
        _sync_after_step(gram, factor, coefs)
    for c in range(len(coefs)):
        if (
            coefs[c] != 0
            and abs(coefs[c]) * (gram[c, c] + lam * table[L2, c]) < noise * 0.1
            and table[L1, c] > 0
        ):
            coefs[c] = 0.0  # rounding residue
    _sync_pulls(gram, factor, coefs)
    counters[_WORK] += 2 * counters[_SIZE] * len(coefs)

    is_rough = False
    for c in range(len(coefs)):
        is_rough |= holds[c] and violation(pulls[c], coefs[c], table, c, lam) > _allowed(aim, table, c)
    n_entered = _sweep(gram, factor, table, aim, coefs, holds)
    # After a rush of entries many would leave again, and sweeps sort them out more cheaply than the factor.
    for _ in range(6 if n_entered > max(16, counters[_SIZE] // 4) else 0):
        _sweep(gram, factor, table, aim, coefs, holds[:0])
    counters[_IS_SETTLED] = is_rough and not n_entered
    if n_entered or not is_rough:
        return n_entered == 0
    counters[_REFINEMENTS] += 1
    return not is_stale and counters[_ROUNDS] > 12


@inner
def _anticipate(gram: Floats, factor: Factor, table: Floats, lam: float, ahead: float, coefs: Floats) -> None:
    """Drop and enter the coefficients that would, if each went on by `ahead` times its last move."""
    scratch = factor.scratch
    pulls, last_pulls, last_coefs = scratch[_PULL], scratch[_LAST_PULL], scratch[_LAST_COEF]
    for c in range(len(coefs)):
        coef, pull = coefs[c], pulls[c]
        if ahead > 0 and table[L1, c] > 0 and gram[c, c] > 0:
            if coef == 0:
                coefs[c] = update(pull + ahead * (pull - last_pulls[c]), 0.0, gram[c, c], table, c, lam)
            elif coef * (coef + ahead * (coef - last_coefs[c])) < 0:
                coefs[c] = 0.0
        last_coefs[c], last_pulls[c] = coef, pull


@kernel
def descend(
    gram: Floats,
    factor: Factor,
    table: Floats,
    lambdas: Floats,
    model: tuple[Floats, Floats],
    coefs: Floats,
    first: int,
    is_chain: bool,
    goal: Goal,
) -> int:
    """Minimize for each λ from row `first`, starting at and overwriting `coefs`. Returns the next row to do.

    `model` gives a point and the pulls there, for each row or for all. In a chain, every row starts from the
    row before.
    """
    scratch = factor.scratch
    centers, center_pulls = model
    size, counters = coefs.shape[1], factor.counters
    counters[_WORK] = 0
    for row in range(first, len(lambdas)):
        if row == first or len(centers) > 1:
            copy(centers[row % len(centers)], scratch[_SYNCED], size)
            copy(center_pulls[row % len(centers)], scratch[_PULL], size)
            _sync_pulls(gram, factor, coefs[row])
        if is_chain and len(centers) == 1:
            ahead = lambdas[row] / lambdas[row - 1] if row > first and counters[_SIZE] > _LARGE else 0.0
            _anticipate(gram, factor, table, lambdas[row], ahead, coefs[row])
        while counters[_ROUNDS] < goal.max_rounds:
            if counters[_WORK] > WORK_LIMIT:
                return row
            counters[_ROUNDS] += 1
            noise = rounding_error(coefs[row], goal.rounding) / 8
            if _round(
                gram, factor, table, _Aim(lambdas[row], goal.accuracy, noise, goal.precision), coefs[row]
            ):
                break
        counters[_ROUNDS], factor.tie_level[0] = 0, 0.0
        if is_chain and row + 1 < len(lambdas):
            copy(coefs[row], coefs[row + 1], size)
    return len(lambdas)
