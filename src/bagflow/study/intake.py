"""From a sheet's samples to a Study: fingerprint the scans, and name their files in the store."""

from collections import defaultdict

from bagflow.cohort.sheet import ParsedSheet
from bagflow.config import Config
from bagflow.errors import InputError, SampleError
from bagflow.features.cache import cache_entry
from bagflow.features.encoder_key import encoder_key
from bagflow.features.fingerprints import Fingerprints
from bagflow.readers.preprocessing import choose_preprocessing
from bagflow.study.study import Study
from bagflow.utils.wording import quoted


def make_study(
    config: Config, sheet: ParsedSheet, fingerprints: Fingerprints, synthetic: bool = False
) -> tuple[Study, list[str]]:
    """Return the study, and the problems that stop any work on it."""
    scans = {sample.sample_id: sample.scan for sample in sheet.cohort.samples}
    preprocessing, problems = choose_preprocessing(scans, config.tiling, config.ct, config.imported)
    if config.encoder.stain != "none" and (preprocessing.kind == "volume" or preprocessing.imported):
        problems.append(f"Config, `encoder.stain`: {preprocessing.modality.title} have no stain. Remove it.")
    entries, excluded = {}, {}
    try:
        encoder = encoder_key(config.encoder, fingerprints) if preprocessing.modality.has_pixels else ()
    except InputError as error:
        encoder, problems = (), [*problems, *error.problems]
    for name, scan in scans.items():
        try:
            entries[name] = cache_entry(scan, preprocessing, encoder, fingerprints)
        except SampleError as error:
            excluded[name] = str(error)
    study = Study(
        cohort=sheet.cohort,
        preprocessing=preprocessing,
        entries=entries,
        excluded=excluded,
        notes=(),
        synthetic=synthetic,
    )
    notes = (*sheet.notes, *duplicates(study)[1])
    return study.model_copy(update={"notes": notes}), sheet.problems + problems


def duplicates(study: Study) -> tuple[list[str], list[str]]:
    """Find samples with the same content: those that could be trained on and tested, and the rest."""
    alike = defaultdict(list)
    for sample in study.cohort.samples:
        if entry := study.entries.get(sample.sample_id):
            alike[entry.fingerprint, entry.scan.series, entry.scan.roi and entry.tile_set].append(sample)
    leaks, harmless = [], []
    for samples in (samples for samples in alike.values() if len(samples) > 1):
        message = f"{quoted(sample.sample_id for sample in samples)} have the same content"
        if len({sample.patient_id for sample in samples if sample.has_outcome}) > 1:
            leaks.append(
                f"{message} under different patients, so a model could be tested on what it learned. "
                "Keep one."
            )
        else:
            harmless.append(f"{message}.")
    return leaks, harmless


def shared_scans(study: Study, external: Study) -> list[str]:
    """Find the samples of an external cohort that have the content of one of the study's."""
    known = {(entry.fingerprint, entry.scan.series) for entry in study.entries.values()}
    return [name for name, e in external.entries.items() if (e.fingerprint, e.scan.series) in known]
