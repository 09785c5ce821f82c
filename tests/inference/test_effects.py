import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import shrinkpath as sp

R = json.loads((Path(__file__).parent / "robust_fits.json").read_text())


def correlated(rng, n, p, rho):
    places = np.arange(p)
    return rng.standard_normal((n, p)) @ np.linalg.cholesky(rho ** np.abs(places[:, None] - places)).T


def textbook_cr2(X, y, groups, tested):
    """The covariance of the `tested` slopes, and its degrees of freedom, from n × n matrices."""
    Z = np.column_stack([X, np.ones(len(X))])
    directions, leftover = np.linalg.pinv(Z)[tested], np.eye(len(Z)) - Z @ np.linalg.pinv(Z)
    products, are_mates = np.outer(leftover @ y, leftover @ y), groups[:, None] == groups
    shared = products[are_mates & ~np.eye(len(y), dtype=bool)].mean() if are_mates.sum() > len(y) else 0
    errors = max(shared, 0) * are_mates + (products.diagonal().mean() - max(shared, 0)) * np.eye(len(y))
    vectors = []
    for label in np.unique(groups):
        own = groups == label
        values, axes = np.linalg.eigh(leftover[np.ix_(own, own)])
        vectors.append(directions[:, own] @ (axes / np.sqrt(values)) @ axes.T @ leftover[own])
    sums = np.array(vectors) @ y
    vectors = np.linalg.inv(np.linalg.cholesky(directions @ errors @ directions.T)) @ np.array(vectors)
    bias = sum(np.trace(each @ errors @ each.T) for each in vectors) / len(tested)
    blocks = [first @ errors @ second.T / bias for first in vectors for second in vectors]
    spread = sum(np.trace(block @ block) + np.trace(block) ** 2 for block in blocks)
    return sums.T @ sums / bias, len(tested) * (len(tested) + 1) / spread


@pytest.mark.parametrize(("is_clustered", "shared"), [(False, 0), (True, 0), (True, 10)])
def test_least_squares_has_the_textbook_intervals(is_clustered, shared):
    rng = np.random.default_rng(0)
    X = correlated(rng, 50, 3, 0.6) * [1, 1e4, 1e-3] + 5
    y = X[:, 0] + rng.standard_normal(50) * X[:, 0]
    groups = rng.integers(12, size=50) if is_clustered else None
    y += shared * np.sin(groups) if is_clustered else 0
    found = sp.effects(X, y, level=0.9, groups=groups)
    slopes = np.linalg.lstsq(np.column_stack([X, np.ones(50)]), y)[0][:3]
    np.testing.assert_allclose(found.estimate, slopes, rtol=1e-8)
    for j in range(3):
        variance, df = textbook_cr2(X, y, groups if is_clustered else np.arange(50), [j])
        se = variance.item() ** 0.5
        expected = se, df, slopes[j] + stats.t.ppf(0.95, df) * se, 2 * stats.t.sf(abs(slopes[j]) / se, df)
        np.testing.assert_allclose(
            [found.se[j], found.df[j], found.upper[j], found.p_value[j]], expected, 1e-6
        )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_glm_has_the_hc2_errors_of_its_working_regression(family):
    rng = np.random.default_rng(1)
    X, weights = correlated(rng, 200, 3, 0.5), rng.uniform(0.5, 2, 200)
    if family == "binomial":
        y, peer = 1.0 * (rng.logistic(size=200) < X[:, 0]), LogisticRegression(C=np.inf, tol=1e-10)
        mean = peer.fit(X, y, weights).predict_proba(X)[:, 1]
    else:
        y, peer = rng.poisson(np.exp(X[:, 0] / 2)), PoissonRegressor(alpha=0, tol=1e-10)
        mean = peer.fit(X, y, weights).predict(X)
    curvature = weights * mean * (1 - mean if family == "binomial" else 1)
    Z = np.column_stack([X, np.ones(200)])
    influence = Z @ np.linalg.inv(Z.T * curvature @ Z)
    scores = weights * (y - mean) / np.sqrt(1 - curvature * np.vecdot(influence, Z))
    found = sp.effects(X, y, family=family, weights=weights)
    np.testing.assert_allclose(found.estimate, peer.coef_.ravel(), atol=1e-5)
    np.testing.assert_allclose(found.se, np.linalg.norm(influence.T * scores, axis=1)[:3], rtol=1e-4)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_agrees_with_coxph(ties):
    frame, expected = pl.DataFrame(R["data"]), R[ties]
    roles = {"strata": "site", "weights": "w", "groups": "id"}
    found = sp.effects(frame, ["start", "stop", "event"], family="cox", ties=ties, **roles)
    np.testing.assert_allclose(found.estimate, expected["estimate"], atol=1e-5)
    assert ((found.se / expected["se"] > 1) & (found.se / expected["se"] < 1.05)).all()  # R ignores leverage

    X, values = frame["a", "b"].to_numpy(), frame["start", "stop", "event", "site"].to_numpy() * 1.0
    likelihood = sp.families.Cox(ties).bind(values, frame["w"].to_numpy() * 1.0)
    scores = likelihood.score_residuals((X @ expected["estimate"])[None], X.T.copy())
    np.testing.assert_allclose(scores.T[:40], expected["scores"], atol=1e-7)


