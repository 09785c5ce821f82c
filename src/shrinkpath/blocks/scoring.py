"""Scoring a fitted model on a table in files."""

from functools import partial
from operator import add

import numpy as np

from shrinkpath import tables
from shrinkpath.arrays import Floats
from shrinkpath.blocks.files import Files
from shrinkpath.blocks.rows import raw_weights, rows_per_block
from shrinkpath.blocks.running import over_blocks
from shrinkpath.blocks.source import Block
from shrinkpath.errors import DataWarning, InputError, warn
from shrinkpath.model import Model
from shrinkpath.model.metrics import Metric, RowMean
from shrinkpath.runtime import working


def require_rowwise(metric: Metric) -> RowMean:
    if not isinstance(metric, RowMean):
        raise InputError(
            f"metric {metric.name!r} is not supported on data in blocks, since it compares rows with one "
            "another. Use 'deviance', or load the data."
        )
    return metric


def score(model: Model, table: Files, metric: Metric, weights: str | None = None) -> float:
    """What `model.evaluate` would give on the whole table, in one pass.

    `metric` comes from `shrinkpath.model.metrics.resolve_metric(name, model.family)`, and `weights` may name
    a column. The target, offset and exposure are the columns that the model was fitted with.
    """
    metric = require_rowwise(metric)
    if "y" not in model.schema.column_roles:
        raise InputError("To be scored on files, a model must have been fitted with y naming a column.")
    on_block = partial(_totals, model, metric, weights)
    job = over_blocks(lambda _: on_block, add, rows_per_block(model.schema.n_features))
    with working("Scoring", np.inf):
        totals = job.run(table.parts())
    if totals is None or totals[1] == 0:
        raise InputError("There are no rows to score. Give at least one with a target and a positive weight.")
    total, weight, n_missing, n_rows = totals
    if n_missing:
        warn(tables.dropped_rows_note(int(n_rows - n_missing), int(n_rows)), DataWarning)
    return float(metric.finish(total / weight))


def _totals(model: Model, metric: RowMean, weights: str | None, block: Block) -> Floats:
    """The weighted sum of scores, the weight, the number of rows with no target, and the number of rows."""
    schema = model.schema
    missing = tables.missing_rows(tables.take_columns(block.X, {"y": schema.column_roles["y"]})[1]["y"])
    total = weight = 0.0
    if not missing.all():
        rows = schema.read(block.X.filter(~missing), y=None, weights=weights, offset=None, exposure=None)
        values, eta = schema.target_values(rows), model.link(rows)[None]
        row_weights = raw_weights(rows.arguments["weights"], rows.n)
        total, weight = metric.total(model.family, values, row_weights, eta).item(), row_weights.sum()
    return np.array([total, weight, missing.sum(), len(missing)])
