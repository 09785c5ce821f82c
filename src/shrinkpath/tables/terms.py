"""How one source column becomes features: as a number, or as the indicators of its levels."""

from typing import NamedTuple

import numpy as np
import polars as pl

from shrinkpath.errors import DataWarning, InputError, warn
from shrinkpath.tables.frames import listing
from shrinkpath.tables.values import as_number, as_text, kind_of, parse_iso_dates

MISSING = "(missing)"
_NOUNS = {"number": "numbers", "date": "dates", "time": "times", "boolean": "true and false"}
_TRUTH = {"true": 1.0, "false": 0.0}


class Number(NamedTuple):
    """A column used as it is, with `mean` in its gaps."""

    column: str
    kind: str  # number, date or time
    mean: float
    indicator: bool  # whether a second feature marks the gaps

    def names(self) -> list[str]:
        return [self.column, f"{self.column}={MISSING}"] if self.indicator else [self.column]

    def conform(self, values: pl.Series) -> pl.Series:
        """A column whose type differs from the one in training, as numbers on the same scale."""
        kind = kind_of(values.dtype)
        if values.is_empty():
            return pl.Series(self.column, [], dtype=pl.Float64)
        if kind == "other":
            raise self._wrong_type(values)
        text = as_text(values).str.strip_chars().replace("", None)
        if text.null_count() == len(text):
            return text.cast(pl.Float64)
        if (kind, self.kind) == ("boolean", "number"):
            return as_number(values)
        if kind not in ("text", "factor") or self.kind == "time":
            raise self._wrong_type(values)
        parsed = parse_iso_dates(text) if self.kind == "date" else text.cast(pl.Float64, strict=False)
        unread = (parsed.is_null() & text.is_not_null()).arg_true()
        if len(unread):
            raise InputError(
                f"Column {self.column!r} held {_NOUNS[self.kind]} in training, but row {unread[0]} "
                f"(counting from 0) has {text[unread[0]]!r}. Correct the value, or make it missing."
            )
        return as_number(parsed)

    def _wrong_type(self, values: pl.Series) -> InputError:
        return InputError(
            f"Column {self.column!r} held {_NOUNS[self.kind]} in training, but now has the type "
            f"{values.dtype}. Convert it."
        )


class Category(NamedTuple):
    """A column with one indicator for each of `levels`. None stands for the missing level."""

    column: str
    kind: str  # what the levels were in training: text, number, boolean, date or time
    levels: tuple[str | None, ...]
    dropped: tuple[str | None, ...]  # the reference level, if there is one

    def names(self) -> list[str]:
        return [f"{self.column}={MISSING if level is None else level}" for level in self.levels]

    def codes(self, values: pl.Series) -> np.ndarray:
        """Each row's place in `levels`, or len(levels) for a row that has no indicator."""
        kind = kind_of(values.dtype)
        if kind == "other":
            raise InputError(f"Column {self.column!r} held categories in training, but now {values.dtype}.")
        text = as_text(values)
        found = text.unique().drop_nulls().sort()
        spellings: list[str | None] = [*found, None] if text.null_count() else list(found)
        places = self._places(spellings, loosely=self.kind != "text" or kind not in ("text", "factor"))
        lookup = np.array(places, dtype=np.min_scalar_type(len(self.levels)))
        codes = text.cast(pl.Enum(found)).to_physical().cast(pl.UInt32).fill_null(len(found))
        return lookup[codes.to_numpy()]

    def _places(self, spellings: list[str | None], *, loosely: bool) -> list[int]:
        nowhere = len(self.levels)
        places = {level: place for place, level in enumerate(self.levels)}
        places |= dict.fromkeys(self.dropped, nowhere)
        if loosely:
            places |= self._match_by_value(spellings, places)
        unseen = [
            MISSING if spelling is None else spelling for spelling in spellings if spelling not in places
        ]
        if unseen:
            effect = (
                f"count as {self.dropped[0] or MISSING!r}"
                if self.dropped
                else "get no effect from this column"
            )
            warn(
                f"Column {self.column!r} has {listing(unseen)}, unseen in training. Such rows {effect}.",
                DataWarning,
            )
        return [places.get(spelling, nowhere) for spelling in spellings]

    def _match_by_value(
        self, spellings: list[str | None], places: dict[str | None, int]
    ) -> dict[str | None, int]:
        """Where one side was parsed and the other was not, 7 is '007' and true is 'TRUE'."""
        by_value: dict[object, list[str | None]] = {}
        for level in places:
            by_value.setdefault(level_value(level), []).append(level)
        matched = {}
        for spelling in spellings:
            candidates = by_value.get(level_value(spelling), [])
            if len(candidates) > 1 and self.kind == "text":
                raise InputError(
                    f"Column {self.column!r} has {spelling}, which could be any of the levels "
                    f"{listing(candidates)}. Give the column as text."
                )
            if candidates and spelling not in places:
                matched[spelling] = places[candidates[0]]
        return matched


def level_value(level: str | None) -> object:
    """What a level's name stands for, so that different spellings of one value compare equal."""
    if level is None:
        return None
    word = level.strip().lower()
    for number in (int, float):
        try:
            return number(word)
        except ValueError:
            continue
    return _TRUTH.get(word, word.partition(" 00:00:00")[0] if word[:4].isdigit() else level)
