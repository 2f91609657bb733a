"""Which tiles lie in a lesion, for the stages that judge a model's instances."""

from pathlib import Path

import numpy as np
import pandas as pd

from bagflow.evaluation.localisation import inside, localisation
from bagflow.evaluation.metrics import Flags
from bagflow.features.tile_sets import load_tile_set
from bagflow.readers.base import Positions
from bagflow.study.outlines import lesion_outline
from bagflow.study.study import Study

COLUMNS = ["repeat", "fold", "sample_id", "x", "y", "representative", "attention", "probability"]


class Lesions:
    """Every model and repeat lists a sample's tiles in the same order, so each outline is applied once."""

    def __init__(self, study: Study) -> None:
        self._study, self._samples = study, {sample.sample_id: sample for sample in study.usable.samples}
        self._known: dict[str, Flags | None] = {}
        self.annotated = study.preprocessing.modality.has_outlines and any(
            s.annotation for s in self._samples.values()
        )

    def judge(self, instances: pd.DataFrame) -> pd.DataFrame:
        """`metric, value` from an instances' table, over the slides whose lesions are known."""
        lesion, judged = np.zeros((2, len(instances)), bool)
        if self.annotated:
            corners = instances[["x", "y"]].to_numpy()
            for (_, name), rows in instances.groupby(["repeat", "sample_id"], observed=True).indices.items():
                if name not in self._known:
                    self._known[name] = self._truth(name, corners[rows])
                if self._known[name] is not None:
                    lesion[rows], judged[rows] = self._known[name], True
        if not judged.any():
            return pd.DataFrame()
        return localisation(instances.assign(lesion=lesion)[judged])

    def _truth(self, name: str, corners: Positions) -> Flags | None:
        """A slide of the negative class holds no lesion, even if it has no annotation."""
        sample = self._samples[name]
        if not sample.annotation:
            return np.zeros(len(corners), bool) if sample.label == self._study.cohort.task.negative else None
        tile_set = load_tile_set(self._study.entries[name].tile_set)
        outline = lesion_outline(sample, tile_set)
        return None if outline is None else inside(outline, corners, tile_set.extent)


def read_instances(files: list[Path]) -> pd.DataFrame:
    """Ids as categories, since a cohort has millions of tiles."""
    return pd.read_parquet(files, columns=COLUMNS, read_dictionary=["sample_id"])
