"""The ways in which people spell dates, clock times and durations."""

import polars as pl

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# With a day and a year, any word that starts like a month is one. With less it may be a label, as Decile-01 is.
_LOOSE_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*\.?"
_MONTH = rf"({'|'.join(_MONTHS)})(?:r?uar[iy]?|ch|il|[eiy]|ust|t|(?:t?em|o)b(?:er|re))?\.?"
_YEAR = r"(1[6-9]\d\d|2[01]\d\d)"  # narrow, so that a code such as 1234-05 is no month
_ANY_YEAR = r"(\d{4}|\d\d)"
_TIME = r"(?<hours>\d+):(?<minutes>[0-5]\d)(?::(?<seconds>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]\.?m\.?)?"
_ZONE = r"(?:z|utc|gmt)? ?(?:(?<sign>[+-])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?"
_CLOCK = rf"(?i)(?:,? |T|:){_TIME} ?{_ZONE}$"
_SPAN = rf"(?i)^(?<minus>-)?(?:(?<days>\d+) days?,? \+?)?{_TIME}$"
_LAP = r"^(\d+):([0-5]\d\.\d+)$"
_ISO = r"^[12]\d{3}-\d\d?-\d\d?$"

# Applied in turn to lower-case text. A result that starts with ~ may still have a year of two digits.
_REWRITES = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"(\d)(st|nd|rd|th)\b( of)?", "${1}"),
    (rf"^{_LOOSE_MONTH}[- ](\d\d?)(?:,? |-)(\d{{4}})$", "${3}-${1}-${2}"),  # October 22, 2023
    (rf"^(\d\d?)[-./ ]*{_LOOSE_MONTH}[-,/ ]*{_ANY_YEAR}$", "~${3}-${2}-${1}"),  # 22 Oct 2023, 22OCT23
    (rf"^(\d\d?)\.(\d\d?)\.{_ANY_YEAR}$", "~${3}-${2}-${1}"),  # no one puts the month first in 31.01.2024
    (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]$", "${1}-${2}-${3}"),
    # A month or a quarter stands for its first day.
    (rf"^{_MONTH}(?:[-,/ ]*(\d{{4}})|(?:-| ?')(\d\d))$", "~${2}${3}-${1}-1"),  # Oct 2023, Oct-23
    (rf"^{_YEAR}(?:[-/ ]?{_MONTH}|[-/](\d\d)|[m年](\d\d?)月?)$", "${1}-${2}${3}${4}-1"),  # 2023-10, 2023m10
    (rf"^(\d\d?)[-/]{_YEAR}$", "${2}-${1}-1"),  # 10/2023
    (rf"^{_YEAR}[-/: ]?q([1-4])$", "${1}-q${2}-1"),  # 2023Q4
    (rf"^(?:q([1-4])[-/' ]*|([1-4])q[-' ]?){_YEAR}$", "${3}-q${1}${2}-1"),  # Q4 2023
    (r"^(?:q([1-4])(?:[-/]| ?')|([1-4])q)(\d\d)$", "~${3}-q${1}${2}-1"),  # Q4-23, 4Q23
    (rf"^{_YEAR}-?w(\d\d?)$", "${1}-w${2}-1"),  # ISO weeks
)
_CENTURIES = ((r"^~(69|[7-9]\d)-", "19${1}-"), (r"^~(\d\d)-", "20${1}-"), ("^~", ""))
_MONTH_NUMBERS = {name: str(place + 1) for place, name in enumerate(_MONTHS)}
_MONTH_NUMBERS |= {"q1": "1", "q2": "4", "q3": "7", "q4": "10"}

