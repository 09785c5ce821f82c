"""Newton steps for a loss that is linear outside a band of residuals, as Huber's and the quantile's are.

Only the rows inside the band have curvature. While they far outnumber the active coefficients the loss is as good
as smooth, and batches of plain steps serve. Otherwise a step holds only until a few rows have crossed the band's
edges. It is then cut where the objective is least, which brings a row into the band, and the Hessian is made
again. On a piecewise quadratic this ends after finitely many steps (Madsen and Nielsen, 1990).
After a step that was cut very short, the rows near the band lend some curvature too, as in Marquardt's method.
For the elastic net on few rows, `pivoting` gets there sooner.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.concave import RestartingNewton
from shrinkpath.engine.kernels.newton import Iterates
from shrinkpath.engine.kernels.penalty import N_ROWS
from shrinkpath.engine.newton import Newton
from shrinkpath.engine.objective import MARGIN, Objective, Solutions, rounding_terms
from shrinkpath.engine.pivoting import Pivoter
from shrinkpath.engine.plan import Route
from shrinkpath.engine.scaled_penalty import ScaledPenalty
from shrinkpath.engine.warm_start import WarmStart
from shrinkpath.families.robust import RobustFamily
from shrinkpath.runtime import checkpoint

_SMOOTH_ROWS = 4  # in the band for each active coefficient, from which batches are the quicker
_BATCH_STEPS = 12  # after which a batch's first open penalty is handed to the line search
_LENGTHS = 4.0 ** np.arange(-15, 1)  # of a step, at which the first pass looks for the least objective
_FRACTIONS = np.linspace(0, 1, 17)[1:]  # of the stretch that holds it, for each later pass
_IDLE_TANGENTS = 30  # in a row with no event, after which they are only creeping
_MOST_PASSES = 5
_MOST_VISITS = 10  # to the very same certificate, after which rounding has the steps going round in a circle
_SHORT = 0.3  # of a step. One that is cut shorter is followed by more damping, and a whole one by less
_FIRST_DAMPING, _LEAST_DAMPING, _DAMPING_STEP = 0.3, 0.01, 4.0
_EVENTS_IN_STEP = 4  # pivots that would do about as much
_SURE_SHARE = 0.25  # of the last Hessian's curvature, that any point so near it also has
_FLAT = 0.01  # of the slope at the start of a step: near enough to the least
_SUFFICIENT_FALL = 0.25  # of what that slope promises, for a whole step. A quadratic gives a half


def make_newton(objective: Objective, last: Newton | None = None) -> Newton:
    if objective.loss.family.robust:
        return SearchingNewton(objective, last)
    # Where the penalty is flat, nothing holds a whitened group's dependent directions. A restart would carry them back.
    restarts = (
        objective.penalty.is_concave and objective.loss.plan.restarts() and not objective.penalty.is_whitened
    )
    return (RestartingNewton if restarts else Newton)(objective, last)


class SearchingNewton(Newton):
    def __init__(self, objective: Objective, last: Newton | None = None) -> None:
        super().__init__(replace(objective), last)  # a copy, whose rounding it may change
        self._null_rounding = objective.rounding
        self._searched: Solutions | None = getattr(last, "_searched", None)
        self._rows_in_band: float = getattr(last, "_rows_in_band", 0.0)  # at the last Hessian
        self._pivoter: Pivoter | None = getattr(last, "_pivoter", None)
        penalty = objective.penalty
        is_ungrouped = penalty.is_separable or (penalty.is_concave and np.bincount(penalty.labels).max() == 1)
        self._may_pivot = bool(is_ungrouped and (penalty.is_unbounded | penalty.is_fixed).all())

    def solve(self, lambdas: Floats, start: WarmStart) -> tuple[Solutions, Floats]:
        point = start.coefs[-1:], np.array([start.loss]), start.gradients[-1:]
        is_smooth = self._rows_in_band >= _SMOOTH_ROWS * (1 + int(np.count_nonzero(point[0])))
        if self._may_pivot and self.loss.plan.prefers_pivots(len(self.objective.working_set), is_smooth):
            if solved := self._pivot(lambdas, start):
                return solved
            self._may_pivot = False
        if is_smooth:
            solved = self._certified_part(*super().solve(lambdas, start))
            self._count_band()
            if solved:
                return solved
        return self._search(lambdas[:1], point)

    def _pivot(self, lambdas: Floats, start: WarmStart) -> tuple[Solutions, Floats] | None:
        """A concave penalty gives way to its tangent, which is a weighted lasso, until that no longer changes."""
        objective, plan, last = self.objective, self.loss.plan, self._pivoter
        if self._pivoter is None or self._pivoter.objective is not objective:
            self._pivoter = Pivoter(objective)
        pivoter, penalty, point = self._pivoter, objective.penalty, start.coefs[-1]
        lambdas = lambdas[: 1 if objective.penalty.is_concave else plan.unscreened_window(1)]
        n_idle = 0
        for _ in range(objective.max_iter if objective.penalty.is_concave else 1):
            if objective.penalty.is_concave:
                penalty = ScaledPenalty(objective.penalty.tangent(lambdas[0], point).terms.table[:N_ROWS])
            if not len(coefs := pivoter.solve(penalty, lambdas, point, start.lambdas[-1], last)):
                return None
            self._rows_in_band, self._is_stale = pivoter.rows_in_band, True
            plan.n_events = (plan.n_events + pivoter.n_events / len(coefs)) / 2
            losses, gradients = self.loss.evaluate(coefs)
            found = objective.certified(lambdas[: len(coefs)], coefs, losses, gradients, Route.PIVOTS)
            if solved := self._certified_part(found, gradients):
                return solved
            point, last, n_idle = coefs[0], pivoter, 0 if pivoter.n_events else n_idle + 1
            if n_idle > _IDLE_TANGENTS:
                break
        return None

    def _certified_part(self, found: Solutions, gradients: Floats) -> tuple[Solutions, Floats] | None:
        count = found.n_certified(self.objective.tol)
        return (found.rows(slice(count)), gradients[:count]) if count else None

    def _iterate(self, state: Iterates, trials: Floats) -> tuple[int, int]:
        objective = self.objective
        max_iter, objective.max_iter = objective.max_iter, min(objective.max_iter, _BATCH_STEPS)
        try:
            return super()._iterate(state, trials)
        finally:
            objective.max_iter = max_iter

    def _shortened(self, trials: Floats, coefs: Floats, refusals: Indices) -> Floats:
        """No length is too long in itself, since η has the units of y."""
        return trials if refusals.max() <= 1 else (trials + coefs) / 2

    def _search(self, lam: Floats, point: tuple[Floats, ...]) -> tuple[Solutions, Floats]:
        """One penalty, from a point with its loss and gradient, each as one row."""
        objective, was_precise, self._precise, damping = self.objective, self._precise, True, 0.0
        point, visits = self._resumed(lam) or point, Counter[bytes]()
        for step in range(objective.max_iter + 1):
            checkpoint()
            coefs, losses, gradients = point
            found = objective.certified(lam, coefs, losses, gradients, Route.LINE_SEARCH)
            visits[place := found.kkt.tobytes()] += 1
            if (
                found.kkt[0] <= MARGIN * objective.tol
                or step == objective.max_iter
                or visits[place] > _MOST_VISITS
            ):
                break
            self._is_stale, self.loss = True, objective.loss.damped(damping)
            trial = self._downhill_trial(lam, coefs, gradients, self._accuracy(found.kkt[0]))
            self._count_band(is_damped=damping > 0)
            if better := self._least_toward(trial, found, gradients[0]):
                point, taken, whole = better, np.abs(better[0] - coefs).max(), np.abs(trial - coefs).max()
                if taken < _SHORT * whole:
                    damping = min(max(damping * _DAMPING_STEP, _FIRST_DAMPING), 1.0)
                elif taken == whole:
                    damping = damping / _DAMPING_STEP if damping > _LEAST_DAMPING else 0.0
            elif damping:
                damping = 0.0
            elif objective.spare_copies is None or objective.spare_copies.any():  # one of those may be needed
                objective.spare_copies = np.zeros(len(trial), bool)
            else:
                break
        self._precise, self.loss, self._searched = was_precise, objective.loss, found
        self.loss.plan.n_events = (self.loss.plan.n_events + _EVENTS_IN_STEP * step) / 2
        return found, gradients

    def _resumed(self, lam: Floats) -> tuple[Floats, ...] | None:
        """Where the last search ended, if that was for this penalty on a working set that proved too small."""
        if self._searched is None or self._searched.lambdas[0] != lam[0]:
            return None
        coefs = self._searched.dense(self.loss.n_coefs).take(self.objective.working_set, axis=1)
        coefs = self.objective.penalty.clip(coefs)
        return coefs, *self.loss.evaluate(coefs)

    def _count_band(self, is_damped: bool = False) -> None:
        """The intercept's curvature is in proportion to the weight in the band."""
        family, hessian = self.loss.family, self._quadratic.hessian
        assert isinstance(family, RobustFamily)
        curvature = float((hessian.diagonal if hessian.eliminated is None else hessian.eliminated[0][0])[0])
        self._rows_in_band = self.loss.n_rows * curvature / family.band_curvature
        if is_damped:  # curvature that is only lent must excuse nothing
            return
        # Rounding grows with the curvature, and a close fit has far more of that than the null model.
        constant, growth, cap = self._null_rounding
        self.objective.rounding = constant, max(growth, rounding_terms(0, _SURE_SHARE * curvature, 0)[1]), cap

    def tested_for_separation(self, found: Solutions, gradients: Floats) -> Solutions:
        """These losses always have a minimum."""
        return found

    def _least_toward(self, trial: Floats, found: Solutions, gradient: Floats) -> tuple[Floats, ...] | None:
        """The best point on the way to `trial`, with its loss and gradient; None if none is better.

        The penalty, or its tangent, lies below its chord. Taking the chord leaves a smooth problem in one variable.
        """
        (coefs,) = found.coefs
        penalty = self.objective.penalty.tangent(found.lambdas[0], coefs)
        step, rise = trial - coefs, found.lambdas[0] * penalty.rise(coefs, trial)
        first_slope = float(gradient @ step + rise)
        losses, gradients = self.loss.evaluate(trial[None])
        if not first_slope < 0:  # it is lost in rounding, so only the certificate can tell
            (kkt,) = self.objective.certified(found.lambdas, trial[None], losses, gradients, found.route).kkt
            return (trial[None], losses, gradients) if kkt < found.kkt[0] else None
        slope, change = float(gradients[0] @ step + rise), losses[0] - found.losses[0] + rise
        if slope <= -_FLAT * first_slope or change < _SUFFICIENT_FALL * first_slope:
            return trial[None], losses, gradients
        (low, low_slope), lengths = (0.0, first_slope), _LENGTHS
        for _ in range(_MOST_PASSES):
            points = penalty.clip(coefs + lengths[:, None] * step)
            losses, gradients = self.loss.evaluate(points)
            slopes = gradients @ step + rise
            past = int(np.argmax(np.append(slopes[:-1] > 0, True)))
            if slopes[past] <= -_FLAT * first_slope:
                return points[past, None], losses[past, None], gradients[past, None]
            if past:
                low, low_slope = lengths[past - 1], slopes[past - 1]
            high, high_slope = lengths[past], slopes[past]
            lengths = low + _FRACTIONS * (high - low)
        point = penalty.clip(coefs + (low + (high - low) * low_slope / (low_slope - high_slope)) * step)[None]
        return point, *self.loss.evaluate(point)
