"""Making a `Path` of what the solver found."""

from copy import copy
from typing import Any

from shrinkpath.display import format_number
from shrinkpath.engine.path import SATURATION
from shrinkpath.model import NullModel
from shrinkpath.notes import Note, Option
from shrinkpath.path.criteria import Evidence
from shrinkpath.path.fit import Fit
from shrinkpath.path.options import PER_COLUMN, PER_ROW, Options
from shrinkpath.path.problem import Problem
from shrinkpath.path.result import Path
from shrinkpath.path.trace import Trace, warn_if_unconverged


def make_path(problem: Problem, fit: Fit, trace: Trace, options: Options, warns: bool = True) -> Path:
    converged = (trace.kkt <= options.tol) & trace.has_optimum
    baseline, smearing = problem.after_fit(trace.coefficients)
    null = _null_model(problem, fit, trace, baseline, smearing)
    schema = problem.schema(fit.loss, None if smearing is None else smearing[:, None, None], null)
    if warns and not converged.all():
        separating = [schema.feature_names[j] for j in trace.separating]
        warn_if_unconverged(trace.lambdas, trace.kkt, trace.has_optimum, options.tol, separating=separating)
    return Path(
        trace.lambdas,
        trace.kkt,
        converged,
        trace.deviance_ratio,
        fit.solver.lambda_max,
        fit.stop_reason,
        (*problem.notes, *_separation_notes(fit, trace)),
        schema,
        _detached(options),
        trace.coefficients,
        baseline,
        problem.passes,
        fit.loss.plan.describe(),
        None if fit.learned_factors is None else fit.solver.stated_penalty.groups_and_factors()[1],
        Evidence.of(problem, fit),
    )


def _separation_notes(fit: Fit, trace: Trace) -> tuple[Note, ...]:
    """A flat penalty does not stop slopes that separate classes, and yet their gradient vanishes."""
    if not (
        fit.solver.penalty.is_concave and fit.options.l1_ratio == 1 and fit.loss.family.task != "regression"
    ):
        return ()
    if not len(lambdas := trace.lambdas[trace.deviance_ratio > SATURATION]):
        return ()
    cause = (
        f"From λ = {format_number(lambdas.max())} down, the fit separates the training rows, and this penalty"
    )
    remedy = " does not keep its slopes finite. Use a larger λ, or a ridge part through "
    return (Note(cause, remedy, Option("l1_ratio"), ".", kind="separated"),)


def _null_model(problem: Problem, fit: Fit, trace: Trace, baseline: Any, smearing: Any) -> NullModel:
    """The fit at λ = ∞. Most paths begin with it, and then it costs no further pass over the rows."""
    null = fit.null()
    if trace.lambdas[0] >= fit.solver.lambda_max:
        baseline = None if baseline is None else baseline[:1]
        smearing = None if smearing is None else smearing[:1]
    else:
        baseline, smearing = problem.after_fit(null)
    return NullModel(*null.on_used_columns(), null.intercepts, baseline, smearing)


def _detached(options: Options) -> Options:
    """Options that later changes to the caller's arrays cannot reach."""
    mutable = vars(options).keys() & {*PER_ROW, *PER_COLUMN}
    if not mutable:
        return options
    detached = copy(options)
    vars(detached).update({name: copy(getattr(options, name)) for name in mutable})
    return detached
