"""Running checks, and showing what they found."""

import logging
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Literal, NamedTuple

from bagflow.errors import InputError

log = logging.getLogger(__name__)

TIMED_SECONDS = 0.5


class Result(NamedTuple):
    status: Literal["ok", "unused", "FAILED"]
    """A fast path is `unused` if it is broken here, but runs notice that and leave it."""
    figures: str


Check = tuple[str, Callable[[], Result]]


def judged(passed: object, figures: str) -> Result:
    return Result("ok" if passed else "FAILED", figures)


def run_checks(checks: Iterable[Check]) -> bool:
    """Log a line for each check, and tell whether none failed. One that raises does not stop the rest."""
    encoder_log = logging.getLogger("bagflow.features")
    encoder_log.setLevel(logging.WARNING)  # each line says which path it used
    try:
        statuses = [_run(*check).status for check in checks]
    finally:
        encoder_log.setLevel(logging.NOTSET)
    return "FAILED" not in statuses


def _run(name: str, check: Callable[[], Result]) -> Result:
    try:
        result = check()
    except InputError:
        raise
    except Exception as error:
        result = Result("FAILED", f"{type(error).__name__}: {error}")
    log.info(f"{result.status:8}{name:52} {result.figures}")
    return result


def calls_a_second(work: Callable[[], object]) -> float:
    """Time work that is warmed up, and that waits for its device."""
    start, calls = perf_counter(), 0
    while not calls or perf_counter() - start < TIMED_SECONDS:
        work()
        calls += 1
    return calls / (perf_counter() - start)
