"""Making one table of the objects in an R file, where X and y are often kept apart."""

import numpy as np
import polars as pl

from shrinkpath.errors import InputError
from shrinkpath.tables.frames import listing
from shrinkpath.tables.reading.request import Caution, Request, name_key
from shrinkpath.tables.reading.rfiles import Objects, as_column


def choose_table(objects: Objects, request: Request, notes: list[str]) -> pl.DataFrame:
    """The table that `sheet` names, or else the largest that names the wanted columns.

    A target that it lacks is taken from another object with as many rows. Nothing else is joined, since
    a workspace may also hold fitted values or residuals, which must not become features.
    """
    tables = {name: value for name, value in objects.items() if isinstance(value, pl.DataFrame)}
    chosen = _choose(tables, request, notes)
    table = tables[chosen]
    for target in request.target:
        if name_key(target) in _keys(table) or not (sources := _sources(target, objects)):
            continue
        matching = [name for name, column in sources.items() if len(column) == table.height]
        if len(matching) != 1:
            count = "more than one has" if matching else "none of them has"
            raise InputError(
                f"{target!r} is in {listing(list(sources))} of {request.path.name}, but {count} the "
                f"{table.height:,} rows of {chosen!r}. Name the object that holds the target, or join them in R."
            )
        table = table.with_columns(sources[matching[0]].alias(target))
        notes.append(f"{target!r} was taken from the object {matching[0]!r}, row by row beside {chosen!r}.")
    return table


def _choose(tables: dict[str, pl.DataFrame], request: Request, notes: list[str]) -> str:
    if request.sheet is not None:
        candidates = [name for name in tables if name == request.sheet]
    elif len(tables) == 1 or request.header_keys:
        candidates = _best_named(tables, request)
    else:
        candidates = []
    if not candidates:
        choices = f"the tables {listing(list(tables), 10)}. Set sheet to one" if tables else "no table"
        raise InputError(f"{request.path.name} holds {choices}.")
    chosen = max(candidates, key=lambda name: tables[name].height * tables[name].width)
    if len(candidates) > 1:
        notes.append(
            Caution(f"Read {chosen!r}, the largest of the tables {listing(candidates)}. Set sheet to choose.")
        )
    return chosen


def _best_named(tables: dict[str, pl.DataFrame], request: Request) -> list[str]:
    """The tables that have the most of the wanted columns, among those that hold more than the target."""
    targets = set(map(name_key, request.target))
    with_features = [
        name for name in tables if _keys(tables[name]) - targets and name_key(name) not in targets
    ]
    matches = {name: len(request.header_keys & _keys(tables[name])) for name in with_features or tables}
    return [name for name, count in matches.items() if count == max(matches.values())]


def _sources(target: str, objects: Objects) -> dict[str, pl.Series]:
    """Each object's column of that name. A vector, or a table of one column, also goes by its own name."""
    key, found = name_key(target), {}
    for name, value in objects.items():
        columns = [as_column(name, value)] if isinstance(value, np.ndarray) else value.get_columns()
        for column in columns:
            if name_key(column.name) == key or (len(columns) == 1 and name_key(name) == key):
                found[name] = column
    return found


def _keys(table: pl.DataFrame) -> set[str]:
    return set(map(name_key, table.columns))
