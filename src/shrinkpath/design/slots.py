"""The Gram matrix of a changing set of dense columns, grown by matrix products as columns join."""

import numpy as np

from shrinkpath.arrays import Floats, Indices, aligned
from shrinkpath.design.base import Columns
from shrinkpath.design.dense import DenseColumns, DenseDesign
from shrinkpath.design.scaling import Scaling
from shrinkpath.design.table import Table


class SlotGram:
    """A column keeps its slot for as long as it is wanted, so a factor of the matrix stays valid."""

    def __init__(self, design: DenseDesign, scaling: Scaling, weights: Floats) -> None:
        self._design, self._scaling, self._weights = design, scaling, weights
        self._held = np.zeros(1, np.intp)  # the column in each slot, 0 being the column of ones
        self._cells, self.gram = np.ones((1, design.n_rows)), np.full((1, 1), weights.sum())

    def place(self, wanted: Indices) -> tuple[Indices, Columns]:
        """Give each wanted column a slot, reusing those of unwanted ones. Returns what the slots now hold."""
        is_new = np.zeros(1 + self._design.n_columns, bool)
        is_new[wanted] = True
        vacant = np.flatnonzero(~is_new[self._held])
        is_new[self._held] = False
        new, old_size = np.flatnonzero(is_new), len(self._held)
        slots = np.concatenate([vacant, np.arange(old_size, old_size + len(new) - len(vacant))])[: len(new)]
        size = max(old_size, len(wanted))
        if size > len(self.gram):
            self._grow(old_size, min(size + max(size // 5, 64), len(is_new)) // 8 * 8 + 8)
        self._held = np.resize(self._held, size)
        self._held[slots] = new
        self._design.scale_into(self._cells, slots, new - 1, self._scaling)
        columns = DenseColumns(Table(self._cells[:size], True))
        if len(new):
            products = columns.correlate(self._cells[slots] * self._weights)
            self.gram[:size, slots], self.gram[slots, :size] = products.T, products
        return self._held, columns

    def _grow(self, used: int, capacity: int) -> None:
        cells, self._cells = self._cells, aligned(capacity, self._design.n_rows)
        self._cells[:used] = cells[:used]
        del cells
        gram, self.gram = self.gram, aligned(capacity, capacity)
        self.gram[:used, :used] = gram[:used, :used]
