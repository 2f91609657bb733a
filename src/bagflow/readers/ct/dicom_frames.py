"""The frames of a DICOM file, classic or enhanced: where each lies, and its Hounsfield units."""

from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import pixel_array

from bagflow.errors import SampleError
from bagflow.readers.ct.volume import AIR_HU, Plane, check_size, decoding
from bagflow.readers.errors import damaged
from bagflow.readers.folders import Member

# pydicom's complaints about invalid values quote them, which would put identifiers in the logs.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
CODECS: dict[uid.UID, Any] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), imagecodecs.jpeg2k_decode),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), imagecodecs.jpeg2k_decode),
}


@dataclass(frozen=True)
class Frame:
    file: Member
    index: int
    position_mm: tuple[float, ...]
    directions: tuple[float, ...]
    """Along a row, then down a column."""
    pixel_mm: tuple[float, float]
    """x, then y."""
    size: tuple[int, int]
    thickness_mm: float
    slope: float
    intercept: float
    series_uid: str = field(repr=False)
    series_number: str
    description: str = field(repr=False)
    acquisition: str
    scanner: str
    instance_number: int
    is_derived: bool

    def hounsfield(self, dataset: Dataset) -> Plane:
        with decoding(self.file):
            plugin = "imagecodecs" if dataset.file_meta.TransferSyntaxUID in CODECS else ""
            stored = pixel_array(dataset, index=self.index, decoding_plugin=plugin)
            values: Plane = stored.astype(np.float32) * np.float32(self.slope) + np.float32(self.intercept)
            limits = [dataset.get(tag) for tag in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
            # Cast, because a signed padding value is often written with the unsigned type.
            padding = np.array([limit for limit in limits if isinstance(limit, int)]).astype(stored.dtype)
        if padding.size:
            values[(stored >= padding.min()) & (stored <= padding.max())] = AIR_HU
        return values


def read_dataset(file: Member, *, pixels: bool) -> Dataset:
    # Pixels are read to the file's end, where an archive checks its checksum.
    with decoding(file), BytesIO(file.read()) if pixels else file.open() as stream:
        dataset = pydicom.dcmread(stream, stop_before_pixels=not pixels, force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit, _ = dataset.original_encoding
            syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        return dataset


def frames_of(file: Member) -> list[Frame] | str:
    """Return the file's CT slices or, if it has none, what it is instead."""
    header = read_dataset(file, pixels=False)
    with decoding(file):
        storage = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
        # pydicom reads a header that was cut short without complaint.
        if not len(header) or (storage in CT_CLASSES and "PixelRepresentation" not in header):
            raise damaged(file)
        modality = header.get("Modality") or ("CT" if storage in CT_CLASSES else None)
        if modality != "CT":
            return str(modality or "non-image")[:16]
        if "LOCALIZER" in (header.get("ImageType") or ()):
            return "scout"
        if header.get("SamplesPerPixel") != 1:
            return "screenshot or report"
        size = header.Columns, header.Rows
        n_frames = int(header.get("NumberOfFrames") or 1)
        check_size((*size, n_frames))
        shared = header.get("SharedFunctionalGroupsSequence") or []
        per_frame = header.get("PerFrameFunctionalGroupsSequence") or [Dataset()]
        frames = [_frame(file, index, header, [groups, *shared]) for index, groups in enumerate(per_frame)]
        if len(frames) == n_frames and all(frames):
            return [frame for frame in frames if frame]
        if storage in CT_CLASSES and "SCREEN SAVE" not in (header.get("ImageType") or ()):
            raise SampleError(
                f"{file.name} does not give each slice's position, orientation and pixel spacing. "
                "Export it again with those tags kept."
            )
        return "screenshot or report"


def _frame(file: Member, index: int, header: Dataset, groups: list[Dataset]) -> Frame | None:
    def find(sequence: str, tag: str, default: Any = None) -> Any:
        places = [*(entry for group in groups for entry in group.get(sequence) or ()), header]
        return next((value for place in places if (value := place.get(tag)) is not None), default)

    position = find("PlanePositionSequence", "ImagePositionPatient")
    directions = find("PlaneOrientationSequence", "ImageOrientationPatient")
    spacing = find("PixelMeasuresSequence", "PixelSpacing")
    if not (position and directions and spacing):
        return None
    if len(position) != 3 or len(directions) != 6 or not np.isfinite([*position, *directions]).all():
        raise damaged(file)
    return Frame(
        file=file,
        index=index,
        position_mm=tuple(map(float, position)),
        directions=tuple(map(float, directions)),
        pixel_mm=(float(spacing[1]), float(spacing[0])),  # DICOM gives the distance between rows first
        size=(header.Columns, header.Rows),
        thickness_mm=float(find("PixelMeasuresSequence", "SliceThickness") or 1),
        slope=float(find("PixelValueTransformationSequence", "RescaleSlope", 1)),
        intercept=float(find("PixelValueTransformationSequence", "RescaleIntercept", 0)),
        series_uid=str(header.get("SeriesInstanceUID") or ""),
        series_number=str(int(header.get("SeriesNumber") or 0)),
        description=str(header.get("SeriesDescription") or ""),
        acquisition=str(header.get("AcquisitionNumber")),
        scanner=f"{header.get('Manufacturer') or ''} {header.get('ManufacturerModelName') or ''}".strip(),
        instance_number=_whole_number(header, "InstanceNumber"),
        is_derived="DERIVED" in (header.get("ImageType") or ()),
    )


def _whole_number(header: Dataset, tag: str) -> int:
    try:
        return int(header.get(tag) or 0)
    except (TypeError, ValueError):
        return 0


# A pydicom decoding plugin. pydicom's own for lossless JPEG, the usual CT compression, need further packages.
def is_available(syntax: str) -> bool:
    return syntax in CODECS


def decode_frame(encoded: bytes, runner: Any) -> bytearray:
    pixels = CODECS[runner.transfer_syntax](encoded)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return bytearray(pixels)


for _syntax in CODECS:
    get_decoder(_syntax).add_plugin("imagecodecs", (__name__, "decode_frame"))
