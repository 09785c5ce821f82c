"""Deciding, from a summary of the training rows, what becomes of each column."""

import unicodedata
from collections.abc import Collection, Iterator, Mapping
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.arrays import as_weights
from shrinkpath.errors import InputError, InputTypeError, suggestion
from shrinkpath.notes import Columns, Note, Option, Row
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.identifiers import are_distinct_and_whole, identifier_names
from shrinkpath.tables.names import as_list, listing, require_columns
from shrinkpath.tables.summary import MAX_LEVELS, NUMERIC_KINDS, ColumnSummary, TableSummary, Tally, summarize
from shrinkpath.tables.table import Table
from shrinkpath.tables.terms import MISSING, RARE, Category, Number, level_value
from shrinkpath.tables.values import as_number

_MANY_INDICATORS, _MANY_ROWS = 100, 50_000  # below both, features stay dense however many are 0
_RARE_ROWS, _MANY_RARE_LEVELS = 5, 200  # levels with fewer rows are pooled, where there are so many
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
    """Learn from a Polars frame of training rows how to turn each column into features.

    `categorical` names columns whose numbers are codes. `reference` maps a column to the level that gets
    no indicator, and makes it categorical. A column in `unpenalized`, or of two levels, loses its first.
    """
    require_mapping(reference)
    labels = [*as_list(categorical), *(reference or ())]
    table = Table.of(frame, labels)
    require_columns(reference or (), table.columns, "reference")
    if weights is not None and table.n_rows:
        weights = as_weights(weights, table.n_rows)
    summary = summarize(table, categorical=labels, weights=weights)
    return finish_encoding(summary, reference=reference, unpenalized=unpenalized)


def require_mapping(reference: Any) -> None:
    if reference is not None and not isinstance(reference, Mapping):
        raise InputTypeError(
            Option("reference"),
            " must map column names to levels, such as {'region': 'north'}.",
            kind="wrong type",
        )


def finish_encoding(
    summary: TableSummary,
    *,
    reference: Mapping[str, Any] | None = None,
    unpenalized: Any = (),
    pool_rare: bool = True,
    keeps_levels: bool = False,
) -> Encoding:
    """The encoding of the rows in `summary`, where the columns in `reference` must be categorical.

    With `keeps_levels`, a reference level keeps its indicator, and only comes first.
    """
    if summary.n_rows == 0:
        raise InputError("The table has no rows.", kind="no rows")
    reference, free = reference or {}, set(as_list(unpenalized))
    require_columns(reference, list(summary.tallies), "reference")
    # Most columns of a wide table are used as they are, and cost no more than this line.
    means, lows, highs = summary.means.tolist(), summary.lows.tolist(), summary.highs.tolist()
    fields = zip(summary.columns, summary.kinds, means, repeat(False), lows, highs, repeat(None))
    planned: list[Any] = list(map(tuple.__new__, repeat(Number), fields))
    left_out, notes = {}, []
    for place, column in summary.unusual_columns():
        term = _term_for(column, planned[place], summary.n_rows, column.name in free)
        if isinstance(term, Category):
            if pool_rare and column.name not in free:
                term = _pooled(term, reference, free)
            term = _drop_base(term, reference, free, keeps_levels)
        if isinstance(term, _LeftOut):
            left_out[place] = column.name
            notes.append(Note(Columns(column.name), f" was left out: {term.reason}.", kind="left out"))
        else:
            notes += _coding_notes(term, column.name in reference)
        planned[place] = term
    terms = [term for term in planned if not isinstance(term, _LeftOut)] if left_out else planned
    if not terms:
        reasons = (Note(" ", note) for note in notes[:3])
        raise InputError("The table has no columns to use as features.", *reasons, kind="no columns")
    is_sparse = bool(summary.tallies) and _is_sparse(terms, summary.n_rows)
    return Encoding(tuple(terms), is_sparse, tuple(left_out.values()), tuple(notes), tuple(left_out))


