"""Rows on which the chosen model is judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath import tables
from shrinkpath.arrays import Floats, Indices, as_weights, link_offset
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.families import BaseFamily
from shrinkpath.model import Model
from shrinkpath.model.metrics import resolve_metric

_PER_ROW = ("y", "weights", "offset", "exposure", "strata")


def as_arguments(rows: Any, name: str) -> dict[str, Any]:
    """`Analysis.train` or `.test`, in any of its forms, as the arguments of `Model.evaluate`."""
    if tables.is_frame(rows):
        rows = {"X": rows}
    elif isinstance(rows, tuple | list) and len(rows) == 2:
        rows = {"X": rows[0], "y": rows[1]}
    if not isinstance(rows, Mapping) or "X" not in rows or not rows.keys() <= {"X", *_PER_ROW}:
        raise InputTypeError(
            f"{name} must be a data frame, a pair (X, y), or a dict of X and any of {', '.join(_PER_ROW)}."
        )
    return dict.fromkeys(_PER_ROW) | dict(rows)


def random_rows(n_rows: int, count: int) -> Indices:
    """The same sample on every run."""
    return np.sort(np.random.default_rng(0).choice(n_rows, count, replace=False))


@dataclass(frozen=True, eq=False)
class Scored:
    """The rows of positive weight, with the model's prediction for each."""

    family: BaseFamily
    n_rows: int  # including those of no weight
    values: Floats  # in the family's coding; logs for a log target
    weights: Floats  # (n,) summing to 1
    eta: Floats  # (K, n)
    exposure: Floats | None  # (n,)

    @classmethod
    def of(cls, model: Model, given: Any, name: str) -> "Scored":
        schema, arguments = model.schema, as_arguments(given, name)
        X, weighted_by = arguments.pop("X"), schema.column_roles.get("weights")
        if arguments["weights"] is None and weighted_by and tables.is_frame(X):
            X = tables.to_polars(X)
            arguments["weights"] = weighted_by if weighted_by in X else None  # as the CV scores were
        rows = schema.read(X, **arguments)
        if rows.n == 0:
            raise InputError(f"{name} has no row with a target. Give it at least one, or leave it out.")
        found = rows.arguments
        values = schema.target_values(rows)
        eta = model.link(rows)
        weights = as_weights(found["weights"], rows.n)
        log_exposure = link_offset(None, found["exposure"], rows.n, 1)
        kept = np.flatnonzero(weights)
        exposure = None if log_exposure is None else np.exp(log_exposure[0, kept])
        return cls(model.family, rows.n, values[kept], weights[kept], eta[:, kept], exposure)

    @property
    def observed(self) -> Floats:
        """(K, n)"""
        return self.family.observed(self.values, len(self.eta))

    @property
    def predicted(self) -> Floats:
        """(K, n)"""
        return self.family.mean(self.eta)

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weights))

    @property
    def counts(self) -> Floats:
        """Weights scaled to average 1."""
        return self.weights * len(self.weights)

    def score(self, metric: str) -> float | None:
        """None where these rows cannot be scored, as for the AUC of one class."""
        scorer = resolve_metric(metric, self.family)
        try:
            return scorer.score(self.family, self.values, self.weights, self.eta[None]).item()
        except InputError:
            return None
