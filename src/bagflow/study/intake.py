"""From a config to a Study: read the sheet, fingerprint the scans, and name their places in the store."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from bagflow.cohort.folds import fold_problems
from bagflow.cohort.sample import Cohort
from bagflow.cohort.sheet import ParsedSheet, read_sheet
from bagflow.config import Config
from bagflow.errors import COPY_AGAIN, InputError, SampleError
from bagflow.features.encoders.presets import RESNETS
from bagflow.features.encoders.weights import SHA256, model_files
from bagflow.features.fingerprints import Fingerprints
from bagflow.readers.ct.kind import is_volume
from bagflow.readers.feature_files.modality import is_feature_file
from bagflow.study.study import CacheEntry, Preprocessing, Study
from bagflow.utils.files import digest
from bagflow.utils.wording import quoted

LAYOUT_VERSION = FEATURES_VERSION = 1
"""Raise one only when the same scan and settings must give different instances, or different features."""


@dataclass(frozen=True)
class Intake:
    study: Study
    problems: list[str]
    """These stop any work."""
    training_problems: list[str]
    """These stop all but masks and features."""
    n_bytes: dict[str, int]
    """The size of each item's files."""


def take_in(config: Config, synthetic: bool = False, reading: ParsedSheet | None = None) -> Intake:
    reading = reading or read_sheet(config)
    cohort, problems, store = reading.cohort, list(reading.problems), config.store.expanduser()
    preprocessing, fingerprints = (
        _cutting(cohort, config, problems),
        Fingerprints(store / "fingerprints.json"),
    )
    encoder = () if preprocessing.imported else _encoder_key(config, fingerprints, problems)

    items, excluded, n_bytes, shaping = {}, {}, {}, preprocessing.identity
    for sample in cohort.samples:
        scan = sample.scan
        try:
            found = fingerprints.of(preprocessing.modality.files(scan.path))
            region = scan.roi and fingerprints.of([scan.roi]).content
            if not found.n_bytes:
                raise SampleError(f"It is empty (0 bytes). {COPY_AGAIN}")
        except SampleError as error:
            excluded[sample.sample_id] = str(error)
        except PermissionError as error:
            excluded[sample.sample_id] = (
                f"{Path(error.filename).name} may not be read. Change its permissions."
            )
        else:
            tile_set = digest(LAYOUT_VERSION, found.content, scan.mpp, region, scan.series, shaping)
            features = digest(FEATURES_VERSION, tile_set, *encoder)
            n_bytes[sample.sample_id] = found.n_bytes
            items[sample.sample_id] = CacheEntry(
                scan=scan,
                fingerprint=found.content,
                stamp=found.stamp,
                tile_set=store / "layouts" / f"{tile_set}.npz",
                features=store / "features" / f"{features}.zarr",
            )
    fingerprints.save()

    leaks, copies = _copies(cohort, items)
    notes = (*reading.notes, *copies)
    study = Study(
        cohort=cohort,
        preprocessing=preprocessing,
        items=items,
        excluded=excluded,
        notes=notes,
        synthetic=synthetic,
    )
    return Intake(
        study, problems, leaks + (fold_problems(cohort, config.evaluation) if cohort.samples else []), n_bytes
    )


def _cutting(cohort: Cohort, config: Config, problems: list[str]) -> Preprocessing:
    kinds = defaultdict(list)
    for sample in cohort.samples:
        path = sample.scan.path
        kind = "feature files" if is_feature_file(path) else "CT volumes" if is_volume(path) else "slides"
        kinds[kind].append(sample.sample_id)
    if len(kinds) > 1:
        mixed = " and ".join(f"{kind} ({quoted(kinds[kind])})" for kind in sorted(kinds, reverse=True))
        problems.append(
            f"The sheet mixes {mixed}. One model cannot learn from both: give each kind its own sheet."
        )
    most = max(sorted(kinds, reverse=True), key=lambda kind: len(kinds[kind]), default="slides")
    return Preprocessing(
        kind="volume" if most == "CT volumes" else "slide",
        tiling=config.tiling,
        ct=config.ct,
        imported=config.imported if most == "feature files" else None,
    )


def _encoder_key(config: Config, fingerprints: Fingerprints, problems: list[str]) -> tuple[str, ...]:
    """A download is known by its name alone. If it changes upstream, `collect` refuses the mixture."""
    name, weights = config.encoder.name, config.encoder.weights
    if weights is None:
        return (name, SHA256) if name in RESNETS else (name,)
    try:
        return name, fingerprints.of(model_files(weights.expanduser())).content
    except InputError as error:
        problems += error.problems
        return (name,)


def _copies(cohort: Cohort, items: dict[str, CacheEntry]) -> tuple[list[str], list[str]]:
    """Samples with the same content: those that could be trained on and tested, and the harmless rest."""
    alike = defaultdict(list)
    for sample in cohort.samples:
        if item := items.get(sample.sample_id):
            alike[item.fingerprint, item.scan.series, item.scan.roi and item.tile_set].append(sample)
    leaks, copies = [], []
    for samples in (samples for samples in alike.values() if len(samples) > 1):
        message = f"{quoted(sample.sample_id for sample in samples)} have the same content"
        if len({sample.patient_id for sample in samples if sample.label is not None}) > 1:
            leaks.append(
                f"{message} under different patients, so a model could be tested on what it learned. "
                "Keep one."
            )
        else:
            copies.append(f"{message}.")
    return leaks, copies
