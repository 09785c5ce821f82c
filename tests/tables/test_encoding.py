import datetime as dt
import json
import pickle
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkpath.errors import DataWarning, InputError, InputTypeError
from shrinkpath.tables import Encoding, TableSummary, finish_encoding, learn_encoding, summarize

pytestmark = pytest.mark.filterwarnings("error::shrinkpath.errors.DataWarning")

FRAME = pl.DataFrame(
    {
        "id": ["p", "q", "r", "s"],
        "size": [1.0, None, np.nan, 4.0],
        "town": ["b", "a", None, "b"],
        "code": [10, 2, 2, 10],
        "new": [True, False, True, True],
        "sold": [dt.date(1970, 1, day) for day in (1, 2, 3, 11)],
    }
)


def test_each_kind_of_column():
    encoding = learn_encoding(FRAME, categorical=["code"], weights=[2, 1, 1, 1])
    expected = {
        "size": [1, 2, 2, 4],
        "size=(missing)": [0, 1, 1, 0],
        "town=a": [0, 1, 0, 0],
        "town=b": [1, 0, 0, 1],
        "town=(missing)": [0, 0, 1, 0],
        "code=10": [1, 0, 0, 1],
        "new=true": [1, 0, 1, 1],
        "sold": [0, 1, 2, 10],
    }
    assert encoding.feature_names == tuple(expected)
    assert encoding.sources == tuple(name.partition("=")[0] for name in expected)
    assert_allclose(encoding.transform(FRAME).T, list(expected.values()))
    assert encoding.left_out == ("id",)
    assert {name for note in encoding.notes for name in note.columns} == set(FRAME.columns)


def test_reference_and_unpenalized_columns_drop_a_level():
    encoding = learn_encoding(FRAME["town", "code"], reference={"code": 10.0}, unpenalized=["town"])
    assert encoding.feature_names == ("town=b", "town=(missing)", "code=2")
    assert encoding.transform(FRAME).tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 1], [1, 0, 0]]
    with pytest.raises(InputError, match="'town', which has no such level"):
        learn_encoding(FRAME, reference={"town": "z"})


@pytest.mark.parametrize("twin", ["SOUTH", "south ", "south.", "\uff53outh"])
def test_levels_that_look_alike_stay_apart_with_a_note(twin):
    encoding = learn_encoding(pl.DataFrame({"region": ["south", twin, "north"] * 2}))
    assert encoding.n_features == 3
    assert sum("are separate levels" in note for note in encoding.notes) == 1


def test_names_stay_distinct_and_real_columns_keep_theirs():
    frame = pl.DataFrame({"a": ["b", "b", "(missing)", None], "a=b": [1, 2, 3, 4]})
    assert learn_encoding(frame).feature_names == ("a=(missing)", "a=b (2)", "a=(missing) (2)", "a=b")


def test_columns_are_matched_by_name():
    encoding = learn_encoding(FRAME)
    shuffled = FRAME[FRAME.columns[:0:-1]].with_columns(extra=1)
    assert_array_equal(encoding.transform(shuffled), encoding.transform(FRAME))
    assert encoding.transform(FRAME.clear()).shape == (0, 8)
    with pytest.raises(InputError, match=r"lacks 'town'.*Did you mean 'Town'"):
        encoding.transform(FRAME.rename({"town": "Town"}))


def test_surprises_at_prediction_warn():
    encoding = learn_encoding(pl.DataFrame({"x": [1, 2, 6], "c": ["a", "b", "a"]}))
    with pytest.warns(DataWarning, match="'c' has 'z'"):
        assert encoding.transform(pl.DataFrame({"x": [5], "c": ["z"]})).tolist() == [[5, 1 / 3]]
    with pytest.warns(DataWarning, match="'x'.*training mean"):
        assert_allclose(encoding.transform(pl.DataFrame({"x": [None], "c": ["b"]})), [[3, 1]])


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        ([1, 2, 1], [2.0], [1]),
        ([1.0, 2.0, 1.0], ["2"], [1]),
        (["007", "A", "A"], [7], [0]),
        ([True, False, True], ["TRUE"], [1]),
        ([True, False, True], [0], [0]),
        (["False", "True", "True"], [True], [1]),
        (["a", None, "a"], [np.nan], [1]),
    ],
)
def test_levels_are_found_under_another_type(trained, given, expected):
    encoding = learn_encoding(pl.DataFrame({"c": trained}), categorical="c")
    assert encoding.transform(pl.DataFrame({"c": given})).tolist() == [expected]


