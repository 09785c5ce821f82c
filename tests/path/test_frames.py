"""Fits on data frames equal fits on the matrices that one would build by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from problems import GRID, assert_same_path, problem, uneven_weights

import shrinkpath as sp

each_library = pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame, pa.table])
X, Y, _ = problem(p=3)
COLUMNS = dict(zip(["age", "dose", "mass"], X.T.copy()))
SITES = np.array(["east", "north", "west"])[np.arange(120) % 3]
INDICATORS = SITES[:, None] == np.unique(SITES)
SITE_Y = Y + INDICATORS @ [0, 1, 3]


@each_library
def test_names_stand_for_columns(frame_of):
    weights, offset = uneven_weights(120), uneven_weights(120, seed=5)
    frame = frame_of({"y": Y, **COLUMNS, "w": weights, "base": offset})
    named = {"unpenalized": "mass", "penalty_factor": {"age": 2}, "lower": {"dose": -0.1}}
    path = sp.fit_path(frame, "y", weights="w", offset="base", **named)
    placed = {"penalty_factor": [2, 1, 0], "lower": [-np.inf, -0.1, -np.inf]}
    expected = sp.fit_path(X, Y, weights=weights, offset=offset, **placed)
    assert_same_path(path, expected, atol=1e-10)
    assert path.feature_names == ("age", "dose", "mass")
    assert path.entry_order[0] == "mass"
    assert_allclose(path.predict(frame, offset="base"), expected.predict(X, offset=offset))
    assert_allclose(path.refit(frame, "y", 0.1).coef, expected.refit(X, Y, 0.1).coef)


NUMERIC = {
    "complete": {},
    "several types": {"age": np.arange(120) % 7, "dose": X[:, 1].astype(np.float32)},
    "gaps": {"dose": np.where(np.arange(120) % 9, X[:, 1], np.nan)},
    "an empty column": {"dose": np.full(120, np.nan)},
    "gaps in the target": {"y": np.where(np.arange(120) % 9, Y, np.nan)},
}


@pytest.mark.filterwarnings("ignore::shrinkpath.DataWarning")
@pytest.mark.parametrize("case", NUMERIC)
@each_library
def test_a_frame_of_numbers_is_encoded_like_any_other(frame_of, case):
    columns, weights = {"y": Y, **COLUMNS, **NUMERIC[case]}, uneven_weights(120)
    path = sp.fit_path(frame_of(columns), "y", weights=weights)
    identified = frame_of({**columns, "id": [f"row {i}" for i in range(120)]})
    expected = sp.fit_path(identified, "y", weights=weights)
    assert_array_equal(path.coefs, expected.coefs)
    assert path.schema.encoding.terms == expected.schema.encoding.terms
    assert (path.feature_names, path.notes) == (expected.feature_names, expected.notes[:-1])


def test_a_pandas_frame_without_columns_is_refused():
    with pytest.raises(sp.InputError, match="one column"):
        sp.fit_path(pd.DataFrame(index=range(120)), Y)


@each_library
def test_infinity_in_a_frame_of_numbers_is_named(frame_of):
    frame = frame_of({**COLUMNS, "dose": np.where(np.arange(120) == 7, -np.inf, X[:, 1])})
    with pytest.raises(sp.InputError, match="'dose' has infinity in row 7"):
        sp.fit_path(frame, Y)


@each_library
def test_columns_are_matched_by_name_in_prediction(frame_of):
    path = sp.fit_path(frame_of(COLUMNS), Y, lambdas=GRID)
    shuffled = frame_of({"site": SITES, **dict(reversed(COLUMNS.items()))})
    assert_allclose(path.predict(shuffled), X @ path.coefs + path.intercepts)
    with pytest.raises(sp.InputError, match="dose"):
        path.predict(frame_of({"age": X[:, 0], "mass": X[:, 2]}))


@each_library
def test_categories_become_indicators(frame_of):
    frame = frame_of(COLUMNS | {"site": SITES})
    path = sp.fit_path(frame, SITE_Y, l1_ratio=0.5, penalty_factor={"site": 2, "site=west": 0.5})
    by_hand = sp.fit_path(
        np.hstack([X, INDICATORS]), SITE_Y, l1_ratio=0.5, penalty_factor=[1, 1, 1, 2, 2, 0.5]
    )
    assert path.feature_names[3:] == ("site=east", "site=north", "site=west")
    assert_same_path(path, by_hand)


@pytest.mark.parametrize(
    ("options", "levels"),
    [
        ({"unpenalized": ["site"]}, [1, 2]),
        ({"penalty_factor": {"site": 0}}, [1, 2]),
        ({"unpenalized": "site", "reference": {"site": "north"}}, [0, 2]),
    ],
)
def test_a_free_category_loses_its_reference_level(options, levels):
    path = sp.fit_path(pl.DataFrame(COLUMNS | {"site": SITES}), SITE_Y, **options)
    assert_same_path(path, sp.fit_path(np.hstack([X, INDICATORS[:, levels]]), SITE_Y, unpenalized=[3, 4]))


def test_integer_codes_marked_as_categories():
    frame = pd.DataFrame(COLUMNS | {"code": np.arange(120) % 3})
    model = sp.fit(frame, SITE_Y, 0.05, l1_ratio=0.5, categorical="code")
    assert_allclose(model.coef, sp.fit(np.hstack([X, INDICATORS]), SITE_Y, 0.05, l1_ratio=0.5).coef)


def test_an_unseen_category_is_predicted_with_a_warning():
    model = sp.fit(pl.DataFrame(COLUMNS | {"site": SITES}), SITE_Y, 0.05)
    with pytest.warns(sp.DataWarning, match=r"(?s)(?=.*site)(?=.*south)"):
        predictions = model.predict(pl.DataFrame(COLUMNS | {"site": ["south"] * 120}))
    levels = [name.partition("=")[2] for name in model.feature_names[3:]]
    average = np.mean(np.array(SITES)[:, None] == levels, axis=0) @ model.coef[3:]
    assert_allclose(predictions, model.intercept + X @ model.coef[:3] + average)


def test_gaps_get_the_mean_and_an_indicator():
    gaps = np.arange(120) % 10 == 0
    with pytest.warns(sp.DataWarning, match="age"):
        path = sp.fit_path(pd.DataFrame(COLUMNS | {"age": np.where(gaps, np.nan, X[:, 0])}), Y)
    filled = np.where(gaps, X[~gaps, 0].mean(), X[:, 0])
    assert_same_path(path, sp.fit_path(np.column_stack([filled, gaps, X[:, 1:]]), Y))


def test_rows_without_a_target_are_dropped_with_their_weights_and_folds():
    kept, weights, folds = np.arange(120) % 7 > 0, uneven_weights(120), np.arange(120) % 4
    frame = pd.DataFrame(COLUMNS | {"y": np.where(kept, Y, np.nan), "fold": folds})
    with pytest.warns(sp.DataWarning, match="18 of 120"):
        cv = sp.cross_validate(frame, "y", folds="fold", weights=weights)
    assert_allclose(
        cv.mean, sp.cross_validate(X[kept], Y[kept], folds=folds[kept], weights=weights[kept]).mean
    )
    assert "18 of 120" in cv.path.notes[0]


def test_per_row_results_line_up_with_the_frame_when_rows_are_dropped():
    kept = np.arange(120) % 7 > 0
    frame = pd.DataFrame(COLUMNS | {"y": np.where(kept, Y, np.nan)})
    with pytest.warns(sp.DataWarning):
        cv = sp.cross_validate(frame, "y", lambdas=GRID, keep_predictions=True)
    assert len(cv.fold_ids) == len(cv.predictions) == 120
    assert_array_equal(np.isnan(cv.predictions[:, 0]), ~kept)


def test_a_log_target_is_predicted_in_its_own_units():
    y = Y / 10  # so that no row rules the smearing factor, and is capped
    path, logged = sp.fit_path(X, np.exp(y), log_target=True, lambdas=GRID), sp.fit_path(X, y, lambdas=GRID)
    assert_same_path(path, logged, atol=1e-10)
    eta = logged.predict(X)
    expected = np.exp(eta) * np.exp(y[:, None] - eta).mean(axis=0)
    assert_allclose(path.predict(X), expected)
    assert_allclose(path.at(GRID[1]).predict(X), expected[:, 1])


@pytest.mark.parametrize(("family", "names"), [("cox", ["time", "event"]), ("mgaussian", ["u", "v"])])
def test_several_columns_as_the_target(family, names):
    X, y, options = problem(family, p=3)
    frame = pl.DataFrame(dict(zip(["a", "b", "c", *names], np.hstack([X, y]).T)))
    assert_same_path(sp.fit_path(frame, names, **options), sp.fit_path(X, y, **options), atol=1e-4)


def test_text_labels_are_predicted_as_text():
    X, y, options = problem("binomial", p=3)
    frame = pd.DataFrame(X).assign(state=np.where(y, "ill", "well"))
    model = sp.fit(frame, "state", 0.02, positive="ill", **options)
    expected = sp.fit(X, y, 0.02, **options).predict(X) > 0.5
    assert_array_equal(model.predict(frame, kind="class"), np.where(expected, "ill", "well"))


def test_names_reach_tables_and_plots():
    path = sp.fit_path(pl.DataFrame(COLUMNS), Y)
    assert path.at(index=-1).table()["term"].to_list()[1:] == list(COLUMNS)
    assert set(COLUMNS) <= {text.get_text() for text in path.plot(Figure().subplots()).texts}


@pytest.mark.parametrize("option", ["y", "weights", "unpenalized", "folds", "groups"])
def test_a_misspelt_column_gets_a_suggestion(option):
    with pytest.raises(sp.InputError, match="Did you mean 'dose'"):
        sp.cross_validate(pl.DataFrame(COLUMNS), **{"y": Y, option: "dosse"})


def test_a_masked_weight_is_still_refused_when_rows_are_dropped():
    frame = pd.DataFrame(COLUMNS | {"y": np.where(np.arange(120) > 0, Y, np.nan)})
    weights = np.ma.masked_array(np.ones(120), np.arange(120) == 5)
    with pytest.raises(sp.InputError, match="weights has a missing value"):
        sp.fit_path(frame, "y", weights=weights)


def test_repeated_fold_labels_follow_their_rows_when_some_are_dropped():
    kept, folds = np.arange(120) % 7 > 0, np.array([np.arange(120) % 4, np.arange(120) // 30])
    with pytest.warns(sp.DataWarning):
        cv = sp.cross_validate(
            pd.DataFrame(COLUMNS | {"y": np.where(kept, Y, np.nan)}), "y", folds=folds, lambdas=GRID
        )
    assert_array_equal(cv.fold_ids, np.where(kept, folds, -1))


def test_a_series_of_factors_frees_a_category_as_a_dict_does():
    frame = pd.DataFrame(COLUMNS | {"town": list("abc") * 40})
    by_dict, by_series = (
        sp.fit(frame, Y, 0.1, penalty_factor=kind({"town": 0})) for kind in (dict, pd.Series)
    )
    assert by_series.feature_names == by_dict.feature_names
    assert "town=a" not in by_series.feature_names
    assert_array_equal(by_series.coef, by_dict.coef)


def test_a_list_of_misspelt_targets_is_not_taken_for_labels():
    frame = pl.DataFrame({"time": [1.0, 2, 3, 4], "event": [1, 0, 1, 1], "age": [50, 61, 72, 43]})
    with pytest.raises(sp.InputError, match="'Days'"):
        sp.fit_path(frame, ["Days", "Died"], family="cox")
