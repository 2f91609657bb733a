"""Download the encoder's weights, unless the store has them."""

from pathlib import Path

from bagflow.features.encoders.weights import download


def run(name: str, target: Path) -> None:
    if not target.exists():
        download(target, name)
