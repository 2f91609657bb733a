"""The report's tables of who was studied, and of what could give a label away."""

from typing import Any

import pandas as pd

from bagflow.render.masks import MaskCard
from bagflow.study.study import Study

MIN_ARTEFACT = 0.005
"""The share of a sample's area from which it counts as marked."""


def cohort_tables(study: Study, masks: list[MaskCard]) -> dict[str, dict[str, Any]]:
    """`columns` and `data` by title. A table is left out if nothing in it varies."""
    cards = {card.sample_id: card for card in masks}
    samples = pd.DataFrame(
        {"Label": s.label, "Site": s.site or "not given", "patient": s.patient_id}
        | cards[s.sample_id].model_dump(include={"instances", "artefact_share", "icc_profile"})
        for s in study.usable.samples
    )
    by_label, by_site, names = (
        samples.groupby("Label"),
        samples.groupby("Site"),
        list(study.cohort.task.names),
    )
    tables = {
        "Size by label": pd.DataFrame(
            {
                "Patients": by_label["patient"].nunique(),
                "Samples": by_label.size(),
                "Median instances": by_label["instances"].median().map("{:,.0f}".format),
            }
        ).reindex(names)
    }
    if samples["Site"].nunique() > 1:
        patients = samples.groupby(["Site", "Label"])["patient"].nunique()
        tables["Patients by site and label"] = patients.unstack(fill_value=0)[names]
    if (samples["artefact_share"] >= MIN_ARTEFACT).any():
        tables["Pen and other artefacts, left out of the bags"] = pd.DataFrame(
            {
                "Samples marked": by_label["artefact_share"].agg(lambda own: _of(own >= MIN_ARTEFACT)),
                "Mean share of area": by_label["artefact_share"].mean().map("{:.1%}".format),
            }
        ).reindex(names)
    if samples["icc_profile"].nunique() > 1:
        profiles = by_site["icc_profile"].agg(_of)
        tables["ICC colour profiles, which are never applied"] = profiles.to_frame("Samples that have one")
    return {
        title: table.reset_index(allow_duplicates=True).to_dict("split") for title, table in tables.items()
    }


def _of(flags: pd.Series) -> str:
    return f"{flags.sum():,} of {len(flags):,}"
