"""The optimality certificate, recomputed from X and y. It shares no code with the package.

For each penalty it is the worst, over the columns and the intercept, of

    (violation − rounding)₊ / max(λ·a·f, 1e-4·s·r₀)

where a group of k columns has (1 − within)·√k + within times that λ·a·f.

Arrays over rows are (K, n) and arrays over columns are (K, p), with K = 1 for a single response.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import scipy.sparse as sps
from scipy.special import expit, log_ndtr, softmax

EPS = np.finfo(float).eps
SEARCH_OPTIONS = {"lambdas", "n_lambdas", "lambda_min_ratio", "max_features", "tol", "max_iter", "n_jobs"}


@dataclass(frozen=True)
class Options:
    """What defines the problem. `family` is a name or a family object; columns are given by position."""

    family: Any = "gaussian"
    l1_ratio: float = 1.0
    weights: Any = None
    offset: Any = None
    exposure: Any = None
    unpenalized: Any = None
    penalty_factor: Any = None
    lower: Any = None
    upper: Any = None
    column_groups: Any = None  # a label for each column
    within: float = 0.0
    penalty: str = "lasso"
    concavity: float | None = None
    standardize: Any = True
    intercept: bool = True
    scale_response: bool = False
    convention: str = "standard"
    grouped: bool = False
    ties: str | None = None
    strata: Any = None
    positive: Any = None
    power: float | None = None  # of "tweedie", when the family is given by name
    theta: float | None = None  # of "negative_binomial", likewise
    learned_factors: Any = None  # which replace `penalty_factor`, and are not rescaled

    @property
    def name(self):
        return self.family if isinstance(self.family, str) else self.family.name

    def parameter(self, name):
        return getattr(self.family, name, getattr(self, name))


class Columns:
    """X, centred or not. A sparse column is made dense only if it is mostly filled anyway."""

    def __init__(self, X, weights, centre):
        self.centre = centre
        if sps.issparse(X):
            self.mean = X.T @ weights
            variance = X.multiply(X).T @ weights - self.mean**2
            self.filled = variance < self.mean**2  # here that subtraction has lost digits
            self.dense, self.sparse = X[:, self.filled].toarray(), X[:, ~self.filled]
        else:
            self.mean, variance = np.zeros((2, X.shape[1]))
            self.filled = np.ones(X.shape[1], bool)
            self.dense, self.sparse = X, sps.csc_array((len(X), 0))
        self.mean = self.mean.astype(np.longdouble)
        centred, self.mean[self.filled] = _centred(self.dense, weights)
        variance[self.filled] = np.einsum("i,ij,ij->j", weights, centred, centred)
        self.sd = np.sqrt(variance)
        if centre:
            self.dense, self.spread = centred, self.sd
        else:
            self.spread = np.hypot(self.sd, self.mean.astype(float))
            self.mean[:] = 0
        self.sparse_mean = self.mean[~self.filled].astype(float)

    def times(self, slopes):
        rest = slopes[:, ~self.filled]
        sparse_part = (self.sparse @ rest.T).T - (rest @ self.sparse_mean)[:, None]
        return slopes[:, self.filled] @ self.dense.T + sparse_part

    def products(self, rows):
        out = np.empty((len(rows), len(self.filled)))
        out[:, self.filled] = rows @ self.dense
        out[:, ~self.filled] = (self.sparse.T @ rows.T).T - np.outer(rows.sum(1), self.sparse_mean)
        return out


def _centred(values, weights):
    """Centred columns, and their means in extended precision. A constant column becomes exactly zero."""
    origin = values[np.argmax(weights)]
    centred = values - origin
    shift = weights @ centred
    centred -= shift
    return centred, origin.astype(np.longdouble) + shift


def _median(values, weights):
    return np.quantile(values, 0.5 - 1e-10, weights=weights, method="inverted_cdf")


def _response(y, options):
    y = np.asarray(y)
    if options.name == "multinomial" and y.ndim == 1:
        return (np.unique(y)[:, None] == y).astype(float)
    if options.name in ("binomial", "probit"):
        labels = np.unique(y)
        proportions = y.dtype.kind == "f" and labels[0] >= 0 and labels[-1] <= 1
        if options.positive is not None or not proportions:
            y = y == (labels[-1] if options.positive is None else options.positive)
    return np.atleast_2d(y.astype(float).T)


def _cox_expected_by_definition(start, stop, event, eta, weights, efron):
    """One risk set for each event. It takes n² steps, but no running sum cancels, however wide η's range."""
    times = stop[event, None]
    tied = event & (stop == times)
    counts = tied.sum(1, keepdims=True)
    gone = efron * np.tril(tied[:, event], -1).sum(1, keepdims=True) / counts
    exponents = np.where((start < times) & (times <= stop), eta, -np.inf)
    hazards = np.exp(exponents - exponents.max(1, keepdims=True)) * (1 - gone * tied)
    return (tied @ weights / counts[:, 0] / (hazards @ weights)) @ hazards


