"""All that the Snakefile needs to know. Importing this loads neither torch nor any reader."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import product
from pathlib import Path
from time import time
from typing import Any

from bagflow.cohort.folds import fold_count
from bagflow.config import Config, load_config
from bagflow.features.cache import reconcile
from bagflow.features.encoders.presets import RESNETS
from bagflow.features.encoders.weights import download_name
from bagflow.mil.catalogue import MODELS
from bagflow.mil.io import fold_name
from bagflow.mil.settings import ModelName
from bagflow.stages import requests
from bagflow.study.clean import register
from bagflow.study.intake import Intake, take_in
from bagflow.study.study import STUDY, CacheEntry, Study
from bagflow.utils.files import digest
from bagflow.utils.settings import Settings

SAMPLES_PER_SHARD = 128


class RequestFiles:
    """Requests on disk, named by their content: a running job's request never changes under it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._current: dict[str, Path] = {}

    def add(self, name: str, request: Settings) -> str:
        path = self._current[name] = self.folder / f"{name}.{digest(request.model_dump_json())}.json"
        if not path.exists():
            request.save(path)
        return str(path)

    def forget_others(self) -> None:
        """So that going back to earlier settings gives a newer file, which any rerun trigger sees."""
        for path in self.folder.glob("*.json"):
            if self._current.get(path.name.split(".")[0], path) != path:
                path.unlink()


