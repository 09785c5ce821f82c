"""Leave-one-out and generalized cross-validation of Gaussian ridge, with no refitting."""

from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, is_sparse
from shrinkpath.errors import InputError
from shrinkpath.path import grid
from shrinkpath.path.fitting import make_path
from shrinkpath.path.options import Options, takes_options
from shrinkpath.path.problem import MemoryProblem, Problem, is_in_blocks, prepare_in_memory
from shrinkpath.path.tracing import Trace, decreasing
from shrinkpath.runtime import expect, working
from shrinkpath.tuning.curve import Choice, CrossValidation, choose
from shrinkpath.tuning.smoother import Smoother, row_tiles

_LABELS = {"loo": "Leave-one-out mean squared error", "gcv": "Generalized cross-validation error"}
_LARGEST_SPARSE = 5000  # the smaller side of sparse X, whose square is held as a dense matrix


@takes_options(without=("l1_ratio", "lower", "upper", "unpenalized", "relax", "exposure", "strata", "ties"))
def ridge_cv(
    X: Any, y: Any, *, criterion: str = "loo", keep_predictions: bool = False, **options: Any
) -> CrossValidation:
    """Tune Gaussian ridge by exact leave-one-out ("loo") or by GCV ("gcv"), at about the cost of one path.

    The columns' scale, and the response's under `scale_response`, is that of all rows: it is not worked out
    again without each row. Each left-out fit has its weights rescaled to sum to 1, so with
    `standardize=False` this equals `cross_validate(folds="loo", l1_ratio=0)` to rounding.

    GCV is the weighted mean squared residual over (1 − df/n)², where df counts the intercept and n the rows
    of positive weight. `fold_scores` has each row's squared error, summed over the responses of
    `family="mgaussian"`. The other options are those of `fit_path`.
    """
    if criterion not in tuple(_LABELS):
        raise InputError(f"criterion must be 'loo' or 'gcv', not {criterion!r}.")
    checked = Options.checked({"l1_ratio": 0.0, **options})
    if is_in_blocks(X):
        raise InputError(
            "ridge_cv cannot take data in blocks. Use cross_validate, with folds=10 for example."
        )
    problem = prepare_in_memory(X, y, checked)
    with working("Cross-validating", problem.n_cells, checked.n_jobs):
        result = leave_one_out(problem, criterion, keep_predictions)
    if result is None:
        raise InputError(f"ridge_cv cannot take {obstacle(problem)}. Use cross_validate.")
    return result


def obstacle(problem: MemoryProblem) -> str | None:
    """What in the problem rules out the shortcut, if anything does."""
    options, design = problem.options, problem.sample.design
    penalty = problem.penalty(options)
    obstacles = {
        f"family={options.family.name!r}": not options.family.quadratic,
        "an l1_ratio other than 0": options.l1_ratio != 0,
        "relax": options.relax != 1,
        "groups": problem.extras.get("groups") is not None,
        "lower bounds": penalty.lower is not None and np.isfinite(penalty.lower).any(),
        "upper bounds": penalty.upper is not None and np.isfinite(penalty.upper).any(),
        "unpenalized columns": penalty.factors is not None and not penalty.factors.all(),
        f"sparse X with over {_LARGEST_SPARSE:,} rows and columns, which is too large to decompose": (
            is_sparse(design.X) and min(design.X.shape) > _LARGEST_SPARSE
        ),
        "only 1 sample of positive weight": np.count_nonzero(problem.sample.weights) < 2,
    }
    return next((name for name, applies in obstacles.items() if applies), None)


def leave_one_out(
    problem: MemoryProblem, criterion: str = "loo", keep_predictions: bool = False
) -> CrossValidation | None:
    """`ridge_cv` of a prepared problem; None where there is an `obstacle`."""
    if obstacle(problem):
        return None
    options, weights, smoother = problem.options, problem.sample.weights, Smoother(problem)
    trace = _trace(smoother, criterion)
    lambdas, observed = trace.lambdas, problem.sample.response.values.reshape(problem.n_rows, -1, 1)
    scores = np.empty((problem.n_rows, len(lambdas)))
    predictions = np.empty((*observed.shape[:2], len(lambdas))) if keep_predictions else None

    def record(rows: slice, residuals: Floats) -> Floats:
        if predictions is not None:
            predictions[rows] = observed[rows] - residuals
        np.einsum("ikl,ikl->il", residuals, residuals, out=scores[rows])
        return _weighted_sum(weights[rows], scores[rows])

    mean = np.sum(smoother.map(record, lambdas, criterion), axis=0)
    se = _standard_error(scores, weights, mean)
    path = make_path(problem, smoother.tracer, trace, options)
    chosen = choose(lambdas, mean[None], se[None], maximize=False)
    if predictions is not None and not options.family.multi_output:
        predictions = predictions[:, 0]
    return CrossValidation(
        path=path,
        mean=mean,
        se=se,
        fold_scores=scores,
        fold_weights=weights,
        fold_ids=problem.on_given_rows(np.arange(problem.n_rows), -1, axis=0),
        converged=path.converged,
        metric="mse",
        metric_label=_LABELS[criterion],
        maximize=False,
        repeats=1,
        choices={rule: Choice(path, index, float(mean[index])) for rule, (_, index) in chosen.items()},
        predictions=problem.on_given_rows(predictions, np.nan, axis=0),
    )


def exact_shortcut(problem: Problem, keep_predictions: bool) -> CrossValidation | None:
    """Leave-one-out without refits, where that equals refitting because no scale is taken from the rows."""
    options = problem.options
    if not isinstance(problem, MemoryProblem) or options.l1_ratio != 0:
        return None
    takes_scale = options.standardize or options.log_target or problem.penalty(options).scale_response
    if takes_scale or not isinstance(problem.extras["folds"], str) or not problem.sample.weights.all():
        return None
    return leave_one_out(problem, "loo", keep_predictions)


def _trace(smoother: Smoother, criterion: str) -> Trace:
    """On the given grid; or on the automatic one, continued while the fit changes and the error falls."""
    tracer, options = smoother.tracer, smoother.tracer.options
    lambdas, order = decreasing(options.lambdas)
    expect(1)
    (trace,) = tracer.trace(lambdas, [1.0])

    def total(rows: slice, residuals: Floats) -> Floats:
        return _weighted_sum(smoother.weights[rows], (residuals**2).sum(axis=1))

    for _ in range(grid.MOST_EXTENSIONS):
        if not (near := tracer.open_end(trace)):
            break
        if np.sum(smoother.map(total, trace.lambdas[-1 - near :], criterion), axis=0).argmin() == 0:
            break
        more = grid.continued(trace.lambdas, options)
        trace = Trace.joined([trace, *tracer.trace(more, [1.0], may_stop=True)])
    return trace if order is None else trace.rows(order)


@np.errstate(over="ignore")
def _standard_error(scores: Floats, weights: Floats, mean: Floats) -> Floats:
    """A tile at a time, since `scores` has a row for each row of X."""
    spread = sum(
        _weighted_sum(weights[rows], (scores[rows] - mean) ** 2) for rows in row_tiles(*scores.shape)
    )
    return np.sqrt(spread / (np.count_nonzero(weights) - 1))


def _weighted_sum(weights: Floats, scores: Floats) -> Floats:
    """Without the rows of no weight, whose scores are NaN."""
    return weights @ scores if weights.all() else weights[weights > 0] @ scores[weights > 0]  # type: ignore[no-any-return]
