"""Newton steps for groups that overlap, on which sweeps crawl at every penalty.

Their system changes little from one step, Hessian or penalty to the next. So a Cholesky factor of it is kept, and
preconditions conjugate gradients for as long as a few steps of those are enough.
"""

from collections.abc import Callable

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.engine.active_steps import Product, conjugate_gradients
from shrinkpath.engine.kernels.cholesky import backward, forward
from shrinkpath.jit import kernel

_GAIN = 1e-2  # in the squared residual. More is wasted, as the penalty's curvature changes over the step
_FLAT = 1e-14  # the least curvature that a matrix can resolve
# A new factor is the cheaper way on after so many solves in one step, such a change of λ, or so many entrants.
_MOST_SOLVES, _FURTHEST_RATIO, _MOST_ENTRANTS = 8, 2.0, 16


class KeptFactor:
    def __init__(self) -> None:
        self._places, self._lower = np.empty(0, np.intp), np.empty((0, 0), np.float32)
        self._lam, self._n_solves = 0.0, 0

    def step(
        self, lam: float, times: Product, matrix: Callable[[], Floats], descent: Floats, scales: Floats
    ) -> Floats:
        """Solves the system that `times` multiplies by, and whose active part `matrix` writes out.

        `scales` has the inverse of its diagonal there, and 0 elsewhere.
        """
        active, is_near = np.flatnonzero(scales), lam / _FURTHEST_RATIO < self._lam < lam * _FURTHEST_RATIO
        n_entrants = len(active) - np.count_nonzero(scales[self._places])
        if self._n_solves > _MOST_SOLVES or n_entrants > _MOST_ENTRANTS or not is_near:
            self._lower = np.linalg.cholesky(matrix()).astype(np.float32, copy=False)
            self._places, self._lam = active, lam
        self._n_solves = 0

        def precondition(residual: Floats) -> Floats:
            self._n_solves += 1
            solved, known = residual * scales, residual[self._places]
            _solve(self._lower, known)
            solved[self._places] = known
            return solved * (scales > 0)

        return conjugate_gradients(times, descent, precondition, _GAIN, _FLAT)


@kernel(passes=0.1)
def _solve(lower: np.ndarray, values: Floats) -> None:
    size = len(values)
    forward(lower, values, size - size, size)  # a literal 0 would compile it again
    backward(lower, values, size)