class Plan:
    """A study's files and requests. Nothing reads the sheet until it is needed, since the demo's is made."""

    def __init__(self, config: Config, folder: Path | None = None) -> None:
        self.config, self.folder = config, folder or config.folder
        self._started = time()
        self.models = tuple(dict.fromkeys(config.models))
        self.is_demo = config.samples is None
        self.sheet = config.samples or self.folder / f"synthetic-{config.demo}" / "samples.csv"
        self.download = config.store.expanduser() / "weights" / download_name(config.encoder.name)
        self.weights = config.encoder.weights.expanduser() if config.encoder.weights else self.download
        self.files = RequestFiles(self.folder / "work" / "requests")
        self.requests = {name: self.files.add(name, request) for name, request in self._fixed().items()}
        # The download is shared between studies, so its request is too.
        self.requests["weights"] = RequestFiles(self.download.parent).add(
            "weights", requests.Weights(target=self.download, name=_download_of(config.encoder.name))
        )
        if not self.is_demo or self.sheet.exists():
            self.sample_requests  # noqa: B018  Snakemake lists a folder once, so write them before it does.

    def _fixed(self) -> dict[str, Settings]:
        config, folder = self.config, self.folder
        fixed: dict[str, Settings] = {
            "demo": requests.Demo(kind=config.demo, folder=self.sheet.parent),
            "folds": requests.Folds(
                folder=folder, evaluation=config.evaluation, max_excluded=config.max_excluded
            ),
            "cluster": requests.Cluster(folder=folder, airs=config.airs, device=config.device),
            "report": requests.Report(folder=folder, config=config),
        }
        if not self.is_demo:
            del fixed["demo"]
        return fixed

    @cached_property
    def intake(self) -> Intake:
        return take_in(self.config.model_copy(update={"samples": self.sheet}), self.is_demo)

    @property
    def needed_weights(self) -> list[Path]:
        """None for feature files, which are already encoded."""
        return [] if not self.is_demo and self.intake.study.preprocessing.imported else [self.weights]

    @cached_property
    def shards(self) -> dict[str, requests.Shard]:
        """By name, which changes with the content. A sample stays in its shard as others come and go."""
        config, study = self.config, self.intake.study
        count = config.shards or 1 << (max(len(study.entries) - 1, 0) // SAMPLES_PER_SHARD).bit_length()
        groups: dict[int, dict[Path, CacheEntry]] = defaultdict(dict)
        for item in study.entries.values():
            groups[int(item.fingerprint, 16) % count].setdefault(item.features, item)
        shards = {}
        for number, items in sorted(groups.items()):
            shard = requests.Shard(
                items=tuple(items.values()),
                preprocessing=study.preprocessing,
                encoder=config.encoder,
                weights=self.weights,
                device=config.device,
                receipts=self.folder / "work" / "shards",
            )
            name = f"{number}-{digest(shard.model_dump_json())[:12]}"
            shards[name] = shard.model_copy(update={"receipts": shard.receipts / name})
        return shards

    @cached_property
    def sample_requests(self) -> dict[str, str]:
        """The requests that depend on the sheet."""
        intake = self.intake
        problems = tuple(self.problems(training=True))
        wanted: dict[str, Settings] = {
            "check": requests.Check(
                study=intake.study,
                problems=problems,
                evaluation=self.config.evaluation,
                max_excluded=self.config.max_excluded,
            ),
            "masks": requests.Collect(folder=self.folder, study=intake.study, receipts=self.receipts("tile")),
            "collect": requests.Collect(
                folder=self.folder, study=intake.study, receipts=self.receipts("extract")
            ),
        }
        annotations = digest(
            [s.annotation.stat().st_mtime_ns for s in intake.study.cohort.samples if s.annotation]
        )
        seed = self.config.evaluation.seed
        wanted["evaluate"] = requests.Evaluate(
            folder=self.folder, models=self.models, seed=seed, annotations=annotations
        )
        for model in self.models:
            wanted[f"heatmaps-{model}"] = requests.Heatmaps(
                folder=self.folder, model=model, annotations=annotations
            )
        for model in self.models:
            wanted |= self._training(model)
        wanted |= self._shard_requests()
        return {name: self.files.add(name, request) for name, request in wanted.items()}

    def _shard_requests(self) -> dict[str, Settings]:
        register(self.folder, self.config.store.expanduser())
        wanted: dict[str, Settings] = {f"shard-{name}": shard for name, shard in self.shards.items()}
        for name, shard in self.shards.items():
            self.files.add(f"shard-{name}", shard)  # first, since a receipt must be newer than its request
            reconcile(shard)
        return wanted

    @cached_property
    def folds(self) -> list[tuple[int, int]]:
        """Each a repeat and a fold."""
        cohort, evaluation = self.intake.study.cohort, self.config.evaluation
        return list(product(range(evaluation.repeats), range(fold_count(cohort, evaluation))))

    def fits(self, model: str) -> tuple[Path, ...]:
        return tuple(self.folder / "work" / "fits" / model / fold_name(*fold) for fold in self.folds)

    def _training(self, model: ModelName) -> dict[str, Settings]:
        """A job for each fold, so that they spread over cores or nodes, and a finished one is kept."""
        config, fits = self.config, self.fits(model)
        airs = config.airs if model == "dsmirl" else None
        wanted: dict[str, Settings] = {
            f"gather-{model}": requests.Gather(
                folder=self.folder, model=model, airs=airs, fits=fits, bag=config.bag
            )
        }
        for fold, output in zip(self.folds, fits, strict=True):
            wanted[f"train-{model}-{output.name}"] = requests.Train(
                folder=self.folder,
                name=model,
                model=model,
                code=MODELS.digest(model),
                training=config.training,
                airs=airs,
                seed=config.evaluation.seed,
                device=config.device,
                folds=(fold,),
                output=output,
            )
        return wanted

    def receipts(self, stage: requests.ShardStage) -> tuple[Path, ...]:
        return tuple(shard.receipt(stage) for shard in self.shards.values())

    def problems(self, training: bool) -> list[str]:
        return self.intake.problems + (self.intake.training_problems if training else [])

    def closing_lines(self) -> list[str]:
        """Exclusions come last, where they are seen."""
        report, study = self.folder / "report.html", self.folder / STUDY
        lines = [f"Report: {report.resolve()}"] if _written_since(report, self._started) else []
        if any(_written_since(path, self._started) for path in (study, report)):
            lines += Study.load(study).exclusion_lines()
        return lines


def make_plan(settings: Mapping[str, Any]) -> Plan:
    return Plan(load_config(settings))


def _download_of(encoder: str) -> str:
    return "resnet50" if encoder in RESNETS else encoder


def _written_since(path: Path, moment: float) -> bool:
    return path.exists() and path.stat().st_mtime >= moment
