"""Every table that follows from held-out predictions, for any task and any kind of result folder."""

from collections.abc import Callable, Iterator

import pandas as pd

from bagflow.evaluation import survival_tables
from bagflow.evaluation.bootstrap import HeldOut
from bagflow.evaluation.characteristics import clinical_columns
from bagflow.evaluation.class_tables import by_class, sensitivity_target
from bagflow.evaluation.comparison import COLUMNS, PairedTests, against_chance
from bagflow.evaluation.curves import net_benefit
from bagflow.evaluation.subgroups import by_subgroup
from bagflow.evaluation.summary import Summary, summarise_by
from bagflow.mil.catalogue import MODELS, ModelInfo
from bagflow.study.study import Study
from bagflow.tasks import Classification, Survival

Tables = dict[str, pd.DataFrame]


def model_info(name: str) -> ModelInfo:
    """Look a model up. One from a package that is no longer installed can still be measured."""
    return MODELS.info(name) if name in MODELS.names else ModelInfo()


def prediction_tables(predictions: pd.DataFrame, study: Study, seed: int) -> Tables:
    """Compute the tables, by name, from the `measurable` predictions of every model. The first leads."""
    task, basis = study.cohort.task, (study.cohort.task, study.patient_of, seed)
    held_out = HeldOut(predictions, task, study.patient_of)
    summary = Summary(held_out, task.metrics, seed)
    tables = {
        "metrics": summary.table(),
        "metrics_by_repeat": summary.by_repeat(),
        "against_chance": against_chance(summary),
        "comparisons": pd.DataFrame(columns=COLUMNS),
    }
    if predictions["fold"].nunique() > 1:
        tables["metrics_by_fold"] = summarise_by(["model", "repeat", "fold"], predictions, *basis)
    else:
        tables["metrics_by_fold"] = summary.by_repeat()
        tables["metrics_by_fold"].insert(2, "fold", predictions["fold"].iloc[0])
    placed = predictions.assign(site=predictions["bag_id"].map(study.site_of))
    tables["metrics_by_site"] = summarise_by(["model", "site"], placed, *basis)
    subgroups = clinical_columns(study, study.cohort.subgroups)
    tables["metrics_by_subgroup"] = by_subgroup(predictions, subgroups, *basis)
    if len(held_out.models) > 1:
        tests = PairedTests(held_out, task.metrics[0], seed)
        tables |= {"comparisons": tests.against(held_out.models[0]), "added_value": _added_value(tests)}
    if task.classes:
        tables["metrics_by_class"] = by_class(predictions, *basis)
        tables["net_benefit"] = net_benefit(predictions, task)
    if isinstance(task, Classification) and task.sensitivity:
        tables["sensitivity_target"] = sensitivity_target(tables["metrics"], task.sensitivity)
    if isinstance(task, Survival):
        tables |= dict(_survival(predictions, study, task))
    return tables


def _added_value(tests: PairedTests) -> pd.DataFrame:
    """Test the first joint model against the clinical one, and then the image model against each."""
    for joint in tests.values:
        if (info := model_info(joint)).reads_covariates and info.parts and info.parts[-1] in tests.values:
            images, clinical = info.parts
            pairs = [(joint, clinical), *[(images, clinical), (joint, images)] * (images in tests.values)]
            table = tests.table(pairs)
            return table.assign(
                value=table["model"].map(tests.values), reference_value=table["reference"].map(tests.values)
            )
    return pd.DataFrame()


def _survival(predictions: pd.DataFrame, study: Study, task: Survival) -> Iterator[tuple[str, pd.DataFrame]]:
    covariates = clinical_columns(study, study.cohort.covariates)
    patients = {
        str(model): survival_tables.one_row_a_patient(rows, study.patient_of)
        for model, rows in predictions.groupby("model", sort=False)
    }

    def of_each_model(table: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
        parts = {model: table(rows) for model, rows in patients.items()}
        return pd.concat(parts, names=["model"]).reset_index("model").reset_index(drop=True)

    def hazard_ratios(rows: pd.DataFrame) -> pd.DataFrame:
        # A score that is built from the covariates cannot be held apart from them.
        adjust = not model_info(rows["model"].iloc[0]).reads_covariates
        return survival_tables.hazard_ratios(rows, covariates if adjust else covariates[[]])

    yield "kaplan_meier", of_each_model(survival_tables.risk_group_curves)
    yield "log_rank", of_each_model(survival_tables.risk_group_test)
    yield "hazard_ratios", of_each_model(hazard_ratios)
    if horizon := task.horizon:
        yield (
            "horizon_calibration",
            of_each_model(lambda rows: survival_tables.horizon_calibration(rows, horizon)),
        )
