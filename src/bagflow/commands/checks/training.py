"""Checks of clustering and training."""

from time import perf_counter
from typing import Any

import numpy as np
import torch
from sklearn.metrics import adjusted_rand_score

from bagflow.commands.checks.results import Result, calls_a_second, judged
from bagflow.mil.catalogue import MODELS
from bagflow.mil.clustering import cluster
from bagflow.mil.estimator import Split
from bagflow.mil.neural import NeuralClassifier

WIDTH = 1024
TIMED_EPOCHS = 3


def clustering(method: str, device: torch.device, instances: int) -> Result:
    """Cluster four separate groups of unequal size, on the device and on the CPU."""
    rng = np.random.default_rng(0)
    groups = rng.choice(4, instances, p=[0.5, 0.3, 0.15, 0.05])
    points = torch.tensor(rng.normal(size=(4, 512))[groups] + rng.normal(size=(instances, 512))).float()[None]
    mask = torch.ones(points.shape[:2], dtype=torch.bool)
    on_device = points.to(device), mask.to(device)
    index = adjusted_rand_score(cluster(*on_device, 4, method)[0].cpu(), cluster(points, mask, 4, method)[0])
    rate = calls_a_second(lambda: cluster(*on_device, 4, method).cpu())
    return judged(index > 0.95, f"{rate:,.0f} bags/s, adjusted Rand index {index:.3f} to the CPU")


def training(name: str, device: torch.device, instances: int, **settings: Any) -> Result:
    """Check that a network learns a plain signal in mixed precision, and answers the same on the CPU."""
    network: Any = MODELS[name]
    labels, rng = np.arange(16) % 2, np.random.default_rng(0)
    bags = [rng.normal(label, 1, (rng.integers(1, 400), 32)).astype(np.float32) for label in labels]
    recipe = {"epochs": 8, "batch_size": 2, "learning_rate": 1e-3, "negative": 0, "validation": 0} | settings
    model = network(device=str(device), mixed_precision=True, **recipe).fit(bags, labels)
    on_cpu = network(device="cpu", **recipe).restore(model.state(), model.describe(), model.task_)
    gap = abs(model.predict_proba(bags) - on_cpu.predict_proba(bags)).max()
    timed = network(device=str(device), mixed_precision=True, epochs=TIMED_EPOCHS + 1, **settings)
    rate = _bags_a_second(timed, 128 if device.type == "cuda" else 2, instances)
    figures = f"{rate:,.1f} bags/s, probabilities {gap:.4f} from the CPU"
    return judged(gap < 0.02 and model.score(bags, labels) > 0.85, figures)


def _bags_a_second(model: NeuralClassifier, count: int, instances: int) -> float:
    """The first epoch warms up. Each ends by fetching its loss, which waits for the device."""
    bag = np.random.default_rng(0).standard_normal((instances, WIDTH), np.float32).astype(np.float16)
    rows, ends = np.arange(count), []
    model.fit_splits([bag] * count, rows % 2, [Split(rows)], lambda _: ends.append(perf_counter()))
    return float(count / np.median(np.diff(ends)))
