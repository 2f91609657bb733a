"""What the reports say, for every task, against figures that are worked out here from predictions.csv."""

import re
import shutil
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from bagflow.cohort.settings import ExternalCohort
from bagflow.config import Config
from bagflow.inference.model_card import CohortSize, Decision, Estimate, ModelCard
from bagflow.mil.io import read_card
from bagflow.render.figures.catalogue import OF_EVERY_TASK, PLOTS
from bagflow.render.report import gallery
from bagflow.render.report.cohort import confounder_tables
from bagflow.render.report.masks import read_masks
from bagflow.render.report.overview import write_overview
from bagflow.render.report.prediction import write_prediction_report
from bagflow.render.report.study import load_results, write_external_report, write_report
from bagflow.render.results import Results
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.tasks import Survival
from bagflow.utils.spreadsheets import read_csv
from tests.evaluation.null_cohorts import TASKS
from tests.evaluation.predictors import THREE, TWO
from tests.render.studies import fabricate

SURVIVAL = Survival(unit="years", horizon=0.5)
CLINICAL = {"models": ["ensemble", "linear"], "covariates": ["Age", "Sex"], "subgroups": ["Sex"]}


def read(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


def text(element):
    return " ".join(element.get_text().split())


def svg_text(path):
    return [part.strip() for part in ElementTree.parse(path).getroot().itertext() if part.strip()]


def predictions(paths, model):
    return read_csv(paths.table("predictions"), ["bag_id"]).loc[lambda rows: rows["model"] == model]


def reported(folder, task, **settings):
    config, paths = fabricate(folder, task, **settings), ResultPaths(folder)
    write_report(Study.load(paths.study), config, paths)
    return paths, read(paths.page("report"))


@pytest.fixture(scope="module")
def survival(tmp_path_factory):
    """A study of one target, which has covariates and an external cohort."""
    study = ResultPaths(tmp_path_factory.mktemp("survival"))
    paths, oslo = study.target("os"), study.target("os").external("oslo")
    config = fabricate(paths.folder, SURVIVAL, 30, **CLINICAL)
    config = config.model_copy(update={"external": {"oslo": ExternalCohort(samples="oslo.csv")}})
    fabricate(oslo.folder, SURVIVAL, 12, external=True, seed=1, **CLINICAL)
    write_external_report(Study.load(oslo.study), config, oslo, paths, "oslo", "os")
    write_report(Study.load(paths.study), config, paths, external={"oslo": oslo}, target="os")
    write_overview(Study.load(paths.study), config, study, {"os": paths})
    return study, paths, oslo


def concordance(rows):
    pairs = rows.merge(rows, on="fold").query("event_x == 1 and time_x < time_y")
    return (pairs["risk_x"] > pairs["risk_y"]).mean()


def test_survival_opens_with_its_answer_the_added_value_and_the_external_cohort(survival):
    study, paths, oslo = survival
    rows, external = predictions(paths, "ensemble"), predictions(oslo, "ensemble").assign(fold=0)
    clinical, joint = (concordance(predictions(paths, name)) for name in ("clinical", "ensemble+clinical"))
    for page in (paths.page("report"), study.page("report")):
        for expected in (
            f"On 30 patients ({rows['event'].sum()} events) held out from training, "
            f"the C-index of Ensemble is {concordance(rows):.3f} (95% CI",
            f"is {clinical:.3f} from the clinical data alone, and {joint:.3f} with the slides as well: "
            f"a difference of {joint - clinical:+.3f}",
            f"cohort oslo, the C-index of Ensemble is {concordance(external):.3f}",
            f"The baseline to beat is Linear, at {concordance(predictions(paths, 'linear')):.3f}",
        ):
            assert expected in text(read(page))
    beside = f"held out in the study itself, the C-index of Ensemble is {concordance(rows):.3f}"
    assert beside in text(read(oslo.page("report")))


def test_kaplan_meier_carries_its_numbers_at_risk(survival):
    rows, shown = predictions(survival[1], "ensemble"), svg_text(survival[1].figure("kaplan_meier", "svg"))
    ticks = [float(word) for word in shown[: shown.index("Time (years)")] if re.fullmatch(r"[\d.]+", word)]
    for group, members in rows.groupby("risk_group"):
        start = shown.index(f"{group.capitalize()} risk") + 1
        assert shown[start : start + len(ticks)] == [str((members["time"] >= t).sum()) for t in ticks]
    assert any(line.startswith(f"C-index {concordance(rows):.3f} (95% CI") for line in shown)


def test_every_flagged_external_patient_is_named_and_warned_of_in_their_row(survival):
    page = read(survival[2].page("report"))
    flagged = [f"<b>patient {number}" for number in range(10)]
    assert f"do not trust. 10 patients: {', '.join(flagged)}" in text(page)
    rows = page.select(".cases tr")[1:]
    assert ["do not trust" in text(row) for row in rows] == [True] * 10 + [False] * 2
    assert {text(row.td) for row in rows[:10]} == set(flagged)


def test_the_flow_methods_and_checklist_account_for_everyone(survival):
    paths = survival[1]
    flow = pd.read_csv(paths.figure("flow", "csv"))
    assert flow["patients"].tolist() == [36, 2, 0, 3, 31, 1, 30]
    methods = paths.methods.read_text()
    for expected in (
        "Of 36 patients listed, we left out 2 outside the selection, 3 with no known outcome and 1 whose",
        "Dual Space Multiple Instance Representative Learning (DSMIRL; Zhang et al., BMVC 2022)",
        "into 4 clusters.",
        "The covariates were Age and Sex.",
        "oslo, with 12 patients",
        "checksum 5d06.",
    ):
        assert expected in methods
    assert not re.search(r"[a-z]\.[A-Z]| [.,]|None|nan|[{}_`]", methods)
    states = {text(row.td): text(row.select("td")[1]) for row in read(paths.page("tripod")).select("tr")[1:]}
    assert (states["20c"], states["8a"], states["1, 2"]) == ("Filled", "Partly", "For the authors")


def test_each_figure_is_a_vector_file_beside_its_table_and_inside_the_page(survival):
    paths = survival[1]
    held = {
        a["download"]: b64decode(a["href"].split(",")[1])
        for a in read(paths.page("report")).select("a[download]")
    }
    for name in (*SURVIVAL.plots, *OF_EVERY_TASK):
        for kind in ("svg", "pdf", "csv"):
            assert held[f"{name}.{kind}"] == paths.figure(name, kind).read_bytes()
        assert b"<image" not in held[f"{name}.svg"]
    assert "=$Oslo^$, n = 20" in svg_text(paths.figure("sites", "svg"))


def test_pages_speak_a_clinicians_words_and_users_text_stays_text(survival):
    study, paths, oslo = survival
    for path in (study.page("report"), paths.page("report"), paths.page("masks"), oslo.page("report")):
        page = read(path)
        assert not page.find_all(["script", "i"])
        assert "<i>lost 0.: Its mpp is missing" in text(page)
        words = text(page.body).split("Methods We analysed")[0]
        assert not re.search(r"`|\b(bags?|instances?|nan|None)\b", words)


def test_a_measurement_is_judged_against_the_training_mean(tmp_path):
    paths, page = reported(tmp_path, TASKS["regression"], patients=12)
    rows = predictions(paths, "dsmirl")
    errors, naive = (rows["predicted"] - rows["label"]).abs(), rows["label"].abs().mean()
    assert f"the mean absolute error of DSMIRL is {errors.mean():#.3g} (95% CI" in text(page)
    assert f"against {naive:#.3g} from always predicting the training mean" in text(page)
    listed = [text(row.td) for row in page.select(".cases tr")[1:]]
    assert listed == rows["bag_id"][errors.sort_values(ascending=False).index].tolist()


def test_grades_lead_with_kappa(tmp_path):
    paths, page = reported(tmp_path, TASKS["ordinal"], patients=12)
    rows = predictions(paths, "dsmirl")
    kappa = cohen_kappa_score(rows["label"], rows["predicted"], weights="quadratic")
    assert f"the quadratic kappa of DSMIRL is {kappa:.3f}" in text(page)


def test_each_of_three_classes_has_its_own_curve_and_auroc(tmp_path):
    paths, page = reported(tmp_path, THREE, patients=12, each=2, paper="camelyon16")
    rows, legend = predictions(paths, "dsmirl"), " ".join(svg_text(paths.figure("roc", "svg")))
    aurocs = [roc_auc_score(rows["label"] == name, rows[f"p_{name}"]) for name in THREE.names]
    assert re.findall(r"DSMIRL ([\d.]+) \(", legend) == [f"{auroc:.3f}" for auroc in aurocs]
    assert f"the AUROC of DSMIRL is {np.mean(aurocs):.3f}" in text(page)
    assert "paper 0.953" in text(page)


def test_a_prediction_says_which_model_answered_and_ranks_its_patients(tmp_path):
    fabricate(tmp_path, TWO, 16, external=True)
    paths = ResultPaths(tmp_path)
    rows, study = pd.read_parquet(paths.predictions("dsmirl")), Study.load(paths.study)
    rows.assign(label=None).to_parquet(paths.predictions("dsmirl"))
    card = ModelCard.model_construct(
        **read_card(paths.model("dsmirl")) | {"task": TWO, "decision": Decision(threshold=0.5)},
        bagflow="1.0",
        target="metastasis",
        synthetic=False,
        cohort=CohortSize(patients=300, bags=300, counts={"normal": 200, "tumour": 100}),
        performance={"auroc": Estimate(value=0.91, ci_low=0.87, ci_high=0.94)},
    )
    write_prediction_report(study, card, paths)
    page = read(paths.page("report"))
    for expected in (
        "DSMIRL predicted 16 patients.",
        "predicts metastasis: normal or tumour, from slides.",
        "developed on 300 patients (200 normal, 100 tumour).",
        "AUROC 0.910 (95% CI 0.870 to 0.940).",
    ):
        assert expected in text(page)
    assert [link["download"] for link in page.select("a[download]")] == ["predictions.csv"]
    listed = page.select(".cases tr")[1:]
    shown = {text(row.td): float(text(row.select("td")[3])) for row in listed}
    assert shown == pytest.approx(rows.set_index("bag_id")["p_tumour"].to_dict(), abs=5e-4)
    plain = [shown[text(row.td)] for row in listed if not text(row.select("td")[4])]
    assert plain == sorted(plain, reverse=True) != []


def test_pen_and_colour_profiles_are_set_against_outcome_and_site(survival):
    results = Results.load(study := Study.load(survival[1].study), ["linear"], survival[1])
    blank = read_masks(study, survival[1])[0]
    marks = ({"artefact_share": 0.1 * s.event, "icc_profile": s.site == "007"} for s in study.usable.samples)
    cards = [
        blank.model_copy(update=mark | {"sample_id": name})
        for name, mark in zip(study.entries, marks, strict=True)
    ]
    events = sum(sample.event for sample in study.usable.samples)
    by_outcome, by_site = confounder_tables(results, cards)
    assert [row[3:] for row in by_outcome.rows] == [
        [f"{events} of {events}", "10.0%"],
        [f"0 of {30 - events}", "0.0%"],
    ]
    assert by_site.rows == [["007", "10 of 10"], ["=$Oslo^$", "0 of 20"]]


def test_the_overview_links_to_its_targets_only_while_they_lie_beside_it(survival, tab, tmp_path):
    tab.goto(survival[0].page("report").as_uri())
    tab.get_by_role("link", name="The full report of os", exact=True).click()
    tab.wait_for_url(survival[1].page("report").as_uri())
    tab.goto(shutil.copy(survival[0].page("report"), tmp_path / "alone.html").as_uri())
    assert tab.locator("a:visible:not([download])").count() == 0
    assert "targets/os/report.html" in tab.inner_text("body")


def test_heatmaps_shrink_and_then_stop_to_keep_the_page_small(survival, monkeypatch):
    paths = survival[1]
    config = Config(samples="s.csv", **CLINICAL)
    results = load_results(Study.load(paths.study), config, paths, {})
    whole = gallery.gallery(results)
    featured = sum(len(h.picture.url) for group in whole.featured.values() for h in group)
    monkeypatch.setattr(gallery, "ROOM_BYTES", featured + 20_000)
    small = gallery.gallery(results)
    assert whole.missing == 0 < small.missing < len(whole.others)
    assert all(heatmap.is_reduced for heatmap in small.others)


@pytest.mark.parametrize("task", [*TASKS.values(), SURVIVAL])
def test_every_plot_that_a_task_names_exists(task):
    assert set(task.plots) <= PLOTS.keys()
