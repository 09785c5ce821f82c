"""Probit regression against its likelihood, written out with SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import problem, uneven_weights
from scipy import optimize, special, stats
from sklearn.metrics import log_loss

import shrinkpath as sp
from shrinkpath.families.special import mills_ratio


def test_the_unpenalized_fit_maximizes_the_likelihood():
    X, y, _ = problem("binomial", n=300)
    weights = uneven_weights(len(y))
    best = optimize.minimize(
        lambda b: -np.average(stats.norm.logcdf((2 * y - 1) * (b[0] + X @ b[1:])), weights=weights),
        np.zeros(7),
        tol=1e-7,
    )
    model = sp.fit(X, np.where(y, "ill", "well"), 0, family="probit", positive="ill", weights=weights)
    assert_allclose([model.intercept, *model.coef], best.x, atol=1e-5)
    assert_allclose(model.predict(X), stats.norm.cdf(model.predict(X, kind="link")))
    assert "odds_ratio" not in model.table().columns


def test_the_deviance_is_clipped_at_the_same_chances_as_the_logistics():
    X, y, _ = problem("binomial")
    model = sp.fit(X, y, 0.01, family="probit")
    chances = model.predict(20 * X).clip(1e-5, 1 - 1e-5)
    assert model.evaluate(20 * X, y) == pytest.approx(2 * log_loss(y, chances))


def test_mills_ratio_is_exact_everywhere():
    x = np.append(np.linspace(0, 40, 4001), np.geomspace(40, 1e100, 200))
    assert_allclose(mills_ratio(x), np.sqrt(np.pi / 2) * special.erfcx(x / np.sqrt(2)), rtol=5e-15)


def test_the_loss_keeps_its_digits_in_both_tails():
    for eta in -1e6, -30.0, -3.0, 0.0, 0.5, 8.0, 30.0:
        losses, _ = sp.families.Probit().bind(np.ones(9), np.ones(9)).evaluate(np.full((1, 1, 9), eta))
        assert_allclose(losses, -9 * special.log_ndtr(eta), rtol=1e-12)


def test_separation_is_found():
    X, y, _ = problem("binomial")
    X[:, 5] = y * (np.arange(len(y)) < 20)
    with pytest.warns(sp.ConvergenceWarning, match="No optimum.*x5"):
        sp.fit(X, y, 0, family="probit")
