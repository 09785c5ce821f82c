"""A census of the forms that the cells of each column take, gathered block by block."""

from typing import NamedTuple

import numpy as np
import polars as pl

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.tables.reading.block import Block
from shrinkpath.tables.reading.cells import classify, clean


class Sighting(NamedTuple):
    """The cells of one column that share a form and a unit, with the first of them as an example."""

    form: str
    unit: str
    cells: int
    distinct: int  # in the block that has most; for plain numbers, only a bound
    row: int
    text: str


class Column(NamedTuple):
    """What a survey found in one column."""

    name: str
    seen: list[Sighting]  # in order of appearance
    is_spelled: bool  # has a cell that is not a plain number
    is_fractional: bool  # has a plain number that int64 cannot hold

    @property
    def forms(self) -> set[str]:
        return {sighting.form for sighting in self.seen}

    def of_form(self, *forms: str) -> list[Sighting]:
        return [sighting for sighting in self.seen if sighting.form in forms]


_CELLS_IN_CACHE = 100_000
_MAYBE_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_TOTALS = (
    pl.col("cells").sum(),
    pl.col("distinct").max(),
    pl.col("row").min(),
    pl.col("text").get(pl.col("row").arg_min()),
)
_SCHEMA = pl.Schema(
    {"column": pl.Int64, "form": pl.String, "unit": pl.String, "cells": pl.Int64, "distinct": pl.Int64}
    | {"row": pl.Int64, "text": pl.String}
)


class Survey:
    def __init__(self, names: list[str]) -> None:
        self.names, self.n_rows = names, 0
        self._fractional = np.zeros(len(names), dtype=bool)
        self._spelled = np.zeros(len(names), dtype=bool)
        self._census = pl.DataFrame(schema=_SCHEMA)

    def add(self, block: Block) -> None:
        numbers, missing = block.plain_numbers, block.missing
        plain = (missing | ~np.isnan(numbers)).all(axis=1)
        self.n_rows += len(block.rows)
        self._spelled |= ~plain
        self._fractional |= _has_fractions(numbers)
        parts = [self._census]
        if plain.any():
            parts += _count_plain(block, np.flatnonzero(plain))
        if not plain.all():
            parts.append(_count_spelled(block, np.flatnonzero(~plain)))
        census = pl.concat([part.select(_SCHEMA.names()).cast(_SCHEMA) for part in parts])
        self._census = (
            census.group_by("column", "form", "unit").agg(*_TOTALS) if self._census.height else census
        )

    def columns(self) -> list[Column]:
        seen: list[list[Sighting]] = [[] for _ in self.names]
        for row in self._census.sort("row").iter_rows():
            seen[row[0]].append(Sighting._make(row[1:]))
        return list(map(Column, self.names, seen, self._spelled.tolist(), self._fractional.tolist()))


def _has_fractions(numbers: Floats) -> Mask:
    """For each column of a (columns, rows) array, whether int64 would lose some of it."""
    n_parts = min(len(numbers), 1 + numbers.size // _CELLS_IN_CACHE)
    parts = np.array_split(numbers, n_parts)
    return np.concatenate([((np.floor(part) < part) | (abs(part) >= 2.0**63)).any(axis=1) for part in parts])


def _count_plain(block: Block, places: Indices) -> list[pl.DataFrame]:
    """Columns of plain numbers need no patterns: only the place of the point matters."""
    n_rows = len(block.rows)
    cells = block.columns(places)
    pointed = block.grid(cells.str.contains(".", literal=True).fill_null(False))
    doubtful = np.zeros_like(pointed)
    if (has_points := pointed.any(axis=1)).any():
        matches = block.columns(places[has_points]).str.contains(_MAYBE_THOUSANDS)
        doubtful[has_points] = block.grid(matches.fill_null(False))
    forms = {"whole": ~pointed & ~block.missing[places], "point": pointed & ~doubtful, "point?": doubtful}
    parts = []
    for form, mask in forms.items():
        counts = np.count_nonzero(mask, axis=1)
        seen = np.flatnonzero(counts)
        first = mask.argmax(axis=1)[seen]
        facts = {
            "column": places[seen],
            "cells": counts[seen],
            "distinct": counts[seen],
            "row": block.rows[first],
        }
        examples = cells.gather(seen * n_rows + first)
        parts.append(pl.DataFrame(facts).with_columns(text=examples, form=pl.lit(form), unit=pl.lit("")))
    return parts


def _count_spelled(block: Block, places: Indices) -> pl.DataFrame:
    cells = pl.DataFrame(
        {
            "column": np.repeat(places.astype(np.int32), len(block.rows)),
            "raw": block.columns(places),
            "row": np.tile(block.rows, len(places)),
        }
    )
    distinct = cells.group_by("column", "raw").agg(pl.col("row").min(), cells=pl.len())
    distinct = distinct.with_columns(text=clean(distinct["raw"]))
    distinct = distinct.hstack(classify(distinct["text"])).with_columns(
        distinct=pl.len().over("column", "form", "unit")
    )
    return distinct.group_by("column", "form", "unit").agg(*_TOTALS)
