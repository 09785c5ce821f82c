"""`shrinkpath demo`: `fit`, on the bundled diabetes data and its split."""

from argparse import Namespace

from shrinkpath import datasets
from shrinkpath.cli import fit
from shrinkpath.cli.arguments import parse


def run(args: Namespace) -> None:
    words = ["fit", str(datasets.DIABETES_CSV), "--target", "y", "--split", str(datasets.DIABETES_SPLIT_CSV)]
    fitting = parse(words)
    fitting.out, fitting.json, fitting.words = args.out, args.json, args.words
    fit.run(fitting)
