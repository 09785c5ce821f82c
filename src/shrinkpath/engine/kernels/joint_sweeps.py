"""Symmetric sweeps with momentum, for sixteen penalties side by side. `engine.joint_sweeps` has the method.

Threads take the blocks in turn. Each multiplies its block's rows by the moves of the blocks before it as those are
finished, and then updates its own. A thread waits only for blocks that another has already taken, so any number
of them will finish.
"""

from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.kernels.penalty import ridge, update, yardstick
from shrinkpath.engine.kernels.products import WIDTH
from shrinkpath.jit import always_compiled, inner, lanes

N_LANES = 16  # penalties, which fill a cache line in single precision
BLOCK = 32  # coefficients
_RUN = 12  # blocks whose moves stay in cache
_VISITS = 2  # to a block on each way through. The second is nearly free, and settles correlated neighbours
_MOMENTUM_DELAY = 8  # Nesterov's momentum after t sweeps is t / (t + this)
# Of that, on the last sweep's own change, as in Kim and Fessler's optimized gradient method.
_OVERRELAXATION = 0.8
_RESOLUTION = 1e-5  # of the first violation: what single precision can reduce it to, at best
# Momentum and poor conditioning magnify the rounding. It shows as so many sweeps without such a gain, so far down.
_IDLE_SWEEPS, _GAIN, _FAR_DOWN = 12, 0.9, 1e-2
TAKEN, FINISHED, IS_SOLVED = 0, 8, 16  # counters, a cache line apart


class Sweeps(NamedTuple):
    """Arrays have a row for each coefficient, and a column for each penalty."""

    centers: Floats
    gradients: Floats  # at the centres
    coefs: Floats
    last: Floats  # before this sweep
    ahead: Floats  # where momentum began it
    moves: np.ndarray  # from the centres, with each two rows interleaved. From here on, in single precision
    from_earlier: np.ndarray  # the change in the gradient that is due to earlier blocks
    from_later: np.ndarray
    last_from_later: np.ndarray
    ahead_from_later: np.ndarray


class Progress(NamedTuple):
    """For each penalty."""

    lambdas: Floats
    ages: Floats  # sweeps since momentum was last dropped
    agreement: Floats  # the product of this sweep's own change with the whole step
    worst: Floats  # violation met on the way back
    first: Floats  # that of the first sweep, and negative until then
    best: Floats  # that of the last sweep to gain
    idle: Floats  # sweeps since then


@inner
def _wait_for(counters: Indices, turn: int) -> int:
    """Until so many turns are finished. Returns how many are, or -1 if there is nothing left to do."""
    while lanes.counted(counters, FINISHED) < turn and not lanes.counted(counters, IS_SOLVED):
        lanes.give_way()
    finished = lanes.counted(counters, FINISHED)
    return -1 if lanes.counted(counters, IS_SOLVED) else finished  # type: ignore[no-any-return]


