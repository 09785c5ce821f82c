"""What the Huber and quantile families share: a loss whose derivative is a clipped residual, and a robust scale."""

from abc import abstractmethod
from copy import copy
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.families.base import BaseFamily, Curvature, Likelihood, Response
from shrinkpath.jit import each, select, summed, vector_kernel

# Outside the band the loss has no curvature. This share of the slope of the chord from the band's middle stands in
# for it, so that a Newton step is finite even when fewer rows are in the band than coefficients are active.
_LEAST_CURVATURE = 1e-4
NORMAL_MEDIAN = 0.6745  # of the size of a standard normal variable
_NULL_STEPS = 6
_SLACK = 1 - 1e-9  # so that rounding does not decide between the two middle rows


class ClippedRows(NamedTuple):
    """Minus the derivative of a row's loss is slope·(target − η), clipped to lie between `low` and `high`."""

    targets: Floats
    weights: Floats
    slope: float
    low: float
    high: float


@vector_kernel
def evaluate_clipped(rows: ClippedRows, eta: Floats) -> float:
    """The loss. Replaces `eta` by the residuals, which are minus its gradient in η."""
    targets, weights, slope, low, high = rows
    loss, half_width = 0.0, 0.5 / slope
    for i in each(len(targets)):
        error = targets[i] - eta[i]
        clipped = select(slope * error > high, high, select(slope * error < low, low, slope * error))
        loss += summed(weights[i] * clipped * (error - half_width * clipped))
        eta[i] = weights[i] * clipped
    return loss


@vector_kernel
def _evaluate_batch(rows: ClippedRows, etas: Floats, losses: Floats) -> None:
    for b in range(len(etas)):
        losses[b] = evaluate_clipped(rows, etas[b, 0])


class ClippedLoss(Likelihood):
    _damping = 0.0

    def __init__(self, targets: Floats, weights: Floats, slope: float, low: float, high: float) -> None:
        targets, weights = np.array([targets, weights], float)  # one layout, and so one compilation
        self.rows = ClippedRows(targets, weights, float(slope), float(low), float(high))

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        residuals, losses = np.require(eta, float, ["C", "W"]), np.empty(len(eta))
        _evaluate_batch(self.rows, residuals, losses)
        return losses, residuals

    def curvature(self, eta: Floats) -> Curvature:
        targets, weights, slope, low, high = self.rows
        errors = slope * (targets - eta)
        beyond = np.maximum(errors / high, errors / low)  # in widths of the band on that side
        nearness = 1 / np.maximum(beyond, 1)
        outside = nearness * np.maximum(_LEAST_CURVATURE, self._damping * nearness)
        return Curvature(slope * weights * np.where(beyond <= 1, 1, outside))

    def damped(self, damping: float) -> "ClippedLoss":
        """With this share of the band's curvature just outside it, falling as a barrier's would."""
        loss = copy(self)
        loss._damping = damping
        return loss


def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    """The least of the values at or below which lies this share of the weight."""
    order = values.argsort()
    totals = weights[order].cumsum()
    return float(values[order[np.searchsorted(totals, _SLACK * share * totals[-1])]])


def robust_scale(values: Floats, weights: Floats) -> float:
    """A standard deviation from the median distance to the median, among the values that differ from it."""
    distances = np.abs(values - weighted_quantile(values, weights, 0.5))
    is_counted = (distances > 0) & (weights > 0)
    if not is_counted.any():
        return 0.0
    return weighted_quantile(distances[is_counted], weights[is_counted], 0.5) / NORMAL_MEDIAN


class RobustFamily(BaseFamily):
    """One numeric response, on which a far row pulls no harder than a near one."""

    robust = True

    @property
    def level(self) -> float:
        """The quantile of y near which the null model lies."""
        return 0.5

    @property
    def band_curvature(self) -> float:
        """The loss's second derivative within the band."""
        return 1.0

    def null_guess(self, response: Response, weights: Floats, offset: Floats | None) -> Floats:
        """The quantile. A complete family goes on from there by Newton's method, for as long as that gains."""
        values = response.values if offset is None else response.values - offset[0]
        start = weighted_quantile(values, weights, self.level)
        if not self.is_complete:
            return np.array([start])
        targets, _, slope, low, high = self.bind(values - start, weights).rows
        shift, best, least = 0.0, 0.0, np.inf
        for _ in range(_NULL_STEPS):
            errors = slope * (targets - shift)
            clipped = np.minimum(np.maximum(errors, low), high)
            pull, curvature = float(weights @ clipped), slope * float(weights @ (clipped == errors))
            if abs(pull) >= least:
                break
            best, least, shift = shift, abs(pull), shift + (pull / curvature if curvature else 0.0)
        return np.array([start + best])

    @abstractmethod
    def bind(self, values: Floats, weights: Floats) -> ClippedLoss: ...

    def mean(self, eta: Floats) -> Floats:
        return eta
