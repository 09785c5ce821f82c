"""What is done to the gradients on every column, for several penalties in one call."""

from shrinkpath.arrays import Floats
from shrinkpath.jit import each, vector_kernel


@vector_kernel
def to_unit_scale(products: Floats, centers: Floats, inverses: Floats) -> None:
    """Each row holds a vector's sum, and then its products with the columns as they are stored."""
    for row in range(len(products)):
        total, own = products[row, 0], products[row][1:]
        for j in each(len(own)):
            own[j] = (own[j] - total * centers[j]) * inverses[j]
