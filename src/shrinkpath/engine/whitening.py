"""Whitening groups, so that a group is penalized by the size of its effect on η, whatever its columns' basis.

The columns are left as they are, sparse or in blocks. The penalty's norm becomes ‖R·u‖, where R² is the group's
correlation matrix on this fit's own rows.
"""

from typing import NamedTuple

import numpy as np

from shrinkpath.arrays import Floats, Indices
from shrinkpath.engine.group_penalty import Roots, by_size
from shrinkpath.engine.loss import Loss
from shrinkpath.errors import InputError
from shrinkpath.notes import Option
from shrinkpath.runtime import checkpoint, parallel_map

_LEAST_EIGENVALUE = 1e-10  # of a correlation matrix. A direction with less is taken as a linear dependence
# Such a direction's gradient grows with its spread. Its length in the norm is this many times that spread,
# and at least 1, so that it takes no share of the norm that the certificate can see. More would magnify rounding.
_DEPENDENT_STRETCH = 1e8
_COLUMNS_AT_ONCE = 128  # whose Gram matrix is formed to get its blocks. Fewer would be mostly overhead
_MOST_CELLS = 5000**2  # in all the groups' matrices together, which every fit has to diagonalize


class Whitening(NamedTuple):
    roots: Roots
    ranks: Indices  # for each group
    scales: Floats  # for each group, what R was divided by so that it shortens no vector


def whitening(loss: Loss, groups: Indices) -> Whitening:
    """For the groups of several columns. A dependent direction gets a steep penalty, which keeps it near zero."""
    sizes, K = np.bincount(groups), loss.n_outputs
    if ((K * sizes[sizes > 1]) ** 2).sum() > _MOST_CELLS:
        fault = f" is limited to groups whose squared sizes add up to 25 million, and one has {K * sizes.max():,} "
        raise InputError(Option("standardize", "groups"), fault, "slopes. Leave it out.", kind="too large")
    ranks, scales, root_starts = sizes.copy(), np.ones(len(sizes)), np.full(len(sizes), -1)
    matrices, filled = [np.empty(0)], 0
    for codes, columns in by_size(np.append(0, sizes.cumsum()), groups.argsort(kind="stable"), sizes > 1):
        values, vectors = np.linalg.eigh(_correlations(loss, columns))
        ranks[codes] = np.maximum((values > _LEAST_EIGENVALUE).sum(axis=1), 1)
        spreads = np.sqrt(values.clip(min=0))
        lengths = np.where(values > _LEAST_EIGENVALUE, spreads, np.maximum(_DEPENDENT_STRETCH * spreads, 1))
        scales[codes] = lengths.min(axis=1)
        lengths = (lengths / scales[codes, None])[:, None]
        both = np.stack(
            [(vectors * each) @ vectors.swapaxes(1, 2) for each in (lengths, 1 / lengths)], axis=1
        )
        both = both if K == 1 else np.kron(both, np.eye(K))
        root_starts[codes] = filled + both[0].size * np.arange(len(codes))
        matrices.append(both.ravel())
        filled += both.size
    starts = np.append(-1, root_starts[groups]).repeat(K)
    return Whitening(Roots(np.concatenate(matrices), starts, np.arange(len(starts))), ranks, scales)


def _correlations(loss: Loss, columns: Indices) -> Floats:
    """(groups, size) columns → (groups, size, size)"""
    size = columns.shape[1]

    def blocks(some: Indices) -> Floats:
        checkpoint()
        own = np.arange(len(some))
        return loss.column_gram(some.ravel()).reshape(len(some), size, len(some), size)[own, :, own]

    count = max(1, _COLUMNS_AT_ONCE // size)
    return np.concatenate(
        parallel_map(blocks, [columns[i : i + count] for i in range(0, len(columns), count)])
    )
