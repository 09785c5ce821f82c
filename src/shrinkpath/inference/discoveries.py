"""`knockoffs`: the columns that beat their knockoffs in most draws."""

from typing import Any, Unpack

import numpy as np

from shrinkpath import intake
from shrinkpath.arrays import Floats, Mask
from shrinkpath.checks import number, whole_number
from shrinkpath.display import counted
from shrinkpath.errors import DataWarning, InputError, InputTypeError, warn
from shrinkpath.inference.contests import Outcome, make_contest
from shrinkpath.inference.hypotheses import Hypotheses
from shrinkpath.inference.knockoffs_result import ROUNDING, Knockoffs, fewest_discoveries
from shrinkpath.inference.setting import candidate_factors, checked_options, options_besides, prepared
from shrinkpath.notes import Either, Note, Option
from shrinkpath.path.keywords import DataKeywords
from shrinkpath.path.options import takes_options
from shrinkpath.path.problem import MemoryProblem
from shrinkpath.path.trace import warn_if_unconverged
from shrinkpath.runtime import advance, expect, parallel_map, working

MOST_FEATURES, MOST_CELLS, MOST_DRAWS = 5000, 10**8, 10_000  # the time grows with the cube of the features
_LEAST_ROWS = 10
_REFUSED = options_besides()
_EFFECTS = Either("sp.effects", "shrinkpath effects")


@takes_options(without=_REFUSED)
def knockoffs(
    X: Any, y: Any, fdr: float = 0.1, *, draws: int = 50, seed: int = 0, **options: Unpack[DataKeywords]
) -> Knockoffs:
    """Select columns so that, on average, at most a share `fdr` of them have no effect given the others.

    Each column competes in a lasso with a knockoff: a copy that is as correlated with the other columns, but
    says nothing more of y. Near-copies, and the levels of a categorical column, are tested as one set.
    At least 1 / `fdr` discoveries are needed for there to be any. For fewer, use `effects`.

    Parameters
    ----------
    fdr
        The false-discovery rate.
    draws
        How many sets of knockoffs vote. With one, the rate is proved, but the selection depends on the seed.
        With many it hardly does: the rate is then met in simulations, and twice the rate is proved.
    seed
        Decides the knockoffs.
    **options
        Those of `fit_path` that describe the data. `unpenalized` columns are adjusted for, and not tested.

    Examples
    --------
    >>> data = sp.datasets.diabetes()
    >>> selected = sp.knockoffs(data.X_train, data.y_train, fdr=0.3).selected
    """
    fdr = number(fdr, "fdr", 1e-6, 0.5, "above 0 and at most 0.5")
    draws, seed = whole_number(draws, "draws", 1, MOST_DRAWS), whole_number(seed, "seed", 0)
    given = dict(options)
    if given.pop("groups", None) is not None:
        needs = " cannot be used with knockoffs, which need independent rows. For clustered rows, use "
        raise InputTypeError(Option("groups"), needs, _EFFECTS, ".", kind="conflicting options")
    checked = checked_options(given, "knockoffs", _REFUSED)
    problem = prepared(X, y, checked, "knockoffs")
    _require_size(problem)
    with working("Drawing knockoffs", problem.n_cells, checked.n_jobs):
        factors = candidate_factors(problem)
        hypotheses = Hypotheses.of(problem, factors)
        contest = make_contest(problem, hypotheses)
        expect(draws)

        def draw(rng: np.random.Generator) -> Outcome:
            outcome = contest.draw(rng)
            advance()
            return outcome

        statistics, traces = zip(*parallel_map(draw, np.random.default_rng(seed).spawn(draws)))
    lambdas, kkt, has_optimum = (
        np.concatenate([getattr(trace, name) for trace in traces])
        for name in ("lambdas", "kkt", "has_optimum")
    )
    warn_if_unconverged(lambdas, kkt, has_optimum, checked.tol, " with knockoffs")

    evidence = np.mean([e_values(one, fdr) for one in statistics], axis=0)
    is_selected, needed = selection(evidence, fdr)
    cautions = () if is_selected.any() else (_too_few(len(evidence), fdr),)
    sources = intake.names_and_sources(problem.encoding, problem.n_features)[1]
    return Knockoffs(
        sets=hypotheses.sets,
        is_selected=is_selected,
        e_value=evidence,
        needed=needed,
        statistics=np.array(statistics),
        fdr=fdr,
        method=contest.method,
        assumptions=contest.assumptions,
        is_proved=contest.is_proved,
        unpenalized=tuple(dict.fromkeys(sources[j] for j in np.flatnonzero(factors == 0))),
        classes=problem.labels if checked.family.task == "binary" else None,
        cautions=cautions,
        notes=problem.notes,
    )


