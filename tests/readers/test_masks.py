"""Raster masks and NDPA files as regions and lesions."""

import math

import numpy as np
import openslide
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.errors import InputError, SampleError
from bagflow.readers.annotations import raster
from bagflow.readers.annotations.read import read_lesion, read_region
from bagflow.readers.annotations.shapes import Canvas
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from tests.slides.scenes import scene, write_svs

CANVAS = Canvas(size=(8000, 6400))
MARKED = np.zeros((64, 80), np.uint8)
MARKED[8:32, 16:64] = 1
BOX = shapely.box(1600, 800, 6400, 3200)


def pyramid(path):
    with tifffile.TiffWriter(path) as tiff:
        for zoom, kind in ((64, 0), (32, 1), (1, 1)):
            level = MARKED.repeat(zoom, 0).repeat(zoom, 1)
            tiff.write(level, tile=(256, 256), compression="zlib", subfiletype=kind, metadata=None)


def picture(pixels, file_format="png"):
    return lambda path: Image.fromarray(pixels).save(path, file_format, quality=95)


WRITERS = {
    "0 and 1": picture(MARKED),
    "0 and 255": picture(MARKED * 255),
    "one bit": picture(MARKED > 0),
    "16 bits": picture(MARKED * np.uint16(65535)),
    "JPEG": picture(MARKED * 255, "jpeg"),
    "red channel": picture(np.dstack([MARKED, 0 * MARKED, 0 * MARKED])),
    "green on white": picture(np.where(MARKED[..., None], np.uint8([0, 200, 0]), np.uint8(255))),
    "transparent": picture(np.dstack([0 * MARKED] * 3 + [MARKED * 128])),
    "probabilities": lambda path: tifffile.imwrite(path, np.float32(0.1 + 0.8 * MARKED)),
    "pyramid": pyramid,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_mask_is_placed_over_the_whole_slide(tmp_path, kind):
    WRITERS[kind](tmp_path / "mask")
    assert read_lesion(tmp_path / "mask", CANVAS).symmetric_difference(BOX).area < 0.003 * BOX.area


@given(st.integers(0, 99))
def test_any_mask_is_traced_pixel_for_pixel(tmp_path_factory, seed):
    labels = np.random.default_rng(seed).integers(0, 3, (8, 10), np.uint8)
    Image.fromarray(labels).save(path := tmp_path_factory.getbasetemp() / "mask.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raster, "TRACED_PX", 100)
        outlines = read_region(path, CANVAS), read_lesion(path, CANVAS, ["2"])
    y, x = (np.indices(labels.shape) + 0.5) * 800
    for outline, truth in zip(outlines, (labels > 0, labels == 2), strict=True):
        assert outline.is_valid
        assert np.array_equal(shapely.contains_xy(outline, x, y), truth)


def test_the_lesion_among_several_values_must_be_named(tmp_path):
    picture(MARKED + 1)(tmp_path / "mask.png")
    with pytest.raises(InputError, match=r"`1` and `2`.*lesion_classes"):
        read_lesion(tmp_path / "mask.png", CANVAS)


def test_a_mask_of_the_scanned_area_alone_is_placed_there(tmp_path):
    picture(MARKED)(tmp_path / "mask.png")
    region = read_region(tmp_path / "mask.png", Canvas((100, 9000), (9000, 30000), (8000, 6400)))
    assert region.bounds == pytest.approx((1700, 9800, 6500, 12200))


def test_what_is_no_mask_of_this_slide_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "mask.png"
    for pixels, cause in ((MARKED.T, "proportions"), (scene()[400:464, 400:480], "photograph")):
        picture(pixels)(path)
        with pytest.raises(InputError, match=cause):
            read_region(path, CANVAS)
    picture(np.random.default_rng(0).random((1280, 1600)) < 0.5)(path)
    with pytest.raises(InputError, match=r"limit.*edge"):
        read_region(path, CANVAS)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="not a complete picture"):
        read_region(path, CANVAS)
    monkeypatch.setattr(raster, "MAX_BYTES", 10**6)
    with pytest.raises(InputError, match="decodes to over the limit"):
        read_region(path, CANVAS)


def test_a_mask_restricts_the_bag_and_a_bad_one_names_no_folder(tmp_path):
    pixels = scene()
    slide, roi = write_svs(tmp_path / "a.svs", pixels), tmp_path / "mask.png"
    picture(np.broadcast_to(np.arange(len(pixels))[:, None] < 512, pixels.shape[:2])[::8, ::8])(roi)
    whole, part = (Slides(Tiling()).find_tiles(ImageSource(path=slide, roi=r)).coords for r in (None, roi))
    assert 0 < len(part) < len(whole)
    assert part.tolist() == whole[whole[:, 1] < 512].tolist()
    roi.write_text("{")
    with pytest.raises(SampleError, match=r"mask\.png cannot be used") as raised:
        Slides(Tiling()).find_tiles(ImageSource(path=slide, roi=roi))
    assert tmp_path.name not in str(raised.value)


def ndpa(*views):
    states = "".join(
        f"<ndpviewstate><title>{title}</title><coordformat>nanometers</coordformat><x>0</x><y>0</y>"
        f'<annotation type="{kind}">{content}</annotation></ndpviewstate>'
        for title, kind, content in views
    )
    return f"<annotations>{states}</annotations>"


def test_ndpa_counts_in_nanometres_from_the_centre_of_the_glass(data, tmp_path):
    slide = openslide.OpenSlide(path := data / "slides" / "test3-DAPI-2-(387).ndpi")
    x, y = (int(slide.properties[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY")
    across, down = (1000 * float(slide.properties[f"openslide.mpp-{axis}"]) for axis in "xy")
    corners = [(0, 0), (100, 0), (100, 50), (0, 50)]
    points = "".join(f"<point><x>{x + i * across}</x><y>{y + j * down}</y></point>" for i, j in corners)
    (tmp_path / "a.ndpa").write_text(
        ndpa(
            ("tumour 1", "freehand", f"<closed>1</closed><pointlist>{points}</pointlist>"),
            ("normal", "circle", f"<x>{x - 500 * across}</x><y>{y}</y><radius>{100 * across}</radius>"),
            ("", "pin", f"<x>{x}</x><y>{y}</y>"),
        )
    )
    left, top = np.divide(slide.dimensions, 2)
    assert read_lesion(tmp_path / "a.ndpa", Canvas(slide=path)).bounds == pytest.approx(
        (left, top, left + 100, top + 50)
    )
    assert read_region(tmp_path / "a.ndpa", Canvas(slide=path)).area == pytest.approx(
        5000 + math.pi * 1e4, rel=0.01
    )


def test_ndpa_is_refused_on_another_kind_of_slide(tmp_path):
    (tmp_path / "a.ndpa").write_text(ndpa())
    with pytest.raises(InputError, match="only on the NDPI"):
        read_region(tmp_path / "a.ndpa", Canvas(slide=write_svs(tmp_path / "a.svs", scene())))
