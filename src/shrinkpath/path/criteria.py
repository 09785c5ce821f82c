"""AIC, BIC and the extended BIC of a path."""

import math
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.loss import MomentLoss
from shrinkpath.errors import DataWarning, InputError, warn
from shrinkpath.families import Huber
from shrinkpath.notes import Note
from shrinkpath.path.fit import Fit
from shrinkpath.path.freedom import Smoothing
from shrinkpath.path.pair_search import with_sought_pairs
from shrinkpath.path.problem import Problem, prepare_in_memory, require_in_memory
from shrinkpath.runtime import working

if TYPE_CHECKING:
    from shrinkpath.path.result import Path

CRITERIA = ("aic", "bic", "ebic")
_EBIC_WEIGHT = 0.5  # Chen and Chen's γ, at which a model's prior is the root of 1/(the number of its size)
# Of the rows. Past it a wide fit is on its way to interpolating, which every criterion favours.
_WIDE_FREEDOM = 0.5
_NEAR_LIMIT = 0.8  # of that, from which the limit has made the choice, and not the criterion
_LEAST_KEPT = 0.5  # of the degrees of freedom at larger penalties. They fall back at times, but not so far
_SAME_DEVIANCE = 1e-6  # of the null deviance, between a fit and the same model on the data as it is now
_LEAST_DEVIANCE = 1e-14  # of the null deviance: what rounding leaves of an exact fit's


