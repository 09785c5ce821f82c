"""The statistics behind the diagnostic plots. Each costs a sort, and gives a bounded number of points."""

import numpy as np

from shrinkpath.arrays import Floats, Indices

MAX_CURVE_POINTS = 400


def equal_groups(scores: Floats, sizes: Floats, count: int) -> Indices:
    """Codes of at most `count` groups of about equal total size, by rising score. Ties stay together."""
    _, ranks = np.unique(scores, return_inverse=True)
    totals = np.bincount(ranks, sizes)
    middles = (totals.cumsum() - totals / 2) / totals.sum()
    return np.unique(np.minimum(middles * count, count - 1).astype(np.intp), return_inverse=True)[1][ranks]


def calibration(
    predicted: Floats, observed: Floats, weights: Floats, exposure: Floats
) -> tuple[Floats, Floats, Floats]:
    """For groups by predicted rate: the predicted rate, the observed rate and its standard error."""
    groups = equal_groups(predicted / exposure, weights * exposure, min(max(len(predicted) // 18, 2), 10))
    sizes = np.bincount(groups, weights * exposure)
    expected, rates = (np.bincount(groups, weights * values) / sizes for values in (predicted, observed))
    deviations = weights * (observed - rates[groups] * exposure)
    return expected, rates, np.sqrt(np.bincount(groups, deviations**2)) / sizes


def gains(scores: Floats, along: Floats, up: Floats) -> tuple[Floats, Floats]:
    """The running shares of `along` and of `up`, from the highest score down. Ties make one diagonal step.

    With the weights of the negative and of the positive rows, this is the ROC curve.
    """
    _, ranks = np.unique(-scores, return_inverse=True)
    x, y = (np.append(0, np.bincount(ranks, part).cumsum()) / part.sum() for part in (along, up))
    shown = _thinned(x + y)
    return x[shown], y[shown]


def kaplan_meier(start: Floats, stop: Floats, event: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Times, and the share surviving beyond each, for rows at risk over (start, stop]."""
    times, places = np.unique(stop, return_inverse=True)
    # Going back in time, a row joins the risk set at its stop, and leaves it on reaching its start.
    leaving = np.bincount(times.searchsorted(start, side="right"), weights, len(times) + 1)[1:]
    at_risk = (np.bincount(places, weights) - leaving)[::-1].cumsum()[::-1]
    hazards = np.bincount(places, weights * event) / at_risk
    origin = min(max(start.min(), 0), times[0])
    return np.append(origin, times), np.append(1, (1 - hazards.clip(max=1)).cumprod())


def thinned_steps(times: Floats, shares: Floats) -> tuple[Floats, Floats]:
    shown = _thinned(1 - shares)
    return times[shown], shares[shown]


def confusion(observed: Floats, predicted: Indices) -> Floats:
    """(K, K) totals of `observed`, which is (K, n), by true class and then predicted class."""
    return np.array([np.bincount(predicted, row, len(observed)) for row in observed])


def _thinned(progress: Floats) -> Indices:
    """Enough points of a curve, evenly spread over the rising `progress`, to draw it."""
    if len(progress) <= MAX_CURVE_POINTS:
        return np.arange(len(progress))
    levels = np.linspace(progress[0], progress[-1], MAX_CURVE_POINTS)
    return np.unique(np.append(progress.searchsorted(levels[:-1]), [progress.argmax(), len(progress) - 1]))
