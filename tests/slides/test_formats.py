"""Each format gives back the scene that was written into it, in the right place."""

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from tests.slides import vendors
from tests.slides.expected import HALF_MICRON, PIXELS, assert_scene
from tests.slides.scenes import LOSSLESS, YCBCR_JPEG, error, read_bag, replace_tiles, scene, shrunk, write_svs

TILED = {"tile": (256, 256)}


@pytest.mark.parametrize(
    ("options", "decoder", "most_error"),
    [
        pytest.param(TILED | YCBCR_JPEG, "simplejpeg", 3.5, id="tiled-jpeg"),
        pytest.param(
            TILED | {"compression": "webp", "compressionargs": {"level": 90}}, "imagecodecs", 3.5, id="webp"
        ),
        pytest.param(TILED | {"compression": "jpeg2000"}, "imagecodecs", 0, id="jpeg2000"),
        pytest.param(TILED | {"compression": "lzw", "predictor": True}, "imagecodecs", 0, id="lzw"),
        pytest.param(TILED | {"bigtiff": True, "byteorder": ">"}, "imagecodecs", 0, id="big-endian-bigtiff"),
        pytest.param({}, "imagecodecs", 0, id="one-raw-strip"),
        pytest.param(LOSSLESS | {"rowsperstrip": 7}, "imagecodecs", 0, id="odd-strips"),
        pytest.param(LOSSLESS | {"rowsperstrip": 1280}, "imagecodecs", 0, id="one-packed-strip"),
        pytest.param(YCBCR_JPEG | {"rowsperstrip": 48}, "simplejpeg", 3.5, id="jpeg-strips"),
    ],
)
def test_tiff_without_a_pyramid(tmp_path, options, decoder, most_error):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, **HALF_MICRON, **options)
    assert_scene(tmp_path / "a.tif", decoder, most_error)


def test_tiff_with_separate_planes(tmp_path):
    planes = np.moveaxis(PIXELS, 2, 0)
    tifffile.imwrite(tmp_path / "a.tif", planes, planarconfig="separate", **HALF_MICRON, **TILED, **LOSSLESS)
    assert_scene(tmp_path / "a.tif", "imagecodecs", 0)


def test_imagej_pixel_size(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, imagej=True, resolution=(2, 2), metadata={"unit": "micron"})
    assert_scene(tmp_path / "a.tif", "imagecodecs", 0)


@pytest.mark.parametrize("compression", [33003, 33005])
def test_aperio_jpeg2000(tmp_path, compression):
    def recode(tile):
        pixels = Image.fromarray(np.frombuffer(tile, np.uint8).reshape(256, 256, 3))
        samples = np.asarray(pixels.convert("YCbCr" if compression == 33003 else "RGB"))
        return imagecodecs.jpeg2k_encode(samples, codecformat="j2k", mct=compression == 33005)

    path = replace_tiles(write_svs(tmp_path / "a.svs", PIXELS, steps=(), tile=256, coding={}), recode)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["Compression"].overwrite(compression)
    with openslide.OpenSlide(path) as slide:
        assert error(slide.read_region((0, 0), 0, (1536, 1280)).convert("RGB"), PIXELS) < 1.5
    assert_scene(path, "imagecodecs", 1.5)


@pytest.mark.parametrize(
    ("options", "decoder"),
    [
        ({}, "simplejpeg"),
        ({"planes": True, **LOSSLESS, "planarconfig": "separate"}, "imagecodecs"),
        ({"planes": True, **LOSSLESS, "photometric": "minisblack"}, "imagecodecs"),
    ],
    ids=["interleaved", "planes", "channels"],
)
def test_ome_tiff(tmp_path, options, decoder):
    label = np.full((64, 64, 3), (0, 200, 0), np.uint8)
    path = vendors.write_ome(tmp_path / "a.ome.tif", ("label image", label), ("scan", PIXELS), **options)
    assert assert_scene(path, decoder).facts["scanner"] == "ome-tiff"


def test_ome_tiff_with_two_scans_needs_a_choice(tmp_path):
    path = vendors.write_ome(tmp_path / "a.ome.tif", ("left", scene(seed=1)), ("right", PIXELS))
    with pytest.raises(SampleError, match=r"0 \(1,536 × 1,280 px\), 1 .*`series`"):
        read_bag(path)
    assert_scene(path, "simplejpeg", series="1")


def test_philips_padding_does_not_shift_levels(tmp_path):
    path = vendors.write_philips(tmp_path / "a.tiff", PIXELS)
    assert assert_scene(path, "simplejpeg").facts["scanner"] == "philips"
    _, tiles, _ = read_bag(path, Tiling(mpp=2, size=64))
    assert error(tiles[1024, 768], shrunk(PIXELS, 4)[192:256, 256:320]) < 6


