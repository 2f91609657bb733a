"""A model's view of one bag, as rows of the result tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from bagflow.cohort.sample import Sample
from bagflow.features.store import Store
from bagflow.mil.explanation import Explanation
from bagflow.tasks import Task
from bagflow.utils.files import atomic_write

ROWS_IN_GROUP = 100_000


def answer_columns(explanation: Explanation, task: Task, reference: ArrayLike) -> dict[str, Any]:
    """Return one bag's `predicted` and `p_<class>`, or whatever else its task predicts."""
    columns = task.prediction_columns(explanation.answer[None], np.asarray(reference))
    return {name: values.tolist()[0] for name, values in columns.items()}


def outcome_columns(samples: Sequence[Sample], task: Task) -> dict[str, Any]:
    sample = max(samples, key=lambda sample: sample.has_outcome)
    values = {column: getattr(sample, column) for column in task.columns}
    return {"bag_id": sample.bag_id} | {k: int(v) if isinstance(v, bool) else v for k, v in values.items()}


def instance_columns(explanation: Explanation, task: Task) -> dict[str, NDArray[Any]]:
    return {
        "cluster": explanation.cluster,
        "representative": explanation.representative,
        "attention": explanation.attention,
        task.instance_column: explanation.score,
        **{f"p_{name}": explanation.class_probabilities[:, c] for c, name in enumerate(task.classes)},
    }


def instance_tables(
    samples: Sequence[Sample], stores: Sequence[Store], explanation: Explanation, task: Task, **place: object
) -> Iterator[pa.Table]:
    """Hand a bag's instances back to the samples that they came from. `place` holds the first columns."""
    columns, start = instance_columns(explanation, task), 0
    for sample, store in zip(samples, stores, strict=True):
        count = len(store)
        constant = {
            name: pa.repeat(v, count) for name, v in (place | {"sample_id": sample.sample_id}).items()
        }
        values = {name: column[start : start + count] for name, column in columns.items()}
        yield pa.table(constant | dict(zip("xyz", store.coords().T, strict=False)) | values)
        start += count


def write_tables(tables: Iterator[pa.Table], path: Path) -> None:
    """Write tables of one schema to a Parquet file, holding few in memory. With none, write nothing."""
    if (first := next(tables, None)) is None:
        return
    with atomic_write(path) as draft, pq.ParquetWriter(draft, first.schema) as writer:
        waiting, rows = [first], len(first)
        for table in tables:
            if rows >= ROWS_IN_GROUP:
                writer.write_table(pa.concat_tables(waiting))
                waiting, rows = [], 0
            waiting.append(table)
            rows += len(table)
        writer.write_table(pa.concat_tables(waiting))
