"""List a folder's tiles, and decode them to squares of one size."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import log2

import numpy as np
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.errors import COPY_AGAIN, SampleError
from bagflow.readers.base import PIXELS, Block, Positions
from bagflow.readers.folders import Member, members
from bagflow.readers.pictures import MASK_NAME, PICTURE_FILES, choose_folder, read_header, read_picture
from bagflow.readers.slides.limits import MAX_TILES_IN_A_BAG
from bagflow.readers.tile_folders.positions import Layout, lay_out

WHOLE_SLIDE_NAME = re.compile(r"(?<![a-z])(macro|thumb(nail)?|overview|preview|stitch(ed)?|slide)$", re.I)
MAX_SIDE_PX = 4096
MAX_DECODED_PX = 1024
"""Larger tiles are reduced to this before the encoder reduces them further."""
SIZES_SEEN = 64
BLOCK_PIXELS = 2_000_000


@dataclass(frozen=True)
class TileFolder:
    files: list[Member]
    layout: Layout
    side_px: int
    """The longer side of most of the tiles."""
    tile_mpp: float | None
    n_left_out: int

    @property
    def mpp(self) -> float | None:
        """The micrometres in a unit of the coordinates."""
        return self.tile_mpp and self.tile_mpp * self.side_px / self.layout.extent

    @property
    def made_from(self) -> str:
        """Describe the tiles' size, which a study's samples must share. Scanners at 20x differ a little."""
        if self.tile_mpp is None:
            return f"tiles of {self.side_px} px"
        return f"tiles of about {self.side_px * 2.0 ** round(log2(self.tile_mpp)):g} µm"


def open_folder(scan: ImageSource) -> TileFolder:
    if scan.roi is not None:
        raise SampleError(
            "An `roi` is for slides. Leave it empty, and remove the tiles that you do not want."
        )
    pictures = [file for file in members(scan.path, MAX_TILES_IN_A_BAG) if file.named(PICTURE_FILES)]
    if not pictures:
        raise SampleError(f"{scan.path.name} holds no PNG, JPEG or TIFF tiles. Check its path in the sheet.")
    per_folder = Counter(file.folder for file in pictures)
    pictures = choose_folder(_tiles_among(pictures), scan.series)
    side_px = _usual_side(pictures)
    layout = lay_out([file.stem for file in pictures], side_px)
    if layout.unit == PIXELS and layout.extent > 64 * side_px:
        raise SampleError("The file names give a tile's width as over 64 times its pixels. Correct them.")
    files = [pictures[index] for index in layout.kept]
    return TileFolder(files, layout, side_px, scan.mpp, per_folder[files[0].folder] - len(files))


def square(file: Member, side_px: int, wanted_px: int) -> Image.Image:
    """Decode a tile, scaled so that `side_px` becomes `wanted_px`. White fills what it does not cover."""
    width, height = read_header(file).size
    if max(width, height) > MAX_SIDE_PX:
        raise _too_large(file)
    pixels = read_picture(file, least_px=wanted_px)
    if pixels.dtype != np.uint8:
        raise SampleError(f"{file.name} is not an 8-bit picture, as the tiles of a bright-field slide are.")
    picture = Image.fromarray(pixels)
    scale = wanted_px / max(side_px, width, height)
    picture = picture.resize((max(round(width * scale), 1), max(round(height * scale), 1)), reducing_gap=2)
    if picture.mode == "RGB" and picture.size == (wanted_px, wanted_px):
        return picture
    white = Image.new("RGB", (wanted_px, wanted_px), "white")
    white.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    return white


class TileReader:
    """An open folder. A block is a column of tiles."""

    decoder = "Pillow"

    def __init__(self, folder: TileFolder, coords: Positions) -> None:
        self._folder, self._coords = folder, coords
        self._side = min(folder.side_px, MAX_DECODED_PX)
        at = dict(zip(map(tuple, folder.layout.coords.tolist()), folder.files, strict=True))
        try:
            self._files = [at[x, y] for x, y in coords.tolist()]
        except KeyError as error:
            raise SampleError(
                "Its tiles have changed since they were listed. Run the study again."
            ) from error

    def reads(self) -> Iterator[Callable[[], Block]]:
        count = max(BLOCK_PIXELS // self._side**2, 1)
        for start in range(0, len(self._files), count):
            yield partial(self._block, range(len(self._files))[start : start + count])

    def _block(self, rows: range) -> Block:
        side, decoded = self._side, list[int]()
        pixels = np.empty((len(rows), side, side, 3), np.uint8)
        for row in rows:
            with suppress(SampleError):  # it is dropped, and counted against `tiling.max_corrupt`
                pixels[len(decoded)] = np.asarray(square(self._files[row], self._folder.side_px, side))
                decoded.append(row)
        corners = np.arange(len(decoded))[:, None] * np.array([0, side])
        return Block(pixels[: len(decoded)].reshape(-1, side, 3), corners, side, self._coords[decoded])


def _tiles_among(pictures: list[Member]) -> list[Member]:
    """Leave out masks and pictures of the whole slide or its label, unless every file is named so."""
    for pattern in (MASK_NAME, WHOLE_SLIDE_NAME):
        pictures = [file for file in pictures if not pattern.search(file.folder)] or pictures
        pictures = [file for file in pictures if not pattern.search(file.stem)] or pictures
    return pictures


def _usual_side(files: list[Member]) -> int:
    sides, failure = Counter[int](), SampleError(f"None of its tiles can be decoded. {COPY_AGAIN}")
    for file in files[:: -(-len(files) // SIZES_SEEN)]:
        try:
            side = max(read_header(file).size)
            if side > MAX_SIDE_PX:
                raise _too_large(file)
            sides[side] += 1
        except SampleError as error:
            failure = error
    if not sides:
        raise failure
    return max(sides, key=lambda side: (sides[side], side))


def _too_large(file: Member) -> SampleError:
    return SampleError(
        f"{file.name} is over the limit of {MAX_SIDE_PX:,} pixels a side for a tile. "
        "If it is a slide, give it a row of its own."
    )
