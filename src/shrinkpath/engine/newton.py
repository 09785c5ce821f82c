"""Proximal Newton steps on the working set, for a batch of penalties at once.

One pass over the rows evaluates the whole batch, and one Hessian serves it for as long as the steps contract.
Gradients are always exact, and a step is kept only if the objective falls, so the Hessian affects speed alone.
Least squares is the case where the first step is exact.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, aligned
from shrinkpath.engine.class_blocks import ClassBlocks
from shrinkpath.engine.design import Hessian
from shrinkpath.engine.dual import Dual
from shrinkpath.engine.kernels.active_set import Goal
from shrinkpath.engine.kernels.factor import empty_factor
from shrinkpath.engine.kernels.newton import DEPTH, POOR_CONTRACTION, Iterates, accept, recenter
from shrinkpath.engine.kernels.small_glm import SmallGlm, Workspace, solve_path
from shrinkpath.engine.objective import EXACT, MARGIN, Objective, Solutions
from shrinkpath.engine.plan import Route, Source
from shrinkpath.engine.quadratic import Quadratic
from shrinkpath.engine.warm_start import WarmStart
from shrinkpath.families.canonical import CanonicalLoss
from shrinkpath.runtime import checkpoint

_PATIENCE = 8  # steps before a batch is given up for its first penalty
_JOINT_PATIENCE = 12  # joint sweeps take as long for one penalty as for all
_STALL = 30  # steps without the certificate halving before that is given up too
_QUICK_BATCH, _FRESH_HESSIAN = 5, 3  # steps within which the next batch is wider, and keeps the Hessian
_FRESH_IN_CHAIN, _POOR_IN_CHAIN = 6, 0.5  # steps and contraction, where a Hessian is worth several steps
_WORTH_RENEWING = 1e-2  # the certificate below which the point has moved too little to change the Hessian
_MOST_RENEWALS = 4  # refusals in a row after which a new Hessian would be the same again
_LONGEST_STEP = 20.0  # in a unit-scale coefficient, beyond twice the largest one
_BACKTRACKING = 0.3  # of a step that was refused again
_INEXACTNESS = 0.05  # a quadratic is solved to this share of the certificate, since its step can do no better
_DRAFT_TOL = 2e-2  # near enough to tell which columns are about to enter
_SMOOTH_RIDGE = 0.75  # the fall in λ within which a parabola predicts a ridge path better than a line
_DUAL_RATIO = 0.45  # the furthest that λ may fall among penalties that share a Jacobian
_DIVERGENT_SHIFT = 0.3  # in η. A separated row moves by about 1, and at an optimum nothing moves
_RUN_OFF = 100.0  # in η, at which a row's curvature is far below rounding
_WARINESS = 100  # times a Gram matrix's usual error, for a second try at a factor
_ONE_LOOP_PENALTIES, _ONE_LOOP_STEPS = 200, 12  # in a call, so that Ctrl-C is heard; and for each penalty


class Newton:
    def __init__(self, objective: Objective, last: "Newton | None" = None) -> None:
        """`last` worked on the previous working set. Only least squares can keep its factor."""
        self.objective, self.loss = objective, objective.loss
        self.is_quadratic = objective.loss.family.quadratic
        self._width: int = last._width if last else self.loss.plan.batch  # narrows where steps are slow
        self._dual_width: int = last._dual_width if last else self.loss.plan.batch
        self._prediction_kkt: float = last._prediction_kkt if last else 0.1
        self._precise: bool = last._precise if last else False  # a rough Hessian has proved too rough
        self._quadratic: Any = last._quadratic if last and self.is_quadratic else None
        # With overlapping groups on rows in memory, a pass costs little beside a Hessian or a step.
        self._is_chained = self.loss.plan.groups_overlap and self.loss.plan.source is Source.ROWS
        self._is_stale = True
        self.drafts: Solutions | None = None  # found on a working set that proved too small
        self._needs_columns = False  # they are so nearly equal that a Gram matrix cannot tell them apart

    def is_exact(self, lambdas: Floats, coefs: Floats) -> bool:
        """Whether one step solves these penalties to rounding error."""
        return self.is_quadratic and self._model_near(coefs).has_factor(lambdas)

    def solve_exactly(
        self, lambdas: Floats, start: WarmStart, on_all: bool = False
    ) -> tuple[Solutions, Floats]:
        """Like `solve`, for all the penalties. With `on_all`, the gradients are on every coefficient."""
        quadratic = self._model_near(start.coefs[-1])
        solved = self._solve_by_factor(quadratic, lambdas, start, on_all)
        if solved[0].kkt.max() <= self.objective.tol:
            return solved
        # Rounding may have passed for the difference between two columns. A warier factor takes them for copies.
        hessian = replace(quadratic.hessian, precision=_WARINESS * quadratic.hessian.precision)
        again = self._solve_by_factor(Quadratic(self.objective, hessian), lambdas, start, on_all)
        return again if again[0].kkt.max() <= self.objective.tol else solved

    def solve(self, lambdas: Floats, start: WarmStart) -> tuple[Solutions, Floats]:
        """The solutions at the first penalty and at as many more as suit one batch, and the gradients there."""
        if self.is_exact(lambdas, start.coefs[-1]):
            return self.solve_exactly(lambdas, start)
        if self.loss.plan.prefers_dual() and (solved := self._solve_dual(lambdas, start)):
            return solved
        if (glm := self._small_glm(lambdas)) and (solved := self._solve_in_one_loop(glm, lambdas, start)):
            return solved
        lambdas, trials = self._predict(lambdas, start)
        state = iterates_at(start, lambdas)
        count, n_steps = self._iterate(state, trials)
        self._adapt(len(lambdas), n_steps)
        return self._solutions(state, slice(count), self._route(lambdas))

    def solve_all(self, lambdas: Floats, start: WarmStart) -> list[tuple[Solutions, Floats]]:
        """Batch after batch, through all the penalties."""
        batches = [self.solve(lambdas, start)]
        while len(lambdas := lambdas[len(batches[-1][0].lambdas) :]):
            start = start.extended(*batches[-1], is_batched=True)
            batches.append(self.solve(lambdas, start))
        return batches

    def tested_for_separation(self, found: Solutions, gradients: Floats) -> Solutions:
        """An unpenalized solution, marked if it is only a point on the way to infinity.

        Where rows are separated the gradient vanishes, and so does the curvature: however small the gradient
        has become, a Newton step still moves their η by about 1. At a true optimum it moves nothing.
        """
        if self.is_quadratic:
            return found
        self._precise = self._is_stale = True
        coefs, K = found.coefs, self.loss.n_outputs
        (step,) = self._model_near(coefs[0]).minimize(np.zeros(1), (coefs, gradients), coefs, EXACT) - coefs
        if not self.loss.largest_shift(step) > _DIVERGENT_SHIFT * self.loss.family.tail_step:
            return found
        moves = np.abs(step[K:])
        columns = found.working_set[K:][moves >= _DIVERGENT_SHIFT * moves.max(initial=0)] // K - 1
        return found._replace(separating=tuple(np.unique(columns).tolist()))

    def _solve_by_factor(
        self, quadratic: Quadratic | ClassBlocks, lambdas: Floats, start: WarmStart, on_all: bool
    ) -> tuple[Solutions, Floats]:
        objective, last = self.objective, start.coefs[-1:]
        coefs = quadratic.minimize(
            lambdas, (last, start.gradients[-1:]), last, min(EXACT, objective.tol / 10)
        )
        losses, gradients = self.loss.evaluate_all(coefs) if on_all else self.loss.evaluate(coefs)
        own = gradients.take(objective.working_set, axis=1) if on_all else gradients
        return objective.certified(lambdas, coefs, losses, own, Route.FACTOR), gradients

    def _route(self, lambdas: Floats) -> Route:
        if self.loss.plan.is_joint:
            return Route.JOINT_SWEEPS
        if self.is_quadratic:
            return Route.SWEEPS
        if self._is_split:
            return Route.CLASS_BLOCKS
        return Route.NEWTON_FACTOR if self._quadratic.has_factor(lambdas) else Route.NEWTON_SWEEPS

    @property
    def _is_split(self) -> bool:
        """Whether the Hessian is formed only in a block for each class."""
        return self.loss.plan.splits_classes(len(self.objective.working_set), self._precise)

    @property
    def _patience(self) -> int:
        return _JOINT_PATIENCE if self.loss.plan.is_joint else _PATIENCE

    def _solutions(self, state: Iterates, rows: slice, route: Route) -> tuple[Solutions, Floats]:
        found = Solutions(
            state.lambdas, state.coefs, state.losses, state.kkt, self.objective.working_set, route
        )
        return found.rows(rows), state.gradients[rows]

    def _solve_dual(self, lambdas: Floats, start: WarmStart) -> tuple[Solutions, Floats] | None:
        """Each failure narrows the batch, until the route is given up."""
        has_ridge = lambdas[0] > 0 and self.objective.penalty.ridge_weights.any()
        if not (self._dual_width and has_ridge and self.loss.family.is_convex is True):
            return None
        reach = np.count_nonzero(lambdas >= lambdas[0] * _DUAL_RATIO)
        lambdas, rows = lambdas[: min(reach, self._dual_width)], self.loss.dense_rows()
        solved = rows and Dual(self.objective, rows).solve(lambdas, start)
        if not solved or len(solved[0].lambdas) < len(lambdas):
            self._dual_width //= 2
        self._is_stale = True
        return solved

    def _small_glm(self, lambdas: Floats) -> SmallGlm | None:
        """The loss in a form for one loop of Newton steps, if that is the better route."""
        is_plain = lambdas[-1] > 0 and self.objective.penalty.is_separable and not self._precise
        rows = (
            is_plain
            and self.loss.plan.prefers_one_loop(len(self.objective.working_set))
            and self.loss.dense_rows()
        )
        if not (rows and isinstance(rows.likelihood, CanonicalLoss)):
            return None
        return SmallGlm(rows.columns, rows.offset, rows.likelihood.rows)

    def _solve_in_one_loop(
        self, glm: SmallGlm, lambdas: Floats, start: WarmStart
    ) -> tuple[Solutions, Floats] | None:
        objective, n_known, (size, n_rows) = self.objective, len(start.lambdas), glm.columns.shape
        state = iterates_at(start, np.concatenate([start.lambdas, lambdas[:_ONE_LOOP_PENALTIES]]))
        state.coefs[:n_known], state.gradients[:n_known] = start.coefs, start.gradients
        goal = Goal(
            MARGIN * objective.tol,
            objective.rounding,
            Hessian.precision,
            min(objective.max_iter - 1, _ONE_LOOP_STEPS),
        )
        arrays = aligned(6, (n_rows + 7) // 8 * 8), np.empty((4, 1, size)), np.empty(1), np.empty(1, np.intp)
        work = Workspace(np.empty((size, size)), empty_factor(size, size), *arrays)
        end = solve_path(glm, objective.penalty.terms, state, n_known, goal, work)
        self._is_stale = True
        return self._solutions(state, slice(n_known, end), Route.SMALL_GLM) if end > n_known else None

    def _model_near(self, coefs: Floats) -> Quadratic | ClassBlocks:
        """The current Hessian, or a new one at these coefficients if that is stale."""
        if self._is_stale or self._quadratic is None:
            last = self._quadratic if self.is_quadratic or self._is_split else None
            self._quadratic = None  # freed before the next is made
            hessian = self.loss.implicit_hessian(coefs) if self._needs_columns else None
            hessian = hessian or self.loss.hessian(coefs, self._precise)
            kind: Any = ClassBlocks if hessian.by_class else Quadratic
            self._quadratic = kind(self.objective, hessian, last if isinstance(last, kind) else None)
            self._is_stale = False
        return self._quadratic  # type: ignore[no-any-return]

    def _predict(self, lambdas: Floats, start: WarmStart) -> tuple[Floats, Floats]:
        """The penalties to take together, and a first trial for each."""
        plan, last = self.loss.plan, start.coefs[-1:]
        has_matrix = plan.holds_matrix(last.shape[1], self._precise) and not self._is_split
        # One penalty's sweeps gain nothing from a batch, and much from a near start.
        is_batched = has_matrix and (not self.is_quadratic or plan.is_joint)
        is_batched &= not self._is_chained
        is_batched |= self.is_quadratic and plan.has_groups  # those are swept in a chain, each from the last
        reach = np.count_nonzero(lambdas >= min(lambdas[0], start.lambdas[-1]) * plan.batch_ratio)
        lambdas = lambdas[: max(1, min(reach, self._width)) if is_batched else 1]
        if self.drafts is not None and self.drafts.lambdas[0] == lambdas[0]:
            last = self.drafts.dense(self.loss.n_coefs)[: len(lambdas)].take(
                self.objective.working_set, axis=1
            )
            lambdas, model = lambdas[: len(last)], (last, self.loss.evaluate(last)[1])
        else:
            model = self._extrapolated(lambdas, start, has_matrix)
        self._is_stale |= not (has_matrix or self.is_quadratic)
        quadratic = self._model_near(model[0][len(model[0]) // 2])
        trials = quadratic.minimize(lambdas, model, last, self._accuracy(3 * self._prediction_kkt))
        return lambdas, self._shortened(trials, last, np.zeros(1, np.intp))

    def _extrapolated(self, lambdas: Floats, start: WarmStart, has_matrix: bool) -> tuple[Floats, Floats]:
        """A point near each solution, and the gradient there."""
        penalty, last = self.objective.penalty, start.coefs[-1:]
        if penalty.is_concave:  # its path has jumps
            return last, start.gradients[-1:]
        is_iterative, is_ridge = not (has_matrix or self.is_quadratic), not penalty.l1_weights.any()
        is_smooth = (
            has_matrix or self._is_split or (is_ridge and lambdas[0] > _SMOOTH_RIDGE * start.lambdas[-1])
        )
        centers, gradients = start.extrapolate(
            lambdas, 2 if is_smooth else 1, in_logs=is_iterative or is_ridge
        )
        if not is_iterative or len(start.lambdas) == 1:
            return centers, gradients
        # The true gradient costs less than the sweeps that it saves.
        centers = penalty.on_signs_of(centers, last)
        losses, gradients = self.loss.evaluate(centers)
        return (centers, gradients) if losses[0] <= 2 * start.loss else (last, start.gradients[-1:])

    def _iterate(self, state: Iterates, trials: Floats) -> tuple[int, int]:
        """Step until the batch is certified or stalls. Returns how many of its rows to keep, and the steps taken."""
        objective, count, step = self.objective, len(trials), 0
        rows, best_kkt, last_gain = np.arange(count), np.inf, 0
        for step in range(1, objective.max_iter + 1):
            checkpoint()
            evaluation = self.loss.evaluate(trials)
            accept(
                state,
                rows,
                trials,
                evaluation,
                objective.penalty.terms,
                objective.rounding,
                self.is_quadratic,
            )
            if step == 1:
                self._judge_prediction(state)
            if objective.is_draft or not len(rows := rows[state.kkt[rows] > MARGIN * objective.tol]):
                break
            if len(rows) > 1 and (step >= self._patience or state.refusals[rows[0]] > 1):
                count, rows = rows[1], rows[:1]
            if state.kkt[rows[0]] < best_kkt / 2:
                best_kkt, last_gain = state.kkt[rows[0]], step
            elif step > last_gain + _STALL + _PATIENCE:
                if self._needs_columns or self.is_quadratic or self._has_run_off(state, rows[0]):
                    break
                self._needs_columns = self._is_stale = True
                state.refusals[:], last_gain = 0, step
            trials = self._next_trials(state, rows, step)
        self._needs_columns = False
        return count, step

    def _has_run_off(self, state: Iterates, row: int) -> bool:
        """Whether an unpenalized fit stalls because its rows are separated, which no finer Hessian would mend."""
        may_separate = state.lambdas[row] == 0 and not self.loss.family.robust
        return bool(may_separate and self.loss.largest_shift(state.coefs[row]) > _RUN_OFF)

    def _judge_prediction(self, state: Iterates) -> None:
        if state.refusals.any():  # those rows stand at the last solution, which may be good enough
            objective = self.objective
            state.kkt[:] = objective.penalty.certify(
                state.lambdas, state.coefs, state.gradients, objective.rounding
            )
        self._prediction_kkt = min(float(state.kkt.min()), 1.0) or 0.1

    def _next_trials(self, state: Iterates, rows: Indices, step: int) -> Floats:
        coefs, refusals = state.coefs[rows], state.refusals[rows]
        poor = _POOR_IN_CHAIN if self._is_chained else POOR_CONTRACTION
        is_slow = 2 * int(np.count_nonzero(state.contraction[rows] > poor)) >= len(rows)
        self._review_hessian(
            self._model_near(coefs[0]).hessian, is_slow, step, refusals[0], state.kkt[rows[0]]
        )
        # Sweeps judge themselves as they go, and with correlated columns too kindly.
        accuracy = self._accuracy(state.kkt[rows].min()) / (step**2 if is_slow or self.is_quadratic else 1)
        model = self._model_near(coefs[len(rows) // 2])
        centers = recenter(state, rows, self.objective.penalty.terms)
        trials = model.minimize(state.lambdas[rows], centers, coefs, accuracy)
        for t in refusals.nonzero()[0] if self.objective.penalty.is_concave else ():
            own = rows[t : t + 1]
            trials[t] = self._downhill_trial(
                state.lambdas[own], state.coefs[own], state.gradients[own], accuracy
            )
        return self._shortened(trials, coefs, refusals)

    def _downhill_trial(self, lam: Floats, coefs: Floats, gradients: Floats, accuracy: float) -> Floats:
        """A step that goes downhill if it is cut short enough. For that a concave penalty gives way to its tangent."""
        model, penalty = self._model_near(coefs[0]), self.objective.penalty
        if penalty.is_concave:
            model = Quadratic(
                replace(self.objective, penalty=penalty.tangent(lam[0], coefs[0])), model.hessian
            )
        return model.minimize(lam, (coefs, gradients), coefs, accuracy)[0]  # type: ignore[no-any-return]

    def _review_hessian(self, hessian: Hessian, is_slow: bool, step: int, refusals: int, kkt: float) -> None:
        """Ask for a precise one if a rough one keeps failing, or else a new one if it is slow or cheap."""
        is_cheap = hessian.gram is None and hessian.by_class is None and kkt > _WORTH_RENEWING
        patience = _PATIENCE if hessian.gram is not None or self.is_quadratic else _STALL
        if is_slow and hessian.is_approximate and step > patience:
            self.objective.spare_copies = np.zeros(len(self.objective.working_set), bool)
            self._precise = self._is_stale = True
        elif not self.is_quadratic and refusals < _MOST_RENEWALS and (is_slow or is_cheap):
            self._is_stale = True

    @np.errstate(invalid="ignore")  # a trial that is not finite is refused later
    def _shortened(self, trials: Floats, coefs: Floats, refusals: Indices) -> Floats:
        """Cut back steps that were refused before, and those so long that a flat loss must be their cause."""
        if refusals.max() <= 1 and (self.is_quadratic or np.abs(trials).max() < _LONGEST_STEP):
            return trials
        lengths, reach = np.abs(trials - coefs).max(axis=1), _LONGEST_STEP + 2 * np.abs(coefs).max(axis=1)
        shares = 1.0 if self.is_quadratic else reach / np.maximum(lengths, reach)
        shares = (shares * _BACKTRACKING ** np.maximum(refusals - 1, 0))[:, None]
        return np.where(shares < 1, self.objective.penalty.clip(coefs + shares * (trials - coefs)), trials)

    def _accuracy(self, kkt: float) -> float:
        tol = max(self.objective.tol, _DRAFT_TOL * self.objective.is_draft)
        return tol if self.is_quadratic else max(0.3 * tol, _INEXACTNESS * min(kkt, 1.0))

    def _adapt(self, width: int, n_steps: int) -> None:
        if n_steps >= self._patience:
            self._width = max(1, min(self._width, width) // 2)
        elif n_steps <= _QUICK_BATCH:
            self._width = min(self._width + max(2, self._width // 2), self.loss.plan.batch)
        self._is_stale |= (
            n_steps > (_FRESH_IN_CHAIN if self._is_chained else _FRESH_HESSIAN) and not self.is_quadratic
        )


def iterates_at(start: WarmStart, lambdas: Floats) -> Iterates:
    count, size = len(lambdas), start.coefs.shape[1]
    coefs, gradients = start.coefs[-1:].repeat(count, axis=0), start.gradients[-1:].repeat(count, axis=0)
    figures = np.full(count, start.loss), np.full(count, np.inf), np.zeros(count)
    refusals, n_steps = np.zeros((2, count), np.intp)
    return Iterates(
        lambdas, coefs, gradients, *figures, refusals, n_steps, *np.empty((2, count, DEPTH, size))
    )
