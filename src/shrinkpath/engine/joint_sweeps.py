"""Coordinate descent for many penalties at once, on a Gram matrix too large to keep a factor of.

One penalty's sweep reads the whole matrix for two operations on each entry. With the penalties side by side, the
gradient on a block of coefficients is a matrix product, which runs at the speed of arithmetic and on all
threads. Single precision halves that again. It does no harm, since only the move from the model's centre is
multiplied, and the caller's next gradient is exact.

A sweep goes forward and then back. That makes it symmetric, without which momentum can diverge. It still reads
the matrix only once, since each way keeps the half of the product that the other will need.
"""

import numpy as np

from shrinkpath.arrays import Floats, aligned
from shrinkpath.engine.design import Hessian
from shrinkpath.engine.kernels import joint_sweeps as kernel
from shrinkpath.engine.kernels.joint_sweeps import BLOCK, N_LANES
from shrinkpath.engine.kernels.products import line_offsets
from shrinkpath.engine.objective import Objective
from shrinkpath.runtime import checkpoint, n_workers, parallel_map, spans

_CELLS_IN_A_CALL = 10**9  # of the matrix, so that Ctrl-C is heard
_ROWS_FOR_A_THREAD = 400  # with fewer, it would only wait for the others' updates
# Of the violations, by a sweep that meets each just after its neighbours have moved. A GLM steps again anyway.
_UNDERESTIMATE = 3


class Stalled(Exception):
    """The columns are so correlated that a factor would be quicker after all."""


class JointSweeper:
    def __init__(self, objective: Objective, hessian: Hessian) -> None:
        assert hessian.gram is not None
        self.objective, self.gram, size = objective, hessian.gram, len(objective.working_set)
        if self.gram.dtype != np.float32:
            self.gram = aligned(size, size // 16 * 16 + 16, dtype=np.float32)

            def convert(span: tuple[int, int]) -> None:
                self.gram[slice(*span), :size] = hessian.gram[slice(*span), :size]  # type: ignore[index]

            parallel_map(convert, spans(size, n_workers()))
        self.gram[:size, size] = 0  # columns are read in pairs. A cache has room to spare
        self._offsets = line_offsets(np.arange(size), self.gram.shape[1])

    def minimize(self, lambdas: Floats, model: tuple[Floats, Floats], coefs: Floats, accuracy: float) -> None:
        """For up to `N_LANES` penalties. Overwrites `coefs`, which on entry are feasible and show the likely signs."""
        objective, penalty, size = self.objective, self.objective.penalty, coefs.shape[1]
        rows = np.arange(N_LANES).clip(max=len(lambdas) - 1)
        centers, gradients = np.broadcast_arrays(*model, coefs)[:2]
        doubles, singles = aligned(5, size, N_LANES), aligned(4, size, N_LANES, dtype=np.float32)
        doubles[0], doubles[1] = centers[rows].T, gradients[rows].T
        doubles[2:] = penalty.clip(penalty.on_signs_of(centers, coefs))[rows].T
        moves, first = aligned(size // 2 + 1, N_LANES, 2, dtype=np.float32), doubles[2] - doubles[0]
        singles[:] = moves[-1] = 0
        moves[: len(first[::2]), :, 0], moves[:-1, :, 1] = first[::2], first[1::2]
        state = kernel.Sweeps._make([*doubles, moves, *singles])
        progress = kernel.Progress._make([lambdas[rows], *np.zeros((6, N_LANES))])
        progress.first[:] = -1
        counters = np.zeros(3 * 8, np.intp)
        goal = accuracy / (_UNDERESTIMATE if objective.loss.plan.is_quadratic else 1)
        arguments = self.gram, self._offsets, penalty.terms.table, state, progress, goal, counters

        def take_turns(last_way: int) -> None:
            scratch = aligned(BLOCK, 2 * N_LANES, dtype=np.float32), aligned(BLOCK + 2, N_LANES)
            kernel.sweep_jointly(*arguments, last_way, scratch)

        n_sweeps, most = 0, min(objective.loss.plan.most_joint_sweeps(size), objective.max_iter)
        while not counters[kernel.IS_SOLVED]:
            if n_sweeps == most:
                raise Stalled
            checkpoint()
            n_sweeps = min(most, n_sweeps + 1 + _CELLS_IN_A_CALL // size**2)
            counters[kernel.TAKEN] = counters[kernel.FINISHED]
            parallel_map(take_turns, [2 * n_sweeps] * min(n_workers(), 1 + size // _ROWS_FOR_A_THREAD))
        coefs[:] = state.coefs.T[: len(coefs)]
