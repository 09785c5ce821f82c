"""Minimizing a penalized quadratic without a factor.

Sweeps of coordinate descent find which coefficients are active, and usually finish too. Where correlated columns
make them crawl, a Newton step on the active coefficients, along which the penalty is smooth, does the rest.
"""

from functools import partial
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask, aligned
from shrinkpath.engine.active_steps import conjugate_gradients, line_search
from shrinkpath.engine.design import Hessian
from shrinkpath.engine.group_axes import diagonalized
from shrinkpath.engine.group_penalty import GroupPenalty
from shrinkpath.engine.kernels import sweeps
from shrinkpath.engine.objective import Objective, noise_at
from shrinkpath.engine.response_sweeps import ResponseSweeper
from shrinkpath.engine.scaled_penalty import Derivatives, ScaledPenalty
from shrinkpath.runtime import checkpoint

_FIRST_SWEEPS, _LATER_SWEEPS = 40, 20  # before the first Newton step, and between later ones
_OVERLAPPING_SWEEPS = 20, 8  # the same where groups overlap, since a kept factor makes a step cheap
_QUICK_SOLVE = 150  # active coefficients up to which a factor is not worth keeping
_DAMPING = 1e-5  # of the diagonal in a kept factor, since a category's levels may be linearly dependent
_IMPLICIT_PATIENCE = 4  # times as many without a matrix, where a Newton step is itself iterative
_PATIENT_ENTRIES = 4_000_000  # unless those would keep Ctrl-C waiting
_RESPONSE_SWEEPS = 150  # of many responses at once, which are quick beside a Newton step
_PATIENT_COEFS = 200  # active ones, for each further round of sweeps on a matrix
_SAME_SHAPE = 0.25  # the most that a diagonal entry may drift against its block. Sweeps descend up to 1
_MOST_DROPS = 8  # Newton steps in a row that end at a zero or a bound
_GRADIENT_GAIN = 1e-4  # conjugate gradients need only beat the sweeps
_FLAT_IN_GRAM, _FLAT_IN_COLUMNS = 1e-14, 1e-24  # the least curvature that each can resolve
_SAME_PRODUCT = 1e-12  # within which two columns' products with a random vector mark them as copies
_RUNAWAY = 1e3  # times the centre: a step that only a flat loss with a flat penalty can explain
_TRUSTED_SHIFT = 2.0  # in any row's η, over which its curvature changes severalfold
_TRUSTED_GROWTH = 0.2  # of a coefficient, so that one with an outlier in its column does not crawl
_ESCAPE = 8  # times the distance from a saddle, that one step may move away from it
_SINGLES_IN_LINE = 16  # of the cache
_NO_GRAPH = np.empty((0, 2), np.uint32), np.empty(0), np.empty(0)


