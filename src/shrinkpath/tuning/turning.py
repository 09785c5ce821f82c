"""Telling that a held-out curve has passed its best, so that the costly end of the grid can be left out."""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats

_LEAST_RISE = 0.01  # of the best score. A smaller one could be a plateau before weaker columns enter
_LEAST_GAIN = 0.02  # of the best score. After a smaller fall, the columns that matter may not have entered
_LEAST_ERRORS = 0.7  # standard errors of the best score. That of the rise itself is several times smaller
_CAUTION = 1.25  # a guess from a few splits aims this much further, since going back for more is dearer


class Wait(NamedTuple):
    """How far past its best a curve is followed."""

    steps: int  # at least: enough for a plot to show the rise
    share_of_gain: float  # a rise by so much of the fall from the first score is enough


USUAL = Wait(6, math.inf)
# Curves and pairs have a grid of long steps, and by its best score few groups are left to make a second valley.
WITH_CURVES = Wait(3, 0.05)


def has_turned(errors: Floats, ses: Floats, is_one_valley: bool = False, wait: Wait = USUAL) -> bool:
    """Whether each (blend's) curve ends well above its least, for its standard error too, and is still rising.

    Any rise will do where some splits have gone to the end of the grid, and found no second valley.
    """
    errors, margin = np.where(np.isnan(errors), np.inf, errors), 0 if is_one_valley else 1
    return all(
        _has_risen(curve, margin * _LEAST_ERRORS * se[curve.argmin()], margin * _LEAST_RISE, wait)
        for curve, se in zip(errors, ses)
    )


def end_of_valley(errors: Floats) -> int | None:
    """For a few splits' whole curve, the length past its least from which it never falls back."""
    never_falls = np.flatnonzero(errors <= np.minimum.accumulate(errors[::-1])[::-1])
    later = never_falls[never_falls > errors.argmin() + _CAUTION * USUAL.steps]
    return int(later[0]) + 1 if len(later) and errors[later[0]] > errors.min() else None


def likely_turn(errors: Floats, n_rows: int, wait: Wait) -> int | None:
    """The length at which the curve of all splits should have turned, to judge by that of a few."""
    share = _CAUTION * max(_LEAST_RISE, math.sqrt(2 / n_rows))  # the standard error of a mean square
    return next(
        (end + 1 for end in range(1, len(errors)) if _has_risen(errors[:end], 0.0, share, wait)), None
    )


def _has_risen(curve: Floats, se: float, share: float, wait: Wait) -> bool:
    best, last = int(curve.argmin()), curve[-1]
    if best >= len(curve) - wait.steps or not last >= curve[-wait.steps :].max():
        return False
    rise, gain, size = float(last - curve[best]), float(curve[0] - curve[best]), abs(curve[best])
    is_clear = rise > se and rise > share * size
    return bool(is_clear or (gain > _LEAST_GAIN * size and rise > wait.share_of_gain * gain))
