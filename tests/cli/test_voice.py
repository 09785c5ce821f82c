import pytest

from shrinkpath.cli.arguments import parse
from shrinkpath.cli.voice import worded
from shrinkpath.notes import Columns, Either, Note, Option, Row, merged

FIT, PREDICT = parse(["fit", "d.csv"]), parse(["predict", "m.json", "d.csv"])


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        (Option("l1_ratios", (1, 0.5)), "--l1-ratio 1 0.5"),
        (Option("missing", ["", "-999"]), "--missing '' -999"),
        (Option("reference", {"region": "far north"}), "--reference 'region=far north'"),
        (Option("intercept", False), "--no-intercept"),
        (Option("day_first", False), "--month-first"),
        (Option("day_first"), "--day-first or --month-first"),
        (Option("standardize", "groups"), "--standardize groups"),
        (Option("standardize", False), "--no-standardize"),
        (Option("y"), "the target"),
    ],
)
def test_options_read_as_they_are_typed(option, expected):
    assert worded(Note("Try ", option), FIT) == f"Try {expected}"


def test_advice_is_given_only_where_it_can_be_followed():
    note = Note(Option("X"), " has text in ", Row(2), ". Name it in ", Option("categorical"), ". Or mend it.")
    assert worded(note, FIT) == "The table has text in data row 3. Name it in --categorical. Or mend it."
    assert worded(note, PREDICT) == "The table has text in data row 3. Or mend it."


def test_the_users_text_is_never_reworded():
    note = Note("n_lambdas=3 is in ", Columns("y"), Either(python=" in X", command_line=" in the file"))
    assert worded(note, FIT) == "n_lambdas=3 is in 'y' in the file"


def test_notes_that_differ_only_in_their_columns_become_one():
    a, b = (Note("Filled ", Columns(name), ".", kind="gaps") for name in "ab")
    notes = merged([a, "Plain.", b, Note("Dropped ", Columns("a"), "."), a, "Plain."])
    assert notes == ["Filled 'a', 'b'.", "Plain.", "Dropped 'a'."]
    assert (notes[0].kind, notes[0].columns) == ("gaps", ("a", "b"))
