"""Estimates with their intervals, the evidence from knockoffs, and prediction intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from shrinkpath.arrays import Floats, Mask
from shrinkpath.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES, _RUNNERS_UP = 25, 5
_WIDEST_LOG_RATIO = 20.0  # a longer interval runs off the axis
_MOST_ROWS = 2000  # more than there are pixels across


def plot_effects(
    names: Sequence[str],
    estimate: Floats,
    lower: Floats,
    upper: Floats,
    *,
    label: str,
    title: str,
    is_ratio: bool,
    ax: "Axes | None" = None,
) -> "Axes":
    """A forest plot, in the order given, of the clearest effects. Ratios are given as their logarithms."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shown = np.sort(np.argsort(-np.abs(estimate) / (upper - lower), kind="stable")[:MOST_LINES])
    ax = _lines(ax, [names[j] for j in shown])
    values = np.array([estimate, lower, upper])[:, shown]
    is_clear = (values[1] > 0) | (values[2] < 0)
    if is_ratio:
        values = np.exp(values.clip(-_WIDEST_LOG_RATIO, _WIDEST_LOG_RATIO))
    colors, heights = np.where(is_clear, style.PRIMARY, style.MUTED), np.arange(len(shown))
    ax.axvline(float(is_ratio), color=style.INK, lw=0.8)
    ax.hlines(heights, values[1], values[2], colors=colors.tolist(), lw=1.6)
    ax.scatter(values[0], heights, s=26, c=colors.tolist(), zorder=3)
    if is_ratio:
        _ratio_axis(ax)
    else:
        style.compact_ticks(ax.xaxis)
    style.name_axes(ax, title=title + _share_shown(len(shown), len(names)), x=label)
    return ax


def plot_evidence(
    names: Sequence[str],
    values: Floats,
    is_selected: Mask,
    *,
    needed: float,
    fewest: int,
    title: str,
    ax: "Axes | None",
) -> "Axes":
    """Bars of decreasing e-values, with the value that selection `needed` of the `fewest` that it can take."""
    end = min(max(int(is_selected.sum()) + _RUNNERS_UP, MOST_LINES), len(names))
    labels, values, is_selected = list(names[:end]), values[:end], is_selected[:end]
    if end > MOST_LINES:
        gap = slice(MOST_LINES // 2, end - MOST_LINES // 2)
        labels[gap] = [f"… {gap.stop - gap.start:,} more"]
        values = np.insert(np.delete(values, gap), gap.start, 0)
        is_selected = np.insert(np.delete(is_selected, gap), gap.start, False)
    ax = _lines(ax, labels)
    colors = np.where(is_selected, style.PRIMARY, style.FAINT)
    ax.barh(np.arange(len(colors)), values, height=0.65, color=colors.tolist())
    ax.axvline(needed, color=style.INK, lw=0.9, ls="--")
    rule = "the dashed line is what selection needs"
    if not is_selected.any():
        rule = f"none is selected unless {fewest:,} pass the dashed line"
    style.name_axes(ax, title=title, x=f"Evidence (e-value); {rule}")
    return ax


def plot_prediction_intervals(
    predicted: Floats, intervals: Floats, *, level: float, label: str, ax: "Axes | None" = None
) -> "Axes":
    """Each row's prediction and interval, in increasing order of the prediction."""
    ax = style.styled(ax)
    ranks = np.unique(np.linspace(0, len(predicted) - 1, min(len(predicted), _MOST_ROWS)).astype(np.intp))
    rows = np.argsort(predicted, kind="stable")[ranks]
    bars = ax.vlines(ranks + 1, *intervals[rows].T, color=style.FAINT, lw=1.2)
    points = ax.scatter(ranks + 1, predicted[rows], s=9, color=style.PRIMARY, zorder=3)
    style.compact_ticks(ax.xaxis)
    style.legend(ax, {"prediction": points, f"{level * 100:g}% interval": bars}, loc="upper left")
    style.name_axes(ax, title="Prediction intervals", x="Rows, in order of their predictions", y=label)
    return ax


def _lines(ax: "Axes | None", names: Sequence[str]) -> "Axes":
    """Axes with a line for each name, from the top down."""
    ax = style.styled(ax)
    ax.grid(False, axis="y")
    ax.grid(axis="x", color=style.GRID, linewidth=0.8)
    labels = [style.short_name(name, 2 * style.MAX_NAME_LENGTH - 12) for name in names]
    ax.set_yticks(np.arange(len(names)), labels, **style.as_is(color=style.INK))
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    return ax


def _ratio_axis(ax: "Axes") -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    steps = (1, 2, 5) if high / low < 1000 else (1,)
    ax.xaxis.set_major_locator(MaxNLocator(7) if high / low < 8 else LogLocator(subs=steps))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}")


def _share_shown(shown: int, total: int) -> str:
    return f": the clearest {shown} of {total:,}" if shown < total else ""
