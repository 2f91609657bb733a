"""Folders of tiles and pictures of CT slices, through a whole study."""

import numpy as np
import pytest
from PIL import Image

from bagflow import api
from bagflow.cohort.sample import ImageSource
from bagflow.cohort.sheet import read_sheet
from bagflow.config import load_config
from bagflow.features.cache import CacheEntry, failure_of, record_failure
from bagflow.features.fingerprints import Fingerprints
from bagflow.study.consistency import file_type_notes
from bagflow.study.intake import make_study
from bagflow.study.outlines import lesion_outline, unreadable_annotations
from bagflow.study.study import Study
from tests.slides.scenes import scene, write_svs
from tests.stages.in_process import bagflow, read, run_study
from tests.workflow.studies import write_sheet


def test_folders_of_tiles_are_encoded_as_a_slides_tiles_are_and_predicted(trained, tmp_path):
    slides = api.open_study(trained / "results/colon")
    study = Study.load(trained / "results/colon/work/study.json")
    for bag in slides:
        (tmp_path / bag.name).mkdir()
        entry = study.entries[bag.name]
        tile_set = study.preprocessing.modality.find_tiles(entry.scan)
        for (x, y), tile in zip(
            bag.coords, study.preprocessing.modality.tiles(entry.scan, tile_set, bag.coords), strict=True
        ):
            Image.fromarray(tile).save(tmp_path / bag.name / f"a [x={x},y={y},w=256,h=256].png")
    write_sheet(tmp_path, [{"path": bag.name, "label": bag.label} for bag in slides])
    folder = run_study(tmp_path, until="draw", models=["dsmirl"])
    for slide, tiles in zip(slides, api.open_study(folder), strict=True):
        ours, theirs = np.lexsort(tiles.coords.T), np.lexsort(slide.coords.T)
        np.testing.assert_array_equal(tiles.coords[ours], slide.coords[theirs])
        np.testing.assert_array_equal(tiles.features[ours], slide.features[theirs])
    predict = "predict", folder / "models/dsmirl", "--store", tmp_path / "results/_store", "--out"
    bagflow(*predict, tmp_path / "out", tmp_path / "1")
    assert read(tmp_path / "out/predictions.csv")["bag_id"].tolist() == ["1"]
    assert "cannot be applied to slides" in bagflow(*predict, tmp_path / "no", trained / "1.svs", fails=True)


def test_a_label_that_goes_with_the_file_type_is_noted(tmp_path, monkeypatch):
    rows = [{"path": f"{n}.{['jpg', 'png'][n % 2]}", "label": ["normal", "covid"][n % 2]} for n in range(12)]
    for n, row in enumerate(rows):
        Image.radial_gradient("L").point(lambda grey, n=n: 200 * (grey < 100 + n)).save(
            tmp_path / row["path"]
        )
    write_sheet(tmp_path, rows)
    monkeypatch.chdir(tmp_path)
    study, problems = make_study(
        config := load_config({"samples": "sheet.csv"}), read_sheet(config), Fingerprints(config.store)
    )
    assert (study.preprocessing.kind, problems) == ("volume", [])
    assert "confounded with file type" in file_type_notes(study)[0]


def test_a_reason_names_files_but_not_their_folders(tmp_path):
    (scan := tmp_path / "Dr Who" / "a.svs").parent.mkdir()
    scan.touch()
    places = {name: tmp_path / name for name in ("tile_set", "features", "failure")}
    entry = CacheEntry(scan=ImageSource(path=scan), fingerprint="", stamp="", **places)
    record_failure(entry, f"At 0.5 µm/px, '{scan}' needs /mnt/lab/b.dat. See https://example.org/c/d.")
    assert failure_of(entry) == "At 0.5 µm/px, 'a.svs' needs b.dat. See https://example.org/c/d."


def test_the_notes_say_which_classes_are_the_lesion_and_which_annotations_are_unusable(tmp_path, monkeypatch):
    rows = [{"path": "a.svs", "annotation": "a.png"}, {"path": "b.svs", "annotation": "b.png"}]
    for row, shape in zip(rows, ((40, 48), (48, 10)), strict=True):
        write_svs(tmp_path / row["path"], scene())
        Image.fromarray(np.tri(*shape, dtype=np.uint8) + 1).save(tmp_path / row["annotation"])
    write_sheet(tmp_path, rows)
    monkeypatch.chdir(tmp_path)
    config = load_config({"samples": "sheet.csv", "lesion_classes": [2]})
    study, _ = make_study(config, read_sheet(config), Fingerprints(tmp_path))
    unusable, classes = unreadable_annotations(study)
    assert unusable.startswith("`b` has no outline, as the annotation cannot be used: its 10 × 48 pixels")
    assert "count as lesion: `2`. Those that do not: `1`." in classes
    sample = study.cohort.samples[0]
    outline = lesion_outline(sample, study.preprocessing.modality.find_tiles(sample.scan))
    assert outline.area == pytest.approx(np.tri(40, 48).sum() * 32**2, rel=1e-3)
