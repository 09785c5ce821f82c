"""`shrinkpath predict`: a saved model applied to a table, one batch of rows at a time."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from shrinkpath import tables
from shrinkpath.cli import genotypes, outputs
from shrinkpath.cli.arguments import UsageError, given
from shrinkpath.cli.messages import say
from shrinkpath.cli.reading import as_list, named, naming_flags, one_or_list, reading_options, table_name
from shrinkpath.cli.voice import counting_rows, worded
from shrinkpath.intake import take_rows
from shrinkpath.intake.genotypes import open_bed
from shrinkpath.model import Model, load
from shrinkpath.notes import Columns, merged
from shrinkpath.tables.plink import is_bed
from shrinkpath.tables.variants import GenotypeEncoding

_NOT_CSV = (".parquet", ".pq", ".xlsx", ".xls", ".ods", ".json", ".gz", ".tsv", ".rds", ".rdata")
_CELLS_AT_ONCE = 8_000_000  # of features and results, which can be far wider than the file

# The frames to write, and a function that gives the notes once all of those have been read.
Results: TypeAlias = tuple[Iterable[pl.DataFrame], Callable[[], Iterable[str]]]


def run(args: Namespace) -> None:
    model_file = args.model / "model.json" if args.model.is_dir() else args.model
    if args.out is not None:
        outputs.require_writable([args.out], [model_file, *genotypes.inputs(args)])
        if args.out.suffix.lower() in _NOT_CSV:
            raise UsageError(f"predict writes CSV, not {args.out.suffix}. End --out in .csv.")
    if args.plot is not None:
        if args.interval is None or args.plot.suffix.lower() != ".png":
            raise UsageError(
                "--plot draws prediction intervals. Give --interval, and a file that ends in .png."
            )
        outputs.require_writable([args.plot], [model_file, *genotypes.inputs(args)])
    model = load(model_file)
    predictor = _Predictor(model, args)
    reading = reading_options(args) | {"conventions": model.schema.reading or {}}
    with naming_flags(args, table_name(args)):
        results, notes = (_from_genotypes if is_bed(args.data) else _from_table)(predictor, args, reading)
        if args.out is None:
            tables.write_csv(results, sys.stdout.buffer)
        else:
            with outputs.writing([args.out]) as (draft,):
                tables.write_csv(results, draft)
    if args.plot is not None:
        with outputs.writing([args.plot]) as (draft,):
            outputs.write_plot(predictor.plot, draft)
    for note in merged(notes()):
        say(worded(note, args))
    if args.kind == "link" and model.family.task == "binary" and model.classes:
        say(f"the link is the {model.family.link_name} of the positive class, {str(model.classes[1])!r}.")
    if args.out is not None:
        say(f"wrote predictions for {predictor.n_rows:,} rows to {args.out}.")


def _from_table(predictor: "_Predictor", args: Namespace, reading: dict[str, Any]) -> Results:
    genotypes.check_flags(args)
    batches = tables.read_batches(args.data, **predictor.reading(), **reading)
    return predictor.results(batches), lambda: batches.notes


def _from_genotypes(predictor: "_Predictor", args: Namespace, reading: dict[str, Any]) -> Results:
    """A row for each sample, in the order of the .fam, with its IDs."""
    model, wanted = predictor.model, predictor.reading()
    if not isinstance(encoding := model.schema.encoding, GenotypeEncoding):
        raise UsageError("The model was not fitted on a .bed, so it knows no alleles. Give it a table.")
    variants = set(encoding.variants["name"])
    needed = [name for name in wanted["columns"] if name not in variants]
    notes: list[str]
    if args.samples is None:
        if needed:
            raise UsageError(
                "These predictions need ", Columns(needed), ". Give their table as --samples FILE."
            )
        X, notes, places = open_bed(args.data), [], None
    else:
        frame, genotyped, notes, _ = genotypes.read_samples(
            args, target=[], columns=needed, text=wanted["text"], **reading
        )
        places = np.argsort(genotyped.positions)[np.count_nonzero(genotyped.positions < 0) :]
        X = genotyped.on(take_rows(frame, places), places)
    ids = X.samples["FID", "IID"]
    if X.covariates is not None:
        ids = ids.with_columns(X.covariates[name] for name in predictor.ids)
    with counting_rows(range(len(X)) if places is None else places):
        return [predictor.result(X, ids, ids.columns)], lambda: notes


class _Predictor:
    def __init__(self, model: Model, args: Namespace) -> None:
        self.model, self.kind, self.n_rows = model, args.kind or "response", 0
        self.ids, self.times = named(args, "id"), list(dict.fromkeys(args.times or ()))
        if self.times and model.family.task != "survival":
            raise UsageError(f"--times needs a Cox model, and this one is {model.family.name}.")
        self.roles, self.level = self._per_row_columns(args), args.interval
        if self.level is not None and self.kind != "response":
            raise UsageError(
                f"--interval is for the target itself, not for --kind {self.kind}. Leave one out."
            )
        if args.plot is not None and model.family.multi_output:
            raise UsageError("--plot needs a model of one target. Leave it out.")
        self._drawn: list[np.ndarray] | None = None if args.plot is None else [np.empty((0, 3))]

    def plot(self, ax: Any) -> None:
        from shrinkpath.plots.inference import plot_prediction_intervals

        values, target = np.concatenate(self._drawn or ()), str(self.model.schema.column_roles.get("y", "y"))
        plot_prediction_intervals(values[:, 0], values[:, 1:], level=self.level, label=target, ax=ax)

    def _per_row_columns(self, args: Namespace) -> dict[str, Any]:
        """The offset, exposure and strata that these predictions need, by flag or else as in fitting."""
        schema = self.model.schema
        needs = {
            "offset": schema.needs_offset,
            "exposure": schema.needs_exposure and self.kind != "rate",
            "strata": bool(self.times) and schema.labels is not None,
        }
        roles = {}
        for role, is_needed in needs.items():
            if given(args, role) and not is_needed:
                raise UsageError(f"These predictions do not use --{role}. Leave it out.")
            if is_needed:
                if not (columns := named(args, role) or as_list(schema.column_roles.get(role, []))):
                    raise UsageError(f"The model was fitted with {role}. Name its column with --{role}.")
                roles[role] = one_or_list(columns)
        return roles

    def reading(self) -> dict[str, Any]:
        """Options that read only what is needed, and keep as text what was text in fitting."""
        encoding, labels = self.model.schema.encoding, self.model.schema.labels
        values = [name for columns in self.roles.values() for name in as_list(columns)]
        if encoding is None:
            return {"target": values, "text": self.ids}
        used = encoding.columns_for(self.model.used_columns)
        text = [
            *(name for name in encoding.text_columns if name in used),
            *(name for name in self.ids if name not in (*used, *values)),
        ]
        if "strata" in self.roles and labels and isinstance(labels[0], str):
            text.append(self.roles["strata"])
        return {"columns": [*used, *values, *self.ids], "text": text}

    def results(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        encoding = self.model.schema.encoding
        n_dense = 0 if encoding is not None and encoding.sparse else self.model.schema.n_features
        step = max(1, _CELLS_AT_ONCE // (n_dense + len(self.times) + np.size(self.model.intercept)))
        for batch in batches:
            for start in range(0, batch.height or 1, step):
                rows = batch.slice(start, step)
                with counting_rows(range(self.n_rows, self.n_rows + rows.height)):
                    result = self.result(rows if encoding else rows.drop(self.ids), rows, self.ids)
                yield result

    def result(self, X: Any, table: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
        columns = self._columns(X)
        if clashes := columns.keys() & self.ids:
            raise UsageError(f"--id names {min(clashes)!r}, which the output uses. Rename the column.")
        self.n_rows += len(X)
        return pl.DataFrame({name: table[name] for name in ids} | columns)

    def _columns(self, rows: Any) -> dict[str, np.ndarray]:
        model, roles = self.model, self.roles
        values = model.predict(rows, self.kind, roles.get("offset"), roles.get("exposure"))
        heading = "relative_risk" if model.family.task == "survival" else "prediction"
        columns = {}
        if self.kind != "response":
            heading = self.kind
        elif model.classes is not None:
            heading = "probability"
            values = np.column_stack([1 - values, values]) if values.ndim == 1 else values
            columns["class"] = np.array(model.classes)[values.argmax(axis=1)]
        if values.ndim == 1:
            columns[heading] = values
        else:
            columns |= {
                f"{heading}_{label}": each for label, each in zip(model.schema.labels or (), values.T)
            }
        if self.level is not None:
            ends = model.predict(
                rows, "interval", roles.get("offset"), roles.get("exposure"), level=self.level
            )
            if ends.ndim == 2:
                columns |= {"lower": ends[:, 0], "upper": ends[:, 1]}
            else:
                for label, (lower, upper) in zip(model.schema.labels or (), ends.transpose(1, 2, 0)):
                    columns |= {f"lower_{label}": lower, f"upper_{label}": upper}
            if self._drawn is not None:
                self._drawn.append(np.column_stack([values, ends]))
        if self.times:
            curves = model.survival(rows, self.times, roles.get("strata"), roles.get("offset"))
            columns |= {f"survival_{time:.15g}": each for time, each in zip(self.times, curves.T)}
        return columns
