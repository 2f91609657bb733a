"""Sizes past which a slide is refused, all well above what scanners write."""

MAX_SIDE_PX = 1_000_000
MAX_PIXELS_AT_ONCE = 250_000_000
"""Of a PNG, a JPEG or one compressed strip, which can only be decoded whole."""
MAX_TILES_IN_A_BAG = 1_000_000
MAX_TILE_POSITIONS = 20_000_000
"""Tissue or not."""
