"""Matching each per-row argument with the rows of X."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from shrinkpath.errors import InputTypeError
from shrinkpath.families import BaseFamily
from shrinkpath.families.targets import Labels
from shrinkpath.intake import classes, frames
from shrinkpath.intake.columns import Column, columns_of, frame_column
from shrinkpath.intake.data import NUMBERS, Data, are_folds
from shrinkpath.intake.matrices import is_genotypes, real_matrix
from shrinkpath.notes import Option
from shrinkpath.tables.names import require_columns, require_distinct

_SEVERAL_COLUMNS = ("y", "offset")


def line_up(
    X: Any,
    arguments: dict[str, Any],
    family: BaseFamily | None = None,
    labels: Labels | None = None,
    *,
    n_rows: int | None = None,
    is_table: bool = False,
    keeps_named: bool = False,
) -> Data:
    """Give each per-row argument its columns, and leave out the rows of a frame that have no target.

    `labels` are those of a fitted model, or () for a block of a table whose classes are not yet known.
    The columns that arguments name leave X, unless it `keeps_named` ones.
    X may be None for a block whose features were not read, given `n_rows` and `is_table`.
    """
    given = {name: value for name, value in arguments.items() if value is not None}
    if given:
        frames.require_same_order({"X": X, **given})
    if frames.is_frame(X):
        frame = frames.pandas_or_polars(X)
        data = Data(frame, len(frame), True)
        # Polars would turn the labels in an Arrow dictionary into text.
        _read_named_columns(data, X if frames.library_of(X) == "pyarrow" else frame, given, keeps_named)
    elif is_genotypes(X):
        data = _with_genotypes(X, given, keeps_named)
    else:
        X = None if X is None and n_rows is not None else real_matrix(X)
        data = Data(X, X.shape[0] if n_rows is None else n_rows, is_table)
    for name, value in given.items():
        if name not in data.columns:
            _add(data, name, value)
    if family is not None and family.task != "regression" and "y" in given:
        _mark_non_answers(data.columns["y"], family, labels)
    return _with_targets(data) if data.is_table and "y" in given else data


def _with_genotypes(X: Any, given: dict[str, Any], keeps_named: bool) -> Data:
    """Their covariates serve as a frame does."""
    from shrinkpath.intake.sample_ids import require_sample_order

    require_sample_order(X.samples, given)
    data = Data(X.covariates, len(X), True)
    if X.covariates is not None:
        _read_named_columns(data, X.covariates, given, keeps_named)
    return replace(data, X=replace(X, covariates=data.X))


def _are_labels(folds: Any) -> bool:
    """Rather than a count, "loo", a splitter or (train, test) pairs, which are passed on as they are."""
    if not hasattr(folds, "__len__") or hasattr(type(folds), "split"):
        return False
    if not isinstance(folds, list | tuple):
        return True
    return bool(folds) and not (
        isinstance(folds[0], list | tuple) and any(np.ndim(part) for part in folds[0])
    )


def _add(data: Data, name: str, value: Any) -> None:
    if isinstance(value, str) and not (are_folds(name) and value == "loo"):
        raise InputTypeError(
            Option(name, value),
            " names a column, but X is not a data frame. Pass the values.",
            kind="wrong type",
        )
    if are_folds(name) and not _are_labels(value):
        data.rules[name] = value
        return
    if are_folds(name) and isinstance(value, np.ndarray) and value.shape[1:] == (data.n_rows,):
        value = value.T  # a line of labels for each repeat
    data.columns[name] = columns_of(value, name, data.n_rows, is_label=name not in NUMBERS)


def _read_named_columns(data: Data, source: Any, given: dict[str, Any], keeps_named: bool) -> None:
    if not any(isinstance(value, str | Integral | list | tuple) for value in given.values()):
        return
    names, taken = frames.column_names(data.X), set()
    for argument, value in given.items():
        if wanted := named_columns(argument, value, names, data.n_rows):
            require_columns(wanted, names, argument)
            require_distinct(wanted)
            data.columns[argument] = [frame_column(source, name, names.index(name)) for name in wanted]
            data.roles[argument] = wanted if isinstance(value, list | tuple) else wanted[0]
            taken.update(wanted)
    if taken and not keeps_named:
        data.X = frames.select(data.X, [place for place, name in enumerate(names) if name not in taken])


def named_columns(argument: str, value: Any, names: list[str], n_rows: int | None = None) -> list[str]:
    """The columns that an argument names; none if it holds values. pandas may name columns by numbers."""
    if isinstance(value, str):
        return [] if are_folds(argument) and value == "loo" and value not in names else [value]
    if isinstance(value, Integral):
        return [] if are_folds(argument) else [str(value)]
    if argument not in _SEVERAL_COLUMNS or not isinstance(value, list | tuple):
        return []
    are_distinct_words = all(isinstance(item, str) for item in value) and len(set(value)) == len(value)
    # One item for each row is a label, unless each is the name of a different column.
    if len(value) == n_rows:
        are_names = are_distinct_words and all(item in names for item in value)
    else:
        is_known = all(isinstance(item, str | Integral) for item in value) and any(
            str(item) in names for item in value
        )
        are_names = is_known or (are_distinct_words and n_rows is not None and len(value) <= len(names))
    return list(map(str, value)) if are_names else []


def _mark_non_answers(y: list[Column], family: BaseFamily, labels: Labels | None) -> None:
    if family.task == "binary" and len(y) == 1:
        y[0] = classes.without_non_answers(y[0], labels)
    elif family.task == "survival" and len(y) > 1:
        y[:] = [classes.without_non_answers(column, ()) for column in y]


def _with_targets(data: Data) -> Data:
    gaps = [column.missing for column in data.columns["y"] if column.missing is not None]
    if not gaps:
        return data
    kept = ~np.any(gaps, axis=0)
    return replace(data.take(kept), kept=kept)
