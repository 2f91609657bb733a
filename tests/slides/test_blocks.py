import subprocess
import sys
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.readers.slides.blocks import Blocks
from bagflow.readers.slides.grid import Gap, Grid, reduced
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from tests.slides.scenes import LOSSLESS, cut, scene, write_svs

NOISE = np.random.default_rng(0).integers(0, 256, (150, 203, 3), np.uint8)
SIDES = st.integers(5, 60)


def noise_grid(width, height, corrupt=None):
    """Also how often each tile was read, and the tiles that are still in memory."""
    reads, alive = [], weakref.WeakValueDictionary()

    def read(column, row):
        reads.append((column, row))
        if (column, row) == corrupt:
            return Gap.CORRUPT
        alive[column, row] = tile = NOISE[row * height :, column * width :][:height, :width]
        return tile

    return Grid(203, 150, width, height, 1, read), reads, alive


def in_block_order(coords, block):
    return np.array(sorted(coords, key=lambda place: (place[1] // block, place[0] // block)))


@given(SIDES, SIDES, SIDES, SIDES, st.randoms())
def test_blocks_hold_their_instances_and_decode_each_needed_tile_once(width, height, side, stride, random):
    places = [(x, y) for y in range(0, 151 - side, stride) for x in range(0, 204 - side, stride)]
    coords = in_block_order(random.sample(places, len(places) // 2 + 1), 3 * stride)
    under = {
        (x, y): {(i // width, j // height) for i in range(x, x + side) for j in range(y, y + side)}
        for x, y in coords.tolist()
    }
    grid, reads, alive = noise_grid(width, height, corrupt=(1, 1))
    calls = list(Blocks(grid, coords, side, 3 * stride, "test").reads())
    with ThreadPoolExecutor(4) as threads:
        tiles = cut(threads.map(lambda read: read(), calls))
    assert list(tiles) == [place for place, stored in under.items() if (1, 1) not in stored]
    for (x, y), tile in tiles.items():
        np.testing.assert_array_equal(tile, NOISE[y : y + side, x : x + side])
    assert Counter(reads) == Counter(set().union(*under.values()))
    assert not alive


def test_only_the_tiles_along_the_next_blocks_are_held():
    grid, _, alive = noise_grid(5, 5)
    coords = in_block_order([(x, y) for y in range(0, 144, 6) for x in range(0, 198, 6)], 48)
    held = []
    for read in Blocks(grid, coords, 6, 48, "test").reads():
        read()
        held.append(len(alive))
    assert 0 < max(held) <= grid.columns + 11


@given(SIDES, SIDES, st.sampled_from([2, 3, 4, 16]))
def test_reducing_by_tiles_equals_reducing_the_whole(width, height, factor):
    grid, reads, _ = noise_grid(width, height)
    small = reduced(grid, factor)
    np.testing.assert_array_equal(
        small.region(0, 0, small.width, small.height), Image.fromarray(NOISE).reduce(factor)
    )
    assert len(reads) == grid.columns * grid.rows


def test_layout_goes_block_by_block_and_galleries_get_the_same_pixels(tmp_path):
    pixels, slides = scene(), Slides(Tiling(size=64, min_tissue=0.9))
    scan = ImageSource(path=write_svs(tmp_path / "a.svs", pixels, coding=LOSSLESS))
    tile_set = slides.find_tiles(scan)
    with slides.open(scan, tile_set) as source:
        blocks = [read() for read in source.reads()]
    assert [len(block.coords) for block in blocks] == [16, 32, 16, 32, 64, 32]
    assert all(block.pixels.flags.c_contiguous and block.pixels.flags.writeable for block in blocks)
    np.testing.assert_array_equal(np.concatenate([block.coords for block in blocks]), tile_set.coords)
    chosen = tile_set.coords[[150, 3, 2, 150, 70]]
    expected = [pixels[y : y + 64, x : x + 64] for x, y in chosen]
    np.testing.assert_array_equal(slides.tiles(scan, tile_set, chosen), expected)


def test_listing_files_imports_no_reader(tmp_path):
    path = write_svs(tmp_path / "a.svs", scene())
    code = (
        "import pathlib, sys; from bagflow.readers.slides.modality import Slides, Tiling;"
        "Slides(Tiling()).files(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert not {"openslide", "tifffile", "PIL", "pydicom", "scipy", "shapely", "skimage", "torch"} & set(
        loaded
    )
