"""Where results lie. No other module or rule spells out a path inside a result folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bagflow.utils.files import safe_name


@dataclass(frozen=True)
class ResultPaths:
    """The files of a study, one of its targets, an external cohort or a prediction.

    Rules pass wildcards such as "{model}" for names.
    """

    folder: Path

    @classmethod
    def of(cls, study_file: Path) -> Self:
        return cls(study_file.parents[1])

    def target(self, name: str) -> Self:
        return type(self)(self.folder / "targets" / name)

    def external(self, name: str) -> Self:
        return type(self)(self.folder / "external" / name)

    @property
    def work(self) -> Path:
        return self.folder / "work"

    @property
    def study(self) -> Path:
        """The Study as it stands after extraction."""
        return self.work / "study.json"

    @property
    def clusters(self) -> Path:
        return self.work / "clusters.npz"

    @property
    def fits(self) -> Path:
        """Holds a folder for each trained fold, named after all that shaped it."""
        return self.work / "fits"

    @property
    def mask_cards(self) -> Path:
        return self.work / "masks.json"

    @property
    def links(self) -> Path:
        """A stylesheet that shows the overview's links to its targets' reports."""
        return self.work / "links.css"

    @property
    def methods(self) -> Path:
        return self.folder / "methods.txt"

    @property
    def weights_done(self) -> Path:
        return self.work / "weights.done"

    @property
    def heatmaps_done(self) -> Path:
        return self.folder / "heatmaps" / ".done"

    @property
    def shared_folds(self) -> Path:
        return self.work / "shared_folds.json"

    @property
    def history(self) -> Path:
        return self.work / "history.json"

    def generation(self, number: int | str) -> Path:
        return self.work / "generations" / str(number)

    def journal(self, job: str) -> Path:
        """Lists the results that a job wrote."""
        return self.work / "written" / f"{job}.jsonl"

    def manifest(self, name: str) -> Path:
        return self.work / "manifests" / f"{name}.json"

    def shard_done(self, shard: str, stage: str) -> Path:
        return self.work / "shards" / f"{shard}.{stage}"

    def trained(self, group: str, part: int | str) -> Path:
        """Lists the fits of one training job."""
        return self.work / "training" / f"{group}-{part}.json"

    def table(self, name: str) -> Path:
        return self.folder / f"{name}.csv"

    def page(self, name: str) -> Path:
        return self.folder / f"{name}.html"

    def figure(self, name: str, kind: str, section: str = "figures") -> Path:
        return self.folder / section / f"{name}.{kind}"

    def log(self, job: str) -> Path:
        return self.folder / "logs" / f"{job}.log"

    def timing(self, job: str) -> Path:
        return self.folder / "logs" / f"{job}.tsv"

    def model(self, model: str) -> Path:
        return self.folder / "models" / model

    def predictions(self, model: str) -> Path:
        return self.work / "predictions" / f"{model}.parquet"

    def instances(self, model: str) -> Path:
        return self.folder / "instances" / f"{model}.parquet"

    def heatmaps(self, model: str) -> Path:
        return self.folder / "heatmaps" / model

    def qupath(self, model: str) -> Path:
        return self.folder / "qupath" / model

    def heatmap(self, model: str, sample_id: str) -> Path:
        return self.heatmaps(model) / f"{safe_name(sample_id)}.jpg"


LINKS = ResultPaths(Path())
"""The same paths as a page in the folder links to them."""
