"""What a fit learns from its own rows before its path begins.

Each function here is given one fit's loss and reads no other rows, so a fold or half-sample learns afresh.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask, as_floats
from shrinkpath.engine import PathSolver, Penalty, Solutions, make_solver
from shrinkpath.engine.design import copy_of_rows
from shrinkpath.engine.loss import Loss, Sample
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.families import BaseFamily, FittedRows, Response
from shrinkpath.notes import Option
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.columns import summing_to_count
from shrinkpath.path.options import Options

# The first ridge fit's λ is this times columns / rows, on the scale of the loss's curvature. That is the Bayesian
# choice where the signal has ten times the variance of the noise, and it tends to 0 as the rows grow.
_FIRST_RIDGE = 0.1
_LARGEST_FACTOR = 1e6  # for a first slope of 0, so that λ = 0 is still the unpenalized fit
_TALL = 10  # rows for each column, from which a first lasso is close to the unpenalized fit
_CROWDED = 2  # rows for each column, below which a first lasso has its full penalty

MakeLoss = Callable[[BaseFamily], Loss]
RowsAt = Callable[[Coefficients | None], FittedRows]


def completed_family(make_loss: MakeLoss, rows_at: RowsAt, penalty: Penalty, options: Options) -> BaseFamily:
    """The stated family, with the parameters that were left out learned from one fit's rows.

    `make_loss` gives the loss on those rows, and `rows_at` gives them with a model's η, or with the offset alone.
    """
    first = _FirstFits(make_loss, rows_at, penalty, options)
    return options.family.completed(first.latest, first.refit)  # type: ignore[no-any-return]


class _FirstFits:
    """Lasso fits whose residuals are about as large as the true errors. Each starts from the last.

    The penalty is near the largest gradient that noise would have, as in the scaled lasso (Sun and Zhang, 2012).
    It fades as the rows come to outnumber the columns, since the unpenalized fit is then sound.
    """

    def __init__(self, make_loss: MakeLoss, rows_at: RowsAt, penalty: Penalty, options: Options) -> None:
        self.make_loss, self.rows_at, self.penalty, self.options = make_loss, rows_at, penalty, options
        rows = rows_at(None)
        level = null_level(options.family, rows) * options.intercept
        self.latest = rows._replace(eta=rows.eta + level)
        self._coefs: Floats | None = None

    def refit(self, family: BaseFamily) -> FittedRows:
        loss, (values, weights, eta, *_) = self.make_loss(family), self.latest
        solver, n = _first_solver(loss, self.penalty, 1.0, self.options), loss.n_rows
        p = max(int(np.count_nonzero(_competing(loss, self.penalty))), 1)
        residuals = family.bind(values, weights).evaluate(eta[None, None].copy())[1].ravel()
        spread = math.sqrt(residuals @ (residuals / weights)) or solver.residual_scale
        if self._coefs is not None:
            solver.start_from(self._coefs, math.inf)
        elif n > _TALL * p:  # nothing is gained by coming down the path
            solver.start_from(solver.start.coefs[0], math.inf)
        found = _solve(solver, spread * math.sqrt(math.log(1 + p) / n) * min(1, _CROWDED * p / n))
        self._coefs = found.dense(loss.n_coefs)[0]
        fitted = self.rows_at(Coefficients.unscaled(found, solver))
        self.latest = fitted._replace(used_share=np.count_nonzero(self._coefs) / n, column_share=(1 + p) / n)
        return self.latest


def fitted_rows(sample: Sample, rows: Indices, eta: Floats | None) -> FittedRows:
    """With one model's η on those rows, or else with the offset alone."""
    if eta is None:
        eta = np.zeros(len(rows)) if sample.offset is None else sample.offset[0, rows]
    return FittedRows(sample.response.values[rows], sample.weights[rows], eta.ravel())


def null_level(family: BaseFamily, rows: FittedRows) -> Floats:
    """(1,) the family's guess at the null model's intercept, for rows whose η is their offset."""
    return family.null_guess(Response(rows.values), rows.weights, rows.eta[None])


def learned_factors(loss: Loss, penalty: Penalty, options: Options) -> Floats | None:
    """(p,) multipliers of the penalty's factors; None if the options ask for none."""
    learned = None
    if callable(options.penalty_factor):
        learned = _from_function(options.penalty_factor, loss)
        if options.convention == "glmnet":
            learned = summing_to_count(np.where(_is_free(penalty), 0, learned))
    if options.adaptive:
        adaptive = _adaptive_factors(loss, multiplied(penalty, learned), options)
        learned = adaptive if learned is None else learned * adaptive
    return (
        learned if learned is None or penalty.column_groups is None else _shared_in_groups(learned, penalty)
    )


def _shared_in_groups(learned: Floats, penalty: Penalty) -> Floats:
    """As the solver pools them, so that they are the factors that it uses."""
    is_member: Any = penalty.factors is None or (penalty.factors > 0) & (penalty.factors < np.inf)
    pooled: Any = replace(penalty, factors=np.where(is_member, learned, 0)).groups_and_factors()[1]
    return np.where(is_member, pooled, learned)


