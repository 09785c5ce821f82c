"""Seeded awkward problems, each checked against the independent certificate.

    python tests/random_problems.py 0 20000

checks that range of seeds, and lists the ones that fail. The test suite runs a short slice.
"""

import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import scipy.sparse as sps
from bed_files import filled, write_bed
from oracle import path_kkt

import shrinkpath as sp
from shrinkpath import families

FAMILIES = ["gaussian"] * 4 + ["binomial"] * 2 + ["poisson", "gamma", "tweedie", "negative_binomial"]
FAMILIES += ["multinomial", "mgaussian", "cox"]
STORAGES = [np.ascontiguousarray, np.asfortranarray, sps.csc_array, sps.csr_matrix, sps.coo_array]
TYPES = ["float64"] * 10 + ["float32", "float32", "int8", "bool", "mapped", "genotypes"]


def _columns(rng, n, p):
    X = rng.standard_normal((n, p))
    kind = rng.integers(7)
    if kind == 0:
        share = rng.choice([0.5, 0.9, 0.999, 0.999999])
        X = np.sqrt(1 - share) * X + np.sqrt(share) * rng.standard_normal((n, 1))
    elif kind == 1:
        X = (rng.random((n, p)) < rng.choice([0.05, 0.3])).astype(float)
    elif kind == 2:
        X = rng.standard_t(1.5, (n, p))
    elif kind == 3:
        X *= rng.random((n, p)) < 0.15
    elif kind == 4:
        X = np.round(X)
    for _ in range(rng.choice([0, 0, 1, 3])):
        j, k, m = rng.integers(p, size=3)
        near = 10.0 ** -rng.integers(2, 10) * rng.standard_normal(n)
        X[:, j] = [X[:, k], -3 * X[:, k], X[:, k] + X[:, m], X[:, k] + near, np.full(n, 0.1)][rng.integers(5)]
    if p >= 4 and rng.random() < 0.1:
        X[:, :4] = np.eye(4)[rng.integers(4, size=n)]
    return X


def _type_of(seed):
    return TYPES[np.random.default_rng([seed, 21]).integers(len(TYPES))]


def _whole_numbers(X, kind):
    """Columns like these, of values that the type can hold."""
    if kind == "int8":  # with the extremes, whose squares and differences overflow
        return np.round(X * 40).clip(-128, 127)
    return 1.0 * (X > 0.3) if kind == "bool" else np.round(X + 0.3).clip(0, 2)


def _response(rng, name, X, options):
    n, p = X.shape
    K = rng.integers(2, 5) if name in ("multinomial", "mgaussian") else 1
    eta = X @ (rng.standard_normal((p, K)) * (rng.random((p, 1)) < max(0.2, 2 / p)))
    eta = ((eta - eta.mean(0)) / (eta.std(0) + 1e-9) * rng.choice([0, 0.5, 1, 3])).clip(-6, 6)
    if rng.random() < 0.2:
        options["offset"] = np.squeeze(0.5 * rng.standard_normal((n, K)))
    if name in ("gaussian", "mgaussian"):
        y = (eta + rng.choice([0, 1e-6, 1, 1, 1]) * rng.standard_normal((n, K))) * 10.0 ** rng.choice(
            [0, 0, -8, 8]
        )
        return np.squeeze(y + rng.choice([0, 5, 1e9]) * (options["intercept"] or rng.random() < 0.1))
    if name == "multinomial":
        return np.append(np.arange(K), (eta + rng.gumbel(size=(n, K))).argmax(1)[K:])
    eta = eta[:, 0]
    if name == "binomial":
        return np.append([0, 1], (rng.logistic(size=n) < eta - rng.choice([0, 3]))[2:])
    if name == "cox":
        options["ties"] = rng.choice(["efron", "breslow"]).item()
        if rng.random() < 0.3:
            options["strata"] = rng.integers(2, size=n)
        stop = np.ceil(rng.choice([3, 1000]) * rng.exponential(np.exp(-eta)))
        event = np.append(1, rng.random(n - 1) < 0.7)
        return np.column_stack([stop * rng.random(n) * 0.9] * (rng.random() < 0.3) + [stop, event])
    mean = np.exp(eta) * rng.choice([0.3, 1, 1e4])
    counts = np.append(1.0, rng.poisson(mean)[1:])
    return (
        rng.gamma(2, mean)
        if name == "gamma"
        else counts * rng.gamma(2, 1, n)
        if name == "tweedie"
        else counts
    )


