"""The parts of a Zeiss CZI file: its directory of subblocks, their pixels, and its pixel size."""

import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

import imagecodecs
import numpy as np

from bagflow.readers.slides.colours import Samples
from bagflow.readers.slides.errors import UnsupportedError, truncated
from bagflow.readers.slides.limits import MAX_METADATA_BYTES, MAX_SUBBLOCKS
from bagflow.readers.slides.pyramid import Mpp

BGR24, BGR48, BGRA32 = 3, 4, 9
PIXEL_TYPES = {BGR24: ("u1", 3), BGR48: ("<u2", 3), BGRA32: ("u1", 4)}
"""The type and number of each one's samples."""
UNCOMPRESSED, JPEG_XR, ZSTD0, ZSTD1 = COMPRESSIONS = 0, 4, 5, 6

_SEGMENT = struct.Struct("<16s8xq")  # its name, and how many bytes follow
_ENTRY = struct.Struct("<2xiqii6xi")
_DIMENSION = struct.Struct("<4sii4xi")
_MAX_DIMENSIONS = 16
_JPEG_XR_MARGIN_PX = 64  # ZEN's streams can be a little larger than the directory says


class Subblock(NamedTuple):
    """A field of view, or a tile of the pyramid. Its place and size are in level-0 pixels."""

    x: int
    y: int
    width: int
    height: int
    stored_width: int
    stored_height: int
    scene: int
    order: int
    """Where subblocks overlap, the highest lies on top."""
    plane: tuple[tuple[str, int], ...]
    """Its index along each other dimension, such as Z, T and C."""
    pixel_type: int
    compression: int
    position: int


class CziFile:
    """An open file. The label and the slide's preview are attachments, which are never looked at."""

    def __init__(self, file: BinaryIO) -> None:
        self._descriptor = file.fileno()
        self._n_bytes = os.fstat(self._descriptor).st_size
        self._directory, self._metadata, _, attachments = struct.unpack("<qqiq", self._read(84, 28))
        self._read(attachments, _SEGMENT.size)

    def subblocks(self) -> Iterator[Subblock]:
        length = self._segment(self._directory, b"ZISRAWDIRECTORY")
        (count,) = struct.unpack("<i", self._read(self._directory + _SEGMENT.size, 4))
        if count > MAX_SUBBLOCKS:
            raise UnsupportedError(f"This CZI has {count:,} subblocks, past the limit of {MAX_SUBBLOCKS:,}.")
        most = count * (_ENTRY.size + _MAX_DIMENSIONS * _DIMENSION.size)
        entries, start = self._read(self._directory + _SEGMENT.size + 128, min(length - 128, most)), 0
        for _ in range(count):
            pixel_type, position, part, compression, n_dimensions = _ENTRY.unpack_from(entries, start)
            if part:
                raise UnsupportedError("This CZI is split over several files.")
            if not 2 <= n_dimensions <= _MAX_DIMENSIONS:
                raise ValueError("its directory is invalid")
            if position >= self._n_bytes:
                raise truncated(self._n_bytes)
            first = start + _ENTRY.size
            start = first + n_dimensions * _DIMENSION.size
            spans = {chr(name[0]): span for name, *span in _DIMENSION.iter_unpack(entries[first:start])}
            (x, width, stored_width), (y, height, stored_height) = spans.pop("X"), spans.pop("Y")
            scene, order = (spans.pop(name, [0])[0] for name in "SM")
            plane = tuple((name, index) for name, (index, _, _) in spans.items())
            box = x, y, width, height, stored_width, stored_height
            yield Subblock(*box, scene, order, plane, pixel_type, compression, position)

    def mpp(self) -> Mpp:
        if not self._metadata:
            return None
        self._segment(self._metadata, b"ZISRAWMETADATA")
        (length,) = struct.unpack("<i", self._read(self._metadata + _SEGMENT.size, 4))
        if length > MAX_METADATA_BYTES:
            raise UnsupportedError(f"This CZI's metadata is past the limit of {MAX_METADATA_BYTES >> 20} MB.")
        xml = ElementTree.fromstring(self._read(self._metadata + _SEGMENT.size + 256, length).rstrip(b"\0"))
        metres = (xml.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XY")
        x, y = (float(f"{float(value or 0) * 1e6:.12g}") for value in metres)
        return (x, y) if x and y else None

    def decode(self, subblock: Subblock) -> Samples:
        """Return a subblock's red, green and blue samples."""
        self._segment(subblock.position, b"ZISRAWSUBBLOCK")
        start = subblock.position + _SEGMENT.size
        metadata_bytes, _, n_bytes, n_dimensions = struct.unpack("<iiq28xi", self._read(start, 48))
        data = self._read(start + max(256, 48 + n_dimensions * _DIMENSION.size) + metadata_bytes, n_bytes)
        dtype, samples = PIXEL_TYPES[subblock.pixel_type]
        height, width, pixel_bytes = (
            subblock.stored_height,
            subblock.stored_width,
            np.dtype(dtype).itemsize * samples,
        )
        # With a buffer given, a damaged stream cannot ask for gigabytes.
        if subblock.compression == JPEG_XR:
            buffer: Any = bytearray(
                (height + _JPEG_XR_MARGIN_PX) * (width + _JPEG_XR_MARGIN_PX) * pixel_bytes
            )
            return np.asarray(imagecodecs.jpegxr_decode(data, out=buffer))[:height, :width, :3]
        if subblock.compression != UNCOMPRESSED:
            data = _unzstd(data, subblock.compression, height * width * pixel_bytes)
        blue_first = np.frombuffer(data, dtype, height * width * samples).reshape(height, width, samples)
        return np.dstack([blue_first[..., sample] for sample in (2, 1, 0)])

    def _segment(self, position: int, name: bytes) -> int:
        """Check that a whole segment of this name starts here, and return its length."""
        found, length = _SEGMENT.unpack(self._read(position, _SEGMENT.size))
        if not found.startswith(name):
            raise ValueError(f"its {name.decode()} segment is missing")
        if position + _SEGMENT.size + length > self._n_bytes:
            raise truncated(self._n_bytes)
        return int(length)

    def _read(self, position: int, n_bytes: int) -> bytes:
        if position + n_bytes > self._n_bytes:
            raise truncated(self._n_bytes)
        return os.pread(self._descriptor, n_bytes, position)


def _unzstd(data: bytes, compression: int, n_bytes: int) -> bytes:
    header = data[: data[0]] if compression == ZSTD1 else b""
    data = bytes(imagecodecs.zstd_decode(data[len(header) :], out=n_bytes))
    if header[1:] == b"\1\1":  # all the low bytes, and then all the high ones
        return np.column_stack(np.split(np.frombuffer(data, np.uint8), 2)).tobytes()
    return data
