"""A fitted path."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath import plots
from shrinkpath.arrays import Floats, Indices, Mask, ReadOnlyArrays
from shrinkpath.display import Printable, Summary, capitalized, format_number, rounded
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.families import BaseFamily
from shrinkpath.lazy import cached_property
from shrinkpath.model import Model, Schema
from shrinkpath.model.products import Slopes, on_used_columns
from shrinkpath.model.shapes import collapsed_paths
from shrinkpath.notes import Option, merged
from shrinkpath.path.coefficients import Coefficients
from shrinkpath.path.criteria import CRITERIA, Evidence, best_position, criteria
from shrinkpath.path.options import Options

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Path(Printable, ReadOnlyArrays):
    """The solutions along a grid of L penalties, on the original scale of the columns."""

    lambdas: Floats  # (L,) in the order given; an automatic grid decreases
    kkt: Floats  # (L,) the certificate
    converged: Mask  # (L,)
    deviance_ratio: Floats  # (L,) the share of the null deviance explained
    lambda_max: float  # the smallest λ at which no penalized column is selected; infinite for ridge
    stop_reason: str  # one of those in `path.grid`
    notes: tuple[str, ...]  # what was done to a frame's rows and columns
    schema: Schema
    options: Options
    coefficients: Coefficients
    baseline: Any = None
    passes: int | None = None  # over the data, where it was read in blocks
    plan: str = ""  # what ran, and why
    learned_factors: Floats | None = None  # (p,) the penalty factors, where they were learned from the rows
    evidence: Evidence | None = None

    @property
    def family(self) -> BaseFamily:
        return self.schema.family

    @property
    def l1_ratio(self) -> float:
        return self.options.l1_ratio

    @property
    def method(self) -> str:
        """Such as "lasso" or "group MCP"."""
        return self.schema.method.name(self.l1_ratio)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.schema.feature_names

    @property
    def classes(self) -> tuple[Any, ...] | None:
        return self.schema.classes

    @cached_property
    def coefs(self) -> Floats:
        """(p, L); or (K, p, L) for K classes or responses. Built on first use."""
        coefs = self.coefficients.dense()
        coefs.flags.writeable = False
        return coefs if self.family.multi_output else coefs[0]

    @cached_property
    def _slopes(self) -> Slopes:
        """In the form that prediction takes."""
        columns, slopes = self.coefficients.on_used_columns()
        used, slopes = on_used_columns(slopes)
        return columns[used], slopes

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("coefs", "_slopes")}

    @property
    def intercepts(self) -> Floats:
        """(L,); or (K, L)."""
        intercepts = self.coefficients.intercepts.T.copy()
        return intercepts if self.family.multi_output else intercepts[0]

    @property
    def n_nonzero(self) -> Indices:
        """(L,) the number of selected features."""
        return self.coefficients.n_nonzero()

    @property
    def n_groups(self) -> Indices:
        """(L,) the number of selected groups, as `Model.selected_groups` has them."""
        columns, is_selected = self.coefficients.selection()
        return np.array([len(self.schema.groups_of(columns[row])) for row in is_selected])

    @property
    def entry_order(self) -> list[str]:
        """The features, or `column_groups`, that are ever selected, in the order in which they enter as λ falls.

        Those that enter between the same two penalties are ordered by standardized size.
        """
        names, _, curves = self.lines()
        sizes = np.abs(curves).max(axis=0)[:, np.argsort(-self.lambdas, kind="stable")]
        entries = (sizes > 0).argmax(axis=1)
        return [names[j] for j in np.lexsort((-sizes[np.arange(len(names)), entries], entries))]

    def at(
        self,
        lam: float | str | None = None,
        *,
        index: int | None = None,
        X: Any = None,
        y: Any = None,
        **others: Any,
    ) -> Model:
        """The model at a penalty of the grid, given to the digits that we print, or by its position.

        `lam` may also be "aic", "bic" or "ebic", for the penalty at which that is least. See `criteria`, which
        also says when the training data must be given as X and y.
        """
        if others or (lam is None) == (index is None):
            raise InputTypeError(
                "Give either the penalty, as path.at(lam), or its position, as path.at(index=i).",
                kind="conflicting options",
            )
        if isinstance(lam, str) and lam.lower() in CRITERIA:
            index = best_position(self, lam.lower(), X, y)
        elif X is not None or y is not None:
            raise InputTypeError(
                "X and y go only with 'aic', 'bic' or 'ebic'. Use path.refit(X, y, lam) for any penalty.",
                kind="conflicting options",
            )
        elif index is None:
            index = self._position(lam)
        elif not isinstance(index, Integral) or not -len(self.lambdas) <= index < len(self.lambdas):
            raise InputError(
                Option("index"),
                f" must be a whole number below {len(self.lambdas)}, not {index!r}.",
                kind="out of range",
            )
        one, schema = self.coefficients.rows(np.array([index])), self.schema
        if schema.log_target is not None:
            schema = replace(schema, log_target=float(np.ravel(schema.log_target)[index]))
        baseline = None if self.baseline is None else self.baseline[index]
        figures = self.lambdas[index], self.l1_ratio, self.kkt[index], self.converged[index]
        return Model(schema, one.dense()[..., 0], one.intercepts[0], *figures, baseline, self.options.relax)

    def refit(self, X: Any, y: Any, lam: float, **changes: Any) -> Model:
        """The exact model at any penalty, with this path's options, less any `changes`."""
        from shrinkpath import fit

        options = {
            name: value
            for name, value in vars(self.options).items()
            if name not in ("lambdas", "max_features")
        }
        return fit(X, y, lam, **options | changes)

    def predict(self, X: Any, kind: str = "response", offset: Any = None, exposure: Any = None) -> np.ndarray:
        """(n, L); or (n, K, L) for K classes or responses. See `Model.predict`."""
        slopes, intercepts = self._slopes, self.coefficients.intercepts
        return self.schema.predict(slopes, intercepts, X, kind, offset, exposure, self.baseline)

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        metric: Any = None,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
        strata: Any = None,
    ) -> Floats:
        """(L,) the score on these rows at each penalty. See `Model.evaluate`."""
        slopes, intercepts = self._slopes, self.coefficients.intercepts
        return self.schema.evaluate(
            slopes, intercepts, X, y, metric, weights, offset, exposure, strata, self.baseline
        )

    def table(self) -> "pl.DataFrame":
        """One row for each penalty."""
        import polars as pl

        counts = ("n_nonzero",) if self.schema.method.groups is None else ("n_nonzero", "n_groups")
        names = (*counts, "deviance_ratio", "kkt", "converged")
        return pl.DataFrame({"lambda": self.lambdas} | {name: getattr(self, name) for name in names})

    def criteria(self, X: Any = None, y: Any = None) -> "pl.DataFrame":
        """The degrees of freedom, AIC, BIC and extended BIC at each penalty. Only their differences mean anything.

        With a ridge term or groups, the degrees of freedom depend on the training data. A path keeps that at
        hand, unless it has been pickled: then give it again as X and y.

        >>> data = sp.datasets.diabetes()
        >>> path = sp.fit_path(data.X_train, data.y_train)
        >>> path.criteria().columns
        ['lambda', 'n_nonzero', 'df', 'aic', 'bic', 'ebic']
        """
        return self.table().select("lambda", "n_nonzero").with_columns(**criteria(self, X, y)._asdict())

    def plot(
        self, ax: Any = None, *, standardized: bool = True, marks: dict[str, float] | None = None
    ) -> Any:
        """The coefficients against log λ, for one standard deviation of each column if `standardized`.

        `marks` names penalties to draw a line at. Returns the axes, or a figure with a panel for each class.
        """
        shown, sources, curves = self.lines(standardized)
        details: dict[str, Any] = {"sources": sources, "ax": ax, "marks": marks}
        details |= self.axis_details(standardized)
        if self.family.multi_output:
            return plots.plot_class_paths(self.lambdas, curves, shown, self.schema.labels or (), **details)
        return plots.plot_path(self.lambdas, curves[0], shown, **details)

    def axis_details(self, standardized: bool = True) -> dict[str, Any]:
        """What a plot of `lines` counts, and the name of its vertical axis."""
        label = "Standardized coefficient" if standardized else "Coefficient"
        if self.schema.method.groups is None:
            return {"n_nonzero": self.n_nonzero, "label": label}
        return {"n_nonzero": self.n_groups, "label": f"{label}, or a group's norm", "counted": "groups"}

    def lines(self, standardized: bool = True) -> tuple[list[str], list[str], Floats]:
        """The names and sources of the features that are ever selected, and their coefficients (K, features, L).

        A curve or pair is one line, of the standard deviation of its effect. So is a group, of the norm of its
        coefficients.
        """
        columns, slopes = self._slopes
        slopes = slopes.copy() if isinstance(slopes, np.ndarray) else slopes.toarray()
        curves = slopes.reshape(*self.coefficients.intercepts.shape, -1).transpose(1, 2, 0)
        if standardized:
            is_linear = columns < self.schema.linear.n_features
            curves *= np.where(is_linear, self.schema.spreads[columns], 1)[:, None]
        if (groups := self.schema.method.groups) is None:
            return collapsed_paths(self.schema, columns, curves)
        n_linear, codes = self.schema.linear.n_features, groups.codes[columns]
        sizes = np.bincount(groups.codes[:n_linear], minlength=len(groups.names))
        is_shared = (sizes[codes] > 1) & (columns < n_linear)
        names, sources, alone = collapsed_paths(self.schema, columns[~is_shared], curves[:, ~is_shared])
        labels = {
            self.feature_names[j]: groups.names[code] for j, code in zip(columns, codes) if j < n_linear
        }
        names = [labels.get(name, name) for name in names]
        shown, places = np.unique(codes[is_shared], return_inverse=True)
        squares = np.zeros((len(curves), len(shown), len(self.lambdas)))
        np.add.at(squares.swapaxes(0, 1), places, curves[:, is_shared].swapaxes(0, 1) ** 2)
        own = [groups.names[code] for code in shown.tolist()]
        return names + own, sources + own, np.concatenate([alone, np.sqrt(squares)], axis=1)

    def _position(self, lam: Any) -> int:
        if not isinstance(lam, Real):
            raise InputTypeError(
                Option("lam"),
                f" must be a number, 'aic', 'bic' or 'ebic', not {lam!r}. The rules 'min' and '1se' belong to cv.at.",
                kind="wrong type",
            )
        nearest = int(np.abs(self.lambdas - float(lam)).argmin())
        if rounded(self.lambdas[nearest]) != rounded(lam):
            raise InputError(
                f"λ = {float(lam):g} is not on the grid, whose nearest value is "
                f"{format_number(self.lambdas[nearest])}, and solutions are never interpolated. "
                f"Use path.refit(X, y, {float(lam):g}) for the exact one.",
                kind="not on the grid",
            )
        return nearest

    def _summary(self) -> Summary:
        failed = int((~self.converged).sum())
        facts = [
            ("features", len(self.schema.spreads)),
            *self.schema.class_facts,
            *([("relax", f"γ = {self.options.relax:g}")] if self.options.relax != 1 else []),
            ("penalties", f"{len(self.lambdas)} ({self.stop_reason})"),
            (
                "certified",
                f"no, at {failed} penalties" if failed else f"yes, kkt ≤ {format_number(self.kkt.max())}",
            ),
            *([("passes", self.passes)] if self.passes else []),
            *(("note", note) for note in merged(self.notes)),
        ]
        return Summary(f"{capitalized(self.method)} path, {self.family.name}", facts, self.table)
