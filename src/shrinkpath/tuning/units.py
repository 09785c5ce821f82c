"""The rows or groups that folds are made of, and what each training set must hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shrinkpath.arrays import Indices, Mask
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.tuning.dealing import fold_codes, random_keys, stratified_codes
from shrinkpath.tuning.splits import Folds

_GROUPED_DRAWS = 20  # tries at a deal of groups that leaves every class in every training set


class Units:
    """What is dealt to the folds: the groups if there are any, and otherwise the rows. One of weight 0 is not live.

    `counts` is the number of live rows that each row stands for. See `make_folds` for `kinds` and `labels`.
    """

    group_names: np.ndarray | None
    groups: Indices | None

    def __init__(
        self, counts: np.ndarray, kinds: Indices | None, labels: Sequence[Any] | None, groups: Any
    ) -> None:
        self.n_rows, self.counts, self.kinds, self.labels = len(counts), counts, kinds, labels
        self.live: Mask = counts > 0
        self.group_names, self.groups = (
            (None, None) if groups is None else code_labels(groups, "groups", self.n_rows)
        )
        self.live_units = self.live if self.groups is None else np.bincount(self.groups, self.live) > 0
        self.n_live = int(np.count_nonzero(self.live_units))
        self.name = "rows" if groups is None else "groups"
        if self.n_live < len(self.live_units):
            self.name += " of positive weight"

    def require_enough(self, n_folds: int) -> None:
        if self.n_live < n_folds:
            remedy = (
                f"Use folds={self.n_live} or fewer." if self.n_live > 1 else "Cross-validation needs more."
            )
            raise InputError(f"{n_folds} folds need {n_folds} {self.name}, not {self.n_live}. {remedy}")

    def per_row(self, per_unit: np.ndarray) -> np.ndarray:
        return per_unit if self.groups is None else per_unit[self.groups]

    def strata(self) -> tuple[Indices, np.ndarray, np.ndarray]:
        """Each unit's stratum (its rarest kind, ranked by rarity), its rows of that kind, and its rows."""
        units = np.arange(self.n_rows) if self.groups is None else self.groups
        kinds = np.zeros(self.n_rows, dtype=np.intp) if self.kinds is None else self.kinds
        rarity = np.bincount(kinds, self.counts).argsort(kind="stable").argsort()[kinds]
        strata = np.full(len(self.live_units), rarity.max())
        np.minimum.at(strata, units[self.live], rarity[self.live])
        rarest = self.counts * (rarity == strata[units])
        return strata, np.bincount(units, rarest), np.bincount(units, self.counts)

    def deal(self, n_folds: int, seed: int, repeat: int) -> Indices:
        """Random folds. Units of no weight are dealt apart, so the rest fall as they would without them."""
        codes = np.empty(len(self.live_units), dtype=np.intp)
        if self.n_live < len(codes):
            codes[~self.live_units] = fold_codes(0, len(codes) - self.n_live, n_folds, seed, repeat)
        if self.groups is not None:
            return self._deal_groups(codes, n_folds, seed, repeat)
        if self.kinds is None:
            codes[self.live] = fold_codes(0, self.n_live, n_folds, seed, repeat)
        else:
            kinds = self.kinds[self.live]
            codes[self.live] = stratified_codes(kinds, np.bincount(kinds), n_folds, seed, repeat)
        return codes

    def _deal_groups(self, codes: Indices, n_folds: int, seed: int, repeat: int) -> Indices:
        """Deal from the largest group down, so that each run gives the folds groups that are alike."""
        strata, rarest, sizes = self.strata()
        for draw in range(_GROUPED_DRAWS):
            stream = repeat + (draw << 32)
            order = np.lexsort((random_keys(0, len(sizes), seed, ~stream), -sizes, -rarest))
            order = order[self.live_units[order]]
            codes[order] = stratified_codes(strata[order], np.bincount(strata[order]), n_folds, seed, stream)
            if self._confined_kind(self.per_row(codes)) is None:
                break
        return self.per_row(codes)

    def leave_one_out(self) -> Indices:
        """One fold for each unit of positive weight. Any other unit joins the fold before it."""
        return self.per_row(np.maximum(self.live_units.cumsum() - 1, 0))

    def _confined_kind(self, codes: Indices) -> int | None:
        """A needed kind that lies wholly within one fold."""
        if self.kinds is None or self.labels is None:
            return None
        for kind, label in enumerate(self.labels):
            homes = codes[self.live & (self.kinds == kind)]
            if label is not None and len(homes) and homes.min() == homes.max():
                return kind
        return None

    def partitioned(self, partitions: Indices, shown: np.ndarray | None = None) -> Folds:
        """The folds of these (repeats, n) codes, if every training set has the kinds that it needs."""
        for codes in partitions:
            if (kind := self._confined_kind(codes)) is not None:
                raise self._lacking(kind)
        return Folds.partitioned(partitions, shown)

    def require_whole_groups(self, codes: Indices, rows: Any = slice(None)) -> None:
        """Refuse `codes` of these rows that differ within a group."""
        if self.groups is None or self.group_names is None:
            return
        groups, homes = self.groups[rows], np.empty(len(self.group_names), dtype=np.intp)
        homes[groups] = codes
        if (strays := homes[groups] != codes).any():
            name = self.group_names.tolist()[groups[strays.argmax()]]
            raise InputError(f"folds splits the group {name!r}. Keep each group in one fold, or omit groups.")

    def require_usable(self, train: Indices, test: Indices, name: str) -> None:
        for part, members in ("training", train), ("test", test):
            if not self.live[members].any():
                raise InputError(f"{name} has no {part} rows of positive weight. Leave it out.")
        if (shared := np.isin(test, train)).any():
            raise InputError(f"{name} both trains and tests on row {test[shared][0]}. Keep the two apart.")
        self.require_whole_groups(np.repeat([0, 1], [len(train), len(test)]), np.concatenate([train, test]))
        if (kind := self.absent_kind(train)) is not None:
            raise self._lacking(kind)

    def absent_kind(self, rows: Indices) -> int | None:
        """A needed kind that has no live row among these."""
        if self.kinds is None or self.labels is None:
            return None
        absent = np.setdiff1d(self.kinds[self.live], self.kinds[rows[self.live[rows]]])
        return next((kind for kind in absent.tolist() if self.labels[kind] is not None), None)

    def _lacking(self, kind: int) -> InputError:
        assert self.labels is not None
        size = self.counts[self.kinds == kind].sum()
        return InputError(
            f"A training set would have no rows of the class {self.labels[kind]!r}, which has {size} in all. "
            f"It needs {self.name} in two folds or more: merge it with another class, or remove it."
        )