class Sweeper:
    def __init__(self, objective: Objective, hessian: Hessian) -> None:
        self.objective, self.penalty, self.hessian = objective, objective.penalty, hessian
        self._everything = np.arange(len(objective.working_set))
        self._is_crawling = False  # whether sweeps alone did not finish the last penalty
        form, image_size = hessian.form, hessian.image_size
        self._overlaps = objective.loss.plan.groups_overlap and hessian.gram is not None
        self._gram: Any = None
        if hessian.gram is not None:
            is_rough = (
                self._overlaps and hessian.is_approximate
            )  # it is read so often that half the bytes pay
            self._gram = hessian.gram.astype(np.float32) if is_rough else hessian.gram
            form, image_size = sweeps.GramForm(self._gram, hessian.copies), len(self._everything)
        elif self._suits_compact_form():
            image_size += -image_size % _SINGLES_IN_LINE
            form = sweeps.CompactForm(aligned(len(self._everything), image_size, dtype=np.float32))
            sweeps.compact(hessian.form, form.columns)
        n_coupled = 0 if hessian.row_graph is None else hessian.row_graph.n_rows
        self.operator = sweeps.Operator(form, image_size, (hessian.row_graph or _NO_GRAPH)[:3], n_coupled)
        self.diagonal = self.curvatures = hessian.diagonal.repeat(hessian.copies)
        self.axes: Any = ()
        self._by_response: ResponseSweeper | None = None
        if isinstance(penalty := self.penalty, GroupPenalty):
            plan = objective.loss.plan
            is_by_column = plan.is_quadratic and penalty.has_groups_of(plan.n_outputs)
            self.curvatures, self.axes = self._diagonalized(penalty, is_by_column)
            if (
                is_by_column
                and plan.sweeps_responses
                and isinstance(form, sweeps.DenseForm)
                and penalty.is_plain
            ):
                self._by_response = ResponseSweeper(penalty, form)

    def minimize(
        self, lambdas: Floats, model: tuple[Floats, Floats], coefs: Floats, is_chain: bool, accuracy: float
    ) -> None:
        """Overwrites `coefs`, which on entry are feasible and show the likely signs.

        `model` has a centre and the gradient there, for each row or for all. In a chain, a row starts from its
        centre plus the error that the centres before it lead one to expect.
        """
        penalty, errors = self.penalty, np.zeros((2, coefs.shape[1]))
        for row, lam in enumerate(lambdas.tolist()):
            center, gradient = (part[row % len(part)] for part in model)
            known, start = coefs[row - (is_chain and row > 0)], center + 2 * errors[1] - errors[0]
            # With several minima, a leap ahead could land near one that the path does not lead to.
            coefs[row] = known if penalty.is_concave else penalty.clip(penalty.on_signs_of(start, known))
            self._descend(lam, center, gradient, coefs[row], accuracy)
            if is_chain:
                errors[0], errors[1] = errors[1], coefs[row] - center

    def _descend(self, lam: float, center: Floats, gradient: Floats, coefs: Floats, accuracy: float) -> None:
        objective, penalty, K = self.objective, self._trust_region(lam, coefs), self.objective.loss.n_outputs
        curvatures = np.where(self._spare_copies(coefs), 0, self.curvatures)
        reduced = gradient
        if self.hessian.eliminated is not None:
            cross, inverse = self.hessian.eliminated
            reduced = gradient - cross @ (inverse @ gradient[:K])
        noise = noise_at(coefs, objective.rounding) / 2
        problem = sweeps.Subproblem(
            center, reduced, curvatures, penalty.terms, lam, accuracy, noise, self.axes
        )
        if self._by_response and self._by_response.sweep(
            problem, coefs, min(objective.max_iter, _RESPONSE_SWEEPS)
        ):
            return
        patience = _IMPLICIT_PATIENCE if 0 < self.hessian.n_entries < _PATIENT_ENTRIES else 1
        if self.hessian.gram is not None and not self._is_crawling:  # a large direct step costs many sweeps
            patience = max(1, int(np.count_nonzero(coefs)) // _PATIENT_COEFS)
        first, later = patience * _FIRST_SWEEPS, patience * _LATER_SWEEPS
        if self._overlaps and objective.loss.plan.finishes_directly(int(np.count_nonzero(coefs))):
            first, later = _OVERLAPPING_SWEEPS
        left, allowed = objective.max_iter, first
        self._is_crawling = False
        while left > 0:
            checkpoint()
            taken, is_done = sweeps.sweep(self.operator, problem, coefs, min(left, allowed))
            if not is_done:
                objective.diagonalization = None  # stale axes may be the cause
            if self._reined_in(center, coefs) or is_done:
                break
            for _ in range(1 if self.hessian.gram is None else _MOST_DROPS):
                if not self._newton_step(problem, penalty, coefs):
                    break
            self._is_crawling = True
            left, allowed = left - taken, later
        if self.hessian.eliminated is not None:
            coefs[:K] = center[:K] - inverse @ (gradient[:K] + (coefs - center)[K:] @ cross[K:])

    def _diagonalized(self, penalty: GroupPenalty, are_diagonal: bool) -> tuple[Floats, Any]:
        """An earlier Hessian's axes still serve while each block has done little but change its scale."""
        objective, earlier = self.objective, self.objective.diagonalization
        if earlier is not None and isinstance(self.operator.form, sweeps.CompactForm):
            diagonal, curvatures, axes = earlier
            totals = np.maximum(penalty.sums(diagonal), 1e-300)
            growth = penalty.per_coef(penalty.sums(self.diagonal) / totals)
            if (np.abs(self.diagonal - growth * diagonal) <= _SAME_SHAPE * self.diagonal).all():
                return growth * curvatures, axes
        curvatures, axes = diagonalized(penalty, self.hessian, self.operator, are_diagonal)
        objective.diagonalization = self.diagonal, curvatures, axes
        return curvatures, axes

    def _reined_in(self, center: Floats, coefs: Floats) -> bool:
        """Whether the step had run away, and so has been cut back before it overflows."""
        family = self.objective.loss.family
        if self.penalty.is_separable or family.quadratic or family.robust:
            return False
        length, most = np.abs(coefs - center).max(), _RUNAWAY * (1 + np.abs(center).max())
        if length <= most:
            return False
        coefs[:] = self.penalty.clip(center + most / length * (coefs - center) if length < np.inf else center)
        return True

    def _trust_region(self, lam: float, coefs: Floats) -> ScaledPenalty:
        """The penalty, with bounds that stop each coefficient where the quadratic no longer models the loss.

        A rare column's few rows may have almost no curvature. Its step is then huge, and cutting back the whole
        step for its sake would stall all the others.
        """
        largest, family = self.hessian.largest_values, self.objective.loss.family
        if largest is None or family.quadratic or family.robust or lam == 0 or not self.penalty.is_separable:
            return self.penalty
        return self.penalty.confined(coefs, _TRUSTED_SHIFT / largest + _TRUSTED_GROWTH * np.abs(coefs))

    def _suits_compact_form(self) -> bool:
        """Not where the columns stand in for a matrix that has proved too rough."""
        loss, is_dense = self.objective.loss, isinstance(self.hessian.form, sweeps.DenseForm)
        is_plain = is_dense and loss.n_outputs == 1 and self.hessian.row_graph is None
        return (
            is_plain and not self.penalty.is_separable and not loss.plan.holds_matrix(len(self._everything))
        )

    def _times(self, direction: Floats, wanted: Indices | None = None) -> Floats:
        """The Hessian times a direction; 0 outside the entries `wanted`."""
        product = np.zeros(len(direction))
        sweeps.multiply(self.operator, direction, self._everything if wanted is None else wanted, product)
        return product

    def _spare_copies(self, coefs: Floats) -> Mask:
        """The coefficients of columns that copy another. A lasso's sweeps would share a slope among them.

        Copies have the same product with a random vector. They are only kept from moving, and are still
        certified, so a mistake here could not give a wrong answer.
        """
        objective, penalty = self.objective, self.penalty
        if objective.spare_copies is None:
            is_lasso = penalty.per_group(
                (penalty.l1_weights > 0) & (penalty.ridge_weights == 0) & penalty.is_unbounded
            )
            groups, is_spare = np.flatnonzero(is_lasso), np.zeros(len(is_lasso), bool)
            if len(groups) > 1:
                probe = np.random.default_rng(0).standard_normal(len(coefs)) * (self.curvatures > 0)
                products = penalty.norms(self._times(probe))[groups]
                order = np.argsort(products)
                groups = groups[order]
                is_same = np.diff(products[order]) <= _SAME_PRODUCT * products[order[1:]]
                is_shared = np.append(is_same, False) | np.append(False, is_same)
                kinds, groups = np.cumsum(np.append(True, ~is_same))[is_shared], groups[is_shared]
                # The one that is kept is the cheapest, and then the one that is already active.
                is_zero = penalty.norms(coefs)[groups] == 0
                prices = penalty.per_group(penalty.l1_weights)[groups]
                order = np.lexsort((groups, is_zero, prices.astype(np.float32), kinds))
                is_spare[groups[order[1:]]] = (np.diff(kinds[order]) == 0) & is_zero[order[1:]]
            objective.spare_copies = penalty.per_coef(is_spare)
        return objective.spare_copies

    def _newton_step(self, problem: sweeps.Subproblem, penalty: ScaledPenalty, coefs: Floats) -> bool:
        """Returns whether the step was cut short by coefficients that left the active set."""
        gradient = problem.gradient + self._times(coefs - problem.center)
        smooth = penalty.derivatives(problem.lam, coefs)
        is_active, has_matrix = smooth.is_active & (problem.curvatures > 0), self.hessian.gram is not None
        descent, active = -(gradient + smooth.gradient) * is_active, np.flatnonzero(is_active)
        own = self.diagonal + np.maximum(smooth.diagonal - smooth.radial**2, 0)
        scales, step = is_active / np.maximum(own, 1e-300), np.zeros(len(descent))

        def times(move: Floats) -> Floats:
            return self._times(move, active) + smooth.times(move)

        if not (has_matrix and self.objective.loss.plan.finishes_directly(len(active))):
            flat = _FLAT_IN_GRAM if has_matrix else _FLAT_IN_COLUMNS
            step = conjugate_gradients(times, descent, scales.__mul__, _GRADIENT_GAIN, flat)
        elif self._overlaps and problem.lam > 0 and len(active) > _QUICK_SOLVE:
            damping = _DAMPING * self.diagonal
            matrix = partial(self._system, active, smooth, _DAMPING, self._gram.dtype)
            try:
                step = self.objective.kept_factor.step(
                    problem.lam, lambda move: times(move) + damping * move, matrix, descent, scales
                )
            except np.linalg.LinAlgError:  # rounding, or a concave penalty, has left it indefinite
                self._overlaps = False
        else:
            system = self._system(active, smooth, 4 * self.hessian.precision, float)
            step[active] = np.linalg.solve(system, descent[active])
            if penalty.is_concave and step @ descent < 0:
                step[active] = _away_from_saddle(system, descent[active])
        return line_search(penalty, self._times, problem.lam, coefs, gradient, step)

    def _system(self, active: Indices, smooth: Derivatives, damping: float, dtype: Any) -> Floats:
        """The objective's Hessian in the active coefficients."""
        rows, responses = np.divmod(active, self.hessian.copies)
        matrix = np.asarray(self._gram.take(rows, axis=0).take(rows, axis=1), dtype)
        if self.hessian.copies > 1:
            matrix *= responses[:, None] == responses
        smooth.add_to(matrix, active)
        matrix[np.diag_indices(len(active))] += damping * (self.diagonal[active] + np.abs(matrix.diagonal()))
        return matrix


def _away_from_saddle(system: Floats, descent: Floats) -> Floats:
    """Newton's step, but turned around along the directions of negative curvature, where it would climb."""
    curvatures, axes = np.linalg.eigh(system)
    sizes = np.maximum(curvatures, -curvatures / _ESCAPE).clip(min=_FLAT_IN_GRAM * np.abs(curvatures).max())
    return np.asarray(axes @ (descent @ axes / sizes))
