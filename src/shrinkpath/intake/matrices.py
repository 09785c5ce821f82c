"""An X that is not a frame."""

import sys
from typing import Any

import numpy as np

from shrinkpath.arrays import Matrix, as_floats, is_sparse, require_finite
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.intake.frames import is_frame
from shrinkpath.lazy import LazyModule
from shrinkpath.notes import Option
from shrinkpath.packed import PackedMatrix
from shrinkpath.tables.names import require_distinct
from shrinkpath.tables.table import Block, Table

pl: Any = LazyModule("polars")


def is_genotypes(X: Any) -> bool:
    # Importing that module would load Polars, and no one holds genotypes without having imported it.
    module = sys.modules.get("shrinkpath.intake.genotypes")
    return module is not None and isinstance(X, module.Genotypes)


def named_part(X: Any) -> Any:
    """The frame whose columns arguments may name: X itself, or the covariates of genotypes. Otherwise None."""
    return X.covariates if is_genotypes(X) else X if is_frame(X) else None


def real_matrix(X: Any) -> Matrix:
    """An array or a sparse matrix of any real type. Finiteness is left to the first pass over the values."""
    if is_sparse(X):
        if X.dtype.kind == "c":
            raise InputTypeError(
                Option("X"), " must hold real numbers (found complex numbers).", kind="wrong type"
            )
    elif type(X) is not np.ndarray or X.dtype.kind not in "biuf":
        if isinstance(X, PackedMatrix):
            return X
        _require_matrix(X)
        is_real = isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not hasattr(X, "mask")
        X = np.asarray(X) if is_real else as_floats(X, "X")
    if X.ndim != 2:
        raise InputError(
            Option("X"),
            f" must have rows and columns, but its shape is {X.shape}. "
            "Use X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row.",
            kind="wrong shape",
        )
    return X


def _require_matrix(X: Any) -> None:
    """Refuse a table whose names NumPy would drop, so that its columns would be taken by position."""
    if hasattr(X, "__row_blocks__") or (hasattr(X, "__dask_graph__") and hasattr(X, "columns")):
        advice = " must be in memory here. Pass X.compute(), or score files with shrinkpath.blocks.score."
    elif isinstance(X, dict) or getattr(getattr(X, "dtype", None), "names", None):
        advice = " has named columns. Make a data frame of it."
    else:
        return
    raise InputTypeError(Option("X"), advice, kind="wrong type")


def checked_names(names: Any, n_columns: int) -> list[str]:
    """`names` for the columns of an array, as text."""
    if isinstance(names, str | set | dict) or not hasattr(names, "__iter__"):
        raise InputTypeError(
            Option("names"), f" must list a name for each column, not {names!r}.", kind="wrong type"
        )
    listed = list(map(str, names))
    if len(listed) != n_columns:
        has = f" has {len(listed)} names, but "
        raise InputError(Option("names"), has, Option("X"), f" has {n_columns} columns.", kind="wrong shape")
    require_distinct(listed)
    return listed


def matrix_table(X: Matrix, names: list[str], labels: Any = ()) -> Table:
    """An array with names for its columns, ready to encode. The numbers in the columns `labels` are codes."""
    block = Block(names, X)
    if not labels:
        return Table(names, X.shape[0], block)
    require_finite(X, "X", names)
    rest = pl.DataFrame(
        [pl.Series(name, block.column(place)) for place, name in enumerate(names) if name in labels]
    )
    places = [place for place, name in enumerate(names) if name not in labels]
    numbers = Block([names[place] for place in places], (X.tocsc() if is_sparse(X) else X)[:, places])
    return Table(names, X.shape[0], numbers, rest)
