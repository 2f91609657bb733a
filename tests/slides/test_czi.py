"""Zeiss CZI, against the scene, OpenSlide and fastslide."""

import struct

import fastslide
import numpy as np
import openslide
import pytest

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.slides.opening import open_slide
from bagflow.readers.slides.regions import RegionReader
from tests.slides.containers import czi_fields, write_czi
from tests.slides.expected import PIXELS, assert_scene
from tests.slides.scenes import error, read_bag, shrunk


def whole(path, downsample=1):
    with open_slide(ImageSource(path=path)) as slide:
        size = (side // downsample for side in slide.size)
        return RegionReader(slide).read_region(0, 0, *size, downsample)


@pytest.mark.parametrize(
    ("pixels", "compression"),
    [(PIXELS, 0), (PIXELS, 5), (PIXELS, 6), (PIXELS.astype("u2") << 6, 6)],
    ids=["raw", "zstd0", "zstd1", "14-bit-zstd1"],
)
def test_lossless_subblocks(tmp_path, pixels, compression):
    fields = czi_fields(pixels, at=(-70_001, 333), steps=(), Z=0, T=0)
    assert_scene(write_czi(tmp_path / "a.czi", fields, compression), "imagecodecs", 0)


def test_twelve_bits_are_not_left_to_openslide(tmp_path):
    assert_scene(
        write_czi(tmp_path / "a.czi", czi_fields(PIXELS.astype("u2") << 4, steps=())), "imagecodecs", 0
    )


def test_jpeg_xr_agrees_with_fastslide(tmp_path):
    path = write_czi(tmp_path / "a.czi", czi_fields(PIXELS, side=2000, steps=()), compression=4)
    assert_scene(path, "imagecodecs")
    with fastslide.FastSlide.from_file_path(path) as reference:
        assert error(whole(path), reference.read_region((0, 0), 0, (1536, 1280)).numpy()) == 0


def test_scenes_are_placed_as_by_openslide(tmp_path):
    def fields(**dimensions):
        found = czi_fields(PIXELS, (-500, 900), steps=(), **dimensions)
        return found + czi_fields(PIXELS[:600], (1200, 100), steps=(), S=1, **dimensions)

    with openslide.OpenSlide(write_czi(tmp_path / "plain.czi", fields())) as reference:
        expected = np.array(reference.read_region((0, 0), 0, reference.dimensions))
    expected[expected[..., 3] == 0] = 255
    assert np.array_equal(whole(write_czi(tmp_path / "a.czi", fields(Z=0))), expected[..., :3])


def test_the_highest_index_lies_on_top_as_in_zeisss_library(tmp_path):
    fields = [
        czi_fields(np.full((8, 8, 3), m, np.uint8), (2 * m, 0), steps=(), Z=0)[0] | {"M": m}
        for m in (1, 2, 0)
    ]
    assert whole(write_czi(tmp_path / "a.czi", fields))[0, :, 0].tolist() == [0, 0, 1, 1] + [2] * 8


@pytest.mark.parametrize("steps", [(2, 4), (3, 9)])
def test_padding_of_one_scenes_pyramid_hides_nothing_of_the_next(tmp_path, steps):
    fields = czi_fields(PIXELS, (1548, 0), steps=steps, S=1, Z=0) + czi_fields(PIXELS, steps=steps, Z=0)
    path = write_czi(tmp_path / "a.czi", fields)
    with open_slide(ImageSource(path=path)) as slide:
        assert [level.stored.downsample for level in slide.levels] == [1, *steps]
        coarse = slide.levels[-1].stored
        found = coarse.region(0, 0, coarse.width, coarse.height)
    assert error(found, shrunk(whole(path), steps[-1])) < 1


def test_corrupt_subblock_drops_the_tiles_near_it(tmp_path):
    path = write_czi(tmp_path / "a.czi", czi_fields(PIXELS, Z=0), compression=5)
    path.write_bytes(path.read_bytes().replace(b"\x28\xb5\x2f\xfd", bytes(4), 1))
    tile_set, tiles, _ = read_bag(path)
    assert (len(tile_set.coords), set(tiles)) == (12, {(1024, 256), (1024, 512), (1024, 768)})


@pytest.mark.parametrize(
    ("others", "compression", "words"),
    [
        ([{"Z": 1}, {"Z": 2}], 0, "3 focal planes.*bfconvert .* -z 1"),
        ([{"C": 1}], 0, "dimension C.*from ZEN"),
        ([{"pixels": PIXELS[:64, :64, 0]}], 0, "Grey and fluorescence"),
        ([], 2, "compression, number 2.*bfconvert"),
    ],
)
def test_other_kinds_are_named(tmp_path, others, compression, words):
    (field,) = czi_fields(PIXELS[:64, :64], steps=(), Z=0)
    with pytest.raises(SampleError, match=words) as refusal:
        read_bag(write_czi(tmp_path / "a.czi", [field, *(field | other for other in others)], compression))
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize(
    ("segment", "words"),
    [(b"ZISRAWDIRECTORY", "subblocks, past the limit"), (b"ZISRAWMETADATA", "limit of 64 MB")],
)
def test_limits(tmp_path, segment, words):
    path = write_czi(tmp_path / "a.czi", czi_fields(PIXELS[:64, :64], steps=(), Z=0))
    content = bytearray(path.read_bytes())
    struct.pack_into("<i", content, content.index(segment) + 32, 100_000_000)
    path.write_bytes(content)
    with pytest.raises(SampleError, match=words):
        read_bag(path)
