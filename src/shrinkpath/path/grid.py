"""The automatic grid: where it starts, where it ends, and when it may stop early."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine import PathSolver, RidgeSolver
from shrinkpath.engine.path import SATURATION
from shrinkpath.errors import InputError
from shrinkpath.notes import Option
from shrinkpath.path.options import Options

GIVEN, COMPLETE, SATURATED = "given grid", "end of grid", "saturated"
MAX_FEATURES, FLAT, PAST_BEST = "max_features", "no gain", "past the best score"
MOST_EXTENSIONS = 8  # by a quarter each, which triples the grid's range
_TALL_END, _WIDE_END = 1e-4, 1e-2  # of λ_max, as in glmnet. A wide fit saturates sooner
_SLIGHT = 1e-3  # a ridge term this small against an eigenvalue hardly changes the fit, and the reverse
_KNOWN_SPECTRUM = 250  # columns up to which every kind of storage has the true spectrum at hand
_SETTLED = 1e-6  # of the deviance that is left: a gain too small to go on for
_GLMNET_LEAST_RATIO = 1e-3  # glmnet starts ridge where this l1_ratio would
# For these, which glmnet has built in, a bound of 0 turns off its test for a flat path.
_GLMNET_FAMILIES = ("gaussian", "mgaussian", "binomial", "multinomial", "poisson", "cox")


def automatic_grid(solver: PathSolver, options: Options) -> Floats:
    is_wide = _is_wide(solver, counts_removed=options.convention == "glmnet")
    # The many features of a curve are worth few degrees of freedom, so they do not make a fit saturate early.
    ratio = options.lambda_min_ratio or (_WIDE_END if is_wide and not options.expands else _TALL_END)
    if options.convention == "glmnet":
        start = _glmnet_start(solver, options) or 1.0
        end = ratio * start
    elif isinstance(solver, RidgeSolver):
        start, end = _ridge_range(solver)
        end = ratio * start if options.lambda_min_ratio else end
    else:
        start = solver.lambda_max or 1.0
        end = ratio * start
        if options.l1_ratio < 1 and solver.lambda_max > 0:
            end = min(end, max(ratio, _SLIGHT) * _spectrum(solver)[1])
    return start * (end / start) ** (np.arange(options.n_lambdas) / max(options.n_lambdas - 1, 1))


def _is_wide(solver: PathSolver, counts_removed: bool = False) -> bool:
    factors = solver.stated_penalty.factors
    n_removed = 0 if factors is None or counts_removed else int(np.isinf(factors).sum())
    return len(solver.loss.scaling.means) - n_removed > solver.loss.n_rows


def continued(lambdas: Floats, options: Options) -> Floats:
    """The next stretch of an automatic grid."""
    count = max(5, options.n_lambdas // 4)
    return lambdas[-1] * (lambdas[-1] / lambdas[-2]) ** np.arange(1, count + 1)


def unsettled_end(ratios: Floats) -> int:
    """How many penalties make the last twentieth of a grid with these deviance ratios; 0 if the fit has settled."""
    count = max(1, len(ratios) // 20)
    if len(ratios) < 2 or ratios[-1] > 1 - 1e-13:
        return 0
    return count if ratios[-1] - ratios[-1 - count] > _SETTLED * (1 - ratios[-1]) else 0


def _glmnet_start(solver: PathSolver, options: Options) -> float:
    """glmnet ignores bounds here."""
    if options.l1_ratio >= _GLMNET_LEAST_RATIO and options.lower is None and options.upper is None:
        return solver.lambda_max
    lasso = replace(solver.stated_penalty, l1_ratio=1.0, lower=None, upper=None).scaled(
        solver.loss, solver.residual_scale
    )
    entries = lasso.entry_lambdas(solver.start.gradients[0], solver.rounding[0])
    return float(entries.max()) / max(options.l1_ratio, _GLMNET_LEAST_RATIO)


def _spectrum(solver: PathSolver) -> tuple[float, float]:
    """A large and a small eigenvalue of the Hessian, as the λ at which the ridge term equals them.

    They are judged from its diagonal. The trace is spread over as many eigenvalues as the rank allows.
    """
    weights = solver.penalty.ridge_weights[:: solver.loss.n_outputs]
    diagonal = np.sort(max(solver.curvature, 1e-300) / weights[weights > 0])
    if not len(diagonal):
        return 1.0, 1.0
    rank = min(len(diagonal), solver.loss.n_rows)
    mean = float(diagonal.sum()) / rank
    return max(mean, float(diagonal[-1])), min(mean, float(diagonal[-rank]) * len(diagonal) / rank)


def _ridge_range(solver: RidgeSolver) -> tuple[float, float]:
    """From a fit that explains about 0.1% of the deviance to one that is almost unpenalized."""
    large, small = _spectrum(solver)
    weights, gradient = solver.penalty.ridge_weights, solver.start.gradients[0]
    # For large λ the loss falls by Σ gradient² / (λ · weights).
    gain = float((gradient[weights > 0] ** 2 / weights[weights > 0]).sum())
    start = max(large, gain / solver.null_loss if solver.null_loss > 0 else 0) / _SLIGHT
    is_wide = _is_wide(solver)
    end = (_SLIGHT if is_wide else _TALL_END) * small
    ridge = solver.least_squares if not is_wide and solver.plan.shape.n_columns <= _KNOWN_SPECTRUM else None
    if ridge is not None and ridge.has_matrix and len(eigenvalues := ridge.spectrum[0]):
        end = min(end, max(_SLIGHT * float(eigenvalues[0]), _TALL_END * end))
    return start, end


def early_stop(
    solver: PathSolver, options: Options, ratios: Floats, count_nonzero: Callable[[], Indices], first: int
) -> tuple[int, str] | None:
    """The length at which an automatic grid ends, and why, if that is within the deviance `ratios` so far.

    Those from `first` on are new, and `count_nonzero` gives their numbers of selected features.
    """
    family, new = solver.loss.family, ratios[first:]
    stops = []
    if options.max_features is not None and (is_over := count_nonzero() > options.max_features).any():
        if first == 0 and is_over[0]:
            raise InputError(
                Option("max_features"),
                f" is {options.max_features}, but the first penalty already selects more. Ridge and unpenalized "
                "columns are always selected. Raise it, or leave it out.",
                kind="out of range",
            )
        stops.append((first + int(is_over.argmax()), MAX_FEATURES))
    if options.convention == "glmnet":
        is_late = np.arange(first, len(ratios)) >= 4  # glmnet keeps at least five penalties
        tests = {SATURATED: is_late & (new > (0.99 if family.task == "survival" else SATURATION))}
        limits = (solver.stated_penalty.lower, solver.stated_penalty.upper)
        is_signed = any(ends is not None and (ends == 0).any() for ends in limits)
        # A concave penalty's path is flat for long stretches, and then goes on.
        if not (solver.penalty.is_concave or (is_signed and family.name in _GLMNET_FAMILIES)):
            tests[FLAT] = is_late & _is_flat_for_glmnet(ratios, family.name)[first:]
    elif new[-1] > SATURATION:
        # A precise measurement can be explained almost wholly by a few columns, and still reward a better fit.
        interpolates = 2 * count_nonzero() >= solver.loss.n_rows if family.task == "regression" else True
        tests = {SATURATED: (new > SATURATION) & interpolates}
    else:
        tests = {}
    stops += [(first + int(holds.argmax()) + 1, reason) for reason, holds in tests.items() if holds.any()]
    return min(stops, default=None)


def _is_flat_for_glmnet(ratios: Floats, family: str) -> np.ndarray:
    lag, least_gain = {
        "gaussian": (1, 1e-5 * ratios),
        "mgaussian": (1, 1e-5 * (1 - ratios)),
        "poisson": (4, 1e-4 * ratios),
        "cox": (4, 1e-3 * ratios),
    }.get(family, (1, 1e-5))
    earlier = np.concatenate([np.full(lag, -math.inf), ratios])[: len(ratios)]
    return np.asarray(ratios - earlier < least_gain)
