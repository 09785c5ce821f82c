"""Logistic regression, whose `C` multiplies the summed loss: λ is 1 / (C · total weight)."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from shrinkpath.arrays import Floats, Matrix, as_dense, as_floats, as_weights
from shrinkpath.errors import InputError
from shrinkpath.estimators.base import LinearClassifier, read_weights, require_scorable
from shrinkpath.estimators.engine import ClassEngine, Engine
from shrinkpath.estimators.routing import Router
from shrinkpath.estimators.search import FoldScorer, best_candidate, check_l1_ratios, splits_of
from shrinkpath.notes import Option
from shrinkpath.path.options import MOST_LAMBDAS, check_share

_IMPLIED_L1_RATIO = {"l1": 1.0, "l2": 0.0, None: 0.0}


@dataclass(eq=False, repr=False, kw_only=True)
class _Logistic(LinearClassifier):
    penalty: str | None = "deprecated"
    class_weight: Any = None
    grouped: bool = False
    tol: float = 1e-4
    max_iter: int = 100
    n_jobs: int | None = None
    # These steer only scikit-learn's solvers.
    solver: str = "lbfgs"
    dual: bool = False
    intercept_scaling: float = 1
    random_state: Any = None
    verbose: int = 0

    def predict_proba(self, X: Any) -> Any:
        eta = self.decision_function(X)
        return expit(np.column_stack([-eta, eta])) if eta.ndim == 1 else softmax(eta, axis=1)

    def predict_log_proba(self, X: Any) -> Any:
        eta = self.decision_function(X)
        return log_expit(np.column_stack([-eta, eta])) if eta.ndim == 1 else log_softmax(eta, axis=1)

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix."""
        check_is_fitted(self)
        self.coef_ = csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array."""
        check_is_fitted(self)
        self.coef_ = as_dense(self.coef_)
        return self

    def _engine(self, X: Matrix, y: np.ndarray, weights: Floats | None) -> Engine:
        if self.penalty not in ("deprecated", "elasticnet", *_IMPLIED_L1_RATIO):
            raise InputError(
                Option("penalty"),
                f" must be 'l1', 'l2', 'elasticnet' or None, not {self.penalty!r}.",
                kind="out of range",
            )
        codes = self._read_classes(y, X.shape[0])
        if self.class_weight is not None:
            weights = self._class_weights(y, codes, weights)[codes] * (1.0 if weights is None else weights)
        if len(self.classes_) == 2:
            return ClassEngine(X, codes, weights, self._options(family="binomial"))
        return ClassEngine(X, codes, weights, self._options(family="multinomial", grouped=self.grouped))

    def _class_weights(self, y: np.ndarray, codes: np.ndarray, weights: Floats | None) -> Any:
        if self.class_weight != "balanced":
            return compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        shares = np.bincount(codes, as_weights(weights, len(y)))
        return np.divide(1 / len(shares), shares, out=np.zeros(len(shares)), where=shares > 0)

    def _refit(self, engine: Engine, l1_ratio: float, inverse_C: float) -> None:
        slopes, intercepts, self.kkt_ = engine.solve(engine.fit(l1_ratio), inverse_C / engine.total_weight)
        self._keep_coefficients(slopes, intercepts)


@dataclass(eq=False, repr=False)
class LogisticRegression(_Logistic):
    """Minimizes C·Σ log loss + l1_ratio·‖b‖₁ + (1 − l1_ratio)·‖b‖²/2. See docs/estimators.md."""

    penalty: str | None = "deprecated"
    _: KW_ONLY
    C: float = 1.0
    l1_ratio: float | None = 0.0
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Two classes get one row of coefficients, and more get the symmetric multinomial."""
        X, y = self._read_X(X, fitting=True), self._read_y(y, dtype=None)
        engine = self._engine(X, y, read_weights(sample_weight, X.shape[0]))
        given = 0.0 if self.l1_ratio is None and self.penalty == "deprecated" else self.l1_ratio
        l1_ratio = check_share(_IMPLIED_L1_RATIO.get(self.penalty, given), "l1_ratio")
        Cs = _check_Cs(self.C, "C")
        if len(Cs) > 1:
            raise InputError(
                Option("C"),
                " must be one number. Use LogisticRegressionCV to choose among several.",
                kind="out of range",
            )
        with engine.working():
            self._refit(engine, l1_ratio, 0.0 if self.penalty is None else 1 / Cs[0])
        self.n_iter_ = np.ones(1, int)
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(Router, _Logistic):
    """`LogisticRegression` with `C`, and one of `l1_ratios`, chosen by CV. See docs/estimators.md.

    "warn" stands for scikit-learn 1.9's defaults: ridge alone, accuracy, and the legacy attributes.
    """

    Cs: Any = 10
    l1_ratios: Any = "warn"
    cv: Any = None
    scoring: Any = "warn"
    refit: bool = True
    use_legacy_attributes: Any = "warn"
    rule: str = "min"

    _default_scoring = "accuracy"
    _scored_in = "fit", "score"
    __metadata_request__score = {"sample_weight": UNUSED}  # noqa: RUF012 (it is the scorer that asks)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """`class_weight` applies to fitting but not to scoring. `groups` goes to the splitter."""
        X, y = self._read_X(X, fitting=True), self._read_y(y, dtype=None)
        weights = read_weights(sample_weight, X.shape[0])
        engine, l1_ratios = self._engine(X, y, weights), self._l1_ratios()
        is_count = isinstance(self.Cs, Integral) and 1 <= int(self.Cs) <= MOST_LAMBDAS
        self.Cs_ = Cs = np.logspace(-4, 4, self.Cs) if is_count else _check_Cs(self.Cs, "Cs")
        to_splitter, to_scorer = self._route("fit", weights, groups, params)
        scorer = FoldScorer(self, engine, y, to_scorer)

        def try_fold(fold: int) -> tuple[list[Floats], list[Floats]]:
            lambdas = 1 / (Cs * engine.training_weight(fold))
            paths = [engine.fold_path(fold, l1_ratio, lambdas) for l1_ratio in l1_ratios]
            stacked = [np.hstack([path.dense(), path.intercepts.T[:, None]]) for path in paths]
            return [scorer(fold, path) for path in paths], stacked

        with engine.working():
            engine.set_folds(splits_of(self, X, y, to_splitter, self._default_folds(engine)), len(Cs))
            scores, paths = map(np.array, zip(*engine.each_fold(try_fold)))
            paths = np.moveaxis(paths, 4, 2)  # (folds, l1_ratios, Cs, K, p + 1)
            C, l1_ratio = self._choose(engine, scores, paths, np.array(l1_ratios))
        self.l1_ratios_ = np.array([None] if self._has_no_ratios() else l1_ratios)
        self._keep_search(scores, paths if self.fit_intercept else paths[..., :-1], C, l1_ratio)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **score_params: Any) -> float:
        """By `scoring`."""
        require_scorable(y, sample_weight)
        return float(self._scorer()(self, X, y, **self._route("score", sample_weight, None, score_params)[1]))

    def _default_folds(self, engine: Engine) -> int:
        """Five, unless no class has that many rows, which the stratified splitter would refuse."""
        codes = engine.problem.sample.response.values.astype(np.intp)
        return int(np.bincount(codes).max().clip(2, 5))

    def _has_no_ratios(self) -> bool:
        return self.l1_ratios is None or (isinstance(self.l1_ratios, str) and self.l1_ratios == "warn")

    def _l1_ratios(self) -> list[float]:
        if self.penalty is None:
            raise InputError(
                Option("penalty", None),
                " leaves nothing to tune. Use LogisticRegression.",
                kind="conflicting options",
            )
        if self._has_no_ratios() and self.penalty == "elasticnet":
            raise InputError(
                Option("penalty", "elasticnet"),
                " needs l1_ratios, such as l1_ratios=[0.5].",
                kind="conflicting options",
            )
        ratios = [0.0] if self._has_no_ratios() else check_l1_ratios(self.l1_ratios, "l1_ratios")
        return [_IMPLIED_L1_RATIO.get(self.penalty, ratio) for ratio in ratios]

    def _choose(
        self, engine: Engine, scores: Floats, paths: Floats, l1_ratios: Floats
    ) -> tuple[float, float]:
        """Set the coefficients: refitted at the best candidate, or else the mean of each fold's best."""
        by_C, penalties = scores.transpose(0, 2, 1), np.outer(1 / self.Cs_, np.ones(len(l1_ratios)))
        if self.refit:
            place, ratio = best_candidate(by_C, penalties, self.rule, engine)
            self._refit(engine, float(l1_ratios[ratio]), 1 / self.Cs_[place])
            return float(self.Cs_[place]), float(l1_ratios[ratio])
        places, ratios = np.array([best_candidate(fold[None], penalties, self.rule) for fold in by_C]).T
        mean = paths[np.arange(len(paths)), ratios, places].mean(axis=0)
        self._keep_coefficients(mean[:, :-1], mean[:, -1])
        self.kkt_ = np.nan
        return float(self.Cs_[places].mean()), float(l1_ratios[ratios].mean())

    def _keep_search(self, scores: Floats, paths: Floats, C: float, l1_ratio: float) -> None:
        attributes: tuple[Any, ...] = C, l1_ratio, scores, paths, np.ones(scores.shape, int)
        if self.use_legacy_attributes:
            # Keyed by class, with C before l1_ratio, and no axis for the latter unless some were given.
            labels = self.classes_[-len(self.coef_) :]
            ratios = 0 if self._has_no_ratios() else slice(None)
            scores = scores.transpose(0, 2, 1)[:, :, ratios]
            attributes = (
                np.full(len(labels), C),
                np.full(len(labels), None if self._has_no_ratios() and self.refit else l1_ratio),
                dict.fromkeys(labels, scores),
                dict(zip(labels, paths.transpose(3, 0, 2, 1, 4)[:, :, :, ratios])),
                np.ones((1, *scores.shape), int),
            )
        self.C_, self.l1_ratio_, self.scores_, self.coefs_paths_, self.n_iter_ = attributes


def _check_Cs(given: Any, name: str) -> Floats:
    Cs = np.array(as_floats(given, name), ndmin=1)
    if Cs.ndim > 1 or not 0 < len(Cs) <= MOST_LAMBDAS or not Cs.min() > 0:
        raise InputError(
            Option(name),
            f" must be above 0, with infinity for no penalty, not {given!r}.",
            kind="out of range",
        )
    return Cs
