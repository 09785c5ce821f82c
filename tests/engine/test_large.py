"""The routes for large problems, with the sizes from which the plan takes them lowered."""

import re
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import TIGHT, certified_path, classes, problem, uneven_weights
from sklearn.linear_model import LogisticRegression

import shrinkpath as sp
from shrinkpath.engine import joint_sweeps, path, plan
from shrinkpath.engine.design import dense, dense_gram, dense_matrix
from shrinkpath.engine.plan import Route
from shrinkpath.packed.arrays import packed_dosages
from shrinkpath.runtime import parallel_map

OPTIONS = {
    "lasso": {},
    "elastic net": {"l1_ratio": 0.4},
    "bounds": {"lower": -0.1, "upper": 0.2},
    "free columns": {"unpenalized": [0, 4]},
    "no intercept": {"intercept": False, "standardize": False},
}


def many_classes(n, p, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return X, classes(X @ rng.normal(size=(p, n_classes)) * 1.5 / p**0.5, rng)


@pytest.mark.parametrize("n_classes", [5, 6])
@pytest.mark.parametrize("options", [*OPTIONS.values(), {"l1_ratio": 0}], ids=[*OPTIONS, "ridge"])
def test_blocks_by_class_give_the_whole_hessians_answer(monkeypatch, options, n_classes):
    X, y = many_classes(400, 20, n_classes)
    weights = uneven_weights(len(y)) * (np.arange(len(y)) % 7 > 0)
    options = options | {
        "family": "multinomial",
        "lambdas": [0.03, 0.01, 0.001],
        "weights": weights,
        "tol": 1e-6,
    }
    whole = certified_path(X, y, **options)
    monkeypatch.setattr(plan, "_WHOLE_CLASSES", 10)
    split = certified_path(X, y, **options)
    assert Route.CLASS_BLOCKS.value[0] in split.plan and Route.CLASS_BLOCKS.value[0] not in whole.plan
    assert_allclose(split.predict(X), whole.predict(X), atol=1e-5)


@pytest.mark.parametrize("n_threads", [2, 7])
@pytest.mark.parametrize("n_lambdas", [2, 5, 70])
def test_runs_of_penalties_give_one_threads_path(monkeypatch, n_threads, n_lambdas):
    X, y = many_classes(300, 12, 5)
    options = {"family": "multinomial", "lambdas": 0.02 * 0.95 ** np.arange(n_lambdas), "tol": 1e-6}
    monkeypatch.setattr(plan, "_WHOLE_CLASSES", 10)
    alone = certified_path(X, y, **options)
    monkeypatch.setattr(path, "n_workers", lambda: n_threads)
    monkeypatch.setattr(path, "parallel_map", partial(parallel_map, workers=n_threads))
    assert_allclose(certified_path(X, y, **options).predict(X), alone.predict(X), atol=1e-5)


def test_many_classes_need_no_hessian_of_all_coefficients():
    X, y = many_classes(1500, 100, 60)
    sp.fit(X[:, :30], y, 0.1, family="multinomial", l1_ratio=0)  # compiling allocates too
    tracemalloc.start()
    model = sp.fit(X, y, 0.01, family="multinomial", l1_ratio=0, standardize=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * (101 * 60) ** 2 / 6
    theirs = LogisticRegression(C=1 / (0.01 * len(y)), tol=1e-9, max_iter=1000).fit(X, y)
    assert_allclose(model.coef, theirs.coef_, atol=1e-4)


def sweep_early(monkeypatch):
    for name in "_LARGE_SQUARES_RANK", "_LARGE_GLM_RANK", "PAST_EXACT", "_JOINT_GLM":
        monkeypatch.setattr(plan, name, 15)
    monkeypatch.setattr(plan, "_SMALL_GLM_COLUMNS", 0)
    monkeypatch.setattr(path, "ALWAYS_EXACT", 5)


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_joint_sweeps_give_the_factors_answer(monkeypatch, options):
    X, y, _ = problem(n=120, p=700)
    options = options | {"weights": uneven_weights(len(y)), "n_lambdas": 40, "tol": TIGHT}
    factored = certified_path(X, y, **options)
    sweep_early(monkeypatch)
    swept = certified_path(X, y, **options)
    assert Route.JOINT_SWEEPS.value[0] in swept.plan and Route.JOINT_SWEEPS.value[0] not in factored.plan
    assert_allclose(swept.predict(X), factored.predict(X), atol=1e-5)


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_joint_sweeps_serve_newton_steps(monkeypatch, family):
    X, y, options = problem(family, n=600, p=90)
    factored = certified_path(X, y, **options, n_lambdas=30, tol=1e-7)
    sweep_early(monkeypatch)
    swept = certified_path(X, y, **options, n_lambdas=30, tol=1e-7)
    assert Route.JOINT_SWEEPS.value[0] in swept.plan
    assert_allclose(swept.coefs, factored.coefs, atol=1e-5)


def test_joint_sweeps_do_not_depend_on_the_threads(monkeypatch):
    sweep_early(monkeypatch)
    monkeypatch.setattr(joint_sweeps, "_ROWS_FOR_A_THREAD", 1)
    X, y, _ = problem(n=400, p=200)
    alone = certified_path(X, y, n_jobs=1)
    monkeypatch.setattr(joint_sweeps, "n_workers", lambda: 5)
    monkeypatch.setattr(joint_sweeps, "parallel_map", partial(parallel_map, workers=5))
    assert_allclose(certified_path(X, y, n_jobs=1).coefs, alone.coefs, atol=1e-6)


def test_joint_sweeps_go_on_from_the_floor_that_rounding_sets(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(450, 400))
    for j in range(1, 400):
        X[:, j] = 0.7 * X[:, j - 1] + 0.7 * X[:, j]
    y = X[:, :10].sum(axis=1) + 3 * rng.normal(size=450)
    sweep_early(monkeypatch)
    found = certified_path(X, y, lambda_min_ratio=1e-4, tol=1e-6)
    assert int(re.search(rf"(\d+) penalties {Route.JOINT_SWEEPS.value[0]}", found.plan)[1]) > 60


def test_the_factor_takes_over_where_joint_sweeps_crawl(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1)) + 0.02 * rng.normal(size=(300, 200))
    y = X @ rng.normal(size=200) + 0.1 * rng.normal(size=300)
    sweep_early(monkeypatch)
    monkeypatch.setattr(plan, "_JOINT_PATIENCE", 20)
    assert certified_path(X, y, lambda_min_ratio=1e-6).kkt[-1] < 1e-8


def test_few_selected_columns_stay_exact(monkeypatch):
    X, y, _ = problem(n=120, p=700)
    sweep_early(monkeypatch)
    monkeypatch.setattr(path, "ALWAYS_EXACT", 500)
    assert certified_path(X, y).kkt.max() < 1e-10


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("copied_bytes", [0, 2**25])
def test_a_working_set_read_in_place_gives_a_copys_answer(monkeypatch, order, family, copied_bytes):
    X, y, options = problem(family, n=500, p=700)
    X = np.array(X + 1e6 * (np.arange(700) % 50 == 0), order=order)
    options = options | {
        "weights": uneven_weights(500),
        "n_lambdas": 12,
        "lambda_min_ratio": 0.05,
        "tol": 1e-7,
    }
    copied = certified_path(X, y, **options)
    monkeypatch.setattr(dense, "_SMALL_COPY", 0)
    monkeypatch.setattr(dense_gram, "_KEPT_CELLS", 0)
    monkeypatch.setattr(dense_matrix, "_COPIED_BYTES", copied_bytes)
    assert_allclose(certified_path(X, y, **options).coefs, copied.coefs, atol=1e-5)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "last_value"), [(np.int8, 2), (bool, 1), (np.uint8, 3), (np.int8, -1)])
def test_counting_bits_gives_the_answer_of_floats(monkeypatch, order, dtype, last_value):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, rng.uniform(0.05, 0.5, 400), (203, 400)).astype(dtype, order=order)
    X[-1, -1] = last_value
    y, weights = X[:, -8:] @ rng.normal(size=8) + rng.normal(size=len(X)), np.arange(len(X)) % 9 > 0
    expected = certified_path(X.astype(float), y, weights=weights, n_lambdas=15)
    packed = []
    monkeypatch.setattr(dense, "packed_dosages", lambda X: packed.append(packed_dosages(X)) or packed[-1])
    monkeypatch.setattr(dense, "_SECONDS_TO_PACK", 0)
    monkeypatch.setattr(dense_gram, "_KEPT_CELLS", 0)
    assert_allclose(sp.fit_path(X, y, weights=weights, n_lambdas=15).coefs, expected.coefs, atol=1e-9)
    assert [matrix is not None for matrix in packed] == [last_value in (1, 2)]
