"""What every kind of storage offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath.arrays import EPS, Floats, Indices, Mask, Matrix, require_finite
from shrinkpath.engine.design.moments import Moments
from shrinkpath.engine.design.scaling import Scaling
from shrinkpath.engine.kernels.centering import to_unit_scale
from shrinkpath.engine.plan import Shape
from shrinkpath.errors import InputError
from shrinkpath.notes import Columns as Named
from shrinkpath.notes import Option

_LARGEST = 1e150  # squares of values beyond this, or of spreads below its inverse, leave float64's range
LEAST_CURVATURE = 1e-13  # of a sum of squares: what may be left of it after cancellation, by rounding alone
EVERY: Any = slice(None)


@dataclass
class Hessian:
    """The Hessian of a loss in some coefficients: as a matrix, or implicitly in a form of `kernels.sweeps`."""

    diagonal: Floats
    gram: Floats | None = None  # may have unused rows and columns at its end
    precision: float = 32 * EPS  # the relative error of its entries
    copies: int = 1  # the Hessian is gram ⊗ I, for this many independent responses
    cache: object = None  # Hessians from one `GramCache` agree on the places of the columns that they share
    is_approximate: bool = False  # asking for a precise one would give a better one
    form: Any = None
    image_size: int = 0
    n_entries: int = 0  # that the form stores
    # A sparse form has its intercepts eliminated. These are their rows of the Hessian (m, K), and the
    # inverse of their own block.
    eliminated: tuple[Floats, Floats] | None = None
    largest_values: Floats | None = None  # in each coefficient's column, where those may be far from typical
    row_graph: Any = None  # the coupling between rows, which a form leaves out
    by_class: Any = None  # a `ClassHessian`, in place of a matrix or a form


class Products(ABC):
    """The column of ones and some unit-scale columns, on a range of rows."""

    @abstractmethod
    def predict(self, coefs: Floats) -> Floats:
        """(q, columns) → (q, rows)"""

    @abstractmethod
    def correlate(self, residuals: Floats) -> Floats:
        """(q, rows) → (q, columns)"""


class Columns(Products):
    """Those that can also give a Hessian, in the coefficients of some of their `slots` and `classes`."""

    as_array: Floats | None = None  # (columns, rows), if they are held so
    order: Indices | None = None  # the rows of X that these have, in turn, if that is not X's own order

    @abstractmethod
    def tiles(self, spans: list[tuple[int, int]]) -> list["Columns"]:
        """These columns on each range of rows."""

    @abstractmethod
    def gram(self, slots: Indices, classes: Indices, curvature: Any, single: bool) -> Floats:
        """The Hessian as a matrix; `single` allows single precision."""

    @abstractmethod
    def by_row(self, slots: Indices, has_weight: Mask, dtype: Any) -> np.ndarray:
        """A dense (rows, slots) copy, with 0 in the rows of no weight."""

    @abstractmethod
    def implicit_hessian(
        self, slots: Indices, classes: Indices, curvature: Any, is_centered: bool
    ) -> Hessian:
        """The same without its matrix, and without any coupling between rows."""


class Design(ABC):
    """X, which nothing outside this package reads."""

    def __init__(self, X: Matrix, names: Any, n_cells: int) -> None:
        self._X, self.names, self.shape = X, names, Shape(X.shape[0], X.shape[1], n_cells)
        self.n_rows, self.n_columns, self.n_cells = self.shape

    @abstractmethod
    def take(self, rows: Indices) -> "Design":
        """A copy of these rows alone."""

    @abstractmethod
    def values(self, rows: Any = EVERY, columns: Any = EVERY) -> Floats:
        """A dense tile of X, for slices or positions. It may be a view, so leave it unchanged."""

    @abstractmethod
    def column_moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """Means and variances, for weights that sum to 1. A constant column's variance is exactly 0."""

    @abstractmethod
    def moments(
        self, responses: Floats, weights: Floats, parts: Indices | None, n_parts: int
    ) -> list[Moments]:
        """The moments of X and the (K, n) responses, for each of the `parts` that the rows are numbered into."""

    @abstractmethod
    def view(self, scaling: Scaling) -> Products:
        """All the columns, with no copy."""

    def rough_view(self, scaling: Scaling) -> Products:
        """The same for one vector at a time, in single precision if that is quicker."""
        return self.view(scaling)

    @abstractmethod
    def gather(self, scaling: Scaling, columns: Indices) -> Columns:
        """A compact copy of some columns of X."""

    def subset(self, scaling: Scaling, columns: Indices) -> Columns:
        """The same columns, read where they lie if a copy would be large."""
        return self.gather(scaling, columns)

    def for_tiles(self, scaling: Scaling, columns: Indices) -> Columns:
        """The same, for a loss that is a sum over the rows, and so lets them come in any `order`."""
        return self.subset(scaling, columns)

    @abstractmethod
    def gram_cache(self, scaling: Scaling, weights: Floats) -> Any:
        """A `GramCache` that holds the column of ones alone."""

    @abstractmethod
    def predict(self, rows: Indices, columns: Indices, slopes: Matrix) -> Floats:
        """(q, columns) slopes on the original scale → (q, rows)"""

    def predict_by_part(self, parts: Indices, columns: Indices, slopes: Floats) -> Floats:
        """(parts, q, columns) slopes → (n, q), each row by the slopes of the part that it is numbered into."""
        eta = np.empty((self.n_rows, slopes.shape[1]))
        for part, own in enumerate(slopes):
            rows = np.flatnonzero(parts == part)
            eta[rows] = self.predict(rows, columns, own).T
        return eta

    def centered_product(self, rows: slice, scaling: Scaling, matrix: Floats) -> Floats:
        """(X[rows] − centres) @ matrix"""
        return (self.values(rows) - scaling.centers) @ matrix

    @abstractmethod
    def row_gram(self, scaling: Scaling, scales: Floats, factors: Floats) -> Floats:
        """The (n, n) products of the unit-scale rows, with a further scale for each column and factor for each row."""

    def cancelled_by_centering(self, scaling: Scaling, scales: Floats) -> float:
        """The size of the terms that cancel in `row_gram`, where columns are centred only after they are multiplied."""
        return 0.0

    @abstractmethod
    def correlator(self, scaling: Scaling, weights: Floats) -> Callable[[Indices, int], np.ndarray]:
        """A function that gives, to five digits, the correlations of some columns with all from a position on."""

    def nonzero_counts(self, rows: Indices) -> Indices:
        """For each column, at least the number of its values in these rows that are not 0."""
        return np.full(self.n_columns, len(rows))

    @abstractmethod
    def tile_rows(self, n_columns: int) -> int:
        """How many rows to take at a time."""

    def sweeping_order(self, columns: Indices) -> Indices:
        """The order in which these columns are visited fastest. Repeats stay side by side."""
        return np.arange(len(columns))

    @abstractmethod
    def _column_sizes(self) -> Floats:
        """The largest absolute value in each column."""

    def require_usable(self, means: Floats, variances: Floats) -> None:
        """Any NaN, infinity or extreme value in X shows in its moments, which spares a pass to look for it."""
        if variances.min() > 1 / _LARGEST**2 and variances.max() < _LARGEST**2:
            return
        too_large = ~((np.abs(means) < _LARGEST) & (variances < _LARGEST**2))
        if too_large.any():
            require_finite(self._X, "X", self.names)
        is_flat, sizes = variances < 1 / _LARGEST**2, np.abs(means)
        if (is_flat & (sizes == 0)).any():  # all zeros, or tiny values that cancel
            sizes = np.where(sizes == 0, self._column_sizes(), sizes)
        if (extreme := too_large | (is_flat & (sizes > 0) & (sizes < 1 / (EPS * _LARGEST)))).any():
            j = int(extreme.argmax()) % self.n_columns
            cause = " has values beyond 1e150 or all below 1e-150 in size, whose squares float64 cannot hold."
            column = str(j) if self.names is None else Named(self.names[j])
            raise InputError(
                "Column ", column, " of ", Option("X"), cause, " Change its units.", kind="out of range"
            )


