"""`shrinkpath select --fdr`: the columns that beat their knockoffs."""

from argparse import Namespace

from rich.console import RenderableType

from shrinkpath.cli import outputs
from shrinkpath.cli.arguments import UsageError, given, refuse_together
from shrinkpath.cli.study import Study
from shrinkpath.cli.terminal import cell, more_in_files, table
from shrinkpath.cli.voice import worded
from shrinkpath.display import counted, format_number, format_percent, format_value, shorten
from shrinkpath.inference import Knockoffs, knockoffs

_MOST_SELECTED, _RUNNERS_UP, _LONGEST_SET = 60, 5, 60


def run(args: Namespace) -> None:
    for flag in "false_selections", "threshold", "assumption", "pairs", "curves", "interactions":
        refuse_together(args, "fdr", flag)
    if args.l1_ratio != 1:
        raise UsageError("--l1-ratio does not apply with --fdr, which uses the lasso. Leave it out.")
    study = Study(args, "selection")
    found: Knockoffs = study.run(knockoffs, **given(args, "fdr", "draws"))
    if args.json:
        result = {
            "selected": found.selected,
            "selected_sets": found.selected_sets,
            "fdr": found.fdr,
            "method": found.method,
            "guarantee": found.guarantee,
            "evidence": found.table().to_dicts(),
        }
        outputs.print_json(result, study.notes(found, *found.cautions))
        return
    screen = study.screen(f"{counted(found.draws, 'draw')} of {found.method} knockoffs")
    cautions = (cell(worded(note, args), "yellow") for note in found.cautions)
    screen.section(f"Selected: {counted(len(found.selected), 'column')}", *cautions, *_leaders(found))
    screen.notes(study.notes(found))
    screen.written(study.files)


def _leaders(found: Knockoffs) -> list[RenderableType]:
    grid, n_selected = table(["column", "e-value", "beat its knockoff", ""], "<>><"), len(found.selected_sets)
    n_shown = _MOST_SELECTED if n_selected > _MOST_SELECTED else n_selected + _RUNNERS_UP
    for columns, e_value, wins, is_selected in found.table().head(n_shown).rows():
        cells = cell(f"{e_value:,.1f}"), cell(format_percent(wins)), cell("selected" * is_selected, "green")
        grid.add_row(cell(shorten(columns, _LONGEST_SET)), *cells, style="" if is_selected else "dim")
    remarks = [more_in_files(n_selected - n_shown)] if n_selected > n_shown else []
    if n_selected:
        remarks.append(f"Selection took an e-value of {format_number(found.needed)}.")
    remarks.append(found.guarantee)
    if any(len(names) > 1 for names in found.selected_sets):
        remarks.append(
            "Columns on one line are too alike to tell apart. The finding is that one or more matter."
        )
    if found.unpenalized:
        remarks.append(f"Adjusted for, and not tested: {format_value(found.unpenalized)}.")
    return [grid, *(cell(remark, "dim") for remark in remarks)]
