"""Recognising a model's training samples and patients, from hashes that name neither."""

import hashlib
from collections.abc import Iterable
from functools import cache

from bagflow.cohort.cells import lookalike_key
from bagflow.features.cache import CacheEntry
from bagflow.features.store import Store
from bagflow.features.tile_sets import load_tile_set
from bagflow.study.study import Study

ROWS_HASHED = 256
SCRYPT = {"n": 2**11, "r": 8, "p": 1, "dklen": 6}
"""A few milliseconds for each id: little for a cohort, but days for a search of all nine-digit numbers."""


def signatures(study: Study, sample_id: str) -> set[str]:
    """Hash a sample's file, and also its content, which outlasts an edited header or another container."""
    entry = study.entries[sample_id]
    return {entry.fingerprint, _content(entry, study.preprocessing.modality.has_pixels)}


def patient_hashes(study: Study, patients: Iterable[str], salt: str) -> dict[str, str]:
    """Hash patient ids slowly. Sample ids that only stand in for patients say nothing, and give no hash."""
    if study.cohort.patients_assumed:
        return {}
    return {patient: _slow_hash("\0".join(lookalike_key(patient)), salt) for patient in patients}


@cache  # a study's models share their salt
def _slow_hash(text: str, salt: str) -> str:
    return hashlib.scrypt(text.encode(), salt=salt.encode(), **SCRYPT).hex()


def _content(entry: CacheEntry, has_pixels: bool) -> str:
    # Features differ in their last digits from one device to another, and pixels do not.
    if has_pixels:
        content = load_tile_set(entry.tile_set).overview.tobytes()
    else:
        content = Store(entry.features).features(slice(ROWS_HASHED)).tobytes()
    return hashlib.sha256(content).hexdigest()[:24]
