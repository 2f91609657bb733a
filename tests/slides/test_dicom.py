"""DICOM slides that OpenSlide refuses."""

import imagecodecs
import numpy as np
import pydicom
import pytest
import simplejpeg
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from bagflow.errors import SampleError
from tests.slides.containers import add_dicom_label, recode_dicom
from tests.slides.expected import PIXELS, assert_scene
from tests.slides.scenes import read_bag, truncate
from tests.slides.vendors import write_dicom

DEEP = {"BitsAllocated": 16, "BitsStored": 12, "HighBit": 11}


def ycbcr(tile):
    return np.asarray(Image.fromarray(tile).convert("YCbCr"))


def run_lengths(tile):
    """A header of three segments, and each plane in PackBits."""
    planes = [imagecodecs.packbits_encode(tile[..., i].copy(), axis=-1) for i in range(3)]
    planes = [plane + b"\x80" * (len(plane) % 2) for plane in planes]
    starts = np.cumsum([64, len(planes[0]), len(planes[1])])
    return np.array([3, *starts, *[0] * 12], "<u4").tobytes() + b"".join(planes)


CODINGS = {
    "jpeg-ls": (uid.JPEGLSLossless, "RGB", imagecodecs.jpegls_encode, 0, {}),
    "jpeg-ls-ycbcr": (uid.JPEGLSLossless, "YBR_FULL", lambda t: imagecodecs.jpegls_encode(ycbcr(t)), 1.5, {}),
    "lossless-jpeg": (
        uid.JPEGLosslessSV1,
        "RGB",
        lambda t: imagecodecs.jpeg8_encode(t, lossless=True),
        0,
        {},
    ),
    "jpeg-2000-ycbcr": (
        uid.JPEG2000,
        "YBR_FULL",
        lambda tile: imagecodecs.jpeg2k_encode(ycbcr(tile), 50, codecformat="j2k", mct=False),
        2.5,
        {},
    ),
    "rle": (uid.RLELossless, "RGB", run_lengths, 0, {}),
    "raw-ycbcr": (uid.ImplicitVRLittleEndian, "YBR_FULL", lambda tile: ycbcr(tile).tobytes(), 1.5, {}),
    "raw-12-bit-planes": (
        uid.ExplicitVRLittleEndian,
        "RGB",
        lambda tile: (np.moveaxis(tile, 2, 0).astype("<u2") << 4).tobytes(),
        0,
        {"PlanarConfiguration": 1, **DEEP},
    ),
}


@pytest.fixture
def level(tmp_path):
    return write_dicom(tmp_path, PIXELS, steps=(1,), photometric="YBR_FULL")[0]


@pytest.mark.parametrize("coding", CODINGS)
def test_transfer_syntaxes(tmp_path, coding):
    syntax, photometric, encode, most_error, elements = CODINGS[coding]
    finest, _ = write_dicom(tmp_path, PIXELS)
    assert_scene(
        recode_dicom(finest, PIXELS, syntax, photometric, encode, **elements), "imagecodecs", most_error
    )


@pytest.mark.parametrize("index", ["basic", "extended", "none"])
def test_ybr_full_jpeg_with_any_table_of_offsets(level, index):
    def encode(tile):
        return simplejpeg.encode_jpeg(tile, 90)

    assert_scene(recode_dicom(level, PIXELS, uid.JPEGBaseline8Bit, "YBR_FULL", encode, index), "simplejpeg")
    with pytest.raises(SampleError, match="is truncated"):
        read_bag(truncate(level, 0.995))


def test_a_reduced_level_that_openslide_can_read_is_not_taken_for_the_slide(tmp_path):
    finest, reduced = write_dicom(tmp_path, PIXELS)
    recode_dicom(finest, PIXELS, *CODINGS["jpeg-ls"][:3])
    assert_scene(reduced, "imagecodecs", 0)


def frames_of(data):
    return list(generate_frames(data.PixelData, number_of_frames=data.NumberOfFrames))


def test_sparse_frames_in_any_order(level):
    data = pydicom.dcmread(level)
    frames, kept = frames_of(data), range(29, 0, -1)
    data.DimensionOrganizationType, data.NumberOfFrames = "TILED_SPARSE", len(kept)
    data.PixelData = encapsulate([frames[number] for number in kept])
    data.PerFrameFunctionalGroupsSequence = [pydicom.Dataset() for _ in kept]
    for group, number in zip(data.PerFrameFunctionalGroupsSequence, kept, strict=True):
        group.PlanePositionSlideSequence = [position := pydicom.Dataset()]
        position.ColumnPositionInTotalImagePixelMatrix = 1 + number % 6 * 256
        position.RowPositionInTotalImagePixelMatrix = 1 + number // 6 * 256
    data.save_as(level)
    assert (assert_scene(level, "simplejpeg").overview[:60, :60] == 255).all()


def test_level_in_several_files_needs_them_all(level):
    data = pydicom.dcmread(level)
    frames = frames_of(data)
    data.ConcatenationUID, data.NumberOfFrames = data.SOPInstanceUID, 15
    for first, file in ((0, level), (15, level.with_name("another.dcm"))):
        data.SOPInstanceUID, data.ConcatenationFrameOffsetNumber = f"1.2.{first}", first
        data.PixelData = encapsulate(frames[first : first + 15])
        data.save_as(file)
    assert_scene(level.parent, "simplejpeg")
    file.unlink()
    with pytest.raises(SampleError, match="files or frames are missing"):
        read_bag(level)


@pytest.mark.parametrize(
    ("elements", "words"),
    [
        ({"TotalPixelMatrixFocalPlanes": 5}, "5 focal planes.*bfconvert .* -z 2"),
        ({"SamplesPerPixel": 1}, "Grey and fluorescence"),
        ({"Rows": 60_000, "Columns": 60_000}, "too large to read"),
        ({"TotalPixelMatrixRows": 2**31, "TotalPixelMatrixColumns": 2**31}, "past the limit"),
    ],
)
def test_other_kinds_are_named(level, elements, words):
    data = pydicom.dcmread(level)
    data.update(elements)
    data.save_as(level)
    with pytest.raises(SampleError, match=words):
        read_bag(level)


def test_a_label_alone_is_no_slide(level):
    label = add_dicom_label(level, PIXELS)
    level.unlink()
    with pytest.raises(SampleError, match="label or overview"):
        read_bag(label)
