"""How often columns are selected: in simulations, and over resamples."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.display import format_number
from shrinkpath.plots import style
from shrinkpath.plots.labels import label_capacity, label_left_ends
from shrinkpath.plots.paths import MAX_GREY_CURVES, MAX_LABELS
from shrinkpath.plots.penalty_axis import PenaltyAxis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_BAR_PENALTIES, MAX_BAR_COLUMNS = 6, 20
_OUTCOME_COLORS = (style.PALETTE[0], style.PALETTE[6], style.ACCENT, style.FAINT)
_ABOVE = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.1, "handlelength": 1}


def plot_shares(
    lambdas: Floats,
    values: Floats,
    names: Sequence[str],
    *,
    label: str,
    threshold: float | None = None,
    reference: Floats | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each row of `values` (m, L) against λ, with the highest named. Those below `threshold` are muted.

    `reference`, shaped like `values`, sets the scale and chooses the named rows, so that panels can agree.
    """
    ax = style.styled(ax)
    axis = PenaltyAxis(ax, lambdas)
    curves = axis.along(values, "values")
    reference = values if reference is None else reference
    # A threshold judges the peaks. Otherwise most curves may peak at 1, and their means tell them apart.
    ranked = _leading(reference.max(axis=1) if threshold else reference.mean(axis=1), MAX_GREY_CURVES)
    named, unnamed = np.split(ranked, [min(MAX_LABELS, label_capacity(ax))])
    is_above = curves.max(axis=1) >= (threshold or 0)
    colors = [color if is_above[j] else style.MUTED for j, color in zip(named, style.PALETTE)]
    marker = "o" if len(axis.x) == 1 else ""
    for j in unnamed:
        color = style.PRIMARY if threshold and is_above[j] else style.FAINT
        ax.plot(axis.x, curves[j], color=color, lw=0.6, alpha=0.7, marker=marker, ms=2)
    for j, color in zip(named, colors):
        ax.plot(axis.x, curves[j], color=color, lw=1.7 if is_above[j] else 0.8, marker=marker, zorder=3)
    top = 1.0 if threshold else float(reference.max()) or 1.0
    ax.set_ylim(-0.02 * top, 1.04 * top)
    label_left_ends(ax, axis.x[0], curves[named, 0], [names[j] for j in named], colors)
    if threshold:
        (line,) = ax.plot([axis.x[0], ax.get_xlim()[1]], [threshold] * 2, color=style.INK, lw=0.9, ls="--")
        style.legend(ax, {f"threshold = {format_number(threshold)}": line}, loc="upper right")
    style.name_axes(ax, y=label)
    return ax


def plot_study(
    lambdas: Floats,
    values: Floats,
    errors: Floats,
    names: Sequence[str],
    *,
    label: str,
    title: str,
    reference: Floats | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """`values` (p, L) as bars with their standard `errors`; as curves if there are many penalties.

    Where there are many columns, those highest in `reference`, or else in `values`, are shown.
    """
    reference = values if reference is None else reference
    if len(lambdas) > MAX_BAR_PENALTIES:
        ax = plot_shares(lambdas, values, names, label=label, reference=reference, ax=ax)
        style.name_axes(ax, title=title)
        return ax
    from matplotlib import colormaps

    ax = style.styled(ax)
    shown = np.sort(np.argsort(-reference.mean(axis=1), kind="stable")[:MAX_BAR_COLUMNS])
    width, shades = 0.8 / len(lambdas), colormaps["Blues"](np.linspace(0.95, 0.35, len(lambdas)))
    entries = {}
    for place, i in enumerate(lambdas.argsort(kind="stable")):
        x = np.arange(len(shown)) - 0.4 + (place + 0.5) * width
        heights, reach = values[shown, i], errors[shown, i]
        entries[f"λ = {format_number(lambdas[i])}"] = ax.bar(x, heights, width, color=shades[place])
        ax.vlines(x, heights - reach, heights + reach, color=style.ACCENT, lw=0.9)
    _label_bars(ax, [style.short_name(names[j]) for j in shown])
    style.legend(ax, entries, loc="best")
    note = None if len(shown) == len(names) else f"The leading {len(shown)} of {len(names):,} columns"
    style.name_axes(ax, title=title, x=note, y=f"{label} (± 1 standard error)")
    return ax


def plot_studies(panels: Sequence[Mapping[str, Any]], *, ax: Any = None) -> "Figure":
    """`plot_study(**panel)` for each panel, with the same columns on the same scale."""
    reference = np.max([panel["values"] for panel in panels], axis=0)
    axes = style.panels(len(panels), ax, size=(5.2, 4.0))
    for place, panel in zip(axes, panels):
        plot_study(**panel, reference=reference, ax=place)
    for place in axes[1:]:
        place.set_ylabel("")
        if (legend := place.get_legend()) is not None:
            legend.remove()
    return style.whole_figure(axes[0])


def plot_outcomes(
    lambdas: Floats, outcomes: Sequence[tuple[str, Floats]], *, title: str, ax: "Axes | None" = None
) -> "Axes":
    """The named (L,) shares of four outcomes, stacked at each penalty."""
    ax = style.styled(ax)
    order, floor, entries = lambdas.argsort(kind="stable"), np.zeros(len(lambdas)), {}
    is_roomy = len(order) <= 2 * MAX_BAR_PENALTIES
    for (name, shares), color in zip(outcomes, _OUTCOME_COLORS):
        bars = ax.bar(np.arange(len(order)), shares[order], 0.7 if is_roomy else 1, floor, color=color)
        if is_roomy:
            texts = [f"{100 * share:.3g}%" if share >= 0.05 else "" for share in shares[order]]
            ink = style.INK if color == style.FAINT else "white"
            ax.bar_label(bars, texts, label_type="center", color=ink, fontsize=style.SMALL_SIZE)
        entries[style.short_name(name)], floor = bars, floor + shares[order]
    ticks = np.arange(len(order))[:: 1 if is_roomy else ceil(len(order) / 6)]
    ax.set_xticks(ticks, [format_number(lam) for lam in lambdas[order][ticks]])
    ax.set_ylim(0, 1)
    style.legend(ax, entries, ncols=len(entries), **_ABOVE)
    style.name_axes(ax, title=title, x="Penalty λ", y="Share of repetitions")
    return ax


def _leading(heights: Floats, count: int) -> Indices:
    return np.argsort(-heights, kind="stable")[: min(count, np.count_nonzero(heights))]


def _label_bars(ax: "Axes", texts: list[str]) -> None:
    is_crowded = max(map(len, texts)) * len(texts) > 10 * ax.bbox.width / ax.figure.dpi
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(np.arange(len(texts)), texts, **style.as_is(**slant))
