"""The library's messages in the terms of someone at the command line: flags, and rows of their file."""

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from shrinkpath.errors import InputError

if TYPE_CHECKING:
    from shrinkpath.arrays import Indices

# A quotation is the user's own text, and is never reworded.
_QUOTATION = r"""(?<!\w)'(?:[^'\\]|\\.)*'|(?<!\w)"(?:[^"\\]|\\.)*\""""
_SYNONYMS = {"l1_ratios": "l1_ratio", "groups": "group_column", "outer_folds": "nested"}
_PHRASES = {
    "The test fraction": "--test-fraction",
    "Set sheet": "Set --sheet",
    "Set decimal": "Set --decimal",
    "Set day_first": "Give --day-first or --month-first",
    "name it in categorical": "name it in --categorical",
    "(text= in Python, --categorical on the command line)": "with --categorical, or leave it out with --drop",
    "Read it in batches.": "Use fewer rows or columns.",
    "In outer_folds: folds must": "--nested must",
    "In outer_folds:": "With --nested:",
    "Give stability_selection an": "Give an",
    ", threshold and": ", --threshold and",
    "a positive y": "a positive target",
    "Use offset": "Use --offset",
    "and tol is": "and --tol is",
    "or omit groups": "or omit --group-column",
    "repeats needs folds": "--repeats needs --folds",
    ", or None for all": "",
}
# An option's name is plain English too, so it counts as one only in these places.
_AS_SUBJECT = r"(?= (?:'|(?:must|names|needs|applies|gives|splits|ends|has|is)\b))"
_REWORDED = re.compile(
    rf"{_QUOTATION}|(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})"
    r"|(?<![\w./-])(?:(?P<keyword>[a-z][a-z_0-9]*)=(?P<value>'[^']*'|\w+(?:\.\d+)?|)"
    rf"|(?P<name>[a-z][a-z0-9]*_[a-z_]+|^[a-z]{{2,}}{_AS_SUBJECT})|(?P<data>[Xy]))(?![\w/]|\.\w)"
)


def in_flags(message: str, args: Namespace | None) -> str:
    """A message of the library's, with flags in place of its Python arguments."""
    flags = {} if args is None else args.flags

    def reworded(match: re.Match[str]) -> str:
        if match["phrase"]:
            return _PHRASES[match["phrase"]]
        if match["data"]:
            words = "the target" if match["data"] == "y" else "the table"
            return words.capitalize() if match.start() == 0 else words
        name = match["keyword"] or match["name"]
        if (flag := flags.get(_SYNONYMS.get(name, name))) is None:
            return match[0]
        value = (match["value"] or "").strip("'")
        return flag if value in ("", "True", "False") else f"{flag} {value}"

    return _REWORDED.sub(reworded, message)


@contextmanager
def counting_rows(places: "Sequence[int] | Indices", prefix: str = "") -> Iterator[None]:
    """Name a row by its place in the user's table. The library counts from 0 in the part it was given."""

    def renumbered(match: re.Match[str]) -> str:
        is_row = match[1] is not None and int(match[1]) < len(places)
        return f"data row {places[int(match[1])] + 1}" if is_row else match[0]

    try:
        yield
    except InputError as error:
        row = rf"{_QUOTATION}|\brow (\d+)(?: \(counting from 0\))?"
        raise type(error)(prefix + re.sub(row, renumbered, str(error))) from None
