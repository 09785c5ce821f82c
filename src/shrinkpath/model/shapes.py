"""A model as a sum of effects: one for each column, for a date's months and weekdays, and for each pair.

Each effect is measured from its mean over the training rows, so that η is its own mean plus the effects.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices, Matrix
from shrinkpath.lazy import cached_property
from shrinkpath.model.schema import Schema
from shrinkpath.packed import PackedMatrix
from shrinkpath.plots.shapes import Scale, Shape
from shrinkpath.tables.bases import LEVELS, PERIOD_NAMES, RAMPS, Basis, joint_covariance
from shrinkpath.tables.expansions import Component, functions, products
from shrinkpath.tables.terms import MISSING, Category, Number

ABSENT, LINEAR, CURVED, BY_LEVEL, PAIR = "absent", "linear", "curved", "by level", "pair"
_UNKNOWN_RANGE = 2  # standard deviations on each side, for a column whose range was not recorded
_TILE_ROWS = 8192


class Effect(NamedTuple):
    """The features that make up one effect."""

    name: str
    term: Number | Category | None  # of a column's own effect; None for a period or a pair
    linear: Indices
    components: list[Component]

    @property
    def features(self) -> Indices:
        return np.r_[(self.linear, *(each.features for each in self.components))].astype(np.intp)


class Effects:
    """Those of (K, p) slopes."""

    def __init__(self, schema: Schema, slopes: Floats) -> None:
        self.schema, self.slopes = schema, slopes

    @cached_property
    def by_name(self) -> dict[str, Effect]:
        """The columns in order, and then the others."""
        schema, encoding, found, start = self.schema, self.schema.encoding, dict[str, Effect](), 0
        unnamed = (Number(name, "number", mean, False) for name, mean in zip(schema.sources, schema.centers))
        for term in unnamed if encoding is None else encoding.terms:
            found[term.column] = Effect(
                term.column, term, np.arange(start, start := start + len(term.names())), []
            )
        for each in () if encoding is None else encoding.components:
            found.setdefault(each.name, Effect(each.name, None, np.arange(0), [])).components.append(each)
        return found

    @cached_property
    def used(self) -> list[Effect]:
        return [effect for effect in self.by_name.values() if self.slopes[:, effect.features].any()]

    def largest_first(self) -> list[Effect]:
        return sorted(self.used, key=lambda effect: -self.sizes(effect).max())

    def form(self, effect: Effect) -> str:
        if not self.slopes[:, effect.features].any():
            return ABSENT
        if not isinstance(effect.term, Number):
            return PAIR if effect.term is None and len(effect.components[0].bases) == 2 else BY_LEVEL
        bends = [each for each in effect.components if each.bases[0].width > 1]
        return CURVED if any(self.slopes[:, each.features].any() for each in bends) else LINEAR

    def sizes(self, effect: Effect) -> Floats:
        """(K,) its standard deviation in training: for a pair, were its columns independent."""
        if not effect.components:
            squares = (self.slopes[:, effect.linear] * self.schema.spreads[effect.linear]) ** 2
            return np.asarray(np.sqrt(squares.sum(axis=1)))
        if effect.term is None:
            slopes = sum(self.slopes[:, each.features] for each in effect.components)
            covariance = joint_covariance(effect.components[0].bases)
        elif isinstance(effect.term, Number):
            slopes, covariance = np.diff(self.shape(effect).effects), _finest(effect).covariance()
        else:
            _, (scale,), slopes = self.shape(effect)
            assert scale.shares is not None
            return np.asarray(np.sqrt(slopes**2 @ scale.shares))
        return np.asarray(np.sqrt(np.maximum(np.vecdot(slopes @ covariance, slopes), 0)))

    def shape(self, effect: Effect) -> Shape:
        """At its knots or levels. Between knots it is straight."""
        term, slopes, components = effect.term, self.slopes, effect.components
        if isinstance(term, Number):
            scale = self._number_scale(term, effect)
            return Shape(effect.name, (scale,), self.at(effect, scale.values))
        if term is not None:
            scale, places = self._scale(term)
            own = np.pad(slopes[:, effect.linear], ((0, 0), (0, 1)))[:, places]
            own = own + sum(slopes[:, each.features] @ each.bases[0].at(places) for each in components)
            return Shape(effect.name, (scale,), own - self.mean(effect)[:, None])
        bases = components[0].bases
        scales, places = zip(*map(self._scale, bases))
        effects = sum(slopes[:, each.features] for each in components)
        effects = np.reshape(effects, (len(slopes), *(basis.width for basis in bases)))
        for basis, own in zip(bases, places):
            effects = np.tensordot(effects, basis.at(own), (1, 0))
        return Shape(effect.name, scales, effects - self.mean(effect).reshape(-1, *[1] * len(bases)))

    def at(self, effect: Effect, values: Floats) -> Floats:
        """(K, values) a number's effect."""
        bends = sum(self.slopes[:, each.features] @ each.bases[0].at(values) for each in effect.components)
        return np.asarray(self.slopes[:, effect.linear[:1]] * values + bends - self.mean(effect)[:, None])

    def mean(self, effect: Effect) -> Floats:
        """(K,) what its features add to η on the average training row."""
        return np.asarray(self.slopes[:, effect.features] @ self.schema.centers[effect.features])

    def on_rows(self, effect: Effect, linear: Matrix) -> Floats:
        """(K, n), given the rows' linear features."""
        total = np.zeros((len(self.slopes), linear.shape[0])) - self.mean(effect)[:, None]
        if len(used := effect.linear[self.slopes[:, effect.linear].any(axis=0)]):
            slopes, is_packed = self.slopes[:, used], isinstance(linear, PackedMatrix)
            total += linear.combined(used, slopes) if is_packed else (linear[:, used] @ slopes.T).T
        for bases, features in filter(lambda each: self.slopes[:, each.features].any(), effect.components):
            assert self.schema.encoding is not None
            for first in range(0, linear.shape[0], _TILE_ROWS):
                rows = slice(first, first + _TILE_ROWS)
                own = [functions(basis, linear[rows], self.schema.encoding.starts) for basis in bases]
                total[:, rows] += self.slopes[:, features] @ reduce(products, own)
        return total

    def straightened(self) -> tuple[Floats, Floats, list[Effect]]:
        """The model as linear slopes (K, linear features), what that adds to the intercepts (K,), and the rest.

        A pair's share in a category or a straight line is moved into their slopes. The rest are curves, periods
        and pairs, which are taken at their means.
        """
        slopes = self.slopes[:, : self.schema.linear.n_features].copy()
        shift, rest = np.zeros(len(self.slopes)), []
        for effect in filter(lambda effect: effect.components, self.by_name.values()):
            if effect.term is None or self.form(effect) == CURVED:
                rest.append(effect)
                shift += self.mean(effect)
                slopes[:, effect.linear[:1]] = 0
                continue
            for (basis,), features in effect.components:
                own, is_level = self.slopes[:, features], basis.kind == LEVELS
                shift -= own @ basis.means
                if is_level:
                    slopes[:, effect.linear[np.array(basis.points, np.intp)]] += own
                elif basis.width == 1:
                    low, high = basis.points
                    slopes[:, effect.linear[0]] += own[:, 0] / (high - low)
                    shift -= own[:, 0] * low / (high - low)
        return slopes, shift, rest

    def _number_scale(self, term: Number, effect: Effect) -> Scale:
        if effect.components:
            return self._scale(_finest(effect))[0]
        reach = _UNKNOWN_RANGE * self.schema.spreads[effect.linear[0]]
        ends = (term.mean - reach, term.mean + reach) if term.low is None else (term.low, term.high)
        return Scale(term.column, term.kind, np.array(ends, float), None)

    def _scale(self, of: Basis | Category) -> tuple[Scale, np.ndarray]:
        """With its values as a basis takes them. The level that has no indicator is at −1."""
        if isinstance(of, Category):
            names = np.array([MISSING if level is None else level for level in of.all_levels], object)
            shares = np.array(of.shares) if of.shares else None
            return Scale(of.column, "levels", names, shares), np.arange(-len(of.dropped), len(of.levels))
        term, points = self.by_name[of.column].term, np.array(of.points)
        assert term is not None
        if isinstance(term, Category):
            return self._scale(term)
        if of.kind == RAMPS:
            return Scale(of.name, term.kind, points.astype(float), of.shares), points
        return Scale(of.name, "levels", np.array(PERIOD_NAMES[of.kind], object)[points], of.shares), points


def _finest(effect: Effect) -> Basis:
    """The basis of a number whose knots include those of the others."""
    return max((each.bases[0] for each in effect.components), key=lambda basis: basis.width)


def collapsed_paths(schema: Schema, columns: Indices, curves: Floats) -> tuple[list[str], list[str], Floats]:
    """Names, sources and (K, lines, L) paths to draw, given the paths of some features.

    A curve or pair is one line: the standard deviation of what its features add to η, as in `Effects.sizes`.
    """
    is_linear = columns < schema.linear.n_features
    names, sources = ([own[j] for j in columns[is_linear]] for own in (schema.feature_names, schema.sources))
    lines = [curves[:, is_linear]]
    for expansion, span in () if schema.encoding is None else schema.encoding.spans:
        if not (is_own := (span.start <= columns) & (columns < span.stop)).any():
            continue
        slopes = np.zeros((len(curves), expansion.width, curves.shape[2]))
        slopes[:, columns[is_own] - span.start] = curves[:, is_own]
        lines.append(expansion.size(slopes)[:, None])
        names.append(expansion.name)
        sources.append(expansion.source)
    return names, sources, np.concatenate(lines, axis=1)
