"""Robust variances that hold in small samples, for independent rows or clusters of them.

Let Q be an orthonormal basis of the columns, with rows weighted by the root of the loss's curvature. An estimate
errs by about bᵀe, for a known direction b and the errors e on that scale. The fit pulls the residuals of a
cluster g towards 0, so Bell and McCaffrey (2002) put t_g = (I − Q_g Q_gᵀ)^(−1/2) b_g in place of b_g. That is
HC2 for rows and CR2 for clusters. The variance Σ (t_gᵀ residuals_g)² is then matched to a χ² or a Wishart
distribution, whose degrees of freedom are few when few clusters carry the information.

That variance is unbiased for independent errors, but too small for those that share a part within each cluster.
So the match is made with such a part, whose size is taken from the residuals as in Imbens and Kolesár (2016), and
it corrects the variance's mean as well as its degrees of freedom.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask

EXACT_FIT = 1e-8  # a leverage this near 1 leaves no residual
_UNSEEN_SHARE = 1e-6  # of an estimate's variance, which may come from errors that leave no residual
_PLENTY = 1000  # degrees of freedom for each estimate, beyond which their exact number changes nothing
_LEADING = 256  # only the clusters with most information are paired in the degrees of freedom
_LEAST_OWN_SHARE = 1e-3  # of an error's variance, that is not shared with its cluster


class Match(NamedTuple):
    inflation: float  # that makes a covariance unbiased
    df: float


class Sandwich:
    """For m estimates with (n, m) `directions` b, and the (n, k) `basis` Q, whose first column is the intercept's.

    With `is_jackknife` the power is −1 rather than −1/2, which is HC3 or CR3. That errs upward, and is not corrected.
    """

    def __init__(
        self,
        basis: Floats,
        directions: Floats,
        residuals: Floats,
        clusters: Indices | None,
        is_jackknife: bool,
    ) -> None:
        if clusters is None:
            self._order: Indices | slice = slice(None)
            self._sizes = np.ones(len(basis), np.intp)
        else:  # clusters of one size lie together, and are treated as a stack
            sizes = np.bincount(clusters)
            self._order, self._sizes = np.lexsort((clusters, sizes[clusters])), np.sort(sizes[sizes > 0])
        self._starts = self._sizes.cumsum() - self._sizes
        self._basis, self._directions = basis[self._order], directions[self._order]
        self._adjusted, unseen = self._directions.copy(), np.zeros(directions.shape[1])
        for stack, adjusted in zip(self._stacks(self._basis), self._stacks(self._adjusted)):
            axes, leverages = _leverages(stack)
            is_exact = leverages > 1 - EXACT_FIT
            gains = np.where(is_exact, 0, 1 / np.sqrt(np.maximum(1 - leverages, EXACT_FIT)))
            gains **= 1 + is_jackknife
            parts = axes.mT @ adjusted
            unseen += (parts[is_exact] ** 2).sum(axis=0)
            adjusted += axes @ (parts * (gains - 1)[..., None])
        # Where one row or cluster alone decides an estimate, nothing shows how far off that may be.
        self.has_variance: Mask = unseen <= _UNSEEN_SHARE * (directions**2).sum(axis=0)
        self._residuals = residuals[self._order]
        # Each row's loading on its cluster's shared error, against a loading of 1 on its own.
        self._loadings = self._basis[:, :1] * (0 if is_jackknife else self._shared_size())
        self._is_shared = bool(self._loadings.any())
        if self._is_shared:
            self._shared_basis = self._sums(self._basis * self._loadings)
            self._shared_root = np.asarray(np.linalg.qr(self._shared_basis, mode="r"))

    def covariance(self, scores: Floats) -> Floats:
        """From each row's part of the estimates' errors, (n, m)."""
        sums = self._sums(
            scores[self._order] + (self._adjusted - self._directions) * self._residuals[:, None]
        )
        return np.asarray(sums.T @ sums)

    def match(self, estimates: Indices) -> Match:
        """For the covariance of some estimates, as in Pustejovsky and Tipton (2018). For one, Satterthwaite's."""
        q, most = len(estimates), len(self._basis) - self._basis.shape[1]
        stacks = list(self._stacks(self._directions[:, estimates]))
        if self._is_shared:  # which is one more error in each cluster
            stacks = [
                np.hstack([own, each.mT @ own]) for own, each in zip(stacks, self._stacks(self._loadings))
            ]
        variance = sum(np.tensordot(stack, stack, ((0, 1), (0, 1))) for stack in stacks)
        whitening = np.linalg.inv(np.linalg.cholesky(variance)).T.astype(float)
        stacks = [np.tensordot(stack, whitening, 1) for stack in stacks]
        # Each cluster's part of the mean of the covariance, and of its variance, were there no fit.
        shares = np.concatenate([(stack**2).sum(axis=(1, 2)) for stack in stacks])
        squares = (stack @ stack.mT if stack.shape[1] < q else stack.mT @ stack for stack in stacks)
        spreads = shares**2 + np.concatenate([(square**2).sum(axis=(1, 2)) for square in squares])
        if spreads.sum() * _PLENTY < q + 1:
            return Match(1.0, float(min(q * (q + 1) / spreads.sum(), most)))

        count = min(max(_LEADING // q, 1), len(shares))
        leading = np.argpartition(-shares, count - 1)[:count]
        pairs = self._pairs(leading, estimates, whitening)
        inflation, spreads[leading] = shares[leading].sum() / np.einsum("sgsg->", pairs), 0
        paired = np.einsum("sgth,tgsh->", pairs, pairs) + (np.einsum("sgsh->gh", pairs) ** 2).sum()
        df = q * (q + 1) / (spreads.sum() + inflation**2 * paired)
        return Match(float(inflation) if self._is_shared else 1.0, float(min(df, most)))

    def _pairs(self, clusters: Indices, estimates: Indices, whitening: Floats) -> Floats:
        """The covariance of t_gᵀ residuals_g for estimate s with that of cluster h and estimate t, at [s, g, t, h]."""
        sizes, (q, count) = self._sizes[clusters], (len(estimates), len(clusters))
        firsts = sizes.cumsum() - sizes
        rows = (self._starts[clusters] - firsts).repeat(sizes) + np.arange(sizes.sum())
        adjusted = self._adjusted[rows[:, None], estimates] @ whitening
        factors = np.hstack([self._loadings[rows], adjusted, self._basis[rows]])
        products = np.concatenate([np.add.reduceat(factors * t[:, None], firsts) for t in adjusted.T])
        shared, own, fitted = np.split(products, [1, 1 + q], axis=1)
        pairs = -fitted @ fitted.T
        if self._is_shared:
            crossed = shared * np.tile(self._shared_basis[clusters], (q, 1)) @ fitted.T
            carried = fitted @ self._shared_root.T
            pairs += carried @ carried.T - crossed - crossed.T
            own += shared * np.tile(shared.reshape(q, count).T, (q, 1))
        return np.asarray(
            pairs.reshape(q, count, q, count) + own.reshape(q, count, q, 1) * np.eye(count)[:, None]
        )

    def _shared_size(self) -> float:
        """From the products of the residuals of different rows in a cluster."""
        weights, terms = self._basis[:, 0] ** 2, self._basis[:, 0] * self._residuals
        products, n_pairs = ((self._sums(each) ** 2 - self._sums(each**2)).sum() for each in (terms, weights))
        if not (products > 0 and n_pairs > 0):
            return 0.0
        shared, total = products / n_pairs, self._residuals @ self._residuals
        return float(np.sqrt(shared * len(terms) / max(total - shared, _LEAST_OWN_SHARE * total)))

    def _sums(self, by_row: Floats) -> Floats:
        """For each cluster."""
        return by_row if len(by_row) == len(self._sizes) else np.add.reduceat(by_row, self._starts)

    def _stacks(self, by_row: Floats) -> Iterator[Floats]:
        """Views (clusters, rows, columns) of the clusters of each size."""
        firsts = np.flatnonzero(np.diff(self._sizes, prepend=0))
        for size, rows in zip(self._sizes[firsts], np.split(by_row, self._starts[firsts[1:]])):
            yield rows.reshape(-1, size, by_row.shape[1])


def _leverages(stack: Floats) -> tuple[Floats, Floats]:
    """The eigenvectors and eigenvalues of each Q_g Q_gᵀ, leaving out some whose eigenvalue is 0."""
    if stack.shape[1] == 1:
        return np.ones((len(stack), 1, 1)), np.vecdot(stack, stack)
    axes, values, _ = np.linalg.svd(stack, full_matrices=False)
    return axes, values**2
