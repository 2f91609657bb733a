"""The interface of every kind of scan: it is laid out as instances, whose pixels are read in blocks."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from bagflow.cohort.sample import ImageSource
from bagflow.errors import COPY_AGAIN, SampleError

Pixels = NDArray[np.uint8]
Positions = NDArray[np.int64]

BACKGROUND, TISSUE, ARTEFACT = range(3)
PIXELS, MICRONS, ORDER = "level-0 pixels", "µm", "places in the file's order"
"""Units of a slide's coordinates. The last is for instances that come with no positions."""


@dataclass(frozen=True)
class ImageInfo:
    """What the header alone tells."""

    mpp: float | None
    max_instances: int
    """How many instances there would be if all of the scan were tissue."""
    scanner: str
    stated_mpp: float | None = None
    """The file's own pixel size, whatever the sheet says."""
    made_from: str = ""
    """What the scans of one study must have in common, beyond its settings."""
    tile_side_px: float | None = None
    """Of imported tiles that state no scale: their side in level-0 pixels."""


@dataclass(frozen=True)
class TileSet:
    """Where a scan's instances are, and the picture that they were found on."""

    coords: Positions
    """(N, 2) x, y of top-left corners in level-0 pixels, or (N, 3) voxel indices; N is at least 1."""
    extent: float
    """An instance's side, in `unit`."""
    unit: str
    mpp: float | None
    """The scan's own pixel size, as used."""
    overview: Pixels
    """(H, W, 3), at most 2,048 px a side. Of a slide: its pixels from the origin, never its label."""
    mask: Pixels
    """(H, W) over the overview: BACKGROUND, TISSUE or ARTEFACT."""
    downsample: float = 1.0
    """Level-0 pixels to a pixel of a slide's overview."""
    concerns: tuple[str, ...] = ()
    """Why a person should look at this mask."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Plain JSON values that the modality needs later, or that belong on record with the features."""


@dataclass(frozen=True)
class Block:
    """A picture out of which square instances are cut, and resized, on the encoder's device."""

    pixels: Pixels
    """(H, W, 3) RGB, contiguous and writable."""
    corners: Positions
    """(n, 2) x, y in `pixels`. Unreadable instances are left out, so n may be 0."""
    side: int
    coords: Positions
    """The same n instances, as rows of the layout's `coords`."""


class BlockReader(Protocol):
    """An open scan."""

    @property
    def decoder(self) -> str: ...

    def reads(self) -> Iterator[Callable[[], Block]]:
        """Yield calls that together cover the tile set, in its order. Threads run several at a time."""


class Modality(Protocol):
    """A kind of scan, with its settings. A method raises SampleError where the file is at fault."""

    title: ClassVar[str]
    """What messages call such scans, in the plural."""
    default_clusters: ClassVar[int]
    """DSMIRL's K."""
    has_pixels: ClassVar[bool]
    """False where a scan is already features, and so needs no encoder."""
    has_outlines: ClassVar[bool]
    """Whether the sheet's `annotation` can be laid over the instances."""

    def revision(self, scan: ImageSource) -> int:
        """Return 0, unless a fix has changed what this file gives. A new number has it extracted again.

        Planning asks once for each new file, so it may read a header but no pixels.
        """

    def files(self, path: Path) -> list[Path]:
        """List every file that holds the scan, to fingerprint. It is quick, and imports nothing heavy."""

    def read_header(self, scan: ImageSource) -> ImageInfo: ...

    def find_tiles(self, scan: ImageSource) -> TileSet: ...

    def open(self, scan: ImageSource, tile_set: TileSet) -> AbstractContextManager[BlockReader]: ...

    def tiles(self, scan: ImageSource, tile_set: TileSet, coords: Positions) -> list[Pixels]:
        """Read a few instances to show, in the order asked. A scan with no pixels gives none."""


def read_squares(modality: Modality, scan: ImageSource, tile_set: TileSet, coords: Positions) -> list[Pixels]:
    """Read some of a scan's instances as the encoder gets them, in the order asked."""
    found = {}
    with modality.open(scan, replace(tile_set, coords=coords)) as source:
        for block in (read() for read in source.reads()):
            for position, (x, y) in zip(block.coords.tolist(), block.corners, strict=True):
                found[tuple(position)] = block.pixels[y : y + block.side, x : x + block.side].copy()
    try:
        return [found[tuple(position)] for position in coords.tolist()]
    except KeyError as error:
        raise SampleError(f"Instances of its bag can no longer be decoded. {COPY_AGAIN}") from error
