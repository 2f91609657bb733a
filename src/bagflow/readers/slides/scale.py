"""From micrometres to pixels: a slide's pixel size, and the lattice of tiles that follows from it."""

from dataclasses import dataclass

from bagflow.errors import SampleError
from bagflow.readers.slides.limits import MAX_TILE_POSITIONS
from bagflow.readers.slides.pyramid import Size, Slide, power_of_two_below
from bagflow.readers.slides.settings import Tiling

PLAUSIBLE_MPP = (0.05, 50.0)
MAX_SLIDE_MM = 200
MAX_ASPECT = 1.02
MAX_ENLARGEMENT = 1.25
"""How much a slide that has no level as fine as the target may be enlarged."""
LEVEL_TOLERANCE = 1.1
"""A level or a halving may be this much coarser than the target, rather than read four times the pixels."""

_BLOCK_PX = 2304
_GIVE_MPP = "Give its true µm/px in the sheet's `mpp` column."


def stated_pixel_size(slide: Slide) -> float | None:
    """Return the file's own µm/px, or None if it states none that a scanner could have."""
    try:
        return pixel_size(slide, None)
    except SampleError:
        return None


def pixel_size(slide: Slide, given: float | None) -> float:
    """Return the sheet's µm/px, or else the file's. Refuse one that is missing or implausible."""
    claimed = slide.mpp if given is None else (given, given)
    if claimed is None:
        raise SampleError(f"The file states no pixel size. {_GIVE_MPP}")
    mpp = sum(claimed) / 2
    claim = f"The {'file' if given is None else 'sheet'} gives a pixel size of {mpp:.4g} µm/px"
    if not PLAUSIBLE_MPP[0] <= min(claimed) <= max(claimed) <= PLAUSIBLE_MPP[1]:
        raise SampleError(f"{claim}, which no slide scanner has. {_GIVE_MPP}")
    if max(claimed) > MAX_ASPECT * min(claimed):
        sizes = f"{claimed[0]:.4g} µm/px across and {claimed[1]:.4g} down"
        raise SampleError(
            f"The file gives a pixel size of {sizes}, but scanners' pixels are square. {_GIVE_MPP}"
        )
    if (length_mm := max(slide.size) * mpp / 1000) > MAX_SLIDE_MM:
        raise SampleError(f"{claim}, which would make the slide {length_mm:,.0f} mm long. {_GIVE_MPP}")
    return mpp


@dataclass(frozen=True)
class Lattice:
    """Every place for a tile, in level-0 pixels from the canvas's origin, whatever the pyramid or reader."""

    extent: int
    stride: int
    columns: int
    rows: int
    max_downsample: float
    """The coarsest pixels from which tiles may be cut."""

    @classmethod
    def of(cls, size: Size, mpp: float, tiling: Tiling) -> "Lattice":
        if mpp > MAX_ENLARGEMENT * tiling.mpp:
            raise SampleError(
                f"Its pixel size of {mpp:.4g} µm/px is far coarser than the target of {tiling.mpp:g}. "
                f"Use a finer scan, raise `tiling.mpp`, or correct the size in the sheet's `mpp` column."
            )
        max_downsample = max(1.0, LEVEL_TOLERANCE * tiling.mpp / mpp)
        # Multiples of this land on whole pixels of the level that is read, so nothing is interpolated.
        step = power_of_two_below(max_downsample)
        side = round(tiling.size * tiling.mpp / mpp / step)
        extent, stride = side * step, max(1, round(side * (1 - tiling.overlap))) * step
        if min(size) < extent:
            raise SampleError(
                f"At {size[0]:,} × {size[1]:,} px it is smaller than one tile of {extent:,} px. "
                "Lower `tiling.size` or `tiling.mpp`, or check its pixel size."
            )
        columns, rows = ((length - extent) // stride + 1 for length in size)
        if columns * rows > MAX_TILE_POSITIONS:
            raise too_many_tiles(columns * rows, MAX_TILE_POSITIONS)
        return cls(extent, stride, columns, rows, max_downsample)

    @property
    def block_stride(self) -> int:
        """Level-0 pixels from one block to the next: 8 tiles, or fewer where they are large."""
        side = self.extent // power_of_two_below(self.max_downsample)
        return self.stride * min(8, max(1, _BLOCK_PX // side))


def too_many_tiles(count: int, limit: int) -> SampleError:
    return SampleError(
        f"It would have {count:,} tiles, past the limit of {limit:,}. "
        "Raise `tiling.size` or `tiling.mpp`, or lower `tiling.overlap`."
    )
