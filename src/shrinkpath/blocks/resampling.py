"""Cross-validation of data in blocks, on the folds that the same rows would get in memory."""

from collections.abc import Callable, Iterable

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.assessment.metric import Metric, RowMean
from shrinkpath.blocks.folds import Fold, FoldRequest, require_few_splits
from shrinkpath.blocks.passes import HeldOutTotal, TargetMoments
from shrinkpath.blocks.problem import BlockProblem
from shrinkpath.blocks.sampling import joined
from shrinkpath.blocks.scoring import require_rowwise
from shrinkpath.checks import whole_number
from shrinkpath.engine.loss import Loss
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.problem import Problem
from shrinkpath.tuning.predictions import KnownEta
from shrinkpath.tuning.resampling import FoldMoments, Resampling, Result


class BlockResampling(Resampling):
    problem: BlockProblem
    metric: RowMean

    def __init__(self, problem: Problem, metric: Metric, repeats: int, seed: int) -> None:
        assert isinstance(problem, BlockProblem)
        self.problem, self.metric = problem, require_rowwise(metric)
        self.repeats, seed = whole_number(repeats, "repeats", 1), whole_number(seed, "seed", 0)
        self._family = problem.options.family  # until the fit on all rows has completed it
        self.fold_ids = None  # they would take memory in proportion to the rows
        if "folds" not in problem.arguments:
            require_few_splits(whole_number(problem.n_folds, "folds", 2) * repeats)
        request = FoldRequest(problem.n_folds, "groups" in problem.arguments, repeats, seed)
        moments, *target = problem.first_pass(request, [TargetMoments()] if metric.needs_target else [])
        if target:
            self.metric = self.metric.for_target(*target)
        rule = problem.fold_rule
        self.n_splits, self.fold_labels = rule.n_folds * repeats, rule.labels
        if problem.sampled:
            sample, folds = joined(problem.sampled, self._family)
            tests = [np.flatnonzero(self._fold(split).holds(folds)) for split in range(self.n_splits)]
            self.sampled, problem.sampled = (sample, tests), []
        self._moments = [
            FoldMoments(moments[start : start + rule.n_codes])
            for start in range(0, len(moments), rule.n_codes)
        ]

    def loss(self, split: int | None, n_lambdas: int) -> Loss:
        if split is None:
            loss = self.problem.loss_of(self._moments[0].whole, None)
            self._family = loss.family
            return loss
        fold = self._fold(split)
        return self.problem.loss_of(self._moments[fold.repeat].without(fold.code), fold)

    def score(
        self, split: int, coefficients: Coefficients, known: KnownEta | None = None
    ) -> tuple[Floats, float]:
        fold, errors = self._fold(split), None
        moments = self._moments[fold.repeat]
        weight = moments.parts[fold.code].weight
        if self.problem.options.family.quadratic and self.metric.is_squared_error:
            errors = moments.mean_squared_error(fold.code, coefficients)
        if errors is None:
            total = HeldOutTotal(coefficients, fold, self.metric, self._family)
            errors = self.problem.shared.request(total) / weight
        return self.metric.finish(errors), weight / moments.whole.weight

    def map(self, function: Callable[[int], Result], splits: Iterable[int]) -> list[Result]:
        """All at once, so that each pass serves all. Calls may be nested, as for several methods."""
        return self.problem.shared.map(function, splits)

    def _fold(self, split: int) -> Fold:
        return Fold(*divmod(split, self.problem.fold_rule.n_folds))
