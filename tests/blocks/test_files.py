import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import shrinkpath as sp
from shrinkpath.blocks import open_files, score
from shrinkpath.model.metrics import resolve_metric


def loaded(files):
    return pl.concat(block.X for part in files.parts() for block in part)


def test_a_folder_and_a_pattern_give_the_rows_in_order(table, write):
    folder = write(table)
    (folder / "_metadata.parquet").write_text("not data")
    for files in open_files(folder, block_rows=97), open_files(folder / "part-*.parquet"):
        assert_frame_equal(loaded(files), table)
        assert (files.n_rows, files.schema) == (table.height, dict(table.schema))
        assert files.estimated_bytes == 8 * table.height * table.width
    assert_frame_equal(loaded(files.drop("town")), table.drop("town"))
    sample = files.sample(40, ["a"])
    assert 0 < sample.height <= 40 and set(sample["a"]) <= set(table["a"])


@pytest.mark.filterwarnings("ignore::shrinkpath.DataWarning")
def test_files_are_read_as_in_memory(tmp_path):
    (tmp_path / "sales.csv").write_text("Report\n\nSale Price;zip\n1,5;007\n2,25;120\nn/a;007\n")
    pl.DataFrame({" Sale Price": [1.5, None], "zip": [7, 120]}).write_parquet(tmp_path / "sales.parquet")
    for path in tmp_path.iterdir():
        options = {"target": "sale_price", "text": "zip"}
        assert_frame_equal(loaded(open_files(path, **options)), sp.read(path, **options))
    with pytest.raises(sp.InputError, match="both Parquet and other files"):
        open_files(tmp_path)


def test_a_split_does_not_depend_on_files_or_blocks(table, write):
    folder = write(table[["a", "y"]])
    write(table[["a", "y"]], "csv")
    train, test = open_files(folder / "*.parquet", block_rows=53).split(0.25, seed=3)
    assert_frame_equal(loaded(test), loaded(open_files(folder / "*.csv").split(0.25, seed=3)[1]))
    assert sorted([*loaded(train)["a"], *loaded(test)["a"]]) == sorted(table["a"])
    assert test.n_rows == loaded(test).height == pytest.approx(300, abs=50)
    found, expected = (sp.cross_validate(X, "y", lambdas=[0.1]) for X in (train, loaded(train)))
    np.testing.assert_allclose(found.fold_scores, expected.fold_scores, rtol=1e-10)


@pytest.mark.filterwarnings("ignore::shrinkpath.DataWarning")
@pytest.mark.parametrize(
    "y, metric, options",
    [
        ("y_gaps", "rmse", {}),
        ("label", "accuracy", {"family": "binomial"}),
        ("count", None, {"family": "poisson", "exposure": "exposure"}),
    ],
)
def test_a_score_equals_that_in_memory(y, metric, options, table, write):
    model = sp.fit(table[["a", "town", "exposure", y]], y, 0.01, **options)
    found = score(model, open_files(write(table)), resolve_metric(metric, model.family), weights="weight")
    assert found == pytest.approx(model.evaluate(table, metric=metric, weights="weight"), rel=1e-12)


def test_a_damaged_or_odd_file_is_named(table, write):
    folder = write(table[["a", "y"]])
    opened, victim = open_files(folder).drop(), folder / "part-5.parquet"
    victim.write_bytes(victim.read_bytes()[:-100])
    for files in opened, open_files(folder):
        with pytest.raises(sp.InputError, match=r"part-5\.parquet cannot be read"):
            sp.fit_path(files, "y")
    table[["b", "y"]].write_parquet(victim)
    with pytest.raises(sp.InputError, match=r"part-5\.parquet has 'a', 'b'"):
        sp.fit_path(open_files(folder), "y")
    with pytest.raises(sp.InputError, match="no Parquet or CSV file at"):
        open_files(folder / "*.csv")


def test_an_error_after_a_split_names_the_row_of_the_file(tmp_path):
    rows = np.arange(60.0)
    frame = pl.DataFrame({"a": rows, "y": rows % 7, "w": np.where(rows == 50, -1.0, 1.0)})
    frame.write_parquet(tmp_path / "d.parquet")
    train, _ = open_files(tmp_path, block_rows=40).split(0.3)
    with pytest.raises(sp.InputError, match=r"row 50 \(counting from 0\) has -1"):
        sp.fit(train, "y", 0.1, weights="w")
