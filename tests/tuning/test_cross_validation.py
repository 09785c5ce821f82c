"""Cross-validation equals separate fits on each fold."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from problems import GRID, TIGHT, each_family, each_storage, offset_for, problem, uneven_weights
from sklearn.linear_model import ElasticNet
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shrinkpath as sp


@each_storage
@pytest.mark.parametrize(
    ("metric", "scoring"),
    [
        ("mse", "neg_mean_squared_error"),
        ("mae", "neg_mean_absolute_error"),
        ("rmse", "neg_root_mean_squared_error"),
    ],
)
@pytest.mark.parametrize(
    "splitter",
    [KFold(4), ShuffleSplit(3, random_state=0), TimeSeriesSplit(3)],
    ids=lambda s: type(s).__name__,
)
def test_fold_scores_equal_a_scikit_learn_pipeline(storage, metric, scoring, splitter):
    X, y, _ = problem()
    cv = sp.cross_validate(storage(X), y, folds=splitter, metric=metric, lambdas=GRID, l1_ratio=0.7)
    for lam, scores in zip(GRID, cv.fold_scores.T):
        peer = make_pipeline(StandardScaler(), ElasticNet(lam, l1_ratio=0.7, tol=1e-13))
        assert_allclose(scores, -cross_val_score(peer, X, y, cv=splitter, scoring=scoring), rtol=1e-8)


@each_family
@each_storage
@pytest.mark.parametrize("p", [6, 130])
def test_held_out_predictions_equal_separate_fits_with_every_option(family, storage, p):
    X, y, options = problem(family, p=p)
    options |= {
        "lambdas": [0.1, 0.3],
        "l1_ratio": 0.6,
        "scale_response": True,
        "upper": 0.3,
        "unpenalized": [2],
        "tol": TIGHT,
    }
    weights, offset = uneven_weights(120), offset_for(family, 120)
    cv = sp.cross_validate(
        storage(X), y, folds=3, weights=weights, offset=offset, keep_predictions=True, **options
    )
    for scores, fold in zip(cv.fold_scores, np.unique(cv.fold_ids)):
        held = cv.fold_ids == fold
        alone = sp.fit_path(X[~held], y[~held], weights=weights[~held], offset=offset[~held], **options)
        assert_allclose(cv.predictions[held], alone.predict(X[held], offset=offset[held]), rtol=1e-5)
        if family != "cox":  # whose folds are scored through all the rows
            assert_allclose(
                scores, alone.evaluate(X[held], y[held], None, weights[held], offset[held]), rtol=1e-6
            )


def test_the_mean_its_standard_error_and_the_two_rules():
    X, y, _ = problem(p=20)
    weights, folds = uneven_weights(120), np.repeat(list("abcd"), [10, 20, 40, 50])
    cv = sp.cross_validate(X, y, folds=folds, weights=weights)
    totals = [weights[folds == name].sum() for name in "abcd"]
    mean = np.average(cv.fold_scores, axis=0, weights=totals)
    se = np.sqrt(np.average((cv.fold_scores - mean) ** 2, axis=0, weights=totals) / 3)
    assert_allclose([cv.mean, cv.se], [mean, se])
    assert_array_equal(cv.fold_ids, folds)
    assert cv.at("min").lam == cv.lambda_min == cv.lambdas[mean.argmin()]
    assert cv.at("1se").lam == cv.lambda_1se == cv.lambdas[mean <= (mean + se)[mean.argmin()]].max()
    assert cv.lambda_1se > cv.lambda_min
    assert_allclose(cv.at("1se").coef, sp.fit(X, y, cv.lambda_1se, weights=weights).coef, atol=1e-10)


def test_auc_is_maximized():
    X, y, options = problem("binomial", p=20)
    cv = sp.cross_validate(X, y, metric="auc", folds=4, keep_predictions=True, n_lambdas=20, **options)
    held = cv.fold_ids == cv.fold_ids.min()
    assert_allclose(cv.fold_scores[0], [roc_auc_score(y[held], column) for column in cv.predictions[held].T])
    assert cv.best_score == cv.mean.max()
    assert cv.lambda_1se == cv.lambdas[cv.mean >= cv.best_score - cv.se[cv.index_min]].max()


def test_concordance_is_maximized():
    X, y, options = problem("cox")
    cv = sp.cross_validate(X, y, metric="C", folds=4, n_lambdas=10, **options)
    assert cv.best_score == cv.mean.max() > 0.65


def test_the_seed_alone_decides_the_folds():
    X, y, _ = problem()
    first, again, other = (sp.cross_validate(X, y, seed=seed, lambdas=GRID).fold_ids for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).any()
    assert set(np.unique(first, return_counts=True)[1]) == {12}


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_repeats_average_separate_runs_without_shrinking_the_standard_error(family):
    X, y, options = problem(family)
    options |= {"lambdas": GRID, "keep_predictions": True}
    cv = sp.cross_validate(X, y, folds=4, repeats=3, **options)
    runs = [sp.cross_validate(X, y, folds=folds, **options) for folds in cv.fold_ids]
    assert cv.fold_ids.shape == (3, 120)
    assert_allclose(cv.fold_scores, np.vstack([run.fold_scores for run in runs]))
    assert_allclose(cv.predictions, [run.predictions for run in runs])
    assert_allclose(cv.mean, np.mean([run.mean for run in runs], axis=0))
    assert_allclose(cv.se, cv.fold_scores.std(axis=0) / np.sqrt(3))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_groups_stay_together(family):
    X, y, options = problem(family)
    cv = sp.cross_validate(X, y, groups=np.arange(120) // 4, folds=5, lambdas=GRID, **options)
    assert not np.ptp(cv.fold_ids.reshape(30, 4), axis=1).any()
    assert len(np.unique(cv.fold_ids)) == 5


@each_storage
@pytest.mark.parametrize("p", [6, 110])
def test_leave_one_out_ridge_equals_the_hat_matrix_formula(storage, p):
    X, y, _ = problem(n=40, p=p)
    cv = sp.cross_validate(storage(X), y, folds="loo", l1_ratio=0, standardize=False, lambdas=[1, 0.1])
    ones = np.column_stack([np.ones(40), X])
    for lam, scores in zip(cv.lambdas, cv.fold_scores.T):
        hat = ones @ np.linalg.solve(ones.T @ ones + 39 * lam * np.diag(np.arange(p + 1) > 0), ones.T)
        assert_allclose(scores, ((y - hat @ y) / (1 - hat.diagonal())) ** 2, rtol=1e-5, atol=1e-7)


def test_rows_that_are_never_held_out_have_no_prediction():
    X, y, _ = problem()
    cv = sp.cross_validate(X, y, folds=TimeSeriesSplit(3), keep_predictions=True, lambdas=GRID)
    assert_array_equal(np.isnan(cv.predictions).all(axis=1), np.arange(120) < 30)
    assert sp.cross_validate(X, y, lambdas=GRID).predictions is None


def test_held_out_predictions_of_a_log_target_are_in_its_own_units():
    X, y, _ = problem()
    options = {"lambdas": GRID, "log_target": True}
    cv = sp.cross_validate(X, np.exp(y), folds=np.arange(120) // 60, keep_predictions=True, **options)
    assert_allclose(cv.predictions[:60], sp.fit_path(X[60:], np.exp(y[60:]), **options).predict(X[:60]))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_relaxed_blend_is_tuned_with_the_penalty(family):
    X, y, options = problem(family, p=25)
    options |= {"lambdas": [0.3, 0.2, 0.12, 0.08, 0.05], "tol": TIGHT}
    blends, folds = [0, 0.25, 0.5, 0.75, 1], np.arange(120) % 3
    curves = np.zeros((5, 5))
    for curve, blend in zip(curves, blends):
        for held in folds == np.arange(3)[:, None]:
            curve += sp.fit_path(X[~held], y[~held], relax=blend, **options).evaluate(X[held], y[held]) / 3
    cv = sp.cross_validate(X, y, relax=True, folds=folds, **options)
    assert cv.relax_min < 1
    assert cv.best_score == pytest.approx(curves.min())
    assert_allclose(cv.mean, curves[blends.index(cv.relax_min)], rtol=1e-6)
    for model in cv.at("min"), cv.at("1se"):
        assert_allclose(model.coef, cv.path.refit(X, y, model.lam, relax=model.relax).coef, atol=1e-6)


def test_the_1se_rule_chooses_the_blend_too():
    X, y, _ = problem(p=25, seed=3)
    lambdas, blends = np.geomspace(0.8, 0.02, 12), [0, 0.5, 1]
    options = {"lambdas": lambdas, "folds": np.arange(120) % 5, "tol": TIGHT}
    alone = [sp.cross_validate(X, y, relax=[blend], **options) for blend in blends]
    best = min(alone, key=lambda cv: cv.best_score)
    limit = best.best_score + best.se[best.index_min]
    near = [(lam, blend) for blend, cv in zip(blends, alone) for lam in lambdas[cv.mean <= limit]]
    cv = sp.cross_validate(X, y, relax=blends, **options)
    assert (cv.lambda_1se, cv.relax_1se) == max(near) == (cv.at("1se").lam, cv.at("1se").relax)
    assert cv.relax_1se != cv.relax_min
    assert sp.cross_validate(X, y, **options).relax_1se == 1


def test_max_features_limits_the_full_fit():
    X, y, _ = problem(p=30)
    cv = sp.cross_validate(X, y, max_features=2)
    assert (cv.path.n_nonzero.max(), cv.path.stop_reason) == (2, "max_features")
    assert cv.mean.shape == cv.lambdas.shape


def test_a_fold_without_an_optimum_is_reported():
    X, _, options = problem("binomial", p=1)
    y = X[:, 0] > 0.5
    y[X[:, 0].argmax()] = False  # the one row that keeps the classes from being separated
    with pytest.warns(sp.ConvergenceWarning, match="No optimum exists.*fold"):
        cv = sp.cross_validate(X, y, lambdas=[0.1, 0], folds=3, **options)
    assert cv.path.converged.all()
    assert cv.converged.tolist() == [True, False]


@pytest.mark.parametrize(
    ("l1_ratio", "lam", "error"), [(1, 0.09946, 3068.4), (0, 4.616, 3080.4), (0.5, 0.1651, 3069.0)]
)
def test_the_glmnet_convention_reproduces_cv_glmnet_on_the_diabetes_data(l1_ratio, lam, error):
    data = sp.datasets.diabetes()
    cv = sp.cross_validate(
        data.X_train, data.y_train, folds=data.folds, l1_ratio=l1_ratio, convention="glmnet"
    )
    assert abs(np.log(cv.lambda_min / lam)) < 1.01 * np.log(cv.lambdas[0] / cv.lambdas[1])
    assert cv.best_score == pytest.approx(error, rel=1e-3)


def test_the_lasso_on_the_cars_data():
    data = sp.datasets.cars93()
    cv = sp.cross_validate(data.X_train, data.y_train, folds=data.folds, lambdas=[0.001, 0.01, 0.1, 1, 10])
    assert_allclose(cv.mean, [371.55, 369.10, 376.77, 366.77, 806.71], atol=0.006)
    assert cv.at("min").n_nonzero == 10
    assert cv.at("min").evaluate(data.X_test, data.y_test) == pytest.approx(935.58, abs=0.006)


def test_the_result_is_frozen_picklable_and_printable():
    X, y, _ = problem()
    original = sp.cross_validate(X, y)
    cv = pickle.loads(pickle.dumps(original))
    assert_array_equal(cv.at("1se").predict(X), original.at("1se").predict(X))
    assert_array_equal(cv.table()["mean"], original.mean)
    assert f"{cv.lambda_min:.4g}" in repr(cv)
    assert "used for tuning" in cv._repr_html_()
    assert cv.plot(Figure().subplots()).get_ylabel() == cv.metric_label
    with pytest.raises(ValueError, match="read-only"):
        cv.mean[0] = 0


@pytest.mark.parametrize("rule", [None, "best", 0.1])
def test_the_rule_must_be_stated(rule):
    with pytest.raises(sp.InputError, match=r"'min'.*'1se'"):
        sp.cross_validate(*problem()[:2], lambdas=GRID).at(rule)


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 1},
        {"folds": 121},
        {"folds": [0, 1]},
        {"groups": [0, 1]},
        {"repeats": 0},
        {"metric": "auc"},
        {"relax": 2},
        {"seed": -1},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(sp.InputError, match=next(iter(options))):
        sp.cross_validate(*problem()[:2], **options)
