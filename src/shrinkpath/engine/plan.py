"""Which way each part of a fit is done, and a record of what ran.

Every route ends in the same certificate, so the choice affects only time and memory. Costs are estimated in
multiplications of a large matrix product, with factors for slower kinds of work that were measured on the race.
"""

import math
from enum import Enum
from typing import Any, NamedTuple

# Memory, in cells of 8 bytes.
_LARGEST_GRAM = 4000**2  # of a working set on which sweeps have stalled
_FOLD_GRAMS = 2**25  # the folds' Gram matrices together, or an eighth of X if that is more
_LARGEST_STACK = 2**23  # all the paths of problems that are solved together
_LARGEST_ROW_GRAM = 3000**2  # also of several responses' Gram matrix when it is written out in full
LARGEST_DECOMPOSITION = 5000  # the side of a sparse X's Gram matrix, for leave-one-out
_CLASS_BLOCKS = 2**26  # the blocks of all classes together, or X if that is more
_WINDOW_GRADIENTS = 2**21  # on every coefficient, for the penalties between two checks

# Time.
_SCREENED_START, _SCREENED_PENALTY = 400, 200  # for each cell of X, to screen for a path and for each penalty
_SWEPT_CELL = 1.25  # for a sweep to read a cell of the working set, against a cell of a factor
_LONG_WINDOW = 10**7  # of exact solves between two chances to stop an automatic grid
_DOUBLE_HESSIAN = 2e7  # beyond which a Hessian is made in single precision
_SHORT_PASS = 20_000  # a pass over the rows that costs less than the Python steps around it
_SMALL_GLM_CELLS, _SMALL_GLM_COLUMNS = 250_000, 280  # beyond, a batch of penalties uses a pass better

# Tuning takes over a second, with ten folds, from so many cells times classes or so many active coefficients.
_SLOW_SQUARES_CELLS, _SLOW_GLM_CELLS, _SLOW_RANK = 2e7, 8e6, 2500
_SLOW_ROBUST_RANK = 400  # far sooner, since each row that crosses the band changes the Hessian
_CELLS_FOR_A_COLUMN = 200  # rare sparse columns are cheap, so they count by their values

# Sizes at which a route is so quick that estimates would only lose time or exactness.
# Rows² × coefficients, up to which pivots beat Newton steps however many rows are in the band.
_QUICK_PIVOTS = 1e7
# For each coefficient, and in the working set, beyond which they never do.
_PIVOTED_ROWS, _PIVOTED_CELLS = 10, 2**23
# Steps to each halving of λ in a wide fit. Over longer ones, too many columns enter to be guessed.
_WIDE_FINENESS, _PIVOTED_FINENESS = 5, 12
_NEAR_RIDGE = 0.25  # the l1_ratio below which the ridge term makes a wrong guess cheap
_EVENTFUL = 20  # pivots at one penalty, after which the gradients are too erratic to screen for several
_FEW_COEFS = 64  # not worth screening
_FEW_COLUMNS = 100  # for a Gram matrix whatever the rows, and for a stack
_FEW_RIDGE_COLUMNS = 30  # for a stack, against a decomposition of each problem
_QUICK_SPECTRUM = 600  # the side of a matrix that is diagonalized in full
_QUICK_FACTOR, _QUICK_RENEWED_FACTOR = 1000, 400  # made once, and made at every Newton step
_QUICK_SPARSE_FACTOR, _QUICK_RENEWED_SPARSE_FACTOR = 1500, 250
_WHOLE_CLASSES = 1100  # coefficients up to which the whole Hessian's few steps beat its blocks' many
_LARGE_SQUARES_RANK, _LARGE_GLM_RANK = 1500, 800  # up to which a factor stays quick along the whole path
ALWAYS_EXACT = 500  # selected columns up to which least squares is promised a solution to rounding error
PAST_EXACT = 530  # with a margin for those that leave again. From there a larger problem is swept jointly
_JOINT_GLM = 300  # active coefficients from which a GLM is, since its factor must be renewed
_MOST_MOMENT_COLUMNS = 2500  # beyond, joint sweeps take over, for which a single-precision matrix will do
_CARRIED_SHARE, _CHEAPLY_CARRIED_SHARE = 1 / 2, 1 / 8  # from which a working set may as well be everything
_FINE_GRID = 0.8  # the ratio of penalties from which a distant start costs little beside a run
_MOST_RUNS, _SHORTEST_RUN, _LONGEST_RUN = 4, 4, 16  # of penalties. Each further run starts from further away
_DEAR_GRAM = 5e7  # rows times active columns, from which growing their Gram matrix outweighs all else
_JOINT_PATIENCE = 300  # joint sweeps
_UNCACHED_CELLS = 2e7  # X is then read from memory, which takes as long as a whole batch's arithmetic
_MANY_RESPONSES = 8  # which fill a SIMD product
_DUAL_ROWS = 1000  # up to which inverting a matrix of the rows costs less than a batch's sweeps
_RESTARTED_CELLS = 250_000  # up to which nobody waits for further starts
_JUMPING_ENTRANTS, _JUMPING_ENTRANTS_BY_ROW = 12, 6  # for each active coefficient, and for each row
_COLUMNS_FOR_A_STEP, _MOST_QUASI_STEPS = 4, 125  # in Newton's Hessians, as dear as one quasi-Newton step
_DIRECT_NEWTON_STEP = 2000  # active coefficients for which sweeps are finished by a linear solve


