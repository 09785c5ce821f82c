"""How one fit centres and scales the columns."""

from dataclasses import dataclass

import numpy as np

from shrinkpath.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Scaling:
    """For a stack of problems, each array has a further axis before that of the columns."""

    means: Floats
    spreads: Floats  # weighted standard deviations
    transform: Floats  # (2, p): what is subtracted from each column, then what it is multiplied by

    @classmethod
    def from_moments(cls, means: Floats, variances: Floats, center: bool) -> "Scaling":
        spreads = np.sqrt(variances)
        sizes = spreads if center else np.hypot(spreads, means)
        transform = np.zeros((2, *means.shape))
        if center:
            transform[0] = means
        np.divide(1.0, sizes, out=transform[1], where=sizes > 0)
        return cls(means, spreads, transform)

    @property
    def centers(self) -> Floats:
        return self.transform[0]

    @property
    def inverses(self) -> Floats:
        """0 for a column that carries no information."""
        return self.transform[1]

    def on(self, columns: Indices) -> "Scaling":
        return Scaling(self.means[columns], self.spreads[columns], self.transform.take(columns, axis=1))

    def far_from_zero(self, ratio: float) -> Mask:
        """The columns that would lose that ratio of precision if they were centred after multiplying."""
        return np.abs(self.centers) * self.inverses > ratio


def no_transform(n_columns: int) -> Floats:
    """The `transform` that leaves columns as they are."""
    return np.array([np.zeros(n_columns), np.ones(n_columns)])
