"""What all the estimators share: scikit-learn's input rules, our further options, and prediction.

The estimators are dataclasses, so that each parameter is declared once and still shows in the signatures
that scikit-learn inspects.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from shrinkpath import intake
from shrinkpath.arrays import Floats, Indices, Matrix, as_dense, is_sparse, per_row
from shrinkpath.errors import InputError
from shrinkpath.estimators.engine import Solution
from shrinkpath.model.products import slopes_times_rows
from shrinkpath.notes import Option
from shrinkpath.path.options import Options, check_lambdas

_TIGHTEST = 1e-9  # scikit-learn's users ask for tol=1e-15 or 0 to mean "as exact as you can"
_FLOATS = [np.float64, np.float32]  # any other type becomes the first
_COLUMN_DEFAULTS = {"penalty_factor": 1.0, "lower": -np.inf, "upper": np.inf}


@dataclass(eq=False, repr=False, kw_only=True)
class LinearEstimator(BaseEstimator):
    fit_intercept: bool = True
    standardize: bool = False
    penalty_factor: Any = None
    unpenalized: Any = None
    lower: Any = None
    upper: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read_X(self, X: Any, *, fitting: bool) -> Matrix:
        """Plain arrays skip scikit-learn's checks. NaN is found by the first pass that uses the values."""
        if fitting:
            self._column_names = (
                intake.column_names(X) if self._has_column_options() and intake.is_frame(X) else None
            )
        is_plain = (type(X) is np.ndarray or is_sparse(X)) and X.ndim == 2 and X.dtype.kind in "fiub"
        is_plain = is_plain and 0 not in X.shape and "feature_names_in_" not in vars(self)
        if is_plain and fitting:
            self.n_features_in_ = X.shape[1]
        if not (is_plain and X.shape[1] == getattr(self, "n_features_in_", None)):
            intake.require_plain(X, "X")
            X = validate_data(
                self, X, reset=fitting, accept_sparse=True, dtype=_FLOATS, ensure_all_finite=False
            )
        if fitting:
            self._dtype = np.float32 if X.dtype == np.float32 else np.float64
        return X

    def _keep_coefficients(self, slopes: Floats, intercepts: Any) -> None:
        """They are found in float64, and kept in float32 if X was."""
        self.coef_: Any = slopes.astype(self._dtype)
        self.intercept_: Any = intercepts.astype(self._dtype)

    def _read_y(self, y: Any, *, several: bool = False, dtype: Any = np.float64) -> np.ndarray:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None.",
                kind="missing argument",
            )
        if type(y) is not np.ndarray or y.dtype.kind not in "fiub" or y.ndim not in (1, 2) or not y.size:
            intake.require_plain(y, "y")
            y = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
        return y if several or y.ndim == 1 else column_or_1d(y, warn=True)  # type: ignore[no-any-return]

    def _options(self, **further: Any) -> dict[str, Any]:
        """The engine's options."""
        options = {"intercept": self.fit_intercept, "standardize": self.standardize, **further}
        return options | self._column_options() | self._solver_options()

    def _has_column_options(self) -> bool:
        return any(
            getattr(self, name, None) is not None
            for name in ("unpenalized", "column_groups", *_COLUMN_DEFAULTS)
        )

    def _column_options(self) -> dict[str, Any]:
        """The engine is given arrays, so a frame's column names become positions."""
        options: dict[str, Any] = {}
        if self._has_column_options():
            columns = intake.PerColumn(self.n_features_in_, None, self._column_names)
            groups = intake.column_groups(getattr(self, "column_groups", None), columns)
            for name, default in _COLUMN_DEFAULTS.items():
                if callable(given := getattr(self, name)):
                    options[name] = given
                elif groups and name == "penalty_factor":
                    options[name] = groups.factors(given, columns)
                else:
                    options[name] = columns.numbers(given, name, default)
            if groups:
                options["column_groups"] = np.array(groups.names)[groups.codes]
            if self.unpenalized is not None:
                options["unpenalized"] = columns.chosen(self.unpenalized, "unpenalized")
        if getattr(self, "positive", False):
            lower = options.get("lower")  # one above 0 is kept, to be refused as it is without `positive`
            options["lower"] = 0.0 if lower is None else np.maximum(lower, 0.0)
        return options

    def _solver_options(self) -> dict[str, Any]:
        """`tol` and `max_iter` can ask more of the engine than its defaults do, never less."""
        given, options = vars(self), {}
        if (tol := given.get("tol", Options.tol)) != Options.tol:
            is_valid = isinstance(tol, Real) and float(tol) >= 0
            options["tol"] = min(max(tol, _TIGHTEST), Options.tol) if is_valid else tol
        if isinstance(max_iter := given.get("max_iter"), Real) and float(max_iter) > Options.max_iter:
            options["max_iter"] = int(given["max_iter"])
        if given.get("n_jobs") is not None:
            options["n_jobs"] = given["n_jobs"]
        return options

    def _link(self, X: Any) -> Floats:
        """The linear predictor, (n,) or (n, K) as `coef_` has one axis or two."""
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        coef = np.asarray(as_dense(self.coef_))
        X = self._read_X(X, fitting=False)
        eta = slopes_times_rows(np.atleast_2d(coef).astype(float, copy=False), X).T
        eta = (eta[:, 0] if coef.ndim == 1 else eta) + self.intercept_
        return eta.astype(np.float32) if X.dtype == coef.dtype == np.float32 else eta  # type: ignore[no-any-return]

    def _keep(self, solutions: Sequence[Solution], y: np.ndarray) -> None:
        """Set a regression's fitted attributes from solutions that cover the targets in order."""
        slopes = np.concatenate([solution.slopes for solution in solutions])
        intercepts = np.concatenate([solution.intercepts for solution in solutions])
        self._keep_coefficients(
            slopes[0] if len(slopes) == 1 else slopes, intercepts[0] if y.ndim == 1 else intercepts
        )
        if not self.fit_intercept:
            self.intercept_ = 0.0
        self.kkt_ = max(solution.kkt for solution in solutions)


