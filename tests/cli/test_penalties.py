"""The flags for groups, MCP and SCAD."""

import numpy as np
import polars as pl
import pytest
from command_line import shrinkpath


@pytest.fixture
def patients(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(300, 3)), ["age", "height", "weight"])
    frame = frame.with_columns(disease=rng.choice(list("abcde"), 300), y=rng.normal(size=300))
    monkeypatch.chdir(tmp_path)
    frame.with_columns(pl.col("y") + pl.col("age") + 2 * (pl.col("disease") == "b")).write_csv("data.csv")
    return "data.csv --target y"


def test_fit_names_the_method_and_its_groups(patients, tmp_path):
    flags = "--column-groups terms --standardize groups --penalty mcp --l1-ratio 1 --folds 3 --n-lambdas 15"
    found = shrinkpath(f"fit {patients} {flags} --rule 1se --json --out out").json()
    assert found["selected_groups"] == ["age", "disease"]
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "group MCP" in page and "stationary" in page and "2 of the 4 columns" in page


def test_select_counts_by_group(patients):
    found = shrinkpath(f"select {patients} --column-groups who=age,disease size=height,weight --json").json()
    assert (found["selected"], set(found["probabilities"])) == (["who"], {"who", "size"})


def test_errors_speak_of_flags(patients):
    assert "--column-groups" in shrinkpath(f"fit {patients} --within 0.5").error()
    assert "size=height,weight" in shrinkpath(f"fit {patients} --column-groups age").error()
