import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.base import ORDER, PIXELS
from bagflow.readers.kinds import Kind, kind_of, kinds_of
from bagflow.readers.tile_folders.modality import TileFolders
from bagflow.readers.tile_folders.positions import lay_out
from tests.slides.scenes import scene

SIDE = 64
PICTURE = scene()[400 : 400 + 3 * SIDE, 400 : 400 + 4 * SIDE]
GRID = [(column, row) for row in range(3) for column in range(4)]


def tile(x, y):
    return PICTURE[y : y + SIDE, x : x + SIDE]


def write_tiles(folder, name="{column}_{row}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for column, row in GRID:
        Image.fromarray(tile(column * SIDE, row * SIDE)).save(folder / name.format(column=column, row=row))
    return folder


def bag(path, **columns):
    scan = ImageSource(path=path, **columns)
    tile_set = TileFolders().find_tiles(scan)
    return tile_set, TileFolders().tiles(scan, tile_set, tile_set.coords)


@pytest.mark.parametrize("extension", ["png", "tif", "bmp"])
@pytest.mark.parametrize("zipped", [False, True])
def test_tiles_keep_their_pixels_and_are_pieced_together(tmp_path, extension, zipped):
    path = write_tiles(tmp_path / "a", "{column}_{row}." + extension)
    path = Path(shutil.make_archive(path, "zip", tmp_path, "a")) if zipped else path
    assert kind_of(path) == Kind.TILES
    tile_set, tiles = bag(path, mpp=0.5)
    assert np.array_equal(tiles, [tile(x, y) for x, y in tile_set.coords])
    assert np.array_equal(tile_set.overview, PICTURE)
    assert (len(tiles), tile_set.extent, tile_set.mpp, tile_set.concerns) == (12, SIDE, 0.5, ())


@pytest.mark.parametrize(
    ("name", "extent"),
    [
        ("{column}_{row}", 256),
        ("TCGA-AA-3489-01Z-00-DX1_{x}_{y}", 512),
        ("case12_{column}-{row}_tumor", 256),
        ("10253_idx5_x{x}_y{y}_class0", 512),
        ("slide_7_y_{y}_x_{x}", 512),
        ("tile-r{row}-c{column}", 256),
        ("tile_({x}.0, {y}.0)", 512),
        ("s 1 [d=2,x={x},y={y},w=512,h=512]", 512),
        ("tile_{row}{column}_level1_{x}-{y}-{right}-9999", 512),
    ],
)
@given(st.integers(0, 50), st.integers(0, 50))
def test_positions_come_from_the_names(name, extent, first_column, first_row):
    grid = np.add(GRID, (first_column, first_row))
    stems = [name.format(column=c, row=r, x=512 * c, y=512 * r, right=512 * c + 512) for c, r in grid]
    layout = lay_out(stems, 256)
    assert np.array_equal(layout.coords, grid * extent)
    assert (layout.extent, layout.unit == PIXELS) == (extent, "w=" in name or "level" in name)


@pytest.mark.parametrize(
    "name", ["{n}", "slide1_{n:04}", "12_{n}", "HE-0{group}_{n:04}", "blk-{n}X-TCGA-AA-3489-01Z-00-DX1"]
)
def test_numbered_tiles_are_kept_in_their_order(name):
    layout = lay_out([name.format(n=n, group=n // 10) for n in range(40)], 224)
    assert (layout.unit, layout.kept, len(np.unique(layout.coords, axis=0))) == (ORDER, list(range(40)), 40)


@pytest.mark.parametrize("name", ["{column}_{row}.png", "tile{column}{row}.png"])
def test_labels_thumbnails_and_masks_are_no_tiles(tmp_path, name):
    write_tiles(tmp_path, name)
    (tmp_path / "masks").mkdir()
    for other in ("label.png", "s1_macro.jpg", "thumbnail.png", "0_0_mask.png", "masks/0_0.png"):
        Image.new("RGB", (SIDE, SIDE), (0, 255, 0)).save(tmp_path / other)
    tile_set, tiles = bag(tmp_path)
    assert len(tiles) == 12
    assert np.min([tile_set.overview[..., 0].min(), *(one[..., 0].min() for one in tiles)]) > 10
    assert "4 picture(s) were left out" in tile_set.concerns[-1]


def test_a_tile_at_the_slides_edge_is_filled_with_white(tmp_path):
    Image.fromarray(tile(0, 0)[:20, :30]).save(write_tiles(tmp_path) / "4_0.png")
    edge = bag(tmp_path)[1][-1]
    assert np.array_equal(edge[:20, :30], tile(0, 0)[:20, :30])
    assert edge[20:].min() == edge[:, 30:].min() == 255


def test_a_damaged_tile_is_dropped_and_counted(tmp_path):
    damaged = write_tiles(tmp_path) / "1_1.png"
    damaged.write_bytes(damaged.read_bytes()[:500])
    tile_set = TileFolders().find_tiles(scan := ImageSource(path=tmp_path))
    assert tile_set.concerns == ("1 tile(s) cannot be decoded.",)
    with TileFolders().open(scan, replace(tile_set, coords=tile_set.coords[3:6])) as source:
        (block,) = (read() for read in source.reads())
    assert block.coords.tolist() == [[SIDE, 0], [SIDE, 2 * SIDE]]
    assert np.array_equal(block.pixels, np.vstack([tile(x, y) for x, y in block.coords]))


def test_folders_of_two_magnifications_need_a_choice(tmp_path):
    for name in ("5x", "20x"):
        write_tiles(tmp_path / name)
    with pytest.raises(SampleError, match=r"`series` column: 5x \(12 pictures\); 20x"):
        bag(tmp_path)
    assert len(bag(tmp_path, series="20x")[1]) == 12


def test_renaming_tiles_has_them_extracted_again(tmp_path):
    before = TileFolders().revision(scan := ImageSource(path=write_tiles(tmp_path)))
    (tmp_path / "3_2.png").rename(tmp_path / "3_9.png")
    assert TileFolders().revision(scan) != before


def test_one_odd_folder_is_excluded_and_does_not_make_a_mixed_sheet(tmp_path):
    paths = [write_tiles(tmp_path / name) for name in "abc"]
    for name, picture, cause in (
        ("ct", Image.radial_gradient("L").point(lambda grey: 255 * (grey < 99)), "like CT slices"),
        ("slides", Image.new("1", (5000, 5000), 1), "limit of 4,096"),
    ):
        paths.append(tmp_path / name)
        paths[-1].mkdir()
        picture.save(paths[-1] / "1.png")
        with pytest.raises(SampleError, match=cause):
            bag(paths[-1])
    assert set(kinds_of({path.name: ImageSource(path=path) for path in paths}).values()) == {Kind.TILES}
