"""A learned map from the columns of a table to the features of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from shrinkpath.arrays import Indices, Mask, Matrix, is_sparse
from shrinkpath.lazy import cached_property
from shrinkpath.tables.expansions import Component, Expansion, expanded
from shrinkpath.tables.matrices import Indicators, Numbers, Piece, Stored, dense_matrix, sparse_matrix
from shrinkpath.tables.names import require_needed
from shrinkpath.tables.ranges import TrainingNumbers
from shrinkpath.tables.saved import encoding_fields, saved_term
from shrinkpath.tables.table import Block, Table
from shrinkpath.tables.terms import Category, Number
from shrinkpath.tables.values import kind_of


@dataclass(frozen=True, repr=False)
class Encoding:
    """Turns tables into feature matrices, in the way that was learned from the training rows."""

    terms: tuple[Number | Category, ...]
    sparse: bool = False
    left_out: tuple[str, ...] = ()  # identifiers and empty columns
    notes: tuple[str, ...] = ()
    left_out_places: tuple[int, ...] = ()  # in the training table, since an array has only positions
    expansions: tuple[Expansion, ...] = ()  # curves and pairs, whose features follow those of the terms

    def __repr__(self) -> str:
        return f"Encoding({len(self.terms):,} columns, {len(self.sources):,} features)"

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that become features."""
        return tuple([term.column for term in self.terms])

    @cached_property
    def linear(self) -> "Encoding":
        """Without curves and pairs."""
        return replace(self, expansions=()) if self.expansions else self

    @property
    def n_features(self) -> int:
        return len(self.sources)

    @property
    def n_linear(self) -> int:
        return self.linear.n_features

    @cached_property
    def by_column(self) -> dict[str, Number | Category]:
        return dict(zip(self.columns, self.terms))

    @cached_property
    def starts(self) -> dict[str, int]:
        """The position of each column's first feature."""
        return dict(zip(self.columns, accumulate((len(term.names()) for term in self.terms), initial=0)))

    @cached_property
    def spans(self) -> list[tuple[Expansion, slice]]:
        """Each expansion, with its features."""
        ends = accumulate((expansion.width for expansion in self.expansions), initial=self.n_linear)
        return [(expansion, slice(*span)) for expansion, span in zip(self.expansions, pairwise(ends))]

    @cached_property
    def components(self) -> list[Component]:
        return [each for expansion, span in self.spans for each in expansion.components(span.start)]

    def expanded(self, linear: Matrix) -> Matrix:
        """All the features, from the linear ones."""
        return expanded(linear, self.expansions, self.starts) if self.expansions else linear

    def linear_for(self, features: Indices | None) -> Indices | None:
        """The linear features from which these are made."""
        if features is None or not self.expansions:
            return features
        is_used = np.bincount(features, minlength=self.n_features) > 0
        columns = {
            basis.column for each in self.components if is_used[each.features].any() for basis in each.bases
        }
        return np.flatnonzero(
            is_used[: self.n_linear] | [source in columns for source in self.linear.sources]
        )

    def columns_for(self, features: Indices | None) -> tuple[str, ...]:
        """The columns that the features at these positions come from; all of them for None."""
        if features is None:
            return self.columns
        sources, places = self.sources, np.asarray(self.linear_for(features))
        return tuple(dict.fromkeys([sources[place] for place in places.tolist()]))

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The column that each feature comes from, or the pair of columns, as in "age × sex"."""
        if self.expansions:
            added = (
                each.source
                for each in self.components
                for _ in range(each.features.start, each.features.stop)
            )
            return (*self.linear.sources, *added)
        if self.is_identity:
            return self.columns
        return tuple(term.column for term in self.terms for _ in term.names())

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """Distinct names. A real column keeps its own, and an indicator that would share it is numbered."""
        return (
            self.columns if self.is_identity else self._distinct([each.names() for each in self.expansions])
        )

    @cached_property
    def lines(self) -> dict[str, str]:
        """What a reader is shown, and its source: each linear feature, and then each curve or pair as a whole."""
        if not self.expansions:
            return dict(zip(self.feature_names, self.sources))
        names = self._distinct([[each.name] for each in self.expansions])
        return dict(zip(names, (*self.linear.sources, *(each.source for each in self.expansions))))

    @cached_property
    def line_places(self) -> Indices:
        """Each feature's position among `lines`."""
        widths = [1] * self.n_linear + [each.width for each in self.expansions]
        return np.arange(len(widths)).repeat(widths)

    def _distinct(self, added: list[list[str]]) -> tuple[str, ...]:
        taken = set(self.columns)
        names = []
        by_column = [(term.column, term.names()) for term in self.terms]
        for column, own in [*by_column, *((None, own) for own in added)]:
            for wanted in own:
                name, copy = wanted, 1
                while name != column and name in taken:
                    copy += 1
                    name = f"{wanted} ({copy})"
                taken.add(name)
                names.append(name)
        return tuple(names)

    @cached_property
    def text_columns(self) -> tuple[str, ...]:
        """The columns that held text in training, which a reader should not turn into numbers."""
        return tuple(term.column for term in self.terms if term.kind == "text")

    @cached_property
    def category_columns(self) -> tuple[str, ...]:
        return tuple(term.column for term in self.terms if isinstance(term, Category))

    @property
    def filled_columns(self) -> list[str]:
        """The numeric columns that had gaps in training."""
        if self.is_identity:
            return []
        return [term.column for term in self.terms if isinstance(term, Number) and term.indicator]

    @property
    def unpenalized(self) -> range:
        """The features that no option need name for them to go unpenalized."""
        return range(0)

    @cached_property
    def is_identity(self) -> bool:
        """Whether every column is a number that is its own feature."""
        return not (self.sparse or self.expansions) and all(
            isinstance(term, Number) and term.kind == "number" and not term.indicator for term in self.terms
        )

    @cached_property
    def _training(self) -> TrainingNumbers:
        return TrainingNumbers.of([term for term in self.terms if isinstance(term, Number)])

    def transform(self, frame: Any, used: Indices | None = None, *, is_new: bool = True) -> Matrix:
        """The features of a Polars frame, as an array or a CSC array. Columns are matched by name.

        Given the positions of the features that a model has `used`, only their columns are needed, and the
        other features may hold any numbers. If the rows are new, values far from training's get a warning.
        """
        if self.expansions:
            return self.expanded(self.linear.transform(frame, self.linear_for(used), is_new=is_new))
        table = Table.of(frame, self.category_columns)
        block = table.block
        if self.is_identity and block is not None and tuple(block.names) == self.columns:
            return self._training.filled(block, used, is_new)
        needed = self.columns_for(used)
        require_needed(needed, table.columns)
        numbers = self._number_pieces(table, needed, is_new)
        is_used = np.ones(len(self.sources), bool)
        if used is not None:
            is_used = np.bincount(used, minlength=len(is_used)) > 0
        pieces = self._in_order(table, numbers, is_used)
        keeps_sparse = self.sparse or (block is not None and is_sparse(block.values))
        return (sparse_matrix if keeps_sparse else dense_matrix)(pieces, (table.n_rows, len(is_used)))

    def _in_order(self, table: Table, numbers: dict[str, list[Piece]], is_used: Mask) -> list[Piece]:
        pieces: list[Piece] = []
        start = 0
        for term in self.terms:
            if isinstance(term, Number):
                width = 1 + term.indicator
                pieces += numbers.get(term.column) or [Stored(width=width)]
            elif (wanted := is_used[start : start + (width := len(term.levels))]).any():
                assert table.rest is not None
                pieces.append(term.indicators(table.rest.get_column(term.column), wanted))
            else:
                pieces.append(Stored(width=width))
            start += width
        return pieces

    def _number_pieces(self, table: Table, needed: Sequence[str], is_new: bool) -> dict[str, list[Piece]]:
        """The features of each numeric column that is needed."""
        terms = self._training.terms
        wanted = {name for name in needed if name in terms}
        pieces: dict[str, list[Piece]] = {}
        for block in self._blocks(table, wanted):
            training = self._training.on(block.names)
            filled = training.filled(block, None, is_new)
            for place, (name, piece) in enumerate(zip(block.names, _columns_of(filled))):
                pieces[name] = [piece]
                if terms[name].indicator:
                    has_value = ~np.isnan(block.column(place))
                    pieces[name].append(Indicators(has_value.view(np.uint8), 1))
        return pieces

    def _blocks(self, table: Table, wanted: set[str]) -> list[Block]:
        """The wanted columns as numbers on the scale that training had."""
        terms, blocks = self._training.terms, []
        if (block := table.block) is not None:
            places = [place for place, name in enumerate(block.names) if name in wanted]
            names = [block.names[place] for place in places]
            for name, place in zip(names, places):
                if terms[name].kind != "number" and not np.isnan(block.column(place)).all():
                    terms[name].require_kind("number")
            blocks.append(block if len(names) == len(block.names) else Block(names, block.values[:, places]))
        if table.rest is not None:
            columns = [column for column in table.rest.get_columns() if column.name in wanted]
            conformed = [
                column
                if kind_of(column.dtype) == terms[column.name].kind
                else terms[column.name].conform(column)
                for column in columns
            ]
            blocks.append(Block.of(conformed, table.n_rows))
        return [block for block in blocks if block.names]

    def to_dict(self) -> dict[str, Any]:
        """The encoding in JSON types."""
        return {
            "terms": [saved_term(term) for term in self.terms],
            "sparse": self.sparse,
            "left_out": list(self.left_out),
            "notes": [str(note) for note in self.notes],
            "left_out_places": list(self.left_out_places),
            "expansions": [list(map(saved_term, expansion.bases)) for expansion in self.expansions],
        }

    @classmethod
    def from_dict(cls, saved: Any) -> "Encoding":
        """The inverse of `to_dict`. Anything that it could not have written is refused."""
        if isinstance(saved, dict) and "variants" in saved:
            from shrinkpath.tables.variants import GenotypeEncoding

            return GenotypeEncoding.from_dict(saved)
        return cls(**encoding_fields(saved))


def _columns_of(matrix: Matrix) -> list[Piece]:
    if not is_sparse(matrix):
        return list(map(Numbers, matrix.T))
    cells = matrix.tocsc()
    ends = cells.indptr.tolist()
    return [Stored(cells.indices[start:end], cells.data[start:end]) for start, end in pairwise(ends)]
