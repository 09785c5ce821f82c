"""Checking an encoding that was read from a model file."""

import sys
from typing import Any

from shrinkpath.errors import InputError
from shrinkpath.tables.terms import Category, Number


def encoding_fields(saved: Any) -> dict[str, Any]:
    """The fields of an `Encoding`, from what its `to_dict` gave."""
    _expect(_has_keys(saved, "terms", "sparse", "left_out", "notes"), "its fields are wrong")
    _expect(isinstance(saved["terms"], list) and type(saved["sparse"]) is bool, "its fields are wrong")
    _expect(_is_list(saved["left_out"], str) and _is_list(saved["notes"], str), "its notes are not text")
    terms = tuple(_load_term(term, place) for place, term in enumerate(saved["terms"]))
    _expect(len({term.column for term in terms}) == len(terms) > 0, "its columns are absent or repeated")
    return saved | {"terms": terms, "left_out": tuple(saved["left_out"]), "notes": tuple(saved["notes"])}


def _load_term(saved: Any, place: int) -> Number | Category:
    if _is_number(saved):
        return Number(saved["column"], saved["kind"], float(saved["mean"]), saved["indicator"])
    _expect(_is_category(saved), f"term {place} is neither a number nor a category")
    return Category(saved["column"], saved["kind"], tuple(saved["levels"]), tuple(saved["dropped"]))


def _is_number(saved: Any) -> bool:
    return (
        _has_keys(saved, *Number._fields)
        and isinstance(saved["column"], str)
        and saved["kind"] in ("number", "date", "time")
        and type(saved["mean"]) in (int, float)
        and abs(saved["mean"]) <= sys.float_info.max
        and type(saved["indicator"]) is bool
    )


def _is_category(saved: Any) -> bool:
    if not _has_keys(saved, *Category._fields):
        return False
    levels, dropped = saved["levels"], saved["dropped"]
    return (
        isinstance(saved["column"], str)
        and saved["kind"] in ("text", "number", "boolean", "date", "time")
        and _is_list(levels, str | None)
        and _is_list(dropped, str | None)
        and len(dropped) <= 1
        and len({*levels, *dropped}) == len(levels) + len(dropped)
    )


def _has_keys(saved: Any, *keys: str) -> bool:
    return isinstance(saved, dict) and saved.keys() == set(keys)


def _is_list(saved: Any, item_type: Any) -> bool:
    return isinstance(saved, list) and all(isinstance(item, item_type) for item in saved)


def _expect(condition: bool, fault: str) -> None:
    if not condition:
        raise InputError(f"The saved encoding is damaged: {fault}. Save the model again.")
