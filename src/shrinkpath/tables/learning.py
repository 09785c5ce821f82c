"""Deciding, from a summary of the training rows, what becomes of each column."""

from collections.abc import Collection, Iterable, Mapping
from itertools import repeat
from typing import Any, NamedTuple

import polars as pl

from shrinkpath.arrays import as_weights
from shrinkpath.display import counted
from shrinkpath.errors import InputError, InputTypeError, suggestion
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.frames import listing, require_columns
from shrinkpath.tables.number_frame import for_encoding
from shrinkpath.tables.summary import MAX_LEVELS, ColumnSummary, TableSummary, Tally, summarize
from shrinkpath.tables.terms import MISSING, Category, Number, level_value
from shrinkpath.tables.values import ISO_DATE, NUMBER_LIKE, Share, as_number, is_code, parse_iso_dates

_MANY_INDICATORS = 100
_MANY_ROWS = 50_000
_UNITS = {"date": "days since 1970-01-01", "time": "seconds"}


class _LeftOut(NamedTuple):
    reason: str


def learn_encoding(
    frame: Any,
    *,
    categorical: Any = (),
    reference: Mapping[str, Any] | None = None,
    unpenalized: Any = (),
    weights: Any = None,
) -> Encoding:
    """Learn from the training rows how to turn each column into features.

    `categorical` names columns whose numbers are codes. `reference` maps a column to the level that gets
    no indicator, and makes it categorical. A column in `unpenalized` loses its first level.
    """
    frame = for_encoding(frame)
    require_reference(reference, frame.columns)
    if weights is not None and len(frame):
        weights = as_weights(weights, len(frame))
    summary = summarize(frame, categorical=[*_as_list(categorical), *(reference or ())], weights=weights)
    return finish_encoding(summary, reference=reference, unpenalized=unpenalized)


def require_reference(reference: Any, columns: list[str]) -> None:
    if reference is not None and not isinstance(reference, Mapping):
        raise InputTypeError("reference must map column names to levels, such as {'region': 'north'}.")
    require_columns(reference or (), columns, "reference")


def finish_encoding(
    summary: TableSummary, *, reference: Mapping[str, Any] | None = None, unpenalized: Any = ()
) -> Encoding:
    """The encoding of the rows in `summary`, where the columns in `reference` must be categorical."""
    if summary.n_rows == 0:
        raise InputError("The table has no rows.")
    reference, free = reference or {}, set(_as_list(unpenalized))
    require_columns(reference, list(summary.tallies), "reference")
    # Most columns of a wide table are used as they are, and cost no more than this line.
    planned: list[Any] = list(
        map(Number, summary.columns, summary.kinds, summary.means.tolist(), repeat(False))
    )
    left_out, notes = [], []
    for place, column in summary.unusual_columns():
        term = _term_for(column, summary.n_rows)
        if isinstance(term, Category):
            term = _drop_reference(term, summary.tallies[column.name], reference, free)
        if isinstance(term, _LeftOut):
            left_out.append(column.name)
            notes.append(f"{column.name!r} was left out: {term.reason}.")
        else:
            notes.append(_describe(term, column.n_missing))
        planned[place] = term
    terms = [term for term in planned if not isinstance(term, _LeftOut)] if left_out else planned
    if not terms:
        raise InputError(" ".join(["The table has no columns to use as features.", *notes[:3]]))
    is_sparse = bool(summary.tallies) and _is_sparse(terms, summary.n_rows)
    return Encoding(tuple(terms), is_sparse, tuple(left_out), tuple(notes))


def _term_for(column: ColumnSummary, n_rows: int) -> Number | Category | _LeftOut:
    name, kind, mean, n_missing, tally, is_categorical = column
    if kind == "empty":
        return _LeftOut("it has no values")
    if tally is None or (kind in ("number", *_UNITS) and not is_categorical):
        return Number(name, kind, mean, n_missing > 0)
    if kind == "text" and not is_categorical:
        if dates := _text_dates(name, tally, n_missing):
            return dates
        _refuse_numbers_as_text(name, tally)
    if kind in ("text", "factor") and not is_categorical and _never_repeats(tally, n_missing, n_rows):
        return _LeftOut("its text never repeats, so it is an identifier")
    return _category(name, "text" if kind == "factor" else kind, tally, n_missing)


def _as_list(names: Any) -> list[Any]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def _text_dates(name: str, tally: Tally, n_missing: int) -> Number | None:
    """Text such as 2024-01-31 is a date, though the frame's type does not say so."""
    known = tally.levels.drop_nulls("level")
    if not known["level"].str.contains(ISO_DATE).all():
        return None
    dates = parse_iso_dates(known["level"])
    if dates.null_count():
        return None
    weights = known["weight"].to_numpy()
    mean = weights @ as_number(dates).to_numpy() / (weights.sum() or 1.0)
    return Number(name, "date", float(mean), n_missing > 0)


