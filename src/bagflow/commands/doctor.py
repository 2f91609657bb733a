"""`bagflow doctor`: check each fast path on this machine against the plain one, and show the rates."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from bagflow import __version__
from bagflow.commands.checks import features, training
from bagflow.commands.checks.results import Check, run_checks
from bagflow.datasets.slides import write_slides
from bagflow.errors import InputError
from bagflow.features.encoders.weights import fetch
from bagflow.features.settings import EncoderSettings
from bagflow.mil.clustering import METHODS
from bagflow.utils.devices import choose_device
from bagflow.utils.threads import available_threads
from bagflow.utils.wording import counted

log = logging.getLogger(__name__)

INSTANCES = 10_000
GPU_SLIDES = 100
"""A GPU encodes the slide this many times, to be busy for long enough."""


def doctor(
    encoder: str = "resnet50", weights: Path | None = None, device: str = "auto", threads: int | None = None
) -> bool:
    """Run the checks on a generated slide, and tell whether a study would get right results here.

    By default the networks have random weights, so nothing is downloaded. Any other encoder is checked with
    its real weights.
    """
    try:
        settings = EncoderSettings(name=encoder, weights=weights)
    except ValueError:
        raise InputError(f"`{encoder}` is not a model's name. A file or folder goes in --weights.") from None
    chosen, threads = choose_device(device), available_threads(threads)
    hardware = torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else "no GPU"
    log.info(f"bagflow {__version__}, PyTorch {torch.__version__}, {hardware}, {counted(threads, 'thread')}.")
    log.info(f"Rates are for one thread, except in extraction and training. A bag has {INSTANCES:,} tiles.")
    with TemporaryDirectory() as folder, ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        passed = run_checks(_checks(Path(folder), settings, chosen, threads))
    log.info(
        "This machine gives right results."
        if passed
        else "Do not trust this machine's results. Try `--device cpu`, or another version of PyTorch."
    )
    return passed


def _checks(folder: Path, settings: EncoderSettings, device: torch.device, threads: int) -> Iterator[Check]:
    if settings == EncoderSettings():
        names = (settings.name, features.SMALL_VIT)
        networks = {EncoderSettings(name=name): features.write_random_weights(name, folder) for name in names}
    else:
        networks = {settings: settings.weights or fetch(settings.name)}
    write_slides(folder, count=1, seed=0)
    slide = features.TiledSlide(next(folder.glob("*.svs")))
    torch.set_num_threads(1)
    yield "reading a JPEG slide", partial(features.reading, slide)
    yield from features.stain_checks(slide, device)
    slides = [slide] * (GPU_SLIDES if device.type == "cuda" else 1)
    for network, weights in networks.items():
        checks = features.EncoderChecks(network, weights, device, slides)
        yield from checks.paths()
        if network == settings:
            yield f"{network.name}, whole extraction", partial(checks.extraction, threads)
    for method in METHODS:
        yield f"{method} clustering", partial(training.clustering, method, device, INSTANCES)
    torch.set_num_threads(threads)
    yield "dsmirl training", partial(training.training, "dsmirl", device, INSTANCES)
