"""The options of every fitting function, with their defaults and checks. `path.keywords` describes them."""

from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, ValuesView
from copy import copy
from dataclasses import dataclass, fields
from functools import partial
from numbers import Integral
from types import MappingProxyType
from typing import Any

import numpy as np

from shrinkpath import families
from shrinkpath.arrays import Floats, as_floats
from shrinkpath.checks import number, whole_number
from shrinkpath.errors import InputError, InputTypeError, suggestion
from shrinkpath.families import BaseFamily
from shrinkpath.notes import Note, Option
from shrinkpath.path.described import Function, with_options
from shrinkpath.path.penalty_options import check_penalty, check_standardize, require_meaningful

Check = Callable[[Any, str], Any]  # takes a value and its name, and gives the value to keep

PER_ROW = ("weights", "offset", "exposure", "strata")
PER_COLUMN = (
    "names",
    "categorical",
    "reference",
    "unpenalized",
    "penalty_factor",
    "column_groups",
    "lower",
    "upper",
)
MOST_LAMBDAS = 100_000
_CURVED_LAMBDAS = 30  # with curves or pairs, each penalty costs far more, and the score changes gently
MOST_PAIRS = 100  # that a search may look for

_OTHERS_WORDS = {
    "alpha": "Use l1_ratio for glmnet's alpha, and lam or lambdas for scikit-learn's.",
    "s": "Our word for one penalty is lam, as in sp.fit(X, y, lam) and path.at(lam).",
    "lam": "Give a grid as lambdas=[...], or use sp.fit(X, y, lam) for one penalty.",
    **dict.fromkeys(
        ["folds", "groups", "order", "repeats", "metric"],
        "It belongs to cross_validate, compare and nested_cv.",
    ),
    **{
        theirs: f"Our word for it is {ours}."
        for theirs, ours in {
            "alphas": "lambdas",
            "lambda_": "lambdas",
            "nlambda": "n_lambdas",
            "n_alphas": "n_lambdas",
            "eps": "lambda_min_ratio",
            "sample_weight": "weights",
            "fit_intercept": "intercept",
            "lower_limits": "lower",
            "upper_limits": "upper",
            "dfmax": "max_features",
            "feature_names": "names",
            "thresh": "tol",
            "gamma": "concavity",
            "group": "column_groups",
            "cv": "folds",
            "nfolds": "folds",
            "foldid": "folds",
            "type_measure": "metric",
            "scoring": "metric",
            "random_state": "seed",
        }.items()
    },
}


@dataclass(frozen=True)
class Options:
    family: Any = "gaussian"
    l1_ratio: float = 1.0
    lambdas: Any = None
    n_lambdas: int = 100
    lambda_min_ratio: float | None = None
    weights: Any = None
    offset: Any = None
    exposure: Any = None
    unpenalized: Any = None
    penalty_factor: Any = None
    adaptive: bool = False
    column_groups: Any = None
    within: float = 0.0
    penalty: str = "lasso"
    concavity: float | None = None
    curves: Any = False
    interactions: Any = 0
    lower: Any = None
    upper: Any = None
    max_features: int | None = None
    standardize: bool | str = True
    intercept: bool = True
    scale_response: bool = False
    convention: str = "standard"
    relax: float = 1.0
    grouped: bool = False
    positive: Any = None
    ties: str | None = None
    strata: Any = None
    names: Any = None
    categorical: Any = None
    reference: Any = None
    pool_rare: bool = True
    log_target: bool = False
    tol: float = 1e-4
    max_iter: int = 1000
    n_jobs: int | None = None

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> "Options":
        """Options whose `family` is an object, and whose `lambdas` is None or an array of our own."""
        options = object.__new__(cls)  # the class holds the defaults, so only what is given need be stored
        values = vars(options)
        for name, value in given.items():
            if name not in _NAMES:
                hint = _OTHERS_WORDS.get(name) or suggestion(name, _NAMES).strip()
                raise InputTypeError(f"There is no option {name!r}. {hint}".strip(), kind="no such option")
            values[name] = _CHECKS[name](value, name) if name in _CHECKS else value
        family = families.resolve(options.family, positive=options.positive, ties=options.ties)
        if options.convention == "glmnet" and options.family == "cox" and options.ties is None:
            family = families.resolve(family, ties="breslow")
        values["family"] = family
        if options.expands:
            values.setdefault("n_lambdas", _CURVED_LAMBDAS)
        options._require_compatible(family)
        require_meaningful(options)
        return options

    @property
    def has_default_grid(self) -> bool:
        """Whether the user has neither given nor shaped the grid."""
        shaping = self.lambdas, self.lambda_min_ratio, self.max_features
        usual_length = _CURVED_LAMBDAS if self.expands else Options.n_lambdas
        is_usual = self.n_lambdas == usual_length and self.convention == Options.convention
        return is_usual and all(option is None for option in shaping)

    @property
    def expands(self) -> bool:
        """Whether there may be curves or pairs."""
        return self.curves is not False or bool(self.interactions)

    @property
    def seeks_pairs(self) -> bool:
        return isinstance(self.interactions, int) and self.interactions > 0

    @property
    def keeps_all_levels(self) -> bool:
        """Whether a category's group must hold every level, so that the fit cannot depend on its reference."""
        return isinstance(self.column_groups, str) and not self.within

    @property
    def learns_penalty(self) -> bool:
        """Whether each fit has a penalty of its own, so that no shortcut may share one among several."""
        return self.adaptive or self.learns_from_rows

    @property
    def learns_from_rows(self) -> bool:
        """Whether that takes the rows themselves, and not just their moments."""
        return callable(self.penalty_factor)

    def _require_compatible(self, family: BaseFamily) -> None:
        if self.max_features is not None and self.lambdas is not None:
            conflict = Note(
                Option("max_features"),
                " ends an automatic grid, and a grid that you give is never cut short. Drop one.",
            )
        elif self.exposure is not None and not family.log_link:
            needs = " needs a family with a log link, such as 'poisson'. Use "
            conflict = Note(Option("exposure"), needs, Option("offset"), " instead.")
        elif self.grouped and not family.multi_output:
            needs = " needs several classes or responses. Use it with "
            conflict = Note(Option("grouped", True), needs, Option("family", "multinomial"), ".")
        elif self.log_target and family.name != "gaussian":
            conflict = Note(
                Option("log_target", True), " applies only to ", Option("family", "gaussian"), "."
            )
        else:
            return
        raise InputError(conflict, kind="conflicting options")


