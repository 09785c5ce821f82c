"""The estimators follow scikit-learn 1.9. This is how the other releases that we support differ from it."""

from importlib.metadata import version
from numbers import Integral

import numpy as np

RELEASE = tuple(map(int, version("scikit-learn").split(".")[:2]))
GRID_SEARCH_WEIGHTS_SCORES = RELEASE >= (1, 7)
GRID_HEEDS_POSITIVE = RELEASE >= (1, 9)

_EARLIER = {
    "LassoCV": {"n_alphas", "alphas"},
    "ElasticNetCV": {"n_alphas", "alphas"},
    "RidgeCV": {"store_cv_results", "store_cv_values"},
    "LogisticRegression": {"penalty", "l1_ratio", "multi_class"},
    "LogisticRegressionCV": {"penalty", "l1_ratios", "scoring", "multi_class"},
}
_LATER_LOGISTIC = {"solver", "dual", "intercept_scaling"}
_LATER = {
    "LogisticRegression": {"alpha", "C", *_LATER_LOGISTIC},
    "LogisticRegressionCV": {"alphas", "Cs", "l1_ratios", "use_legacy_attributes", *_LATER_LOGISTIC},
}


def changed_parameters(estimator):
    """The parameters that this release may have where 1.9 has none, or another default."""
    return set() if RELEASE == (1, 9) else (_EARLIER if RELEASE < (1, 9) else _LATER).get(estimator, set())


def common_ground(parameters):
    """Those of a `LogisticRegressionCV`, for both sides, less what this release cannot do as 1.9 does."""
    given = dict(parameters)
    if RELEASE < (1, 8):
        given.pop("use_legacy_attributes", None)
    if RELEASE >= (1, 10):
        given.pop("class_weight", None)  # it would weight the scores too
        given = {"l1_ratios": [0.0], **given, "use_legacy_attributes": False}
    return given


def _balanced(y, weights):
    """Before 1.7 "balanced" ignores sample_weight."""
    classes, codes = np.unique(y, return_inverse=True)
    totals = np.bincount(codes, weights)
    return dict(zip(classes, totals.mean() / totals))


def translated(estimator, parameters, y, weights):
    """The parameters that mean in this release, on these rows, what the given ones do in 1.9."""
    given = dict(parameters)
    if RELEASE < (1, 7) and isinstance(given.get("alphas"), Integral):
        given["n_alphas"] = given.pop("alphas")
    if estimator.startswith("Logistic"):
        if RELEASE < (1, 7) and given.get("class_weight") == "balanced":
            given["class_weight"] = _balanced(y, weights)
        if RELEASE < (1, 8) and given.keys() & {"l1_ratio", "l1_ratios"}:
            given["penalty"] = "elasticnet"
        if RELEASE >= (1, 10) and "penalty" in given:
            given |= {None: {"C": np.inf}, "l1": {"l1_ratio": 1.0}}[given.pop("penalty")]
    return given


def fitted_attributes(fitted):
    """Those of a fitted scikit-learn estimator, as 1.9 would have them."""
    found = {name: value for name, value in vars(fitted).items() if name[-1] == "_" and name[0] != "_"}
    if type(fitted).__name__.startswith("Logistic"):
        if RELEASE < (1, 9) and not getattr(fitted, "refit", True):
            found["l1_ratio_"] = np.array([ratio or 0.0 for ratio in found["l1_ratio_"]])
        if RELEASE >= (1, 10):
            found = {name: found[name] for name in found.keys() - {"solver_", "alpha_", "alphas_"}}
    return found
