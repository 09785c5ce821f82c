"""Shapes that send the solver down each of its routes."""

import re
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sps
from numpy.testing import assert_allclose
from oracle import path_kkt
from problems import (
    certified_path,
    each_storage,
    problem,
    ridge_slopes,
    sparse_problem,
    uneven_weights,
)

import shrinkpath as sp
from shrinkpath.engine.plan import Route

each_order = pytest.mark.parametrize("order", ["C", "F"])
BY_FACTOR = {"gaussian": Route.FACTOR, "mgaussian": Route.SWEEPS, "grouped": Route.NEWTON_SWEEPS}


def ran(path):
    return {route for route in Route if route.value[0] in path.plan}


def routed(X, y, route, **options):
    """A certified path, all of which went this way. A broken shortcut would fall back to another."""
    path = certified_path(X, y, **options)
    assert ran(path) == {route}, path.plan
    return path


def sweeps_for(family):
    return Route.SWEEPS if "gaussian" in family else Route.NEWTON_SWEEPS


@each_order
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_tall_least_squares_from_moments(order, l1_ratio):
    X, y, _ = problem(n=20_000, p=30)
    route, options = Route.FACTOR if l1_ratio else Route.SPECTRUM, {"l1_ratio": l1_ratio, "n_lambdas": 20}
    path = routed(np.asarray(X, order=order), y, route, weights=uneven_weights(len(y)), **options)
    assert "Gram matrix of 30 columns" in path.plan


@each_order
@pytest.mark.parametrize(
    "family", ["gaussian", "mgaussian", "binomial", "multinomial", "grouped", "poisson", "cox"]
)
def test_a_working_set_among_many_columns(order, family):
    X, y, options = problem(family, n=80, p=1500)
    route = BY_FACTOR.get(
        family, Route.SMALL_GLM if family in ("binomial", "poisson") else Route.NEWTON_FACTOR
    )
    path = routed(np.asarray(X, order=order), y, route, n_lambdas=25, lambda_min_ratio=0.03, **options)
    assert path.n_nonzero[-1] > 20 and "screening" in path.plan


def test_wide_and_highly_correlated_columns():
    X, y, _ = problem(n=60, p=1000)
    routed(0.03 * X + np.random.default_rng(3).normal(size=(60, 1)) + X[:, :1], y, Route.FACTOR, n_lambdas=40)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_as_many_columns_as_rows(l1_ratio):
    X, y, _ = problem(n=200, p=200)
    assert routed(X, y, Route.FACTOR, l1_ratio=l1_ratio, n_lambdas=40).n_nonzero[-1] > 180


@each_storage
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("l1_ratio", [0.05, 0.001])
def test_a_wide_elastic_net_selects_more_columns_than_rows(storage, family, l1_ratio):
    X, y, options = problem(family, n=50, p=2000)
    path = certified_path(storage(X), y, l1_ratio=l1_ratio, n_lambdas=15, **options)
    route = sweeps_for(family) if family == "gaussian" or sps.issparse(storage(X)) else Route.DUAL
    assert path.n_nonzero[-1] > 200 and (l1_ratio == 0.05 or route in ran(path))


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
@pytest.mark.parametrize(
    "extra",
    [
        {},
        {"weights": uneven_weights(60), "unpenalized": [0, 1], "standardize": False},
        {"lower": -0.02, "upper": 0.05, "intercept": False},
    ],
)
def test_newton_steps_on_the_residuals_finish_a_wide_elastic_net(family, extra):
    X, y, options = problem(family, n=60, p=800)
    path = certified_path(X, y, l1_ratio=0.05, n_lambdas=60, **options, **extra)
    assert int(re.search(rf"(\d+) penalties {Route.DUAL.value[0]}", path.plan)[1]) > 15, path.plan


