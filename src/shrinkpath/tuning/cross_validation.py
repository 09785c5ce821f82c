"""`cross_validate`: the fit on all rows sets the grid, and each split is then solved exactly on it."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Mask
from shrinkpath.engine import room
from shrinkpath.errors import InputError
from shrinkpath.notes import Option
from shrinkpath.path import Path, grid
from shrinkpath.path.fit import Fit
from shrinkpath.path.fitting import make_path
from shrinkpath.path.options import Options, check_share
from shrinkpath.path.trace import Trace
from shrinkpath.runtime import expect
from shrinkpath.tuning.convergence import Convergence
from shrinkpath.tuning.curve import Choice, CrossValidation, Curve, choose, least_shrunk
from shrinkpath.tuning.fold_scores import UNRELAXED, FoldScores, FoldSolver
from shrinkpath.tuning.grid_search import GridSearch
from shrinkpath.tuning.held_out import KeptFits
from shrinkpath.tuning.resampling import Resampling
from shrinkpath.tuning.splits import NEVER_HELD_OUT
from shrinkpath.tuning.turning import USUAL, WITH_CURVES, has_turned

DEFAULT_BLENDS = (0.0, 0.25, 0.5, 0.75, 1.0)
_RANK_METRICS = ("auc", "concordance")


def check_blends(relax: Any) -> tuple[float, ...]:
    """The values of γ that `relax` asks to tune, in increasing order."""
    if relax is None or isinstance(relax, bool | np.bool_):
        return DEFAULT_BLENDS if relax else UNRELAXED
    blends = sorted({check_share(blend, "relax") for blend in np.ravel(relax).tolist()})
    if not blends:
        raise InputError(Option("relax"), " is empty. Give True, or blends from 0 to 1.", kind="empty")
    return tuple(blends)


def with_options(options: Options, **changes: Any) -> Options:
    changed = copy(options)
    vars(changed).update(changes)
    return changed


class Tuner(GridSearch):
    """Cross-validation of one method on a resampling.

    In nested cross-validation, `outer_fold` names the fold whose training rows these are.
    """

    def __init__(
        self,
        resampling: Resampling,
        options: Options,
        blends: Sequence[float],
        keep_predictions: bool,
        outer_fold: str | None = None,
    ) -> None:
        self.resampling, self.options, self.blends = resampling, options, tuple(blends)
        self.keep_predictions, self.outer_fold = keep_predictions, outer_fold
        self._solver = FoldSolver(resampling, options, self.blends, keeps_fits=outer_fold is None)
        self._found: FoldScores | None = None
        self._kept = KeptFits()

    def run(self) -> CrossValidation:
        if self.keep_predictions:
            self._require_room()
        order = self.search()
        resampling, metric, found = self.resampling, self.resampling.metric, self._found
        assert found is not None
        pooling, is_ruled_out = resampling.pooling(found.weights), self._ruled_out(found)
        means, ses = pooling.mean_and_se(found.scores)
        eligible = np.where(is_ruled_out, np.nan, means)
        chosen = self._choose(eligible, ses)
        best = chosen["min"][0]
        curves = zip(self.blends, map(Curve, eligible[:, order], ses[:, order]))
        choices = self._choices(chosen, means, order)
        convergence = Convergence.of(self.traces[best], found, best, self.options.tol)
        if not convergence.converged.all():
            convergence.warn(~is_ruled_out[best], choices["min"].path.schema, resampling, self.outer_fold)
        sampled, family = self._solver.sampled, choices["min"].path.family
        errors = {rule: sampled.errors(*chosen[rule], family) for rule in chosen} if sampled else None
        return CrossValidation(
            path=choices["min"].path,
            mean=means[best, order],
            se=ses[best, order],
            fold_scores=found.scores[:, best, order],
            fold_weights=found.weights,
            fold_ids=resampling.problem.on_given_rows(resampling.fold_ids, NEVER_HELD_OUT, axis=-1),
            converged=np.asarray(convergence.converged.all(axis=0))[order],
            metric=metric.name,
            metric_label=metric.label,
            maximize=metric.maximize,
            repeats=resampling.repeats,
            choices=choices,
            predictions=self._kept.means(best)[..., order] if self.keep_predictions else None,
            null_scores=found.null_scores,
            blend_curves=dict(curves) if len(self.blends) > 1 else None,
            overlap=pooling.overlap,
            is_root=pooling.is_root,
            held_out=self._kept.held_out(chosen),
            sampled_errors=errors,
        )

    def _require_room(self) -> None:
        options, problem = self.options, self.resampling.problem
        n_lambdas = options.n_lambdas if options.lambdas is None else len(options.lambdas)
        n_outputs = len(problem.labels or ()) if options.family.multi_output else 1
        cells = n_lambdas * n_outputs * problem.n_rows * self.resampling.repeats
        room.require_grid(cells, f"The held-out predictions at {n_lambdas:,} penalties")

    def _solve(self, lambdas: Floats | None) -> tuple[Fit, list[Trace]]:
        resampling, options = self.resampling, self.options
        if self._found is not None:  # an extension goes on from the last solution
            return self.fit, self._solve_stretch(self.fit, lambdas)
        # Ridge costs the same all along the grid, or else it comes from one decomposition.
        may_cut = lambdas is None and options.has_default_grid and options.l1_ratio > 0
        if may_cut and resampling.is_slow(options.n_lambdas):
            # A path that is cut needs no Gram matrix of every column, unless most curves are bound to enter.
            fit = resampling.fit(options, None, options.n_lambdas if options.expands else 1)
            return fit, self._solve_until_turned(fit)
        fit = resampling.fit(options, None, options.n_lambdas if lambdas is None else len(lambdas))
        return fit, self._solve_stretch(fit, lambdas)

    def _solve_until_turned(self, fit: Fit) -> list[Trace]:
        """The automatic grid, as far as where the held-out curve has clearly passed its best."""
        lambdas, wait = fit.automatic_grid(), WITH_CURVES if self.options.expands else USUAL
        end, step = self._solver.scout(lambdas, wait), (wait.steps + 1) // 2
        stretches = [self._solve_stretch(fit, lambdas[:end])]
        while fit.stop_reason == grid.COMPLETE and end < len(lambdas):
            means, ses = self._curves()
            if has_turned(
                -means if self.resampling.metric.maximize else means, ses, self._solver.is_one_valley, wait
            ):
                fit.stop_reason = grid.PAST_BEST
            else:  # each stretch builds its Gram matrices again, so there must be few
                stretches.append(self._solve_stretch(fit, lambdas[end : end + step]))
                end, step = end + step, 2 * step
        return [Trace.joined(parts) for parts in zip(*stretches)]

    def _solve_stretch(self, fit: Fit, lambdas: Floats | None) -> list[Trace]:
        if self._found is not None:  # the caller has announced the first stretch
            expect(1 + self.resampling.n_splits)
        traces = fit.trace(lambdas, self.blends, self.may_stop)
        fit.solver.release()
        found, fits = self._solver.solve(traces[0].lambdas)
        fit.loss.plan.stacks_folds = self._solver.is_stacked
        self._found = found if self._found is None else self._found.followed_by(found)
        if fits is not None:
            self._kept.add(fits, len(traces[0].lambdas))
        return traces

    def _curves(self) -> tuple[Floats, Floats]:
        """Each blend's mean score so far, and its standard error."""
        assert self._found is not None
        return self.resampling.pooling(self._found.weights).mean_and_se(self._found.scores)

    def _is_best_among_last(self, count: int) -> bool:
        lambdas = self.traces[0].lambdas
        _, place = choose(lambdas, *self._curves(), self.resampling.metric.maximize)["min"]
        return place >= len(lambdas) - count

    def _ruled_out(self, found: FoldScores) -> Mask:
        """(blends, L) where only the unpenalized refit lacks an optimum.

        Enough columns separate any classes, so that is to be expected along a path. Such a blend just cannot win.
        """
        if self.blends == UNRELAXED or self.blends[-1] != 1:
            return np.zeros(found.scores.shape[1:], bool)
        has_optimum = np.array([trace.has_optimum for trace in self.traces]) & found.has_optimum.all(axis=0)
        return ~has_optimum & has_optimum[-1]

    def _choose(self, means: Floats, ses: Floats) -> dict[str, tuple[int, int]]:
        """Each rule's blend, and its place on the decreasing grid."""
        metric = self.resampling.metric
        chosen = choose(self.traces[0].lambdas, means, ses, metric.maximize)
        if metric.name in _RANK_METRICS and self.options.convention != "glmnet":
            blend, place = chosen["min"]
            n_selected = self.traces[blend].coefficients.n_nonzero()
            chosen["min"] = blend, least_shrunk(means[blend], n_selected, place)
        return chosen

    def _choices(self, chosen: dict[str, tuple[int, int]], means: Floats, order: Any) -> dict[str, Choice]:
        """With the chosen blends' paths, whose penalties are in the user's order."""
        paths = {blend: self._path(blend, order) for blend in {blend for blend, _ in chosen.values()}}
        shown = np.arange(means.shape[1])[order]
        return {
            rule: Choice(paths[blend], int((shown == place).argmax()), float(means[blend, place]))
            for rule, (blend, place) in chosen.items()
        }

    def _path(self, blend: int, order: Any) -> Path:
        options, trace = with_options(self.options, relax=self.blends[blend]), self.traces[blend].rows(order)
        return make_path(self.resampling.whole, self.fit, trace, options, warns=False)
