"""The fits of a selection study, a chunk of data sets at a time."""

from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Mask
from shrinkpath.engine.design import Moments
from shrinkpath.engine.loss import MomentLoss
from shrinkpath.engine.stack import can_stack, solve_stack
from shrinkpath.errors import InputError
from shrinkpath.path.options import PER_ROW, Options
from shrinkpath.path.problem import prepare_in_memory

DataSet = tuple[Any, Any]


class Fits(NamedTuple):
    """The paths of m data sets in a row that have the same features."""

    coefs: Floats  # (m, K, p, L), where a curve or pair has one row, of its size
    kkt: Floats  # (m, L)
    has_optimum: Mask  # (m, L)
    labels: tuple[Any, ...] | None
    lines: dict[str, str] | None  # the name and source of each row, for a frame or an array with names


def fit_chunk(options: Options, lambdas: Floats, data_sets: list[DataSet]) -> list[Fits]:
    """The paths of some data sets, in order, at strictly decreasing penalties."""
    if stacked := _fit_together(options, lambdas, data_sets):
        return [stacked]
    fits = []
    for X, y in data_sets:
        problem = prepare_in_memory(X, y, options)
        fit = problem.fit(options, problem.loss(len(lambdas)))
        (trace,) = fit.trace(lambdas, [options.relax])
        coefs, encoding = trace.coefficients.dense(), problem.encoding
        if encoding is not None and encoding.expansions:
            sizes = [each.size(coefs[:, span])[:, None] for each, span in encoding.spans]
            coefs = np.concatenate([coefs[:, : encoding.n_linear], *sizes], axis=1)
        arrays = coefs[None], trace.kkt[None], trace.has_optimum[None]
        fits.append(Fits(*arrays, problem.labels, None if encoding is None else encoding.lines))
    return fits


def _fit_together(options: Options, lambdas: Floats, data_sets: list[DataSet]) -> Fits | None:
    """Small Gaussian data sets in plain arrays of one shape, as the parts of one table."""
    has_row_options = any(getattr(options, name) is not None for name in PER_ROW)
    if options.family.name != "gaussian" or options.relax < 1 or has_row_options or not _are_alike(data_sets):
        return None
    X, y = data_sets[0]
    first = prepare_in_memory(X, y, options)
    penalty, encoding = first.penalty(options), first.encoding
    is_plain = encoding is None or (encoding.is_identity and not encoding.left_out)
    if options.learns_penalty or not (is_plain and can_stack(X.shape[1], 1, penalty)):
        return None
    try:
        all_X, all_y = map(np.concatenate, zip(*data_sets))
        sample = prepare_in_memory(all_X, all_y, options).sample
        parts = sample.moments(np.arange(len(data_sets)).repeat(len(X)), len(data_sets))
    except InputError:
        return None  # fitted one by one, the faulty data set is described in its own terms
    loss = MomentLoss(Moments.stacked(parts), options.family, 1, options.intercept)
    slopes, _, kkt = solve_stack(loss, penalty, lambdas, options.tol, options.max_iter)
    lines = None if encoding is None else encoding.lines
    return Fits(slopes.swapaxes(1, 2)[:, None], kkt, np.ones(kkt.shape, bool), None, lines)


def _are_alike(data_sets: list[DataSet]) -> bool:
    are_arrays = all(type(X) is type(y) is np.ndarray for X, y in data_sets)
    return are_arrays and len({(X.shape, y.shape) for X, y in data_sets}) == 1