def multiplied(penalty: Penalty, learned: Floats | None) -> Penalty:
    """A column that the user left unpenalized stays so, whatever is learned."""
    if learned is None:
        return penalty
    stated = np.ones(len(learned)) if penalty.factors is None else penalty.factors
    return replace(penalty, factors=stated * np.where((stated > 0) & (stated < np.inf), learned, 1))


def _is_free(penalty: Penalty) -> Any:
    return penalty.factors is not None and penalty.factors == 0


def _from_function(function: Any, loss: Loss) -> Floats:
    sample = loss.sample
    assert sample is not None, "a loss keeps its rows for a function"
    rows, n_features = np.flatnonzero(sample.weights), sample.design.n_columns
    weights, y = sample.weights[rows], sample.family.for_functions(sample.response.values[rows])
    returned = function(copy_of_rows(sample.design, rows), y, weights / weights.mean())
    the_function = "The function given as ", Option("penalty_factor")
    if np.asarray(returned).dtype.kind not in "fiu":
        advice = "To keep only some columns, return np.where(keep, 1, np.inf)."
        raise InputTypeError(*the_function, f" must return numbers. {advice}", kind="wrong type")
    factors = np.array(as_floats(returned, "penalty_factor"))
    if factors.shape != (n_features,):
        fault = f" must return a factor for each of the {n_features:,} features, not shape {factors.shape}."
        raise InputError(*the_function, fault, kind="wrong shape")
    factors[np.isnan(factors) & (loss.scaling.inverses == 0)] = np.inf  # as a constant's correlation is
    if not (is_valid := factors >= 0).all():
        j = int(is_valid.argmin())
        fault = (
            f" returned {factors[j]:g} for feature {j}. A factor must be 0 or more, and np.inf removes it."
        )
        raise InputError(*the_function, fault, kind="out of range")
    return factors


def _adaptive_factors(loss: Loss, penalty: Penalty, options: Options) -> Floats:
    """1/|slope| in a first ridge fit (Zou, 2006), on the scale that is penalized.

    The least factor is made 1. So λ keeps the units that it has for the lasso, and means the same in every fold,
    although ridge shrinks their slopes by different amounts.
    """
    solver, competes = _first_solver(loss, penalty, 0.0, options), _competing(loss, penalty)
    lam = _FIRST_RIDGE * solver.curvature * max(int(competes.sum()), 1) / loss.n_rows
    (coefs,) = _solve(solver, lam).dense(loss.n_coefs)
    # A column's part of the ridge term is its squared slopes. A whitened group's is the variance of its effect.
    parts = coefs * solver.penalty.derivatives(1.0, coefs).gradient
    squares = parts.reshape(-1, loss.n_outputs)[1:].sum(axis=1)
    if (least := squares.max(where=competes, initial=0) / _LARGEST_FACTOR**2) == 0:
        return np.ones(len(squares))
    units = np.ones(len(squares)) if penalty.standardize else loss.scaling.inverses**2
    squares, floors = squares * units, least * units
    if (groups := penalty.groups_and_factors()[0]) is not None:
        squares, floors = (
            (np.bincount(groups, each) / np.bincount(groups))[groups] for each in (squares, floors)
        )
    # Ridge shares a slope between a line and its curve as it pleases, so their joint effect is measured.
    for features in _joint_effects(penalty):
        slopes = coefs.reshape(-1, loss.n_outputs)[1 + features] * competes[features, None]
        squares[features] = (slopes * (loss.column_gram(features) @ slopes)).sum()
    squares = np.maximum(squares, floors)
    is_penalized = (competes if groups is None else np.isin(groups, groups[competes])) & (squares > 0)
    return np.sqrt(np.divide(squares[competes].max(), squares, out=np.ones(len(squares)), where=is_penalized))


def _joint_effects(penalty: Penalty) -> list[Indices]:
    codes = np.zeros(0, np.intp) if penalty.effects is None else penalty.effects
    return [np.flatnonzero(codes == code) for code in np.flatnonzero(np.bincount(codes) > 1)]


def _competing(loss: Loss, penalty: Penalty) -> Mask:
    """The columns that vary and are penalized."""
    factors = 1.0 if penalty.factors is None else penalty.factors
    return np.asarray((loss.scaling.inverses > 0) & (factors > 0) & (factors < np.inf))


def _first_solver(loss: Loss, penalty: Penalty, l1_ratio: float, options: Options) -> PathSolver:
    """Of `penalty`, a first fit keeps only which columns are free or removed, and their scales."""
    factors = None if penalty.factors is None else np.where(_competing(loss, penalty), 1.0, penalty.factors)
    plain = Penalty(l1_ratio, factors, None, None, standardize=True, scale_response=False, grouped=False)
    plain = replace(plain, scales=penalty.scales)
    if penalty.whitens and l1_ratio == 0:  # or the factors would depend on each group's basis
        plain = replace(plain, column_groups=penalty.column_groups, whitens=True)
    return make_solver(loss, plain, min(options.tol, Options.tol), Options.max_iter)


def _solve(solver: PathSolver, lam: float) -> Solutions:
    """The loss is then free for another solver."""
    (found,) = solver.trace(np.array([lam]))
    solver.release()
    return found
