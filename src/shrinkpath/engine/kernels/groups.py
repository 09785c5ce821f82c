"""The formulae of every penalty but the elastic net: on groups of any sizes, and with a concave shape.

On a group's coefficients u, the penalty is

    P(‖R·u‖) + λ·Σ within·|u| + the ridge term

R takes u to the scale on which it is penalized. It is diagonal, or a full matrix for a whitened group, and it
shortens no vector. P has the slope clip(reach·l − bend·t, 0, l) at t, where l = λ·l1. That is the lasso's for
bend = 0, MCP's for reach = 1 and bend = 1/γ, and SCAD's for reach = γ/(γ − 1) and bend = 1/(γ − 1).

A group of one has R = 1 and no `within`, so at zero it is the elastic net's coefficient.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.kernels.penalty import L1, L2, N_ROWS, is_inside, projected, ridge, yardstick
from shrinkpath.jit import in_order, inlined, inner, kernel

UNIT, WITHIN, BEND = N_ROWS, N_ROWS + 1, N_ROWS + 2  # further rows of the table. UNIT is a diagonal R
N_GROUP_ROWS = N_ROWS + 3
_MOST_NEWTON_STEPS = 50  # for an entry threshold. They converge from one side, and a few are enough


class Groups(NamedTuple):
    """Group g holds the coefficients order[starts[g] : starts[g + 1]], which share L1, BEND and a yardstick."""

    table: Floats
    starts: Indices
    order: Indices
    roots: Floats  # R and then its inverse, for each whitened group. Both are symmetric
    root_starts: Indices  # of each group among those, or −1
    reach: float


@inner
def are_single(terms: Groups) -> bool:
    """If so, group g is coefficient g."""
    return len(terms.starts) > len(terms.order)


@inlined
def members(terms: Groups, g: int) -> Indices:
    return terms.order[terms.starts[g] : terms.starts[g + 1]]


@in_order
def row_times(matrix: Floats, start: int, values: Floats, places: Indices) -> float:
    """The product of a group's values with the row that begins at `start` of a flattened matrix."""
    total = 0.0
    for j in range(len(places)):
        total += matrix[start + j] * values[places[j]]
    return total


@in_order
def norm(terms: Groups, g: int, coefs: Floats) -> float:
    places, root, total = members(terms, g), terms.root_starts[g], 0.0
    for i, c in enumerate(places):
        if root < 0:
            total += np.square(terms.table[UNIT, c] * coefs[c])
        else:
            total += np.square(row_times(terms.roots, root + i * len(places), coefs, places))
    return math.sqrt(total)


@in_order
def is_nonzero(terms: Groups, g: int, coefs: Floats) -> bool:
    for c in members(terms, g):  # noqa: SIM110 (kernels have no generators)
        if coefs[c] != 0:
            return True
    return False


@inner
def slope(terms: Groups, c: int, size: float, lam: float) -> float:
    """That of P, for the group of coefficient c at this norm."""
    level = lam * terms.table[L1, c]
    return min(max(terms.reach * level - terms.table[BEND, c] * size, 0.0), level)


@inner
def _growth(terms: Groups, c: int, start: float, end: float, lam: float) -> float:
    """Of P per unit of λ, between two norms."""
    weight, bend = terms.table[L1, c], terms.table[BEND, c]
    if bend == 0:
        return weight * (end - start)
    knee, flat = (terms.reach - 1) * lam * weight / bend, terms.reach * lam * weight / bend
    first, last = min(max(start, knee), flat), min(max(end, knee), flat)
    relief = bend / (2 * lam) * (last - first) * (last + first - 2 * knee) if first != last else 0.0
    return weight * (min(end, flat) - min(start, flat)) - relief


def rise(terms: Groups, start: Floats, end: Floats, lam: float) -> tuple[float, float]:
    table, change, value = terms.table, 0.0, 0.0
    if are_single(terms):
        for c in range(len(start)):
            if start[c] != 0 or end[c] != 0:
                before, after, half_ridge = abs(start[c]), abs(end[c]), table[L2, c] / 2
                change += _growth(terms, c, before, after, lam)
                change += half_ridge * (after + before) * (after - before)
                value += _growth(terms, c, 0.0, before, lam) + half_ridge * before * before
        return change, value
    for g in range(len(terms.starts) - 1):
        if not (is_nonzero(terms, g, start) or is_nonzero(terms, g, end)):
            continue
        places, before, after = members(terms, g), norm(terms, g, start), norm(terms, g, end)
        c = places[0]
        half_ridge = table[L2, c] / (2 * table[UNIT, c] * table[UNIT, c])
        change += _growth(terms, c, before, after, lam) + half_ridge * (after + before) * (after - before)
        value += _growth(terms, c, 0.0, before, lam) + half_ridge * before * before
        for k in places:
            change += table[WITHIN, k] * (abs(end[k]) - abs(start[k]))
            value += table[WITHIN, k] * abs(start[k])
    return change, value


