"""The lassos inside an analysis, whose penalties follow from the level of noise and need no tuning."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine import Penalty
from shrinkpath.engine.design import Design
from shrinkpath.engine.loss import Loss, Sample
from shrinkpath.path.fit import Fit
from shrinkpath.path.problem import MemoryProblem, linear_predictors
from shrinkpath.path.relaxation import relaxed
from shrinkpath.path.trace import Trace
from shrinkpath.runtime import checkpoint

_ROUNDS = 3  # of fitting, and measuring the noise again. The selection changes little after that
_TILE_CELLS = 2**21  # of X, copied at a time
_LEAST_NOISE = 1e-4  # of the null model's, so that an exact fit still has a penalty
_LEAST_FREEDOM = 0.25  # the share of the rows that a fit is taken to leave to its residuals
_STEP = 0.4  # between penalties on the way down, which keeps working sets small
_MOST_STEPS = 6
_SETTLED = 0.9  # a penalty this near the last is not worth another solution


def lasso(problem: MemoryProblem, loss: Loss, factors: Floats, lam: float, refits: bool = False) -> Trace:
    """The solution at `lam`, or the unpenalized fit on its columns. `loss` need not be of the problem's own."""
    fit = _fit(problem, loss, factors)
    *_, (trace, found) = fit.stretches(_way_down(fit.solver.lambda_max, lam))
    if refits:
        (trace,) = relaxed(fit.solver, trace.rows(slice(-1, None)), [found.rows(slice(-1, None))], [0])
    return trace.rows(slice(-1, None))


def scaled_lasso(problem: MemoryProblem, loss: Loss, factors: Floats, null_lambda: float) -> Trace:
    """The solution whose penalty has shrunk from `null_lambda` in step with its own residuals."""
    fit, lam = _fit(problem, loss, factors), null_lambda
    last = fit.solver.lambda_max
    while True:
        *_, (trace, _) = fit.stretches(_way_down(last, lam))
        trace = trace.rows(slice(-1, None))
        freedom = max(1 - trace.coefficients.n_nonzero()[0] / loss.n_rows, _LEAST_FREEDOM)
        unexplained = max((1 - trace.deviance_ratio[0]) / freedom, _LEAST_NOISE**2)
        last, lam = lam, null_lambda * unexplained**0.5
        if not lam < _SETTLED * last:
            return trace


def _fit(problem: MemoryProblem, loss: Loss, factors: Floats) -> Fit:
    penalty = Penalty(1.0, factors, None, None, True, scale_response=False, grouped=loss.n_outputs > 1)
    return problem.fit(problem.options, loss, penalty)


def _way_down(start: float, lam: float) -> Floats:
    span = np.log(max(start / lam, 1)) if lam > 0 else 0
    steps = min(int(span / -np.log(_STEP)), _MOST_STEPS)
    return np.asarray(lam * np.exp(span * np.arange(steps, -1, -1) / (steps + 1)))


def null_predictor(sample: Sample) -> Floats:
    """(K, n) at or near the η of the intercept alone."""
    intercepts = sample.family.null_guess(sample.response, sample.weights, sample.offset)[:, None]
    return intercepts + (np.zeros(len(sample.weights)) if sample.offset is None else sample.offset)


def predictor(sample: Sample, trace: Trace) -> Floats:
    """(K, n) at the trace's one penalty."""
    return np.asarray(linear_predictors(sample, trace.coefficients, np.arange(len(sample.weights)))[0])


def residuals(sample: Sample, eta: Floats) -> Floats:
    """(K, n) minus the gradient of the loss in η, weights included."""
    return np.asarray(
        sample.family.bind(sample.response.values, sample.weights).evaluate(eta[None].copy())[1][0]
    )


def plug_in_selection(
    problem: MemoryProblem,
    sample: Sample,
    factors: Floats,
    clusters: Indices | None,
    false_picks: float,
    most: int,
) -> tuple[Indices, Floats]:
    """The penalized features that a plug-in lasso selects, strongest first, and the η of their refit.

    Each feature's penalty is a multiple of the robust standard error of its score, as in Belloni, Chen,
    Chernozhukov and Hansen (2012). The multiple is one that about `false_picks` columns of noise would pass.
    `factors` are 0 for features that are always in, ∞ for those that are out, and otherwise 1.
    The rounds end early once more than `most` are selected.
    """
    is_candidate = factors == 1
    loss = problem.loss_of(sample, _ROUNDS * _MOST_STEPS)
    eta = null_predictor(sample)
    if (factors == 0).any():
        eta = predictor(sample, lasso(problem, loss, np.where(is_candidate, np.inf, factors), 1.0))
    selected: Indices = np.empty(0, np.intp)
    if not is_candidate.any():
        return selected, eta
    multiple = NormalDist().inv_cdf(1 - false_picks / (2 * max(is_candidate.sum(), 2 * false_picks + 2)))
    floor = None
    for done in range(_ROUNDS):
        errors = _score_errors(sample.design, residuals(sample, eta)[0], loss, clusters)
        floor = _LEAST_NOISE * errors if floor is None else floor
        errors = np.maximum(errors, floor) / np.sqrt(max(1 - len(selected) / loss.n_rows, _LEAST_FREEDOM))
        if not (typical := float(errors[is_candidate].mean())) > 0:
            break
        # The null model's residuals still hold the signal, so the first round asks for less.
        lam = multiple * typical * (0.6 if done == 0 else 1)
        own = np.where(is_candidate, np.where(errors > 0, errors / typical, np.inf), factors)
        trace = lasso(problem, loss, own, lam, refits=True)
        features, slopes = trace.coefficients.indices, trace.coefficients.values[0]
        sizes = np.abs(slopes) * loss.scaling.spreads[features] * is_candidate[features]
        before, selected = selected, features[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
        if not trace.has_optimum[0] or len(selected) > most:
            # The refit's residuals would say nothing of the noise.
            if done > 0:
                break
            continue
        eta = predictor(sample, trace)
        if done > 0 and set(before) == set(selected):
            break
    return selected, eta


def _score_errors(design: Design, scores: Floats, loss: Loss, clusters: Indices | None) -> Floats:
    """(p,) the standard error of Σ scores · column, for each unit-scale column."""
    scaling, total = loss.scaling, scores @ scores
    if total == 0:
        return np.zeros(design.n_columns)
    if clusters is None:
        means, variances = design.column_moments(scores**2 / total)
        return np.asarray(np.sqrt(total * (variances + (means - scaling.means) ** 2)) * scaling.inverses)
    from scipy.sparse import csr_array

    by_cluster, errors = csr_array((scores, (clusters, np.arange(len(scores))))), []
    for tile in _tiles(design):
        checkpoint()
        sums = by_cluster @ (design.values(columns=tile) - scaling.means[tile])
        errors.append(np.linalg.norm(sums, axis=0))
    return np.asarray(np.concatenate(errors) * scaling.inverses)


def _tiles(design: Design) -> Sequence[slice]:
    step = max(1, _TILE_CELLS // design.n_rows)
    return [slice(start, start + step) for start in range(0, design.n_columns, step)]
