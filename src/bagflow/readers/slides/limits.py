"""Sizes past which a slide is refused, all well above what scanners write."""

from math import lcm

from bagflow.readers.slides.errors import UnsupportedError

MAX_SIDE_PX = 1_000_000
MAX_PIXELS_AT_ONCE = 250_000_000
"""The size of a plain picture, or of one strip, tile or chunk, since these are decoded whole."""
MAX_TILES_IN_A_BAG = 1_000_000
MAX_TILE_POSITIONS = 20_000_000
"""The places for a tile on one slide, whether they hold tissue or not."""
MAX_STORED_TILES = 20_000_000
"""The tiles, frames or chunks that one level of a DICOM slide or a Zarr folder is divided into."""
MAX_SUBBLOCKS = 500_000
"""The fields of view and pyramid tiles in a CZI file."""
MAX_VSI_TILE_PX = 8192
MAX_METADATA_BYTES = 64 << 20
"""The length of a CZI file's XML, or of one JSON file in a Zarr folder."""


def refuse_large_pieces(piece: tuple[int, int], image_height: int) -> None:
    """Refuse an image whose strips, tiles or chunks of this width and height are too large to decode."""
    width, height = piece
    # Reducing by 64 for the overview joins strips until their rows are a multiple of that.
    if width * min(lcm(height, 64), max(height, image_height)) > MAX_PIXELS_AT_ONCE:
        raise UnsupportedError(f"It is stored in pieces of {width:,} × {height:,} px, too large to read.")
