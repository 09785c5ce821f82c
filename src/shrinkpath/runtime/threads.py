"""Per-call threads. BLAS is held to one thread meanwhile, and the limit that the caller set on it is ours too."""

import os
import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from shrinkpath.runtime.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_SMALL = 50_000  # cells of data below which threads cost more than they save


class _Job(NamedTuple):
    workers: int
    progress: Progress | None
    failures: list[BaseException]  # shared by all the job's threads, which stop once it has an entry
    is_nested: bool  # inside another job, which alone counts progress


_IDLE = _Job(1, None, [], False)
_job: ContextVar[_Job] = ContextVar("shrinkpath_job", default=_IDLE)


class _Abandoned(BaseException):
    """Ends a thread whose job has failed or been interrupted elsewhere."""


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _BlasLoan:
    """Takes BLAS's threads for as long as any call, from any of the user's threads, needs them."""

    def __init__(self) -> None:
        self._lock, self._borrowers, self._threads = threading.Lock(), 0, 1
        self._limit: Any = None

    def take(self) -> int:
        with self._lock:
            if self._borrowers == 0:
                self._threads = min(
                    [lib.num_threads for lib in _blas().lib_controllers] or [os.cpu_count() or 1]
                )
                self._limit = _blas().limit(limits=1)
            self._borrowers += 1
            return self._threads

    def give_back(self) -> None:
        with self._lock:
            self._borrowers -= 1
            if self._borrowers == 0:
                self._limit.restore_original_limits()

    def reset_after_fork(self) -> None:
        if self._borrowers:
            self._limit.restore_original_limits()
        self._lock, self._borrowers = threading.Lock(), 0


_loan = _BlasLoan()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loan.reset_after_fork)


class working:
    """The scope of one public call on `cells` of data. A call made within another joins it."""

    def __init__(self, label: str, cells: float, n_jobs: int | None = None) -> None:
        self._label, self._n_jobs = label, n_jobs
        self._outer = _job.get()
        self._borrows = cells >= _SMALL and self._outer is _IDLE

    def __enter__(self) -> None:
        if self._outer is not _IDLE:
            self._token = _job.set(self._outer._replace(is_nested=True))
            return
        workers = _loan.take() if self._borrows else 1
        if self._n_jobs is not None:
            workers = min(workers, self._n_jobs) if self._n_jobs > 0 else max(1, workers + 1 + self._n_jobs)
        self._progress = Progress(self._label)
        self._token = _job.set(_Job(workers, self._progress, [], False))

    def __exit__(self, *_: object) -> None:
        _job.reset(self._token)
        if self._outer is _IDLE:
            self._progress.close()
        if self._borrows:
            _loan.give_back()


def n_workers() -> int:
    return _job.get().workers


def expect(steps: float) -> None:
    """Add steps to the progress bar's total."""
    job = _job.get()
    if job.progress is not None and not job.is_nested:
        job.progress.total += steps


def advance(steps: float = 1) -> None:
    job = _job.get()
    if job.progress is not None and not job.is_nested:
        job.progress.done += steps
    checkpoint()


def checkpoint() -> None:
    """Stop here if the job has failed or been interrupted in another thread."""
    job = _job.get()
    if job.failures:
        raise _Abandoned
    if job.progress is not None:
        job.progress.refresh()


def spans(length: int, count: int) -> list[tuple[int, int]]:
    """At most `count` even, non-empty ranges that cover `length`."""
    count = max(1, min(count, length))
    return list(pairwise(length * i // count for i in range(count + 1)))


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> list[Result]:
    """`function` of each item, in order, on the job's threads unless `workers` says how many."""
    tasks, job = list(items), _job.get()
    count = min(job.workers if workers is None else workers, len(tasks))
    results: list[Any] = [None] * len(tasks)
    queue = iter(range(len(tasks)))

    def drain() -> None:
        for index in queue:
            checkpoint()
            results[index] = function(tasks[index])

    if count <= 1:
        drain()
        return results
    shared = job._replace(workers=max(1, job.workers // count), failures=[] if job is _IDLE else job.failures)

    def work() -> None:
        _job.set(shared)
        try:
            drain()
        except BaseException as failure:
            shared.failures.append(failure)

    threads = [
        threading.Thread(target=copy_context().run, args=(work,), daemon=True) for _ in range(count - 1)
    ]
    try:
        for thread in threads:
            thread.start()
        copy_context().run(work)
        for thread in threads:
            thread.join()
    except BaseException as interruption:
        shared.failures.append(interruption)
    if shared.failures:
        raise shared.failures[0]
    return results
