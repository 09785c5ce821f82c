"""MCP and SCAD."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import TIGHT, certified_path, each_family, each_storage, least_squares, problem, uneven_weights

import shrinkpath as sp

SHORT = {"n_lambdas": 8, "lambda_min_ratio": 0.1}
each_penalty = pytest.mark.parametrize("penalty", ["mcp", "scad"])


def thresholded(z, lam, penalty):
    """The rules of Zhang (2010) and of Fan and Li (2001) for orthonormal columns, at the usual concavities."""
    soft = np.maximum(z - lam, 0)
    if penalty == "mcp":
        return np.where(z <= 3 * lam, soft / (1 - 1 / 3), z)
    return np.select([z <= 2 * lam, z <= 3.7 * lam], [soft, (2.7 * z - 3.7 * lam) / 1.7], z)


@each_family
@pytest.mark.parametrize(
    "variant",
    [
        {"penalty": "mcp"},
        {"penalty": "scad", "l1_ratio": 0.7, "standardize": False, "upper": 0.3},
        {"penalty": "mcp", "concavity": 8, "column_groups": [0, 1, 0, 2, 2, 1], "standardize": "groups"},
    ],
    ids=["mcp", "scad", "groups"],
)
def test_every_family_reaches_a_stationary_point(family, variant):
    X, y, options = problem(family)
    path = certified_path(X, y, weights=uneven_weights(120), **SHORT, **options, **variant)
    assert path.n_nonzero[0] == 0 < path.n_nonzero[1]


@each_storage
@each_penalty
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_wide_data_reaches_a_stationary_point(storage, penalty, family):
    X, y, options = problem(family, n=80, p=1500)
    certified_path(storage(X), y, penalty=penalty, n_lambdas=20, **options)


@each_penalty
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.8, "intercept": False, "unpenalized": [5], "tol": 1e-8}]
)
def test_narrowed_sweeps_reach_a_stationary_point(penalty, options):
    """The problem is too large for restarts. One column copies another, and one is constant."""
    X, y, _ = problem(n=120, p=2200)
    X[:, 7], X[:, 8] = X[:, 0], 1
    certified_path(X, y, penalty=penalty, n_lambdas=25, weights=uneven_weights(120), **options)


@each_penalty
@pytest.mark.parametrize("size", [1, 3])
def test_orthonormal_columns_follow_the_textbook_rule(penalty, size):
    rng, groups = np.random.default_rng(0), np.arange(12) // size
    X = np.linalg.qr(np.column_stack([np.ones(40), rng.normal(size=(40, 12))]))[0][:, 1:] * 40**0.5
    slopes = np.linspace(0.02, 1.4, 12) * rng.choice([-1, 1], 12)
    norms = np.sqrt(np.bincount(groups, slopes**2))[groups]
    found = sp.fit(X, X @ slopes, 0.25, penalty=penalty, column_groups=groups, tol=TIGHT).coef
    assert_allclose(found, slopes / norms * thresholded(norms, 0.25 * size**0.5, penalty), atol=1e-7)


@each_penalty
def test_strong_slopes_are_those_of_least_squares_on_the_true_columns(penalty):
    X, y, _ = problem(n=1000, p=40)
    y += X[:, 2]  # so that all three lie where the penalty is flat
    found = sp.fit(X, y, 0.15, penalty=penalty).coef
    assert_allclose(found[:3], least_squares(X[:, :3], y)[1], atol=1e-5)
    assert not found[3:].any()


def test_a_large_concavity_gives_the_lasso():
    X, y, _ = problem()
    assert_allclose(sp.fit(X, y, 0.1, penalty="mcp", concavity=1e9).coef, sp.fit(X, y, 0.1).coef, atol=1e-4)


def test_a_flat_stretch_does_not_end_glmnets_grid():
    X, y, _ = problem(n=1000, p=40)
    assert sp.fit_path(X, y, penalty="mcp", convention="glmnet").n_nonzero[-1] > 30


def test_compare_names_its_methods():
    X, y, _ = problem()
    found = sp.compare(X, y, penalty="mcp", folds=3, n_lambdas=10)
    assert [cv.method for cv in found.results.values()] == ["MCP", "MCP with ridge 0.5", "ridge"]


def test_separated_classes_end_the_path_with_a_note():
    X, y, options = problem("binomial", n=40, p=100)
    path = sp.fit_path(X, y, penalty="mcp", n_lambdas=30, **options)
    assert path.stop_reason == "saturated" and "separates the training rows" in path.notes[-1]
    assert not sp.fit_path(X, y, penalty="mcp", l1_ratio=0.5, **SHORT, **options).notes


def test_restarts_leave_a_minimum_that_the_path_would_stay_in():
    """The third column is a blurred sum of the two real ones. It enters first, and then keeps them out."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    X[:, 2] = X[:, 0] + X[:, 1] + 0.5 * X[:, 2]
    path = sp.fit_path(X, X[:, 0] + X[:, 1], penalty="mcp", lambdas=np.geomspace(1, 0.07, 12))
    assert_allclose(path.coefs[:, -3:].T, [[1, 1, 0]] * 3, atol=1e-4)
    assert (path.coefs[:, 0] != 0).tolist() == [False, False, True]
