"""Each split's training loss and held-out score. Several methods may share one resampling."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.assessment.metric import Metric, RootRowMean
from shrinkpath.engine import Penalty
from shrinkpath.engine.design import Moments
from shrinkpath.engine.loss import Loss, MomentLoss, Sample
from shrinkpath.engine.plan import tunes_slowly
from shrinkpath.engine.stack import can_stack, solve_stack
from shrinkpath.lazy import cached_property
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.fit import Fit
from shrinkpath.path.options import Options
from shrinkpath.path.problem import MemoryProblem, Problem
from shrinkpath.runtime import advance, parallel_map
from shrinkpath.tuning.folds import make_folds
from shrinkpath.tuning.pooling import Pooling
from shrinkpath.tuning.predictions import KnownEta, StackedFits
from shrinkpath.tuning.splits import Folds

Result = TypeVar("Result")

_SCORED_CELLS = 2**21  # predictions are scored this many at a time, so that they never rival X in size
_FEW_FOLDS = 16  # up to this many, each training set's moments are merged fold by fold
# A λ that leaves only the unpenalized columns: this, or as far above the grid, short of overflow.
_HUGE_LAMBDA, _LARGEST_LAMBDA = 1e100, 1e300


class Stacked(NamedTuple):
    """Every split's path, found at once. The null model comes before the first penalty."""

    scores: Floats  # (splits, 1 + L)
    kkt: Floats  # (splits, L)
    weights: Floats  # (splits,)
    fits: StackedFits


