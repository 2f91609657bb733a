"""The plan of one run: a manifest for the rules, and the files that their jobs will read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bagflow.cohort.folds import fold_count
from bagflow.config import Config
from bagflow.features.shard import Shard
from bagflow.mil.catalogue import MODELS
from bagflow.study.history import History, Run, next_history, save_history
from bagflow.study.manifest import FolderPlan, Manifest
from bagflow.study.paths import ResultPaths
from bagflow.study.registry import register
from bagflow.study.resources import Sizes
from bagflow.study.shards import shard_jobs
from bagflow.study.study import Study
from bagflow.utils.files import atomic_write, digest
from bagflow.utils.settings import Settings
from bagflow.utils.source import PACKAGE, source_digest


@dataclass
class Plan:
    """Nothing is written until `freeze`, so a dry run leaves no trace."""

    config: Config
    paths: ResultPaths
    run: Run
    model: str = ""
    """Of a prediction: changes when its model does."""
    problems: list[str] = field(default_factory=list)
    training_problems: list[str] = field(default_factory=list)
    studies: dict[Path, Study] = field(default_factory=dict)
    shards: dict[str, Shard] = field(default_factory=dict)
    shared_folds: Path | None = None
    dealt_folds: Path | None = None
    _folders: dict[Path, FolderPlan] = field(default_factory=dict)
    _files: dict[Path, str] = field(default_factory=dict)

    def add_shards(self, study: Study) -> list[str]:
        shards = shard_jobs(self.config, study, self.paths, self.run.retry)
        self.shards |= shards
        for name, shard in shards.items():
            self._files[self.paths.manifest(f"shard-{name}")] = shard.model_dump_json()
        return list(shards)

    def add_folder(self, paths: ResultPaths, study: Study, shards: list[str], models: Sequence[str]) -> None:
        outlines = [sample.annotation.stat() for sample in study.cohort.samples if sample.annotation]
        bags = ([study.entries[s.sample_id] for s in samples] for samples in study.every_bag.values())
        evaluation = self.config.evaluation
        folds = evaluation.repeats * fold_count(study.cohort, evaluation) if models else 0
        self.studies[paths.folder] = study
        self._folders[paths.folder] = FolderPlan(
            study=self.add_file("study", study),
            shards=shards,
            models=list(models),
            annotations=digest([(file.st_size, file.st_mtime_ns, file.st_ino) for file in outlines]),
            sizes=Sizes.of(bags, study.preprocessing.modality, folds),
        )

    def add_file(self, kind: str, content: Settings) -> Path:
        """Name a file by its content, so that none ever changes under a running job."""
        text = content.model_dump_json()
        path = self.paths.manifest(f"{kind}-{digest(text)}")
        self._files[path] = text
        return path

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(
            config=self.config,
            folder=self.paths.folder,
            problems=self.problems,
            training_problems=self.training_problems,
            folders=self._folders,
            shard_sizes={
                name: Sizes.of(([entry] for entry in shard.entries), shard.preprocessing.modality)
                for name, shard in self.shards.items()
            },
            shared_folds=self.shared_folds,
            dealt_folds=self.dealt_folds,
            generation=self._history.generation,
        )

    @cached_property
    def _history(self) -> History:
        folders = [folder.model_dump_json(exclude={"shards"}) for folder in self._folders.values()]
        stages = (file.stem for file in PACKAGE.glob("stages/*.py"))
        models = sorted({name for folder in self._folders.values() for name in folder.models})
        code = source_digest(*(f"bagflow.stages.{stage}" for stage in stages)), *map(MODELS.digest, models)
        plan = digest(self.config.model_dump_json(), folders, code, self.model)
        return next_history(self.paths, plan, self.run)

    def freeze(self, keeps_records: bool = True) -> Path:
        """Write the files that jobs read, and tell the store what is in use. Returns the manifest's path."""
        manifest = self.add_file("run", self.manifest)
        for path, text in self._files.items():
            if not path.exists():
                with atomic_write(path) as draft:
                    draft.write_text(text, encoding="utf-8")
        manifest.touch()  # the latest plan is told by its time
        save_history(self._history, self.paths, keeps_records)
        register(self.paths, self._history.study_id, self.studies.values(), self.config.store.expanduser())
        return manifest
