"""Slopes times new rows, for slopes that are mostly zero and rows that have not been checked."""

import math
from typing import Any, TypeAlias

import numpy as np

from shrinkpath.arrays import Floats, Indices, Matrix, as_dense, is_sparse, require_finite
from shrinkpath.errors import InputError
from shrinkpath.notes import Option, Row
from shrinkpath.packed import PackedMatrix

# The slopes of m models: (m, p), or as `on_used_columns` gives them, which a caller may keep.
UsedSlopes: TypeAlias = tuple[Indices, Matrix]
Slopes: TypeAlias = Matrix | UsedSlopes

_TILE_CELLS = 2**20  # within the cache for a second pass, yet few calls: each can wait long for a busy core
_MIN_TILE_ROWS = 1024
_MAX_DENSE_SLOPES = 2**24  # 128 MB, beyond which sparse slopes are multiplied as they are
_CACHED_CELLS = 2**20  # of a product that is written to in no order
# Costs per cell of X, where reading it costs 1: copying it out, and multiplying it by one more model's slope.
_GATHER_COST, _MULTIPLY_COST = 6.0, 0.1


def on_used_columns(slopes: Slopes) -> UsedSlopes:
    """The columns that have a slope in any model, and the slopes on those alone."""
    if isinstance(slopes, tuple):
        return slopes
    used = np.unique(slopes.indices) if is_sparse(slopes) else np.flatnonzero(slopes.any(axis=0))
    return used, slopes if len(used) == slopes.shape[1] else slopes[:, used]


@np.errstate(over="ignore", invalid="ignore")
def slopes_times_rows(slopes: Slopes, X: Matrix, names: Any = None) -> Floats:
    """`slopes` times each row of X (n, p), as (m, n) in either layout. NaN and infinity are refused anywhere."""
    used, values = on_used_columns(slopes)
    if isinstance(X, PackedMatrix):  # its gaps are filled already
        return X.combined(used, values)
    multiply = _dense_product if isinstance(X, np.ndarray) else _sparse_product
    product, unused_total = multiply(used, values, X)
    # A sum is the quickest way to see a NaN, though one that merely overflows raises a false alarm.
    if not math.isfinite(np.einsum("ij->", product) + unused_total):
        require_finite(X, "X", names)
        if not (finite := np.isfinite(product).all(axis=0)).all():
            raise InputError(
                Option("X"),
                " is so large in ",
                Row(int(finite.argmin())),
                " that its prediction overflows.",
                kind="out of range",
            )
    return product


def _dense_product(used: Indices, values: Matrix, X: np.ndarray) -> tuple[Floats, float]:
    """The product, and a sum that includes the cells whose NaN it may not show: BLAS can skip a zero slope.

    It goes tile by tile, so that neither a conversion to float64 nor a choice of columns copies all of X.
    """
    (n, p), work = X.shape, _MULTIPLY_COST * values.shape[0]
    gathers = len(used) * (_GATHER_COST + work) < p * (1 + work)
    weights = as_dense(values) if gathers else _on_all_columns(used, values, p)
    ones = np.ones(p) if len(used) < p and X.dtype.kind == "f" else None
    product, total = np.empty((len(weights), n)), 0.0
    step = max(_MIN_TILE_ROWS, _TILE_CELLS // max(p, 1))
    for start in range(0, n, step):
        tile = X[start : start + step].astype(float, copy=False)
        if ones is not None:
            total += (tile @ ones).sum()
        np.matmul(weights, (tile[:, used] if gathers else tile).T, out=product[:, start : start + step])
    return product, total


def _sparse_product(used: Indices, values: Matrix, X: Matrix) -> tuple[Floats, float]:
    """The same. A product with all the columns meets every stored value, and so shows any NaN."""
    X = (X if X.format in ("csr", "csc") else X.tocsr()).astype(float, copy=False)
    (n, p), n_models, total = X.shape, values.shape[0], 0.0
    if n_models == 1:
        return (X @ _on_all_columns(used, values, p)[0])[None], total
    if len(used) < p or is_sparse(values):
        X, total = _take_columns(X, used), X.data.sum()
    if is_sparse(values) and n_models * len(used) > _MAX_DENSE_SLOPES:
        return (X @ values.T).toarray().T, total
    return ((X.tocsr() if n * n_models > _CACHED_CELLS else X) @ as_dense(values).T).T, total


def _take_columns(X: Matrix, used: Indices) -> Matrix:
    """X[:, used], which for CSR takes SciPy over twice as long, since it allows for repeated columns."""
    if X.format == "csc":
        return X[:, used]
    places = np.full(X.shape[1], -1, X.indices.dtype)
    places[used] = np.arange(len(used))
    columns = places.take(X.indices)
    kept = np.flatnonzero(columns >= 0)
    starts = kept.searchsorted(X.indptr).astype(X.indptr.dtype)
    return type(X)((X.data.take(kept), columns.take(kept), starts), shape=(X.shape[0], len(used)))


def _on_all_columns(used: Indices, values: Matrix, n_columns: int) -> Floats:
    if len(used) == n_columns:
        return as_dense(values)
    slopes = np.zeros((values.shape[0], n_columns))
    slopes[:, used] = as_dense(values)
    return slopes