def test_leica_scn_keeps_canvas_coordinates(tmp_path):
    tile_set = assert_scene(vendors.write_scn(tmp_path / "a.scn", PIXELS), "openslide", origins=[(1024, 512)])
    assert (
        tile_set.facts | {"scanner": "leica", "bounds": [1024, 512], "size": [5120, 2560]} == tile_set.facts
    )


def test_leica_scn_that_openslide_refuses_goes_through_tiffslide(tmp_path):
    origins = (1024, 512), (3072, 1024)
    path = vendors.write_scn(tmp_path / "a.scn", PIXELS, origins, objectives=(20, 21))
    with pytest.raises(openslide.OpenSlideError, match="dissimilar"):
        openslide.OpenSlide(path)
    assert_scene(path, "tiffslide", origins=origins)


@pytest.mark.parametrize("name", ["a.bif", "a.tif"])
def test_ventana_overlaps_are_removed(tmp_path, name):
    assert assert_scene(vendors.write_bif(tmp_path / name, PIXELS), "openslide").facts["scanner"] == "ventana"


def test_ventana_that_openslide_refuses_is_never_read_as_a_plain_grid(tmp_path):
    with pytest.raises(SampleError, match=r"Ventana.*LEFT.*bfconvert"):
        read_bag(vendors.write_bif(tmp_path / "a.bif", PIXELS, direction="LEFT"), mpp=0.5)


def test_mrxs(tmp_path):
    path = vendors.write_mrxs(tmp_path / "a.1.mrxs", PIXELS)
    tile_set = assert_scene(path, "openslide", origins=[(1024, 512)])
    assert (tile_set.facts["scanner"], tile_set.facts["bounds"]) == ("mirax", [1024, 512])
    assert (tile_set.overview[:100, :100] == 255).all()
    assert Slides(Tiling()).read_header(ImageSource(path=path)).max_instances == 6 * 5
    names = [file.name for file in Slides(Tiling()).files(path)]
    assert names == ["a.1.mrxs", "Data0000.dat", "Index.dat", "Slidedat.ini"]


def test_mrxs_without_its_folder_is_not_taken_for_a_jpeg(tmp_path):
    path = vendors.write_mrxs(tmp_path / "a.mrxs", PIXELS).rename(tmp_path / "b.mrxs")
    with pytest.raises(SampleError, match=r"folder `b` with its Slidedat\.ini is missing"):
        read_bag(path, mpp=0.5)


def test_dicom_by_folder_or_by_any_file(tmp_path):
    files = vendors.write_dicom(tmp_path, PIXELS)
    (tmp_path / "notes.txt").write_text("scanned twice")
    assert Slides(Tiling()).files(tmp_path) == files
    assert_scene(tmp_path, "openslide")
    assert_scene(files[1], "openslide")


def test_dicom_slides_that_share_a_folder_stay_apart(tmp_path):
    files = vendors.write_dicom(tmp_path, PIXELS, "one")
    vendors.write_dicom(tmp_path, scene(seed=1), "other")
    assert Slides(Tiling()).files(files[0]) == files
    assert_scene(files[0], "openslide")
    with pytest.raises(SampleError, match="holds 2 DICOM slides"):
        read_bag(tmp_path)


@pytest.mark.parametrize(
    ("name", "decoder", "most_error"),
    [("a.png", "pillow", 0), ("a.JPG", "simplejpeg", 3.5), ("a.bmp", "pillow", 0), ("a.webp", "pillow", 3.5)],
)
def test_plain_picture_needs_its_pixel_size(tmp_path, name, decoder, most_error):
    Image.fromarray(PIXELS).save(tmp_path / name, quality=90, compress_level=1, dpi=(50_800, 50_800))
    with pytest.raises(SampleError, match=r"no pixel size.*`mpp` column"):
        read_bag(tmp_path / name)
    assert assert_scene(tmp_path / name, decoder, most_error, mpp=0.5).facts["mpp_from"] == "sheet"


@pytest.mark.parametrize("pixels", [PIXELS[..., 0], PIXELS.astype(np.float32)], ids=["grey", "float"])
@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
def test_other_kinds_of_pixel_are_refused(tmp_path, pixels, name):
    tifffile.imwrite(tmp_path / name, pixels, photometric="rgb" if pixels.ndim == 3 else None, **TILED)
    with pytest.raises(SampleError, match="not 8-bit RGB"):
        read_bag(tmp_path / name, mpp=0.5)