def check_share(value: Any, name: str) -> float:
    return number(value, name, 0, 1, "from 0 to 1")


def _optional(check: Check) -> Check:
    return lambda value, name: None if value is None else check(value, name)


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(Option(name), f" must be True or False, not {value!r}.", kind="wrong type")
    return bool(value)


def _convention(value: Any, name: str) -> str:
    if value not in ("standard", "glmnet"):
        raise InputError(
            Option(name), f" must be 'standard' or 'glmnet', not {value!r}.", kind="unknown choice"
        )
    return str(value)


def _threads(value: Any, name: str) -> int:
    if value == 0:
        raise InputError(
            Option(name),
            " must not be 0. Give a number of threads, or leave it out for all.",
            kind="out of range",
        )
    return whole_number(value, name, -10_000, 10_000)


def _reusable(value: Any, name: str) -> Any:
    """Every fit reads the value again, and a result keeps a copy. A generator or a dict's view cannot serve so."""
    if isinstance(value, MappingProxyType):
        return dict(value)
    return list(value) if isinstance(value, Iterator | KeysView | ValuesView) else value


def _curves(value: Any, name: str) -> Any:
    return (
        bool(value) if value is None or isinstance(value, bool | np.bool_) else copy(_reusable(value, name))
    )


def _interactions(value: Any, name: str) -> int | tuple[tuple[Any, ...], ...]:
    if value is None or value is False:
        return 0
    if isinstance(value, Integral) and value is not True:
        return whole_number(value, name, 0, MOST_PAIRS)
    items = list(value) if isinstance(value, Iterable) else [value]
    pairs = [
        tuple(item) if isinstance(item, Iterable) and not isinstance(item, str) else () for item in items
    ]
    if any(len(pair) != 2 for pair in pairs):
        forms = " is the most pairs to look for, such as 10, or a list of pairs, such as [('age', 'sex')]"
        raise InputTypeError(Option(name), f"{forms}, not {value!r:.80}.", kind="wrong type")
    return tuple(pairs)


def check_lambdas(value: Any, name: str) -> Floats | None:
    if value is None:
        return None
    lambdas = np.array(as_floats(value, name), ndmin=1)
    if lambdas.ndim > 1 or not 0 < len(lambdas) <= MOST_LAMBDAS:
        raise InputError(
            Option(name),
            f" must list from 1 to {MOST_LAMBDAS:,} penalties, but its shape is {lambdas.shape}.",
            kind="wrong shape",
        )
    if not (lambdas.min() >= 0 and lambdas.max() < np.inf):
        bad = lambdas[~((lambdas >= 0) & (lambdas < np.inf))][0]
        raise InputError(
            Option(name), f" must be finite and not negative, but has {bad:g}.", kind="out of range"
        )
    return lambdas


_NAMES = frozenset(field.name for field in fields(Options))
_CHECKS: dict[str, Check] = {
    "l1_ratio": check_share,
    "relax": check_share,
    "within": check_share,
    "penalty": check_penalty,
    "standardize": check_standardize,
    "lambdas": check_lambdas,
    "n_lambdas": partial(whole_number, least=1, most=MOST_LAMBDAS),
    "lambda_min_ratio": _optional(partial(number, low=1e-300, high=1 - 1e-12, meaning="between 0 and 1")),
    "max_features": _optional(partial(whole_number, least=0, most=2**40)),
    "tol": partial(number, low=1e-300, high=1e300, meaning="above 0"),
    "max_iter": partial(whole_number, least=1, most=2**40),
    "n_jobs": _optional(_threads),
    "convention": _convention,
    "curves": _curves,
    "interactions": _interactions,
    **dict.fromkeys(["adaptive", "pool_rare", "intercept", "scale_response", "grouped", "log_target"], _flag),
    **dict.fromkeys(PER_COLUMN, _reusable),
}


def takes_options(*, without: tuple[str, ...] = ()) -> Callable[[Function], Function]:
    """Show the options in a function's signature and help, in place of its `**options`."""
    defaults = {field.name: field.default for field in fields(Options) if field.name not in without}
    return lambda function: with_options(function, defaults)
