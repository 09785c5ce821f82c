"""What the analysis found, in plain sentences. Every number in them comes from the run."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from shrinkpath.display import capitalized, counted, format_number, listed
from shrinkpath.families import Quantile
from shrinkpath.model import Model
from shrinkpath.notes import Note, Option, Voice, merged
from shrinkpath.report.analysis import Analysis
from shrinkpath.report.coefficients import used_sources

MAY_BE_NOISE = "The model showed no skill, so these coefficients may be only noise."
_SIZE_OF_CURVES = " A curve or pair has no one coefficient, and its figure per SD is its effect's own SD."
_N_NAMED = 3  # columns, in the sentence about them


def target(analysis: Analysis) -> str:
    given = analysis.target or analysis.model.schema.column_roles.get("y", "y")
    if analysis.target is None and analysis.model.family.task == "survival" and not isinstance(given, str):
        return f"survival ({listed(given)})"
    return listed([given] if isinstance(given, str) else given)


def checks(analysis: Analysis) -> list[str]:
    return in_order(
        analysis.comparison.checks if analysis.checks is None else analysis.checks, analysis.voice
    )


def notes(analysis: Analysis) -> list[str]:
    """The choices that were made for the user, and then what was done to rows and columns."""
    said = [*analysis.statements, *_about_the_target(analysis), *analysis.notes, *analysis.winner.path.notes]
    return in_order(said, analysis.voice)


def in_order(said: Iterable[str], voice: Voice) -> list[str]:
    """Merged and worded. Routine coding goes last, so that what was dropped or filled is read first."""
    return [note.worded(voice) for note in sorted(merged(said), key=lambda note: note.kind == "coding")]


def positive_class(classes: Sequence[Any]) -> Note:
    return Note(
        f"The positive class is {str(classes[1])!r}, against {str(classes[0])!r}. ",
        Option("positive"),
        " chooses the other.",
        kind="positive class",
    )


def method_choice(analysis: Analysis, verdicts: list[dict[str, Any]]) -> str:
    """`verdicts` are the rows of the comparison's table."""
    cv = analysis.winner
    if len(verdicts) == 1:
        chooser = "cross-validation" if analysis.rule in cv.choices else analysis.rule.upper()
        return f"The method is {cv.method}, with its penalty chosen by {chooser}."
    tied = [row["method"] for row in verdicts if row["verdict"] == "tie"]
    # A steady gap can still be too small to matter, so its size is given.
    gaps = [
        f"{row['method']} by {format_number(row['gap'])}" for row in verdicts if row["verdict"] == "worse"
    ]
    leads = f"leads {listed(gaps)}, on a score of {format_number(cv.best_score)}"
    best = f"{capitalized(cv.method)} scored best in cross-validation"
    if not tied:
        return f"{best}, where it {leads}."
    tie = f"{best}, but it is a tie with {listed(tied)}: the gap is within the noise."
    return f"{tie} It {leads}." if gaps else tie


def about_curves(analysis: Analysis) -> str | None:
    """What curves and pairs gained on the linear model; or without them, that they would clearly help."""
    if (linear := analysis.linear) is None:
        return None if (note := analysis.advice_on_curves) is None else note.worded(analysis.voice)
    options, verdict = analysis.winner.path.options, analysis.verdicts[-1]["verdict"]
    added = " and ".join(["curves"] * (options.curves is not False) + ["pairs"] * bool(options.interactions))
    scores = f"from {format_number(linear.best_score)} to {format_number(analysis.winner.best_score)}"
    endings = {"tie": ", which is within the noise.", "better": ", so the linear model is the better one."}
    return f"Against the best linear model, {added} take the CV score {scores}{endings.get(verdict, '.')}"


def columns_used(analysis: Analysis) -> str:
    used, total = used_sources(analysis.model), len(set(analysis.model.schema.linear.sources))
    if not used:
        return f"The model keeps none of the {counted(total, 'column')}: none was worth its penalty."
    share = f"{len(used):,} of the {total:,} columns" if len(used) < total else f"all {total:,} columns"
    if (groups := analysis.model.schema.method.groups) is not None and len(groups.names) != total:
        share += f", in {len(analysis.model.selected_groups):,} of {counted(len(groups.names), 'group')}"
    opening = f"The model predicts {prediction(analysis)} from"
    if len(used) == 1:
        return f"{opening} one column, {listed(used)}."
    if len(used) <= _N_NAMED:
        return f"{opening} {share}: {listed(used)}."
    return f"{opening} {share}, of which {listed(used[:_N_NAMED])} weigh the most."


