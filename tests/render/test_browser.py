"""The report as it is really read: copied alone to another folder, on a tablet, and on paper."""

import re
import shutil
import subprocess

import pytest

from bagflow.render.report.study import write_report
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import read_csv
from tests.browser import LAPTOP, TABLET
from tests.evaluation.predictors import TWO
from tests.render.studies import ODD_IDS, fabricate

PATIENTS, EACH, LOST = 18, 2, 17
MODELS = ["dsmirl", "linear", "attmil", "clam_sb", "transmil", "mean", "max"]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    paths = ResultPaths(tmp_path_factory.mktemp("study"))
    config = fabricate(
        paths.folder, TWO.model_copy(update={"sensitivity": 0.9}), PATIENTS, EACH, LOST, models=MODELS
    )
    write_report(Study.load(paths.study), config, paths)
    return paths


@pytest.fixture
def alone(paths, tab, tmp_path):
    """The report, open in a folder of its own."""
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(url := shutil.copy(paths.page("report"), tmp_path / "report.html").as_uri())
    yield tab
    assert {request for request in requests if not request.startswith("data:")} == {url}


def test_alone_it_is_whole_and_its_files_download(alone, paths):
    dead = """links => links.map(a => a.getAttribute('href'))
        .filter(href => !href.startsWith('data:'))
        .filter(href => !(href[0] == '#' && document.getElementById(href.slice(1))))"""
    assert alone.eval_on_selector_all("a", dead) == []
    assert alone.eval_on_selector_all("img", "images => images.every(image => image.naturalWidth > 0)")
    assert alone.locator("img[alt^='Heatmap of']").count() == PATIENTS * EACH
    assert alone.locator("script").count() == 0
    assert "holds patient and sample ids and pictures of their tissue" in alone.inner_text("body")
    for file in (paths.figure("roc", "pdf"), paths.figure("roc", "svg"), paths.table("predictions")):
        with alone.expect_download() as download:
            alone.click(f"a[download='{file.name}']")
        assert download.value.path().read_bytes() == file.read_bytes()


def test_the_first_screen_says_what_the_sensitivity_target_achieved(alone, paths):
    rows = read_csv(paths.table("predictions"), []).query("model == 'dsmirl' and label == 'tumour'")
    achieved = (rows["predicted"] == "tumour").mean()
    line = alone.get_by_text(f"to find 90% of tumour. It achieved a sensitivity of {achieved:.3f}")
    assert line.bounding_box()["y"] < LAPTOP["height"]


def test_errors_come_first_and_then_the_least_sure(alone, paths):
    rows = read_csv(paths.table("predictions"), ["bag_id"]).query("model == 'dsmirl'")
    sureness, wrong = (
        (rows["p_tumour"] - 0.5).abs().set_axis(rows["bag_id"]),
        rows["label"] != rows["predicted"],
    )
    errors, rest = sureness[wrong.to_numpy()], sureness[~wrong.to_numpy()]
    assert len(errors) > 1
    expected = [*errors.sort_values(ascending=False).index, *rest.sort_values().index]
    assert alone.locator(".cases td:first-child").all_inner_texts() == expected
    titles = alone.locator("#heatmaps ~ h3").all_inner_texts()
    assert titles[:3] == ["Most confident errors", "Least sure", "Most confident successes"]


@pytest.mark.parametrize("leave", ["back", "close"])
def test_a_heatmap_opens_from_its_id_and_the_reader_keeps_their_place(alone, leave):
    link = alone.locator(".cases").get_by_role("link", name=ODD_IDS[0])
    link.scroll_into_view_if_needed()
    place = alone.evaluate("scrollY")
    link.click()
    opened = alone.locator(".zoom:target")
    assert opened.locator("img").get_attribute("alt") == f"Heatmap of {ODD_IDS[0]}"
    assert "<b>patient 0" in opened.inner_text()
    assert opened.locator("img").bounding_box()["height"] > 0.8 * LAPTOP["height"]
    alone.go_back() if leave == "back" else opened.get_by_text("Close").click()
    opened.wait_for(state="detached")
    assert alone.evaluate("scrollY") == place > 0


def test_nothing_hides_at_a_tablets_width(alone):
    alone.set_viewport_size(TABLET)
    assert alone.evaluate("document.documentElement.scrollWidth") <= TABLET["width"]
    clipped = """all => all.filter(element => element.scrollWidth > element.clientWidth + 1)
        .filter(element => getComputedStyle(element).overflowX != 'visible')"""
    assert alone.eval_on_selector_all("div, table", clipped) == []


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
def test_on_a4_nothing_is_lost(alone, paths, tmp_path):
    alone.pdf(path=(pdf := tmp_path / "report.pdf"), prefer_css_page_size=True)
    assert "(A4)" in subprocess.check_output(["pdfinfo", pdf], text=True)
    pages = subprocess.check_output(["pdftotext", "-raw", pdf, "-"], text=True).split("\f")
    printed = re.sub(r"\s", "", "".join(pages))
    for row in (
        read_csv(paths.table("metrics"), []).query("metric == 'auroc' or metric == 'npv'").itertuples()
    ):
        assert f"{row.value:.3f}{row.ci_low:.3f}to{row.ci_high:.3f}" in printed
    study = Study.load(paths.study)
    for name in (*study.excluded, *study.entries, *study.patient_of.values()):
        assert name.replace(" ", "") in printed
    # A picture is on the page of its name if each page has as many pictures as captions.
    listing = subprocess.check_output(["pdfimages", "-list", pdf], text=True).splitlines()[2:]
    pictures = [int(line.split()[0]) for line in listing if line.split()[2] == "image"]
    captions = [n for n, page in enumerate(pages, 1) for _ in re.findall(r"Outcome:|\d tiles ·", page)]
    assert pictures == captions != []


def test_a_mask_is_enlarged_and_names_its_patient(paths, tab):
    tab.goto(paths.page("masks").as_uri())
    card = tab.locator("figure", has_text=ODD_IDS[0])
    assert "<b>patient 0" in card.inner_text()
    small = card.locator("img").bounding_box()
    card.locator("img").click()
    assert card.locator("img").bounding_box()["height"] > 2.5 * small["height"]
