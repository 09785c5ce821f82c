"""Minimizing a penalized quadratic for many classes, whose Hessian would grow with the square of their number.

Only a block for each class is formed, and each has its own factor. A step on the blocks alone finds which
coefficients are active. Conjugate gradients on those then bring in the coupling between classes, with the same
factors as their preconditioner.
"""

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.active_steps import conjugate_gradients, line_search
from shrinkpath.engine.design import Hessian
from shrinkpath.engine.kernels.active_set import Goal
from shrinkpath.engine.kernels.factor import SIZE, empty_factors, solve_each
from shrinkpath.engine.objective import Objective
from shrinkpath.engine.quadratic import descend_all
from shrinkpath.jit import each, vector_kernel
from shrinkpath.runtime import n_workers, parallel_map

_THREADED_CELLS = 10**6  # in all the blocks, beyond which threads pay
_MOST_ROUNDS = 3  # before the true gradient is worth having
_INEXACTNESS = 0.2  # of a certificate above 1, where the quadratic is still a poor guide
_GRADIENT_GAIN = 1e-2  # of the squared residual, in a round
_DAMPING = 0.02  # of the largest violation. It bounds a step along which the loss is flat
_CROWDED = 0.2  # of a column's classes, from which their shifting together is too flat for the blocks
_STALE_DRIFT = 1.0  # the spread in the logs of the classes' curvatures, for which new blocks are made
_STALE_PRODUCTS = 150  # likewise, since these have cost more than new blocks would


@vector_kernel
def _add_part(gram: Floats, places: Indices, is_used: Mask, out: Floats) -> None:
    for i in range(len(places)):
        source, target = gram[places[i]], out[i]
        for j in each(len(places) if is_used[i] else 0):
            target[j] += source[places[j]] * is_used[j]


class _Blocks:
    """Each class's part of one Hessian, with its factor."""

    def __init__(self, objective: Objective, hessian: Hessian) -> None:
        self.objective, self.precision, self.n_products = objective, hessian.precision, 0
        self.places, self.grams = hessian.by_class.places, hessian.by_class.grams()
        self._own_places = np.empty(len(objective.working_set), np.intp)  # of each coefficient, in its block
        self._own_places[np.concatenate(self.places)] = np.concatenate(
            [np.arange(len(own)) for own in self.places]
        )
        self.curvatures = hessian.by_class.row_curvatures
        self._tables = [objective.penalty.on(places).terms.table for places in self.places]
        self._lowers, self._factors = empty_factors(list(map(len, self.places)))
        self._rows = np.zeros(self._lowers.shape[:2], np.intp)  # the coefficient of each row of each factor
        self._sizes = np.zeros(len(self.places), np.intp)
        self._workers = n_workers() if self._lowers.size > _THREADED_CELLS else 1

    def suit(self, hessian: Hessian) -> bool:
        old, new = self.curvatures, hessian.by_class.row_curvatures
        return self.n_products < _STALE_PRODUCTS and np.abs(new - old).sum() < _STALE_DRIFT * new.sum()

    def step(self, lam: float, coefs: Floats, gradient: Floats, accuracy: float) -> Floats:
        """To the minimum of each class's own quadratic."""
        objective, lambdas, step = self.objective, np.array([lam]), np.empty(len(coefs))
        goal = Goal(accuracy, objective.rounding, self.precision, objective.max_iter)

        def solve(k: int) -> None:
            places, factor = self.places[k], self._factors[k]
            model = coefs[places][None], gradient[places][None]
            own = model[0].copy()
            descend_all(self.grams[k], factor, self._tables[k], lambdas, model, own, False, goal)
            step[places], size = own[0] - model[0][0], factor.counters[SIZE]
            self._sizes[k], self._rows[k, :size] = size, places[factor.order[:size]]

        parallel_map(solve, range(len(self.places)), self._workers)
        return step

    def shift_inverse(self, columns: Indices, is_active: Mask, diagonal: Floats) -> Floats:
        """The inverse Hessian in shifts of each column's active classes, for (columns, K) places.

        The loss ignores a shift of all classes, so this is as if the few inactive ones moved the other way.
        """
        matrix = np.diag((diagonal * is_active)[columns].sum(axis=1))
        for gram, own, is_still in zip(
            self.grams, self._own_places[columns].T.copy(), (~is_active[columns]).T.copy()
        ):
            _add_part(gram, own, is_still, matrix)
        return np.linalg.inv(matrix + np.diag(self.precision * matrix.diagonal()))

    def solve(self, right_side: Floats) -> Floats:
        """With the factors as the last step left them."""
        solved, self.n_products = np.zeros(len(right_side)), self.n_products + 1
        solve_each(self._lowers, self._rows, self._sizes, right_side, np.empty(len(self._rows[0])), solved)
        return solved