def _term_for(
    column: ColumnSummary, number: Number, n_rows: int, is_free: bool
) -> Number | Category | _LeftOut:
    """`number` is the column's term if it is numbers without gaps."""
    name, kind, n_missing, tally, is_categorical, lowest = column
    if kind == "empty":
        return _LeftOut("it has no values")
    if tally is None or (kind in NUMERIC_KINDS and not is_categorical):
        is_named_so = kind == "number" and not is_free and 2 * n_missing < n_rows
        if is_named_so and lowest is not None and are_distinct_and_whole(lowest):
            return _LeftOut("distinct whole numbers under such a name are an identifier. Rename it to use it")
        return number._replace(indicator=n_missing > 0)
    if kind in ("text", "factor") and not is_categorical:
        never_repeats = _never_repeats(tally, n_missing, n_rows)
        is_named_so = never_repeats and bool(identifier_names([name]))
        if kind == "text" and not is_named_so and (quantity := _quantity(name, tally)):
            return quantity
        if never_repeats:
            return _LeftOut("its text never repeats, so it is an identifier")
    return _category(name, "text" if kind == "factor" else kind, tally)


def _quantity(name: str, tally: Tally) -> Number | None:
    """Text such as $1,200 or 31 Jan 2024 is a number or a date, though the frame's type does not say so."""
    if not _mostly_has_digits(tally):  # parsing would cost many times more than all the rest
        return None
    from shrinkpath.tables.reading.text import parse_text

    known = tally.levels.drop_nulls("level")
    text = known["level"]
    parsed = parse_text(text.alias(name), known["count"].to_numpy(), known["row"].to_numpy())
    if parsed.kind not in NUMERIC_KINDS:
        return None
    if text.str.contains("^[0-9]+$").all():  # someone may have made these text in order to make them labels
        raise InputError(
            "Column ",
            Columns(name),
            " is text that looks like numbers: ",
            Row(known["row"][0]),
            f" has {text[0]!r}. Convert it to numbers, or name it in ",
            Option("categorical"),
            " if it holds labels.",
            kind="numbers as text",
        )
    values = as_number(parsed.values).to_numpy()
    is_known = np.isfinite(values)
    values, weights = values[is_known], known["weight"].to_numpy()[is_known]
    mean = float(weights @ values / (weights.sum() or 1.0))
    low, high = (float(values.min()), float(values.max())) if tally.complete and len(values) else (None, None)
    return Number(
        name, parsed.kind, mean, tally.n_missing > 0 or not is_known.all(), low, high, parsed.conventions
    )


def _mostly_has_digits(tally: Tally) -> bool:
    """In most of its cells, or most of its distinct values."""
    levels, counts = tally.levels["level"], tally.levels["count"].to_numpy()
    has_digit = levels.str.contains("[0-9]").to_numpy().astype(bool)
    n_cells, n_levels = counts.sum() - tally.n_missing, len(levels) - levels.null_count()
    return bool(2 * counts[has_digit].sum() >= n_cells or 2 * has_digit.sum() >= n_levels)


def _never_repeats(tally: Tally, n_missing: int, n_rows: int) -> bool:
    """A column that is mostly gaps is no identifier, however rare its values."""
    if tally.complete:
        are_distinct = tally.levels.height - (n_missing > 0) == n_rows - n_missing
    else:
        are_distinct = tally.levels.drop_nulls("level")["count"].max() == 1
    return n_rows - n_missing > max(n_missing, 2) and are_distinct


def _category(name: str, kind: str, tally: Tally) -> Category:
    """With every level: in their declared order or else sorted, and the missing one last."""
    if not tally.complete:
        advice = f" has more than {MAX_LEVELS:,} levels. Drop it, or group its values."
        raise InputError("Column ", Columns(name), advice, kind="too many levels")
    found, counts, weights = (tally.levels[key].to_list() for key in ("level", "count", "weight"))
    rank = {level: place for place, level in enumerate(tally.declared)}

    def position(place: int) -> tuple[Any, ...]:
        if (level := found[place]) is None:
            return (len(rank) + 1,)
        return rank.get(level, len(rank)), float(level) if kind == "number" else level

    total = sum(weights) or 1.0
    ordered = [(found[i], counts[i], weights[i] / total) for i in sorted(range(len(found)), key=position)]
    levels, sizes, shares = zip(*ordered)
    return Category(name, kind, levels, (), sizes, shares)


