"""The negative binomial's θ by maximum likelihood, for given means."""

import math

import numpy as np

from shrinkpath.families.base import FittedRows

_LEAST_THETA = 1e-4
_POISSON_LIKE = 1e3  # times the mean count: a θ that adds a thousandth to the Poisson's variance
_LARGEST_ETA = 300.0  # so that the means, and their ratios to θ, stay finite
_LONGEST_STEP, _ACCURACY, _MOST_STEPS = 2.0, 1e-6, 50  # in log θ


def likeliest_theta(fitted: FittedRows, start: float) -> float:
    """By Newton's method in log θ, within a bracket. Counts that vary no more than a Poisson's get the largest θ."""
    from scipy.special import digamma, polygamma

    y, weights, means = fitted.values, fitted.weights, np.exp(np.minimum(fitted.eta, _LARGEST_ETA))
    counts, codes = np.unique(y, return_inverse=True)  # few, and the special functions are slow
    shares = np.bincount(codes, weights)
    low, high = math.log(_LEAST_THETA), math.log(_POISSON_LIKE * max(float(weights @ y), 1))
    log_theta, largest = min(math.log(start), high), high
    for _ in range(_MOST_STEPS):
        theta = math.exp(log_theta)
        excess = (y - means) / (theta + means)
        score = shares @ (digamma(theta + counts) - digamma(theta))
        score -= weights @ (np.log1p(means / theta) + excess)
        bend = shares @ (polygamma(1, theta + counts) - polygamma(1, theta))
        bend += weights @ ((means / theta + excess) / (theta + means))
        low, high = (log_theta, high) if score > 0 else (low, log_theta)
        curvature = -(score + theta * bend)
        step = math.copysign(min(abs(score) / max(curvature, 1e-300), _LONGEST_STEP), score)
        following = min(log_theta + step, largest)
        if abs(following - log_theta) < _ACCURACY or high - low < _ACCURACY:
            break
        log_theta = (
            following
            if low < following < high or following == high == largest > log_theta
            else (low + high) / 2
        )
    return math.exp(log_theta)
