"""Ready-cut tiles as a source of instances."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar
from zlib import crc32

from bagflow.cohort.sample import ImageSource
from bagflow.readers.base import BlockReader, ImageInfo, Pixels, Positions, TileSet, read_squares
from bagflow.readers.folders import files_on_disk, members
from bagflow.readers.slides.limits import MAX_TILES_IN_A_BAG
from bagflow.readers.tile_folders.mosaic import find_tiles
from bagflow.readers.tile_folders.read import TileReader, open_folder


@dataclass(frozen=True)
class TileFolders:
    """Each picture is one instance, whole. The sheet's `mpp` is the size of the tiles' own pixels."""

    title: ClassVar[str] = "folders of tiles"
    default_clusters: ClassVar[int] = 4
    has_pixels: ClassVar[bool] = True
    has_outlines: ClassVar[bool] = True

    def revision(self, scan: ImageSource) -> int:
        """Digest the file names, which hold the positions but are no part of a fingerprint."""
        names = "\0".join(member.relative for member in members(scan.path, MAX_TILES_IN_A_BAG))
        return crc32(names.encode(errors="replace"))

    def files(self, path: Path) -> list[Path]:
        return files_on_disk(path, MAX_TILES_IN_A_BAG) if path.is_dir() else [path]

    def read_header(self, scan: ImageSource) -> ImageInfo:
        folder = open_folder(scan)
        return ImageInfo(folder.mpp, len(folder.files), "", made_from=folder.made_from)

    def find_tiles(self, scan: ImageSource) -> TileSet:
        return find_tiles(open_folder(scan))

    def open(self, scan: ImageSource, tile_set: TileSet) -> AbstractContextManager[BlockReader]:
        return nullcontext(TileReader(open_folder(scan), tile_set.coords))

    def tiles(self, scan: ImageSource, tile_set: TileSet, coords: Positions) -> list[Pixels]:
        return read_squares(self, scan, tile_set, coords)
