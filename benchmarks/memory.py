"""Training's peak memory on many large bags, under a limit that the kernel enforces.

    python -m benchmarks.memory FOLDER MODEL BAGS INSTANCES LIMIT_MB

One store of random features stands for every bag, and is read as the workflow reads it. Memory does not grow
with epochs or members, so there is one epoch, and two members.
"""

import resource
import sys
from pathlib import Path

import numpy as np

from bagflow.features.store import Store, seal, write_arrays
from bagflow.inference.bags import StoredFeatures, cache_in_memory
from bagflow.mil.bag import Bag
from bagflow.mil.factory import make_estimator
from bagflow.training.study_bags import CACHE_GB

FEATURES = 1024


def main(folder, model, bags, instances, limit_mb):
    resource.setrlimit(resource.RLIMIT_DATA, (limit_mb * 2**20,) * 2)
    if not (path := folder / f"{instances}.zarr").exists():
        values = (
            np.random.default_rng(0).standard_normal((instances, FEATURES), np.float32).astype(np.float16)
        )
        write_arrays(path, [(np.zeros((instances, 2), np.int64), values)], instances, FEATURES)
        seal(path, {})
    store = Store(path)
    features = [StoredFeatures([store]) for _ in range(bags)]
    cache_in_memory(features, CACHE_GB)
    estimator = make_estimator(model, epochs=1, validation=0.5, cache_gb=CACHE_GB)
    estimator.fit([Bag(each) for each in features], np.arange(bags) % 2)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    size = bags * instances * FEATURES * 2 / 1e9
    print(f"{size:.1f} GB of bags: peak {usage.ru_maxrss / 1024:,.0f} MB, {sum(usage[:2]):.0f} CPU s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
