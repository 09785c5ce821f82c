"""The degrees of freedom of a penalized fit: how far its fitted values follow y.

Near a solution the active coefficients stay active, and solve a smooth problem. If H and P are the Hessians of the
loss and the penalty in them, the fit responds to y through the hat matrix H(H + P)⁻¹, whose trace is the answer.
The lasso has P = 0, so there it is a count. A ridge term makes it less, and so does a group's norm, which is curved
in every direction but along the group's slopes. For least squares this is Stein's unbiased estimate.

MCP and SCAD are taken at their tangent. So alone they are counted as the lasso is, which is the custom.
"""

from dataclasses import dataclass

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.loss import Loss, RowLoss
from shrinkpath.engine.penalty import ScaledPenalty
from shrinkpath.errors import InputError
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.problem import linear_predictors
from shrinkpath.runtime import checkpoint

LARGEST_SIDE = 3000  # of a hat matrix, which is factored at every penalty
_JITTER = 1e-11  # of the mean curvature. A direction with less is a linear dependence, and has no freedom
_ROUNDING = 1e-12  # by which going to the original scale and back can move a coefficient off its bound


@dataclass(frozen=True)
class Smoothing:
    """A fit's loss and penalty, from which to find its degrees of freedom."""

    loss: Loss
    penalty: ScaledPenalty

    def mean_deviance(self, model: Coefficients) -> float:
        losses, _ = self.loss.evaluate_whole(self._scaled(model)[None])
        return 2 * float(losses[0])

    @property
    def is_linear(self) -> bool:
        """Whether the fit is linear in y, as Gaussian ridge is."""
        penalty = self.penalty
        is_unbounded = (penalty.is_unbounded | penalty.is_fixed).all()
        return bool(self.loss.family.quadratic and not penalty.l1_weights.any() and is_unbounded)

    def freedom(self, lam: float, model: Coefficients) -> float:
        """With the intercepts."""
        return float(self._hat(lam, model).trace())

    def ridge_freedom(self, lambdas: Floats, path: Coefficients) -> Floats:
        """(L,) for a fit that `is_linear`, whose hat matrices all have the same eigenvectors."""
        middle = float(np.median(lambdas[lambdas > 0]))
        shares = np.linalg.eigvalsh(self._hat(middle, path.rows(slice(1)))).clip(max=1)
        shares = shares[shares > _JITTER]
        return np.asarray((shares / (shares + np.outer(lambdas / middle, 1 - shares))).sum(axis=1))

    def _hat(self, lam: float, model: Coefficients) -> Floats:
        """A symmetric matrix with the hat matrix's nonzero eigenvalues, on the smaller side of X if it can be."""
        checkpoint()
        loss, coefs = self.loss, self._scaled(model)
        bends = self.penalty.tangent(lam, coefs).derivatives(lam, coefs)
        active = np.flatnonzero(bends.is_active)
        is_diagonal = (
            loss.n_outputs == 1 and loss.family.rowwise and bends.full is None and not bends.radial.any()
        )
        if is_diagonal and isinstance(loss, RowLoss) and len(active) > loss.design.n_rows:
            ridge_terms = bends.diagonal[active]
            if np.count_nonzero(ridge_terms == 0) < loss.design.n_rows:
                return _hat_of_rows(loss, model, active, ridge_terms)
        _require_small(len(active))
        hessian = self._hessian(active, coefs)
        jitter = _JITTER * hessian.trace() / max(len(active), 1) * np.eye(len(active))
        bends.add_to(penalized := hessian + jitter, active)
        inverse_root = np.linalg.inv(np.linalg.cholesky(penalized))
        return inverse_root @ hessian @ inverse_root.T

    def _hessian(self, active: Indices, coefs: Floats) -> Floats:
        loss, K = self.loss, self.loss.n_outputs
        columns = np.union1d(0, active // K)
        working_set = (columns[:, None] * K + np.arange(K)).ravel()
        if loss.family.quadratic:  # a column of ones is active only where the others are centred
            gram: Floats = np.eye(len(columns))
            gram[1:, 1:] = loss.column_gram(columns[1:] - 1)
            gram = np.asarray(np.kron(gram, np.eye(K)), float)
        else:
            _require_small(len(working_set))
            loss.plan.is_joint = False  # which would round the Hessian
            working_set = loss.select(working_set)
            gram = np.asarray(loss.hessian(coefs[working_set], precise=True).gram)
            loss.release()
        order = working_set.argsort()
        places = order[np.searchsorted(working_set, active, sorter=order)]
        return gram[np.ix_(places, places)]

    def _scaled(self, model: Coefficients) -> Floats:
        """Every coefficient of one model, as the solver had them."""
        scaling, slopes = self.loss.scaling, model.dense()[..., 0]
        intercepts = (
            model.intercepts[0] + slopes @ scaling.centers - self.loss.origin
        ) * self.loss.has_intercept
        coefs = np.column_stack(
            [intercepts, slopes / np.where(scaling.inverses > 0, scaling.inverses, 1)]
        ).T.ravel()
        for bounds in self.penalty.lower, self.penalty.upper:
            np.copyto(coefs, bounds, where=np.isclose(coefs, bounds, rtol=_ROUNDING, atol=0))
        return coefs


def _hat_of_rows(loss: RowLoss, model: Coefficients, active: Indices, ridge_terms: Floats) -> Floats:
    """The unpenalized columns are fitted in full, and the others shrink what those leave."""
    sample, n = loss.sample, loss.design.n_rows
    _require_small(n)
    eta = linear_predictors(sample, model, np.arange(n))[0]
    roots = np.sqrt(loss.family.bind(sample.response.values, sample.weights).curvature(eta).diagonal[0])
    free, scales = active[ridge_terms == 0], np.zeros(loss.n_coefs)
    scales[active[ridge_terms > 0]] = ridge_terms[ridge_terms > 0] ** -0.5
    used = np.union1d(0, free)
    columns = loss.design.gather(loss.scaling, used[1:] - 1).predict(np.eye(len(used)))[np.isin(used, free)]
    basis, sizes, _ = np.linalg.svd((columns * roots).T, full_matrices=False)
    basis = basis[:, sizes**2 > _JITTER * sizes.max(initial=0) ** 2]
    rest = np.eye(n) - basis @ basis.T
    gram = rest @ loss.design.row_gram(loss.scaling, scales[1:], roots) @ rest
    return np.asarray(np.eye(n) - np.linalg.solve(gram + np.eye(n), rest))


def _require_small(side: int) -> None:
    if side > LARGEST_SIDE:
        raise InputError(
            f"The degrees of freedom would take a matrix of {side:,} rows and columns, and the limit is "
            f"{LARGEST_SIDE:,}. Choose the penalty with cross_validate.",
            kind="too large",
        )
