"""Variants as features: their names, and finding them again in another file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.errors import InputError
from shrinkpath.lazy import cached_property
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.terms import Number

_NO_ID = "."
_UNKNOWN_ALLELES = ["0", "."]  # PLINK's marks for an allele that no sample has


def named(variants: pl.DataFrame) -> pl.DataFrame:
    """With a distinct `name` first. It is the ID, or the place if there is none, and then what tells it apart."""
    name, has_id = pl.col("name"), pl.col("id") != _NO_ID
    start = pl.when(has_id).then("id").otherwise(pl.format("{}:{}", "chromosome", "position"))
    table = variants.select(start.alias("name"), pl.all())
    with_alleles = pl.format("{}:{}:{}", name, "counted", "other")
    table = table.with_columns(pl.when(has_id & name.is_unique()).then(name).otherwise(with_alleles))
    if table["name"].is_unique().all():
        return table
    copy = pl.int_range(pl.len()).over(name) + 1  # no ID has a space, so these names are free
    return table.with_columns(pl.when(copy == 1).then(name).otherwise(pl.format("{} ({})", name, copy)))


class Matches(NamedTuple):
    """For each of a model's variants."""

    places: Indices  # in the new file, or −1
    is_swapped: Mask  # so that the file counts the other allele
    has_other_alleles: Mask  # it is listed, but does not match


def match(wanted: pl.DataFrame, offered: pl.DataFrame) -> Matches:
    """Pair variants by their ID and alleles. Where an ID is absent or repeated, their places must agree.

    Alleles are never complemented, since for A/T and C/G a change of strand looks just like a swap.
    """
    left, right = _keyed(wanted), _keyed(offered)
    same = left.join(right, [key for key in right.columns if key != "row"], nulls_equal=True)
    places, (is_swapped, is_listed) = np.full(wanted.height, -1), np.zeros((2, wanted.height), bool)
    places[same["row"].to_numpy()] = same["row_right"]
    pairs = _candidates(left.filter(places < 0), right).with_columns(
        straight=_agreement("counted", "counted_right") + _agreement("other", "other_right"),
        swapped=_agreement("counted", "other_right") + _agreement("other", "counted_right"),
    )
    agreement = pl.max_horizontal("straight", "swapped")
    doubts = pl.col("id") != pl.col("id_right"), -agreement, _copy("name") != _copy("name_right"), "row_right"
    best = pairs.filter(agreement > 0).sort(*doubts).unique("row", keep="first")
    rows = best["row"].to_numpy()
    places[rows], is_swapped[rows] = best["row_right"], best["swapped"] > best["straight"]
    is_listed[pairs["row"].to_numpy()] = True
    return Matches(places, is_swapped, is_listed & (places < 0))


def _candidates(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """The pairs that may be one variant, whatever their alleles."""
    has_own_id = pl.col("name") == pl.col("id")
    has_place = pl.col("position") > 0
    ids = pl.col("id", "id_right")
    by_id = left.filter(has_own_id).join(right.filter(has_own_id), "id", coalesce=False)
    by_place = left.filter(has_place).join(right, ["chromosome", "position"], coalesce=False)
    may_be_same = (pl.col("id") == pl.col("id_right")) | pl.any_horizontal(ids == _NO_ID)
    return pl.concat([by_id, by_place.filter(may_be_same)])


def _copy(name: str) -> pl.Expr:
    """The number that tells apart lines that are alike in all else."""
    return pl.col(name).str.extract(r" (.*)").fill_null("")


def _keyed(variants: pl.DataFrame) -> pl.DataFrame:
    chromosome = pl.col("chromosome").str.to_uppercase().str.strip_prefix("CHR")
    return variants.with_row_index("row").with_columns(
        chromosome.replace({"23": "X", "24": "Y", "25": "XY", "26": "MT", "M": "MT"}),
        pl.col("counted", "other").str.to_uppercase().replace(_UNKNOWN_ALLELES, [None, None]),
    )


def _agreement(first: str, second: str) -> pl.Expr:
    """1 for the same allele, 0 if either is unknown, and for different ones too little to be made up for."""
    return (3 * (pl.col(first) == pl.col(second)).cast(pl.Int8) - 2).fill_null(0)


class _SavedVariants(msgspec.Struct, forbid_unknown_fields=True):
    name: list[str]
    id: list[str]
    chromosome: list[str]
    position: list[Annotated[int, msgspec.Meta(gt=-(2**62), lt=2**62)]]
    counted: list[str]
    other: list[str]
    mean: list[Annotated[float, msgspec.Meta(ge=0, le=2)]]


class _Saved(msgspec.Struct, forbid_unknown_fields=True):
    variants: _SavedVariants
    covariates: dict[str, Any] | None
    notes: list[str]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GenotypeEncoding(Encoding):
    """The dosage of each variant, and then the features of the covariates, which are not penalized.

    To a table of dosages under the variants' names, it is an ordinary encoding.
    """

    variants: pl.DataFrame  # as `named` gives them, with the `mean` that stands for a missing call
    covariates: Encoding | None

    @classmethod
    def of(
        cls, variants: pl.DataFrame, covariates: Encoding | None, notes: Sequence[str]
    ) -> "GenotypeEncoding":
        names, means = variants["name"].to_list(), variants["mean"].to_list()
        fields = zip(names, repeat("number"), means, *map(repeat, (False, 0.0, 2.0, None)))
        terms = *map(tuple.__new__, repeat(Number), fields), *(covariates.terms if covariates else ())
        left_out = covariates.left_out if covariates else ()
        return cls(terms, left_out=left_out, notes=tuple(notes), variants=variants, covariates=covariates)

    @cached_property
    def means(self) -> Floats:
        return self.variants["mean"].to_numpy()

    @property
    def unpenalized(self) -> range:
        return range(self.variants.height, len(self.sources))

    def covariates_among(self, features: Indices | None) -> Indices | None:
        """The positions, among the covariates' own features, of those that are among `features`."""
        return None if features is None else features[features >= self.variants.height] - self.variants.height

    def to_dict(self) -> dict[str, Any]:
        return {
            "variants": self.variants.to_dict(as_series=False),
            "covariates": self.covariates and self.covariates.to_dict(),
            "notes": [str(note) for note in self.notes],
        }

    @classmethod
    def from_dict(cls, saved: Any) -> "GenotypeEncoding":
        checked = msgspec.convert(saved, _Saved)
        fields = msgspec.structs.asdict(checked.variants)
        if set(map(len, fields.values())) == {len(set(fields["name"]))} != {0}:
            covariates = None if checked.covariates is None else Encoding.from_dict(checked.covariates)
            encoding = cls.of(pl.DataFrame(fields), covariates, checked.notes)
            if len(set(encoding.columns)) == len(encoding.columns):
                return encoding
        raise InputError(
            "The saved encoding is damaged: its variants are absent, repeated or incomplete. Save the model again.",
            kind="damaged model",
        )
