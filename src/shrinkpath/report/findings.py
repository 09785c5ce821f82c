"""What the analysis found, in plain sentences. Every number in them comes from the run."""

from typing import Any

import numpy as np

from shrinkpath.display import counted
from shrinkpath.model import Model
from shrinkpath.report.analysis import Analysis
from shrinkpath.report.coefficients import selected_by_source
from shrinkpath.report.wording import in_sentence, joined, name, number


def target(analysis: Analysis) -> str:
    given = analysis.target or analysis.model.schema.column_roles.get("y", "y")
    return name(given) if isinstance(given, str) else joined(given)


def n_sources(model: Model) -> int:
    return len(set(model.schema.sources))


def method_choice(analysis: Analysis, verdicts: list[dict[str, Any]]) -> str:
    """`verdicts` are the rows of the comparison's table."""
    cv = analysis.winner
    if len(verdicts) == 1:
        return f"The method is {cv.method}, with its penalty chosen by cross-validation."
    tied = [row["method"] for row in verdicts if row["verdict"] == "tie"]
    # A steady gap can still be too small to matter, so its size is given.
    gaps = [f"{row['method']} by {number(row['gap'])}" for row in verdicts if row["verdict"] == "worse"]
    leads = f"leads {joined(gaps)}, on a score of {number(cv.best_score)}"
    best = f"{cv.method.capitalize()} scored best in cross-validation"
    if not tied:
        return f"{best}, where it {leads}."
    tie = f"{best}, but it is a tie with {joined(tied)}: the gap is within the noise."
    return f"{tie} It {leads}." if gaps else tie


def columns_used(analysis: Analysis) -> str:
    model = analysis.model
    used, total = list(selected_by_source(model)), n_sources(model)
    if not used:
        return f"The model keeps none of the {counted(total, 'column')}: none was worth its penalty."
    share = f"{len(used):,} of the {total:,} columns" if len(used) < total else f"all {total:,} columns"
    opening = f"The model predicts {prediction(analysis)} from"
    if len(used) == 1:
        return f"{opening} one column, {name(used[0])}."
    if len(used) <= 3:
        return f"{opening} {share}: {joined(used)}."
    return f"{opening} {share}, of which {joined(used[:3])} weigh the most."


def prediction(analysis: Analysis) -> str:
    model = analysis.model
    if model.family.task == "binary" and model.classes:
        return f"the chance that {target(analysis)} is {name(model.classes[1])}"
    return "the risk of the event" if model.family.task == "survival" else target(analysis)


def metric(analysis: Analysis) -> str:
    """The name of the score, as it reads in a sentence."""
    words = in_sentence(analysis.winner.metric_label)
    if _has_several_responses(analysis.model):
        words += " for all responses together"
    return words if analysis.model.schema.log_target is None else f"{words} on the log scale"


def _has_several_responses(model: Model) -> bool:
    return model.family.multi_output and model.classes is None


def coefficient_meaning(analysis: Analysis) -> str:
    model = analysis.model
    if model.schema.log_target is not None:
        changed = f"the logarithm of {target(analysis)}"
    elif model.family.quadratic:
        changed = "the prediction"
    elif model.family.log_link:
        changed = f"the logarithm of the expected {target(analysis)}"
    else:
        by_task = {
            "binary": prediction(analysis).replace("chance", "log odds", 1),
            "multiclass": "a class's score, on the log-odds scale,",
            "survival": "the log hazard",
        }
        changed = by_task.get(model.family.task, "the linear predictor")
    return (
        f"A coefficient is the change in {changed} for one more unit of a column, with the others held "
        "fixed. The standardized figure is the change for one standard deviation, so its size can be "
        "compared across columns."
    )


def statements(analysis: Analysis) -> list[str]:
    """The choices that were made for the user, and what the form of the target means for the figures."""
    sentences = list(analysis.statements)
    if _has_several_responses(analysis.model):
        sentences.append(
            "The responses' errors are added up in their own units, so the one that varies most has the most "
            "say in tuning and selection. Put them on one scale if they should count alike."
        )
    if (smearing := analysis.model.schema.log_target) is not None:
        sentences.append(
            f"The model is fitted to the logarithm of {target(analysis)}, so coefficients and errors are on the "
            f"log scale. A prediction in the original units is its exponential times {number(smearing)}, the "
            "mean of exp(residual) in training (Duan's smearing rule)."
        )
    return sentences


def rule_choice(analysis: Analysis) -> str:
    model = analysis.model
    why = {
        "min": "the penalty with the best score (the minimum rule)",
        "1se": "the largest penalty that scores within one standard error of the best "
        "(the one-standard-error rule)",
    }[analysis.rule]
    text = f"The final model uses λ = {number(model.lam)}, {why}, and is fitted on all training rows."
    if model.relax != 1:
        text += (
            f" It is relaxed: {number(model.relax)} of the penalized fit, and the rest an unpenalized refit."
        )
    return text


def certificate(analysis: Analysis) -> str:
    model, tol = analysis.model, analysis.winner.path.options.tol
    figures = f"the worst violation (kkt) is {number(model.kkt)}, against a tolerance of {number(tol)}"
    if model.converged:
        text = (
            "The coefficients were checked against the conditions that the exact optimum must meet, for "
            f"every column: {figures}. That shows that the penalized problem was solved, not that the model "
            "is true."
        )
    else:
        text = (
            f"This fit is not certified: it was not shown to reach an optimum ({figures}). Do not rely on "
            "its coefficients. Use a larger penalty, or raise max_iter."
        )
    flags = np.concatenate([cv.converged for cv in analysis.methods.results.values()])
    if flags.all():
        return f"{text} The fits at every penalty, in every fold, passed the same check."
    return f"{text} At {(~flags).sum():,} of the {len(flags):,} penalties tried, some fit failed this check."
