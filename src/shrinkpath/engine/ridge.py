"""Ridge by one decomposition for the whole grid.

For least squares, let A be the weighted columns, scaled so that the penalty is ½λ‖u‖². The solution is
(AᵀA + λ)⁻¹Aᵀy, or equally Aᵀ(AAᵀ + λ)⁻¹y. Whichever matrix is smaller is diagonalized once: in full if it is
small, and otherwise on the Krylov space of the right side, which is the same for every λ.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import EPS, Floats
from shrinkpath.engine import principal_components, quasi_newton
from shrinkpath.engine.loss import MomentLoss, SquaresLoss
from shrinkpath.engine.loss.base import interleaved
from shrinkpath.engine.objective import Solutions
from shrinkpath.engine.path import PathSolver
from shrinkpath.engine.plan import Route
from shrinkpath.engine.spectrum import positive_spectrum
from shrinkpath.engine.warm_start import WarmStart
from shrinkpath.lazy import cached_property
from shrinkpath.runtime import checkpoint

_WINDOW_CELLS = 2**19  # coefficients that are made and certified together
_LANCZOS_STEPS, _LANCZOS_CELLS = 2000, 2**28  # beyond which the general solver is the better hope
_FIRM = 1e-10  # of the trace: a λ that keeps the shifted matrix well away from singular

# Penalties, every coefficient at each, and the route; with the losses and bounds on the violations, if known.
Candidates = tuple[Floats, Floats, Route, tuple[Floats, Floats] | None]


class RidgeSolver(PathSolver):
    """Tries the decompositions first. From the first that fails the certificate, the general solver goes on."""

    @cached_property
    def least_squares(self) -> "LeastSquaresRidge | None":
        """None for other families, and for bounds, unpenalized columns or whitened groups."""
        penalty, K = self.penalty, self.loss.n_outputs
        is_plain = ((penalty.ridge_weights > 0) & penalty.is_unbounded) | penalty.is_fixed
        if isinstance(self.loss, MomentLoss | SquaresLoss) and is_plain[K:].all() and not penalty.is_whitened:
            return LeastSquaresRidge(self.loss, principal_components.ridge_scales(self))
        return None

    def trace(self, lambdas: Floats) -> Iterator[Solutions]:
        for tried, gradients in self._attempts(lambdas):
            if count := tried.n_certified(self.tol):
                found, lambdas = tried.rows(slice(count)), lambdas[count:]
                last = found.coefs[-1:].copy(), gradients[:count][-1:].copy()
                self.warm_start = WarmStart(found.lambdas[-1:].tolist(), *last, float(found.losses[-1]))
                yield found._replace(separating=self._separating)
            if count < len(tried.lambdas):
                break
        yield from super().trace(lambdas)

    def release(self) -> None:
        vars(self).pop("least_squares", None)
        super().release()

    def _attempts(self, lambdas: Floats) -> Iterator[tuple[Solutions, Floats]]:
        """Some penalties at a time, with their certificates and gradients."""
        if quasi_newton.suits(self, lambdas):
            coefs, losses, gradients = quasi_newton.solve(self, lambdas[0])
            tried = self._judged(lambdas, coefs, losses, gradients, Route.QUASI_NEWTON)
            if tried.n_certified(self.tol):
                yield tried, gradients
                return
            if losses[0] < self.start.loss:  # Newton's method can go on from there
                self.warm_start = WarmStart([math.inf], coefs, gradients, float(losses[0]))
        if self.least_squares is not None:
            for candidates in self.least_squares.solve(lambdas, self.tol * self.penalty.least_yardstick):
                yield self._certified(*candidates)
        elif lambdas[0] > 0 and not self.penalty.is_whitened and principal_components.suit(self):
            for window, coefs in principal_components.solve(self, lambdas[lambdas > 0]):
                yield self._certified(window, coefs, Route.COMPONENTS, None)

    def _certified(
        self, lambdas: Floats, coefs: Floats, route: Route, bounded: tuple[Floats, Floats] | None
    ) -> tuple[Solutions, Floats]:
        everything, yardstick = np.arange(self.loss.n_coefs), self.penalty.least_yardstick
        if bounded is not None and (bounded[1] < self.tol / 2 * yardstick).all():  # then X need not be read
            gradient = -lambdas[-1] * self.penalty.ridge_weights * coefs[-1:]
            return Solutions(lambdas, coefs, bounded[0], bounded[1] / yardstick, everything, route), gradient
        losses, gradients = self.loss.evaluate_whole(coefs)
        return self._judged(lambdas, coefs, losses, gradients, route), gradients

    def _judged(
        self, lambdas: Floats, coefs: Floats, losses: Floats, gradients: Floats, route: Route
    ) -> Solutions:
        kkt = self.penalty.certify(lambdas, coefs, gradients, self.rounding)
        return Solutions(lambdas, coefs, losses, kkt, np.arange(self.loss.n_coefs), route)


class _Expansion(NamedTuple):
    """A right side as a sum of eigenvectors, which are the rows of `terms @ basis`."""

    values: Floats
    terms: Floats
    basis: Floats

    def solve(self, lambdas: Floats) -> Floats:
        return (1 / (self.values + lambdas[:, None])) @ self.terms @ self.basis


def _lanczos(
    times: Callable[[Floats], Floats], start: Floats, lam: float, goal: float, limit: int
) -> _Expansion | None:
    """Steps until the system shifted by `lam` has a residual below `goal`; None after `limit` steps."""
    residual = length = float(np.linalg.norm(start))
    if residual == 0:
        return _Expansion(np.zeros(0), np.zeros((0, 0)), np.zeros((0, len(start))))
    basis, diagonal, beside, pivot = [start / residual], [], [0.0], 1.0
    while len(basis) <= limit:
        checkpoint()
        following = times(basis[-1]) - beside[-1] * basis[max(len(basis) - 2, 0)]
        diagonal.append(float(following @ basis[-1]))
        following -= diagonal[-1] * basis[-1]
        pivot = diagonal[-1] + lam - beside[-1] ** 2 / pivot
        beside.append(float(np.linalg.norm(following)))
        residual *= beside[-1] / max(abs(pivot), 1e-300)
        if residual <= goal:
            values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[1:-1], -1))
            return _Expansion(values, length * vectors[0, :, None] * vectors.T, np.array(basis))
        basis.append(following / beside[-1])
    return None


class LeastSquaresRidge:
    def __init__(self, loss: MomentLoss | SquaresLoss, scales: Floats) -> None:
        """`scales` take the unit-scale columns, after the column of ones, to those of A."""
        self.loss, self.scales, self.cancelled = loss, scales, 0.0
        if isinstance(loss, MomentLoss):
            self.right_sides = -loss.null_gradient.T * scales
        else:
            self._rows, self._roots = loss, np.sqrt(loss.sample.weights)
            self.right_sides = loss.centered_targets * self._roots
            self.cancelled = loss.design.cancelled_by_centering(loss.scaling, scales[1:])

    @cached_property
    def matrix(self) -> Floats:
        """AᵀA from moments, or else AAᵀ."""
        if isinstance(self.loss, MomentLoss):
            return self.loss.whole_gram * self.scales * self.scales[:, None]
        return self.loss.design.row_gram(self.loss.scaling, self.scales[1:], self._roots)

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        return positive_spectrum(self.matrix, self.cancelled)

    @property
    def has_matrix(self) -> bool:
        return isinstance(self.loss, MomentLoss) or "matrix" in vars(self) or self.loss.plan.forms_row_gram()

    def route(self, n_lambdas: int) -> Route:
        if "spectrum" in vars(self):
            return Route.SPECTRUM
        return self.loss.plan.ridge_route(self.right_sides.shape[1] if self.has_matrix else None, n_lambdas)

    def solve(self, lambdas: Floats, goal: float) -> Iterator[Candidates]:
        """Solutions a window at a time. `goal` is the largest acceptable violation."""
        route, solve_shifted = self._prepare(lambdas, goal)
        count = max(8, _WINDOW_CELLS // self.loss.n_coefs // 8 * 8)  # eights fill the lanes of a SIMD product
        for start in range(0, len(lambdas) if solve_shifted else 0, count):
            window = lambdas[start : start + count]
            solved = solve_shifted(window)  # type: ignore[misc]
            if isinstance(self.loss, MomentLoss):
                yield window, interleaved(solved * self.scales), route, None
            else:
                coefs = self._from_rows(solved.reshape(-1, solved.shape[2])).reshape(*solved.shape[:2], -1)
                yield (
                    window,
                    interleaved(coefs),
                    route,
                    self._bounded(window, solved) if self.has_matrix else None,
                )

    def _prepare(self, lambdas: Floats, goal: float) -> tuple[Route, Callable[[Floats], Floats] | None]:
        """The route, and a function from penalties to (L, K, side) solutions of the shifted system, if one is found."""
        route, expansions = self.route(len(lambdas)), []
        if route is Route.DIRECT and lambdas[-1] > _FIRM * self.matrix.trace():
            return route, self._solve_directly
        for side in self.right_sides:
            expansion = self._by_lanczos(side, lambdas[-1], goal) if route is Route.LANCZOS else None
            if expansion is None and not self.has_matrix:
                return route, None
            if expansion is None:
                route, (values, vectors) = Route.SPECTRUM, self.spectrum
                expansion = _Expansion(values, np.diag(vectors @ side), vectors)
            expansions.append(expansion)
        return route, lambda window: np.stack([each.solve(window) for each in expansions], axis=1)

    def _by_lanczos(self, side: Floats, lam: float, goal: float) -> _Expansion | None:
        if not self.has_matrix:
            return _lanczos(
                self._row_product, side, lam, goal / 2, min(_LANCZOS_STEPS, _LANCZOS_CELLS // len(side))
            )
        goal *= self.scales[self.scales > 0].min(initial=1.0) / 2
        return _lanczos(self.matrix.dot, side, lam, goal, len(side) // 2)

    def _solve_directly(self, lambdas: Floats) -> Floats:
        shifted = self.matrix + lambdas[:, None, None] * np.eye(len(self.matrix))
        return np.array(np.linalg.solve(shifted, self.right_sides.T[None]).swapaxes(1, 2), float, order="C")

    def _bounded(self, lambdas: Floats, duals: Floats) -> tuple[Floats, Floats]:
        """The losses, and a bound on every violation, from AAᵀ alone.

        A violation is a unit column times (residual − λ·dual), so it is at most that vector's length.
        """
        residuals = self.right_sides - duals @ self.matrix
        rounding = 64 * EPS * (self.matrix.trace() + self.cancelled) * np.linalg.norm(duals, axis=(1, 2))
        gaps = np.linalg.norm(residuals - lambdas[:, None, None] * duals, axis=(1, 2))
        return (residuals**2).sum(axis=(1, 2)) / 2, gaps + rounding

    def _from_rows(self, duals: Floats) -> Floats:
        """The unit-scale coefficients for each dual vector."""
        products = self._rows.view.correlate(duals * self._roots)
        products *= self.scales**2
        return products

    def _row_product(self, vector: Floats) -> Floats:
        return self._rows.view.predict(self._from_rows(vector[None]))[0] * self._roots
