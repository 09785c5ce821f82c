"""What every assessment offers: scores beside the null model's, a verdict, charts and tables."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.assessment.inputs import Observed, Predictions
from shrinkpath.assessment.metrics import RowMean, resolve_metric
from shrinkpath.display import Printable, Summary, counted, listed
from shrinkpath.errors import InputError, suggestion
from shrinkpath.families.base import allow_overflow
from shrinkpath.lazy import cached_property
from shrinkpath.notes import Option
from shrinkpath.plots import style
from shrinkpath.plots.diagnostics import Chart

if TYPE_CHECKING:
    import polars as pl

__all__ = ["Assessment", "Chart", "Detail", "Score"]

MAX_TABLE_SIDE = 20  # classes or responses in a `Detail`
_N_BATCHES = 100  # of independent rows, whose spread gives the gain's standard error to within 7%
_ROUNDING = 1e-9  # a gain this small is the same model computed twice
# Fisher's, in 1/df, for the 97.5% point of t. It spares importing SciPy.
_T_SERIES = (2.556, 2.823, 2.372, 1.960)


class Score(NamedTuple):
    """One metric of the model and of the null model; NaN where these rows cannot give it."""

    name: str
    label: str
    value: float
    null: float
    maximize: bool | None  # None where neither higher nor lower is better
    time: float | None = None  # at which survival is judged


class Detail(NamedTuple):
    """A small table for people to read. Its first column names its rows."""

    title: str
    caption: str
    frame: "pl.DataFrame"


class Assessment(Printable):
    """How well a model predicts some rows, beside the null model. `assessment["rmse"]` is one score."""

    plain_null: ClassVar[str] = "the mean"  # the null model that has only an intercept, in words
    zero_null: ClassVar[str] = "predicting 0"  # and that of a fit with no intercept

    def __init__(
        self,
        observed: Observed,
        model: Predictions,
        null: Predictions,
        source: str,
        null_uses: Sequence[str],
        has_skill: bool | None,
    ) -> None:
        if observed.weights is not None and not observed.weights.all():
            kept = np.flatnonzero(observed.weights)
            observed, model, null = observed.take(kept), model.take(kept), null.take(kept)
        if not (n := len(observed.values)):
            raise InputError(
                "There are no rows to assess. Give ",
                Option("X"),
                " at least one row with a target.",
                kind="no rows",
            )
        _, rows, repeats = np.unique(
            np.arange(n) if observed.rows is None else observed.rows, return_inverse=True, return_counts=True
        )
        self.family = observed.family
        self.source = source
        self.null_uses = tuple(null_uses)
        self.n_rows = len(repeats)
        self._observed, self._model, self._null, self._stated_skill = observed, model, null, has_skill
        self._shares = 1 / repeats[rows]  # a row that is predicted several times still counts once
        self._weights = self._shares if observed.weights is None else observed.weights * self._shares
        self._units: Indices = (
            rows if observed.groups is None else np.unique(observed.groups, return_inverse=True)[1]
        )

    @property
    @abstractmethod
    def scores(self) -> list[Score]:
        """Every metric, with the plainest first."""

    @property
    @abstractmethod
    def headline(self) -> str:
        """How well the model predicts, in plain units, beside the null model."""

    @abstractmethod
    def charts(self) -> list[Chart]:
        """The panels of `plot`."""

    def details(self) -> list[Detail]:
        """Tables that go with the charts."""
        return []

    @property
    def null_name(self) -> str:
        if self.null_uses:
            return f"a model with only {listed(self.null_uses)}"
        return self.plain_null if self._null.eta.any() else self.zero_null

    def restated(self, source: str, has_skill: bool | None = None) -> Self:
        """The same figures, with another name for the rows, and a verdict that was reached elsewhere."""
        restated = copy(self)
        restated.source, restated._stated_skill = source, has_skill
        return restated

    @cached_property
    @allow_overflow
    def gain(self) -> tuple[float, float]:
        """The share of the null model's deviance that the model removes, and its paired standard error."""
        losses, null_losses = self._batch_losses()
        n_batches, null_total = len(losses), null_losses.sum()
        if not (null_total > 0 and np.isfinite(losses.sum() + null_total)):
            return np.nan, np.nan
        ratio = losses.sum() / null_total
        spread = np.square((losses - ratio * null_losses) / null_total).sum()
        se = np.sqrt(spread * n_batches / (n_batches - 1)) if n_batches > 1 else np.nan
        return float(1 - ratio), float(se)

    @property
    def has_skill(self) -> bool:
        """Whether the model beats the null model by more than chance would, at the one-sided 2.5% level."""
        return self._difference > 0 if self._stated_skill is None else self._stated_skill

    @property
    def verdict(self) -> str:
        """One sentence: is the model better than the null model?"""
        rows = f"{self.n_rows:,} {self.source.removesuffix('s' * (self.n_rows == 1))}"
        if self.has_skill:
            return f"The model is better than {self.null_name}, judged on {rows}."
        if self.gain[0] > _ROUNDING:
            return f"The model is no better than {self.null_name}, as far as {rows} can tell: its gain could be chance."
        worse = ", and in fact worse" if self._difference < 0 else ""
        return f"The model is no better than {self.null_name}{worse}, judged on {rows}."

    def __getitem__(self, name: str) -> Any:
        """The model's score of that name; for a score at several times, an array with one for each."""
        if not (found := [score for score in self.scores if score.name == name]):
            names = list(dict.fromkeys(score.name for score in self.scores))
            raise KeyError(
                f"There is no score {name!r}.{suggestion(name, names)} Choose from: {', '.join(names)}."
            )
        return found[0].value if found[0].time is None else np.array([score.value for score in found])

    def table(self) -> "pl.DataFrame":
        """One row for each metric, with the model's score beside the null model's."""
        import polars as pl

        rows = [(score.name, score.time, score.value, score.null) for score in self.scores]
        types = {"metric": pl.String, "time": pl.Float64, "model": pl.Float64, "null": pl.Float64}
        table = pl.DataFrame(rows, types, orient="row")
        return table if self.family.task == "survival" else table.drop("time")

    def plot(self, ax: Any = None) -> Any:
        """A figure with a panel for each of `charts`. `ax` holds one axes for each."""
        charts = self.charts()
        axes = style.panels(len(charts), ax, per_row=2 if len(charts) == 4 else 3, share_y=False)
        for chart, panel in zip(charts, axes):
            chart.draw(panel)
            style.name_axes(panel, title=chart.title)
        return style.whole_figure(axes[0])

    def _summary(self) -> Summary:
        facts = [("verdict", self.verdict), ("in short", self.headline), *self._facts()]
        return Summary(f"Assessment, {self.family.name}, {counted(self.n_rows, 'row')}", facts, self.table)

    def _facts(self) -> list[tuple[str, Any]]:
        return []

    @property
    def _eta(self) -> Floats:
        """(2, K, n): the model's, then the null model's."""
        return np.stack([self._model.eta, self._null.eta])

    @property
    def _n_batches(self) -> int:
        return min(int(self._units.max()) + 1, _N_BATCHES)

    @property
    def _difference(self) -> int:
        """1 if the model is clearly better, −1 if clearly worse, and else 0: a t test of log(ratio of deviances)."""
        ratio, se = max(1 - self.gain[0], _ROUNDING), self.gain[1]
        critical = np.polyval(_T_SERIES, 1 / max(self._n_batches - 1, 1))
        return int(-np.sign(np.log(ratio))) if abs(np.log(ratio)) > critical * se / ratio + _ROUNDING else 0

    def _batch_losses(self) -> Floats:
        """(2, batches) the weighted deviance of each model in batches of rows that are independent."""
        values, weights, eta = self._observed.values, self._weights / self._weights.sum(), self._eta
        metric = resolve_metric("deviance", self.family).for_rows(self.family, values, weights, eta.shape[1])
        assert isinstance(metric, RowMean)
        batches = self._units % self._n_batches
        parts = np.split(batches.argsort(kind="stable"), np.bincount(batches).cumsum()[:-1])
        return np.transpose(
            [metric.total(self.family, values[rows], weights[rows], eta[..., rows]) for rows in parts]
        )

    def _score(self, name: str, eta: Floats | None = None, values: Floats | None = None) -> Score:
        """A named metric of both models; of other `eta` and `values` than their own, if given."""
        metric = resolve_metric(name, self.family)
        values, eta = self._observed.values if values is None else values, self._eta if eta is None else eta
        try:
            value, null = metric.score(self.family, values, self._weights, eta).tolist()
        except InputError:  # such as the AUC of one class
            value = null = np.nan
        return Score(metric.name, metric.label, value, null, metric.maximize)

    def _ranking(self, scores: Floats) -> Floats:
        """Both models' `scores`, where a null model with only an intercept ties all rows, even across folds."""
        return scores if self.null_uses else np.stack([scores[0], np.zeros_like(scores[1])])

    def _both(self, name: str, show: Callable[[float], str]) -> tuple[str, str]:
        """The model's score and the null model's, as text."""
        score = next(score for score in self.scores if score.name == name)
        return show(score.value), show(score.null)


def first_few(count: int, things: str, which: str = "first") -> str:
    """A sentence for a table that is cut at `MAX_TABLE_SIDE`, if it is."""
    return "" if count <= MAX_TABLE_SIDE else f"The {MAX_TABLE_SIDE} {which} of {count:,} {things} are shown."
