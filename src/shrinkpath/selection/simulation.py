"""`selection_study`: the same penalties fitted to many simulated data sets."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, Unpack

import numpy as np

from shrinkpath import intake
from shrinkpath.blocks.running import spread
from shrinkpath.checks import whole_number
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.model.method import Method
from shrinkpath.notes import Option
from shrinkpath.path.keywords import PathKeywords
from shrinkpath.path.options import Options, takes_options
from shrinkpath.path.problem import MemoryProblem, prepare_in_memory, require_in_memory
from shrinkpath.path.trace import decreasing, warn_if_unconverged
from shrinkpath.runtime import advance, expect, working
from shrinkpath.selection.near_copies import Search
from shrinkpath.selection.study import SelectionStudy
from shrinkpath.selection.study_fits import DataSet, Fits, fit_chunk

MOST_SLOPES = 2**29  # 4 GB
_CHUNK_CELLS, _CHUNK_REPEATS = 2**18, 100  # enough data sets to be fitted together, and few enough to hold
_MOST_LEADS = 1000  # with more columns, a search of all pairs for stand-ins could outlast the fits


@takes_options()
def selection_study(
    generate: Callable[[np.random.Generator], DataSet],
    *,
    repeats: int = 200,
    seed: int = 0,
    **options: Unpack[PathKeywords],
) -> SelectionStudy:
    """Fit `repeats` data sets at the same penalties, to see which columns are selected and how often.

    Only the slopes are kept. The first data set gives the stand-ins, and the grid unless `lambdas` does.
    A curve or a named pair is one term, with the standard deviation of its effect in place of a slope.

    Parameters
    ----------
    generate
        A function of a random generator that returns X and y.
    repeats
        How many data sets to draw.
    seed
        Starts the one `numpy.random.default_rng`, on which `generate` is called in order.

    Examples
    --------
    >>> study = sp.selection_study(sp.datasets.correlated_pair, repeats=20, lambdas=[0.1, 0.2])
    >>> study.frequency.shape
    (10, 2)
    """
    if not callable(generate):
        raise InputTypeError(
            Option("generate"),
            " must be a function that takes a random generator and returns X and y.",
            kind="wrong type",
        )
    repeats, checked = whole_number(repeats, "repeats", 1), Options.checked(options)
    data_sets = _drawn(generate, np.random.default_rng(whole_number(seed, "seed", 0)), repeats)
    first = next(data_sets)
    require_in_memory(first[0], "selection_study")
    problem = prepare_in_memory(*first, checked)
    design = problem.linear_design
    features, sources = intake.names_and_sources(
        problem.encoding and problem.encoding.linear, design.n_columns
    )
    lines = dict(zip(features, sources)) if problem.encoding is None else dict(problem.encoding.lines)

    with working("Simulating", problem.n_cells, checked.n_jobs):
        given = problem.fit(checked).trace(None)[0].lambdas if checked.lambdas is None else checked.lambdas
        lambdas, order = decreasing(given)
        assert lambdas is not None
        slopes = _Slopes(problem, lines, repeats, len(given))
        kkt, has_optimum = np.empty((repeats, len(given))), np.empty((repeats, len(given)), bool)
        shown, done = slice(None) if order is None else order, 0
        size = min(max(_CHUNK_CELLS // max(problem.n_cells, 1), 1), _CHUNK_REPEATS)
        chunks = _chunked(chain([first], data_sets), size)
        expect(repeats)
        results = spread(partial(fit_chunk, checked, lambdas), chunks, problem.n_cells)
        for fits in chain.from_iterable(results):
            rows = slice(done, done := done + len(fits.kkt))
            slopes.store(rows, fits._replace(coefs=fits.coefs[..., shown]))
            kkt[rows], has_optimum[rows] = fits.kkt[:, shown], fits.has_optimum[:, shown]
            advance(len(fits.kkt))
        leads = slopes.most_selected(_MOST_LEADS, len(features)) if len(features) > _MOST_LEADS else None
        sets = Search(design, problem.sample.weights).sets(features, sources, leads)

    converged = (kkt <= checked.tol) & has_optimum
    if not converged.all():
        where = f" in {(~converged).any(axis=1).sum():,} of {repeats:,} repetitions"
        # One warning is enough: where there is no optimum, that is the one to act on.
        worst = kkt.max(axis=0) if has_optimum.all() else np.zeros(len(given))
        warn_if_unconverged(given, worst, np.asarray(has_optimum.all(axis=0)), checked.tol, where)
    return SelectionStudy(
        lambdas=given,
        coefs=slopes.values if checked.family.multi_output else slopes.values[:, 0],
        converged=converged,
        feature_names=tuple(slopes.sources),
        sources=tuple(slopes.sources.values()),
        l1_ratio=checked.l1_ratio,
        penalty=_by_line(problem),
        stand_ins=sets,
    )


def _by_line(problem: MemoryProblem) -> Method:
    """The method, with any groups on the study's own rows. A curve or pair goes with its last feature."""
    method, encoding = problem.method, problem.encoding
    if method.groups is None or encoding is None:
        return method
    lasts = np.bincount(encoding.line_places).cumsum() - 1
    return replace(method, groups=replace(method.groups, codes=method.groups.codes[lasts]))


