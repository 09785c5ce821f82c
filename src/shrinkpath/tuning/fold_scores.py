"""Solving every split at the penalties of the fit on all rows, and scoring it on its test rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.fit import Fit
from shrinkpath.path.options import Options
from shrinkpath.path.trace import Trace
from shrinkpath.tuning.predictions import FoldFits, SeparateFits, SplitPath
from shrinkpath.tuning.resampling import MemoryResampling, Resampling
from shrinkpath.tuning.residuals import SampledFits
from shrinkpath.tuning.turning import Wait, end_of_valley, likely_turn

UNRELAXED = (1.0,)  # as a list of blends
_BATCH_CELLS = 2**18  # coefficients: enough to score efficiently, and too few to weigh on memory
_N_SCOUTS = 2  # splits that go ahead. The count is fixed, so that the grid does not depend on the threads


class FoldScores(NamedTuple):
    """The shapes are for all splits. One split's lack the first axis."""

    scores: Floats  # (splits, blends, L)
    kkt: Floats  # (splits, blends, L)
    has_optimum: Mask  # (splits, blends, L)
    null_scores: Any  # (splits,)
    weights: Any  # (splits,)
    separating: Any  # for each split, the features that leave it without an optimum

    @classmethod
    def of_splits(cls, parts: list["FoldScores"]) -> "FoldScores":
        *figures, separating = zip(*parts)
        return cls._make([*map(np.array, figures), separating])

    def followed_by(self, later: "FoldScores") -> "FoldScores":
        """With the same splits' scores on the next stretch of the grid."""
        scores, kkt, has_optimum = (np.concatenate(pair, axis=-1) for pair in zip(self[:3], later[:3]))
        separating = [first or second for first, second in zip(self.separating, later.separating)]
        return self._replace(scores=scores, kkt=kkt, has_optimum=has_optimum, separating=separating)


class _Bookmark(NamedTuple):
    """Where a split's path has got to: all that is kept of its solver between two stretches of the grid."""

    lam: float
    places: Indices  # of the coefficients that are not 0
    values: Floats

    @classmethod
    def of(cls, fit: Fit) -> "_Bookmark":
        lambdas, coefs, *_ = fit.solver.warm_start
        return cls(lambdas[-1], np.flatnonzero(coefs[-1]), coefs[-1][coefs[-1] != 0])

    def restore(self, fit: Fit) -> None:
        coefs = np.zeros(fit.loss.n_coefs)
        coefs[self.places] = self.values
        fit.solver.start_from(coefs, self.lam)


class _Scout:
    """One split's path, followed ahead of the others."""

    def __init__(self, resampling: Resampling, split: int, fit: Fit, lambdas: Floats) -> None:
        self.resampling, self.split, self.fit = resampling, split, fit
        self._stretches, fit.loss.plan.may_be_cut = fit.stretches(lambdas, may_stop=True), True
        self.traces: list[Trace] = []
        self.scores = np.empty(0)

    def reach(self, length: int) -> None:
        """Solve and score at least so many penalties, unless the path ends first."""
        while len(self.scores) < length and (stretch := next(self._stretches, None)):
            self.traces.append(stretch[0])
            self.scores = np.append(
                self.scores, self.resampling.score(self.split, stretch[0].coefficients)[0]
            )


