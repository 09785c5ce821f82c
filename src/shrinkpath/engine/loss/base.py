"""What the solver asks of a loss.

Coefficients are in unit scale, and numbered j·K + k for class k of column j, where column 0 is the intercept.
Those passed to a loss are the working set's alone, with a row for each of B points.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.design import Hessian, Products, Scaling
from shrinkpath.engine.loss.sample import Sample
from shrinkpath.engine.plan import Plan
from shrinkpath.families import BaseFamily, Likelihood
from shrinkpath.families.robust import robust_scale


def interleaved(coefs: Floats) -> Floats:
    """(B, K, columns) → (B, coefficients)"""
    return np.ascontiguousarray(coefs.transpose(0, 2, 1)).reshape(len(coefs), -1)


def by_class(coefs: Floats, n_outputs: int) -> Floats:
    """(B, coefficients) → (B·K, columns)"""
    return coefs.reshape(len(coefs), -1, n_outputs).transpose(0, 2, 1).reshape(len(coefs) * n_outputs, -1)


class DenseRows(NamedTuple):
    """A loss with one output, written out: that of `likelihood` at η = coefs @ columns + offset."""

    columns: Floats
    offset: Floats
    likelihood: Likelihood
    products: Products  # with those columns


class Loss(ABC):
    family: BaseFamily
    scaling: Scaling
    plan: Plan
    has_intercept: bool
    n_rows: int  # of positive weight
    n_outputs: int
    origin: Floats  # (K,) intercepts at or near the null model's; the solver's are relative to these
    sample: Sample | None = None  # its rows, unless they are in blocks or it was made from shared moments

    @property
    def n_coefs(self) -> int:
        return self.plan.n_coefs

    @abstractmethod
    def select(self, wanted: Indices) -> Indices:
        """Choose the working set: the increasing `wanted`, perhaps with others and in another order.

        The intercepts stay first, and the coefficients of a column stay side by side.
        """

    @abstractmethod
    def evaluate(self, coefs: Floats) -> tuple[Floats, Floats]:
        """The loss (B,) and its gradient on the working set (B, m)."""

    def evaluate_all(self, coefs: Floats) -> tuple[Floats, Floats]:
        """The same, with the gradient on every coefficient."""
        return self.evaluate(coefs)

    def evaluate_whole(self, coefs: Floats) -> tuple[Floats, Floats]:
        """The same, at points that hold every coefficient. The working set may have to be chosen again."""
        self.select(np.arange(self.n_coefs))
        return self.evaluate(coefs)

    @abstractmethod
    def hessian(self, coefs: Floats, precise: bool) -> Hessian:
        """On the working set, at one point. It only steers, so unless `precise` it may be approximate."""

    @abstractmethod
    def column_gram(self, columns: Indices) -> Floats:
        """The weighted products of some unit-scale columns of X, which are correlations if those are centred."""

    def implicit_hessian(self, coefs: Floats) -> Hessian | None:
        """The same as weighted columns, where they are at hand. They keep digits that their products lose."""
        return None

    def damped(self, damping: float) -> "Loss":
        """For a robust family: one whose Hessians also count the rows near the band, where those are at hand."""
        return self

    def dense_rows(self) -> DenseRows | None:
        """The loss on the working set, if its columns are held as one array."""
        return None

    def release(self) -> None:  # noqa: B027
        """Free whatever was built for the working set."""

    @abstractmethod
    def null_scales(self, intercepts: Floats) -> tuple[float, float]:
        """The RMS residual and the mean curvature of the model with these intercepts alone."""

    def target_scale(self) -> float:
        """For a robust family, whose residuals are clipped: the robust standard deviation of y less the offset."""
        assert self.sample is not None
        return robust_scale(self.sample.targets()[0], self.sample.weights)

    def level_curvature(self) -> float:
        """The mean curvature once η has the level of y, if a model without an intercept can say so cheaply."""
        return math.inf

    def largest_shift(self, step: Floats) -> float:
        """The most that a step on the working set changes any row's η, beyond what the loss ignores."""
        raise NotImplementedError
