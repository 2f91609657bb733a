"""Cluster each bag's encoder features once, for frozen AIRS. Neither labels nor other bags take part."""

import numpy as np
import torch
from numpy.typing import NDArray

from bagflow.features.store import Store, StoredBags
from bagflow.mil.clustering import cluster
from bagflow.mil.settings import Airs
from bagflow.stages.requests import Cluster
from bagflow.study.study import CLUSTERS, STUDY, Preprocessing, Study
from bagflow.utils.devices import choose_device
from bagflow.utils.files import atomic_write
from bagflow.utils.progress import Progress


def run(request: Cluster, threads: int) -> None:
    study, device = Study.load(request.folder / STUDY), choose_device(request.device)
    progress, numbers = Progress("Clustering", len(study.bags), "bags"), []
    for bag in StoredBags([[Store(path) for path in study.stores(bag)] for bag in study.bags]):
        numbers.append(frozen_clusters(bag, study.preprocessing, request.airs, device))
        progress.advance()
    with atomic_write(request.folder / CLUSTERS) as draft:
        np.savez(draft, *numbers)


def frozen_clusters(
    bag: NDArray[np.float16], preprocessing: Preprocessing, airs: Airs, device: torch.device
) -> NDArray[np.uint8]:
    points = torch.from_numpy(bag).to(device)[None]
    mask = torch.ones(points.shape[:2], dtype=torch.bool, device=device)
    return cluster(points, mask, preprocessing.clusters(airs), airs.clustering)[0].byte().cpu().numpy()
