"""Checks of reading, stain normalisation and encoding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import openslide
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import Tensor

from bagflow.cohort.sample import ImageSource
from bagflow.commands.checks.results import Check, Result, calls_a_second, judged
from bagflow.features.encoders.encoder import Encoder
from bagflow.features.encoders.fast_paths import CHECKED_TILES, PLAIN, ComputePath, fast_paths
from bagflow.features.encoders.stain import fit_stain
from bagflow.features.pipeline import encode_scans
from bagflow.features.settings import STAIN_TARGETS, EncoderSettings
from bagflow.readers.base import TileSet
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling

CPU, SLIDES = torch.device("cpu"), Slides(Tiling())
SMALL_VIT = "vit_small_patch16_224"
MIN_COSINE = 0.995
MIN_CENTRED_COSINE = 0.9
"""A random network hardly tells tiles apart, so bfloat16 alone brings it to 0.96."""


def write_random_weights(name: str, folder: Path) -> Path:
    import timm

    torch.manual_seed(0)
    every_branch: dict[str, Any] = {"zero_init_last": False} if name == "resnet50" else {}
    save_file(timm.create_model(name, **every_branch).state_dict(), file := folder / f"{name}.safetensors")
    return file


@dataclass
class TiledSlide:
    path: Path

    @cached_property
    def scan(self) -> ImageSource:
        return ImageSource(path=self.path)

    @cached_property
    def tile_set(self) -> TileSet:
        return SLIDES.find_tiles(self.scan)

    @cached_property
    def rows(self) -> NDArray[np.intp]:
        """The tiles that are compared."""
        return np.linspace(0, len(self.tile_set.coords) - 1, 2 * CHECKED_TILES + 1).astype(np.intp)[1::2]

    @cached_property
    def tiles(self) -> Tensor:
        return torch.from_numpy(
            np.stack(SLIDES.tiles(self.scan, self.tile_set, self.tile_set.coords[self.rows]))
        )


def reading(slide: TiledSlide) -> Result:
    """Compare every tile of a slide at the default scale with OpenSlide's."""
    coords, side = slide.tile_set.coords, int(slide.tile_set.extent)
    read = partial(SLIDES.tiles, slide.scan, slide.tile_set, coords)

    def read_plainly() -> list[NDArray[np.uint8]]:
        with openslide.OpenSlide(slide.path) as opened:
            return [np.asarray(opened.read_region(xy, 0, (side, side)))[..., :3] for xy in coords.tolist()]

    gap = np.abs(np.array(read(), np.int16) - read_plainly()).max()
    rate, plain_rate = (len(coords) * calls_a_second(work) for work in (read, read_plainly))
    return judged(
        gap <= 2, f"{rate:,.0f} tiles/s, {rate / plain_rate:.1f}x OpenSlide, {gap} grey levels from it"
    )


def stain_checks(slide: TiledSlide, device: torch.device) -> Iterator[Check]:
    def check(method: str) -> Result:
        stain, tiles = fit_stain(method, list(slide.tiles.numpy())), slide.tiles.to(device)
        gap = (stain(tiles).cpu().int() - stain(slide.tiles)).abs().max()
        rate = len(tiles) * calls_a_second(lambda: stain(tiles).cpu())
        return judged(gap <= 2, f"{rate:,.0f} tiles/s, {gap} grey levels from the CPU")

    return ((f"{method} normalisation", partial(check, method)) for method in STAIN_TARGETS)


@dataclass
class EncoderChecks:
    """Holds an encoder on a device against plain float32 on the CPU, on the last of some slides."""

    settings: EncoderSettings
    weights: Path
    device: torch.device
    slides: Sequence[TiledSlide]

    def paths(self) -> Iterator[Check]:
        for path in (*fast_paths(self.settings, self.device), PLAIN):
            yield f"{self.settings.name}, {path}", partial(self._path, path)

    def extraction(self, threads: int) -> Result:
        """Run the whole pipeline, as a job does once its encoder is loaded and checked."""
        encoder = Encoder(self.settings, self.weights, self.device)
        encoder.check(self.slides[-1].tiles)
        openers = [partial(SLIDES.open, slide.scan, slide.tile_set) for slide in self.slides]
        start, count = perf_counter(), 0
        for _, batches in encode_scans(openers, encoder, threads):
            features = np.concatenate([batch for _, batch in batches])
            count += len(features)
        return self._compared(features[self.slides[-1].rows], count / (perf_counter() - start))

    def _path(self, path: ComputePath) -> Result:
        encoder = Encoder(self.settings, self.weights, self.device, [] if path == PLAIN else [path])
        features = encoder(tiles := self.slides[-1].tiles)
        if encoder.network.path != path:
            return Result("unused", "it fails its check here, so runs take the next path")
        batch = tiles[np.arange(encoder.batch_size) % len(tiles)].to(self.device)
        return self._compared(features, len(batch) * calls_a_second(partial(encoder, batch)))

    @cached_property
    def _expected(self) -> Tensor:
        return torch.from_numpy(Encoder(self.settings, self.weights, CPU, [])(self.slides[-1].tiles)).double()

    def _compared(self, features: NDArray[np.float16], rate: float) -> Result:
        found, mean = torch.from_numpy(features).double(), self._expected.mean(0)
        least = torch.cosine_similarity(found, self._expected).min()
        # All tiles' features are much alike, so compare also what sets each apart.
        centred = torch.cosine_similarity(found - mean, self._expected - mean).mean()
        figures = f"{rate:,.1f} tiles/s, cosine {least:.4f}, centred {centred:.3f}"
        return judged(least >= MIN_COSINE and centred >= MIN_CENTRED_COSINE, figures)
