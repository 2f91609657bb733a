"""TIFFs whose tags mislead, whose pixels are not plain RGB, or which hold more or less than one pyramid."""

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.opening import open_slide
from bagflow.readers.slides.regions import RegionReader
from bagflow.readers.slides.settings import Tiling
from tests.slides import vendors
from tests.slides.expected import HALF_MICRON, PIXELS, assert_scene
from tests.slides.scenes import (
    LOSSLESS,
    YCBCR_JPEG,
    empty_tiles,
    error,
    read_bag,
    replace_tiles,
    shrunk,
    write_svs,
)

TILED = {"tile": (256, 256), **HALF_MICRON}
YCBCR = np.asarray(Image.fromarray(PIXELS).convert("YCbCr"))
PLANES = np.moveaxis(PIXELS, 2, 0)


def revision(path):
    return Slides(Tiling()).revision(ImageSource(path=path))


def retag(path, **tags):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name, value in tags.items():
            tiff.pages[0].tags[name].overwrite(value)
    return path


@pytest.mark.parametrize(
    ("samples", "software", "misread"),
    [(PIXELS, "OME Bio-Formats 7.3.1", 1), (PIXELS, "unknown", 1), (YCBCR, "a copier of Aperio's tiles", 0)],
    ids=["bio-formats", "rgb", "ycbcr"],
)
def test_jpeg2000_under_aperios_code_in_another_programs_file(tmp_path, samples, software, misread):
    def encode(tile):
        pixels = np.frombuffer(tile, np.uint8).reshape(256, 256, 3)
        return imagecodecs.jpeg2k_encode(pixels, 50, codecformat="j2k", mct=False)

    tifffile.imwrite(tmp_path / "a.tif", samples, software=software, **TILED)
    path = retag(replace_tiles(tmp_path / "a.tif", encode), Compression=33003)
    assert_scene(path, "imagecodecs", 2.5)
    assert revision(path) == misread


@pytest.mark.parametrize("samples", [PIXELS, YCBCR], ids=["rgb", "ycbcr"])
def test_planes_of_jpeg_under_a_ycbcr_tag(tmp_path, samples):
    options = {"photometric": "rgb", "planarconfig": "separate", "compression": "jpeg"}
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(samples, 2, 0), **options, **TILED)
    assert_scene(retag(tmp_path / "a.tif", PhotometricInterpretation=6), "simplejpeg", 2.5)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        pytest.param(PIXELS.astype("u2") * 257, TILED, id="16-bit"),
        pytest.param(PIXELS.astype("u2") << 4, TILED | LOSSLESS, id="12-of-16-bits"),
        pytest.param(PIXELS.astype("u2") << 6, HALF_MICRON | {"byteorder": ">"}, id="14-bits-big-endian"),
        pytest.param(
            PLANES.astype("u2") << 8, HALF_MICRON | {"planarconfig": "separate"}, id="16-bit-planes"
        ),
    ],
)
def test_deep_samples_give_their_highest_eight_bits(tmp_path, pixels, options):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **{"photometric": "rgb", **options})
    assert_scene(tmp_path / "a.tif", "imagecodecs", 0)


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr"])
def test_other_colour_models_agree_with_pillow(tmp_path, mode):
    picture = Image.fromarray(PIXELS)
    picture = picture.quantize(method=Image.Quantize.FASTOCTREE) if mode == "P" else picture.convert(mode)
    picture.save(tmp_path / "a.tif", dpi=(50_800, 50_800))
    _, tiles, _ = read_bag(tmp_path / "a.tif")
    assert len(tiles) == 12
    assert error(tiles[512, 256], picture.convert("RGB").crop((512, 256, 768, 512))) == 0


def test_one_channel_with_a_tint_is_no_colour_picture(tmp_path):
    tint = np.outer((0, 257, 0), range(256)).astype("u2")
    tifffile.imwrite(tmp_path / "a.tif", PLANES[0], colormap=tint, **TILED)
    with pytest.raises(SampleError, match="Grey and fluorescence"):
        read_bag(tmp_path / "a.tif")


@pytest.mark.parametrize("planes", [PLANES, PLANES.astype("u2") * 257], ids=["8-bit", "16-bit"])
@pytest.mark.parametrize("options", [{}, {"compression": "packbits"}, {"truncate": True}], ids=str)
def test_imagej_stack_of_channels(tmp_path, planes, options):
    metadata = {"axes": "CYX", "unit": "um", "mode": "composite"}
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, resolution=(2, 2), metadata=metadata, **options)
    assert_scene(tmp_path / "a.tif", "imagecodecs", 0)


def write_stack(path, offsets, sharp):
    with tifffile.TiffWriter(path) as tiff:
        for number, offset in enumerate(offsets):
            pixels = PIXELS if number == sharp else 255 - PIXELS
            text = "Aperio Image Library v12\n|MPP = 0.5" + ("" if offset is None else f"|OffsetZ = {offset}")
            for level in (pixels, shrunk(pixels, 4)):
                tiff.write(level, description=text, tile=(256, 256), metadata=None, **YCBCR_JPEG)
    return path


