"""A store of finished cross-validations, so that more repeats or methods redo nothing."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bagflow import __version__
from bagflow.errors import InputError
from bagflow.tables.methods import estimator
from bagflow.tables.protocols import Run, cross_validate
from bagflow.tables.settings import Benchmarks
from bagflow.tables.table import BagTable
from bagflow.utils.files import atomic_write, digest
from bagflow.utils.source import source_digest

Record = dict[str, Any]


@cache
def _versions() -> dict[str, str]:
    return {"bagflow": __version__} | {
        name: version(name) for name in ("numpy", "scipy", "scikit-learn", "torch")
    }


def records(dataset: str, table: BagTable, settings: Benchmarks, store: Path) -> Iterator[Record]:
    """For each method and run: all that decided its accuracies, and those."""
    if (rarer := min(table.labels.sum(), (1 - table.labels).sum())) < settings.folds:
        raise InputError(
            f"{dataset} has only {rarer} bags of one class, too few for {settings.folds} folds. "
            "Lower `benchmarks.folds`."
        )
    runs = [Run("real", repeat, settings.folds, settings.seed) for repeat in range(settings.repeats)]
    runs += [Run("shuffled", repeat, settings.folds, settings.seed) for repeat in range(settings.shuffles)]
    for name in settings.methods:
        method = estimator(name)
        for run in runs:
            causes = asdict(run) | {
                "random_state": run.random_state,
                "method": name,
                "parameters": {key: repr(value) for key, value in method.get_params().items()},
                "checksum": table.checksum,
                "versions": _versions(),
            }
            path = store / name / f"{digest(causes, source_digest(__name__))}.json"
            if not path.exists():
                with atomic_write(path) as draft:
                    draft.write_text(json.dumps(cross_validate(method, table, run)))
            yield {"dataset": dataset, **causes, "accuracy": json.loads(path.read_text())}