class ClassBlocks:
    """Serves as a `Quadratic` does, for one penalty at a time. The `last` one's blocks are kept if they suit."""

    def __init__(self, objective: Objective, hessian: Hessian, last: "ClassBlocks | None") -> None:
        self.objective, self.penalty, self.hessian = objective, objective.penalty, hessian
        is_heir = (
            last is not None and last.hessian.precision == hessian.precision and last._blocks.suit(hessian)
        )
        self._blocks: _Blocks = last._blocks if last and is_heir else _Blocks(objective, hessian)
        K, columns = objective.loss.n_outputs, objective.working_set // objective.loss.n_outputs
        # (columns, K) places of the columns that have all their classes here, and of those with no kink or bound.
        self._whole = np.flatnonzero(np.bincount(columns)[columns] == K).reshape(-1, K)
        is_open, has_kink = (
            mask[self._whole[:, 0]] for mask in (self.penalty.is_unbounded, self.penalty.l1_weights > 0)
        )
        self._has_ridge = self.penalty.ridge_weights[self._whole[:, 0]] > 0
        self._smooth = self._whole[is_open & ~has_kink]
        self._lasso = self._whole[is_open & has_kink & ~self._has_ridge]
        # An active set, its crowded columns, and their inverse.
        self._shifts: tuple[Mask, Indices, Floats] | None = None

    def has_factor(self, lambdas: Floats) -> bool:
        """Of the whole Hessian."""
        return False

    def minimize(
        self, lambdas: Floats, model: tuple[Floats, Floats], known: Floats, accuracy: float
    ) -> Floats:
        penalty = self.penalty
        times = self.hessian.by_class.times
        (lam,) = lambdas
        ((center,), (gradient,)) = model
        coefs = self._centered(penalty.clip(penalty.on_signs_of(center, known[0])))
        gradient = gradient + (times(coefs - center) if (coefs != center).any() else 0)

        def certify() -> float:
            shown, rounding = self._at_median(coefs.copy())[None], self.objective.rounding
            return float(penalty.certify(lambdas, shown, gradient[None], rounding)[0])

        def take(step: Floats) -> float:
            line_search(penalty, times, lam, coefs, gradient, step)
            self._at_median(coefs, pins=True)
            return certify()

        self._at_median(coefs, pins=True)
        if (kkt := certify()) > 1:
            accuracy = max(accuracy, _INEXACTNESS * kkt)
        for _ in range(_MOST_ROUNDS):
            kkt = take(self._centered(self._blocks.step(lam, coefs, gradient, accuracy)))
            if kkt > accuracy:
                gain = max(_GRADIENT_GAIN, (accuracy / kkt / 2) ** 2)
                kkt = take(self._newton_step(lam, coefs, gradient, gain))
            if kkt <= accuracy:
                break
        return self._at_median(coefs)[None]

    def _newton_step(self, lam: float, coefs: Floats, gradient: Floats, gain: float) -> Floats:
        smooth = self.penalty.derivatives(lam, coefs)
        is_active = smooth.is_active
        descent = -(gradient + smooth.gradient) * is_active
        diagonal = smooth.diagonal + _DAMPING * np.abs(descent).max()
        if self._shifts is None or (self._shifts[0] != is_active).any():
            counts, K = is_active[self._whole].sum(axis=1), self.objective.loss.n_outputs
            is_smooth = self.penalty.l1_weights[self._whole[:, 0]] == 0
            crowded = self._whole[(counts > _CROWDED * K) & ((counts < K) | (self._has_ridge & ~is_smooth))]
            self._shifts = is_active, crowded, self._blocks.shift_inverse(crowded, is_active, diagonal)
        _, crowded, inverse = self._shifts

        def precondition(residual: Floats) -> Floats:
            solved = self._blocks.solve(residual)
            solved[crowded] += (inverse @ residual[crowded].sum(axis=1))[:, None]
            return self._centered(solved * is_active)

        return conjugate_gradients(
            lambda move: (self.hessian.by_class.times(move) + diagonal * move) * is_active,
            self._centered(descent),
            precondition,
            gain,
            self.hessian.precision,
        )

    def _centered(self, coefs: Floats) -> Floats:
        """The loss ignores a shift of all classes, which no block can see. A ridge term is least without it."""
        coefs[self._smooth] -= coefs[self._smooth].mean(axis=1, keepdims=True)
        return coefs

    def _at_median(self, coefs: Floats, pins: bool = False) -> Floats:
        """Likewise, a lasso term is least with a median at 0.

        Between two middle values it is flat. The result is then their midpoint, as it will be shown, unless
        it `pins` one of them, which leaves the steps no flat direction.
        """
        by_class, K = np.sort(coefs[self._lasso], axis=1), self._lasso.shape[1]
        low, high = by_class[:, (K - 1) // 2], by_class[:, K // 2]
        coefs[self._lasso] -= (np.where(low + high > 0, low, high) if pins else (low + high) / 2)[:, None]
        return coefs
