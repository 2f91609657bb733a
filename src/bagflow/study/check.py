"""List every problem of a cohort at once, from its sheet and its files' headers, and estimate the run."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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
from bagflow.utils.wording import quoted

log = logging.getLogger(__name__)

TRIED_SAMPLES = 6
"""Laid out in full, to learn what share of a scan is tissue."""
LARGEST_TRIED = 200_000
ODD_PIXEL_RATIO = 2.6
"""20x and 40x scans mix in many cohorts, and differ by up to this much."""
INSTANCES_PER_CORE_SECOND = {"CPU": 30, "GPU": 500}
BYTES_PER_INSTANCE = 2 * 1024 + 16
BYTES_PER_SAMPLE = 1_000_000


def check(manifest: Manifest, threads: int) -> None:
    """Describe each cohort and target. Raises InputError with every problem, if the study cannot run."""
    config, problems = manifest.config, manifest.problems + manifest.training_problems
    trained = {paths.folder for paths in trained_folders(config).values()}
    excluded: dict[tuple[str, ...], dict[str, str]] = {}
    notes: list[str] = []
    for folder, plan in manifest.folders.items():
        study = Study.load(plan.study)
        if plan.models and study.cohort.samples:
            name = ", ".join(folder.relative_to(manifest.folder).parts[1::2])
            log.info(f"{name}: {_census(study)}" if name else _census(study))
        # Targets share their scans, which are read once.
        scans = tuple(str(entry.features) for entry in study.entries.values())
        if scans not in excluded:
            excluded[scans] = _check_scans(study, problems, notes, threads).excluded
        study = study.without(excluded[scans])
        notes += [*study.notes, *confounders(study.usable)]
        if folder in trained:
            problems += study.exclusion_problems(config.max_excluded)
            if not problems:
                problems += [f"After exclusions: {p}" for p in fold_problems(study.usable, config.evaluation)]
    _section("Worth a look", list(dict.fromkeys(notes)))
    _section(
        "Will be excluded", [f"{name}: {why}" for some in excluded.values() for name, why in some.items()]
    )
    if problems := list(dict.fromkeys(problems)):
        raise InputError("\n- ".join([f"\nMust be mended ({len(problems)}):", *problems]))
    log.info("\nThe study can run. Corrupt tiles show only later; the `masks` target finds blank slides.")


def _check_scans(study: Study, problems: list[str], notes: list[str], threads: int) -> Study:
    """Read every header, and add to the problems and notes. Returns the study without the scans that fail."""
    with ThreadPoolExecutor(threads) as pool:
        found = dict(
            zip(study.entries, pool.map(partial(_read_header, study), study.entries.values()), strict=True)
        )
        headers = {name: header for name, header in found.items() if isinstance(header, ImageInfo)}
        small = [name for name, header in headers.items() if header.max_instances <= LARGEST_TRIED]
        tried = small[:: max(1, len(small) // TRIED_SAMPLES)][:TRIED_SAMPLES]
        counts = dict(
            zip(tried, pool.map(partial(_count, study), [study.entries[name] for name in tried]), strict=True)
        )
    study = study.without(
        {name: why for name, why in (*found.items(), *counts.items()) if isinstance(why, str)}
    )
    headers = {name: headers[name] for name in study.entries}

    scanners = {name: header.scanner for name, header in headers.items()}
    problems += mixed_headers(headers)
    notes += [
        *unreadable_annotations(study),
        *_odd_pixel_sizes(headers if study.preprocessing.kind == "slide" else {}),
        *overridden_pixel_sizes({name: (info.mpp, info.stated_mpp) for name, info in headers.items()}),
        *confounders(study.usable, scanners, by="scanner"),
        *file_type_notes(study),
    ]

    counted = {name: count for name, count in counts.items() if isinstance(count, int)}
    if counted and not study.preprocessing.imported:
        log.info(_estimate(study, headers, counted, threads))
    return study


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
    for name in task.classes:
        roles = {getattr(task, role, None): f" ({role})" for role in ("negative", "positive")}
        patients = {sample.patient_id for sample in samples if sample.label == name}
        lines.append(f"  {name}{roles.get(name, '')}: {len(patients):,} patients")
    return "\n".join(lines)


def _estimate(study: Study, headers: dict[str, ImageInfo], counts: dict[str, int], threads: int) -> str:
    share = sum(counts.values()) / sum(headers[name].max_instances for name in counts)
    waiting = [name for name, entry in study.entries.items() if not entry.features.exists()]
    instances = share * sum(headers[name].max_instances for name in waiting)
    cpu, gpu = (instances / (rate * threads) / 3600 for rate in INSTANCES_PER_CORE_SECOND.values())
    gigabytes = (instances * BYTES_PER_INSTANCE + len(waiting) * BYTES_PER_SAMPLE) / 1e9
    return (
        f"Left to encode: {len(waiting):,} samples, about {instances:,.0f} instances "
        f"(judging by {len(counts)}).\n"
        f"With ResNet50, roughly {cpu:,.2f} hours on {threads} cores, or {gpu:,.2f} with a GPU, "
        f"and {gigabytes:,.2f} GB of disk."
    )


def _section(heading: str, lines: list[str]) -> None:
    if lines:
        log.info("\n- ".join([f"\n{heading} ({len(lines)}):", *lines]))