def table_with_levels(n=90):
    rng = np.random.default_rng(2)
    kind, x = rng.choice(list("abcd"), n, p=[0.2, 0.4, 0.2, 0.2]), rng.standard_normal(n)
    return pl.DataFrame({"kind": kind, "x": x, "y": x + (kind == "c") + rng.standard_normal(n)})


@pytest.mark.parametrize(("reference", "base"), [(None, "b"), ({"kind": "d"}, "d")])
def test_levels_are_compared_with_the_base_and_tested_jointly(reference, base):
    frame, groups = table_with_levels(), np.arange(90) // 3
    frame = frame.with_columns(pl.col("y") + np.sin(groups))
    found = sp.effects(frame, "y", of="kind", reference=reference, groups=groups)
    levels = [level for level in "abcd" if level != base]
    assert found.names == tuple(f"kind={level}" for level in levels) and set(found.bases) == {base}
    X, y = np.column_stack([*(frame["kind"] == level for level in levels), frame["x"]]), frame["y"].to_numpy()
    slopes = np.linalg.lstsq(np.column_stack([X, np.ones(90)]), y)[0][:3]
    covariance, df = textbook_cr2(X, y, groups, [0, 1, 2])
    statistic = slopes @ np.linalg.solve(covariance, slopes) * (df - 2) / (3 * df)
    np.testing.assert_allclose(found.estimate, slopes)
    np.testing.assert_allclose(found.joint_tests["kind"].p_value, stats.f.sf(statistic, 3, df - 2), 1e-6)


def test_holm_adjusts_the_p_values():
    found = sp.effects(table_with_levels(), "y")
    raw = np.sort(found.p_value)
    holm = [min(1, max((4 - i) * raw[i] for i in range(k + 1))) for k in range(4)]
    np.testing.assert_allclose(np.sort(found.p_adjusted), holm)


def confounded(seed, n=100, p=150):
    """x1 hardly shows in a lasso for y, yet leaving it out would bias x0. Its neighbour x5 has no effect."""
    rng = np.random.default_rng(seed)
    X = correlated(rng, n, p, 0.8)
    return X, X[:, [0, 1, 4, 60]] @ [1, 0.4, 0.5, -1] + rng.standard_normal(n)


def test_double_selection_covers_with_more_columns_than_rows():
    runs = [sp.effects(*confounded(seed), of=[0, 5]) for seed in range(60)]
    assert {found.method for found in runs} == {"double selection"}
    assert all("x1" in found.controls["x0"] for found in runs)
    covered = np.mean([(found.lower <= [1, 0]) & (found.upper >= [1, 0]) for found in runs], axis=0)
    errors = np.array([(found.estimate - [1, 0]) / found.se for found in runs])
    assert covered.min() >= 0.88 and np.abs(errors.mean(axis=0)).max() < 0.4 and 0.8 < errors.std() < 1.25