def _vary_penalty(rng, p, options):
    """Groups, a concave shape, or both."""
    if rng.random() < 0.45:
        options["penalty"] = rng.choice(["mcp", "scad"]).item()
        options["concavity"] = [None, None, 2.1, 30][rng.integers(4)]
        if rng.random() < 0.6:
            return
    options["column_groups"] = groups = rng.integers(max(1, p // rng.choice([2, 4, 20])), size=p)
    if "penalty_factor" in options:
        factors = options["penalty_factor"]
        options["penalty_factor"] = np.where(np.isinf(factors), np.inf, factors[groups])
    if rng.random() < 0.35 and not {"lower", "upper"} & set(options):
        options["standardize"] = "groups"
    elif rng.random() < 0.4 and "penalty" not in options:
        options["within"] = rng.choice([0.05, 0.5, 0.95, 1])


def _vary_learning(rng, name, y, options):
    """A family that learns from the rows, or one akin to it, and factors that are learned. Returns y."""
    if name == "gaussian" and rng.random() < 0.45:
        quantile = families.Quantile(rng.choice([0.5, 0.5, 0.9, 0.02]))
        options["family"] = ["huber", quantile][rng.integers(2)]
        kind, spread = rng.integers(4), y.std() or 1
        if kind == 0:
            y = y + spread * rng.standard_cauchy(len(y)) * (rng.random(len(y)) < 0.2) * rng.choice([1, 1e4])
        elif kind == 1:
            y = np.maximum(y, np.quantile(y, rng.choice([0.3, 0.8])))
    elif name in ("binomial", "negative_binomial") and rng.random() < 0.4:
        options["family"] = "probit" if name == "binomial" else name
    if rng.random() < 0.12:
        options["adaptive"] = True
    if rng.random() < 0.05:
        options["penalty_factor"] = lambda X, y, weights: np.where(
            np.arange(X.shape[1]) % 3 == 1, np.inf, len(y)
        )
    return y


def make(seed):
    """X, y and options."""
    rng = np.random.default_rng([seed, 7])
    name = FAMILIES[rng.integers(len(FAMILIES))]
    n, p = int(rng.choice([6, 15, 40, 40, 120, 400])), int(rng.choice([1, 2, 5, 5, 12, 12, 40, 40, 150]))
    if rng.random() < 0.01:
        n, p = [(60, 1500), (5000, 60), (300, 600)][rng.integers(3)]
    options = {"l1_ratio": rng.choice([1, 1, 1, 0.5, 0.05, 0]), "intercept": bool(rng.random() < 0.85)}
    X, kind = _columns(rng, n, p), _type_of(seed)
    if is_whole := kind in ("int8", "bool", "genotypes"):
        X = _whole_numbers(X, kind)
    y = _response(rng, name, X, options)
    if rng.random() < 0.3 and not is_whole:
        X = X * 10.0 ** rng.integers(-7, 8, p)
    if rng.random() < 0.15 and options["intercept"] and not is_whole:
        X[:, rng.integers(p)] = 1.7e9 + rng.integers(100, size=n)
    named = {"tweedie": families.Tweedie(1.5), "negative_binomial": families.NegativeBinomial(2.0)}
    options |= {"family": named.get(name, name), "standardize": bool(rng.random() < 0.8)}
    scales = 1 / np.maximum(X.std(0), 1e-9)
    optional = {
        "weights": np.append(
            np.ones(4), [rng.integers(5, size=n), rng.lognormal(0, 3, n)][rng.integers(2)][4:]
        ),
        "penalty_factor": rng.choice([1, 1, 1, 0.01, 30, np.inf], p) * rng.choice([1, 1e-5]),
        "unpenalized": [int(rng.integers(p))],
        "lower": rng.choice([0, -0.2, -np.inf], p) * scales,
        "upper": rng.choice([0, 0.2, np.inf], p) * scales,
        "scale_response": True,
        "convention": "glmnet",
    }
    options |= {option: value for option, value in optional.items() if rng.random() < 0.15}
    if name == "multinomial":
        options["grouped"] = bool(rng.random() < 0.4)
    if rng.random() < 0.3:
        options["lambdas"] = rng.permutation(
            [*10.0 ** rng.uniform(-5, 1, rng.integers(1, 5)), *[0] * (rng.random() < 0.3)]
        )
    else:
        options["n_lambdas"] = int(rng.choice([5, 20, 100]))
    storage = STORAGES[rng.integers(len(STORAGES))]
    if rng.random() < 0.35:
        _vary_penalty(rng, p, options)
    X = storage(X) if kind not in ("mapped", "genotypes") else np.asarray(X, order="CF"[seed % 2])
    if kind in ("float32", "int8", "bool"):
        X = X.astype(kind)
    return X, _vary_learning(rng, name, y, options), options


def _as_genotypes(rng, X, options, folder):
    """Some rows of a PLINK file with missing calls, whose last column may be a covariate. And its numbers."""
    n, p = X.shape
    n_variants = p - (p > 1 and rng.random() < 0.3)
    calls = np.where(rng.random((n, n_variants)) < rng.choice([0, 0.03]), np.nan, X[:, :n_variants])
    rows = np.arange(n) + rng.integers(4) if rng.random() < 0.6 else rng.permutation(n + 3)[:n]
    everyone = np.ones((n + 3, n_variants))
    everyone[rows] = calls
    genotypes = sp.open_bed(write_bed(folder / "x.bed", everyone))[rows]
    if n_variants < p:
        genotypes = genotypes.with_covariates(X[:, n_variants:])
        options["unpenalized"] = sorted({*options.get("unpenalized", []), n_variants})
    return genotypes, np.column_stack([filled(calls, options.get("weights")), X[:, n_variants:]])


def _as_given(seed, X, options, folder):
    """What the fit is given, and the numbers that it stands for."""
    if _type_of(seed) == "genotypes":
        return _as_genotypes(np.random.default_rng(seed), X, options, folder)
    if _type_of(seed) == "mapped":
        np.save(folder / "x.npy", X)
        return np.load(folder / "x.npy", mmap_mode="r"), X
    return X, X


def check(seed):
    """The outcome: "certified", "no optimum", or a description of what went wrong."""
    X, y, options = make(seed)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        given, X = _as_given(seed, X, options, Path(folder))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            path = sp.fit_path(given, y, **options)
    messages = [str(warning.message) for warning in caught]
    if any(warning.category is not sp.ConvergenceWarning for warning in caught):
        return f"stray warning: {messages}"
    kkt = path_kkt(path, X, y, **options)
    if not (kkt[path.converged] <= 1e-4).all():
        return f"false certificate: {kkt[path.converged].max():.3g}"
    if path.converged.all():
        return "certified"
    has_free = "unpenalized" in options or 0 in path.lambdas
    if has_free and messages[0].startswith("No optimum") and len(messages) == 1:
        return "no optimum"
    return f"not reached: {messages}"


if __name__ == "__main__":
    outcomes = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            outcome = check(seed)
        except Exception as error:
            outcome = f"crash: {error!r}"
        outcomes[outcome.partition(":")[0]] += 1
        if ":" in outcome:
            print(seed, outcome, flush=True)
    print(dict(outcomes))
