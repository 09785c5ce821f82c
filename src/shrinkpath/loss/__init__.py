"""A loss joins a design and a family. The solver above it sees only arrays of coefficients."""

from shrinkpath.loss.base import Loss
from shrinkpath.loss.moments import MomentLoss
from shrinkpath.loss.rows import RowLoss
from shrinkpath.loss.sample import Sample
from shrinkpath.loss.squares import SquaresLoss, row_loss

__all__ = ["Loss", "MomentLoss", "RowLoss", "Sample", "SquaresLoss", "row_loss"]