def e_values(statistics: Floats, fdr: float) -> Floats:
    """One draw's evidence, as in Ren and Barber (2024). Of m sets, the nulls expect at most m between them.

    The threshold on |W| rises until the knockoff filter would stop, or no knockoff is left above it. The sets
    that win above it then each get m, divided by one more than the knockoffs that do.
    """
    sizes = np.unique(np.abs(statistics[statistics != 0]))
    wins, losses = (len(side) - np.sort(side).searchsorted(sizes) for side in (statistics, -statistics))
    stops = np.flatnonzero((1 + losses <= fdr * ROUNDING * wins) | (losses == 0))
    if not len(stops):
        return np.zeros(len(statistics))
    return np.asarray(len(statistics) * (statistics >= sizes[stops[0]]) / (1 + losses[stops[0]]))


def selection(evidence: Floats, fdr: float) -> tuple[Mask, float]:
    """The sets that mean e-values select, and the e-value that this took.

    R sets are selected if each has half the e-value that one draw would give to R discoveries: a majority vote.
    That is the e-BH procedure at twice the rate. At the rate itself it demands nearly every draw's vote, and
    finds almost nothing where one draw finds most. As with one draw, R must be at least 1 / fdr.
    """
    counts = np.arange(1, len(evidence) + 1)
    needed = len(evidence) / (2 * fdr * np.maximum(counts, fewest_discoveries(fdr)))
    passes = (np.sort(evidence)[::-1] * ROUNDING >= needed) & (counts >= fewest_discoveries(fdr))
    if not passes.any():
        return np.zeros(len(evidence), bool), float(needed[0])
    return evidence * ROUNDING >= (least := float(needed[passes][-1])), least


def _too_few(n_sets: int, fdr: float) -> Note:
    is_impossible = n_sets < fewest_discoveries(fdr)
    note = Note(
        f"At a rate of {fdr:g}, knockoffs select at least {fewest_discoveries(fdr):,} columns or none, and ",
        f"there are only {n_sets:,} to test." if is_impossible else "fewer than that stood out.",
        " That does not show that none matters. To judge a few columns, use ",
        _EFFECTS,
        ", or raise ",
        Option("fdr"),
        ".",
        kind="too few discoveries",
    )
    if is_impossible:
        warn(note, DataWarning)
    return note


def _require_size(problem: MemoryProblem) -> None:
    if problem.n_features > MOST_FEATURES or problem.n_rows * problem.n_features > MOST_CELLS:
        raise InputError(
            f"Knockoffs take at most {MOST_FEATURES:,} features and {MOST_CELLS:,} cells, but there are "
            f"{problem.n_features:,} features in {problem.n_rows:,} rows. Use stability selection, or ",
            _EFFECTS,
            ".",
            kind="too large",
        )
    if (n_rows := int(np.count_nonzero(problem.sample.weights))) < _LEAST_ROWS:
        has = f"Knockoffs need at least {_LEAST_ROWS} rows, and the data has {counted(n_rows, 'row')}."
        raise InputError(has, kind="too few rows")
