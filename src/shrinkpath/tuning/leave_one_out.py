"""Leave-one-out and generalized cross-validation of Gaussian ridge, with no refitting."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.plan import LARGEST_DECOMPOSITION, can_decompose
from shrinkpath.errors import InputError
from shrinkpath.notes import Option
from shrinkpath.path import Path
from shrinkpath.path.fit import Fit
from shrinkpath.path.fitting import make_path
from shrinkpath.path.keywords import ComparisonKeywords
from shrinkpath.path.options import Options, takes_options
from shrinkpath.path.problem import MemoryProblem, Problem, is_in_blocks, prepare_in_memory
from shrinkpath.path.trace import Trace
from shrinkpath.runtime import expect, working
from shrinkpath.tuning.checking import with_checks
from shrinkpath.tuning.curve import Choice, CrossValidation, choose
from shrinkpath.tuning.fold_scores import UNRELAXED
from shrinkpath.tuning.grid_search import GridSearch
from shrinkpath.tuning.held_out import HeldOut
from shrinkpath.tuning.predictions import Prediction, smearing_factors
from shrinkpath.tuning.smoother import Smoother, row_tiles
from shrinkpath.tuning.splits import NEVER_HELD_OUT

_LABELS = {"loo": "Leave-one-out mean squared error", "gcv": "Generalized cross-validation error"}


@takes_options(
    without=("l1_ratio", "lower", "upper", "unpenalized", "adaptive", "relax", "exposure", "strata", "ties")
)
def ridge_cv(
    X: Any,
    y: Any,
    *,
    criterion: str = "loo",
    keep_predictions: bool = False,
    **options: Unpack[ComparisonKeywords],
) -> CrossValidation:
    """Tune Gaussian ridge by exact leave-one-out ("loo") or by GCV ("gcv"), at about the cost of one path.

    The columns' scale, and the response's under `scale_response`, is that of all rows: it is not worked out
    again without each row. Each left-out fit has its weights rescaled to sum to 1, so with
    `standardize=False` this equals `cross_validate(folds="loo", l1_ratio=0)` to rounding.

    GCV is the weighted mean squared residual over (1 − df/n)², where df counts the intercept and n the rows
    of positive weight. `fold_scores` has each row's squared error, summed over the responses of
    `family="mgaussian"`.

    Parameters
    ----------
    criterion
        "loo" or "gcv".

    Examples
    --------
    >>> data = sp.datasets.diabetes()
    >>> model = sp.ridge_cv(data.X_train, data.y_train).at("min")
    """
    if criterion not in tuple(_LABELS):
        raise InputError(
            Option("criterion"), f" must be 'loo' or 'gcv', not {criterion!r}.", kind="unknown choice"
        )
    checked = Options.checked({"l1_ratio": 0.0, **options})
    if is_in_blocks(X):
        raise _refusal("data in blocks")
    problem = prepare_in_memory(X, y, checked)
    if reason := obstacle(problem):
        raise _refusal(reason)
    with working("Cross-validating", problem.n_cells, checked.n_jobs):
        return with_checks(_LeaveOneOut(problem, criterion).run(keep_predictions), problem, "loo")


def _refusal(reason: str) -> InputError:
    return InputError(f"ridge_cv cannot take {reason}. Use cross_validate.", kind="not supported")


def obstacle(problem: MemoryProblem) -> str | None:
    """What in the problem rules out the shortcut, if anything does."""
    options, design = problem.options, problem.sample.design
    penalty = problem.penalty(options)
    obstacles = {
        f"family={options.family.name!r}": not options.family.quadratic,
        "an l1_ratio other than 0": options.l1_ratio != 0,
        "whitened groups": penalty.whitens,
        "relax": options.relax != 1,
        "penalty factors that are learned from y": options.learns_penalty,
        "groups": problem.extras.get("groups") is not None,
        "lower bounds": penalty.lower is not None and np.isfinite(penalty.lower).any(),
        "upper bounds": penalty.upper is not None and np.isfinite(penalty.upper).any(),
        "unpenalized columns": penalty.factors is not None and not penalty.factors.all(),
        f"sparse X with over {LARGEST_DECOMPOSITION:,} rows and columns, which is too large to decompose": (
            not can_decompose(design.shape)
        ),
        "only 1 sample of positive weight": np.count_nonzero(problem.sample.weights) < 2,
    }
    return next((name for name, applies in obstacles.items() if applies), None)


def exact_shortcut(problem: Problem, keep_predictions: bool) -> CrossValidation | None:
    """Leave-one-out without refits, where that equals refitting because no scale is taken from the rows."""
    options = problem.options
    if not isinstance(problem, MemoryProblem) or options.l1_ratio != 0:
        return None
    takes_scale = options.standardize or options.log_target or problem.penalty(options).scale_response
    names_labels = not isinstance(problem.extras["folds"], str)  # of labels, and not "loo"
    if takes_scale or names_labels or not problem.sample.weights.all() or obstacle(problem):
        return None
    return _LeaveOneOut(problem, "loo").run(keep_predictions)


class _Errors(NamedTuple):
    """The left-out residuals at each penalty."""

    mean: Floats  # (L,) of their squares
    squares: Floats  # (n, L) summed over the responses
    is_negative: Mask  # (n, L) for the first response
    residuals: Floats | None  # (n, K, L) if they are kept


class _LeaveOneOut(GridSearch):
    """Each row is a fold, whose residual the smoother gives without a refit."""

    def __init__(self, problem: MemoryProblem, criterion: str) -> None:
        self.problem, self.options, self.criterion = problem, problem.options, criterion
        self.smoother, self.weights = Smoother(problem), problem.sample.weights
        self.observed = problem.sample.response.values.reshape(problem.n_rows, -1)  # (n, K)

    def run(self, keep_predictions: bool) -> CrossValidation:
        problem = self.problem
        expect(1)
        order = self.search()
        path = make_path(problem, self.fit, self.traces[0].rows(order), self.options)
        errors = self._errors(path.lambdas, keep_predictions)
        se = _standard_error(errors.squares, self.weights, errors.mean)
        chosen = choose(path.lambdas, errors.mean[None], se[None], maximize=False)
        places = {rule: place for rule, (_, place) in chosen.items()}
        null_residuals = self._null_residuals()
        return CrossValidation(
            path=path,
            mean=errors.mean,
            se=se,
            fold_scores=errors.squares,
            fold_weights=self.weights,
            fold_ids=problem.on_given_rows(np.arange(problem.n_rows), NEVER_HELD_OUT, axis=0),
            converged=path.converged,
            metric="mse",
            metric_label=_LABELS[self.criterion],
            maximize=False,
            repeats=1,
            choices={rule: Choice(path, place, float(errors.mean[place])) for rule, place in places.items()},
            predictions=None if errors.residuals is None else self._means(errors.residuals, path),
            null_scores=np.vecdot(null_residuals, null_residuals),
            held_out=self._held_out(path, errors, places, null_residuals),
        )

    def _solve(self, lambdas: Floats | None) -> tuple[Fit, list[Trace]]:
        return self.smoother.fit, self.smoother.fit.trace(lambdas, UNRELAXED, self.may_stop)

    def _is_best_among_last(self, count: int) -> bool:
        """Only the last few penalties are scored, since a ridge curve is smooth and scoring is most of the work."""

        def total(rows: slice, residuals: Floats) -> Floats:
            return _weighted_sum(self.weights[rows], (residuals**2).sum(axis=1))

        last = self.traces[0].lambdas[-1 - count :]
        return bool(np.sum(self.smoother.map(total, last, self.criterion), axis=0).argmin() > 0)

    def _errors(self, lambdas: Floats, keeps_residuals: bool) -> _Errors:
        (n, K), L = self.observed.shape, len(lambdas)
        squares, is_negative = np.empty((n, L)), np.empty((n, L), bool)
        kept = np.empty((n, K, L)) if keeps_residuals else None

        def record(rows: slice, residuals: Floats) -> Floats:
            if kept is not None:
                kept[rows] = residuals
            np.less(residuals[:, 0], 0, out=is_negative[rows])
            np.einsum("ikl,ikl->il", residuals, residuals, out=squares[rows])
            return _weighted_sum(self.weights[rows], squares[rows])

        mean = np.sum(self.smoother.map(record, lambdas, self.criterion), axis=0)
        return _Errors(mean, squares, is_negative, kept)

    def _null_residuals(self) -> Floats:
        """(n, K) about the mean of the other rows, which is the residual about all rows' over 1 − leverage."""
        targets, weights = self.problem.sample.targets().T, self.weights
        if not self.options.intercept:
            return targets
        leverages = weights[:, None] if self.criterion == "loo" else 1 / np.count_nonzero(weights)
        return (targets - weights @ targets) / (1 - leverages)

    def _held_out(
        self, path: Path, errors: _Errors, places: dict[str, int], null_residuals: Floats
    ) -> HeldOut:
        picked = list(places.values())
        if self.observed.shape[1] == 1:  # one response's residuals are known from their squares and signs
            signs = np.where(errors.is_negative[:, picked], -1, 1)
            residuals = (np.sqrt(errors.squares[:, picked]) * signs)[:, None]
        else:
            residuals = np.concatenate(
                self.smoother.map(lambda _, tile: tile, path.lambdas[picked], self.criterion)
            )
        live = np.flatnonzero(self.weights)
        null, *chosen = (
            self._prediction(each, live) for each in (null_residuals, *residuals.transpose(2, 0, 1))
        )
        # One test set of all the rows, since no split has anything of its own.
        return HeldOut.of(self.problem, [live], null, dict(zip(places, chosen)))

    def _prediction(self, residuals: Floats, rows: Indices) -> Prediction:
        eta = (self.observed - np.nan_to_num(residuals)).T  # they are NaN in rows of no weight
        return Prediction(
            eta[:, rows],
            smearing_factors(self.problem.sample, eta[None]) if self.options.log_target else None,
        )

    def _means(self, residuals: Floats, path: Path) -> Floats:
        """`CrossValidation.predictions`, made in the place of the (n, K, L) residuals."""
        means = np.subtract(self.observed[..., None], residuals, out=residuals)
        if path.schema.log_target is not None:
            means = np.exp(means, out=means) * np.ravel(path.schema.log_target)
        return self.problem.on_given_rows(
            means if self.options.family.multi_output else means[:, 0], np.nan, axis=0
        )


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
