"""Genotypes, which stay at two bits a value. They are a dense X whose cells are decoded as they are used."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, Matrix, as_dense
from shrinkpath.engine.design.base import EVERY, Design
from shrinkpath.engine.design.coded_gram import CodedGramCache
from shrinkpath.engine.design.coded_matrix import CodedMatrix
from shrinkpath.engine.design.dense import DenseDesign
from shrinkpath.engine.design.gram_cache import GramCache
from shrinkpath.engine.design.moments import Moments
from shrinkpath.engine.design.scaling import Scaling, no_transform
from shrinkpath.packed import PackedMatrix, sums
from shrinkpath.runtime import checkpoint, spans

_DECODED_CELLS = 2**24  # at a time, for moments


class GenotypeDesign(DenseDesign):
    _matrix: Any

    def __init__(self, X: PackedMatrix, names: Any) -> None:
        Design.__init__(self, X, names, X.shape[0] * X.shape[1])
        n_variants = len(X.variants)
        self._matrix = CodedMatrix(X, np.arange(self.n_columns) < n_variants)
        self._covariates = (
            DenseDesign(X.covariates, names and names[n_variants:]) if X.covariates.size else None
        )

    def take(self, rows: Indices) -> Design:
        return GenotypeDesign(self._X[rows], self.names)

    def values(self, rows: Any = EVERY, columns: Any = EVERY) -> Floats:
        return self._X[rows].decoded(np.arange(self.n_columns)[columns])  # type: ignore[no-any-return]

    def column_moments(self, weights: Floats) -> tuple[Floats, Floats]:
        shares, levels = sums.code_weights(self._X, weights), self._X.levels
        commonest = np.take_along_axis(levels, shares.argmax(axis=1)[:, None], axis=1)
        means = commonest[:, 0] + (shares * (levels - commonest)).sum(axis=1)
        variances = (shares * (levels - means[:, None]) ** 2).sum(axis=1)
        if self._covariates is not None:
            means, variances = np.hstack([(means, variances), self._covariates.column_moments(weights)])
        return means, variances

    def moments(
        self, responses: Floats, weights: Floats, parts: Indices | None, n_parts: int
    ) -> list[Moments]:
        columns, unchanged, total = np.arange(self.n_columns), no_transform(self.n_columns), None
        for start, stop in spans(self.n_rows, 1 + self.n_cells // _DECODED_CELLS):
            checkpoint()
            cells, rows = np.empty((self.n_columns, stop - start)), slice(start, stop)
            self._matrix.rows((start, stop)).scale_into(
                cells, columns, columns, unchanged, np.ones(stop - start)
            )
            found = DenseDesign(cells.T, self.names).moments(
                responses[:, rows], weights[rows], None if parts is None else parts[rows], n_parts
            )
            total = found if total is None else [Moments.merged(list(pair)) for pair in zip(total, found)]
        return total or []

    def gram_cache(self, scaling: Scaling, weights: Floats) -> GramCache:
        return CodedGramCache(self, scaling, weights)

    def packed(self, seconds_saved: float) -> PackedMatrix:
        return self._X  # type: ignore[no-any-return]

    def predict(self, rows: Indices, columns: Indices, slopes: Matrix) -> Floats:
        eta = self._matrix.subset(columns).predict(as_dense(slopes))
        return eta.take(rows, axis=1)  # type: ignore[no-any-return]

    def predict_by_part(self, parts: Indices, columns: Indices, slopes: Floats) -> Floats:
        return Design.predict_by_part(self, parts, columns, slopes)

    def correlator(self, scaling: Scaling, weights: Floats) -> Callable[[Indices, int], np.ndarray]:
        def correlations(block: Indices, first: int) -> np.ndarray:
            unit = np.empty((len(block), self.n_rows))
            self.scale_into(unit, np.arange(len(block)), block, scaling)
            return self.subset(scaling, np.arange(first, self.n_columns)).correlate(unit * weights)[:, 1:]

        return correlations

    def require_usable(self, means: Floats, variances: Floats) -> None:
        """Only a covariate can be extreme."""
        if self._covariates is not None:
            own = slice(len(self._X.variants), None)
            self._covariates.require_usable(means[..., own], variances[..., own])
