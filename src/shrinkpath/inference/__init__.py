"""Uncertainty that holds after selection: intervals for effects, and selection at a false-discovery rate.

estimation, contrasts        `effects`: the rows and controls that each estimate may use, and what is estimated
common_factors               what many columns share, for which double selection adjusts too
refit, sandwich              an unpenalized fit, and its robust variances
discoveries, hypotheses      `knockoffs`: the vote among draws, and the sets of columns that are tested
copies, contests             making knockoffs, and scoring each set against its own
unequal_noise                keeping a column from winning because its rows are noisy
setting, lasso, dependence   what both share: options, untuned lassos, and exactly dependent columns

The results are in `effects_result` and `knockoffs_result`.
"""

from shrinkpath.inference.discoveries import knockoffs
from shrinkpath.inference.effects_result import Effects
from shrinkpath.inference.estimation import effects
from shrinkpath.inference.knockoffs_result import Knockoffs

__all__ = ["Effects", "Knockoffs", "effects", "knockoffs"]
