"""A model's effects as frames and figures: `Model.shape`, `contributions` and `plot_shapes`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from shrinkpath import intake
from shrinkpath.arrays import Floats, is_sparse, require_finite
from shrinkpath.errors import InputError
from shrinkpath.model.schema import Schema
from shrinkpath.model.shapes import Effect, Effects
from shrinkpath.notes import Option
from shrinkpath.packed import PackedMatrix
from shrinkpath.plots import shapes
from shrinkpath.tables.names import no_such_column
from shrinkpath.tables.terms import Number
from shrinkpath.tables.values import MICROSECONDS_PER_DAY

AVERAGE, OFFSET = "(average)", "(offset)"
USUAL_PANELS, MOST_PANELS = 12, 60
MOST_CONTRIBUTIONS = 2**30  # 8 GB


def find(effects: Effects, keys: Sequence[Any], argument: str) -> Effect:
    """The effect of one column, by name or position, or of a pair of them in either order."""
    columns = [name for name, effect in effects.by_name.items() if effect.term is not None]
    names = [
        columns[key]
        if isinstance(key, int | np.integer) and str(key) not in columns and 0 <= key < len(columns)
        else str(key)
        for key in keys
    ]
    for name in " × ".join(names), " × ".join(reversed(names)):
        if name in effects.by_name:
            return effects.by_name[name]
    if len(names) == 2 and set(names) <= effects.by_name.keys():
        raise InputError(f"The model has no pair of {names[0]!r} and {names[1]!r}.", kind="no such column")
    unknown = next((name for name in names if name not in effects.by_name), " × ".join(names))
    raise no_such_column(unknown, list(effects.by_name), argument)


def shape_frame(effects: Effects, effect: Effect) -> pl.DataFrame:
    _, scales, values = effects.shape(effect)
    places = np.indices(values.shape[1:]).reshape(len(scales), -1)
    values, columns = values.reshape(len(values), -1), [_series(*each) for each in zip(scales, places)]
    shares = scales[0].shares if len(scales) == 1 else None
    if isinstance(term := effect.term, Number) and term.indicator:  # a gap has a row of its own
        marker = effect.linear[1]
        gap = effects.at(effect, np.array([term.mean])) + effects.slopes[:, [marker]]
        values, columns = np.hstack([values, gap]), [columns[0].extend_constant(None, 1)]
        if shares is not None:
            shares = np.append(shares * (1 - effects.schema.centers[marker]), effects.schema.centers[marker])
    frames = []
    for own in values:
        figures = {"effect": own} if shares is None else {"effect": own, "share": shares}
        named = {f"{each.name} (value)" if each.name in figures else each.name: each for each in columns}
        frames.append(pl.DataFrame(named | figures))
    return _by_output(effects.schema, frames)


def contributions(effects: Effects, intercepts: Floats, rows: intake.NewRows) -> pl.DataFrame:
    schema, linear = effects.schema, rows.X.tocsr() if is_sparse(rows.X) else rows.X
    if rows.n * len(effects.used) * len(intercepts) > MOST_CONTRIBUTIONS:
        size = (
            f" has {rows.n:,} rows, and the model {len(effects.used):,} effects, which would take over 8 GB."
        )
        raise InputError(Option("X"), size, " Give fewer rows at a time.", kind="too large")
    if not isinstance(linear, PackedMatrix):  # its gaps are filled already
        require_finite(linear, "X", schema.linear.feature_names)
    parts = {AVERAGE: np.repeat((intercepts + effects.slopes @ schema.centers)[:, None], rows.n, axis=1)}
    if rows.n and (offset := rows.offset) is not None:
        parts[OFFSET] = np.broadcast_to(offset, parts[AVERAGE].shape)
    for effect in effects.used:
        parts[f"{effect.name} (effect)" if effect.name in parts else effect.name] = effects.on_rows(
            effect, linear
        )
    frames = [pl.DataFrame({name: own[k] for name, own in parts.items()}) for k in range(len(intercepts))]
    return _by_output(schema, frames)


def plot(effects: Effects, of: Any, ax: Any) -> Any:
    if of is None:
        chosen = effects.largest_first()[:USUAL_PANELS]
    else:
        keys = [of] if isinstance(of, tuple) else intake.listed(of)
        chosen = [find(effects, key if isinstance(key, tuple | list) else [key], "of") for key in keys]
    if not 0 < len(chosen) <= MOST_PANELS:
        fault = f" must name from 1 to {MOST_PANELS} columns or pairs."
        said = (
            ("The model uses no column, so it has no shape to draw.",)
            if of is None
            else (Option("of"), fault)
        )
        raise InputError(*said, kind="out of range")
    return shapes.plot_shapes(
        drawn_shapes(effects, chosen), effect_label(effects.schema), outputs(effects.schema), ax
    )


def drawn_shapes(effects: Effects, chosen: Sequence[Effect]) -> list[shapes.Shape]:
    """Of several classes or responses, a pair is drawn for the one on which it has most effect."""
    found, labels = [], outputs(effects.schema)
    for effect in chosen:
        shape = effects.shape(effect)
        if labels and len(shape.scales) == 2:
            k = int(effects.sizes(effect).argmax())
            shape = shape._replace(name=f"{shape.name}: {labels[k]}", effects=shape.effects[k : k + 1])
        found.append(shape)
    return found


def outputs(schema: Schema) -> list[str]:
    return [str(label) for label in schema.labels or ()] if schema.family.multi_output else []


def effect_label(schema: Schema) -> str:
    family = schema.family
    if family.log_link or schema.log_target is not None:
        return "Effect on the log"
    if family.task == "survival":
        return "Effect on log hazard"
    return f"Effect on {family.link_name}" if schema.classes else "Effect"


def _series(scale: shapes.Scale, places: np.ndarray) -> pl.Series:
    values = scale.values[places]
    if scale.kind == "levels":
        return pl.Series(scale.name, values.tolist(), pl.String)
    if scale.kind != "date":
        return pl.Series(scale.name, values)
    times = pl.Series(scale.name, (values * MICROSECONDS_PER_DAY).round().astype("datetime64[us]"))
    return times if (values % 1).any() else times.cast(pl.Date)


def _by_output(schema: Schema, frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One class or response after another."""
    if not (labels := outputs(schema)):
        return frames[0]
    heading = "response" if schema.classes is None else "class"
    heading = f"({heading})" if heading in frames[0].columns else heading
    return pl.concat(
        frame.insert_column(0, pl.Series(heading, [label] * frame.height, pl.String))
        for label, frame in zip(labels, frames)
    )
