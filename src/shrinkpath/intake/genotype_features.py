"""From genotypes to the features that are fitted, or that a fitted model needs."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from shrinkpath.arrays import Floats, Indices, Matrix, as_dense, as_weights
from shrinkpath.display import counted
from shrinkpath.errors import DataWarning, InputError, InputTypeError, warn
from shrinkpath.intake.encoding import ColumnOptions, features, learn_features
from shrinkpath.intake.genotypes import Genotypes
from shrinkpath.notes import Columns, Either, Note, Option
from shrinkpath.packed import DOSAGES, MISSING, PackedMatrix
from shrinkpath.packed.sums import code_weights
from shrinkpath.runtime import working
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.names import require_distinct
from shrinkpath.tables.variants import GenotypeEncoding, Matches, match

_MOST_LACKING = 0.5  # of a model's variants. With more gone, the file is hardly the kind that it was made for


def learn(X: Genotypes, options: ColumnOptions, weights: Any) -> tuple[PackedMatrix, GenotypeEncoding]:
    """A missing call gets the mean of the calls in these rows, by their weights."""
    if getattr(options, "expands", False):
        remedy = " Add any that you need to the covariates."
        raise InputError(
            Option("curves"),
            " and ",
            Option("interactions"),
            " do not apply to genotypes.",
            remedy,
            kind="not supported",
        )
    if options.names is not None:
        raise InputError(
            Option("names"), " is for an array, and variants have their own.", kind="conflicting options"
        )
    table, variants, matrix = X.covariates, X.variants, X.packed()
    covariates, notes = None, []
    if table is not None and table.width:
        require_distinct([*variants["name"], *table.columns])
        coding = copy(options)
        vars(coding).update(unpenalized=table.columns, penalty_factor=None)
        values, covariates = learn_features(table, coding, weights)
        assert covariates is not None
        matrix = replace(matrix, covariates=_dense(values))
        notes = [
            Note("The covariates are not penalized: ", Columns(covariates.columns), ".", kind="coding"),
            *covariates.notes,
        ]
    elif options.categorical is not None or options.reference is not None:
        raise InputError(
            Option("categorical"),
            " and ",
            Option("reference"),
            " apply to covariates, and there are none.",
            kind="conflicting options",
        )
    with working("Reading genotypes", len(X) * variants.height, getattr(options, "n_jobs", None)):
        shares = code_weights(matrix, as_weights(weights, len(X)))
    missing, called = shares[:, MISSING], np.delete(shares, MISSING, axis=1)
    totals = called.sum(axis=1)
    means = np.minimum(called @ np.delete(DOSAGES, MISSING) / np.where(totals > 0, totals, 1), 2)
    matrix.levels[:, MISSING] = means
    coded = "Each variant counts the copies of its first allele in the .bim."
    if missing.any():
        coded += f" Missing calls, {100 * missing.mean():.2g}% of all, count as the variant's mean."
    notes.insert(0, Note(coded, kind="coding"))
    return matrix, GenotypeEncoding.of(variants.with_columns(mean=pl.Series(means)), covariates, notes)


def encode(X: Genotypes, encoding: Encoding, used: Indices | None, is_new: bool) -> PackedMatrix:
    """The model's features, wherever this file has them and whichever allele it counts. See `Encoding.transform`."""
    if not isinstance(encoding, GenotypeEncoding):
        raise InputTypeError(
            "The model was not fitted on a .bed, so it does not know which alleles it counts.",
            Either(" Pass X.dosages(), with its gaps filled."),
            kind="wrong type",
        )
    n_variants = encoding.variants.height
    needed = np.arange(n_variants) if used is None else used[used < n_variants]
    wanted = encoding.variants[needed]
    found = match(wanted, X.variants)
    _report_lacking(wanted["name"], found, X.file.path.name)
    # Any other variant reads some line of the file, and has its mean for every code.
    lines, levels = np.zeros(n_variants, np.intp), encoding.means[:, None].repeat(4, axis=1)
    is_found = found.places >= 0
    lines[needed[is_found]] = X.columns[found.places[is_found]]
    levels[needed[is_found]] = np.where(found.is_swapped[is_found, None], 2 - DOSAGES, DOSAGES)
    levels[:, MISSING] = encoding.means
    return PackedMatrix(X.file.codes, X.rows, lines, levels, _covariates(X, encoding, used, is_new))


def _covariates(X: Genotypes, encoding: GenotypeEncoding, used: Indices | None, is_new: bool) -> Floats:
    if encoding.covariates is None:
        return np.empty((len(X), 0))
    used = encoding.covariates_among(used)
    if not (needed := encoding.covariates.columns_for(used)):
        return np.zeros((len(X), len(encoding.unpenalized)))
    if X.covariates is None:
        raise InputError(
            "The model needs the covariates ",
            Columns(needed),
            ". Give them to open_bed.",
            kind="missing argument",
        )
    return _dense(features(X.covariates, encoding.covariates, used, is_new=is_new))


def _dense(values: Matrix) -> Floats:
    return np.asarray(as_dense(values), float)


def _report_lacking(names: pl.Series, found: Matches, file: str) -> None:
    is_lacking = found.places < 0
    if not is_lacking.any():
        return
    parts = [
        Note(
            f"{file} lacks {is_lacking.sum():,} of the {counted(len(names), 'variant')} that the model uses."
        )
    ]
    for label, chosen in (
        ("Not listed", is_lacking & ~found.has_other_alleles),
        ("Listed with other alleles, as on the other strand", found.has_other_alleles),
    ):
        if chosen.any():
            parts.append(Note(f" {label}: ", Columns(names.filter(chosen)), "."))
    if is_lacking.mean() > _MOST_LACKING:
        remedy = " Give it the IDs and strand of the training file, or fit on the variants that both have."
        raise InputError(*parts, remedy, kind="missing variants")
    warn(Note(*parts, " They count as their training means.", kind="missing variants"), DataWarning)