class LeastSquaresRegressor(RegressorMixin, LinearEstimator):
    def predict(self, X: Any) -> Floats:
        """(n,), or (n, targets)."""
        return self._link(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as scikit-learn has it."""
        require_scorable(y, sample_weight)
        return float(super().score(X, y, sample_weight))


class LinearClassifier(ClassifierMixin, LinearEstimator):
    def decision_function(self, X: Any) -> Floats:
        """The linear predictor of `classes_[1]`, (n,); or with more classes, each one's."""
        eta = self._link(X)
        return eta[:, 0] if eta.shape[1:] == (1,) else eta

    def predict(self, X: Any) -> np.ndarray:
        eta = self.decision_function(X)
        return self.classes_[(eta > 0).astype(int) if eta.ndim == 1 else eta.argmax(axis=1)]  # type: ignore[no-any-return]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        require_scorable(y, sample_weight)
        return float(super().score(X, y, sample_weight))

    def _read_classes(self, y: np.ndarray, n_rows: int) -> Indices:
        """Set `classes_`, and give each row's place among them."""
        if len(y) != n_rows:
            raise InputError(
                Option("y"),
                f" has {len(y)} rows, but X has {n_rows}. Give one label for each row.",
                kind="wrong shape",
            )
        if y.dtype.kind not in "iub" and not (y.dtype.kind == "f" and ((y == 0) | (y == 1)).all()):
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError(
                Option("y"),
                f" has only one class ({self.classes_[0]}). Add rows of another class.",
                kind="one class",
            )
        return np.searchsorted(self.classes_, y)


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Weights as given, since their sum sets the scale of some penalties."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    return per_row(sample_weight, "sample_weight", n_rows)


def require_scorable(y: Any, sample_weight: Any) -> None:
    intake.require_plain(y, "y")
    intake.require_plain(sample_weight, "sample_weight")


def check_alpha(given: Any) -> float:
    if not (isinstance(given, Real) and 0 <= float(given) < np.inf):
        raise InputError(
            Option("alpha"), f" must be one finite number, 0 or more, not {given!r}.", kind="out of range"
        )
    return float(given)


def check_alphas(given: Any, name: str) -> Floats:
    alphas = check_lambdas(given, name)
    if alphas is None:
        raise InputError(Option(name), " must hold numbers, 0 or more, not None.", kind="out of range")
    return alphas


def targets_of(y: np.ndarray) -> np.ndarray:
    """Each target as a row."""
    return y.reshape(len(y), -1).T
