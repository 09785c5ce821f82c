"""Ridge for any convex family at one penalty, by limited-memory BFGS.

A step costs two products with X, and no Hessian. Where the penalty or the columns make the problem well conditioned,
a few dozen steps are enough. Where they do not, that soon shows in the rate of progress, and the attempt ends.

η is kept, so a line search needs no further product. The products give only the changes in η and in the gradient,
for which single precision will do, and both are worked out afresh before its errors could matter.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.engine.loss import RowLoss
from shrinkpath.engine.objective import MARGIN
from shrinkpath.engine.path import PathSolver
from shrinkpath.families import Likelihood
from shrinkpath.runtime import checkpoint

_MEMORY = 3  # past steps, from which the curvature is learned. With a line search, more gain little
_SETTLING = 6  # steps before the rate of progress means anything
_FLAT = 0.05  # of the first slope along a line, which ends the search
_TRUSTED_FALL = 3e-5  # of the certificate, from one gradient in double precision to the next
_MOST_TRIALS = 12  # along a line
_SHORTEST, _LONGEST = 0.1, 10.0  # the next trial, as a multiple of the last one's advance


class Point(NamedTuple):
    """Every coefficient as one row, with the loss and its gradient there."""

    coefs: Floats
    losses: Floats
    gradients: Floats


def suits(solver: PathSolver, lambdas: Floats) -> bool:
    """Along a path, one Hessian serves many penalties. Bounds and free columns also need Newton's method."""
    if len(lambdas) > 1 or lambdas[0] == 0 or solver.warm_start is not solver.start:
        return False
    if not solver.plan.quasi_newton_steps() or solver.loss.family.is_convex is not True:
        return False
    penalty = solver.penalty
    is_plain = ((penalty.ridge_weights > 0) & penalty.is_unbounded) | penalty.is_fixed
    return penalty.is_separable and bool(is_plain[1:].all())


@np.errstate(over="ignore", invalid="ignore", divide="ignore")  # a trial that is not finite is refused
def solve(solver: PathSolver, lam: float) -> Point:
    """The solution; or the best point so far, once it seems that Newton's method would be the quicker."""
    loss, penalty, start, lambdas = solver.loss, solver.penalty, solver.warm_start, np.array([lam])
    assert isinstance(loss, RowLoss)
    products, likelihood = loss.rough_view(), loss.whole_likelihood()
    ridge, most_steps = lam * penalty.ridge_weights, solver.plan.quasi_newton_steps()
    scales, coefs, gradients = _scales(solver, ridge), start.coefs[-1:], start.gradients[-1:]
    eta = loss.whole_eta(coefs)
    residuals, gradient = likelihood.evaluate(eta.copy())[1], gradients[0] + ridge * coefs[0]
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)

    def certificate(coefs: Floats, gradients: Floats) -> float:
        return float(penalty.certify(lambdas, coefs, gradients, solver.rounding)[0])

    goal, first, best, afresh = MARGIN * solver.tol, 0.0, math.inf, certificate(coefs, gradients)
    for count in range(1, 2 * most_steps + 1):
        checkpoint()
        step = _times_inverse(-gradient, history, scales)
        shift, bend = products.predict(step[None])[None], ridge * step
        found = _line_minimum(likelihood, eta, residuals, shift, step @ gradient, float(step @ bend))
        if found is None:
            break
        length, new_residuals = found
        step, eta = length * step, eta + length * shift
        change = products.correlate((residuals - new_residuals)[0])
        coefs, gradients, residuals = coefs + step, gradients + change, new_residuals
        if (kkt := certificate(coefs, gradients)) <= max(goal, _TRUSTED_FALL * afresh):
            eta = loss.whole_eta(coefs)
            losses, residuals = likelihood.evaluate(eta.copy())
            gradients = loss.view.correlate(-residuals[0])
            if (afresh := certificate(coefs, gradients)) <= goal:
                return Point(coefs, losses, gradients)
        first, best = first or kkt, min(best, max(kkt, goal))
        if count >= _SETTLING and most_steps * math.log(first / best) < count * math.log(best / goal):
            break  # at this rate, the steps still to come would cost more than another route
        change, gradient = change[0] + length * bend, gradients[0] + ridge * coefs[0]
        if (curvature := step @ change) > 0:
            history.append((step, change, curvature))
    return Point(coefs, *loss.evaluate_whole(coefs))


def _scales(solver: PathSolver, ridge: Floats) -> Floats:
    """A diagonal guess at the inverse Hessian.

    With more columns than rows the solution lies in the span of the rows, where the loss has all its curvature. Only
    a multiple of the penalty's inverse keeps the steps there.
    """
    is_free, (n_rows, n_columns, _) = ~solver.penalty.is_fixed, solver.plan.shape
    scales = is_free / (solver.curvature + ridge)
    if solver.plan.shape.is_full and n_rows < n_columns:
        inverses = np.where(is_free, 1 / ridge, 0)[1:]
        scales[1:] = inverses / (1 + solver.curvature * inverses.sum() / n_rows)
    return scales  # type: ignore[no-any-return]


def _line_minimum(
    likelihood: Likelihood, eta: Floats, start: Floats, shift: Floats, slope: float, ridge_bend: float
) -> tuple[float, Floats] | None:
    """How many times `shift` to add to η, by the secant method, and the residuals there.

    At η the residuals are `start` and the objective has this `slope`. Only changes are added to that, since the loss's
    slope and the penalty's nearly cancel, and `shift` has too few digits for their difference.
    """
    low, low_slope, length = 0.0, slope, 1.0
    for _ in range(_MOST_TRIALS if slope < 0 else 0):
        residuals = likelihood.evaluate(eta + length * shift)[1]
        new_slope = slope + length * ridge_bend - np.vdot(shift, residuals - start)
        if abs(new_slope) <= -_FLAT * slope:
            return length, residuals
        share = low_slope / (low_slope - new_slope)
        share = min(share, _LONGEST) if share > _SHORTEST else _LONGEST if new_slope < 0 else _SHORTEST
        following = low + share * (length - low)
        if new_slope < 0:
            low, low_slope = length, new_slope
        length = following
    return None


def _times_inverse(vector: Floats, history: "deque[tuple[Floats, Floats, float]]", scales: Floats) -> Floats:
    """By the two-loop recursion, from a multiple of the diagonal matrix `scales`. Overwrites `vector`."""
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(step @ vector / curvature)
        vector -= shares[-1] * change
    vector *= scales
    if history:
        _, change, curvature = history[-1]
        vector *= curvature / (change @ (scales * change))
    for step, change, curvature in history:
        vector += (shares.pop() - change @ vector / curvature) * step
    return vector
