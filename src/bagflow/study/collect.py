"""Account for every sample in samples.csv."""

import os

import pandas as pd

from bagflow.cohort.confounders import confounders
from bagflow.errors import COPY_AGAIN, InputError
from bagflow.features.store import Store
from bagflow.readers.feature_files.modality import described, mixtures
from bagflow.stages.requests import Collect
from bagflow.study.study import STUDY
from bagflow.utils.spreadsheets import write_csv

COLUMNS = ["sample_id", "patient_id", "status", "reason", "n_instances", "mpp", "features", "n_dropped"]


def run(request: Collect, threads: int) -> None:
    study = request.outcome()
    facts, corrupt, notes, scanners, makes = {}, {}, [], {}, {}
    for name, item in study.entries.items():
        store = Store(item.features)
        dropped, limit = store.attributes["dropped"], study.preprocessing.tiling.max_corrupt
        loss = f"{dropped:,} of its {len(store) + dropped:,} tiles cannot be decoded"
        if dropped > limit * (len(store) + dropped):
            corrupt[name] = f"{loss}, over the limit of {limit:.0%}. {COPY_AGAIN}"
            continue
        if dropped:
            notes.append(f"`{name}`: {loss}, and were dropped.")
        makes[name] = described(store.attributes["preprocessing"])
        scanners[name] = store.attributes["scan"].get("scanner")
        facts[name] = {
            "n_instances": len(store),
            "mpp": store.attributes["mpp"],
            "features": os.path.relpath(item.features.resolve(), request.folder.resolve()),
            "n_dropped": dropped,
        }
    if problems := mixtures(makes):
        raise InputError(*problems)
    study = study.without(corrupt)
    notes += confounders(study.usable) + confounders(study.usable, scanners, by="scanner")
    study.model_copy(update={"notes": (*study.notes, *notes)}).save(request.folder / STUDY)

    rows = [
        {
            "sample_id": sample.sample_id,
            "patient_id": sample.patient_id,
            "status": "excluded" if sample.sample_id in study.excluded else "ok",
            "reason": study.excluded.get(sample.sample_id, ""),
            **facts.get(sample.sample_id, {"n_instances": 0, "n_dropped": None}),
        }
        for sample in study.cohort.samples
    ]
    write_csv(
        pd.DataFrame(rows, columns=COLUMNS).astype({"n_dropped": "Int64"}), request.folder / "samples.csv"
    )
    for note in (*study.notes, *notes):
        print(f"Note: {note}")
