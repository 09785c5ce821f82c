"""The model's terms, largest first and grouped by the column that they come from."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.model import Model
from shrinkpath.model.fitted import largest_first
from shrinkpath.report.wording import output_name

MAX_OUTPUTS = 20
MAX_TERMS = 400  # in the long tables of all classes together
BRIEF_SOURCES, BRIEF_SOURCES_PER_CLASS, BRIEF_LEVELS = 15, 6, 4


@dataclass(frozen=True)
class Term:
    name: str
    coefficient: float
    ratio: float  # exp(coefficient)
    standardized: float
    length: float  # of its bar, as a share of the model's longest


@dataclass(frozen=True)
class Group:
    source: str
    terms: list[Term]
    n_selected: int  # of this source's terms, shown or not

    @property
    def is_plain(self) -> bool:
        """A numeric column, which needs no heading of its own."""
        return self.n_selected == 1 and self.terms[0].name == self.source


@dataclass(frozen=True)
class Listing:
    """The terms of one class or response."""

    title: str | None
    intercept: float | None
    n_selected: int
    brief: list[Group]
    long: list[Group]


def n_terms(groups: list[Group]) -> int:
    return sum(len(group.terms) for group in groups)


def selected_by_source(model: Model) -> dict[str, list[int]]:
    """The selected features of each column that the model uses. Both are ranked by `feature_sizes`."""
    return _by_source(model, largest_first(model).tolist())


def unused_sources(model: Model) -> list[str]:
    used = selected_by_source(model)
    return [source for source in dict.fromkeys(model.schema.sources) if source not in used]


def listings(model: Model) -> list[Listing]:
    schema, several = model.schema, model.family.multi_output
    slopes, intercepts = np.atleast_2d(model.coef)[:MAX_OUTPUTS], np.atleast_1d(model.intercept)
    titles = [output_name(schema.classes, label) for label in schema.labels or ()] if several else [None]
    # Responses have units of their own, so only classes share a scale.
    longest = np.abs(slopes * schema.spreads).max(axis=1)
    longest = longest if schema.classes is None else np.full(len(slopes), longest.max())
    n_listed, n_brief = MAX_TERMS // len(slopes), BRIEF_SOURCES_PER_CLASS if several else BRIEF_SOURCES
    result = []
    for title, row, intercept, scale in zip(titles, slopes, intercepts, longest):
        ranked = _ranked(row, model)
        selected = _by_source(model, ranked)
        long = [
            Group(source, [_term(model, j, row[j], scale) for j in features], len(selected[source]))
            for source, features in _by_source(model, ranked[:n_listed]).items()
        ]
        brief = [replace(group, terms=group.terms[:BRIEF_LEVELS]) for group in long[:n_brief]]
        shown_intercept = intercept if model.family.has_intercept else None
        result.append(Listing(title, shown_intercept, len(ranked), brief, long))
    return result


def _ranked(slopes: Floats, model: Model) -> list[int]:
    used = np.flatnonzero(slopes)
    return used[np.argsort(-np.abs(slopes * model.schema.spreads)[used], kind="stable")].tolist()


def _by_source(model: Model, features: list[int]) -> dict[str, list[int]]:
    sources = model.schema.sources
    groups: dict[str, list[int]] = {}
    for j in features:
        groups.setdefault(sources[j], []).append(j)
    return groups


def _term(model: Model, feature: int, slope: float, scale: float) -> Term:
    standardized = slope * model.schema.spreads[feature]
    with np.errstate(over="ignore"):
        ratio = np.exp(slope)
    return Term(model.feature_names[feature], slope, ratio, standardized, abs(standardized) / (scale or 1))
