"""Each group's block of a Hessian, in the diagonal form that `kernels.group_updates` takes."""

from typing import cast

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask
from shrinkpath.engine.design import Hessian
from shrinkpath.engine.group_penalty import GroupPenalty, by_size
from shrinkpath.engine.kernels import sweeps
from shrinkpath.engine.kernels.group_updates import Axes

_LARGEST_BLOCK = 128  # coefficients of a group that are worth diagonalizing for each Hessian
_MOST_UNEVEN = 1e3  # ratio of a group's units, beyond which its small eigenvalues would be lost in rounding
_LEAST_EIGENVALUE = 1e-11  # of the largest, so that rounding cannot drive a group along a flat direction
_POWER_STEPS = 6  # a step lowers the objective if it has even half of the largest eigenvalue


def diagonalized(
    penalty: GroupPenalty, hessian: Hessian, operator: sweeps.Operator, are_diagonal: bool
) -> tuple[Floats, Axes]:
    """The curvature d for each coefficient, which is 0 for a group that cannot move; and the axes.

    The blocks `are_diagonal` already where each holds one column's slopes for independent responses.
    """
    terms, diagonal = penalty.terms, hessian.diagonal.repeat(hessian.copies)
    sizes, starts = np.diff(terms.starts), np.full(len(terms.starts) - 1, -1)
    if len(sizes) == len(diagonal):
        return diagonal, Axes(np.empty(0), starts)
    is_free = (diagonal > 0) & ~penalty.is_fixed
    can_move = penalty.sums(is_free) > 0
    curvatures = np.where(penalty.per_coef(can_move), diagonal, 0) / penalty.units**2
    if are_diagonal:
        return curvatures, Axes(np.empty(0), starts)
    is_tied = (penalty.within_weights > 0) | (penalty.units > _MOST_UNEVEN)
    is_tied |= ~(penalty.is_unbounded | (diagonal == 0))
    may_turn = (sizes <= _LARGEST_BLOCK) & (penalty.sums(is_tied) == 0)
    has_axes = can_move & (sizes > 1) & (may_turn | (terms.root_starts >= 0))

    matrices, filled = [np.empty(0)], 0
    for groups, places in by_size(terms.starts, terms.order, has_axes):
        root, inverse = _roots(penalty, groups, places)
        values, vectors = np.linalg.eigh(inverse @ _blocks(hessian, operator, places) @ inverse)
        least = max(_LEAST_EIGENVALUE, hessian.precision * places.shape[1]) * values[:, -1:]
        curvatures[places] = np.maximum(values, least)
        both = np.stack([inverse @ vectors, vectors.swapaxes(1, 2) @ root], axis=1)
        starts[groups] = filled + both[0].size * np.arange(len(groups))
        matrices.append(both.ravel())
        filled += both.size
    if (is_bounded := can_move & (sizes > 1) & ~has_axes).any():
        largest = _largest_eigenvalues(penalty, operator, diagonal * is_free, is_bounded)
        curvatures *= penalty.per_coef(np.where(is_bounded, largest, 1))
        curvatures[penalty.per_coef(is_bounded) & ~is_free] = 1  # any will do for one that is held at 0
    return curvatures, Axes(np.concatenate(matrices), starts)


def _roots(penalty: GroupPenalty, groups: Indices, places: Indices) -> tuple[Floats, Floats]:
    size, units = places.shape[1], penalty.units[places][:, None]
    root, inverse = np.eye(size) * units, np.eye(size) / units
    if (is_whitened := penalty.terms.root_starts[groups] >= 0).any():
        root[is_whitened], inverse[is_whitened] = penalty.roots_of(groups[is_whitened], size)
    return root, inverse


def _blocks(hessian: Hessian, operator: sweeps.Operator, places: Indices) -> Floats:
    if hessian.gram is None:
        blocks = np.empty((*places.shape, places.shape[1]))
        sweeps.fill_blocks(operator, places, blocks)
        return blocks
    rows, responses = np.divmod(places, hessian.copies)
    is_shared = responses[:, :, None] == responses[:, None]
    return cast(Floats, hessian.gram[rows[:, :, None], rows[:, None]] * is_shared)


def _largest_eigenvalues(
    penalty: GroupPenalty, operator: sweeps.Operator, diagonal: Floats, is_wanted: Mask
) -> Floats:
    """Of each block once it has a unit diagonal, by the power method."""
    scales = np.divide(1, np.sqrt(diagonal), out=np.zeros(len(diagonal)), where=diagonal > 0)
    vector, groups = np.random.default_rng(0).normal(0.5, 1, len(diagonal)), np.flatnonzero(is_wanted)
    lengths = penalty.norms(vector)
    for _ in range(_POWER_STEPS):
        direction = scales * vector / penalty.per_coef(np.maximum(lengths, 1e-300))
        vector = np.zeros(len(vector))
        sweeps.multiply_blocks(operator, penalty.terms, groups, direction, vector)
        vector *= scales
        lengths = penalty.norms(vector)
    return np.maximum(lengths, 1)
