"""What the flags say about a table: how to read it, and the role of each column that they name."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from shrinkpath import tables
from shrinkpath.cli.arguments import UsageError, given
from shrinkpath.cli.genotypes import Genotyped, check_flags, read_samples
from shrinkpath.cli.sparse import load
from shrinkpath.errors import InputError
from shrinkpath.notes import Columns, Note
from shrinkpath.tables.reading.request import ABSENT
from shrinkpath.tables.reading.rfiles import Sparse
from shrinkpath.tables.reading.workspace import RFile

_TARGETS = ("start", "time", "target", "event")  # in the order of the response's columns
_VALUES = (*_TARGETS, "weights", "offset", "exposure", "strata", "fold_column", "order_by")
_LEFT_OUT = ("drop", "id")
_LABELS = (*_LEFT_OUT, "group_column", "categorical")  # read as text, so that no cell can be at fault
_SURV_COLUMNS = (("time", "status"), ("start", "stop", "status"))  # as R names them


def reading_options(args: Namespace) -> dict[str, Any]:
    options = given(args, "sheet", "decimal", "day_first", "encoding", "missing", "skip_rows")
    if args.sheet is not None and args.sheet.isdecimal() and int(args.sheet) < 1000:  # 2024 is a name
        options["sheet"] = int(args.sheet)
    return options


def named(args: Namespace, *flags: str) -> list[str]:
    """The columns that these flags name."""
    values = given(args, *flags).values()
    return list(dict.fromkeys(name for value in values for name in as_list(value)))


def as_list(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def one_or_list(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


@contextmanager
def naming_flags(args: Namespace, file: str) -> Iterator[None]:
    """Say who asked for a column that the reader could not find, and in which file."""
    try:
        yield
    except InputError as error:
        if error.note.kind != ABSENT:
            raise
        name, hint = error.note.columns[0], error.note.parts[-1]
        flags = [
            flag for flag in (*_VALUES, *_LABELS, "covariates", "id_column") if name in named(args, flag)
        ]
        asker = f"{args.flags[flags[0]]} names " if flags else "This command needs "
        raise InputError(
            asker, Columns(name), f", but {file} has no such column.", hint, kind=ABSENT
        ) from None


@dataclass(frozen=True)
class Roles:
    """The columns that `fit`, `select` or `effects` was told about."""

    targets: list[str]
    left_out: list[str]
    categorical: list[str]
    reference: dict[str, str]
    reading: dict[str, Any]  # options for the reader

    @classmethod
    def of(cls, args: Namespace) -> "Roles":
        check_flags(args)
        _require_target(args)
        _require_one_role(args)
        reference = dict(map(_column_and_level, args.reference or ()))
        text = [*named(args, *_LABELS), *reference]
        reading = {"target": named(args, *_VALUES), "text": text, **reading_options(args)}
        in_use = named(args, *_VALUES, "group_column")
        left_out = [name for name in named(args, *_LEFT_OUT) if name not in in_use]
        categorical = [name for name in named(args, "categorical") if name not in (*in_use, *left_out)]
        return cls(named(args, *_TARGETS), left_out, categorical, reference, reading)

    @property
    def y(self) -> str | list[str]:
        return one_or_list(self.targets)

    def notes(self) -> list[Note]:
        return (
            [Note("Left out ", Columns(self.left_out), ", as asked.", kind="left out")]
            if self.left_out
            else []
        )


class Data(NamedTuple):
    """A table that is loaded whole."""

    frame: pl.DataFrame
    notes: list[Note]
    conventions: dict[str, Any]
    roles: Roles  # with the columns that a matrix of targets stands for
    matrix: Sparse | None = None  # the other columns, if they are a large sparse matrix
    genotyped: Genotyped | None = None  # if DATA is a .bed, and this is the table of its samples


def table_name(args: Namespace) -> str:
    """Of the file that has the columns which flags name."""
    return str((args.samples or args.data).name)


def read_data(args: Namespace, roles: Roles) -> Data:
    with naming_flags(args, table_name(args)):
        data = _read_table(args, roles) if args.samples is None else _read_samples(args, roles)
    frame, roles = data.frame, data.roles
    for flag, value in given(args, "start", "weights", "offset", "exposure").items():
        for column in frame[as_list(value)]:
            if column.dtype == pl.String and len(text := column.drop_nulls()):
                needs = f"{args.flags[flag]} needs numbers, but "
                raise InputError(needs, Columns(column.name), f" holds {text[0]!r}.", kind="wrong type")
    codes = [_as_codes(frame[name]) for name in {*named(args, "categorical"), *roles.reference}]
    return data._replace(frame=frame.with_columns(codes)) if codes else data


def _read_table(args: Namespace, roles: Roles) -> Data:
    table = tables.read_batches(args.data, batch_bytes=None, **roles.reading)
    frame, matrix = load(table)
    if isinstance(file := table.files[0], RFile) and args.target is not None:
        roles = _spread_targets(args, file.targets)
    return Data(frame, list(table.notes), table.conventions, roles, matrix)


def _read_samples(args: Namespace, roles: Roles) -> Data:
    """Such a table often holds other outcomes too, so only the columns that flags name are kept."""
    frame, genotyped, notes, conventions = read_samples(
        args, columns=named(args, "covariates"), **roles.reading
    )
    return Data(frame, notes, conventions, roles, genotyped=genotyped)


def _spread_targets(args: Namespace, columns_of: Mapping[str, list[str]]) -> Roles:
    """Where --target names one of R's matrices, set the flags as if they had named its columns."""
    targets = named(args, "target")
    columns = [column for target in targets for column in columns_of[target]]
    if columns != targets:
        is_survival = tuple(column.rpartition(".")[2] for column in columns) in _SURV_COLUMNS
        if is_survival and args.family in (None, "cox"):
            *start, args.time, args.event = columns
            args.target, args.start = None, start[0] if start else None
        else:
            args.target = columns
    return Roles.of(args)


