"""The estimators obey scikit-learn's own rules, and work inside its tools."""

import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scikit_learn_versions import changed_parameters
from sklearn import linear_model
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import shrinkpath as sp
from shrinkpath import estimators
from shrinkpath.estimators import ElasticNet, Lasso, LassoCV, LogisticRegression, Ridge, RidgeCV

TWINS = [name for name in estimators.__all__ if hasattr(linear_model, name)]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 5)) * [1, 2, 3, 4, 5]
    return X, X[:, 0] - X[:, 1] + rng.standard_normal(80)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", [name for name in estimators.__all__ if name[0].isupper()])
def test_scikit_learns_checks_pass(name):
    results = check_estimator(getattr(estimators, name)(), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    check_dataframe_column_names_consistency(name, getattr(estimators, name)())


@pytest.mark.parametrize("name", TWINS)
def test_every_parameter_has_scikit_learns_default_and_kind(name):
    ours = inspect.signature(getattr(estimators, name)).parameters
    for key, theirs in inspect.signature(getattr(linear_model, name)).parameters.items():
        if key not in changed_parameters(name):
            assert (ours[key].default, ours[key].kind) == (theirs.default, theirs.kind), key


def test_grid_search_over_a_pipeline(data):
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), lasso), {"lasso__alpha": [0.01, 0.1, 1]}).fit(*data)
        for lasso in (Lasso(), linear_model.Lasso(tol=1e-12))
    )
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("name", ["Lasso", "LassoCV"])
def test_select_from_model(data, name):
    ours, theirs = (SelectFromModel(getattr(home, name)()).fit(*data) for home in (estimators, linear_model))
    assert ours.get_support().tolist() == theirs.get_support().tolist()


def test_our_options_take_a_frames_names(data):
    X, y = data
    frame = pd.DataFrame(X, columns=list("abcde"))
    options = {"unpenalized": ["e"], "upper": {"a": 0.2}, "penalty_factor": {"b": 3}, "standardize": True}
    fitted = ElasticNet(0.1, **options).fit(frame, y)
    assert fitted.feature_names_in_.tolist() == list("abcde")
    np.testing.assert_allclose(fitted.coef_, sp.fit(frame, y, 0.1, l1_ratio=0.5, **options).coef, atol=1e-10)
    with pytest.raises(sp.InputError, match="unpenalized names 'z'"):
        Lasso(unpenalized="z").fit(frame, y)
    assert not hasattr(Lasso().fit(frame, y).fit(X, y), "feature_names_in_")


def test_loose_solver_settings_do_not_loosen_the_answer(data):
    X, y = data
    for kind, target in ((Lasso, y), (LogisticRegression, y > 0)):
        loose = kind(tol=10.0, max_iter=1).fit(X, target)
        assert loose.kkt_ <= 1e-4
        np.testing.assert_array_equal(loose.coef_, kind().fit(X, target).coef_)


def test_one_standard_error_rule_and_groups(data):
    groups = np.arange(80) // 4
    fitted = LassoCV(cv=GroupKFold(4), rule="1se").fit(*data, groups=groups)
    folds = list(GroupKFold(4).split(*data, groups))
    direct = sp.cross_validate(*data, lambdas=fitted.alphas_, folds=folds, standardize=False)
    assert fitted.alpha_ == direct.lambda_1se > direct.lambda_min


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Lasso(-1), "alpha"),
        (ElasticNet(l1_ratio=2), "l1_ratio"),
        (Lasso(tol=-1), "tol"),
        (Ridge([1, 2]), "alpha has 2 values"),
        (LassoCV(alphas=0), "alphas"),
        (LassoCV(rule="best"), "rule"),
        (RidgeCV(lower=0), "cv=5"),
        (RidgeCV(cv=3, alpha_per_target=True), "alpha_per_target"),
        (LogisticRegression(C=0), "C must"),
        (LogisticRegression("l3"), "penalty"),
    ],
)
def test_bad_parameters_are_named(data, estimator, message):
    with pytest.raises(sp.InputError, match=message):
        estimator.fit(data[0], data[1] > 0)


def test_missing_scikit_learn_is_explained():
    code = "import sys; sys.modules['sklearn'] = None; import shrinkpath.estimators"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: shrinkpath.estimators needs scikit-learn" in run.stderr


def test_positive_does_not_override_a_higher_lower_bound():
    X = np.random.default_rng(0).standard_normal((30, 2))
    y = X[:, 0] - X[:, 1]
    both, alone = (Lasso(0.1, positive=True, lower=lower).fit(X, y).coef_ for lower in (-1, None))
    assert both.tolist() == pytest.approx(alone.tolist()) and both[1] == 0
    with pytest.raises(sp.InputError, match="lower must be 0 or less"):
        Lasso(0.1, positive=True, lower=0.5).fit(X, y)
