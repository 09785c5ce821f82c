"""The Huber and quantile families against exact solutions, and the parameters that families learn."""

import dask.array as da
import exact_quantile
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import TIGHT, assert_same_path, certified_path, each_storage, problem, uneven_weights
from scipy import optimize, special, stats

import shrinkpath as sp
from shrinkpath.estimators import GLMRegressor, GLMRegressorCV
from shrinkpath.families import Huber, NegativeBinomial, Quantile

each_robust_family = pytest.mark.parametrize("family", [Huber(), Quantile(0.8)], ids=["huber", "quantile"])
each_learning_family = pytest.mark.parametrize(
    ("family", "parameter"), [(Huber(), "delta"), (Quantile(0.8), "smoothing"), (NegativeBinomial(), "theta")]
)


def heavy_tailed(n, p, size=1.0, errors="t"):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    signal = size * X[:, :3] @ [1, -1, 0.5]
    draws = {
        "t": lambda: signal + rng.standard_t(2, n),
        "skewed": lambda: signal + rng.exponential(size=n) * np.exp(X[:, 0] / 2),
        "counts": lambda: rng.poisson(np.exp(signal / 2)).astype(float),
        "mostly 0": lambda: np.maximum(signal + rng.normal(size=n) - 1, 0),
    }
    return X, draws[errors]()


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(
    ("n", "p", "size", "errors"),
    [
        (500, 5, 1, "t"),
        (200, 10, 100, "t"),
        (40, 100, 1, "t"),
        (300, 8, 1, "skewed"),
        (300, 8, 1, "counts"),
        (300, 8, 1, "mostly 0"),
    ],
)
def test_the_quantiles_objective_is_within_half_a_percent_of_the_exact_one(quantile, n, p, size, errors):
    X, y = heavy_tailed(n, p, size, errors)
    path = sp.fit_path(X, y, family=Quantile(quantile), lambdas=[0.1, 0.03, 0.005])
    assert path.converged.all()
    for lam, intercept, slopes in zip(path.lambdas, path.intercepts, path.coefs.T):
        least = exact_quantile.objective(X, y, quantile, lam, *exact_quantile.solve(X, y, quantile, lam))
        assert 1 - 1e-7 <= exact_quantile.objective(X, y, quantile, lam, intercept, slopes) / least <= 1.005


def test_the_half_percent_holds_where_a_square_fit_interpolates():
    X, y = heavy_tailed(60, 60)
    model = sp.fit(X, y, 1e-4, family="quantile")
    least = exact_quantile.objective(X, y, 0.5, 1e-4, *exact_quantile.solve(X, y, 0.5, 1e-4))
    assert exact_quantile.objective(X, y, 0.5, 1e-4, model.intercept, model.coef) / least <= 1.005


