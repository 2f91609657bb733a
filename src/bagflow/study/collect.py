"""Account for every sample once extraction is over."""

import logging
import os

import pandas as pd

from bagflow.cohort.confounders import confounders
from bagflow.errors import COPY_AGAIN, InputError
from bagflow.features.store import Store
from bagflow.study.consistency import file_type_notes, mixed_stores, overridden_pixel_sizes
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import write_csv

log = logging.getLogger(__name__)

COLUMNS = ["sample_id", "patient_id", "status", "reason", "n_instances", "mpp", "features", "n_dropped"]


def collect(planned: Study) -> tuple[Study, dict[str, Store]]:
    """Exclude the samples that gave no usable features. Returns the study, and the stores of the others."""
    study = planned.without_failures()
    stores, corrupt, notes = {}, {}, []
    for name, entry in study.entries.items():
        store = Store(entry.features)
        dropped, limit = store.attributes["dropped"], study.preprocessing.tiling.max_corrupt
        loss = f"{dropped:,} of its {len(store) + dropped:,} tiles cannot be decoded"
        if dropped > limit * (len(store) + dropped):
            corrupt[name] = f"{loss}, over the limit of {limit:.0%}. {COPY_AGAIN}"
            continue
        if dropped:
            notes.append(f"`{name}`: {loss}, and were dropped.")
        if reason := store.attributes.get("stain_not_fitted"):
            notes.append(f"`{name}`: its stain was not normalised, since {reason}.")
        stores[name] = store
    if problems := mixed_stores(study, stores):
        raise InputError(*problems)
    study = study.without(corrupt)
    scanners = {name: store.attributes["scan"].get("scanner") for name, store in stores.items()}
    notes += confounders(study.usable) + confounders(study.usable, scanners, by="scanner")
    sizes = {
        name: (s.attributes["mpp"], s.attributes["scan"].get("stated_mpp")) for name, s in stores.items()
    }
    notes += file_type_notes(study) + overridden_pixel_sizes(sizes)
    return study.model_copy(update={"notes": (*study.notes, *notes)}), stores


def write_samples(planned: Study, paths: ResultPaths) -> Study:
    """Write samples.csv, and the study that every later step reads."""
    study, stores = collect(planned)
    rows = []
    for sample in study.cohort.samples:
        row: dict[str, object] = {"sample_id": sample.sample_id, "patient_id": sample.patient_id}
        if store := stores.get(sample.sample_id):
            row |= {
                "status": "ok",
                "n_instances": len(store),
                "mpp": store.attributes["mpp"],
                "features": os.path.relpath(store.path.resolve(), paths.folder.resolve()),
                "n_dropped": store.attributes["dropped"],
            }
        else:
            row |= {"status": "excluded", "reason": study.excluded[sample.sample_id], "n_instances": 0}
        rows.append(row)
    write_csv(pd.DataFrame(rows, columns=COLUMNS).astype({"n_dropped": "Int64"}), paths.table("samples"))
    study.save(paths.study)
    for note in study.notes:
        log.info(f"Note: {note}")
    return study
