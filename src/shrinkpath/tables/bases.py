"""The few functions of one column from which its curve, and its share in a pair, are made.

A number has a ramp between each two knots, which rises from 0 to 1 and is level elsewhere. Sums of ramps are the
broken lines through the knots, and a ramp's coefficient is the rise over its segment. So a norm of the
coefficients measures how rough a curve is, and coefficients of one sign make it monotone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices

RAMPS, LEVELS, MONTH, WEEKDAY = KINDS = ("ramps", "levels", "month", "weekday")
PERIOD_NAMES = {
    MONTH: ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    WEEKDAY: ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
}
_FIRST_WEEKDAY = 3  # 1970-01-01 was a Thursday
_MOST_DAYS = 1e9  # well within what a NumPy date holds
_MOST_VALUES = 8192  # of a distribution that is merged with others
_CAPPING_ROUNDS = 8
# From even quantiles at 0 to Chebyshev's at 1: the tails are long, and often hold the bends.
_TAIL_WEIGHT = 0.5


class Distribution(NamedTuple):
    """A column's distinct values in increasing order, and the weight of the rows at each."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "Distribution":
        distinct, places = np.unique(values[weights > 0], return_inverse=True)
        return cls(distinct.astype(float), np.bincount(places, weights[weights > 0]).astype(float))

    def merge(self, other: "Distribution") -> "Distribution":
        return self.of(*map(np.concatenate, zip(self, other))).bounded()

    def bounded(self) -> "Distribution":
        """With runs of light values moved onto the last of each, so that blocks of any size can be summed up."""
        if len(self.values) <= _MOST_VALUES:
            return self
        totals = self.weights.cumsum()
        ends = totals.searchsorted(np.linspace(0, totals[-1], _MOST_VALUES // 2))
        kept = np.union1d(ends[:-1], [len(totals) - 1])
        return Distribution(self.values[kept], np.diff(totals[kept], prepend=0))

    def knots(self, n_segments: int) -> Floats:
        """Values at quantiles, from the least to the greatest.

        No value counts for more than one segment, or a column that is mostly 0 would have few knots left.
        """
        if len(self.values) <= n_segments + 1:
            return self.values
        weights = self.weights
        for _ in range(_CAPPING_ROUNDS):
            weights = np.minimum(weights, weights.sum() / n_segments)
        ranks = weights.cumsum() - weights / 2
        even = np.linspace(0, 1, n_segments + 1)
        wanted = even + _TAIL_WEIGHT * (np.sin(even * np.pi / 2) ** 2 - even)
        places = np.interp(ranks[0] + wanted * np.ptp(ranks), ranks, np.arange(len(ranks)))
        return self.values[np.union1d(places.round().astype(int), [0, len(ranks) - 1])]


class Basis(NamedTuple):
    """Functions of one column, each less its mean in training."""

    column: str
    kind: str  # one of KINDS
    # The knots; or the positions among a category's indicators; or the months or weekdays, from 0.
    points: tuple[float, ...]
    means: tuple[float, ...]
    variances: tuple[float, ...]

    @classmethod
    def indicators(cls, column: str, kind: str, points: Indices, shares: Floats) -> "Basis":
        return cls(column, kind, tuple(points.tolist()), _shares(shares), _shares(shares * (1 - shares)))

    @classmethod
    def ramps(cls, column: str, distribution: Distribution, n_segments: int) -> "Basis":
        values, weights = distribution
        knots = distribution.knots(n_segments)
        segments, within = np.divmod(np.interp(values, knots, np.arange(len(knots))), 1)
        whole, linear, squared = (
            np.bincount(segments.astype(int), weights / weights.sum() * within**power, len(knots))
            for power in range(3)
        )
        beyond = whole[:0:-1].cumsum()[::-1]
        means, squares = beyond + linear[:-1], beyond + squared[:-1]
        return cls(column, RAMPS, tuple(knots.tolist()), _shares(means), _shares(squares - means**2))

    @classmethod
    def calendar(cls, column: str, kind: str, days: Distribution) -> "Basis":
        shares = np.bincount(_periods(days.values, kind), days.weights) / days.weights.sum()
        found = np.flatnonzero(shares)
        return cls.indicators(column, kind, found, shares[found])

    @property
    def name(self) -> str:
        return f"{self.column} ({self.kind})" if self.kind in PERIOD_NAMES else self.column

    @property
    def width(self) -> int:
        return len(self.means)

    def of_feature(self, values: Floats) -> Floats:
        """(width, n) for the values of a number, or the days of a date."""
        return self.at(values if self.kind == RAMPS else _periods(values, self.kind))

    @np.errstate(over="ignore")
    def at(self, values: np.ndarray) -> Floats:
        """(width, n) for values that are on the scale of `points`."""
        points = np.array(self.points, float)[:, None]
        if self.kind != RAMPS:
            return self.centered(values == points)
        rises = values - points[:-1]
        rises /= np.diff(points, axis=0)
        return self.centered(rises.clip(0, 1, out=rises))

    def at_nodes(self) -> Floats:
        """(width, 1 + width) at each knot; or at none of the levels, and then at each."""
        shape = self.width, 1 + self.width
        return self.centered(1 - np.tri(*shape) if self.kind == RAMPS else np.eye(*shape, 1))

    def neighbours(self, values: Floats) -> tuple[Indices, Floats]:
        """`of_feature` as a mix of nodes: their (k, n) places and shares. Where all values are nodes, k is 1."""
        points = np.array(self.points)
        if self.kind != RAMPS:
            nodes = np.zeros(len(PERIOD_NAMES[self.kind]), np.intp)
            nodes[points.astype(np.intp)] = 1 + np.arange(self.width)
            return nodes[_periods(values, self.kind)][None], np.ones((1, len(values)))
        between = np.interp(values, points, np.arange(len(points)))
        lower = between.astype(np.intp)
        if not (shares := between - lower).any():
            return lower[None], np.ones((1, len(values)))
        return np.array([lower, np.minimum(lower + 1, self.width)]), np.array([1 - shares, shares])

    def centered(self, functions: np.ndarray) -> Floats:
        return np.asarray(functions - np.array(self.means)[:, None])

    @property
    def shares(self) -> Floats:
        """The training rows' share at each of `points`. A row between two knots is divided between them."""
        if self.kind != RAMPS:
            return np.array(self.means)
        return np.maximum(-np.diff([1.0, *self.means, 0.0]), 0)

    def covariance(self) -> Floats:
        """Of the functions in training. Where one ramp is above 0, those before it are 1."""
        means = np.array(self.means)
        covariance = (np.minimum.outer(means, means) if self.kind == RAMPS else 0) - np.outer(means, means)
        np.fill_diagonal(covariance, self.variances)
        return np.asarray(covariance)

    def coarser(self, width: int) -> "Basis":
        """With the knots nearest to fewer quantiles, or the commonest levels. A calendar stays whole."""
        if width >= self.width or self.kind in PERIOD_NAMES:
            return self
        if self.kind == LEVELS:
            kept = np.sort(np.argsort(-self.shares, kind="stable")[:width])
            return self.indicators(self.column, LEVELS, np.array(self.points)[kept], self.shares[kept])
        knots = np.array(self.points)
        kept = knots.searchsorted(Distribution(knots, self.shares).knots(width))
        mixture = np.eye(len(kept) - 1).repeat(np.diff(kept), axis=1)
        mixture *= np.diff(knots) / np.diff(knots[kept])[:, None]
        means, variances = mixture @ self.means, np.vecdot(mixture @ self.covariance(), mixture)
        return Basis(self.column, RAMPS, tuple(knots[kept].tolist()), _shares(means), _shares(variances))


def joint_covariance(bases: Sequence[Basis]) -> Floats:
    """Of one basis's functions; or of the products of two, were their columns independent."""
    first, *other = (basis.covariance() for basis in bases)
    return np.asarray(np.kron(first, *other) if other else first)


def _shares(values: Floats) -> tuple[float, ...]:
    return tuple(values.clip(0, 1).tolist())


def _periods(days: Floats, kind: str) -> np.ndarray:
    whole_days = np.floor(days.clip(-_MOST_DAYS, _MOST_DAYS)).astype(np.int64)
    if kind == WEEKDAY:
        return (whole_days + _FIRST_WEEKDAY) % 7
    return whole_days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
