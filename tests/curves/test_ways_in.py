"""Curves and pairs on blocks, in the estimators and at the command line; and pooling rare levels."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import shrinkpath as sp
from shrinkpath import blocks
from shrinkpath.cli import main
from shrinkpath.estimators import GLMRegressor
from shrinkpath.tables.bases import Distribution

QUICK = ["--target", "y", "--l1-ratio", "1", "--folds", "3", "--n-lambdas", "15"]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    (age, dose, noise), arm = rng.uniform(-2, 2, (3, 600)), rng.choice(["old", "<new>"], 600)
    y = age**2 + dose * (arm == "old") + 0.3 * noise
    return pl.DataFrame({"age": age, "dose": dose, "arm": arm, "y": y, "high": y > 1.5})


def command(capsys, frame, folder, *words):
    frame.drop("high").write_csv(folder / "trial.csv")
    status = main(["fit", str(folder / "trial.csv"), *QUICK, *map(str, words)])
    printed = capsys.readouterr()
    return status, " ".join(printed.out.split()), printed.err


@pytest.mark.parametrize(("target", "family"), [("y", "gaussian"), ("high", "binomial")])
def test_blocks_give_the_model_that_memory_does(frame, target, family, tmp_path):
    frame = frame["age", "dose", "arm", target]
    for number, part in enumerate(frame.iter_slices(250)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    options = {"family": family, "curves": True, "interactions": [("dose", "arm")]}
    whole, parted = (sp.fit(X, target, 0.02, **options) for X in (frame, blocks.open_files(tmp_path)))
    assert parted.selected == whole.selected
    assert parted.predict(frame) == pytest.approx(whole.predict(frame), abs=1e-3)
    with pytest.raises(sp.InputError, match="name them"):
        sp.fit(blocks.open_files(tmp_path), target, 0.02, interactions=2)


def test_the_knots_of_many_merged_values_are_close_to_the_exact_ones():
    values, ones = np.random.default_rng(0).lognormal(size=60_000), np.ones(60_000)
    first, second, third = (Distribution.of(part, ones[:20_000]).bounded() for part in np.split(values, 3))
    merged, exact = first.merge(second).merge(third).knots(20), Distribution.of(values, ones).knots(20)
    assert merged == pytest.approx(exact, rel=0.01) and merged[[0, -1]].tolist() == [
        values.min(),
        values.max(),
    ]


def test_an_estimator_takes_curves_by_name(frame):
    X, options = frame["age", "dose"], {"curves": ["age"], "interactions": [("age", "dose")]}
    estimator = GLMRegressor(alpha=0.01, l1_ratio=1, **options).fit(X, frame["y"])
    assert estimator.predict(X) == pytest.approx(
        sp.fit(X, frame["y"], 0.01, standardize=False, **options).predict(X)
    )


def test_the_command_shows_the_gain_and_its_model_predicts_without_numba(frame, capsys, tmp_path):
    status, said, _ = command(capsys, frame, tmp_path, "--curves", "--interactions", "--out", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert status == 0 and "age curved" in said and "dose × arm pair" in said
    for text in said, page:
        assert "inear lasso" in text and "curves and pairs take the CV score" in text and "[1]" not in text
    assert 'alt="Plot: dose × arm"' in page and "<new>" not in page
    script = (
        "import sys, shrinkpath as sp; new = sp.read('trial.csv'); "
        "print(sp.load('model.json').evaluate(new), 'numba' in sys.modules)"
    )
    error, has_numba = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, text=True
    ).split()
    assert float(error) < 0.15 and has_numba == "False"


def test_json_gives_shapes_in_place_of_basis_coefficients(frame, capsys, tmp_path):
    found = json.loads(
        command(capsys, frame, tmp_path, "--curves", "age", "--interactions", "arm:dose", "--json")[1]
    )
    assert list(found["coefficients"]) == ["age", "dose", "arm=old"]
    assert list(found["shapes"]) == ["age", "dose × arm"]
    assert found["linear_cv_error"] > 5 * found["cv_error"]
    status, _, error = command(capsys, frame, tmp_path, "--interactions", "age", "dose")
    assert status == 2 and "age:sex" in error


def test_the_command_suggests_curves_only_where_they_would_help(frame, capsys, tmp_path):
    said = command(capsys, frame, tmp_path)[1]
    assert "bend with 'age' and show an interaction of 'dose', 'arm'. Try --curves and --interactions" in said
    noise = pl.Series(np.random.default_rng(1).standard_t(3, 600))
    assert "--curves" not in command(capsys, frame.with_columns(y=pl.col("age") + noise), tmp_path)[1]


def test_the_hint_serves_a_table_with_more_columns_than_may_have_curves(frame, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("shrinkpath.path.curves.MOST_ADDED_FEATURES", 400)
    wide = frame.hstack(pl.DataFrame(np.random.default_rng(2).standard_normal((600, 200))))
    status, said, _ = command(capsys, wide, tmp_path, "--l1-ratio", "1")
    assert status == 0 and "bend with 'age'" in said
    assert "more than the limit of 200" in command(capsys, wide, tmp_path, "--curves")[2]


def test_hundreds_of_rare_levels_are_pooled_and_take_new_ones(tmp_path):
    shops = ["big"] * 50 + ["small"] * 5 + [f"stall {number}" for number in range(250)] * 2
    frame = pl.DataFrame({"shop": shops, "y": [{"big": 1.0, "small": 2.0}.get(shop, 5.0) for shop in shops]})
    path = sp.fit_path(frame, "y", lambdas=[1e-6])
    assert path.feature_names == ("shop=big", "shop=small", "shop=(rare)") and "Pooled 250" in str(path.notes)
    path.at(index=0).save(tmp_path / "model.json")
    new = pl.DataFrame({"shop": ["small", "stall 7", "kiosk"]})
    assert sp.load(tmp_path / "model.json").predict(new) == pytest.approx([2, 5, 5], abs=1e-3)
    assert len(sp.fit(frame, "y", 1, pool_rare=False).feature_names) == 252
    assert len(sp.fit(frame, "y", 1, unpenalized="shop").feature_names) == 251
    assert sp.fit(frame, "y", 1, reference={"shop": "stall 7"}).table()["base"][1] == "stall 7"
    assert len(sp.fit(frame.head(200), "y", 1).feature_names) == 147
