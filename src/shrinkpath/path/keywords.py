"""The options as a user meets them: each one's type, its meaning, and the manual's page on it, if any.

Editors complete `**options: Unpack[PathKeywords]` from these classes. `path.described` makes each function's
help from them, and the manual its tables. The defaults and checks are in `path.options`.
"""

from typing import Annotated, Any, TypedDict


class Inputs(TypedDict, total=False):
    """Data"""

    X: Annotated[
        Any,
        "The predictors, a row for each observation: an array, a sparse matrix, or a pandas, Polars or Arrow "
        "frame, whose categories, dates and gaps are encoded for you.",
        "tables.md",
    ]
    y: Annotated[
        Any,
        "The response, in the form that the family takes. With a frame, y and any option that has a value "
        "for each row may name a column, which then leaves X.",
        "families.md",
    ]


class Response(TypedDict, total=False):
    """The response"""

    family: Annotated[
        Any,
        'The kind of response: "gaussian", "mgaussian", "huber", "quantile", "binomial", "probit", '
        '"multinomial", "poisson", "gamma", "negative_binomial", "cox", or an object from `sp.families`.',
        "families.md",
    ]
    positive: Annotated[
        Any,
        "Of two labels, the one whose probability is modelled; by default the second. For Cox, the value "
        "that marks an event.",
    ]
    ties: Annotated[
        str | None,
        'Cox: "efron" or "breslow", for events at the same time. By default Efron\'s, unless '
        '`convention="glmnet"`.',
    ]
    log_target: Annotated[
        bool,
        "Gaussian: fit log y, and predict exp(η) times the training mean of exp(residual), in which no one "
        "row counts for much.",
    ]


class Rows(TypedDict, total=False):
    """For each row"""

    weights: Annotated[Any, "How much each row counts, from 0 up. A weight of 2 equals a repeated row."]
    offset: Annotated[Any, "Added to the linear predictor; (n, K) for K classes or responses."]
    exposure: Annotated[
        Any, "A positive amount, such as years at risk, whose log is added to the offset. Needs a log link."
    ]
    strata: Annotated[Any, "Cox: labels of rows that share a baseline hazard."]


class Columns(TypedDict, total=False):
    """The columns"""

    names: Annotated[Any, "Names for an array's columns, which are otherwise x0, x1 and so on."]
    categorical: Annotated[Any, "A frame's columns of numeric codes, to be treated as categories."]
    reference: Annotated[Any, "`{column: level}`: the level of a category that gets no indicator."]
    unpenalized: Annotated[
        Any, "Names, positions or a mask of the columns that are in every model, unshrunk."
    ]


class Solver(TypedDict, total=False):
    """The solver"""

    tol: Annotated[
        float,
        "The largest acceptable `kkt`: the worst violation of optimality, as a share of the penalty.",
        "mathematics.md#the-certificate",
    ]
    max_iter: Annotated[int, "Bounds each of the solver's loops at one penalty."]
    n_jobs: Annotated[
        int | None,
        "The most threads: -1 is all, as by default, and -2 all but one. Never more than BLAS is allowed.",
    ]


class Mix(TypedDict, total=False):
    """The penalty"""

    l1_ratio: Annotated[
        float, "1 is the lasso, 0 is ridge, and between them lies the elastic net. glmnet calls it alpha."
    ]


class Penalty(TypedDict, total=False):
    """The penalty"""

    penalty: Annotated[
        str,
        '"lasso"; or "mcp" or "scad", which leave large slopes unshrunk.',
        "penalties.md#mcp-and-scad",
    ]
    concavity: Annotated[
        float | None, "The γ of MCP or SCAD, by default 3 and 3.7. A larger one is nearer the lasso."
    ]
    penalty_factor: Annotated[
        Any,
        "Multiplies each column's penalty: 0 frees a column, and inf removes it. Give one number, one for "
        "each column, or `{name or position: factor}`. Factors that depend on y must come from a function "
        "`f(X, y, weights)`, so that each fold learns its own.",
        "learned-factors.md#a-function",
    ]
    adaptive: Annotated[
        bool, "The adaptive lasso, whose factors come from a first ridge fit.", "learned-factors.md"
    ]
    column_groups: Annotated[
        Any,
        'The group lasso, in which a group\'s columns enter together: "terms" for all the levels of each '
        "category, `{name: [columns]}`, or a label for each column.",
        "penalties.md#groups",
    ]
    within: Annotated[
        float, "The share of the penalty that selects inside the groups. Above 0 is the sparse-group lasso."
    ]
    grouped: Annotated[bool, "Multinomial: keep or drop a column for all classes at once."]
    lower: Annotated[
        Any,
        "Lower bounds on the slopes, of 0 or less, on the original scale: one number, one for each column, "
        "or `{name or position: bound}`. `lower=0` forbids negative slopes.",
    ]
    upper: Annotated[Any, "Upper bounds, of 0 or more, in the same forms."]


