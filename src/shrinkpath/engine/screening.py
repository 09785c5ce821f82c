"""Which coefficients to work on, and the check that leaving out the others was right.

This is a strong rule: a group joins the working set if its gradient, carried on along the path, comes near
the threshold at which it would enter.
"""

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.kernels.penalty import Rounding
from shrinkpath.engine.objective import Solutions
from shrinkpath.engine.penalty import ScaledPenalty
from shrinkpath.engine.plan import Plan
from shrinkpath.engine.warm_start import WarmStart

# How near its threshold a gradient must come. With a Hessian matrix a candidate costs a row of it, and without
# one it costs next to nothing while it stays zero.
_NEAR_WITH_MATRIX, _NEAR_WITHOUT = 0.93, 0.85
# A guess so far ahead is mostly wrong, and the draft will show better. Sweeps then read every column that is kept.
_NEAR_FOR_DRAFT, _NEAR_AFTER_DRAFT = 1.15, 0.96
_NEAR_WITH_RESPONSES = 0.995  # the norm of many gradients moves steadily, and most columns come quite near
_NEAR_WITH_JUMPS = 0.5  # after a jump of a concave penalty's path, a gradient from far below may be there
_MOST_OF_ALL = 0.5  # of overlapping groups. Once so many are wanted, the rest soon will be
_FURTHEST_AHEAD = 10  # times the last step of λ, that a gradient is carried on
_PRIORITY = 1e6  # puts the groups that failed a check ahead of all that are merely near
_TINY, _HUGE = 1e-300, 1e300  # stand in for λ = 0 and λ = ∞ in ratios


class Screen:
    def __init__(self, penalty: ScaledPenalty, plan: Plan) -> None:
        self.penalty, self.plan = penalty, plan
        is_unheld = (penalty.l1_weights == 0) & (penalty.lower < penalty.upper)  # nothing holds these at 0
        is_unheld[: plan.n_outputs] = True
        self.always = self._groups_of(is_unheld)
        self._violations: Floats | None = None  # of the last check if it failed, over the thresholds
        self._is_stuck = False  # at its first penalty

    def coefs_of(self, groups: Mask) -> Indices:
        return np.flatnonzero(self.penalty.per_coef(groups))

    def widened(self, wanted: Indices, working_set: Indices) -> Indices:
        """Where groups overlap, a new working set costs a Hessian and its factors, and nearly all will enter."""
        if np.isin(wanted, working_set).all():
            return working_set
        movable = self.coefs_of(self.always | self._groups_of(~self.penalty.is_fixed))
        return movable if len(wanted) > _MOST_OF_ALL * len(movable) else wanted

    def choose(self, start: WarmStart, lam: float, working_set: Indices, drafts: Solutions | None) -> Indices:
        """The coefficients that are or were lately active, and those likeliest to enter by `lam`.

        When the last window is repeated from its `drafts`, its failed check tells more than any extrapolation.
        """
        is_active = np.asarray(start.coefs[-1 if self.plan.is_joint else 0 :].any(axis=0))
        if drafts is not None:
            is_active[drafts.working_set[drafts.coefs.any(axis=0)]] = True
        kept = self.always | self._groups_of(is_active)
        nearness = self._nearness(start, max(lam, _TINY))
        if (violations := self._violations) is not None:
            if self._is_stuck:  # dropping any now could go round in a circle
                kept |= self.penalty.whole_groups(working_set)
            first = _PRIORITY * np.minimum(violations, _PRIORITY)
            rest = nearness.clip(max=_PRIORITY / 10) if drafts is None else 0
            nearness = np.maximum(np.where(violations > 1, first, rest), violations)
        nearness[kept] = 0
        n_kept = int(np.count_nonzero(kept))
        limit = self.plan.most_entrants(n_kept)
        if self.penalty.is_concave:
            limit = max(limit, self.plan.most_jumping_entrants(int(np.count_nonzero(is_active))))
        has_matrix = self.plan.holds_matrix((n_kept + limit) * self.plan.n_coefs // len(kept))
        candidates = np.flatnonzero(nearness > self._near(has_matrix))
        if len(candidates) > limit and (has_matrix or self.plan.shape.is_full):
            candidates = candidates[np.argpartition(nearness[candidates], -limit)[-limit:]]
        kept[candidates] = True
        return self.coefs_of(kept)

    def reach(self, start: WarmStart) -> float:
        """The λ down to which a working set can hold all that would enter, were the gradient to stay as it is."""
        entries = self.penalty.entry_lambdas(start.gradients[-1])
        n_active = int(np.count_nonzero(start.coefs[-1]))
        place = max(len(entries) - n_active - self.plan.most_entrants(n_active), 0)
        return float(np.partition(entries, place)[place])

    def review(self, lambdas: Floats, gradients: Floats) -> None:
        """Learn from the gradients at rough drafts what their working set lacks."""
        self._violations = np.maximum.reduce(list(map(self._ratios, gradients, lambdas)))
        self._is_stuck = False

    def check(self, found: Solutions, gradients: Floats, rounding: Rounding, limit: float) -> Solutions:
        """The solutions before the first at which a group outside the working set has a certificate over `limit`."""
        outside = ~(self.always | self.penalty.whole_groups(found.working_set))
        lambdas, self._violations = found.lambdas, None
        worst = self.penalty.certify_zeros(lambdas, found.coefs, gradients, outside, rounding)
        found = found._replace(kkt=np.maximum(found.kkt, worst))
        if not worst[row := int((worst > limit).argmax())] > limit:
            return found
        ends = [self._ratios(gradients[end], lambdas[end]) for end in {row, len(lambdas) - 1}]
        self._violations, self._is_stuck = np.maximum.reduce(ends), row == 0
        return found.rows(slice(row))

    def _near(self, has_matrix: bool) -> float:
        if self.penalty.is_concave:
            return _NEAR_WITH_JUMPS
        if self.plan.sweeps_responses:
            return _NEAR_WITH_RESPONSES
        if self.plan.is_joint:
            return _NEAR_FOR_DRAFT if self._violations is None else _NEAR_AFTER_DRAFT
        return _NEAR_WITH_MATRIX if has_matrix else _NEAR_WITHOUT

    def _groups_of(self, coefs: Mask) -> Mask:
        return np.asarray(self.penalty.sums(coefs), bool)

    @np.errstate(over="ignore")
    def _ratios(self, gradient: Floats, lam: float) -> Floats:
        """Each group's gradient as a multiple of its threshold."""
        return self.penalty.entry_lambdas(gradient) / min(max(lam, _TINY), _HUGE)

    def _nearness(self, start: WarmStart, lam: float) -> Floats:
        latest = coming = start.gradients[-1]
        if len(start.lambdas) > 1 and start.lambdas[-2] < np.inf and not self.penalty.is_concave:
            ahead = (start.lambdas[-1] - lam) / (start.lambdas[-2] - start.lambdas[-1])
            coming = latest + min(ahead, _FURTHEST_AHEAD) * (latest - start.gradients[-2])
        return np.maximum(self._ratios(latest, start.lambdas[-1]), self._ratios(coming, lam))