def _cox_expected(y, eta, weights, efron):
    """Each row's expected number of events, in one stratum."""
    stop, event = y[-2], y[-1] > 0
    start = y[0] if len(y) == 3 else np.full(len(stop), -np.inf)
    times, time_of, counts = np.unique(stop[event], return_inverse=True, return_counts=True)
    if len(stop) <= 500:
        return _cox_expected_by_definition(start, stop, event, eta, weights, efron)
    hazard = np.exp(eta.astype(np.longdouble) - eta.max())
    first, last = np.searchsorted(times, start, "right"), np.searchsorted(times, stop, "right")

    def totals(index, values):
        out = np.zeros(len(times) + 1, np.longdouble)
        np.add.at(out, index, values)
        return out

    risk = weights * hazard
    at_risk = np.cumsum((totals(last, risk) - totals(first, risk))[::-1])[::-1][1:]
    # One term for each event. Under Efron's rule the k-th of d tied events sees k/d of them gone.
    term = np.sort(time_of)
    gone = efron * (np.arange(len(term)) - np.searchsorted(term, term)) / counts[term]
    mean_weight = totals(time_of, weights[event])[term] / counts[term]
    jump = mean_weight / (at_risk[term] - gone * totals(time_of, risk[event])[term])
    cumulative = np.cumsum(totals(term + 1, jump))
    exposure = cumulative[last] - cumulative[first]
    exposure[event] -= totals(term, gone * jump)[time_of]
    return (hazard * exposure).astype(float)