def scoring_options(
    args: Namespace,
    roles: Roles,
    encoding: tables.Encoding,
    dtypes: Mapping[str, Any],
    conventions: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Options that read what scoring needs from a test file, as the training table was read."""
    values = [*roles.targets, *named(args, "weights", "offset", "exposure", "strata")]
    text = [*encoding.text_columns, *(name for name in values if dtypes[name] == pl.String)]
    options = {"target": values, "columns": encoding.columns, "text": text, "conventions": conventions}
    return options | reading_options(args)


def _as_codes(column: pl.Series) -> pl.Series:
    """Plain whole numbers as numbers, so that 2 comes before 10 and equals 2.0. Codes like 007 stay text."""
    is_whole = (
        column.dtype == pl.String and column.alias("").str.contains(r"^(0|-?[1-9][0-9]{0,14})(\.0+)?$").all()
    )
    return column.cast(pl.Float64).cast(pl.Int64) if is_whole else column


def _column_and_level(text: str) -> tuple[str, str]:
    column, equals, level = text.partition("=")
    if not (column and equals):
        raise UsageError(f"--reference takes a column and a level, as region=north, not {text!r}.")
    return column, level


def _require_target(args: Namespace) -> None:
    if args.event is not None:
        if len(named(args, "time", "target")) != 1:
            raise UsageError("--event needs one column of times. Name it with --time.")
    elif survival := given(args, "time", "start"):
        raise UsageError(f"{args.flags[min(survival)]} needs --event: 1 for an event, 0 for censoring.")
    elif args.target is None:
        raise UsageError("Name the column to predict with --target, or give --time and --event for survival.")


def _require_one_role(args: Namespace) -> None:
    for flag in (*_TARGETS, *_LEFT_OUT, "covariates"):
        for other in _TARGETS:
            if flag != other and (both := set(named(args, flag)) & set(named(args, other))):
                raise UsageError(
                    f"{args.flags[flag]} and {args.flags[other]} both name {min(both)!r}. Give it one role."
                )