def _refuse_numbers_as_text(name: str, tally: Tally) -> None:
    known = tally.levels.drop_nulls("level")
    text = known["level"]
    numeric = text.str.contains(NUMBER_LIKE)
    numbers = Share(int(known["count"].filter(numeric).sum()), int(numeric.sum()))
    if not numbers.is_most_of(Share(int(known["count"].sum()), len(text))) or is_code(text):
        return
    unparsed = text.cast(pl.Float64, strict=False).is_null()
    odd = known.filter(unparsed if numeric.all() else ~numeric)
    example = (odd if odd.height else known).row(0, named=True)
    raise InputError(
        f"Column {name!r} is text that looks like numbers: row {example['row']} (counting from 0) has "
        f"{example['level']!r}. Convert it to numbers, or name it in categorical if it holds labels."
    )


def _never_repeats(tally: Tally, n_missing: int, n_rows: int) -> bool:
    """A column that is mostly gaps is no identifier, however rare its values."""
    n_known = n_rows - n_missing
    return n_known > max(n_missing, 2) and tally.levels.drop_nulls("level")["count"].max() == 1


def _category(name: str, kind: str, tally: Tally, n_missing: int) -> Category:
    if not tally.complete:
        raise InputError(
            f"Column {name!r} has more than {MAX_LEVELS:,} levels. Drop it, or group its values."
        )
    found = tally.levels["level"].drop_nulls().to_list()
    rank = {level: place for place, level in enumerate(tally.declared)}
    found.sort(key=float if kind == "number" else lambda level: (rank.get(level, len(rank)), level))
    return Category(name, kind, (*found, None) if n_missing else tuple(found), ())


def _drop_reference(
    term: Category, tally: Tally, reference: Mapping[str, Any], free: Collection[Any]
) -> Category:
    if term.column in reference:
        dropped = _find_level(term, reference[term.column])
    elif term.column in free:
        # Free indicators of every level would add up to the intercept.
        weighted = set(tally.levels.filter(pl.col("weight") > 0)["level"])
        dropped = next((level for level in term.levels if level in weighted), None)
    else:
        return term
    return term._replace(levels=tuple(level for level in term.levels if level != dropped), dropped=(dropped,))


def _find_level(term: Category, wanted: Any) -> str | None:
    spelling = None if wanted is None else str(wanted)
    if spelling in term.levels:
        return spelling
    for level in term.levels:
        if level_value(level) == level_value(spelling):
            return level
    known = [level for level in term.levels if level is not None]
    advice = suggestion(wanted, known) or f" Its levels are {listing(known)}."
    raise InputError(
        f"reference gives {wanted!r} for column {term.column!r}, which has no such level.{advice}"
    )


def _describe(term: Number | Category, n_missing: int) -> str:
    gaps = counted(n_missing, "missing value")
    if isinstance(term, Number):
        steps = [f"became {_UNITS[term.kind]}"] if term.kind in _UNITS else []
        if n_missing:
            steps.append(f"had {gaps} filled with the mean, {term.mean:.6g}, and marked by an indicator")
    else:
        steps = [f"became {counted(len(term.levels), 'indicator')}"]
        if term.dropped:
            steps.append(f"the reference level is {term.dropped[0] or MISSING!r}")
        if n_missing:
            steps.append(f"one level stands for its {gaps}")
        if twins := _twins(term):
            steps.append(f"{twins[0]!r} and {twins[1]!r} are separate levels")
    return f"{term.column!r} {'; '.join(steps)}."


def _twins(term: Category) -> tuple[str, str] | None:
    """Two levels that differ only in case or padding. They stay apart, as the genotypes Aa and aa must."""
    first: dict[str, str] = {}
    for level in (*term.dropped, *term.levels):
        if level is not None and (twin := first.setdefault(level.strip().casefold(), level)) != level:
            return twin, level
    return None


def _is_sparse(terms: list[Number | Category], n_rows: int) -> bool:
    """Decided once, so that every block of rows is stored alike. A row has about one entry for each term."""
    n_indicators = sum(len(term.levels) for term in terms if isinstance(term, Category))
    width = n_indicators + sum(isinstance(term, Number) for term in terms)
    if n_indicators >= _MANY_INDICATORS:
        return 2 * len(terms) <= width
    return n_rows >= _MANY_ROWS and 3 * len(terms) <= width
