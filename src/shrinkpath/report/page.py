"""Putting the page together."""

import platform
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from shrinkpath import __version__
from shrinkpath.display import counted, plain
from shrinkpath.path.options import Options
from shrinkpath.report import charts, coefficients, findings, wording
from shrinkpath.report.analysis import Analysis
from shrinkpath.report.diagnostics import diagnose
from shrinkpath.report.scored import Scored
from shrinkpath.report.stand_ins import find_stand_ins

MAX_NOTES = 200
LIBRARIES = ("NumPy", "SciPy", "Numba", "Polars")
_FILTERS = (
    wording.number,
    wording.name,
    wording.joined,
    wording.family_title,
    coefficients.n_terms,
    counted,
    plain,
)


def render(analysis: Analysis) -> str:
    """The report as HTML, with no scripts and no requests for anything else."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {function.__name__: function for function in _FILTERS}
    parts = _model(analysis) | _comparison(analysis) | _performance(analysis) | _provenance(analysis)
    return environment.get_template("report.html").render(analysis=analysis, **parts)


def _model(analysis: Analysis) -> dict[str, Any]:
    model = analysis.model
    used = set(coefficients.selected_by_source(model))
    return {
        "model": model,
        "target": findings.target(analysis),
        "columns_used": findings.columns_used(analysis),
        "n_used": len(used),
        "n_sources": findings.n_sources(model),
        "unused": coefficients.unused_sources(model),
        "has_levels": not used.issuperset(model.selected),
        "meaning": findings.coefficient_meaning(analysis),
        "listings": coefficients.listings(model),
        "n_outputs": np.size(model.intercept),
        "path_charts": charts.path_charts(analysis),
        "stand_ins": find_stand_ins(analysis),
        "certificate": findings.certificate(analysis),
    }


def _comparison(analysis: Analysis) -> dict[str, Any]:
    cv, verdicts = analysis.winner, analysis.methods.table().to_dicts()
    return {
        "cv": cv,
        "metric": findings.metric(analysis),
        "verdicts": verdicts,
        "method_choice": findings.method_choice(analysis, verdicts),
        "rule_choice": findings.rule_choice(analysis),
        "cv_charts": charts.cv_charts(analysis),
    }


def _performance(analysis: Analysis) -> dict[str, Any]:
    """Diagnostics come from the test rows; or failing those, from the training rows."""
    on_test = analysis.test is not None
    part = "test" if on_test else "train"
    given = getattr(analysis, part)
    rows = None if given is None else Scored.of(analysis.model, given, part)
    test_score, n_test = analysis.test_score, analysis.n_test
    n_train = analysis.n_train or analysis.model.schema.n_rows
    if rows is not None and on_test:
        n_test = n_test or rows.n_rows
        test_score = rows.score(analysis.winner.metric) if test_score is None else test_score
    return {
        "rows": rows,
        "on_test": on_test,
        "diagnostics": None if rows is None else diagnose(analysis.model, rows),
        "is_sample": rows is not None and rows.n_rows < ((n_test if on_test else n_train) or 0),
        "test_score": test_score,
        "n_test": n_test,
        "n_train": n_train,
    }


def _provenance(analysis: Analysis) -> dict[str, Any]:
    path = analysis.winner.path
    # Routine coding goes last, so that what was dropped or filled is among the notes that show at first.
    notes = sorted(dict.fromkeys((*analysis.notes, *path.notes)), key=lambda note: " became " in note)
    versions = {"shrinkpath": __version__, "Python": platform.python_version()}
    return {
        "statements": findings.statements(analysis),
        "notes": notes[:MAX_NOTES],
        "n_notes": len(notes),
        "settings": _settings(path.options),
        "versions": versions | {library: version(library) for library in LIBRARIES},
    }


def _settings(options: Options) -> list[str]:
    """The family with its parameters, and the options that were changed. Arrays are named but not listed."""
    parameters = options.family.to_dict()
    changed = {"family": parameters.pop("name"), **parameters}
    for option in fields(options):
        value = getattr(options, option.name)
        if option.name not in ("family", "l1_ratio") and not (np.isscalar(value) and value == option.default):
            changed.setdefault(option.name, value)
    return [
        f"{option}={value!r}" if np.isscalar(value) else f"{option}=…"
        for option, value in changed.items()
        if value is not None
    ]