class Shape(NamedTuple):
    """All that a plan knows of X."""

    n_rows: int
    n_columns: int
    n_cells: int  # stored values

    @property
    def is_full(self) -> bool:
        return self.n_cells == self.n_rows * self.n_columns

    @property
    def is_tall_and_sparse(self) -> bool:
        """Then the first columns to enter hold most of the values."""
        return self.n_rows > 50 * self.n_columns and not (self.is_full or self.is_mostly_full)

    @property
    def is_mostly_full(self) -> bool:
        """Whether a large matrix stores so much that dense products, a tile at a time, are the quicker."""
        return self.n_columns > 50 and self.n_cells > max(0.3 * self.n_rows * self.n_columns, 50_000)


class Source(Enum):
    """What the loss is computed from."""

    MOMENTS = (
        "Summed the rows into a Gram matrix of {columns:,} columns ({size}), all that least squares needs"
    )
    ROWS = "Worked on the rows"
    BLOCKS = "Worked on the rows in blocks, with many penalties to a pass"


class Route(Enum):
    """How a penalty was solved, and why."""

    FACTOR = "exactly by an updated Cholesky factor", "it costs less than sweeps"
    SWEEPS = "by coordinate descent", "a factor would cost more or cannot take groups"
    JOINT_SWEEPS = "by sweeping many together", "a factor of this size is slow to update"
    NEWTON_FACTOR = "by Newton steps on a Cholesky factor", "one Hessian serves many steps"
    NEWTON_SWEEPS = "by Newton steps with sweeps", "a factor would cost more or cannot take groups"
    CLASS_BLOCKS = "by Newton steps on a factor for each class", "the whole Hessian would be too large"
    SMALL_GLM = "by Newton steps in one loop", "the problem is too small for batches to pay"
    PIVOTS = "by following the path from event to event", "the loss is piecewise quadratic, and rows are few"
    LINE_SEARCH = "by Newton steps with a line search", "few rows give the loss its curvature"
    DUAL = "by Newton steps on the residuals", "more columns are selected than there are rows"
    DIRECT = "by a linear solve", "the penalties are too few to share a decomposition"
    SPECTRUM = "from one eigendecomposition", "ridge only shifts the eigenvalues"
    LANCZOS = "from one Lanczos run", "a full eigendecomposition would cost more"
    QUASI_NEWTON = "by quasi-Newton steps", "one well-conditioned fit does not repay a Hessian"
    COMPONENTS = "on the principal components", "they are fewer than the columns"


