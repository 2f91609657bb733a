"""One table of several targets, with Holm's adjustment over them."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bagflow.evaluation.comparison import holm
from bagflow.evaluation.results import read_table

RESULT = ["model", "metric", "patients", "events", "value", "ci_low", "ci_high", "chance", "tested", "p"]
ADDED = {
    "reference_value": "clinical",
    "value": "joint",
    "difference": "added",
    "ci_low": "added_ci_low",
    "ci_high": "added_ci_high",
    "p": "added_p",
}
COLUMNS = ["target", "cohort", *RESULT, "p_holm", *ADDED.values(), "added_p_holm"]


def overview(
    targets: Mapping[str, Path], external: Mapping[str, Mapping[str, Path]] | None = None
) -> pd.DataFrame:
    """Tabulate COLUMNS for the leading model of each target, from the tables in the targets' folders.

    `external` gives, for a target's name, its external cohorts' folders by name. `cohort` is blank in a
    target's own row. The targets of one cohort are one family of tests.
    """
    rows = []
    for target, folder in targets.items():
        for cohort, place in {"": folder, **(external or {}).get(target, {})}.items():
            result, added = read_table(place, "against_chance"), read_table(place, "added_value")
            if len(result):
                gain = added.iloc[0][list(ADDED)].rename(ADDED).to_dict() if len(added) else {}
                rows.append({"target": target, "cohort": cohort} | result.iloc[0].to_dict() | gain)
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"events": "Int64"})
    for test in ("p", "added_p"):
        table[f"{test}_holm"] = table.groupby("cohort")[test].transform(lambda p: holm(p.to_numpy(float)))
    return table
