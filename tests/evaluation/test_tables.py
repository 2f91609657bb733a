"""The tables of a whole result folder, for every task."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import recall_score, roc_auc_score
from statsmodels.stats.multitest import multipletests

from bagflow.cohort.sample import Cohort, ImageSource, Sample
from bagflow.config import Config
from bagflow.evaluation.characteristics import in_reading_order
from bagflow.evaluation.metrics import METRICS
from bagflow.evaluation.overview import overview
from bagflow.evaluation.results import ALWAYS, read_tables, write_tables
from bagflow.features.cache import CacheEntry
from bagflow.readers.preprocessing import Preprocessing
from bagflow.study.study import Study
from bagflow.tasks import Survival
from tests.evaluation.null_cohorts import TASKS, draw_outcomes
from tests.evaluation.predictors import THREE, TWO, measurements, table

COUNT = 90
MODELS = ("dsmirl", "clinical", "dsmirl+clinical")
EVERY_TASK = TASKS | {"survival": Survival(unit="years", horizon=0.5)}
SEX = np.resize(np.array(["F", "=M", "F", "=M", "F", None], object), COUNT)


def study_of(predictions, task):
    scan, config, samples = ImageSource(path="a.svs"), Config(samples="s.csv"), []
    for number, row in enumerate(predictions.drop_duplicates("bag_id").to_dict("records")):
        clinical = {"Age": 30.0 + number, "Sex": SEX[number], "Born": "1961-02-03"}
        ids = dict.fromkeys(("sample_id", "patient_id", "bag_id"), row["bag_id"])
        outcome = {column: row[column] for column in task.columns if pd.notna(row[task.columns[0]])}
        samples.append(Sample(**ids, **outcome, scan=scan, clinical=clinical, site=f"0{number % 2}"))
    entry = CacheEntry(scan=scan, fingerprint="0", stamp="0", tile_set=Path(), features=Path())
    return Study(
        cohort=Cohort(samples=samples, task=task, covariates=("Age", "Sex"), subgroups=("Sex",)),
        preprocessing=Preprocessing(kind="slide", tiling=config.tiling, ct=config.ct),
        entries={sample.sample_id: entry for sample in samples},
        excluded={},
        notes=(),
        synthetic=True,
    )


def predicted(kind, seed=0):
    """The images and the covariates each see half of the signal."""
    rng = np.random.default_rng(seed)
    images, clinical = 1.5 * rng.normal(size=(2, COUNT))
    _, predict = draw_outcomes(kind, rng, images + clinical)
    scores = zip(MODELS, (images, clinical, images + clinical), strict=True)
    return pd.concat(predict(score).assign(model=name, fold=np.arange(COUNT) // 30) for name, score in scores)


def written(folder, predictions, task, **options):
    folder.mkdir(exist_ok=True)
    write_tables(folder, study_of(predictions, task), predictions, **options)
    return read_tables(folder)


@pytest.mark.parametrize("kind", EVERY_TASK)
def test_every_task_says_what_the_slide_adds(tmp_path, kind):
    task = EVERY_TASK[kind]
    tables = written(tmp_path, predicted(kind), task)
    assert all((tmp_path / f"{name}.csv").exists() for name in ALWAYS)
    assert tables["metrics"][["model", "metric"]].to_numpy().tolist() == [
        [m, k] for m in MODELS for k in task.metrics
    ]
    values = tables["metrics"].query("metric == @task.metrics[0]").set_index("model")["value"]
    claim = tables["added_value"].iloc[0]
    assert claim[["model", "reference"]].tolist() == ["dsmirl+clinical", "clinical"]
    assert claim["difference"] == pytest.approx(values["dsmirl+clinical"] - values["clinical"])
    assert (claim["difference"] > 0) == METRICS[task.metrics[0]].higher_is_better
    joint_and_images = tables["added_value"]["p"].iloc[2], tables["comparisons"]["p"].iloc[1]
    assert joint_and_images[0] == joint_and_images[1]
    assert tables["against_chance"]["p"].iloc[-1] < 0.001
    assert not any(re.search("1961-|Born", file.read_text()) for file in tmp_path.iterdir())


def test_only_a_score_of_images_is_adjusted_for_the_covariates(tmp_path):
    ratios = written(tmp_path, predicted("survival"), EVERY_TASK["survival"])["hazard_ratios"]
    adjusted = ratios.query("adjusted and score == 'risk'")
    assert adjusted[["model", "covariate", "level"]].to_numpy().tolist() == [
        ["dsmirl", "", ""],
        ["dsmirl", "Age", ""],
        ["dsmirl", "Sex", "=M"],
    ]
    assert set(adjusted["patients"]) == {75}


@pytest.mark.parametrize("kind", EVERY_TASK)
@pytest.mark.parametrize("count", [1, 2, 8])
@pytest.mark.filterwarnings("error")
def test_a_tiny_cohort_and_a_model_that_says_nothing_are_measured(tmp_path, kind, count):
    _, predict = draw_outcomes(kind, np.random.default_rng(count), np.zeros(count))
    predictions = pd.concat(predict(np.zeros(count)).assign(model=name) for name in MODELS)
    tables = written(tmp_path, predictions.drop(columns=["repeat", "fold"]), EVERY_TASK[kind])
    assert not (tables["against_chance"]["p"] < 0.05).any()
    assert not (tables["comparisons"]["p"] < 1).any()


def test_an_external_cohort_leaves_out_training_and_unlabelled_bags(tmp_path):
    internal, number = predicted("classification"), np.tile(np.arange(COUNT), 3)
    external = predicted("classification", 1).drop(columns=["repeat", "fold"]).assign(in_training=number < 10)
    external["label"] = external["label"].mask(number >= 70)
    tables = written(tmp_path, external, TWO, development=study_of(internal, TWO))
    kept = external.iloc[10:70]
    assert tables["metrics"]["value"][0] == pytest.approx(roc_auc_score(kept["label"], kept["p_tumour"]))
    assert f"{kept['label'].value_counts().min()} of this cohort's 60" in tables["cautions"]["caution"][0]
    table1 = tables["table1"].set_index(["characteristic", "level"])[
        ["Development (n=90)", "External (n=60)"]
    ]
    assert table1.loc["Age"].to_numpy().tolist() == [["74.5 (52.2 to 96.8)", "69.5 (54.8 to 84.2)"]]
    assert table1.loc["Sex", "External (n=60)"].to_dict() == {
        "=M": "20 (33%)",
        "F": "30 (50%)",
        "Missing": "10 (17%)",
    }
    assert table1.loc["Site"].index.tolist() == ["00", "01"]

    assert all(found.empty for found in written(tmp_path / "new", external.assign(label=None), TWO).values())


@pytest.mark.filterwarnings("error")
def test_repeats_may_test_different_patients(tmp_path):
    everyone, task = predicted("survival").assign(fold=0), TASKS["survival"]
    tested = [everyone[everyone.index < 40], everyone[everyone.index >= 30], everyone[everyone.index == 0]]
    tables = written(tmp_path, pd.concat(rows.assign(repeat=r) for r, rows in enumerate(tested)), task)
    repeats = tables["metrics_by_repeat"][:3]
    assert repeats["bags"].tolist() == [40, 60, 1]
    assert repeats["value"].isna().tolist() == [False, False, True]
    assert tables["metrics"]["value"][0] == pytest.approx(repeats["value"].mean())
    for name in ("against_chance", "log_rank"):
        assert tables[name].loc[0, ["patients", "events"]].tolist() == [
            COUNT,
            everyone["event"][:COUNT].sum(),
        ]
    assert (tables["comparisons"]["p"] < tables["comparisons"]["p_corrected"]).all()


@pytest.mark.parametrize(
    ("models", "warned"), [(("attmil", "linear"), ["attmil"]), (("linear", "clinical"), ["linear"])]
)
def test_a_baseline_that_finds_nothing_has_collapsed_only_if_it_leads(tmp_path, models, warned):
    flat = pd.concat(table(np.arange(8) % 2, np.full(8, 0.5), model=name) for name in models)
    assert written(tmp_path, flat, TWO)["collapses"]["model"].tolist() == warned


@pytest.mark.parametrize(
    "levels",
    [["T2", "T2a", "T10", "TX"], ["3Z", "A3", "AK", "B0"], ["under -1.5", "-1.5 to under 60", "60 and over"]],
)
def test_levels_stand_in_the_order_that_a_reader_expects(levels):
    assert in_reading_order(reversed(levels)) == levels


def test_table_one_describes_each_class(tmp_path):
    truth = np.arange(COUNT) >= 30
    table1 = written(tmp_path, table(truth, 0.2 + 0.6 * truth), TWO)["table1"]
    assert table1.columns[2:].tolist() == ["All (n=90)", "normal (n=30)", "tumour (n=60)"]
    assert table1.iloc[0, 3:].tolist() == ["44.5 (37.2 to 51.8)", "89.5 (74.8 to 104)"]


def test_a_subgroups_difference_has_the_interval_of_two_independent_samples(tmp_path):
    errors = np.abs(np.arange(COUNT) / 30 + np.random.default_rng(0).normal(SEX == "=M", 0.3))
    found = written(tmp_path, measurements(np.zeros(COUNT), errors), TASKS["regression"])[
        "metrics_by_subgroup"
    ]
    rows = found.query("metric == 'mae'").set_index("level")
    assert rows["patients"].to_dict() == {"=M": 30, "F": 45, "Missing": 15}
    assert set(rows["reference"]) == {"F"}
    welch = stats.ttest_ind(errors[SEX == "=M"], errors[SEX == "F"], equal_var=False).confidence_interval()
    assert rows.loc["=M", "difference"] == pytest.approx(np.mean(welch))
    assert rows.loc["=M", ["difference_ci_low", "difference_ci_high"]].tolist() == pytest.approx(
        welch, abs=0.05
    )


def test_each_class_is_set_against_the_rest(tmp_path):
    rng, truth = np.random.default_rng(0), np.arange(COUNT) % 3
    predictions = table(truth, rng.dirichlet(np.ones(3), COUNT), THREE)
    values = written(tmp_path, predictions, THREE)["metrics_by_class"].set_index(["metric", "class"])["value"]
    recalls = recall_score(predictions["label"], predictions["predicted"], average=None)
    assert values["sensitivity"].tolist() == pytest.approx(recalls)
    assert values["auroc", "b"] == pytest.approx(roc_auc_score(truth == 1, predictions["p_b"]))


def test_a_sensitivity_target_is_judged_by_the_calls(tmp_path):
    truth = np.arange(COUNT) % 3 == 0
    calls = np.where(np.arange(COUNT) < 60, "tumour", "normal")
    predictions = table(truth, np.full(COUNT, 0.1), predicted=calls)
    tables = written(tmp_path, predictions, TWO.model_copy(update={"sensitivity": 0.95}))
    row = tables["sensitivity_target"].loc[0, ["target", "achieved", "specificity", "ppv", "npv"]]
    assert row.tolist() == pytest.approx([0.95, 20 / 30, 20 / 60, 20 / 60, 20 / 30])
    assert "achieved 67%" in tables["cautions"]["caution"][0]


def test_a_constant_that_beats_the_mean_of_a_skewed_outcome_is_no_finding(tmp_path):
    truth = np.random.default_rng(0).lognormal(sigma=2, size=COUNT)
    row = written(tmp_path, measurements(truth, np.median(truth)), TASKS["regression"])[
        "against_chance"
    ].iloc[0]
    assert row["value"] < 0.8 * row["chance"]
    assert row["p"] == 1


def test_the_overview_adjusts_over_the_targets_of_each_cohort(tmp_path):
    folders = {kind: tmp_path / kind for kind in ("classification", "regression", "survival")}
    tables = [written(folder, predicted(kind), TASKS[kind]) for kind, folder in folders.items()]
    written(oslo := tmp_path / "oslo", predicted("survival", 1).drop(columns="fold"), TASKS["survival"])
    found = overview(folders, {"survival": {"oslo": oslo}})
    assert found["cohort"].tolist() == ["", "", "", "oslo"]
    assert found["metric"].tolist() == ["auroc", "mae", "c_index", "c_index"]
    for column, source in [("p", "against_chance"), ("added_p", "added_value")]:
        expected = multipletests([target[source]["p"][0] for target in tables], method="holm")[1]
        np.testing.assert_allclose(found[f"{column}_holm"], [*expected, found[column][3]])
