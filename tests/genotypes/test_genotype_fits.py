"""Fits on a PLINK file are those on its dosages, and their models find their variants in other files."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import oracle
import polars as pl
import pytest
from bed_files import dosages, filled, variants, write_bed
from numpy.testing import assert_allclose

import shrinkpath as sp

GRID = {"n_lambdas": 12, "lambda_min_ratio": 0.2}


def cohort(n=203, p=40):
    """A file with two covariates, its dosages, those covariates, and y."""
    values, rng = dosages(n, p), np.random.default_rng(1)
    values[:, 5], values[:, 6], values[::2, 7] = 1, np.nan, np.nan
    values[1::2, 7] = 2  # constant but for its gaps
    covariates = rng.normal([0, 1e6], size=(n, 2))
    y = filled(values)[:, :3] @ [1, -1, 1] + covariates[:, 0] + rng.normal(size=n)
    return sp.open_bed(write_bed("a.bed", values), covariates), values, covariates, y


def target(family, y):
    return {
        "binomial": y > np.median(y),
        "multinomial": np.digitize(y, np.quantile(y, [0.3, 0.6])),
        "cox": np.column_stack([np.exp(-y), np.arange(len(y)) % 4 > 0]),
    }.get(family, y)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox"])
@pytest.mark.parametrize("p", [40, 400])
def test_a_weighted_fit_on_shuffled_samples_is_certified(family, p):
    X, values, covariates, y = cohort(p=p)
    rng = np.random.default_rng(2)
    rows, weights = rng.integers(len(y), size=150), rng.integers(3, size=150) / 2
    y, dense = target(family, y)[rows], np.hstack([filled(values[rows], weights), covariates[rows]])
    path = sp.fit_path(X[rows], y, family=family, weights=weights, **GRID)
    factors = np.append(np.ones(p), [0, 0])
    assert (
        oracle.path_kkt(path, dense, y, family=family, weights=weights, penalty_factor=factors).max() <= 1e-4
    )
    assert path.n_nonzero[0] == 2
    assert not path.coefs[..., 5:8, :].any()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("rows", [slice(3, None), slice(None, None, -1), slice(1, None, 4)])
def test_a_working_set_that_is_read_in_place_is_certified(family, rows):
    X, values, covariates, y = cohort(4403, 300)
    y, dense = target(family, y)[rows], np.hstack([filled(values[rows]), covariates[rows]])
    path = sp.fit_path(X[rows], y, family=family, lambdas=np.geomspace(0.2, 0.002, 9))
    factors = np.append(np.ones(300), [0, 0])
    assert oracle.path_kkt(path, dense, y, family=family, penalty_factor=factors).max() <= 1e-4


@pytest.mark.parametrize("intercept", [True, False])
def test_a_gram_matrix_from_counts_gives_exact_solutions(intercept):
    _, values, covariates, y = cohort(2700, 2600)
    X, weights = sp.open_bed("a.bed", covariates[:, 0]), np.arange(len(y)) % 10 > 0
    options = {"weights": weights, "intercept": intercept}
    path = sp.fit_path(X, y, lambdas=np.geomspace(0.1, 0.026, 10), **options)
    dense, factors = np.column_stack([filled(values, weights), covariates[:, 0]]), np.append(np.ones(2600), 0)
    assert 300 < path.n_nonzero[-1] < 500
    assert oracle.path_kkt(path, dense, y, penalty_factor=factors, **options).max() < 1e-9


@pytest.mark.parametrize("p", [40, 400])
def test_tuning_agrees_with_the_dosages(p):
    X, values, covariates, y = cohort(p=p)
    dense = np.hstack([filled(values), covariates])
    ours = sp.compare(X, y, folds=3, **GRID)
    theirs = sp.compare(dense, y, folds=3, unpenalized=[p, p + 1], **GRID)
    for ratio, cv in ours.results.items():
        assert_allclose(cv.mean, theirs.results[ratio].mean, rtol=1e-4)
    assert_allclose(ours.winner.path.predict(X), theirs.winner.path.predict(dense), atol=1e-4)


def test_the_other_analyses_take_genotypes():
    X, _, _, y = cohort()
    assert {"rs0", "rs1", "rs2"} <= set(sp.stability_selection(X, y, pairs=5).selected)
    assert sp.nested_cv(X, y, outer_folds=2, folds=3, **GRID).mean < 0.7 * y.var()
    with pytest.raises(sp.InputError, match="do not apply to genotypes"):
        sp.fit_path(X, y, curves=True)
    values = dosages()
    values[:, 9] = 2 - values[:, 4]
    assert list(sp.stand_ins(sp.open_bed(write_bed("b.bed", values)))) == [("rs4", "rs9")]


def test_arguments_name_columns_of_the_table():
    X, values, _, y = cohort()
    batch = np.array(["a", "b", "c"])[np.arange(len(y)) % 3]
    table = pl.DataFrame({"IID": X.samples["IID"], "batch": batch, "y": np.append(np.nan, y[1:])})
    X = sp.open_bed("a.bed", table.reverse())
    with pytest.warns(sp.DataWarning, match="Left out 1 of 203 rows"):
        model = sp.fit(X, "y", 0.2)
    dense = np.column_stack([filled(values[1:]), batch[1:] == "b", batch[1:] == "c"])
    assert model.selected[-2:] == ["batch=b", "batch=c"]
    assert_allclose(model.coef, sp.fit(dense, y[1:], 0.2, unpenalized=[40, 41]).coef, atol=1e-10)
    assert model.evaluate(X[1:]) == pytest.approx(
        np.mean((model.intercept + dense @ model.coef - y[1:]) ** 2)
    )
    with pytest.raises(sp.InputError, match="needs the covariates 'batch'"):
        model.predict(sp.open_bed("a.bed"))


def test_the_file_is_not_unpacked():
    X, _, _, y = cohort(2000, 4000)
    sp.fit_path(X, y, **GRID)
    tracemalloc.start()
    sp.fit_path(X[::-1], y[::-1], **GRID)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 4000 * 2


@pytest.fixture
def saved():
    """A model that uses six variants, some with no ID or a shared one, and their lines of the .bim."""
    listed = [*variants(2), ("X", ".", 5, "C", "T"), ("2", "dup", 7, "A", "G"), ("2", "dup", 9, "A", "G")]
    listed.append(("2", "dup", 9, "T", "G"))
    values = dosages(p=6)
    sp.fit(sp.open_bed(write_bed("a.bed", values, listed)), filled(values) @ np.arange(1, 7), 0.01).save(
        "m.json"
    )
    return sp.load("m.json"), listed, np.nanmean(values, axis=0)


def test_variants_are_found_in_any_order_and_with_either_allele_counted(saved):
    model, listed, means = saved
    new = dosages(9, 6, seed=3, missing=0.3)
    expected = model.intercept + np.where(np.isnan(new), means, new) @ model.coef
    assert_allclose(
        model.predict(pl.DataFrame(np.where(np.isnan(new), means, new), list(model.feature_names))), expected
    )
    new[:, 1] = 2 - new[:, 1]
    new[:, 3] = 2 - new[:, 3]
    listed[1:4] = ("1", "rs1", 999, "g", "a"), ("chr23", "rs77", 5, "C", "T"), ("2", "dup", 7, "G", "A")
    other = write_bed(
        "b.bed", np.column_stack([new[:, ::-1], new[:, 0]]), [*listed[::-1], ("9", ".", 1, "A", "G")]
    )
    assert_allclose(model.predict(sp.open_bed(other)), expected)


def test_an_allele_that_no_sample_has_may_be_unknown(saved):
    model, listed, _ = saved
    new = dosages(9, 6, missing=0)
    new[:, 0], listed[0] = 0, ("1", "rs0", 100, "0", "A")
    found = model.predict(sp.open_bed(write_bed("b.bed", new, listed)))
    assert_allclose(found, model.intercept + new @ model.coef + 2 * model.coef[0])


def test_lacking_variants_are_named_and_count_as_their_means(saved):
    model, listed, means = saved
    new, listed[0] = dosages(9, 6, missing=0), ("1", "rs0", 100, "T", "C")
    X = sp.open_bed(write_bed("b.bed", new, listed))
    with pytest.warns(
        sp.DataWarning, match=r"lacks 2 of the 6 .* listed: 'dup:A:G'\. .* other strand: 'rs0'"
    ):
        found = model.predict(X[:, [0, 1, 2, 4, 5]])
    new[:, [0, 3]] = means[[0, 3]]
    assert_allclose(found, model.intercept + new @ model.coef)
    with pytest.raises(sp.InputError, match="lacks 4 of the 6"):
        model.predict(X[:, :3])


@pytest.mark.parametrize(("field", "values"), [("mean", [3.0] * 6), ("name", ["a"] * 6), ("other", ["A"])])
def test_damaged_variants_in_a_saved_model_are_refused(saved, field, values):
    content = json.loads(Path("m.json").read_text()) | {"checksum": None}
    content["encoding"]["variants"][field] = values
    Path("m.json").write_text(json.dumps(content))
    with pytest.raises(sp.InputError, match="damaged"):
        sp.load("m.json")


@pytest.mark.parametrize("names", [None, [f"rs{j}" for j in range(6)]])
def test_a_model_that_knows_no_alleles_refuses_genotypes(saved, names):
    model = sp.fit(dosages(p=6, missing=0), np.arange(61), 0.1, names=names)
    with pytest.raises(sp.InputTypeError, match=r"not fitted on a \.bed"):
        model.predict(sp.open_bed("a.bed"))


def test_contributions_are_those_of_the_dosages_and_covariates():
    X, values, covariates, y = cohort()
    model = sp.fit(X, y, 0.1)
    parts, columns = model.contributions(X), np.column_stack([filled(values), covariates])
    for j in (0, values.shape[1]):
        expected = model.coef[j] * (columns[:, j] - columns[:, j].mean())
        assert_allclose(parts[model.feature_names[j]], expected, atol=1e-9)
    assert_allclose(parts.sum_horizontal(), model.predict(X), atol=1e-6)
