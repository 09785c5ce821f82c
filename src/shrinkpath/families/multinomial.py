"""Multinomial regression in the symmetric form: one linear predictor for every class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.errors import InputError
from shrinkpath.families.base import MAX_EXPONENT, BaseFamily, Curvature, Likelihood, Response, allow_overflow
from shrinkpath.families.targets import Labels, brief, find_labels, recode, refuse_strata, require_every_class


@allow_overflow
def softmax(eta: Floats) -> Floats:
    odds = np.exp(eta - eta.max(axis=-2, keepdims=True))
    odds /= odds.sum(axis=-2, keepdims=True)
    return odds


class SoftmaxLoss(Likelihood):
    """log(1 + the other classes' odds against the row's own), which never forms 1 − p."""

    def __init__(self, codes: Indices, weights: Floats) -> None:
        self.weights = weights
        self.own_cells = codes * len(codes) + np.arange(len(codes))  # in a flattened (K, n) array

    @allow_overflow
    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        odds = np.ascontiguousarray(eta)
        cells = odds.reshape(len(odds), -1)
        odds -= cells.take(self.own_cells, axis=1)[:, None]
        beyond = self._cap(odds) if odds.max(initial=0.0) > MAX_EXPONENT else 0.0
        np.exp(odds, out=odds)
        cells[:, self.own_cells] = 0
        against = odds.sum(axis=1)
        value = np.log1p(against).dot(self.weights) + beyond
        scale = self.weights / (-1 - against)
        cells[:, self.own_cells] = -against
        odds *= scale[:, None]
        return value, odds

    def _cap(self, log_odds: Floats) -> Floats:
        """Lower each row's log odds together until none is past the cap, and return the loss so removed."""
        np.minimum(log_odds, np.finfo(float).max, out=log_odds)
        largest = log_odds.max(axis=1, keepdims=True)
        capped = np.minimum(largest, MAX_EXPONENT)
        log_odds -= largest
        log_odds += capped
        return (largest - capped)[:, 0].dot(self.weights)

    def curvature(self, eta: Floats) -> Curvature:
        probabilities = softmax(eta)
        return Curvature(self.weights * probabilities, np.sqrt(self.weights) * probabilities)


@dataclass(frozen=True)
class Multinomial(BaseFamily):
    """One label for each row, with the classes in sorted order. `Response.values` are their positions."""

    name = "multinomial"
    task = "multiclass"
    symmetric = True
    multi_output = True

    def response(self, y: Any, n_rows: int, *, labels: Labels | None = None, strata: Any = None) -> Response:
        refuse_strata(strata)
        found, codes = find_labels(y, "y", n_rows)
        if labels is None:
            labels = found
            if len(found) < 2:
                raise InputError(f"y has only one class ({brief(found)}). Add rows of another class.")
            if len(found) > max(20, n_rows // 2):
                raise InputError(
                    f"y has {len(found)} distinct values in {n_rows} rows, too many to be classes. "
                    "Merge rare classes, or use family='gaussian' for a measurement."
                )
        codes = recode(found, codes, labels, "y")
        return Response(codes.astype(float), len(labels), labels, codes)

    def bind(self, values: Floats, weights: Floats) -> Likelihood:
        return SoftmaxLoss(values.astype(np.intp), weights)

    def null_guess(self, response: Response, weights: Floats, offset: Floats | None) -> Floats:
        codes = response.values.astype(np.intp)
        shares = np.asarray(np.bincount(codes, weights, response.n_outputs), dtype=float)
        require_every_class(shares, response.labels or ())
        intercepts = np.log(shares) if offset is None else np.log(shares) - offset.dot(weights)
        return intercepts - intercepts.mean()

    def mean(self, eta: Floats) -> Floats:
        return softmax(eta)

    def observed(self, values: Floats, n_outputs: int) -> Floats:
        return (values == np.arange(n_outputs)[:, None]).astype(float)

    def classify(self, eta: Floats) -> Indices:
        """Classes closer than a fit can tell are tied, as are two of one size with no slopes. The first wins."""
        return (eta >= eta.max(axis=-2, keepdims=True) - 1e-6).argmax(axis=-2)  # type: ignore[no-any-return]