class Problem:
    """The rows of positive weight, and the penalty on the standardized scale."""

    def __init__(self, X, y, options):
        self.options = options
        self.gaussian = options.name in ("gaussian", "mgaussian")
        self.robust = options.name in ("huber", "quantile")
        self.has_intercept = options.intercept and options.name != "cox"
        X = sps.csc_array(X, dtype=float, copy=True) if sps.issparse(X) else np.asarray(X, float)
        n, p = X.shape
        weights = np.ones(n) if options.weights is None else np.asarray(options.weights, float)
        kept = slice(None) if weights.all() else np.flatnonzero(weights)
        self.weights = weights[kept] / weights.sum()
        self.columns = Columns(X[kept], self.weights, centre=options.intercept or options.name == "cox")
        self.y = _response(y, options)[:, kept]
        self.strata = (np.zeros(n) if options.strata is None else np.asarray(options.strata))[kept]
        offset = np.zeros(n) if options.offset is None else np.asarray(options.offset, float).T
        if options.exposure is not None:
            offset = offset + np.log(options.exposure)
        self.offset = np.atleast_2d(offset)[:, kept]
        self.is_linear = self.gaussian or self.robust  # the loss depends only on y − η
        self.offset_size = self.rms(self.offset) + (
            self.rms(self.y) if self.is_linear and offset.any() else 0
        )

        self.y_mean = 0.0
        if self.is_linear:  # taking the level out first keeps the digits of a y near 1e9
            self.y, self.offset = self.y - self.offset, np.zeros_like(self.offset)
            if self.has_intercept and self.robust:
                self.y_mean = np.longdouble(_median(self.y[0], self.weights))
                self.y = self.y - float(self.y_mean)
            elif self.has_intercept:
                centred, self.y_mean = _centred(self.y.T, self.weights)
                self.y = centred.T
        self.null_rms = self.rms(self._null_residual())

        self.scale = np.where(bool(options.standardize) & (self.columns.sd > 0), self.columns.sd, 1.0)
        self.spread = self.columns.spread / self.scale
        self.lower = np.broadcast_to(-np.inf if options.lower is None else options.lower, p)
        self.upper = np.broadcast_to(np.inf if options.upper is None else options.upper, p)
        given = options.penalty_factor if options.learned_factors is None else options.learned_factors
        factors = np.ones(p) * (1 if given is None else given)
        if options.unpenalized is not None:
            factors[options.unpenalized] = 0
        self.removed = np.isinf(factors)
        factors[self.removed] = 1
        glmnet = options.convention == "glmnet"
        self.factors = factors * (
            p / factors.sum() if glmnet and factors.any() and options.learned_factors is None else 1
        )
        scaled = self.gaussian and (options.scale_response or (glmnet and options.family == "gaussian"))
        self.ridge_unit = self.null_rms if scaled and self.null_rms > 0 else 1.0
        if self.robust and options.scale_response:
            distances = abs(self.y[0] - _median(self.y[0], self.weights))
            if (differs := distances > 0).any():
                self.ridge_unit = _median(distances[differs], self.weights[differs]) / 0.6745

        # For each column: the most that its violation magnifies rounding, its floor's spread, and its group's weight.
        self.gain, self.floor, self.group_weight = self.spread.copy(), self.spread.copy(), np.ones(p)
        self.groups = [self._group(columns) for columns in self._members()]
        self.group_of = np.zeros(p, int)  # counted from 1
        for code, (columns, _, _) in enumerate(self.groups, 1):
            self.group_of[columns] = code

    def _members(self):
        """The columns of each group. A column that is unpenalized or removed is in none."""
        options, p = self.options, len(self.scale)
        labels = options.column_groups
        if labels is None and options.within:
            labels = np.arange(p)
        if labels is None or options.within == 1:
            return []
        places = np.flatnonzero(~self.removed & (self.factors > 0))
        labels = np.asarray(labels)[places]
        order = np.argsort(labels, kind="stable")
        parts = np.split(places[order], np.unique(labels[order], return_index=True)[1][1:])
        return [part for part in parts if len(part)]

    def _group(self, columns):
        """The columns, and matrices that take their scaled slopes and gradients to where the norm is Euclidean."""
        forward = back = None
        count, live = len(columns), self.spread[columns][self.spread[columns] > 0]
        gain, floor = (live.max(), live.min()) if len(live) else (0, 0)
        if self.options.standardize == "groups" and count > 1:
            sizes = np.where(self.spread[columns] > 0, self.spread[columns], 1)
            picks = np.zeros((count, len(self.scale)))
            picks[np.arange(count), columns] = 1 / (self.scale[columns] * sizes)
            unit = self.columns.times(picks) * np.sqrt(self.weights)
            _, lengths, axes = np.linalg.svd(np.pad(unit, [(0, 0), (0, count)]).T, full_matrices=False)
            is_real = lengths > 1e-5  # the rest are linear dependences, which the penalty does not see
            axes, lengths, count = axes[is_real], lengths[is_real], max(is_real.sum(), 1)
            forward, back = axes.T * lengths * sizes[:, None], axes.T / lengths / sizes[:, None]
            gain, floor = 1 / lengths.min(initial=1), 1
        self.gain[columns], self.floor[columns] = gain, floor
        self.group_weight[columns] = (1 - self.options.within) * np.sqrt(count) + self.options.within
        return columns, forward, back

    def rms(self, rows):
        return float(np.sqrt(np.mean(rows**2 @ self.weights)))

    def residual(self, eta):
        """Minus the derivative of each row's loss in η, and the diagonal of the second derivative."""
        y, options = self.y, self.options
        if self.gaussian:
            return y - eta, np.ones_like(eta)
        if options.name in ("binomial", "multinomial"):
            mean = expit(eta) if options.name == "binomial" else softmax(eta, axis=0)
            return y - mean, mean * (1 - mean)
        if options.name == "huber":
            delta = options.family.delta
            return (y - eta).clip(-delta, delta), 1.0 * (abs(y - eta) <= delta)
        if options.name == "quantile":  # τ, less the chance that a uniform shift puts y below η
            width = options.family.smoothing
            below = (0.5 + (eta - y) / (2 * width)).clip(0, 1)
            return options.family.quantile - below, (abs(y - eta) <= width) / (2 * width)
        if options.name == "probit":
            up, down = (np.exp(-(eta**2) / 2 - log_ndtr(side)) / np.sqrt(2 * np.pi) for side in (eta, -eta))
            return y * up - (1 - y) * down, y * up * (up + eta) + (1 - y) * down * (down - eta)
        if options.name == "cox":
            ties = options.ties or getattr(options.family, "ties", None)
            efron = ties == "efron" or (ties is None and options.convention != "glmnet")
            expected = np.empty_like(eta)
            for rows in np.unique(self.strata)[:, None] == self.strata:
                expected[0, rows] = _cox_expected(y[:, rows], eta[0, rows], self.weights[rows], efron)
            return y[-1] - expected, expected
        mean = np.exp(eta.clip(-600, 600))
        if options.name == "negative_binomial":
            theta = options.parameter("theta")
            return theta * (y - mean) / (theta + mean), theta * mean * (y + theta) / (theta + mean) ** 2
        power = {"poisson": 1, "gamma": 2, "tweedie": options.parameter("power")}[options.name]
        factor = mean ** (1 - power)
        return (y - mean) * factor, ((2 - power) * mean + (power - 1) * y) * factor

    def _null_residual(self):
        eta = self.offset + np.zeros((1 if self.options.name == "cox" else len(self.y), 1))
        if self.robust and self.has_intercept:  # by bisection, since the curvature may be 0
            reach = self.options.family.smoothing if self.options.name == "quantile" else 0
            low, high = self.y.min() - reach, self.y.max() + reach
            for _ in range(120):
                middle = (low + high) / 2
                low, high = (
                    (middle, high) if self.residual(eta + middle)[0][0] @ self.weights > 0 else (low, middle)
                )
            return self.residual(eta + low)[0]
        residual, curvature = self.residual(eta)
        for _ in range(500 if self.has_intercept and not self.gaussian else 0):
            step = (residual @ self.weights) / np.maximum(curvature @ self.weights, 1e-300)
            if abs(step).max() < 1e-8:
                break
            eta = eta + np.clip(step, -1, 1)[:, None] / (1 if len(eta) == 1 else 2)
            residual, curvature = self.residual(eta)
        return residual

    def _slope(self, size, level):
        """The penalty's derivative at a size."""
        gamma = self.options.concavity or {"mcp": 3, "scad": 3.7}.get(self.options.penalty)
        if self.options.penalty == "mcp":
            return np.maximum(level - size / gamma, 0)
        if self.options.penalty == "scad":
            return np.where(size <= level, level, np.maximum(gamma * level - size, 0) / (gamma - 1))
        return level + 0 * size

    def _group_violation(self, group, gradient, slopes, lam):
        options, (columns, forward, back) = self.options, group
        slopes, pull, factor = slopes[:, columns], gradient[:, columns], lam * self.factors[columns[0]]
        scaled, each = slopes * self.scale[columns], factor * options.l1_ratio * options.within
        if forward is not None:
            scaled, pull = scaled @ forward, pull @ back
        level, length = (
            factor * options.l1_ratio * self.group_weight[columns[0]] - each,
            np.linalg.norm(scaled),
        )
        rate = self._slope(length, level) / length if length else 0
        pull = pull - (factor * (1 - options.l1_ratio) / self.ridge_unit + rate) * scaled
        pull -= np.where(scaled == 0, pull.clip(-each, each), each * np.sign(scaled))
        if forward is not None:
            return max(np.linalg.norm(pull) - level * (length == 0), 0)
        pull[
            ((slopes == self.upper[columns]) & (pull > 0)) | ((slopes == self.lower[columns]) & (pull < 0))
        ] = 0
        return max(np.linalg.norm(pull) - level * (length == 0), 0)

    def _violation(self, gradient, slopes, lam):
        """Each column's distance from the subdifferential, given minus the gradient of the loss."""
        options, scaled = self.options, slopes * self.scale
        l1 = lam * options.l1_ratio * self.factors
        pull = gradient - lam * (1 - options.l1_ratio) * self.factors / self.ridge_unit * scaled

        def size(values):
            grouped = options.grouped or options.name == "mgaussian"
            return (
                np.linalg.norm(values, axis=0, keepdims=True)
                if grouped and options.within < 1
                else abs(values)
            )

        length = size(scaled)
        pull -= self._slope(length, l1) * scaled / np.where(length > 0, length, 1)
        pull[((slopes == self.upper) & (pull > 0)) | ((slopes == self.lower) & (pull < 0))] = 0
        violation = np.maximum(size(pull) - l1 * (length == 0), 0).max(0)
        if self.groups:  # a plain group at zero whose whole gradient is short has no violation
            squares = np.bincount(self.group_of, (gradient**2).sum(0) + np.where(slopes.any(0), np.inf, 0))
            is_open = np.sqrt(squares)[self.group_of] > l1 * (self.group_weight - options.within)
            violation[self.group_of > 0] = 0
            for code in np.unique(
                self.group_of[(is_open | (options.standardize == "groups")) & (self.group_of > 0)]
            ):
                group = self.groups[code - 1]
                violation[group[0]] = self._group_violation(group, gradient, slopes, lam)
        return np.where(self.removed, 0, violation)

    def kkt(self, lam, intercept, slopes):
        feasible = (self.lower <= slopes) & (slopes <= self.upper) & ~(self.removed & (slopes != 0))
        if not (feasible.all() and np.isfinite(slopes).all() and np.isfinite(intercept).all()):
            return np.inf
        weights, columns = self.weights, self.columns
        if self.has_intercept:
            level = ((intercept - self.y_mean) + slopes @ columns.mean).astype(float)
            # A float64 intercept on the original scale fixes the level only to this.
            blur = 4 * EPS * float(np.max(abs(intercept) + abs(slopes) @ abs(columns.mean)))
        elif intercept.any():
            return np.inf
        else:
            level, blur = intercept, 0.0
        residual, curvature = self.residual(self.offset + level[:, None] + columns.times(slopes))
        mean_residual, mean_curvature = residual @ weights, curvature @ weights
        if columns.centre:
            residual = residual - mean_residual[:, None]
        violation = self._violation(columns.products(weights * residual) / self.scale, slopes, lam)

        eta_size = np.max(abs(slopes) @ columns.spread + abs(level)) + self.offset_size + (not self.is_linear)
        rounding = 64 * EPS * (self.null_rms + mean_curvature.mean() * eta_size)
        # A wildly large answer must not excuse itself.
        fixed = self.null_rms + mean_curvature.mean() * (self.offset_size + 1e3 * (not self.is_linear))
        rounding = min(rounding, 1e-6 * self.null_rms + 64e3 * EPS * fixed)
        # A shift of the level reaches a centred column only through the unevenness of the curvature.
        unevenness = self.rms(curvature - mean_curvature[:, None])
        excess = violation - self.gain * (rounding + blur * unevenness)
        spread, factors = self.floor, self.factors * self.group_weight
        if self.has_intercept:
            live = ~self.removed & (self.spread > 0)
            typical = (self.spread[live].mean(), self.factors[live].mean()) if live.any() else (1.0, 1.0)
            imbalance = abs(mean_residual).max() - rounding - blur * mean_curvature.max()
            excess = np.append(excess, typical[0] * imbalance)
            spread, factors = np.append(spread, typical[0]), np.append(factors, typical[1])
        unit = np.maximum(lam * self.options.l1_ratio * factors, 1e-4 * spread * self.null_rms)
        return np.where(excess <= 0, 0, excess / unit).max()


