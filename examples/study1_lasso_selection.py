"""Which columns does the lasso select when two of them are near-copies?"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import shrinkpath as sp

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", nargs="?", type=Path, default="build/examples", help="folder for the results")
out = parser.parse_args().out / "study1"
out.mkdir(parents=True, exist_ok=True)

names = [f"x{j}" for j in range(1, 11)]
design = {"repeats": 200, "seed": 43246, "lambdas": [0.08, 0.12, 0.18, 0.24], "names": names}
study = sp.selection_study(sp.datasets.correlated_pair, **design)
spreads = []  # of each data set's columns, to take the slopes back to their scale


def standardized_by_hand(rng):
    X, y = sp.datasets.correlated_pair(rng)
    spreads.append(X.std(axis=0))
    return (X - X.mean(axis=0)) / spreads[-1], y


by_hand = sp.selection_study(standardized_by_hand, standardize=False, **design)
gap = np.abs(by_hand.coefs / np.array(spreads)[:, :, None] - study.coefs).max()

x1, x2, x3, x4 = study.frequency[:4]
noise, pair, either = study.frequency[4:].mean(axis=0), study.pair("x1", "x2"), study.any_of("x1", "x2")
for measure in "frequency", "mean_abs":
    study.table(measure).write_csv(out / f"{measure}.csv")
    study.plot(measure=measure).figure.savefig(out / f"{measure}.png")
study.table().write_csv(out / "standard_errors.csv")
study.pair_table("x1", "x2").write_csv(out / "pair.csv")
study.plot_pair("x1", "x2").figure.savefig(out / "pair.png")
study.stand_in_table().write_csv(out / "stand_ins.csv")
pl.DataFrame({"lambda": study.lambdas, "x3": x3, "x4": x4, "noise": noise}).write_csv(out / "signal.csv")

low, usual, _, high = study.lambdas
sizes, slopes = study.frequency.sum(axis=0), study.mean_abs[2]
text = f"""# Lasso selection with a correlated pair

{study.converged.sum()} of {study.converged.size} fits converged. Standardizing by hand and fitting with
`standardize=False` gives the same slopes, to within {gap:.0e}.

**A larger penalty** sets more slopes to zero and shrinks the rest. From λ = {low} to {high} the mean model
goes from {sizes[0]:.1f} columns to {sizes[-1]:.1f}, and x3's mean absolute slope from {slopes[0]:.3f} to
{slopes[-1]:.3f}. For the pair, "neither" goes from {pair["neither"][0]:.1%} to {pair["neither"][-1]:.1%}, at
the cost of "only x1" ({pair["first_only"][0]:.1%} to {pair["first_only"][-1]:.1%}), "only x2"
({pair["second_only"][0]:.1%} to {pair["second_only"][-1]:.1%}) and "both" ({pair["both"][0]:.1%} to
{pair["both"][-1]:.1%}).

**Signal size orders the columns,** since one enters when its covariance with the residual passes λ. At
λ = {usual}, x3 (slope 0.30) is selected in {x3[1]:.1%} of the fits, x4 (0.15) in {x4[1]:.1%}, and a noise
column in {noise[1]:.1%}.

**The pair.** x1 and x2 have the same slope and the same distribution, so their frequencies ({x1[1]:.1%} and
{x2[1]:.1%}, each ± {study.frequency_se[0, 1]:.1%}) differ only by chance. Sharing a slope between them costs
the same L1 penalty as giving it all to one, so whichever fits the noise a little better takes it and leaves
the other nothing to explain: only x1 in {pair["first_only"][1]:.1%}, only x2 in {pair["second_only"][1]:.1%},
both in {pair["both"][1]:.1%}, neither in {pair["neither"][1]:.1%}. The stand-in set
{{{", ".join(study.stand_ins[0])}}} has a member selected in {either[1]:.1%}.

**A zero does not prove no effect:** x1 has one, and is left out of {1 - x1[1]:.1%} of the fits. **Nor does a
non-zero prove a unique one:** a near-copy would have served as well, and noise is selected too.
"""
(out / "interpretation.md").write_text(text, encoding="utf-8")
print(study, f"Tables, figures and interpretation.md are in {out}", sep="\n\n")
