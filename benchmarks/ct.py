"""How fast a long CT series is encoded, and how well a phantom study's representatives cover the opacities.

    python -m benchmarks.ct speed dicom|lossless|nifti WEIGHTS [--threads N]
    python -m benchmarks.ct cover RESULTS TRUTH [--patches]

`speed` writes a scan of 600 slices of 512 x 512, and compares its extraction, from opening the files to the
last feature, with the encoder alone on pixels that are already in memory. `cover` takes results/STUDY of the
CT demo and its phantoms' `truth` folder.
"""

import argparse
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import imagecodecs
import nibabel
import numpy as np
import pandas as pd
import torch
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from sklearn.metrics import roc_auc_score

from bagflow.cohort.sample import ImageSource
from bagflow.datasets.phantoms import Chest
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.pipeline import encode_scans
from bagflow.features.settings import EncoderSettings
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.settings import CT
from bagflow.readers.ct.volume import nifti

N_SLICES, SIDE_PX, PIXEL_MM, SLICE_MM = 600, 512, 0.7, 0.5
ROUNDS = 3
MIN_OPACITY_MM2 = 100


def write_scan(folder: Path, form: str) -> Path:
    rng = np.random.default_rng(0)
    thick = Chest(rng).scan(ill=True)[0].astype(np.float32)
    voxels = np.empty((N_SLICES, SIDE_PX, SIDE_PX), np.int16)
    for z, plane in enumerate(voxels):
        enlarged = Image.fromarray(thick[z * len(thick) // N_SLICES]).resize(plane.shape)
        plane[:] = np.maximum(enlarged + rng.normal(0, 20, plane.shape), -1024)
    if form == "nifti":
        nifti(voxels, np.diag([PIXEL_MM, PIXEL_MM, SLICE_MM, 1])).to_filename(folder / "scan.nii.gz")
        return folder / "scan.nii.gz"
    for z, plane in enumerate(voxels):
        stored, file = (plane + 1024).astype(np.uint16), Dataset()
        file.set_pixel_data(stored, "MONOCHROME2", 12)
        file.SOPClassUID, file.Modality, file.RescaleIntercept = uid.CTImageStorage, "CT", -1024
        file.ImagePositionPatient, file.ImageOrientationPatient = [0, 0, z * SLICE_MM], [1, 0, 0, 0, 1, 0]
        file.PixelSpacing = [PIXEL_MM, PIXEL_MM]
        if form == "lossless":
            file.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
            file.PixelData = encapsulate([imagecodecs.jpeg8_encode(stored, lossless=True, bitspersample=12)])
        file.save_as(folder / f"{z}.dcm", enforce_file_format=True)
    return folder


def encoder_rate(encoder: Encoder, squares: torch.Tensor, threads: int) -> float:
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        start = perf_counter()
        list(pool.map(encoder, squares.split(encoder.batch_size)))
        return len(squares) / (perf_counter() - start)


def speed(form: str, weights: Path, threads: int) -> None:
    volumes, encoder = Volumes(CT()), Encoder(EncoderSettings(), weights, torch.device("cpu"))
    squares = torch.randint(256, (N_SLICES // 4, 256, 256, 3), dtype=torch.uint8)
    with TemporaryDirectory() as folder:
        scan = ImageSource(path=write_scan(Path(folder), form))
        start = perf_counter()
        tile_set = volumes.find_tiles(scan)
        print(f"{form}: laid out in {perf_counter() - start:.1f} s")
        encoder_rate(encoder, squares[:16], threads)
        alone, whole = [encoder_rate(encoder, squares, threads)], []
        for _ in range(ROUNDS):
            start = perf_counter()
            scans = encode_scans([lambda: volumes.open(scan, tile_set)], encoder, threads)
            count = sum(len(features) for _, batches in scans for _, features in batches)
            whole.append(count / (perf_counter() - start))
            alone.append(encoder_rate(encoder, squares, threads))
    shares = np.divide(whole, np.convolve(alone, [0.5, 0.5], "valid"))
    print(f"{count} slices at {np.median(whole):.1f}/s; the encoder alone {np.median(alone):.1f}/s")
    print(f"share of the encoder's rate: {np.median(shares):.0%} ({shares.min():.0%} to {shares.max():.0%})")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def cover(results: Path, truth_folder: Path, settings: CT) -> None:
    instances = pd.read_parquet(results / "instances")
    rows = []
    for (model, _, name), bag in instances.groupby(["model", "repeat", "sample_id"], observed=True):
        image = nibabel.load(truth_folder / f"{name}.nii.gz")
        truth, pixel_mm = np.asarray(image.dataobj) > 0, image.header.get_zooms()[0]
        if not truth.any():
            continue
        half = settings.side_mm / pixel_mm / 2
        covered, areas_mm2 = np.zeros_like(truth), []
        for x, y, z, chosen in bag[["x", "y", "z", "representative"]].itertuples(index=False):
            left, top, right, bottom = np.ceil([x - half, y - half, x + half, y + half]).clip(0).astype(int)
            areas_mm2.append(truth[left:right, top:bottom, z].sum() * pixel_mm**2)
            covered[left:right, top:bottom, z] |= chosen
        opaque = np.array(areas_mm2) >= MIN_OPACITY_MM2
        rows.append(
            {
                "model": model,
                "opacity volume inside representatives": covered[truth].mean(),
                "instances that are representatives": bag["representative"].mean(),
                "instances with opacity": opaque.mean(),
                "representatives with opacity": opaque[bag["representative"]].mean(),
                "top instance has opacity": opaque[bag["probability"].argmax()],
                "instance AUROC": np.nan if opaque.all() else roc_auc_score(opaque, bag["probability"]),
            }
        )
    print("Means over the held-out phantoms that have opacities")
    print(pd.DataFrame(rows).groupby("model").mean().T.round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    timing, covering = commands.add_parser("speed"), commands.add_parser("cover")
    timing.add_argument("form", choices=["dicom", "lossless", "nifti"])
    timing.add_argument("weights", type=Path)
    timing.add_argument("--threads", type=int, default=2)
    covering.add_argument("results", type=Path)
    covering.add_argument("truth", type=Path)
    covering.add_argument("--patches", action="store_true")
    args = parser.parse_args()
    if args.command == "speed":
        speed(args.form, args.weights, args.threads)
    else:
        cover(args.results, args.truth, CT(instances="patches" if args.patches else "slices"))
