"""A tall table of a few numbers and a few categories.

However many its rows, their indicators fall into few patterns. With the rows sorted by pattern, all the
categories together add one constant to a whole run of them. Every fold reads the same sorted copy.
"""

from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Matrix, aligned
from shrinkpath.engine.design.base import Columns
from shrinkpath.engine.design.dense_columns import DenseView
from shrinkpath.engine.design.scaling import Scaling
from shrinkpath.engine.kernels import patterns as kernels

_LEAST_ROWS, _MOST_COLUMNS = 50_000, 256
_ROWS_PER_PATTERN, _TABLE_CELLS = 40, 2**20  # for the patterns to cost little beside the rows
_FAR = 100.0  # spreads from its origin, beyond which centring a column's products would cost too many digits
_SAMPLED_ROWS = 1000  # for a column's origin
_NO_COLUMNS = np.empty(0, np.intp)


class Patterns(NamedTuple):
    """X, as its numbers and then its indicators."""

    numbers: Floats  # (columns, rows), each less its origin
    table: Floats  # (indicators and then the column of ones, patterns)
    bounds: Indices  # of each pattern's run of rows
    order: Indices  # of the rows, in X
    places: Indices  # for each column of X
    origins: Floats  # for each column of X

    @classmethod
    def of(cls, X: Matrix) -> "Patterns | None":
        """None unless this CSC matrix is such a table."""
        n_rows, n_columns = X.shape
        if n_rows < _LEAST_ROWS or n_columns > _MOST_COLUMNS:
            return None
        cells = list(map(slice, X.indptr[:-1], X.indptr[1:]))
        is_indicator = np.array([(X.data[own] == 1).all() for own in cells])
        if np.count_nonzero(~is_indicator) * n_rows > X.nnz:
            return None
        if (coded := _coded([X.indices[cells[j]] for j in np.flatnonzero(is_indicator)], n_rows)) is None:
            return None
        (table, codes), origins = coded, np.zeros(n_columns)
        order, bounds = np.argsort(codes, kind="stable"), np.append(0, np.bincount(codes).cumsum())
        numbers = X[:, ~is_indicator].T.toarray(order="C").take(order, axis=1)
        origins[~is_indicator] = np.median(numbers[:, :: n_rows // _SAMPLED_ROWS], axis=1)
        numbers -= origins[~is_indicator, None]
        return cls(
            numbers, table, bounds, order, np.argsort(np.argsort(is_indicator, kind="stable")), origins
        )

    def subset(self, scaling: Scaling, columns: Indices) -> Columns | None:
        """None if the weights leave a column far from its origin."""
        own = scaling.on(columns)
        shifted = Scaling(
            own.means, own.spreads, np.array([own.centers - self.origins[columns], own.inverses])
        )
        if shifted.far_from_zero(_FAR).any():
            return None
        view = _PatternView(
            _PatternMatrix(self, self.places[columns], (0, len(self.order))), shifted, _NO_COLUMNS, None
        )
        view.order = self.order
        return view


def _coded(indicators: list[Indices], n_rows: int) -> tuple[Floats, np.ndarray] | None:
    """The table of patterns and each row's code, given the rows of each indicator. None if there are too many."""
    codes, table, counts = np.zeros(n_rows, np.intp), np.zeros((len(indicators), 1), bool), np.array([n_rows])
    for j, rows in enumerate(indicators):
        own = codes[rows]
        marked = np.bincount(own, minlength=len(counts))
        table[j, marked == counts] = 1
        parted = np.flatnonzero((marked > 0) & (marked < counts))  # the marked rows of each get a new code
        if len(counts) + len(parted) > min(n_rows // _ROWS_PER_PATTERN, _TABLE_CELLS // len(indicators)):
            return None
        renamed, added = np.arange(len(counts)), table[:, parted]
        renamed[parted], added[j] = len(counts) + np.arange(len(parted)), 1
        counts[parted] -= marked[parted]
        codes[rows] = renamed[own]
        table = np.hstack([table, added])
        counts = np.append(counts, marked[parted])
    return np.vstack([table, np.ones(len(counts))]), codes.astype(np.min_scalar_type(len(counts)))


class _PatternMatrix:
    """A range of the rows, in the columns at some `places`. The column of ones is one more indicator."""

    def __init__(self, patterns: Patterns, places: Indices, span: tuple[int, int]) -> None:
        self.patterns = patterns
        self.places = places
        self.n_columns = len(places)
        self.start, self.stop = span
        first, last = patterns.bounds.searchsorted([self.start, self.stop - 1], "right") - 1
        self._table = patterns.table[:, first : last + 1].copy()
        self._bounds = patterns.bounds[first : last + 2].clip(*span)

    def rows(self, span: tuple[int, int]) -> "_PatternMatrix":
        return _PatternMatrix(self.patterns, self.places, (self.start + span[0], self.start + span[1]))

    def predict(self, intercepts: Floats, slopes: Floats) -> Floats:
        width, table = len(self.patterns.numbers), self._table
        spread = np.zeros((len(slopes), width + len(table)))
        eta = aligned(len(slopes), self.stop - self.start)
        spread[:, self.places], spread[:, -1] = slopes, intercepts
        kernels.predict(self.patterns.numbers, self._bounds, spread, spread[:, width:] @ table, eta)
        return eta

    def correlate(self, residuals: Floats) -> Floats:
        """With the column of ones first."""
        dots, sums = self._sums(residuals)
        return np.hstack([dots, sums @ self._table.T]).take(np.append(-1, self.places), axis=1)

    def gram(self, weights: Floats) -> Floats:
        """With the column of ones first."""
        table, order = self._table, np.append(-1, self.places)
        dots, sums = self._sums(
            np.vstack([self.patterns.numbers[:, self.start : self.stop] * weights, weights])
        )
        mixed = sums[:-1] @ table.T
        return np.block([[dots[:-1], mixed], [mixed.T, table * sums[-1] @ table.T]])[np.ix_(order, order)]

    def scale_into(
        self, out: np.ndarray, slots: Indices, columns: Indices, transform: Floats, factors: Floats
    ) -> None:
        numbers, counts = self.patterns.numbers[:, self.start : self.stop], np.diff(self._bounds)
        for slot, place, center, inverse in zip(slots, self.places[columns], *transform[:, columns]):
            values = (
                numbers[place] if place < len(numbers) else self._table[place - len(numbers)].repeat(counts)
            )
            out[slot] = (values - center) * inverse * factors

    def _sums(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The products with the numbers, and the totals by pattern."""
        dots = np.zeros((len(vectors), len(self.patterns.numbers)))
        sums = np.zeros((len(vectors), self._table.shape[1]))
        kernels.correlate(
            self.patterns.numbers, self._bounds, np.require(vectors, requirements=["C", "W"]), dots, sums
        )
        return dots, sums


class _PatternView(DenseView):
    """No column is far from its origin, so each is centred and scaled after its products."""

    def predict(self, coefs: Floats) -> Floats:
        slopes = coefs[:, 1:] * self.inverses
        return self.matrix.predict(coefs[:, 0] - slopes @ self.scaling.centers, slopes)  # type: ignore[no-any-return]

    def correlate(self, residuals: Floats) -> Floats:
        return self._in_unit_scale(self.matrix.correlate(residuals))

    def tiles(self, spans: list[tuple[int, int]]) -> list[Columns]:
        return [_PatternView(self.matrix.rows(span), self.scaling, self.far, None) for span in spans]

    def gram(self, slots: Indices, classes: Indices, curvature: Any, single: bool) -> Floats:
        if len(curvature.diagonal) > 1 or curvature.is_coupled:
            return super().gram(slots, classes, curvature, single)
        gram = self._in_unit_scale(self._in_unit_scale(self.matrix.gram(curvature.diagonal[0])).T)
        return (gram + gram.T)[np.ix_(slots, slots)] / 2

    def _in_unit_scale(self, products: Floats) -> Floats:
        products[:, 1:] = (products[:, 1:] - products[:, :1] * self.scaling.centers) * self.inverses
        return products
