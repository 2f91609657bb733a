"""Overlapping work, within the threads that were granted."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar

from joblib import cpu_count

Key = TypeVar("Key")
Result = TypeVar("Result")


def available_threads(wanted: int | None = None) -> int:
    """As many threads as are wanted, or all, but no more than the machine or SLURM allows."""
    return min(wanted or sys.maxsize, cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or sys.maxsize))


def prefetch(
    pool: Executor, calls: Iterable[tuple[Key, Callable[[], Result]]], depth: int
) -> Iterator[tuple[Key, Future[Result]]]:
    """Each call's future, in order, while the next `depth` calls already run. Memory stays bounded."""
    pending: deque[tuple[Key, Future[Result]]] = deque()
    for key, call in calls:
        pending.append((key, pool.submit(call)))
        if len(pending) > depth:
            yield pending.popleft()
    while pending:
        yield pending.popleft()


_work: Callable[[int], object]


def in_processes(function: Callable[[Key], object], items: Sequence[Key], workers: int) -> Iterator[object]:
    """Map in forked workers, which share this process's imports and data."""
    if workers == 1:
        yield from map(function, items)
        return
    global _work
    _work = lambda number: function(items[number])  # noqa: E731
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        yield from pool.map(_run_work, range(len(items)))


def _run_work(number: int) -> object:
    return _work(number)
