"""`shrinkpath compile`: fill the cache of machine code, by small fits that between them use every kernel."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sps

import shrinkpath as sp
from shrinkpath.engine.design.dense_matrix import read_only
from shrinkpath.errors import InputError
from shrinkpath.jit import cache
from shrinkpath.jit.policy import compiling_always
from shrinkpath.packed import DOSAGES, PackedMatrix


def run(args: Namespace) -> None:
    if (folder := cache.writable_folder()) is None:
        raise InputError("No cache folder can be written to. Name one in NUMBA_CACHE_DIR.", kind="no cache")
    with compiling_always(), warnings.catch_warnings(action="ignore"):
        for X, y, options in _problems():
            sp.cross_validate(X, y, folds=2, n_lambdas=8, lambda_min_ratio=0.1, **options)
            sp.stand_ins(X[:, :9])
        for X, y, lambdas, options in _large_problems():
            options.setdefault("tol", 0.1)
            sp.fit_path(X, y, lambdas=lambdas, **options)
    print(f"The solver is compiled, in {folder}.")


def _large_problems() -> Iterator[tuple[Any, Any, list[float], dict[str, Any]]]:
    """Many classes or responses, more active columns than are factored, a tall table, curves, and genotypes."""
    X = np.random.default_rng(0).normal(size=(1700, 4100))
    yield X[:, :40], np.arange(len(X)) % 40, [1.0], {"family": "multinomial", "l1_ratio": 0}
    yield X[:40, :400], X[:40, :10], [0.1], {"family": "mgaussian"}
    for dtype in float, np.float32:
        yield X.astype(dtype), X[:, 0], [20.0, 10.0], {"l1_ratio": 0.0001}
    levels = np.arange(60_000) % 8
    yield sps.csc_array(np.eye(8)[levels]), levels, [0.1], {"family": "poisson"}
    X = np.random.default_rng(0).normal(size=(12_000, 4))
    curves = {"family": "poisson", "curves": True, "interactions": [(0, 1), (0, 2), (1, 2)], "tol": 1e-4}
    yield X, (X[:, 0] * X[:, 1]) ** 2, [0.01], curves
    for X, y, options in _genotypes():
        yield X, y, list(np.geomspace(0.1, 0.02, 8)), options


def _genotypes() -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """Some of a file's samples, with equal and with unequal weights."""
    rng, n_variants = np.random.default_rng(0), 2600
    codes, y = read_only(rng.integers(256, size=(n_variants, 650), dtype=np.uint8)), rng.normal(size=2500)
    levels = np.tile(np.nan_to_num(DOSAGES), (n_variants, 1))
    X = PackedMatrix(codes, rng.permutation(len(y)), np.arange(n_variants), levels, np.empty((len(y), 0)))
    yield X, y, {}
    yield X, y > 0, {"family": "binomial", "weights": rng.random(len(y))}


def _problems() -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    rng = np.random.default_rng(0)
    yield rng.normal(size=(100, 9)), rng.normal(size=100), {"family": "quantile"}
    yield rng.normal(size=(100, 9)), rng.random(100) < 0.5, {"family": "probit"}
    for n_rows, n_columns in (100, 8), (24_000, 50), (100, 4000):
        X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.2)
        y = X[:, :5].sum(axis=1) + rng.normal(size=n_rows)
        mix = {"l1_ratio": 0.01 if n_columns > n_rows else 1}  # selects too many columns to factor
        layouts: list[Any] = [X, np.asfortranarray(X)]
        for stored in [*layouts, *(each.astype(np.float32) for each in layouts), sps.csc_array(X)]:
            yield stored, y, {}
            yield stored, np.column_stack([y, y**2]), {"family": "mgaussian"}
            yield stored, y > 0, {"family": "binomial", **mix}
            yield stored, np.digitize(y, [-0.5, 0.5]), {"family": "multinomial"}
            if n_rows == 100 and stored is not layouts[1] and stored.dtype == float:
                yield stored, y, {"penalty": "mcp"}
                yield stored, y > 0, {"family": "binomial", "column_groups": np.arange(n_columns) // 4}
                yield stored, y, {"column_groups": np.arange(n_columns) // 4, "within": 0.5}
            yield stored, np.column_stack([np.exp(-y), X[:, 6] < 1]), {"family": "cox", "metric": "C"}
