"""The result of nested cross-validation."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath.arrays import Floats, ReadOnlyArrays
from shrinkpath.display import Printable, Summary, format_number
from shrinkpath.model import Model
from shrinkpath.path.result import method_name
from shrinkpath.tuning.curve import mean_and_se

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NestedCV(Printable, ReadOnlyArrays):
    """Each outer fold's model, tuned without its rows and scored on them. The null model has no columns."""

    models: tuple[Model, ...]
    fold_scores: Floats  # (folds,); NaN for a fold that could not be scored
    null_scores: Floats  # (folds,)
    tuning_scores: Floats  # (folds,) the inner scores of the chosen models, which are optimistic
    fold_weights: Floats  # (folds,)
    fold_ids: Any  # (n,) or (repeats, n), for every row of X; −1 where it was never tested
    predictions: Floats  # out of fold, (n,) or (n, K), for every row of X; NaN where it was never tested
    metric: str
    maximize: bool
    rule: str
    outer_repeats: int

    @property
    def mean(self) -> float:
        return self._averaged(self.fold_scores)[0]

    @property
    def se(self) -> float:
        return self._averaged(self.fold_scores)[1]

    @property
    def null_mean(self) -> float:
        return self._averaged(self.null_scores)[0]

    @property
    def tuning_mean(self) -> float:
        return self._averaged(self.tuning_scores)[0]

    @property
    def gain(self) -> tuple[float, float]:
        """How much better the models score than the null model, and the paired standard error of that.

        Folds share training rows, and so share their luck. The error is widened for that by the rule of
        Nadeau and Bengio: a variance of 1/k + (test rows)/(training rows) in place of 1/k.
        """
        gaps, k = self.fold_scores - self.null_scores, len(self.models) / self.outer_repeats
        gain, se = self._averaged(gaps if self.maximize else -gaps)
        return gain, se * (1 + k / max(k - 1, 1)) ** 0.5

    @property
    def has_skill(self) -> bool:
        """Whether the gain exceeds two standard errors, which takes two folds or more to judge."""
        gain, se = self.gain
        return bool(np.count_nonzero(self.fold_weights) > 1 and gain > 2 * se + 1e-9 * abs(self.null_mean))

    @property
    def selected(self) -> list[list[str]]:
        """The features of each outer fold's model."""
        return [model.selected for model in self.models]

    def table(self) -> "pl.DataFrame":
        """One row for each outer fold."""
        import polars as pl

        return pl.DataFrame(
            {
                "fold": range(len(self.models)),
                "method": [method_name(model.l1_ratio) for model in self.models],
                "lambda": [model.lam for model in self.models],
                "n_nonzero": [model.n_nonzero for model in self.models],
                "score": self.fold_scores,
                "null_score": self.null_scores,
                "tuning_score": self.tuning_scores,
            }
        )

    def selection_table(self) -> "pl.DataFrame":
        """The number of outer folds that selected each feature, for those that any did."""
        import polars as pl

        counts = Counter(name for names in self.selected for name in names)
        return pl.DataFrame(counts.most_common(), {"term": pl.String, "folds": pl.Int64}, orient="row")

    def _averaged(self, scores: Floats) -> tuple[float, float]:
        mean, se = mean_and_se(scores, self.fold_weights, self.outer_repeats)
        return float(mean), float(se)

    def _summary(self) -> Summary:
        gain = " ± ".join(map(format_number, self.gain))
        facts = [
            (self.metric, f"{format_number(self.mean)} ± {format_number(self.se)} on the outer folds"),
            ("null model", self.null_mean),
            ("gain", f"{gain} ({'better than the null model' if self.has_skill else 'no skill shown'})"),
            (
                "inner score",
                f"{format_number(self.tuning_mean)} (the figure used for tuning, rule {self.rule})",
            ),
        ]
        return Summary(f"Nested cross-validation, {self.models[0].family.name}", facts, self.table)
