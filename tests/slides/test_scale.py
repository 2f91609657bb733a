"""Tiles have one physical size and place, whatever the scanner's pixels and pyramid."""

import json

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.base import ARTEFACT, TISSUE
from bagflow.readers.slides import tiling as tiling_module
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.opening import open_slide
from bagflow.readers.slides.pyramid import level_downsample
from bagflow.readers.slides.scale import Lattice
from bagflow.readers.slides.settings import Tiling
from bagflow.readers.slides.tissue import Tissue
from tests.slides import vendors
from tests.slides.scenes import LOSSLESS, RGB_JPEG, YCBCR_JPEG, error, read_bag, scene, shrunk, write_svs


@pytest.mark.parametrize(
    ("mpp", "steps", "coding"),
    [
        (0.25, (2, 4), RGB_JPEG),
        (0.25, (4, 16), RGB_JPEG),
        (0.25, (4, 16), YCBCR_JPEG),
        (0.25, (), LOSSLESS),
        (0.2635, (4,), RGB_JPEG),
        (0.35, (3,), RGB_JPEG),
        (0.5, (4,), RGB_JPEG),
        (0.5, (4,), YCBCR_JPEG),
        (0.55, (4,), RGB_JPEG),
    ],
)
def test_one_scene_gives_the_same_fields_of_view(tmp_path, mpp, steps, coding):
    tile_set, tiles, _ = read_bag(write_svs(tmp_path / "a.svs", scene(mpp), mpp, steps, coding=coding))
    assert tile_set.extent * mpp == pytest.approx(128, abs=0.3)
    assert tile_set.facts["achieved_mpp"] == pytest.approx(tile_set.extent * mpp / 256)
    places = {place: tuple(round(value * mpp / 128) for value in place) for place in tiles}
    assert sorted(places.values()) == [(column, row) for column in (1, 2, 3, 4) for row in (1, 2, 3)]
    truth = Image.fromarray(scene(0.25))
    for (x, y), tile in tiles.items():
        assert 0.9 * 256 <= len(tile) < 2 * 256
        box = np.array([x, y, x + tile_set.extent, y + tile_set.extent]) * mpp / 0.25
        assert error(tile, truth.resize(tile.shape[:2], Image.Resampling.HAMMING, tuple(box))) < 3.5


def test_pixel_size_decides_and_not_objective_power():
    assert Lattice.of((9000, 9000), 0.265, Tiling(size=512)).extent == 966


@given(st.floats(0.1, 0.6), st.sampled_from([0.5, 1, 2, 8]), st.integers(64, 1024), st.floats(0, 0.5))
def test_lattice_is_true_to_scale_and_fills_the_slide(mpp, target, size, overlap):
    lattice = Lattice.of((90_001, 85_000), mpp, Tiling(mpp=target, size=size, overlap=overlap))
    assert lattice.extent * mpp == pytest.approx(size * target, abs=0.63 * target)
    assert lattice.stride * mpp == pytest.approx(size * target * (1 - overlap), abs=1.3 * target)
    assert 0 <= 90_001 - (lattice.columns - 1) * lattice.stride - lattice.extent < lattice.stride


