"""How well the model predicts some rows, shown in the way that suits its family."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.model import Model
from shrinkpath.plots import diagnostics as plots
from shrinkpath.report import measures
from shrinkpath.report.charts import Chart, chart
from shrinkpath.report.scored import Scored, random_rows
from shrinkpath.report.wording import amount, name, number, percent

MAX_POINTS = 1000
MAX_RESPONSE_CHARTS = 4
MAX_TABLE_SIDE = 20  # classes or responses

_BARS = "Bars are one standard error. On the dashed line, predictions are right on average."


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    head: list[str]
    rows: list[list[str]]  # each begins with its heading
    shades: list[list[float]] | None = None  # from 0 to 1, for the cells after the heading


@dataclass(frozen=True)
class Diagnostics:
    finding: str  # one sentence for the summary; empty if there is nothing to add to the score
    figures: dict[str, str]  # label → value
    charts: list[Chart]
    tables: list[Table] = field(default_factory=list)


def diagnose(model: Model, rows: Scored) -> Diagnostics:
    family = model.family
    if family.quadratic:
        return (_several_responses if family.multi_output else _one_response)(model, rows)
    by_task = {"binary": _binary, "multiclass": _multiclass, "survival": _survival, "regression": _means}
    return by_task[family.task](model, rows)


def _one_response(model: Model, rows: Scored) -> Diagnostics:
    predicted, observed, smearing = rows.predicted[0], rows.observed[0], model.schema.log_target
    explained, rmse, mae = _errors(predicted, observed, rows.weights)
    scale = "" if smearing is None else " (log scale)"
    figures = {f"R²{scale}": number(explained)}
    if smearing is not None:
        figures[f"Root mean squared error{scale}"] = number(rmse)
        with np.errstate(over="ignore"):
            _, rmse, mae = _errors(np.exp(predicted) * smearing, np.exp(observed), rows.weights)
    units = "" if smearing is None else " (original units)"
    figures |= {f"Root mean squared error{units}": number(rmse), f"Mean absolute error{units}": number(mae)}
    miss = f"misses by {number(mae)} on average{units}"
    if explained is None:
        finding = f"It {miss}."
    elif explained > 0:
        finding = f"It explains {percent(explained)} of the variation in those rows{scale}, and {miss}."
    else:
        finding = f"It {miss}, and does no better than the mean of those rows would."
    shown, sampled = _sample(len(observed))
    points = predicted[shown], observed[shown]
    charts = [
        _agreement("Observed against predicted", *points, scale, sampled),
        chart(
            "Residuals",
            f"A curve or a funnel here is a pattern that the model misses.{sampled}",
            partial(plots.plot_residuals, *points),
            f"Predicted{scale}",
            "Observed − predicted",
        ),
    ]
    return Diagnostics(finding, figures, charts)


def _several_responses(model: Model, rows: Scored) -> Diagnostics:
    responses = list(zip(map(name, model.schema.labels or ()), rows.predicted, rows.observed))
    errors = [_errors(predicted, observed, rows.weights) for _, predicted, observed in responses]
    is_crowded = len(responses) > MAX_RESPONSE_CHARTS
    plotted = f" The first {MAX_RESPONSE_CHARTS} are plotted." if is_crowded else ""
    table = Table(
        "Each response",
        _first(MAX_TABLE_SIDE, len(responses), "first", "responses") + plotted,
        ["Response", "R²", "Root mean squared error", "Mean absolute error"],
        [[label, *map(number, row)] for (label, *_), row in zip(responses[:MAX_TABLE_SIDE], errors)],
    )
    shown, sampled = _sample(len(rows.weights))
    charts = [
        _agreement(label, predicted[shown], observed[shown], "", sampled)
        for label, predicted, observed in responses[:MAX_RESPONSE_CHARTS]
    ]
    explained = [share for share, *_ in errors if share is not None]
    if not explained:
        return Diagnostics("", {}, charts, [table])
    finding = f"Its R² runs from {number(min(explained))} to {number(max(explained))} over the responses."
    return Diagnostics(finding, {"Mean R²": number(float(np.mean(explained)))}, charts, [table])


def _means(model: Model, rows: Scored) -> Diagnostics:
    """Counts, amounts and users' own families, whose single rows are too noisy to read."""
    predicted, observed = rows.predicted[0], rows.observed[0]
    exposure = np.ones(len(observed)) if rows.exposure is None else rows.exposure
    unit, base = ("mean", "rows") if rows.exposure is None else ("rate", "exposure")
    expected, total = predicted @ rows.counts, observed @ rows.counts
    figures = {"Observed total": amount(total), "Expected total": amount(expected)}
    finding = f"It expects a total of {amount(expected)} in those rows, where {amount(total)} was observed."
    groups = measures.calibration(predicted, observed, rows.weights, exposure)
    caption = f"Rows are grouped by their expected {unit}. {_BARS}"
    plot = partial(plots.plot_calibration, *groups)
    charts = [chart("Observed against expected", caption, plot, f"Expected {unit}", f"Observed {unit}")]
    if total > 0 and expected > 0 and observed.min() >= 0:
        figures = {"Observed ÷ expected": number(total / expected)} | figures
        curve = measures.gains(predicted / exposure, rows.weights * exposure, rows.weights * observed)
        charts.append(
            chart(
                "How well it ranks",
                f"The top fifth of the {base}, by expected {unit}, holds {percent(np.interp(0.2, *curve))} "
                "of the observed total. The dashed line is chance.",
                partial(plots.plot_gains, *curve),
                f"Share of {base}, highest expected first",
                "Share of observed total",
            )
        )
    return Diagnostics(finding, figures, charts)