def test_storage_and_units_change_nothing():
    X, y = confounded(0)
    X[np.abs(X) < 0.3] = 0
    dense, other = sp.effects(X, y, of=0), sp.effects(sparse.csr_array(X * 1e3), y * 1e-4, of=0)
    np.testing.assert_allclose([other.estimate * 1e7, other.se * 1e7], [dense.estimate, dense.se], 1e-6)


def test_unpenalized_columns_are_always_controls():
    X, y = confounded(0)
    assert "x99" not in sp.effects(X, y, of=0).controls["x0"]
    assert "x99" in sp.effects(X, y, of=0, unpenalized=[99]).controls["x0"]


def test_selecting_among_noise_gives_honest_p_values():
    rng = np.random.default_rng(3)
    runs = [
        sp.effects(rng.standard_normal((80, 200)), rng.standard_normal(80), seed=seed) for seed in range(60)
    ]
    assert {found.method for found in runs} == {"sample splitting"}
    p_values = np.concatenate([found.p_value for found in runs])
    assert len(p_values) > 40 and stats.kstest(p_values, "uniform").pvalue > 0.05


def test_a_split_finds_strong_columns_and_says_what_it_did():
    found = sp.effects(*confounded(0, n=200))
    assert {"x0", "x60"} <= set(np.array(found.names)[found.p_adjusted < 0.05])
    assert found.n_rows == 100 and "selected columns alone" in repr(found)


def test_what_cannot_be_estimated_is_marked_and_the_rest_stands():
    frame = table_with_levels()
    plain = sp.effects(frame, "y", of="x")
    frame = frame.with_columns(twice=2 * pl.col("x"), flat=1.0, first=pl.int_range(90) == 0)
    with pytest.warns(
        sp.DataWarning,
        match="no estimate for 'x', 'twice', 'flat'.*Some of 'x', 'twice' .*no interval for 'first",
    ):
        found = sp.effects(frame, "y")
    assert found.table()["se"].is_null().to_list() == [False] * 3 + [True] * 4
    copied = sp.effects(table_with_levels().with_columns(again=pl.col("kind")), "y", of="x")
    np.testing.assert_allclose([copied.estimate, copied.se], [plain.estimate, plain.se])


@pytest.mark.parametrize("family", ["binomial", "probit", "poisson", "cox"])
def test_a_level_without_events_leaves_the_other_estimates_as_without_its_rows(family):
    frame = table_with_levels(300).with_columns(y=(pl.col("y") > 0) & (pl.col("kind") != "a"))
    frame, y = frame.cast({"y": pl.Int64}), "y"
    if family == "cox":
        frame, y = frame.with_columns(time=pl.int_range(1, 301)), ["time", "y"]
    with pytest.warns(sp.DataWarning, match="no estimate for 'kind=a'.*predict perfectly"):
        found = sp.effects(frame, y, family=family)
    rest = sp.effects(frame.filter(pl.col("kind") != "a"), y, family=family)
    np.testing.assert_allclose([found.estimate[1:], found.se[1:]], [rest.estimate, rest.se], 1e-5)


def test_a_level_whose_events_all_come_first_is_adjusted_for_as_a_stratum():
    rng = np.random.default_rng(4)
    x, is_early = rng.standard_normal(200), np.arange(200) < 60
    time = rng.exponential(np.exp(-x / 2)) + 100 * ~is_early
    frame = pl.DataFrame(
        {"x": x, "early": is_early, "time": time, "event": is_early | (rng.random(200) < 0.7)}
    )
    with pytest.warns(sp.DataWarning, match="no estimate for 'early.*strata to 60 rows"):
        found = sp.effects(frame, ["time", "event"], family="cox")
    stratified = sp.effects(frame, ["time", "event"], family="cox", strata="early")
    np.testing.assert_allclose([found.estimate[:1], found.se[:1]], [stratified.estimate, stratified.se], 1e-5)


def test_complete_separation_gives_no_estimates():
    X = np.random.default_rng(0).standard_normal((100, 2))
    with pytest.warns(sp.DataWarning, match="no estimate"):
        assert np.isnan(sp.effects(X, X[:, 0] > 0, family="binomial").estimate).all()


