"""Users' X and y, checked and encoded."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath import intake
from shrinkpath.arrays import Floats, Indices, Mask, Matrix, as_weights
from shrinkpath.engine import Penalty
from shrinkpath.engine.design import Design, Scaling, make_design
from shrinkpath.engine.loss import Loss, MomentLoss, Sample, row_loss
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.model import Schema
from shrinkpath.model.method import Method
from shrinkpath.model.smearing import Smearing
from shrinkpath.notes import Option
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.columns import make_penalty
from shrinkpath.path.curves import Bases, expanded_design, expanded_penalty, require_room
from shrinkpath.path.fit import Fit
from shrinkpath.path.learning import completed_family, fitted_rows
from shrinkpath.path.options import PER_ROW, Options
from shrinkpath.path.penalty_options import concavity_of
from shrinkpath.runtime import working

if TYPE_CHECKING:
    from shrinkpath.tables import Encoding
    from shrinkpath.tables.expansions import Expansion

LARGEST_TARGET = 1e150  # its square still fits in float64


@dataclass(kw_only=True)
class Problem(ABC):
    """Data ready to be fitted, wherever its rows are."""

    options: Options
    n_rows: int
    n_features: int
    n_cells: int
    labels: tuple[Any, ...] | None
    encoding: "Encoding | None" = None
    roles: dict[str, Any] = field(default_factory=dict)  # argument → the column or columns that it named
    durations: tuple[str, ...] = ()  # the arguments that were durations or dates, and are counted in days
    notes: tuple[str, ...] = ()
    passes: int | None = None  # over data that is read in blocks
    has_sought_pairs: bool = False

    @abstractmethod
    def loss(self, n_lambdas: int) -> Loss:
        """The loss on all rows, in the form that best serves a grid of this length."""

    @abstractmethod
    def after_fit(self, coefficients: Coefficients) -> tuple[Any, Floats | None]:
        """What prediction needs from the rows: the family's baseline, and a log target's smearing factors."""

    @abstractmethod
    def amount_of_data(self, loss: Loss) -> tuple[int, float]:
        """For a likelihood: the rows of the `loss` on them all, or for survival its events; and their given weight."""

    def on_given_rows(self, values: Any, gap: float, axis: int) -> Any:
        """Per-row results lined up with the user's rows, with `gap` in those that had no target."""
        return values

    def fit(self, options: Options, loss: Loss | None = None, penalty: Penalty | None = None) -> Fit:
        """The one way to fit: on all rows, or with the `loss` of a fold or resample.

        Whatever the options ask to be learned is learned from that loss's rows, on top of `penalty`.
        """
        loss = loss or self.loss(options.n_lambdas if options.lambdas is None else len(options.lambdas))
        return Fit(loss, penalty or self.penalty(options), options)

    def penalty(self, options: Options) -> Penalty:
        """As it is stated, before a fit has learned anything."""
        if options.seeks_pairs and not self.has_sought_pairs:
            raise InputError(
                "This needs the same features in every fit, so it cannot look for pairs. Name them in ",
                Option("interactions"),
                ".",
                kind="not supported",
            )
        if (encoding := self.encoding) is None or not encoding.expansions:
            return make_penalty(options, self.n_features, encoding)
        return expanded_penalty(make_penalty(options, encoding.n_linear, encoding.linear), encoding)

    def schema(self, loss: Loss, smearing: Any, null: Any = None) -> Schema:
        options, scaling = self.options, loss.scaling
        needs = options.offset is not None, options.exposure is not None
        return Schema(
            loss.family,
            self.labels,
            self.n_features,
            self.encoding,
            scaling.means,
            scaling.spreads,
            *needs,
            self.roles,
            smearing,
            self.n_rows,
            durations=self.durations,
            null=null,
            method=self.method,
        )

    @property
    def method(self) -> Method:
        options, encoding, groups = self.options, self.encoding, None
        if options.column_groups is not None:
            count = self.n_features if encoding is None else encoding.n_linear
            groups = intake.column_groups(
                options.column_groups, intake.PerColumn(count, encoding and encoding.linear)
            )
            if groups and encoding and encoding.expansions:
                groups = groups.followed_by(encoding.sources[count:])
        return Method(options.penalty, concavity_of(options), options.within, options.adaptive, groups)