@each_robust_family
@pytest.mark.parametrize(
    ("n", "p", "options", "way"),
    [
        (60, 300, {}, "from event to event"),
        (60, 300, {"l1_ratio": 0.5, "unpenalized": [3]}, "from event to event"),
        (60, 20, {"penalty": "mcp"}, "from event to event"),
        (60, 20, {"lower": 0}, "line search"),
        (60, 20, {"column_groups": np.arange(20) // 4}, "line search"),
        (3000, 8, {}, "on a Cholesky factor"),
    ],
)
def test_each_route_is_certified(family, n, p, options, way):
    X, y = heavy_tailed(n, p)
    X[:, 5] = X[:, 0]
    options = options | {"weights": np.arange(n) % 4, "n_lambdas": 12, "lambda_min_ratio": 0.1}
    path = certified_path(X, y, family=family, **options)
    assert way in path.plan
    if len(options) == 3:  # the lasso takes one of two copies
        assert not (path.coefs[0] * path.coefs[5]).any()


def test_hubers_fit_is_scipys():
    X, y = heavy_tailed(200, 4)
    model = sp.fit(X, y, 0, family=Huber(0.7))
    found = optimize.least_squares(
        lambda b: y - b[0] - X @ b[1:], np.zeros(5), loss="huber", f_scale=0.7, ftol=1e-14
    )
    assert_allclose([model.intercept, *model.coef], found.x, atol=1e-5)


@pytest.mark.parametrize("size", [0, 1, 1000])
def test_hubers_threshold_follows_the_errors_and_not_the_signal_or_the_outliers(size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    y = size * X[:, 0] + 3 * rng.normal(size=2000)
    assert sp.fit(X, y, 0.1, family="huber").family.delta == pytest.approx(1.345 * 3, rel=0.06)
    y[:100] = 999_999_999
    model = sp.fit(X, y, 0, family="huber")
    assert model.family.delta == pytest.approx(1.345 * 3, rel=0.12)
    assert_allclose(model.coef, [size, 0, 0, 0, 0], atol=0.25)


@each_robust_family
@pytest.mark.parametrize(("unit", "level"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_the_units_of_y_do_not_matter(family, l1_ratio, unit, level):
    X, y = heavy_tailed(100, 20)
    options = {"family": family, "l1_ratio": l1_ratio, "scale_response": l1_ratio < 1, "n_lambdas": 15}
    plain, other = (sp.fit_path(X, each, **options) for each in (y, level + unit * y))
    assert other.converged.all()
    assert_allclose(other.coefs / unit, plain.coefs, atol=1e-3)
    assert_allclose((other.intercepts - level) / unit, plain.intercepts, atol=1e-3)


@each_robust_family
def test_a_constant_or_exact_y_is_fitted(family):
    X, _ = heavy_tailed(50, 4)
    constant = sp.fit(X, np.full(50, 7.0), 0.1, family=family)
    assert constant.converged and not constant.coef.any() and constant.intercept == pytest.approx(7)
    exact = sp.fit(X, 2 + X @ [1, 0, 3, 0], 0, family=family)
    assert exact.converged
    assert_allclose(exact.coef, [1, 0, 3, 0], atol=1e-4)


def test_theta_is_the_maximum_likelihood_estimate():
    X, y, _ = problem("negative_binomial", n=1500)
    exposure, weights = np.random.default_rng(0).uniform(0.5, 2, len(y)), uneven_weights(len(y))

    def cost(point):
        theta, means = np.exp(point[0]), exposure * np.exp(point[1] + X @ point[2:])
        return -np.average(stats.nbinom.logpmf(y, theta, theta / (theta + means)), weights=weights)

    best = optimize.minimize(cost, np.zeros(8), tol=1e-7).x
    model = sp.fit(X, y, 0, family="negative_binomial", exposure=exposure, weights=weights)
    assert model.family.theta == pytest.approx(np.exp(best[0]), rel=1e-3)
    assert_allclose(model.coef, best[2:], atol=1e-4)


def test_counts_with_no_extra_variance_get_poissons_fit():
    X, _, _ = problem()
    y = np.random.default_rng(0).binomial(4, special.expit(X[:, 0]))
    model = sp.fit(X, y, 0.01, family="negative_binomial")
    assert model.family.theta > 1000
    assert_allclose(model.coef, sp.fit(X, y, 0.01, family="poisson").coef, atol=1e-3)


@each_learning_family
def test_every_fold_learns_from_its_own_rows(family, parameter):
    X, y, _ = problem("negative_binomial")
    options = {"family": family, "lambdas": [0.1, 0.01], "tol": TIGHT}
    cv = sp.cross_validate(X, y, folds=3, metric="mae", **options)
    learned = {getattr(cv.path.family, parameter)}
    for fold, scores in enumerate(cv.fold_scores):
        test = cv.fold_ids == fold
        own = sp.fit_path(X[~test], y[~test], **options)
        assert_allclose(scores, own.evaluate(X[test], y[test], "mae"), rtol=1e-6)
        learned.add(getattr(own.family, parameter))
    assert len(learned) == 4


@each_learning_family
def test_an_outer_fold_is_tuned_without_its_test_rows(family, parameter):
    X, y, _ = problem("negative_binomial")
    outer = np.arange(len(y)) % 2
    options = {"family": family, "folds": 3, "n_lambdas": 5, "metric": "deviance"}
    nested = sp.nested_cv(X, y, outer_folds=outer, **options)
    alone = sp.cross_validate(X[outer != 0], y[outer != 0], **options)
    assert nested.tuning_scores[0] == pytest.approx(alone.best_score)
    assert getattr(nested.models[0].family, parameter) == pytest.approx(getattr(alone.path.family, parameter))


@each_learning_family
@pytest.mark.filterwarnings("ignore::shrinkpath.DataWarning")
def test_blocks_learn_what_memory_does(family, parameter):
    X, y, _ = problem("negative_binomial", n=300, p=3)
    options = {"family": family, "lambdas": [0.1, 0.03], "folds": 2, "adaptive": True, "tol": TIGHT}
    options |= {"l1_ratio": 0.5, "scale_response": True}
    in_memory = sp.cross_validate(X, y, **options)
    in_blocks = sp.cross_validate(da.from_array(X, (150, 3)), da.from_array(y, 150), **options)
    assert getattr(in_blocks.path.family, parameter) == pytest.approx(
        getattr(in_memory.path.family, parameter)
    )
    assert_same_path(in_blocks.path, in_memory.path)
    assert_allclose(in_blocks.fold_scores, in_memory.fold_scores, rtol=1e-6)


@each_learning_family
@each_storage
def test_one_penalty_is_the_paths_and_is_saved_with_what_it_learned(family, parameter, storage, tmp_path):
    X, y, _ = problem("negative_binomial")
    path = sp.fit_path(X, y, family=family, n_lambdas=6, tol=TIGHT)
    model = sp.fit(storage(X), y, path.lambdas[2], family=family, tol=TIGHT)
    assert_allclose(model.coef, path.coefs[:, 2], atol=1e-6)
    model.save(tmp_path / "model.json")
    loaded = sp.load(tmp_path / "model.json")
    assert loaded.family == model.family and parameter in str(loaded)
    assert loaded.evaluate(X, y, "deviance") == model.evaluate(X, y, "deviance")


def test_many_rows_in_blocks_learn_from_a_sample_of_them(monkeypatch):
    X, y = heavy_tailed(4000, 3)
    monkeypatch.setattr("shrinkpath.blocks.problem._MOST_LEARNING_ROWS", 1000)
    sampled = sp.fit(da.from_array(X, (2000, 3)), da.from_array(y, 2000), 0.01, family="huber").family.delta
    assert 0 < abs(sampled / sp.fit(X, y, 0.01, family="huber").family.delta - 1) < 0.1


@each_learning_family
def test_the_estimators_fit_the_same_models(family, parameter):
    X, y, _ = problem("negative_binomial")
    options = {"l1_ratio": 1, "standardize": True, "adaptive": True}
    expected = sp.fit(X, y, 0.01, family=family, **options)
    for estimator in (
        GLMRegressor(family, alpha=0.01, **options),
        GLMRegressorCV(family, alphas=[0.01], cv=2, **options),
    ):
        assert_allclose(estimator.fit(X, y).coef_, expected.coef, atol=1e-6)
        assert getattr(estimator.model_.family, parameter) == getattr(expected.family, parameter)
        assert 0 < estimator.score(X, y) < 1


def test_a_quantile_is_tuned_and_judged_by_the_pinball_loss():
    X, y = heavy_tailed(900, 6, errors="skewed")
    cv = sp.cross_validate(X[:400], y[:400], family=Quantile(0.9), folds=3, n_lambdas=10)
    model, rows = cv.at("min"), (X[400:], y[400:])
    assessment = model.assess(*rows)
    assert cv.metric == "pinball" and assessment.has_skill
    assert assessment["pinball"] == pytest.approx(
        exact_quantile.pinball(*rows, 0.9, model.intercept, model.coef)
    )
    assert (
        assessment["coverage"] == np.mean(rows[1] <= model.predict(rows[0])) == pytest.approx(0.9, abs=0.04)
    )
    with pytest.raises(sp.InputError, match="does not suit the huber family"):
        sp.cross_validate(X, y, family="huber", metric="pinball")


@each_robust_family
def test_stability_selection_is_not_swayed_by_outliers(family):
    X, y = heavy_tailed(400, 12, 2)
    y[:10] = 1e6
    assert set(sp.stability_selection(X, y, family=family, pairs=8).selected) >= {"x0", "x1"}