def prefers_moments(shape: Shape, n_lambdas: int, n_folds: int = 1) -> bool:
    """For least squares: whether one pass for the whole Gram matrix beats passes for screening, in every fold."""
    n, p, cells = shape
    if p > max(n, _FEW_COLUMNS) or p > _MOST_MOMENT_COLUMNS:
        return False
    if n_folds > 1 and n_folds * (p + 1) ** 2 > max(_FOLD_GRAMS, cells // 8):
        return False
    screening = n * p * (_SCREENED_START + _SCREENED_PENALTY * n_lambdas * n_folds)
    return n * p * p <= screening and _prefers_matrix(shape, p, 1, is_lasting=True)


def prefers_stack(n_columns: int, is_ridge: bool, n_problems: int = 1, n_lambdas: int = 1) -> bool:
    """Whether least-squares problems are so small that they are best set up together."""
    fits = n_problems * max(n_problems, n_lambdas) * n_columns <= _LARGEST_STACK
    return fits and n_columns <= (_FEW_RIDGE_COLUMNS if is_ridge else _FEW_COLUMNS)


def tunes_slowly(shape: Shape, n_outputs: int, is_quadratic: bool, is_robust: bool, n_splits: int) -> bool:
    """Whether cross-validation on the rows takes so long that the end of the grid is worth leaving out."""
    n, p, cells = shape
    passes = cells * n_outputs / (_SLOW_SQUARES_CELLS if is_quadratic else _SLOW_GLM_CELLS)
    rank = n_outputs * min(n, p, cells / _CELLS_FOR_A_COLUMN)
    return n_splits / 10 * max(passes, (rank / (_SLOW_ROBUST_RANK if is_robust else _SLOW_RANK)) ** 2) > 1


def can_decompose(shape: Shape) -> bool:
    """For leave-one-out ridge: whether the square of X's smaller side is no larger than X, or else affordable."""
    side = min(shape.n_rows, shape.n_columns)
    return side <= LARGEST_DECOMPOSITION or side * side <= shape.n_cells


def tolerable_gram_error(shape: Shape) -> float:
    """The most relative error that squaring X may cause there. To avoid that, a sparse X pays far more."""
    return 1e-9 if shape.is_full else 1e-6


def _prefers_matrix(shape: Shape, size: int, n_outputs: int, is_lasting: bool, is_exact: bool = True) -> bool:
    """Whether a Hessian of this size is best held as a matrix. A lasting one is made only once."""
    n, _, cells = shape
    if shape.is_full or shape.is_mostly_full:
        sweep = _SWEPT_CELL * n * (1 + n_outputs) * size
        quick = _QUICK_FACTOR if is_lasting or n_outputs > 1 else _QUICK_RENEWED_FACTOR
        fits = n_outputs == 1 or size * size <= _LARGEST_GRAM  # for one output it is no larger than X
        if (fits and size * size <= sweep) or size <= quick:
            return True
        if shape.is_full:
            return False
    # A factor gives exact answers, which least squares is promised while few columns are selected.
    if size <= (_QUICK_SPARSE_FACTOR if is_lasting and is_exact else _QUICK_RENEWED_SPARSE_FACTOR):
        return True
    is_tall = 50 * size < n  # then reading the factor is nothing beside a sweep's passes over the rows
    return size * size <= (8 * cells if is_tall else cells / 4 if is_lasting else 0)


class Plan:
    """The choices for one loss, and the record of its fit."""

    def __init__(self, source: Source, shape: Shape, n_outputs: int, is_quadratic: bool) -> None:
        self.source, self.shape, self.n_outputs, self.is_quadratic = source, shape, n_outputs, is_quadratic
        self.n_coefs = (1 + shape.n_columns) * n_outputs
        self.screens = source is Source.ROWS and self.n_coefs > _FEW_COEFS
        # The most penalties to evaluate in one pass, and the furthest that λ may fall among them.
        self.batch, self.batch_ratio = 16, 0.2
        if source is Source.BLOCKS or shape.n_rows * self.n_coefs < _SHORT_PASS:
            self.batch, self.batch_ratio = 25 if source is Source.BLOCKS else 32, 0.05
        # To a batch, where it looks safe.
        self.stretches_windows = n_outputs == 1 and shape.n_cells > _UNCACHED_CELLS
        self.has_groups = self.groups_overlap = self.is_robust = False  # the solver knows
        self.n_events = 0.0  # pivots for each penalty, lately
        self.is_joint = False  # whether the present working set is for joint sweeps
        self.n_active = 0  # coefficients, at the last solution
        self._solved: dict[Route, int] = {}
        self._largest_set = 0
        self.may_be_cut = False  # the caller will stop the path, at a penalty that it does not yet know
        self.stacks_folds = False  # of a cross-validation, whose fit on all rows this is

    @property
    def sweeps_responses(self) -> bool:
        """Whether least squares has so many responses that matrix products with its columns beat a Gram matrix."""
        return self.is_quadratic and self.n_outputs >= _MANY_RESPONSES and self.shape.is_full

    def holds_matrix(self, n_coefs: int, must_be_precise: bool = False) -> bool:
        """Whether the Hessian on a working set of this size is a matrix, or else is left as weighted columns."""
        if self.source is not Source.ROWS or self.splits_classes(n_coefs):
            return True
        size, K = (n_coefs // self.n_outputs, 1) if self.is_quadratic else (n_coefs, self.n_outputs)
        if must_be_precise and size * size <= _LARGEST_GRAM:
            return True
        if self.sweeps_responses and size > self.shape.n_rows // 2:
            return False
        if self.groups_overlap and self.finishes_directly(n_coefs):  # sweeps alone would crawl
            return True
        if self.has_groups and self.n_outputs == 1 and self.shape.is_full:  # sweeps read whichever is smaller
            return size <= max(self.shape.n_rows, _FEW_COLUMNS)
        is_exact = self.n_active <= PAST_EXACT * self.n_outputs
        return _prefers_matrix(self.shape, size, K, is_lasting=self.is_quadratic, is_exact=is_exact)

    def splits_classes(self, n_coefs: int, must_be_precise: bool = False) -> bool:
        """Whether such a matrix is kept only as a block for each class."""
        n, size = self.shape.n_rows, n_coefs // self.n_outputs
        if self.n_outputs == 1 or self.is_quadratic or self.has_groups or self.source is not Source.ROWS:
            return False
        is_large = n_coefs**2 > _LARGEST_GRAM or (not must_be_precise and n_coefs > _WHOLE_CLASSES)
        return (
            is_large
            and self.shape.is_full
            and size <= n
            and n_coefs * size <= max(_CLASS_BLOCKS, self.shape.n_cells)
        )

    def sweeps_jointly(self, n_coefs: int) -> bool:
        """Whether so many coefficients are active, with more to come, that a factor would be slower."""
        expected = (
            self.n_active if self.is_quadratic else max(self.n_active, n_coefs * _CHEAPLY_CARRIED_SHARE)
        )
        is_large = self._may_be_large and expected > (PAST_EXACT if self.is_quadratic else _JOINT_GLM)
        return is_large and self.source is not Source.BLOCKS and self.holds_matrix(n_coefs)

    def prefers_dual(self) -> bool:
        """For an elastic net: whether the residuals are fewer unknowns than the active coefficients."""
        is_plain = self.n_outputs == 1 and not (self.is_quadratic or self.has_groups or self.is_joint)
        return is_plain and self.shape.is_full and self.shape.n_rows < min(self.n_active, _DUAL_ROWS)

    def prefers_pivots(self, n_coefs: int, is_smooth: bool) -> bool:
        """For a robust loss. Every row crosses its band at some penalty, and each such event is a pass."""
        n = self.shape.n_rows
        if not self.is_robust or self.source is not Source.ROWS or n_coefs * max(n, n_coefs) > _PIVOTED_CELLS:
            return False
        return n * n * n_coefs <= _QUICK_PIVOTS or (not is_smooth and n <= _PIVOTED_ROWS * n_coefs)

    def fineness(self, l1_ratio: float) -> int:
        """Steps to each halving of λ, across a gap in the grid. Pivots cost the same however many there are."""
        n, p, _ = self.shape
        if not (self.screens and p > n):
            return 1
        if self.prefers_pivots(n, False):
            return _PIVOTED_FINENESS
        shares_entries = self.is_quadratic and self.n_outputs > 1  # several responses agree on what enters
        return 1 if shares_entries or l1_ratio < _NEAR_RIDGE else _WIDE_FINENESS

    def most_runs(self, n_coefs: int, lambdas: Any) -> int:
        """How many threads may each solve a run of the penalties, where the steps for one are too short to share."""
        most = min(_MOST_RUNS, max(2, len(lambdas) // _SHORTEST_RUN), len(lambdas))
        if self.splits_classes(n_coefs):
            return most if lambdas[-1] > lambdas[0] * _FINE_GRID ** len(lambdas) else 1
        if self.has_groups and self.n_outputs == 1:  # nearer starts and shared axes gain as much
            return 1
        is_shared = self.holds_matrix(n_coefs) or self.prefers_dual() or self.prefers_pivots(n_coefs, False)
        return 1 if is_shared else most

    def sums_hessian_by_tile(self, n_coefs: int) -> bool:
        """Whether a tile of rows has work enough to repay a matrix of its own."""
        return self.shape.is_full or self.n_outputs > 1 or n_coefs <= _QUICK_RENEWED_FACTOR

    def most_joint_sweeps(self, n_coefs: int) -> int:
        """For a batch: about what a factor would cost."""
        return max(_JOINT_PATIENCE, n_coefs // 10)

    def screened_window(self) -> int:
        """The most penalties to solve on a working set, before the other coefficients are checked."""
        if self.is_joint:  # sixteen penalties can treble the working set, so going too far would be dear
            dearness = (
                self.shape.n_rows * self.n_active / _DEAR_GRAM * (self.may_be_cut and self.shape.is_full)
            )
            return self.batch // (4 if dearness > 3 else 2 if dearness > 1 else 1)
        if self.n_events > _EVENTFUL:
            return 1
        return min(8, max(2, _WINDOW_GRADIENTS // self.n_coefs))  # eight fill a SIMD product

    def unscreened_window(self, n_runs: int) -> int:
        """With nothing left to check, the most penalties to solve before the path may stop or change its route."""
        is_exact_for_now = self.is_quadratic and self._may_be_large and not self.is_joint
        if n_runs > 1:  # sweeps may give way to another route, and class blocks never do
            return n_runs * (_LONGEST_RUN if self.splits_classes(self.n_coefs) else _SHORTEST_RUN)
        return 4 if is_exact_for_now else max(16, _LONG_WINDOW // self.n_coefs**2)

    @property
    def _may_be_large(self) -> bool:
        rank = min(self.shape.n_rows, self.shape.n_columns)
        is_large = rank > (_LARGE_SQUARES_RANK if self.is_quadratic else _LARGE_GLM_RANK)
        return is_large and self.n_outputs == 1 and not self.has_groups

    def expands_responses(self, n_coefs: int) -> bool:
        """Whether several responses' shared Gram matrix may be written out, to be factored as one."""
        return n_coefs * n_coefs <= _LARGEST_ROW_GRAM

    def finishes_directly(self, n_active: int) -> bool:
        return n_active <= _DIRECT_NEWTON_STEP

    def prefers_single_precision(self, n_coefs: int) -> bool:
        return self.shape.is_full and self.shape.n_rows * n_coefs**2 > _DOUBLE_HESSIAN

    def prefers_one_loop(self, n_columns: int) -> bool:
        is_small = n_columns <= _SMALL_GLM_COLUMNS and self.shape.n_rows * n_columns <= _SMALL_GLM_CELLS
        return is_small and self.source is Source.ROWS

    def carries_all(self, n_wanted: int) -> bool:
        """Whether checking the coefficients outside a working set would cost more than carrying them."""
        has_blocks = self.splits_classes(n_wanted) and self.splits_classes(self.n_coefs)
        is_cheap = has_blocks or (self.shape.is_tall_and_sparse and self.holds_matrix(self.n_coefs))
        is_most = n_wanted > self.n_coefs * (_CHEAPLY_CARRIED_SHARE if is_cheap else _CARRIED_SHARE)
        return is_most and self.shape.n_rows > (1 if self.is_joint else 2) * (1 + self.shape.n_columns)

    def most_entrants(self, n_kept: int) -> int:
        """How many groups may join a working set at once. Each costs a row of the Hessian, and few will enter."""
        return max(80, min(self.shape.n_rows // 2, 400), int(0.7 * n_kept))

    def most_jumping_entrants(self, n_active: int) -> int:
        """The same on a path with jumps, where a wider net saves passes over all of X."""
        return min(_JUMPING_ENTRANTS * n_active, _JUMPING_ENTRANTS_BY_ROW * self.shape.n_rows)

    def restarts(self) -> bool:
        """Whether a concave penalty is also solved from other starts, which takes several times as long."""
        return self.shape.n_rows * self.shape.n_columns <= _RESTARTED_CELLS

    def starts_cold(self) -> bool:
        """Whether a Gram matrix of full rank is at hand, with which a distant warm start does no harm."""
        is_full_rank = self.n_coefs <= _FEW_COLUMNS or self.shape.n_rows > 3 * self.n_coefs
        return self.is_quadratic and not self.screens and is_full_rank and not self._may_be_large

    def forms_row_gram(self) -> bool:
        """For Gaussian ridge on the rows: whether to form XXᵀ, or else only multiply by it."""
        n, p, _ = self.shape
        return n <= p and (n * n <= _LARGEST_ROW_GRAM if self.shape.is_full else n <= _QUICK_SPECTRUM)

    def ridge_route(self, side: int | None, n_lambdas: int) -> Route:
        """For Gaussian ridge, given the side of its Gram matrix if one is formed."""
        if side is None or side > _QUICK_SPECTRUM:
            return Route.LANCZOS
        return Route.DIRECT if n_lambdas <= 2 else Route.SPECTRUM

    def quasi_newton_steps(self) -> int:
        """For ridge at one penalty: about as many as the other routes would cost, or 0 not to try."""
        n, p, _ = self.shape
        if self.source is not Source.ROWS or self.n_outputs > 1 or self.is_robust or p <= _SMALL_GLM_COLUMNS:
            return 0
        if self.is_quadratic:  # Lanczos works on the rows, and so takes more steps where those are many
            return _MOST_QUASI_STEPS if not self.shape.is_full and n > p > ALWAYS_EXACT else 0
        if self.shape.is_full:
            return min(min(n, p) // _COLUMNS_FOR_A_STEP, _MOST_QUASI_STEPS) if n > _FEW_COLUMNS else 0
        return 0 if self.shape.is_tall_and_sparse else _MOST_QUASI_STEPS

    def prefers_components(self, n_penalized: int) -> bool:
        """For any other ridge: whether its principal components are so few that finding them pays."""
        n, _, cells = self.shape
        is_affordable = n * n <= min(_LARGEST_ROW_GRAM, max(20 * cells, 10**5))
        return is_affordable and n_penalized > max(1.5 * n, _FEW_COLUMNS)

    def record(self, route: Route, n_penalties: int, n_coefs: int) -> None:
        """Note that some penalties were solved on a working set of this size."""
        self._solved[route] = self._solved.get(route, 0) + n_penalties
        self._largest_set = max(self._largest_set, n_coefs)

    def describe(self) -> str:
        columns = self.shape.n_columns
        size = f"{math.ceil(8 * columns**2 / 1e3)} kB" if columns < 350 else f"{8 * columns**2 / 1e6:,.0f} MB"
        data = self.source.value.format(columns=columns, size=size)
        if self._largest_set < self.n_coefs:
            data += f", screening {self.n_coefs:,} coefficients down to a working set of {self._largest_set:,} at most"
        ways = [
            f"{count:,} {'penalty' if count == 1 else 'penalties'} {route.value[0]}, since {route.value[1]}"
            for route, count in self._solved.items()
        ]
        folds = ["the folds together, since each alone would be nearly all overhead"] * self.stacks_folds
        return f"{data}. Solved {'; and '.join(ways + folds)}."
