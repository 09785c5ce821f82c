"""Making one table of the objects in an R file, where X and y are often kept apart."""

from dataclasses import replace
from typing import Any

import polars as pl

from shrinkpath.errors import InputError
from shrinkpath.notes import Columns, Note, Option
from shrinkpath.tables.names import listing
from shrinkpath.tables.reading.request import Caution, Request, name_key
from shrinkpath.tables.reading.rfiles import Objects, Sparse, Table, read_objects, spread_names
from shrinkpath.tables.reading.source import TypedFile, without_marks


def read_workspace(request: Request) -> tuple[Any, tuple[Note, ...]]:
    """Every object by name, or the only one: tables as frames, vectors as arrays, and sparse matrices as SciPy's."""
    notes: list[Note] = []
    objects = {
        name: _public(one, request.missing or ()) for name, one in read_objects(request, notes).items()
    }
    return objects if len(objects) > 1 else next(iter(objects.values())), tuple(notes)


def _public(value: Table | Sparse | pl.Series, missing: tuple[str, ...]) -> Any:
    if isinstance(value, Sparse):
        return value.matrix
    if isinstance(value, Table):
        return without_marks(value.frame, missing)
    return without_marks(value.to_frame(), missing).to_series().to_numpy()


class RFile(TypedFile):
    """The table that `sheet` names, or else the largest that names the wanted columns.

    A target that it lacks is taken from another object with as many rows. Nothing else is joined, since
    a workspace may also hold fitted values or residuals, which must not become features.
    `sparse` holds the table if it is a sparse matrix, which is made dense only a batch of rows at a time.
    """

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._objects = read_objects(request, self.notes)
        self._chosen, table = _choose(self._objects, request, self.notes)
        self.sparse = table if isinstance(table, Sparse) else None
        self._dense = table.frame if isinstance(table, Table) else pl.DataFrame()
        # The columns that each target stands for: itself, or those of a matrix.
        self.targets = {target: self._find(target, table) for target in request.target}
        spread = tuple(name for names in self.targets.values() for name in names)
        self.request = replace(request, target=spread)
        del self._objects
        names = [*(self.sparse.columns if self.sparse else ()), *self._dense.columns]
        dtypes = [pl.Float64()] * (len(names) - self._dense.width) + self._dense.dtypes
        copies = self._copies_of(spread, table)
        self._describe(["" if name in copies else name for name in names], dtypes, table.shape[0])

    def _find(self, target: str, table: Table | Sparse) -> list[str]:
        key = name_key(target)
        if key in _keys(table) or target in self.request.respell(self.request.partitions):
            return [target]
        for matrix, names in table.parts.items() if isinstance(table, Table) else ():
            if name_key(matrix) == key:
                return list(names.values())
            if inner := [new for name, new in names.items() if name_key(name) == key]:
                self._dense = self._dense.rename({inner[0]: target})
                return [target]
        return self._join(target, table.shape[0])

    def _join(self, target: str, n_rows: int) -> list[str]:
        chosen = self._chosen
        sources = {
            name: columns
            for name, value in self._objects.items()
            if name != chosen and (columns := _columns_called(target, name, value))
        }
        if not sources:
            return [target]  # which is then reported as absent
        matching = [name for name, columns in sources.items() if len(columns[0]) == n_rows]
        matching = [name for name in matching if _list_of(name) == _list_of(chosen)] or matching
        if len(matching) != 1:
            count = "more than one has" if matching else "none of them has"
            raise InputError(
                f"{target!r} is in {listing(list(sources))} of {self.request.name}, but {count} the "
                f"{n_rows:,} rows of {chosen!r}. Name the object that holds the target, or join them in R.",
                kind="wrong length",
            )
        columns = sources[matching[0]]
        self._dense = pl.DataFrame([*self._dense, *columns])
        names = [column.name for column in columns]
        source = f" was taken from the object {matching[0]!r}, row by row beside {chosen!r}."
        self.notes.append(Note(Columns(target), source, kind="joined"))
        return names

    def _copies_of(self, targets: tuple[str, ...], table: Table | Sparse) -> set[str]:
        """Columns that a target was made from, such as time beside Surv(time, status), must not predict it."""
        parts = table.parts.values() if isinstance(table, Table) else ()
        plain = set(table.columns).difference(*(names.values() for names in parts))
        made = [name for name in targets if name in self._dense and name not in plain]
        made_numbers = [
            self._dense[name].cast(pl.Float64) for name in made if self._dense[name].dtype.is_numeric()
        ]
        copies = [
            column.name
            for column in self._dense
            if column.name not in self.request.asked
            and column.dtype.is_numeric()
            and any(_is_copy(column, target) for target in made_numbers)
        ]
        if copies and self.request.columns is None:
            self.notes.append(
                Caution("Left out ", Columns(copies), ", the same as the target.", kind="left out")
            )
        return set(copies)

    def _stored(self, places: list[int], rows: range) -> pl.DataFrame:
        if self.sparse is None:
            return self._dense[rows.start : rows.stop, places]
        width = self.sparse.shape[1]
        inside = [place for place in places if place < width]
        block = self.sparse.matrix[:, inside][rows.start : rows.stop].toarray(order="F")
        columns = {place: pl.Series(values, nan_to_null=True) for place, values in zip(inside, block.T)}
        columns |= {width + place: column[rows.start : rows.stop] for place, column in enumerate(self._dense)}
        return pl.DataFrame({str(place): columns[place] for place in places})