@inner
def _add_run(
    gram: Floats, offsets: Indices, span: tuple[int, int], run: Any, moves: Floats, sums: Floats
) -> None:
    """A block's rows times the moves in a run of columns: its start, its length, and the way to the next run."""
    (start, count, step), width = run, 2 * N_LANES
    for row in range(span[0], span[1], lanes.TILE_ROWS):
        left, ahead = (gram, start, offsets, row), (gram, start + step, offsets, row)
        for lane in range(0, width, lanes.REGISTER_BYTES // 2):
            tile = sums, width * (row - span[0]) + lane, width
            right = moves, N_LANES * start + lane, width
            lanes.add_paired_tile(tile, left, right, (count + 1) // 2, ahead)


@inner
def _push_ahead(now: Floats, last: Floats, ahead: Floats, ages: Floats, span: tuple[int, int]) -> None:
    for c in range(span[0], span[1]):
        for k in range(N_LANES):
            value, share = now[c, k], ages[k] / (ages[k] + _MOMENTUM_DELAY)
            now[c, k] = value + share * (value - last[c, k] + _OVERRELAXATION * (value - ahead[c, k]))
            last[c, k], ahead[c, k] = value, now[c, k]


@inner
def _multiply_within(gram: Floats, start: int, count: int, moves: Floats, out: Floats) -> None:
    """A run of a row of the matrix times the block's moves, which are 0 past its end. Each sum waits for the last."""
    even_low = even_high = odd_low = odd_high = lanes.zeros()
    for j in range(0, count, 2):
        at, even, odd = N_LANES * j, start + j, start + min(j + 1, count - 1)
        even_low = lanes.add_scaled(gram, even, lanes.load(moves, at), even_low)
        even_high = lanes.add_scaled(gram, even, lanes.load(moves, at + WIDTH), even_high)
        odd_low = lanes.add_scaled(gram, odd, lanes.load(moves, at + 2 * WIDTH), odd_low)
        odd_high = lanes.add_scaled(gram, odd, lanes.load(moves, at + 3 * WIDTH), odd_high)
    for place, total in enumerate((even_low, even_high, odd_low, odd_high)):
        lanes.store(out, WIDTH * place, total)


@inner
def _update_block(
    gram: Floats,
    table: Floats,
    state: Sweeps,
    progress: Progress,
    span: tuple[int, int],
    is_back: bool,
    own: Floats,
) -> None:
    """`own` is scratch space for the block's moves in double precision, and two more rows."""
    centers, gradients, coefs, _, _, moves, from_earlier, from_later, _, _ = state
    (first, stop), lambdas, worst, within = span, progress.lambdas, progress.worst, own[BLOCK]
    for c in range(first, first + BLOCK):
        for k in range(N_LANES):
            own[c - first, k] = coefs[c, k] - centers[c, k] if c < stop else 0.0
    for visit in range(_VISITS):
        for t in range(stop - first):
            c = stop - 1 - t if is_back else first + t
            curvature = np.float64(gram[c, c])
            _multiply_within(gram, c * gram.shape[1] + first, stop - first, own, own[BLOCK:])
            for k in range(N_LANES if gram[c, c] > 0 else 0):
                gradient = (
                    gradients[c, k] + within[k] + own[BLOCK + 1, k] + from_earlier[c, k] + from_later[c, k]
                )
                within[k] = update(gradient, coefs[c, k], curvature, table, c, lambdas[k])
            for k in range(N_LANES if is_back and visit == 0 and gram[c, c] > 0 else 0):
                excess = abs(within[k] - coefs[c, k]) * (curvature + ridge(table, c, lambdas[k]))
                worst[k] = max(worst[k], excess / yardstick(table, c, lambdas[k]))
            for k in range(N_LANES if gram[c, c] > 0 else 0):
                coefs[c, k], own[c - first, k] = within[k], within[k] - centers[c, k]
    for c in range(first, stop):
        for k in range(N_LANES):
            moves[c // 2, k, c % 2] = own[c - first, k]


@inner
def _review(progress: Progress, accuracy: float) -> bool:
    """Drop the momentum where it does harm. Returns whether every penalty is solved, as far as rounding allows."""
    (_, ages, agreement, worst, first, best, idle), is_solved = progress, True
    for k in range(N_LANES):
        if first[k] < 0:
            first[k] = best[k] = worst[k]
        is_at_floor = idle[k] >= _IDLE_SWEEPS and best[k] < _FAR_DOWN * first[k]
        if not is_at_floor:
            best[k], idle[k] = (worst[k], 0.0) if worst[k] < _GAIN * best[k] else (best[k], idle[k] + 1)
            is_solved &= not worst[k] > max(accuracy, _RESOLUTION * first[k])
        ages[k] = ages[k] + 1 if agreement[k] > 0 and not is_at_floor else 0.0
        agreement[k] = worst[k] = 0.0
    return is_solved


@always_compiled
def sweep_jointly(
    gram: Floats,
    offsets: Indices,
    table: Floats,
    state: Sweeps,
    progress: Progress,
    accuracy: float,
    counters: Indices,
    last_way: int,
    scratch: tuple[np.ndarray, Floats],
) -> None:
    """Take turns up to the end of `last_way`. Odd ways go forward, and way 0 only finds `from_later`."""
    (sums, own), coefs, moves, size = scratch, state.coefs, state.moves, len(state.coefs)
    n_blocks = (size + BLOCK - 1) // BLOCK
    while True:
        turn = lanes.count_up(counters, TAKEN)
        way, place = turn // n_blocks, turn % n_blocks
        if way > last_way:
            return
        is_back, done = way % 2 == 0, 0
        first = BLOCK * (n_blocks - 1 - place if is_back else place)
        stop = min(first + BLOCK, size)
        for i in range(BLOCK):
            for k in range(2 * N_LANES):
                sums[i, k] = 0
        while True:
            finished = _wait_for(counters, turn - place + min(done + 1, place))
            if finished < 0:
                return
            if done == place:
                break
            ready = min(finished - (turn - place), done + _RUN)
            start = BLOCK * (n_blocks - ready if is_back else done)
            count, done = min(BLOCK * (ready - done), size - start), ready
            _add_run(gram, offsets, (first, stop), (start, count, -count if is_back else count), moves, sums)
        target = state.from_later if is_back else state.from_earlier
        for c in range(first, stop):
            for k in range(N_LANES):
                target[c, k] = sums[c - first, 2 * k] + sums[c - first, 2 * k + 1]
        if not is_back:
            _push_ahead(coefs, state.last, state.ahead, progress.ages, (first, stop))
            _push_ahead(
                state.from_later, state.last_from_later, state.ahead_from_later, progress.ages, (first, stop)
            )
        if way > 0:
            _update_block(gram, table, state, progress, (first, stop), is_back, own)
        for c in range(first, stop if is_back and way > 0 else first):
            for k in range(N_LANES):
                progress.agreement[k] += (coefs[c, k] - state.ahead[c, k]) * (coefs[c, k] - state.last[c, k])
        if is_back and way > 0 and first == 0 and _review(progress, accuracy):
            lanes.count_up(counters, IS_SOLVED)
        lanes.count_up(counters, FINISHED)
