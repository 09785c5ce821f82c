"""The commands and their flags. A flag that is not given is None, so the library's default applies."""

import argparse
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from shrinkpath import __version__
from shrinkpath.errors import InputError, suggestion

_EXAMPLES = """examples:
  shrinkpath demo
  shrinkpath fit houses.csv --target price --test-fraction 0.2 --out results
  shrinkpath predict results/model.json new.csv --id address --out prices.csv
  shrinkpath select houses.csv --target price
  shrinkpath effects houses.csv --target price --of garage
"""
_LIMITS = (
    "Limits: 200,000 columns. A table is loaded whole up to 250 million cells or 2 GB of text, if memory "
    "allows; fit streams a larger CSV or Parquet file. Workbooks: 20 million cells. R files: 500 MB."
)
_FAMILIES = (
    "gaussian, huber, quantile, binomial, probit, multinomial, poisson, gamma, tweedie, negative_binomial, "
    "mgaussian or cox"
)


class UsageError(InputError):
    """The command itself is wrong, whatever the files hold."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:].rstrip('.')}. See `{self.prog} --help`.")


class _Flags:
    """One titled group of a command's flags."""

    def __init__(self, parser: ArgumentParser, title: str) -> None:
        self._add = parser.add_argument_group(title).add_argument

    def one(self, flag: str, value: str, help: str, kind: Any = str, **more: Any) -> None:
        self._add(flag, metavar=value, help=help, type=kind, **more)

    def many(self, flag: str, value: str, help: str, kind: Any = str, **more: Any) -> None:
        """Takes several values, and may be repeated."""
        self.one(flag, value, help, kind, **{"nargs": "+", "action": "extend", **more})

    def choice(self, flag: str, choices: Sequence[str], help: str, **more: Any) -> None:
        self._add(flag, choices=choices, help=help, **more)

    def switch(self, flag: str, help: str) -> None:
        self._add(flag, action="store_true", default=None, help=help)

    def off(self, flag: str, help: str, dest: str | None = None) -> None:
        dest = dest or flag.removeprefix("--no-").replace("-", "_")
        self._add(flag, action="store_false", default=None, help=help, dest=dest)


