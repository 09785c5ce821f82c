"""`stability_selection`: how often each column is among the first to enter, over halves of the rows."""

from typing import Any, Unpack

import numpy as np

from shrinkpath import intake
from shrinkpath.arrays import Floats, Indices
from shrinkpath.checks import whole_number
from shrinkpath.engine import Penalty
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.notes import Option
from shrinkpath.path.keywords import StabilityKeywords
from shrinkpath.path.options import Options, takes_options
from shrinkpath.path.problem import MemoryProblem, prepare_in_memory, require_in_memory
from shrinkpath.path.trace import decreasing, warn_if_unconverged
from shrinkpath.runtime import working
from shrinkpath.selection.error_bounds import ASSUMPTIONS, ErrorBound, Targets
from shrinkpath.selection.half_samples import Half, HalfPaths
from shrinkpath.selection.near_copies import Search
from shrinkpath.selection.picking import Picks, besides_strong_columns, within_fixed_budget
from shrinkpath.selection.stability_result import Entries, StabilitySelection

MOST_PAIRS = 100_000
_HEADROOM = 2.0  # on half the rows, columns enter at larger penalties than on all
_STAND_IN_PROBABILITY = 0.1  # columns that are picked less often are not worth a search for their stand-ins


@takes_options(without=("relax",))
def stability_selection(
    X: Any,
    y: Any,
    *,
    false_selections: float | None = None,
    threshold: float | None = None,
    max_features: int | None = None,
    assumption: str = "unimodal",
    pairs: int = 50,
    groups: Any = None,
    seed: int = 0,
    **options: Unpack[StabilityKeywords],
) -> StabilitySelection:
    """Select the columns that most half-samples pick, with a bound on the expected number of false ones.

    The rows are halved `pairs` times, stratified by class or event and keeping each of `groups` together.
    Each half picks the first few columns to enter its path, and a column is selected if at least a
    `threshold` share of the halves pick it. The expected number of `false_selections` is by default at most 1.

    Strong columns, which nearly every half picks far above the level of noise, do not count among those
    few, so any number of them can be found. To make every column count, fix the number as `max_features`,
    or fix both `threshold` and `false_selections`: any two of the three fix the third.

    A categorical column counts once, whichever of its levels enter, and so does each of `column_groups`, by
    whose names the results then go. A column counts once with its curve, and a named pair counts by itself.

    Parameters
    ----------
    false_selections
        The bound on the expected number of selected columns that are noise.
    threshold
        The share of the halves that must pick a column.
    max_features
        How many columns each half picks.
    assumption
        "unimodal", or "none" for a looser bound.
    pairs
        How many times to halve the rows.
    groups
        Labels of rows that must stay in one half, such as one patient's visits.
    seed
        Decides the halves.

    Examples
    --------
    >>> data = sp.datasets.diabetes()
    >>> stable = sp.stability_selection(data.X_train, data.y_train, names=data.feature_names)
    >>> "bmi" in stable.selected
    True
    """
    targets = Targets.checked(false_selections, threshold, max_features)
    pairs, seed = whole_number(pairs, "pairs", 1, MOST_PAIRS), whole_number(seed, "seed", 0)
    checked = _checked_options(options, assumption)
    require_in_memory(X, "stability_selection")
    problem = prepare_in_memory(X, y, checked, groups=groups)
    sample, penalty = problem.sample, problem.penalty(checked)
    names, sources = _names_and_sources(problem)

    with working("Resampling", problem.n_cells, checked.n_jobs):
        grouping, linear, units = problem.method.groups, problem.linear_design, sources
        if grouping is not None:
            units = (*(grouping.names[code] for code in grouping.codes[: linear.n_columns].tolist()),)
            by_source = dict(zip(sources, units))  # a curve goes with its column
            units += tuple(by_source.get(source, source) for source in sources[len(units) :])
        columns, owners = _competitors(problem, penalty, units)
        targets = targets._replace(n_rows=int(np.count_nonzero(sample.weights)))
        bound = ErrorBound(len(columns), pairs, assumption)
        lambdas, picks = _picks(problem, penalty, owners, targets, bound, seed)
        halves = picks.halves
        entries = Entries.joined([half.features for half in halves], [half.steps for half in halves])
        shares = np.bincount(entries.features, minlength=len(names))[: linear.n_columns] / len(halves)
        often = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= _STAND_IN_PROBABILITY)]
        sets = Search(linear, sample.weights).sets(names, sources, often.tolist())

    fits = [*picks.earlier, *halves]
    shown = _shown_steps(checked.lambdas, entries, fits)
    is_free = np.zeros(len(names), bool) if penalty.factors is None else penalty.factors == 0
    return StabilitySelection(
        columns=columns,
        lambdas=lambdas[shown],
        threshold=picks.threshold,
        false_selections=picks.false_selections,
        assumption=assumption,
        max_features=picks.budget,
        pairs=pairs,
        converged=_check_convergence(fits, lambdas, checked.tol, names),
        stand_ins=sets,
        unpenalized=tuple(names[j] for j in np.flatnonzero(is_free)),
        notes=(*problem.notes, *picks.notes),
        feature_names=names,
        owners=owners,
        entries=entries,
        steps=shown,
        strong=tuple(columns[j] for j in picks.strong),
        unit="group" if grouping is not None else "term" if checked.interactions else "column",
        classes=problem.labels if checked.family.task in ("binary", "multiclass") else None,
    )


