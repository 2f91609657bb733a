"""The benchmark branch's requests and files. Importing this loads no method."""

from pathlib import Path
from typing import get_args

from bagflow.config import RESULTS, Config
from bagflow.tables.settings import DATASETS, Benchmarks, ClassicMethod, Method, NeuralMethod
from bagflow.utils.files import digest
from bagflow.utils.settings import Settings

FOLDER = RESULTS / "benchmarks"
DEMO_FOLDER = RESULTS / "demo" / "benchmarks"
DEMO_METHODS: list[Method] = ["open_exponential", "apr_iterated_discrim", "mi_graph", "blend", "dsmirl"]
FAMILIES = {"classic": get_args(ClassicMethod), "neural": get_args(NeuralMethod)}
"""A job runs one family on one table: imports cost seconds, and the store of runs keeps reruns small."""


class Table(Settings):
    dataset: str
    data: Path | None
    downloads: Path
    target: Path
    stamp: tuple[int, ...] = ()
    """Changes when a user's own file does."""


class Score(Settings):
    name: str
    table: Path
    settings: Benchmarks
    store: Path
    target: Path


class Summary(Settings):
    folder: Path
    scores: tuple[Path, ...]


class Demo(Settings):
    folder: Path
    settings: Benchmarks


def benchmark_requests(config: Config) -> dict[str, Settings]:
    """Named `table-KEY`, `score-KEY-FAMILY`, `benchmarks` and `demo_benchmark`."""
    settings = config.benchmarks
    data = settings.data.expanduser() if settings.data else None
    requests: dict[str, Settings] = {}
    scores = []
    for dataset in settings.datasets:
        path = Path(dataset).expanduser()
        key = dataset if dataset in DATASETS else digest(path.name)
        status = path.stat() if dataset not in DATASETS and path.is_file() else None
        table = FOLDER / "work" / "tables" / f"{key}.npz"
        stamp = (status.st_size, status.st_mtime_ns) if status else ()
        requests[f"table-{key}"] = Table(
            dataset=dataset, data=data, downloads=FOLDER / "downloads", target=table, stamp=stamp
        )
        for family, members in FAMILIES.items():
            if methods := [method for method in settings.methods if method in members]:
                scores.append(FOLDER / "work" / "scores" / f"{key}-{family}.json")
                own = settings.model_copy(update={"data": None, "datasets": [dataset], "methods": methods})
                requests[f"score-{key}-{family}"] = Score(
                    name=path.name, table=table, settings=own, store=FOLDER / "runs" / key, target=scores[-1]
                )
    short = Benchmarks(data=data, datasets=["musk1"], methods=DEMO_METHODS, repeats=1, seed=settings.seed)
    return requests | {
        "benchmarks": Summary(folder=FOLDER, scores=tuple(scores)),
        "demo_benchmark": Demo(folder=DEMO_FOLDER, settings=short),
    }
