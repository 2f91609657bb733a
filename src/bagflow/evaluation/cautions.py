"""What a reader should know before trusting a result folder's figures."""

from collections.abc import Iterator

import pandas as pd

from bagflow.cohort.sufficiency import MIN_AT_HORIZON
from bagflow.evaluation.tables import Tables
from bagflow.study.study import Study
from bagflow.tasks import Classification, Survival

MIN_EXTERNAL_EVENTS = 100


def cautions(tables: Tables, predictions: pd.DataFrame, study: Study, is_external: bool) -> Iterator[str]:
    """Write each caution as whole sentences. They are about the leading model."""
    task, (patients, events) = study.cohort.task, tables["against_chance"][["patients", "events"]].iloc[0]
    if is_external and pd.notna(events):
        fewest = min(events, patients - events) if task.classes else events
        if fewest < MIN_EXTERNAL_EVENTS:
            yield (
                f"{'The smallest class has' if task.classes else 'The event happened to'} {fewest} of this "
                f"cohort's {patients} patients. With fewer than {MIN_EXTERNAL_EVENTS}, a validation is "
                "imprecise, so read the intervals and not just the values."
            )
    if isinstance(task, Survival) and task.horizon:
        followed = predictions["bag_id"][predictions["time"] > task.horizon].map(study.patient_of).nunique()
        if followed < MIN_AT_HORIZON:
            yield (
                f"Follow-up passes the horizon of {task.horizon:g} {task.unit} for {followed} of {patients} "
                f"patients, so the figures at the horizon are {'unreliable' if followed else 'undefined'}."
            )
    if isinstance(task, Classification) and task.sensitivity:
        row = tables["sensitivity_target"].iloc[0]
        if row["ci_high"] < task.sensitivity:
            yield (
                f"The threshold was set for a sensitivity of {100 * task.sensitivity:g}%, but achieved "
                f"{row['achieved']:.0%} ({row['ci_low']:.0%} to {row['ci_high']:.0%}) on these patients."
            )
    if isinstance(task, Classification) and task.prevalence:
        yield (
            f"The probabilities are for a prevalence of {100 * task.prevalence:g}%, but PPV, NPV, net "
            f"benefit and calibration are measured on these patients, where it is {events / patients:.0%}."
        )
