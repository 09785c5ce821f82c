"""Probit regression: the chance of the positive class is the standard normal distribution function of η."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.families.base import Curvature, Likelihood, Response
from shrinkpath.families.binomial import Binomial
from shrinkpath.families.canonical import least_binomial_loss
from shrinkpath.families.special import exp, log1p, mills_ratio
from shrinkpath.jit import each, select, summed, vector_kernel

_LARGEST_ETA = 1e100  # its square is still finite
_STRAIGHT_HAZARD = 1e4  # the η beyond which the curvature is 1, and its formula only rounding
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


@vector_kernel
def _evaluate_rows(events: Floats, others: Floats, eta: Floats, out: Floats) -> float:
    """Replaces `eta` by the residuals, and fills `out` with the curvatures, and with w and c for a loss of −w·log c.

    Returns the rest of the loss. It is in terms of the less likely outcome, whose chance is Φ(−|η|), so that nothing
    underflows or cancels.
    """
    loss, curvatures, weights, chances = 0.0, out[0], out[1], out[2]
    for i in each(len(events)):
        is_up, size = eta[i] > 0, select(abs(eta[i]) < _LARGEST_ETA, abs(eta[i]), _LARGEST_ETA)
        likely, unlikely = select(is_up, events[i], others[i]), select(is_up, others[i], events[i])
        mills, density = mills_ratio(size), exp(-size * size / 2) / _ROOT_TWO_PI
        hazard, other_hazard = density / (1 - mills * density), 1 / mills
        loss += summed(unlikely * size * size / 2 + likely * log1p(mills * hazard))
        eta[i] = select(is_up, 1.0, -1.0) * (likely * hazard - unlikely * other_hazard)
        bend = select(size < _STRAIGHT_HAZARD, (other_hazard - size) * other_hazard, 1.0)
        curvatures[i] = likely * hazard * (hazard + size) + unlikely * bend
        weights[i], chances[i] = unlikely, mills / _ROOT_TWO_PI
    return loss


class ProbitLoss(Likelihood):
    def __init__(self, events: Floats, others: Floats) -> None:
        self.events, self.others = np.array([events, others], float)  # one layout, and so one compilation
        self.least = least_binomial_loss(events, others)

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        residuals, losses, out = np.require(eta, float, ["C", "W"]), [], np.empty((3, eta.shape[2]))
        for own in residuals[:, 0]:
            rest = _evaluate_rows(self.events, self.others, own, out)
            losses.append(rest - out[1] @ np.log(out[2]))
        return np.array(losses) - self.least, residuals

    def curvature(self, eta: Floats) -> Curvature:
        out = np.empty((3, eta.shape[1]))
        _evaluate_rows(self.events, self.others, np.array(eta[0], float), out)
        return Curvature(out[:1])


@dataclass(frozen=True)
class Probit(Binomial):
    """Two labels or proportions, as for `Binomial`, with a normal latent variable in place of a logistic one."""

    name = "probit"
    ratio_name = None
    link_name = "probit"
    tail_step = 0.2  # about 1/η, at the η where the gradient has vanished

    def bind(self, values: Floats, weights: Floats) -> Likelihood:
        return ProbitLoss(weights * values, weights * (1 - values))

    def null_guess(self, response: Response, weights: Floats, offset: Floats | None) -> Floats:
        log_odds = super().null_guess(response, weights, None)
        # A chance near 1 has few digits.
        guess = -np.sign(log_odds) * self.link(super().mean(-np.abs(log_odds)))
        return guess if offset is None else guess - offset.dot(weights)

    def mean(self, eta: Floats) -> Floats:
        from scipy.special import ndtr

        return np.asarray(ndtr(eta))

    def link(self, chances: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(ndtri(chances))
