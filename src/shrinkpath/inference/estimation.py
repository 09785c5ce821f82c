"""`effects`: which rows and controls each estimate may honestly use."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from shrinkpath import families, intake
from shrinkpath.arrays import Floats, Indices
from shrinkpath.checks import number, whole_number
from shrinkpath.display import counted
from shrinkpath.engine.loss import Sample
from shrinkpath.errors import DataWarning, InputError, warn
from shrinkpath.inference.common_factors import CommonFactors, with_common
from shrinkpath.inference.contrasts import Column, columns_of
from shrinkpath.inference.effects_result import ALL_COLUMNS, DOUBLE_SELECTION, SPLITTING, Effects
from shrinkpath.inference.lasso import plug_in_selection
from shrinkpath.inference.refit import Estimates, refit
from shrinkpath.inference.setting import candidate_factors, checked_options, options_besides, prepared
from shrinkpath.lazy import cached_property
from shrinkpath.notes import Columns, Note, Option
from shrinkpath.path.keywords import EffectsKeywords
from shrinkpath.path.options import Options, takes_options
from shrinkpath.path.problem import MemoryProblem
from shrinkpath.runtime import advance, expect, parallel_map, working
from shrinkpath.selection.half_samples import complementary_halves

# Those whose curvature is the second derivative of the loss, as the sandwich needs.
_FAMILIES = ("gaussian", "binomial", "probit", "poisson", "cox", "gamma", "tweedie", "negative_binomial")
_REFUSED = options_besides("curves")
_ROWS_PER_COLUMN = 2  # least squares with fewer loses more than splitting the rows would
_EVENTS_PER_COLUMN = 5
_COLUMNS_PER_ROOT = 1.5  # a likelihood's bias, in standard errors, grows as columns / √events
_MOST_CELLS, _MOST_COLUMNS = 10**8, 2000  # of one refit, which holds several dense copies
# Columns of noise that each lasso may pick. A needless control for y flatters the residuals, while one for the
# judged column only widens its interval, and a missing one biases it.
_FALSE_FOR_OUTCOME, _FALSE_FOR_COLUMN, _FALSE_FOR_SPLIT = 0.5, 10.0, 2.0
_FEW_DEGREES = 4  # with fewer, the t distribution is a poor guide


@takes_options(without=_REFUSED)
def effects(
    X: Any,
    y: Any,
    of: Any = None,
    *,
    level: float = 0.95,
    groups: Any = None,
    seed: int = 0,
    **options: Unpack[EffectsKeywords],
) -> Effects:
    """Estimates, robust intervals and p-values for the effects of columns, adjusted for the other columns.

    Where the rows are plenty, every column enters one unpenalized model. Otherwise each column in `of` is
    adjusted for those that predict it or y (double selection). With no `of`, half of the rows then select the
    columns, and the other half estimates their effects. The result says which was done.

    Parameters
    ----------
    of
        The columns to judge, by name or position, chosen before looking at y. A categorical column gets each
        level against its base, and a joint test.
    level
        The intervals' coverage.
    groups
        Labels of rows that may be correlated, such as one patient's visits. Standard errors are clustered.
    seed
        Decides the halves, where the rows are split.
    **options
        Those of `fit_path` that describe the data. `unpenalized` columns are always adjusted for.
        With `curves`, the adjustment is by curves, and the columns in `of` stay straight.

    Examples
    --------
    >>> data = sp.datasets.diabetes()
    >>> found = sp.effects(data.X_train, data.y_train, of=["bmi"], names=data.feature_names)
    >>> table = found.table()
    """
    level = number(level, "level", 1e-6, 1 - 1e-12, "between 0 and 1, such as 0.95")
    seed, checked = whole_number(seed, "seed", 0), checked_options(options, "effects", _REFUSED)
    _require_family(checked)
    if checked.expands and of is None:
        needs = " shapes the adjustment for the other columns, and a curve has no one effect. Name some in "
        raise InputError(Option("curves"), needs, Option("of"), ".", kind="conflicting options")
    problem = prepared(X, y, checked, "effects", groups=groups)
    with working("Estimating", problem.n_cells, checked.n_jobs):
        study = _Study(problem, candidate_factors(problem), columns_of(problem))
        named = None if of is None else study.named(of)
        everything = list(study.columns.values())
        if study.width(everything) <= study.room(problem.sample):
            method, columns = ALL_COLUMNS, named or everything
            fits = [study.fit(problem.sample, columns, np.flatnonzero(study.factors < np.inf))]
        elif named:
            method, columns, fits = DOUBLE_SELECTION, named, study.double_selection(named)
        else:
            method, (columns, fits) = SPLITTING, study.split(seed)
    return study.result(method, columns, fits, level)


def _require_family(options: Options) -> None:
    family = options.family
    if family.name not in _FAMILIES or "custom" in family.to_dict() or not family.is_convex:
        raise InputError(
            f"Effects are not available for the {family.name} family. They are for gaussian, binomial, probit, "
            "poisson, cox, gamma, negative_binomial, and tweedie up to a power of 2.",
            kind="not supported",
        )


@dataclass(frozen=True)
class _Fitted:
    estimates: Estimates
    controls: Indices
    n_rows: int
    n_factors: int
    is_cut: bool = False  # more controls were selected than the rows could bear


@dataclass
class _Study:
    problem: MemoryProblem
    factors: Floats  # see `candidate_factors`
    columns: dict[str, Column]

    def __post_init__(self) -> None:
        self.names, self.sources = intake.names_and_sources(self.problem.encoding, self.problem.n_features)

    @cached_property
    def clusters(self) -> Indices | None:
        if (groups := self.problem.extras["groups"]) is None:
            return None
        clusters = intake.labels_of(groups, "groups", len(groups))[1]
        if np.ptp(clusters[self.problem.sample.weights > 0]) == 0:
            has = " has one label, and clustered standard errors need several."
            raise InputError(Option("groups"), has, kind="too few rows")
        return clusters

    def named(self, of: Any) -> list[Column]:
        encoding = self.problem.encoding and self.problem.encoding.linear
        is_named = intake.PerColumn(encoding.n_features if encoding else len(self.names), encoding).chosen
        places = [j for key in intake.listed(of) for j in np.flatnonzero(is_named(key, "of"))]
        if not places:
            raise InputError(Option("of"), " is empty. Name some columns, or leave it out.", kind="empty")
        return [self.columns[name] for name in dict.fromkeys(self.sources[j] for j in places)]

    def width(self, columns: list[Column]) -> int:
        """How many coefficients these columns take."""
        features = [each for column in columns for each in (column.judged, column.gaps, column.curve)]
        return int(np.isfinite(self.factors[np.concatenate(features)]).sum()) if features else 0

    def room(self, sample: Sample, is_chosen: bool = False) -> int:
        """The most coefficients for an unpenalized fit. Once they are chosen, to drop some is the worse evil."""
        is_live, family = sample.weights > 0, sample.family
        n_rows = int(is_live.sum())
        most = min(n_rows / _ROWS_PER_COLUMN, _MOST_COLUMNS, _MOST_CELLS / len(is_live))
        if family.quadratic:
            return int(most)
        values = sample.response.values[is_live]
        events = np.count_nonzero(values[:, 2] if family.task == "survival" else values)
        if family.task == "binary":
            events = min(events, np.count_nonzero(values < 1))
        unbiased = np.inf if is_chosen else _COLUMNS_PER_ROOT * events**0.5
        return int(min(most, events / _EVENTS_PER_COLUMN * (1 + is_chosen), unbiased))

    def fit(
        self, sample: Sample, columns: list[Column], controls: Indices, common: Floats | None = None
    ) -> _Fitted:
        wanted = np.concatenate([column.judged for column in columns])
        controls = np.setdiff1d(controls, np.concatenate([column.features for column in columns]))
        beside = np.concatenate([controls, *(column.gaps for column in columns)])
        categories = {column.name: column.judged for column in columns if len(column.judged) > 1}
        estimates = refit(self.problem, sample, wanted, beside, self.clusters, categories, common)
        return _Fitted(
            estimates,
            controls,
            int(np.count_nonzero(sample.weights)),
            0 if common is None else common.shape[1],
        )

    def double_selection(self, columns: list[Column]) -> list[_Fitted]:
        """Belloni, Chernozhukov and Hansen (2014); with the weights of Belloni, Chernozhukov and Wei (2016)."""
        problem, sample = self.problem, self.problem.sample
        free, room = np.flatnonzero(self.factors == 0), self.room(sample, is_chosen=True)
        for column in columns:
            self._require_room(len(np.union1d(free, column.judged)), len(sample.weights) // _ROWS_PER_COLUMN)
        expect(1 + self.width(columns))
        common = CommonFactors(sample, self.factors == 1)
        widened = with_common(sample, self.factors, common.without(np.empty(0, np.intp)))
        for_y, eta = plug_in_selection(problem, *widened, self.clusters, _FALSE_FOR_OUTCOME, room)
        curvature = sample.family.bind(sample.response.values, sample.weights).curvature(eta).diagonal[0]
        advance()

        def adjusted(column: Column) -> _Fitted:
            shared, false_picks = common.without(column.features), _FALSE_FOR_COLUMN / len(column.judged)
            factors = self.factors.copy()
            factors[column.features] = np.inf
            wide, factors = with_common(sample, factors, shared)

            def predictors(feature: int) -> Indices:
                response = families.Response(sample.design.values(columns=np.array([feature]))[:, 0].copy())
                own = Sample(wide.design, families.Gaussian(), response, curvature / curvature.sum(), None)
                found, _ = plug_in_selection(problem, own, factors, self.clusters, false_picks, room)
                advance()
                return found

            varying = [j for j in column.judged.tolist() if self.factors[j] < np.inf]
            ranked = _interleaved([for_y, *parallel_map(predictors, varying)])
            ranked = ranked[~np.isin(ranked, column.features)]
            spare = max(room - len(np.union1d(free, column.judged)) - len(common), 0)
            fitted = self.fit(sample, [column], np.concatenate([free, ranked[:spare]]), shared)
            return replace(fitted, is_cut=len(ranked) > spare)

        return parallel_map(adjusted, columns)

    def split(self, seed: int) -> tuple[list[Column], list[_Fitted]]:
        """The columns that one half selects, and their fit on the other."""
        choosing, judging = map(self.problem.sample.on_rows, complementary_halves(self.problem, seed))
        free, room = np.flatnonzero(self.factors == 0), self.room(judging)
        self._require_room(len(free), int(np.count_nonzero(judging.weights)) // _ROWS_PER_COLUMN)
        picks, _ = plug_in_selection(
            self.problem, choosing, self.factors, self.clusters, _FALSE_FOR_SPLIT, room
        )
        chosen = dict.fromkeys(self.sources[j] for j in free)
        room -= self.width([self.columns[name] for name in chosen])
        for name in dict.fromkeys(self.sources[j] for j in picks):
            if name not in chosen and (width := self.width([self.columns[name]])) <= room:
                chosen[name], room = None, room - width
        columns = [column for column in self.columns.values() if column.name in chosen]
        return columns, [self.fit(judging, columns, free)] if columns else []

    def _require_room(self, needed: int, room: int) -> None:
        if needed > min(room, _MOST_COLUMNS):
            raise InputError(
                f"The judged and unpenalized columns take {counted(needed, 'coefficient')}, and there is room "
                f"for {min(room, _MOST_COLUMNS):,}. Name fewer columns, or merge rare levels.",
                kind="too few rows",
            )

    def result(self, method: str, columns: list[Column], fits: list[_Fitted], level: float) -> Effects:
        problem, options = self.problem, self.problem.options
        lines = [(j, column) for column in columns for j in column.judged.tolist()]
        estimate, se, df = (np.concatenate([[], *(fit.estimates[i] for fit in fits)]) for i in range(3))
        per_column = fits if method == DOUBLE_SELECTION else fits * len(columns)
        _, variances = problem.sample.design.column_moments(problem.sample.weights)
        found = Effects(
            names=tuple(self.names[j] for j, _ in lines),
            sources=tuple(column.name for _, column in lines),
            bases=tuple(column.base for _, column in lines),
            estimate=estimate,
            se=se,
            df=df,
            spreads=np.sqrt(variances[[j for j, _ in lines]]),
            level=level,
            joint_tests={name: test for fit in fits for name, test in fit.estimates.joint_tests.items()},
            method=method,
            controls={
                column.name: tuple(dict.fromkeys(self.sources[j] for j in fit.controls))
                for column, fit in zip(columns, per_column)
                if method == DOUBLE_SELECTION
            },
            n_factors=fits[0].n_factors if fits else 0,
            family=options.family.name,
            ratio_name="ratio" if options.log_target else options.family.ratio_name,
            n_rows=fits[0].n_rows if fits else 0,
            n_columns=len(self.columns),
            n_clusters=None if self.clusters is None else len(set(self.clusters[problem.sample.weights > 0])),
            classes=problem.labels if options.family.task == "binary" else None,
        )
        cut = [column.name for column, fit in zip(columns, per_column) if fit.is_cut]
        tangled = list(dict.fromkeys(self.sources[j] for fit in fits for j in fit.estimates.tangled))
        cautions = _cautions(found, cut, tangled, max((fit.estimates.n_separated for fit in fits), default=0))
        if cautions:
            warn(Note(cautions[0], *(Note(" ", caution) for caution in cautions[1:])), DataWarning)
        return replace(found, cautions=cautions, notes=problem.notes)


def _interleaved(rankings: list[Indices]) -> Indices:
    """The first of each ranking, then the second of each, and so on, with no repeats."""
    ranks = np.concatenate([np.arange(len(ranking)) for ranking in rankings])
    features = np.concatenate(rankings)[np.argsort(ranks, kind="stable")]
    return np.array(list(dict.fromkeys(features.tolist())), np.intp)


def _cautions(found: Effects, cut: list[str], tangled: list[str], n_separated: int) -> tuple[Note, ...]:
    names, is_unknown = np.array(found.names, object), np.isnan(found.estimate)
    remarks: dict[str, tuple[Any, str, str]] = {
        "no estimate": (
            names[is_unknown],
            "There is no estimate for ",
            ": constant, a combination of other columns, or a perfect predictor in the rows that were used.",
        ),
        "dependent columns": (
            tangled,
            "Some of ",
            " determine others exactly. Drop those that are redundant.",
        ),
        "no interval": (
            names[np.isnan(found.se) & ~is_unknown],
            "There is no interval for ",
            ": the fit is exact, or one row or group decides the estimate, so nothing shows its error.",
        ),
        "few degrees": (
            names[found.df < _FEW_DEGREES],
            "Very few rows or groups inform ",
            ", so such intervals are rough.",
        ),
        "too many controls": (
            cut,
            "More columns matter to ",
            " than these rows can adjust for. The weakest were left out, so such estimates may be biased.",
        ),
    }
    notes = [
        Note(before, Columns(which), after, kind=kind)
        for kind, (which, before, after) in remarks.items()
        if len(which)
    ]
    if n_separated:
        rows = f"{counted(n_separated, 'row')} whose outcome some columns predict perfectly"
        done = f"Gave separate strata to {rows}." if found.family == "cox" else f"Set aside {rows}."
        notes.append(Note(done, kind="separated rows"))
    return tuple(notes)
