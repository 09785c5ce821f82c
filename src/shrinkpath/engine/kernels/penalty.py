"""The elastic net's formulae: its value, its coordinate update, and the certificate of optimality.

The penalty on a coefficient is λ·(l1·|β| + l2/2·β²), within bounds. `kernels.groups` has the other penalties, and
`kernels.terms` what is common to all. Only those files and the penalty's classes read the table of weights.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from shrinkpath.arrays import Floats, Mask
from shrinkpath.jit import each, inner, summed, vector_kernel

L1, L2, LOWER, UPPER = 0, 1, 2, 3  # rows of the table. The weights are per unit of λ
YARDSTICK, FLOOR = 4, 5  # a violation is measured against max(λ · yardstick, floor)
N_ROWS = 6
_RUN = 64  # coefficients that are cleared by one SIMD test

# What float64 cannot resolve in a gradient: a constant, a share of Σ|coefficient|, and a cap on their sum,
# which keeps a wildly large answer from excusing itself.
Rounding: TypeAlias = tuple[float, float, float]


class Terms(NamedTuple):
    table: Floats  # a column for each coefficient


@inner
def ridge(table: Floats, c: int, lam: float) -> float:
    """What the penalty adds to a coefficient's curvature."""
    return lam * table[L2, c]


@inner
def has_kink(table: Floats, c: int) -> bool:
    return table[L1, c] > 0


@inner
def is_inside(coef: float, table: Floats, c: int) -> bool:
    return table[LOWER, c] < coef < table[UPPER, c]


@inner
def clip(coef: float, table: Floats, c: int) -> float:
    return min(max(coef, table[LOWER, c]), table[UPPER, c])


@inner
def next_kink(coef: float, step: float, table: Floats, c: int) -> float:
    """The zero or bound that a coefficient meets first, going the way of `step`."""
    if table[L1, c] > 0 and (coef > 0) != (step > 0):
        return 0.0
    return table[UPPER, c] if step > 0 else table[LOWER, c]


@inner
def yardstick(table: Floats, c: int, lam: float) -> float:
    return max(lam * table[YARDSTICK, c], table[FLOOR, c])


@inner
def projected(gradient: float, coef: float, table: Floats, c: int) -> float:
    """`gradient`, unless it only presses on a bound. Written as selections, since signs defeat branch prediction."""
    least = -math.inf if coef < table[UPPER, c] else 0.0
    most = math.inf if coef > table[LOWER, c] else 0.0
    return min(max(gradient, least), most)


@inner
def net_gradient(gradient: float, coef: float, table: Floats, c: int, lam: float) -> float:
    """That of loss and penalty together, at a coefficient that is away from its kink."""
    return gradient + lam * (table[L2, c] * coef + math.copysign(table[L1, c], coef))


@inner
def violation(gradient: float, coef: float, table: Floats, c: int, lam: float) -> float:
    """The distance of minus the gradient from the penalty's subdifferential."""
    if coef == 0:
        return max(abs(projected(gradient, coef, table, c)) - lam * table[L1, c], 0.0)
    return abs(projected(net_gradient(gradient, coef, table, c, lam), coef, table, c))


@inner
def update(gradient: float, coef: float, curvature: float, table: Floats, c: int, lam: float) -> float:
    """Soft thresholding: the coefficient that minimizes the objective while the others stand still."""
    target, threshold = curvature * coef - gradient, lam * table[L1, c]
    shrunk = target - min(max(target, -threshold), threshold)
    return clip(shrunk / (curvature + lam * table[L2, c]), table, c)


def rise(terms: Terms, start: Floats, end: Floats, lam: float) -> tuple[float, float]:
    l1, l2, change, value = terms.table[L1], terms.table[L2], 0.0, 0.0
    for c in each(len(start)):
        change += summed(l2[c] / 2 * (end[c] + start[c]) * (end[c] - start[c]))
        value += summed(l2[c] / 2 * start[c] * start[c])
    for c in each(len(start)):
        change += summed(l1[c] * (abs(end[c]) - abs(start[c])))
        value += summed(l1[c] * abs(start[c]))
    return change, value


def derivatives(terms: Terms, coefs: Floats, lam: float, is_active: Mask, out: Floats) -> None:
    table = terms.table
    for c in range(len(coefs)):
        is_active[c] = (coefs[c] != 0 or lam * table[L1, c] == 0) and is_inside(coefs[c], table, c)
        out[0, c] = is_active[c] * net_gradient(0.0, coefs[c], table, c, lam)
        out[1, c], out[2, c] = is_active[c] * ridge(table, c, lam), 0.0


@inner
def rounding_error(total_size: float, rounding: Rounding) -> float:
    """In the gradient at coefficients whose absolute values add up to `total_size`."""
    return min(rounding[0] + rounding[1] * total_size, rounding[2])


@inner
def noise_at(coefs: Floats, rounding: Rounding) -> float:
    total = 0.0
    for c in each(len(coefs)):
        total += summed(abs(coefs[c]))
    return rounding_error(total, rounding)


def certificate(terms: Terms, gradient: Floats, coefs: Floats, lam: float, noise: float) -> float:
    table, worst = terms.table, 0.0
    for c in range(len(coefs)):
        excess = violation(gradient[c], coefs[c], table, c, lam) - noise
        if not math.isfinite(excess + gradient[c]):
            return math.inf
        if excess > 0:
            worst = max(worst, excess / yardstick(table, c, lam))
    return worst


@vector_kernel
def entry_thresholds(gradient: Floats, terms: Terms, out: Floats) -> None:
    """For each coefficient, the L1 weight times λ that it takes to hold it at zero."""
    lower, upper = terms.table[LOWER], terms.table[UPPER]
    for c in each(len(out)):
        out[c] = np.maximum(gradient[c] * (lower[c] < 0), -gradient[c] * (upper[c] > 0))


@inner
def certify_zeros(terms: Terms, gradient: Floats, is_outside: Mask, lam: float, noise: float) -> float:
    """The certificate over the coefficients marked `is_outside`, which are all zero."""
    table, l1, worst = terms.table, terms.table[L1], 0.0
    for start in range(0, len(is_outside), _RUN):
        stop = min(start + _RUN, len(is_outside))
        run, weights, outside, n_suspects = gradient[start:], l1[start:], is_outside[start:], 0.0
        for t in each(stop - start):
            n_suspects += summed(outside[t] & (abs(run[t]) > lam * weights[t]))
        for c in range(start, stop if n_suspects else start):
            excess = abs(projected(gradient[c], 0.0, table, c)) - lam * l1[c] - noise
            if is_outside[c] and excess > 0:
                worst = max(worst, excess / yardstick(table, c, lam))
    return worst
