"""From `curves` and `interactions` to the groups of features that are added, and to their penalty."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask, Matrix
from shrinkpath.engine import Penalty
from shrinkpath.engine.design import Design, make_design
from shrinkpath.errors import InputError
from shrinkpath.families import BaseFamily
from shrinkpath.intake import PerColumn, real_matrix
from shrinkpath.lazy import cached_property
from shrinkpath.notes import Columns, Note, Option
from shrinkpath.path.columns import make_penalty
from shrinkpath.path.options import Options
from shrinkpath.tables.bases import KINDS, LEVELS, MONTH, RAMPS, WEEKDAY, Basis, Distribution
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.expansions import Expansion, dense_columns
from shrinkpath.tables.terms import Category, Number

MOST_ADDED_FEATURES, MOST_CELLS = 20_000, 2**30  # the latter take 8 GB
_MOST_SEGMENTS = 48  # of a curve. Their number grows as the cube root of the rows', as a histogram's bins do
_SEGMENTS_PER_ROOT = 2.5
# Many curves get fewer segments, down to a dozen, so that one factor and the folds' Gram matrices can hold them all.
_QUICK_FEATURES, _FEWEST_SEGMENTS = 1500, 12
_FEW_VALUES, _ROWS_PER_VALUE = 2, 10  # up to twice as many values each get a knot, if they are repeated
_PAIR_WIDTH, _FEWEST_PAIR_SEGMENTS = 64, 6  # a pair's products are cut to about this many, knots first
_MOST_PAIRED_LEVELS = 50
_FEWEST_LEVEL_ROWS = 10  # a rarer level has no interaction of its own
# With 1, a curve would enter just to make up for the shrinking of its column's line.
_EXPANSION_FACTOR = 1.5
# Days. Until a period comes round again, it only restates the trend.
_SHORTEST_SPANS = {MONTH: 366, WEEKDAY: 14}


class Bases:
    """The functions that each column can offer. They depend on X alone, and are made when first wanted."""

    def __init__(
        self, options: Options, encoding: Encoding, n_rows: int, distribution: Callable[[str], Distribution]
    ) -> None:
        self.options, self.encoding, self.n_rows = options, encoding.linear, n_rows
        self._distribution, self._made = distribution, dict[str, list[Basis]]()
        self._terms = encoding.by_column
        self._columns = PerColumn(encoding.n_linear, self.encoding)
        self._penalty = make_penalty(options, encoding.n_linear, self.encoding)

    @classmethod
    def of_rows(cls, options: Options, encoding: Encoding, linear: Matrix, weights: Floats) -> "Bases":
        n_rows = int(np.count_nonzero(weights))
        distribution = partial(distribution_of, encoding, lambda j: dense_columns(linear, [j])[0], weights)
        return cls(options, encoding, n_rows, distribution)

    def stated_expansions(self) -> tuple[Expansion, ...]:
        """The curves, and the pairs that are named."""
        curves = [
            Expansion((basis,)) for column in self._curved for basis in self.of(column) if basis.width > 1
        ]
        pairs = {frozenset(pair.bases): pair for pair in self._named_pairs()}
        return (*curves, *pairs.values())

    def of(self, column: str) -> list[Basis]:
        """Empty for a constant. A number that is not curved offers one ramp, and so stays straight in a pair."""
        if column not in self._made:
            term = self._terms[column]
            made = self._of_number(term) if isinstance(term, Number) else [_of_category(term)]
            self._made[column] = [basis for basis in made if basis.width]
        return self._made[column]

    @cached_property
    def pairable(self) -> list[str]:
        """A pair could undo a column's bounds, and would bring back a column that its factor removes."""
        is_barred = self._is_removed | np.isfinite(self._bounds).any(axis=0)
        barred = set(self.encoding.columns_for(np.flatnonzero(is_barred)))
        return [column for column in self.encoding.columns if column not in barred]

    @cached_property
    def _is_removed(self) -> Mask:
        factors = self._penalty.factors
        return np.zeros(self.encoding.n_linear, bool) if factors is None else np.isinf(factors)

    @cached_property
    def _bounds(self) -> Floats:
        """(2, linear features)"""
        ends = (self._penalty.lower, -np.inf), (self._penalty.upper, np.inf)
        return np.array([np.full(self.encoding.n_linear, end) if own is None else own for own, end in ends])

    @cached_property
    def _curved(self) -> dict[str, None]:
        """In the order of the columns."""
        given, starts = self.options.curves, self.encoding.starts
        limits_size = (np.isfinite(self._bounds) & (self._bounds != 0)).any(axis=0)
        if isinstance(given, bool):
            columns = [term.column for term in self.encoding.terms if given and isinstance(term, Number)]
        else:
            columns = list(self.encoding.columns_for(np.flatnonzero(self._columns.chosen(given, "curves"))))
            for column in columns:
                if isinstance(self._terms[column], Category):
                    raise _refusal(
                        "curves", column, "which is a category. Only numbers and dates have curves"
                    )
                if limits_size[starts[column]]:
                    raise _refusal(
                        "curves", column, "whose slope is bounded. A curve takes only a bound of 0"
                    )
        is_straight = limits_size | self._is_removed
        curved = dict.fromkeys(column for column in columns if not is_straight[starts[column]])
        if 2 * len(curved) > MOST_ADDED_FEATURES:
            raise _too_large(
                f"{len(curved):,} curves are more than the limit of {MOST_ADDED_FEATURES // 2:,}"
            )
        return curved

    def _of_number(self, term: Number) -> list[Basis]:
        column, found = term.column, self._distribution(term.column)
        if len(found.values) < 2:
            return []
        if column not in self._curved:
            return [Basis.ramps(column, found, 1)]
        wanted = min(round(_SEGMENTS_PER_ROOT * self.n_rows ** (1 / 3)), _MOST_SEGMENTS)
        if len(found.values) <= min(_FEW_VALUES * wanted, self.n_rows / _ROWS_PER_VALUE):
            # Such as sizes or models, which often each have an effect of their own.
            wanted = len(found.values)
        count = len(self._curved)
        room = min(max(_QUICK_FEATURES // count, _FEWEST_SEGMENTS), MOST_ADDED_FEATURES // count)
        made = [Basis.ramps(column, found, min(wanted, room))]
        if term.kind == "date" and not np.isfinite(self._bounds[:, self.encoding.starts[column]]).any():
            periods = [kind for kind, days in _SHORTEST_SPANS.items() if np.ptp(found.values) >= days]
            made += [basis for kind in periods if (basis := Basis.calendar(column, kind, found)).width > 1]
        return made

    def _named_pairs(self) -> Iterator[Expansion]:
        for keys in () if isinstance(self.options.interactions, int) else self.options.interactions:
            first, second = sorted(map(self._named, keys), key=self._place)
            if first.name == second.name:
                raise _refusal("interactions", first.name, "twice in one pair. For a curve, use curves")
            yield pair_of(first, second)

    def _place(self, basis: Basis) -> tuple[int, int]:
        return self.encoding.starts[basis.column], KINDS.index(basis.kind)

    def _named(self, key: str | int) -> Basis:
        """A column by name or position, or a date's period, as in "day (month)"."""
        column, _, period = str(key).removesuffix(")").rpartition(" (")
        if key in self._terms or column not in self._terms or period not in _SHORTEST_SPANS:
            places = np.flatnonzero(self._columns.chosen([key], "interactions"))
            if isinstance(key, str) and key not in self._terms:
                raise _refusal("interactions", key, "which is one level. Name its column")
            column = key = self.encoding.sources[places[0]]
        if column not in self.pairable:
            raise _refusal("interactions", column, "which is bounded or removed. A pair would undo that")
        for basis in self.of(column):
            if basis.name == key:
                return basis
        raise _refusal("interactions", str(key), "which varies too little in these rows to be in a pair")


def distribution_of(
    encoding: Encoding, feature: Callable[[int], Floats], weights: Floats, column: str
) -> Distribution:
    """Of a numeric column, without the gaps that were filled. `feature` gives the values at a position."""
    start, term = encoding.starts[column], encoding.by_column[column]
    has_gaps = isinstance(term, Number) and term.indicator
    return Distribution.of(feature(start), weights * (1 - feature(start + 1)) if has_gaps else weights)


def _of_category(term: Category) -> Basis:
    counts, shares = (np.array(each[len(term.dropped) :]) for each in (term.counts, term.shares))
    kept = np.flatnonzero((counts >= _FEWEST_LEVEL_ROWS) & (shares > 0) & (shares < 1))
    return Basis.indicators(term.column, LEVELS, kept, shares[kept]).coarser(_MOST_PAIRED_LEVELS)


def pair_of(
    first: Basis, second: Basis, width: int = _PAIR_WIDTH, fewest_segments: int = _FEWEST_PAIR_SEGMENTS
) -> Expansion:
    """With about `width` products. A number keeps more of its knots beside a column of few values."""
    narrow, wide = sorted([first, second], key=lambda basis: (basis.kind == RAMPS, basis.width))
    if wide.kind != RAMPS:  # levels cannot stand in for their neighbours, as knots can, so they get more room
        width *= 4
    if narrow.kind == wide.kind:
        narrow = narrow.coarser(math.isqrt(width))
    wide = wide.coarser(max(fewest_segments, width // narrow.width))
    return Expansion((narrow, wide) if narrow.name == first.name else (wide, narrow))


def require_room(encoding: Encoding, n_rows: int) -> None:
    if (n_added := encoding.n_features - encoding.n_linear) * n_rows > MOST_CELLS:
        size = f"{8 * n_added * n_rows / 2**30:,.0f} GB, and the limit is {8 * MOST_CELLS >> 30} GB"
        raise _too_large(
            f"Curves and pairs would add {n_added:,} features to {n_rows:,} rows, which take {size}"
        )


def expanded_design(linear: Matrix, encoding: Encoding, family: BaseFamily) -> Design:
    """Least squares reads the features once, but other families do so at every step, and gain by interpolating."""
    names, n_added = encoding.feature_names, encoding.n_features - encoding.n_linear
    if n_added and family.rowwise and not family.quadratic:
        from shrinkpath.engine.design.local import LocalDesign

        if LocalDesign.suits(own := make_design(linear, names), n_added):
            added: list[Any] = [each.interpolation(linear, encoding.starts) for each in encoding.expansions]
            if all(added) and (design := LocalDesign.of(own, added, names)):
                return design
    return make_design(real_matrix(encoding.expanded(linear)), names)


def expanded_penalty(penalty: Penalty, encoding: Encoding) -> Penalty:
    """`penalty` is that of the linear features. Each expansion is one more group.

    Its factor grows with the mean of its columns', where an unpenalized column counts as 1: its line is free, but not
    its bends. A curve has its column's bounds, which are 0 or infinite.

    A pair's products share one scale. By its own, a product that few rows inform could take any size cheaply.
    """
    n_linear, expansions, starts = encoding.n_linear, encoding.expansions, encoding.starts

    def extended(linear: Floats | None, added: Callable[[Floats], float]) -> Floats | None:
        if linear is None:
            return None
        values = [added(linear[[starts[basis.column] for basis in each.bases]]) for each in expansions]
        return _followed_by(linear, values, expansions)

    groups = np.arange(n_linear) if penalty.column_groups is None else penalty.column_groups
    factors = np.ones(n_linear) if penalty.factors is None else penalty.factors
    scales = np.zeros(encoding.n_features)
    for bases, features in encoding.components:
        if len(bases) == 2:
            scales[features] = math.sqrt(math.prod(np.mean(basis.variances) for basis in bases))
    return replace(
        penalty,
        scales=scales,
        groups_overlap=True,
        effects=_effects(encoding),
        factors=extended(factors, lambda own: _EXPANSION_FACTOR * np.where(own > 0, own, 1).mean()),
        lower=extended(penalty.lower, np.min),
        upper=extended(penalty.upper, np.max),
        column_groups=_followed_by(groups, groups.max() + 1 + np.arange(len(expansions)), expansions),
    )


def _effects(encoding: Encoding) -> Indices:
    """The features of a column that has a curve belong together, and so do those of a pair."""
    codes, added = np.arange(encoding.n_features), set(encoding.sources[encoding.n_linear :])
    firsts: dict[str, int] = {}
    for j, source in enumerate(encoding.sources):
        if source in added:
            codes[j] = firsts.setdefault(source, j)
    return codes


def _followed_by(
    linear: np.ndarray, values: Sequence[float] | np.ndarray, added: Sequence[Expansion]
) -> np.ndarray:
    return np.concatenate([linear, np.repeat(values, [expansion.width for expansion in added])])


def _refusal(option: str, column: str, fault: str) -> InputError:
    return InputError(Option(option), " names ", Columns(column), f", {fault}.", kind="conflicting options")


def _too_large(fault: str) -> InputError:
    remedy = Note(
        ". Name fewer columns in ", Option("curves"), ", or ask for fewer ", Option("interactions"), "."
    )
    return InputError(fault, remedy, kind="too large")
