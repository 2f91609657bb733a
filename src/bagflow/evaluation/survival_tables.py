"""The tables that only survival has. They count each patient once."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from bagflow.evaluation.characteristics import in_reading_order
from bagflow.evaluation.comparison import CROSS_VALIDATED_VARIANCE
from bagflow.evaluation.cox import cox
from bagflow.evaluation.kaplan_meier import kaplan_meier, log_rank, median_follow_up, median_survival
from bagflow.evaluation.metrics import CONFIDENCE
from bagflow.evaluation.weighted import Flags, Floats

GROUPS = ("high", "low")
MAX_CALIBRATION_GROUPS = 5
PATIENTS_PER_GROUP = 20
MIN_EVENTS_PER_TERM = 10


def one_row_a_patient(predictions: pd.DataFrame, patient_of: Mapping[str, str]) -> pd.DataFrame:
    """Keep one model's first test of each patient and, of several bags, the one of median risk.

    If repeats test different patients, the folds of later repeats are numbered on from those of the first.
    """
    first = predictions["repeat"].groupby(predictions["bag_id"].map(patient_of)).transform("min")
    rows = predictions[predictions["repeat"] == first].sort_values(["risk", "bag_id"])
    rows = rows.assign(fold=rows.groupby(["repeat", "fold"]).ngroup())
    bags = rows.groupby(rows["bag_id"].map(patient_of))["risk"]
    return rows[bags.cumcount() == bags.transform("size") // 2]


def risk_group_curves(patients: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the Kaplan-Meier curve of each risk group that has patients."""
    curves = {group: kaplan_meier(*_outcomes(rows)) for group, rows in patients.groupby("risk_group")}
    return pd.concat(curves, names=["risk_group"]).reset_index("risk_group")


def risk_group_test(patients: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the log-rank test of the two risk groups, with their sizes and medians, in one row."""
    time, event = _outcomes(patients)
    groups = {name: (patients["risk_group"] == name).to_numpy() for name in GROUPS}
    chi2 = log_rank(time, event, groups["high"])
    row = {"patients": len(time), "events": event.sum(), "median_follow_up": median_follow_up(time, event)}
    row |= {f"patients_{name}": rows.sum() for name, rows in groups.items()}
    for name, rows in groups.items():
        row[f"median_survival_{name}"] = median_survival(time[rows], event[rows]) if rows.any() else np.nan
    return pd.DataFrame(
        [row | {"chi2": chi2, "p": chdtrc(1, chi2), "p_corrected": chdtrc(1, chi2 / _inflation(patients))}]
    )


def horizon_calibration(patients: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Set the mean predicted risk by the horizon against Kaplan-Meier's, in groups of about equal size."""
    count = np.clip(len(patients) // PATIENTS_PER_GROUP, 1, MAX_CALIBRATION_GROUPS)
    risk = patients["p_event"].to_numpy(float)
    groups, rows = np.quantile(risk, np.arange(1, count) / count).searchsorted(risk), []
    for number, (_, group) in enumerate(patients.groupby(groups)):
        curve = kaplan_meier(*_outcomes(group))
        last = curve[curve["time"] <= horizon].iloc[-1]
        is_known = curve["time"].max() >= horizon or last["survival"] == 0
        observed = 1 - last[["survival", "ci_high", "ci_low"]] if is_known else [np.nan] * 3
        rows.append([number, len(group), group["p_event"].mean(), *observed])
    return pd.DataFrame(rows, columns=["group", "patients", "predicted", "observed", "ci_low", "ci_high"])


def hazard_ratios(patients: pd.DataFrame, covariates: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the hazard ratios of the risk and of the risk group, alone and adjusted for any covariates.

    `covariates` has a row for each bag, under its id. An adjusted fit leaves out the patients who lack one.
    """
    covariates = covariates.loc[patients["bag_id"]].dropna(axis=1, how="all")
    risk, by_fold = patients["risk"].astype(float), patients.groupby("fold")["risk"]
    # Each fold has its own offset, which is no part of the spread between patients.
    squares = ((risk - by_fold.transform("mean")) ** 2).sum()
    spread = np.sqrt(squares / (len(patients) - by_fold.ngroups)) if by_fold.nunique().max() > 1 else np.inf
    scores = {
        "risk": (risk / spread).to_numpy(),
        "risk_group": (patients["risk_group"] == "high").to_numpy(float),
    }
    parts = []
    for name, score in scores.items():
        parts.append(_fit(patients, score, covariates[[]]).assign(score=name, adjusted=False))
        if covariates.shape[1]:
            parts.append(_fit(patients, score, covariates).assign(score=name, adjusted=True))
    table = pd.concat(parts, ignore_index=True)
    return table[["score", "adjusted", *table.columns[:-2]]]


def _fit(patients: pd.DataFrame, score: Floats, covariates: pd.DataFrame) -> pd.DataFrame:
    complete = covariates.notna().all(axis=1).to_numpy(bool)
    time, event = _outcomes(patients[complete])
    # The score comes last, so that it is the term to be dropped if the covariates determine it.
    terms = _terms(covariates[complete], event) | {("", "", ""): score[complete]}
    design, folds = np.column_stack(list(terms.values())), patients["fold"].to_numpy()[complete]
    coefficients, errors = cox(time, event, design, folds)
    margin = ndtri((1 + CONFIDENCE) / 2) * errors
    table = pd.DataFrame(list(terms), columns=["covariate", "level", "reference"])
    with np.errstate(over="ignore"):
        table[["hazard_ratio", "ci_low", "ci_high"]] = np.exp(coefficients + np.outer([0, -1, 1], margin)).T
    few = f"Under {MIN_EVENTS_PER_TERM} events a term." * bool(event.sum() < MIN_EVENTS_PER_TERM * len(terms))
    chi2, inflation = (coefficients / errors) ** 2, np.r_[np.ones(len(terms) - 1), _inflation(patients)]
    table = table.assign(p=chdtrc(1, chi2), p_corrected=chdtrc(1, chi2 / inflation))
    table = table.assign(patients=len(time), events=event.sum())
    table["note"] = np.where(np.isnan(coefficients), "These patients give no finite estimate.", few)
    return table.take(np.roll(table.index, 1))


def _terms(covariates: pd.DataFrame, event: Flags) -> dict[tuple[str, str, str], Floats]:
    """Keep a number as it is, and set each level of a category against its commonest that has an event."""
    terms = {}
    for name, values in covariates.items():
        if values.dtype == float:
            terms[str(name), "", ""] = values.to_numpy()
        elif len(values):
            levels, counts = in_reading_order(values.unique()), values.value_counts()
            with_events = set(values[event])
            reference = max(levels, key=lambda level: (level in with_events, counts[level]))
            terms |= {
                (str(name), level, reference): (values == level).to_numpy(float)
                for level in levels
                if level != reference
            }
    return terms


def _inflation(patients: pd.DataFrame) -> int:
    return CROSS_VALIDATED_VARIANCE if patients["fold"].nunique() > 1 else 1


def _outcomes(patients: pd.DataFrame) -> tuple[Floats, Flags]:
    return patients["time"].to_numpy(float), patients["event"].to_numpy(bool)
