"""The data checks that need more than the fit saw: columns that were left out, and tables read in blocks."""

from argparse import Namespace
from contextlib import suppress

import numpy as np
import polars as pl

from shrinkpath import intake
from shrinkpath.arrays import Floats, Indices, as_dense
from shrinkpath.data_checks import DataChecks, date_order
from shrinkpath.data_checks.excerpt import MAX_ROWS
from shrinkpath.errors import InputError
from shrinkpath.model import Model
from shrinkpath.model.fitted import by_column
from shrinkpath.notes import Note, Row
from shrinkpath.tables.reading.text import parse_text


def splits_at_random(args: Namespace, has_given_folds: bool) -> bool:
    draws_folds = args.fold_column is None and not has_given_folds
    return args.order_by is None and (draws_folds or args.test_fraction is not None)


def order_of_dates(frame: pl.DataFrame, left_out: list[str]) -> list[Note]:
    """A date column shows the order of the rows even if it is `left_out`, and so was read as text."""
    some = frame.gather_every(1 + frame.height // MAX_ROWS)
    for column in some:
        dates = column
        if column.name in left_out and column.dtype == pl.String:
            with suppress(InputError):  # a column that is left out may hold anything
                dates = parse_text(column).values
        if dates.dtype not in (pl.Date, pl.Datetime):
            continue
        if notes := date_order(column.name, dates.to_physical().cast(pl.Float64).to_numpy()):
            return notes
    return []


def of_sample(model: Model, sample: pl.DataFrame, args: Namespace) -> list[Note]:
    """The checks on a sample of the training rows, whose places in the files are not known."""
    model = by_column(model)
    rows = intake.new_rows(sample, model.schema, y=None, weights=args.weights, offset=None, exposure=None)

    def features(some: slice | Indices, columns: slice | Indices) -> Floats:
        tile = rows.X[:, columns][some]
        return np.asarray(as_dense(tile))

    found = DataChecks.of(
        features,
        rows.response.values,
        rows.weights,
        model.schema,
        slopes=model.coef,
        is_random_split=splits_at_random(args, has_given_folds=False),
    )
    return [
        Note(*("a sampled row" if isinstance(part, Row) else part for part in note.parts), kind=note.kind)
        for note in found.notes
    ]
