"""List every problem of a cohort at once, from its sheet and its files' headers, and estimate the run."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from bagflow.cohort.confounders import confounders
from bagflow.cohort.folds import fold_problems
from bagflow.errors import InputError, SampleError
from bagflow.features.cache import CacheEntry
from bagflow.readers.base import ImageInfo
from bagflow.study.consistency import file_type_notes, mixed_headers, overridden_pixel_sizes
from bagflow.study.manifest import Manifest
from bagflow.study.outlines import unreadable_annotations
from bagflow.study.planning import trained_folders
from bagflow.study.study import Study
from bagflow.utils.wording import counted, quoted

log = logging.getLogger(__name__)

TRIED_SAMPLES = 6
"""Laid out in full, to learn what share of a scan is tissue."""
LARGEST_TRIED = 200_000
ODD_PIXEL_RATIO = 2.6
"""20x and 40x scans mix in many cohorts, and differ by up to this much."""
INSTANCES_PER_CORE_SECOND = {"CPU": 30, "GPU": 500}
BYTES_PER_INSTANCE = 2 * 1024 + 16
BYTES_PER_SAMPLE = 1_000_000


@dataclass(frozen=True)
class Scans:
    """What the headers of a cohort's scans show."""

    headers: dict[str, ImageInfo]
    excluded: dict[str, str]
    waiting: int
    """How many scans are still to be encoded."""
    instances: float
    """About how many instances those hold."""


def check(manifest: Manifest, threads: int) -> None:
    """Describe each cohort and target. Raises InputError with every problem, if the study cannot run."""
    config, problems = manifest.config, manifest.problems + manifest.training_problems
    trained = {paths.folder for paths in trained_folders(config).values()}
    cohorts: dict[tuple[Path, ...], Scans] = {}
    notes: list[str] = []
    for folder, plan in manifest.folders.items():
        study = Study.load(plan.study)
        name = ", ".join(folder.relative_to(manifest.folder).parts[1::2])
        if plan.models and study.cohort.samples:
            log.info(f"{name}: {_census(study)}" if name else _census(study))
        # Targets share their scans, which are read once.
        if (key := tuple(entry.features for entry in study.entries.values())) not in cohorts:
            headers = (scans := cohorts.setdefault(key, _read_scans(study, threads))).headers
            problems += mixed_headers(headers)
            notes += unreadable_annotations(study.without(scans.excluded))
            notes += _odd_pixel_sizes(headers if study.preprocessing.kind == "slide" else {})
            notes += overridden_pixel_sizes({name: (h.mpp, h.stated_mpp) for name, h in headers.items()})
        study = study.without(cohorts[key].excluded)
        scanners = {name: header.scanner for name, header in cohorts[key].headers.items()}
        confounded = confounders(study.usable) + confounders(study.usable, scanners, by="scanner")
        notes += [*study.notes, *(f"{name}: {note}" if name else note for note in confounded)]
        notes += file_type_notes(study)
        if folder in trained:
            problems += study.exclusion_problems(config.max_excluded)
            if not problems:
                problems += [f"After exclusions: {p}" for p in fold_problems(study.usable, config.evaluation)]
    if any(scans.waiting for scans in cohorts.values()):
        log.info(_estimate(list(cohorts.values()), threads))
    _section("Worth a look", list(dict.fromkeys(notes)))
    _section("Will be excluded", [f"{n}: {why}" for c in cohorts.values() for n, why in c.excluded.items()])
    if problems := list(dict.fromkeys(problems)):
        raise InputError("\n- ".join([f"\nMust be mended ({len(problems)}):", *problems]))
    log.info("\nThe study can run. Corrupt tiles show only later; the `masks` target finds blank slides.")


def _read_scans(study: Study, threads: int) -> Scans:
    entries = study.entries
    with ThreadPoolExecutor(threads) as pool:
        found = dict(zip(entries, pool.map(partial(_read_header, study), entries.values()), strict=True))
        sizes = {
            name: header.max_instances for name, header in found.items() if isinstance(header, ImageInfo)
        }
        small = [name for name, size in sizes.items() if size <= LARGEST_TRIED]
        tried = small[:: max(1, len(small) // TRIED_SAMPLES)][:TRIED_SAMPLES]
        counts = dict(zip(tried, pool.map(partial(_count, study), [entries[n] for n in tried]), strict=True))
    failed = {name: why for name, why in (*found.items(), *counts.items()) if isinstance(why, str)}
    headers = {name: h for name, h in found.items() if isinstance(h, ImageInfo) and name not in failed}
    counted = {name: count for name, count in counts.items() if isinstance(count, int)}
    encodes = bool(counted) and study.preprocessing.modality.has_pixels
    waiting = [name for name in headers if encodes and not entries[name].features.exists()]
    tissue_share = sum(counted.values()) / max(sum(sizes[name] for name in counted), 1)
    instances = tissue_share * sum(sizes[name] for name in waiting)
    return Scans(headers, dict(sorted((study.excluded | failed).items())), len(waiting), instances)


def _read_header(study: Study, entry: CacheEntry) -> ImageInfo | str:
    try:
        return study.preprocessing.modality.read_header(entry.scan)
    except SampleError as error:
        return str(error)


def _count(study: Study, entry: CacheEntry) -> int | str:
    try:
        return len(study.preprocessing.modality.find_tiles(entry.scan).coords)
    except SampleError as error:
        return str(error)


def _odd_pixel_sizes(headers: dict[str, ImageInfo]) -> Iterator[str]:
    sizes = {name: header.mpp for name, header in headers.items() if header.mpp}
    usual = median(sizes.values()) if sizes else 1
    if odd := [name for name, mpp in sizes.items() if max(mpp / usual, usual / mpp) > ODD_PIXEL_RATIO]:
        yield (
            f"The pixel size of {quoted(odd)} is far from the cohort's usual {usual:.3g} µm. "
            "If a file is wrong about it, give the right one in the sheet's `mpp` column."
        )


def _census(study: Study) -> str:
    samples, task = study.cohort.samples, study.cohort.task
    lines = [f"{len(samples):,} samples of {len({sample.patient_id for sample in samples}):,} patients."]
    for name in task.classes if any(sample.has_outcome for sample in samples) else ():
        roles = {getattr(task, role, None): f" ({role})" for role in ("negative", "positive")}
        patients = {sample.patient_id for sample in samples if sample.label == name}
        lines.append(f"  {name}{roles.get(name, '')}: {len(patients):,} patients")
    return "\n".join(lines)


def _estimate(cohorts: list[Scans], threads: int) -> str:
    samples, instances = sum(c.waiting for c in cohorts), sum(c.instances for c in cohorts)
    cpu, gpu = (_duration(instances / (rate * threads)) for rate in INSTANCES_PER_CORE_SECOND.values())
    gigabytes = (instances * BYTES_PER_INSTANCE + samples * BYTES_PER_SAMPLE) / 1e9
    return (
        f"\nLeft to encode: {samples:,} samples, about {instances:,.0f} instances.\n"
        f"With ResNet50 that takes {cpu} on {counted(threads, 'core')}, or {gpu} with a GPU, "
        f"and {gigabytes:,.2f} GB of disk."
    )


def _duration(seconds: float) -> str:
    if seconds < 90:
        return "a minute or less"
    return f"about {seconds / 60:.0f} minutes" if seconds < 5400 else f"about {seconds / 3600:,.1f} hours"


def _section(heading: str, lines: list[str]) -> None:
    if lines:
        log.info("\n- ".join([f"\n{heading} ({len(lines)}):", *lines]))
