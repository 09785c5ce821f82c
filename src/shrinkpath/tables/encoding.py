"""A learned map from the columns of a table to the features of a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from shrinkpath.arrays import Floats, Mask, Matrix
from shrinkpath.errors import DataWarning, warn
from shrinkpath.tables.frames import listing, model_columns, to_polars
from shrinkpath.tables.matrices import Indicators, Piece, dense_matrix, sparse_matrix
from shrinkpath.tables.number_frame import NumberFrame, source_of
from shrinkpath.tables.saved import encoding_fields
from shrinkpath.tables.terms import Category, Number
from shrinkpath.tables.values import find_gaps, kind_of, number_block, plain_numbers


@dataclass(frozen=True, repr=False)
class Encoding:
    """Turns frames into feature matrices, in the way that was learned from the training rows."""

    terms: tuple[Number | Category, ...]
    sparse: bool = False
    left_out: tuple[str, ...] = ()  # identifiers and empty columns
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Encoding({len(self.terms):,} columns, {len(self.sources):,} features)"

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that `transform` needs."""
        return tuple([term.column for term in self.terms])

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The column that each feature comes from."""
        if self._is_identity:
            return self.columns
        return tuple(term.column for term in self.terms for _ in term.names())

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """Distinct names. A real column keeps its own, and an indicator that would share it is numbered."""
        if self._is_identity:
            return self.columns
        taken = set(self.columns)
        names = []
        for term in self.terms:
            for wanted in term.names():
                name, copy = wanted, 1
                while name != term.column and name in taken:
                    copy += 1
                    name = f"{wanted} ({copy})"
                taken.add(name)
                names.append(name)
        return tuple(names)

    @cached_property
    def text_columns(self) -> tuple[str, ...]:
        """The columns that held text in training, which a reader should not turn into numbers."""
        return tuple(term.column for term in self.terms if term.kind == "text")

    @property
    def filled_columns(self) -> list[str]:
        """The numeric columns that had gaps in training."""
        return [] if self._is_identity else [term.column for term in self._numbers if term.indicator]

    @cached_property
    def _numbers(self) -> list[Number]:
        return [term for term in self.terms if isinstance(term, Number)]

    @cached_property
    def _number_columns(self) -> list[str]:
        return [term.column for term in self._numbers]

    @cached_property
    def _is_identity(self) -> bool:
        """Whether every column is a number that is its own feature."""
        return not self.sparse and all(
            isinstance(term, Number) and term.kind == "number" and not term.indicator for term in self.terms
        )

    def transform(self, frame: Any) -> Matrix:
        """The features of `frame`, as a float64 array or a CSC array. Columns are matched by name."""
        needed = list(self.columns)
        if (
            isinstance(frame, NumberFrame)
            and self._is_identity
            and frame.columns == needed
            and frame.gaps is None
        ):
            return frame.values
        frame = model_columns(source_of(frame), needed)
        if self._is_identity and (block := plain_numbers(frame)) is not None:
            return self._filled(block)[0]
        frame = self._with_trained_types(to_polars(frame))
        block, gaps = self._filled(number_block(frame, self._number_columns))
        numbers = zip(block.T, (np.broadcast_to(False, block.shape) if gaps is None else gaps).T)
        pieces: list[Piece] = []
        for term in self.terms:
            if isinstance(term, Category):
                pieces.append(Indicators(term.codes(frame[term.column]), len(term.levels)))
                continue
            values, is_gap = next(numbers)
            pieces.append(values)
            if term.indicator:
                pieces.append(Indicators((~is_gap).view(np.uint8), 1))
        assemble = sparse_matrix if self.sparse else dense_matrix
        return assemble(pieces, (frame.height, len(self.sources)))

    def _with_trained_types(self, frame: pl.DataFrame) -> pl.DataFrame:
        changed = [
            term.conform(frame[term.column])
            for term, dtype in zip(self.terms, frame.dtypes)
            if isinstance(term, Number) and kind_of(dtype) != term.kind
        ]
        return frame.with_columns(changed) if changed else frame

    def _filled(self, block: Floats) -> tuple[Floats, Mask | None]:
        """The numeric columns with the training means in their gaps, and where any gaps were."""
        gaps = find_gaps(block, self._number_columns)
        if gaps is None:
            return block, None
        gapped = [self._numbers[place] for place in np.flatnonzero(gaps.any(axis=0))]
        if new := [term.column for term in gapped if not term.indicator]:
            warn(
                f"Values are missing in {listing(new)}, where training had no gaps. "
                "They were filled with the training mean.",
                DataWarning,
            )
        return np.where(gaps, [term.mean for term in self._numbers], block), gaps

    def to_dict(self) -> dict[str, Any]:
        """The encoding in JSON types."""
        terms = [
            {key: list(value) if isinstance(value, tuple) else value for key, value in term._asdict().items()}
            for term in self.terms
        ]
        return {
            "terms": terms,
            "sparse": self.sparse,
            "left_out": list(self.left_out),
            "notes": list(self.notes),
        }

    @classmethod
    def from_dict(cls, saved: Any) -> "Encoding":
        """The inverse of `to_dict`. Anything that it could not have written is refused."""
        return cls(**encoding_fields(saved))
