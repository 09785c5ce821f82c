"""Coordinate descent with momentum, for MCP or SCAD on single, unbounded coefficients and a small Gram matrix.

Most sweeps of such a path are spent sliding away from a saddle. Anderson extrapolation aims back at it, and a Newton
step does too, while momentum speeds the slide. It is dropped whenever a sweep pulls against it.
"""

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.engine.kernels.group_updates import update_single
from shrinkpath.engine.kernels.groups import Groups
from shrinkpath.engine.kernels.penalty import L1, has_kink, ridge
from shrinkpath.engine.kernels.vectors import add_multiple
from shrinkpath.jit import each, kernel

_RUN_UP = 1.5  # sweeps after which half of the last move is carried on
_MOST_SWEEPS = 1000


@kernel(allocates=True, passes=20)
def sweep_with_momentum(
    gram: np.ndarray, terms: Groups, lam: float, allowed: Floats, gradient: Floats, coefs: Floats
) -> bool:
    """Moves `coefs` and the loss's `gradient`. Returns whether a sweep met no violation beyond what is `allowed`."""
    table, size, run = terms.table, len(coefs), 0
    last, last_gradient = coefs.copy(), gradient.copy()
    for _ in range(_MOST_SWEEPS):
        is_done, agreement = True, 0.0
        for c in range(size):
            coef, curvature = coefs[c], np.float64(gram[c, c])
            if coef != 0 or abs(gradient[c]) > lam * table[L1, c]:
                coefs[c] = new = update_single(terms, c, gradient[c], coef, curvature, lam)
                add_multiple(new - coef, gram[c], gradient, size)
                is_done &= abs(new - coef) * (curvature + ridge(table, c, lam)) <= allowed[c]
                agreement += (new - coef) * (new - last[c])
        if is_done:
            return True
        run = run + 1 if agreement > 0 else 0
        share = run / (run + _RUN_UP)
        for c in each(size):
            move, change = coefs[c] - last[c], gradient[c] - last_gradient[c]
            last[c], last_gradient[c] = coefs[c], gradient[c]
            coefs[c] += share * move
            gradient[c] += share * change
        for c in range(size):
            if coefs[c] != 0 and coefs[c] * last[c] <= 0 and has_kink(table, c):
                add_multiple(-coefs[c], gram[c], gradient, size)
                coefs[c] = 0.0
    return False
