"""A reader's complaint about a slide, as that slide's exclusion."""

from collections.abc import Iterator
from contextlib import contextmanager

from bagflow.errors import COPY_AGAIN, SampleError, is_the_files_fault

CONVERT = "Export it as a tiled 8-bit RGB TIFF or OME-TIFF."
NOT_RGB = f"Its pixels are not 8-bit RGB, as those of a bright-field slide are. {CONVERT}"


@contextmanager
def reader_errors(kind: str) -> Iterator[None]:
    """Turn a library's complaint about a header into the slide's exclusion."""
    try:
        yield
    except SampleError:
        raise
    except Exception as error:
        if not is_the_files_fault(error):
            raise
        message = f"The file cannot be read as {kind} ({error}). It may be damaged or truncated. {COPY_AGAIN}"
        raise SampleError(message) from error
