"""Following the solutions down a grid of penalties.

A window of penalties is solved on a working set, and then all other columns are checked for the whole window in
one matrix product. The work is redone from the first penalty at which one of them should have entered.
"""

import math
from collections.abc import Iterator

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.joint_sweeps import Stalled
from shrinkpath.engine.line_search import make_newton
from shrinkpath.engine.loss import Loss
from shrinkpath.engine.newton import Newton
from shrinkpath.engine.objective import EXACT, MARGIN, Objective, Solutions, noise_at, rounding_terms
from shrinkpath.engine.penalty import Penalty
from shrinkpath.engine.plan import ALWAYS_EXACT, PAST_EXACT, Route
from shrinkpath.engine.room import require_working_set
from shrinkpath.engine.screening import Screen
from shrinkpath.engine.symmetry import first_tie
from shrinkpath.engine.warm_start import WarmStart, with_steps_between
from shrinkpath.errors import InputError
from shrinkpath.notes import Option
from shrinkpath.runtime import n_workers, parallel_map

SATURATION = 0.999  # of the deviance explained, past which smaller penalties have nothing better to show
_WINDOW_RATIO = 0.45  # the furthest that λ falls between two checks, beyond which screening guesses poorly
_NULL_TOL = 1e-6  # λ_max is read from the null model's gradient, which must therefore be accurate
_CONCAVE_FINENESS = 4  # steps to each halving of λ. Which local minimum is found depends on the way there
_JUMP_COST = 2  # penalties that could be solved in the time that a distant start loses