@given(st.integers(5000, 200_000), st.integers(5000, 200_000), st.sampled_from([2, 3, 4, 16, 32]))
def test_rounded_level_sizes_give_the_whole_factor(width, height, factor):
    for size in ((width // factor, height // factor), (-(-width // factor), -(-height // factor))):
        assert level_downsample((width, height), size) == factor
    assert level_downsample((width, height), (width // factor, height // factor // 2)) is None


def test_near_integer_level_is_chosen_and_read_without_blur(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (128, 1024, 3), np.uint8)
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(np.zeros((515, 4099, 3), np.uint8), tile=(256, 256), **LOSSLESS)
        tiff.write(noise, tile=(256, 256), subfiletype=1, **LOSSLESS)
    with open_slide(ImageSource(path=tmp_path / "a.tif")) as slide:
        np.testing.assert_array_equal(slide.grid(4).region(704, 0, 256, 128), noise[:, 704:960])


def test_openslide_is_not_left_to_interpolate(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (257, 2049, 1), np.uint8)
    pixels = noise.repeat(3, axis=2)
    vendors.write_dicom(tmp_path, pixels, steps=(1, 2))
    with open_slide(ImageSource(path=tmp_path)) as slide:
        assert error(slide.grid(2).region(0, 0, 1024, 128), shrunk(pixels, 2)) < 3


def test_overlap(tmp_path):
    path = write_svs(tmp_path / "a.svs", scene(), coding=LOSSLESS)
    _, tiles, _ = read_bag(path, Tiling(overlap=0.5, min_tissue=0.9))
    assert set(tiles) == {(x, y) for x in range(256, 1025, 128) for y in range(256, 769, 128)}
    np.testing.assert_array_equal(tiles[384, 640], scene()[640:896, 384:640])


def write_tagged(path, x, y=None, unit="centimeter"):
    pixels = np.zeros((512, 8192, 3), np.uint8)
    tifffile.imwrite(path, pixels, tile=(512, 512), resolution=(x, y or x), resolutionunit=unit, **LOSSLESS)
    return path


@pytest.mark.parametrize(
    ("resolution", "cause"),
    [
        ((1, 1, "none"), "no pixel size"),
        ((72, 72, "inch"), "352.8 µm/px, which no slide scanner has"),
        ((1e4 / 0.027,), "0.027 µm/px, which no slide scanner has"),
        ((20_000, 40_000), "0.5 µm/px across and 0.25 down"),
        ((250,), "328 mm long"),
        ((10_000,), "far coarser than the target"),
    ],
)
def test_doubtful_pixel_size_is_refused_until_the_sheet_gives_one(tmp_path, resolution, cause):
    path, slides = write_tagged(tmp_path / "a.tif", *resolution), Slides(Tiling())
    with pytest.raises(SampleError, match=f"{cause}.*`mpp` column"):
        slides.read_header(ImageSource(path=path))
    survey = slides.read_header(ImageSource(path=path, mpp=0.25))
    assert (survey.mpp, survey.max_instances) == (0.25, 16)


def test_pixel_size_as_files_write_it(tmp_path):
    slides = Slides(Tiling())
    assert slides.read_header(
        ImageSource(path=write_tagged(tmp_path / "a.tif", (40_000_001, 1000)))
    ).mpp == pytest.approx(0.25)
    assert slides.read_header(ImageSource(path=write_svs(tmp_path / "a.svs", scene(), "0,4990"))).mpp == 0.499
    with pytest.raises(SampleError, match="sheet gives a pixel size of 500"):
        slides.read_header(ImageSource(path=tmp_path / "a.svs", mpp=500))


@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 30), st.integers(1, 30))
def test_share_of_a_tile_equals_a_count_at_full_resolution(seed, downsample, extent, stride):
    marked = np.random.default_rng(seed).random((31, 40)) < 0.5
    full = marked.repeat(downsample, 0).repeat(downsample, 1)
    counted = np.lib.stride_tricks.sliding_window_view(full, (extent, extent))[::stride, ::stride].mean(
        (2, 3)
    )
    lattice = Lattice(extent, stride, *counted.shape[::-1], 1)
    np.testing.assert_allclose(tiling_module.shares(marked, downsample, lattice), counted, atol=1e-8)


def test_a_corner_of_ink_drops_the_tile(tmp_path, monkeypatch):
    mask = np.full((320, 384), TISSUE, np.uint8)
    mask[64:80, 128:144] = ARTEFACT
    monkeypatch.setattr(tiling_module, "find_tissue", lambda overview, mpp: Tissue(mask))
    _, tiles, _ = read_bag(write_svs(tmp_path / "a.svs", scene()))
    assert {(x, y) for x in range(0, 1536, 256) for y in range(0, 1280, 256)} - set(tiles) == {(512, 256)}


def write_region(path, *boxes):
    rings = [[[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]] for x0, y0, x1, y1 in boxes]
    path.write_text(json.dumps({"type": "Feature", "geometry": {"type": "Polygon", "coordinates": rings}}))
    return path


def test_region_keeps_tiles_that_are_half_inside_and_counts_from_the_bounds(tmp_path):
    roi = write_region(tmp_path / "roi.geojson", (250, 250, 1100, 700), (520, 260, 760, 500))
    tile_set, tiles, _ = read_bag(vendors.write_mrxs(tmp_path / "a.mrxs", scene()), roi=roi)
    expected = [(256, 256), (768, 256), (256, 512), (512, 512), (768, 512)]
    assert set(tiles) == {(x + 1024, y + 512) for x, y in expected}
    area = (tile_set.mask == TISSUE).sum() * tile_set.downsample**2
    assert area == pytest.approx(844 * 444 - 240 * 240, rel=0.05)


def test_useless_region_excludes_the_slide(tmp_path):
    path = write_svs(tmp_path / "a.svs", scene())
    with pytest.raises(SampleError, match="half inside its `roi`"):
        read_bag(path, roi=write_region(tmp_path / "roi.geojson", (5000, 5000, 6000, 6000)))
    with pytest.raises(SampleError, match=r"`roi` absent\.xml cannot be used"):
        read_bag(path, roi=tmp_path / "absent.xml")


def test_limits(tmp_path, monkeypatch):
    path = write_svs(tmp_path / "a.svs", scene())
    with pytest.raises(SampleError, match="smaller than one tile of 2,048 px"):
        read_bag(path, Tiling(size=2048))
    with pytest.raises(SampleError, match="past the limit of 20,000,000"):
        Lattice.of((100_000, 100_000), 0.5, Tiling(size=16))
    monkeypatch.setattr(tiling_module, "MAX_TILES_IN_A_BAG", 11)
    with pytest.raises(SampleError, match="12 tiles, past the limit of 11"):
        read_bag(path)
    tifffile.imwrite(tmp_path / "long.tif", shape=(1, 1_000_001, 3), dtype="uint8", photometric="rgb")
    with pytest.raises(SampleError, match="past the limit of 1,000,000"):
        read_bag(tmp_path / "long.tif")
