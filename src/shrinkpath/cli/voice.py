"""Notes in the terms of someone at the command line: flags, the target, and the rows of their table."""

import shlex
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.notes import Either, Note, Option, Part, Row, Voice

if TYPE_CHECKING:
    from shrinkpath.arrays import Indices

_NOUNS = {"X": "the table", "y": "the target"}
# The library's options whose flags go by other names.
_SYNONYMS = {
    "l1_ratios": "l1_ratio",
    "lam": "lambdas",
    "groups": "group_column",
    "outer_folds": "nested",
    "order": "order_by",
    "level": "interval",
    "text": "categorical",
}
_OPPOSITES = {"day_first": "--month-first", "standardize": "--no-standardize"}  # a second flag, for False


class CommandVoice(Voice):
    """Speaks of the flags that the running command has, and of no others."""

    most_listed = 30  # nobody can ask a finished command for the rest

    def __init__(self, args: Namespace | None) -> None:
        self._flags: dict[str, str] = {} if args is None else args.flags

    def offers(self, option: Option) -> bool:
        return option.name in _NOUNS or self._flag(option) is not None

    def option(self, option: Option) -> str:
        if (flag := self._flag(option)) is None:
            return _NOUNS.get(option.name, option.name.replace("_", " "))
        if option.name in _OPPOSITES and option.value is False:
            return _OPPOSITES[option.name]
        if option.name == "day_first" and option.value is ...:
            return f"{flag} or {_OPPOSITES[option.name]}"
        return " ".join([flag, *map(shlex.quote, _as_typed(option.value))])

    def row(self, row: Row) -> str:
        return f"data row {row.position + 1}"

    def either(self, either: Either) -> str:
        return either.command_line

    def sentence(self, parts: Iterable[Part]) -> str:
        parts = list(parts)
        text = super().sentence(parts)
        return text[:1].upper() + text[1:] if parts and isinstance(parts[0], Option | Row) else text

    def _flag(self, option: Option) -> str | None:
        return self._flags.get(_SYNONYMS.get(option.name, option.name)) or self._flags.get(option.name)


def _as_typed(value: Any) -> list[str]:
    """The words that follow a flag to give it this value. A switch takes none."""
    if value is ... or value is None or isinstance(value, bool):
        return []
    if isinstance(value, dict):
        return [f"{key}={each}" for key, each in value.items()]
    return [str(each) for each in value] if isinstance(value, list | tuple) else [str(value)]


def worded(message: object, args: Namespace | None) -> str:
    """A note, a warning or an error, as the running command says it."""
    note = message if isinstance(message, Note) else getattr(message, "note", None)
    return note.worded(CommandVoice(args)) if isinstance(note, Note) else str(message)


@contextmanager
def counting_rows(places: "Sequence[int] | Indices", prefix: str = "") -> Iterator[None]:
    """Name a row by its place in the user's table. The library counts within the part that it was given."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield
    except (InputError, InputTypeError) as error:
        raise type(error)(prefix, error.note.with_rows_at(places)) from error
    for warning in caught:
        note = getattr(warning.message, "note", None)
        renumbered = (
            warning.message if note is None else warning.category(Note(prefix, note.with_rows_at(places)))
        )
        warnings.warn(renumbered, stacklevel=1)