@pytest.mark.parametrize(
    ("family", "extra"),
    [
        ("gaussian", {}),
        (
            "gaussian",
            {"l1_ratio": 0.5, "lower": -0.2, "weights": uneven_weights(4000), "unpenalized": [0, 1]},
        ),
        ("gaussian", {"intercept": False, "standardize": False}),
        ("mgaussian", {}),
        ("binomial", {}),
        ("multinomial", {}),
        ("grouped", {}),
        ("poisson", {}),
        ("cox", {"n_lambdas": 6, "lambda_min_ratio": 0.165}),
    ],
)
def test_sparse_sweeps_over_a_thousand_active_columns(family, extra):
    X, y, options = sparse_problem(family, 4000, 6000, 0.004)
    path = certified_path(X, y, **options | {"n_lambdas": 8, "lambda_min_ratio": 0.08} | extra)
    assert path.n_nonzero[-1] > 1000 and sweeps_for(family) in ran(path)


@each_storage
@pytest.mark.parametrize(
    ("n", "p"),
    [(200, 50), (60, 900), (900, 650), (620, 800)],
    ids=["tall", "wide", "large_tall", "large_wide"],
)
def test_ridge_equals_its_closed_form(storage, n, p):
    X, y, _ = problem(n=n, p=p)
    path = certified_path(storage(X), y, l1_ratio=0, n_lambdas=12)
    assert ran(path) in ([{Route.SPECTRUM}] if min(n, p) < 600 else [{Route.LANCZOS}, {Route.SPECTRUM}])
    assert_allclose(path.coefs, ridge_slopes(X, y, path.lambdas), atol=1e-5)
    assert path.lambda_max == np.inf


@pytest.mark.parametrize("family", ["gaussian", "mgaussian", "binomial"])
def test_ridge_on_a_large_sparse_matrix(family):
    X, y, options = sparse_problem(family, 1500, 6000, 0.004)
    route = Route.NEWTON_SWEEPS if family == "binomial" else Route.LANCZOS
    routed(X, y, route, l1_ratio=0, n_lambdas=8, weights=uneven_weights(1500), **options)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("extra", [{"unpenalized": [0, 1]}, {"lower": 0}], ids=["free", "bounded"])
def test_wide_ridge_with_free_or_bounded_columns(family, extra):
    X, y, options = problem(family, n=60, p=1200)
    bounded = {Route.SWEEPS} if family == "gaussian" else {Route.NEWTON_SWEEPS, Route.DUAL}
    path = certified_path(X, y, l1_ratio=0, n_lambdas=10, **options | extra)
    assert ran(path) == ({Route.COMPONENTS} if "unpenalized" in extra else bounded)


def test_ridge_at_one_penalty_needs_no_decomposition():
    X, y, _ = problem(n=200, p=50)
    assert_allclose(routed(X, y, Route.DIRECT, l1_ratio=0, lambdas=[0.5]).coefs, ridge_slopes(X, y, [0.5]))


@pytest.mark.parametrize(
    ("family", "storage"),
    [
        ("binomial", np.ascontiguousarray),
        ("binomial", sps.csr_array),
        ("poisson", np.asfortranarray),
        ("multinomial", np.ascontiguousarray),
        ("cox", np.ascontiguousarray),
    ],
)
def test_a_tall_likelihood_in_tiles_on_threads(family, storage):
    X, y, options = problem(family, n=32_000, p=25)
    weights = uneven_weights(len(y)) * (np.arange(len(y)) > 9000)  # a whole tile has no weight
    routed(storage(X), y, Route.NEWTON_FACTOR, n_lambdas=10, n_jobs=2, weights=weights, **options)


def peak_bytes(call):
    call()  # imports and compilation are not the fit's memory
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("family", "l1_ratio"), [("gaussian", 1), ("gaussian", 0), ("binomial", 0.5)])
def test_sparse_input_is_never_made_dense(family, l1_ratio):
    X, y, options = sparse_problem(family, 10_000, 20_000, 0.0002)
    options |= {"l1_ratio": l1_ratio, "n_lambdas": 3, "lambda_min_ratio": 0.6, "convention": "glmnet"}
    peak = peak_bytes(lambda: sp.cross_validate(X, y, folds=2, **options).path.predict(X))
    assert peak < 0.05 * 8 * np.prod(X.shape)


