"""Checks every CUDA path against the CPU's, and times it. Needs no network and no Snakemake.

    python -m benchmarks.gpu INPUTS [--weights model.safetensors] [--threads 16]

INPUTS is a folder from `benchmarks.inputs`. Without weights, the networks are random. Without a GPU, the
same checks run on the CPU. The exit status is 1 if any fails.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import timm
import torch
import typer
from safetensors.torch import save_file
from sklearn.metrics import adjusted_rand_score

from bagflow.cohort.sample import ImageSource
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.pipeline import encode_scans
from bagflow.features.settings import EncoderSettings
from bagflow.mil.catalogue import MODELS
from bagflow.mil.clustering import METHODS, cluster
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from bagflow.utils.threads import granted
from benchmarks.training import DEVICE, our_rate, random_bags, separable
from tests.features.plain import cosines

CPU, SLIDES, VIT = torch.device("cpu"), Slides(Tiling()), "vit_small_patch16_224"
COMPARED = 16


def verdict(what: str, passed: bool, figures: str) -> bool:
    print(f"{'ok' if passed else 'FAILED':8}{what:40}{figures}", flush=True)
    return passed


def extraction(folder: Path, name: str, weights: Path, threads: int) -> bool:
    encoder = Encoder(EncoderSettings(name=name), weights, DEVICE)
    start, scans = perf_counter(), [ImageSource(path=path) for path in sorted(folder.iterdir())]
    tile_sets = [SLIDES.find_tiles(scan) for scan in scans]
    openers = [partial(SLIDES.open, *pair) for pair in zip(scans, tile_sets, strict=True)]
    batches = [batch for _, own in encode_scans(openers, encoder, threads) for batch in own]
    coords, features = map(np.concatenate, zip(*batches, strict=True))
    rate, last = len(coords) / (perf_counter() - start), np.s_[-COMPARED:]
    tiles = torch.from_numpy(np.stack(SLIDES.tiles(scans[-1], tile_sets[-1], coords[last])))
    exact = Encoder(EncoderSettings(name=name, precision="float32"), weights, CPU)(tiles)
    least = cosines(features[last], exact).min()
    # All tiles' features are much alike, so compare also what sets each apart.
    centred = cosines(features[last] - exact.mean(0, float), exact - exact.mean(0, float)).mean()
    figures = f"{rate:,.0f} tiles/s, cosine {least:.4f}, centred {centred:.3f}"
    return verdict(f"{name}, {folder.name}", least >= 0.995 and centred >= 0.95, figures)


def training(name: str, bags: list[np.ndarray], **settings: object) -> bool:
    """It must learn a plain signal, and its weights must give the same answers on the CPU."""
    labels, rng = np.arange(16) % 2, np.random.default_rng(0)
    small = [rng.normal(label, 1, (rng.integers(1, 400), 32)).astype(np.float32) for label in labels]
    recipe = {"epochs": 8, "batch_size": 2, "learning_rate": 1e-3, "negative": 0, "validation": 0} | settings
    model = MODELS[name](mixed_precision=True, **recipe).fit(small, labels)
    twin = MODELS[name](device="cpu", **recipe).restore(model.state(), model.classes_)
    gap = abs(model.predict_proba(small) - twin.predict_proba(small)).max()
    passed = gap < 0.02 and model.score(small, labels) > 0.85
    figures = f"{our_rate(bags, name, **settings):,.1f} bags/s, {gap:.4f} from the CPU"
    return verdict(", ".join([name, *map(str, settings.values())]), passed, figures)


def clustering(method: str) -> bool:
    points = torch.from_numpy(separable(10_000)[0])[None]
    mask = torch.ones(points.shape[:2], dtype=torch.bool)
    ours, exact = (cluster(points.to(d), mask.to(d), 4, method)[0].cpu() for d in (DEVICE, CPU))
    return verdict(method, (index := adjusted_rand_score(ours, exact)) > 0.95, f"ARI {index:.3f} to the CPU")


def main(
    inputs: Path, weights: Path | None = None, threads: int | None = None, instances: int = 10_000
) -> None:
    print(torch.cuda.get_device_name() if DEVICE.type == "cuda" else "No GPU: this checks only the CPU.")
    folders, threads, bags = sorted(inputs.iterdir()), granted(threads), random_bags(instances)
    with TemporaryDirectory() as made:
        files = {name: Path(made, f"{name}.safetensors") for name in ("resnet50", VIT)}
        for name, file in files.items():
            every_branch = {"zero_init_last": False} if name == "resnet50" else {}
            save_file(timm.create_model(name, **every_branch).state_dict(), file)
        passed = [extraction(own, "resnet50", weights or files["resnet50"], threads) for own in folders]
        passed.append(extraction(folders[0], VIT, files[VIT], threads))
    passed += [clustering(method) for method in METHODS]
    passed += [training(name, bags) for name in MODELS if name != "dsmirl"]
    passed += [training("dsmirl", bags, clustering=method) for method in METHODS]
    sys.exit(not all(passed))


if __name__ == "__main__":
    typer.run(main)