def _pooled(term: Category, reference: Mapping[str, Any], free: Collection[Any]) -> Category:
    """Hundreds of rare levels say little each, so they become one. A reference or unpenalized level stays."""
    is_rare = np.array(term.counts) < _RARE_ROWS
    if is_rare.sum() < _MANY_RARE_LEVELS:
        return term
    kept = {None, _find_level(term, reference[term.column]) if term.column in reference else None}
    is_rare &= [level not in kept and name not in free for level, name in zip(term.levels, term.names())]
    is_rare |= [level == RARE for level in term.levels]
    counts, shares = (
        (*each[~is_rare].tolist(), each[is_rare].sum().item())
        for each in map(np.array, (term.counts, term.shares))
    )
    levels, shares = (*compress(term.levels, ~is_rare), RARE), (*shares[:-1], min(shares[-1], 1.0))
    return term._replace(levels=levels, counts=counts, shares=shares, pooled=int(is_rare.sum()))


def _drop_base(
    term: Category, reference: Mapping[str, Any], free: Collection[Any], keeps_levels: bool
) -> Category:
    """Free indicators of every level would add up to the intercept, and those of two would share one effect."""
    must_drop = term.column in free or sum(share > 0 for share in term.shares) == 2
    if term.column in reference:
        base = _find_level(term, reference[term.column])
    elif must_drop:
        base = term.base
    else:
        return term
    place = term.levels.index(base)
    levels, counts, shares = (
        (each[place], *each[:place], *each[place + 1 :]) for each in (term.levels, term.counts, term.shares)
    )
    n_dropped = int(must_drop or not keeps_levels)
    return term._replace(levels=levels[n_dropped:], dropped=levels[:n_dropped], counts=counts, shares=shares)  # type: ignore[arg-type]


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
        Option("reference"),
        f" gives {wanted!r} for column ",
        Columns(term.column),
        f", which has no such level.{advice}",
        kind="no such level",
    )


def _coding_notes(term: Number | Category, has_reference: bool) -> Iterator[Note]:
    """What was done to a column, worded so that the notes of several columns can merge."""
    if isinstance(term, Number):
        steps = {
            f"Counted in {_UNITS.get(term.kind)}": term.kind in _UNITS,
            "Read as numbers from text": term.kind == "number" and term.conventions is not None,
            "Gaps filled with the mean, and marked by an indicator": term.indicator,
        }
    else:
        base = repr(term.base or MISSING) if has_reference else "the first"
        pooled = f"Pooled {term.pooled:,} levels of under {_RARE_ROWS} rows as {RARE}, which new levels join"
        steps = {
            f"Coded as an indicator for each level{f' but {base}' if term.dropped else ''}": True,
            pooled: term.pooled > 0,
            "Gaps counted as a level": None in term.all_levels,
        }
        if twins := _twins(term):
            steps[f"{twins[0]!r} and {twins[1]!r} are separate levels"] = True
    for step, was_taken in steps.items():
        if was_taken:
            yield Note(f"{step}: ", Columns(term.column), ".", kind="coding")


def _as_meant(level: str) -> str:
    """Without its case, its padding, a last full stop, or the wide forms of letters."""
    return unicodedata.normalize("NFKC", level).strip().removesuffix(".").casefold()


def _twins(term: Category) -> tuple[str, str] | None:
    """Two levels that differ only in how they were typed. They stay apart, as the genotypes Aa and aa must."""
    first: dict[str, str] = {}
    for level in (*term.dropped, *term.levels):
        if level is not None and (twin := first.setdefault(_as_meant(level), level)) != level:
            return twin, level
    return None


def _is_sparse(terms: list[Number | Category], n_rows: int) -> bool:
    """Decided once, so that every block of rows is stored alike. A row has about one entry for each term."""
    n_indicators = sum(len(term.levels) for term in terms if isinstance(term, Category))
    width = n_indicators + sum(isinstance(term, Number) for term in terms)
    if n_indicators >= _MANY_INDICATORS:
        return 2 * len(terms) <= width
    return n_rows >= _MANY_ROWS and 3 * len(terms) <= width