def _binary(model: Model, rows: Scored) -> Diagnostics:
    chances, observed, auc = rows.predicted[0], rows.observed[0], rows.score("auc")
    table, accuracy, finding = _classified(model, rows, np.stack([1 - observed, observed]))
    figures = {"Classified correctly": accuracy, "Brier score": number(rows.score("mse"))}
    charts = [_calibration(rows, chances, observed, "Predicted probability", "Observed share")]
    if auc is not None:
        figures = {"AUC": number(auc)} | figures
        finding = f"Its AUC is {number(auc)}, where chance gives 0.5. {finding}"
        curve = measures.gains(rows.eta[0], rows.weights * (1 - observed), rows.weights * observed)
        caption = (
            "The higher the curve, the better the model tells the classes apart. The dashed line is chance."
        )
        roc = partial(plots.plot_gains, *curve)
        charts.insert(0, chart("ROC curve", caption, roc, "False positive rate", "True positive rate"))
    return Diagnostics(finding, figures, charts, [table])


def _multiclass(model: Model, rows: Scored) -> Diagnostics:
    table, accuracy, finding = _classified(model, rows, rows.observed)
    right = (model.family.classify(rows.eta) == rows.values).astype(float)
    confidence = rows.predicted.max(axis=0)
    charts = [_calibration(rows, confidence, right, "Probability of the predicted class", "Share correct")]
    figures = {"Classified correctly": accuracy, "Log loss": number(rows.score("log_loss"))}
    return Diagnostics(finding, figures, charts, [table])


def _survival(model: Model, rows: Scored) -> Diagnostics:
    groups = measures.equal_groups(rows.eta[0], rows.weights, 3)
    labels = [["All rows"], ["Lower risk", "Higher risk"], ["Low risk", "Middle risk", "High risk"]]
    curves, lines = {}, []
    for code, label in enumerate(labels[groups.max()]):
        start, stop, event, _ = rows.values[groups == code].T
        times, shares = measures.kaplan_meier(start, stop, event, rows.weights[groups == code])
        halved = times[shares <= 0.5 + 1e-12]
        median = number(halved[0]) if len(halved) else "not reached"
        lines.append([label, f"{len(stop):,}", f"{event.sum():,.0f}", median])
        curves[label] = measures.thinned_steps(times, shares)
    pooled = " Strata are pooled." if model.schema.labels else ""
    caption = f"Kaplan–Meier curves of what was observed, with rows grouped by predicted risk.{pooled}"
    plot = partial(plots.plot_survival, curves)
    charts = [chart("Survival by risk group", caption, plot, "Time", "Share without the event")]
    tables = [Table("Risk groups", "", ["Group", "Rows", "Events", "Median time"], lines)]
    if (concordance := rows.score("concordance")) is None:
        return Diagnostics("", {}, charts, tables)
    finding = (
        f"It gives the higher risk to the earlier event in {percent(concordance)} of comparable pairs, "
        "where chance gives 50%."
    )
    return Diagnostics(finding, {"Harrell's C": number(concordance)}, charts, tables)


def _classified(model: Model, rows: Scored, observed: Floats) -> tuple[Table, str, str]:
    """The confusion table, the accuracy and a sentence about it."""
    counts = measures.confusion(observed * rows.counts, model.family.classify(rows.eta))
    totals = counts.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:MAX_TABLE_SIDE])
    labels = [name((model.classes or ())[k]) for k in shown]
    cells = counts[np.ix_(shown, shown)]
    whole = np.allclose(cells, cells.round(), rtol=0, atol=1e-3)
    table = Table(
        "Confusion table",
        "Each row of data is given its likeliest class. "
        + _first(MAX_TABLE_SIDE, len(totals), "commonest", "classes"),
        ["Observed ↓ Predicted →", *labels],
        [[label, *(f"{cell:,.{0 if whole else 1}f}" for cell in row)] for label, row in zip(labels, cells)],
        (cells / np.where(totals > 0, totals, 1)[shown, None]).tolist(),
    )
    accuracy, commonest = (percent(part / totals.sum()) for part in (counts.trace(), totals.max()))
    finding = f"It classifies {accuracy} correctly, where always naming the commonest class gets {commonest}."
    return table, accuracy, finding


def _calibration(rows: Scored, chances: Floats, observed: Floats, x: str, y: str) -> Chart:
    groups = measures.calibration(chances, observed, rows.weights, np.ones(len(chances)))
    caption = f"Rows are grouped by predicted probability. {_BARS}"
    return chart("Calibration", caption, partial(plots.plot_calibration, *groups), x, y)


def _agreement(title: str, predicted: Floats, observed: Floats, scale: str, sampled: str) -> Chart:
    caption = f"Each point is a row. Perfect predictions would lie on the dashed line.{sampled}"
    plot = partial(plots.plot_agreement, predicted, observed)
    return chart(title, caption, plot, f"Predicted{scale}", f"Observed{scale}")


def _errors(predicted: Floats, observed: Floats, weights: Floats) -> tuple[float | None, float, float]:
    """R², or None for a constant response; the root mean squared error; the mean absolute error."""
    residuals = observed - predicted
    mse, variance = residuals**2 @ weights, (observed - observed @ weights) ** 2 @ weights
    explained = float(1 - mse / variance) if np.ptp(observed) else None
    return explained, float(np.sqrt(mse)), float(np.abs(residuals) @ weights)


def _sample(n_rows: int) -> tuple[Indices, str]:
    """The rows to draw, and a sentence if they are not all."""
    if n_rows <= MAX_POINTS:
        return np.arange(n_rows), ""
    shown = random_rows(n_rows, MAX_POINTS)
    return shown, f" A random {MAX_POINTS:,} of the {n_rows:,} rows are drawn."


def _first(most: int, count: int, which: str, things: str) -> str:
    return "" if count <= most else f"The {most} {which} of {count:,} {things} are shown."