def parse(argv: Sequence[str]) -> Namespace:
    """The flags' values; also `words`, as typed, and `flags`, the command's flag for each value's name."""
    parser, commands = build_parsers()
    args, unknown = parser.parse_known_args(argv or ["--help"])
    actions = commands[args.command]._actions
    if unknown:
        known = [flag for action in actions for flag in action.option_strings]
        word = unknown[0].partition("=")[0]
        hint = suggestion(word, known) or f" See `shrinkpath {args.command} --help`."
        raise UsageError(f"{args.command} does not take {word!r}.{hint}")
    args.words = list(argv)
    # Of two flags for one value, the first.
    args.flags = {action.dest: action.option_strings[0] for action in actions[::-1] if action.option_strings}
    return args


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """The values of those of these flags that the user gave."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def refuse_together(args: Namespace, *names: str) -> None:
    if len(used := [args.flags[name] for name in given(args, *names)]) > 1:
        raise UsageError(f"{used[0]} and {used[1]} cannot be used together. Leave one out.")


def build_parsers() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    parser = _Parser(
        prog="shrinkpath",
        description="Certified lasso, ridge and elastic-net models, from your own table to a report.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"shrinkpath {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, title="commands")
    for name, usage, purpose, add_flags in (
        ("demo", "[--out DIR]", "compare the three methods on the bundled diabetes data", _demo),
        ("fit", "DATA --target COL", "tune and compare lasso, elastic net and ridge on a table", _fit),
        ("predict", "MODEL DATA", "apply a saved model to new rows", _predict),
        ("select", "DATA --target COL", "find the columns that are selected reliably", _select),
        ("effects", "DATA --target COL", "estimate columns' effects, with intervals and p-values", _effects),
        ("compile", "", "compile the solver ahead of time, as for a container image", lambda _: None),
    ):
        command = subparsers.add_parser(
            name,
            prog=f"shrinkpath {name}",
            usage=f"shrinkpath {name} {usage} [options]",
            help=purpose,
            description=f"{purpose.capitalize()}.",
            epilog=_LIMITS if name in ("fit", "select", "effects") else None,
            allow_abbrev=False,
        )
        add_flags(command)
    return parser, dict(subparsers.choices)


def _demo(parser: ArgumentParser) -> None:
    flags = _Flags(parser, "output")
    flags.one("--out", "DIR", "the folder for the results (%(default)s)", _path, default="shrinkpath-demo")
    flags.switch("--json", "print only a JSON object")


def _fit(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", type=_path, help="a table; a folder or pattern of them; or a .bed"
    )
    _add_columns(parser)
    flags = _Flags(parser, "test rows")
    flags.one("--split", "FILE", "one row per data row, with split (train or test) and cv_fold", _path)
    flags.one("--test", "FILE", "a table of test rows", _path)
    flags.one("--test-fraction", "F", "set this share of the rows aside, at random or the latest", float)
    flags.one("--order-by", "COL", "dates or times: folds and test rows then come after their training rows")
    flags = _Flags(parser, "tuning")
    flags.many("--l1-ratio", "A", "the methods to compare: 1 is the lasso, 0 ridge (1 0.5 0)", float)
    flags.one("--folds", "K", "the number of folds, or loo for leave-one-out (10)", _folds)
    flags.one("--fold-column", "COL", "each row's fold")
    flags.one("--repeats", "N", "repeat cross-validation on new folds (1)", int)
    flags.one(
        "--metric", "NAME", "mse, rmse, mae, r2, deviance, misclassification, auc, concordance and others"
    )
    flags.choice(
        "--rule",
        ("min", "1se", "aic", "bic", "ebic"),
        "the best score, the simplest model near it, or the least criterion (min)",
        default="min",
    )
    flags.many("--relax", "BLEND", "tune the relaxed lasso (0 0.25 0.5 0.75 1)", float, nargs="*")
    flags.one("--nested", "K", "score the whole procedure on K outer folds (5)", int, nargs="?", const=5)
    _add_curves(parser, "N | A:B", "look for up to N pairs of columns (10), or fit these")
    _add_model(parser)
    flags = _Flags(parser, "output")
    flags.one("--out", "DIR", "write model.json, coefficients.csv and report.html here", _path)
    flags.switch("--json", "print only a JSON object")
    _add_reading(parser)
    flags = _Flags(parser, "large data")
    flags.switch("--stream", "read in blocks even if the table would fit in memory")
    flags.one("--scheduler", "ADDRESS", "run on this Dask cluster")


def _select(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=_path, help="a table")
    _add_columns(parser)
    flags = _Flags(parser, "stability selection")
    flags.one("--l1-ratio", "A", "1 is the lasso; less is an elastic net (1)", float, default=1.0)
    flags.one("--false-selections", "E", "the bound on their expected number (1)", float)
    flags.one("--threshold", "P", "the share of half-samples that must pick a column (from the bound)", float)
    flags.choice("--assumption", ("unimodal", "none"), "none gives a looser bound (unimodal)")
    flags.one("--pairs", "N", "the number of times that the rows are halved (50)", int)
    flags = _Flags(parser, "knockoffs, in place of stability selection")
    flags.one("--fdr", "RATE", "select at this false-discovery rate, such as 0.1", float)
    flags.one("--draws", "N", "how many sets of knockoffs vote (50)", int)
    _add_curves(parser, "A:B", "let these pairs of columns compete too")
    _add_model(parser)
    flags = _Flags(parser, "output")
    flags.one("--out", "DIR", "write selection.csv and selection.png here", _path)
    flags.switch("--json", "print only a JSON object")
    _add_reading(parser)


def _effects(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=_path, help="a table")
    # It chooses its own penalties, so these are as if their flags were left out.
    parser.set_defaults(l1_ratio=1.0, scale_response=None, convention=None, lambdas=None, n_lambdas=None)
    _add_columns(parser)
    flags = _Flags(parser, "effects")
    flags.many("--of", "COL", "the columns to judge (all, or those that half of the rows select)")
    flags.one("--level", "L", "the intervals' coverage (0.95)", float, default=0.95)
    flags.many("--unpenalized", "COL", "columns that are always adjusted for")
    flags.many("--curves", "COL", "adjust by curves of the other columns, or of these", nargs="*")
    _add_family(parser)
    _add_solver(parser)
    flags = _Flags(parser, "output")
    flags.one("--out", "DIR", "write effects.csv and effects.png here", _path)
    flags.switch("--json", "print only a JSON object")
    _add_reading(parser)


def _predict(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=_path, help="a model.json, or the folder that has it")
    parser.add_argument(
        "data", metavar="DATA", type=_path, help="a table with the columns that the model uses"
    )
    flags = _Flags(parser, "output")
    flags.one("--out", "FILE", "write the CSV here rather than to standard output", _path)
    flags.many("--id", "COL", "copy these columns to the output")
    flags.choice("--kind", ("response", "link", "class", "rate"), "what to predict (response)")
    flags.many("--times", "T", "for a Cox model, add the chance of surviving beyond each time", float)
    flags.one("--interval", "LEVEL", "add prediction intervals with this coverage, such as 0.9", float)
    flags.one("--plot", "FILE", "draw those intervals in this PNG file", _path)
    flags = _Flags(parser, "columns, if not named as in fitting")
    flags.many("--offset", "COL", "the offset")
    flags.one("--exposure", "COL", "the exposure")
    flags.one("--strata", "COL", "the strata of a Cox model")
    _add_samples(parser)
    _add_reading(parser)


def _add_columns(parser: ArgumentParser) -> None:
    flags = _Flags(parser, "columns")
    flags.many("--target", "COL", "what to predict; several are fitted together, or are counts of classes")
    flags.many("--drop", "COL", "leave these out")
    flags.many("--id", "COL", "identifiers, which are left out")
    flags.many("--categorical", "COL", "columns whose numbers are codes")
    flags.many("--reference", "COL=LEVEL", "the level that gets no indicator")
    flags.off("--no-pool-rare", "keep every level, even where a column has hundreds of rare ones")
    flags.one("--weights", "COL", "each row's weight")
    flags.many("--offset", "COL", "added to the linear predictor; one for each class or target")
    flags.one("--exposure", "COL", "time or amount at risk; implies --family poisson")
    flags.one("--group-column", "COL", "rows that stay together in every split, such as one patient's")
    _add_samples(parser).many("--covariates", "COL", "columns of that table to fit as well, unpenalized")
    flags = _Flags(parser, "survival, in place of --target")
    flags.one("--time", "COL", "the time of the event or of censoring")
    flags.one("--event", "COL", "1/0 or yes/no for an event, or see --positive; implies --family cox")
    flags.one("--start", "COL", "the time at which the row came to be at risk")
    flags.one("--strata", "COL", "groups with baseline hazards of their own")
    flags.choice("--ties", ("efron", "breslow"), "how tied times are treated (efron)")


def _add_samples(parser: ArgumentParser) -> _Flags:
    flags = _Flags(parser, "genotypes, where DATA is a PLINK .bed")
    flags.one("--samples", "FILE", "a table of outcomes and covariates, matched by sample ID", _path)
    flags.one("--id-column", "COL", "its column of sample IDs (IID, sample_id or the like)")
    return flags


def _add_model(parser: ArgumentParser) -> None:
    _add_family(parser).switch("--grouped", "keep or drop a column for all classes at once")
    _add_penalty(parser)
    _add_solver(parser)


def _add_curves(parser: ArgumentParser, pairs: str, help_on_pairs: str) -> None:
    flags = _Flags(parser, "curves and interactions")
    flags.many("--curves", "COL", "let all numeric columns bend, or only these", nargs="*")
    flags.many("--interactions", pairs, help_on_pairs, nargs="*")


def _add_family(parser: ArgumentParser) -> _Flags:
    flags = _Flags(parser, "family")
    flags.one("--family", "NAME", f"{_FAMILIES} (inferred from the target)")
    flags.switch("--log-target", "fit the target's logarithm, and predict in its own units")
    flags.one(
        "--positive", "LABEL", "the class to model (the second in order), or the value that marks an event"
    )
    flags.one("--power", "P", "the Tweedie variance power", float)
    flags.one("--theta", "T", "the negative binomial's dispersion parameter (estimated)", float)
    flags.one("--delta", "D", "the residual beyond which Huber's loss is linear (estimated)", float)
    flags.one(
        "--quantile", "Q", "the quantile to predict, such as 0.9; implies --family quantile (0.5)", float
    )
    return flags


def _add_penalty(parser: ArgumentParser) -> None:
    flags = _Flags(parser, "penalty")
    flags.many("--lambdas", "L", "the penalties to try (an automatic grid)", float)
    flags.one("--n-lambdas", "N", "the length of the automatic grid (100)", int)
    flags.one("--lambda-min-ratio", "R", "its last penalty as a share of its first", float)
    flags.one("--max-features", "N", "end a path once this many features are selected", int)
    flags.many("--unpenalized", "COL", "columns that are never shrunk")
    flags.many("--penalty-factor", "COL=F", "multiply a column's penalty", _column_number)
    flags.switch("--adaptive", "penalize less the columns that a first ridge fit finds strong")
    flags.choice("--penalty", ("lasso", "mcp", "scad"), "MCP and SCAD leave large slopes unshrunk (lasso)")
    flags.one("--concavity", "G", "their γ; a larger one is nearer the lasso (3 and 3.7)", float)
    flags.many(
        "--column-groups", "NAME=COL,COL", "columns that enter together; or terms, for each column's levels"
    )
    flags.one("--within", "S", "from 0 to 1: also select within the groups (0)", float)
    flags.choice("--standardize", ("groups",), "also whiten each group")
    flags.many("--lower", "[COL=]B", "the least coefficient, for all columns or for one", _column_number)
    flags.many("--upper", "[COL=]B", "the greatest coefficient", _column_number)
    flags.off("--no-standardize", "penalize coefficients in the columns' own units")
    flags.off("--no-intercept", "fit without an intercept")
    flags.off("--no-scale-response", "let the ridge term depend on the target's units")
    flags.choice("--convention", ("standard", "glmnet"), "glmnet reproduces R's results (standard)")


def _add_solver(parser: ArgumentParser) -> None:
    flags = _Flags(parser, "solver")
    flags.one("--seed", "N", "for every random split (0)", int, default=0)
    flags.one("--tol", "T", "the largest kkt that is certified (1e-4)", float)
    flags.one("--max-iter", "N", "the most steps at one penalty (1000)", int)
    flags.one("--jobs", "N", "the number of threads (all)", int, dest="n_jobs")


def _add_reading(parser: ArgumentParser) -> None:
    flags = _Flags(parser, "reading text (gzipped too), Parquet, Excel, R, Stata, SPSS and SAS files")
    flags.one("--encoding", "NAME", "a text file's encoding, such as cp1252 (utf-8)")
    flags.many("--missing", "TOKEN", "what marks a missing value, in place of NA, N/A and the like")
    flags.many("--skip-rows", "N", "rows to pass over, counted from 1 as in a spreadsheet", int)
    flags.one("--sheet", "NAME", "a worksheet's name or number, or an R object's name")
    flags.one("--decimal", "MARK", "'.' or ',', where the file does not show which it uses")
    flags.switch("--day-first", "01/02/2024 is in February")
    flags.off("--month-first", "01/02/2024 is in January", dest="day_first")


def _path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _folds(text: str) -> int | str:
    if text != "loo" and not text.isdecimal():
        raise ArgumentTypeError(f"give a number or loo, not {text!r}; for a column, use --fold-column")
    return text if text == "loo" else int(text)


def _column_number(text: str) -> tuple[str | None, float]:
    """`name=2` as ("name", 2), and a bare number as (None, 2). A level's name has an equals sign itself."""
    column, _, number = text.rpartition("=")
    try:
        return column or None, float(number)
    except ValueError:
        raise ArgumentTypeError(f"give a number, or a column and a number as age=2, not {text!r}") from None
