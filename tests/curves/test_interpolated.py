"""A large design of curves and pairs is never written out, and gives the fits of one that is."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import shrinkpath as sp
from shrinkpath.engine.design import local
from shrinkpath.path.options import Options
from shrinkpath.path.problem import prepare_in_memory

PAIRS = [("bent", "kind"), ("bent", "count"), ("day (weekday)", "kind")]


@pytest.fixture
def interpolating(monkeypatch):
    def start():
        monkeypatch.setattr(local, "_LEAST_CELLS", 0)
        monkeypatch.setattr(local, "_LEAST_SAVING", 0)
        monkeypatch.setattr(local, "_TILE_ROWS", 1000)

    return start


def table(n=2400):
    rng = np.random.default_rng(0)
    bent, count, kind = rng.uniform(-2, 2, n), rng.poisson(2, n), rng.choice(["a", "b", "c"], n)
    days = [date(2020, 1, 1) + timedelta(day) for day in rng.integers(60, size=n).tolist()]
    columns = {"bent": np.where(rng.random(n) < 0.05, np.nan, bent), "count": 10**6 + count, "kind": kind}
    return pl.DataFrame(columns | {"day": days}), np.abs(bent) + bent * (kind == "a") - 1, rng


@pytest.mark.filterwarnings("ignore::shrinkpath.DataWarning")
@pytest.mark.parametrize("family", ["poisson", "multinomial", "huber"])
def test_tuning_is_the_same_either_way(family, interpolating):
    frame, eta, rng = table()
    y = rng.poisson(np.exp(eta)).clip(max=2 if family == "multinomial" else None)
    options = {
        "family": family,
        "curves": True,
        "interactions": PAIRS,
        "weights": rng.integers(3, size=len(y)),
    }
    dense = sp.cross_validate(frame, y, lambdas=[0.1, 0.02], folds=2, tol=1e-6, **options)
    interpolating()
    assert type(prepare_in_memory(frame, y, Options.checked(options)).sample.design) is local.LocalDesign
    found = sp.cross_validate(frame, y, lambdas=[0.1, 0.02], folds=2, tol=1e-6, **options)
    assert found.converged.all() and found.fold_scores == pytest.approx(dense.fold_scores, rel=1e-5)
    assert found.at("min").predict(frame) == pytest.approx(dense.at("min").predict(frame), abs=1e-4)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_values_and_moments_are_those_of_the_encoding(store, interpolating):
    interpolating()
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 3)) * (rng.random((300, 3)) < 0.6)
    options = Options.checked({"family": "binomial", "curves": [0, 1], "interactions": [(0, 2)]})
    problem = prepare_in_memory(store(X), rng.random(300) < 0.5, options)
    design, expected = problem.sample.design, problem.encoding.expanded(X)
    assert type(design) is local.LocalDesign and design.values() == pytest.approx(expected)
    is_kept = X[:, 0] > 0  # on these rows the first ramps are constant
    means, variances = design.column_moments(is_kept / is_kept.sum())
    assert means == pytest.approx(expected[is_kept].mean(axis=0))
    assert variances == pytest.approx(expected[is_kept].var(axis=0))
    assert (variances == 0).tolist() == (np.ptp(expected[is_kept], axis=0) == 0).tolist()
