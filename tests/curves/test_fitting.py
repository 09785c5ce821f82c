"""Curves and pairs against known truths, and against features that are rebuilt from the model file alone."""

import json
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.isotonic import IsotonicRegression

import shrinkpath as sp
from shrinkpath.path import curves, pair_search

QUICK = {"folds": 4, "n_lambdas": 25}


def table(n=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(rng.uniform(-2, 2, (n, 4)), ["bent", "straight", "partner", "noise"])
    frame = frame.with_columns(kind=pl.Series(rng.choice(["a", "b", "c"], n)))
    truth = pl.col("bent").abs() + pl.col("straight") + (pl.col("kind") == "b") * pl.col("partner")
    return frame, frame.select(truth).to_series().to_numpy(), rng


def pairs_of(model):
    return [name for name in model.selected if "×" in name]


def features_from_file(saved, frame):
    """As docs/model-format.md specifies them, with the positions of each group and the scales of the penalty."""
    own = {}
    for term in saved["terms"]:
        values = frame[term["column"]].to_numpy()
        own[term["column"]] = (
            [1.0 * (values == level) for level in term["levels"]] if "levels" in term else [values]
        )
    columns = [column for each in own.values() for column in each]
    groups, scales = [[j] for j in range(len(columns))], list(np.std(columns, axis=1))
    for bases in saved["expansions"]:
        sides = []
        for basis in bases:
            points, source = basis["points"], own[basis["column"]]
            if basis["kind"] == "ramps":
                raw = [np.interp(source[0], ends, [0, 1]) for ends in pairwise(points)]
            else:
                raw = [source[point] for point in points]
            sides.append([each - mean for each, mean in zip(raw, basis["means"])])
        added = (
            sides[0]
            if len(sides) == 1
            else [*sides[0], *sides[1], *(a * b for a in sides[0] for b in sides[1])]
        )
        groups.append(list(range(len(columns), len(columns) + len(added))))
        columns += added
        scales += [each.std() for side in sides for each in side]
        shared = np.prod([np.var(side, axis=1).mean() for side in sides]) ** 0.5
        scales += [shared] * (len(columns) - len(scales))
    return np.column_stack(columns), groups, np.array(scales)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_saved_file_gives_features_on_which_the_fit_is_optimal(family, tmp_path):
    frame, truth, rng = table()
    y, lam = rng.poisson(np.exp(truth / 3)), 0.02
    model = sp.fit(
        frame, y, lam, family=family, curves=True, interactions=[("kind", "partner"), ("bent", "noise")]
    )
    model.save(tmp_path / "model.json")
    saved = json.loads((tmp_path / "model.json").read_text())
    X, groups, scales = features_from_file(saved["encoding"], frame)
    eta = X @ saved["coefficients"][0] + saved["intercepts"][0]
    assert sp.load(tmp_path / "model.json").predict(frame, "link") == pytest.approx(eta)

    scores = (y - (eta if family == "gaussian" else np.exp(eta))) @ X / len(y) / scales / lam
    for group in groups:
        slopes, bound = (model.coef * scales)[group], 1.5 * np.sqrt(len(group)) if len(group) > 1 else 1
        if slopes.any():
            assert np.linalg.norm(scores[group] / bound - slopes / np.linalg.norm(slopes)) < 2e-4
        else:
            assert np.linalg.norm(scores[group]) <= bound * (1 + 2e-4)


def test_columns_come_out_absent_linear_or_curved():
    frame, _, rng = table(1500)
    y = frame["bent"].abs() + frame["straight"] + 0.3 * rng.normal(size=1500)
    forms = dict(sp.fit(frame, y, 0.04, curves=True).table()["term", "form"].rows())
    assert [forms[name] for name in ("bent", "straight", "noise")] == ["curved", "linear", "absent"]


def test_tuning_finds_the_curve_and_the_pair():
    (frame, truth, rng), (new, new_truth, _) = table(), table(seed=1)
    cv = sp.cross_validate(frame, truth + 0.3 * rng.normal(size=600), curves=True, interactions=3, **QUICK)
    assert pairs_of(cv.at("min"))[0] == "partner × kind"
    assert np.mean((cv.at("min").predict(new) - new_truth) ** 2) < 0.015
    assert cv.converged.all()


def outcome(family, eta, rng):
    if family == "cox":
        return rng.exponential(np.exp(-eta)), rng.random(len(eta)) < 0.9
    if family == "multinomial":
        return (np.outer(eta, [-1, 0, 1]) + rng.gumbel(size=(len(eta), 3))).argmax(axis=1)
    if family == "mgaussian":
        return np.outer(eta, [1, -1]) + rng.normal(size=(len(eta), 2))
    return rng.logistic(size=len(eta)) < eta if family == "binomial" else rng.gamma(2, np.exp(eta) / 2)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "mgaussian", "gamma", "cox"])
