"""DICOM slides that OpenSlide refuses, such as those in YBR_FULL or JPEG-LS."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagflow.errors import COPY_AGAIN, SampleError
from bagflow.readers.slides.decoders import jpeg_reductions
from bagflow.readers.slides.dicom_frames import Frames
from bagflow.readers.slides.errors import NOT_RGB, UnsupportedError, several_planes
from bagflow.readers.slides.grid import Gap, Grid, Tile, tiled
from bagflow.readers.slides.limits import MAX_STORED_TILES, refuse_large_pieces
from bagflow.readers.slides.members import BoundedFile
from bagflow.readers.slides.pyramid import Level, Mpp, Size, Slide, level_downsample


def dicom_slide(files: Sequence[Path], closing: ExitStack) -> Slide:
    """Open the files of one series. Only those of type VOLUME are levels: the others show the label."""
    by_size: dict[Size, dict[str, Frames]] = defaultdict(dict)
    for path in files:
        frames = Frames(closing.enter_context(BoundedFile(path)))
        header = frames.header
        if header.ImageType[2] == "VOLUME":  # a second copy of a file has the same UID
            by_size[header.TotalPixelMatrixColumns, header.TotalPixelMatrixRows][header.SOPInstanceUID] = (
                frames
            )
    if not by_size:
        raise SampleError("It is a DICOM slide's label or overview. Put the slide's other files beside it.")
    sizes, levels = sorted(by_size, reverse=True), []
    for size in sizes:
        if downsample := level_downsample(sizes[0], size):
            levels.append(_level(list(by_size[size].values()), size, downsample))
    finest = next(iter(by_size[sizes[0]].values()))
    icc_profile = any("ICCProfile" in path for path in finest.header.get("OpticalPathSequence", ()))
    return Slide(
        levels, "simplejpeg" if finest.is_jpeg else "imagecodecs", "dicom", _mpp(finest.header), icc_profile
    )


def _level(parts: Sequence[Frames], size: Size, downsample: float) -> Level:
    """Make a level of one file, or of the several that a large one is split into."""
    header = parts[0].header
    if header.SamplesPerPixel != 3 or header.BitsAllocated not in (8, 16):
        raise SampleError(NOT_RGB)
    if len(parts) > 1 and not all("ConcatenationUID" in part.header for part in parts):
        raise UnsupportedError(
            "This DICOM series has several images of one size, such as focal planes or scans."
        )
    if (planes := header.get("TotalPixelMatrixFocalPlanes") or 1) > 1:
        raise several_planes(planes)
    tile_size = header.Columns, header.Rows
    refuse_large_pieces(tile_size, size[1])
    for part in parts:
        part.locate()
    index = _index(parts, (-(-size[1] // header.Rows), -(-size[0] // header.Columns)))

    def grid(reduction: int) -> Grid:
        readers = [part.reader(reduction) for part in parts]
        tile_width, tile_height = (side // reduction for side in tile_size)

        def read(x: int, y: int, width: int, height: int) -> Tile:
            part, number = index[y // tile_height, x // tile_width].tolist()
            return Gap.EMPTY if part < 0 else readers[part](number)[:height, :width]

        reduced_size = -(-size[0] // reduction), -(-size[1] // reduction)
        return tiled(reduced_size, (tile_width, tile_height), downsample * reduction, read)

    reductions = jpeg_reductions(*tile_size) if parts[0].is_jpeg else (1,)
    return Level({reduction: grid(reduction) for reduction in reductions}, absent=index[..., 0] < 0)


def _index(parts: Sequence[Frames], shape: tuple[int, int]) -> NDArray[np.int32]:
    """Return the part and the frame at each row and column, or -1 where nothing was scanned."""
    if (count := shape[0] * shape[1]) > MAX_STORED_TILES:
        raise UnsupportedError(
            f"This DICOM slide has {count:,} tiles, past the limit of {MAX_STORED_TILES:,}."
        )
    index = np.full((count, 2), -1, np.int32)
    full = parts[0].header.get("DimensionOrganizationType") == "TILED_FULL" or count == 1
    for number, part in enumerate(parts):
        first = int(part.header.get("ConcatenationFrameOffsetNumber") or 0)
        places = np.arange(first, first + len(part)) if full else _sparse_places(part.header, shape[1])
        if places.max() >= count or len(np.unique(places)) < len(part):
            raise UnsupportedError("This DICOM slide has several focal planes or optical paths.", "-z 0")
        index[places] = np.column_stack([np.full(len(part), number), np.arange(len(part))])
    if full and index.min() < 0:
        raise SampleError(f"Some of this DICOM slide's files or frames are missing. {COPY_AGAIN}")
    return index.reshape(*shape, 2)


def _sparse_places(header: Any, columns: int) -> NDArray[np.int64]:
    positions = (frame.PlanePositionSlideSequence[0] for frame in header.PerFrameFunctionalGroupsSequence)
    corners = [
        (at.ColumnPositionInTotalImagePixelMatrix, at.RowPositionInTotalImagePixelMatrix) for at in positions
    ]
    places, off_grid = np.divmod(np.array(corners, np.int64) - 1, (header.Columns, header.Rows))
    if off_grid.any() or places.min() < 0 or places[:, 0].max() >= columns:
        raise UnsupportedError("This DICOM slide's frames do not lie on a grid.")
    return np.asarray(places @ (1, columns))


def _mpp(header: Any) -> Mpp:
    for group in header.get("SharedFunctionalGroupsSequence", ()):
        for measures in group.get("PixelMeasuresSequence", ()):
            if spacing_mm := measures.get("PixelSpacing"):  # between rows, and then between columns
                return float(spacing_mm[1]) * 1000, float(spacing_mm[0]) * 1000
    return None