class Relaxation(TypedDict, total=False):
    """The penalty"""

    relax: Annotated[
        float,
        "The penalized fit's share in a blend with its unpenalized refit: 1 is no relaxing, and 0 the refit.",
        "mathematics.md#the-relaxed-lasso",
    ]


class Curves(TypedDict, total=False):
    """The model's form"""

    curves: Annotated[
        Any, "Let columns bend: True for all numbers and dates, or some by name or position.", "curves.md"
    ]


class Form(TypedDict, total=False):
    """The model's form"""

    interactions: Annotated[
        Any, "The most pairs of columns to look for, up to 100; or a list of pairs.", "curves.md#pairs"
    ]
    intercept: Annotated[bool, "Fit an unpenalized intercept. A Cox model has none."]
    pool_rare: Annotated[
        bool, "Where a category has 200 or more levels of under 5 rows, they share one indicator."
    ]


class Scale(TypedDict, total=False):
    """Scales"""

    standardize: Annotated[
        bool | str,
        'Penalize the columns as if each had a standard deviation of 1; "groups" also whitens each group. '
        "Results are always on the original scale.",
        "mathematics.md#the-objective",
    ]
    scale_response: Annotated[bool, "Free a Gaussian, Huber or quantile elastic net from the units of y."]
    convention: Annotated[
        str, '"standard"; or "glmnet", to equal R\'s penalties and grid.', "mathematics.md#conventions"
    ]


class Grid(TypedDict, total=False):
    """The grid of penalties"""

    lambdas: Annotated[
        Any,
        "Your own penalties, kept in your order and never cut short; 0 is allowed. By default the grid is "
        "automatic.",
        "mathematics.md#the-automatic-grid",
    ]
    n_lambdas: Annotated[
        int, "The automatic grid's length, before any early stop or extension; 30 with curves or pairs."
    ]
    lambda_min_ratio: Annotated[
        float | None, "Its end as a share of its start: by default 1e-4, or 1e-2 with more columns than rows."
    ]


class Size(TypedDict, total=False):
    """The grid of penalties"""

    max_features: Annotated[int | None, "End the automatic grid before more features than this are selected."]


class Folds(TypedDict, total=False):
    """Cross-validation"""

    folds: Annotated[
        Any,
        'A count, "loo", one label for each row (-1 is never held out), (train, test) pairs or a '
        "scikit-learn splitter. A count gives random folds, stratified by class or event.",
        "api.md#folds",
    ]
    groups: Annotated[Any, "Labels of rows that must share a fold, such as one patient's visits."]
    order: Annotated[
        Any,
        "Each row's time. Every fold is then tested by a fit on the rows before it.",
        "api.md#folds-in-time",
    ]
    repeats: Annotated[int, "How many times to draw the random folds."]
    metric: Annotated[
        Any,
        'A name such as "mae", "r2" or "auc", or a function of y and its predictions. By default "mse" or '
        '"deviance"; "mae" for Huber, and "pinball" for a quantile.',
        "assessment.md#metrics",
    ]
    keep_predictions: Annotated[
        bool, "Keep the held-out predictions at every penalty. `assess` does not need this."
    ]
    seed: Annotated[int, "Decides the random folds."]
    relax: Annotated[
        Any,
        "True also tunes the relaxed lasso, over the blends 0, 0.25, 0.5, 0.75 and 1; or give a list.",
        "mathematics.md#the-relaxed-lasso",
    ]


# In the order in which they are shown. Topics with one title are shown as one, and are apart here only
# because some function takes one without the other.
TOPICS = (Response, Mix, Penalty, Relaxation, Grid, Size, Curves, Form, Rows, Columns, Scale, Solver)


class DataKeywords(Response, Rows, Columns, Solver):
    """What describes the data or steers the solver, and shapes no penalty."""


class EffectsKeywords(DataKeywords, Curves): ...


class _ModelKeywords(DataKeywords, Penalty, Curves, Form, Scale): ...


class FitKeywords(_ModelKeywords, Mix, Relaxation): ...


class PathKeywords(FitKeywords, Grid, Size): ...


class ComparisonKeywords(_ModelKeywords, Grid, Size): ...


class TuningKeywords(ComparisonKeywords, Mix): ...


class StabilityKeywords(_ModelKeywords, Mix, Grid): ...
