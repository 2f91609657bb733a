"""How the benchmark is cut into jobs. Importing this loads no method."""

from pathlib import Path
from typing import get_args

from bagflow.tables.settings import DATASETS, Benchmarks, ClassicMethod, Method, NeuralMethod
from bagflow.utils.files import digest

DEMO_METHODS: list[Method] = ["open_exponential", "apr_iterated_discrim", "mi_graph", "blend", "dsmirl"]
FAMILIES = {"classic": get_args(ClassicMethod), "neural": get_args(NeuralMethod)}
"""A job runs one family on one table: imports cost seconds, and the store of runs keeps reruns small."""


def table_names(settings: Benchmarks) -> dict[str, str]:
    """Give each data set, which may be a user's file, a name that is safe in a path."""
    return {name if name in DATASETS else digest(Path(name).name): name for name in settings.datasets}


def scoring_jobs(settings: Benchmarks) -> dict[tuple[str, str], Benchmarks]:
    """Return each job's own settings, by table and family."""
    return {
        (table, family): settings.model_copy(update={"data": None, "datasets": [dataset], "methods": methods})
        for table, dataset in table_names(settings).items()
        for family, members in FAMILIES.items()
        if (methods := [method for method in settings.methods if method in members])
    }


def demo_settings(settings: Benchmarks) -> Benchmarks:
    data = settings.data and settings.data.expanduser()
    return Benchmarks(data=data, datasets=["musk1"], methods=DEMO_METHODS, repeats=1, seed=settings.seed)