def label_array(labels: Any, name: str, n_rows: int) -> np.ndarray:
    # NumPy would turn a list's 1 and "1" into the same text, and its tuples into rows.
    values = np.fromiter(labels, dtype=object) if isinstance(labels, list | tuple) else np.asarray(labels)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"{name} needs one label for each of the {n_rows} rows, but has shape {values.shape}."
        )
    return values.ravel()


def code_labels(labels: Any, name: str, n_rows: int) -> tuple[np.ndarray, Indices]:
    """The distinct labels in sorted order, and each row's position among them."""
    values = label_array(labels, name, n_rows)
    if values.dtype != object:
        names, codes = np.unique(values, return_inverse=True)
        missing = names != names
    else:
        names, codes = _code_objects(values.tolist(), name)
        # None, and the missing values of NumPy and pandas, are not equal to themselves in the usual way.
        missing = np.array([label is None or str(label == label) != "True" for label in names])
    if missing.any():
        raise InputError(f"{name} has no label in row {missing[codes].argmax()}. Give every row one.")
    return names, codes


def _code_objects(values: list[Any], name: str) -> tuple[np.ndarray, Indices]:
    try:
        distinct = list(dict.fromkeys(values))
    except TypeError as error:
        raise InputTypeError(f"{name} must hold labels such as numbers or text ({error}).") from None
    try:
        distinct = sorted(distinct)
    except TypeError:
        distinct.sort(key=repr)
    position = {label: code for code, label in enumerate(distinct)}
    return np.fromiter(distinct, dtype=object), np.fromiter(map(position.get, values), dtype=np.intp)
