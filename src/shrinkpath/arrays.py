"""Array types, the checks that turn users' numbers into them, and read-only arrays for results."""

import ctypes
import math
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.notes import Columns, Note, Option, Row

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a two-dimensional float64 array, or a SciPy sparse matrix

EPS = float(np.finfo(float).eps)
_NOT_REAL = {"c": "complex numbers", "m": "durations", "M": "dates"}  # NumPy would give their raw parts


class ReadOnlyArrays:
    """Makes a frozen dataclass hold read-only views of its arrays, after unpickling too."""

    def __post_init__(self) -> None:
        fields = vars(self)
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                fields[name] = view = value.view()  # the array's owner may still write to it
                # Not writeable. Naming the argument would double the time.
                view.setflags(False)  # type: ignore[call-arg]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        ReadOnlyArrays.__post_init__(self)


def aligned(*shape: int, dtype: Any = float) -> Floats:
    """An empty array that starts on a cache line, so that no SIMD load straddles two."""
    size = math.prod(shape)
    if size < 512:  # finding the address would take longer than it saves
        return np.empty(shape, dtype)
    memory = np.empty(size + 16, dtype)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)


def aligned_zeros(*shape: int, dtype: Any = float) -> Floats:
    zeros = aligned(*shape, dtype=dtype)
    zeros.fill(0)
    return zeros


def is_sparse(X: object) -> bool:
    if type(X) is np.ndarray:
        return False
    sparse = sys.modules.get("scipy.sparse")  # no one holds a sparse matrix without having imported this
    return sparse is not None and sparse.issparse(X)


def as_dense(matrix: Matrix) -> Floats:
    return matrix.toarray() if is_sparse(matrix) else matrix


def as_floats(values: Any, name: str) -> Floats:
    """`values` as float64, copied only if need be. Masked entries become NaN."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    try:
        if isinstance(values, list | tuple) and values and hasattr(values[0], "_mask"):
            values = np.ma.array(values)
        given = np.asarray(values)
        if given.dtype == object and {np.timedelta64, np.datetime64}.intersection(map(type, given.flat)):
            raise TypeError("found dates or durations")
        if given.dtype.kind in _NOT_REAL:
            raise TypeError(f"found {_NOT_REAL[given.dtype.kind]}")
        floats = given.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputTypeError(Option(name), f" must hold real numbers ({error}).", kind="wrong type") from None
    is_masked = hasattr(values, "_mask") and hasattr(values, "filled")
    return np.where(values.mask, np.nan, floats) if is_masked else floats


def require_finite(values: Matrix, name: str, columns: Any = None) -> None:
    """Refuse NaN and infinity, naming the first one's row and column."""
    if is_sparse(values):
        cells = values.tocoo()
        bad = np.flatnonzero(~np.isfinite(cells.data))
        if not len(bad):
            return
        place, value = (cells.row[bad[0]], cells.col[bad[0]]), cells.data[bad[0]]
    elif np.count_nonzero(finite := np.isfinite(values)) == finite.size:
        return
    else:
        place = tuple(np.argwhere(~finite)[0])
        value = values[place]
    where = Note(Row(int(place[0])))
    if len(place) > 1:
        where = Note(where, ", column ", str(place[1]) if columns is None else Columns(columns[place[1]]))
    has = " has NaN in " if np.isnan(value) else " has infinity in "
    raise InputError(Option(name), has, where, ". Remove the row or fill in the value.", kind="not finite")


def per_row(values: Any, name: str, n_rows: int, *, width: int = 1) -> Floats:
    """One finite number for each row, as (n,); or `width` of them, as (n, width)."""
    floats = as_floats(values, name)
    if width == 1 and floats.shape == (n_rows, 1):
        floats = floats[:, 0]
    expected = (n_rows,) if width == 1 else (n_rows, width)
    if floats.shape != expected:
        raise InputError(
            Option(name),
            f" has shape {floats.shape}, but ",
            Option("X"),
            f" has {n_rows} rows, so it needs {expected}.",
            kind="wrong shape",
        )
    require_finite(floats, name)
    return floats


def require_weights(weights: Floats) -> None:
    if weights.min(initial=0) < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(
            Option("weights"),
            " must not be negative, but ",
            Row(row),
            f" has {weights[row]:g}.",
            kind="out of range",
        )


def as_weights(weights: Any, n_rows: int) -> Floats:
    """Weights scaled to sum to 1; equal ones for None."""
    if weights is None:
        return np.full(n_rows, 1 / n_rows)
    given = per_row(weights, "weights", n_rows)
    require_weights(given)
    if given.max() == 0:
        raise InputError(
            Option("weights"), " are all zero. Give at least one row a positive weight.", kind="out of range"
        )
    scaled = given / given.max()
    return scaled / scaled.sum()