@dataclass(kw_only=True)
class MemoryProblem(Problem):
    sample: Sample
    given_weights: Floats | None  # on the user's scale, times any trials; None if they are equal
    data: intake.Data
    extras: dict[str, Any]  # further per-row arguments, such as folds, for the rows that were kept
    kept: Mask | None = None  # of the user's rows, where some were dropped
    linear: Any = None  # the features from which curves and pairs are made, if the options ask for any
    learned: Sample | None = None  # the one on which `sample.family` was completed, and so need not be again

    def loss(self, n_lambdas: int) -> Loss:
        return self.loss_of(self.sample, n_lambdas)

    def loss_of(self, sample: Sample, n_lambdas: int, penalty: Penalty | None = None) -> Loss:
        """The loss of a fold or resample. Its family learns from those rows, and the columns that `penalty` keeps."""
        if sample is not self.learned:
            sample = self._with_own_family(sample, penalty)
        if sample.suits_moments(n_lambdas):
            return self.moment_loss(sample)
        return row_loss(sample, self.options.intercept)

    def relearned(self) -> "MemoryProblem":
        """For a problem whose rows are new: with the family that they imply, by which every fold is scored."""
        if self.options.family.is_complete:
            return self
        with working("Fitting", self.n_cells, self.options.n_jobs):
            sample = self._with_own_family(self.sample)
        return replace(self, sample=sample, learned=sample)

    def _with_own_family(self, sample: Sample, penalty: Penalty | None = None) -> Sample:
        options = self.options
        if options.family.is_complete:
            return sample
        moments = sample.design.column_moments(sample.weights)
        scaling, rows = Scaling.from_moments(*moments, options.intercept), np.flatnonzero(sample.weights)
        family = completed_family(
            lambda family: row_loss(replace(sample, family=family), options.intercept, scaling),
            lambda model: fitted_rows(
                sample, rows, None if model is None else linear_predictors(sample, model, rows)
            ),
            penalty or replace(self, has_sought_pairs=True).penalty(options),  # on the features so far
            options,
        )
        return replace(sample, family=family)

    def moment_loss(self, sample: Sample) -> MomentLoss:
        n_outputs = sample.response.n_outputs
        loss = MomentLoss(sample.moments()[0], sample.family, n_outputs, self.options.intercept)
        loss.sample = sample
        return loss

    def eta(self, coefficients: Coefficients, rows: np.ndarray) -> Floats:
        return linear_predictors(self.sample, coefficients, rows)

    def after_fit(self, coefficients: Coefficients) -> tuple[Any, Floats | None]:
        sample = self.sample
        if sample.family.task == "survival":
            eta = self.eta(coefficients, np.arange(self.n_rows))
            return sample.family.baseline(sample.response, sample.weights, eta), None
        return None, self._smearing(coefficients) if self.options.log_target else None

    def amount_of_data(self, loss: Loss) -> tuple[int, float]:
        sample, count = self.sample, loss.n_rows
        if sample.family.task == "survival":
            count = int(np.count_nonzero(sample.weights * sample.response.values[:, 2]))
        return count, loss.n_rows if self.given_weights is None else float(self.given_weights.sum())

    def _smearing(self, coefficients: Coefficients) -> Floats:
        """(L,) the mean of exp(residual), which takes a predicted log(y) to a mean of y."""
        rows = np.flatnonzero(self.sample.weights)
        weights, eta = self.sample.weights[rows], self.eta(coefficients, rows)[:, 0]
        return Smearing.of(np.subtract(self.sample.response.values[rows], eta, out=eta), weights).factors()

    def on_given_rows(self, values: Any, gap: float, axis: int) -> Any:
        return values if self.kept is None else self.data.on_given_rows(values, gap, axis)

    @property
    def kind_labels(self) -> tuple[Any, ...] | None:
        """The `labels` that `make_folds` takes. A fit can do without censored rows, so they have none."""
        return (None, "event") if self.sample.family.task == "survival" else self.labels

    @property
    def linear_design(self) -> Design:
        """Without curves and pairs."""
        return self.sample.design if self.linear is None else make_design(self.linear)

    def encoded_from(self, train: Indices) -> "MemoryProblem":
        """All the rows, encoded as the training rows alone would have it."""
        if self.encoding is None:
            return self
        X, sample = self.data.X, self.sample
        _, encoding = _learn_features(intake.take_rows(X, train), self.options, sample.weights[train])
        assert encoding is not None
        linear = intake.real_matrix(intake.features(X, encoding))
        return self._encoded(linear, encoding).with_stated_expansions(sample.on_rows(train).weights)

    def with_stated_expansions(self, weights: Floats) -> "MemoryProblem":
        """With the curves and named pairs that the options ask for, whose knots these weights decide."""
        if not self.options.expands:
            return self
        assert self.encoding is not None
        bases = Bases.of_rows(self.options, self.encoding, self.linear, weights)
        return self._expanded(bases.stated_expansions())

    def with_pairs(self, pairs: Sequence["Expansion"]) -> "MemoryProblem":
        """With pairs that a search has found."""
        return replace(self._expanded(pairs), has_sought_pairs=True)

    def _expanded(self, added: Sequence["Expansion"]) -> "MemoryProblem":
        if not added:
            return self
        assert self.encoding is not None
        encoding = replace(self.encoding, expansions=(*self.encoding.expansions, *added))
        require_room(encoding, self.n_rows)
        return self._encoded(self.linear, encoding)

    def _encoded(self, linear: Matrix, encoding: "Encoding") -> "MemoryProblem":
        design = expanded_design(linear, encoding, self.sample.family)
        return replace(
            self,
            sample=replace(self.sample, design=design),
            encoding=encoding,
            n_features=design.n_columns,
            n_cells=design.n_cells,
            linear=linear if self.options.expands else None,
        )


