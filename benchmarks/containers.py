"""What each container of tiles or CT slices costs to read, beside what the encoder costs.

    python -m benchmarks.containers SLIDE WEIGHTS

SLIDE gives the tissue. Times are CPU seconds of one thread, and cover finding the instances and reading
them. The last column is the rate of the whole extraction as a share of that of the first row of its kind.
"""

import argparse
import shutil
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import nibabel
import numpy as np
import tifffile
import torch
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.settings import EncoderSettings
from bagflow.readers.base import Modality
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.settings import CT
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from bagflow.readers.tile_folders.modality import TileFolders
from benchmarks import ct

N_TILES, N_SLICES = 1024, 200
Case = tuple[str, Modality, Path]


def tile_cases(slide: Path, folder: Path) -> Iterator[Case]:
    slides, scan = Slides(Tiling()), ImageSource(path=slide)
    tile_set = slides.find_tiles(scan)
    tiles = [Image.fromarray(tile) for tile in slides.tiles(scan, tile_set, tile_set.coords[:64])]
    yield "the slide itself", slides, slide
    for extension in ("jpg", "png", "tif"):
        (folder / extension).mkdir()
        for n, tile in zip(range(N_TILES), cycle(tiles)):
            tile.save(folder / extension / f"{n % 32}_{n // 32}.{extension}", compress_level=1)
        yield f"folder of {extension} tiles", TileFolders(), folder / extension
    yield "zip of jpg tiles", TileFolders(), Path(shutil.make_archive(f"{folder}/a", "zip", folder / "jpg"))


def ct_cases(folder: Path) -> Iterator[Case]:
    ct.N_SLICES, volumes = N_SLICES, Volumes(CT())
    for name in ("dicom", "slices"):
        (folder / name).mkdir()
    yield "DICOM folder", volumes, ct.write_scan(folder / "dicom", "dicom")
    yield "zip of DICOM", volumes, Path(shutil.make_archive(f"{folder}/b", "zip", folder / "dicom"))
    image = nibabel.load(ct.write_scan(folder, "nifti"))
    nibabel.save(image, folder / "pair.img")
    yield "hdr and img", volumes, folder / "pair.hdr"
    for z, plane in enumerate(np.asarray(image.dataobj).T):
        tifffile.imwrite(folder / "slices" / f"{z}.tif", plane)
    yield "TIFF slices", volumes, folder / "slices"


def reading_ms(modality: Modality, path: Path) -> float:
    start, scan = process_time(), ImageSource(path=path)
    with modality.open(scan, modality.find_tiles(scan)) as source:
        count = sum(len(read().coords) for read in source.reads())
    return 1000 * (process_time() - start) / count


def encoding_ms(weights: Path) -> float:
    encoder = Encoder(EncoderSettings(), weights, torch.device("cpu"))
    squares = torch.randint(256, (32, 256, 256, 3), dtype=torch.uint8)
    encoder(squares[:8])
    start = process_time()
    encoder(squares)
    return 1000 * (process_time() - start) / len(squares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slide", type=Path)
    parser.add_argument("weights", type=Path)
    given = parser.parse_args()
    torch.set_num_threads(1)
    print(f"The encoder takes {(encoding := encoding_ms(given.weights)):.1f} ms an instance.")
    with TemporaryDirectory() as folder:
        for cases in (tile_cases(given.slide, Path(folder)), ct_cases(Path(folder))):
            first = None
            for name, modality, path in cases:
                reading = min(reading_ms(modality, path) for _ in range(2))
                first = first or reading
                print(f"{name:20} {reading:5.1f} ms {(encoding + first) / (encoding + reading):5.0%}")


if __name__ == "__main__":
    main()
