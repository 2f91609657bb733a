"""CT volumes as a source of instances. Light to import: the readers load when a volume is opened."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bagflow.cohort.formats import ITK, NIFTI, named
from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.base import BlockReader, ImageInfo, Pixels, Positions, TileSet, read_squares
from bagflow.readers.ct.files import files_of, lacks_anatomical_space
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
        """Return 1 for an NRRD with no anatomical space, and for an uneven series that `step` thins."""
        if named(scan.path, NIFTI + ITK):
            return int(lacks_anatomical_space(scan.path))
        if not (self.settings.step and self.settings.missing_slices == "skip"):
            return 0
        from bagflow.readers.ct.read import open_volume

        try:
            axial = open_volume(scan, self.settings)
        except SampleError:
            return 0
        return int(axial.acquired is not None and self.settings.step > axial.spacing_mm[2])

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

    def tiles(self, scan: ImageSource, tile_set: TileSet, coords: Positions) -> list[Pixels]:
        return read_squares(self, scan, tile_set, coords)