@in_order
def _imbalance(terms: Groups, g: int, gradient: Floats, coefs: Floats, rate: float, lam: float) -> float:
    """The length of the objective's gradient on R's scale, where P's gradient is `rate` times R·u."""
    table, places, root, total = terms.table, members(terms, g), terms.root_starts[g], 0.0
    size = len(places)
    for i, c in enumerate(places):
        if root >= 0:
            net = row_times(terms.roots, root + (size + i) * size, gradient, places)
            net += (rate + ridge(table, c, lam)) * row_times(terms.roots, root + i * size, coefs, places)
        else:
            unit, within, coef = table[UNIT, c], lam * table[WITHIN, c], coefs[c]
            net = gradient[c] + (rate * unit * unit + ridge(table, c, lam)) * coef
            net += math.copysign(within, coef) if coef != 0 else -min(max(net, -within), within)
            net = projected(net, coef, table, c) / unit
        total += net * net
    return math.sqrt(total)


@inner
def _violation(terms: Groups, g: int, gradient: Floats, coefs: Floats, lam: float) -> float:
    """The distance of minus the gradient from the penalty's subdifferential."""
    c, size = terms.order[terms.starts[g]], norm(terms, g, coefs) if is_nonzero(terms, g, coefs) else 0.0
    steepness = slope(terms, c, size, lam)
    length = _imbalance(terms, g, gradient, coefs, steepness / size if size > 0 else 0.0, lam)
    return length if size > 0 else max(length - steepness, 0.0)


def certificate(terms: Groups, gradient: Floats, coefs: Floats, lam: float, noise: float) -> float:
    worst = 0.0
    for g in range(len(terms.starts) - 1):
        c, excess = terms.order[terms.starts[g]], _violation(terms, g, gradient, coefs, lam) - noise
        if not math.isfinite(excess + gradient[c]):
            return math.inf
        if excess > 0:
            worst = max(worst, excess / yardstick(terms.table, c, lam))
    return worst


def derivatives(terms: Groups, coefs: Floats, lam: float, is_active: Mask, out: Floats) -> None:
    table = terms.table
    for g in range(len(terms.starts) - 1):
        places, root, size = members(terms, g), terms.root_starts[g], norm(terms, g, coefs)
        first, count = places[0], len(places)
        level, steepness = lam * table[L1, first], slope(terms, first, size, lam)
        rate = steepness / size if size > 0 else 0.0
        across = rate if count > 1 else 0.0  # a norm curves across its direction, and P bends along it
        along = math.sqrt(across + table[BEND, first] * (0 < steepness < level)) / size if size > 0 else 0.0
        for c in places:  # RᵀR·u and the diagonal of RᵀR
            square = table[UNIT, c] * table[UNIT, c] if root < 0 else 0.0
            out[2, c], out[1, c] = square * coefs[c], square
        for i in range(count if root >= 0 else 0):
            scaled = row_times(terms.roots, root + i * count, coefs, places)
            for j, c in enumerate(places):
                entry = terms.roots[root + i * count + j]
                out[2, c], out[1, c] = out[2, c] + entry * scaled, out[1, c] + entry * entry
        shrinkage = ridge(table, first, lam) / (table[UNIT, first] * table[UNIT, first])
        for c in places:
            within = lam * table[WITHIN, c]
            is_smooth = (size > 0 or level == 0) and (coefs[c] != 0 or within == 0)
            is_active[c] = is_smooth and is_inside(coefs[c], table, c)
            out[0, c] = is_active[c] * ((rate + shrinkage) * out[2, c] + math.copysign(within, coefs[c]))
            out[1, c] *= is_active[c] * (across + shrinkage)
            out[2, c] *= is_active[c] * along


@in_order
def _excess_at_zero(terms: Groups, g: int, gradient: Floats, lam: float) -> tuple[float, float]:
    """The length of what `within` leaves of the gradient on R's scale, and how fast λ shortens it."""
    table, places, root, total, fall = terms.table, members(terms, g), terms.root_starts[g], 0.0, 0.0
    for i, c in enumerate(places):
        if root >= 0:
            total += np.square(
                row_times(terms.roots, root + (len(places) + i) * len(places), gradient, places)
            )
        else:
            inverse, within = 1 / table[UNIT, c], table[WITHIN, c]
            left = max(abs(projected(gradient[c], 0.0, table, c)) - lam * within, 0.0) * inverse
            total, fall = total + left * left, fall + left * within * inverse
    return math.sqrt(total), fall / math.sqrt(total) if fall > 0 else 0.0


@kernel
def entry_thresholds(gradient: Floats, terms: Groups, out: Floats) -> None:
    """For each group, the L1 weight times λ that it takes to hold it at zero."""
    for g in range(len(out)):
        weight, lam = terms.table[L1, terms.order[terms.starts[g]]], 0.0
        length, fall = _excess_at_zero(terms, g, gradient, lam)
        for _ in range(_MOST_NEWTON_STEPS):
            if not (fall > 0 and length > (1 + 1e-15) * lam * weight):
                break
            lam += (length - lam * weight) / (weight + fall)
            length, fall = _excess_at_zero(terms, g, gradient, lam)
        out[g] = lam * weight if lam > 0 else length


@inner
def certify_zeros(terms: Groups, gradient: Floats, is_outside: Mask, lam: float, noise: float) -> float:
    """The certificate over the groups marked `is_outside`, which are all zero."""
    table, worst = terms.table, 0.0
    for g in range(len(is_outside)):
        if is_outside[g]:
            c = terms.order[terms.starts[g]]
            excess = _excess_at_zero(terms, g, gradient, lam)[0] - lam * table[L1, c] - noise
            if excess > 0:
                worst = max(worst, excess / yardstick(table, c, lam))
    return worst
