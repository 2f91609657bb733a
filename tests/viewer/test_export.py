"""The export: what it holds, what it leaves out, and what it leaves alone."""

import shutil

import numpy as np
import pytest
from PIL import Image

from bagflow.errors import InputError
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.spreadsheets import read_csv
from bagflow.viewer.export import write_export
from bagflow.viewer.site import ASSETS, Site
from tests.slides.scenes import scene, write_svs
from tests.stages.in_process import bagflow
from tests.viewer.folders import data_of, finished, rescanned, settle, show


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_opens_from_disk_with_its_pictures_and_asks_for_nothing_else(tab, cohort, tmp_path):
    index = write_export(Site(cohort), tmp_path / "out", cases=2)
    asked, complaints = [], []
    tab.on("request", lambda request: asked.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    show(tab, index.as_uri())
    assert tab.inner_text("#count").startswith("4 of 17 slides")
    tab.click("#evidence button")
    settle(tab)
    tab.click("#show-gallery")
    tab.wait_for_selector("#gallery img")
    assert tab.evaluate("Promise.all([...document.images].map((i) => i.decode().then(() => i.naturalWidth)))")
    assert tab.evaluate("app.stage.viewer.world.getItemAt(0).getFullyLoaded()")
    assert any("/images/10_" in url for url in asked)
    assert all(url.startswith(index.parent.as_uri()) for url in asked)
    assert complaints == []


def test_tissue_is_at_the_asked_scale_and_only_top_tiles_at_full_resolution(tmp_path, cohort):
    pixels = np.full((2048, 6144, 3), scene()[0, 0])
    pixels[:1280, :3072] = np.tile(scene(), (1, 2, 1))
    folder = finished(tmp_path / "s", slide=cohort / "work/slide.svs")
    rescanned(
        folder, write_svs(tmp_path / "a.svs", pixels), lambda tiles: np.linspace(0, 1, len(tiles.coords))
    )
    scans = write_export(Site(folder), tmp_path / "out", mpp=1, cases=1).parent / "scans/0"
    stored = set(data_of((scans / "scan.js").read_bytes())["stored"])
    assert stored == {path.stem for path in (scans / "images").iterdir()}
    assert {"12_0_0", "12_2_0"} <= stored
    assert "12_5_1" not in stored
    top_tiles = [map(int, path.stem.split("_")) for path in (scans / "tiles").iterdir()]
    assert {name for name in stored if name.startswith("13_")} == {
        f"13_{x // 512}_{y // 512}" for x, y in top_tiles
    }


def test_with_pseudonyms_no_id_path_or_file_name_is_left(cohort, tmp_path):
    top = ResultPaths(tmp_path / "secret study")
    shutil.copytree(cohort, top.folder)
    finished(top.external("secret clinic").folder, external=True)
    (top.external("secret clinic").work / "slide.svs").unlink()
    bagflow("view", top.folder, "--export", tmp_path / "out", "--cases", 1)
    assert b"patient " in b"".join(contents(tmp_path / "out/data").values())

    bagflow("view", top.folder, "--export", tmp_path / "out", "--pseudonyms")
    samples, files = Study.load(top.study).cohort.samples, contents(tmp_path / "out")
    ids = {name for sample in samples for name in (sample.sample_id, sample.patient_id)} - {"007"}
    for name, content in files.items():
        if name.endswith(".jpg"):
            assert set(Image.open(tmp_path / "out" / name).info) <= {
                "jfif",
                "jfif_version",
                "jfif_unit",
                "jfif_density",
            }
        elif name in ASSETS:
            assert content == ASSETS[name].read_bytes()
        else:
            secrets = [*ids, '"007"', "secret", ".svs", tmp_path.name, "`mpp` is missing"]
            assert [secret for secret in secrets if secret in name + content.decode()] == []

    key = read_csv(top.table("pseudonyms"), ["id"]).set_index("pseudonym")["id"]
    hidden, plain = data_of(files["data/0/0/cases.js"])["cases"], Site(cohort).cases(0, 0)["cases"]
    assert {(key[c["id"]], key.get(c["patient"], ""), c.get("outcome")) for c in hidden} == {
        (c["id"], c["patient"], c.get("outcome")) for c in plain
    }
    bagflow("view", top.folder, "--export", tmp_path / "again", "--pseudonyms", "--cases", 1)
    assert data_of((tmp_path / "again/data/0/0/cases.js").read_bytes())["cases"] == hidden[:2]


@pytest.mark.parametrize("name", ["index.html", "verdicts.csv", "scans/0/mine.txt"])
@pytest.mark.parametrize("exported_before", [False, True])
def test_a_folder_with_anyone_elses_file_is_left_as_it_is(cohort, tmp_path, name, exported_before):
    if exported_before:
        write_export(Site(cohort), tmp_path, cases=1)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="Nothing was changed"):
        write_export(Site(cohort), tmp_path, cases=1)
    assert contents(tmp_path) == before


def test_a_key_is_never_put_in_the_export_or_over_another_file(cohort, tmp_path):
    (tmp_path / "mine.csv").write_text("a,b\n1,2\n")
    for key, cause in (("out/key.csv", "would be shared"), ("mine.csv", "is not a key")):
        with pytest.raises(InputError, match=cause):
            write_export(Site(cohort), tmp_path / "out", key=tmp_path / key)
    assert contents(tmp_path) == {"mine.csv": b"a,b\n1,2\n"}
