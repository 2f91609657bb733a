"""How fast slides are surveyed, laid out and read, and in how much memory.

    python -m benchmarks.reading rate|survey|memory SLIDE [--threads N]

`rate` reads SLIDE's bag, and the same tiles in a plain OpenSlide loop. `survey` and `memory` first repeat the
stored tiles of SLIDE, a JPEG SVS, over a slide of 100,000 px square that has no pyramid.
"""

import argparse
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import openslide
import tifffile

from bagflow.cohort.sample import ImageSource
from bagflow.readers.base import TileSet
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling

SLIDES = Slides(Tiling())
HUGE_PX = 100_000


def write_huge(source: Path, path: Path) -> ImageSource:
    """A disc of tissue on glass, at 0.25 µm/px. All tiles point into one copy of the source's."""
    path.write_bytes(source.read_bytes())
    with tifffile.TiffFile(path, mode="r+") as tiff:
        page = tiff.pages.first
        by_size = np.argsort(page.databytecounts)
        side = -(-HUGE_PX // page.tilewidth)
        tissue = np.random.default_rng(0).choice(by_size[-20:], (side, side))
        in_disc = np.hypot(*(np.indices((side, side)) - side / 2)) < 0.4 * side
        chosen = np.where(in_disc, tissue, by_size[len(by_size) // 4]).ravel()
        page.tags["TileOffsets"].overwrite(np.take(page.dataoffsets, chosen).tolist(), dtype="I")
        page.tags["TileByteCounts"].overwrite(np.take(page.databytecounts, chosen).tolist(), dtype="I")
        for name in ("ImageWidth", "ImageLength"):
            page.tags[name].overwrite(HUGE_PX, dtype="I")
    return ImageSource(path=path, mpp=0.25)


def timed_layout(scan: ImageSource) -> TileSet:
    start = perf_counter()
    tile_set = SLIDES.find_tiles(scan)
    print(f"laid out {len(tile_set.coords):,} tiles in {perf_counter() - start:.2f} s")
    return tile_set


def tiles_per_second(scan: ImageSource, tile_set: TileSet, threads: int) -> float:
    start = perf_counter()
    with SLIDES.open(scan, tile_set) as source, ThreadPoolExecutor(threads) as pool:
        count = sum(pool.map(lambda read: len(read().coords), source.reads()))
    rate = count / (perf_counter() - start)
    print(f"{source.decoder}, {threads} thread(s): {rate:,.0f} tiles/s")
    return rate


def rate(scan: ImageSource, threads: int) -> None:
    SLIDES.find_tiles(scan)  # imports, and the page cache
    tile_set = timed_layout(scan)
    ours = tiles_per_second(scan, tile_set, 1)
    if threads > 1:
        print(f"{tiles_per_second(scan, tile_set, threads) / ours:.1f}x one thread")
    places, start = tile_set.coords[:512].tolist(), perf_counter()
    with openslide.OpenSlide(scan.path) as slide:
        for place in places:
            np.asarray(slide.read_region(place, 0, (int(tile_set.extent),) * 2).convert("RGB"))
    plain = len(places) / (perf_counter() - start)
    print(f"OpenSlide loop, 1 thread: {plain:,.0f} tiles/s; ours is {ours / plain:.1f}x that")


def survey(scan: ImageSource) -> None:
    start = perf_counter()
    for _ in range(1000):
        SLIDES.read_header(scan)
    print(f"1,000 surveys in {perf_counter() - start:.1f} s")


def memory(scan: ImageSource, threads: int) -> None:
    tiles_per_second(scan, timed_layout(scan), threads)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MiB")  # KiB on Linux


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("rate", "survey", "memory"))
    parser.add_argument("slide", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        if args.measure == "rate":
            rate(ImageSource(path=args.slide), args.threads)
        elif args.measure == "survey":
            survey(write_huge(args.slide, Path(folder, "huge.svs")))
        else:
            memory(write_huge(args.slide, Path(folder, "huge.svs")), args.threads)


if __name__ == "__main__":
    main()
