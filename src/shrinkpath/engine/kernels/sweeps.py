"""Coordinate descent on a penalized quadratic, for when a factor is too large or the penalty is no elastic net.

One sweep serves four forms of Hessian H. Each keeps an `image` of the move so far, as the lasso's usual
algorithm keeps its residuals, from which it can tell the change in any entry of the gradient. Anderson
extrapolation follows every other sweep, and is kept only where the objective falls.
"""

from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.kernels.group_updates import stays_zero, update_group, update_single
from shrinkpath.engine.kernels.groups import WITHIN, Groups, are_single, is_nonzero, members
from shrinkpath.engine.kernels.penalty import Terms, clip, has_kink, is_inside, ridge, update, yardstick
from shrinkpath.engine.kernels.sparse import Compressed, gathered_dot, scatter
from shrinkpath.engine.kernels.terms import AnyTerms, rise
from shrinkpath.engine.kernels.vectors import add_multiple, add_weighted, copy, dot, solve_small, weighted_dot
from shrinkpath.families.risk_kernels import couple
from shrinkpath.jit import by_type, each, inner, kernel, summed, vector_kernel

_LINE = 8  # entries in a cache line
_STRIP = 1024  # entries of a state that are mixed while they are in cache
_DEPTH = 5  # sweeps that an extrapolation draws on
_ENTRY_SHARE = 0.1  # of the allowed violation, below which a coefficient is left at zero


class GramForm(NamedTuple):
    """H = gram ⊗ I, with `copies` independent responses. The image is H·move, response by response."""

    gram: Floats
    copies: int


class DenseForm(NamedTuple):
    """H = PᵀP − NᵀN. A coefficient's column of P is its column of data times its class's `roots`, placed in
    that class. In N it is times its class's `shares`, which may be empty. The image is P·move, then N·move.
    """

    columns: Floats
    slots: Indices
    classes: Indices
    roots: Floats
    shares: Floats


class CompactForm(NamedTuple):
    """H = PᵀP, with P's columns written out in single precision. That pays where many sweeps will read them."""

    columns: np.ndarray


class SparseForm(NamedTuple):
    """H = PᵀP − NᵀN, as `sparse.signed_factors` writes it. The image is P·move, and from `split` on N·move."""

    factors: Compressed
    split: int


@inner
def _signed_square(image: Floats, split: int) -> float:
    negative = image[split:]
    return dot(image, image, split) - dot(negative, negative, len(negative))


