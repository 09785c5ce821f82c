"""Plots as images for the page.

Each is one panel about as wide as a phone, so its text stays legible there, and wider screens set several
side by side. Margins are fixed, because a layout engine would draw everything twice.
"""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from shrinkpath import plots
from shrinkpath.assessment import Assessment
from shrinkpath.display import capitalized
from shrinkpath.model import Model, explaining
from shrinkpath.plots.shapes import Shape, effect_limits, plot_shape
from shrinkpath.report.analysis import Analysis
from shrinkpath.report.coefficients import output_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CLASS_CHARTS, MAX_SHAPE_CHARTS = 6, 24

# Text stays text, so that the browser supplies the glyphs of any script. The salt makes the file repeatable.
_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "shrinkpath", "figure.autolayout": False}
_LEFT, _RIGHT, _BOTTOM = 0.64, 0.16, 0.46  # inches


@dataclass(frozen=True)
class Canvas:
    width: float  # inches
    height: float
    top: float  # the margin above the axes
    room: float = 0.0  # more on the other sides, for the names of levels and a key of colours


PLAIN = Canvas(4.0, 3.0, 0.1)
CURVE = Canvas(3.4, 2.9, 0.42)  # with room for the count of coefficients
SHAPE = Canvas(3.7, 3.2, 0.1, 0.3)
PATH = Canvas(4.1, 3.7, 0.42)
WIDE_PATH = Canvas(5.8, 3.6, 0.42)  # alone in its row, yet still legible on a phone


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    image: str  # a data URI


def assessment_charts(assessment: Assessment) -> list[Chart]:
    return [Chart(panel.title, panel.caption, _image(panel.draw, PLAIN)) for panel in assessment.charts()]


def cv_charts(analysis: Analysis) -> list[Chart]:
    """Each method's curve, on one scale."""
    results, best = list(analysis.methods.results.values()), analysis.winner
    curves = [cv.plot_arguments() | {"title": None} for cv in results]
    limits = plots.score_limits(curves)

    def image(curve: dict[str, Any]) -> str:
        def draw(ax: "Axes") -> None:
            plots.plot_cv(**curve, limits=limits, ax=ax)
            ax.locator_params("y", nbins=6)
            plots.rule_best_score(ax, best.best_score)

        return _image(draw, CURVE)

    return [Chart(capitalized(cv.method), "", image(curve)) for cv, curve in zip(results, curves)]


def path_charts(analysis: Analysis) -> list[Chart]:
    """The winner's standardized coefficients along the path: a chart for each of the first few classes."""
    path = analysis.winner.choice(analysis.rule).path
    schema = path.schema
    names, sources, curves = path.lines()
    details: dict[str, Any] = {
        "names": names,
        "sources": sources,
        "marks": {"chosen λ": analysis.model.lam},
        "colors": {},  # shared by the charts, so that a column keeps its colour
    } | path.axis_details()
    del details["n_nonzero"]  # each chart counts its own lines

    def image(k: int, canvas: Canvas) -> str:
        return _image(lambda ax: plots.plot_path(path.lambdas, curves[k], ax=ax, **details), canvas)

    if not path.family.multi_output:
        return [Chart(f"{capitalized(analysis.winner.method)} path", "", image(0, WIDE_PATH))]
    labels = (schema.labels or ())[:MAX_CLASS_CHARTS]
    return [Chart(output_name(schema.classes, label), "", image(k, PATH)) for k, label in enumerate(labels)]


def shape_charts(model: Model) -> list[Chart]:
    """The largest effects of a model that has curves or pairs: the columns', and then the pairs'."""
    if model.schema.linear is model.schema:
        return []
    effects = model.effects
    label, outputs = explaining.effect_label(model.schema), explaining.outputs(model.schema)
    drawn = explaining.drawn_shapes(effects, effects.largest_first()[:MAX_SHAPE_CHARTS])
    limits = effect_limits(drawn)

    def chart(shape: Shape) -> Chart:
        return Chart(
            shape.name, "", _image(lambda ax: plot_shape(shape, label, outputs, limits, ax=ax), SHAPE)
        )

    return list(map(chart, sorted(drawn, key=lambda shape: len(shape.scales))))


def _image(draw: Callable[["Axes"], Any], canvas: Canvas) -> str:
    from matplotlib import rc_context
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    width, height = canvas.width, canvas.height
    left, right, bottom = (margin + canvas.room for margin in (_LEFT, _RIGHT, _BOTTOM))
    box = left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + canvas.top) / height
    svg = io.BytesIO()
    with rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), dpi=72, facecolor="white")
        draw(figure.add_axes(box))
        FigureCanvasSVG(figure).print_svg(svg, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
