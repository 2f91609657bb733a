"""The baseline of extraction: OpenSlide, Pillow and a float32 network, in batches of 256 as in CLAM.

    python -m benchmarks.plain SLIDE STORE [--tiles 512]

It encodes the first tiles of STORE again. Start-up, tissue detection and writing are not in its time.
"""

import json
from pathlib import Path
from time import perf_counter

import typer

from bagflow.features.store import Store
from bagflow.utils.devices import choose_device
from tests.features.plain import cosines, plain_features, reference


def main(slide: Path, store: Path, tiles: int = 512) -> None:
    ours, device = Store(store), choose_device()
    made, coords = ours.attributes, ours.coords()[:tiles]
    name = made["preprocessing"]["encoder"]["name"]
    reference(name, device)
    start = perf_counter()
    slide = max(slide.iterdir(), key=lambda file: file.stat().st_size) if slide.is_dir() else slide
    expected = plain_features(slide, coords, int(made["extent"]), 256, name, device)
    rate, agreement = len(coords) / (perf_counter() - start), cosines(ours.features()[:tiles], expected)
    ran = f"{made['device']} {made['precision']}, {made['decoder']}"
    print(json.dumps({"rate": rate, "mean": agreement.mean(), "least": agreement.min(), "ran": ran}))


if __name__ == "__main__":
    typer.run(main)