def test_numbers_and_dates_under_another_type():
    encoding = learn_encoding(pd.DataFrame({"x": [1, 2], "day": ["1970-01-01", "1970-01-05"]}))
    assert encoding.transform(pl.DataFrame({"x": [" 2.5"], "day": ["1970-01-02 12:00"]})).tolist() == [
        [2.5, 1.5]
    ]
    with pytest.raises(InputError, match=r"'x' held numbers.*row 1.*'2,5'"):
        encoding.transform(pl.DataFrame({"x": ["1", "2,5"], "day": dt.date(2020, 1, 1)}))
    with pytest.raises(InputError, match="'day' held dates"):
        encoding.transform(pl.DataFrame({"x": [1], "day": [45000]}))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, np.inf, 2.0], "'x' has infinity in row 1"),
        (["1.5", "2.5", "oops"], "'x'.*row 2.*'oops'"),
        (["1", "25", "3"], "looks like numbers: row 0.*categorical"),
        (["pending"] * 30 + [str(value) for value in range(12)], "'pending'"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(InputError, match=message):
        learn_encoding(pd.DataFrame({"x": values}))


def test_nested_columns_are_refused():
    with pytest.raises(InputTypeError, match="'x'"):
        learn_encoding(pl.DataFrame({"x": [[1], [2]]}))


def test_many_levels_are_sparse_and_equal_pandas_dummies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.integers(0, 3, 2000), "c": [f"k{code}" for code in rng.integers(0, 300, 2000)]}
    )
    encoding = learn_encoding(frame)
    expected = pd.get_dummies(frame, prefix_sep="=")
    matrix = encoding.transform(frame)
    assert matrix.format == "csc"
    assert matrix.has_canonical_format
    assert encoding.feature_names == tuple(expected.columns)
    assert_array_equal(matrix.toarray(), expected.to_numpy(float))


@pytest.mark.parametrize("cuts", [(0, 1, 3, 4), (0, 0, 2, 3, 3, 4)])
def test_blocks_give_the_encoding_of_the_whole(cuts):
    weights = np.array([3.0, 1, 1, 2])
    parts = [
        summarize(FRAME[start:end], categorical=["code"], weights=weights[start:end], first_row=start)
        for start, end in zip(cuts, cuts[1:])  # noqa: RUF007
    ]
    merged = finish_encoding(reduce(TableSummary.merge, pickle.loads(pickle.dumps(parts))))
    whole = learn_encoding(FRAME, categorical=["code"], weights=weights)
    assert (merged.feature_names, merged.notes) == (whole.feature_names, whole.notes)
    assert [term[4] for term in merged.terms] == [term[4] for term in whole.terms]  # lows and counts
    assert_allclose(merged.transform(FRAME), whole.transform(FRAME))


def test_a_tally_stays_bounded(monkeypatch):
    monkeypatch.setattr("shrinkpath.tables.summary.MAX_LEVELS", 5)
    frame = pl.DataFrame({"x": range(20), "id": [f"n{row}" for row in range(20)]})
    summary = summarize(frame[:10]).merge(summarize(frame[10:], first_row=10))
    assert summary.tallies["id"].levels.height == 5
    assert finish_encoding(summary).left_out == ("id",)
    with pytest.raises(InputError, match="'id' has more than"):
        learn_encoding(pl.concat([frame, frame]))


def test_saving_round_trips_and_damage_is_refused():
    encoding = learn_encoding(FRAME, unpenalized="town")
    saved = json.loads(json.dumps(encoding.to_dict()))
    assert Encoding.from_dict(saved) == encoding == pickle.loads(pickle.dumps(encoding))
    damaged = [None, {}, saved | {"terms": saved["terms"] * 2}]
    for term in saved["terms"][:2]:
        damaged += [saved | {"terms": [term | {key: bad}]} for key in term for bad in ([[]], -np.inf, np.nan)]
    for bad in damaged:
        with pytest.raises(InputError, match="damaged"):
            Encoding.from_dict(bad)


@pytest.mark.parametrize("library", [pd, pl])
def test_plain_numbers_are_matched_by_name_and_checked_in_any_library(library):
    encoding = learn_encoding(pl.DataFrame({"a": [1.0, 3.0], "b": [4, 6]}))
    frame = library.DataFrame({"b": [7, 8], "unused": ["x", "y"], "a": [np.nan, 0.5]})
    with pytest.warns(DataWarning, match="'a'"):
        assert encoding.transform(frame).tolist() == [[2, 7], [0.5, 8]]
    assert encoding.transform(library.DataFrame({"a": [True], "b": ["9"]})).tolist() == [[1, 9]]
    with pytest.raises(InputError, match="'b' has infinity in row 0"):
        encoding.transform(library.DataFrame({"a": [1.0], "b": [np.inf]}))
    with pytest.raises(InputError, match=r"lacks 'b'.*Did you mean 'B'"):
        encoding.transform(library.DataFrame({"a": [1.0], "B": [2.0]}))


