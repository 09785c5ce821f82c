"""What is raced: the problems, the tasks, the layouts and the speed that we aim for on each."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sps

from benchmarks import workloads
from benchmarks.processes import PEERS, PENALTY_PEERS, RacerFailed
from tests import oracle

REAL_FAMILIES = {
    "riboflavin": "gaussian",
    "diabetes64": "gaussian",
    "SAheart": "binomial",
    "leukemia": "binomial",
    "khan": "multinomial",
    "news20": "multinomial",
}

# The lasso's speed as a multiple of the fastest peer's, for the path and for 10-fold CV.
LASSO_TARGETS = {
    "small": (4, 10),
    "tall": (2, 10),
    "square": (3, 3),
    "wide": (4, 5),
    "wide-correlated": (8, 8),
    "sparse": (2, 2),
    "logistic-small": (2, 4),
    "logistic-tall": (3, 4),
    "logistic-wide": (3, 3),
    "logistic-sparse": (2, 2),
    "poisson-tall": (3, 4),
    "multinomial": (2, 2),
    "cox": (2, 3),
}
# The same for the path and for tuning.
LARGE_TARGETS = {
    "large-square": (3, 8),
    "large-wide": (5, 10),
    "genotypes": (1.5, 10),
    "large-logistic": (8, 8),
    "embeddings": (4, 5),
    "many-classes": (2, 3),
    "many-levels": (3, 4),
    "news20": (2, 4),
}
LARGE_TASKS = ("path", "tuned")
OTHER_TARGET = 2
PENALTY_TARGETS = {"groups": 2, "mcp": 3, "scad": 3}
PENALTY_WORKLOADS = ("tall", "wide", "logistic-tall", "logistic-wide")
GROUP_SIZE = 5  # neighbouring columns

MAIN_TASKS = {"path": "Path", "cv": "10-fold CV"}
TASKS = (
    *MAIN_TASKS,
    "tuned",
    "loo",
    "one-lambda",
    "own-grid",
    "predict",
    "weights",
    "factors",
    "nonnegative",
    "bounds",
)
LAYOUTS = ("F", "C", "float32", "CSR", "frame")

# The rows of --features: the workloads on which each (task, l1_ratio, layout) is raced.
_GAUSSIAN = ("mid-tall", "mid-wide")
_DENSE = (*_GAUSSIAN, "logistic-mid-tall", "logistic-mid-wide")
_TALL = ("mid-tall", "logistic-mid-tall")
_WIDE = ("mid-wide", "logistic-mid-wide")
FEATURES = {
    ("path", 1.0, "F"): _DENSE,
    ("path", 1.0, "C"): ("mid-tall", "logistic-mid-wide"),
    ("path", 1.0, "float32"): ("mid-wide", "logistic-mid-tall"),
    ("path", 1.0, "CSR"): ("mid-sparse",),
    ("path", 1.0, "frame"): _GAUSSIAN,
    ("path", 0.05, "F"): (*_GAUSSIAN, "logistic-mid-wide"),
    ("weights", 1.0, "F"): (*_GAUSSIAN, "logistic-mid-tall"),
    ("factors", 1.0, "F"): ("mid-tall", *_WIDE),
    ("nonnegative", 1.0, "F"): _GAUSSIAN,
    ("bounds", 1.0, "F"): ("mid-wide", *_TALL),
    ("one-lambda", 1.0, "F"): _DENSE,
    ("own-grid", 1.0, "F"): _DENSE,
    ("loo", 0.0, "F"): _GAUSSIAN,
    ("loo", 1.0, "F"): ("mid-short",),
    ("predict", 1.0, "F"): _GAUSSIAN,
    ("predict", 1.0, "CSR"): ("mid-sparse",),
    ("predict", 1.0, "frame"): ("mid-tall",),
}


@dataclass(frozen=True)
class Case:
    workload: str
    task: str
    l1_ratio: float
    seed: int
    rows: float
    columns: float
    layout: str
    penalty: str = "lasso"

    @property
    def target(self):
        if self.penalty != "lasso":
            return PENALTY_TARGETS[self.penalty]
        if self.l1_ratio == 1 and self.workload in LASSO_TARGETS and self.task in MAIN_TASKS:
            return LASSO_TARGETS[self.workload][TASKS.index(self.task)]
        if self.l1_ratio == 1 and self.workload in LARGE_TARGETS and self.task in LARGE_TASKS:
            return LARGE_TARGETS[self.workload][LARGE_TASKS.index(self.task)]
        return OTHER_TARGET

    @property
    def peers(self):
        """Tuning is raced against glmnet, and a large path against the two peers that can finish it."""
        if self.penalty != "lasso":
            return PENALTY_PEERS[:1] if self.penalty == "groups" else PENALTY_PEERS[1:]
        if self.task == "tuned":
            return ("glmnet",)
        return ("glmnet", "adelie") if self.workload in workloads.LARGE else PEERS


def family_of(workload):
    return REAL_FAMILIES.get(workload) or workloads.ALL[workload][-1]


def _read_real(name, folder):
    if name == "news20":
        return sps.csc_array(sps.load_npz(folder / "news20_X.npz")), np.load(folder / "news20_y.npy")
    if name == "SAheart":
        famhist = {4: lambda text: text == "Present"}
        table = np.loadtxt(folder / "SAheart.csv", delimiter=",", skiprows=1, converters=famhist)
        return table[:, :-1], table[:, -1]
    arrays = np.load(folder / f"{name}.npz")
    return arrays["X"], arrays["y"]


def _options(case, n, p):
    """What the task adds to the plain problem. Weights and factors have mean 1, to which some peers scale."""
    if case.penalty == "groups":
        return {"column_groups": (np.arange(p) // GROUP_SIZE).tolist()}
    if case.penalty != "lasso":
        return {"penalty": case.penalty}
    rng = np.random.default_rng(case.seed)
    weights, factors = rng.exponential(size=n), rng.uniform(0.5, 2, p)
    return {
        "weights": {"weights": weights / weights.mean()},
        "factors": {"penalty_factor": factors / factors.mean()},
        "nonnegative": {"lower": 0.0},
        "bounds": {"lower": -0.1, "upper": 0.1},
    }.get(case.task, {})


class Problem:
    """A case's data: X (column-major or CSC), y, the family's name, and options of `fit_path`."""

    def __init__(self, case, real_data=None):
        if case.workload in REAL_FAMILIES:
            X, y = _read_real(case.workload, real_data)
        else:
            X, y, _ = workloads.make(case.workload, case.seed, case.rows, case.columns)
        self.case, self.family = case, family_of(case.workload)
        if self.family == "gaussian" and case.l1_ratio < 1:
            y = y / y.std()  # glmnet divides its ridge term by the sd of y: at 1, all solve the same problem
        if case.layout == "float32":
            X = X.astype(np.float32).astype(float)
        if case.layout == "CSR":
            X = sps.csc_array(X)
        self.X, self.y, self.options = X, y, _options(case, *X.shape)
        self.is_large = case.workload in workloads.LARGE  # then X keeps its own type and order

    def _folds(self):
        shuffled = np.random.default_rng(self.case.seed).permutation(len(self.y))
        if self.family in ("binomial", "multinomial"):
            # Dealing the rows out class by class leaves no class out of a training set.
            shuffled = shuffled[np.argsort(self.y[shuffled], kind="stable")]
        return np.argsort(shuffled) % (len(self.y) if self.case.task == "loo" else 10)

    def write(self, folder: Path):
        """Leave the problem in `folder` as JSON and raw arrays, which R and any version of NumPy can read."""
        X = self.X
        if sps.issparse(X):
            X.sum_duplicates()
            X.data.tofile(folder / "values")
            X.indices.astype(np.int32).tofile(folder / "indices")
            X.indptr.astype(np.int32).tofile(folder / "indptr")
        else:
            np.ascontiguousarray(X.T, X.dtype if self.is_large else float).tofile(folder / "values")
        np.ascontiguousarray(self.y.T, float).tofile(folder / "y")
        self._folds().astype(np.int32).tofile(folder / "folds")
        n, p = X.shape
        job = {"n": n, "p": p, "sparse": sps.issparse(X), "family": self.family, "options": self.options}
        job["stored_as"] = X.dtype.name if self.is_large else "float64"
        job["by_row"] = self.case.layout == "C" or (
            self.is_large and not sps.issparse(X) and X.flags.c_contiguous
        )
        (folder / "job.json").write_text(json.dumps(job | vars(self.case), default=list))

    def certify(self, folder: Path, peer: bool):
        """The worst certificate of the solution that a racer saved in `folder`, and the extent of its grid."""
        lambdas = np.fromfile(folder / "solved")
        intercepts = np.fromfile(folder / "intercepts").reshape(-1, len(lambdas))
        coefs = np.fromfile(folder / "coefs").reshape(-1, len(lambdas), self.X.shape[1]).transpose(0, 2, 1)
        if peer:  # undoing its scaling moves a slope off its bound by rounding, which is not its fault
            for bound in (self.options[side] for side in ("lower", "upper") if side in self.options):
                coefs[np.isclose(coefs, bound, rtol=1e-6, atol=1e-12)] = bound
        if self.case.task == "predict":
            expected = np.stack([self.X @ slopes for slopes in coefs], axis=1) + intercepts
            if not np.allclose(np.fromfile(folder / "predictions"), expected.T.ravel(), atol=1e-4):
                raise RacerFailed("its predictions are not those of its coefficients")
        model = {"family": self.family, "l1_ratio": self.case.l1_ratio, "ties": "breslow", **self.options}
        figures = oracle.kkt(self.X, self.y, lambdas, intercepts, coefs, **model)
        found = {"kkt": float(figures.max()), "penalties": len(figures), "depth": lambdas[-1] / lambdas[0]}
        return found | (
            {"best": float(np.fromfile(folder / "scores").min())} if self.case.task == "tuned" else {}
        )
