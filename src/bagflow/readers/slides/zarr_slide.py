"""OME-Zarr, and plain Zarr arrays of colour, as slides."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from imagecodecs.numcodecs import register_codecs

from bagflow.errors import SampleError, is_the_files_fault
from bagflow.readers.slides.colours import Samples, spread, to_rgb, used_bits
from bagflow.readers.slides.errors import NOT_RGB, UnsupportedError, several_planes
from bagflow.readers.slides.grid import Gap, Tile, tiled
from bagflow.readers.slides.limits import MAX_PIXELS_AT_ONCE, MAX_STORED_TILES, refuse_large_pieces
from bagflow.readers.slides.members import zarr_files
from bagflow.readers.slides.pyramid import Level, Slide, level_downsample
from bagflow.readers.slides.zarr_metadata import ZarrImage, find_image, read_metadata

_LEAST_TILE_PX = 512
_PICTURE_CODECS = [
    f"imagecodecs_{name}"
    for name in (
        "jpeg",
        "jpeg2k",
        "jpegls",
        "jpegxl",
        "jpegxr",
        "png",
        "webp",
        "lzw",
        "zlib",
        "deflate",
        "zstd",
        "blosc",
        "delta",
    )
]
_CODECS = {*_PICTURE_CODECS, "blosc", "bz2", "gzip", "lz4", "lzma", "zlib", "zstd", "delta", "shuffle"}
_CODECS |= {"bytes", "crc32c", "sharding_indexed", "transpose"}
"""No others are used, since a file names its own codecs, and numcodecs has one that runs pickled code."""

register_codecs(_PICTURE_CODECS, verbose=False)


def zarr_slide(folder: Path, series: str | None) -> Slide:
    image = find_image(folder, series)
    finest = _Array(image.levels[0], image)
    bits = used_bits(finest.samples()) if finest.dtype.itemsize > 1 else 8
    levels = [finest.level(1.0, bits)]
    for path in image.levels[1:]:
        shape = read_metadata(path).get("shape", ())
        if len(shape) == len(image.axes):
            downsample = level_downsample(finest.size, replace(image, levels=[path]).size)
            # An array that nothing describes may be a label of the slide's shape.
            if (
                downsample
                and downsample > levels[-1].stored.downsample
                and (image.described or downsample.is_integer())
            ):
                levels.append(_Array(path, image).level(downsample, bits))
    missing = finest.missing_share()
    concern = f"{missing:.0%} of its chunks are absent and count as glass: check that the copy is complete"
    return Slide(levels, "zarr", "zarr", image.mpp, concerns=(concern,) if missing >= 0.01 else ())


class _Array:
    """One level."""

    def __init__(self, folder: Path, image: ZarrImage) -> None:
        if unknown := set(_codecs(read_metadata(folder))) - _CODECS:
            raise SampleError(
                f"This Zarr's codec `{min(unknown)[:40]}` is not read. Save it with Blosc or Zstandard."
            )
        self._array = array = zarr.open_array(folder, mode="r")
        self._axes, self.dtype = image.axes, array.dtype
        lengths = dict(zip(image.axes, array.shape, strict=True))
        if lengths.get("c") not in (3, 4) or array.dtype.kind != "u" or array.dtype.itemsize > 2:
            raise SampleError(NOT_RGB)
        if lengths["c"] == 4 and image.axes[-1] != "c":  # only interleaved samples have alpha
            raise SampleError(NOT_RGB)
        if lengths.get("z", 1) > 1 or lengths.get("t", 1) > 1:
            raise several_planes(lengths.get("z", 1), lengths.get("t", 1))
        if any(length > 1 for axis, length in lengths.items() if axis not in ("x", "y", "c")):
            raise UnsupportedError("This Zarr image has axes other than x, y and colour.")
        self.size = lengths["x"], lengths["y"]
        chunk = self._across_and_down(array.chunks)
        refuse_large_pieces(chunk, self.size[1])
        if np.prod(array.chunks, dtype=float) > 4 * MAX_PIXELS_AT_ONCE:
            raise UnsupportedError(f"This Zarr's chunks of {array.chunks} are too large to read.")
        if (count := np.prod(np.ceil(np.divide(self.size, chunk)))) > MAX_STORED_TILES:
            raise UnsupportedError(
                f"This Zarr has {count:,.0f} chunks, past the limit of {MAX_STORED_TILES:,}."
            )
        self._tile = chunk[0] * -(-_LEAST_TILE_PX // chunk[0]), chunk[1] * -(-_LEAST_TILE_PX // chunk[1])
        if self._tile[0] * self._tile[1] > MAX_PIXELS_AT_ONCE:
            self._tile = chunk
        self._file_shape = array.shards or array.chunks
        self._folder = folder

    def level(self, downsample: float, bits: int) -> Level:
        # Absent chunks would be black, as the usual fill value is 0.
        metadata: Any = replace(
            self._array.metadata, fill_value=self._array.fill_value or np.iinfo(self.dtype).max
        )
        on_white = zarr.Array(zarr.AsyncArray(metadata, self._array.store_path))

        def read(x: int, y: int, width: int, height: int) -> Tile:
            if not self._holds(x, y, width, height):
                return Gap.EMPTY
            return to_rgb(self._read(on_white, x, y, width, height), bits)

        return Level({1: tiled(self.size, self._tile, downsample, read)})

    def samples(self) -> Iterator[Samples]:
        """Read a few tiles from all over the level."""
        for x, y in product(
            *(spread(range(0, side, step), 4) for side, step in zip(self.size, self._tile, strict=True))
        ):
            try:
                yield self._read(self._array, x, y, *self._tile)
            except Exception as error:  # a corrupt chunk is counted when the slide is read
                if not is_the_files_fault(error):
                    raise

    def missing_share(self) -> float:
        """Return the share of absent chunks, or 0 if a fill value shows that they were left out as glass."""
        if self._array.fill_value:
            return 0
        expected = np.prod(np.ceil(np.divide(self._array.shape, self._file_shape)))
        return float(1 - len(zarr_files(self._folder)[1]) / expected)

    def _across_and_down(self, values: tuple[int, ...]) -> tuple[int, int]:
        return values[self._axes.index("x")], values[self._axes.index("y")]

    def _holds(self, x: int, y: int, width: int, height: int) -> bool:
        across, down = self._across_and_down(self._file_shape)
        spans = {
            "x": range(x // across, -(-(x + width) // across)),
            "y": range(y // down, -(-(y + height) // down)),
        }
        keys = map(
            self._array.metadata.encode_chunk_key, product(*(spans.get(axis, [0]) for axis in self._axes))
        )
        return any((self._folder / key).exists() for key in keys)

    def _read(self, array: Any, x: int, y: int, width: int, height: int) -> Samples:
        spans = {"x": slice(x, x + width), "y": slice(y, y + height), "c": slice(None)}
        kept = [axis for axis in self._axes if axis in spans]
        samples = array[tuple(spans.get(axis, 0) for axis in self._axes)]
        if kept == list("yxc"):
            return np.ascontiguousarray(samples)
        return np.dstack(
            tuple(samples.transpose([kept.index(axis) for axis in "cyx"]))
        )  # quicker than a strided copy


def _codecs(metadata: dict[str, Any]) -> Iterator[str]:
    """Name an array's codecs, in Zarr 2 or 3, with those inside its shards."""
    yield from (
        str(codec["id"]) for codec in [metadata.get("compressor"), *(metadata.get("filters") or ())] if codec
    )
    for codec in [*metadata.get("codecs", ()), *metadata.get("index_codecs", ())]:
        yield str(codec["name"]).removeprefix("numcodecs.")
        yield from _codecs(codec.get("configuration", {}))
        if "id" in codec.get("configuration", {}):  # it would take the place of the name
            yield str(codec["configuration"]["id"])
