"""Minimizing a quadratic model plus the penalty: by a Cholesky factor where one fits, else by sweeps."""

from functools import partial
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.engine.design import Hessian
from shrinkpath.engine.joint_sweeps import JointSweeper
from shrinkpath.engine.kernels.active_set import Goal, descend
from shrinkpath.engine.kernels.factor import Factor, empty_factor, grown
from shrinkpath.engine.narrowing import NarrowingSweeper, can_narrow
from shrinkpath.engine.objective import Objective
from shrinkpath.engine.sweeping import Sweeper
from shrinkpath.lazy import cached_property
from shrinkpath.runtime import checkpoint, interruptibly


def descend_all(
    gram: Floats,
    factor: Factor,
    table: Floats,
    lambdas: Floats,
    model: Any,
    coefs: Floats,
    is_chain: bool,
    goal: Goal,
) -> None:
    """`descend` through every row. It returns now and then, so that Ctrl-C is heard."""
    row = 0
    while row < len(lambdas):
        checkpoint()
        call = partial(descend, gram, factor, table, lambdas, model, coefs, row, is_chain, goal)
        row = interruptibly(coefs.shape[1] ** 3 / 6, call)  # as if it made the whole factor


class Quadratic:
    """A Hessian, and what has been worked out about it. A model is this with a centre and the gradient there."""

    def __init__(self, objective: Objective, hessian: Hessian, last: "Quadratic | None" = None) -> None:
        self.objective, self.hessian = objective, hessian
        is_heir = last is not None and hessian.cache is not None and hessian.cache is last.hessian.cache
        self._inherited = last._factor if last and is_heir and hessian.copies == 1 else None
        self._is_joint = objective.loss.plan.is_joint and hessian.gram is not None
        self._factor: Factor | None = None
        self._full_gram: Any = hessian.gram if hessian.copies == 1 else None

    def has_factor(self, lambdas: Floats) -> bool:
        """Whether a factor serves these decreasing penalties. A group's norm has no signs to fix."""
        objective, hessian = self.objective, self.hessian
        if self._is_joint:
            return False
        if hessian.gram is None or objective.penalty.is_separable:
            return hessian.gram is not None
        fits = hessian.copies == 1 or objective.loss.plan.expands_responses(len(objective.working_set))
        is_ridge = not (objective.penalty.l1_weights.any() or objective.penalty.is_whitened)
        return fits and (lambdas[0] == 0 or is_ridge)

    def minimize(
        self, lambdas: Floats, model: tuple[Floats, Floats], known: Floats, accuracy: float
    ) -> Floats:
        """The minimum for each λ. `model` and the feasible points `known` have a row for each, or one for all."""
        objective, hessian, coefs = self.objective, self.hessian, np.empty((len(lambdas), known.shape[1]))
        coefs[:] = known
        if self._is_joint:
            self._joint_sweeper.minimize(lambdas, model, coefs, accuracy)
            return coefs
        if not self.has_factor(lambdas):
            self._sweeper.minimize(lambdas, model, coefs, len(known) == 1, accuracy)
            return coefs
        if self._full_gram is None:
            assert hessian.gram is not None
            used = len(hessian.diagonal)
            self._full_gram = np.kron(hessian.gram[:used, :used], np.eye(hessian.copies))
        self._factor = self._factor or self._new_factor()
        goal = Goal(accuracy, objective.rounding, hessian.precision, objective.max_iter)
        table = objective.penalty.terms.table
        descend_all(self._full_gram, self._factor, table, lambdas, model, coefs, len(known) == 1, goal)
        return coefs

    @cached_property
    def _sweeper(self) -> Sweeper:
        kind = NarrowingSweeper if can_narrow(self.objective, self.hessian) else Sweeper
        return kind(self.objective, self.hessian)

    @cached_property
    def _joint_sweeper(self) -> JointSweeper:
        return JointSweeper(self.objective, self.hessian)

    def _new_factor(self) -> Factor:
        loss, size = self.objective.loss, len(self.objective.working_set)
        most_rank = loss.n_coefs
        if not self.objective.penalty.ridge_weights.any():
            most_rank = min(most_rank, loss.n_rows * loss.n_outputs)
        old, self._inherited = self._inherited, None
        return empty_factor(size, min(size, most_rank)) if old is None else grown(old, size, most_rank)
