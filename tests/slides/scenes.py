"""One made-up H&E scene at any pixel size, a writer of Aperio slides, and ways to damage them."""

from functools import cache

import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageFilter

from bagflow.cohort.sample import ImageSource
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling

GLASS = 243
RGB_JPEG = {
    "photometric": "rgb",
    "compression": "jpeg",
    "compressionargs": {"outcolorspace": "rgb", "level": 90},
    "subsampling": (1, 1),
}
YCBCR_JPEG = {"photometric": "rgb", "compression": "jpeg", "compressionargs": {"level": 90}}
LOSSLESS = {"photometric": "rgb", "compression": "zlib", "compressionargs": {"level": 1}}
_FINEST_MPP = 0.25


@cache
def _drawn(width_um, height_um, seed):
    rng = np.random.default_rng(seed)
    width, height = size = round(width_um / _FINEST_MPP), round(height_um / _FINEST_MPP)
    eosin = (228, 150, 195) + rng.normal(0, 1, (height // 40, width // 40, 1)) * (8, 22, 14)
    picture = Image.fromarray(eosin.clip(0, 255).astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(picture)
    for x, y, a, b, shade in rng.uniform((0, 0, 14, 14, 0), (*size, 36, 36, 50), (width * height // 4000, 5)):
        pen.ellipse((x, y, x + a, y + b), fill=(80 + int(shade), 45 + int(shade), 135 + int(shade)))
    glass = Image.new("L", size, 255)
    ImageDraw.Draw(glass).rectangle((512, 512, width - 513, height - 513), fill=0)
    picture.paste((GLASS,) * 3, mask=glass)
    return picture.filter(ImageFilter.BoxBlur(1))


def scene(mpp=0.5, size_um=(768, 640), seed=0):
    """Tissue within a margin of 128 µm of glass: by default, 4 by 3 default tiles of it."""
    picture = _drawn(*size_um, seed)
    size = [int(side / mpp) for side in size_um]
    box = (0, 0, *(side * mpp / _FINEST_MPP for side in size))
    return np.array(picture.resize(size, Image.Resampling.HAMMING, box))


def shrunk(pixels, factor):
    """A pyramid level, its size rounded down as scanners do."""
    height, width = (side // factor * factor for side in pixels.shape[:2])
    return np.asarray(Image.fromarray(pixels[:height, :width]).reduce(factor))


def write_svs(path, pixels, mpp=0.5, steps=(4,), tile=240, coding=RGB_JPEG, **first_page):
    """`steps` are the reduced levels' downsamples. The thumbnail and label are flat green, to show a leak."""
    header = "Aperio Image Library v11"
    scale = f"|AppMag = 20|MPP = {mpp}" if mpp else ""
    options = {"tile": (tile, tile), "metadata": None, **coding}
    green = np.full((*shrunk(pixels, 8).shape[:2], 3), (0, 200, 0), np.uint8)
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels, description=f"{header}\nscene{scale}", **options, **first_page)
        tiff.write(green, description=header, metadata=None)
        for step in steps:
            tiff.write(shrunk(pixels, step), description=header, **options)
        tiff.write(green, description=f"{header}\nlabel", subfiletype=1, metadata=None)
    return path


def replace_tiles(path, change, places=None, page=0):
    """Store `change(bytes)` for the tiles at these (column, row) places, or for all."""
    with tifffile.TiffFile(path, mode="r+") as tiff:
        stored, file = tiff.pages[page], tiff.filehandle
        offsets, counts = list(stored.dataoffsets), list(stored.databytecounts)
        numbers = range(len(offsets)) if places is None else [y * stored.chunked[1] + x for x, y in places]
        for number in numbers:
            file.seek(offsets[number])
            tile = change(file.read(counts[number]))
            offsets[number], counts[number] = file.seek(0, 2) if tile else 0, len(tile)
            file.write(tile)
        file.flush()
        stored.tags["TileOffsets"].overwrite(offsets, dtype="I")
        stored.tags["TileByteCounts"].overwrite(counts, dtype="I")
    return path


def corrupt_tiles(path, places=((2, 2),), page=0):
    """Cut tiles in half but end them properly, which lenient decoders fill with grey."""
    return replace_tiles(path, lambda tile: tile[: len(tile) // 2] + b"\xff\xd9", places, page)


def empty_tiles(path, places, page=0):
    return replace_tiles(path, lambda tile: b"", places, page)


def truncate(path, share=0.6):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    return path


def write_faulty_cohort(folder):
    """A slide of each kind of fault, by name. Only `corrupt` gives a bag: 76 of its 80 tiles."""
    (folder / "empty.svs").touch()
    return {
        "truncated": truncate(write_svs(folder / "truncated.svs", scene())),
        "empty": folder / "empty.svs",
        "blank": write_svs(folder / "blank.svs", np.full((1280, 1536, 3), GLASS, np.uint8)),
        "corrupt": corrupt_tiles(write_svs(folder / "corrupt.svs", scene(size_um=(1536, 1280)))),
    }


def read_bag(path, tiling=None, **columns):
    """The layout, each tile's pixels by its (x, y), and the decoder's name."""
    slides, scan = Slides(tiling or Tiling()), ImageSource(path=path, **columns)
    tile_set = slides.find_tiles(scan)
    with slides.open(scan, tile_set) as source:
        return tile_set, cut(read() for read in source.reads()), source.decoder


def cut(blocks):
    return {
        tuple(place): block.pixels[y : y + block.side, x : x + block.side]
        for block in blocks
        for place, (x, y) in zip(block.coords.tolist(), block.corners, strict=True)
    }


def error(first, second):
    """The mean difference in grey levels."""
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()