class View(Products):
    """All the columns of a matrix, centred and scaled after each product.

    That would cost the digits of a column far from zero, so those few are kept as a centred copy.
    """

    def __init__(self, matrix: Any, scaling: Scaling, far: Indices, far_columns: Columns | None) -> None:
        self.matrix, self.scaling, self.far, self.far_columns = matrix, scaling, far, far_columns
        self.inverses = scaling.inverses
        if len(far):
            self.inverses = self.inverses.copy()
            self.inverses[far] = 0

    def predict(self, coefs: Floats) -> Floats:
        slopes = coefs[:, 1:] * self.inverses
        eta: Floats = self.matrix.predict(slopes)
        eta += (coefs[:, 0] - slopes @ self.scaling.centers)[:, None]
        if self.far_columns is not None:
            eta += self.far_columns.predict(np.column_stack([np.zeros(len(coefs)), coefs[:, 1 + self.far]]))
        return eta

    def correlate(self, residuals: Floats) -> Floats:
        products: Floats = self.matrix.correlate(residuals, margin=1)
        products[:, 0] = residuals.sum(axis=1)
        to_unit_scale(products, self.scaling.centers, self.inverses)
        if self.far_columns is not None:
            products[:, 1 + self.far] = self.far_columns.correlate(residuals)[:, 1:]
        return products
