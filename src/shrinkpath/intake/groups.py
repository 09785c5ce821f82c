"""`column_groups`: which features enter and leave a model together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, as_floats
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.intake.per_column import PerColumn, as_mapping
from shrinkpath.notes import Columns, Option

TERMS = "terms"
_OPTION = "column_groups"


@dataclass(frozen=True, eq=False)
class ColumnGroups:
    names: tuple[str, ...]
    codes: Indices  # for each feature, its group's position among the names

    def selected(self, features: Indices) -> list[str]:
        """The groups that hold any of these features."""
        return [self.names[code] for code in np.unique(self.codes[features]).tolist()]

    def followed_by(self, sources: Sequence[str]) -> "ColumnGroups":
        """With further features, each in the group that is named for its source."""
        codes = dict(zip(self.names, range(len(self.names))))
        added = [codes.setdefault(source, len(codes)) for source in sources]
        return ColumnGroups(tuple(codes), np.append(self.codes, np.array(added, np.intp)))

    def factors(self, given: Any, columns: PerColumn) -> Floats | None:
        """`penalty_factor` for each feature. It may also name groups, or have a number for each."""
        option, count = "penalty_factor", len(self.names)
        if (mapping := as_mapping(given, columns.columns)) is None:
            if np.shape(given) == (count,) != self.codes.shape:
                given = as_floats(given, option)[self.codes]
            return columns.numbers(given, option, 1.0)
        by_group, codes = np.ones(count), dict(zip(self.names, range(count)))
        for key in mapping:
            if str(key) in codes:
                by_group[codes[str(key)]] = as_floats(mapping[key], option)
        by_column = {key: factor for key, factor in mapping.items() if str(key) not in codes}
        return columns.numbers(by_column, option, by_group[self.codes])

    def require_shared(self, factors: Floats) -> None:
        """A factor of 0 or ∞ takes a column out of its group. All the others must agree."""
        is_member = (factors > 0) & (factors < np.inf)
        codes, factors, shared = self.codes[is_member], factors[is_member], np.empty(len(self.names))
        shared[codes] = factors
        if (differs := shared[codes] != factors).any():
            name = self.names[codes[differs.argmax()]]
            raise InputError(
                Option("penalty_factor"),
                f" differs within the group {name!r}, which has one penalty. Give the group one factor.",
                kind="conflicting options",
            )


def column_groups(given: Any, columns: PerColumn) -> ColumnGroups | None:
    """From "terms", {name: columns}, or a label for each column."""
    if given is None:
        return None
    if isinstance(given, str) and given == TERMS:
        return _from_members({}, columns)
    if isinstance(given, Mapping):
        return _from_members(given, columns)
    if isinstance(given, str) or not hasattr(given, "__len__"):
        forms = f" must be 'terms', a label for each column, or {{name: [columns]}}, not {given!r}."
        raise InputTypeError(Option(_OPTION), forms, kind="wrong type")
    if (by_column := as_mapping(given, columns.columns)) is None:
        return _from_labels(given, columns)
    members: dict[Any, list[Any]] = {}
    for column, label in zip(by_column, _checked(list(by_column.values())).tolist()):
        members.setdefault(label, []).append(column)
    return _from_members(members, columns)


def _from_members(members: Mapping[Any, Any], columns: PerColumn) -> ColumnGroups:
    """Each column that is not listed is a group of its own, with all its features."""
    features, sources = columns.names_and_sources()
    names, codes = list(map(str, members)), np.full(columns.n_features, -1)
    for code, keys in enumerate(members.values()):
        if not len(places := columns.chosen(keys, _OPTION).nonzero()[0]):
            raise InputError(Option(_OPTION), f" lists no column for {names[code]!r}.", kind="wrong shape")
        if len(taken := places[codes[places] >= 0]):
            both = f" in both {names[codes[taken[0]]]!r} and {names[code]!r}. Groups may not overlap."
            raise InputError(
                Option(_OPTION), " has ", Columns(features[taken[0]]), both, kind="repeated name"
            )
        codes[places] = code
    others: dict[str, int] = {}
    rest = np.flatnonzero(codes < 0).tolist()
    codes[rest] = [others.setdefault(sources[j], len(names) + len(others)) for j in rest]
    if clashes := others.keys() & names:
        advice = ", which is not in it. Rename the group."
        raise InputError(
            Option(_OPTION), " names a group after ", Columns(min(clashes)), advice, kind="repeated name"
        )
    return ColumnGroups((*names, *others), codes)


def _from_labels(given: Any, columns: PerColumn) -> ColumnGroups:
    """Groups are in the sorted order of their labels."""
    labels, encoding = _checked(given), columns.encoding
    if encoding is not None and len(labels) == len(encoding.columns) + len(encoding.left_out):
        by_column = dict(zip(encoding.columns, np.delete(labels, list(encoding.left_out_places))))
        if by_column.keys() >= set(encoding.sources):
            labels = np.array([by_column[source] for source in encoding.sources])
    if len(labels) != columns.n_features:
        count = columns.n_features if encoding is None else len(encoding.columns) + len(encoding.left_out)
        raise InputError(
            Option(_OPTION),
            f" has {len(labels):,} labels, but there are {count:,} columns to fit.",
            kind="wrong shape",
        )
    names, codes = np.unique(labels, return_inverse=True)
    return ColumnGroups(tuple(map(str, names.tolist())), codes)


def _checked(given: Any) -> np.ndarray:
    if isinstance(given, list | tuple) and set(map(type, given)) in ({int}, {str}):  # none can be at fault
        return np.array(given)
    labels = given if isinstance(given, np.ndarray) else np.array(given, object)
    items = labels.tolist() if labels.dtype.kind not in "iuU" else []
    if labels.ndim != 1 or any(isinstance(item, list | tuple | set | np.ndarray) for item in items):
        advice = " takes one label for each column. To list each group's columns, give {name: [columns]}."
        raise InputTypeError(Option(_OPTION), advice, kind="wrong type")
    if any(item is None or str(item) in ("nan", "<NA>") for item in items):
        advice = " has a missing label. Give a column that stands alone a label of its own."
        raise InputError(Option(_OPTION), advice, kind="missing values")
    return np.array(items) if items else labels
