"""`nested_cv`: the error of the whole tuning procedure, on rows that had no part in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Unpack

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.assessment.metrics import resolve_metric
from shrinkpath.data_checks import DataChecks
from shrinkpath.engine.loss import Sample, row_loss
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.model import Model
from shrinkpath.notes import Option
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.keywords import TuningKeywords
from shrinkpath.path.options import Options, takes_options
from shrinkpath.path.problem import MemoryProblem, prepare_in_memory, require_in_memory
from shrinkpath.runtime import advance, expect, working
from shrinkpath.tuning.checking import check_data
from shrinkpath.tuning.comparison import Methods, check_methods, tune_methods
from shrinkpath.tuning.cross_validation import check_blends
from shrinkpath.tuning.curve import Choice, require_rule
from shrinkpath.tuning.folds import is_labels, is_splitter, with_masks_checked
from shrinkpath.tuning.held_out import HeldOut
from shrinkpath.tuning.nested_result import NestedCV
from shrinkpath.tuning.pairs import memory_resampling
from shrinkpath.tuning.predictions import Prediction, held_out_means
from shrinkpath.tuning.resampling import MemoryResampling, folds_of
from shrinkpath.tuning.splits import NEVER_HELD_OUT


@takes_options()
def nested_cv(
    X: Any,
    y: Any,
    *,
    outer_folds: Any = 5,
    rule: str = "min",
    l1_ratios: Iterable[float] | None = None,
    folds: Any = 10,
    groups: Any = None,
    order: Any = None,
    repeats: int = 1,
    metric: Any = None,
    seed: int = 0,
    relax: Any = False,
    **options: Unpack[TuningKeywords],
) -> NestedCV:
    """Tune on the training rows of each outer fold, and score the model that `rule` picks on the others.

    Everything is learned anew in each outer fold: the grid, the penalty, the best of `l1_ratios` if given,
    and a frame's encoding and filling. The score is therefore honest, where cross-validation's best is not.

    Parameters
    ----------
    outer_folds
        Any form that `cross_validate`'s folds take.
    rule
        "min", "1se", "aic", "bic" or "ebic": how each outer fold chooses its penalty.
    l1_ratios
        Methods to choose among, as in `compare`. By default there is only `l1_ratio`.
    folds
        The inner folds: a count, "loo", a splitter or one label for each row.
    groups
        Labels of rows that must share a fold, among the outer and the inner folds alike.
    order
        Each row's time. Every fold, outer or inner, is then tested by a fit on the rows before it.
    repeats
        How many times to draw the inner folds.

    Examples
    --------
    >>> data = sp.datasets.diabetes()
    >>> sp.nested_cv(data.X_train, data.y_train).has_skill
    True
    """
    require_rule(rule, or_criterion=True)
    require_in_memory(X, "nested_cv")
    _require_inner_form(folds)
    checked = Options.checked(options)
    methods = _methods(l1_ratios, relax, checked, "l1_ratio" in options)
    outer_folds = with_masks_checked(outer_folds, X, y, "outer_folds")
    problem = prepare_in_memory(
        X, y, checked, outer_folds=outer_folds, folds=folds, groups=groups, order=order
    )
    problem.sample.design.column_moments(problem.sample.weights)  # refuses NaN by the user's row numbers
    splits = folds_of(problem, 1, seed, "outer_folds")
    outer = MemoryResampling(problem, splits, resolve_metric(metric, checked.family))
    procedure = _Procedure(outer, methods, rule, repeats, seed)
    with working("Nested cross-validation", problem.n_cells, checked.n_jobs):
        expect(outer.n_splits)
        results = []
        for split in range(outer.n_splits):
            with working("Tuning", problem.n_cells):
                results.append(procedure.run(split))
            advance()
    return _result(outer, results, rule, outer_folds)


def _require_inner_form(folds: Any) -> None:
    """Row numbers would mean other rows in each outer fold."""
    is_rule = isinstance(folds, Integral | str) or is_splitter(folds)
    if not (is_rule or (is_labels(folds) and getattr(folds, "ndim", 1) == 1)):
        raise InputError(
            "The inner ",
            Option("folds"),
            " must be a count, 'loo', a splitter or one label for each row.",
            kind="unusable folds",
        )


def _methods(l1_ratios: Any, relax: Any, options: Options, has_l1_ratio: bool) -> Methods:
    if l1_ratios is None:
        return {options.l1_ratio: check_blends(relax)}
    if has_l1_ratio:
        raise InputTypeError(
            "Give ",
            Option("l1_ratio"),
            " for one method or ",
            Option("l1_ratios"),
            " to choose among several, not both.",
            kind="conflicting options",
        )
    return check_methods(l1_ratios, relax)


class _OuterFold(NamedTuple):
    model: Model
    figures: tuple[float, float, float, float]  # the outer, null and inner scores, and the fold's weight
    means: Floats  # (K, test rows)
    prediction: Prediction
    null_prediction: Prediction


@dataclass
class _Procedure:
    """The tuning whose error is wanted."""

    outer: MemoryResampling
    methods: Methods
    rule: str
    repeats: int
    seed: int

    def run(self, split: int) -> _OuterFold:
        splits, metric = self.outer.folds.splits, self.outer.metric
        train, test = splits[split]
        whole = self.outer.problem.encoded_from(train)
        training = _on_rows(whole, train)
        path, index, tuning_score = self._tune(training, f"outer {self.outer.name(split)}")
        if path.options.seeks_pairs:
            assert whole.encoding is not None and path.schema.encoding is not None
            whole = whole.with_pairs(path.schema.encoding.expansions[len(whole.encoding.expansions) :])
            training = _on_rows(whole, train)
        null = training.fit(path.options, training.loss(1)).null()
        eta = partial(whole.eta, Coefficients.joined([path.coefficients.rows(slice(index, index + 1)), null]))
        sample = whole.sample
        (score, null_score), weight = metric.fold_score(
            sample.family, sample.response.values, sample.weights, eta, train, test
        )
        return _OuterFold(
            path.at(index=index),
            (score, null_score, tuning_score, weight),
            held_out_means(whole, eta, splits, split)[0],
            *Prediction.of_split(whole, eta, splits, split),
        )

    def _tune(self, training: MemoryProblem, name: str) -> Choice:
        try:
            folds = folds_of(training, self.repeats, self.seed)
        except InputError as error:
            raise InputError(f"Within the training rows of {name}: ", error.note) from None
        inner = memory_resampling(training, folds, self.outer.metric)
        return tune_methods(inner, self.methods, outer_fold=name).winner.choice(self.rule)


def _on_rows(whole: MemoryProblem, rows: Indices) -> MemoryProblem:
    """The problem of these rows alone."""
    sample, response = whole.sample, whole.sample.response
    design, weights = sample.design.take(rows), sample.weights[rows]
    kinds = None if response.kinds is None else response.kinds[rows]
    response = replace(response, values=response.values[rows], kinds=kinds)
    offset = None if sample.offset is None else np.ascontiguousarray(sample.offset[:, rows])
    inner = {name: value for name, value in whole.extras.items() if name != "outer_folds"}
    return replace(
        whole,
        sample=Sample(design, sample.family, response, weights / weights.sum(), offset),
        n_rows=len(rows),
        n_cells=design.n_cells,
        given_weights=None if whole.given_weights is None else whole.given_weights[rows],
        extras={name: value[rows] if is_labels(value) else value for name, value in inner.items()},
        kept=None,
        linear=None if whole.linear is None else whole.linear[rows],
    ).relearned()


def _result(outer: MemoryResampling, results: list[_OuterFold], rule: str, outer_folds: Any) -> NestedCV:
    problem, tests = outer.problem, outer.folds.splits.tests
    models, figures, means, predictions, null_predictions = zip(*results)
    scores, null_scores, tuning_scores, weights = np.array(figures).T
    pooling = outer.pooling(weights)
    return NestedCV(
        models=models,
        fold_scores=scores,
        null_scores=null_scores,
        tuning_scores=tuning_scores,
        fold_weights=weights,
        fold_ids=problem.on_given_rows(outer.fold_ids, NEVER_HELD_OUT, axis=-1),
        predictions=_out_of_fold(problem, tests, means),
        metric=outer.metric.name,
        maximize=outer.metric.maximize,
        rule=rule,
        outer_repeats=outer.repeats,
        overlap=pooling.overlap,
        is_root=pooling.is_root,
        held_out=HeldOut.of(
            problem, tests, Prediction.joined(null_predictions), {rule: Prediction.joined(predictions)}
        ),
        data_checks=_check(problem, models, outer_folds),
    )


def _check(problem: MemoryProblem, models: Sequence[Model], outer_folds: Any) -> DataChecks:
    """Each outer fold has an encoding of its own, so the features of all rows are matched with theirs by name."""
    schema = problem.schema(row_loss(problem.sample, problem.options.intercept), None)

    def slopes() -> Floats:
        last = models[-1]
        sizes = dict(zip(last.feature_names, np.abs(np.atleast_2d(last.coef)).max(axis=0)))
        return np.array([sizes.get(name, 0.0) for name in schema.feature_names])

    return check_data(problem, schema, slopes, outer_folds)


def _out_of_fold(problem: MemoryProblem, tests: Sequence[Indices], by_split: Sequence[Floats]) -> Floats:
    """Each row's prediction; their mean where several folds test it."""
    totals = np.zeros((problem.n_rows, problem.sample.response.n_outputs))
    counts = np.zeros((problem.n_rows, 1))
    for test, means in zip(tests, by_split):
        totals[test] += means.T
        counts[test] += 1
    means = totals / np.where(counts > 0, counts, np.nan)
    return problem.on_given_rows(means if problem.sample.family.multi_output else means[:, 0], np.nan, axis=0)
