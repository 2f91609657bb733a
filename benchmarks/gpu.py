"""Runs the checks of `bagflow doctor` on large slides and on every network. Needs no network connection.

    python -m benchmarks.gpu INPUTS [--weights model.safetensors] [--threads 16]

INPUTS is a folder from `benchmarks.inputs`. Without weights, the networks are random. Without a GPU, the
same checks run on the CPU. The exit status is 1 if any fails.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer

from bagflow.commands.checks.features import SMALL_VIT, EncoderChecks, TiledSlide, write_random_weights
from bagflow.commands.checks.results import Check, run_checks
from bagflow.commands.checks.training import clustering, training
from bagflow.features.settings import EncoderSettings
from bagflow.mil.catalogue import MODELS
from bagflow.mil.clustering import METHODS
from bagflow.mil.neural import NeuralClassifier
from bagflow.utils.devices import choose_device
from bagflow.utils.log import log_to_terminal
from bagflow.utils.threads import available_threads

DEVICE = choose_device()


def encoder_checks(name: str, weights: Path, folders: list[Path], threads: int) -> Iterator[Check]:
    for folder in folders:
        slides = [TiledSlide(path) for path in sorted(folder.iterdir())]
        checks = EncoderChecks(EncoderSettings(name=name), weights, DEVICE, slides)
        if folder == folders[0]:
            yield from checks.paths()
        yield f"{name}, {folder.name}", partial(checks.extraction, threads)


def training_checks(instances: int) -> Iterator[Check]:
    for method in METHODS:
        yield method, partial(clustering, method, DEVICE, instances)
        yield f"dsmirl, {method}", partial(training, "dsmirl", DEVICE, instances, clustering=method)
    for name in MODELS:
        if name != "dsmirl" and issubclass(MODELS[name], NeuralClassifier):
            yield name, partial(training, name, DEVICE, instances)


def main(
    inputs: Path, weights: Path | None = None, threads: int | None = None, instances: int = 10_000
) -> None:
    log_to_terminal()
    print(torch.cuda.get_device_name() if DEVICE.type == "cuda" else "No GPU: this checks only the CPU.")
    folders, threads = sorted(inputs.iterdir()), available_threads(threads)
    with TemporaryDirectory() as made:
        resnet = weights or write_random_weights("resnet50", Path(made))
        checks = [
            *encoder_checks("resnet50", resnet, folders, threads),
            *encoder_checks(SMALL_VIT, write_random_weights(SMALL_VIT, Path(made)), folders[:1], threads),
            *training_checks(instances),
        ]
        sys.exit(not run_checks(checks))


if __name__ == "__main__":
    typer.run(main)
