"""Clustering each bag's encoder features once, for frozen AIRS. Neither labels nor other bags take part."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from bagflow.features.store import Store, StoredBags
from bagflow.mil.clustering import cluster
from bagflow.mil.settings import Airs
from bagflow.readers.preprocessing import Preprocessing
from bagflow.study.study import Study
from bagflow.utils.files import atomic_write
from bagflow.utils.progress import Progress


def write_frozen_clusters(study: Study, airs: Airs, device: torch.device, path: Path) -> None:
    progress, numbers = Progress("Clustering", len(study.bags), "bags"), []
    for bag in StoredBags([[Store(path) for path in study.stores(bag)] for bag in study.bags]):
        numbers.append(frozen_clusters(bag, study.preprocessing, airs, device))
        progress.advance()
    with atomic_write(path) as draft:
        np.savez(draft, *numbers)


def cluster_count(airs: Airs, preprocessing: Preprocessing) -> int:
    return preprocessing.modality.default_clusters if airs.clusters == "auto" else airs.clusters


def frozen_clusters(
    bag: NDArray[np.float16], preprocessing: Preprocessing, airs: Airs, device: torch.device
) -> NDArray[np.uint8]:
    points = torch.from_numpy(bag).to(device)[None]
    mask = torch.ones(points.shape[:2], dtype=torch.bool, device=device)
    return cluster(points, mask, cluster_count(airs, preprocessing), airs.clustering)[0].byte().cpu().numpy()
