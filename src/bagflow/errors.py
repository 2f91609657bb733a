"""The two failures that are the input's fault. Any other exception is the machine's, and fails the job."""

import errno
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

COPY_AGAIN = "Copy it again from its source."

_MACHINE_ERRNOS = (errno.EIO, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ESTALE, errno.ETIMEDOUT)
_MACHINE_WORDS = (*map(os.strerror, _MACHINE_ERRNOS), "allocate memory")
# A truncated file can make a reader seek before its start, which is EINVAL.
_FILE_ERRNOS = (None, errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.EINVAL, errno.ELOOP)


class InputError(ValueError):
    """A wrong sheet, config or table: nothing runs until every one of its problems is mended."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class SampleError(Exception):
    """A sample that cannot give a bag. The message names the cause and the remedy; the others go on."""


def is_the_files_fault(error: Exception) -> bool:
    """Parsers meet damage with any kind of exception, so it is the machine's failures that are listed."""
    if isinstance(error, MemoryError | ImportError):
        return False
    if isinstance(error, OSError) and error.errno not in _FILE_ERRNOS:
        return False
    return not any(words in str(error) for words in _MACHINE_WORDS)  # C libraries pass on only the text


def refuse(problems: Sequence[str]) -> None:
    if problems:
        raise InputError("\n- ".join(["Nothing was run. Mend this first:", *problems]))


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a command with the cause and the remedy, and no traceback, where the user can mend the fault."""
    try:
        yield
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            sys.exit(f"The disk is full ({error.strerror}). Make room and run again: finished work is kept.")
        if error.errno in (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EEXIST) and error.filename:
            sys.exit(
                f"{error.filename}: {error.strerror}. Mend that, or choose another place for the results."
            )
        raise
