"""The Python that repeats a run of `fit`, for its report."""

from argparse import Namespace
from typing import Any

import polars as pl

from shrinkpath.cli.reading import Roles
from shrinkpath.cli.splitting import Parts
from shrinkpath.families import BaseFamily


def loading(args: Namespace, roles: Roles, parts: Parts) -> list[str]:
    """Lines that read the table as `train`, and apply --split."""
    frame = parts.train.frame
    text = [name for name in roles.reading["text"] if name not in frame or frame[name].dtype == pl.String]
    reading = {name: value for name, value in (roles.reading | {"text": text}).items() if value != []}
    lines = [f"train = {_call('sp.read', str(args.data), **reading)}"]
    if roles.left_out:
        lines.append(f"train = train.drop({roles.left_out!r})")
    if args.split is not None:
        columns = ["split"] if parts.folds is None else ["split", "cv_fold"]
        lines.append(f"split = {_call('sp.read', str(args.split), target=columns)}")
        if parts.folds is not None:
            lines.append("train = train.with_columns(split['cv_fold'])")
        lines.append("train = train.filter(split['split'].str.to_lowercase() == 'train')")
    return lines


def holding_out(args: Namespace, roles: Roles, stratify_by: str | None) -> list[str]:
    """Lines that take --test-fraction out of `train`."""
    options = {"n_rows": _Code("len(train)"), "seed": args.seed}
    if stratify_by is not None:
        options["kinds"] = _Code(f"train[{stratify_by!r}].rank('dense').to_numpy() - 1")
    if args.group_column:
        options["groups"] = _Code(f"train[{args.group_column!r}].to_numpy()")
    return [
        f"train = train.fill_nan(None).drop_nulls({roles.y!r})",
        "from shrinkpath.tuning.folds import holdout",
        f"rows, _ = {_call('holdout', args.test_fraction, **options)}",
        "train = train[rows]",
    ]


def opening_blocks(args: Namespace, roles: Roles) -> list[str]:
    """Lines that define `train` for a table that is read in blocks."""
    lines = [
        "from shrinkpath import blocks",
        f"train = {_call('blocks.open_files', str(args.data), **roles.reading)}",
    ]
    if roles.left_out:
        lines.append(f"train = {_call('train.drop', *roles.left_out)}")
    if args.test_fraction is not None:
        lines.append(f"train, test = {_call('train.split', args.test_fraction, args.seed)}")
    return lines


def script(lines: list[str], roles: Roles, options: dict[str, Any], rule: str) -> str:
    """`lines`, which define `train`, and then the fit."""
    fit = f"comparison = {_call('sp.compare', _Code('train'), roles.y, **options)}"
    return "\n".join(["import shrinkpath as sp", "", *lines, fit, f"model = comparison.winner.at({rule!r})"])


def _call(function: str, *values: Any, **keywords: Any) -> str:
    written = [*map(_source, values), *(f"{name}={_source(value)}" for name, value in keywords.items())]
    return f"{function}({', '.join(written)})"


class _Code(str):
    """An expression, which is written without quotes."""


def _source(value: Any) -> str:
    if isinstance(value, BaseFamily):
        return f"sp.families.{value!r}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_source(each)}" for key, each in value.items()) + "}"
    if isinstance(value, float) and abs(value) == float("inf"):
        return f"float('{value}')"
    return value if isinstance(value, _Code) else repr(value)
