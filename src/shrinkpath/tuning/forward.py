"""Splits in time, whose test rows all lie after their training rows.

The rows are cut into consecutive periods. The first is only trained on, and each later one is tested by a fit
on every row before it (forward chaining). A cut never falls between equal times.

A group belongs to the period of its earliest row, and is tested whole. A fit then trains on the rows of earlier
groups, but only on those that lie before the cut, so it sees neither a tested group nor the future.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from shrinkpath.arrays import Indices
from shrinkpath.errors import InputError
from shrinkpath.notes import Note, Option
from shrinkpath.tuning.given_folds import LabelledFolds
from shrinkpath.tuning.grouping import Grouping
from shrinkpath.tuning.splits import NEVER_HELD_OUT, Folds, Split, Splits

# If a cut costs the earlier groups more of their rows than this, the groups run side by side, not one after another.
_MOST_LOST = 0.5
_KIND = "time order"


class Timeline:
    """The rows' `times`, which may be any numbers that sort as the times do."""

    def __init__(self, times: np.ndarray, rows: Grouping) -> None:
        self.times, self.rows = times, rows
        self.starts = times  # for each row, the time of its group's earliest row
        if rows.groups is not None:
            earliest = np.full(len(rows.live_groups), times.max())
            np.minimum.at(earliest, rows.groups, times)
            self.starts = earliest[rows.groups]

    def equal_folds(self, n_folds: int) -> Folds:
        """Periods as equal as ties allow. Without ties or groups, these are scikit-learn's `TimeSeriesSplit`."""
        n_live = int(self.rows.live.sum())
        cuts = self._cuts(n_live - n_live // (n_folds + 1) * np.arange(n_folds, 0, -1))
        periods = np.searchsorted(cuts, self.starts, side="right")
        return self._chained([np.flatnonzero(periods == 1 + fold) for fold in range(n_folds)])

    def labelled_folds(self, given: Any) -> Folds:
        """The user's labels mark the periods. The earliest is not tested, unless rows labelled −1 precede it."""
        labelled = LabelledFolds.of(given, self.rows)
        members = [np.flatnonzero(labelled.codes == code) for code in range(len(labelled.labels))]
        codes = sorted(range(len(members)), key=lambda code: self.starts[members[code]].min())
        for earlier, later in pairwise(codes):
            if self.starts[members[earlier]].max() >= self.starts[members[later]].min():
                raise InputError(
                    "With ",
                    Option("order"),
                    f", folds must follow one another in time, but {labelled.labels[earlier]!r} and "
                    f"{labelled.labels[later]!r} overlap. Give ",
                    Option(self.rows.option),
                    " as a count.",
                    kind=_KIND,
                )
        fold_ids = labelled.given
        if self.starts[members[codes[0]]].min() == self.starts.min() and len(codes) > 1:
            fold_ids = fold_ids if fold_ids.dtype.kind in "if" else fold_ids.astype(object)
            fold_ids[members[codes.pop(0)]] = NEVER_HELD_OUT
        folds = self._chained([members[code] for code in codes])
        return replace(folds, fold_ids=fold_ids, labels=[labelled.labels[code] for code in codes])

    def latest(self, fraction: float) -> Split:
        """One split, which tests about the last `fraction` of the rows."""
        (cut,) = self._cuts(np.array([(1 - fraction) * self.rows.live.sum()]))
        test = np.flatnonzero(self.starts >= cut)
        return self._rows_before(test), test

    def _cuts(self, wanted: np.ndarray) -> np.ndarray:
        """Distinct times at which periods begin, with as nearly as possible the `wanted` numbers of rows before."""
        times, sizes = np.unique(self.starts[self.rows.live], return_counts=True)
        if len(times) <= len(wanted):
            raise self._too_few_times(len(times), len(wanted))
        candidates, n_before = times[1:], sizes.cumsum()[:-1]
        nearest = np.searchsorted((n_before[:-1] + n_before[1:]) / 2, wanted)
        # A long run of ties draws several cuts to one place, so they are moved apart.
        steps = np.arange(len(wanted))
        places = np.maximum.accumulate(nearest - steps).clip(max=len(candidates) - len(wanted)) + steps
        return candidates[places]

    def _chained(self, tests: list[Indices]) -> Folds:
        trains = {fold: self._rows_before(test) for fold, test in enumerate(tests)}
        if (kind := self.rows.absent_kind(trains[0])) is not None:
            remedy = Note(
                "It first appears after the earliest period. Use fewer ",
                Option(self.rows.option),
                ", or merge it with another class.",
            )
            raise self.rows.lacking(kind, remedy)
        folds = Folds.listed(Splits(self.rows.n_rows, tests, trains))
        n_later = np.cumsum([len(test) for test in reversed(tests)])[::-1]
        # A cut that crosses a group leaves rows in neither part, so the splits are no partition.
        if any(len(trains[fold]) + n_later[fold] < self.rows.n_rows for fold in trains):
            return folds
        codes = np.where(folds.fold_ids == NEVER_HELD_OUT, len(tests), folds.fold_ids)
        return replace(folds, partitions=codes[None], is_chained=True)

    def _rows_before(self, test: Indices) -> Indices:
        cut, live = self.times[test].min(), self.rows.live
        is_before = self.times < cut
        if not (is_before & live).any():
            raise InputError(
                "No row lies before the first fold in ",
                Option("order"),
                ", so none can train it.",
                kind=_KIND,
            )
        if (is_before & live).sum() < (1 - _MOST_LOST) * ((self.starts < cut) & live).sum():
            raise self._overlapping_groups()
        return np.flatnonzero(is_before)

    def _too_few_times(self, n_times: int, n_splits: int) -> InputError:
        if self.rows.groups is not None and n_times <= 2 < len(np.unique(self.times)):
            return self._overlapping_groups()
        subject = "has" if self.rows.groups is None else "has the groups begin at"
        return InputError(
            Option("order"),
            f" {subject} {n_times:,} distinct time{'s' * (n_times > 1)}, but {n_splits + 1} are needed: "
            "one to train on, and one for each test set. ",
            self.rows.fewer_folds(n_times - 1) if n_times > 2 else "Give a column with finer times.",
            kind=_KIND,
        )

    def _overlapping_groups(self) -> InputError:
        return InputError(
            "The groups run side by side in time, so no split can both keep them whole and test on later rows. "
            "Use ",
            Option("order"),
            " alone to judge forecasts for these groups, or ",
            Option("groups"),
            " alone to judge predictions for new ones.",
            kind=_KIND,
        )
