"""Hessians of many classes and of sparse columns, against the matrix written out by NumPy."""

import numpy as np
import pytest
import scipy.sparse as sps
from numpy.testing import assert_allclose
from scipy.special import softmax

from shrinkpath.engine.design import Scaling, class_hessian, make_design, sparse_columns
from shrinkpath.engine.design.class_hessian import ClassHessian, padded
from shrinkpath.families import Curvature
from shrinkpath.runtime import parallel_map


def curvature_and_matrix(columns, slots, classes, K, rng):
    n = len(columns)
    weights = rng.random(n) * (np.arange(n) % 5 > 0) / n
    shares = softmax(rng.normal(size=(max(K, 2), n)), axis=0)[:K]
    curvature = Curvature(weights * shares, np.sqrt(weights) * shares if K > 1 else None)
    Z = columns[:, slots]
    matrix = (Z * curvature.diagonal[classes].T).T @ Z * (classes[:, None] == classes)
    if K > 1:
        matrix -= (Z * curvature.shares[classes].T).T @ (Z * curvature.shares[classes].T)
    return curvature, matrix


def use_threads(monkeypatch, module, threshold, count):
    monkeypatch.setattr(module, threshold, 0)
    monkeypatch.setattr(module, "n_workers", lambda: count)
    monkeypatch.setattr(module, "parallel_map", lambda *given: parallel_map(*given[:2], workers=count))


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-5), (float, 1e-13)])
@pytest.mark.parametrize(
    ("n", "p", "K"), [(7, 1, 3), (200, 16, 8), (130, 33, 10), (300, 47, 21), (90, 64, 32)]
)
def test_many_classes_multiply_as_their_matrix_does(monkeypatch, n, p, K, dtype, error):
    use_threads(monkeypatch, class_hessian, "_THREADED_WORK", 3)
    rng = np.random.default_rng(0)
    columns, places = rng.normal(size=(n, p)), np.arange(p * K)
    slots, classes = np.divmod(places[(places < K) | (rng.random(p * K) < 0.7)], K)
    curvature, matrix = curvature_and_matrix(columns, slots, classes, K, rng)
    direction = rng.normal(size=len(slots))
    product = ClassHessian(padded(columns.astype(dtype)), slots, classes, curvature).times(direction)
    assert_allclose(product, matrix @ direction, atol=error * np.abs(matrix @ direction).max())


@pytest.mark.parametrize("K", [1, 3])
@pytest.mark.parametrize("n_threads", [1, 5])
def test_a_sparse_hessian_is_centred_on_any_number_of_threads(monkeypatch, K, n_threads):
    use_threads(monkeypatch, sparse_columns, "_THREADED_CELLS", n_threads)
    rng, n, p = np.random.default_rng(1), 300, 70
    X = rng.normal(1, size=(n, p)) * (rng.random((n, p)) < 0.1)
    scaling = Scaling.from_moments(X.mean(axis=0), X.var(axis=0), center=True)
    slots, classes = np.divmod(np.arange((1 + p) * K), K)
    unit = np.column_stack([np.ones(n), (X - X.mean(axis=0)) / X.std(axis=0)])
    curvature, matrix = curvature_and_matrix(unit, slots, classes, K, rng)
    columns = make_design(sps.csc_array(X)).gather(scaling, np.arange(p))
    assert_allclose(columns.gram(slots, classes, curvature, False), matrix, atol=1e-13)
