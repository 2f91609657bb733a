"""Which tiles lie in a lesion, for the stages that judge a model's instances."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from bagflow.evaluation.localisation import inside, localisation
from bagflow.evaluation.weighted import Flags
from bagflow.features.tile_sets import load_tile_set
from bagflow.readers.base import Positions
from bagflow.study.outlines import lesion_outline
from bagflow.study.study import Study
from bagflow.tasks import Classification

COLUMNS = ["repeat", "fold", "sample_id", "x", "y", "representative", "attention"]


class Lesions:
    """The outlines of a study's usable samples, or of just those in `bags`.

    Every model and repeat lists a sample's tiles in the same order, so each outline is applied once.
    """

    def __init__(self, study: Study, bags: Collection[str] | None = None) -> None:
        self._study = study
        self._samples = {s.sample_id: s for s in study.usable.samples if bags is None or s.bag_id in bags}
        self._known: dict[str, Flags | None] = {}
        self.annotated = study.preprocessing.modality.has_outlines and any(
            s.annotation for s in self._samples.values()
        )

    def judge(self, instances: pd.DataFrame) -> pd.DataFrame:
        """Tabulate `metric, value` from a table of instances, over the slides whose lesions are known."""
        lesion, judged = np.zeros((2, len(instances)), bool)
        if self.annotated:
            corners = instances[["x", "y"]].to_numpy()
            for (_, name), rows in instances.groupby(["repeat", "sample_id"], observed=True).indices.items():
                if name not in self._known:
                    self._known[name] = self._truth(name, corners[rows]) if name in self._samples else None
                if self._known[name] is not None:
                    lesion[rows], judged[rows] = self._known[name], True
        if not judged.any():
            return pd.DataFrame()
        return localisation(instances.assign(lesion=lesion)[judged])

    def _truth(self, name: str, corners: Positions) -> Flags | None:
        """Mark the tiles in a lesion. A slide of the negative class has none, even with no annotation."""
        sample, task = self._samples[name], self._study.cohort.task
        if not sample.annotation:
            is_negative = isinstance(task, Classification) and sample.label == task.negative
            return np.zeros(len(corners), bool) if is_negative else None
        tile_set = load_tile_set(self._study.entries[name].tile_set)
        outline = lesion_outline(sample, tile_set)
        return None if outline is None else inside(outline, corners, tile_set.extent)


def read_instances(files: list[Path], score: str = "probability") -> pd.DataFrame:
    """Read COLUMNS and, as `probability`, the task's score. Ids are categories, to save memory."""
    columns = [name for name in (*COLUMNS, score) if name in pq.read_schema(files[0]).names]
    table = pd.read_parquet(files, columns=columns, read_dictionary=["sample_id"])
    # A prediction has no folds.
    places = {name: 0 for name in ("repeat", "fold") if name not in table}
    return table.rename(columns={score: "probability"}).assign(**places)
