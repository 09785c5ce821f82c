"""scikit-learn's grid of penalties, and its functions for a whole path."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, as_dense
from shrinkpath.errors import InputError
from shrinkpath.estimators.base import LinearEstimator, check_alphas, read_weights
from shrinkpath.estimators.engine import least_squares, solve_path
from shrinkpath.notes import Option
from shrinkpath.path.fit import Fit
from shrinkpath.path.options import MOST_LAMBDAS, check_share

_SMALLEST_ALPHA = 1e-15  # the whole automatic grid, where no column would ever enter
_DEFAULT_COUNT = 100
_IDLE_PARAMETERS = {"random_state", "selection", "do_screening"}  # steer only scikit-learn's solver


class Grid:
    """`alphas` in decreasing order; or that many, evenly spaced in logs from λ_max to `eps` of it."""

    def __init__(self, alphas: Any, eps: Any, l1_ratios: list[float]) -> None:
        self.given, self.count, self.eps = None, alphas, eps
        if alphas is not None and not isinstance(alphas, Integral):
            self.given = np.sort(check_alphas(alphas, "alphas"))[::-1].copy()
            self.count = len(self.given)
        elif alphas is None or not 1 <= int(alphas) <= MOST_LAMBDAS:
            raise InputError(
                Option("alphas"),
                f" must be a list, or a count up to {MOST_LAMBDAS:,}, not {alphas}.",
                kind="out of range",
            )
        elif not (isinstance(eps, Real) and 0 < float(eps) < np.inf):
            raise InputError(Option("eps"), f" must be a number above 0, not {eps!r}.", kind="out of range")
        elif 0 in l1_ratios:
            raise InputError(
                Option("l1_ratio", 0),
                " has no automatic grid here. Give alphas as a list, or use RidgeCV.",
                kind="conflicting options",
            )

    def of(self, fit: Fit) -> Floats:
        if self.given is not None:
            return self.given
        if (start := fit.solver.lambda_max) == 0:
            return np.full(self.count, _SMALLEST_ALPHA)
        return start * self.eps ** (np.arange(self.count) / max(self.count - 1, 1))  # type: ignore[no-any-return]


@dataclass(eq=False, repr=False, kw_only=True)
class _Settings(LinearEstimator):
    """A path reads its input and its options as an estimator does."""

    positive: bool
    tol: float = 1e-4
    max_iter: int = 1000


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: Any = "deprecated",
    alphas: Any = "warn",
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: Any = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: Any,
) -> tuple[Any, ...]:
    """`ElasticNet` without an intercept at each of `alphas`, a list or a count; for a 2-D y, `MultiTaskElasticNet`.

    Returns the penalties in decreasing order (L,), the slopes (p, L) or (targets, p, L), and the duality gaps (L,).
    `params` may hold `tol`, `max_iter` and `sample_weight`. See docs/estimators.md.
    """
    if unknown := params.keys() - {"tol", "max_iter", "sample_weight", *_IDLE_PARAMETERS}:
        raise InputError(
            f"Unexpected parameters in params: {', '.join(sorted(unknown))}.", kind="no such option"
        )
    solver = {name: params[name] for name in params.keys() & {"tol", "max_iter"}}
    settings = _Settings(fit_intercept=False, positive=positive, **solver)
    X = settings._read_X(X, fitting=True)
    y = settings._read_y(as_dense(y), several=True)
    if alphas is None or (isinstance(alphas, str) and alphas == "warn"):
        alphas = _DEFAULT_COUNT if n_alphas == "deprecated" else n_alphas
    l1_ratio = check_share(l1_ratio, "l1_ratio")
    grid = Grid(alphas, eps, [l1_ratio])
    engine = least_squares(X, y, read_weights(params.get("sample_weight"), X.shape[0]), settings._options())
    with engine.working():
        fit = engine.fit(l1_ratio, grid.count)
        lambdas = grid.of(fit)
        trace = solve_path(fit, lambdas)
        slopes, gaps = trace.coefficients.dense(), np.zeros(grid.count)
        if (is_inexact := trace.kkt > 0).any():  # at the others nothing but rounding is left
            gaps[is_inexact] = _duality_gaps(fit, lambdas[is_inexact], slopes[..., is_inexact])
    found = lambdas, (slopes[0] if y.ndim == 1 else slopes).astype(settings._dtype, copy=False), gaps
    return (*found, [1] * len(lambdas)) if return_n_iter else found


def lasso_path(
    X: Any,
    y: Any,
    *,
    eps: float = 1e-3,
    n_alphas: Any = "deprecated",
    alphas: Any = "warn",
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: Any = False,
    return_n_iter: bool = False,
    positive: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """`enet_path` with `l1_ratio=1`."""
    grid = {"eps": eps, "n_alphas": n_alphas, "alphas": alphas}
    return enet_path(X, y, l1_ratio=1.0, return_n_iter=return_n_iter, positive=positive, **grid, **params)


def _duality_gaps(fit: Fit, lambdas: Floats, slopes: Floats) -> Floats:
    """For (K, p, L) slopes with no intercept."""
    inverses = fit.loss.scaling.inverses[:, None]
    coefs: Floats = np.zeros((len(lambdas), 1 + len(inverses), len(slopes)))
    np.divide(slopes.T, inverses, out=coefs[:, 1:], where=inverses > 0)
    coefs = coefs.reshape(len(lambdas), -1)
    losses, gradients = fit.loss.evaluate_whole(coefs)
    return np.array(list(map(fit.solver.penalty.duality_gap, lambdas, coefs, gradients, losses)))
