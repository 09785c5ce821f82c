"""Checks of y, of labels and of parameters that several families share."""

from datetime import datetime, time
from numbers import Real
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Mask
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.notes import Option, Part, Row

Labels = tuple[Any, ...]


def require_range(y: Floats, valid: Mask, rule: str) -> None:
    """Refuse the first row that breaks `rule`, a sentence without its full stop."""
    if not valid.all():
        row = int(np.argmin(valid))
        raise InputError(
            Option("y"),
            f" is outside the family's range: {rule}, but ",
            Row(row),
            f" has {y[row]:g}. Correct or remove such rows, or choose another family.",
            kind="out of range",
        )


def parameter(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise InputTypeError(Option(name), f" must be a number, not {value!r}.", kind="wrong type")
    return float(value)


def plain_label(label: Any) -> Any:
    """A label as a value that JSON can hold."""
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = label.astype(f"{label.dtype.kind}8[us]")  # in any finer unit it would become an integer
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, datetime) and label.time() == time.min:
        label = label.date()
    if isinstance(label, bytes):
        return label.decode()
    return label if type(label) in (bool, int, float, str) else str(label)


def brief(labels: Labels) -> str:
    return ", ".join(map(repr, labels[:6])) + (", …" if len(labels) > 6 else "")


def require_every_class(shares: Floats, labels: Labels) -> None:
    if shares.min() <= 0:
        raise InputError(
            Option("y"),
            f" has no row of class {labels[int(shares.argmin())]!r} with a positive weight among the rows "
            "being fitted. Every class needs one: add rows, or merge or remove the class.",
            kind="empty class",
        )


def positive_or_unknown(value: Any, name: str, advice: Part = "") -> float | None:
    """A parameter that each fit learns if it is None."""
    if value is not None and not 0 < (value := parameter(value, name)) < np.inf:
        fault = f" must be positive and finite, not {value:g}. Leave it out to have it estimated."
        raise InputError(Option(name), fault, advice, kind="out of range")
    return value  # type: ignore[no-any-return]


def known(value: float | None, name: str) -> float:
    if value is None:
        advice = " is not known before a fit. Use a fitted model's family, or give it."
        raise InputError(Option(name), advice, kind="missing argument")
    return value
