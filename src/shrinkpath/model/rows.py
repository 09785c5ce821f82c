"""Reading the rows that a fitted model is asked to predict or score."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath import tables
from shrinkpath.arrays import Floats, Matrix, as_floats, as_matrix, is_sparse, require_finite
from shrinkpath.errors import DataWarning, InputTypeError, warn

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class NewRows:
    X: Matrix  # features, of any real type, not yet checked for NaN
    arguments: dict[str, Any]  # y, weights, offset, exposure or strata; None where not given

    @property
    def n(self) -> int:
        return self.X.shape[0]


def read_rows(
    X: Any, arguments: dict[str, Any], roles: dict[str, Any], encoding: "tables.Encoding | None"
) -> NewRows:
    """Turn X into features, and arguments that name its columns into their values."""
    if not tables.is_frame(X):
        tables.refuse_column_names(arguments)
        return NewRows(_array_features(X, encoding), arguments)
    if encoding is not None and all(value is None and name not in roles for name, value in arguments.items()):
        return NewRows(encoding.transform(X), arguments)  # no column holds an argument
    frame = tables.pandas_or_polars(X)
    names = set(tables.column_names(frame))
    # Weights are not looked up: a score is unweighted unless the caller says otherwise.
    remembered = {
        name: roles[name]
        for name, value in arguments.items()
        if value is None and name != "weights" and name in roles and _are_among(roles[name], names)
    }
    rest, arguments = tables.take_columns(frame, arguments | remembered)
    features, y = rest if encoding is None else frame, arguments.get("y")
    if y is not None and (kept := tables.rows_to_keep(y, len(frame))) is not None:
        arguments = {name: tables.on_kept_rows(values, kept, name) for name, values in arguments.items()}
        features = tables.to_polars(features).filter(kept)
        warn(tables.dropped_rows_note(len(features), len(kept)), DataWarning)
    if encoding is None:
        return NewRows(_numeric_features(tables.to_polars(features)), arguments)
    return NewRows(encoding.transform(features), arguments)


def _are_among(wanted: str | list[str], names: set[str]) -> bool:
    return names.issuperset([wanted] if isinstance(wanted, str) else wanted)


def _array_features(X: Any, encoding: "tables.Encoding | None") -> Matrix:
    if not (isinstance(X, np.ndarray) and not np.ma.isMA(X) and X.ndim == 2 and X.dtype.kind in "biuf"):
        X = as_matrix(X)
    if encoding is None or encoding.feature_names == encoding.columns:
        return X if is_sparse(X) else np.asarray(X)
    import polars as pl

    from shrinkpath.tables.terms import Number

    # Numeric columns that had gaps in training: only their indicators are lacking.
    numeric = all(isinstance(term, Number) and term.kind == "number" for term in encoding.terms)
    if not numeric or is_sparse(X) or X.shape[1] != len(encoding.columns):
        raise InputTypeError("The model encodes the columns of a data frame, so X must be a data frame too.")
    require_finite(X, "X", encoding.columns)
    return encoding.transform(pl.DataFrame(as_floats(X, "X"), schema=list(encoding.columns), orient="row"))


def _numeric_features(frame: "pl.DataFrame") -> Floats:
    """For a model fitted on an array, which knows its columns only as x0, x1, … or by position."""
    for name, dtype in frame.schema.items():
        if not dtype.is_numeric() and dtype.to_python() is not bool:
            raise InputTypeError(f"The model was fitted on an array, but column {name!r} is not numeric.")
    numbered = [f"x{j}" for j in range(frame.width)]
    return as_matrix((frame[numbered] if set(numbered) == set(frame.columns) else frame).to_numpy())