@dataclass
class FoldSolver:
    """Fits one method on each split's training rows.

    A split's fits are numbered: 0 is its null model, and then come the penalties of one blend after another.
    """

    resampling: Resampling
    options: Options
    blends: tuple[float, ...]
    keeps_fits: bool  # so that they can predict once the penalty is chosen; for blocks, on sampled rows
    is_stacked: bool = False  # how the last stretch was solved
    is_one_valley: bool = False  # the scouts have followed the whole grid, and their curve only rises
    _bookmarks: dict[int, _Bookmark] | None = None  # kept once the grid is known to come in stretches
    _scouted: dict[int, tuple[Coefficients, Trace]] = field(default_factory=dict)  # a null model, and a path

    def __post_init__(self) -> None:
        rows = self.resampling.sampled
        self.sampled = SampledFits(*rows) if rows and self.keeps_fits else None

    def scout(self, lambdas: Floats, wait: Wait) -> int:
        """How much of this grid all the splits should solve, to judge by where a few splits' scores turn."""
        resampling, self._bookmarks = self.resampling, {}
        scouts = resampling.map(
            lambda split: _Scout(resampling, split, self._new_fit(split, lambdas), lambdas),
            range(resampling.n_splits)[-_N_SCOUTS:],  # in time, the last have the most rows
        )
        length, turn, sign = 0, None, -1 if resampling.metric.maximize else 1
        while turn is None:
            wanted = length + wait.steps // 2
            behind = [scout for scout in scouts if len(scout.scores) < wanted]  # one alone gets every thread
            resampling.map(partial(_Scout.reach, length=wanted), behind)
            length = min(len(scout.scores) for scout in scouts)
            errors = sign * np.mean([scout.scores[:length] for scout in scouts], axis=0)
            turn = likely_turn(errors, resampling.problem.n_rows, wait)
            if turn is None and length < wanted:  # with many rows, overfitting costs too little to stand out
                turn = end_of_valley(errors) if self.blends == UNRELAXED else None
                turn, self.is_one_valley = turn or length, turn is not None
        for scout in scouts if self.blends == UNRELAXED else ():
            self._scouted[scout.split] = scout.fit.null(), Trace.joined(scout.traces)
            self._bookmarks[scout.split] = _Bookmark.of(scout.fit)
        return turn

    def solve(self, lambdas: Floats) -> tuple[FoldScores, FoldFits | None]:
        resampling, splits = self.resampling, range(self.resampling.n_splits)
        if self.blends == UNRELAXED and (stacked := resampling.solve_stacked(self.options, lambdas)):
            scores, kkt, weights, fits = stacked
            self.is_stacked = True
            has_optimum = np.ones(kkt[:, None].shape, bool)  # least squares always has one
            found = FoldScores(
                scores[:, None, 1:], kkt[:, None], has_optimum, scores[:, 0], weights, [()] * len(splits)
            )
            return found, fits if self.keeps_fits else None
        kept = None
        if self.keeps_fits and isinstance(resampling, MemoryResampling):
            problem, folds = resampling.problem, resampling.folds
            kept = SeparateFits(problem, folds, [SplitPath(problem, folds.splits, split) for split in splits])
        parts = resampling.map(lambda split: self._solve_split(split, lambdas, kept), splits)
        return FoldScores.of_splits(parts), kept

    def _solve_split(self, split: int, lambdas: Floats, kept: SeparateFits | None) -> FoldScores:
        scores: list[Floats] = []
        separating: tuple[int, ...] = ()
        kkt, has_optimum, batches = [], [], []
        for null, trace in self._batches(split, lambdas):
            # The null model goes with the first batch, so that it costs no pass over the rows.
            fits = trace.coefficients if scores else Coefficients.joined([null, trace.coefficients])
            known = None if kept is None else kept.paths[split].add(fits)
            found, weight = self.resampling.score(split, fits, known)
            scores.append(found)
            kkt.append(trace.kkt)
            has_optimum.append(trace.has_optimum)
            separating = trace.separating or separating
            if kept is None and self.sampled:
                batches.append(fits)
        if self.sampled:
            self.sampled.add(split, Coefficients.joined(batches), len(lambdas))
        by_fit, shape = np.concatenate(scores), (len(self.blends), len(lambdas))
        certificates = np.concatenate(kkt).reshape(shape), np.concatenate(has_optimum).reshape(shape)
        return FoldScores(by_fit[1:].reshape(shape), *certificates, by_fit[0], weight, separating)

    def _new_fit(self, split: int, lambdas: Floats) -> Fit:
        # A path that is cut needs few of the columns.
        n_lambdas = len(lambdas) if self._bookmarks is None else 1
        return self.resampling.fit(self.options, split, n_lambdas)

    def _batches(self, split: int, lambdas: Floats) -> Iterator[tuple[Coefficients, Trace]]:
        """The null model, with each blend's whole path; or, unrelaxed, the one path in pieces as it is found."""
        if split in self._scouted:
            null, ahead = self._scouted[split]
            is_known = np.isin(ahead.lambdas, lambdas)
            if is_known.any():
                yield null, ahead.rows(is_known)
            if not len(lambdas := lambdas[is_known.sum() :]):
                return
        fit = self._new_fit(split, lambdas)
        if self._bookmarks and split in self._bookmarks and self._bookmarks[split].lam > lambdas[0]:
            self._bookmarks[split].restore(fit)
        traces = _in_batches(fit, lambdas) if self.blends == UNRELAXED else fit.trace(lambdas, self.blends)
        yield from zip(repeat(fit.null()), traces)
        if self._bookmarks is not None:
            self._bookmarks[split] = _Bookmark.of(fit)


def _in_batches(fit: Fit, lambdas: Floats) -> Iterator[Trace]:
    waiting: list[Trace] = []
    for trace, _ in fit.stretches(lambdas):
        waiting.append(trace)
        if sum(part.coefficients.values.size for part in waiting) > _BATCH_CELLS:
            yield Trace.joined(waiting)
            waiting = []
    if waiting:
        yield Trace.joined(waiting)
