"""Keep Python's garbage collector away from objects that last as long as the process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_lived() -> Iterator[None]:
    """Collect no cycles during the block, and never search what it made for any.

    Importing a large library or planning a large cohort makes millions of objects and almost no garbage. The
    collector would go through them all many times, and again when the process ends.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