def _names_and_sources(problem: MemoryProblem) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The features of a curve or pair all go by its name."""
    if (encoding := problem.encoding) is None or not encoding.expansions:
        return intake.names_and_sources(encoding, problem.n_features)
    lines = list(encoding.lines.items())
    names, sources = zip(*(lines[place] for place in encoding.line_places.tolist()))
    return names, sources


def _checked_options(options: StabilityKeywords, assumption: str) -> Options:
    if assumption not in tuple(ASSUMPTIONS):
        must = f" must be 'unimodal' or 'none', not {assumption!r}."
        raise InputError(Option("assumption"), must, kind="unknown choice")
    if "relax" in options:
        advice = " changes the slopes but not which columns are selected. Leave it out."
        raise InputTypeError(Option("relax"), advice, kind="conflicting options")
    checked = Options.checked(options)
    if checked.l1_ratio == 0:
        raise InputError(
            "Ridge selects every column. Make ",
            Option("l1_ratio"),
            " more than 0.",
            kind="conflicting options",
        )
    return checked


def _picks(
    problem: MemoryProblem, penalty: Penalty, owners: Indices, targets: Targets, bound: ErrorBound, seed: int
) -> tuple[Floats, Picks]:
    """The decreasing grid that all the halves share, and what they pick along it."""
    options = problem.options
    if (given := decreasing(options.lambdas)[0]) is not None:
        return given, within_fixed_budget(HalfPaths(problem, penalty, given, owners), targets, bound, seed)
    whole = problem.fit(options, problem.loss(1))
    usual = whole.automatic_grid()
    paths = HalfPaths(problem, penalty, np.geomspace(_HEADROOM * usual[0], usual[-1], len(usual)), owners)
    if targets.fix_budget:
        return paths.lambdas, within_fixed_budget(paths, targets, bound, seed)
    return paths.lambdas, besides_strong_columns(paths, whole, targets, bound, seed)


def _shown_steps(given: Floats | None, entries: Entries, halves: list[Half]) -> Indices:
    """A given grid in its own order; of our own, the stretch where anything happens."""
    if given is not None:
        order = decreasing(given)[1]
        return np.arange(len(given)) if order is None else order
    first = max(int(entries.steps.min()) - 1, 0) if len(entries.steps) else 0
    return np.arange(first, max(len(half.kkt) for half in halves))


def _check_convergence(halves: list[Half], lambdas: Floats, tol: float, names: tuple[str, ...]) -> bool:
    """Whether every fit is certified. If not, one warning speaks for all the halves."""
    kkt, has_optimum = np.zeros(len(lambdas)), np.ones(len(lambdas), bool)
    for half in halves:
        reach = len(half.kkt)
        kkt[:reach] = np.maximum(kkt[:reach], half.kkt)
        has_optimum[:reach] &= half.has_optimum
    separating = [*dict.fromkeys(names[j] for j in sorted({j for half in halves for j in half.separating}))]
    warn_if_unconverged(lambdas, kkt, has_optimum, tol, " on a half-sample", separating)
    return bool((kkt <= tol).all() and has_optimum.all())


def _competitors(
    problem: MemoryProblem, penalty: Penalty, sources: tuple[str, ...]
) -> tuple[tuple[str, ...], Indices]:
    """The columns that can be picked, and each feature's place among them: −1 if it is always in or out."""
    means, variances = problem.sample.design.column_moments(problem.sample.weights)
    problem.sample.design.require_usable(means, variances)
    competes = (variances > 0) | ((means != 0) & (not problem.options.intercept))
    if penalty.factors is not None:
        competes &= (penalty.factors > 0) & np.isfinite(penalty.factors)
    if penalty.lower is not None and penalty.upper is not None:
        competes &= penalty.lower < penalty.upper
    if not competes.any():
        raise InputError(
            "There is nothing to select: every column is constant, unpenalized or removed.", kind="no columns"
        )
    places: dict[str, int] = {}
    owners = np.full(len(sources), -1)
    owners[competes] = [places.setdefault(sources[j], len(places)) for j in np.flatnonzero(competes).tolist()]
    return tuple(places), owners
