"""How a slide is cut into tiles."""

from pydantic import Field

from bagflow.utils.settings import Settings


class Tiling(Settings):
    """Tiles have one physical size on every slide, whatever its scanner or pyramid."""

    mpp: float = Field(default=0.5, ge=0.1, le=100)
    """Micrometres per pixel of a tile. 0.5 is about 20x, and 0.25 about 40x."""
    size: int = Field(default=256, ge=16, le=2048)
    """A tile's side in pixels."""
    overlap: float = Field(default=0, ge=0, le=0.9)
    """The share of a tile's side that it has in common with its neighbour."""
    min_tissue: float = Field(default=0.25, gt=0, le=1)
    """The least share of a tile that must be tissue."""
    max_corrupt: float = Field(default=0.1, ge=0, lt=1)
    """Tiles that cannot be decoded are dropped. A slide that loses more than this share is excluded."""
