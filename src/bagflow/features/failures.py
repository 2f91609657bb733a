"""Keeping one sample's unforeseen error from failing the others."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from bagflow.errors import InputError, SampleError, is_the_files_fault

log = logging.getLogger(__name__)


@contextmanager
def sample_errors() -> Iterator[None]:
    """Turn any error in reading a scan into a SampleError, unless the machine or the config is at fault.

    Writing and work on a GPU must stay outside the block, since their errors are never the scan's.
    """
    try:
        yield
    except (SampleError, InputError):
        raise
    except Exception as error:
        if not is_the_files_fault(error):
            raise
        log.exception("Reading one sample raised an unforeseen error. The others go on.")
        raise SampleError(
            f"Reading it raised an unforeseen {type(error).__name__} ({error}). If the file opens in "
            "other programs, please report this with the job's log."
        ) from error
