"""Every conversion in docs/migration.md, against the tool or formula that it converts from."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.cases import RECORDED, problem
from scikit_learn_versions import translated
from sklearn import linear_model

import shrinkpath as sp
from shrinkpath import textbook

TIGHT = {"tol": 1e-12, "max_iter": 100_000}

rng = np.random.default_rng(3)
N = 60
X = rng.standard_normal((N, 4)) * [1, 2, 0.5, 1] + 1
y = 3 * X[:, 0] - X[:, 1] + 2 * rng.standard_normal(N)
with_weights = pytest.mark.parametrize(
    "weights", [np.ones(N), rng.uniform(0.5, 3, N)], ids=["equal", "uneven"]
)


def unscaled(target, lam, l1_ratio, **options):
    return sp.fit(X, target, lam, l1_ratio=l1_ratio, standardize=False, tol=1e-8, **options)


@with_weights
@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
def test_elastic_net_alpha(l1_ratio, weights):
    theirs = linear_model.ElasticNet(0.4, l1_ratio=l1_ratio, **TIGHT).fit(X, y, weights)
    assert_allclose(unscaled(y, 0.4, l1_ratio, weights=weights).coef, theirs.coef_, atol=1e-9)


@with_weights
def test_ridge_alpha(weights):
    theirs = linear_model.Ridge(7.0).fit(X, y, weights)
    assert_allclose(unscaled(y, 7 / weights.sum(), 0, weights=weights).coef, theirs.coef_)


@with_weights
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5])
@pytest.mark.parametrize(("family", "cuts"), [("binomial", [2]), ("multinomial", [0, 4])])
def test_logistic_C(family, cuts, l1_ratio, weights):
    labels = np.digitize(y, cuts)
    given = {"C": 0.1, "l1_ratio": l1_ratio, "solver": "saga", "random_state": 0, **TIGHT}
    theirs = linear_model.LogisticRegression(**translated("LogisticRegression", given, labels, weights))
    ours = unscaled(labels, 1 / (0.1 * weights.sum()), l1_ratio, family=family, weights=weights)
    assert_allclose(np.atleast_2d(ours.coef), theirs.fit(X, labels, weights).coef_, atol=1e-7)


@pytest.mark.parametrize(("family", "name"), [("poisson", "PoissonRegressor"), ("gamma", "GammaRegressor")])
def test_glm_alpha(family, name):
    amounts = np.exp(y / 5)
    theirs = getattr(linear_model, name)(alpha=0.3, solver="newton-cholesky", **TIGHT).fit(X, amounts)
    assert_allclose(unscaled(amounts, 0.3, 0, family=family).coef, theirs.coef_, atol=1e-8)


@pytest.mark.parametrize(("k1", "k2"), [(0, 9), (50, 0), (50, 9)])
def test_textbook_sum_of_squares(k1, k2):
    """The optimality conditions of ‖y − Xb‖² + k₁‖b‖₁ + k₂‖b‖²."""
    model = unscaled(y, (k1 / 2 + k2) / N, k1 / (k1 + 2 * k2))
    pulls, active = 2 * X.T @ (y - model.predict(X)) - 2 * k2 * model.coef, model.coef != 0
    assert active.any()
    assert_allclose(pulls[active], k1 * np.sign(model.coef[active]), atol=1e-6)
    assert (np.abs(pulls[~active]) <= k1).all()


def test_textbook_ridge_with_a_penalized_intercept():
    ours = sp.fit(np.column_stack([np.ones(N), X]), y, 9 / N, l1_ratio=0, standardize=False, intercept=False)
    assert_allclose(ours.coef, textbook.ridge(X, y, 9))


def recorded(name):
    """R's data, options for our standard convention, penalties and slopes."""
    case = RECORDED["paths"][name]
    features, target, options = problem(case)
    options = {"l1_ratio": 1.0, **options, "convention": "standard", "tol": 1e-8}
    return features, target, options, np.array(case["lambdas"]), np.array(case["coefs"])


@pytest.mark.parametrize("name", ["gaussian-lasso", "gaussian-enet", "gaussian-ridge"])
def test_glmnet_gaussian(name):
    features, target, options, lambdas, expected = recorded(name)
    alpha = options["l1_ratio"]
    factor = alpha + (1 - alpha) / target.std()
    converted = sp.fit_path(
        features, target, lambdas=lambdas * factor, **options | {"l1_ratio": alpha / factor}
    )
    scaled = sp.fit_path(features, target, lambdas=lambdas, scale_response=True, **options)
    assert_allclose(converted.coefs, expected, atol=1e-6)
    assert_allclose(scaled.coefs, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["binomial-enet", "poisson-enet", "mgaussian-enet"])
def test_glmnet_other_families(name):
    features, target, options, lambdas, expected = recorded(name)
    assert_allclose(sp.fit_path(features, target, lambdas=lambdas, **options).coefs, expected, atol=1e-6)


def test_glmnet_penalty_factors():
    features, target, options, lambdas, expected = recorded("binomial-factors")
    factors = options["penalty_factor"]
    options["penalty_factor"] = factors * len(factors) / np.where(np.isinf(factors), 1, factors).sum()
    assert_allclose(sp.fit_path(features, target, lambdas=lambdas, **options).coefs, expected, atol=1e-6)
