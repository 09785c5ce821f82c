"""One step of block coordinate descent, for the penalties of `kernels.groups`.

A group is updated in coordinates φ in which its norm is Euclidean and its block of the Hessian is a diagonal d.
The minimum is then φ = z / (d + l/ρ), for the one number ρ that equals ‖φ‖. With the block's own axes that is
exact however badly the group is conditioned. `within` and bounds tie a group to the axes of its columns, and
there d is only a bound on the block.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.kernels.groups import BEND, UNIT, WITHIN, Groups, members, slope
from shrinkpath.engine.kernels.penalty import L1, LOWER, UPPER, clip, is_inside, projected, ridge
from shrinkpath.engine.kernels.vectors import add_multiple, dot
from shrinkpath.jit import in_order, inner

_MOST_NEWTON_STEPS = 40  # for ρ. From the group's last norm one or two are enough
_SETTLED = 1e-4  # a Newton step this small, against ρ, leaves about its square
_BISECTIONS = 60  # enough to pin down a float64


class Axes(NamedTuple):
    """For each group that has its own: B and then its inverse, where u = B·φ, flattened by rows."""

    matrices: Floats
    starts: Indices  # of each group among those, or −1


@in_order
def stays_zero(terms: Groups, g: int, gradient: Floats, coefs: Floats, lam: float) -> bool:
    """A quick test that spares most zero groups their update. It is safe since R shortens no vector."""
    places, total = members(terms, g), 0.0
    for c in places:
        if coefs[c] != 0:
            return False
        total += gradient[c] * gradient[c]
    return total <= np.square(lam * terms.table[L1, places[0]])


@inner
def update_single(terms: Groups, c: int, gradient: float, coef: float, curvature: float, lam: float) -> float:
    """Where P bends more than the loss curves, there may be a minimum on each side of its bend.

    A zero stays while its gradient is within the threshold, so that a path begins with the null model. Any other
    coefficient takes the lower minimum; or the one that it can slide to, if the further one is out of bounds.
    """
    table, target = terms.table, curvature * coef - gradient
    level, bend, magnitude = lam * table[L1, c], table[BEND, c], abs(target)
    curvature += ridge(table, c, lam)
    past_knee = bend * (magnitude - level) > curvature * (terms.reach - 1) * level
    is_flat = bend * magnitude >= curvature * terms.reach * level
    if is_flat and not past_knee:
        far, soft = math.copysign(magnitude / curvature, target), max(magnitude - level, 0.0)
        if clip(far, table, c) == far:
            is_lower = (
                bend * (magnitude * magnitude - soft * soft)
                > curvature * (2 * terms.reach - 1) * level * level
            )
            is_flat = is_lower and (coef != 0 or soft > 0)
        else:
            is_flat = (
                max(coef * math.copysign(1.0, target), 0.0) * (bend - curvature)
                > terms.reach * level - magnitude
            )
        past_knee = is_flat
    if not past_knee:
        size = max(magnitude - level, 0.0) / curvature
    else:
        size = magnitude / curvature if is_flat else (magnitude - terms.reach * level) / (curvature - bend)
    return clip(math.copysign(size, target), table, c) + 0.0


@in_order
def _radius(targets: Floats, curvatures: Floats, count: int, level: float, start: float) -> float:
    """ρ, by Newton's method on 1/‖z / (d·ρ + l)‖ = 1, which is nearly straight and never overshoots from below."""
    radius = start
    for _ in range(_MOST_NEWTON_STEPS):
        total, fall = 0.0, 0.0
        for i in range(count):
            inverse = 1 / (curvatures[i] * radius + level)
            term = targets[i] * inverse * targets[i] * inverse
            total, fall = total + term, fall + term * curvatures[i] * inverse
        step = total * (math.sqrt(total) - 1) / fall
        radius = max(radius + step, 0.0)
        if abs(step) <= _SETTLED * radius:
            break
    return radius


@inner
def _bounded_radius(table: Floats, places: Indices, work: Floats, level: float, high: float) -> float:
    """The same where φ is clipped to its bounds, which can only shorten it."""
    low = 0.0
    for _ in range(_BISECTIONS):
        middle, total = (low + high) / 2, 0.0
        for i, c in enumerate(places):
            unit = table[UNIT, c]
            scaled = unit * clip(work[0, i] / (work[1, i] + level / middle) / unit, table, c)
            total += scaled * scaled
        low, high = (middle, high) if total > middle * middle else (low, middle)
    return high


@inner
def update_group(
    terms: Groups, g: int, axes: Axes, block: Floats, coefs: Floats, bounds: Floats, lam: float, work: Floats
) -> float:
    """The new coefficients replace the group's gradient in `block`. `bounds` holds d, and `work` has six rows.

    Returns how far the objective's gradient moves, which is about the violation that the step removes.
    A concave P is replaced by its tangent at the present norm, which lies above it.
    """
    table, places, own = terms.table, members(terms, g), axes.starts[g]
    count, first, targets, curvatures = len(places), places[0], work[0], work[1]
    gradient, present = work[4], work[5]
    shrinkage = ridge(table, first, lam) / (table[UNIT, first] * table[UNIT, first])
    size, length, moved = 0.0, 0.0, 0.0
    for i, c in enumerate(places):
        gradient[i], present[i] = 0.0, coefs[c]
    for i in range(count if own >= 0 else 0):
        add_multiple(block[places[i]], axes.matrices[own + i * count :], gradient, count)
    for i, c in enumerate(places):
        if own >= 0:
            scaled = dot(axes.matrices[own + (count + i) * count :], present, count)
            target = bounds[c] * scaled - gradient[i]
        else:
            unit = table[UNIT, c]
            scaled, within = unit * coefs[c], lam * table[WITHIN, c] / unit
            target = -projected(block[c] / unit - bounds[c] * scaled, 0.0, table, c)
            target -= min(max(target, -within), within)
        targets[i], curvatures[i], work[3, i] = target, bounds[c] + shrinkage, scaled
        size, length = size + scaled * scaled, length + target * target
    size = math.sqrt(size)
    level = slope(terms, first, size, lam)
    radius = _radius(targets, curvatures, count, level, size) if 0 < level < math.sqrt(length) else 0.0
    if radius == 0 and (level > 0 or length == 0):
        for i, c in enumerate(places):
            block[c], moved = 0.0, moved + np.square(curvatures[i] * work[3, i])
        return math.sqrt(moved) + level * (size > 0)
    is_clipped = False
    for i, c in enumerate(places):
        if own < 0 and radius > 0:
            free = targets[i] * radius / (curvatures[i] * radius + level) / table[UNIT, c]
            is_clipped |= not table[LOWER, c] <= free <= table[UPPER, c]
    if is_clipped:
        radius = _bounded_radius(table, places, work, level, radius)
    rate = level / radius if level > 0 else 0.0
    for i in range(count):
        targets[i] /= curvatures[i] + rate
    for i, c in enumerate(places):
        new = (
            dot(axes.matrices[own + i * count :], targets, count) if own >= 0 else targets[i] / table[UNIT, c]
        )
        block[c] = clip(new, table, c)
        scaled = targets[i] if own >= 0 else block[c] * table[UNIT, c]
        turn = rate * scaled - level / size * work[3, i] if size > 0 else 0.0
        moved += np.square(curvatures[i] * (scaled - work[3, i]) + turn)
        if own < 0 and block[c] != coefs[c] and not is_inside(block[c], table, c):
            moved += np.square((curvatures[i] + rate) * targets[i])  # a bound has hidden the violation
    return math.sqrt(moved)
