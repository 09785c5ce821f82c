"""A model's largest terms in a terminal, with those of one source column together."""

import numpy as np
from rich.table import Table
from rich.text import Text

from shrinkpath.cli.terminal import ACCENT, Screen, cell, more_in_files, name, table
from shrinkpath.display import format_number, format_value
from shrinkpath.model import Model
from shrinkpath.model.fitted import feature_sizes
from shrinkpath.report.coefficients import selected_by_source, unused_sources

_MOST_TERMS = 20
_MOST_LEVELS = 4  # of one column, unless there is room for every term
_MOST_OUTPUTS = 5  # classes or targets side by side


def print_coefficients(model: Model, screen: Screen) -> None:
    heading = f"Coefficients: {model.n_nonzero:,} of {model.schema.n_features:,} selected"
    if model.classes is not None and model.coef.ndim == 1:
        heading += f", for the log odds of {model.classes[1]!r}"
    shown = _largest_terms(model)
    remarks = []
    if n_hidden := model.n_nonzero - sum(map(len, shown.values())):
        remarks.append(more_in_files(n_hidden))
    if (n_outputs := np.size(model.intercept)) > _MOST_OUTPUTS:
        remarks.append(f"These are {_MOST_OUTPUTS} of the {n_outputs:,} sets of coefficients.")
    if unused := unused_sources(model):
        remarks.append(f"Not selected: {format_value(unused)}")
    screen.section(heading, _table(model, shown, screen), *(cell(remark, "dim") for remark in remarks))


def _largest_terms(model: Model) -> dict[str, list[int]]:
    """The features to show, by source. A column's own values come before its indicators."""
    names, most_levels = model.feature_names, _MOST_LEVELS if model.n_nonzero > _MOST_TERMS else None
    shown: dict[str, list[int]] = {}
    for source, features in selected_by_source(model).items():
        if sum(map(len, shown.values())) >= _MOST_TERMS:
            break
        shown[source] = sorted(features, key=lambda j: names[j] != source)[:most_levels]
    return shown


def _table(model: Model, shown: dict[str, list[int]], screen: Screen) -> Table:
    headings, names, sizes = _headings(model), model.feature_names, feature_sizes(model)
    grid = table(["term", *headings, ""], "<" + ">" * len(headings) + "<")
    if model.family.has_intercept:
        intercepts = np.atleast_1d(model.intercept)[:_MOST_OUTPUTS]
        grid.add_row(*map(cell, ["(intercept)", *map(format_number, intercepts)]), style="dim")
    for source, features in shown.items():
        if names[features[0]] != source:
            grid.add_row(name(source))
        for j in features:
            term = source if names[j] == source else f"  {names[j].removeprefix(source)}"
            is_negative = model.coef.ndim == 1 and model.coef[j] < 0
            bar = screen.bar(sizes[j] / (sizes.max() or 1), "magenta" if is_negative else ACCENT)
            grid.add_row(name(term), *_figures(model, j), bar)
    return grid


def _headings(model: Model) -> list[str]:
    if model.family.multi_output:
        return [str(label) for label in model.schema.labels or ()][:_MOST_OUTPUTS]
    ratio = model.family.ratio_name
    return ["coefficient", ratio.replace("_", " "), "per sd"] if ratio else ["coefficient", "per sd"]


@np.errstate(over="ignore")
def _figures(model: Model, feature: int) -> list[Text]:
    if model.family.multi_output:
        values = list(model.coef[:_MOST_OUTPUTS, feature])
    else:
        slope = model.coef[feature]
        ratio = [np.exp(slope)] if model.family.ratio_name else []
        values = [slope, *ratio, slope * model.schema.spreads[feature]]
    return [cell(format_number(value)) for value in values]
