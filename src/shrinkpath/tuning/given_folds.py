"""Folds that the user gives, as labels or as (train, test) pairs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from shrinkpath.arrays import Indices
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.tuning.splits import Folds, Splits
from shrinkpath.tuning.units import Units, code_labels


def from_labels(labels: Any, units: Units) -> Folds:
    """One label for each row; or an array with a line of them for each repeat, as `fold_ids` has."""
    repeated = isinstance(labels, np.ndarray) and labels.shape[1:] == (units.n_rows,) and len(labels)
    coded = [code_labels(line, "folds", units.n_rows) for line in (labels if repeated else [labels])]
    for names, codes in coded:
        if len(names) < 2:
            raise InputError("folds gives every row the same label. Cross-validation needs at least two.")
        if len(names) != len(coded[0][0]):
            raise InputError("Each repeat in folds must have the same number of folds.")
        if not (counts := np.bincount(codes, units.live)).all():
            name = names.tolist()[counts.argmin()]
            raise InputError(f"Every row of fold {name!r} has weight 0. Merge it with another fold.")
        units.require_whole_groups(codes)
    shown = np.array([names[codes] for names, codes in coded])
    return units.partitioned(np.array([codes for _, codes in coded]), shown)


def from_pairs(pairs: Iterable[Any], units: Units) -> Folds:
    tests: list[Indices] = []
    trains: dict[int, Indices] = {}
    for number, pair in enumerate(pairs):
        name = f"Split {number} of folds"
        if not is_pair(pair):
            raise InputError(f"{name} is not a (train, test) pair of lists of row numbers.")
        train, test = (_row_numbers(part, name, units.n_rows) for part in pair)
        units.require_usable(train, test, name)
        tests.append(test)
        if len(train) + len(test) < units.n_rows:
            trains[number] = train
    if not tests:
        raise InputError("folds holds no splits. A generator can be used only once: pass a list instead.")
    if not trains and (partitions := _tile(tests, units.n_rows)) is not None:
        return units.partitioned(partitions)
    first_tested = np.full(units.n_rows, -1)
    for number in reversed(range(len(tests))):
        first_tested[tests[number]] = number
    first_tested.flags.writeable = False
    return Folds(Splits(units.n_rows, tests, trains), None, first_tested)


def _tile(tests: list[Indices], n_rows: int) -> Indices | None:
    """Fold codes, if equally long runs of the test sets each cover every row once."""
    repeats, excess = divmod(sum(map(len, tests)), n_rows)
    if excess or len(tests) % repeats:
        return None
    partitions = np.full((repeats, n_rows), -1)
    for number, test in enumerate(tests):
        repeat, fold = divmod(number, len(tests) // repeats)
        partitions[repeat, test] = fold
    return partitions if partitions.min() >= 0 else None


def is_pair(item: Any) -> bool:
    sized = isinstance(item, list | tuple) and len(item) == 2
    return sized and all(hasattr(part, "__len__") and not isinstance(part, str | bytes) for part in item)


def _row_numbers(part: Any, name: str, n_rows: int) -> Indices:
    given = np.asarray(part)
    if given.dtype == bool and given.shape == (n_rows,):
        return np.flatnonzero(given)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise InputTypeError(f"{name} must hold row numbers, or one true or false for each row.")
    numbers = np.sort(given).astype(np.intp)
    if numbers.size and not 0 <= numbers[0] <= numbers[-1] < n_rows:
        raise InputError(f"{name} has row numbers outside 0 to {n_rows - 1}.")
    if (repeated := numbers[1:] == numbers[:-1]).any():
        raise InputError(f"{name} lists row {numbers[repeated.argmax()]} twice. Use weights to repeat rows.")
    return numbers
