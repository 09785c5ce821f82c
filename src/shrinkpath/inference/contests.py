"""Each set of columns against its knockoffs. A statistic W is large if the set wins, and as likely to have
either sign if it has no effect.

A lasso on the columns and their copies gives each pair a summed slope b. W is the loss when the copies carry b,
less the loss when the columns do, with the rest of the fit held still. It approximates the masked likelihood
ratio, which Spector and Fithian (2022) show to be asymptotically the best statistic, and it serves every family.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from shrinkpath.arrays import Floats
from shrinkpath.engine.design import Moments, make_design
from shrinkpath.engine.loss import MomentLoss, Sample
from shrinkpath.inference.copies import Recipe, shrunk_correlations
from shrinkpath.inference.hypotheses import Hypotheses
from shrinkpath.inference.lasso import null_predictor, predictor, residuals, scaled_lasso
from shrinkpath.inference.unequal_noise import excess_noise, is_concentrated, is_even, studentized
from shrinkpath.path.problem import MemoryProblem
from shrinkpath.path.trace import Trace

FIXED_X, STUDENTIZED, SECOND_ORDER = "fixed-X", "studentized fixed-X", "second-order"
_PENALTY = 0.9  # in standard errors of a null column's score
_BATCH_CELLS = 2**20  # of η, scored at a time


class Outcome(NamedTuple):
    statistics: Floats  # (sets,)
    trace: Trace


class Contest(ABC):
    method: str
    assumptions: str  # under which the rate holds
    is_proved = True  # or else it holds only approximately

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Outcome: ...


def make_contest(problem: MemoryProblem, hypotheses: Hypotheses) -> Contest:
    sample, (n, q) = problem.sample, hypotheses.components.shape
    rows = np.flatnonzero(sample.weights)
    response = replace(sample.response, values=sample.response.values[rows], kinds=None)
    offset = None if sample.offset is None else sample.offset[:, rows]
    sample = Sample(make_design(hypotheses.components), sample.family, response, sample.weights[rows], offset)
    has_room = n > 2 * q + hypotheses.fixed.shape[1] + 1
    if has_room and sample.family.name == "gaussian":
        return FixedX(problem, sample, hypotheses)
    return SecondOrder(problem, sample, hypotheses, has_room)


class FixedX(Contest):
    """Barber and Candès (2015): U is orthonormal and orthogonal to X, so the correlations hold exactly.

    The lasso needs only Uᵀy, and for a random U that is part of a random direction. So no draw reads the rows.
    """

    method = FIXED_X
    assumptions = "y is linear in the columns, with independent normal errors of one variance"

    def __init__(self, problem: MemoryProblem, sample: Sample, hypotheses: Hypotheses) -> None:
        self.problem, self.hypotheses, (self.n, q) = problem, hypotheses, hypotheses.components.shape
        # Weighted least squares is the ordinary kind on rows times the roots of their weights.
        roots = np.sqrt(sample.weights / sample.weights.mean())[:, None]
        fixed = np.linalg.qr(np.column_stack([roots, hypotheses.fixed * roots]))[0]
        (y,) = sample.targets()
        both = np.column_stack([hypotheses.components, y - y.mean()]) * roots
        both -= fixed @ (fixed.T @ both)
        X, y = both[:, :q], both[:, q]
        X /= np.sqrt(np.einsum("ij,ij->j", X, X) / self.n)
        self.recipe = recipe = Recipe.of(X.T @ X / self.n)
        slopes = recipe.precision @ (y @ X / self.n)
        errors = y - X @ slopes
        if np.ptp(roots) > 0:
            self.assumptions = (
                "y is linear in the columns, with independent normal errors whose precisions are the weights"
            )
        rescaled = studentized(X, fixed, hypotheses.owners, recipe.precision, slopes, errors)
        if rescaled is not None:
            slopes, self.method, self.is_proved = rescaled, STUDENTIZED, False
            self.assumptions = "y is linear in the columns, with independent errors"
        products = recipe.correlations @ slopes
        spread = np.sqrt(slopes @ products + errors.var()) or 1
        self.products, self.leftover = products / spread, float(errors.std() / spread)
        self.spare = self.n - 2 * q - fixed.shape[1]  # the dimensions that neither X nor U spans
        crossed = recipe.correlations - np.diag(recipe.gaps)
        self.scatter = np.ones((2 * q + 1, 2 * q + 1))
        self.scatter[:-1, :-1] = np.block([[recipe.correlations, crossed], [crossed, recipe.correlations]])

    def draw(self, rng: np.random.Generator) -> Outcome:
        q, hypotheses, scatter = len(self.products), self.hypotheses, self.scatter.copy()
        direction = rng.standard_normal(q)
        direction *= self.leftover / np.sqrt(direction @ direction + rng.chisquare(self.spare))
        copied = self.products @ self.recipe.carried + direction @ self.recipe.mixing
        scatter[-1, :-1] = scatter[:-1, -1] = np.concatenate([self.products, copied])
        moments = Moments(1.0, self.n, np.zeros((2, len(scatter))), scatter)
        loss = MomentLoss(moments, self.problem.sample.family, 1, True)
        trace = scaled_lasso(self.problem, loss, np.tile(hypotheses.factors, 2), _PENALTY / np.sqrt(self.n))
        slopes = trace.coefficients.dense().reshape(2, q).sum(axis=0)
        # A column less its copy is orthogonal to every other pair, so the difference in loss is this simple.
        return Outcome(
            np.asarray(np.bincount(hypotheses.owners, slopes * (self.products - copied)), float), trace
        )


class SecondOrder(Contest):
    """Candès, Fan, Janson and Lv (2018): exact if X is Gaussian with the correlations used, whatever y is.

    With `has_room`, U is as for fixed-X knockoffs. Then the correlations need not be known (Huang and Janson,
    2020). Otherwise U is independent noise, and they are estimated. A set that rests on few rows is far
    from Gaussian, so its wins are discounted by the noise in those rows.
    """

    method = SECOND_ORDER

    def __init__(
        self, problem: MemoryProblem, sample: Sample, hypotheses: Hypotheses, has_room: bool
    ) -> None:
        self.problem, self.sample, self.hypotheses, self.has_room = problem, sample, hypotheses, has_room
        X, n = hypotheses.components, len(sample.weights)
        self.recipe = Recipe.of(X.T @ X / n if has_room else shrunk_correlations(X))
        self.assumptions = "the rows are independent, and the columns jointly normal" + (
            "" if has_room else " with the correlations that were estimated"
        )
        self.carried = X @ self.recipe.carried
        self.influence = X - self.carried  # the part of each column that its copy lacks
        self.concentrated = is_concentrated(self.influence)
        avoided = [np.ones((n, 1)), hypotheses.fixed, *([X] if has_room else [])]
        self.avoided = np.linalg.qr(np.concatenate(avoided, axis=1))[0]
        self.null_lambda = _PENALTY * float(np.linalg.norm(residuals(sample, null_predictor(sample))))
        self.factors = np.concatenate([np.tile(hypotheses.factors, 2), np.zeros(hypotheses.fixed.shape[1])])

    def copies(self, rng: np.random.Generator) -> Floats:
        noise, mixing = rng.standard_normal(self.carried.shape), self.recipe.mixing
        noise -= self.avoided @ (self.avoided.T @ noise)
        if self.has_room:
            mixing = solve_triangular(np.linalg.cholesky(noise.T @ noise / len(noise)).T, mixing)
        return np.asarray(self.carried + noise @ mixing)

    def draw(self, rng: np.random.Generator) -> Outcome:
        hypotheses, copies = self.hypotheses, self.copies(rng)
        X, q = hypotheses.components, len(hypotheses.owners)
        sample = replace(
            self.sample, design=make_design(np.concatenate([X, copies, hypotheses.fixed], axis=1))
        )
        trace = scaled_lasso(self.problem, self.problem.loss_of(sample, 1), self.factors, self.null_lambda)
        own, copied, _ = np.split(trace.coefficients.dense()[..., 0], [q, 2 * q], axis=1)
        eta, likelihood = predictor(sample, trace), sample.family.bind(sample.response.values, sample.weights)
        statistics = np.zeros(len(hypotheses.sets))
        active = np.unique(hypotheses.owners[(own + copied).any(axis=0)])
        step = max(1, _BATCH_CELLS // eta.size)
        for batch in np.split(active, range(step, len(active), step)) if len(active) else ():
            places = np.flatnonzero(np.isin(hypotheses.owners, batch))
            is_own = (hypotheses.owners[places] == batch[:, None])[:, None]
            differences = (X[:, places] - copies[:, places]).T
            on_copies = likelihood.evaluate(eta - (is_own * own[:, places]) @ differences)[0]
            statistics[batch] = (
                on_copies - likelihood.evaluate(eta + (is_own * copied[:, places]) @ differences)[0]
            )
        self._discount(statistics, own + copied, residuals(sample, eta))
        return Outcome(statistics, trace)

    def _discount(self, statistics: Floats, slopes: Floats, errors: Floats) -> None:
        owners, suspects = self.hypotheses.owners, self.concentrated
        if not suspects.any() or is_even(
            (errors**2).sum(axis=0), self.influence[:, suspects], owners[suspects]
        ):
            return
        for winner in np.intersect1d(owners[suspects], np.flatnonzero(statistics > 0)):
            own = owners == winner
            statistics[winner] /= excess_noise(slopes[:, own] @ self.influence[:, own].T, errors)
