"""Whole-slide images as a source of instances. The readers are imported only when one is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bagflow.cohort.sample import ImageSource
from bagflow.readers.annotations.revision import roi_revision
from bagflow.readers.base import BlockReader, ImageInfo, Pixels, Positions, TileSet, read_squares
from bagflow.readers.slides.members import slide_files
from bagflow.readers.slides.settings import Tiling


@dataclass(frozen=True)
class Slides:
    tiling: Tiling

    title: ClassVar[str] = "slides"
    default_clusters: ClassVar[int] = 4
    has_pixels: ClassVar[bool] = True
    has_outlines: ClassVar[bool] = True

    def revision(self, scan: ImageSource) -> int:
        from bagflow.readers.slides.revisions import was_misread

        return int(was_misread(scan.path, scan.series)) + 2 * roi_revision(scan.roi)

    def files(self, path: Path) -> list[Path]:
        return slide_files(path)

    def read_header(self, scan: ImageSource) -> ImageInfo:
        from bagflow.readers.slides.opening import open_slide
        from bagflow.readers.slides.scale import Lattice, pixel_size, stated_pixel_size

        with open_slide(scan, verify=False) as slide:
            mpp = pixel_size(slide, scan.mpp)
            lattice = Lattice.of(slide.bounds[2:] if slide.bounds else slide.size, mpp, self.tiling)
            return ImageInfo(mpp, lattice.columns * lattice.rows, slide.scanner, stated_pixel_size(slide))

    def find_tiles(self, scan: ImageSource) -> TileSet:
        from bagflow.readers.slides.opening import open_slide
        from bagflow.readers.slides.tiling import find_tiles

        with open_slide(scan) as slide:
            return find_tiles(slide, scan, self.tiling)

    @contextmanager
    def open(self, scan: ImageSource, tile_set: TileSet) -> Iterator[BlockReader]:
        from bagflow.readers.slides.blocks import Blocks
        from bagflow.readers.slides.opening import open_slide
        from bagflow.readers.slides.scale import Lattice, pixel_size

        with open_slide(scan) as slide:
            lattice = Lattice.of(slide.size, pixel_size(slide, scan.mpp), self.tiling)
            grid = slide.grid(lattice.max_downsample)
            yield Blocks(grid, tile_set.coords, tile_set.extent, lattice.block_stride, slide.decoder)

    def tiles(self, scan: ImageSource, tile_set: TileSet, coords: Positions) -> list[Pixels]:
        return read_squares(self, scan, tile_set, coords)
