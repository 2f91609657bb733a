"""How planning, `check` and training grow with the cohort.

    python -m benchmarks.scale plan [--samples 10000]
    python -m benchmarks.scale check SLIDE [--samples 1000]
    python -m benchmarks.scale train [--samples 100 300 1000]

Nothing is encoded. `plan` and `train` fill the store with made-up features, and `plan` stands empty files in
for the results that follow them. `check` takes copies of SLIDE.
"""

import argparse
import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bagflow.config import load_config
from bagflow.features.store import seal, write_arrays
from bagflow.study.manifest import Plan
from benchmarks.measure import PYTHON, timed, workflow

CONFIG = {"samples": "sheet.csv", "study": "s"}
BAG_SHAPE = (3000, 1024)


def write_cohort(count: int, content: bytes = b"") -> None:
    for number in range(count):
        Path(f"{number}.svs").write_bytes(content + b"%d" % number)
    Path("sheet.csv").write_text("path,label\n" + "".join(f"{n}.svs,{n % 2}\n" for n in range(count)))


def fill_store(shape: tuple[int, int]) -> None:
    features = np.random.default_rng(0).normal(size=shape).astype(np.float16)
    write_arrays(Path("one.zarr"), [(np.zeros((shape[0], 2), np.int64), features)], *shape)
    seal(
        Path("one.zarr"),
        {"dropped": 0, "mpp": 0.5, "scan": {}, "preprocessing": {"encoder": {"name": "none"}}},
    )
    for item in Plan(load_config(CONFIG)).intake.study.entries.values():
        shutil.copytree("one.zarr", item.features)
        item.tile_set.parent.mkdir(exist_ok=True)
        item.tile_set.touch()


def plan(count: int) -> None:
    write_cohort(count)
    print(f"{count:,} samples, first dry run: {workflow('--dry-run', **CONFIG)}")
    print(f"dry run: {workflow('--dry-run', **CONFIG)}")
    fill_store((4, 8))
    for outputs in re.findall(r"output: (.*)", workflow("--dry-run", **CONFIG).output):
        for path in map(Path, outputs.split(", ")):
            (path if not path.suffix else path.parent).mkdir(parents=True, exist_ok=True)
            path.touch()
    workflow("--touch", **CONFIG)
    idle = workflow(**CONFIG)
    assert "Nothing to be done" in idle.output
    print(f"run with nothing to do: {idle}")


def check(count: int, slide: Path) -> None:
    write_cohort(count, slide.read_bytes())
    print(f"check on {count:,} slides: {workflow('check', **CONFIG)}")


def train(count: int) -> None:
    write_cohort(count)
    fill_store(BAG_SHAPE)
    workflow("results/s/folds.csv", **CONFIG)
    request = Plan(load_config(CONFIG | {"training": {"epochs": 1}})).sample_requests[
        "train-dsmirl-repeat0-fold0"
    ]
    cost = timed(PYTHON, "-m", "bagflow.stages", "train", request)
    gigabytes = count * np.prod(BAG_SHAPE) * 2 / 1e9
    print(f"{count:,} bags, {gigabytes:.1f} GB of features: one epoch and its scoring in {cost}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("plan", "check", "train"))
    parser.add_argument("slide", type=lambda path: Path(path).resolve(), nargs="?")
    parser.add_argument("--samples", type=int, nargs="+")
    arguments = parser.parse_args()
    defaults = {"plan": [10_000], "check": [1_000], "train": [100, 300, 1_000]}
    for count in arguments.samples or defaults[arguments.what]:
        with TemporaryDirectory() as folder, chdir(folder):
            if arguments.what == "check":
                check(count, arguments.slide)
            else:
                {"plan": plan, "train": train}[arguments.what](count)


if __name__ == "__main__":
    main()
