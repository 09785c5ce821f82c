"""Options that are given for columns: by name, by position, as a mask, or as a value for each."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Mask, as_floats
from shrinkpath.checks import whole_number
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.intake.frames import has_index, library_of
from shrinkpath.lazy import cached_property
from shrinkpath.notes import Columns, Note, Option
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.names import no_such_column


def listed(keys: Any) -> list[Any]:
    """One or several columns as a list. A mask gives its positions."""
    items = _items(keys)
    return [place for place, item in enumerate(items) if item] if _is_mask(items) else items


def _items(keys: Any) -> list[Any]:
    if keys is None:
        return []
    if isinstance(keys, str) or not hasattr(keys, "__iter__"):
        return [keys]
    return keys.to_pylist() if library_of(keys) == "pyarrow" else list(keys)


def _is_mask(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, bool | np.bool_) for item in items)


def as_mapping(given: Any, columns: Sequence[str] | None) -> Mapping[Any, Any] | None:
    """A dict, or a pandas series whose index says which column each value is for. None for values in order.

    `columns` are None if X has no names.
    """
    if isinstance(given, Mapping):
        return given
    if not has_index(given) or given.ndim != 1:
        return None
    keys = given.index.tolist()
    if keys == list(range(len(keys))) and not set(map(str, keys)).issubset(columns or ()):
        return None  # the index that pandas gives by default
    if columns is None and not all(re.fullmatch(r"x?\d+", str(key)) for key in keys):
        return None  # names that X cannot be matched with
    if len(set(keys)) < len(keys):
        raise InputError(
            "A series of values for columns repeats a label. Give each column one.", kind="repeated name"
        )
    return dict(zip(keys, given.tolist()))


def column_keys(keys: Any, columns: Sequence[str]) -> list[str]:
    """The names that `keys` spell or mask, which may or may not be among `columns`."""
    items = _items(keys)
    if not _is_mask(items):
        return list(map(str, items))
    flags = as_mapping(keys, columns) or dict(zip(columns, items) if len(items) == len(columns) else ())
    return [str(name) for name, flag in flags.items() if flag] if flags else list(map(str, items))


def names_and_sources(encoding: Encoding | None, n_features: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Each feature's name, and that of the column which it came from."""
    if encoding is not None:
        return encoding.feature_names, encoding.sources
    names = tuple(f"x{j}" for j in range(n_features))
    return names, names


def positions(keys: Any, argument: str, names: Sequence[str], sources: Sequence[str]) -> list[int]:
    """The features that `keys` name or number, each once."""
    places, is_masked = _Places(names, sources), _is_mask(_items(keys))
    found: list[int] = []
    for key in listed(keys):
        if isinstance(key, str) or (str(key) in places and not is_masked):
            found += places.of(str(key), argument)
        else:
            found.append(whole_number(key, f"A position in {argument}", 0, len(names) - 1))
    return list(dict.fromkeys(found))


class _Places(dict[str, list[int]]):
    """The features of each name. The name of a frame's column covers all its levels."""

    def __init__(self, names: Sequence[str], sources: Sequence[str]) -> None:
        for j, spellings in enumerate(zip(names, sources)):
            for name in set(spellings):
                self.setdefault(name, []).append(j)

    def of(self, name: str, argument: str) -> list[int]:
        if name not in self:
            raise no_such_column(name, list(self), argument)
        return self[name]


class PerColumn:
    """Reads such options as an entry for each feature. `names` are for columns that are not encoded."""

    def __init__(
        self, n_features: int, encoding: Encoding | None, names: Sequence[str] | None = None
    ) -> None:
        self.n_features, self.encoding = n_features, encoding
        self.columns = names if encoding is None else encoding.columns

    def numbers(self, given: Any, option: str, default: float | Floats) -> Floats | None:
        """From one number, one for each feature, or some by name or position."""
        if given is None:
            return None
        values = np.full(self.n_features, default)
        if (mapping := as_mapping(given, self.columns)) is not None:
            # A single level overrides its whole column, in whichever order they were written.
            entries = [(self._find(key, option), value) for key, value in mapping.items()]
            for places, value in sorted(entries, key=lambda entry: -len(entry[0])):
                values[places] = as_floats(value, option)
        else:
            values[:] = self._in_order(as_floats(given, option), option)
        self.refuse(values, np.isnan(values), option, "hold numbers")
        return values

    def chosen(self, keys: Any, option: str) -> Mask:
        """From names, positions or a mask."""
        items = _items(keys)
        if _is_mask(items):
            if (flags := as_mapping(keys, self.columns)) is None:
                return self._in_order(np.array(items), option)
            items = [key for key, flag in flags.items() if flag]
        mask = np.zeros(self.n_features, bool)
        for key in items:
            mask[self._find(key, option)] = True
        return mask

    def refuse(self, values: Floats, is_bad: Mask, option: str, rule: str) -> None:
        """Name the first feature whose value breaks a `rule`, which follows the word "must"."""
        if is_bad.any():
            j = int(is_bad.argmax())
            column = str(j) if self.columns is None else Columns(self.names_and_sources()[0][j])
            said = f" must {rule}, but is {values[j]:g} for column "
            raise InputError(Option(option), said, column, ".", kind="out of range")

    @cached_property
    def _places(self) -> _Places:
        return _Places(*self.names_and_sources())

    def names_and_sources(self) -> tuple[Sequence[str], Sequence[str]]:
        if self.encoding is None and self.columns is not None:
            return self.columns, self.columns
        return names_and_sources(self.encoding, self.n_features)

    @cached_property
    def _has_number_names(self) -> bool:
        """pandas may name columns by numbers, and then a number cannot also be a position."""
        return self.columns is not None and all(name.isdigit() for name in self.columns)

    def _find(self, key: Any, option: str) -> list[int]:
        if isinstance(key, str) or self._has_number_names or (self.columns and str(key) in self._places):
            return self._places.of(str(key), option)
        if not isinstance(key, Integral):
            raise InputTypeError(
                Option(option), f" takes names or positions of columns, not {key!r}.", kind="wrong type"
            )
        self._require_positions(option)
        if not -self.n_features <= int(key) < self.n_features:
            raise InputError(
                self._mismatch(option, f"names column {key}"), ", counted from 0.", kind="no such column"
            )
        return [int(key)]

    def _in_order(self, values: np.ndarray, option: str) -> np.ndarray:
        encoding = self.encoding
        if (
            encoding
            and encoding.left_out
            and values.shape == (len(encoding.columns) + len(encoding.left_out),)
        ):
            self._require_positions(option)  # meant for the table's columns, even if the features are as many
        if values.shape not in ((), (self.n_features,)):
            self._require_positions(option)
            what = "is a mask of" if values.dtype == bool else "has"
            raise InputError(self._mismatch(option, f"{what} shape {values.shape}"), ".", kind="wrong shape")
        return values

    def _mismatch(self, option: str, fault: str) -> Note:
        return Note(Option(option), f" {fault}, but ", Option("X"), f" has {self.n_features} columns")

    def _require_positions(self, option: str) -> None:
        encoding = self.encoding
        if encoding is not None and (encoding.left_out or encoding.sources != encoding.columns):
            raise InputError(
                "The frame's columns are encoded as other features, so ",
                Option(option),
                " must name them.",
                kind="needs names",
            )
