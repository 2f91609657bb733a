"""Turning a library's complaint about a file into that sample's exclusion."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from bagflow.errors import SampleError, is_the_files_fault


class Named(Protocol):
    @property
    def name(self) -> str: ...


@contextmanager
def reader_errors(describe: Callable[[Exception], SampleError]) -> Iterator[None]:
    """Raise `describe(error)` for whatever a library raises, short of the machine's own failures.

    A library's words can quote a header, so `describe` decides whether the user sees them.
    """
    try:
        yield
    except SampleError:
        raise
    except Exception as error:
        if not is_the_files_fault(error):
            raise
        raise describe(error) from error


def damaged(file: Named) -> SampleError:
    return SampleError(f"{file.name} is truncated or damaged. Copy or export it again.")