def test_every_family_finds_a_pair_in_an_array(family):
    rng = np.random.default_rng(1)
    X = rng.uniform(-1.5, 1.5, (500, 5))
    y = outcome(family, 1.5 * X[:, 1] * X[:, 3] + X[:, 0] ** 2 - 0.75, rng)
    model = sp.fit(X, y, 0.03, family=family, curves=[0], interactions=1)
    assert model.converged and {"x0 (curve)", "x1 × x3"} <= set(model.selected)
    parts = model.contributions(X).select(pl.selectors.float()).sum_horizontal().to_numpy()
    assert parts == pytest.approx(model.predict(X, "link").T.ravel())


def test_a_pair_never_enters_without_its_main_effects():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(400, 3))
    model = sp.fit(X, X[:, 0] * X[:, 1], 0.3, interactions=2)
    assert model.selected == ["x0 × x1"]
    assert model.shape(0)["effect"].abs().min() > 0 and model.shape(1)["effect"].abs().min() > 0


def test_each_fold_fits_as_if_it_were_alone(monkeypatch):
    """With every pair admitted, the folds' pairs of noise differ, and none may use another's."""
    monkeypatch.setattr(pair_search, "_least_evidence", lambda n_bases: -np.inf)
    rng = np.random.default_rng(3)
    X, y, folds = rng.choice([-1.0, 1.0], (120, 14)), rng.normal(size=120), np.arange(120) % 3
    options = {"interactions": 6, "lambdas": [0.01], "folds": folds, "keep_predictions": True}
    before = sp.cross_validate(X, y, **options).predictions
    after = sp.cross_validate(X, np.where(folds == 0, rng.normal(size=120), y), **options).predictions
    assert after[folds == 0] == pytest.approx(before[folds == 0], abs=1e-3)
    assert after[folds == 1] != pytest.approx(before[folds == 1], abs=1e-1)


def test_noise_shows_no_skill():
    rng = np.random.default_rng(4)
    X, y = rng.normal(size=(150, 20)), rng.normal(size=150)
    assert not sp.cross_validate(X, y, curves=True, interactions=10, **QUICK).has_skill


def test_nested_folds_learn_their_own_knots_and_pairs():
    frame, truth, rng = table(400)
    y = truth + 0.3 * rng.normal(size=400)
    nested = sp.nested_cv(frame, y, curves=["bent"], interactions=1, outer_folds=2, **QUICK)
    assert nested.mean < 0.15
    for fold, model in enumerate(nested.models):
        is_test = nested.fold_ids == fold
        assert model.predict(frame.filter(is_test)) == pytest.approx(nested.predictions[is_test])
        assert set(model.shape("bent")["bent"]) <= set(frame.filter(~is_test)["bent"])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_beyond_its_limit_the_search_screens_for_a_pair_without_main_effects(store):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(800, 3 * pair_search.MOST_COLUMNS))
    y = X[:, 70] * X[:, 150] + X[:, 3] + 0.5 * rng.normal(size=800)
    assert pairs_of(sp.fit(store(X), y, 0.1, interactions=1)) == ["x70 × x150"]


