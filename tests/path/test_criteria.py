"""AIC, BIC and the degrees of freedom, against closed forms, likelihoods and the fit's own response to y."""

import gc
import math
import pickle
import weakref

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import each_family, each_storage, problem, uneven_weights
from scipy import stats

import shrinkpath as sp

GROUPS = [0, 0, 1, 1, 1, 2]


def response_to_y(X, y, **options):
    """Σ ∂(fitted mean of row i)/∂y_i by finite differences, which is what degrees of freedom are."""
    options, total = {"tol": 1e-11, **options}, 0
    fitted = sp.fit_path(X, y, **options).predict(X)
    for place in np.ndindex(y.shape):
        moved = y.astype(float)
        moved[place] += 1e-5
        total += (sp.fit_path(X, moved, **options).predict(X) - fitted)[place] / 1e-5
    return total


@pytest.mark.parametrize(
    ("family", "p", "options"),
    [
        ("gaussian", 6, {}),
        ("gaussian", 6, {"l1_ratio": 0.3, "unpenalized": [4], "upper": 0.2, "standardize": False}),
        ("gaussian", 6, {"l1_ratio": 0, "lower": 0, "intercept": False}),
        ("gaussian", 6, {"column_groups": GROUPS, "weights": uneven_weights(16)}),
        ("gaussian", 6, {"column_groups": GROUPS, "within": 0.5, "l1_ratio": 0.8}),
        ("gaussian", 6, {"column_groups": GROUPS, "standardize": "groups"}),
        ("gaussian", 6, {"column_groups": GROUPS, "standardize": "groups", "l1_ratio": 0}),
        ("gaussian", 6, {"l1_ratio": 0.5, "relax": 0.4}),
        ("gaussian", 130, {"l1_ratio": 0.02, "unpenalized": [4], "weights": uneven_weights(16)}),
        ("mgaussian", 6, {}),
        ("poisson", 6, {"l1_ratio": 0.5}),
        ("poisson", 40, {"l1_ratio": 0}),
    ],
)
def test_degrees_of_freedom_are_how_far_the_fit_follows_y(family, p, options):
    X, y, named = problem(family, n=16, p=p)
    options = named | options | {"lambdas": [0.4, 0.08]}
    df = sp.fit_path(X, y, tol=1e-11, **options).criteria()["df"]
    assert_allclose(df, response_to_y(X, y, **options), atol=2e-3)


@each_storage
@pytest.mark.parametrize("p", [6, 300])
def test_ridges_are_the_sum_of_its_shrinkage_factors(storage, p):
    X, y, _ = problem(n=50, p=p)
    X[:, 1] = X[:, 0]
    squares = np.linalg.svd((X - X.mean(0)) / X.std(0), compute_uv=False) ** 2 / len(y)
    lambdas = np.array([1e-3, 100, 0, 1])
    expected = 1 + (squares / (squares + lambdas[:, None] + 1e-15)).sum(axis=1)
    assert_allclose(
        sp.fit_path(storage(X), y, l1_ratio=0, lambdas=lambdas).criteria()["df"], expected, atol=1e-4
    )


