"""For the scikit-learn estimators, which read their input by scikit-learn's rules."""

import sys
from typing import Any

import numpy as np

from shrinkpath.errors import InputError
from shrinkpath.intake.frames import has_index, is_frame, library_of, pandas_or_polars
from shrinkpath.notes import Option, Row


def by_position(given: Any) -> Any:
    """Without a pandas index, so that its rows are paired with others' by position."""
    if isinstance(given, tuple):
        return tuple(map(by_position, given))
    return given.reset_index(drop=True) if has_index(given) else given


def require_plain(given: Any, argument: str) -> None:
    """Refuse what scikit-learn would misread: it uses the values under a mask, and the raw ticks of times."""
    masked = sys.modules.get("numpy.ma")
    if masked is not None and masked.is_masked(given):
        row = int(np.argwhere(np.atleast_1d(given.mask))[0, 0])
        advice = ". Remove the row or fill in the value."
        raise InputError(Option(argument), " has a masked value in ", Row(row), advice, kind="missing value")
    if _holds_times(given):
        advice = " holds dates or durations. Convert them to numbers, such as days."
        raise InputError(Option(argument), advice, kind="wrong type")


def _holds_times(given: Any) -> bool:
    if is_frame(given):
        dtypes = set(pandas_or_polars(given).dtypes)
    elif library_of(given) == "pyarrow":
        return bool(sys.modules["pyarrow"].types.is_temporal(given.type))
    else:
        first = given[0] if isinstance(given, list | tuple) and given else given
        dtypes = {getattr(first, "dtype", None)}
    return any(
        dtype.is_temporal() if hasattr(dtype, "is_temporal") else getattr(dtype, "kind", "") in ("m", "M")
        for dtype in dtypes
    )
