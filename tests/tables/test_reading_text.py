"""Quantities, dates and times as people write them, in a file and in memory alike."""

import calendar
import datetime as dt
import json

import polars as pl
import pytest

import shrinkpath as sp
from shrinkpath.tables import read_batches, read_table
from shrinkpath.tables.reading.text import parse_text

OCTOBER, DAY = dt.date(2023, 10, 1), dt.date(2023, 10, 22)


@pytest.fixture(params=["file", "memory"])
def parsed(request, tmp_path):
    def parse(cells, conventions=None):
        """The values, and the conventions after a trip through JSON."""
        column = pl.Series("x", cells)
        if request.param == "memory":
            _, values, settled = parse_text(column, conventions=conventions)
        else:
            column.to_frame().with_columns(y=pl.lit("a")).write_csv(
                path := tmp_path / "x.tsv", separator="\t"
            )
            batches = read_batches(path, conventions=conventions)
            values, settled = batches.whole()["x"], batches.conventions
        return values.to_list(), json.loads(json.dumps(settled))

    return parse


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["₹2,081.5", "₹1,23,456"], [2081.5, 123_456]),
        (["-$5", "$-6", "($7)"], [-5, -6, -7]),
        (["USD 5", "7.5 USD"], [5, 7.5]),
        (["R$ 1.200,50", "R$ 3"], [1200.5, 3]),
        (["Rs. 500", "Rs. 1,20,000"], [500, 120_000]),
        (["5,50 zł", "1 200 zł"], [5.5, 1200]),
        (["12 kg", "1.5kg", "3 KG", "n/a"], [12, 1.5, 3, None]),
        (["1 year", "2 years", "3 years"], [1, 2, 3]),
        (["20°C", "-3 °C", "4.5°C"], [20, -3, 4.5]),
        (["1", "-", "--", "—", "..", "#SPILL!", "2"], [1, None, None, None, None, None, 2]),
        (
            ["22OCT2023", "22oct23", "22.10.23", "Sun, 22 Oct 2023", "Oct 22nd, 2023", "2023年10月22日"],
            [DAY] * 6,
        ),
        (["22OCT2023:10:30:00", "Oct 22, 2023, 10:30 AM"], [dt.datetime(2023, 10, 22, 10, 30)] * 2),
        (
            ["2023-10", "10/2023", "Oct 2023", "Oct-23", "OCT2023", "2023m10", "2023Q4", "Q4-23"],
            [OCTOBER] * 8,
        ),
        ([f"{name} 2023" for name in calendar.month_name[1:]], [dt.date(2023, m, 1) for m in range(1, 13)]),
        (["Sept. 2023", "1 septiembre 2023"], [dt.date(2023, 9, 1)] * 2),
        (["2023-W05"], [dt.date.fromisocalendar(2023, 5, 1)]),
        (["9:30", "21:05"], [dt.timedelta(hours=9.5), dt.timedelta(hours=21, minutes=5)]),
        (["9:30 pm", "12:00 AM", "100:00:00"], [dt.timedelta(hours=hours) for hours in (21.5, 0, 100)]),
        (
            ["2 days 03:00:00", "-1 days +23:00:00", "-1:30:00"],
            [dt.timedelta(hours=h) for h in (51, -1, -1.5)],
        ),
        (["1:23.5"], [dt.timedelta(seconds=83.5)]),
    ],
)
def test_quantities_and_dates_are_read(parsed, cells, expected):
    assert parsed(cells)[0] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["02134", "10001", "60614"],
        ["02134", "10001", "K1A 0B1"],
        ["6 months", "1 year", "2 years"] * 2,
        ["18-25", "26-35", "55+"],
        ["mar", "apr", "may"],
        ["3G", "4G", "5G"],
        ["2014-15", "2015-16", "2016-17"],
        *(
            [pattern.format(i) for i in range(1, 13)]
            for pattern in ("ID{}", "rs{}", "{} Main St", "555-123-{:04}")
        ),
        *(
            [pattern.format(i) for i in range(1, 13)]
            for pattern in (
                "Decile-{:02}",
                "Decile {}",
                "Marathon 20{:02}",
                "20{:02}-Marketing",
                "{}-Octanediol",
            )
        ),
    ],
)
def test_labels_and_codes_stay_text(parsed, cells):
    assert parsed(cells)[0] == cells


@pytest.mark.parametrize(
    "pattern",
    [
        "${}.5M",
        "<{}",
        "６．{}",
        "{} bales",
        "{}h 5m",
        "5 ft {} in",
        "{} juin 2023",
        "Jan {}",
        "3{}:41",
        "22-{}-23",
    ],
)
def test_what_cannot_be_read_never_becomes_categories(parsed, pattern):
    with pytest.raises(sp.InputError) as refusal:
        parsed([pattern.format(i) for i in range(1, 13)])
    assert refusal.value.note.columns == ("x",)


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (["25/01/2024"], "03/04/2024", dt.date(2024, 4, 3)),
        (["01/25/2024"], "03/04/2024", dt.date(2024, 3, 4)),
        (["01/25/2024"], "13/04/2024", dt.date(2024, 4, 13)),
        (["1,5"], "1.200", 1200),
        (["1,5"], "1,200", 1.2),
        (["1.5"], "1,200", 1200),
        (["1 kg", "2 kg", "3 kg"], "5 kg", 5),
        (["$1"], "5", 5),
        (["12"], "05", 5),
    ],
)
def test_a_new_row_is_read_as_in_training(parsed, training, new, expected):
    assert parsed([new], parsed(training)[1])[0] == [expected]


@pytest.mark.parametrize(("training", "new"), [("7%", "7"), ("7", "7%"), ("$7", "€7"), ("1:02:03", "2:03")])
def test_a_new_row_in_another_unit_is_refused(parsed, training, new):
    with pytest.raises(sp.InputError, match="as in training"):
        parsed([new], parsed([training])[1])


def test_distinct_values_stand_for_their_rows():
    levels = pl.Series("x", ["1", "some", "many"])
    assert parse_text(levels, counts=[1, 5, 5]).kind == "text"
    with pytest.raises(sp.InputError) as refusal:
        parse_text(levels, counts=[50, 1, 1], rows=[0, 17, 30])
    assert refusal.value.note.rows == (17,) and refusal.value.note.options == ("categorical",)


def test_codes_stay_codes_in_new_rows(tmp_path):
    (path := tmp_path / "x.csv").write_text("zip\n02134\n")
    conventions = read_batches(path).conventions
    path.write_text("zip\n10001\n")
    assert sp.read(path, conventions=conventions).item() == "10001"


def test_marks_for_gaps_carry_over_to_new_rows(tmp_path):
    (path := tmp_path / "x.csv").write_text("x,y\n-999,NA\n2,b\n")
    conventions = read_batches(path, missing=-999).conventions
    assert read_table(path, conventions=conventions)[0].rows() == [(None, "NA"), (2, "b")]
