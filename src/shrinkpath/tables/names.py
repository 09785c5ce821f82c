"""Checks of column names, and how messages list them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from shrinkpath.errors import InputError, suggestion
from shrinkpath.notes import Columns, Option


def as_list(given: Any) -> list[Any]:
    """An option that takes none, one or several values."""
    if given is None:
        return []
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise InputError(
            f"{count} columns are named ",
            Columns(name),
            ". Give each column a name of its own.",
            kind="repeated name",
        )


def require_columns(wanted: Iterable[str], names: Sequence[str], argument: str) -> None:
    """Refuse a name that is not among `names`, suggesting the nearest."""
    if wanted := list(wanted):
        known = set(names)
        for name in wanted:
            if name not in known:
                raise no_such_column(name, names, argument)


def no_such_column(name: str, names: Sequence[str], argument: str) -> InputError:
    return InputError(
        Option(argument),
        " names ",
        Columns(name),
        f", but there is no such column.{hint(name, names)}",
        kind="no such column",
    )


def require_needed(needed: Sequence[str], names: Sequence[str]) -> None:
    """Refuse a table whose `names` lack a column that a model needs."""
    if absent := set(needed).difference(names):
        lacking = [name for name in needed if name in absent]
        nearest = suggestion(lacking[0], set(names) - set(needed))
        raise InputError(
            "The table lacks ", Columns(lacking), f", which the model needs.{nearest}", kind="no such column"
        )


def hint(name: str, names: Sequence[str]) -> str:
    """The nearest column name as a question, or else the first few names."""
    return suggestion(name, names) or f" The columns are {listing(names, limit=8)}."


def listing(values: Sequence[Any], limit: int = 5) -> str:
    """The first few values, quoted, for a message."""
    shown = ", ".join(repr(value)[:80] for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"
