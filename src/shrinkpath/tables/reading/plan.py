"""Deciding from a survey how each column is to be read, and refusing what is ambiguous."""

import polars as pl

from shrinkpath.errors import InputError
from shrinkpath.tables.frames import listing
from shrinkpath.tables.reading.conversion import Reading
from shrinkpath.tables.reading.request import Caution, Request
from shrinkpath.tables.reading.survey import Column, Sighting
from shrinkpath.tables.values import Share

KEEP_AS_TEXT = "keep the column as text (text= in Python, --categorical on the command line)"
_NUMBERS = frozenset({"whole", "power", "point", "comma", "point?", "comma?"})
_DATES = frozenset({"date", "date?", "day first", "month first"})
_NO_VALUE = frozenset({"blank", "gap", "total"})
_MARKS = {"point": ".", "comma": ","}


class Plan:
    """One reading for each column, which holds for every block of the file."""

    def __init__(self, columns: list[Column], request: Request, separator: str | None) -> None:
        self.columns, self.request, self.separator = columns, request, separator
        self.notes: list[str] = []
        as_text = set(request.text)
        kinds = ["text" if column.name in as_text else self._kind(column) for column in columns]
        # One column's ambiguous cells are settled by the forms that the others show.
        self._marks = self._forms_in(kinds, "number") & _MARKS.keys()
        self._orders = self._forms_in(kinds, "date") & {"day first", "month first"}
        self.readings = list(map(self._reading, columns, kinds))
        if commas := [reading.name for reading in self.readings if reading.decimal == ","]:
            note = f"{listing(commas)} {'were' if len(commas) > 1 else 'was'} read with a decimal comma."
            expected = request.decimal or (separator == ";" and "point" not in self._marks)
            self.notes.append(note if expected else Caution(note))

    def _forms_in(self, kinds: list[str], wanted: str) -> set[str]:
        return {
            one.form for column, kind in zip(self.columns, kinds) if kind == wanted for one in column.seen
        }

    def _kind(self, column: Column) -> str:
        if not column.is_spelled:
            return "number"
        values = [one for one in column.seen if one.form not in _NO_VALUE]
        if not values:
            nothing = all(one.form == "blank" or one.text.lower() == "nan" for one in column.seen)
            return "number" if nothing else "text"
        for kind, forms in ("number", _NUMBERS), ("date", _DATES), ("boolean", {"boolean"}):
            fitting = [one for one in values if one.form in forms]
            strays = [one for one in values if one.form not in forms]
            if not strays:
                return kind
            if kind != "boolean" and _share(fitting).is_most_of(_share(values)):
                raise self._fault(
                    column, strays[0], f"is not a {kind} like the rest", "Correct or empty the cell"
                )
        numeric = column.of_form(*_NUMBERS, "measure")
        # A few values such as '36 months' are categories, and many are measurements.
        if _share(numeric).is_most_values_of(_share(values)):
            example = next((one for one in numeric if one.form == "measure"), numeric[0])
            raise self._fault(column, example, "is not a plain number", "Leave only the numbers")
        return "text"

    def _reading(self, column: Column, kind: str) -> Reading:
        name, has_units = column.name, any(one.unit for one in column.seen)
        if kind == "text":
            return Reading(name, pl.String)
        if column.is_spelled and (gaps := column.of_form("gap")):
            count, example = gaps[0].cells, f"{gaps[0].text!r} in row {gaps[0].row}"
            found = f"{count:,} cells such as {example} were" if count > 1 else f"{example} was"
            self.notes.append(Caution(f"In column {name!r}, {found} read as missing."))
        if kind == "boolean":
            return Reading(name, pl.Boolean)
        if kind == "date":
            return Reading(name, pl.Datetime if has_units else pl.Date, day_first=self._is_day_first(column))
        decimal = self._decimal_mark(column)
        if not column.is_spelled and decimal == ".":
            return Reading(name, pl.Float64 if column.is_fractional or not column.seen else pl.Int64)
        self._require_one_unit(column)
        is_whole = column.forms - _NO_VALUE == {"whole"} and not has_units and not column.is_fractional
        return Reading(name, pl.Int64 if is_whole else pl.Float64, decimal)

    def _decimal_mark(self, column: Column) -> str:
        forms = column.forms
        given = self.request.decimal
        if given is None and "comma" not in forms and "comma?" not in forms:
            # Points are decimal points, unless all could mark thousands in a file that may use them so.
            usual = "comma" not in self._marks and (self.separator != ";" or "point" in self._marks)
            if "point?" not in forms or "point" in forms or self.separator == "," or usual:
                return "."
        sure = column.of_form(*_MARKS)
        if given is not None:
            if wrong := [one for one in sure if _MARKS[one.form] != given]:
                raise self._fault(
                    column, wrong[0], f"does not have the decimal mark {given!r}", "Correct the cell"
                )
            return given
        if {"point", "comma"} <= forms:
            rarest = min(sure, key=lambda one: one.cells)
            raise self._fault(column, rarest, "has another decimal mark than the rest", "Correct the cell")
        doubtful = column.of_form("point?", "comma?")
        if not doubtful:
            return _MARKS[sure[0].form]
        marks = self._marks | {"point"} if self.separator == "," and "point?" in forms else self._marks
        if len(marks) == 1:
            return _MARKS[next(iter(marks))]
        raise self._fault(
            column, doubtful[0], "could have a decimal mark or a thousands mark", "Set decimal to '.' or ','"
        )

    def _require_one_unit(self, column: Column) -> None:
        numbers = column.of_form(*_NUMBERS)
        units = {one.unit for one in numbers}
        if "%" not in units:
            numbers = [one for one in numbers if one.unit]
        if odd := [one for one in numbers if one.unit != numbers[0].unit]:
            raise self._fault(column, odd[0], f"is in another unit than {numbers[0].text!r}", "Use one unit")
        if units == {"%"}:
            self.notes.append(f"The percentages in {column.name!r} were read as fractions.")

    def _is_day_first(self, column: Column) -> bool:
        sure = column.of_form("day first", "month first")
        doubtful = column.of_form("date?")
        if self.request.day_first is not None:
            order = "day first" if self.request.day_first else "month first"
        elif sure:
            order = max(sure, key=lambda one: one.cells).form
        elif doubtful and len(self._orders) != 1:
            remedy = "Set day_first, or write dates as 2024-01-31"
            raise self._fault(column, doubtful[0], "could have the day or the month first", remedy)
        else:
            order = min(self._orders, default="day first")
        if wrong := [one for one in sure if one.form != order]:
            raise self._fault(column, wrong[0], f"does not have the {order}", "Correct the cell")
        return order == "day first"

    def _fault(self, column: Column, cell: Sighting, fault: str, remedy: str) -> InputError:
        return InputError(
            f"Column {column.name!r}, row {cell.row} of {self.request.path.name}: {cell.text[:60]!r} {fault}. "
            f"{remedy}, or {KEEP_AS_TEXT}."
        )


def _share(seen: list[Sighting]) -> Share:
    return Share(sum(one.cells for one in seen), sum(one.distinct for one in seen))
