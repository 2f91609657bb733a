"""Which of a slide's tiles go into its bag."""

from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from bagflow.cohort.sample import ImageSource
from bagflow.errors import COPY_AGAIN, InputError, SampleError
from bagflow.readers.annotations.read import read_region
from bagflow.readers.annotations.shapes import Canvas
from bagflow.readers.base import ARTEFACT, BACKGROUND, PIXELS, TISSUE, Pixels, Positions, TileSet
from bagflow.readers.slides.limits import MAX_TILES_IN_A_BAG
from bagflow.readers.slides.overview import read_overview
from bagflow.readers.slides.pyramid import Slide
from bagflow.readers.slides.scale import Lattice, pixel_size, stated_pixel_size, too_many_tiles
from bagflow.readers.slides.settings import Tiling
from bagflow.readers.slides.tissue import find_tissue

MAX_ARTEFACT = 0.02
"""Of a tile. Ink circles tumours, so a model would learn from even a corner of it."""


def find_tiles(slide: Slide, scan: ImageSource, tiling: Tiling) -> TileSet:
    mpp = pixel_size(slide, scan.mpp)
    lattice = Lattice.of(slide.size, mpp, tiling)
    canvas = canvas_of(slide, scan)
    region = _read_region(scan.roi, canvas) if scan.roi else None
    overview = read_overview(slide, lattice.extent)
    if (lost := overview.corrupt.mean()) > tiling.max_corrupt:
        raise SampleError(f"{lost:.0%} of its image is corrupt and cannot be decoded. {COPY_AGAIN}")
    tissue = find_tissue(overview.pixels, mpp * overview.downsample)
    mask = tissue.mask.copy()
    mask[overview.corrupt] = TISSUE  # so that the tiles there are dropped and counted, not overlooked
    mask[overview.unscanned] = BACKGROUND  # a white hole in tissue passes for fat

    wanted = shares(mask == TISSUE, overview.downsample, lattice) >= tiling.min_tissue
    wanted &= shares(mask == ARTEFACT, overview.downsample, lattice) <= MAX_ARTEFACT
    coords = np.argwhere(wanted)[:, ::-1] * lattice.stride
    if not len(coords):
        raise SampleError(
            f"No tile is {tiling.min_tissue:.0%} tissue and free of ink. "
            "Look at the slide; if its tissue is scant, lower `tiling.min_tissue` or `tiling.size`."
        )
    if region is not None:
        coords = _mostly_inside(coords, lattice.extent, region)
        _clear_outside(mask, overview.downsample, region)
    if len(coords) > MAX_TILES_IN_A_BAG:
        raise too_many_tiles(len(coords), MAX_TILES_IN_A_BAG)
    return TileSet(
        coords=coords[np.lexsort((coords // lattice.block_stride).T)].astype(np.int64),
        extent=lattice.extent,
        unit=PIXELS,
        mpp=mpp,
        overview=overview.pixels,
        mask=mask,
        downsample=overview.downsample,
        concerns=(*slide.concerns, *tissue.concerns),
        facts={
            "size": list(slide.size),
            "bounds": list(canvas.origin),
            "scanned_size": list(canvas.scanned_size or slide.size),
            "stride": lattice.stride,
            "mpp_from": "file" if scan.mpp is None else "sheet",
            "stated_mpp": stated_pixel_size(slide),
            "achieved_mpp": lattice.extent * mpp / tiling.size,
            "icc_profile": slide.icc_profile,
            "icc_policy": "ignored",
            "scanner": slide.scanner,
        },
    )


def canvas_of(slide: Slide, scan: ImageSource) -> Canvas:
    x, y, width, height = slide.bounds or (0, 0, *slide.size)
    return Canvas((x, y), slide.size, (width, height), scan.path)


def shares(marked: NDArray[np.bool_], downsample: float, lattice: Lattice) -> NDArray[np.float64]:
    """Compute the exact share of each tile that marked overview pixels cover, as (rows, columns)."""
    side = lattice.extent / downsample

    def along_rows(values: NDArray[np.generic], count: int) -> NDArray[np.float64]:
        totals = np.pad(values.cumsum(axis=1, dtype=np.float64), ((0, 0), (1, 0)))
        edges = np.arange(count) * lattice.stride / downsample + [[0], [side]]
        pixel = np.minimum(edges.astype(int), values.shape[1] - 1)
        before = totals[:, pixel] + (edges - pixel) * values[:, pixel]
        return np.asarray((before[:, 1] - before[:, 0]) / side)

    return along_rows(along_rows(marked, lattice.columns).T, lattice.rows).T.round(9)


def _read_region(path: Path, canvas: Canvas) -> shapely.Geometry:
    try:
        region = read_region(path, canvas)
    except InputError as error:
        raise SampleError(f"Its `roi` {error}") from error
    shapely.prepare(region)
    return region


def _mostly_inside(coords: Positions, extent: int, region: shapely.Geometry) -> Positions:
    tiles = shapely.box(*coords.T, *(coords + extent).T)
    inside = shapely.contains(region, tiles)
    border = shapely.intersects(region, tiles) & ~inside
    for top in np.unique(coords[border, 1]):  # a row at a time, since a traced mask has very many corners
        row = border & (coords[:, 1] == top)
        strip = shapely.intersection(region, shapely.box(*shapely.total_bounds(tiles[row])))
        inside[row] = shapely.area(shapely.intersection(tiles[row], strip)) >= extent**2 / 2
    if not inside.any():
        raise SampleError(
            "No tile of tissue lies at least half inside its `roi`. "
            "Check that the region was drawn on this slide, in level-0 pixels."
        )
    return np.asarray(coords[inside])


def _clear_outside(mask: Pixels, downsample: float, region: shapely.Geometry) -> None:
    y, x = np.nonzero(mask)
    outside = ~shapely.contains_xy(region, (x + 0.5) * downsample, (y + 0.5) * downsample)
    mask[y[outside], x[outside]] = BACKGROUND
