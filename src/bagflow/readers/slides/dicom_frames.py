"""The frames of one file of a DICOM slide: where their bytes are, and how they are decoded."""

import os
import struct
from collections.abc import Callable
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate, generate_fragments, parse_basic_offsets, parse_fragments
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import as_pixel_options

from bagflow.readers.base import Pixels
from bagflow.readers.slides import decoders
from bagflow.readers.slides.colours import Samples, to_rgb
from bagflow.readers.slides.errors import UnsupportedError, truncated

_PIXEL_DATA = b"\xe0\x7f\x10\x00"
_ITEM_HEADER_BYTES = 8
_JPEG_XL = tuple(f"1.2.840.10008.1.2.4.{number}" for number in (110, 111, 112))
_RAW = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)


class Frames:
    """One file, which holds a level, a part of a level, or a photograph."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.header: Any = pydicom.dcmread(file, stop_before_pixels=True)
        self._pixel_data = file.tell()
        self._syntax = self.header.file_meta.TransferSyntaxUID
        self._spans: list[tuple[int, int]] = []

    def __len__(self) -> int:
        return int(self.header.get("NumberOfFrames") or 1)

    @property
    def is_jpeg(self) -> bool:
        return self._syntax in _JPEG and self.header.BitsAllocated == 8

    def locate(self) -> None:
        """Find each frame's bytes. Raise if the file ends before them."""
        file, n_bytes = self._file, os.fstat(self._file.fileno()).st_size
        if not (
            self._syntax in _RAW
            or (self._syntax.is_transfer_syntax and self._syntax.is_encapsulated)
            or self._syntax in _JPEG_XL
        ):
            raise self._unknown_syntax()
        file.seek(self._pixel_data)
        if not file.read(8 if self._syntax == uid.ImplicitVRLittleEndian else 12).startswith(_PIXEL_DATA):
            raise truncated(n_bytes)
        if self._syntax in _RAW:
            length = self.header.Rows * self.header.Columns * 3 * self.header.BitsAllocated // 8
            starts = list(range(file.tell(), min(file.tell() + len(self) * length, n_bytes), length))
            end = file.tell() + len(self) * length
        else:
            starts, end = self._encapsulated(n_bytes)
        if end > n_bytes:
            raise truncated(n_bytes)
        if len(starts) != len(self):
            raise UnsupportedError("This DICOM slide's frames are split into pieces, and have no index.")
        self._spans = list(zip(starts, [*starts[1:], end], strict=True))

    def reader(self, reduction: int) -> Callable[[int], Pixels]:
        """Make a function from a frame's number to its RGB pixels, at 1/`reduction` of its size."""
        header = self.header
        # Subsampled JPEG can only be YCbCr, whatever the header says.
        if self.is_jpeg:
            rgb = header.PhotometricInterpretation == "RGB" and not decoders.is_subsampled_jpeg(
                self._bytes(0), None
            )
            jpeg = decoders.jpeg_decoder(
                None, rgb, header.Columns // reduction, header.Rows // reduction, reduction
            )
            return lambda number: jpeg(self._bytes(number), number)
        decode, ycbcr = self._decoder(), header.PhotometricInterpretation in ("YBR_FULL", "YBR_FULL_422")
        jpeg2000 = self._syntax in uid.JPEG2000TransferSyntaxes

        def read(number: int) -> Pixels:
            frame = self._bytes(number)
            unconverted = ycbcr and (not jpeg2000 or decoders.is_unconverted_jpeg2000(frame))
            return to_rgb(decode(frame), header.BitsStored, "YCbCr" if unconverted else "RGB")

        return read

    def _encapsulated(self, n_bytes: int) -> tuple[list[int], int]:
        """Return where each frame's first item starts, and where the last one's items end."""
        file = self._file
        offsets = parse_basic_offsets(file)
        if extended := self.header.get("ExtendedOffsetTable"):
            offsets = np.frombuffer(extended, "<u8").tolist()
        starts = [file.tell() + offset for offset in offsets] if len(offsets) == len(self) else []
        file.seek(starts[-1] if starts else file.tell())
        _, items = parse_fragments(file)
        if not items:
            raise truncated(n_bytes)
        file.seek(items[-1] + 4)
        end = items[-1] + _ITEM_HEADER_BYTES + struct.unpack("<I", file.read(4))[0]
        if end + _ITEM_HEADER_BYTES > n_bytes:  # a delimiter follows the last item
            raise truncated(n_bytes)
        return starts or (items if len(self) > 1 else items[:1]), end

    def _bytes(self, number: int) -> bytes:
        start, end = self._spans[number]
        data = os.pread(self._file.fileno(), min(end, self._spans[-1][1]) - start, start)
        return data if self._syntax in _RAW else b"".join(generate_fragments(data))

    def _decoder(self) -> Callable[[bytes], Samples]:
        header, syntax = self.header, self._syntax
        shape, dtype = (header.Rows, header.Columns, 3), f"<u{header.BitsAllocated // 8}"
        # With a buffer given, a damaged frame cannot ask for gigabytes.
        n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        if syntax in _RAW and header.PhotometricInterpretation != "YBR_FULL_422":
            if header.get("PlanarConfiguration"):
                return lambda frame: np.dstack(tuple(np.frombuffer(frame, dtype).reshape(3, *shape[:2])))
            return lambda frame: np.frombuffer(frame, dtype).reshape(shape)
        if syntax == uid.RLELossless:
            options = as_pixel_options(header, number_of_frames=1, extended_offsets=None)
            return lambda frame: get_decoder(syntax).as_array(encapsulate([frame]), raw=True, **options)[0]
        codecs: dict[str, Callable[..., Any]] = {
            **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
            **dict.fromkeys(uid.JPEG2000TransferSyntaxes, imagecodecs.jpeg2k_decode),
            **dict.fromkeys((uid.JPEGLossless, uid.JPEGLosslessSV1), _lossless_jpeg),
        }
        if syntax in _JPEG_XL and not header.PhotometricInterpretation.startswith("YBR_FULL"):
            codecs[syntax] = imagecodecs.jpegxl_decode
        if syntax not in codecs:
            raise self._unknown_syntax()
        return lambda frame: np.asarray(codecs[syntax](frame, out=bytearray(n_bytes)))

    def _unknown_syntax(self) -> UnsupportedError:
        return UnsupportedError(f"This DICOM slide's transfer syntax, {self._syntax.name}, cannot be read.")


def _lossless_jpeg(frame: bytes, out: Any) -> Samples:
    return np.asarray(imagecodecs.jpeg8_decode(frame, colorspace="RGB", outcolorspace="RGB", out=out))
