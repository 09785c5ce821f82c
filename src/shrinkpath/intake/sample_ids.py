"""Pairing the rows of a table with the samples of a genotype file."""

from typing import Any

import numpy as np
import polars as pl

from shrinkpath.arrays import Indices
from shrinkpath.errors import InputError
from shrinkpath.intake import frames
from shrinkpath.notes import Columns, Option
from shrinkpath.tables.names import listing, require_columns
from shrinkpath.tables.values import as_text, kind_of

_ID_NAMES = ("iid", "sampleid", "sample", "eid", "id")  # in order of preference, as `_plain` spells them


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()


def id_columns(table: pl.DataFrame, samples: pl.DataFrame, named: str | None) -> list[str]:
    """The column of sample IDs, and then any of family IDs. Unless it is `named`, its name or content shows it."""
    by_name = {_plain(name): name for name in table.columns}
    if named is not None:
        require_columns([named], table.columns, "id_column")
        found = [named]
    else:
        found = [by_name[name] for name in _ID_NAMES if name in by_name]
        text = (column for column in table if kind_of(column.dtype) in ("text", "factor"))
        known = samples["IID"].implode()
        matching = [
            column.name
            for column in (*map(table.get_column, found), *text)
            if 2 * as_text(column).unique().is_in(known).sum() > min(table.height, samples.height)
        ]
        found = matching or found
    family = by_name.get("fid")
    return found[:1] + ([family] if found and family and family != found[0] else [])


def with_index(frame: Any, samples: pl.DataFrame) -> Any:
    """A pandas frame whose index holds sample IDs gets them as a column."""
    if frames.library_of(frame) != "pandas":
        return frame
    index = frame.index
    if any(_plain(str(name)) in _ID_NAMES and name not in frame for name in index.names):
        return frame.reset_index()
    holds_ids = index.inferred_type == "string" and index.isin(samples["IID"].to_list()).any()
    return frame.assign(IID=index) if holds_ids and "IID" not in frame else frame


def rows_of_samples(ids: pl.DataFrame, samples: pl.DataFrame, table: str, file: str) -> Indices:
    """For each sample, its row among the `id_columns` of a table, or −1. Families count where IDs repeat."""
    given = pl.DataFrame({key: as_text(column).str.strip_chars() for key, column in zip(("IID", "FID"), ids)})
    repeats = samples["IID"].is_duplicated().any() or given["IID"].drop_nulls().is_duplicated().any()
    keys = given.columns if repeats else ["IID"]
    left, right = samples.select(keys).with_row_index("sample"), given.select(keys).with_row_index("row")
    pairs = left.join(right, keys)
    if pairs.is_empty():
        raise InputError(
            "No ID in ",
            Columns(ids.columns[0]),
            f" of {table} is a sample of {file}: the one has {listing(given['IID'].head(3).to_list())}, and the "
            f"other {listing(samples['IID'].head(3).to_list())}. Name the right column with ",
            Option("id_column"),
            ".",
            kind="no such sample",
        )
    for key, owner, remedy in (
        ("sample", table, "Give each sample one row."),
        ("row", file, f"Give {table} a column FID of family IDs, or make the IDs distinct."),
    ):
        if len(twice := pairs.filter(pl.col(key).is_duplicated())["IID"]):
            raise InputError(
                f"The sample {twice.min()!r} is in {owner} more than once. {remedy}", kind="repeated sample"
            )
    rows = np.full(samples.height, -1)
    rows[pairs["sample"].to_numpy()] = pairs["row"]
    return rows


def require_sample_order(samples: pl.DataFrame, given: dict[str, Any]) -> None:
    """Refuse a pandas argument whose index shows that its rows are other samples, or these in another order."""
    for name, value in given.items():
        for item in frames.indexed_parts(value):
            if len(item) != samples.height:
                continue
            if item.index.inferred_type != "string" and _plain(str(item.index.name)) not in _ID_NAMES:
                continue
            labels, ids = list(map(str, item.index)), samples["IID"].to_list()
            if labels != ids and not set(labels).isdisjoint(ids):
                raise InputError(
                    Option(name),
                    " is indexed by sample IDs, but not in the order of the genotypes. Give it their order with "
                    '.reindex(X.samples["IID"]), or make it a column of the covariates.',
                    kind="rows in another order",
                )