def linear_predictors(sample: Sample, coefficients: Coefficients, rows: np.ndarray) -> Floats:
    """(L, K, rows)"""
    eta = sample.design.predict(rows, *coefficients.on_used_columns())
    eta = eta.reshape(*coefficients.intercepts.shape, len(rows))
    eta += coefficients.intercepts[..., None]
    if sample.offset is not None:
        eta += sample.offset[:, rows]
    return eta


def is_in_blocks(X: Any) -> bool:
    return hasattr(X, "__row_blocks__") or ("dask" in sys.modules and hasattr(X, "__dask_graph__"))


def require_in_memory(X: Any, function: str) -> None:
    if is_in_blocks(X):
        raise InputTypeError(
            f"{function} needs ",
            Option("X"),
            " in memory. Pass X.compute(), or a sample of its rows.",
            kind="wrong type",
        )


def prepare_in_memory(X: Any, y: Any, options: Options, **extras: Any) -> MemoryProblem:
    """`extras` are further arguments that may name a column or give a value for each row."""
    family = options.family
    data = intake.line_up(X, per_row_arguments(y, options) | extras, family)
    if 0 in data.X.shape:
        needs = (
            "one row with a target, and one column besides it."
            if data.is_table
            else f"one row and one column, but its shape is {data.X.shape}."
        )
        raise InputError(Option("X"), f" needs at least {needs}", kind="no rows")
    response, weights, offset, notes = data.outcome(family, options.log_target)
    if family.quadratic or family.robust:
        require_squarable(np.abs(response.values).max())
    with data.counting_given_rows():
        features, encoding = _learn_features(data.X, options, weights)
    if data.kept is not None:
        notes = (intake.dropped_rows_note(data.n_rows, len(data.kept)), *notes)
    intake.warn_of_changes(notes, encoding)
    design = make_design(intake.real_matrix(features), encoding and encoding.feature_names)
    durations = data.durations
    problem = MemoryProblem(
        options=options,
        n_rows=data.n_rows,
        n_features=design.n_columns,
        n_cells=design.n_cells,
        labels=response.labels,
        encoding=encoding,
        roles={name: columns for name, columns in data.roles.items() if name not in extras},
        durations=durations,
        notes=(*notes, *map(intake.unit_note, durations), *(encoding.notes if encoding else ())),
        sample=Sample(design, family, response, as_weights(weights, data.n_rows), offset),
        given_weights=weights,
        data=data,
        extras={name: data.plain(name) for name in extras},
        kept=data.kept,
        linear=intake.real_matrix(features) if options.expands else None,
    )
    return problem.with_stated_expansions(problem.sample.weights).relearned()


def _learn_features(X: Any, options: Options, weights: Floats | None) -> tuple[Matrix, "Encoding | None"]:
    return intake.learn_features(
        X, options if intake.is_frame(X) else with_names(options, X.shape[1]), weights
    )


def with_names(options: Options, n_columns: int) -> Options:
    """For an array. Knots and pairs are kept in an encoding, which knows columns by their names."""
    if options.expands and options.names is None:
        return replace(options, names=intake.names_and_sources(None, n_columns)[0])
    return options


def per_row_arguments(y: Any, options: Options) -> dict[str, Any]:
    return {"y": y, **{name: getattr(options, name) for name in PER_ROW}}


def require_squarable(size: float) -> None:
    """`size` is that of the largest value of a least-squares y."""
    if size and not 1 / LARGEST_TARGET < size < LARGEST_TARGET:
        raise InputError(
            Option("y"),
            " has values beyond 1e150 or all below 1e-150, whose squares float64 cannot hold. Change its units.",
            kind="out of range",
        )
