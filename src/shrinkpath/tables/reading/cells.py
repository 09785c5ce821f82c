"""The ways in which people spell numbers and dates."""

from collections.abc import Callable

import polars as pl

from shrinkpath.tables.values import NUMBER_LIKE

TOTAL_LABEL = (
    r"(?i)^((grand |sub[- ]?)?totals?\b.*|.* (sub)?total"
    r"|(sum|summe|gesamt|totale|totaal|average|mean|median):?)$"
)
_GAP = r"(?i)^(n/?a|n\.a\.|nan|null|none|missing|<na>|\?|\.|#[a-z/0]+[!?]?)$"
_UNIT = r"[$€£¥%]"
_MEASURE = r"^[+-]?[0-9][0-9.,]* ?[\p{L}°/²³]{1,6}$"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_CLOCK = r"(?i)[ T](\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)? ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?$"
_DATE_LIKE = r"^(\d{1,4}[-/. ]+\w{1,9}[-/., ]+\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4})"


def clean(cells: pl.Series) -> pl.Series:
    """Text without padding or invisible differences. Empty cells and R's NA become null."""
    spaced = cells.str.normalize("NFC").str.replace_all("[\xa0\u202f\u2009]", " ")
    return spaced.str.strip_chars(" \t\r\n\0\u200b\ufeff").replace(["", "NA"], None)


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Numbers with the given decimal mark, and null for the rest.

    Thousands marks, a currency sign, a percent sign and accountants' negatives are understood.
    """
    point, comma = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9][0-9]{{0,2}}([{comma} '’][0-9]{{3}})+|[1-9][0-9]?({comma}[0-9]{{2}})+{comma}[0-9]{{3}}"
    valid = (
        rf"^[+-]?((({grouped}|[0-9]+)({point}[0-9]*)?|{point}[0-9]+)([eE][+-]?[0-9]+)?|(?i:inf|infinity))$"
    )
    bare = pl.col("text").str.replace(rf" ?{_UNIT} ?", "").str.replace("^[−–]", "-")
    signed = bare.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    digits = pl.col("signed").str.replace_all(rf"[{comma} '’]", "").str.replace(",", ".", literal=True)
    scale = pl.when(pl.col("text").str.ends_with("%")).then(100.0).otherwise(1.0)
    is_valid = pl.col("signed").str.contains(valid) & ~pl.col("text").str.contains(
        rf"[0-9] ?{_UNIT} ?[0-9]|%."
    )
    number = pl.when(is_valid).then(digits.cast(pl.Float64, strict=False) / scale)
    return text.to_frame("text").with_columns(signed=signed).select(number).to_series()


def parse_dates(text: pl.Series, *, day_first: bool) -> pl.Series:
    """Dates, with or without a time, as datetimes in UTC, and null for the rest."""
    day = pl.col("text").str.replace(_CLOCK, "").str.to_lowercase()
    day = day.str.replace(r"^([a-z]+)\.? (\d\d?),? (\d{4})$", "${2} ${1} ${3}")
    day = day.str.replace(r"^(\d\d?)[-. ]+([a-z]{3})[a-z]*[-.,]* ?(\d{4}|\d\d)$", "${3}-${2}-${1}")
    # No one puts the month first in 31.01.2024.
    day = day.str.replace(r"^(\d\d?)\.(\d\d?)\.(\d{4})$", "${3}-${2}-${1}")
    day = day.str.replace(
        r"^(\d\d?)(?:/(\d\d?)/(\d{4}|\d\d)|-(\d\d?)-(\d{4}))$",
        "${3}${5}-${2}${4}-${1} " if day_first else "${3}${5}-${1}-${2}${4} ",
    )
    # What has been rearranged, and only that, may have a year of two digits.
    day = day.str.replace(r"^(69|[7-9]\d)(-[a-z]{3}-.*|-.* )$", "19${1}${2}")
    day = day.str.replace(r"^(\d\d)(-[a-z]{3}-.*|-.* )$", "20${1}${2}").str.strip_chars_end()
    day = day.str.replace_many(_MONTHS, [str(month) for month in range(1, 13)]).str.replace_all("[/.]", "-")
    iso = pl.col("day")
    date = (
        pl.when(iso.str.contains(r"^[12]\d{3}-\d\d?-\d\d?$")).then(iso).str.to_date("%Y-%m-%d", strict=False)
    )

    def part(group: int) -> pl.Expr:
        return pl.col("clock").struct.field(str(group))

    def amount(group: int) -> pl.Expr:
        return part(group).cast(pl.Float64, strict=False).fill_null(0)

    afternoon = part(4).str.to_lowercase() == "pm"
    hours = (
        pl.when(part(4).is_null()).then(amount(1)).otherwise(amount(1) % 12 + 12 * afternoon.cast(pl.Int8))
    )
    zone = (3600 * amount(6) + 60 * amount(7)) * pl.when(part(5) == "-").then(-1).otherwise(1)
    seconds = 3600 * hours + 60 * amount(2) + amount(3) - zone
    moment = date.cast(pl.Datetime("us")) + (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    parts = text.to_frame("text").select(day=day, clock=pl.col("text").str.extract_groups(_CLOCK))
    return parts.select(moment).to_series()


def classify(text: pl.Series) -> pl.DataFrame:
    """The `form` of each clean cell, and its `unit`: a currency or percent sign, or a date's 'time'.

    Numbers are `whole`, a `power` such as 1e-3, or `point` or `comma` by their decimal mark.
    1.234 and 1,234, whose mark might group thousands, are `point?` and `comma?`.
    Dates are `date`, `day first`, `month first`, or `date?` when the order matters and cannot be seen.
    """
    cell, point, comma = pl.col("text"), pl.col("point"), pl.col("comma")
    day, month = pl.col("day"), pl.col("month")
    cells = text.to_frame("text").with_columns(
        point=_where(text, r"^[^\p{L}]|^[iI]", pl.Float64(), lambda some: parse_numbers(some, ".")),
        comma=_where(text, r"^[^\p{L}]|^[iI]", pl.Float64(), lambda some: parse_numbers(some, ",")),
        day=_where(text, _DATE_LIKE, pl.Datetime("us"), lambda some: parse_dates(some, day_first=True)),
        month=_where(text, _DATE_LIKE, pl.Datetime("us"), lambda some: parse_dates(some, day_first=False)),
    )
    tests = {
        "blank": cell.is_null(),
        "power": (point == comma) & cell.str.contains("[eEiI]"),
        "whole": point == comma,
        "point?": (point != comma) & cell.str.contains(".", literal=True),
        "comma?": point != comma,
        "point": point.is_not_null(),
        "comma": comma.is_not_null(),
        "date": day == month,
        "date?": day != month,
        "day first": day.is_not_null(),
        "month first": month.is_not_null(),
        "boolean": cell.str.to_lowercase().is_in(["true", "false"]),
        "gap": cell.str.contains(_GAP),
        "total": cell.str.contains(TOTAL_LABEL),
        "measure": cell.str.contains(_MEASURE) | cell.str.contains(NUMBER_LIKE),
    }
    form = pl.coalesce(*(pl.when(test).then(pl.lit(form)) for form, test in tests.items()), pl.lit("text"))
    moment = pl.coalesce(day, month)
    unit = pl.coalesce(
        pl.when(pl.coalesce(point, comma).is_not_null()).then(cell.str.extract(_UNIT, 0)),
        pl.when(moment != moment.dt.truncate("1d")).then(pl.lit("time")),
        pl.lit(""),
    )
    return cells.select(form=form, unit=unit)


def _where(
    text: pl.Series, pattern: str, dtype: pl.DataType, parse: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Parse only the cells that stand a chance."""
    places = text.str.contains(pattern).arg_true()
    parsed = pl.Series(dtype=dtype).extend_constant(None, len(text))
    return parsed.scatter(places, parse(text.gather(places))) if len(places) else parsed
