"""The config's `imported` section."""

from pydantic import Field, PositiveInt

from bagflow.utils.settings import Settings

UNKNOWN = "unknown"


class Imported(Settings):
    """What a feature file does not say of itself. What it does say is believed."""

    encoder: str | None = Field(default=None, min_length=1)
    """The encoder that made the features. CLAM's files do not name it."""
    tile_px: PositiveInt | None = None
    """A tile's side in level-0 pixels, for CLAM's files when their `patches` folder is not beside them."""
