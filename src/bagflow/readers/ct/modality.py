"""CT volumes as a source of instances. Light to import: the readers load when a volume is opened."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bagflow.cohort.sample import ImageSource
from bagflow.readers.base import BlockReader, ImageInfo, TileSet
from bagflow.readers.ct.kind import files_of
from bagflow.readers.ct.settings import CT


@dataclass(frozen=True)
class Volumes:
    """An instance's coordinates are those of its centre: voxel x, y, z of the source volume."""

    settings: CT

    title: ClassVar[str] = "CT volumes"
    default_clusters: ClassVar[int] = 2
    has_pixels: ClassVar[bool] = True
    has_outlines: ClassVar[bool] = False

    def revision(self, scan: ImageSource) -> int:
        return 0

    def files(self, path: Path) -> list[Path]:
        return files_of(path)

    def read_header(self, scan: ImageSource) -> ImageInfo:
        from bagflow.readers.ct.read import open_volume
        from bagflow.readers.ct.tiling import read_header

        return read_header(open_volume(scan, self.settings), self.settings)

    def find_tiles(self, scan: ImageSource) -> TileSet:
        from bagflow.readers.ct.read import open_volume
        from bagflow.readers.ct.tiling import find_tiles

        return find_tiles(open_volume(scan, self.settings), self.settings)

    def open(self, scan: ImageSource, tile_set: TileSet) -> AbstractContextManager[BlockReader]:
        from bagflow.readers.ct.read import open_volume
        from bagflow.readers.ct.source import VolumeSource

        return nullcontext(VolumeSource(open_volume(scan, self.settings), tile_set, self.settings))