EITHER_ORDER = rf"^(\d\d?)[-/](\d\d?)[-/]{_ANY_YEAR}\b"
MAYBE_YEAR_FIRST = r"^\d\d-\d\d?-\d\d?\b"  # 22-10-23
MAYBE_DATE = (
    rf"(?i)^\d{{1,4}}(st|nd|rd|th)?[-/.: 年년]*(\d\d?[-/.月월]|[mqw]\d|{_MONTH})|^\d{{1,4}}[-/]\d{{2,4}}$"
    rf"|^\d\d?(st|nd|rd|th) of|^({_LOOSE_MONTH}|q[1-4]|(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? .*)[-,/' ]*\d"
)
MAYBE_TIME = r"^-?(\d+ days?,? \+?)?\d+:\d\d"
# What a person would take for a date or a time, though it cannot be read as one: 22 octobre, or a zone's name.
DATE_LIKE = (
    rf"(?i)^(\d\d?[-/.]\d\d?[-/.]{_ANY_YEAR}|[12]\d{{3}}[-/.]\d\d?[-/.]\d\d?"
    rf"|\d\d?[-./ ]+(de )?\p{{L}}{{3,10}}[-.,/ ]+(de )?{_ANY_YEAR}|\d\d?[- ]{_MONTH}"
    rf"|([a-z]{{3,9}},? )?{_MONTH} +\d\d?(,? {_ANY_YEAR})?)([ T,].*)?$|^\d\d?:[0-5]\d(:[0-5]\d)?[ +Z-]?[a-z]*$"
)


def parse_dates(text: pl.Series, *, day_first: bool) -> pl.Series:
    """Dates, with or without a time, as datetimes in UTC, and null for the rest."""
    days = text.str.replace(_CLOCK, "")
    distinct = days.unique().drop_nulls()  # times make cells distinct, but their days are few
    midnight = days.replace_strict(
        distinct, _parse_days(distinct, day_first), default=None, return_dtype=pl.Date
    )
    clock = text.str.extract_groups(_CLOCK).struct.unnest()
    zone = 3600 * _amount("zone_hours") + 60 * _amount("zone_minutes")
    since = _seconds() - pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    return midnight.cast(pl.Datetime("us")) + clock.select(_duration(since)).to_series()


def _parse_days(text: pl.Series, day_first: bool) -> pl.Series:
    day = text.str.to_lowercase()
    if not day.str.contains(_ISO).all():
        either = (EITHER_ORDER + "$", "~${3}-${2}-${1}" if day_first else "~${3}-${1}-${2}")
        for pattern, replacement in (*_REWRITES, either, *_CENTURIES):
            day = day.str.replace(pattern, replacement)
        day = day.str.replace_many(_MONTH_NUMBERS).str.replace_all("[/.]", "-")
    cell = pl.col("day")
    date = pl.when(cell.str.contains(_ISO)).then(cell).str.to_date("%Y-%m-%d", strict=False)
    week = pl.when(cell.str.contains("-w")).then(cell).str.to_date("%G-w%V-%u", strict=False)
    return day.to_frame("day").select(pl.coalesce(date, week)).to_series()


def parse_times(text: pl.Series) -> pl.Series:
    """Clock times and durations, such as 9:30 pm, 1:02:03 or 2 days 03:00:00, and null for the rest."""
    parts = text.str.replace(_LAP, "0 days 0:00:${2}").str.extract_groups(_SPAN).struct.unnest()
    parts = parts.with_columns(lap_minutes=text.str.extract(_LAP, 1))
    sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
    clock = _seconds() + 60 * _amount("lap_minutes")
    # In '-1 days +23:00:00', as pandas and Python write it, only the days are negative.
    total = (
        pl.when(pl.col("days").is_null())
        .then(sign * clock)
        .otherwise(sign * 86_400 * _amount("days") + clock)
    )
    return parts.select(pl.when(pl.col("hours").is_not_null()).then(_duration(total))).to_series()


def spell_times(spans: pl.Series) -> pl.Series:
    """Durations as h:mm:ss, which `parse_times` and spreadsheets read."""
    size = spans.cast(pl.Duration("us")).abs()
    rest = (size.dt.total_nanoseconds() % 3_600_000_000_000).cast(pl.Time).dt.to_string("%M:%S%.f")
    sign = (spans.to_physical() < 0).replace_strict({True: "-", False: ""}, default="")
    return (sign + size.dt.total_hours().cast(pl.String) + ":" + rest).alias(spans.name)


def _amount(group: str) -> pl.Expr:
    return pl.col(group).cast(pl.Float64, strict=False).fill_null(0)


def _seconds() -> pl.Expr:
    """Of the groups in `_TIME`."""
    hours, afternoon = _amount("hours"), pl.col("half").str.contains("^[pP]").cast(pl.Int8)
    hours = pl.when(afternoon.is_null()).then(hours).otherwise(hours % 12 + 12 * afternoon)
    return 3600 * hours + 60 * _amount("minutes") + _amount("seconds")


def _duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
