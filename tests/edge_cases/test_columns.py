"""Awkward columns, and the many ways to store one matrix."""

import numpy as np
import pytest
import scipy.sparse as sps
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    GRID,
    TIGHT,
    assert_same_path,
    certified_path,
    each_family,
    each_storage,
    problem,
    sparse_problem,
    uneven_weights,
)
from sklearn.linear_model import Lasso

import shrinkpath as sp

each_width = pytest.mark.parametrize("p", [6, 150], ids=["tall", "wide"])


@each_family
@each_storage
@each_width
@pytest.mark.parametrize(
    "extra", [{}, {"l1_ratio": 0}, {"standardize": False}], ids=["lasso", "ridge", "unscaled"]
)
def test_a_constant_column_gets_exactly_zero(family, storage, p, extra):
    X, y, options = problem(family, p=p)
    options |= extra | {"weights": uneven_weights(120), "lambdas": [0.5, 0.15], "tol": TIGHT}
    path = sp.fit_path(storage(np.insert(X, 2, 0.1, axis=1)), y, **options)
    assert not path.coefs[..., 2, :].any()
    assert_allclose(np.delete(path.coefs, 2, axis=-2), sp.fit_path(X, y, **options).coefs, atol=1e-6)


@each_family
@each_storage
def test_a_column_that_varies_only_in_rows_of_no_weight_is_constant(family, storage):
    X, y, options = problem(family)
    X[10:, 4] = 0.1
    weights = uneven_weights(120) * (np.arange(120) >= 10)
    path = certified_path(storage(X), y, weights=weights, lambdas=[0.1, 0], unpenalized=[4], **options)
    assert not path.coefs[..., 4, :].any()


@each_storage
def test_only_constant_columns(storage):
    _, y, _ = problem()
    cv = sp.cross_validate(storage(np.full((120, 2), 0.1)), y)
    assert not cv.path.coefs.any()
    assert_allclose(cv.path.intercepts, y.mean())
    assert np.isfinite(cv.lambdas).all()


@each_family
@each_storage
@each_width
def test_a_timestamp_column_gives_the_slopes_of_the_centred_one(family, storage, p):
    X, y, options = problem(family, p=p)
    X[:, 0] = np.round(X[:, 0])
    options |= {"weights": uneven_weights(120), "lambdas": [0.2, 0.08], "tol": TIGHT}
    path = certified_path(storage(X + 1.7e9 * (np.arange(p) == 0)), y, **options)
    assert path.coefs[..., 0, :].any()
    assert_allclose(path.coefs, sp.fit_path(X, y, **options).coefs, atol=1e-6)


@each_storage
@each_width
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_a_timestamp_column_and_a_large_response_under_cross_validation(storage, p, l1_ratio):
    X, y, _ = problem(p=p)
    X, y, options = np.round(X), np.round(8 * y), {"l1_ratio": l1_ratio, "n_lambdas": 10, "folds": 3}
    far = sp.cross_validate(storage(X + 1.7e9 * (np.arange(p) == 0)), y + 1e9, **options)
    near = sp.cross_validate(X, y, **options)
    assert_allclose(far.path.coefs, near.path.coefs, atol=1e-6)
    assert_allclose(far.fold_scores, near.fold_scores, rtol=1e-5)


@each_family
@each_storage
def test_one_column(family, storage):
    X, y, options = problem(family, p=1)
    path = certified_path(storage(X), y, n_lambdas=5, **options)
    assert path.coefs.shape[-2:] == (1, 5)
    assert path.predict(storage(X[:1])).shape == (1, *path.intercepts.shape)
    assert path.at(index=4).predict(storage(X[:1])).shape == (1, *path.intercepts.shape[:-1])