@each_family
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_they_run_from_the_null_models_to_the_full_models(family, l1_ratio):
    X, y, options = problem(family)
    found = sp.fit_path(X, y, lambdas=[100, 0], l1_ratio=l1_ratio, **options).criteria()
    each, intercepts = 2 if family in ("mgaussian", "multinomial", "grouped") else 1, family != "cox"
    assert_allclose(found["df"], [each * intercepts, each * (6 + intercepts)], atol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
def test_the_criteria_are_those_of_the_likelihood(family):
    X, y, options = problem(family, p=12)
    trials = np.random.default_rng(0).integers(1, 5, len(y))
    path = sp.fit_path(X, y, weights=trials if family == "binomial" else None, n_lambdas=30, **options)
    means, y, found = path.predict(X), y[:, None], path.criteria()
    logs = {
        "gaussian": lambda: stats.norm.logpdf(y, means, np.sqrt(((y - means) ** 2).mean(axis=0))),
        "poisson": lambda: stats.poisson.logpmf(y, means),
        "binomial": lambda: stats.binom.logpmf(y * trials[:, None], trials[:, None], means),
    }[family]().sum(axis=0)
    k = path.n_nonzero
    bic = -2 * logs + np.log(len(y)) * k
    searched = np.log([math.comb(12, size) for size in k])
    for name, expected in {"aic": -2 * logs + 2 * k, "bic": bic, "ebic": bic + searched}.items():
        assert np.ptp(found[name].to_numpy() - expected) < 1e-6
        assert path.at(name).lam == path.lambdas[expected.argmin()]


@pytest.mark.parametrize("family", ["gaussian", "huber", "quantile"])
def test_bic_finds_the_true_columns_of_an_adaptive_path(family):
    X, y, _ = problem(n=400, p=20)
    y[:8] += 1000 * (family == "huber")
    assert sp.fit_path(X, y, family=family, adaptive=True, n_lambdas=30).at("bic").selected == [
        "x0",
        "x1",
        "x2",
    ]


def test_a_wide_path_is_not_followed_until_it_interpolates():
    X, y, _ = problem(n=60, p=400)
    path = sp.fit_path(X, y)
    assert path.at("ebic").n_nonzero < 6
    with pytest.warns(sp.DataWarning, match=r"use path.at\('ebic'\)"):
        assert 20 < path.at("aic").n_nonzero < 30


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_blocks_give_the_same(family):
    X, y, options = problem(family)
    options |= {"l1_ratio": 0.5, "lambdas": [0.3, 0.03], "tol": 1e-8}
    in_blocks = sp.fit_path(da.from_array(X, (60, 6)), da.from_array(y, 60), **options)
    assert_allclose(in_blocks.criteria(), sp.fit_path(X, y, **options).criteria(), rtol=1e-6)


def test_data_that_was_not_kept_or_has_changed_must_be_given_again():
    X, y, options = problem("binomial")
    path, original = sp.fit_path(X, y, l1_ratio=0, n_lambdas=9, **options), X.copy()
    expected, restored = path.at("aic").lam, pickle.loads(pickle.dumps(path))
    with pytest.raises(sp.InputError, match="Give it again"):
        restored.at("aic")
    X[:, 0] = X[::-1, 0].copy()
    with pytest.raises(sp.InputError, match="has been changed"):
        path.at("aic")
    with pytest.raises(sp.InputError, match="not what this path was fitted on"):
        restored.at("aic", X=X[:, :5], y=y)
    assert restored.at("aic", X=original, y=y).lam == expected


def test_a_lasso_path_needs_and_keeps_no_data():
    X, y, options = problem("binomial")
    path, reference = sp.fit_path(X, y, **options), weakref.ref(X)
    del X
    gc.collect()
    assert reference() is None
    assert pickle.loads(pickle.dumps(path)).at("bic").lam == path.at("BIC").lam


@pytest.mark.parametrize(
    "penalty", [{"l1_ratio": 0.3}, {"column_groups": np.arange(30) // 3, "penalty": "mcp"}]
)
def test_the_search_that_passes_over_penalties_finds_the_least_of_the_table(penalty):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 30))
    path = sp.fit_path(
        X, X[:, 0] - X[:, 5] > rng.logistic(size=300), family="binomial", n_lambdas=25, **penalty
    )
    table = path.criteria()
    for name in "aic", "bic", "ebic":
        assert path.at(name).lam == table["lambda"][table[name].arg_min()]


def test_a_path_on_a_large_matrix_has_criteria():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(100, 2**24 // 99), dtype=np.int8)
    path = sp.fit_path(X, 2.0 * X[:, 7] + rng.standard_normal(100), l1_ratio=0.9, lambdas=[2, 0.8])
    assert path.at("ebic").selected == ["x7"]


def test_a_pickled_path_finds_its_pairs_again_for_the_criteria():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 3))
    y = X[:, 0] + 2 * X[:, 0] * X[:, 1] + 0.3 * rng.standard_normal(60)
    path = sp.fit_path(X, y, interactions=1, n_lambdas=5)
    assert len(path.feature_names) > 3
    assert_allclose(pickle.loads(pickle.dumps(path)).criteria(X, y).to_numpy(), path.criteria().to_numpy())