def _drawn(generate: Callable[[Any], Any], rng: np.random.Generator, repeats: int) -> Iterator[DataSet]:
    for _ in range(repeats):
        drawn = generate(rng)
        if not isinstance(drawn, tuple | list) or len(drawn) != 2:
            raise InputTypeError(Option("generate"), " must return two things, X and y.", kind="wrong type")
        # A generator may fill the same arrays each time, and these are fitted only after later calls.
        yield deepcopy(drawn[0]), deepcopy(drawn[1])


def _chunked(data_sets: Iterator[DataSet], size: int) -> Iterator[list[DataSet]]:
    while chunk := list(islice(data_sets, size)):
        yield chunk


class _Slopes:
    """All the repetitions' slopes. Frames are matched by name, since a rare level may turn up late."""

    def __init__(self, first: MemoryProblem, sources: dict[str, str], repeats: int, n_lambdas: int) -> None:
        self.first, self.sources = first, sources
        shape = repeats, first.sample.response.n_outputs, len(sources), n_lambdas
        if (count := np.prod(shape, dtype=float)) > MOST_SLOPES:
            raise InputError(
                f"The study would keep {count:,.0f} slopes, and the limit is {MOST_SLOPES:,}. Use fewer ",
                Option("repeats"),
                " or fewer ",
                Option("lambdas"),
                ".",
                kind="too large",
            )
        self.values = np.zeros(shape)

    def most_selected(self, count: int, among: int) -> list[int]:
        """Of so many first features."""
        times = self.values.any(axis=(1, 3)).sum(axis=0)[:among]
        return [j for j in np.argsort(-times, kind="stable")[:count].tolist() if times[j]]

    def store(self, rows: slice, fits: Fits) -> None:
        first, where = self.first, f"Repetition {rows.start} (counting from 0)"
        has_classes = first.sample.family.task == "multiclass"
        if fits.coefs.shape[1] != self.values.shape[1] or (has_classes and fits.labels != first.labels):
            raise InputError(
                f"{where} has other classes or responses than the first. Generate all of them.",
                kind="data sets differ",
            )
        if fits.lines is not None and first.encoding is not None:
            self.sources |= fits.lines
            if added := len(self.sources) - self.values.shape[2]:
                self.values = np.pad(self.values, [(0, 0), (0, 0), (0, added), (0, 0)])
            places = {name: j for j, name in enumerate(self.sources)}
            self.values[rows, :, [places[name] for name in fits.lines]] = fits.coefs
        elif fits.lines is first.encoding is None and fits.coefs.shape[2] == first.n_features:
            self.values[rows] = fits.coefs
        else:
            raise InputError(
                f"{where} has other columns than the first. Generate the same ones each time.",
                kind="data sets differ",
            )