class Criteria(NamedTuple):
    """Each is (L,). The criteria are known up to a constant that the whole path shares."""

    df: Floats
    aic: Floats
    bic: Floats
    ebic: Floats


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the criteria need of a fit, beyond its path."""

    null_deviance: float  # its mean
    n_rows: int  # of positive weight; for survival, with an event
    total_weight: float  # as the user gave them
    factors: Floats | None
    groups: Indices | None
    bounds: tuple[Floats | None, Floats | None]
    is_counted: bool  # whether the degrees of freedom are just the number of free coefficients
    smoothing: Smoothing | None  # if they are not. A pickle has none

    @classmethod
    def of(cls, problem: Problem, fit: Fit) -> "Evidence":
        loss, stated, smoothing = fit.loss, fit.solver.stated_penalty, None
        is_counted = stated.l1_ratio == 1 and stated.column_groups is None and not stated.grouped
        if not is_counted:
            loss = copy(loss)
            loss.release()
            if isinstance(loss, MomentLoss):
                loss.sample = None
            smoothing = Smoothing(loss, fit.solver.penalty)
        return cls(
            2 * fit.solver.null_loss,
            *problem.amount_of_data(loss),
            stated.factors,
            stated.column_groups,
            (stated.lower, stated.upper),
            is_counted,
            smoothing,
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"smoothing": None}


def criteria(path: "Path", X: Any = None, y: Any = None, sought: str | None = None) -> Criteria:
    """Where only the least of one criterion is `sought`, penalties that cannot have it may get infinite figures."""
    evidence = path.evidence
    if X is not None and not (evidence and evidence.is_counted):
        evidence = _evidence_from(path, X, y)
    if evidence is None or not (evidence.is_counted or evidence.smoothing):
        raise InputError(
            "These degrees of freedom depend on the training data, which a pickle does not keep. "
            "Give it again, as in path.at('bic', X=X, y=y).",
            kind="not kept",
        )
    deviances = evidence.null_deviance * np.maximum(1 - path.deviance_ratio, _LEAST_DEVIANCE)
    misfit, log_rows = _misfit(path, evidence, deviances), math.log(evidence.n_rows)
    searched = misfit + 2 * _EBIC_WEIGHT * _log_model_counts(path, evidence)
    # Each criterion is a base, plus a price for each degree of freedom.
    formulae = {"aic": (misfit, 2.0), "bic": (misfit, log_rows), "ebic": (searched, log_rows)}
    df = _free_coefficients(path, evidence)
    if evidence.smoothing is not None:
        with working("Finding degrees of freedom", math.inf, path.options.n_jobs):
            _require_same_data(path, evidence, evidence.smoothing, deviances)
            df = _smoothed(path, evidence.smoothing, df, formulae[sought] if sought else None)
    return Criteria(df, *(base + price * df for base, price in formulae.values()))


def _smoothed(
    path: "Path", smoothing: Smoothing, counts: Floats, sought: tuple[Floats, float] | None
) -> Floats:
    """Each penalty costs a Hessian, and the smallest, which are the dearest, are seldom in the running."""
    share, df = path.options.relax, np.full(len(counts), np.inf)
    if smoothing.is_linear and path.lambdas.any():
        return share * smoothing.ridge_freedom(path.lambdas, path.coefficients) + (1 - share) * counts
    (base, price), least, most_df = sought or (counts, 0.0), np.inf, 0.0
    for row in np.argsort(-path.lambdas):
        if sought is None or base[row] + price * _LEAST_KEPT * most_df <= least:
            own = smoothing.freedom(path.lambdas[row], path.coefficients.rows(slice(row, row + 1)))
            df[row] = share * own + (1 - share) * counts[row]
            least, most_df = min(least, base[row] + price * df[row]), max(most_df, df[row])
    return df


def best_position(path: "Path", criterion: str, X: Any = None, y: Any = None) -> int:
    """The largest penalty at which the criterion is least."""
    found, order = criteria(path, X, y, criterion), np.argsort(-path.lambdas, kind="stable")
    n, K = (path.evidence or path.schema).n_rows or math.inf, path.coefficients.n_outputs
    is_wide = np.count_nonzero(path.schema.spreads) + 1 >= n
    if is_wide and (is_sound := found.df[order] <= _WIDE_FREEDOM * n * K).any():
        order = order[is_sound]
    best = int(order[getattr(found, criterion)[order].argmin()])
    if len(order) < len(path.lambdas) and found.df[best] >= _NEAR_LIMIT * _WIDE_FREEDOM * n * K:
        advice = "cross_validate" if criterion == "ebic" else "path.at('ebic') or cross_validate"
        cause = f"With more columns than rows, {criterion.upper()} has run on to the largest models that it can judge."
        warn(
            Note(f"{cause} It has probably selected too many, so use {advice}.", kind="no minimum"),
            DataWarning,
        )
    return best


def _evidence_from(path: "Path", X: Any, y: Any) -> Evidence:
    require_in_memory(X, "Finding the degrees of freedom again")
    problem = prepare_in_memory(X, y, path.options)
    with working("Fitting", problem.n_cells, path.options.n_jobs):
        problem = with_sought_pairs(problem)
        return Evidence.of(problem, problem.fit(path.options))


def _require_same_data(path: "Path", evidence: Evidence, smoothing: Smoothing, deviances: Floats) -> None:
    last = int(path.lambdas.argmin())
    is_same = len(smoothing.loss.scaling.means) == path.schema.n_features and (
        abs(smoothing.mean_deviance(path.coefficients.rows(slice(last, last + 1))) - deviances[last])
        <= _SAME_DEVIANCE * evidence.null_deviance + 1e-300
    )
    if not is_same:
        raise InputError(
            "The data is not what this path was fitted on, or has been changed since. Give the original, as in "
            "path.at('bic', X=X, y=y).",
            kind="changed data",
        )


def _misfit(path: "Path", evidence: Evidence, deviances: Floats) -> Floats:
    """−2 log-likelihood, with any dispersion at its best value for each model."""
    family, n = path.family, evidence.n_rows
    if isinstance(family, Huber) and not path.options.family.is_complete:
        return n * deviances / family.scale**2  # outliers would swell an estimate from the deviance itself
    return family.misfit(deviances, n * path.coefficients.n_outputs, evidence.total_weight)


def _free_coefficients(path: "Path", evidence: Evidence) -> Floats:
    """Those that are neither 0 nor at a bound."""
    coefficients, family, K = path.coefficients, path.family, path.coefficients.n_outputs
    is_free, columns = coefficients.values != 0, coefficients.indices // K
    for bounds in evidence.bounds:
        if bounds is not None:
            is_free &= coefficients.values != bounds[columns]
    counts = is_free.sum(axis=1) + (K - family.symmetric) * (path.options.intercept and family.has_intercept)
    if family.symmetric:  # a column's slopes for all the classes matter only in their differences
        counts -= [np.count_nonzero(np.bincount(columns[row]) == K) for row in is_free]
    return np.minimum(counts, K * (path.schema.n_rows or math.inf)).astype(float)


def _log_model_counts(path: "Path", evidence: Evidence) -> Floats:
    """The logarithm of the number of models that select as many columns, or groups, as each one does."""
    competes: Mask = path.schema.spreads > 0
    if evidence.factors is not None:  # columns that were screened out by y have been searched too
        competes &= (evidence.factors > 0) & (
            (evidence.factors < np.inf) | (path.learned_factors is not None)
        )
    groups = np.arange(len(competes)) if evidence.groups is None else evidence.groups
    columns, is_selected = path.coefficients.selection()
    p = len(np.unique(groups[competes]))
    sizes = [len(np.unique(groups[columns[row & competes[columns]]])) for row in is_selected]
    return np.array([math.lgamma(p + 1) - math.lgamma(k + 1) - math.lgamma(p - k + 1) for k in sizes])
