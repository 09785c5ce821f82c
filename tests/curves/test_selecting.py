"""Stability selection and selection studies speak of columns and pairs, and never of basis features."""

import json

import numpy as np
import polars as pl
import pytest

import shrinkpath as sp
from shrinkpath.cli import main

OPTIONS = {"curves": True, "interactions": [("dose", "arm"), ("age", "noise")]}


def trial(rng, n=400):
    (age, dose, noise, other), arm = rng.uniform(-2, 2, (4, n)), rng.choice(["old", "new"], n)
    columns = {"age": age, "dose": dose, "arm": arm, "noise": noise, "other": other}
    frame = pl.DataFrame(columns | {"copy": other + 0.01 * rng.normal(size=n)})
    return frame, age**2 + dose * np.where(arm == "old", 1, -1) + other + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize("groups", [None, "terms"])
def test_stability_selection_picks_a_bent_column_and_a_pair(groups):
    stable = sp.stability_selection(
        *trial(np.random.default_rng(0)), pairs=10, column_groups=groups, **OPTIONS
    )
    assert {"age", "dose × arm"} <= set(stable.selected) <= {"age", "dose × arm", "other", "copy"}
    terms = {term: (column, share) for term, column, share in stable.feature_table().rows()}
    assert terms["age (curve)"] == ("age", 1) and len(terms) == stable.feature_table().height == 6 + 5 + 2
    assert [set(names) for names in stable.stand_ins] == [{"other", "copy"}]


def test_a_study_has_one_term_for_each_curve_or_pair_whatever_its_knots():
    sizes = iter([200, 500, 900])
    study = sp.selection_study(lambda rng: trial(rng, next(sizes)), repeats=3, lambdas=[0.05], **OPTIONS)
    found = {term: rest for term, *rest in study.table()["term", "frequency", "mean_abs"].rows()}
    assert len(found) == 6 + 5 + 2 and found["noise (curve)"] == [0, 0]
    # The standard deviations of age² and of ± dose, less a little shrinkage.
    assert found["age (curve)"] == pytest.approx([1, 1.19], rel=0.2)
    assert found["dose × arm"] == pytest.approx([1, 1.15], rel=0.2)
    assert study.any_of("age") == 1 and [set(names) for names in study.stand_ins] == [{"other", "copy"}]


def test_the_select_command_takes_curves_and_named_pairs(tmp_path, capsys):
    frame, y = trial(np.random.default_rng(1))
    frame.drop("copy").with_columns(y=y).write_csv(file := tmp_path / "trial.csv")
    words = ["select", str(file), "--target", "y", "--curves"]
    assert main([*words, "--pairs", "10", "--interactions", "dose:arm", "--json"]) == 0
    assert set(json.loads(capsys.readouterr().out)["selected"]) == {"age", "dose × arm", "other"}
    for more, message in ("--interactions", "Name them"), ("--fdr=0.1", "cannot be used together"):
        assert main([*words, more]) != 0 and message in " ".join(capsys.readouterr().err.split())