@pytest.mark.parametrize(
    ("offsets", "sharp", "flagged"),
    [
        ((-1, 0, 1), 1, False),
        ((0, -1.5, 1.5), 0, False),
        (("-0,002", "-0,001", 0, "0,001"), 2, False),
        ((0, 1, 2), 0, True),
        ((None,) * 3, 1, True),
    ],
)
def test_svs_z_stack_gives_the_plane_in_focus(tmp_path, offsets, sharp, flagged):
    path = write_stack(tmp_path / "a.svs", offsets, sharp)
    concerns = assert_scene(path, "simplejpeg").concerns
    assert any("focal planes" in concern for concern in concerns) == flagged
    assert revision(path) == (sharp > 0)


def test_other_stacks_are_flagged_or_refused_with_a_command(tmp_path):
    stack = np.stack([PIXELS, 255 - PIXELS, 255 - PIXELS])
    tifffile.imwrite(tmp_path / "a.tif", stack, **TILED)
    assert "3 images of one size" in assert_scene(tmp_path / "a.tif", "imagecodecs", 0).concerns[0]
    tifffile.imwrite(tmp_path / "it's a.ome.tif", stack, metadata={"axes": "ZYXS"})
    with pytest.raises(SampleError, match=r"""3 focal planes.*`bfconvert .* -z 1 .* 'it'"'"'s a.ome.tif' """):
        read_bag(tmp_path / "it's a.ome.tif")


@pytest.mark.parametrize(
    ("missing", "misread"), [(np.s_[:, 0], 1), (np.s_[:2], 1), (np.s_[:, 5], 0), (np.s_[2, 2], 0)]
)
def test_sparse_tiff_has_openslides_bounds(tmp_path, missing, misread):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS[:1200], **TILED, **YCBCR_JPEG)
    places = np.dstack(np.meshgrid(range(6), range(5)))[missing].reshape(-1, 2)
    path = empty_tiles(tmp_path / "a.tif", places)
    with openslide.OpenSlide(path) as reference, open_slide(ImageSource(path=path)) as slide:
        stated = [
            reference.properties.get(f"openslide.bounds-{name}") for name in ("x", "y", "width", "height")
        ]
        assert slide.bounds == (tuple(map(int, stated)) if stated[0] else None)
    assert revision(path) == misread


@pytest.mark.parametrize(("tags", "misread"), [({"ImageLength": 512}, 0), ({"ImageWidth": 512}, 1), ({}, 0)])
def test_philips_level_that_lacks_a_row_or_a_column_is_rebuilt(tmp_path, tags, misread):
    path = vendors.write_philips(tmp_path / "a.tiff", PIXELS)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        page = tiff.pages[1]
        kept = np.s_[:, :2] if "ImageWidth" in tags else np.s_[:2]
        for name in ("TileOffsets", "TileByteCounts"):
            page.tags[name].overwrite(np.reshape(page.tags[name].value, (4, 4))[kept].ravel().tolist())
        for name, value in tags.items():
            page.tags[name].overwrite(value)
    with open_slide(ImageSource(path=path)) as slide:
        assert slide.decoder == "simplejpeg"
        assert error(RegionReader(slide).read_region(0, 0, 768, 640, 2), shrunk(PIXELS, 2)) < 2
    assert revision(path) == misread


def test_files_that_were_read_rightly_keep_their_stores(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg")
    (tmp_path / "cut.svs").write_bytes(b"II*\0\xff\xff")
    write_svs(tmp_path / "a.svs", PIXELS)
    retag(write_svs(tmp_path / "j2k.svs", PIXELS, coding={"compression": "zstd"}), Compression=33003)
    vendors.write_ome(tmp_path / "a.ome.tif", ("scan", PIXELS))
    vendors.write_philips(tmp_path / "a.tiff", PIXELS)
    vendors.write_scn(tmp_path / "a.scn", PIXELS)
    vendors.write_mrxs(tmp_path / "a.mrxs", PIXELS)
    assert {revision(path) for path in (*tmp_path.iterdir(), tmp_path / "absent.svs")} == {0}


def test_unknown_compression_is_named_and_not_called_damage(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, **TILED)
    with pytest.raises(SampleError, match=r"^A TIFF of RGB.*compression 4242.*bfconvert"):
        read_bag(retag(tmp_path / "a.tif", Compression=4242))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.isyntax", b"<DataObject", "Philips iSyntax.*isyntax2raw"),
        ("a.KFB", b"\xf1\x01\xee\xee", "KFBio.*scanner's own software"),
        ("a.nd2", b"\xda\xce\xbe\x0a", "Nikon ND2.*bfconvert"),
        ("a.svs", b"PK\3\4", "zip archive.*`unzip a.svs`"),
        ("a.svs", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_formats_that_cannot_be_read_are_named(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SampleError, match=words) as refusal:
        read_bag(tmp_path / name)
    assert "damaged" not in str(refusal.value)
