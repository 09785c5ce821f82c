"""Measures of prediction error, for many penalties at once. To add one, add it to `METRICS`.

Every measure takes a family, some rows of `Response.values`, their weights, and η shaped (L, K, n).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.errors import InputError, InputTypeError, suggestion
from shrinkpath.families import BaseFamily, Cox
from shrinkpath.families.base import allow_overflow
from shrinkpath.families.risk_sets import RiskSets

Measure = Callable[[BaseFamily, Floats, Floats, Floats], Floats | None]  # None: these rows cannot be scored
Predictor = Callable[[Indices], Floats]  # η for some rows

CLASSES = ("binary", "multiclass")
MEANS = ("regression", *CLASSES)
SMALLEST_PROBABILITY = 1e-5  # as in cv.glmnet, so that one confident mistake cannot decide a comparison


@dataclass(frozen=True)
class Metric:
    """A score of predictions. `measure` is given positive weights that sum to 1."""

    name: str
    label: str
    measure: Measure
    tasks: tuple[str, ...]  # the values of `BaseFamily.task` that it suits
    aliases: tuple[str, ...] = ()
    maximize: bool = False
    needs: str = "a row of positive weight"

    rowwise: ClassVar[bool] = False

    @property
    def is_squared_error(self) -> bool:
        """Whether, for least squares, it is `finish` of the mean squared error, which moments can give."""
        return self.measure in (_squared_error, _deviance)

    def score(self, family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
        """The (L,) scores of some rows, whose weights may have any positive sum."""
        return self.finish(self._required(self._measured(family, values, weights, eta)))

    def fold_score(
        self,
        family: BaseFamily,
        values: Floats,
        weights: Floats,
        eta: Predictor,
        train: Indices,
        test: Indices,
    ) -> tuple[Floats, float]:
        """A fold's (L,) scores and its weight among folds. If it cannot be scored: NaN, and weight 0."""
        held_out, test_weights = eta(test), weights[test]
        measured = self._measured(family, values[test], test_weights, held_out)
        if measured is None:
            return np.full(len(held_out), np.nan), 0.0
        return self.finish(measured), float(test_weights.sum())

    def finish(self, measured: Floats) -> Floats:
        """The last step from what was measured to the score."""
        return measured

    @allow_overflow
    def _measured(self, family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats | None:
        if not weights.all():  # such rows must not count even if their prediction is infinite
            kept = np.flatnonzero(weights)
            values, weights, eta = values[kept], weights[kept], eta[..., kept]
        return self.measure(family, values, weights / weights.sum(), eta) if len(weights) else None

    def _required(self, measured: Floats | None) -> Floats:
        if measured is None:
            raise InputError(
                f"metric {self.name!r} needs {self.needs}. Score more rows, or use another metric."
            )
        return measured


class RowMean(Metric):
    """`finish` of a weighted mean over rows, so rows may be scored in blocks."""

    rowwise = True

    def total(self, family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
        """A block's weighted sum (L,). The score is `finish` of all blocks' totals over all their weight."""
        mean = self._measured(family, values, weights, eta)
        return np.zeros(len(eta)) if mean is None else mean * weights.sum()


class RootRowMean(RowMean):
    def finish(self, measured: Floats) -> Floats:
        return np.sqrt(measured)


class PartialDeviance(Metric):
    """A few rows make poor risk sets, so a fold scores what it adds to the training rows' deviance."""

    def fold_score(
        self,
        family: BaseFamily,
        values: Floats,
        weights: Floats,
        eta: Predictor,
        train: Indices,
        test: Indices,
    ) -> tuple[Floats, float]:
        rows = np.concatenate([train, test])
        both, weight = eta(rows), float(weights[test].sum())
        if weight == 0:
            return np.full(len(both), np.nan), 0.0
        breslow = Cox(ties="breslow")  # cv.glmnet scores by this rule, whichever the fit used
        with_fold = _deviance(breslow, values[rows], weights[rows], both)
        without = _deviance(breslow, values[train], weights[train], both[..., : len(train)])
        return (with_fold - without) / weight, weight


def _errors(family: BaseFamily, values: Floats, eta: Floats) -> Floats:
    return family.mean(eta) - family.observed(values, eta.shape[1])


def _squared_error(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
    errors = _errors(family, values, eta)
    return (np.square(errors, out=errors) @ weights).sum(axis=1)


def _absolute_error(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
    errors = _errors(family, values, eta)
    return (np.abs(errors, out=errors) @ weights).sum(axis=1)


def _deviance(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
    return 2 * family.bind(values, weights).evaluate(eta.copy())[0]


def _binary_deviance(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
    limit = np.log(1 / SMALLEST_PROBABILITY - 1)
    return _deviance(family, values, weights, eta.clip(-limit, limit))


def _multiclass_deviance(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
    own = family.mean(eta)[:, values.astype(np.intp), np.arange(len(values))]
    return -2 * np.log(own.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)) @ weights


def _log_loss(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
    return _deviance(family, values, weights, eta) / 2


def _misclassification(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
    # A proportion is wrong in part; a class is wrong or not.
    return np.minimum(np.abs(family.classify(eta) - values), 1) @ weights


def _accuracy(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats:
    return 1 - _misclassification(family, values, weights, eta)


def _auc(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats | None:
    positive, negative = weights * values, weights * (1 - values)
    pairs = positive.sum() * negative.sum()
    if pairs == 0:
        return None
    batches = np.array_split(eta[:, 0], min(len(eta), 1 + eta.size // 100_000))  # to bound the temporaries
    return np.concatenate([_ordered_pairs(batch, positive, negative) for batch in batches]) / pairs


def _ordered_pairs(scores: Floats, positive: Floats, negative: Floats) -> Floats:
    """The weight of (positive, negative) pairs in which the positive scores higher, ties counting half."""
    order = scores.argsort(axis=1)
    rises = np.diff(np.take_along_axis(scores, order, axis=1), axis=1) > 0
    running = negative[order].cumsum(axis=1)
    below, through = np.zeros_like(running), running.copy()
    below[:, 1:] = np.maximum.accumulate(running[:, :-1] * rises, axis=1)
    through[:, :-1][~rises] = np.inf
    through = np.minimum.accumulate(through[:, ::-1], axis=1)[:, ::-1]
    return np.vecdot(positive[order], below + through) / 2


def _concordance(family: BaseFamily, values: Floats, weights: Floats, eta: Floats) -> Floats | None:
    return RiskSets(values, weights).concordance(eta[:, 0])


METRICS: tuple[Metric, ...] = (
    RowMean(
        "mse", "Mean squared error", _squared_error, MEANS, ("mean_squared_error", "brier", "brier_score")
    ),
    RootRowMean("rmse", "Root mean squared error", _squared_error, MEANS, ("root_mean_squared_error",)),
    RowMean("mae", "Mean absolute error", _absolute_error, MEANS, ("mean_absolute_error",)),
    RowMean("deviance", "Mean deviance", _deviance, ("regression",)),
    RowMean("deviance", "Binomial deviance", _binary_deviance, ("binary",)),
    RowMean("deviance", "Multinomial deviance", _multiclass_deviance, ("multiclass",)),
    PartialDeviance("deviance", "Partial likelihood deviance", _deviance, ("survival",)),
    RowMean("log_loss", "Log loss", _log_loss, CLASSES),
    RowMean("misclassification", "Misclassification rate", _misclassification, CLASSES, ("class",)),
    RowMean("accuracy", "Accuracy", _accuracy, CLASSES, maximize=True),
    Metric("auc", "AUC", _auc, ("binary",), ("roc_auc",), maximize=True, needs="rows of both classes"),
    Metric(
        "concordance",
        "Harrell's C",
        _concordance,
        ("survival",),
        ("c", "c_index", "cindex", "harrell_c", "concordance_index"),
        maximize=True,
        needs="an event, and another row at risk at its time",
    ),
)


def resolve_metric(name: Any, family: BaseFamily) -> Metric:
    """The metric of that name for this family; the family's default for None."""
    if name is None:
        name = family.default_metric
    if not isinstance(name, str):
        raise InputTypeError(f"metric must be a name such as {family.default_metric!r}, not {name!r}.")
    # scikit-learn's "neg_" only tells it which way is better, which a metric here knows for itself.
    spelling = name.casefold().replace("-", "_").removeprefix("neg_")
    if spelling == f"mean_{family.name}_deviance":
        spelling = "deviance"
    named = [metric for metric in METRICS if spelling == metric.name or spelling in metric.aliases]
    for metric in named:
        if family.task in metric.tasks:
            return metric
    suitable = [metric.name for metric in METRICS if family.task in metric.tasks]
    fault = (
        f"does not suit the {family.name} family." if named else f"is unknown.{suggestion(name, suitable)}"
    )
    raise InputError(f"metric {name!r} {fault} Choose from: {', '.join(suitable)}.")
