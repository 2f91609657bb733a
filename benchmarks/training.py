"""Training and clustering speed on large bags, on the GPU if there is one.

    python -m benchmarks.training models          # every model, and DSMIRL with every clustering
    python -m benchmarks.training clustering      # every method, and scikit-learn's spectral clustering
    python -m benchmarks.training torchmil        # AttMIL against torchmil's ABMIL, which it needs

Bags are resident. Each figure is the median of several runs, after one to warm up.
"""

import argparse
import time
from functools import partial

import numpy as np
import torch
from scipy.spatial.distance import pdist
from sklearn.cluster import SpectralClustering
from sklearn.metrics import adjusted_rand_score
from torch import nn

from bagflow.mil.catalogue import MODELS
from bagflow.mil.clustering import METHODS, cluster
from bagflow.mil.estimator import Split
from bagflow.mil.neural import NeuralClassifier
from bagflow.utils.devices import choose_device, has_bfloat16

DEVICE = choose_device()
FEATURES = 1024
RUNS = 3
ABMIL_LIKE = {"widths": (512,), "attention_width": 128, "bag_noise": 0, "batch_size": 1}
BAGS = 128 if DEVICE.type == "cuda" else 2


def now():
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work, runs=RUNS):
    ends = []
    for _ in range(runs + 1):
        work()
        ends.append(now())
    return np.median(np.diff(ends))


def our_rate(bags, name, **settings):
    ends, rows = [], np.arange(len(bags))
    model = MODELS[name](epochs=RUNS + 1, **{"mixed_precision": True} | settings)
    model.fit_splits(bags, rows % 2, [Split(rows)], lambda epoch: ends.append(now()))
    return len(bags) / np.median(np.diff(ends))


def torchmil_rate(bags, mixed):
    """The same layers, dropout and optimiser. Its bags need no standardising or conversion."""
    from torchmil.models import ABMIL

    layers = nn.Sequential(nn.Linear(FEATURES, 512), nn.ReLU(), nn.Dropout(0.25))
    model = ABMIL((FEATURES,), att_dim=128, feat_ext=layers).to(DEVICE)
    optimiser = torch.optim.Adam(model.parameters(), 2e-4, weight_decay=1e-5)
    resident = [torch.from_numpy(bag).to(DEVICE, torch.float32)[None] for bag in bags]
    labels = torch.arange(len(bags), device=DEVICE)[:, None] % 2

    def epoch():
        for bag, label in zip(resident, labels, strict=True):
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=mixed and has_bfloat16(DEVICE)):
                _, losses = model.compute_loss(label, bag)
            optimiser.zero_grad()
            sum(losses.values()).backward()
            optimiser.step()

    return len(bags) / seconds(epoch)


def random_bags(instances, count=BAGS):
    rng = np.random.default_rng(0)
    return [rng.standard_normal((instances, FEATURES), np.float32).astype(np.float16) for _ in range(count)]


def separable(count):
    """Four groups of unequal size in 512 dimensions: the points, and their groups."""
    rng = np.random.default_rng(0)
    groups = rng.choice(4, count, p=[0.5, 0.3, 0.15, 0.05])
    return (rng.normal(size=(4, 512))[groups] + rng.normal(size=(count, 512))).astype(np.float32), groups


def time_models(options):
    rate = partial(our_rate, random_bags(options.instances, options.bags), batch_size=options.batch_size)
    for name in (name for name in MODELS if name != "dsmirl" and issubclass(MODELS[name], NeuralClassifier)):
        print(f"{name:24}{rate(name):9.1f} bags/s", flush=True)
    for method in METHODS:
        print(f"dsmirl, {method:16}{rate('dsmirl', clustering=method):9.1f} bags/s", flush=True)


def time_torchmil(options):
    bags = random_bags(options.instances, options.bags)
    for mixed in (False, True):
        ours, theirs = (
            our_rate(bags, "attmil", mixed_precision=mixed, **ABMIL_LIKE),
            torchmil_rate(bags, mixed),
        )
        precision = "mixed" if mixed else "float32"
        print(f"{precision:8} bagflow {ours:.2f}, torchmil {theirs:.2f} bags/s: {ours / theirs:.2f}x")


def time_clustering(options):
    points, groups = separable(options.instances)
    gamma = 1 / np.median(pdist(points[:500], "sqeuclidean"))
    start = now()
    exact = SpectralClustering(4, gamma=gamma, random_state=0).fit_predict(points)
    theirs = now() - start
    print(f"scikit-learn's spectral {theirs:.2f} s, ARI {adjusted_rand_score(groups, exact):.3f} to truth")
    bag = torch.from_numpy(points).to(DEVICE)[None]
    for method in METHODS:
        work = partial(cluster, bag, torch.ones_like(bag[..., 0], dtype=torch.bool), 4, method)
        ours, agreement = seconds(work, runs=9), adjusted_rand_score(exact, work()[0].cpu())
        print(f"{method:14}{ours * 1e3:8.1f} ms {theirs / ours:6.0f}x, ARI {agreement:.3f} to scikit-learn's")


if __name__ == "__main__":
    parts = {"models": time_models, "clustering": time_clustering, "torchmil": time_torchmil}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--instances", type=int, default=10_000)
    parser.add_argument("--bags", type=int, default=BAGS)
    parser.add_argument("--batch-size", type=int, default=1)
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    print(f"{DEVICE.type}, {torch.get_num_threads()} threads, native bfloat16: {has_bfloat16(DEVICE)}")
    parts[options.part](options)