def _is_copy(column: pl.Series, target: pl.Series) -> bool:
    for rows in slice(100), slice(None):  # most columns differ at once
        shifts = set((column[rows].cast(pl.Float64) - target[rows]).drop_nulls().unique().head(2))
        if len(shifts) > 1:
            return False
    # Surv turns a status of 1 and 2 into 0 and 1.
    return shifts == {0} or (shifts == {1} and set(target) == {0, 1})


def _choose(objects: Objects, request: Request, notes: list[Note]) -> tuple[str, Table | Sparse]:
    tables = {name: value for name, value in objects.items() if not isinstance(value, pl.Series)}
    offered = tables
    if request.sheet is not None:
        offered = {name: one for name, one in tables.items() if request.sheet in (name, _list_of(name))}
    elif not tables and len({len(one) for one in objects.values() if isinstance(one, pl.Series)}) == 1:
        return "the vectors", Table(pl.DataFrame(objects), {})
    candidates = _best_named(offered, request) if len(offered) == 1 or request.header_keys else []
    if not candidates:
        choices = (f"the tables {listing(list(tables), 10)}. Set ", Option("sheet"), " to one.")
        raise InputError(
            f"{request.name} holds ", *(choices if tables else ("no table.",)), kind="which table"
        )
    chosen = max(candidates, key=lambda name: tables[name].shape[0] * tables[name].shape[1])
    if len(candidates) > 1:
        found = f"Read {chosen!r}, the largest of the tables {listing(candidates)}. Set "
        notes.append(Caution(found, Option("sheet"), " to choose.", kind="which table"))
    return chosen, tables[chosen]


def _best_named(tables: dict[str, Table | Sparse], request: Request) -> list[str]:
    """The tables that have the most of the wanted columns, among those that hold more than the target."""
    with_features = [
        name
        for name, table in tables.items()
        if sum(len(_columns_called(target, name, table)) for target in request.target) < table.shape[1]
    ]
    matches = {
        name: len(request.header_keys & _keys(tables[name], inner=True)) for name in with_features or tables
    }
    return [name for name, count in matches.items() if count == max(matches.values())]


def _columns_called(target: str, name: str, value: Table | Sparse | pl.Series) -> list[pl.Series]:
    """What `target` stands for in an object: all of it, if that is its name, or else one of its columns."""
    if isinstance(value, Sparse):
        return []
    key, own = name_key(target), name.rpartition("$")[2]
    frame = value.to_frame() if isinstance(value, pl.Series) else value.frame
    if key in (name_key(name), name_key(own)) and key not in map(name_key, frame.columns):
        return [frame[old].alias(new) for old, new in spread_names(target, frame.columns).items()]
    spread = spread_names(own, frame.columns).items()
    return [frame[old].alias(target) for old, new in spread if key in (name_key(old), name_key(new))][:1]


def _list_of(name: str) -> str:
    return name.rpartition("$")[0]


def _keys(table: Table | Sparse, *, inner: bool = False) -> set[str]:
    """Of the columns' names. `inner` adds those of the matrices among them, and of their own columns."""
    parts = table.parts if inner and isinstance(table, Table) else {}
    return set(map(name_key, [*table.columns, *parts, *(name for names in parts.values() for name in names)]))
