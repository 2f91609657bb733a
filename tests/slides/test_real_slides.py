"""Public slides from real scanners and converters, against OpenSlide's pixels."""

import numpy as np
import openslide
import pytest
import SimpleITK
import tifffile

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.slides.opening import open_slide
from bagflow.readers.slides.regions import RegionReader
from bagflow.readers.slides.settings import Tiling
from tests.slides.scenes import error, read_bag

DICOM = "dicom_camelyon/multiframe_camelyon_challenge_image.dcm"


@pytest.mark.parametrize(
    ("name", "columns", "decoder", "most_grey_levels"),
    [
        ("cmu-1-small-region.svs", {}, "simplejpeg", 0),
        ("1065626.svs", {}, "imagecodecs", 1),
        ("CMU-1-Small-Region.jpeg.tiff", {"mpp": 0.5}, "simplejpeg", 0),
        ("CropBreastSlide.tiff", {"mpp": 0.5}, "simplejpeg", 0),
        ("tcga-cr-7395-01a-01-ts1.svs", {"mpp": 0.5}, "imagecodecs", 0),
        (DICOM, {"tiling": Tiling(mpp=29, size=64)}, "openslide", 0),
    ],
)
def test_bag_has_openslides_pixels(data, name, columns, decoder, most_grey_levels):
    tile_set, tiles, used = read_bag(data / "slides" / name, **columns)
    assert used == decoder
    assert len(tiles) == len(tile_set.coords) >= 10
    with openslide.OpenSlide(data / "slides" / name) as slide:
        for place, tile in tiles.items():
            expected = slide.read_region(place, 0, (tile_set.extent, tile_set.extent)).convert("RGB")
            assert np.abs(tile.astype(int) - np.asarray(expected)).max() <= most_grey_levels


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("CMU-1-Small-Region.jpeg.tiff", r"0\.00499 µm/px.*`mpp` column"),
        ("CropBreastSlide.tiff", r"264\.6 µm/px.*`mpp` column"),
        ("tcga-cr-7395-01a-01-ts1.svs", r"no pixel size.*`mpp` column"),
        ("dicom_camelyon", r"28\.97 µm/px is far coarser.*`tiling\.mpp`"),
        ("test3-DAPI-2-(387).ndpi", r"bright-field"),
    ],
)
def test_exclusion_names_cause_and_remedy(data, name, reason):
    with pytest.raises(SampleError, match=reason):
        read_bag(data / "slides" / name)


def test_ybr_full_dicom_has_the_tiles_of_the_svs_that_it_was_made_from(data):
    _, tiles, _ = read_bag(data / "cases/dicom-ybr-full/slide")
    np.testing.assert_equal(tiles, read_bag(data / "slides/cmu-1-small-region.svs")[1])


def test_jpeg_zarr_has_the_pixels_of_the_svs_that_it_was_made_from(data):
    _, tiles, _ = read_bag(data / "cases/zarr-folder/slide.zarr", mpp=0.499)
    _, expected, _ = read_bag(data / "slides/cmu-1-small-region.svs")
    whole = [(x, y) for x, y in tiles if y + 257 <= 1440]  # the folder holds only six rows of chunks
    assert len(whole) >= 20
    assert max(error(tiles[place], expected[place]) for place in whole if place in expected) < 0.5


def test_jpeg_ls_dicom_has_simpleitks_pixels(data):
    path = data / "cases/dicom-ybr-full/jpegls.dcm"
    frames = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
    with open_slide(ImageSource(path=path)) as slide:
        found = RegionReader(slide).read_region(0, 0, 50, 50)
    np.testing.assert_array_equal(found, frames.reshape(5, 5, 10, 10, 3).swapaxes(1, 2).reshape(50, 50, 3))


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("bioformats-jpeg2000/tissue.ome.tif", 0),
        ("svs-z-stack/z.svs", 3),
        ("philips-short-level/slide.tif", 0),
    ],
)
def test_bag_has_tifffiles_pixels(data, name, page):
    _, tiles, _ = read_bag(data / "cases" / name)
    expected = tifffile.imread(data / "cases" / name, key=page)
    assert len(tiles) >= 12
    assert max(error(tile, expected[y : y + 256, x : x + 256]) for (x, y), tile in tiles.items()) == 0
