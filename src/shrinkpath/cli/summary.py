"""What `fit` prints for a person to read."""

from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from shrinkpath.cli.coefficients import print_coefficients
from shrinkpath.cli.terminal import Screen, cell, facts, table
from shrinkpath.display import counted, format_number, format_value
from shrinkpath.report import Analysis

_RULES = {"min": "the best CV score", "1se": "the largest within one standard error of the best"}


def print_fit(analysis: Analysis, notes: list[str], files: list[Path]) -> None:
    screen, model, winner = Screen(), analysis.model, analysis.winner
    passes = max(cv.path.passes or 0 for cv in analysis.methods.results.values())  # which the methods share
    roles = model.schema.column_roles["y"]
    sizes = [counted(model.schema.n_rows or 0, "training row")]
    sizes += [counted(analysis.n_test, "test row")] if analysis.n_test else []
    sizes += [counted(model.schema.n_features, "feature"), f"{model.family.name} family"]
    sizes += [f"fitted in {counted(passes, 'pass')}"] if passes else []
    screen.title(f"{format_value(roles)} in {analysis.data_name}", ", ".join(sizes))

    folds = counted(analysis.n_folds, "fold")
    repeats = f", repeated {winner.repeats} times" if winner.repeats > 1 else ""
    screen.section(f"{winner.metric_label} on {folds}{repeats}", *_comparison(analysis))
    heading = "Winner" if len(analysis.methods.results) > 1 else "Model"
    screen.section(f"{heading}: {winner.method}", facts(_figures(analysis)))
    print_coefficients(model, screen)
    screen.notes(notes)
    screen.written(files)


def _comparison(analysis: Analysis) -> list[RenderableType]:
    rows = analysis.methods.table().to_dicts()
    grid = table(["method", "λ", "selected", "CV score", "± se", "behind", "± se", ""], "<>>>>>><")
    for row in rows:
        is_best = row["verdict"] == "best"
        gap = ["", ""] if is_best else [format_number(row["gap"]), format_number(row["paired_se"])]
        figures = [format_number(row[key]) for key in ("lambda", "n_nonzero", "cv_error", "se")]
        verdict = cell(row["verdict"], {"best": "green", "tie": "yellow"}.get(row["verdict"], "dim"))
        grid.add_row(*map(cell, [row["method"], *figures, *gap]), verdict, style="bold" if is_best else "")
    if not (ties := [row["method"] for row in rows if row["verdict"] == "tie"]):
        return [grid]
    verb = "are" if len(ties) > 1 else "is"
    tie = f"A tie: {' and '.join(ties)} {verb} too close to the winner to tell apart."
    return [grid, cell(tie, "dim")]


def _figures(analysis: Analysis) -> list[tuple[str, str | Text]]:
    model, winner = analysis.model, analysis.winner
    noun = "score" if winner.maximize else "error"
    figures: list[tuple[str, str | Text]] = [("penalty", _figure(model.lam, _RULES[analysis.rule], "λ = "))]
    if model.relax != 1:
        figures.append(("relaxation", _figure(model.relax, "0 is the unpenalized refit, 1 the lasso")))
    figures.append((f"CV {noun}", _figure(analysis.cv_error, "the figure used for tuning, so optimistic")))
    if (nested := analysis.nested) is not None:
        spread = f"± {format_number(nested.se)}; the whole procedure, on rows that tuning never saw"
        figures.append((f"nested {noun}", _figure(nested.mean, spread)))
        skill = "the model does better" if nested.has_skill else "the model shows no skill beyond it"
        figures.append(("null model", _figure(nested.null_mean, skill)))
    if analysis.test_score is None:
        figures.append((f"test {noun}", cell("no test rows; see --test-fraction and --nested", "dim")))
    else:
        rows = f"{winner.metric} on {counted(analysis.n_test or 0, 'row')}, scored once"
        figures.append((f"test {noun}", _figure(analysis.test_score, rows)))
    verdict = cell("certified", "green") if model.converged else cell("NOT certified", "bold red")
    detail = f"kkt {format_number(model.kkt)}, tolerance {winner.path.options.tol:g}"
    return [*figures, ("certificate", verdict + cell(f"  {detail}", "dim not bold"))]


def _figure(value: float, meaning: str, prefix: str = "") -> Text:
    return Text.assemble((prefix + format_number(value), "bold"), (f"  {meaning}", "dim"))
