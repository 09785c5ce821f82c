"""One sweep over a block of columns, each with a row of slopes. `engine.response_sweeps` has the method."""

import math

import numpy as np

from shrinkpath.arrays import Floats
from shrinkpath.engine.kernels.vectors import add_4, add_multiple
from shrinkpath.jit import each, kernel, summed


@kernel(passes=0.1)
def sweep_rows(
    gram: np.ndarray,
    weights: Floats,
    model: tuple[Floats, Floats],
    moves: np.ndarray,
    changes: np.ndarray,
    slopes: Floats,
) -> float:
    """Write the new `slopes`, and return the worst violation met over what is allowed.

    `weights` has each column's curvature, threshold, ridge term and allowed violation. The sweep starts `moves` away
    from the model's centre. `changes` is what that adds to the gradient, and is replaced by the sweep's own steps.
    """
    count, worst = changes.shape[1], 0.0
    for j in range(len(changes)):
        curvature, threshold, ridge, allowed = weights[j, 0], weights[j, 1], weights[j, 2], weights[j, 3]
        center = model[0][j]
        gradient = model[1][j]
        move = moves[j]
        change = changes[j]
        new = slopes[j]
        links = gram[j]
        for i in range(0, j - 3, 4):
            steps = changes[i], changes[i + 1], changes[i + 2], changes[i + 3]
            add_4((links[i], links[i + 1], links[i + 2], links[i + 3]), steps, change, count)
        for i in range(j - j % 4, j):
            add_multiple(links[i], changes[i], change, count)
        length, moved = 0.0, 0.0
        for k in each(count):
            new[k] = curvature * (center[k] + move[k]) - gradient[k] - change[k]
            length += summed(new[k] * new[k])
        is_active = curvature > 0 and length > threshold * threshold
        shrinkage = (1 - threshold / math.sqrt(length)) / (curvature + ridge) if is_active else 0.0
        for k in each(count):
            new[k] = new[k] * shrinkage + 0.0
            step = new[k] - center[k] - move[k]
            change[k], moved = step, moved + summed(step * step)
        worst = max(worst, math.sqrt(moved) * (curvature + ridge) / allowed)
    return worst
