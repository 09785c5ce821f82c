"""The one door for users' objects.

X, y and every per-row and per-column argument come through here, for fitting, scoring and predicting alike.
Only this package knows pandas, Arrow, masks, labels, units of time and rows that have no target.

    frames, pandas_frames, matrices   X in each container
    genotypes, sample_ids             a PLINK file as X, and the table that goes with its samples
    columns, values                   a per-row argument as NumPy columns, and those as numbers, times or labels
    classes, targets                  y as its family takes it
    lining_up, data                   all of them lined up, without the rows that have no target
    encoding, per_column, groups      X as features, and the options that name its columns
    genotype_features                 the same for genotypes
    predicting                        the same for a model that is already fitted
    unencoded                         the little that the estimators need beside scikit-learn's own rules
"""

from shrinkpath.intake.classes import class_codes, classes_of, target_classes
from shrinkpath.intake.data import Data, Outcome, dropped_rows_note, unit_note
from shrinkpath.intake.encoding import (
    categorical_columns,
    encoding_from,
    features,
    learn_features,
    summarize,
    training_table,
    warn_of_changes,
)
from shrinkpath.intake.frames import column_names, is_frame, require_same_order, take_rows, to_polars
from shrinkpath.intake.groups import ColumnGroups, column_groups
from shrinkpath.intake.lining_up import line_up, named_columns
from shrinkpath.intake.matrices import checked_names, is_genotypes, named_part, real_matrix
from shrinkpath.intake.per_column import PerColumn, listed, names_and_sources, positions
from shrinkpath.intake.predicting import NewRows, new_rows, survival_times
from shrinkpath.intake.targets import are_proportions
from shrinkpath.intake.unencoded import by_position, require_plain
from shrinkpath.intake.values import labels_of, times_of

__all__ = [
    "ColumnGroups",
    "Data",
    "NewRows",
    "Outcome",
    "PerColumn",
    "are_proportions",
    "by_position",
    "categorical_columns",
    "checked_names",
    "class_codes",
    "classes_of",
    "column_groups",
    "column_names",
    "dropped_rows_note",
    "encoding_from",
    "features",
    "is_frame",
    "is_genotypes",
    "labels_of",
    "learn_features",
    "line_up",
    "listed",
    "named_columns",
    "named_part",
    "names_and_sources",
    "new_rows",
    "positions",
    "real_matrix",
    "require_plain",
    "require_same_order",
    "summarize",
    "survival_times",
    "take_rows",
    "target_classes",
    "times_of",
    "to_polars",
    "training_table",
    "unit_note",
    "warn_of_changes",
]
