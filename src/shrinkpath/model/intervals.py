"""Prediction intervals, from the errors that a model's folds made on their held-out rows.

Each held-out row gets a score, which says how wide an interval would have had to be to hold it. A model keeps
the scores' quantiles, and an interval is the set of values whose score is as usual as the level asks, as in
cross-conformal prediction. The family only shapes the interval, so its coverage does not rest on the family.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, ReadOnlyArrays
from shrinkpath.checks import number
from shrinkpath.errors import InputError
from shrinkpath.families import BaseFamily
from shrinkpath.notes import Option

MOST_QUANTILES = 999  # which reach to a level of 0.998
_LEAST_TAIL, _MOST_TAIL = 1e-300, 0.5  # beyond the second, the two ends would cross
_LEAST_EXCESS = 1e-8  # the relative variance that stands for none, and keeps the parameters finite


@dataclass(frozen=True, eq=False)
class HeldOutErrors(ReadOnlyArrays):
    """The score is y − mean; for gamma, log(y / mean); and for counts and Tweedie amounts, y's tail probability."""

    quantiles: Floats  # (K, m) of the scores, at 1/(m + 1), …, m/(m + 1)
    # The variance over the family's variance function, for tail probabilities.
    dispersion: float | None = None
    is_whole: bool = False  # whether those are of counts

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls, family: BaseFamily, y: Floats, eta: Floats, weights: Floats, n_rows: int
    ) -> "HeldOutErrors | None":
        """From (K, n) targets and held-out predictors, which may repeat some of the `n_rows` distinct rows."""
        mean, dispersion, is_whole = family.mean(eta), None, False
        if not has_tail_scores(family):
            scores = np.log(y) - eta if family.name == "gamma" else y - mean
        else:
            # A ratio of sums, since a few events at tiny means would rule a mean of Pearson's ratios.
            dispersion = float(weights @ (y - mean)[0] ** 2 / (weights @ _variance(family, mean[0])))
            is_whole = family.name != "tweedie" and bool((y == np.round(y)).all())
            if not 0 < dispersion < np.inf:
                return None
            scores = _distribution(family, mean, dispersion, is_whole).tail(y)
        if not np.isfinite(scores).all():
            return None
        return cls(np.array([_quantiles(each, weights, n_rows) for each in scores]), dispersion, is_whole)

    @np.errstate(over="ignore")
    def interval(self, family: BaseFamily, eta: Floats, level: Any) -> Floats:
        """(2, K, n) for (K, n) predictors."""
        level = number(level, "level", 1e-6, 1 - 1e-12, "between 0 and 1, such as 0.9")
        count = self.quantiles.shape[1]
        if level > (most := (count - 1) / (count + 1)) + 1e-12:
            reach = f" is {level:g}, but the held-out errors reach only to {np.floor(most * 1000) / 1000:g}."
            advice = " Lower it" + (", or fit on more rows." if count < MOST_QUANTILES else ".")
            raise InputError(Option("level"), reach, advice, kind="out of range")
        if self.dispersion is not None:
            tail = max(self._at(1 - level).item(), _LEAST_TAIL)
            # Where nearly all counts are 0, the median alone covers too many rows, and yet not those of high mean.
            tail = tail if tail < _MOST_TAIL else min(1 - level, 0.5)
            return _distribution(family, family.mean(eta), self.dispersion, self.is_whole).ends(tail)
        ends = np.array([self._at((1 - level) / 2), self._at((1 + level) / 2)])[..., None]
        return np.exp(eta + ends) if family.name == "gamma" else family.mean(eta) + ends

    def _at(self, share: float) -> Floats:
        ranks = np.arange(1, self.quantiles.shape[1] + 1)
        return np.array([np.interp(share * (len(ranks) + 1), ranks, each) for each in self.quantiles])


def has_tail_scores(family: BaseFamily) -> bool:
    """Whether the shape of y's distribution changes with its mean, so that no residual is alike in all rows."""
    return family.name in ("poisson", "negative_binomial", "tweedie")


def _quantiles(scores: Floats, weights: Floats, n_rows: int) -> Floats:
    """A new score is as likely to fall in any of the n + 1 gaps that n scores leave."""
    order, count = scores.argsort(), min(n_rows, MOST_QUANTILES)
    shares = weights[order] / weights.sum()
    places = ((shares.cumsum() - shares / 2) * n_rows + 0.5) / (n_rows + 1)
    # Sorted, since rounding may leave neighbours out of order.
    return np.sort(np.interp(np.arange(1, count + 1) / (count + 1), places, scores[order]))


def _variance(family: Any, mean: Floats) -> Floats:
    if family.name == "negative_binomial":
        return np.asarray(mean + mean**2 / family.theta)
    return np.asarray(mean ** getattr(family, "power", 1))


def _distribution(
    family: BaseFamily, mean: Floats, dispersion: float, is_whole: bool
) -> "_Counts | _Amounts":
    variance = dispersion * _variance(family, mean)
    return _Counts(mean, variance) if is_whole else _Amounts(mean, variance, getattr(family, "power", 1))


class _Counts:
    """Negative binomial with these moments, or Poisson if the variance is no more than the mean."""

    def __init__(self, mean: Floats, variance: Floats) -> None:
        excess = np.maximum(variance / mean - 1, _LEAST_EXCESS)
        self.size, self.chance = mean / excess, 1 / (1 + excess)

    def tail(self, y: Floats) -> Floats:
        """The lesser of the chances of y or less, and of y or more."""
        from scipy.special import betainc

        above = np.where(y > 0, betainc(np.maximum(y, 1), self.size, 1 - self.chance), 1)
        return np.minimum(betainc(self.size, y + 1, self.chance), above)

    def ends(self, tail: float) -> Floats:
        from scipy.stats import nbinom

        return np.array([nbinom.ppf(tail, self.size, self.chance), nbinom.isf(tail, self.size, self.chance)])


class _Amounts:
    """A Tweedie distribution's chance of 0, and otherwise the gamma distribution that gives these moments.

    Nothing falls below 0, so whatever the lower tail cannot use goes to the upper one.
    """

    def __init__(self, mean: Floats, variance: Floats, power: float) -> None:
        self.positive = -np.expm1(-(mean**2) / (variance * (2 - power))) if power < 2 else np.ones(mean.shape)
        size = mean / self.positive
        self.shape = 1 / np.maximum((variance / mean**2 + 1) * self.positive - 1, _LEAST_EXCESS)
        self.scale = size / self.shape

    def tail(self, y: Floats) -> Floats:
        from scipy.special import gammainc, gammaincc

        above = self.positive * gammaincc(self.shape, y / self.scale)
        above = np.where(y > 0, np.maximum(above / 2, above - (1 - self.positive)), 1)
        return np.minimum(1 - self.positive + self.positive * gammainc(self.shape, y / self.scale), above)

    def ends(self, tail: float) -> Floats:
        from scipy.special import gammainccinv, gammaincinv

        below = np.maximum(tail - (1 - self.positive), 0)
        upper = gammainccinv(self.shape, np.minimum((2 * tail - below) / self.positive, 1))
        return np.array([gammaincinv(self.shape, below / self.positive), upper]) * self.scale
