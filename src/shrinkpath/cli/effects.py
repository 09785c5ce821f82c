"""`shrinkpath effects`: estimates, intervals and p-values, laid out as a paper has them."""

import math
from argparse import Namespace
from itertools import groupby
from typing import Any

import numpy as np
from rich.console import RenderableType

from shrinkpath.cli import outputs
from shrinkpath.cli.reading import named
from shrinkpath.cli.study import Study
from shrinkpath.cli.terminal import cell, more_in_files, name, table
from shrinkpath.cli.voice import worded
from shrinkpath.display import UNKNOWN, format_number, format_p_value, listed
from shrinkpath.inference import Effects, effects

_MOST_LINES = 80
_MOST_DECIMALS = 6


def run(args: Namespace) -> None:
    study = Study(args, "effects")
    found: Effects = study.run(effects, of=named(args, "of") or None, level=args.level)
    if args.json:
        outputs.print_json(_to_dict(found), study.notes(found, *found.cautions))
        return
    screen = study.screen(found.method)
    grid = [_grid(found)] if found.names else []
    screen.section("Effects", *grid, *(cell(remark, "dim") for remark in _remarks(found, args)))
    if found.cautions:
        screen.section("Caution", *(cell(worded(note, args)) for note in found.cautions), colour="yellow")
    screen.notes(study.notes(found))
    screen.written(study.files)


def _to_dict(found: Effects) -> dict[str, Any]:
    """JSON has no NaN or infinity, so those become null."""

    def finite(record: dict[str, Any]) -> dict[str, Any]:
        return {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in record.items()
        }

    return {
        "method": found.method,
        "meaning": found.meaning,
        "level": found.level,
        "effects": list(map(finite, found.table().to_dicts())),
        "joint_tests": {column: finite(test._asdict()) for column, test in found.joint_tests.items()},
        "controls": found.controls,
    }


def _grid(found: Effects) -> RenderableType:
    """A category has a line of its own, with its joint test, above its levels."""
    heading, interval = (found.ratio_name or "effect").replace("_", " "), f"{found.level * 100:g}% interval"
    grid = table(["", heading, interval, "p", "adjusted p"], "<>>>>")
    values = np.array([found.estimate, found.lower, found.upper]).T
    p_values = found.p_value, found.p_adjusted
    with np.errstate(over="ignore"):
        values = np.exp(values) if found.ratio_name else values
    for column, lines in groupby(range(min(len(values), _MOST_LINES)), found.sources.__getitem__):
        for place, j in enumerate(lines):
            label = found.names[j]
            if (base := found.bases[j]) is not None:
                label = "  " + label.removeprefix(f"{column}=")
                if place == 0:
                    test = found.joint_tests.get(column)
                    grid.add_row(name(column), "", "", cell(format_p_value(test.p_value) if test else ""))
                    grid.add_row(name(f"  {base}"), cell("base", "dim"))
            estimate, lower, upper = _alike(values[j])
            ends = UNKNOWN if lower == UNKNOWN else f"{lower} to {upper}"
            grid.add_row(
                name(label), cell(estimate), cell(ends), *(cell(format_p_value(p[j])) for p in p_values)
            )
    return grid


def _alike(values: Any) -> list[str]:
    """An estimate and its interval to the same decimals, which give two or three digits of the margin."""
    estimate, lower, upper = values
    margin = min(estimate - lower, upper - estimate) if np.isfinite(values).all() else 0
    if not 10.0 ** (1 - _MOST_DECIMALS) < margin < 1e12 or upper > 1e12:
        return list(map(format_number, values))
    decimals = max(1 - math.floor(math.log10(margin)), 0)
    return [f"{value:,.{decimals}f}" for value in values]


def _remarks(found: Effects, args: Namespace) -> list[str]:
    if not found.names:
        return [f"{found.meaning} Name the columns of interest with --of."]
    remarks = [more_in_files(len(found.names) - _MOST_LINES)] if len(found.names) > _MOST_LINES else []
    remarks.append(found.meaning)
    if args.curves is not None:
        remarks.append("The adjustment for the other columns is by curves.")
    remarks.append(
        f"A number's effect is for one unit. Standard errors are {found.standard_errors}. "
        "Adjusted p-values are Holm's, over these effects."
    )
    if found.joint_tests:
        remarks.append("The p-value beside a category's name tests all its levels at once.")
    remarks += [
        f"{column} is adjusted for {listed(own) or 'nothing'}." for column, own in found.controls.items()
    ]
    return remarks
