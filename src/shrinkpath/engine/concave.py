"""Looking for lower local minima of MCP and SCAD.

A path stays with a minimum for as long as that exists, even after another has become lower. So each batch of
penalties is solved again: from zero, backward from its last solution, backward from one at a smaller penalty
still, from the lasso, and from its first and middle solutions. The lowest objective is kept at each.
"""

import math

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.newton import Newton, iterates_at
from shrinkpath.engine.objective import MARGIN, Solutions
from shrinkpath.engine.warm_start import WarmStart

_TIE = 1e-8  # of the loss, within which one solution does not beat another
_OVERSHOOT = 0.6  # of the batch's last penalty
_MOST_STEPS = 60  # of Newton, and sweeps in each. A rival that needs more is not worth the wait
_ROUGH = 1e-2  # the accuracy of a starting point
_SEPARATED = 0.01  # of the loss at zero. A fit with less is on its way to infinity, and is no rival


class RestartingNewton(Newton):
    def solve(self, lambdas: Floats, start: WarmStart) -> tuple[Solutions, Floats]:
        best = super().solve(lambdas, start)
        found = best[0]
        # From λ_max up the null model stands, so that every path begins with it.
        has_slopes = found.coefs[:, self.objective.penalty.l1_weights > 0].any(axis=1)
        if not len(rows := np.flatnonzero(has_slopes & (found.lambdas > 0))):
            return best
        objective, width, max_iter = self.objective, self._width, self.objective.max_iter
        objective.max_iter = min(max_iter, _MOST_STEPS)
        self._try_other_starts(best, rows)
        objective.max_iter, self._width = max_iter, width
        return best

    def _try_other_starts(self, best: tuple[Solutions, Floats], rows: Indices) -> None:
        found, gradients = best
        zero = np.zeros((1, found.coefs.shape[1]))
        (loss,), at_zero = self.loss.evaluate(zero)
        origin = WarmStart([math.inf], zero, at_zero, loss)
        least_loss = 0 if self.is_quadratic else _SEPARATED * loss
        self._restart(best, rows, origin, least_loss, is_chain=False)
        self._restart(best, rows[-2::-1], _at(found, gradients), least_loss, is_chain=True)
        if found.losses[-1] >= least_loss:
            beyond = super().solve(_OVERSHOOT * found.lambdas[rows[-1:]], _at(found, gradients))
            self._restart(best, rows[::-1], _at(*beyond), least_loss, is_chain=True)
        if (lasso := self._lasso(found.lambdas[rows[-1:]], origin)).loss < loss:  # a step can overshoot
            self._restart(best, rows, lasso, least_loss, is_chain=False)
        for row in rows[[0, len(rows) // 2]]:
            start = _at(found, gradients, row)
            self._restart(best, rows[rows != row], start, least_loss, is_chain=False)

    def _lasso(self, lam: Floats, origin: WarmStart) -> WarmStart:
        """One step toward it. The lasso is the penalty's tangent at zero."""
        self._is_stale |= not self.is_quadratic
        coefs = self._downhill_trial(lam, origin.coefs, origin.gradients, _ROUGH)[None]
        (loss,), gradients = self.loss.evaluate(coefs)
        return WarmStart([math.inf], coefs, gradients, loss)

    def _restart(
        self,
        best: tuple[Solutions, Floats],
        rows: Indices,
        start: WarmStart,
        least_loss: float,
        is_chain: bool,
    ) -> None:
        """Solve some rows from `start`, or in a chain each from the last, and overwrite those that improve."""
        if not len(rows) or start.loss < least_loss:
            return
        (found, gradients), objective = best, self.objective
        state, model = iterates_at(start, found.lambdas[rows]), (start.coefs, start.gradients)
        self._is_stale |= not self.is_quadratic
        trials = self._model_near(start.coefs[0]).minimize(
            state.lambdas, model, start.coefs if is_chain else state.coefs, self._accuracy(1.0)
        )
        self._iterate(state, self._shortened(trials, start.coefs, np.zeros(1, np.intp)))
        self._is_stale |= not self.is_quadratic
        for t in np.flatnonzero((state.kkt <= MARGIN * objective.tol) & (state.losses >= least_loss)):
            row, lam = rows[t], state.lambdas[t]
            rise = lam * objective.penalty.rise(found.coefs[row], state.coefs[t], lam)
            if state.losses[t] + rise < found.losses[row] - _TIE * abs(found.losses[row]):
                found.coefs[row], found.losses[row] = state.coefs[t], state.losses[t]
                found.kkt[row], gradients[row] = state.kkt[t], state.gradients[t]


def _at(found: Solutions, gradients: Floats, row: int = -1) -> WarmStart:
    return WarmStart([math.inf], found.coefs[[row]], gradients[[row]], float(found.losses[row]))
