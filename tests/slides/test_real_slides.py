"""Public slides from real scanners and converters, against OpenSlide's pixels."""

import numpy as np
import openslide
import pytest

from bagflow.errors import SampleError
from bagflow.readers.slides.settings import Tiling
from tests.slides.scenes import read_bag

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
