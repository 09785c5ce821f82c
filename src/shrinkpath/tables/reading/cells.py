"""What each text cell is, seen alone: a number, a date, a time, a mark for a gap, or a word."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from shrinkpath.tables.reading import dates, quantities

TOTAL_LABEL = (
    r"(?i)^((grand |sub[- ]?)?totals?\b.*|.* (sub)?total"
    r"|(sum|summe|gesamt|totale|totaal|average|mean|median):?)$"
)
NOT_A_NUMBER = r"(?i)^([+-]?nan|#[a-z/0_]+[!?]?|err:\d{3})$"  # as programs and spreadsheets write it
_GAP = (
    r"(?i)^(n[/.]?[ad]\.?|nat|null|\(null\)|\\n|none|missing|unknown|not (available|applicable)|<na>"
    rf"|\?+|\.+|…|[-−–—_]+|\*+|\.[a-z])$|{NOT_A_NUMBER}"
)


def clean(cells: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Text without padding or invisible differences. Empty cells, and those in `missing`, become null."""
    spaced = cells.str.normalize("NFC").str.replace_all("[\xa0\u202f\u2009]", " ")
    return spaced.str.strip_chars(" \t\r\n\0\u200b\ufeff").replace(["", *missing], None)


def is_marked(column: pl.Series, marks: Sequence[str]) -> pl.Series:
    """Whether each value is one of the caller's marks for a gap. The mark -999 also stands for -999.0."""
    column = column.alias("")  # Polars takes a name such as ^c$ for a pattern
    numbers = pl.Series(marks, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    if column.dtype.is_numeric():
        values = column if column.dtype.is_float() else column.cast(pl.Float64)
        return values.is_in(numbers.cast(values.dtype).to_list()).fill_null(False)
    text = column.cast(pl.String).str.strip_chars()
    found = text.is_in(list(marks))
    if len(numbers):
        found |= text.str.replace(",0{1,2}$", "").cast(pl.Float64, strict=False).is_in(numbers.to_list())
    return found.fill_null(False)


def classify(text: pl.Series) -> pl.DataFrame:
    """The `form` of each clean cell, and its `unit`.

    Numbers are `whole`, `padded` with zeros, a `power` such as 1e-3, or `point` or `comma` by their decimal mark.
    1.234 and 1,234, whose mark might group thousands, are `point?` and `comma?`. Their unit is as written.
    Dates are `date`, `day first`, `month first`, or `date?` when the order matters and cannot be seen.
    Their unit says whether they have a `time`, and whether they are so `short` that the year might be first.
    Clock times and durations are `time`, or `time?` for 34:41, which may be hours or minutes.
    `unread` is what looks like an amount or a date, but is none of these.
    """
    cell, point, comma = pl.col("text"), pl.col("point"), pl.col("comma")
    day, month = pl.col("day"), pl.col("month")
    tests = {
        "blank": cell.is_null(),
        "padded": cell.str.contains("^0+[1-9][0-9]*$"),
        "power": (point == comma) & pl.col("number").str.contains("[eEiI]"),
        "whole": point == comma,
        "point?": (point != comma) & pl.col("number").str.contains(".", literal=True),
        "comma?": point != comma,
        "point": point.is_not_null(),
        "comma": comma.is_not_null(),
        "date": day == month,
        "date?": day != month,
        "day first": day.is_not_null(),
        "month first": month.is_not_null(),
        "time?": cell.str.contains(r"^(2[5-9]|[3-9]\d|\d{3,}):[0-5]\d$"),
        "time": pl.col("time").is_not_null(),
        "boolean": cell.str.contains("(?i)^(true|false)$"),
        "gap": cell.str.contains(_GAP),
        "total": cell.str.contains(TOTAL_LABEL),
        "unread": cell.str.contains(quantities.QUANTITY_LIKE) | cell.str.contains(dates.DATE_LIKE),
    }
    form = pl.coalesce(*(pl.when(test).then(pl.lit(form)) for form, test in tests.items()), pl.lit("text"))
    moment = pl.coalesce(day, month)
    unit = pl.coalesce(
        pl.when(pl.coalesce(point, comma).is_not_null()).then("unit"),
        pl.when(moment.is_not_null()).then(
            _word_if(moment != moment.dt.truncate("1d"), "time ")
            + _word_if(cell.str.contains(dates.MAYBE_YEAR_FIRST), "short")
        ),
        pl.when(pl.col("time").is_not_null()).then(_word_if(cell.str.contains(r"^-?\d+:\d\d$"), "h:mm")),
        pl.lit(""),
    )
    return _every_reading(text).select(form=form, unit=unit)


def _word_if(test: pl.Expr, word: str) -> pl.Expr:
    return pl.when(test).then(pl.lit(word)).otherwise(pl.lit(""))


def _every_reading(text: pl.Series) -> pl.DataFrame:
    """Each cell as a number with either decimal mark, as a date in either order, and as a time."""
    cells = text.to_frame("text").with_columns(
        point=pl.lit(None, pl.Float64),
        comma=pl.lit(None, pl.Float64),
        number=pl.lit(None, pl.String),
        unit=pl.lit(None, pl.String),
        day=pl.lit(None, pl.Datetime("us")),
        time=pl.lit(None, pl.Duration("us")),
    )
    cells = _where(cells, quantities.MAYBE_NUMBER, _as_numbers)
    cells = _where(cells, dates.MAYBE_TIME, lambda some: dates.parse_times(some).to_frame("time"))
    cells = _where(cells, dates.MAYBE_DATE, partial(_as_dates, "day")).with_columns(month="day")
    return _where(cells, rf"^(\p{{L}}+\.?,? )?{dates.EITHER_ORDER[1:]}", partial(_as_dates, "month"))


def _as_numbers(text: pl.Series) -> pl.DataFrame:
    parts = quantities.split_units(text)
    point, comma = (quantities.parse_numbers(parts, decimal) for decimal in ".,")
    return parts.with_columns(point=point, comma=comma)


def _as_dates(first: str, text: pl.Series) -> pl.DataFrame:
    return dates.parse_dates(text, day_first=first == "day").to_frame(first)


def _where(cells: pl.DataFrame, pattern: str, parse: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """Parse only the cells that stand a chance."""
    places = cells["text"].str.contains(pattern).arg_true()
    if places.is_empty():
        return cells
    parsed = parse(cells["text"].gather(places))
    return cells.with_columns(cells[column.name].clone().scatter(places, column) for column in parsed)
