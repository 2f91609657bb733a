"""The plan of one run. The main process makes it once, and jobs read it back.

Importing this loads neither torch nor any reader, and making a manifest writes nothing into the results.
"""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from bagflow.cohort.folds import fold_problems
from bagflow.cohort.sheet import read_sheet
from bagflow.config import Config
from bagflow.features.cache import CacheEntry, failure_of, is_verified
from bagflow.features.shard import Shard
from bagflow.study.clean import register
from bagflow.study.intake import duplicates, make_study
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import digest
from bagflow.utils.settings import Settings

SAMPLES_PER_SHARD = 128
STAGES = ("tile", "extract")


class Manifest(Settings):
    config: Config
    folder: Path
    study: Study
    problems: list[str]
    """These stop any work."""
    training_problems: list[str]
    """These stop all but masks and features."""
    shards: dict[str, Shard]
    """Those that have work to do, or had some in this folder. The others need no job."""
    annotations: str
    """Changes when an annotation file does."""

    @property
    def paths(self) -> ResultPaths:
        return ResultPaths(self.folder)

    @cached_property
    def study_file(self) -> Path:
        return self.paths.manifest(f"study-{digest(self.study.model_dump_json())}")

    @cached_property
    def frozen(self) -> Path:
        """The manifest on disk. Files are named by their content, so none changes under a running job."""
        path = self.paths.manifest(f"run-{digest(self.model_dump_json())}")
        files = {self.paths.manifest(f"shard-{name}"): shard for name, shard in self.shards.items()}
        for file, content in {**files, self.study_file: self.study, path: self}.items():
            if not file.exists():
                content.save(file)
        register(self.folder, self.config.store.expanduser())
        return path


def plan_study(config: Config, retry: bool = False) -> Manifest:
    sheet = read_sheet(config.model_copy(update={"samples": config.sheet}))
    study, problems = make_study(config, sheet, synthetic=config.samples is None)
    too_few = fold_problems(study.cohort, config.evaluation) if study.cohort.samples else []
    return make_manifest(config, config.folder, study, problems, duplicates(study)[0] + too_few, retry)


def make_manifest(
    config: Config, folder: Path, study: Study, problems: list[str], untrainable: list[str], retry: bool
) -> Manifest:
    """With `retry`, scans that failed before count as work to do."""
    named = {
        _shard_name(ResultPaths(folder), number, shard, retry): shard
        for number, shard in make_shards(config, study).items()
    }
    outlines = [s.annotation.stat() for s in study.cohort.samples if s.annotation]
    return Manifest(
        config=config,
        folder=folder,
        study=study,
        problems=problems,
        training_problems=untrainable,
        shards={name: shard for name, shard in named.items() if name},
        annotations=digest([(file.st_size, file.st_mtime_ns) for file in outlines]),
    )


def make_shards(config: Config, study: Study) -> dict[int, Shard]:
    """Deal the scans by their content, so that each stays in its shard as others come and go."""
    count = config.shards or 1 << (max(len(study.entries) - 1, 0) // SAMPLES_PER_SHARD).bit_length()
    groups: dict[int, dict[Path, CacheEntry]] = defaultdict(dict)
    for entry in study.entries.values():
        groups[int(entry.fingerprint, 16) % count].setdefault(entry.features, entry)
    return {
        number: Shard(
            entries=tuple(entries.values()),
            preprocessing=study.preprocessing,
            encoder=config.encoder,
            weights=config.weights,
            device=config.device,
        )
        for number, entries in sorted(groups.items())
    }


def _shard_name(paths: ResultPaths, number: int, shard: Shard, retry: bool) -> str:
    """Name a shard's jobs, or return "" if it needs none and never had any.

    Snakemake sees only the marker of a finished job. If what it stood for has gone from the store, the name
    moves on to the next attempt, whose marker does not exist.
    """
    entries = [entry for entry in shard.entries if retry or not failure_of(entry)]
    waiting = {
        "tile": not all(entry.tile_set.exists() for entry in entries),
        "extract": not all(map(is_verified, entries)),
    }
    stem, attempt = f"{number}-{digest(shard.model_dump_json())[:12]}", 0
    while paths.shard_done(f"{stem}-{attempt + 1}", "tile").exists():
        attempt += 1
    done = {stage for stage in STAGES if paths.shard_done(f"{stem}-{attempt}", stage).exists()}
    if not done and not any(waiting.values()):
        return ""
    return f"{stem}-{attempt + any(waiting[stage] for stage in done)}"