@pytest.mark.parametrize("shape", [(100_000, 100), (200, 50_000)], ids=["tall", "wide"])
def test_cross_validation_needs_less_than_half_the_memory_of_X(shape):
    rng = np.random.default_rng(0)
    X = rng.random(shape)
    y = 5 * X[:, 0] + rng.normal(size=len(X))
    assert peak_bytes(lambda: sp.cross_validate(X, y, folds=3, n_lambdas=20, n_jobs=2)) < X.nbytes / 2


def test_ridge_with_free_columns_and_a_few_more_columns_than_rows():
    """The free columns are gathered first, so the solver holds the columns out of order."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 400))
    y = X[:, :5].sum(axis=1) + rng.standard_normal(300)
    options = {"l1_ratio": 0, "unpenalized": [399, 200]}
    assert path_kkt(sp.fit_path(X, y, **options), X, y, **options).max() <= 1e-4


@pytest.mark.parametrize("storage", [np.asarray, sps.csc_array])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.05])
def test_a_large_factor_gives_the_closed_form_on_its_signs(storage, l1_ratio):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((200, 450)) * (rng.random((200, 450)) < 0.3)
    y = X[:, :30].sum(axis=1) + rng.standard_normal(200)
    path = routed(storage(X), y, Route.FACTOR, l1_ratio=l1_ratio, lambda_min_ratio=0.005)
    assert path.n_nonzero.max() > 130
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    for lam, slopes in zip(path.lambdas[1:], path.coefs.T[1:] * X.std(axis=0)):
        active = Z[:, slopes != 0]
        matrix = active.T @ active / 200 + lam * (1 - l1_ratio) * np.eye(active.shape[1])
        right = active.T @ y / 200 - lam * l1_ratio * np.sign(slopes[slopes != 0])
        assert_allclose(slopes[slopes != 0], np.linalg.solve(matrix, right), rtol=0, atol=1e-8)
        assert np.abs(Z.T @ (y - Z @ slopes) / 200)[slopes == 0].max() <= lam * l1_ratio * (1 + 1e-8)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", sp.families.NegativeBinomial(2.0)])
def test_a_small_glm_in_one_loop(family):
    rng = np.random.default_rng(0)
    X, offset = rng.standard_normal((300, 7)), rng.normal(0, 0.3, 300)
    counts = rng.poisson(np.exp(X[:, 0] / 2 + offset))
    y = {"binomial": counts > 0, "gamma": counts + 0.5}.get(family, counts)
    routed(X, y, Route.SMALL_GLM, family=family, offset=offset, weights=uneven_weights(300), l1_ratio=0.7)


def test_the_plan_counts_the_penalties_that_a_stopped_path_kept():
    X, y, _ = problem(n=60, p=400)
    path = sp.fit_path(X, y, max_features=5)
    assert f"Solved {len(path.lambdas)} penalties exactly" in path.plan and path.stop_reason == "max_features"


@pytest.mark.parametrize(("p", "is_stacked"), [(6, True), (110, False)])
def test_small_folds_are_solved_together(p, is_stacked):
    X, y, _ = problem(n=300, p=p)
    assert ("folds together" in sp.cross_validate(X, y).path.plan) == is_stacked


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_sweeps_with_the_coupling_of_risk_sets(ties):
    rng = np.random.default_rng(0)
    X = sps.csc_array(rng.random((500, 1500)) * (rng.random((500, 1500)) < 0.02))
    times = np.ceil(20 * rng.exponential(np.exp(-2 * X[:, :50].sum(axis=1))))
    y = np.column_stack([times, rng.random(500) < 0.7])
    path = certified_path(X, y, family="cox", ties=ties, n_lambdas=20, lambda_min_ratio=0.05)
    assert path.n_nonzero[-1] > 250 and Route.NEWTON_SWEEPS in ran(path)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox"])
@pytest.mark.parametrize(("n", "p"), [(1500, 70), (150, 600)])
def test_sparse_storage_of_a_full_matrix(family, n, p):
    X, y, options = problem(family, n=n, p=p)
    options |= {"n_lambdas": 12, "lambda_min_ratio": 0.03, "weights": uneven_weights(n)}
    routed(sps.csr_array(X), y, BY_FACTOR.get(family, Route.NEWTON_FACTOR), **options)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("family", ["gaussian", "mgaussian", "binomial", "multinomial", "grouped", "cox"])
def test_sweeps_on_far_more_selected_columns_than_rows(family, intercept):
    X, y, options = problem(family, n=60, p=2500)
    options |= {"l1_ratio": 0.002, "n_lambdas": 10, "weights": uneven_weights(60), "intercept": intercept}
    path = certified_path(X, y, **options)
    assert path.n_nonzero[-1] > 1000 and sweeps_for(family) in ran(path)


def test_sparse_least_squares_is_exact_up_to_500_columns_and_swept_beyond():
    X, y, options = sparse_problem("gaussian", 4000, 6000, 0.005)
    path = certified_path(X, y, n_lambdas=40, lambda_min_ratio=0.05, **options)
    is_few = path.n_nonzero <= 500
    assert path.n_nonzero[is_few].max() > 300 and path.kkt[is_few].max() < 1e-9
    assert ran(path) == {Route.FACTOR, Route.SWEEPS}


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
@pytest.mark.parametrize("storage", [np.asarray, sps.csr_array])
def test_ridge_at_one_penalty_needs_no_hessian_if_it_is_well_conditioned(storage, family):
    X, y, options = problem(family, n=500, p=300)
    X, options = storage(X * (np.abs(X) > 1.5)), {**options, "l1_ratio": 0, "weights": uneven_weights(500)}
    routed(X, y, Route.QUASI_NEWTON, lambdas=[10.0], **options)
    assert Route.QUASI_NEWTON not in ran(certified_path(X, y, lambdas=[1e-4], **options))


@pytest.mark.parametrize("storage", [np.asfortranarray, np.float32])
def test_wide_ridge_at_one_penalty_is_certified_despite_products_in_single_precision(storage):
    X, y, options = problem("binomial", n=200, p=1500)
    X[:, 0] += 500
    X[:, 1] += 1e6
    options = {**options, "l1_ratio": 0, "weights": uneven_weights(200)}
    routed(storage(X), y, Route.QUASI_NEWTON, lambdas=[20.0], **options)


def test_ridge_at_one_penalty_survives_values_beyond_single_precision():
    X, y, options = problem("poisson", n=500, p=300)
    X[:, 0] *= 1e60
    path = certified_path(X, y, lambdas=[10.0], **{**options, "l1_ratio": 0})
    assert Route.QUASI_NEWTON not in ran(path)


def test_tall_sparse_least_squares_ridge_at_one_penalty_works_on_the_columns():
    X, y, options = sparse_problem("gaussian", 3000, 1600, 0.01)
    routed(X, y, Route.QUASI_NEWTON, lambdas=[0.01], **{**options, "l1_ratio": 0})


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_an_extended_grid_goes_on_with_the_same_solver(family):
    X, y, options = problem(family, n=300, p=6)
    cv = sp.cross_validate(X, y, folds=3, n_lambdas=5, lambda_min_ratio=0.6, **options)
    assert len(cv.lambdas) > 5
    assert sum(map(int, re.findall(r"(\d+) penalt", cv.path.plan))) == len(cv.lambdas)
    whole = certified_path(X, y, lambdas=cv.lambdas, **options)
    assert cv.path.coefs == pytest.approx(whole.coefs, abs=1e-3)
