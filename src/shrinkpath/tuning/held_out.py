"""The held-out predictions that a result keeps, from which it is assessed on demand."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkpath import intake
from shrinkpath.arrays import Floats, Indices
from shrinkpath.assessment import Assessment, Observed, assess
from shrinkpath.model import Schema
from shrinkpath.path.problem import MemoryProblem
from shrinkpath.runtime import parallel_map
from shrinkpath.tuning.predictions import AnyPrediction, FoldFits


@dataclass(frozen=True, eq=False)
class HeldOut:
    """y and the held-out predictions of it. There is nothing of X."""

    observed: Observed  # every row, tested or not
    groups: Any  # their labels, which are coded only if they are needed
    tests: Sequence[Indices]  # the test rows of each split
    null: AnyPrediction
    chosen: dict[str, AnyPrediction]  # by rule

    @classmethod
    def of(
        cls,
        problem: MemoryProblem,
        tests: Sequence[Indices],
        null: AnyPrediction,
        chosen: dict[str, AnyPrediction],
    ) -> "HeldOut":
        response = problem.sample.response
        # Copies, since these may be the caller's own arrays.
        weights, exposure = copy(problem.given_weights), copy(problem.data.numbers("exposure"))
        observed = Observed(problem.sample.family, response.values.copy(), weights, response.labels, exposure)
        return cls(observed, copy(problem.extras.get("groups")), tests, null, chosen)

    def tested_rows(self) -> tuple[Indices, Indices]:
        """The test rows of one split after another, and the split of each."""
        tests = list(self.tests)
        return np.concatenate(tests), np.arange(len(tests)).repeat(list(map(len, tests)))

    def assess(self, rule: str, times: Any, schema: Schema, has_skill: bool | None) -> Assessment:
        """`has_skill` is the folds' own verdict, where it should replace that of the pooled rows."""
        rows, splits = self.tested_rows()
        groups = None if self.groups is None else intake.labels_of(self.groups, "groups", len(self.groups))[1]
        observed = replace(self.observed, groups=groups).take(rows)
        return assess(
            replace(observed, rows=rows) if np.bincount(rows).max() > 1 else observed,
            self.chosen[rule].for_assessment(rows, splits),
            self.null.for_assessment(rows, splits),
            times=None if times is None else intake.survival_times(times, schema),
            source="held-out rows",
            null_uses=schema.null_uses,
            has_skill=has_skill,
        )


class KeptFits:
    """The splits' fits along the whole grid, from which to predict once the penalty is chosen."""

    def __init__(self) -> None:
        self._stretches: list[tuple[FoldFits, int]] = []  # each with its number of penalties

    def add(self, fits: FoldFits, n_lambdas: int) -> None:
        self._stretches.append((fits, n_lambdas))

    def held_out(self, chosen: dict[str, tuple[int, int]]) -> HeldOut | None:
        """For each rule's blend and place on the grid; None if no fits were kept."""
        if not self._stretches:
            return None
        predictions: dict[str, AnyPrediction] = {}
        start = 0
        for fits, length in self._stretches:
            numbers = {"null": 0} if start == 0 else {}
            for rule, (blend, place) in chosen.items():
                if start <= place < start + length:
                    numbers[rule] = 1 + blend * length + place - start
            if numbers:
                predictions.update(zip(numbers, fits.predictions(np.array(list(numbers.values())))))
            start += length
        return HeldOut.of(fits.problem, fits.folds.splits.tests, predictions.pop("null"), predictions)

    def means(self, blend: int) -> Floats:
        """`CrossValidation.predictions` of one blend, on the decreasing grid."""
        problem, folds = self._stretches[0][0].problem, self._stretches[0][0].folds
        n_lambdas = sum(length for _, length in self._stretches)
        means = np.full((folds.repeats, problem.n_rows, problem.sample.response.n_outputs, n_lambdas), np.nan)

        def fill(split: int) -> None:
            pieces = [
                fits.means(split, 1 + blend * length + np.arange(length)) for fits, length in self._stretches
            ]
            means[split // folds.n_folds, folds.splits.tests[split]] = np.concatenate(pieces).T

        # Overlapping test sets are taken in turn, so that it is always the last of them whose prediction stays.
        parallel_map(fill, range(len(folds.splits)), workers=1 if folds.partitions is None else None)
        aligned = problem.on_given_rows(
            means if problem.sample.family.multi_output else means[:, :, 0], np.nan, axis=1
        )
        return aligned if folds.repeats > 1 else aligned[0]
