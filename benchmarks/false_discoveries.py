"""The false-discovery rate and power of `knockoffs` at 0.1, beside knockpy's where that is installed.

knockpy runs at its defaults: Gaussian MVR knockoffs from a Ledoit-Wolf covariance, and a cross-validated lasso.
Where ours are fixed-X it also runs those. It is given our sets, so that both test the same hypotheses.
"""

import argparse
import warnings
from importlib.util import find_spec

import numpy as np

import shrinkpath as sp
from benchmarks.known_truths import Design

FDR = 0.1
TWISTS = ("unequal noise", "heavy tails", "0/1 columns", "noisy rare levels")
DESIGNS = [
    Design(300, 60, n_real=20, size=0.25),
    Design(300, 60, n_real=12, size=0.3),
    Design(300, 60, n_real=9),
    Design(300, 60, n_real=7),
    Design(300, 60, n_real=0),
    Design(1000, 300, n_real=100, size=0.15),
    Design(300, 60, 0.9, n_real=20, size=0.6),
    *(Design(300, 60, n_real=20, size=0.3, twist=twist) for twist in TWISTS),
    Design(320, 60, n_real=20, size=0.3, twist="clusters"),
    Design(400, 60, family="binomial", n_real=20, size=0.7),
    Design(300, 60, family="poisson", n_real=15, size=0.35),
    Design(300, 60, family="cox", n_real=20, size=0.35),
    Design(150, 200, 0.0, n_real=20),
    Design(150, 200, n_real=20),
    Design(150, 200, 0.8, n_real=20, size=0.8),
    Design(150, 200, n_real=20, twist="0/1 columns"),
    Design(150, 200, n_real=20, size=0.8, twist="one factor"),
    Design(200, 120, n_real=20, size=0.4, twist="noisy rare levels"),
]


def scores(is_selected, is_real):
    """The share of the discoveries that are false, and the share of the real sets that are discovered."""
    n_true = (is_selected & is_real).sum()
    return (is_selected.sum() - n_true) / max(is_selected.sum(), 1), n_true / max(is_real.sum(), 1)


def with_knockpy(X, y, members, sampler, seed):
    from knockpy import KnockoffFilter

    groups = np.empty(X.shape[1], int)
    for number, own in enumerate(members):
        groups[own] = 1 + number
    np.random.seed(seed)
    found = KnockoffFilter(ksampler=sampler).forward(X, y, groups=groups, fdr=FDR)
    return found > 0


def run(design, seed, has_peer):
    X, y, slopes, options = design.draw(seed)
    found = sp.knockoffs(X, y, FDR, seed=seed, family=options["family"])  # clusters go undeclared
    members = [[int(name[1:]) for name in names] for names in found.sets]
    selections = {"ours": found.is_selected}
    if has_peer and design.family in ("gaussian", "binomial"):
        for sampler in ["gaussian", "fx"] if found.method.endswith("fixed-X") else ["gaussian"]:
            selections[sampler] = with_knockpy(X, y, members, sampler, seed)
    is_real = np.array([slopes[own].any() for own in members])
    return found.method, {name: scores(chosen, is_real) for name, chosen in selections.items()}


def cell(outcomes):
    if not outcomes:
        return "– | –"
    (rate, power), error = np.mean(outcomes, axis=0), np.std(outcomes, axis=0)[0] / np.sqrt(len(outcomes))
    return f"{rate:.3f} ± {error:.3f} | {power:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--only", default="", help="the designs whose description has this text")
    parser.add_argument("--alone", action="store_true", help="leave out knockpy")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    has_peer = not args.alone and find_spec("knockpy") is not None
    print(
        "| Design | Knockoffs | Rate | Power | knockpy | Power | Its fixed-X | Power |\n|---|---|"
        + "--:|" * 6
    )
    for design in (design for design in DESIGNS if args.only in str(design)):
        methods, runs = zip(*(run(design, seed, has_peer) for seed in range(args.runs)))
        cells = (cell([one[name] for one in runs if name in one]) for name in ("ours", "gaussian", "fx"))
        print(f"| {design} | {max(set(methods), key=methods.count)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