@inner
def _gram_entry(form: GramForm, c: int, image: Floats) -> float:
    return image[c % form.copies * (len(image) // form.copies) + c // form.copies]


def _gram_move(form: GramForm, c: int, change: float, image: Floats) -> None:
    size = len(image) // form.copies
    add_multiple(change, form.gram[c // form.copies], image[c % form.copies * size :], size)


def _gram_square(form: GramForm, coefs: Floats, center: Floats, image: Floats) -> float:
    total = 0.0
    for c in range(len(coefs)):
        total += (coefs[c] - center[c]) * _gram_entry(form, c, image)
    return total


def _dense_entry(form: DenseForm, c: int, image: Floats) -> float:
    columns, slots, classes, roots, shares = form
    column, own, size = columns[slots[c]], classes[c], columns.shape[1]
    total = weighted_dot(column, roots[own], image[own * size :])
    return total - weighted_dot(column, shares[own], image[roots.size :]) if len(shares) else total


def _dense_move(form: DenseForm, c: int, change: float, image: Floats) -> None:
    columns, slots, classes, roots, shares = form
    column, own, size = columns[slots[c]], classes[c], columns.shape[1]
    add_weighted(change, column, roots[own], image[own * size :])
    if len(shares):
        add_weighted(change, column, shares[own], image[roots.size :])


def _dense_square(form: DenseForm, coefs: Floats, center: Floats, image: Floats) -> float:
    return _signed_square(image, form.roots.size)


def _compact_entry(form: CompactForm, c: int, image: Floats) -> float:
    return dot(form.columns[c], image, form.columns.shape[1])


def _compact_move(form: CompactForm, c: int, change: float, image: Floats) -> None:
    add_multiple(change, form.columns[c], image, form.columns.shape[1])


def _compact_square(form: CompactForm, coefs: Floats, center: Floats, image: Floats) -> float:
    return dot(image, image, len(image))


def _sparse_entry(form: SparseForm, c: int, image: Floats) -> float:
    factors = form.factors
    start, middle, end = factors[0][2 * c], factors[0][2 * c + 1], factors[0][2 * c + 2]
    return gathered_dot(factors, start, middle, image) - gathered_dot(factors, middle, end, image)


def _sparse_move(form: SparseForm, c: int, change: float, image: Floats) -> None:
    starts = form.factors[0]
    scatter(form.factors, starts[2 * c], starts[2 * c + 2], change, image)


def _sparse_square(form: SparseForm, coefs: Floats, center: Floats, image: Floats) -> float:
    return _signed_square(image, form.split)


# Entry c of H·move; adding a change of coefficient c to the image; and moveᵀ·H·move.
_entry = by_type(
    {GramForm: _gram_entry, DenseForm: _dense_entry, CompactForm: _compact_entry, SparseForm: _sparse_entry}
)
_move = by_type(
    {GramForm: _gram_move, DenseForm: _dense_move, CompactForm: _compact_move, SparseForm: _sparse_move}
)
_square = by_type(
    {
        GramForm: _gram_square,
        DenseForm: _dense_square,
        CompactForm: _compact_square,
        SparseForm: _sparse_square,
    }
)


class Operator(NamedTuple):
    """A form, less the coupling between rows that a family may have. The image then ends with one more part.

    A sweep holds that coupling still, which bounds the objective from above, and `_recouple` catches up.
    """

    form: Any
    image_size: int  # of the form's part, which begins with the rows
    coupling: tuple[Any, Floats, Floats]  # as `couple` takes it, on those rows
    n_coupled: int  # the number of rows, or 0


@inner
def _recouple(operator: Operator, image: Floats, nodes: Floats) -> None:
    """Move the coupling's share of the rows' image into the last part, and so out of every entry."""
    count, coupled = operator.n_coupled, image[operator.image_size :]
    if count:
        add_multiple(1.0, coupled, image, count)
        couple(operator.coupling, image[:count], nodes)
        for i in each(count):
            image[i], coupled[i] = image[i] - nodes[i], nodes[i]
        for i in each(count, operator.image_size):  # a form's centring is part of the coupling
            image[i] = 0.0


class Subproblem(NamedTuple):
    center: Floats
    gradient: Floats  # at the centre
    curvatures: Floats  # the Hessian's diagonal; for a group, that of its block on its axes
    terms: AnyTerms
    lam: float
    accuracy: float  # in units of the certificate
    noise: float  # the rounding error of the gradient
    axes: Any = ()  # of `Groups`


def _sweep_coefs(
    terms: Terms, form: Any, problem: Subproblem, visits: Indices, coefs: Floats, image: Floats, work: Floats
) -> float:
    _, gradient, curvatures, _, lam, accuracy, noise, _ = problem
    table, worst = terms.table, 0.0
    for c in visits:
        allowed = max(accuracy * yardstick(table, c, lam), noise, 1e-300)
        new = update(gradient[c] + _entry(form, c, image), coefs[c], curvatures[c], table, c, lam)
        excess = abs(new - coefs[c]) * (curvatures[c] + ridge(table, c, lam))
        if coefs[c] != 0 or excess > _ENTRY_SHARE * allowed:
            _move(form, c, new - coefs[c], image)
            coefs[c] = new
        worst = max(worst, excess / allowed)
    return worst


def _sweep_groups(
    terms: Groups, form: Any, problem: Subproblem, visits: Indices, coefs: Floats, image: Floats, work: Floats
) -> float:
    _, gradient, curvatures, _, lam, accuracy, noise, axes = problem
    table, block, worst = terms.table, work[2], 0.0
    for g in visits:
        places = members(terms, g)
        first = places[0]
        for c in places:
            block[c] = gradient[c] + _entry(form, c, image)
        if stays_zero(terms, g, block, coefs, lam):
            continue
        allowed = max(accuracy * yardstick(table, first, lam), noise, 1e-300)
        if len(places) == 1:
            new = update_single(terms, first, block[first], coefs[first], curvatures[first], lam)
            excess = abs(new - coefs[first]) * (curvatures[first] + ridge(table, first, lam))
            if new != coefs[first] and not is_inside(new, table, first):  # a bound has hidden the violation
                excess = max(excess, abs(block[first]))
            block[first] = new
        else:
            excess = update_group(terms, g, axes, block, coefs, curvatures, lam, work)
        if excess > _ENTRY_SHARE * allowed or (excess > 0 and block[first] == 0 != coefs[first]):
            for c in places:
                if block[c] != coefs[c]:
                    _move(form, c, block[c] - coefs[c], image)
                    coefs[c] = block[c]
        worst = max(worst, excess / allowed)
    return worst


@inner
def _list_singles(
    table: Floats, problem: Subproblem, coefs: Floats, only_active: bool, visits: Indices
) -> int:
    count = 0
    for c in range(len(coefs)):
        visits[count] = c
        is_wanted = coefs[c] != 0 or not only_active
        count += is_wanted and problem.curvatures[c] + ridge(table, c, problem.lam) > 0
    return count


def _list_coefs(terms: Terms, problem: Subproblem, coefs: Floats, only_active: bool, visits: Indices) -> int:
    return _list_singles(terms.table, problem, coefs, only_active, visits)


def _list_groups(
    terms: Groups, problem: Subproblem, coefs: Floats, only_active: bool, visits: Indices
) -> int:
    count = 0
    if are_single(terms):
        return _list_singles(terms.table, problem, coefs, only_active, visits)
    for g in range(len(terms.starts) - 1):
        c, visits[count] = terms.order[terms.starts[g]], g
        can_move = problem.curvatures[c] + ridge(terms.table, c, problem.lam) > 0
        count += can_move and (not only_active or is_nonzero(terms, g, coefs))
    return count


def _coef_stops(terms: Terms, c: int, last: float) -> bool:
    return has_kink(terms.table, c)


def _member_stops(terms: Groups, c: int, last: float) -> bool:
    return has_kink(terms.table, c) & (are_single(terms) | (last == 0) | (terms.table[WITHIN, c] > 0))


# Update each group in `visits`, and return the worst violation met, over what is allowed.
_sweep = by_type({Terms: _sweep_coefs, Groups: _sweep_groups})
_list_visits = by_type({Terms: _list_coefs, Groups: _list_groups})
_stops_at_zero = by_type({Terms: _coef_stops, Groups: _member_stops})  # when it is extrapolated from `last`


@inner
def _objective(operator: Operator, problem: Subproblem, state: Floats) -> float:
    """Relative to the centre, so that a small gain is not lost in the rounding of a large sum."""
    center, gradient, size = problem.center, problem.gradient, len(problem.center)
    coefs = state[:size]
    image = state[size:][: operator.image_size]
    coupled = state[size + operator.image_size :]
    total = problem.lam * rise(center, coefs, problem.terms, problem.lam)[0]
    for c in each(size):
        total += summed(gradient[c] * (coefs[c] - center[c]))
    return total + (_square(operator.form, coefs, center, image) + dot(image, coupled, len(coupled))) / 2


@inner
def _extrapolate(
    operator: Operator, problem: Subproblem, weights: Floats, states: Floats, latest: int
) -> None:
    """Mix past states into the last row of `states`, keeping the signs and active bounds of the latest."""
    size, table = len(problem.center), problem.terms.table
    mixed, current, total = states[_DEPTH], states[latest], 0.0
    for weight in weights:
        total += weight
    for start in range(0, len(mixed), _STRIP):
        target, present = mixed[start : start + _STRIP], current[start : start + _STRIP]
        copy(present, target, len(target))
        for i in range(len(weights)):
            past, share = states[i][start:], weights[i] / total
            for t in each(len(target) if i != latest else 0):
                target[t] += share * (past[t] - present[t])  # what has not moved stays exactly in place
    coefs, image = mixed[:size], mixed[size:]
    for c in range(size):
        coef, last = coefs[c], current[c]
        if coef == last:
            continue
        has_crossed = (coef * last <= 0) & _stops_at_zero(problem.terms, c, last)
        kept = last if not is_inside(last, table, c) else 0.0 if has_crossed else clip(coef, table, c)
        if kept != coef:
            _move(operator.form, c, kept - coef, image)
            coefs[c] = kept


@kernel(allocates=True, passes=20)
def sweep(operator: Operator, problem: Subproblem, coefs: Floats, max_sweeps: int) -> tuple[int, bool]:
    """Minimize, starting at and overwriting `coefs`. Returns the sweeps taken, and whether they sufficed."""
    size, form, nodes = len(coefs), operator.form, np.empty(len(operator.coupling[2]))
    # The coefficients, and then the image, which starts on a cache line since every move rewrites it.
    room = np.zeros(size + operator.image_size + operator.n_coupled + _LINE)
    state = room[-(np.intp(room.ctypes.data) // 8 + size) % _LINE :][: len(room) - _LINE]
    states, changes = np.empty((_DEPTH + 1, len(state))), np.empty((_DEPTH, size))
    overlaps, system = np.empty((_DEPTH, _DEPTH)), np.empty((_DEPTH, _DEPTH + 1))
    visits, weights, block = np.empty(size, np.intp), np.empty(_DEPTH), np.empty((6, size))
    point, image, mixed = state[:size], state[size:], states[_DEPTH]
    for c in range(size):
        point[c] = coefs[c]
        if coefs[c] != problem.center[c]:
            _move(form, c, coefs[c] - problem.center[c], image)
    _recouple(operator, image, nodes)

    is_done, is_whole, last_whole, sweeps = False, True, np.inf, 0
    while sweeps < max_sweeps and not is_done:
        count, latest = _list_visits(problem.terms, problem, point, not is_whole, visits), sweeps % _DEPTH
        copy(point, changes[latest], size)
        worst = _sweep(problem.terms, form, problem, visits[:count], point, image, block)
        _recouple(operator, image, nodes)
        sweeps, is_done = sweeps + 1, is_whole and worst <= 1
        last_whole = worst if is_whole else last_whole
        is_whole = worst <= max(2.0, last_whole / 10)  # zeros wait until the rest have gained a digit

        add_multiple(-1.0, point, changes[latest], size)
        copy(state, states[latest], len(state))
        depth = min(sweeps, _DEPTH)
        for i in range(depth):
            overlaps[i, latest] = overlaps[latest, i] = dot(changes[i], changes[latest], size)
        for i in range(depth):
            copy(overlaps[i], system[i], depth)
            system[i, i], system[i, depth] = overlaps[i, i] * (1 + 1e-12), overlaps[latest, latest]
        if sweeps % 2 == 0 and not is_done and solve_small(system, depth):
            for i in range(depth):
                weights[i] = system[i, depth]
            _extrapolate(operator, problem, weights[:depth], states, latest)
            _recouple(operator, mixed[size:], nodes)
            if _objective(operator, problem, mixed) < _objective(operator, problem, state):
                copy(mixed, state, len(state))
    copy(point, coefs, size)
    return sweeps, is_done


@kernel(allocates=True)
def multiply(operator: Operator, direction: Floats, visits: Indices, out: Floats) -> None:
    """out = H·direction, at the entries in `visits`."""
    form, image = operator.form, np.zeros(operator.image_size + operator.n_coupled)
    for c in range(len(direction)):
        if direction[c] != 0:
            _move(form, c, direction[c], image)
    _recouple(operator, image, np.empty(len(operator.coupling[2])))
    for c in visits:
        out[c] = _entry(form, c, image)


@kernel(allocates=True)
def fill_blocks(operator: Operator, places: Indices, out: Floats) -> None:
    """The form's block for each row of `places`."""
    form, image = operator.form, np.zeros(operator.image_size)
    for g, own in enumerate(places):
        for i, c in enumerate(own):
            _move(form, c, 1.0, image)
            for j in range(i + 1):
                out[g, i, j] = out[g, j, i] = _entry(form, own[j], image)
            _move(form, c, -1.0, image)


@kernel(allocates=True)
def multiply_blocks(
    operator: Operator, terms: Groups, groups: Indices, direction: Floats, out: Floats
) -> None:
    """The product of each group's own block of the form with its part of `direction`."""
    form, image = operator.form, np.zeros(operator.image_size)
    for g in groups:
        for c in members(terms, g):
            _move(form, c, direction[c], image)
        for c in members(terms, g):
            out[c] = _entry(form, c, image)
        for c in members(terms, g):
            _move(form, c, -direction[c], image)


@vector_kernel
def compact(form: DenseForm, out: np.ndarray) -> None:
    """The columns of a `CompactForm`, from a form with one class and no N. Any longer ones end in zeros."""
    roots = form.roots[0]
    for c, slot in enumerate(form.slots):
        source, target = form.columns[slot], out[c]
        for i in each(len(roots)):
            target[i] = source[i] * roots[i]
        for i in each(len(roots), len(target)):
            target[i] = 0.0
