"""Assessing a quantile, which is meant to miss: a known share of the rows should lie below it."""

import numpy as np

from shrinkpath.assessment.base import Score
from shrinkpath.assessment.regression import RegressionAssessment
from shrinkpath.display import format_number, format_percent
from shrinkpath.families import Quantile
from shrinkpath.lazy import cached_property


class QuantileAssessment(RegressionAssessment):
    """The pinball loss, the share of the null model's that is removed, and the share of rows at or below the fit."""

    plain_null = "the overall quantile"
    family: Quantile

    @cached_property
    def scores(self) -> list[Score]:
        pinball = self._score("pinball")
        explained = 1 - pinball.value / pinball.null if pinball.null > 0 else np.nan
        is_below = self.observed <= self._eta[:, 0]
        below, null_below = np.average(is_below, axis=1, weights=self._weights).tolist()
        return [
            Score("pinball_explained", "Share of pinball loss explained", explained, 0.0, True),
            Score("coverage", "Share of rows at or below the prediction", below, null_below, None),
            pinball,
        ]

    @property
    def headline(self) -> str:
        loss, null_loss = self._both("pinball", format_number)
        return (
            f"Its pinball loss is {loss}, against {null_loss} for {self.null_name}. It is at or above "
            f"{format_percent(self['coverage'])} of the rows, and aims at {format_percent(self.family.quantile)}."
        )

    def _agreement_key(self) -> str:
        return (
            f"{format_percent(self.family.quantile)} of them should lie below the dashed line, all along it."
        )
