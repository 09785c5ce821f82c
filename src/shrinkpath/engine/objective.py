"""A loss with its penalty and stopping rule, and the solutions found for it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import EPS, Floats, Indices, Mask
from shrinkpath.engine.kept_factor import KeptFactor
from shrinkpath.engine.kernels.penalty import Rounding, rounding_error
from shrinkpath.engine.loss import Loss
from shrinkpath.engine.penalty import ScaledPenalty
from shrinkpath.engine.plan import Route

EXACT = 1e-12  # the accuracy asked of a factor, in units of the certificate
MARGIN = 0.98  # of the tolerance, so that a recomputed certificate passes too


def rounding_terms(residual_scale: float, curvature: float, level: float) -> Rounding:
    """For the null model's RMS residual and mean curvature, and the size of any constant in η."""
    constant = 64 * EPS * (residual_scale + curvature * level)
    return constant, 64 * EPS * curvature, 1e3 * constant + 1e-6 * residual_scale


def noise_at(coefs: Floats, rounding: Rounding) -> float:
    """The rounding error of the gradient there."""
    return rounding_error(float(np.abs(coefs).sum()), rounding)


class Solutions(NamedTuple):
    """At B penalties in a row. Coefficients outside the working set are 0."""

    lambdas: Floats
    coefs: Floats  # (B, m)
    losses: Floats
    kkt: Floats
    working_set: Indices  # (m,)
    route: Route
    separating: tuple[int, ...] | None = None  # where no optimum exists, the columns that grow without limit

    @classmethod
    def joined(cls, parts: list["Solutions"]) -> "Solutions":
        """Batches on the same working set."""
        by_penalty = zip(*(part[:4] for part in parts))
        return parts[0] if len(parts) == 1 else cls._make([*map(np.concatenate, by_penalty), *parts[-1][4:]])

    def rows(self, picked: slice | np.ndarray) -> "Solutions":
        return Solutions(
            self.lambdas[picked], self.coefs[picked], self.losses[picked], self.kkt[picked], *self[4:]
        )

    def n_certified(self, tol: float) -> int:
        """How many come before the first that fails the certificate."""
        return int(np.logical_and.accumulate(self.kkt <= MARGIN * tol).sum())

    def dense(self, n_coefs: int) -> Floats:
        coefs = np.zeros((len(self.coefs), n_coefs))
        coefs[:, self.working_set] = self.coefs
        return coefs


@dataclass
class Objective:
    """The problem on the loss's current working set."""

    loss: Loss
    working_set: Indices
    penalty: ScaledPenalty
    rounding: Rounding
    tol: float
    max_iter: int
    is_draft: bool = False  # one rough step will do
    spare_copies: Mask | None = None  # coefficients that sweeps leave at zero, once they have looked for them
    diagonalization: Any = None  # of the groups' blocks in an earlier Hessian
    kept_factor: KeptFactor = field(default_factory=KeptFactor)

    def certified(
        self, lambdas: Floats, coefs: Floats, losses: Floats, gradients: Floats, route: Route
    ) -> Solutions:
        kkt = self.penalty.certify(lambdas, coefs, gradients, self.rounding)
        return Solutions(lambdas, coefs, losses, kkt, self.working_set, route)
