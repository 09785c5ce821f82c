"""Fits share a process with the caller's threads, workers and BLAS settings."""

import _thread
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import GRID, problem
from threadpoolctl import threadpool_info, threadpool_limits

import shrinkpath as sp
from shrinkpath.runtime import interruptibly, parallel_map, working

PROBLEMS = [
    problem(family, n=2000, p=30, seed=seed) for seed in (0, 1) for family in ("gaussian", "binomial")
]


def curve(case):
    return sp.cross_validate(case.X, case.y, folds=3, lambdas=GRID, **case.options).mean


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


class Watching(sp.families.Family):
    """Least squares that notes which threads evaluate it."""

    def __init__(self):
        self.threads = set()

    def loss(self, y, eta):
        self.threads.add(threading.get_ident())
        return (eta - y) ** 2 / 2

    def gradient(self, y, eta):
        return eta - y

    def hessian(self, y, eta):
        return np.ones_like(eta)


def test_fits_from_several_threads_at_once():
    expected, before = list(map(curve, PROBLEMS)), blas_threads()
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(curve, 3 * PROBLEMS)), 3 * expected, rtol=1e-6)
    assert blas_threads() == before


def test_fits_in_joblib_processes():
    X, y, _ = PROBLEMS[0]
    paths = joblib.Parallel(2)(joblib.delayed(sp.fit_path)(X, y, lambdas=[lam]) for lam in GRID)
    assert_allclose(
        np.hstack([path.coefs for path in paths]), sp.fit_path(X, y, lambdas=GRID).coefs, atol=1e-10
    )


@pytest.mark.parametrize("limit", [1, 2])
def test_blas_settings_are_restored_after_success_and_failure(limit):
    X, y, _ = PROBLEMS[0]
    with threadpool_limits(limit, "blas"):
        before = blas_threads()
        sp.cross_validate(X, y)
        assert blas_threads() == before
        with pytest.raises(sp.InputError):
            sp.cross_validate(np.where(X > 5, np.nan, X), y)
        assert blas_threads() == before


@pytest.mark.parametrize(("limit", "n_jobs"), [(1, None), (1, 4), (2, 1)])
def test_a_limit_of_one_thread_is_kept(limit, n_jobs):
    family = Watching()
    with threadpool_limits(limit, "blas"):
        sp.cross_validate(*PROBLEMS[0][:2], family=family, lambdas=GRID, n_jobs=n_jobs)
    assert family.threads == {threading.get_ident()}


def test_a_failure_in_one_thread_reaches_the_caller_and_leaves_none_running():
    before = threading.active_count()
    with working("Testing", 0), pytest.raises(ZeroDivisionError):
        parallel_map(lambda item: 1 / (item - 7), range(50), workers=3)
    assert threading.active_count() == before
    assert parallel_map(abs, range(-5, 0), workers=3) == [5, 4, 3, 2, 1]


@pytest.fixture
def heeding_ctrl_c():
    """A process that a shell starts in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_does_not_wait_for_a_call_that_cannot_stop(heeding_ctrl_c):
    is_released = threading.Event()

    def endless():
        _thread.interrupt_main()
        assert is_released.wait(60)

    with pytest.raises(KeyboardInterrupt):
        interruptibly(1e12, endless)
    is_released.set()
    assert interruptibly(1e12, threading.current_thread) is not interruptibly(1, threading.current_thread)
    with pytest.raises(ZeroDivisionError):
        interruptibly(1e12, lambda: 1 / 0)
