"""The fits of stability selection: which columns are first to enter the path on each half of the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.blocks.running import spread
from shrinkpath.engine import Penalty
from shrinkpath.errors import InputError
from shrinkpath.path.fit import Fit
from shrinkpath.path.problem import MemoryProblem
from shrinkpath.path.trace import Trace
from shrinkpath.runtime import advance, expect
from shrinkpath.tuning.folds import holdout
from shrinkpath.tuning.grouping import Grouping

_CHUNK_CELLS = 2**21  # a task of this much data is long enough to be worth sending
_MOST_CHUNK_PAIRS = 5  # so that the usual 50 pairs still make ten tasks


class Half(NamedTuple):
    """What one half-sample picked."""

    features: Indices  # in order of entry
    steps: Indices  # the place on the grid at which each entered
    has_stayed: Mask  # whether each is still in the last fit
    kkt: Floats  # as far as the path was followed
    has_optimum: Mask
    separating: tuple[int, ...]  # the features that grow without limit, if there is no optimum

    def keeping(self, is_kept: Mask) -> "Half":
        return self._replace(
            features=self.features[is_kept], steps=self.steps[is_kept], has_stayed=self.has_stayed[is_kept]
        )

    def with_picks_of(self, other: "Half") -> "Half":
        return self._replace(
            features=np.append(self.features, other.features),
            steps=np.append(self.steps, other.steps),
            has_stayed=np.append(self.has_stayed, other.has_stayed),
        )


@dataclass(frozen=True)
class HalfPaths:
    """Follows the path on some rows until `budget` columns have entered, besides any that are `uncounted`."""

    problem: MemoryProblem
    penalty: Penalty
    lambdas: Floats
    owners: Indices  # each feature's column, or −1
    budget: int = 1
    uncounted: frozenset[int] = frozenset()
    floors: Floats | None = None  # (p,) a feature that enters at a smaller penalty is not picked

    def on_halves(self, pairs: int, seed: int) -> list[Half]:
        """Both halves of each of `pairs` divisions of the rows."""
        cells = self.problem.n_cells
        seeds = np.random.SeedSequence(seed).generate_state(pairs).tolist()
        size = min(max(_CHUNK_CELLS // max(cells, 1), 1), _MOST_CHUNK_PAIRS)
        chunks = (seeds[start : start + size] for start in range(0, pairs, size))
        halves: list[Half] = []
        expect(2 * pairs)
        for chunk in spread(self._on_pairs, chunks, cells):
            halves += chunk
            advance(len(chunk))
        return halves

    def _on_pairs(self, seeds: list[int]) -> list[Half]:
        return [self._on_rows(rows) for seed in seeds for rows in complementary_halves(self.problem, seed)]

    def _on_rows(self, rows: Indices) -> Half:
        loss = self.problem.loss_of(self.problem.sample.on_rows(rows), len(self.lambdas))
        entered: dict[int, int] = {}  # feature → step
        counted: set[int] = set()
        kkt, has_optimum = np.empty(0), np.empty(0, bool)
        separating: tuple[int, ...] = ()
        fit = self.problem.fit(self.problem.options, loss, self.penalty)
        for trace, _ in fit.stretches(self.lambdas):
            end = len(trace.lambdas)
            for feature, step in self._entries(trace, fit):
                column = int(self.owners[feature])
                is_new = column not in counted and column not in self.uncounted
                if step >= end or (is_new and len(counted) == self.budget):
                    continue
                entered.setdefault(feature, len(kkt) + step)
                if is_new:
                    counted.add(column)
                    end = step + 1 if len(counted) == self.budget else end
            kkt = np.append(kkt, trace.kkt[:end])
            has_optimum = np.append(has_optimum, trace.has_optimum[:end])
            separating = separating or trace.separating
            if len(counted) == self.budget:
                break
        features, steps = (np.fromiter(part, np.intp) for part in (entered, entered.values()))
        last = trace.coefficients
        has_stayed = np.isin(features, last.indices[last.values[end - 1] != 0] // last.n_outputs)
        return Half(features, steps, has_stayed, kkt, has_optimum, separating)

    def _entries(self, trace: Trace, fit: Fit) -> list[tuple[int, int]]:
        """(feature, step) in order of entry. Within one step, the larger standardized slope is first."""
        values, spreads = trace.coefficients.values, fit.loss.scaling.spreads
        features = trace.coefficients.indices // trace.coefficients.n_outputs
        steps = (values != 0).argmax(axis=0)
        first_values = values[steps, np.arange(len(features))]
        is_picked = (first_values != 0) & (self.owners[features] >= 0)
        if self.floors is not None:  # a factor that noise has lowered is no evidence for its column
            learned = 1.0 if fit.learned_factors is None else fit.learned_factors[features]
            is_picked &= (trace.lambdas[steps] * learned >= self.floors[features]) | (learned == 0)
        order = np.lexsort((-np.abs(first_values) * spreads[features], steps))
        order = order[is_picked[order]]
        return list(zip(features[order].tolist(), steps[order].tolist()))


def complementary_halves(problem: MemoryProblem, seed: int) -> tuple[Indices, Indices]:
    weights, kinds = problem.sample.weights, problem.sample.response.kinds
    groups = problem.extras["groups"]
    halves = holdout(0.5, n_rows=problem.n_rows, weights=weights, kinds=kinds, groups=groups, seed=seed)
    labels = problem.kind_labels
    grouping = Grouping(weights > 0, kinds, labels, groups=None)
    for rows in halves:
        if labels is not None and (kind := grouping.absent_kind(rows)) is not None:
            raise InputError(
                f"A half-sample would have no rows of the class {labels[kind]!r}. It needs rows, or "
                "groups, for both halves: merge it with another class, or remove it.",
                kind="rare class",
            )
    return halves