@each_storage
@pytest.mark.parametrize("n", [2, 50])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_one_column_has_a_closed_form(storage, n, l1_ratio):
    x = np.arange(n, dtype=float)
    y = np.cos(x) - x
    path = sp.fit_path(storage(x[:, None]), y, l1_ratio=l1_ratio)
    pull = np.cov(x, y, ddof=0)[0, 1] / x.std()
    shrunk = np.sign(pull) * np.maximum(abs(pull) - l1_ratio * path.lambdas, 0)
    slopes = shrunk / (1 + (1 - l1_ratio) * path.lambdas) / x.std()
    assert_allclose(path.coefs[0], slopes, atol=1e-12)
    assert_allclose(path.intercepts, y.mean() - slopes * x.mean(), atol=1e-10)


@each_family
@each_storage
def test_copies_of_a_column_change_no_fitted_value_of_the_lasso(family, storage):
    X, y, options = problem(family)
    copied = np.column_stack([X, X[:, 0], -3 * X[:, 0], 0.1 * X[:, 1] + 5])
    options |= {"lambdas": GRID, "tol": TIGHT}
    path = certified_path(storage(copied), y, **options)
    eta, expected = path.predict(copied, "link"), sp.fit_path(X, y, **options).predict(X, "link")
    assert_allclose(eta - eta[0], expected - expected[0], atol=1e-5)  # Cox fixes no level
    assert ((path.coefs[..., [0, 6, 7], :] != 0).sum(axis=-2) <= 1).all()


@each_family
@each_storage
def test_copies_of_a_column_share_equally_under_a_ridge_part(family, storage):
    X, y, options = problem(family)
    copied = np.column_stack([X, X[:, 0], -3 * X[:, 0]])
    coefs = certified_path(storage(copied), y, l1_ratio=0.5, lambdas=GRID, tol=TIGHT, **options).coefs
    assert coefs[..., 0, :].any()
    assert_allclose(coefs[..., 6, :], coefs[..., 0, :], atol=1e-6)
    assert_allclose(-3 * coefs[..., 7, :], coefs[..., 0, :], atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_copies_among_many_sparse_columns_are_not_both_selected(family):
    X, y, options = sparse_problem(family, 4000, 6000, 0.004)
    copied = sps.hstack([X, 0.7 * X[:, :500]])
    selected = certified_path(copied, y, n_lambdas=8, lambda_min_ratio=0.08, **options).coefs != 0
    assert not (selected[:500] & selected[6000:]).any()


def assert_selections_independent(X, path):
    for slopes in path.coefs.T:
        columns = np.column_stack([np.ones(len(X)), X[:, slopes != 0]])
        assert np.linalg.matrix_rank(columns) == columns.shape[1]


@each_storage
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_a_full_set_of_dummies(storage, family):
    X, y, options = problem(family)
    X = np.hstack([X[:, 1:], np.digitize(X[:, :1], [-0.5, 0.2, 1]) == np.arange(4)])
    assert_selections_independent(X, certified_path(storage(X), y, **options))


@each_storage
@pytest.mark.parametrize("rank", [30, 8])
def test_far_more_columns_than_rows_at_a_tiny_penalty(storage, rank):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, rank)) @ rng.normal(size=(rank, 2000)), rng.normal(size=30)
    assert_selections_independent(X, certified_path(storage(X), y, lambdas=[1e-2, 1e-5, 1e-9, 0]))


@each_storage
def test_unscaled_columns_of_very_different_sizes(storage):
    X, y, _ = problem(p=2)
    X = X * [1e7, 1e-2]
    model = sp.fit(storage(X), y, 1e-4, standardize=False)
    centred = X - X.mean(0)
    exact = np.linalg.solve(centred.T @ centred, centred.T @ y - 120 * 1e-4 * np.array([1, -1]))
    assert_array_equal(np.sign(exact), [1, -1])
    assert_allclose(model.coef, exact, rtol=1e-9)


@each_storage
def test_tiny_penalty_factors_only_rescale_the_penalty(storage):
    X, y, _ = problem()
    model = sp.fit(storage(X), y, 0.1 / 1e-5, penalty_factor=np.full(6, 1e-5))
    assert_allclose(model.coef * X.std(0), Lasso(0.1, tol=1e-14).fit(X / X.std(0), y).coef_, atol=1e-9)


