"""Cross-validation of a large problem ends once its curve has turned. Here small problems count as large."""

import numpy as np
import pytest
import scipy.sparse as sps
from numpy.testing import assert_allclose
from problems import problem

import shrinkpath as sp
from shrinkpath.engine import plan
from shrinkpath.tuning import fold_scores
from shrinkpath.tuning.turning import WITH_CURVES, end_of_valley, has_turned

PAST_BEST = "past the best score"


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(plan, "_SLOW_RANK", 1)


def assert_starts_alike(cut, whole):
    length = len(cut.lambdas)
    assert cut.path.stop_reason == PAST_BEST and cut.index_min + 6 <= length - 1 < len(whole.lambdas) - 1
    assert cut.mean[-1] != pytest.approx(cut.best_score, rel=0.009)
    assert (cut.index_min, cut.index_1se, cut.relax_min) == (
        whole.index_min,
        whole.index_1se,
        whole.relax_min,
    )
    assert_allclose(cut.lambdas, whole.lambdas[:length])
    assert_allclose(cut.fold_scores, whole.fold_scores[:, :length], rtol=1e-3)
    assert_allclose(cut.null_scores, whole.null_scores)
    assert_allclose(cut.predictions, whole.predictions[..., :length], rtol=5e-3, atol=5e-3)
    assert_allclose(cut.path.coefs, whole.path.coefs[..., :length], atol=1e-3)


@pytest.mark.parametrize(
    ("family", "storage", "options"),
    [
        ("gaussian", np.asarray, {}),
        ("gaussian", sps.csc_array, {"l1_ratio": 0.5, "unpenalized": [0]}),
        ("gaussian", np.asarray, {"metric": "r2", "repeats": 2}),
        ("gaussian", np.asarray, {"relax": [0.5, 1]}),
        ("binomial", np.asarray, {}),
        ("multinomial", np.asarray, {}),
        ("cox", np.asarray, {}),
    ],
)
def test_both_rules_choose_as_on_the_whole_grid(request, family, storage, options):
    X, y, model = problem(family, n=200, p=250)
    options = model | options | {"folds": 4, "keep_predictions": True}
    whole = sp.cross_validate(storage(X), y, **options)
    request.getfixturevalue("large")
    assert_starts_alike(sp.cross_validate(storage(X), y, **options), whole)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_folds_go_on_from_where_they_stopped_if_the_guess_was_short(request, monkeypatch, family):
    X, y, options = problem(family, n=200, p=250)
    options |= {"folds": 4, "keep_predictions": True}
    whole = sp.cross_validate(X, y, **options)
    request.getfixturevalue("large")
    monkeypatch.setattr(fold_scores, "likely_turn", lambda *_: 2)
    assert_starts_alike(sp.cross_validate(X, y, **options), whole)


@pytest.mark.parametrize(
    "options",
    [
        {"n_lambdas": 60},
        {"lambda_min_ratio": 0.02},
        {"convention": "glmnet"},
        {"lambdas": np.geomspace(1, 0.01)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_grid_that_was_given_or_shaped_is_never_cut(large, options):
    X, y, _ = problem(n=200, p=250)
    assert len(sp.cross_validate(X, y, folds=4, **options).lambdas) == len(
        sp.fit_path(X, y, **options).lambdas
    )


def test_a_shallow_valley_is_left_once_some_folds_have_seen_the_end(large, monkeypatch):
    X, y, options = problem("binomial", n=8000, p=40)
    cut = sp.cross_validate(X, y, folds=4, **options)
    whole = sp.cross_validate(X, y, folds=4, lambda_min_ratio=1e-4, **options)
    assert cut.path.stop_reason == PAST_BEST and whole.mean[-1] < 1.01 * whole.best_score
    assert (cut.index_min, cut.index_1se) == (whole.index_min, whole.index_1se)
    assert (np.diff(cut.mean[cut.index_min :]) > 0).sum() >= 6


def test_a_second_valley_is_not_left_out():
    first, second = 1 + np.abs(np.arange(-5, 15)) / 1000, 1.001 + np.abs(np.arange(-10, 10)) / 1000
    assert end_of_valley(first) == 14
    assert end_of_valley(np.concatenate([first, second])) == 31
    assert end_of_valley(np.linspace(2, 1, 30)) is None


def test_a_small_problem_keeps_its_whole_grid():
    X, y, _ = problem(n=200, p=250)
    assert sp.cross_validate(X, y).path.stop_reason != PAST_BEST


@pytest.mark.parametrize(
    ("rise", "se", "expected"),
    [
        ([1.01, 1.02, 1.03, 1.04, 1.05, 1.06], 0.01, True),
        ([1.01, 1.02, 1.03, 1.04, 1.05, 1.06], 0.1, False),  # within its error
        ([1.001, 1.002, 1.003, 1.004, 1.005, 1.006], 0.0001, False),  # a plateau
        ([1.1, 1.2, 1.3], 0.01, False),  # too soon to tell
        ([1.1, 1.2, 1.3, 1.4, 1.3, 1.2], 0.01, False),  # falling again
    ],
)
def test_what_counts_as_turned(rise, se, expected):
    curve = np.array([[2, 1.5, 1, *rise]])
    assert has_turned(curve, np.full(curve.shape, se)) == expected


@pytest.mark.parametrize(("first", "expected"), [(1.05, True), (1.001, False), (2.0, False)])
def test_with_curves_a_slight_rise_ends_the_grid_only_after_a_real_gain_of_like_size(first, expected):
    curve = np.array([[first, 1.0, 1.001, 1.002, 1.004]])
    assert has_turned(curve, np.full(curve.shape, 0.02), wait=WITH_CURVES) == expected


def test_a_robust_loss_counts_as_large_sooner():
    X, y, _ = problem("gaussian", n=200, p=250)
    options = {"family": "huber", "folds": 50}
    cut = sp.cross_validate(X, y, **options)
    assert cut.path.stop_reason == PAST_BEST != sp.cross_validate(X, y, folds=50).path.stop_reason
    assert cut.index_min == sp.cross_validate(X, y, lambda_min_ratio=0.01, **options).index_min
