"""celer. It has no ridge, and its logistic regression has no intercept."""

from functools import partial

import celer
import numpy as np
from scaling import CORES, Scaled, splits
from sklearn.utils.parallel import Parallel, delayed


def _path(job, Z, centred_y, mean):
    """The penalties and the slopes. `mean` is what is left to take out of the columns of Z."""
    options = {
        "alphas": None if job.lambdas is None else job.lambdas.astype(Z.dtype),
        "l1_ratio": job.l1_ratio,
        "weights": None if job.factors is None else job.factors.astype(Z.dtype),
        "positive": job.task == "nonnegative",
        "tol": 1e-4,  # the default of its estimators, and quicker than that of celer_path
        "prune": True,
        **({"X_offset": mean, "X_scale": np.ones_like(mean)} if job.sparse else {}),
    }
    return celer.celer_path(Z, centred_y.astype(Z.dtype), "lasso", **options)[:2]


def _fold_errors(job, Z, train, test):
    rows, level = Z[train], job.y[train].mean()
    mean = np.asarray(rows.mean(0)).ravel()
    _, coefs = _path(
        job, rows if job.sparse else np.subtract(rows, mean, order="F"), job.y[train] - level, mean
    )
    return np.mean((job.y[test, None] - Z[test] @ coefs - level + mean @ coefs) ** 2, axis=0)


def _run(job, n_jobs):
    scaled = Scaled(job)
    if job.cross_validated:
        Parallel(n_jobs)(delayed(_fold_errors)(job, scaled.Z, *split) for split in splits(job))
    level, centred_y = scaled.least_squares(job)
    lambdas, coefs = _path(job, scaled.Z, centred_y, scaled.remaining)
    return scaled.solution(lambdas, level - scaled.remaining @ coefs, coefs)


def ways(job):
    lacking = job.task in ("bounds", "predict") or (job.task == "weights" and job.sparse)
    if lacking or job.family != "gaussian" or job.l1_ratio == 0:
        return {}
    return {f"n_jobs={n}": partial(_run, job, n) for n in ((CORES, 1) if job.cross_validated else (1,))}
