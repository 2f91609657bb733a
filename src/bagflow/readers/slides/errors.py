"""What the user is told about a slide that cannot be read."""

import re

from bagflow.errors import COPY_AGAIN, SampleError

NOT_RGB = (
    "Its pixels are not 8-bit RGB, 16-bit RGB or a palette of colours, as those of a bright-field slide are. "
    "Grey and fluorescence images cannot be used."
)


class UnsupportedError(SampleError):
    """A sound file of a kind that cannot be read. `open_slide` adds the command that converts it."""

    def __init__(self, reason: str, options: str = "") -> None:
        super().__init__(reason)
        self.options = options
        """What `bfconvert` needs for this kind, beyond the usual."""


def several_planes(focal_planes: int, time_points: int = 1) -> UnsupportedError:
    """Refuse a stack whose file does not say which plane is in focus, and suggest the middle one."""
    if focal_planes == 1:
        return UnsupportedError(
            f"It has {time_points} time points, and only one can be used.", "-timepoint 0"
        )
    return UnsupportedError(
        f"It has {focal_planes} focal planes, and does not say which is in focus (`-z` counts them from 0).",
        f"-z {focal_planes // 2} -timepoint 0",
    )


def damaged(error: Exception) -> SampleError:
    return SampleError(
        f"The file cannot be read as a slide ({without_folders(error)}). It may be damaged or truncated. "
        f"{COPY_AGAIN}"
    )


def truncated(n_bytes: int, file: str = "The file") -> SampleError:
    return SampleError(f"{file} is truncated: part of it lies past its {n_bytes:,} bytes. {COPY_AGAIN}")


def without_folders(error: Exception) -> str:
    """Return a library's words without the folders of any path in them, since reports are passed around."""
    return re.sub(r"(?<![\w/])/(?:[^/:'\"\n]+/)+", "", str(error).partition("\n")[0])
