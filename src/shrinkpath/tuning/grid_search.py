"""Following a grid of penalties until the best one lies inside it."""

from abc import ABC, abstractmethod
from typing import Any

from shrinkpath.arrays import Floats
from shrinkpath.path import grid
from shrinkpath.path.fit import Fit
from shrinkpath.path.options import Options
from shrinkpath.path.trace import Trace, decreasing


class GridSearch(ABC):
    """The fit on all rows sets the grid. An automatic one goes on while the fit changes and the score improves."""

    options: Options
    fit: Fit
    traces: list[Trace]  # the fit on all rows so far, for each relaxed blend

    def search(self) -> Any:
        """Solve the whole grid. Returns the index that puts its decreasing penalties in the user's order."""
        lambdas, order = decreasing(self.options.lambdas)
        self.fit, self.traces = self._solve(lambdas)
        for _ in range(grid.MOST_EXTENSIONS):
            n_last = self.fit.open_end(self.traces[-1])
            if not (n_last and self._is_best_among_last(n_last)):
                break
            self.fit, later = self._solve(grid.continued(self.traces[0].lambdas, self.options))
            self.traces = [Trace.joined(pair) for pair in zip(self.traces, later)]
        return slice(None) if order is None else order

    @property
    def may_stop(self) -> bool:
        """An automatic grid may end early, and the user's never does."""
        return self.options.lambdas is None

    @abstractmethod
    def _solve(self, lambdas: Floats | None) -> tuple[Fit, list[Trace]]:
        """The next stretch of the grid; the automatic one for None."""

    @abstractmethod
    def _is_best_among_last(self, count: int) -> bool:
        """Whether the best held-out score so far is at one of the last `count` penalties."""
