"""A regressor for any family, whose `alpha` is our λ."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from shrinkpath import families, intake
from shrinkpath.api import cross_validate, fit
from shrinkpath.arrays import Floats, Matrix
from shrinkpath.errors import InputError, warning_as
from shrinkpath.estimators.base import LinearEstimator, check_alphas, read_weights
from shrinkpath.estimators.engine import ConvergenceWarning
from shrinkpath.estimators.search import check_l1_ratios
from shrinkpath.model import Model
from shrinkpath.notes import Option
from shrinkpath.path.options import Options
from shrinkpath.tuning.curve import require_rule


@dataclass(eq=False, repr=False, kw_only=True)
class _AnyFamily(RegressorMixin, LinearEstimator):
    family: Any = "gaussian"
    l1_ratio: Any = 0.5
    adaptive: bool = False
    curves: Any = False
    interactions: Any = 0
    penalty: str = "lasso"
    concavity: float | None = None
    column_groups: Any = None
    within: float = 0.0
    positive: bool = False
    tol: float = 1e-4
    max_iter: int = 1000
    n_jobs: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = families.resolve(self.family).log_link
        return tags

    def predict(self, X: Any, offset: Any = None, exposure: Any = None) -> np.ndarray:
        """The mean response; for Cox, the relative risk."""
        check_is_fitted(self)
        return self.model_.predict(
            self._read_X(X, fitting=False), **_by_position(offset=offset, exposure=exposure)
        )

    def predict_survival(self, X: Any, times: Any = None, strata: Any = None, offset: Any = None) -> Floats:
        """For Cox, each row's probability of outliving each of `times`."""
        check_is_fitted(self)
        return self.model_.survival(
            self._read_X(X, fitting=False), times, **_by_position(strata=strata, offset=offset)
        )

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        exposure: Any = None,
        strata: Any = None,
    ) -> float:
        """D², the share of these rows' deviance that is explained; for Cox, Harrell's C."""
        check_is_fitted(self)
        X, family = self._read_X(X, fitting=False), self.model_.family
        y = intake.by_position(y)
        rows = _by_position(weights=sample_weight, offset=offset, exposure=exposure, strata=strata)
        if family.task == "survival":
            return self.model_.evaluate(X, y, "concordance", **rows)
        nothing = np.zeros((X.shape[0], 1))
        null = fit(nothing, y, 1.0, family=family, **rows).evaluate(nothing, y, "deviance", **rows)
        deviance = self.model_.evaluate(X, y, "deviance", **rows)
        return 1 - deviance / null if null > 0 else float(deviance == 0)

    def _read(self, X: Any, y: Any, sample_weight: Any, **rows: Any) -> tuple[Matrix, Any, dict[str, Any]]:
        X, family = self._read_X(X, fitting=True), families.resolve(self.family)
        if y is None or (family.task == "regression" and not family.multi_output):
            y = self._read_y(y)
        weights = read_weights(sample_weight, X.shape[0])
        added = {"curves": self.curves, "interactions": self.interactions}
        if Options.checked(added).expands:  # shapes are known by their columns' names
            added["names"] = getattr(self, "feature_names_in_", None)
        penalty = {name: getattr(self, name) for name in ("adaptive", "penalty", "concavity", "within")}
        options = self._options(family=family, weights=weights, **penalty, **added, **_by_position(**rows))
        return X, intake.by_position(y), options

    def _keep_model(self, model: Model) -> None:
        self.model_: Model = model
        self.coef_, self.intercept_, self.kkt_, self.n_iter_ = model.coef, model.intercept, model.kkt, 1


@dataclass(eq=False, repr=False)
class GLMRegressor(_AnyFamily):
    """`shrinkpath.fit` as an estimator: mean loss + alpha·(elastic-net penalty). See docs/estimators.md."""

    family: Any = "gaussian"
    _: KW_ONLY
    alpha: float = 1.0
    relax: float = 1.0

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        exposure: Any = None,
        strata: Any = None,
    ) -> Self:
        X, y, options = self._read(X, y, sample_weight, offset=offset, exposure=exposure, strata=strata)
        if len(alphas := check_alphas(self.alpha, "alpha")) > 1:
            raise InputError(
                Option("alpha"),
                " must be one number. Use GLMRegressorCV to choose among several.",
                kind="out of range",
            )
        with warning_as(ConvergenceWarning):
            self._keep_model(fit(X, y, alphas[0], l1_ratio=self.l1_ratio, relax=self.relax, **options))
        return self


@dataclass(eq=False, repr=False)
class GLMRegressorCV(_AnyFamily):
    """`cross_validate` as an estimator, with its grid, folds and metrics. See docs/estimators.md."""

    family: Any = "gaussian"
    _: KW_ONLY
    alphas: Any = None
    eps: float | None = None
    cv: Any = None
    scoring: str | None = None
    rule: str = "min"
    relax: Any = False
    random_state: int | None = 0

    __metadata_request__fit = {"groups": True}  # noqa: RUF012 (any folds keep them whole)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        exposure: Any = None,
        strata: Any = None,
        groups: Any = None,
    ) -> Self:
        X, y, options = self._read(X, y, sample_weight, offset=offset, exposure=exposure, strata=strata)
        require_rule(self.rule, or_criterion=True)
        if X.shape[0] == 1:
            raise InputError(
                Option("X"), " has only 1 sample. Cross-validation needs more rows.", kind="out of range"
            )
        folds = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        options |= {
            "n_lambdas" if isinstance(self.alphas, Integral) else "lambdas": self.alphas,
            "lambda_min_ratio": self.eps,
            "folds": 5 if folds is None else intake.by_position(folds),
            "groups": intake.by_position(groups),
            "metric": self.scoring,
            "relax": self.relax,
            "seed": self.random_state or 0,
        }
        with warning_as(ConvergenceWarning):
            results = [
                cross_validate(X, y, l1_ratio=l1_ratio, **options)
                for l1_ratio in check_l1_ratios(self.l1_ratio, "l1_ratio")
            ]
        self.cv_ = min(results, key=lambda result: result.best_score * (-1 if result.maximize else 1))
        self._keep_model(self.cv_.at(self.rule))
        self.alpha_, self.alphas_, self.l1_ratio_ = self.model_.lam, self.cv_.lambdas, self.cv_.l1_ratio
        return self


def _by_position(**arguments: Any) -> dict[str, Any]:
    return {name: intake.by_position(value) for name, value in arguments.items()}
