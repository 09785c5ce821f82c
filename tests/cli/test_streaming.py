import gzip
from pathlib import Path

import polars as pl
import pytest
from command_line import shrinkpath, write_shops

from shrinkpath.cli import memory

FLAGS = "--id shop --test test.csv --folds 4 --lambdas 0.1 0.01 --tol 1e-8 --json"


def write_parts(target):
    write_shops(target, "shop", file="test.csv", seed=1)
    frame = write_shops(target, "shop").with_columns(b=pl.when(pl.int_range(120) % 9 > 0).then("b"))
    frame.write_csv("d.csv")
    Path("parts").mkdir()
    frame[:50].write_parquet("parts/0.parquet")
    frame[50:].write_parquet("parts/1.parquet")


@pytest.mark.parametrize("data", ["d.csv --stream", "parts --out o", "parts/*.parquet"])
@pytest.mark.parametrize("target", ["y", "closed"])
def test_blocks_give_the_result_in_memory(data, target):
    write_parts(target)
    whole, streamed = (shrinkpath(f"fit {each} --target {target} {FLAGS}").json() for each in ("d.csv", data))
    assert streamed.pop("coefficients") == pytest.approx(whole.pop("coefficients"), abs=1e-5)
    assert streamed == pytest.approx(whole, abs=1e-5)


def test_rows_without_a_target_are_not_counted_as_training_rows():
    write_shops("y").with_columns(y=pl.when(pl.int_range(120) >= 7).then("y")).write_csv("d.csv")
    assert "113 training rows" in shrinkpath("fit d.csv --target y --stream").out


def test_a_file_too_large_to_load_is_streamed(monkeypatch):
    write_shops("y")
    monkeypatch.setattr(memory, "available", lambda: 1000)
    assert "never loaded whole" in shrinkpath("fit d.csv --target y --test-fraction 0.2").out


def test_a_file_that_compresses_well_is_judged_by_its_text(monkeypatch):
    (path := Path("d.csv.gz")).write_bytes(gzip.compress(b"x,y\n" + b"0,1\n" * 100_000))
    monkeypatch.setattr(memory, "MAX_TEXT_BYTES", 300_000)
    assert memory.is_too_large(path)


@pytest.mark.parametrize("flags", ["--nested", "--split d.csv", "--sheet 1", "--folds loo", "--metric auc"])
def test_what_needs_all_rows_is_refused_by_name(flags):
    line = shrinkpath(f"fit none.csv --stream --target y {flags}").error()
    assert flags.split()[0] in line
    assert "is not supported" in line


def test_outputs_and_test_rows_stay_out_of_an_input_folder():
    write_parts("y")
    assert "among the input files" in shrinkpath("fit parts --target y --out parts/results").error()
    assert "in both" in shrinkpath("fit parts --target y --test parts/0.parquet").error()


def test_the_summary_counts_the_passes():
    write_shops("y")
    assert "fitted in 2 passes" in shrinkpath("fit d.csv --target y --stream").out  # one learns the levels
    assert "fitted in" not in shrinkpath("fit d.csv --target y").out


def test_a_third_class_in_a_later_file_decides_the_family():
    frame = write_shops("size").sort("size")
    Path("parts").mkdir()
    for number, part in enumerate(frame.partition_by("size")):
        part.write_parquet(f"parts/{number}.parquet")
    assert "multinomial family" in shrinkpath("fit parts --target size --folds 3 --lambdas 0.1").out
