"""Measure how planning, `check`, importing and training grow with the cohort.

    python -m benchmarks.scale plan [--samples 10000] [--targets 10]
    python -m benchmarks.scale check SLIDE [--samples 1000]
    python -m benchmarks.scale import FEATURE_FILE [--samples 100]
    python -m benchmarks.scale train [--samples 100 300 1000]

Nothing is encoded. `plan` and `train` fill the store with made-up features. `check` takes copies of SLIDE,
and `import` copies of FEATURE_FILE.
"""

import argparse
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bagflow.config import load_config
from bagflow.features.store import seal, write_arrays
from bagflow.features.tile_sets import VERSION
from bagflow.study.paths import ResultPaths
from bagflow.study.planning import plan_study
from benchmarks.measure import seconds_by_rule, workflow

CONFIG = {"samples": "sheet.csv", "study": "s"}
PATHS = ResultPaths(Path("results/s"))
BAG_SHAPE = (3000, 1024)


def write_cohort(count: int, like: Path | None = None, targets: int = 0) -> None:
    """Write scans that differ in their last bytes, and a sheet with `label` and a column for each target."""
    content, suffix = (like.read_bytes(), like.suffix) if like else (b"", ".svs")
    rows = [",".join(["path", "label", *(f"t{number}" for number in range(targets))])]
    for number, labels in enumerate(np.random.default_rng(0).choice(["a", "b"], (count, 1 + targets))):
        Path(f"{number}{suffix}").write_bytes(content + b"%d" % number)
        rows.append(",".join([f"{number}{suffix}", *labels]))
    Path("sheet.csv").write_text("\n".join(rows))


def fill_store(shape: tuple[int, int]) -> None:
    features = np.random.default_rng(0).normal(size=shape).astype(np.float16)
    write_arrays(Path("one.zarr"), [(np.zeros((shape[0], 2), np.int64), features)], *shape)
    made = {"scan": {}, "preprocessing": {"encoder": {"name": "none"}}}
    np.savez("one.npz", version=VERSION)
    for entry in plan_study(load_config(CONFIG)).studies[PATHS.folder].entries.values():
        shutil.copytree("one.zarr", entry.features)
        seal(entry.features, {"dropped": 0, "mpp": 0.5, **made})
        entry.tile_set.parent.mkdir(exist_ok=True)
        shutil.copy("one.npz", entry.tile_set)


def plan(count: int, targets: int) -> None:
    write_cohort(count, targets=targets)
    config = CONFIG | {"targets": {f"t{number}": {"column": f"t{number}"} for number in range(targets)}}
    print(f"{count:,} samples, {targets or 1} targets, first dry run: {workflow('--dry-run', **config)}")
    print(f"dry run: {workflow('--dry-run', **config)}")
    fill_store((4, 8))
    print(f"dry run with all features stored: {workflow('--dry-run', **config)}")


def check(count: int, slide: Path) -> None:
    write_cohort(count, slide)
    print(f"check on {count:,} slides: {workflow('check', **CONFIG)}")


def import_files(count: int, file: Path) -> None:
    write_cohort(count, file)
    print(f"{count:,} feature files of {file.stat().st_size / 1e6:.3g} MB: {workflow('features', **CONFIG)}")


def train(count: int) -> None:
    write_cohort(count)
    fill_store(BAG_SHAPE)
    config = CONFIG | {"models": ["dsmirl"], "training": {"epochs": 1}, "evaluation": {"folds": 2}}
    cost = workflow(PATHS.trained("models", "0of1"), **config)
    gigabytes = count * np.prod(BAG_SHAPE) * 2 / 1e9
    print(f"{count:,} bags, {gigabytes:.1f} GB of features, two folds of one epoch: {cost}")
    print(f"  training and scoring: {seconds_by_rule()['train']:.1f} s")


def main() -> None:
    counts = {"plan": [10_000], "check": [1_000], "import": [100], "train": [100, 300, 1_000]}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=counts)
    parser.add_argument("file", type=lambda path: Path(path).resolve(), nargs="?")
    parser.add_argument("--samples", type=int, nargs="+")
    parser.add_argument("--targets", type=int, default=0)
    arguments = parser.parse_args()
    for count in arguments.samples or counts[arguments.what]:
        with TemporaryDirectory() as folder, chdir(folder):
            if arguments.what == "plan":
                plan(count, arguments.targets)
            elif arguments.what == "train":
                train(count)
            else:
                {"check": check, "import": import_files}[arguments.what](count, arguments.file)


if __name__ == "__main__":
    main()
