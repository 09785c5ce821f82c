"""Ridge, whose `alpha` is on the summed loss: our λ times the total weight of the rows being fitted."""

from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.class_weight import compute_sample_weight

from shrinkpath.arrays import Floats, Matrix, as_dense
from shrinkpath.errors import InputError
from shrinkpath.estimators.base import (
    LeastSquaresRegressor,
    LinearClassifier,
    LinearEstimator,
    check_alphas,
    read_weights,
    targets_of,
)
from shrinkpath.estimators.engine import Engine, Solution, Split, least_squares, solve_path
from shrinkpath.estimators.routing import Keywords, Router
from shrinkpath.estimators.search import FoldScorer, mean_over_folds, splits_of
from shrinkpath.notes import Option
from shrinkpath.path.fit import Fit
from shrinkpath.tuning.leave_one_out import obstacle
from shrinkpath.tuning.smoother import Smoother


@dataclass(eq=False, repr=False)
class _OneAlpha(LinearEstimator):
    alpha: Any = 1.0
    _: KW_ONLY
    positive: bool = False
    tol: float = 1e-4
    max_iter: int | None = None
    # These steer only scikit-learn's solvers.
    copy_X: bool = True
    solver: str = "auto"
    random_state: Any = None

    def _fit(self, X: Matrix, y: np.ndarray, weights: Floats | None) -> Self:
        alphas, targets = check_alphas(self.alpha, "alpha"), targets_of(y)
        if len(alphas) not in (1, len(targets)):
            raise InputError(
                Option("alpha"),
                f" has {len(alphas)} values, but y has {len(targets)} targets.",
                kind="wrong shape",
            )
        if self.positive or self.lower is not None or self.upper is not None:
            tasks = list(zip(targets, np.broadcast_to(alphas, len(targets))[:, None]))
        else:
            tasks = [(y, alphas)]  # the targets share one decomposition
        options, solutions = self._options(l1_ratio=0.0), []
        for target, own_alphas in tasks:
            engine = least_squares(X, target, weights, options)
            with engine.working():
                solutions.append(_solve_each(engine, engine.fit(0.0), own_alphas / engine.total_weight))
        self._keep(solutions, y)
        self.n_iter_, self.solver_ = np.ones(len(targets), int), "shrinkpath"
        return self


@dataclass(eq=False, repr=False)
class _TunedAlpha(Router, LinearEstimator):
    alphas: Any = (0.1, 1.0, 10.0)
    _: KW_ONLY
    scoring: Any = None
    cv: Any = None
    store_cv_results: bool = False

    def _fit(
        self,
        X: Matrix,
        y: np.ndarray,
        truth: np.ndarray,
        weights: Floats | None,
        groups: Any,
        params: Keywords,
    ) -> Self:
        """`y` is what is fitted, and `truth` is what the splitter and the scorer see."""
        alphas = check_alphas(self.alphas, "alphas")
        to_splitter, to_scorer = self._route("fit", weights, groups, params)
        engine = least_squares(X, y, weights, self._options(l1_ratio=0.0))
        with engine.working():
            if self.cv is not None:
                splits = splits_of(self, X, truth, to_splitter)
                fit, scores = self._on_folds(
                    engine, alphas, splits, FoldScorer(self, engine, truth, to_scorer)
                )
            elif to_splitter:
                raise InputError(
                    Option("groups"),
                    " needs a splitter, such as cv=GroupKFold(5).",
                    kind="conflicting options",
                )
            else:
                fit, scores = self._leave_one_out(engine, alphas, y, truth, to_scorer)
            chosen, best = alphas[scores.argmax(axis=1)], scores.max(axis=1)
            self._keep([_solve_each(engine, fit, chosen / engine.total_weight)], y)
        self.alpha_, self.best_score_ = (chosen, best) if len(best) > 1 else (chosen.item(), best.item())
        return self

    def _on_folds(
        self, engine: Engine, alphas: Floats, splits: list[Split], scorer: FoldScorer
    ) -> tuple[Fit, Floats]:
        for name in ("store_cv_results", "alpha_per_target"):
            if getattr(self, name, False):
                raise InputError(
                    f"cv!=None and {name}=True are incompatible. Drop one of them.",
                    kind="conflicting options",
                )
        engine.set_folds(splits, len(alphas))

        def score(fold: int) -> Floats:
            return scorer(fold, engine.fold_path(fold, 0.0, alphas / engine.training_weight(fold)))

        scores = np.array(engine.each_fold(score))
        return engine.fit(0.0), mean_over_folds(scores)[None]

    def _leave_one_out(
        self, engine: Engine, alphas: Floats, y: np.ndarray, truth: np.ndarray, keywords: Keywords
    ) -> tuple[Fit, Floats]:
        """The scores are (1, alphas), or a row for each target if each has its own alpha."""
        problem, targets = engine.problem, targets_of(y)
        if reason := obstacle(problem):
            raise InputError(
                f"{type(self).__name__}(cv=None) cannot take {reason}. Give it folds, such as cv=5.",
                kind="conflicting options",
            )
        smoother = Smoother(problem)
        weights = problem.sample.weights * engine.total_weight
        is_stored = self.store_cv_results or self.scoring is not None
        results = np.empty((len(y) if is_stored else 0, len(targets), len(alphas)))

        def add_up(rows: slice, residuals: Floats) -> Floats:
            residuals[weights[rows] == 0] = 0
            squares = residuals**2 * weights[rows, None, None]
            if is_stored:
                results[rows] = squares if self.scoring is None else targets.T[rows, :, None] - residuals
            return squares.sum(axis=0)  # type: ignore[no-any-return]

        totals = smoother.map(add_up, alphas / engine.total_weight, "summed")
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if y.ndim == 1 else results
        if self.scoring is not None:
            return smoother.fit, self._score_predictions(results, truth, keywords)
        scores = -np.sum(totals, axis=0) / len(y)
        return smoother.fit, scores if self._is_per_target else scores.mean(axis=0, keepdims=True)

    @property
    def _is_per_target(self) -> bool:
        return bool(getattr(self, "alpha_per_target", False))

    def _score_predictions(self, predictions: Floats, truth: np.ndarray, keywords: Keywords) -> Floats:
        """`predictions` is (n, targets, alphas)."""
        scorer, echo = self._scorer(), copy(self)
        echo._link = lambda eta: eta  # type: ignore[assignment,method-assign]  # a scorer insists on calling an estimator

        def at_each_alpha(predicted: Floats, truth: np.ndarray) -> list[float]:
            return [scorer(echo, one, truth, **keywords) for one in np.moveaxis(predicted, -1, 0)]

        if self._is_per_target or predictions.shape[1] == 1:
            return np.array(list(map(at_each_alpha, predictions.swapaxes(0, 1), targets_of(truth))))
        return np.array([at_each_alpha(predictions, truth)])


