"""Any region at any scale shows the scene, from any thread."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.readers.slides.opening import open_slide
from bagflow.readers.slides.regions import CORRUPT_GREY, RegionReader
from tests.slides.scenes import LOSSLESS, corrupt_tiles, error, scene, write_svs

PIXELS = scene()


@pytest.fixture(scope="module")
def regions(tmp_path_factory):
    path = write_svs(tmp_path_factory.mktemp("regions") / "a.svs", PIXELS, coding=LOSSLESS)
    with open_slide(ImageSource(path=path)) as slide:
        yield RegionReader(slide)


@given(x=st.integers(-8, 50), y=st.integers(-8, 42), downsample=st.sampled_from([1, 2, 4, 8, 32]))
def test_region_is_the_scene_on_white(regions, x, y, downsample):
    expected = Image.new("RGB", (40 * downsample, 30 * downsample), "white")
    expected.paste(Image.fromarray(PIXELS), (-32 * x, -32 * y))
    found = regions.read_region(32 * x, 32 * y, 40, 30, downsample)
    assert np.abs(found.astype(int) - expected.reduce(downsample)).max() <= (2 if downsample > 1 else 0)


def test_fractional_and_distant_views(regions):
    expected = Image.fromarray(PIXELS).resize((100, 100), Image.Resampling.BOX, (300, 300, 850, 850))
    assert error(regions.read_region(300, 300, 100, 100, 5.5), expected) < 6
    distant = regions.read_region(0, 0, 512, 512, 2**20)
    assert error(distant[0, 0], PIXELS.mean(axis=(0, 1))) < 2
    assert (distant[1:] == 255).all()


def test_corrupt_tile_is_a_grey_square_in_every_thread(tmp_path):
    path = corrupt_tiles(write_svs(tmp_path / "a.svs", PIXELS))
    with open_slide(ImageSource(path=path)) as slide, ThreadPoolExecutor(4) as threads:
        regions = RegionReader(slide)
        for found in threads.map(lambda _: regions.read_region(240, 480, 480, 240), range(8)):
            assert error(found[:, :240], PIXELS[480:720, 240:480]) < 2
            assert (found[:, 240:] == CORRUPT_GREY).all()
