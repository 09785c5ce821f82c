"""What programs written for scikit-learn rely on, beyond the numbers of an ordinary fit."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sps
import sklearn
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GroupKFold, KFold, cross_val_score, cross_validate

import shrinkpath as sp
from shrinkpath import estimators
from shrinkpath.estimators import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

rng = np.random.default_rng(0)
X = rng.standard_normal((60, 4)) + 0.5
y = X[:, 0] - X[:, 1] + rng.standard_normal(60)
LABELS = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
WEIGHTS, GROUPS = rng.uniform(0.1, 5, 60), np.arange(60) // 5


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("intercept", [True, False])
def test_a_class_of_no_weight_is_fitted_as_in_the_limit(intercept):
    parameters = {"class_weight": {0: 1, 1: 0, 2: 2}, "fit_intercept": intercept}
    ours = LogisticRegression(**parameters).fit(X, LABELS)
    theirs = linear_model.LogisticRegression(**parameters, tol=1e-12, max_iter=10_000).fit(X, LABELS)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("only", [0, 1])
def test_the_only_class_with_weight_is_always_predicted(only):
    fitted = LogisticRegressionCV(Cs=2, class_weight={1 - only: 0}).fit(X, (y > 0).astype(int))
    assert_allclose(fitted.predict_proba(X)[:, only], 1)


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "neg_brier_score"])
def test_a_fold_that_lacks_a_class_learns_nothing_from_its_test_rows(scoring):
    order = LABELS.argsort()
    rows, search = X[order], LogisticRegressionCV(Cs=[1.0], cv=KFold(3), scoring=scoring)
    first = search.fit(rows, LABELS[order]).coefs_paths_
    rows[:20] += 100
    second = search.fit(rows, LABELS[order]).coefs_paths_
    assert_allclose([first[k][0] for k in range(3)], [second[k][0] for k in range(3)], atol=1e-6)
    # Two classes in the symmetric form are a binomial fit with half the penalty.
    pair = linear_model.LogisticRegression(C=2.0, tol=1e-10).fit(rows[20:], LABELS[order][20:])
    assert_allclose((first[2] - first[1])[0, 0], np.append(pair.coef_, pair.intercept_), atol=1e-5)


@pytest.mark.parametrize("storage", [np.asarray, sps.csr_array])
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (Ridge(0.0), y),
        (estimators.Lasso(0.0), y),
        (estimators.PoissonRegressor(alpha=0.0), LABELS),
        (LogisticRegression(C=np.inf), y > 0),
        (LogisticRegression(C=np.inf), LABELS),
    ],
)
def test_unpenalized_collinear_fits_have_the_least_norm(estimator, target, storage):
    mixing = np.column_stack([np.eye(4), [2, 0, 0, 0], [0, 1, -3, 0]])
    plain = sklearn.clone(estimator).fit(X, target, WEIGHTS)
    fitted = sklearn.clone(estimator).fit(storage(X @ mixing), target, WEIGHTS)
    assert_allclose(fitted.coef_, plain.coef_ @ np.linalg.pinv(mixing).T, atol=1e-6)
    assert_allclose(fitted.intercept_, plain.intercept_, atol=1e-6)


@pytest.mark.parametrize("name", ["Lasso", "RidgeCV", "LogisticRegression", "PoissonRegressor"])
def test_float32_gives_float32(name):
    single = X.astype(np.float32)
    fitted, double = (
        getattr(estimators, name)().fit(rows, LABELS) for rows in (single, single.astype(float))
    )
    predict = getattr(fitted, "predict_proba", fitted.predict)
    assert fitted.coef_.dtype == fitted.intercept_.dtype == predict(single).dtype == np.float32
    assert predict(X).dtype == double.coef_.dtype == np.float64
    assert_allclose(fitted.coef_, double.coef_, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_a_narrow_type_is_fitted_where_it_lies(dtype):
    rng = np.random.default_rng(0)
    rows = rng.integers(3, size=(40_000, 100)).astype(dtype)
    target = rows[:, 0] + rng.standard_normal(len(rows))
    estimators.Lasso(0.1).fit(rows[:200], target[:200])  # compiles
    tracemalloc.start()
    try:
        estimators.Lasso(0.1).fit(rows, target)
        assert tracemalloc.get_traced_memory()[1] < 8 * rows.size / 2
    finally:
        tracemalloc.stop()


def test_curves_are_tuned_on_the_grid_of_cross_validate():
    options = {"curves": True, "l1_ratio": 1, "standardize": True}
    fitted = estimators.GLMRegressorCV(**options).fit(X, X[:, 0] ** 2 + LABELS)
    assert_allclose(fitted.alphas_, sp.cross_validate(X, X[:, 0] ** 2 + LABELS, folds=5, **options).lambdas)


@pytest.mark.parametrize("category", [sklearn.exceptions.ConvergenceWarning, sp.ConvergenceWarning])
@pytest.mark.parametrize(
    "estimator", [LogisticRegression(C=np.inf), estimators.GLMRegressor("binomial", alpha=0)]
)
def test_either_librarys_filter_catches_a_convergence_warning(estimator, category):
    with pytest.warns(category, match="No optimum") as caught:
        estimator.fit(X, X[:, 0] > 0)
    assert caught[0].filename == __file__
    with pytest.warns(sp.ConvergenceWarning) as caught:
        sp.fit(X, X[:, 0] > 0, 0, family="binomial")
    assert caught[0].category is sp.ConvergenceWarning


@pytest.mark.parametrize("name", [name for name in estimators.__all__ if name.endswith("CV")])
def test_groups_are_routed_to_the_splitter(name, routing):
    target = np.column_stack([y, LABELS]) if name.startswith("Multi") else LABELS
    search = getattr(estimators, name)(cv=GroupKFold(3))
    outer = [(np.arange(45), np.arange(45, 60))]
    (routed,) = cross_validate(search, X, target, cv=outer, params={"groups": GROUPS}, return_estimator=True)[
        "estimator"
    ]
    search.set_params(cv=list(GroupKFold(3).split(X[:45], groups=GROUPS[:45])))
    assert_allclose(routed.coef_, search.fit(X[:45], target[:45]).coef_)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("is_wanted", [True, False])
def test_a_scorer_gets_weights_only_if_it_requests_them(cv, is_wanted, routing):
    scorer = get_scorer("neg_mean_absolute_error").set_score_request(sample_weight=is_wanted)
    ours, theirs = (
        home.RidgeCV(cv=cv, scoring=scorer).fit(X, y, WEIGHTS) for home in (estimators, linear_model)
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


def test_other_metadata_reaches_the_scorer_for_the_test_rows(routing):
    scorer = make_scorer(lambda truth, predicted, cost: -cost @ abs(truth - predicted)).set_score_request(
        cost=True
    )
    expected = cross_val_score(
        linear_model.Ridge(), X, y, cv=3, scoring=scorer, params={"cost": WEIGHTS}
    ).mean()
    assert RidgeCV([1.0], cv=3, scoring=scorer).fit(X, y, cost=WEIGHTS).best_score_ == pytest.approx(expected)


def test_other_metadata_needs_routing():
    with pytest.raises(sp.InputError, match="enable_metadata_routing"):
        RidgeCV().fit(X, y, cost=WEIGHTS)


def test_a_scorer_that_takes_no_weights_goes_without():
    with pytest.warns(sp.DataWarning, match="neg_max_error"):
        fitted = RidgeCV([1.0], cv=3, scoring="neg_max_error").fit(X, y, WEIGHTS)
    errors = [
        abs(y[test] - linear_model.Ridge().fit(X[train], y[train], WEIGHTS[train]).predict(X[test])).max()
        for train, test in KFold(3).split(X)
    ]
    assert fitted.best_score_ == pytest.approx(-np.mean(errors))


def test_a_tuned_glm_can_choose_by_an_information_criterion():
    fitted = estimators.GLMRegressorCV(l1_ratio=1, rule="bic").fit(X, y)
    assert fitted.alpha_ == pytest.approx(sp.fit_path(X, y, standardize=False).at("bic").lam)
