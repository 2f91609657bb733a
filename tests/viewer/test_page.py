"""The viewer as a reader uses it, in a browser."""

import csv
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bagflow.readers.slides.settings import Tiling
from bagflow.study.paths import ResultPaths
from tests.browser import TABLET
from tests.ct.scans import FORMATS, body
from tests.render.studies import ODD_IDS
from tests.slides.scenes import scene, write_svs
from tests.slides.vendors import write_mrxs
from tests.viewer.folders import finished, rescanned, served, settle, show

MARK = (20, 20, 120)
GEOMETRIES = {
    "plain": (Tiling(), False),
    "overlap and a fractional stride": (Tiling(mpp=0.4137, overlap=0.33), False),
    "bounds offset": (Tiling(), True),
}


def screenshot(tab):
    return np.asarray(Image.open(BytesIO(tab.locator("#stage").screenshot())).convert("RGB"), int)


def box_of(marked):
    """The edges of the one large marked square, which specks do not move."""
    columns, rows = (np.flatnonzero((total := marked.sum(axis)) > total.max() / 2) for axis in (0, 1))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_the_overlay_covers_a_marked_tile_at_two_zooms(tab, tmp_path, cohort, geometry):
    (tiling, is_offset), pixels = GEOMETRIES[geometry], scene()
    write, path = (write_mrxs, tmp_path / "a.mrxs") if is_offset else (write_svs, tmp_path / "a.svs")
    folder = finished(tmp_path / "s", slide=cohort / "work/slide.svs")
    tile_set = rescanned(folder, write(path, pixels), lambda t: np.arange(len(t.coords)) == 6, tiling=tiling)
    (x, y), side = tile_set.coords[6] - tile_set.facts["bounds"], round(tile_set.extent)
    assert any(tile_set.facts["bounds"]) == is_offset
    pixels[y : y + side, x : x + side] = MARK
    if is_offset:
        (tmp_path / "marked").mkdir()
    write(tmp_path / "marked/a.mrxs" if is_offset else path, pixels)
    with served(folder, scans=tmp_path / "marked") as server:
        show(tab, server.url)
        tab.select_option("#style", "fill")
        tab.locator("#opacity").fill("1")
        widths = []
        for _ in range(2):
            overlay = box_of(abs(screenshot(tab) - (128, 0, 38)).max(2) < 4)
            tab.keyboard.press("h")
            np.testing.assert_allclose(overlay, box_of(abs(screenshot(tab) - MARK).max(2) < 30), atol=2)
            tab.keyboard.press("h")
            widths.append(overlay[2] - overlay[0])
            tab.locator("#stage").hover(position=dict(zip("xy", (overlay[:2] + 9).tolist(), strict=True)))
            assert "Probability of tumour: 1.000" in tab.inner_text("#pointer")
            length, unit = tab.inner_text("#scale").split()
            microns_per_px = int(length) / tab.locator("#scale i").bounding_box()["width"]
            assert (widths[-1] * microns_per_px, unit) == (pytest.approx(side * 0.5, rel=0.02), "µm")
            tab.locator("#evidence button:has-text('1.00')").first.click()
            settle(tab)
        assert widths[1] > 1.5 * widths[0]


def test_errors_come_first_and_any_id_is_found_as_text(tab, server, cohort):
    show(tab, server.url)
    calls = pd.read_parquet(ResultPaths(cohort).predictions("dsmirl"))
    wrong, rows = (
        calls["bag_id"][calls["label"] != calls["predicted"]],
        tab.locator("#cases li").all_inner_texts(),
    )
    assert {row.splitlines()[1] for row in rows[: 2 * len(wrong)]} == set(wrong) != set()
    assert [row for row in rows if "Wrong" in row] == rows[: 2 * len(wrong)]
    tab.select_option("#filter", "Wrong")
    assert tab.locator("#cases li").count() == 2 * len(wrong)
    tab.select_option("#filter", "Excluded")
    tab.click("#cases button")
    assert "`mpp` is missing" in tab.inner_text("#problem")
    tab.select_option("#filter", "All slides")
    tab.fill("#search", "<B>patient 0")
    assert set(tab.locator("#cases b").all_inner_texts()) == set(ODD_IDS[:2])
    tab.click("#cases button")
    tab.click("#next")
    assert tab.inner_text("#case h2") == ODD_IDS[0]
    assert "from 2 slides together" in tab.inner_text("#case")
    assert tab.is_disabled("#next")


