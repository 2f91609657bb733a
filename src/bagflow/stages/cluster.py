"""Cluster the encoder's features once, for frozen AIRS."""

from pathlib import Path

from bagflow.inference.frozen_clusters import write_frozen_clusters
from bagflow.mil.settings import Airs
from bagflow.study.study import Study
from bagflow.utils.devices import choose_device


def run(study: Path, airs: Airs, device: str, out: Path) -> None:
    write_frozen_clusters(Study.load(study), airs, choose_device(device), out)
