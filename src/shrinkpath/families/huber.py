"""Huber's loss: least squares for small residuals, and absolute error for large ones."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from shrinkpath.arrays import EPS, Floats
from shrinkpath.families.base import FittedRows, Refit
from shrinkpath.families.robust import NORMAL_MEDIAN, ClippedLoss, RobustFamily, weighted_quantile
from shrinkpath.families.targets import known, positive_or_unknown

_THRESHOLD = 1.345  # in standard deviations: on normal errors, 95% as efficient as least squares
_SETTLED_RATIO, _MOST_REFITS = 0.7, 8  # a threshold this near the right one gives nearly the same residuals
_LEAST_SHARE = 1e-4  # of the scale of y itself, for a y that the columns give exactly
_LEAST_FREEDOM = 0.25  # of the rows, which a first fit is taken to leave for the residuals
_BAND_ROUNDINGS = 16
_FITTED_SHARE = 0.9  # of the rows. Slopes may grow to reach that many, and the others may be outliers
_RESOLVED_SHARE = 1e-8  # of that reach: the least band in which the certificate can still be read
_CONSTANT_SCALE = 1e-6  # of a constant y, which has no scale of its own


@dataclass(frozen=True)
class Huber(RobustFamily):
    """The loss is r²/2 for a residual r up to `delta` in size, and grows by `delta` for each unit beyond.

    By default each fit sets `delta` to 1.345 robust standard deviations of its own residuals.
    """

    delta: float | None = None

    name = "huber"
    default_metric = "mae"

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", positive_or_unknown(self.delta, "delta"))

    @property
    def is_complete(self) -> bool:
        return self.delta is not None

    @property
    def scale(self) -> float:
        """The standard deviation of the errors that `delta` suits."""
        return known(self.delta, "delta") / _THRESHOLD

    def completed(self, null: FittedRows, refit: Refit) -> Self:
        return replace(
            self, delta=max(_THRESHOLD * robust_residuals(null, refit).scale, narrowest_band(null))
        )

    def bind(self, values: Floats, weights: Floats) -> ClippedLoss:
        delta = known(self.delta, "delta")
        return ClippedLoss(values, weights, 1.0, -delta, delta)


def narrowest_band(null: FittedRows) -> float:
    """In a narrower one, rounding the intercept or the slopes would move rows too far across it."""
    reach = weighted_quantile(np.abs(null.values - null.eta), null.weights, _FITTED_SHARE)
    return max(_BAND_ROUNDINGS * EPS * float(np.abs(null.eta).max()), _RESOLVED_SHARE * reach)


class Residuals(NamedTuple):
    """Of a robust first fit, on the rows that are not tied at the null model."""

    values: Floats
    weights: Floats  # sum to the share of the rows that are not tied
    scale: float  # the standard deviation, if they are normal
    column_share: float  # as in `FittedRows`


def robust_residuals(null: FittedRows, refit: Refit) -> Residuals:
    """Take the scale from the median absolute residual, fit Huber's loss at that scale, and repeat.

    Rows that the null model fits exactly are left out, or a y that is mostly 0 would have no scale.
    """
    is_untied = null.values != null.eta

    def residuals_of(fitted: FittedRows) -> Residuals:
        values, weights = (fitted.values - fitted.eta)[is_untied], fitted.weights[is_untied]
        freedom = max(1 - fitted.used_share, _LEAST_FREEDOM)
        median = weighted_quantile(np.abs(values), weights, 0.5)
        return Residuals(values, weights, median / NORMAL_MEDIAN / math.sqrt(freedom), fitted.column_share)

    if not is_untied.any():
        scale = _CONSTANT_SCALE * (float(np.abs(null.values).max()) or 1.0)
        return Residuals(np.zeros(1), np.ones(1), scale, 1.0)
    found = residuals_of(null)
    least = _LEAST_SHARE * found.scale
    for _ in range(_MOST_REFITS):
        last, found = found, residuals_of(refit(Huber(_THRESHOLD * found.scale)))
        if not least < found.scale < _SETTLED_RATIO * last.scale:
            break
    return found._replace(scale=max(found.scale, least))
