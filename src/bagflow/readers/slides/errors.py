"""What the user is told about a slide that cannot be read."""

from bagflow.errors import COPY_AGAIN, SampleError

CONVERT = "Export it as a tiled 8-bit RGB TIFF or OME-TIFF."
NOT_RGB = f"Its pixels are not 8-bit RGB, as those of a bright-field slide are. {CONVERT}"


def damaged(error: Exception) -> SampleError:
    return SampleError(
        f"The file cannot be read as a slide ({error}). It may be damaged or truncated. {COPY_AGAIN}"
    )