def kkt(X, y, lambdas, intercepts, coefs, **options):
    """The certificate (L,) of `intercepts` (L,) or (K, L) and `coefs` (p, L) or (K, p, L)."""
    unknown = set(options) - SEARCH_OPTIONS - {field.name for field in fields(Options)}
    if unknown:
        raise TypeError(f"the oracle does not know {sorted(unknown)}")
    problem = Problem(X, y, Options(**{k: v for k, v in options.items() if k not in SEARCH_OPTIONS}))
    coefs = np.asarray(coefs, float).reshape(-1, len(problem.scale), len(lambdas))
    intercepts = np.asarray(intercepts, float).reshape(-1, len(lambdas))
    with np.errstate(all="ignore"):  # a wild answer gets an infinite certificate
        figures = [problem.kkt(lam, intercepts[:, i], coefs[:, :, i]) for i, lam in enumerate(lambdas)]
    return np.where(np.isnan(figures), np.inf, figures)


def path_kkt(path, X, y, **options):
    """The certificate (L,) of a Path, given the options that it was fitted with."""
    options.pop("lambdas", None)
    options = _with_learned(options, path.family, path.learned_factors)
    return kkt(X, y, path.lambdas, path.intercepts, path.coefs, **options)


def model_kkt(model, X, y, **options):
    """The certificate of a Model."""
    options = _with_learned(options, model.family, None)
    return float(kkt(X, y, [model.lam], model.intercept, model.coef, **options)[0])


def _with_learned(options, family, factors):
    """What a fit has learned defines its problem. Other tests check that it learned the right values."""
    options = {name: value for name, value in options.items() if name != "adaptive" or factors is None}
    stated = options.get("family", "gaussian")
    for parameter in {
        "huber": ["delta"],
        "quantile": ["quantile", "smoothing"],
        "negative_binomial": ["theta"],
    }.get(getattr(stated, "name", stated), ()):
        assert (getattr(stated, parameter, None) or options.get(parameter)) in (
            None,
            getattr(family, parameter),
        )
        options["family"] = family
    return options | {"learned_factors": factors}
