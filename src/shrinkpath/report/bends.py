"""Whether a linear model's residuals show that curves or pairs would clearly help."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkpath import intake
from shrinkpath.arrays import Floats, Matrix, is_sparse
from shrinkpath.model.fitted import Model, largest_first
from shrinkpath.notes import Columns, Note, Option
from shrinkpath.path.curves import Bases
from shrinkpath.path.evidence import Candidate, ResidualFit, residuals_and_curvatures, strongest
from shrinkpath.path.options import Options
from shrinkpath.path.pair_search import pairs_in_residuals
from shrinkpath.report.analysis import Analysis
from shrinkpath.runtime import working
from shrinkpath.tables import Encoding
from shrinkpath.tables.bases import LEVELS, Basis
from shrinkpath.tables.expansions import dense_columns, functions
from shrinkpath.tables.terms import Number

_MOST_ROWS, _MOST_CELLS = 20_000, 4_000_000  # of the sample that is examined
_MOST_COLUMNS, _MOST_FEATURES = 20, 200  # the model's largest, and then any others
_SEGMENTS, _MOST_NAMED = 8, 3
_CLEAR_EVIDENCE = 25.0  # twice a log Bayes factor, which noise all but never reaches
_LEAST_GAIN = 0.005  # in evidence for each row, which is about the share of the error that would go


def advice(analysis: Analysis) -> Note | None:
    """None for a model that was offered curves or pairs, or without its training rows."""
    model, options = analysis.model, analysis.winner.path.options
    if options.expands or analysis.train is None or (encoding := model.schema.encoding) is None:
        return None
    arguments = analysis.arguments("train")
    if intake.is_genotypes(X := arguments.pop("X")):
        return None
    n_cells = (model.schema.n_rows or _MOST_ROWS) * encoding.n_features
    with working("Checking the residuals", n_cells, options.n_jobs):
        return _advice(model, options, encoding, X, arguments)


def _advice(
    model: Model, options: Options, encoding: Encoding, X: Any, arguments: dict[str, Any]
) -> Note | None:
    rows = model.schema.read_for_scoring(
        X, np.arange(encoding.n_features), **dict.fromkeys(("y", "offset", "exposure", "strata")) | arguments
    )
    if (step := 1 + (rows.n - 1) // max(1, min(_MOST_ROWS, _MOST_CELLS // encoding.n_features))) > 1:
        rows = replace(rows, X=rows.X[::step], data=rows.data.take(np.arange(0, rows.n, step)))
    linear, weights = rows.X.tocsc() if is_sparse(rows.X) else np.asarray(rows.X), rows.weights
    likelihood = model.family.bind(rows.response.values, weights)
    residuals, curvatures = residuals_and_curvatures(likelihood, model.link(rows))
    if not (curvatures.any() and residuals.any()):
        return None
    used = largest_first(model)
    columns = list(dict.fromkeys([*encoding.columns_for(used), *encoding.columns]))[:_MOST_COLUMNS]
    fit = ResidualFit(residuals, curvatures)
    main_features = np.union1d(used[:_MOST_FEATURES], [encoding.starts[each] for each in columns])
    fit.add_main_effects(partial(dense_columns, linear), main_features)
    bases = _offered_bases(columns, options, encoding, linear, weights)
    curves = [
        Candidate(
            (basis,), [fit.normalized(functions(basis.coarser(_SEGMENTS), linear, encoding.starts))], fit
        )
        for basis in bases
        if basis.kind != LEVELS and basis.width > 1
    ]
    least = max(_CLEAR_EVIDENCE, _LEAST_GAIN * rows.n)
    bent = [each.bases[0].name for each, evidence in strongest(curves, fit, 0) if evidence > least]
    pair, evidence = next(pairs_in_residuals(fit, bases, linear, encoding.starts, 1), (None, 0.0))
    signs, remedies = [], []
    if bent:
        signs.append(Note("bend with ", Columns(bent[:_MOST_NAMED])))
        remedies.append(Option("curves", True))
    if pair is not None and evidence > least:
        signs.append(Note("show an interaction of ", Columns([basis.name for basis in pair.bases])))
        remedies.append(Option("interactions", 10))
    if not signs:
        return None
    seen, remedy = (Note(each[0], *(Note(" and ", last) for last in each[1:])) for each in (signs, remedies))
    return Note("The residuals ", seen, ". Try ", remedy, ".", kind="curves would help")


def _offered_bases(
    columns: list[str], options: Options, encoding: Encoding, linear: Matrix, weights: Floats
) -> list[Basis]:
    """Only these columns are given curves, since a wide table may have more than their limit."""
    pairable = set(Bases.of_rows(options, encoding, linear, weights).pairable)
    columns = [column for column in columns if column in pairable]
    numbers = tuple(column for column in columns if isinstance(encoding.by_column[column], Number))
    offered = Bases.of_rows(replace(options, curves=numbers), encoding, linear, weights)
    return [basis for column in columns for basis in offered.of(column)]