def with_wide_indices(X):
    matrix = sps.csc_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def untidy(kind):
    """Every cell twice, as two halves, in descending order and with its zeros."""

    def store(X):
        lines = X if kind is sps.csr_array else X.T
        count, length = lines.shape
        indices = np.tile(np.arange(length)[::-1], 2 * count)
        return kind(
            (np.tile(lines[:, ::-1] / 2, 2).ravel(), indices, np.arange(count + 1) * 2 * length), X.shape
        )

    return store


SPARSE_FORMS = {
    **{kind.__name__: kind for kind in (sps.csr_array, sps.csc_matrix, sps.coo_array, sps.lil_matrix)},
    "wide_indices": with_wide_indices,
    "untidy_csr": untidy(sps.csr_array),
    "untidy_csc": untidy(sps.csc_array),
    "untidy_coo": lambda X: untidy(sps.csr_array)(X).tocoo(),
    "float32": lambda X: sps.csc_array(X.astype(np.float32)),
    "int8": lambda X: sps.csr_array(X.astype(np.int8)),
}
DENSE_FORMS = {
    "float32": lambda X, _: X.astype(np.float32),
    "int8": lambda X, _: X.astype(np.int8),
    "big_endian": lambda X, _: X.astype(">f8"),
    "column_major": lambda X, _: np.asfortranarray(X),
    "read_only": lambda X, _: np.broadcast_to(X, X.shape),
    "strided": lambda X, _: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X, _: X[::-1, ::-1].copy()[::-1, ::-1],
    "memory_mapped": lambda X, file: np.save(file, X) or np.load(file, mmap_mode="r"),
    "lists": lambda X, _: X.tolist(),
}
each_route = pytest.mark.parametrize(("family", "p"), [("gaussian", 6), ("gaussian", 150), ("binomial", 6)])


@each_route
@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_every_sparse_form_gives_the_dense_result_and_is_left_alone(family, p, form):
    X, y, options = problem(family, p=p)
    X, options = np.round(4 * X), options | {"n_lambdas": 8, "tol": TIGHT}
    matrix, copy = SPARSE_FORMS[form](X), SPARSE_FORMS[form](X)
    path = sp.fit_path(matrix, y, **options)
    assert_same_path(path, sp.fit_path(X, y, **options))
    assert_allclose(path.predict(matrix), path.predict(X))
    for name in {"data", "indices", "indptr"} & set(vars(matrix)):
        assert_array_equal(getattr(matrix, name), getattr(copy, name), strict=True)


@each_route
@pytest.mark.parametrize("form", DENSE_FORMS)
def test_every_dense_form_gives_the_float64_result_and_is_left_alone(family, p, form, tmp_path):
    X, y, options = problem(family, p=p)
    X, options = np.round(4 * X), options | {"n_lambdas": 8, "tol": TIGHT}
    stored = DENSE_FORMS[form](X.copy(), tmp_path / "X.npy")
    assert_same_path(sp.fit_path(stored, y, **options), sp.fit_path(X, y, **options))
    assert_array_equal(stored, X)


@pytest.mark.parametrize(("n", "p"), [(120, 150), (400, 300)])
def test_the_ridge_grid_does_not_depend_on_storage(n, p):
    X, y, _ = problem(n=n, p=p)
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    dense, sparse = (sp.fit_path(stored, y, l1_ratio=0, n_lambdas=5) for stored in (X, sps.csc_array(X)))
    assert_allclose(sparse.lambdas, dense.lambdas, rtol=1e-6)


@each_storage
def test_boolean_columns(storage):
    X, y, _ = problem()
    assert_same_path(sp.fit_path(storage(X > 0), y), sp.fit_path((X > 0).astype(float), y))


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sps.csc_array])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_tiny_values_are_refused_even_where_their_mean_is_exactly_zero(storage, family):
    X = np.column_stack([np.zeros(16), np.arange(16), np.tile([2.0**-600, -(2.0**-600)], 8)])
    with pytest.raises(sp.InputError, match=r"Column 2 .* below 1e-150"):
        sp.fit(storage(X), 1.0 + (X[:, 2] > 0), 0.01, family=family)
