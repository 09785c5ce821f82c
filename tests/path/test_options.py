"""Every family, storage and option gives the optimum of the stated objective."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    GRID,
    TIGHT,
    assert_same_path,
    certified_path,
    each_family,
    each_storage,
    least_squares,
    offset_for,
    problem,
    uneven_weights,
)
from sklearn.linear_model import ElasticNet, PoissonRegressor

import shrinkpath as sp

FACTORS = [0, 0.5, 1, 2, np.inf, 1]
OPTIONS = {
    "lasso": {},
    "elastic_net": {"l1_ratio": 0.5},
    "ridge": {"l1_ratio": 0},
    "weights": {"weights": uneven_weights(120)},
    "offset": {"offset": True},
    "factors": {"penalty_factor": FACTORS},
    "bounds": {"lower": -0.1, "upper": 0.2},
    "nonnegative": {"lower": 0},
    "bounded_ridge": {"l1_ratio": 0, "upper": 0.1, "unpenalized": [1]},
    "unscaled": {"standardize": False},
    "no_intercept": {"intercept": False},
    "glmnet": {"convention": "glmnet", "l1_ratio": 0.5, "penalty_factor": FACTORS},
    "together": {
        "l1_ratio": 0.3,
        "weights": uneven_weights(120) * (np.arange(120) % 7 > 0),
        "offset": True,
        "penalty_factor": FACTORS,
        "lower": -0.2,
        "standardize": False,
        "scale_response": True,
    },
}


@each_family
@each_storage
@pytest.mark.parametrize("name", OPTIONS)
def test_the_automatic_path_is_certified(family, storage, name):
    X, y, options = problem(family)
    options |= OPTIONS[name] | ({"offset": offset_for(family, 120)} if "offset" in OPTIONS[name] else {})
    path = certified_path(storage(X), y, n_lambdas=12, **options)
    assert (np.diff(path.lambdas) < 0).all()
    assert path.deviance_ratio[-1] > path.deviance_ratio[0]


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.05])
@pytest.mark.parametrize("standardize", [True, False])
def test_gaussian_equals_scikit_learn(l1_ratio, standardize):
    X, y, _ = problem()
    weights = uneven_weights(len(y))
    scales = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal()) if standardize else 1
    model = sp.fit(X, y, 0.05, l1_ratio=l1_ratio, weights=weights, standardize=standardize)
    peer = ElasticNet(0.05, l1_ratio=l1_ratio, tol=1e-14).fit(X / scales, y, weights)
    assert_allclose(model.coef, peer.coef_ / scales, atol=1e-9)
    assert_array_equal(model.coef == 0, peer.coef_ == 0)
    assert model.intercept == pytest.approx(peer.intercept_, abs=1e-9)


def test_poisson_with_exposure_equals_weighted_rates_in_scikit_learn():
    X, y, options = problem("poisson")
    years = uneven_weights(len(y))
    model = sp.fit(X, y, 0.1, l1_ratio=0, exposure=years, standardize=False, tol=TIGHT, **options)
    peer = PoissonRegressor(alpha=0.1 / years.mean(), tol=1e-12, solver="newton-cholesky")
    assert_allclose(model.coef, peer.fit(X, y / years, years).coef_, atol=1e-7)
    with pytest.raises(sp.InputError, match="exposure"):
        model.predict(X)


@each_family
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
def test_the_grid_starts_where_the_first_column_enters(family, l1_ratio):
    X, y, options = problem(family)
    path = sp.fit_path(X, y, l1_ratio=l1_ratio, **options)
    assert path.lambdas[0] == path.lambda_max
    assert path.n_nonzero[0] == 0
    assert sp.fit(X, y, 0.999 * path.lambda_max, l1_ratio=l1_ratio, **options).n_nonzero == 1


@pytest.mark.parametrize(("p", "given", "ratio"), [(6, None, 1e-4), (130, None, 1e-2), (6, 0.3, 0.3)])
def test_the_lasso_grid_ends_at_its_ratio(p, given, ratio):
    X, y, _ = problem(p=p)
    start = abs((X / X.std(0)).T @ (y - y.mean())).max() / len(y)
    path = sp.fit_path(X, y, lambda_min_ratio=given, n_lambdas=30)
    assert_allclose(path.lambdas, np.geomspace(start, ratio * start, 30))


def test_a_saturated_path_stops_and_says_so():
    X, y, _ = problem(n=30, p=200)
    path = certified_path(X, y, lambda_min_ratio=1e-6)
    assert path.stop_reason == "saturated"
    assert len(path.lambdas) < 100
    assert path.deviance_ratio[-1] > 0.999


def test_a_scaled_response_frees_the_elastic_net_from_the_units_of_y():
    X, y, _ = problem()
    small, large = (sp.fit_path(X, unit * y, l1_ratio=0.5, scale_response=True) for unit in (1, 1000))
    assert_allclose(large.lambdas, 1000 * small.lambdas)
    assert_allclose(large.coefs, 1000 * small.coefs, atol=1e-6)


def test_a_gaussian_offset_is_subtracted_from_y():
    X, y, _ = problem()
    offset = offset_for("gaussian", len(y))
    assert_same_path(sp.fit_path(X, y, offset=offset), sp.fit_path(X, y - offset), atol=1e-10)


@each_storage
def test_without_an_intercept_a_constant_column_is_an_ordinary_one(storage):
    X, y, _ = problem()
    with_ones = storage(np.column_stack([np.ones(len(y)), X]))
    path = certified_path(with_ones, y, lambdas=GRID, intercept=False, unpenalized=[0])
    expected = sp.fit_path(X, y, lambdas=GRID)
    assert_allclose(path.coefs, np.vstack([expected.intercepts, expected.coefs]), atol=1e-9)
    assert not path.intercepts.any()


@each_family
@pytest.mark.parametrize("limit", [0, 3, 10])
def test_max_features_ends_the_grid_just_before_the_limit_is_passed(family, limit):
    X, y, options = problem(family, p=30)
    options["lambda_min_ratio"] = 0.05
    whole, path = sp.fit_path(X, y, **options), certified_path(X, y, max_features=limit, **options)
    assert path.stop_reason == "max_features"
    assert_array_equal(path.lambdas, whole.lambdas[: np.argmax(whole.n_nonzero > limit)])


@pytest.mark.parametrize("family", ["multinomial", "grouped"])
def test_an_unpenalized_multinomial_has_slopes_of_mean_zero(family):
    X, y, options = problem(family)
    assert_allclose(sp.fit(X, y, 0, **options).coef.mean(axis=0), 0, atol=1e-12)


def test_max_features_is_never_passed_in_silence():
    X, y, _ = problem()
    with pytest.raises(sp.InputError, match="max_features"):
        sp.fit_path(X, y, l1_ratio=0, max_features=2)


@each_storage
@pytest.mark.parametrize("blend", [0, 0.3])
def test_the_relaxed_lasso_blends_in_least_squares_on_the_selection(storage, blend):
    X, y, _ = problem(p=12)
    lasso, relaxed = (sp.fit_path(storage(X), y, lambdas=[5, *GRID], relax=share) for share in (1, blend))
    for slopes, intercept, i in zip(lasso.coefs.T, lasso.intercepts, range(4)):
        refit = np.zeros(12)
        level, refit[slopes != 0] = least_squares(X[:, slopes != 0], y)
        assert_allclose(relaxed.coefs[:, i], blend * slopes + (1 - blend) * refit, atol=1e-10)
        assert relaxed.intercepts[i] == pytest.approx(blend * intercept + (1 - blend) * level)
    assert_array_equal(relaxed.coefs == 0, lasso.coefs == 0)
    assert_allclose(relaxed.deviance_ratio, 1 - relaxed.evaluate(X, y) / y.var(), atol=1e-10)


@each_family
def test_a_fully_relaxed_fit_is_the_unpenalized_fit_on_the_selection(family):
    X, y, options = problem(family)
    lam = 0.5 * sp.fit_path(X, y, n_lambdas=1, **options).lambda_max
    chosen = np.atleast_2d(sp.fit(X, y, lam, **options).coef).any(axis=0)
    relaxed = sp.fit(X, y, lam, relax=0, tol=TIGHT, **options)
    assert 0 < chosen.sum() < 6
    unpenalized = sp.fit(X[:, chosen], y, 0, tol=TIGHT, **options)
    assert_allclose(relaxed.predict(X), unpenalized.predict(X[:, chosen]), rtol=1e-6)
    assert not relaxed.coef[..., ~chosen].any()


@pytest.mark.parametrize("form", [iter, lambda names: dict.fromkeys(names).keys()], ids=["iterator", "keys"])
@pytest.mark.parametrize("option", ["names", "unpenalized", "curves"])
def test_columns_may_be_listed_by_an_iterator_or_by_keys(option, form):
    X = np.random.default_rng(0).standard_normal((30, 3))
    y, options = X[:, 0] ** 2 + X[:, 1], {"names": ["a", "b", "c"], "unpenalized": ["b"], "curves": ["a"]}
    expected = sp.fit_path(X, y, lambdas=[0.1], **options)
    path = sp.fit_path(X, y, lambdas=[0.1], **options | {option: form(options[option])})
    assert_array_equal(pickle.loads(pickle.dumps(path)).coefs, expected.coefs)


def test_a_refit_keeps_the_names_that_the_path_was_given():
    X, names = np.random.default_rng(0).standard_normal((30, 3)), ["a", "b", "c"]
    path = sp.fit_path(X, X[:, 0], names=names, lambdas=[0.1])
    names.reverse()
    assert path.refit(X, X[:, 0], 0.2).selected == ["a"]
