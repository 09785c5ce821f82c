"""Folds, however they were made, and their (train, test) pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from shrinkpath.arrays import Indices

Split: TypeAlias = tuple[Indices, Indices]


@dataclass(frozen=True)
class Splits(Sequence[Split]):
    """(train, test) pairs. Training sets are built on demand, or leave-one-out would take n² memory."""

    n_rows: int
    tests: Sequence[Indices]
    trains: dict[int, Indices]  # only those that are not simply all the other rows

    def __len__(self) -> int:
        return len(self.tests)

    def __getitem__(self, index: Any) -> Any:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        test = self.tests[position]
        if position in self.trains:
            return self.trains[position], test
        return np.delete(np.arange(self.n_rows), test), test


@dataclass(frozen=True)
class _Members(Sequence[Indices]):
    """The rows of each fold of each partition, found on demand."""

    partitions: Indices
    n_folds: int

    def __len__(self) -> int:
        return len(self.partitions) * self.n_folds

    def __getitem__(self, index: Any) -> Any:
        repeat, fold = divmod(index, self.n_folds)
        return np.flatnonzero(self.partitions[repeat] == fold)


@dataclass(frozen=True)
class Folds:
    splits: Splits  # repeat by repeat, and fold by fold within each
    partitions: Indices | None  # (repeats, n) codes from 0, where each split trains on all the other rows
    fold_ids: np.ndarray  # (n,), or (repeats, n) for several repeats; −1 for a row that is never tested

    @classmethod
    def partitioned(cls, partitions: Indices, shown: np.ndarray | None = None) -> "Folds":
        """`shown` holds the user's own labels for the same folds."""
        shown = partitions if shown is None else shown
        partitions.flags.writeable = shown.flags.writeable = False
        splits = Splits(partitions.shape[1], _Members(partitions, int(partitions[0].max()) + 1), {})
        return cls(splits, partitions, shown[0] if len(shown) == 1 else shown)