def test_a_link_and_back_return_to_the_same_spot(tab, server):
    show(tab, server.url)
    tab.fill("#search", ODD_IDS[2])
    tab.keyboard.press("Enter")
    settle(tab)
    for key in "tl":
        tab.keyboard.press(key)
    settle(tab)
    tab.click("#copy-link")
    link, spot = tab.url, tab.evaluate("app.stage.spot")
    tab.click("#show-gallery")
    tab.locator("#gallery .tiles button", has_not_text=ODD_IDS[2]).first.click()
    settle(tab)
    assert tab.inner_text("#case h2") != ODD_IDS[2]
    for go_there in (tab.go_back, tab.reload):
        go_there()
        settle(tab)
        assert (tab.url, tab.evaluate("app.stage.spot"), tab.inner_text("#case h2")) == (
            link,
            spot,
            ODD_IDS[2],
        )
        assert "Attention" in tab.inner_text("#legend")


def test_blinded_verdicts_outlast_a_reload_and_go_to_csv_and_back(tab, server):
    show(tab, server.url)
    unblinded = tab.locator("#cases b").all_inner_texts()
    tab.check("#blinded")
    settle(tab)
    tab.keyboard.press("2")
    tab.fill("#note", note := '=1+1, "µ"\nsecond line')
    tab.reload()
    settle(tab)
    tab.locator("#stage").hover(position={"x": 300, "y": 300})
    shown = tab.inner_text("body") + tab.url
    assert [
        word for word in ("Wrong", "Probability", "called", "patient", "slide ", "case=") if word in shown
    ] == []
    assert tab.is_hidden("#scores")
    assert tab.evaluate("app.list.all.map((entry) => entry.id)") != unblinded[:-1]
    assert tab.input_value("#note") == note
    with tab.expect_download() as download:
        tab.click("#save")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["sample_id"], row["verdict"], row["blinded"]) == (unblinded[0], "tumour", "true")
    assert row["note"] == f"'{note}"

    tab.evaluate("localStorage.clear()")
    tab.reload()
    settle(tab)
    assert tab.input_value("#note") == ""
    tab.set_input_files("#file", download.value.path())
    tab.wait_for_selector("#verdicts [aria-pressed=true]:has-text('tumour')")
    assert tab.input_value("#note") == note


def test_on_a_tablet_a_ct_scan_opens_at_its_top_slice_and_scrolls(tab, tmp_path, cohort):
    folder = finished(tmp_path / "s", slide=cohort / "work/slide.svs")
    rescanned(folder, FORMATS["dicom"](tmp_path, body()), lambda t: t.coords[:, 2] == 4, kind="volume")
    tab.set_viewport_size(TABLET)
    with served(folder) as server:
        show(tab, server.url)
        assert tab.inner_text("#slice-name") == "8 of 12 (z = 4)"
        assert tab.inner_text("#slice-score") == "1.00"
        tab.locator("#stage").hover()
        assert "tumour: 1.000" in tab.inner_text("#pointer")
        tab.mouse.wheel(0, 100)
        tab.wait_for_selector("#slice-name:has-text('9 of 12')")
        assert "tumour: 0.000" in tab.inner_text("#pointer")
        assert tab.evaluate("document.documentElement.scrollWidth") == TABLET["width"]
        tab.click("#show-list")
        tab.locator("#cases button").nth(1).click()
        assert tab.is_hidden("#list")
        assert tab.inner_text("#position") == "2 of 5"


def test_the_reader_is_told_if_the_slide_does_not_load_but_not_when_she_skips_ahead(tab, server):
    show(tab, server.url)
    for key in "nnn":
        tab.keyboard.press(key)
    settle(tab)
    assert tab.is_hidden("#toast")
    tab.route("**/images/*", lambda route: route.abort())
    tab.keyboard.press("n")
    tab.wait_for_selector("#toast:has-text('could not be loaded')")
