"""The unpenalized fit on some features, with robust variances. Choosing them honestly is the caller's job."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import cho_solve, solve_triangular

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.design import Scaling, make_design
from shrinkpath.engine.loss import Sample
from shrinkpath.errors import InputError
from shrinkpath.families.partial_likelihood import PartialLikelihood
from shrinkpath.inference.dependence import Dependence
from shrinkpath.inference.lasso import lasso, predictor, residuals
from shrinkpath.inference.sandwich import Sandwich
from shrinkpath.path.problem import MemoryProblem
from shrinkpath.path.trace import Trace, warn_if_unconverged

_SEPARATED_SHIFT = 0.3  # of a family's `tail_step`. A Newton step moves no other row at all
_EXACT_FIT = 1 - 1e-14  # of the deviance. Beyond this the residuals are rounding errors
_MOST_SEPARATIONS = 4  # rounds of setting separated rows apart


class JointTest(NamedTuple):
    """Whether all the levels of a categorical column are alike: an F statistic and its degrees of freedom."""

    statistic: float
    df: int
    residual_df: float
    p_value: float


class Estimates(NamedTuple):
    """Of the wanted features. NaN marks what these rows cannot tell."""

    estimate: Floats
    se: Floats
    df: Floats
    joint_tests: dict[str, JointTest]
    n_separated: int  # rows that were set apart because some columns predict them perfectly
    tangled: Indices  # the features in exact combinations with a wanted one


def refit(
    problem: MemoryProblem,
    sample: Sample,
    wanted: Indices,
    controls: Indices,
    clusters: Indices | None,
    categories: dict[str, Indices],
    common: Floats | None = None,
) -> Estimates:
    """The effects of the `wanted` features. `categories` gives the features of each column to test jointly.

    `common` has further controls, as (n, k) values.
    """
    features, rows = np.concatenate([wanted, controls]), np.flatnonzero(sample.weights)
    (estimate, se, df), is_apart = np.full((3, len(wanted)), np.nan), np.zeros(len(sample.weights), bool)
    for _ in range(_MOST_SEPARATIONS):
        fit = _Fit.of(problem, sample, rows, features, common)
        if fit is None or fit.trace.has_optimum[0]:
            break
        shifts, fit = fit.runaway_shifts(), None
        if sample.family.task == "survival":
            tiers = _tiers(shifts)
            is_apart[rows[tiers != np.bincount(tiers).argmax()]] = True
            sample = _stratified(sample, rows, tiers)
        else:  # in the limit these rows say nothing of the other coefficients
            is_apart[rows[np.abs(shifts) > 1]] = True
            rows = rows[~is_apart[rows]]
    n_separated = int(is_apart.sum())
    if fit is None:
        return Estimates(estimate, se, df, {}, n_separated, features[:0])
    relations = fit.dependence.relations
    involves_wanted = relations[:, : len(wanted)].any(axis=1) & (relations.sum(axis=1) > 1)
    tangled = features[relations[involves_wanted, : len(features)].any(axis=0)]
    if not (known := np.flatnonzero(fit.dependence.is_identified[: len(wanted)])).size:
        return Estimates(estimate, se, df, {}, n_separated, tangled)
    warn_if_unconverged(fit.trace.lambdas, fit.trace.kkt, fit.trace.has_optimum, problem.options.tol)

    places = fit.basis.searchsorted(known)
    covariance, sandwich = fit.robust_covariance(places, None if clusters is None else clusters[rows])
    is_exact = fit.trace.deviance_ratio[0] > _EXACT_FIT or not covariance.any()
    usable = np.flatnonzero(sandwich.has_variance & (not is_exact))
    slopes = fit.trace.coefficients.dense()[0, places, 0]
    estimate[known] = slopes * fit.inverses[known]
    for place, feature in zip(usable, known[usable]):
        inflation, df[feature] = sandwich.match(np.array([place]))
        se[feature] = np.sqrt(inflation * covariance[place, place]) * fit.inverses[feature]
    tests = {}
    for column, own in categories.items():
        if len(levels := usable[np.isin(wanted[known[usable]], own)]) > 1:
            inflation, freedom = sandwich.match(levels)
            tests[column] = _joint_test(
                slopes[levels], inflation * covariance[np.ix_(levels, levels)], freedom
            )
    return Estimates(estimate, se, df, tests, n_separated, tangled)


def _tiers(shifts: Floats) -> Indices:
    """A label for each set of rows whose η run off together."""
    ordered = np.sort(shifts)
    return ordered[1:][np.diff(ordered) > 1].searchsorted(shifts, side="right")


def _stratified(sample: Sample, rows: Indices, tiers: Indices) -> Sample:
    """A tier of infinitely higher hazard crowds the others out of its risk sets, and so is a stratum in the limit."""
    values = sample.response.values.copy()
    values[rows, -1] = np.unique(values[rows, -1] * (tiers.max() + 1) + tiers, return_inverse=True)[1]
    return replace(sample, response=replace(sample.response, values=values))


def _joint_test(slopes: Floats, covariance: Floats, freedom: float) -> JointTest:
    """Wald's statistic as Hotelling's T². There is no test where the clusters are too few for the levels."""
    q = len(slopes)
    if (residual_df := freedom - q + 1) <= 0 or np.linalg.matrix_rank(covariance, hermitian=True) < q:
        return JointTest(np.nan, q, np.nan, np.nan)
    statistic = float(slopes @ np.linalg.solve(covariance, slopes)) * residual_df / (freedom * q)
    return JointTest(statistic, q, residual_df, float(special.fdtrc(q, residual_df, statistic)))


class _Fit:
    """On a unit-scale copy of some rows, and of a `basis` of some features."""

    def __init__(
        self, problem: MemoryProblem, sample: Sample, dependence: Dependence, inverses: Floats
    ) -> None:
        self.dependence, self.basis, self.inverses = dependence, dependence.basis, inverses
        self.trace: Trace = lasso(problem, problem.loss_of(sample, 1), np.ones(len(self.basis)), 0.0)
        self._eta, self._tail_step = predictor(sample, self.trace), sample.family.tail_step
        self._likelihood = sample.family.bind(sample.response.values, sample.weights)
        self._residuals, curvature = residuals(sample, self._eta)[0], self._likelihood.curvature(self._eta)
        # Centring by the curvature eliminates the intercept.
        diagonal, values = curvature.diagonal[0], sample.design.values()
        self._columns, self._roots = values - diagonal @ values / diagonal.sum(), np.sqrt(diagonal)
        self._weighted = self._columns * self._roots[:, None]
        self._gram = self._hessian = self._weighted.T @ self._weighted
        if (coupled := curvature.coupling(self._columns.T, np.zeros(len(self.basis), np.intp))) is not None:
            self._hessian = self._gram - coupled @ coupled.T

    @classmethod
    def of(
        cls, problem: MemoryProblem, sample: Sample, rows: Indices, features: Indices, common: Floats | None
    ) -> "_Fit | None":
        """None if there is nothing left to fit."""
        if len(rows) < 2:
            return None
        weights, response = sample.weights[rows] / sample.weights[rows].sum(), sample.response
        values = sample.design.values(columns=features)[rows]
        if common is not None:
            values = np.column_stack([values, common[rows]])
        scaling = Scaling.from_moments(*make_design(values).column_moments(weights), True)
        values = (values - scaling.means) * scaling.inverses
        if sample.family.task == "survival":  # each stratum has a level of its own
            strata = response.values[rows, -1].astype(np.intp)
            totals = np.zeros((strata.max() + 1, values.shape[1]))
            np.add.at(totals, strata, values * weights[:, None])
            values -= totals[strata] / np.bincount(strata, weights)[strata, None]
        weighted = values * np.sqrt(weights)[:, None]
        dependence = Dependence.of(weighted.T @ weighted)
        if not 0 < len(dependence.basis) < len(rows) - 1:
            return None
        response = replace(response, values=response.values[rows], kinds=None)
        offset = None if sample.offset is None else sample.offset[:, rows]
        own = Sample(make_design(values[:, dependence.basis]), sample.family, response, weights, offset)
        try:
            return cls(problem, own, dependence, scaling.inverses)
        except InputError:
            if len(rows) == np.count_nonzero(sample.weights):
                raise
            return None  # without the separated rows, one class is left

    def runaway_shifts(self) -> Floats:
        """How far a Newton step moves each η, in units that only one which grows without limit exceeds."""
        scales = 1 / np.sqrt(np.maximum(self._hessian.diagonal(), 1e-300))
        gradient = self._residuals @ self._columns
        step = scales * np.linalg.lstsq(self._hessian * np.outer(scales, scales), gradient * scales)[0]
        return np.asarray(self._columns @ step / (_SEPARATED_SHIFT * self._tail_step))

    def robust_covariance(self, places: Indices, clusters: Indices | None) -> tuple[Floats, Sandwich]:
        """Of the unit-scale slopes at these places in the basis."""
        roots, wanted = self._roots, np.eye(len(self.basis))[:, places]
        influence = self._columns @ cho_solve((np.linalg.cholesky(self._hessian), True), wanted)
        if isinstance(self._likelihood, PartialLikelihood):
            scores = self._likelihood.score_residuals(self._eta, influence.T).T
        else:
            scores = influence * self._residuals[:, None]
        # Leverages are those of the working regression, which for Cox leaves out the coupling of the rows.
        factor = np.linalg.cholesky(self._gram)
        basis = solve_triangular(factor, self._weighted.T, lower=True).T
        directions = basis @ solve_triangular(factor, wanted, lower=True)
        basis = np.column_stack([roots / np.linalg.norm(roots), basis])
        scaled = np.divide(self._residuals, roots, out=np.zeros(len(roots)), where=roots > 0)
        # With many controls, Cox's score residuals understate the error by more than HC2 makes up for.
        sandwich = Sandwich(
            basis, directions, scaled, clusters, isinstance(self._likelihood, PartialLikelihood)
        )
        return sandwich.covariance(scores), sandwich
