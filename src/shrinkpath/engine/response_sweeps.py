"""Coordinate descent for least squares with many responses, where each column's slopes form a group.

The responses share their columns. So the gradient on a block of columns is one matrix product with the change in
the fitted values, and a second product brings those up to date. Within the block, a column's slopes are updated
as one row. Single precision does no harm, since only the move from the model's centre is multiplied, and the
caller's next gradient is exact. Anderson extrapolation follows each sweep.
"""

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.engine.anderson import Anderson
from shrinkpath.engine.group_penalty import GroupPenalty
from shrinkpath.engine.kernels.response_sweep import sweep_rows
from shrinkpath.engine.kernels.sweeps import DenseForm, Subproblem
from shrinkpath.runtime import checkpoint

_BLOCK = 48  # columns. The work within a block grows with it, and Python's share shrinks
_RESOLUTION = 1e-5  # of the first violation: what single precision can reduce it to


class ResponseSweeper:
    def __init__(self, penalty: GroupPenalty, form: DenseForm) -> None:
        self.penalty, self.n_responses = penalty, len(form.roots)
        slots = form.slots[:: self.n_responses]
        self._spans = [slice(start, start + _BLOCK) for start in range(0, len(slots), _BLOCK)]
        self._blocks = [
            (form.columns[slots[span]] * form.roots[0]).astype(np.float32) for span in self._spans
        ]
        self._grams = [block @ block.T for block in self._blocks]

    @np.errstate(all="ignore")  # sweeps that leave single precision's range do not suffice
    def sweep(self, problem: Subproblem, coefs: Floats, max_sweeps: int) -> bool:
        """Minimize from `coefs`. Returns whether the sweeps sufficed, and only then overwrites them."""
        K, size, parts = self.n_responses, len(coefs), list(zip(self._spans, self._blocks, self._grams))
        center, gradient = problem.center.reshape(-1, K), problem.gradient.reshape(-1, K)
        weights, slopes = self._weights(problem), np.empty(center.shape)
        moves = (coefs.reshape(-1, K) - center).astype(np.float32)
        fitted = sum(block.T @ moves[span] for span, block, _ in parts)
        state = np.vstack([moves, fitted])
        mixer, steps, goal = Anderson(state.reshape(1, -1), size), np.empty_like(state), 0.0
        for _ in range(max_sweeps):
            checkpoint()
            moves, fitted, worst = state[: len(center)], state[len(center) :].copy(), 0.0
            for span, block, gram in parts:
                changes, model = steps[: len(center)][span], (center[span], gradient[span])
                np.matmul(block, fitted, out=changes)
                worst = max(worst, sweep_rows(gram, weights[span], model, moves[span], changes, slopes[span]))
                fitted += block.T @ changes
            if not np.isfinite(fitted).all():
                break
            if worst <= (goal := goal or max(1.0, _RESOLUTION * worst)):
                coefs[:] = slopes.ravel()
                return True
            steps[len(center) :] = fitted - state[len(center) :]
            state = mixer.next(state.reshape(1, -1), steps.reshape(1, -1)).reshape(-1, K)
        return False

    def _weights(self, problem: Subproblem) -> Floats:
        penalty, lam, firsts = self.penalty, problem.lam, slice(None, None, self.n_responses)
        units, yardsticks = penalty.units[firsts], penalty.yardsticks(lam, firsts)
        curvatures = problem.curvatures[firsts] * units**2
        thresholds = lam * penalty.l1_weights[firsts] * units
        allowed = np.maximum(problem.accuracy * yardsticks, max(problem.noise, 1e-300)) * units
        return np.column_stack([curvatures, thresholds, lam * penalty.ridge_weights[firsts], allowed])