class PathSolver:
    """Made with the solution at λ = ∞ in hand: the null model, and then the unpenalized columns."""

    warm_start: WarmStart  # the latest solutions, with every coefficient

    def __init__(self, loss: Loss, penalty: Penalty, tol: float, max_iter: int) -> None:
        self.loss, self.plan, self.stated_penalty = loss, loss.plan, penalty
        self.tol, self.max_iter, K = tol, max_iter, loss.n_outputs
        self._separating: tuple[int, ...] | None = None
        self._newton: Newton | None = None
        self._drafts: Solutions | None = None  # that failed the last check, and are worth starting from
        self.plan.groups_overlap = penalty.groups_overlap
        self.plan.has_groups, self.plan.is_robust = not penalty.is_separable, loss.family.robust
        self._working_set = loss.select(np.arange(K if self.plan.screens else loss.n_coefs))
        self._may_sweep_jointly = loss.family.is_convex
        self._fit_intercepts()
        self._screen = Screen(self.penalty, self.plan)
        self._may_tie = (
            loss.family.symmetric and K % 2 == 0 and penalty.l1_ratio == 1 and self.penalty.is_separable
        )
        if np.count_nonzero(self._screen.always[1:]):  # beyond one intercept
            has_no_ridge = self.penalty.per_group(self.penalty.ridge_weights) == 0
            if len(free := self._screen.coefs_of(self._screen.always & has_no_ridge)) > K:
                self._fit_unpenalized(free)
        _, coefs, gradients, value = self.warm_start
        entries = self.penalty.entry_lambdas(gradients[0], noise_at(coefs, self.rounding))
        self.lambda_max = float(entries.max()) if penalty.l1_ratio > 0 else math.inf
        self.start = self.warm_start = WarmStart([self.lambda_max], coefs, gradients, value)

    def trace(self, lambdas: Floats) -> Iterator[Solutions]:
        """Solutions at strictly decreasing penalties, a few at a time. A later call goes on from the last."""
        is_wanted, done = None, 0
        if self.penalty.is_concave or not self.plan.starts_cold():
            top = self.warm_start.lambdas[-1]
            fineness = self.plan.fineness(self.stated_penalty.l1_ratio)
            fineness = _CONCAVE_FINENESS if self.penalty.is_concave else fineness
            lambdas, is_wanted = with_steps_between(lambdas, top, self.lambda_max, fineness)
        while done < len(lambdas):
            found = self._solve_window(lambdas[done:])
            solved, done = slice(done, done + len(found.lambdas)), done + len(found.lambdas)
            if is_wanted is not None:
                found = found.rows(is_wanted[solved])
            if len(found.lambdas):
                yield found if self._separating is None else found._replace(separating=self._separating)

    def start_from(self, coefs: Floats, lam: float) -> None:
        """Go on from one point with every coefficient, which is the solution at `lam` if that is finite."""
        losses, gradients = self.loss.evaluate_whole(coefs[None])
        self._newton = self._drafts = None
        self.warm_start = WarmStart([lam], coefs[None], gradients, float(losses[0]))

    def refit(self, active: Indices, start: Floats) -> Solutions:
        """The unpenalized fit on the intercepts and some coefficients, from `start`, which holds every one."""
        self._newton, self.plan.is_joint = None, False
        self.plan.n_active = len(active)
        objective = self._objective_on(active)
        objective.penalty = objective.penalty.bounds_alone(~np.isin(objective.working_set, active))
        coefs, newton, zero = start[None, objective.working_set], make_newton(objective), np.zeros(1)
        losses, gradients = self.loss.evaluate(coefs)
        found, gradients = newton.solve(zero, WarmStart([math.inf], coefs, gradients, float(losses[0])))
        return found if len(active) == self.loss.n_outputs else newton.tested_for_separation(found, gradients)

    def null_solution(self) -> Solutions:
        """The solution at λ = ∞."""
        coefs, K = self.start.coefs, self.loss.n_outputs
        used = np.concatenate([np.arange(K), K + coefs[0, K:].nonzero()[0]])
        return Solutions(
            np.array([math.inf]), coefs[:, used], np.array([self.start.loss]), np.zeros(1), used, Route.FACTOR
        )

    def release(self) -> None:
        """Free the working set's memory."""
        self._newton = self._drafts = None
        self.loss.release()

    def deviance_ratio(self, losses: Floats) -> Floats:
        """The share of the null model's loss that is explained; 0 where there was none to explain."""
        is_constant = self.residual_scale <= self.rounding[0] or self.null_loss <= 0
        return np.zeros(len(losses)) if is_constant else 1 - losses / self.null_loss

    def _fit_intercepts(self) -> None:
        loss, K = self.loss, self.loss.n_outputs
        self._set_scales(np.zeros(K))
        losses, gradients = loss.evaluate_all(np.zeros((1, len(self._working_set))))
        if not math.isfinite(losses[0] + self.residual_scale):
            cause = " is too large for the loss to be computed. Change their units."
            raise InputError(Option("y"), " or ", Option("offset"), cause, kind="out of range")
        self.warm_start = WarmStart([math.inf], np.zeros((1, loss.n_coefs)), gradients, float(losses[0]))
        may_move = loss.has_intercept and not loss.family.quadratic
        if may_move and np.abs(gradients[0, :K]).max() > self.rounding[0]:
            for _ in range(2):  # the tolerance depends on the residuals, which shrink as it settles
                self._fit_unpenalized(np.arange(K))
                self._set_scales(self.warm_start.coefs[0, :K])
        self.null_loss = self.warm_start.loss

    def _set_scales(self, intercepts: Floats) -> None:
        """Those of the model with these intercepts alone, on which the certificate and the penalty depend."""
        loss = self.loss
        self.residual_scale, self.curvature = loss.null_scales(intercepts)
        is_centered = loss.family.quadratic or loss.family.robust  # their losses take the origin from y
        level = 0.0 if is_centered else 1 + float(np.abs(loss.origin).max())
        curvature = self.curvature
        if loss.family.log_link and not loss.has_intercept:  # η = 0 may be far steeper than any solution
            curvature = min(curvature, loss.level_curvature())
        constant, per_slope, cap = rounding_terms(self.residual_scale, curvature, level)
        has_groups = self.stated_penalty.column_groups is not None  # whose near-copies magnify any excuse
        if (has_groups and not loss.family.quadratic) or (self.stated_penalty.is_concave and not is_centered):
            per_slope = 0.0  # a fit may have far less curvature than the null model, as when slopes run off
        elif has_groups:
            per_slope /= loss.n_outputs  # an η is made of one response's slopes alone
        self.rounding = constant, per_slope, cap
        self.penalty = self.stated_penalty.scaled(loss, self.residual_scale)

    def _fit_unpenalized(self, active: Indices) -> None:
        tol, self.tol = self.tol, min(self.tol, _NULL_TOL)
        found = self.refit(active, self.warm_start.coefs[-1])
        self.tol, self._separating = tol, found.separating
        losses, gradients = self.loss.evaluate_all(found.coefs)
        self.warm_start = WarmStart([math.inf], found.dense(self.loss.n_coefs), gradients, float(losses[0]))

    def _objective_on(self, wanted: Indices) -> Objective:
        require_working_set(self.plan, len(wanted))
        self._working_set = indices = self.loss.select(wanted)
        self._is_whole = len(indices) == self.loss.n_coefs and bool((indices[:-1] < indices[1:]).all())
        penalty = self.penalty if self._is_whole else self.penalty.on(indices)
        return Objective(self.loss, indices, penalty, self.rounding, self.tol, self.max_iter)

    def _solve_window(self, lambdas: Floats) -> Solutions:
        """Solutions for the first few penalties; none if the working set proves too small for the first."""
        newton, window = self._choose_working_set(lambdas)
        is_screened = len(self._working_set) < self.loss.n_coefs
        start = self.warm_start if self._is_whole else self.warm_start.on(self._working_set)
        # Joint sweeps are too dear to waste, so a rough draft first shows what the working set lacks.
        newton.objective.is_draft = is_draft = is_screened and self.plan.is_joint and self._drafts is None
        try:
            found, gradients = self._solve_working_set(newton, window, start, is_screened)
        except Stalled:
            self._may_sweep_jointly, self._newton, self._drafts = False, None, None
            return self._solve_window(lambdas)
        if is_screened:
            found, gradients = self._checked(found, gradients, is_draft)
        is_centered = found.route is Route.CLASS_BLOCKS and self._is_whole and self.penalty.is_unbounded.all()
        if self._may_tie and not is_centered and (tie := first_tie(found, self.loss.n_outputs)) is not None:
            found, self._may_tie = found.rows(slice(tie)), False
            self.tol = newton.objective.tol = self.tol / self.loss.n_outputs
        if count := len(found.lambdas):
            places = slice(None) if self._is_whole else self._working_set
            is_batched = found.route in (Route.FACTOR, Route.DUAL) or self.plan.holds_matrix(
                len(self._working_set)
            )
            self.warm_start = self.warm_start.extended(found, gradients[:count], is_batched, places)
        return found

    def _checked(self, found: Solutions, gradients: Floats, is_draft: bool) -> tuple[Solutions, Floats]:
        """Those before the first that the other columns would change, and the gradients on all. No draft passes."""
        if is_draft:
            self._drafts, some = found, found.rows(slice(None, None, -2))
            self._screen.review(some.lambdas, self.loss.evaluate_all(some.coefs)[1])
            return found.rows(slice(0)), gradients
        if found.route is not Route.FACTOR:
            gradients = self.loss.evaluate_all(found.coefs)[1]
        limit = min(EXACT, self.tol) if found.route is Route.FACTOR else MARGIN * self.tol
        passed = self._screen.check(found, gradients, self.rounding, limit)
        count = len(passed.lambdas)
        self._drafts = (
            found.rows(slice(count, None)) if self.plan.is_joint and count < len(found.lambdas) else None
        )
        return passed, gradients

    def _screened_window(self, lambdas: Floats) -> Floats:
        plan, top = self.plan, min(lambdas[0], self.warm_start.lambdas[-1])
        # A draft makes up for a poor guess.
        least = top * (plan.batch_ratio if plan.is_joint else _WINDOW_RATIO)
        most = plan.screened_window()
        if self._drafts is not None:
            most = len(self._drafts.lambdas)
        elif plan.is_joint:  # a short last window would cost as much as a full one
            most = math.ceil(len(lambdas) / math.ceil(len(lambdas) / most))
        elif plan.stretches_windows:
            most = min(
                max(int(np.count_nonzero(lambdas >= self._screen.reach(self.warm_start))), most), plan.batch
            )
        if plan.is_quadratic and not plan.shape.is_full and plan.holds_matrix(len(self._working_set)):
            most = min(most, self._n_exact(lambdas))
        return lambdas[: max(1, min(np.count_nonzero(lambdas >= least), most))]

    def _n_exact(self, lambdas: Floats) -> int:
        """How many penalties it should take to pass those that must be exact. Sparse sweeps can then take over."""
        known, counts = self.warm_start.lambdas[-2:], np.count_nonzero(self.warm_start.coefs[-2:], axis=1)
        if not (counts[0] < counts[-1] < PAST_EXACT and known[0] < math.inf):
            return len(lambdas)
        fall = (known[1] / known[0]) ** ((PAST_EXACT - counts[1]) / (counts[1] - counts[0]))
        return 1 + int(np.count_nonzero(lambdas > fall * known[1]))

    def _choose_working_set(self, lambdas: Floats) -> tuple[Newton, Floats]:
        """Newton's method on it, and the first few penalties, which it should serve."""
        plan, n_coefs, window = self.plan, self.loss.n_coefs, lambdas
        plan.n_active = int(np.count_nonzero(self.warm_start.coefs[-1]))
        was_joint, plan.is_joint = plan.is_joint, self._suits_joint_sweeps(lambdas, len(self._working_set))
        if self._newton is None or len(self._working_set) < n_coefs or plan.is_joint != was_joint:
            wanted = None
            if plan.screens:
                window = self._screened_window(lambdas)
                wanted = self._screen.choose(self.warm_start, window[-1], self._working_set, self._drafts)
            if wanted is not None and plan.groups_overlap:
                wanted = self._screen.widened(wanted, self._working_set)
                if self._newton is not None and wanted is self._working_set:
                    return self._newton, window[:-1] if window[-1] == 0 < window[0] else window
            elif wanted is None or plan.carries_all(len(wanted)):
                wanted = np.arange(n_coefs)
            plan.is_joint = self._suits_joint_sweeps(lambdas, len(wanted))
            self._newton = make_newton(self._objective_on(wanted), self._newton)
            self._newton.drafts = self._drafts
        if len(self._working_set) == n_coefs:
            window = lambdas[: plan.unscreened_window(self._count_runs(lambdas))]
        has_optimum = self.loss.family.quadratic and self.penalty.is_separable
        if window[-1] == 0 and len(window) > 1 and not has_optimum:
            window = window[:-1]  # λ = 0 is solved alone, since it may have no optimum
        return self._newton, window

    def _suits_joint_sweeps(self, lambdas: Floats, n_coefs: int) -> bool:
        """They leave λ = 0 to the factor, with the batch before it."""
        is_open = self._may_sweep_jointly and lambdas[: self.plan.batch][-1] > 0
        return is_open and self.plan.sweeps_jointly(n_coefs)

    def _count_runs(self, lambdas: Floats) -> int:
        """With several minima, a distant start would make the path depend on the number of threads."""
        most = 1 if self.penalty.is_concave else self.plan.most_runs(len(self._working_set), lambdas)
        return min(n_workers(), most)

    def _require_solved(self, found: Solutions) -> None:
        """Joint sweeps give way to the factor where they fall short, or where an exact solution is promised."""
        is_few = self.plan.is_quadratic and np.count_nonzero(found.coefs[:, 1:], axis=1).min() <= ALWAYS_EXACT
        if is_few or not found.kkt.max() <= self.tol:
            raise Stalled

    def _solve_working_set(
        self, newton: Newton, window: Floats, start: WarmStart, is_screened: bool
    ) -> tuple[Solutions, Floats]:
        """Some or all of the window, with the gradients. Those of exact solutions are ready for any check."""
        if newton.is_exact(window, start.coefs[-1]):
            return newton.solve_exactly(window, start, is_screened)
        n_runs = self._count_runs(window)
        if window[0] == 0 or not (is_screened or n_runs > 1):
            found, gradients = newton.solve(window, start)
            if window[0] == 0:
                found = newton.tested_for_separation(found, gradients)
        else:
            runners = [newton, *(make_newton(newton.objective) for _ in range(n_runs - 1))]
            runs = parallel_map(
                lambda pair: pair[0].solve_all(pair[1], start), zip(runners, _runs(window, n_runs))
            )
            batches, batch_gradients = zip(*(batch for run in runs for batch in run))
            found, gradients = Solutions.joined(list(batches)), np.concatenate(batch_gradients)
        if self.plan.is_joint and not newton.objective.is_draft:
            self._require_solved(found)
        return found, gradients


def _runs(lambdas: Floats, count: int) -> list[Floats]:
    """Consecutive penalties for each thread. Later runs are shorter, as they start far off and select more."""
    lead = min(max(_JUMP_COST, len(lambdas) // 8), len(lambdas) - count)
    return np.split(lambdas, [lead + (len(lambdas) - lead) * run // count for run in range(1, count)])
