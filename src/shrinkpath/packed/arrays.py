"""Packing an array of bytes that holds only 0, 1 and 2, such as dosages or indicators."""

import numpy as np

from shrinkpath.packed.matrix import DOSAGES, PER_BYTE, PackedMatrix
from shrinkpath.runtime import parallel_map, spans

_TILE_CELLS, _FEWEST_COLUMNS = 2**19, 64  # stay in cache; and fill a cache line of a row-major X
_GATHER = np.uint32(0x01041040)  # a word times this has the low bits of its four bytes in its top byte
_HIGH_BITS = np.uint8(0xAA)


def packed_dosages(X: np.ndarray) -> PackedMatrix | None:
    """None if X holds any other value."""
    n_rows, n_columns = X.shape
    codes, misfits = np.empty((n_columns, -(-n_rows // PER_BYTE)), np.uint8), list[bool]()

    def pack(span: tuple[int, int]) -> None:
        if misfits:
            return
        lines = np.zeros((span[1] - span[0], PER_BYTE * codes.shape[1]), np.uint8)
        lines[:, :n_rows] = X[:, slice(*span)].T.view(np.uint8)
        if lines.max() > 2:
            misfits.append(True)
        flipped = ~(lines.view("<u4") * _GATHER >> 24).astype(np.uint8)
        high = flipped & _HIGH_BITS  # PLINK's codes for 0, 1 and 2 are 11, 10 and 00
        codes[slice(*span)] = high | (high >> 1 & flipped)

    parallel_map(pack, spans(n_columns, -(-n_columns // max(_FEWEST_COLUMNS, _TILE_CELLS // n_rows))))
    if misfits:
        return None
    codes.flags.writeable = False  # as a file's are, so that one compiled kernel serves both
    levels = np.tile(np.nan_to_num(DOSAGES), (n_columns, 1))
    return PackedMatrix(codes, np.arange(n_rows), np.arange(n_columns), levels, np.empty((n_rows, 0)))
