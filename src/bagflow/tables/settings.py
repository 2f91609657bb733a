"""The config's `benchmarks` section."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import Field, field_validator

from bagflow.utils.settings import Settings

ClassicMethod = Literal[
    "open_exponential",
    "open_network",
    "apr_iterated_discrim",
    "apr_elim_kde",
    "apr_elim_count",
    "apr_gfs_all_positive",
    "apr_all_positive",
    "mi_neural_network",
    "diverse_density",
    "mi_svm",
    "mi_graph",
    "mi_kernel",
    "bag_trees",
    "blend",
]
NeuralMethod = Literal["mi_net", "attmil", "dsmil", "dsmirl", "dsmirl_k3", "dsmirl_k4"]
Method = Literal[ClassicMethod, NeuralMethod]

DATASETS = ("musk1", "musk2", "fox", "tiger", "elephant")


class Benchmarks(Settings):
    """The `benchmarks` target, which compares methods on tables of bags."""

    data: Path | None = None
    """A folder that holds the standard tables. Those that it lacks are downloaded."""
    datasets: list[str] = Field(default=list(DATASETS), min_length=1)
    """Standard tables by name, and your own by path (.csv, .tsv, .data, .arff or .mat)."""
    methods: list[Method] = Field(default=list(get_args(Method)), min_length=1)
    """The methods to compare."""
    repeats: int = Field(default=5, ge=1)
    """How many times to cross-validate, each time on new folds."""
    shuffles: int = Field(default=1, ge=1)
    """How many times to cross-validate on shuffled labels, which shows what chance alone scores."""
    folds: int = Field(default=10, ge=2)
    """Folds of each cross-validation."""
    seed: int = Field(default=0, ge=0)
    """Decides the folds, the shuffles and every random start."""

    @field_validator("methods")
    @classmethod
    def _each_method_once(cls, methods: list[Method]) -> list[Method]:
        return list(dict.fromkeys(methods))

    @field_validator("datasets")
    @classmethod
    def _each_table_has_its_own_name(cls, given: list[str]) -> list[str]:
        datasets = list(dict.fromkeys(text.lower() if text.lower() in DATASETS else text for text in given))
        if unknown := [text for text in datasets if text not in DATASETS and not Path(text).suffix]:
            raise ValueError(f"`{unknown[0]}` is not one of {', '.join(DATASETS)}, nor a file's path")
        if len({Path(text).name for text in datasets}) < len(datasets):
            raise ValueError("two tables have the same file name; rename one")
        return datasets
