"""A family's curvature applied to a direction, for comparison with derivatives of its loss."""

import numpy as np


def times(curvature, direction):
    """The Hessian, diag − NᵀN, times a (K, n) direction."""
    n_classes, n_rows = direction.shape
    product = curvature.diagonal * direction
    if curvature.is_coupled:
        coupled = curvature.coupling(
            np.tile(np.eye(n_rows), (n_classes, 1)), np.arange(n_classes).repeat(n_rows)
        )
        product -= (coupled @ (direction.ravel() @ coupled)).reshape(direction.shape)
    return product
