"""The parts of a proximal Newton step that surround its quadratic: predicting, accepting and accelerating."""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import EPS, Floats, Indices
from shrinkpath.engine.kernels.penalty import Rounding, noise_at
from shrinkpath.engine.kernels.terms import AnyTerms, certificate, derivatives, rise
from shrinkpath.engine.kernels.vectors import add_multiple, copy, dot, solve_small
from shrinkpath.jit import each, inner, kernel, summed

DEPTH = 3  # past steps that correct the Hessian
POOR_CONTRACTION = 0.3  # of the certificate in one step, which calls for a new Hessian
_DISTINCT = 1 - 1e-6  # penalties closer than this ratio give no usable slope
_SHORT_STEP = 1e-2  # within which gradients tell the change in the loss with more digits than its values do
_DAMPING, _LONGEST_SECANT = 1e-3, 3  # for past steps that are nearly parallel


class Iterates(NamedTuple):
    """The best coefficients found so far for each penalty of a batch, and the steps that led to them."""

    lambdas: Floats
    coefs: Floats
    gradients: Floats
    losses: Floats
    kkt: Floats
    contraction: Floats  # the last step's ratio of certificates; infinite if the step was refused
    refusals: Indices  # in a row
    n_steps: Indices
    steps: Floats  # (batch, DEPTH, size)
    secants: Floats  # the change in the gradient over each step, which is the true Hessian times it


@kernel
def extrapolate(lambdas: Floats, known: Floats, targets: Floats, in_logs: bool, out: Floats) -> None:
    """Carry the polynomial through the rows `known`, which are at `lambdas`, on to the later `targets`."""
    first = last = len(lambdas) - 1
    while first > 0 and 0 < lambdas[first] < _DISTINCT * lambdas[first - 1] < math.inf:
        first -= 1
    for row in range(len(targets)):
        copy(known[last], out[row], out.shape[1])
        for i in range(first, last if targets[row] > 0 else first):
            # No further ahead than twice the distance that the known rows cover.
            start, end = _scaled(lambdas[first], in_logs), _scaled(lambdas[last], in_logs)
            target, weight = min(max(_scaled(targets[row], in_logs), 3 * end - 2 * start), end), 1.0
            for other in range(first, last + 1):
                if other != i:
                    node = _scaled(lambdas[other], in_logs)
                    weight *= (target - node) / (_scaled(lambdas[i], in_logs) - node)
            earlier, latest, predicted = known[i], known[last], out[row]
            for c in each(len(predicted)):
                predicted[c] += weight * (earlier[c] - latest[c])


@inner
def _scaled(lam: float, in_logs: bool) -> float:
    return math.log(lam) if in_logs else lam


@kernel
def accept(
    state: Iterates,
    rows: Indices,
    trials: Floats,
    evaluation: tuple[Floats, Floats],
    terms: AnyTerms,
    rounding: Rounding,
    is_quadratic: bool,
) -> None:
    """Keep each trial that lowers the objective, given the losses and gradients at the trials."""
    lambdas, points, gradients, losses, certificates, contraction, refusals, n_steps, steps, secants = state
    size = trials.shape[1]
    for t, row in enumerate(rows):
        lam, coefs, gradient = lambdas[row], points[row], gradients[row]
        trial, new_loss, new_gradient = trials[t], evaluation[0][t], evaluation[1][t]
        step, secant = steps[row, n_steps[row] % DEPTH], secants[row, n_steps[row] % DEPTH]
        length, trapezoid = 0.0, 0.0
        for c in each(size):
            step[c], secant[c] = trial[c] - coefs[c], new_gradient[c] - gradient[c]
            length += summed(abs(step[c]))
            trapezoid += summed(step[c] * (gradient[c] + new_gradient[c])) / 2
        is_short = is_quadratic or length < _SHORT_STEP
        penalty_rise, penalty = rise(coefs, trial, terms, lam)
        change = (trapezoid if is_short else new_loss - losses[row]) + lam * penalty_rise
        unresolved = 1e3 * EPS * (lam * penalty + (0 if is_short else abs(losses[row])))
        unresolved += noise_at(coefs, rounding) * min(length, 1 + math.sqrt(dot(coefs, coefs, size)))
        kkt = certificate(new_gradient, trial, terms, lam, rounding)
        is_better = change < -unresolved or (change <= unresolved and kkt < certificates[row])
        if is_better and math.isfinite(kkt) and math.isfinite(new_loss):
            copy(trial, coefs, size)
            copy(new_gradient, gradient, size)
            n_steps[row] += math.isfinite(certificates[row])  # the first step came from another λ
            contraction[row], refusals[row] = kkt / certificates[row], 0
            losses[row], certificates[row] = new_loss, kkt
        else:
            contraction[row], refusals[row], n_steps[row] = math.inf, refusals[row] + 1, 0


@kernel(allocates=True)
def recenter(state: Iterates, rows: Indices, terms: AnyTerms) -> tuple[Floats, Floats]:
    """For each row, the best point in the span of its last steps, and the gradient there.

    Those steps have measured the true curvature, so starting the next one from this point makes the
    iteration converge like conjugate gradients, with the reused Hessian as its preconditioner.
    """
    size = state.coefs.shape[1]
    centers, gradients = np.empty((len(rows), size)), np.empty((len(rows), size))
    is_active, penalty, system = np.empty(size, np.bool_), np.empty((5, size)), np.empty((DEPTH, DEPTH + 1))
    slope, diagonal, radial, descent, curved = penalty[0], penalty[1], penalty[2], penalty[3], penalty[4]
    for t, row in enumerate(rows):
        center, gradient, steps, secants = centers[t], gradients[t], state.steps[row], state.secants[row]
        copy(state.coefs[row], center, size)
        copy(state.gradients[row], gradient, size)
        depth = min(state.n_steps[row], DEPTH)
        if depth == 0:
            continue
        derivatives(center, terms, state.lambdas[row], is_active, penalty)
        for i in range(depth):
            step, secant = steps[i], secants[i]
            for c in each(size):
                descent[c] = -(gradient[c] + slope[c]) * is_active[c]
                curved[c] = secant[c] + (diagonal[c] - radial[c] * radial[c]) * step[c]
            for j in range(depth):
                system[j, i] = dot(steps[j], curved, size) * (1 + _DAMPING * (i == j))
            system[i, depth] = dot(step, descent, size)
        is_usable = solve_small(system, depth)
        for i in range(depth):
            is_usable &= abs(system[i, depth]) < _LONGEST_SECANT
        for i in range(depth if is_usable else 0):
            add_multiple(system[i, depth], steps[i], center, size)
            add_multiple(system[i, depth], secants[i], gradient, size)
    return centers, gradients