def test_a_sign_bound_makes_a_curve_monotone_and_keeps_it_out_of_pairs():
    frame, truth, _ = table()
    y = truth + frame["bent"] * frame["noise"]
    model = sp.fit(frame, y, 0.005, curves=True, interactions=3, lower={"bent": 0}, upper={"straight": 0.5})
    steps = model.shape("bent")["effect"].diff().drop_nulls()
    assert model.converged and steps.min() >= 0
    assert "bent" not in "".join(pairs_of(model))
    assert model.table().filter(term="straight")["form", "coefficient"].row(0) == ("linear", 0.5)


def test_a_monotone_curve_with_little_penalty_is_isotonic_regression():
    x = np.linspace(-2, 2, 17).repeat(60)  # every value is a knot
    model = sp.fit(x[:, None], np.abs(x), 1e-5, curves=True, upper=0)
    expected = IsotonicRegression(increasing=False).fit_transform(x, np.abs(x))
    assert model.predict(x[:, None]) == pytest.approx(expected, abs=1e-3)


def test_outside_the_training_range_a_curve_is_a_line():
    x = np.linspace(0, 1, 300)[:, None]
    model = sp.fit(x, np.exp(4 * x[:, 0]), 0.01, curves=True)
    beyond = model.predict(np.array([[1.0], [2.0], [3.0], [4.0]]))
    assert np.diff(beyond) == pytest.approx([model.coef[0]] * 3)


def test_dates_offer_month_and_weekday():
    days = [date(2020, 1, 1) + timedelta(day) for day in range(1100)]
    frame = pl.DataFrame({"day": days, "y": [2.0 * (day.weekday() == 5) + (day.month == 12) for day in days]})
    model = sp.fit(frame, "y", 0.002, curves=True, interactions=[("day (month)", "day (weekday)")])
    for period, peak in ("day (weekday)", "Sat"), ("day (month)", "Dec"):
        assert model.shape(period).sort("effect")[period][-1] == peak
    assert model.shape("day")["day"][0] == days[0]
    new = pl.DataFrame({"day": [date(2023, 12, 2), date(2023, 11, 29)]})
    assert model.predict(new) == pytest.approx([3, 0], abs=0.1)


def test_a_column_that_is_mostly_zero_keeps_its_knots():
    x = np.concatenate([np.zeros(900), np.linspace(1, 2, 100)])[:, None]
    assert sp.fit(x, np.sin(6 * x[:, 0]), 0.001, curves=True).shape(0).height > 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"curves": ["kind"]}, "is a category"),
        ({"curves": ["bnet"]}, "bent"),
        ({"curves": ["bent"], "upper": 2}, "only a bound of 0"),
        ({"interactions": True}, "most pairs"),
        ({"interactions": ("bent", "kind")}, "list of pairs"),
        ({"interactions": 101}, "100"),
        ({"interactions": [("bent", "bent")]}, "twice"),
        ({"interactions": [("bent", "kind=a")]}, "one level"),
        ({"interactions": [("bent", "kind")], "lower": {"bent": 0}}, "would undo"),
    ],
)
def test_refusals(options, message):
    frame, truth, _ = table(60)
    with pytest.raises((sp.InputError, TypeError), match=message):
        sp.fit(frame, truth, 0.1, **options)


def test_limits_and_analyses_that_cannot_search(monkeypatch):
    frame, truth, _ = table(60)
    with pytest.raises(sp.InputError, match="cannot look for pairs"):
        sp.stability_selection(frame, truth, interactions=2)
    monkeypatch.setattr(curves, "MOST_CELLS", 1000)
    with pytest.raises(sp.InputError, match="Name fewer columns"):
        sp.fit(frame, truth, 0.1, curves=True)


def test_a_pair_keeps_its_knots_where_the_rows_are():
    """Age has a long, thin tail, and power matters only at age 0."""
    rng = np.random.default_rng(0)
    age, power = rng.geometric(0.15, 6000) - 1.0, rng.uniform(-1, 1, 6000)
    truth = 2 * power * (age == 0)
    X, y = np.column_stack([age, power]), truth + 0.3 * rng.standard_normal(6000)
    model = sp.fit(X, y, 1e-4, curves=True, interactions=[(0, 1)])
    assert np.mean((model.predict(X) - truth) ** 2) < 0.05 * truth.var()
