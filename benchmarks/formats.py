"""What each slide format costs, against a JPEG SVS of the same pixels.

    python -m benchmarks.formats SLIDE [--workflow]

The middle of SLIDE, which must be tissue at about 0.5 µm/px, is repeated over a square and written in each
format. `--workflow` also runs `bagflow run features` on each. Times are CPU seconds, of children too.
"""

import os
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import numpy as np
import openslide
import simplejpeg
import tifffile
import typer
from PIL import Image
from pydicom import uid

from benchmarks import measure
from tests.slides import containers, scenes, vendors

SIDE_PX = 3072
TILED = {"tile": (256, 256), "resolution": (20_000, 20_000), "resolutionunit": "centimeter", "metadata": None}


def tiff(path: Path, pixels: np.ndarray, retag: dict[str, int] | None = None, **options: object) -> Path:
    tifffile.imwrite(path, pixels, **TILED, **options)
    with tifffile.TiffFile(path, mode="r+") as file:
        for name, value in (retag or {}).items():
            file.pages.first.tags[name].overwrite(value)
    return path


def dicom(path: Path, pixels: np.ndarray, *coding: object) -> Path:
    return containers.recode_dicom(vendors.write_dicom(path, pixels, steps=(1,))[0], pixels, *coding)


def write_all(folder: Path, pixels: np.ndarray) -> dict[str, Path]:
    planes, fields = np.moveaxis(pixels, 2, 0), containers.czi_fields(pixels, side=1600, steps=(2, 4), Z=0)
    palette = Image.fromarray(pixels).quantize(method=Image.Quantize.FASTOCTREE)
    palette.save(folder / "palette.tif", dpi=(50_800, 50_800), compression="tiff_lzw")
    tifffile.imwrite(folder / "ij.tif", planes, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    planar = {"photometric": "rgb", "planarconfig": "separate", "compression": "jpeg"}
    jpeg2000 = {"compression": "jpeg2000", "compressionargs": {"codecformat": "j2k"}}
    return {
        "JPEG SVS": scenes.write_svs(folder / "a.svs", pixels),
        "planar JPEG TIFF": tiff(folder / "planar.tif", planes, {"PhotometricInterpretation": 6}, **planar),
        "lossless JPEG 2000 TIFF": tiff(folder / "j2k.tif", pixels, {"Compression": 33003}, **jpeg2000),
        "16-bit Deflate TIFF": tiff(folder / "deep.tif", pixels.astype("u2") * 257, **scenes.LOSSLESS),
        "palette TIFF": folder / "palette.tif",
        "ImageJ stack": folder / "ij.tif",
        "YBR_FULL DICOM": dicom(
            folder / "ybr", pixels, uid.JPEGBaseline8Bit, "YBR_FULL", simplejpeg.encode_jpeg
        ),
        "JPEG-LS DICOM": dicom(folder / "ls", pixels, uid.JPEGLSLossless, "RGB", imagecodecs.jpegls_encode),
        "Zstandard CZI": containers.write_czi(folder / "zstd.czi", fields, compression=6),
        "JPEG XR CZI": containers.write_czi(folder / "jxr.czi", fields, compression=4),
        "JPEG VSI": containers.write_vsi(folder / "a.vsi", pixels),
        "Blosc OME-Zarr": containers.write_ome_zarr(folder / "a.zarr", pixels, chunk=1024),
    }


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def reading_cost(path: Path) -> float:
    """Return the CPU seconds a tile that finding and reading the bag take, once imports are done."""
    scenes.read_bag(path)
    start = cpu_seconds()
    count = sum(len(scenes.read_bag(path)[1]) for _ in range(3))
    return (cpu_seconds() - start) / count


def workflow_cost(path: Path) -> float:
    with TemporaryDirectory() as folder, chdir(folder):
        Path("slides.csv").write_text(f"path\n{path}\n")
        start = cpu_seconds()
        measure.workflow("features", samples="slides.csv")
        return cpu_seconds() - start


def main(slide: Path, workflow: bool = False) -> None:
    with openslide.OpenSlide(slide) as source, TemporaryDirectory() as folder:
        corner = [side // 2 - 256 for side in source.dimensions]
        middle = np.asarray(source.read_region(corner, 0, (512, 512)).convert("RGB"))
        pixels = np.pad(middle, ((0, SIDE_PX - 512), (0, SIDE_PX - 512), (0, 0)), mode="reflect")
        paths = write_all(Path(folder), pixels)
        jpeg = paths.pop("JPEG SVS")
        for name, path in paths.items():
            # JPEG is timed again beside each format, since a shared machine's speed drifts.
            baseline, cost = map(reading_cost, (jpeg, path))
            line = f"{name}: reading {cost * 1000:.2f} ms a tile, {baseline / cost:.0%} of JPEG's rate"
            if workflow:
                baseline, cost = map(workflow_cost, (jpeg, path))
                line += f"; workflow {cost:.1f} s, {baseline / cost:.0%} of JPEG's rate"
            print(line, flush=True)


if __name__ == "__main__":
    typer.run(main)
