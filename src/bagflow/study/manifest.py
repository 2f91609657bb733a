"""What the rules need to know of one run. The main process plans it once, and jobs read it back."""

from pathlib import Path

from bagflow.config import Config
from bagflow.study.paths import ResultPaths
from bagflow.study.resources import Sizes
from bagflow.utils.settings import Settings


class FolderPlan(Settings):
    """The plan for one result folder: the study itself, a target, an external cohort or a prediction."""

    study: Path
    """Its Study before extraction."""
    shards: list[str]
    """Those that have work to do, or had some for this study. The others need no job."""
    models: list[str]
    annotations: str
    """Changes when an annotation file does."""
    sizes: Sizes


class Manifest(Settings):
    config: Config
    folder: Path
    problems: list[str]
    """These stop any work."""
    training_problems: list[str]
    """These stop all but masks and features."""
    folders: dict[Path, FolderPlan]
    shard_sizes: dict[str, Sizes]
    shared_folds: Path | None = None
    """The folds that several targets share."""
    dealt_folds: Path | None = None
    """The same, with what they were dealt for."""
    generation: int = 0
    """Rises when all results must be made again. See history.py."""

    @property
    def paths(self) -> ResultPaths:
        return ResultPaths(self.folder)