def prediction(analysis: Analysis) -> str:
    model = analysis.model
    if model.family.task == "binary" and model.classes:
        positive = listed(model.classes[1:])
        is_count = not isinstance(model.schema.column_roles.get("y", ""), str)
        return (
            f"the chance of {positive}" if is_count else f"the chance that {target(analysis)} is {positive}"
        )
    if isinstance(model.family, Quantile):
        share = model.family.quantile
        return f"the {'median' if share == 0.5 else f'{share:g} quantile'} of {target(analysis)}"
    return "the risk of the event" if model.family.task == "survival" else target(analysis)


def metric(analysis: Analysis) -> str:
    """The name of the score, as it reads in a sentence."""
    words = analysis.winner.metric_label
    if not words.startswith(("AUC", "Harrell", "R²", "Brier")):
        words = words[0].lower() + words[1:]
    if _has_several_responses(analysis.model):
        words += " for all responses together"
    return words if analysis.model.schema.log_target is None else f"{words} on the log scale"


def coefficient_meaning(analysis: Analysis) -> str:
    model = analysis.model
    if model.schema.log_target is not None:
        changed = f"the logarithm of {target(analysis)}"
    elif isinstance(model.family, Quantile):
        changed = prediction(analysis)
    elif model.family.quadratic or model.family.robust:
        changed = "the prediction"
    elif model.family.log_link:
        changed = f"the logarithm of the expected {target(analysis)}"
    else:
        by_task = {
            "binary": prediction(analysis).replace("chance", model.family.link_name, 1),
            "multiclass": "a class's score, on the log-odds scale,",
            "survival": "the log hazard",
        }
        changed = by_task.get(model.family.task, "the linear predictor")
    return (
        f"A coefficient is the change in {changed} for one more unit of a column, or for a level in place of "
        "its base level, with the other columns held fixed. Figures per SD are for one standard deviation, "
        "and can be compared across columns."
    ) + _SIZE_OF_CURVES * (model.schema.linear is not model.schema)


def rule_choice(analysis: Analysis) -> str:
    model = analysis.model
    why = {
        "min": "the penalty with the best score (the minimum rule)",
        "1se": "the largest penalty that scores within one standard error of the best "
        "(the one-standard-error rule)",
    }.get(analysis.rule, f"the penalty with the least {analysis.rule.upper()}")
    text = f"The final model uses λ = {format_number(model.lam)}, {why}, and is fitted on all training rows."
    if analysis.winner.is_relaxed:
        text += (
            f" Its blend is γ = {model.relax:g}, where 1 is the penalized fit and 0 its unpenalized refit."
        )
    return text


def certificate(analysis: Analysis) -> str:
    model, tol = analysis.model, format_number(analysis.winner.path.options.tol)
    figures = f"the worst violation (kkt) is {format_number(model.kkt)}, against a tolerance of {tol}"
    if model.converged and model.schema.method.concavity and model.l1_ratio:
        text = (
            f"The coefficients were checked to be a stationary point, for every column: {figures}. This penalty "
            "has many local optima, so that shows neither that this is the best, nor that the model is any good."
        )
    elif model.converged:
        text = (
            "The coefficients were checked against the conditions that the exact optimum must meet, for "
            f"every column: {figures}. That shows that the penalized problem was solved, not that the model "
            "is any good."
        )
    else:
        text = Note(
            f"This fit is not certified: it was not shown to reach an optimum ({figures}). Do not rely on "
            "its coefficients. Use a larger penalty, or raise ",
            Option("max_iter"),
            ".",
        ).worded(analysis.voice)
    flags = np.concatenate([cv.converged for cv in analysis.methods.results.values()])
    if flags.all():
        return f"{text} The fits at every penalty, in every fold, passed the same check."
    return f"{text} At {(~flags).sum():,} of the {len(flags):,} penalties tried, some fit failed this check."


def _has_several_responses(model: Model) -> bool:
    return model.family.multi_output and model.classes is None


def _about_the_target(analysis: Analysis) -> list[str]:
    """What the form of the target means for the figures."""
    model, sentences = analysis.model, list[str]()
    if model.family.task == "binary" and model.classes:
        sentences.append(positive_class(model.classes))
    if _has_several_responses(model):
        sentences.append(
            "The responses' errors are added up in their own units, so the one that varies most has the most "
            "say in tuning and selection. Put them on one scale if they should count alike."
        )
    if (smearing := model.schema.log_target) is not None:
        sentences.append(
            f"The model is fitted to the logarithm of {target(analysis)}, so coefficients and tuning are on the "
            f"log scale. A prediction in the original units is its exponential times {format_number(smearing)}, "
            "a mean of exp(residual) in training that no one row can sway (Duan's smearing rule)."
        )
    return sentences
