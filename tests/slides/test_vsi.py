"""Olympus VSI: the scan, and never the photographs of the glass."""

import shutil

import pytest

from bagflow.cohort.formats import has_series, is_slide_folder
from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.opening import open_slide
from bagflow.readers.slides.regions import RegionReader
from bagflow.readers.slides.settings import Tiling
from tests.slides.containers import label_like, write_ets, write_vsi
from tests.slides.expected import PIXELS, assert_scene
from tests.slides.scenes import error, read_bag, truncate

SCAN = "_a_/stack10001/frame_t.ets"


@pytest.fixture
def vsi(tmp_path):
    return write_vsi(tmp_path / "a.vsi", PIXELS)


def test_scan_by_its_file_or_its_folder(vsi):
    assert is_slide_folder(vsi.parent / "_a_")
    for path in (vsi, vsi.parent / "_a_"):
        assert_scene(path, "fastslide")
        assert vsi.parent / SCAN in Slides(Tiling()).files(path)
    assert Slides(Tiling()).revision(ImageSource(path=vsi)) == 1


def test_two_scans_need_a_choice(tmp_path):
    path = write_vsi(tmp_path / "a.vsi", 255 - PIXELS[:600], PIXELS)
    assert has_series(path)
    with pytest.raises(SampleError, match=r"0 \(1,536 × 600 px\), 1 .*`series`"):
        read_bag(path)
    assert_scene(path, "fastslide", series="1")


@pytest.mark.parametrize(("lost", "name"), [("_a_", "a.vsi"), ("_a_/stack10001", "a.vsi"), ("_a_", "a.tif")])
def test_without_its_scan_it_is_refused_whatever_the_sheet_says(tmp_path, lost, name):
    path = write_vsi(tmp_path / "a.vsi", PIXELS, overview="Übersicht").rename(tmp_path / name)
    shutil.rmtree(tmp_path / lost)
    with pytest.raises(SampleError, match=r"Olympus VSI.*folder `_a_`.*bfconvert"):
        read_bag(path, mpp=0.5)


def test_truncated_scan(vsi):
    truncate(vsi.parent / SCAN)
    with pytest.raises(SampleError, match=r"stack10001/frame_t\.ets is truncated"):
        read_bag(vsi)


def test_broken_tile_is_dropped(vsi):
    content = bytearray((vsi.parent / SCAN).read_bytes())
    start = content.index(b"\xff\xd8")  # of the tile at the origin
    content[start + 3000 : start + 3002] = b"\xff\xd9"
    (vsi.parent / SCAN).write_bytes(content)
    tile_set, tiles, _ = read_bag(vsi)
    assert set(map(tuple, tile_set.coords.tolist())) - set(tiles) == {(256, 256)}


def test_a_real_scanners_metadata(data, tmp_path):
    path = shutil.copyfile(data / "cases/olympus-vsi/Image_Mouse13_PB_H7.vsi", tmp_path / "a.vsi")
    write_ets(tmp_path / "_a_/stack1/frame_t.ets", label_like(PIXELS), (16_045, 7598), steps=(1,))
    write_ets(tmp_path / SCAN, PIXELS, (12_758, 12_757), steps=(1,))
    with open_slide(ImageSource(path=path)) as slide:
        assert slide.size == (12_758, 12_757)
        assert slide.mpp == pytest.approx((0.17165, 0.171646), abs=1e-6)  # as slideio reads them
        assert error(RegionReader(slide).read_region(0, 0, 1536, 1280), PIXELS) < 2
