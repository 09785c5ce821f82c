"""The two losses behind the logistic, negative binomial, Poisson and gamma families.

Each is written once, as a kernel, which serves both whole batches of rows and the loop for small fits.
"""

from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.families.base import MAX_EXPONENT, Curvature, Likelihood
from shrinkpath.families.special import exp, log1p
from shrinkpath.jit import each, select, summed, vector_kernel


class CanonicalRows(NamedTuple):
    """With t = sign·η + shift, a row's loss is events·log(1 + e⁻ᵗ) + others·log(1 + eᵗ), or others·eᵗ − events·t."""

    events: Floats  # weighted successes, or counts
    others: Floats  # weighted failures, or rates
    is_logistic: bool
    sign: float
    shift: float
    least: float  # the sum of the losses of a perfect fit


@vector_kernel
def evaluate_rows(rows: CanonicalRows, eta: Floats, curvatures: Floats) -> float:
    """The loss. Replaces `eta` by the residuals, which are minus its gradient in η, and fills in `curvatures`."""
    events, others, is_logistic, sign, shift, least = rows
    loss = 0.0
    if is_logistic:  # in terms of the odds of the less likely outcome, in which nothing overflows or cancels
        for i in each(len(events)):
            t = sign * eta[i] + shift
            is_up, size, trials = t > 0, abs(t), events[i] + others[i]
            likely, unlikely = select(is_up, events[i], others[i]), select(is_up, others[i], events[i])
            odds = exp(-size)
            share = 1 / (1 + odds)
            loss += summed(unlikely * size + trials * log1p(odds))
            eta[i] = select(is_up, sign, -sign) * (likely * odds - unlikely) * share
            curvatures[i] = trials * odds * share * share
    else:
        for i in each(len(events)):
            t = sign * eta[i] + shift
            t = select(t > MAX_EXPONENT, MAX_EXPONENT, t)
            mean = others[i] * exp(t)
            loss += summed(mean - events[i] * t)
            eta[i], curvatures[i] = sign * (events[i] - mean), mean
    return loss - least


@vector_kernel
def _evaluate_batch(rows: CanonicalRows, etas: Floats, curvatures: Floats, losses: Floats) -> None:
    for b in range(len(etas)):
        losses[b] = evaluate_rows(rows, etas[b, 0], curvatures)


def x_log_ratio(x: Floats, total: Floats) -> Floats:
    """x·log(x / total), which is 0 where x is."""
    return x * np.log(np.divide(x, total, out=np.ones_like(x), where=x > 0))


def least_binomial_loss(events: Floats, others: Floats) -> float:
    """That of a fit which gives each row its own share of events, whatever the link."""
    return float(-(x_log_ratio(events, events + others) + x_log_ratio(others, events + others)).sum())


class CanonicalLoss(Likelihood):
    def __init__(
        self, events: Floats, others: Floats, is_logistic: bool, sign: float = 1, shift: float = 0
    ) -> None:
        if not is_logistic:
            least = (events - x_log_ratio(events, others)).sum()
        elif np.logical_and(events, others).any():
            least = least_binomial_loss(events, others)
        else:
            least = 0.0
        events, others = np.array([events, others], float)  # one layout, and so one compilation
        self.rows = CanonicalRows(events, others, is_logistic, float(sign), float(shift), float(least))

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        residuals, losses = np.require(eta, float, ["C", "W"]), np.empty(len(eta))
        _evaluate_batch(self.rows, residuals, np.empty(eta.shape[2]), losses)
        return losses, residuals

    def curvature(self, eta: Floats) -> Curvature:
        curvatures = np.empty(eta.shape)
        _evaluate_batch(self.rows, np.array(eta[None], float, order="C"), curvatures[0], np.empty(1))
        return Curvature(curvatures)