@dataclass(eq=False, repr=False)
class Ridge(MultiOutputMixin, _OneAlpha, LeastSquaresRegressor):
    """Minimizes ‖y − Xb‖² + alpha·‖b‖², with one `alpha` or one for each target. See docs/estimators.md."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._read_X(X, fitting=True), self._read_y(y, several=True)
        return self._fit(X, y, read_weights(sample_weight, X.shape[0]))


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeCV(MultiOutputMixin, _TunedAlpha, LeastSquaresRegressor):
    """`Ridge` with `alpha` chosen by exact leave-one-out, or on the folds `cv`. See docs/estimators.md."""

    alpha_per_target: bool = False
    gcv_mode: str | None = None  # steers only scikit-learn's solver

    _default_scoring = "r2"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """Choose the penalty, and refit on all rows. `groups` goes to the splitter `cv`."""
        X, y = self._read_X(X, fitting=True), self._read_y(y, several=True)
        return self._fit(X, y, y, read_weights(sample_weight, X.shape[0]), groups, params)


@dataclass(eq=False, repr=False, kw_only=True)
class _SignClassifier(LinearClassifier):
    """Regresses a target of 1 or −1 for each class, or for the second of two. A 2-D y marks any labels of each row."""

    class_weight: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict(self, X: Any) -> np.ndarray:
        if getattr(self, "_indicator_dtype", None) is None:
            return super().predict(X)
        return (self.decision_function(X) > 0).astype(self._indicator_dtype)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Floats, np.ndarray, Floats | None]:
        """X, the signs, the labels, and weights that include `class_weight`."""
        X = self._read_X(X, fitting=True)
        y = self._read_y(as_dense(y), several=True, dtype=None)
        self._indicator_dtype = y.dtype if y.size > len(y) else None
        if self._indicator_dtype is None:
            y = self._read_y(y, dtype=None)
            is_member = self._read_classes(y, X.shape[0])[:, None] == np.arange(len(self.classes_))
            is_member = is_member[:, 1:] if len(self.classes_) == 2 else is_member
        elif np.isin(y, (0, 1)).all() or np.isin(y, (-1, 1)).all():
            self.classes_, is_member = np.arange(y.shape[1]), y == 1
        else:
            raise InputError(
                Option("y"),
                " must hold one label for each row, or a column of 0 and 1 for each label.",
                kind="wrong shape",
            )
        weights = read_weights(sample_weight, X.shape[0])
        if self.class_weight:
            weights = compute_sample_weight(self.class_weight, y) * (1.0 if weights is None else weights)
        return X, 2.0 * is_member - 1, y, weights


@dataclass(eq=False, repr=False)
class RidgeClassifier(_OneAlpha, _SignClassifier):
    """`Ridge` on targets of 1 and −1, which predicts the class that scores highest. See docs/estimators.md."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, signs, _, weights = self._read(X, y, sample_weight)
        return self._fit(X, signs, weights)


@dataclass(eq=False, repr=False)
class RidgeClassifierCV(_TunedAlpha, _SignClassifier):
    """`RidgeClassifier` with `alpha` chosen by exact leave-one-out, or on the folds `cv`. See docs/estimators.md."""

    _default_scoring = "accuracy"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """Choose the penalty, and refit on all rows. `groups` goes to the splitter `cv`."""
        return self._fit(*self._read(X, y, sample_weight), groups, params)


def _solve_each(engine: Engine, fit: Fit, lambdas: Floats) -> Solution:
    """At one penalty for all targets, or at each target's own."""
    if len(lambdas) == 1:
        return engine.solve(fit, lambdas[0])
    trace = solve_path(fit, lambdas)
    own = (trace.coefficients.rows(slice(k, k + 1)).dense()[k, :, 0] for k in range(len(lambdas)))
    return Solution(np.array(list(own)), trace.coefficients.intercepts.diagonal(), float(trace.kkt.max()))
