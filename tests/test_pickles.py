"""A pickle names the module and class of each part of a result, so these must stay where they are."""

from importlib import import_module

import pytest

HOMES = {
    "estimators.elastic_net": ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV"],
    "estimators.glm": ["GLMRegressor", "GLMRegressorCV"],
    "estimators.logistic": ["LogisticRegression", "LogisticRegressionCV"],
    "estimators.ridge": ["Ridge", "RidgeCV"],
    "families.baseline": ["Baseline"],
    "families.binomial": ["Binomial"],
    "families.cox": ["Cox"],
    "families.gaussian": ["Gaussian", "MultiGaussian"],
    "families.log_link": ["Gamma", "NegativeBinomial", "Poisson", "Tweedie"],
    "families.multinomial": ["Multinomial"],
    "model.fitted": ["Model"],
    "model.schema": ["Schema"],
    "path.coefficients": ["Coefficients"],
    "path.options": ["Options"],
    "path.result": ["Path"],
    "selection.near_copies": ["StandIns"],
    "selection.stability_result": ["Entries", "StabilitySelection"],
    "selection.study": ["SelectionStudy"],
    "tables.encoding": ["Encoding"],
    "tables.terms": ["Category", "Number"],
    "tuning.comparison": ["Comparison"],
    "tuning.curve": ["Choice", "CrossValidation"],
    "tuning.nested": ["NestedCV"],
}


@pytest.mark.parametrize("home", HOMES)
def test_the_classes_in_released_pickles_can_be_found(home):
    module = import_module(f"shrinkpath.{home}")
    assert [getattr(module, name).__name__ for name in HOMES[home]] == HOMES[home]
