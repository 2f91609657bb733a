"""Piece a folder's tiles together into an overview, in place of the slide's."""

from collections.abc import Iterator

import numpy as np

from bagflow.errors import SampleError
from bagflow.readers.base import ORDER, TISSUE, Pixels, TileSet
from bagflow.readers.pictures import has_dark, is_grey
from bagflow.readers.tile_folders.read import TileFolder, square

MAX_SIDE_PX = 2048
GLANCE_PX = 8
"""A tile is decoded at least this large, to tell whether it is blank."""
GLASS_LEVEL, MAX_BLANK = 220, 0.25


def find_tiles(folder: TileFolder) -> TileSet:
    """Make every tile an instance. Whoever cut them has already chosen the tissue."""
    coords, extent = folder.layout.coords, folder.layout.extent
    downsample = max((coords.max() + extent) / (MAX_SIDE_PX - 1), extent / min(folder.side_px, 256))
    starts = (coords / downsample).astype(int)
    stops = np.maximum(((coords + extent) / downsample).astype(int), starts + 1)
    overview = np.full((*stops.max(0)[::-1], 3), 255, np.uint8)
    mask = np.zeros(overview.shape[:2], np.uint8)
    cell_px, n_blank, failures = max(int(np.ceil(extent / downsample)), GLANCE_PX), 0, []
    for file, (left, top), (right, bottom) in zip(folder.files, starts.tolist(), stops.tolist(), strict=True):
        mask[top:bottom, left:right] = TISSUE
        try:
            tile = square(file, folder.side_px, cell_px)
        except SampleError as error:
            failures.append(error)
            continue
        n_blank += np.mean(np.asarray(tile).min(axis=2) > GLASS_LEVEL) > 0.95
        overview[top:bottom, left:right] = tile.resize((right - left, bottom - top))
    if len(failures) == len(coords):
        raise failures[0]
    _refuse_ct(overview[mask == TISSUE][None])
    return TileSet(
        coords=coords,
        extent=extent,
        unit=folder.layout.unit,
        mpp=folder.mpp,
        overview=overview,
        mask=mask,
        downsample=float(downsample),
        concerns=tuple(_concerns(folder, int(n_blank), len(failures))),
        facts={"bounds": [0, 0], "preprocessing": {"source": {"values": folder.made_from}}},
    )


def _refuse_ct(pixels: Pixels) -> None:
    if is_grey(pixels) and has_dark(pixels):
        raise SampleError(
            "Its pictures are grey and black, like CT slices, but the other samples are tiles of histology. "
            "Give it a sheet of its own."
        )


def _concerns(folder: TileFolder, n_blank: int, n_unreadable: int) -> Iterator[str]:
    if folder.layout.unit == ORDER:
        yield "The file names give no positions, so the tiles are shown in their order."
    if folder.n_left_out:
        yield f"{folder.n_left_out:,} picture(s) were left out, as their names are not those of tiles."
    if n_unreadable:
        yield f"{n_unreadable:,} tile(s) cannot be decoded."
    if (share := n_blank / len(folder.files)) > MAX_BLANK:
        yield f"{share:.0%} of the tiles are blank or nearly so, and were kept."
