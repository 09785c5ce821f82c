"""Quantile regression, by the pinball loss with its corner rounded."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.errors import InputError
from shrinkpath.families.base import FittedRows, Refit
from shrinkpath.families.huber import narrowest_band, robust_residuals
from shrinkpath.families.robust import ClippedLoss, RobustFamily, weighted_quantile
from shrinkpath.families.targets import known, parameter, positive_or_unknown
from shrinkpath.notes import Option

# The smoothing, in median pinball losses. Each row inside the band adds about a twelfth of it to the exact loss. The
# exact solution has a residual of 0 for each coefficient and each tie, so the band narrows as they fill the rows.
_WIDEST, _NARROWEST = 0.5, 0.007
# With about as many columns as rows, the usual grid runs on until the fit interpolates and the objective is tiny.
_SQUARE, _SQUARE_NARROWING = 0.2, 4  # the most log(columns / rows), and the further narrowing there
_LEAST_LOSS = 0.25  # of that of normal errors at the same scale, for residuals that are nearly all 0


@dataclass(frozen=True)
class Quantile(RobustFamily):
    """The `quantile` τ of y given X, by default the median. A residual r costs τ·r if positive, else (τ − 1)·r.

    The fit averages that loss over shifts of r by up to `smoothing`, in the units of y. By default each fit
    takes this from its own residuals, so small that the objective is within 0.5% of the exact minimum.
    """

    quantile: float = 0.5
    smoothing: float | None = None

    name = "quantile"
    default_metric = "pinball"

    def __post_init__(self) -> None:
        object.__setattr__(self, "quantile", parameter(self.quantile, "quantile"))
        object.__setattr__(self, "smoothing", positive_or_unknown(self.smoothing, "smoothing"))
        if not 0 < self.quantile < 1:
            fault = f" must lie between 0 and 1, not {self.quantile:g}. The median is 0.5."
            raise InputError(Option("quantile"), fault, kind="out of range")

    @property
    def level(self) -> float:
        return self.quantile

    @property
    def band_curvature(self) -> float:
        return 0.5 / known(self.smoothing, "smoothing")

    @property
    def is_complete(self) -> bool:
        return self.smoothing is not None

    def completed(self, null: FittedRows, refit: Refit) -> Self:
        residuals, weights, scale, column_share = robust_residuals(null, refit)
        losses = self.pinball(residuals - weighted_quantile(residuals, weights, self.quantile))
        least = _LEAST_LOSS * min(self.quantile, 1 - self.quantile) * scale
        zeros = min(column_share + 1 - float(weights.sum()), 1)
        width = _NARROWEST / max(zeros, _NARROWEST / _WIDEST)
        if abs(math.log(column_share)) < _SQUARE:
            width /= _SQUARE_NARROWING
        smoothing = width * max(weighted_quantile(losses, weights, 0.5), least)
        return replace(self, smoothing=max(smoothing, narrowest_band(null)))

    def bind(self, values: Floats, weights: Floats) -> ClippedLoss:
        smoothing, high = known(self.smoothing, "smoothing"), self.quantile
        return ClippedLoss(values + (2 * high - 1) * smoothing, weights, self.band_curvature, high - 1, high)

    def misfit(self, deviances: Floats, n_values: int, total_weight: float) -> Floats:
        """That of asymmetric Laplace errors. The loss as it is fitted lies a constant below the pinball loss."""
        gap = known(self.smoothing, "smoothing") * self.quantile * (1 - self.quantile)
        return 2 * n_values * np.log(deviances / 2 + gap)

    def pinball(self, residuals: Floats) -> Floats:
        return np.maximum(self.quantile * residuals, (self.quantile - 1) * residuals)
