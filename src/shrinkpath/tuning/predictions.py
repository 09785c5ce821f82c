"""What the folds' fits predict for their test rows, and keeping those fits until the penalty is chosen."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.assessment import Predictions
from shrinkpath.assessment.metrics import resolve_metric
from shrinkpath.engine.loss import Sample
from shrinkpath.families import Baseline
from shrinkpath.model.smearing import Smearing
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.problem import MemoryProblem
from shrinkpath.runtime import parallel_map
from shrinkpath.tuning.splits import Folds, Splits

Predictor: TypeAlias = Callable[[Indices], Floats]  # some fits' linear predictors (fits, K, rows) on any rows

_TRIFLING_CELLS = 2**20  # coefficients that take under 8 MB in all folds are kept as they are


class Prediction(NamedTuple):
    """One model's held-out predictions: those of each split's fit for its test rows, split after split."""

    eta: Floats  # (K, tested rows)
    smearing: Floats | None = None  # (splits,) for a log target
    baselines: tuple[Baseline, ...] = ()  # each split's Cox baseline hazard
    deviances: Floats | None = None  # (splits,) for Cox, whose deviance takes the training rows to work out

    @classmethod
    def of_split(
        cls, problem: MemoryProblem, eta: Predictor, splits: Splits, split: int
    ) -> list["Prediction"]:
        """One for each of the fits behind `eta`. Whatever goes with them is learned from the training rows."""
        sample, test = problem.sample, splits.tests[split]
        if not _learns_after_fit(problem):
            return [cls(one) for one in eta(test)]
        train, _ = splits[split]
        whole, training = eta(np.arange(problem.n_rows)), sample.on_rows(train)
        if problem.options.log_target:
            factors = smearing_factors(training, whole)
            return [cls(one[:, test], smearing=factor[None]) for one, factor in zip(whole, factors)]
        family, values = sample.family, sample.response.values
        # A life table of the training rows for each split would take far more room than the hazards do.
        baseline = replace(family.baseline(training.response, training.weights, whole), cohort=None)
        deviances, _ = resolve_metric("deviance", family).fold_score(
            family, values, sample.weights, lambda rows: whole[..., rows], train, test
        )
        return [
            cls(one[:, test], None, (baseline[fit],), deviances[fit, None]) for fit, one in enumerate(whole)
        ]

    @classmethod
    def joined(cls, parts: Sequence["Prediction"]) -> "Prediction":
        """The same model in one split after another."""
        eta, smearing, baselines, deviances = zip(*parts)
        return cls(
            np.concatenate(eta, axis=1),
            None if smearing[0] is None else np.concatenate(smearing),
            tuple(chain.from_iterable(baselines)),
            None if deviances[0] is None else np.concatenate(deviances),
        )

    def for_assessment(self, rows: Indices, splits: Indices) -> Predictions:
        """Given the tested rows, split after split, and the split of each."""
        smearing, deviances = (
            None if each is None else each[splits] for each in (self.smearing, self.deviances)
        )
        return Predictions(self.eta, smearing, self.baselines, splits, deviances)


class UnfinishedPrediction(NamedTuple):
    """A `Prediction` as one pass over X leaves it. On a narrow table, finishing it would cost more than the pass."""

    eta: list[Floats]  # for each repeat, (K, n) without the intercepts and in the order of the rows
    intercepts: Floats  # (splits, K)

    def for_assessment(self, rows: Indices, splits: Indices) -> Predictions:
        by_repeat = [eta[:, own] for eta, own in zip(self.eta, np.split(rows, len(self.eta)))]
        return Predictions(np.concatenate(by_repeat, axis=1) + self.intercepts[splits].T)


AnyPrediction: TypeAlias = Prediction | UnfinishedPrediction


@np.errstate(over="ignore")
def held_out_means(problem: MemoryProblem, eta: Predictor, splits: Splits, split: int) -> Floats:
    """What fits on a split's training rows would `predict` for its test rows, as (fits, K, rows)."""
    sample, test = problem.sample, splits.tests[split]
    if not _learns_after_fit(problem):
        return sample.family.mean(eta(test))
    whole, training = eta(np.arange(problem.n_rows)), sample.on_rows(splits[split][0])
    if problem.options.log_target:
        return np.exp(whole[..., test]) * smearing_factors(training, whole)[:, None, None]
    # A Cox model fixes η only up to a constant. Risks against the average training row can be pooled.
    return sample.family.mean(whole[..., test] - (whole @ training.weights)[..., None])


def _learns_after_fit(problem: MemoryProblem) -> bool:
    """Whether a prediction needs the training rows' η too: for a smearing factor, or a baseline hazard."""
    return problem.options.log_target or problem.sample.family.task == "survival"


def smearing_factors(sample: Sample, eta: Floats) -> Floats:
    """(fits,) the factors that take exp(η) to the mean of a target whose log was fitted."""
    return Smearing.of(sample.response.values - eta[:, 0], sample.weights).factors()


class KnownEta(NamedTuple):
    rows: Indices
    eta: Floats  # (fits, K, rows)


