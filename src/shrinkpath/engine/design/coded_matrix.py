"""What `DenseMatrix` offers, for columns of two-bit codes and the covariates beside them."""

from dataclasses import replace

import numpy as np

from shrinkpath.arrays import Floats, Indices, aligned, aligned_zeros
from shrinkpath.engine.kernels import coded_products, products
from shrinkpath.lazy import cached_property
from shrinkpath.packed import PackedMatrix, kernels, sums
from shrinkpath.packed.matrix import PER_BYTE
from shrinkpath.runtime import checkpoint, n_workers, parallel_map, spans

_FEW_VECTORS, _MOST_VECTORS = 2, 32  # that are quicker one at a time, and that stay in cache together
_COMBINED_RUN, _COMBINED_LINES = 32, 32  # bytes and lines whose stage fits the nearest cache
_SLOWER_WAY = 5e-9  # seconds more for each cell, without the compiled products
_THREADED_CELLS = 10**6  # beyond which threads pay
_LINES_AT_ONCE = 2048  # between two chances for Ctrl-C
_FEW_SAMPLES = 3  # rows that are one sample in so many or fewer are packed together before a product


class CodedMatrix:
    """`is_variant` says which columns are variants. Those, and the covariates, are each in the order of `packed`."""

    def __init__(self, packed: PackedMatrix, is_variant: np.ndarray) -> None:
        self.packed, self.is_variant = packed, is_variant
        self.start, self.stop, self.n_columns = 0, *packed.shape

    def rows(self, span: tuple[int, int]) -> "CodedMatrix":
        return CodedMatrix(self._run[slice(*span)], self.is_variant)

    def subset(self, columns: Indices) -> "CodedMatrix":
        packed, is_variant, places = self.packed, self.is_variant[columns], self._places[columns]
        variants = packed.on_variants(places[is_variant])
        return CodedMatrix(
            replace(variants, covariates=packed.covariates[:, places[~is_variant]]), is_variant
        )

    def predict(self, slopes: Floats) -> Floats:
        """(q, columns) → (q, rows)"""
        own = slopes[:, self.is_variant]
        used = np.flatnonzero(own.any(axis=0))
        eta = _combinations(self.packed.on_variants(used), own[:, used])
        if self.packed.covariates.size:
            eta += slopes[:, ~self.is_variant] @ self.packed.covariates.T
        return eta

    def correlate(self, residuals: Floats, margin: int = 0) -> Floats:
        """(q, rows) → (q, margin + columns), the margin being left for the caller to fill."""
        out = np.empty((len(residuals), margin + self.n_columns))
        out[:, margin + np.flatnonzero(~self.is_variant)] = residuals @ self.packed.covariates
        places = margin + np.flatnonzero(self.is_variant)
        for span in spans(len(residuals), -(-len(residuals) // _MOST_VECTORS)):
            _dots(self.packed, residuals[slice(*span)], out[slice(*span)], places)
        return out

    def scale_into(
        self, out: np.ndarray, slots: Indices, columns: Indices, transform: Floats, factors: Floats
    ) -> None:
        """out[slots] = the transformed columns, times a factor for each row."""
        is_variant = self.is_variant[columns]
        places = self._places[columns]
        centers, inverses = transform[:, columns, None]
        if not is_variant.all():
            others = self.packed.covariates.T[places[~is_variant]]
            out[slots[~is_variant]] = (others - centers[~is_variant]) * inverses[~is_variant] * factors
        own = sums.as_run(self.packed.on_variants(places[is_variant]))
        levels, (first, end) = (own.levels - centers[is_variant]) * inverses[is_variant], own.byte_span
        words = np.empty(end - first, np.uint32)
        scratch, target = (words.view(np.uint8), words), (out, slots[is_variant])
        kernels.decode_into(own.codes, own.variants, levels, int(own.samples[0]), factors, scratch, target)

    @cached_property
    def _run(self) -> PackedMatrix:
        return sums.as_run(self.packed)

    @cached_property
    def _places(self) -> Indices:
        """Of each column, among the variants or among the covariates."""
        return np.where(self.is_variant, self.is_variant.cumsum(), (~self.is_variant).cumsum()) - 1


def _by_plane(packed: PackedMatrix, run: int) -> tuple[Indices, int]:
    """Where each row lies among the decoded runs, and how many runs there are."""
    first, end = packed.byte_span
    byte, plane = np.divmod(packed.samples - PER_BYTE * first, PER_BYTE)
    return (byte // run * PER_BYTE + plane) * run + byte % run, -(-(end - first) // run)


def _dots(packed: PackedMatrix, vectors: Floats, out: Floats, places: Indices) -> None:
    """out[:, places] = the products with each variant."""
    (first, end), n_rows = packed.byte_span, len(packed.samples)
    if len(vectors) <= _FEW_VECTORS or not coded_products.coded_dots.is_worth(
        _SLOWER_WAY * n_rows * len(places)
    ):
        out[:, places] = [sums.dot(packed, vector) for vector in vectors]
        return
    is_sparse = not packed.is_run and _FEW_SAMPLES * n_rows <= PER_BYTE * (end - first)
    rows = np.arange(n_rows) if is_sparse else packed.samples - PER_BYTE * first
    length = (rows.max() // 32 + 1) * 32  # in whole words
    groups = aligned_zeros(-(-len(vectors) // products.WIDTH), length, products.WIDTH)
    totals = vectors.sum(axis=1)
    for place, vector in enumerate(vectors):
        groups[place // products.WIDTH, :, place % products.WIDTH] = np.bincount(rows, vector, length)

    def fill(span: tuple[int, int]) -> None:
        part = packed.on_variants(slice(*span))
        part, count = sums.as_run(part) if is_sparse else part, span[1] - span[0]
        found = aligned_zeros(2, len(groups), count, products.WIDTH)
        words = np.zeros(coded_products.BLOCK_WORDS, np.uint64)
        # Rows that are an odd number of cache lines long do not share sets of the cache.
        block = np.empty((len(words), count // 16 * 16 + 24), np.uint64)
        tables = aligned(8 * coded_products.TABLE_ROWS, products.WIDTH)
        work = block, (words.view(np.uint8), words), np.empty(count + 1, np.intp), tables, np.arange(3.0)
        coded_products.coded_dots(part.codes, part.variants, part.byte_span[0], groups, work, found)
        dosed, missed = found.transpose(0, 1, 3, 2).reshape(2, -1, count)[:, : len(vectors)]
        _, mean, one, none = part.levels.T  # the called levels are evenly spaced
        out[:, places[slice(*span)]] = totals[:, None] * none + dosed * (one - none) + missed * (mean - none)

    shares = n_workers() if n_rows * len(places) > _THREADED_CELLS else 1
    parallel_map(fill, spans(len(places), shares * -(-len(places) // (shares * _LINES_AT_ONCE))))


def _combinations(packed: PackedMatrix, vectors: Floats) -> Floats:
    """(q, variants) → (q, rows)"""
    (n_rows, count), q = packed.shape, len(vectors)
    if not count or not coded_products.coded_combinations.is_worth(_SLOWER_WAY * n_rows * count):
        return packed.combined(np.arange(count), vectors)
    rows, n_runs = _by_plane(packed, _COMBINED_RUN)
    totals = aligned_zeros(n_runs, -(-q // 8) * 8, PER_BYTE * _COMBINED_RUN)

    def fill(span: tuple[int, int]) -> None:
        stage = aligned_zeros(_COMBINED_LINES, totals.shape[2])
        layout = packed.byte_span[0] + span[0] * _COMBINED_RUN, _COMBINED_RUN
        for start in range(0, count, _LINES_AT_ONCE):
            checkpoint()
            own = slice(start, start + _LINES_AT_ONCE)
            factors = vectors[:, own].copy()
            given = factors, products.line_offsets(np.arange(q), factors.shape[1]), q
            coded_products.coded_combinations(
                packed.codes,
                packed.variants[own],
                packed.levels[own],
                layout,
                given,
                stage,
                totals[slice(*span)],
            )

    parallel_map(fill, spans(n_runs, n_workers() if n_rows * count > _THREADED_CELLS else 1))
    return totals[:, :q].transpose(1, 0, 2).reshape(q, -1).take(rows, axis=1)
