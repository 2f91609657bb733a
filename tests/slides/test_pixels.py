"""Colour, transparency and damage: the right pixels, a dropped tile or a clear reason."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import simplejpeg
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.slides import decoders, limits, pictures, tiff
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from tests.slides import containers, scenes, vendors
from tests.slides.scenes import LOSSLESS, YCBCR_JPEG, cut, error, read_bag, replace_tiles, scene, write_svs

PIXELS = scene()
JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
UNDER_STORED_TILE_2_2 = {(256, 256), (512, 256), (256, 512), (512, 512)}


def worst_error(tiles):
    return max(error(tile, PIXELS[y : y + 256, x : x + 256]) for (x, y), tile in tiles.items())


@pytest.mark.parametrize("marker", [b"", JFIF], ids=["bare", "jfif"])
def test_tiff_tag_decides_colour_and_not_the_jpeg_stream(tmp_path, marker):
    def undeclare(tile):
        tile = tile[:2] + marker + tile[tile.index(b"\xff\xdb") :]
        tile = tile.replace(b"\x03R\x11\x00G\x11\x00B\x11\x00", b"\x03\x00\x11\x00\x01\x11\x00\x02\x11\x00")
        tile = tile.replace(b"\x03R\x00G\x00B\x00", b"\x03\x00\x00\x01\x00\x02\x00")
        guessed.append(simplejpeg.decode_jpeg(tile))
        return tile

    guessed = []
    _, tiles, decoder = read_bag(replace_tiles(write_svs(tmp_path / "a.svs", PIXELS), undeclare))
    assert error(guessed[0], scenes.GLASS) > 40
    assert decoder == "simplejpeg"
    assert worst_error(tiles) < 2


def test_restart_interval_among_the_shared_tables_is_not_applied():
    tile = simplejpeg.encode_jpeg(PIXELS[256:512, 256:512].copy())
    decode = decoders.jpeg_decoder(b"\xff\xd8\xff\xdd\x00\x04\x00\x01\xff\xd9", False, 256, 256, 1)
    np.testing.assert_array_equal(decode(tile, 0), simplejpeg.decode_jpeg(tile))


def test_subsampled_tiles_under_an_rgb_tag_are_read_as_ycbcr(tmp_path):
    path = write_svs(tmp_path / "a.svs", PIXELS, steps=(), coding=YCBCR_JPEG)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["PhotometricInterpretation"].overwrite(2)
    tile_set, tiles, _ = read_bag(path)
    assert worst_error(tiles) < 3.5
    assert "YCbCr under an RGB tag" in tile_set.concerns[0]


def test_wrong_colour_tag_is_caught_by_the_colour_of_glass(tmp_path):
    vendors.write_dicom(tmp_path / "dicom", PIXELS, photometric="RGB")
    path = write_svs(tmp_path / "a.svs", PIXELS, steps=())
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["PhotometricInterpretation"].overwrite(6)
    for slide in (tmp_path / "dicom", path):
        with pytest.raises(SampleError, match="wrong colour space"):
            read_bag(slide)


def test_openslide_takes_over_when_the_fast_reader_disagrees(tmp_path, monkeypatch):
    honest = decoders.jpeg_decoder
    monkeypatch.setattr(decoders, "jpeg_decoder", lambda tables, rgb, *size: honest(tables, not rgb, *size))
    _, tiles, decoder = read_bag(write_svs(tmp_path / "a.svs", PIXELS))
    assert decoder == "openslide"
    assert worst_error(tiles) < 2


@pytest.fixture(params=["simplejpeg", "openslide"])
def reader(request, monkeypatch):
    if request.param == "openslide":
        monkeypatch.setattr(tiff, "plain_slide", lambda *_: None)
    return request.param


def test_icc_profile_is_recorded_and_never_applied(tmp_path, reader):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    plain, plain_tiles, _ = read_bag(write_svs(tmp_path / "a.svs", PIXELS))
    tagged, tagged_tiles, _ = read_bag(write_svs(tmp_path / "b.svs", PIXELS, iccprofile=swapped))
    assert (plain.facts["icc_profile"], tagged.facts["icc_profile"]) == (False, True)
    np.testing.assert_equal(tagged_tiles, plain_tiles)


def test_unscanned_tile_is_white_glass(tmp_path, reader):
    path = scenes.empty_tiles(write_svs(tmp_path / "a.svs", PIXELS), [(0, 0), (2, 2)])
    tile_set, tiles, decoder = read_bag(path)
    assert decoder == reader
    assert (tiles[256, 256][224:, 224:] == 255).all()
    assert error(tiles[256, 256][:224], PIXELS[256:480, 256:512]) < 2
    assert (tile_set.overview[122:178, 122:178] == 255).all()
    assert (0, 0) not in tiles


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_transparent_pixels_are_white(tmp_path, name):
    pixels = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
    pixels[:, :300] = 0
    Image.fromarray(pixels).save(tmp_path / name, compress_level=1)
    _, tiles, _ = read_bag(tmp_path / name, mpp=0.5)
    assert (tiles[256, 256][:, :44] == 255).all()
    np.testing.assert_array_equal(tiles[256, 256][:, 44:], PIXELS[256:512, 300:512])


@pytest.mark.parametrize("damage", [scenes.empty_tiles, scenes.corrupt_tiles])
def test_gap_in_a_reduced_level_is_rebuilt_from_the_finer_one(tmp_path, reader, damage):
    path = damage(write_svs(tmp_path / "a.svs", PIXELS), [(0, 0)], page=2)
    tile_set, tiles, _ = read_bag(path, Tiling(mpp=2, size=64))
    assert len(tiles) == 12
    assert error(tile_set.overview, scenes.shrunk(PIXELS, 4)) < 3


def test_coarser_tiles_over_a_missing_one_are_distrusted(tmp_path):
    path = scenes.empty_tiles(write_svs(tmp_path / "a.svs", PIXELS, steps=(2, 4)), [(1, 1)], page=2)
    with tifffile.TiffFile(path) as file:
        file.filehandle.seek(file.pages[0].dataoffsets[0])
        glass = file.filehandle.read(file.pages[0].databytecounts[0])
    tile_set, tiles, _ = read_bag(replace_tiles(path, lambda _: glass, [(0, 0)], page=3))
    assert len(tiles) == 12
    assert error(tile_set.overview, scenes.shrunk(PIXELS, 4)) < 2


@pytest.mark.parametrize("steps", [(4,), ()], ids=["pyramid", "flat"])
def test_corrupt_tile_drops_only_the_instances_on_it(tmp_path, reader, steps):
    slides = Slides(Tiling())
    scan = ImageSource(path=scenes.corrupt_tiles(write_svs(tmp_path / "a.svs", PIXELS, steps=steps)))
    tile_set = slides.find_tiles(scan)
    with slides.open(scan, tile_set) as source, ThreadPoolExecutor(4) as threads:
        reads = [read for _ in range(4) for read in source.reads()]
        blocks = list(threads.map(lambda read: read(), reads))
    assert source.decoder == reader
    for tiles in (cut([block]) for block in blocks):
        assert set(map(tuple, tile_set.coords.tolist())) - set(tiles) == UNDER_STORED_TILE_2_2
        assert len(tiles) == 8
        assert worst_error(tiles) < 2


def test_much_corruption_excludes_the_slide(tmp_path):
    places = [(x, y) for x in range(7) for y in range(3)]
    with pytest.raises(SampleError, match="56% of its image is corrupt"):
        read_bag(scenes.corrupt_tiles(write_svs(tmp_path / "a.svs", PIXELS, steps=()), places))


def test_faulty_cohort(tmp_path):
    paths = scenes.write_faulty_cohort(tmp_path)
    for name, cause in {"truncated": "truncated", "empty": "is empty", "blank": "[Nn]o tissue"}.items():
        with pytest.raises(SampleError, match=cause):
            read_bag(paths[name])
    tile_set, tiles, _ = read_bag(paths["corrupt"])
    assert (len(tile_set.coords), len(tiles)) == (80, 76)
    assert 1 - len(tiles) / len(tile_set.coords) < Tiling().max_corrupt


@pytest.fixture(scope="module")
def whole_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    Image.fromarray(PIXELS).save(folder / "a.png", compress_level=1)
    Image.fromarray(PIXELS).save(folder / "a.jpg")
    tifffile.imwrite(folder / "a.tif", PIXELS, **LOSSLESS)
    write_svs(folder / "a.svs", PIXELS)
    vendors.write_bif(folder / "a.bif", PIXELS)
    vendors.write_ome(folder / "a.ome.tif", ("scan", PIXELS))
    vendors.write_dicom(folder, PIXELS, steps=(1,))
    containers.write_czi(folder / "a.czi", containers.czi_fields(PIXELS, Z=0), compression=5)
    return sorted(folder.iterdir())


@given(share=st.floats(0, 0.8))
def test_truncated_file_never_gives_a_bag(whole_files, tmp_path_factory, share):
    for whole in whole_files:
        path = tmp_path_factory.mktemp("cut") / whole.name
        path.write_bytes(whole.read_bytes())
        with pytest.raises(SampleError, match=r"empty|damaged|truncated|corrupt"):
            read_bag(scenes.truncate(path, share), mpp=0.5)


def test_missing_and_foreign_files(tmp_path):
    (tmp_path / "b.dat").write_text("not a slide")
    for name, cause in {"a.svs": "does not exist", "b.dat": "no slide format", ".": "no DICOM slide"}.items():
        with pytest.raises(SampleError, match=cause):
            Slides(Tiling()).read_header(ImageSource(path=tmp_path / name))


def test_piece_too_large_to_decode_is_refused_from_its_header(tmp_path, monkeypatch):
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg")
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, rowsperstrip=1280, **LOSSLESS)
    for module, name in ((pictures, "a.jpg"), (limits, "a.tif")):
        monkeypatch.setattr(module, "MAX_PIXELS_AT_ONCE", 1_000_000)
        with pytest.raises(SampleError, match=r"1,536 × 1,280 px.*too large"):
            Slides(Tiling()).read_header(ImageSource(path=tmp_path / name, mpp=0.5))


@pytest.mark.parametrize("failure", [OSError(errno.EIO, "Input/output error"), MemoryError()])
def test_broken_machine_excludes_nothing(tmp_path, monkeypatch, failure):
    def fail(*_):
        raise failure

    slides, scan = Slides(Tiling()), ImageSource(path=write_svs(tmp_path / "a.svs", PIXELS))
    with slides.open(scan, slides.find_tiles(scan)) as source:
        monkeypatch.setattr(os, "pread", fail)
        with pytest.raises(type(failure)):
            next(source.reads())()
    with pytest.raises(type(failure)):
        slides.find_tiles(scan)


def test_tissue_that_only_a_reduced_level_shows_gives_no_tile(tmp_path):
    path = scenes.empty_tiles(vendors.write_philips(tmp_path / "a.tiff", PIXELS), [(2, 2)])
    _, tiles, decoder = read_bag(path)
    assert (decoder, len(tiles), (512, 512) in tiles) == ("simplejpeg", 11, False)
