"""Sweeps of MCP or SCAD on wide least squares, narrowed to the few columns that move.

Such a path has jumps, so its working set must be many times its active set, and a jump takes hundreds of sweeps.
Those run on a Gram matrix of the columns that are active or nearly so, and one product then checks the others.
"""

import numpy as np

from shrinkpath.arrays import Floats, Indices, aligned
from shrinkpath.engine.design import Hessian
from shrinkpath.engine.kernels.momentum import sweep_with_momentum
from shrinkpath.engine.kernels.sweeps import DenseForm
from shrinkpath.engine.objective import Objective, noise_at
from shrinkpath.engine.sweeping import Sweeper
from shrinkpath.runtime import checkpoint

_LEAST_SPARES, _SPARE_SHARE = 40, 0.5  # zeros that are held: at least, and for each active coefficient
_STALE = 1.4  # times as many held as are wanted, at which the matrix is made afresh
_MOST_HELD = 2048  # so that Ctrl-C is heard
_MOST_ROUNDS = 50  # of sweeps and a check. Each adds a column, and a few are enough


def can_narrow(objective: Objective, hessian: Hessian) -> bool:
    penalty, plan = objective.penalty, objective.loss.plan
    # Restarts leap too far for this, and their problems are small.
    if not (penalty.is_concave and plan.is_quadratic and plan.n_outputs == 1) or plan.restarts():
        return False
    are_single = len(penalty.per_group(penalty.labels)) == len(penalty.labels)
    is_free = (penalty.is_unbounded | penalty.is_fixed).all()
    return bool(are_single and is_free and isinstance(hessian.form, DenseForm))


class NarrowingSweeper(Sweeper):
    def __init__(self, objective: Objective, hessian: Hessian) -> None:
        super().__init__(objective, hessian)
        self._columns: np.ndarray = self.operator.form.columns
        n_coefs, n_rows = self._columns.shape
        side = min(n_coefs, n_rows * 3 // 2, _MOST_HELD) // 16 * 16 + 16  # rows start on cache lines
        self._gram = aligned(side, side, dtype=np.float32)
        self._held_columns = aligned(side, n_rows, dtype=np.float32)
        self._held: Indices = np.empty(0, np.intp)
        self._checked = np.empty(0), np.empty(0)  # the last point at which the gradient was found, and that

    def _descend(self, lam: float, center: Floats, gradient: Floats, coefs: Floats, accuracy: float) -> None:
        penalty, is_solved = self.penalty, False
        is_live = (self.curvatures > 0) & ~(penalty.is_fixed | self._spare_copies(coefs))
        noise = noise_at(coefs, self.objective.rounding) / 2
        allowed = np.maximum(accuracy * penalty.yardsticks(lam, slice(None)), noise)
        for _ in range(_MOST_ROUNDS):
            checkpoint()
            present = self._gradient_at(coefs, center, gradient)
            is_active = (coefs != 0) | (is_live & (penalty.l1_weights == 0))
            entries = np.where(is_active, np.inf, penalty.entry_lambdas(present) * is_live)
            if is_solved and np.delete(entries, self._held).max(initial=0) <= lam:
                return
            if not self._hold(entries, int(is_active.sum())):
                break
            held, own = self._held, coefs[self._held]
            if not sweep_with_momentum(self._gram, self._terms, lam, allowed[held], present[held], own):
                break  # momentum can raise the objective, so what it reached is not kept
            coefs[held], is_solved = own, True
        super()._descend(lam, center, gradient, coefs, accuracy)

    def _gradient_at(self, coefs: Floats, center: Floats, gradient: Floats) -> Floats:
        """One penalty starts where the last one ended, and so needs no product."""
        if np.array_equal(coefs, center):
            return gradient
        if not np.array_equal(coefs, self._checked[0]):
            moved = np.flatnonzero(move := coefs - center)
            size = np.abs(move).max()  # taken out, since single precision has a short range
            image = (move[moved] / size).astype(np.float32) @ self._columns[moved]
            self._checked = coefs.copy(), gradient + size * (self._columns @ image)
        return self._checked[1]

    def _hold(self, entries: Floats, n_active: int) -> bool:
        """Whether the matrix has room for the active coefficients and the next to enter, which it then holds."""
        count = min(
            n_active + max(_LEAST_SPARES, int(_SPARE_SHARE * n_active)), int(np.count_nonzero(entries))
        )
        if not 0 < count <= len(self._gram):
            return False
        wanted, old = np.sort(np.argpartition(entries, -count)[-count:]), self._held
        if not len(new := np.setdiff1d(wanted, old, assume_unique=True)):
            return True
        if len(old) + len(new) > min(_STALE * count, len(self._gram)):
            old, new = old[:0], wanted
        self._held = held = np.concatenate([old, new])
        columns, added = self._held_columns[: len(held)], slice(len(old), len(held))
        columns[added] = self._columns[new]
        self._gram[added, : len(held)] = rows = columns[added] @ columns.T
        self._gram[: len(old), added] = rows[:, : len(old)].T
        self._terms = self.penalty.on(held).terms
        return True
