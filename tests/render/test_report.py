from urllib.parse import unquote
from xml.etree import ElementTree

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import roc_auc_score

from bagflow.tasks.classification import Classification
from bagflow.utils.spreadsheets import read_csv
from tests.evaluation.studies import fabricate, measure, write_report

IDS = ["<script>alert(1)</script>", "007", "a b#c?.d", *(f"s{number}" for number in range(21))]


def reported(folder, **settings):
    config = fabricate(folder, IDS, **settings)
    measure(folder, config)
    write_report(folder, config)
    return BeautifulSoup((folder / "report.html").read_bytes(), "html.parser")


def text(element):
    return " ".join(element.get_text(" ").split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report") / "Camelyon16"


@pytest.fixture(scope="module")
def page(folder):
    return reported(folder, models=("dsmirl", "mean", "attmil"), repeats=2)


def test_it_opens_with_the_answer_its_spread_and_the_exclusions(page, folder):
    rows = pd.read_csv(folder / "predictions.csv").query("model == 'dsmirl'")
    aurocs = pd.Series(roc_auc_score(own["label"], own["p_tumour"]) for _, own in rows.groupby("repeat"))
    opening = text(page.body).split("Held-out results")[0]
    assert (
        f"On 24 held-out patients (12 normal, 12 tumour), DSMIRL has an AUROC of {aurocs.mean():.3f}"
        in opening
    )
    assert f"(SD) was {aurocs.std():.3f}" in opening
    assert "<i>lost : It is blank." in opening
    assert "attmil may have collapsed: in 4 folds it gives every instance nearly the same" in opening
    assert opening.count("may have collapsed") == 1


def test_users_text_stays_text_and_every_link_leads_to_a_file(page, folder):
    assert not page.find_all(["script", "i"])
    assert IDS[0] in text(page)
    assert all(picture["src"].startswith("data:") for picture in page.find_all("img"))
    links = {unquote(link["href"]) for link in page.find_all("a") if not link["href"].startswith("#")}
    assert {link for link in links if not (folder / link).exists()} == {"samples.csv"}
    assert sum(link.endswith(".jpg") for link in links) == len(IDS)
    assert "=$Oslo^$ (n=2)" in ElementTree.parse(folder / "figures/sites.svg").getroot().itertext()
    assert set(pd.read_csv(folder / "metrics_by_site.csv")["site"]) == {"007", "'=$Oslo^$"}


def test_each_figure_is_a_vector_file_beside_its_table(page, folder):
    drawn = sorted((folder / "figures").glob("*.svg"))
    assert len(drawn) == 7
    for figure in drawn:
        assert b"<image" not in figure.read_bytes()
        assert "dsmirl" in set(pd.read_csv(figure.with_suffix(".csv"))["model"])


def test_folds_sites_and_outlines_are_measured(page, folder):
    predictions = read_csv(folder / "predictions.csv", ["bag_id"])
    by_fold = pd.read_csv(folder / "metrics_by_fold.csv").query("metric == 'auroc'")
    assert by_fold.set_index(["model", "repeat", "fold"])["value"].to_dict() == pytest.approx(
        {
            place: roc_auc_score(own["label"], own["p_tumour"])
            for place, own in predictions.groupby(["model", "repeat", "fold"])
        }
    )
    assert "=$Oslo^$ 2 undefined" in text(page)
    found = pd.read_csv(folder / "metrics.csv").query("model == 'dsmirl'").set_index("metric")["value"]
    assert found["tile_auroc":].tolist() == [1, 0.5, 1, 2]


def test_the_gallery_leads_with_the_most_confident_error(page, folder):
    rows = read_csv(folder / "predictions.csv", ["bag_id"]).query("model == 'dsmirl' and repeat == 0")
    errors = rows[rows["label"] != rows["predicted"]].set_index("bag_id")
    shown = page.find("h3", string="Most confident errors").find_next("summary").b.text
    alike = errors[errors["label"] == errors["label"][shown]]
    assert shown == alike[["p_normal", "p_tumour"]].max(axis=1).idxmax()


def test_pen_profiles_the_paper_and_the_methods_are_shown(page, folder):
    for expected in (
        "normal 0 of 12 0.0% tumour 12 of 12 10.0%",
        "007 0 of 22 =$Oslo^$ 2 of 2",
        "paper 0.953",
    ):
        assert expected in text(page)
    methods = (folder / "methods.txt").read_text().strip()
    assert methods in text(page)
    for expected in (
        "DSMIRL, Mean pooling and AttMIL",
        "(K = 4)",
        "sha256 5d06",
        "2 repeats (seed 0",
        "torch 1.0",
    ):
        assert expected in methods


def test_three_classes_and_two_slides_a_patient(tmp_path):
    page = reported(tmp_path / "s", classes=Classification(names=("$a^$", "<i>", "_c")), each=2)
    rows = pd.read_csv(tmp_path / "s/predictions.csv")
    auroc = roc_auc_score(rows["label"], rows.filter(like="p_"), multi_class="ovr")
    assert f"(4 $a^$, 4 <i>, 4 _c), DSMIRL has an AUROC of {auroc:.3f}" in text(page)
    assert "paper" not in text(page)
    instances = pd.read_parquet(tmp_path / "s/instances/dsmirl.parquet")
    highest = instances.groupby("sample_id")["probability"].max()
    for case in page.select("details:has(img)"):
        own = [link.text for link in case.p.find_all("a")]
        assert case.img["alt"] == f"Heatmap of {highest[own].idxmax()}"
