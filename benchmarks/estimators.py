"""Time each estimator's `fit` beside scikit-learn's, both at their defaults: python -m benchmarks.estimators

Name some estimators or path functions to run only those. The last column is how far each one's objective is above
the lower of the two, as a share of it. It is left out for paths, and for the CV classes, which may choose
different penalties. `>` marks a fit of scikit-learn's that was cut off, once it was both long and the slower.
"""

import signal
import sys
import time
import warnings
from functools import partial

import numpy as np
import scipy.sparse as sps
from sklearn import linear_model
from sklearn.metrics import log_loss, mean_tweedie_deviance
from threadpoolctl import threadpool_limits

from shrinkpath import estimators

SHAPES = [(100, 5), (442, 10), (2_000, 100), (50_000, 100), (2_000, 500), (200, 5_000), (5_000, 2_000, 0.01)]
PARAMETERS = {
    "Lasso": {"alpha": 0.01},
    "ElasticNet": {"alpha": 0.01},
    "Ridge": {},
    "LogisticRegression": {},
    "MultiTaskLasso": {"alpha": 0.02},
    "MultiTaskElasticNet": {"alpha": 0.02},
    "RidgeClassifier": {},
    "PoissonRegressor": {},
    "GammaRegressor": {},
    "TweedieRegressor": {"power": 1.5},
    "lasso_path": {},
    "enet_path": {},
    "LassoCV": {},
    "ElasticNetCV": {},
    "RidgeCV": {},
    "LogisticRegressionCV": {},
    "MultiTaskLassoCV": {},
    "MultiTaskElasticNetCV": {},
    "RidgeClassifierCV": {},
}
POWERS = {"PoissonRegressor": 1, "GammaRegressor": 2, "TweedieRegressor": 1.5}
SECONDS = 0.3  # a quick fit is repeated for this long, and its best time is kept
LONG = 2.0  # seconds, beyond which scikit-learn is not also timed on one thread
PATIENCE = 2  # times our own time, before a long fit of scikit-learn's is cut off


def make(n, p, density=None):
    """Correlated dense columns, or sparse ones of the given density."""
    rng = np.random.default_rng(0)
    if density:
        X = sps.csr_matrix(sps.random_array((n, p), density=density, rng=rng)) * 5
    else:
        X = rng.standard_normal((n, p))
        for j in range(1, p):
            X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    slopes = np.zeros(p)
    slopes[rng.choice(p, min(p, 20), replace=False)] = rng.standard_normal(min(p, 20))
    signal = X @ slopes
    return X, (signal - signal.mean()) / signal.std() + rng.standard_normal(n)


def target(name, y):
    """The kind of target that this estimator takes, made from a Gaussian one."""
    rng = np.random.default_rng(1)
    if name.startswith(("Logistic", "RidgeClassifier")):
        return (y > 0).astype(int)
    if name.startswith("MultiTask"):
        return np.outer(y, [1, -0.7, 0.5]) + 0.5 * rng.standard_normal((len(y), 3))
    if name in POWERS:
        return np.exp(y / 2) if name == "GammaRegressor" else rng.poisson(np.exp(y / 2)).astype(float)
    return y


def fitter(home, name):
    """A function of X and y."""
    if name.endswith("_path"):
        return partial(getattr(home, name), **PARAMETERS[name])
    return getattr(home, name)(**PARAMETERS[name]).fit


def best_time(fit, X, y):
    """And what was fitted."""
    times = []
    while sum(times) < SECONDS:
        start = time.perf_counter()
        fitted = fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times), fitted


class CutOff(BaseException):
    pass


def cut_off(*_):
    raise CutOff


def best_time_within(limit, fit, X, y):
    """The limit and None, if it would take longer."""
    signal.signal(signal.SIGALRM, cut_off)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        return best_time(fit, X, y)
    except CutOff:
        return limit, None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def objective(name, fitted, X, y):
    sizes, squares = np.linalg.norm(np.atleast_2d(fitted.coef_), axis=0).sum(), (fitted.coef_**2).sum() / 2
    if name == "LogisticRegression":
        return fitted.C * log_loss(y, fitted.predict_proba(X), normalize=False) + squares
    if name in POWERS:
        return mean_tweedie_deviance(y, fitted.predict(X), power=POWERS[name]) / 2 + fitted.alpha * squares
    errors = 2 * y - 1 - fitted.decision_function(X) if name == "RidgeClassifier" else y - fitted.predict(X)
    loss = (errors**2).sum() / 2
    if name.startswith("Ridge"):
        return loss + fitted.alpha * squares
    return loss / len(y) + fitted.alpha * (fitted.l1_ratio * sizes + (1 - fitted.l1_ratio) * squares)


def race(name, shape):
    X, y = make(*shape)
    y, pair = target(name, y), [fitter(home, name) for home in (estimators, linear_model)]
    pair[0](X, y)  # compiles
    ours, our_fit = best_time(pair[0], X, y)
    theirs, their_fit = best_time_within(max(PATIENCE * ours, 2 * LONG), pair[1], X, y)
    with threadpool_limits(1):  # its pools of threads can get in each other's way
        theirs = min(theirs, best_time(pair[1], X, y)[0]) if theirs < LONG else theirs
    excess, more = "", "> " * (their_fit is None)
    if not (more or name.endswith(("CV", "_path"))):
        values = np.array([objective(name, estimator, X, y) for estimator in (our_fit, their_fit)])
        excess = "{:.0e}, {:.0e}".format(*(values / values.min() - 1))
    data = f"{shape[0]:,} × {shape[1]:,}" + (" sparse" if sps.issparse(X) else "")
    times = f"{ours * 1e3:,.2f} | {more}{theirs * 1e3:,.2f} | {more}{theirs / ours:.2f}"
    return f"| {name} | {data} | {times} | {excess} |"


def main(names):
    warnings.simplefilter("ignore", FutureWarning)
    warnings.filterwarnings("ignore", module="sklearn")
    print("| estimator | data | ours, ms | scikit-learn, ms | speed-up | excess: ours, theirs |")
    print("|---|---|---|---|---|---|")
    for name in names or PARAMETERS:
        for shape in SHAPES:
            print(race(name, shape), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