class SplitPath:
    """One split's fits, numbered in the order in which they are added.

    Each batch is kept in the smaller of two forms: its coefficients, or its linear predictors.
    """

    def __init__(self, problem: MemoryProblem, splits: Splits, split: int) -> None:
        self._problem, self._splits, self._split = problem, splits, split
        self._batches: list[Coefficients | Floats] = []
        self._ends = [0]

    def add(self, fits: Coefficients) -> KnownEta | None:
        """Returns the linear predictors if those are what it keeps, so that scoring need not find them again."""
        self._ends.append(self._ends[-1] + len(fits.values))
        if self._ends[-1] * len(fits.indices) * len(self._splits) > _TRIFLING_CELLS:
            problem = self._problem
            rows = (
                np.arange(problem.n_rows) if _learns_after_fit(problem) else self._splits.tests[self._split]
            )
            if fits.n_outputs * len(rows) < len(fits.indices):
                self._batches.append(eta := problem.eta(fits, rows))
                return KnownEta(rows, eta)
        self._batches.append(fits)
        return None

    def predictor(self, numbers: Indices) -> Predictor:
        """For the fits with these numbers, on the rows that a prediction needs and no others."""
        homes = np.searchsorted(self._ends, numbers, side="right") - 1

        def eta(rows: Indices) -> Floats:
            found = np.empty((len(numbers), self._problem.sample.response.n_outputs, len(rows)))
            for home in set(homes.tolist()):
                batch, own = self._batches[home], numbers[homes == home] - self._ends[home]
                found[homes == home] = (
                    batch[own] if isinstance(batch, np.ndarray) else self._problem.eta(batch.rows(own), rows)
                )
            return found

        return eta

    def coefficients(self, numbers: Indices) -> Coefficients | None:
        """Those of these fits, if the whole path is one batch of them."""
        batch, *others = self._batches
        return batch.rows(numbers) if isinstance(batch, Coefficients) and not others else None


@dataclass(frozen=True, eq=False)
class FoldFits(ABC):
    """Every split's fits on one stretch of the grid, numbered alike in each."""

    problem: MemoryProblem
    folds: Folds

    @abstractmethod
    def predictor(self, split: int, numbers: Indices) -> Predictor: ...

    @abstractmethod
    def coefficients(self, numbers: Indices) -> Coefficients | None:
        """Those of these fits in one split after another, if they are at hand."""

    def predictions(self, numbers: Indices) -> Sequence[AnyPrediction]:
        """One for each of these fits."""
        problem, splits = self.problem, self.folds.splits
        n_cells = len(splits) * len(numbers) * problem.n_features * problem.sample.response.n_outputs
        is_plain = self.folds.is_complete and n_cells <= _TRIFLING_CELLS and not _learns_after_fit(problem)
        if is_plain and (fits := self.coefficients(numbers)) is not None:
            return self._in_one_pass(fits, len(numbers))
        by_split = parallel_map(
            lambda split: Prediction.of_split(self.problem, self.predictor(split, numbers), splits, split),
            range(len(splits)),
        )
        return [Prediction.joined(parts) for parts in zip(*by_split)]

    def _in_one_pass(self, fits: Coefficients, count: int) -> list[UnfinishedPrediction]:
        """Where each repeat tests every row, one pass over X gives each its own fold's `count` predictions."""
        sample, folds, K = self.problem.sample, self.folds, fits.n_outputs
        assert folds.partitions is not None
        columns, slopes = fits.on_used_columns()
        used = np.flatnonzero(slopes.any(axis=0))
        slopes = slopes.take(used, axis=1).reshape(folds.repeats, folds.n_folds, count * K, len(used))
        by_repeat = [
            sample.design.predict_by_part(codes, columns[used], own).T.reshape(count, K, -1)
            for codes, own in zip(folds.partitions, slopes)
        ]
        if sample.offset is not None:
            by_repeat = [eta + sample.offset for eta in by_repeat]
        intercepts = fits.intercepts.reshape(-1, count, K)
        return [
            UnfinishedPrediction([eta[fit] for eta in by_repeat], intercepts[:, fit]) for fit in range(count)
        ]

    def means(self, split: int, numbers: Indices) -> Floats:
        return held_out_means(self.problem, self.predictor(split, numbers), self.folds.splits, split)


@dataclass(frozen=True, eq=False)
class SeparateFits(FoldFits):
    paths: Sequence[SplitPath]

    def predictor(self, split: int, numbers: Indices) -> Predictor:
        return self.paths[split].predictor(numbers)

    def coefficients(self, numbers: Indices) -> Coefficients | None:
        found = [fits for path in self.paths if (fits := path.coefficients(numbers)) is not None]
        return Coefficients.joined(found) if len(found) == len(self.paths) else None


@dataclass(frozen=True, eq=False)
class StackedFits(FoldFits):
    """Small least-squares fits that were solved together."""

    slopes: Floats  # (splits, fits, p)
    intercepts: Floats  # (splits, fits)

    def predictor(self, split: int, numbers: Indices) -> Predictor:
        fits = self._coefficients(self.slopes[split, numbers], self.intercepts[split, numbers])
        return lambda rows: self.problem.eta(fits, rows)

    def coefficients(self, numbers: Indices) -> Coefficients:
        slopes = self.slopes.take(numbers, axis=1).reshape(-1, self.slopes.shape[2])
        return self._coefficients(slopes, self.intercepts.take(numbers, axis=1).ravel())

    @staticmethod
    def _coefficients(slopes: Floats, intercepts: Floats) -> Coefficients:
        return Coefficients(np.arange(slopes.shape[1]), slopes, intercepts[:, None], slopes.shape[1])