class Resampling(ABC):
    """A problem's splits, wherever its rows are."""

    problem: Problem
    metric: Metric
    n_splits: int
    repeats: int
    fold_ids: Any
    fold_labels: Sequence[Any] | None = None  # the user's own for each split, if they gave any
    # Where the rows are not in memory: some of them, and those of these that each split tests.
    sampled: tuple[Sample, list[Indices]] | None = None

    @abstractmethod
    def loss(self, split: int | None, n_lambdas: int) -> Loss:
        """The loss on a split's training rows; on all rows for None."""

    @abstractmethod
    def score(
        self, split: int, coefficients: Coefficients, known: KnownEta | None = None
    ) -> tuple[Floats, float]:
        """The split's (L,) held-out scores, and its weight among splits, which is 0 if it cannot be scored."""

    @property
    def whole(self) -> Problem:
        """The problem of the fit on all rows."""
        return self.problem

    def fit(self, options: Options, split: int | None, n_lambdas: int) -> Fit:
        """On a split's training rows; on all rows for None."""
        return self.problem.fit(options, self.loss(split, n_lambdas))

    def solve_stacked(self, options: Options, lambdas: Floats) -> Stacked | None:
        """None unless the splits are small enough to gain by being solved together."""
        return None

    def is_slow(self, n_lambdas: int) -> bool:
        """Whether the end of a grid is so costly that it should be solved only if it is needed."""
        return False

    def map(self, function: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        return parallel_map(function, items)

    @property
    def overlap(self) -> float:
        """See `Pooling`."""
        return self.repeats

    def pooling(self, weights: Floats) -> Pooling:
        return Pooling(weights, self.overlap, isinstance(self.metric, RootRowMean))

    def name(self, split: int) -> str:
        """The split as `fold_ids` shows it."""
        repeat, fold = divmod(split, self.n_splits // self.repeats)
        name = f"fold {fold if self.fold_labels is None else self.fold_labels[split]!r}"
        return name if self.repeats == 1 else f"{name} of repeat {repeat}"


class FoldMoments:
    """The moments of each fold of one partition. A training set merges the others', so nothing is subtracted."""

    def __init__(self, parts: list[Moments]) -> None:
        self.parts = parts
        # With many folds, merging runs of them first keeps the work from growing with the square of their number.
        self._run = len(parts) if len(parts) <= _FEW_FOLDS else math.isqrt(len(parts))
        self._runs = [
            Moments.merged(parts[start : start + self._run]) for start in range(0, len(parts), self._run)
        ]

    @cached_property
    def whole(self) -> Moments:
        return self._runs[0] if len(self._runs) == 1 else Moments.merged(self._runs)

    def without(self, fold: int) -> Moments:
        run, start = fold // self._run, fold - fold % self._run
        neighbours = self.parts[start:fold] + self.parts[fold + 1 : start + self._run]
        return Moments.merged(neighbours + self._runs[:run] + self._runs[run + 1 :])

    def mean_squared_error(self, fold: int, coefficients: Coefficients) -> Floats | None:
        """On the fold's own rows; None where only the rows themselves can give it accurately."""
        (count, K), p = coefficients.intercepts.shape, coefficients.n_features
        directions = np.zeros((count, K, p + K))  # a residual is a direction times (x, y), less the intercept
        directions[:, coefficients.indices % K, coefficients.indices // K] = -coefficients.values
        directions[:, :, p:] = np.eye(K)
        errors = self.parts[fold].mean_squares(
            directions.reshape(count * K, -1), coefficients.intercepts.ravel()
        )
        return None if errors is None else errors.reshape(count, K).sum(axis=1)


class _ChainedMoments(FoldMoments):
    """For folds in time. The last part is the earliest period, which is only trained on."""

    def without(self, fold: int) -> Moments:
        """And without any later fold."""
        return Moments.merged([self.parts[-1], *self.parts[:fold]])


class MemoryResampling(Resampling):
    """For least squares on a partition, one pass over X gives every split's loss and most scores."""

    problem: MemoryProblem

    def __init__(self, problem: MemoryProblem, folds: Folds, metric: Metric) -> None:
        self.problem, self.folds, sample = problem, folds, problem.sample
        self.metric = metric.for_rows(
            sample.family, sample.response.values, sample.weights, sample.response.n_outputs
        )
        self.n_splits, self.repeats = len(folds.splits), folds.repeats
        self.fold_ids, self.fold_labels = folds.fold_ids, folds.labels
        self._moments: list[FoldMoments] = []  # of each repeat, where they are used

    @cached_property
    def overlap(self) -> float:
        return self.folds.overlap(self.problem.sample.weights)

    def loss(self, split: int | None, n_lambdas: int) -> Loss:
        """The call for all rows decides whether moments are used, so it should come first."""
        problem, sample = self.problem, self.problem.sample
        if split is None and not self._moments:
            self._moments = self._gather_moments(n_lambdas)
        if self._moments:
            repeat, fold = divmod(split or 0, self.folds.n_folds)
            moments = self._moments[0].whole if split is None else self._moments[repeat].without(fold)
            return MomentLoss(moments, sample.family, sample.response.n_outputs, problem.options.intercept)
        return problem.loss_of(
            sample if split is None else sample.on_rows(self.folds.splits[split][0]), n_lambdas
        )

    def is_slow(self, n_lambdas: int) -> bool:
        sample = self.problem.sample
        if self.problem.options.expands:  # the end of the grid has every group, with hardly any penalty
            return True
        shape, family = sample.design.shape, sample.family
        is_large = tunes_slowly(
            shape, sample.response.n_outputs, family.quadratic, family.robust, self.n_splits
        )
        return is_large and not self._shares_moments(n_lambdas)

    def score(
        self, split: int, coefficients: Coefficients, known: KnownEta | None = None
    ) -> tuple[Floats, float]:
        if self._moments and self.metric.is_squared_error:
            repeat, fold = divmod(split, self.folds.n_folds)
            moments = self._moments[repeat]
            weight = moments.parts[fold].weight
            if weight > 0 and (errors := moments.mean_squared_error(fold, coefficients)) is not None:
                return self.metric.finish(errors), weight
        return self._score_rows(split, coefficients, known)

    def solve_stacked(self, options: Options, lambdas: Floats) -> Stacked | None:
        penalty = self.problem.penalty(options)
        if options.learns_penalty or not self._suits_stack(penalty, len(lambdas)):
            return None
        null_lambda = min(_HUGE_LAMBDA * max(1.0, float(lambdas[0])), _LARGEST_LAMBDA)
        lambdas, by_repeat = np.concatenate([[null_lambda], lambdas]), []
        for moments in self._moments:
            tested = Moments.stacked(moments.parts)
            loss = MomentLoss(tested.complements(), self.problem.sample.family, 1, options.intercept)
            slopes, intercepts, kkt = solve_stack(loss, penalty, lambdas, options.tol, options.max_iter)
            # A residual is (−slopes, 1) times (x, y), less the intercept.
            errors = tested.mean_squares(
                np.concatenate([-slopes, np.ones((*kkt.shape, 1))], axis=2), intercepts
            )
            if errors is None:
                return None
            by_repeat.append((self.metric.finish(errors), kkt[:, 1:], tested.weight, slopes, intercepts))
        advance(self.n_splits)
        scores, kkt, weights, *fits = (
            by_repeat[0] if self.repeats == 1 else map(np.concatenate, zip(*by_repeat))
        )
        return Stacked(scores, kkt, weights, StackedFits(self.problem, self.folds, *fits))

    def _score_rows(
        self, split: int, coefficients: Coefficients, known: KnownEta | None
    ) -> tuple[Floats, float]:
        sample, (train, test) = self.problem.sample, self.folds.splits[split]
        step = max(4, _SCORED_CELLS // (coefficients.n_outputs * len(test)))

        def eta_of(fits: slice, rows: Indices) -> Floats:
            if known is not None and np.array_equal(rows, known.rows):
                return known.eta[fits].copy()  # a metric may overwrite it
            return self.problem.eta(coefficients.rows(fits), rows)

        scores = []
        for start in range(0, len(coefficients.values), step):
            eta = partial(eta_of, slice(start, start + step))
            some, weight = self.metric.fold_score(
                sample.family, sample.response.values, sample.weights, eta, train, test
            )
            scores.append(some)
        return np.concatenate(scores), weight

    def _shares_moments(self, n_lambdas: int) -> bool:
        can_share = self.folds.partitions is not None and not self.problem.options.learns_from_rows
        return can_share and self.problem.sample.suits_moments(n_lambdas, self.n_splits)

    def _gather_moments(self, n_lambdas: int) -> list[FoldMoments]:
        problem, partitions = self.problem, self.folds.partitions
        if partitions is None or not self._shares_moments(n_lambdas):
            return []
        kind = _ChainedMoments if self.folds.is_chained else FoldMoments
        return [kind(problem.sample.moments(codes, self.folds.n_parts)) for codes in partitions]

    def _suits_stack(self, penalty: Penalty, n_lambdas: int) -> bool:
        n_folds, p = self.folds.n_folds, self.problem.n_features
        return (
            bool(self._moments)
            and self.folds.is_complete
            and self.metric.is_squared_error
            and can_stack(p, self.problem.sample.response.n_outputs, penalty, n_folds, n_lambdas)
        )


def folds_of(problem: MemoryProblem, repeats: int, seed: int, option: str = "folds") -> Folds:
    """The splits that the problem's argument `option` describes, under its `groups` and `order`."""
    sample = problem.sample
    return make_folds(
        problem.extras[option],
        n_rows=problem.n_rows,
        weights=sample.weights,
        kinds=sample.response.kinds,
        labels=problem.kind_labels,
        groups=problem.extras["groups"],
        order=problem.extras.get("order"),
        repeats=repeats,
        seed=seed,
        kept=problem.kept,
        option=option,
    )
