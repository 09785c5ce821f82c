"""Dividing rows into training and test sets."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.checks import held_out_fraction, whole_number
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.tuning.dealing import random_keys
from shrinkpath.tuning.given_folds import from_labels, from_pairs, is_pair
from shrinkpath.tuning.splits import Folds, Split
from shrinkpath.tuning.units import Units

_FORMS = 'a count, "loo", one label per row, (train, test) pairs or a scikit-learn splitter'


def make_folds(
    folds: Any,
    *,
    n_rows: int,
    weights: Floats | None = None,
    kinds: Indices | None = None,
    labels: Sequence[Any] | None = None,
    groups: Any = None,
    repeats: int = 1,
    seed: int = 0,
    counts: Indices | None = None,
) -> Folds:
    """The folds that `folds` describes, stratified by the codes `kinds` where they are ours to draw.

    Every training set must hold each kind that `labels` names. A label of None marks a kind that a fit can
    do without, such as censored rows. With groups or fold labels, a row may stand for several that are alike:
    `counts` then takes the place of `weights`, and says for how many of positive weight.
    """
    whole_number(repeats, "repeats", 1)
    whole_number(seed, "seed", 0)
    units = Units(_is_live(weights, n_rows) if counts is None else counts, kinds, labels, groups)
    if isinstance(folds, Integral):
        n_folds = whole_number(folds, "folds", 2)
        units.require_enough(n_folds)
        return units.partitioned(np.array([units.deal(n_folds, seed, repeat) for repeat in range(repeats)]))
    if repeats != 1:
        raise InputError("repeats needs folds to be a count: any other folds would be the same each time.")
    if isinstance(folds, str):
        if folds != "loo":
            raise InputError(f"folds must be {_FORMS}, not {folds!r}. Naming a column needs a data frame.")
        units.require_enough(2)
        return units.partitioned(units.leave_one_out()[None])
    if hasattr(folds, "split"):
        return from_pairs(folds.split(np.zeros((n_rows, 1)), kinds, units.groups), units)
    if not isinstance(folds, Iterable):
        raise InputTypeError(f"folds must be {_FORMS}, not {folds!r}.")
    if isinstance(folds, Iterator) or (isinstance(folds, list | tuple) and folds and is_pair(folds[0])):
        return from_pairs(folds, units)
    return from_labels(folds, units)


def holdout(
    fraction: float,
    *,
    n_rows: int,
    weights: Floats | None = None,
    kinds: Indices | None = None,
    groups: Any = None,
    seed: int = 0,
) -> Split:
    """One (train, test) split that tests about `fraction` of each kind, and trains on some of every kind."""
    fraction = held_out_fraction(fraction)
    whole_number(seed, "seed", 0)
    units = Units(_is_live(weights, n_rows), kinds, None, groups)
    strata, _, sizes = units.strata()
    order = np.lexsort((random_keys(0, len(sizes), seed, -1), strata))
    order = order[sizes[order] > 0]
    strata, ordered = strata[order], sizes[order]
    spare = np.append(strata[:-1] == strata[1:], False)  # the last of each stratum always trains
    if not spare.any():
        raise InputError(f"There are too few {units.name} to set any aside for testing.")
    totals = np.bincount(strata, ordered)
    quotas = np.diff(np.round(fraction * totals.cumsum()), prepend=0)
    middles = ordered.cumsum() - ordered / 2 - (totals.cumsum() - totals)[strata]
    chosen = spare & (middles < quotas[strata])
    tested = np.zeros(len(sizes), dtype=bool)
    tested[order[chosen if chosen.any() else spare.argmax()]] = True
    tested = units.per_row(tested)
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def _is_live(weights: Floats | None, n_rows: int) -> Mask:
    return np.ones(n_rows, dtype=bool) if weights is None else weights > 0
