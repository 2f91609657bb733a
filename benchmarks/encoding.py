"""What each part of extraction costs on one slide, in CPU seconds on one thread, beside the encoder itself.

    python -m benchmarks.encoding SLIDE [--encoder NAME] [--tiles 64]

It times every fast path against the plain one, the check on first use, sharpness and stain normalisation.
The parts take turns on each batch, so a busy machine slows them all alike.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import torch
import typer

from bagflow.commands.checks.features import CPU, SLIDES, TiledSlide
from bagflow.features.encoders.encoder import CPU_BATCH, Encoder
from bagflow.features.encoders.fast_paths import PLAIN, fast_paths
from bagflow.features.encoders.stain import FITTED_TILES, fit_stain
from bagflow.features.encoders.weights import fetch
from bagflow.features.settings import STAIN_TARGETS, EncoderSettings
from bagflow.features.sharpness import sharpness
from bagflow.features.tile_samples import sample_tiles
from tests.features.plain import cosines


def main(slide: Path, encoder: str = "resnet50", tiles: int = 64) -> None:
    torch.set_num_threads(1)
    seconds: Counter[object] = Counter()

    def timed(part: object, work: Callable[[], object]) -> object:
        start, result = process_time(), work()
        seconds[part] += process_time() - start
        return result

    tiled, settings = TiledSlide(slide), EncoderSettings(name=encoder)
    sample = partial(sample_tiles, SLIDES, tiled.scan, tiled.tile_set)
    pixels, weights = torch.from_numpy(np.stack(sample(tiles))), fetch(settings.name)
    paths = [*fast_paths(settings, CPU), PLAIN]
    encoders = {path: Encoder(settings, weights, CPU, [path] * (path != PLAIN)) for path in paths}
    for path in paths:
        timed(("check", path), partial(encoders[path].check, tiled.tiles))
    stains = {m: timed(("fit", m), lambda m=m: fit_stain(m, sample(FITTED_TILES))) for m in STAIN_TARGETS}
    features = {path: [] for path in paths}
    for batch in pixels.split(CPU_BATCH):
        for path in paths:
            features[path].append(timed(path, partial(encoders[path], batch)))
        resized = batch[:, :224, :224].contiguous()  # of the size that these parts get
        for method, stain in stains.items():
            timed(method, partial(stain, resized))
        timed("sharpness", partial(sharpness, resized[..., 1].float()))

    for path in paths:
        agreement = cosines(np.concatenate(features[path]), np.concatenate(features[PLAIN]))
        rate = f"{len(pixels) / seconds[path]:.1f} tiles/s, {seconds[PLAIN] / seconds[path]:.2f}x plain"
        cosine = f"cosine mean {agreement.mean():.5f}, least {agreement.min():.5f}"
        print(f"{encoders[path].network.path}: {rate}; {cosine}")
    fastest = seconds[paths[0]]
    print(f"the check: as long as {seconds['check', paths[0]] / fastest * len(pixels):.0f} tiles, once a job")
    print(f"sharpness: {seconds['sharpness'] / fastest:.1%}")
    for method in stains:
        fit = seconds["fit", method] / fastest * len(pixels)
        print(
            f"{method}: {seconds[method] / fastest:.1%}, and a fit as long as {fit:.0f} tiles, once a slide"
        )


if __name__ == "__main__":
    typer.run(main)