def test_rows_of_no_weight_count_for_nothing():
    X, y = confounded(0, n=140)
    weighted = sp.effects(X, y, of=0, weights=np.arange(140) < 100, groups=np.arange(140) // 2)
    fewer = sp.effects(X[:100], y[:100], of=0, groups=np.arange(100) // 2)
    np.testing.assert_allclose([weighted.lower, weighted.upper], [fewer.lower, fewer.upper], 1e-6)


def test_the_table_and_plot_show_ratios():
    from matplotlib.figure import Figure

    found = sp.effects(table_with_levels(300).with_columns(pl.col("y") > 0), "y", family="binomial")
    table = pickle.loads(pickle.dumps(found)).table()
    np.testing.assert_allclose(table["odds_ratio_lower"], np.exp(found.lower))
    ax = found.plot(Figure().add_subplot(), standardized=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(found.names)
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 0], table["odds_ratio"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"of": "kin"}, "Did you mean 'kind'"),
        ({"of": []}, "is empty"),
        ({"level": 95}, "between 0 and 1"),
        ({"curves": True}, "no one effect"),
        ({"l1_ratio": 0.5}, "does not apply"),
        ({"family": "multinomial"}, "not available"),
        ({"groups": np.zeros(90)}, "one label"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises((sp.InputError, sp.InputTypeError), match=message):
        sp.effects(table_with_levels(), "y", **options)


@pytest.mark.parametrize(("p", "method"), [(3, "all columns"), (60, "double selection")])
def test_curves_remove_a_confounder_that_a_line_cannot(p, method):
    rng = np.random.default_rng(4)
    X = rng.uniform(-2, 2, (500, p))
    X[:, 0] = X[:, 1] ** 2 + rng.standard_normal(500)
    y = 0.5 * X[:, 0] + X[:, 1] ** 2 + rng.standard_normal(500)
    curved = sp.effects(X, y, of=0, curves=True)
    assert curved.method == method and curved.names == ("x0",)
    assert curved.lower < 0.5 < curved.upper < 0.7 < sp.effects(X, y, of=0).lower


@pytest.mark.parametrize("family", ["gaussian", "cox"])
def test_a_control_that_marks_one_row_hardly_changes_an_interval(family):
    frame = table_with_levels(200).with_columns(pl.col("y").exp(), event=1)
    y = ["y", "event"] if family == "cox" else "y"
    marked = sp.effects(frame.with_columns(first=pl.int_range(200) == 0), y, of="x", family=family)
    assert marked.se == pytest.approx(sp.effects(frame[1:], y, of="x", family=family).se, rel=0.02)


@pytest.mark.parametrize("slope", [0, 0.3])
def test_an_exact_fit_gets_no_p_values_from_its_rounding_errors(slope):
    X = np.random.default_rng(0).standard_normal((40, 5))
    with pytest.warns(sp.DataWarning, match="the fit is exact"):
        assert np.isnan(sp.effects(X, 1 + slope * X[:, 0]).p_value).all()


def test_a_factor_common_to_all_columns_biases_no_estimate():
    """Each control says a little of the judged column, so a few of them would leave part of 40 effects in it."""
    errors = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((100, 150)) + rng.standard_normal((100, 1))
        found = sp.effects(X, X[:, 1:41].sum(axis=1) / 10 + rng.standard_normal(100), of=[0])
        errors.append(found.estimate[0] / found.se[0])
        assert found.n_factors == 1 and "1 common factor" in found.meaning
    assert abs(np.mean(errors)) < 0.5 and np.std(errors) < 1.3
    assert sp.effects(correlated(rng, 100, 150, 0.8), rng.standard_normal(100), of=[0]).n_factors == 0


@pytest.mark.parametrize("family, label", [("binomial", "odds of"), ("probit", "probit of")])
def test_a_binary_summary_names_its_scale(family, label):
    X, noise = np.split(np.random.default_rng(0).standard_normal((80, 3)), [2], axis=1)
    assert label in str(sp.effects(X, X[:, 0] > noise[:, 0], family=family))