def test_a_category_knows_its_base_level_and_its_rows():
    sizes = pl.Series(["high", "low", "mid", "low", None], dtype=pl.Enum(["none", "low", "mid", "high"]))
    frame = pl.DataFrame({"size": sizes, "smoker": ["yes", "no", "yes", "yes", "no"]})
    size, smoker = learn_encoding(frame, weights=[4, 1, 1, 1, 1]).terms
    assert (size.base, size.all_levels, size.counts) == ("low", ("low", "mid", "high", None), (2, 1, 1, 1))
    assert size.shares == (0.25, 0.125, 0.5, 0.125)
    assert (smoker.base, smoker.names(), smoker.counts) == ("no", ["smoker=yes"], (2, 3))


@pytest.mark.parametrize("n_levels", [3, 150])
@pytest.mark.parametrize("reference", [None, {"c": "k1"}])
def test_an_unseen_level_gets_the_mean_of_each_indicator(n_levels, reference):
    frame, weights = pl.DataFrame({"c": [f"k{i % n_levels}" for i in range(400)]}), np.arange(400)
    encoding = learn_encoding(frame, weights=weights, reference=reference)
    with pytest.warns(DataWarning, match="average effect"):
        new = encoding.transform(pl.DataFrame({"c": ["new", "k2", None]})) @ np.eye(len(encoding.sources))
    trained = encoding.transform(frame) @ np.eye(len(encoding.sources))
    mean = np.average(trained, axis=0, weights=weights)
    assert_allclose(new, [mean, trained[2], mean])


def test_a_version_1_encoding_reads_as_it_did():
    terms = [
        {"column": "x", "kind": "number", "mean": 2.0, "indicator": False},
        {"column": "c", "kind": "text", "levels": ["a", "b"], "dropped": []},
    ]
    encoding = Encoding.from_dict({"terms": terms, "sparse": False, "left_out": ["id"], "notes": []})
    with pytest.warns(DataWarning, match="no effect"):
        assert encoding.transform(pl.DataFrame({"x": [1e9, 1], "c": ["z", "b"]})).tolist() == [
            [1e9, 0, 0],
            [1, 0, 1],
        ]


def test_distinct_whole_numbers_under_an_identifiers_name_are_left_out():
    identifiers = ["id", "PID", "patient_id", "PatientID", "subjectid", "IDpol", "Row No.", "Unnamed: 0"]
    numbers = np.arange(20)[::-1] * 3
    frame = pl.DataFrame(
        dict.fromkeys([*identifiers, "lipid", "paid", "year", "idle", "price_index"], numbers)
        | {"site_id": numbers % 30, "sample_id": numbers / 2}  # one repeats only across the blocks
    )
    merged = summarize(frame[:10]).merge(summarize(frame[10:]))
    assert learn_encoding(frame).left_out == finish_encoding(merged).left_out == tuple(identifiers)


@pytest.mark.parametrize("extra", [{}, {"c": ["a", "b"] * 3}])
def test_values_far_outside_the_training_range_are_named(extra):
    frame = pl.DataFrame({"rate": np.linspace(0.01, 0.09, 6), "age": [20, 30, 40, 50, 60, 70], **extra})
    encoding = Encoding.from_dict(learn_encoding(frame).to_dict())
    encoding.transform(frame.with_columns(age=pl.Series([20, 30, 40, 50, 60, 200])))
    encoding.transform(frame.with_columns(pl.col("rate") * 100), used=np.array([1]))
    for change in (pl.col("rate") * 100, pl.col("age").replace(40, -999), pl.col("age") + 120):
        with pytest.warns(DataWarning, match="far outside") as caught:
            encoding.transform(frame.with_columns(change))
        assert caught[0].message.note.columns == (change.meta.output_name(),)


def test_a_wide_table_is_checked_only_where_the_model_looks():
    frame, used = pl.DataFrame(np.random.default_rng(0).normal(size=(6, 300))), np.array([7])
    encoding, far, gap = learn_encoding(frame), pl.col("column_7") * 1000, pl.lit(np.nan)
    assert np.isfinite(encoding.transform(frame.with_columns(column_8=far, column_9=gap), used)).all()
    with pytest.warns(DataWarning, match="far outside the training range in 'column_7'"):
        encoding.transform(frame.with_columns(far), used)
