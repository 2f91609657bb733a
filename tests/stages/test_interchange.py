"""Features out to CLAM, TRIDENT and STAMP, and in from files laid out as those tools write them."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from bagflow import api
from bagflow.cohort.sample import ImageSource
from bagflow.errors import InputError, SampleError
from bagflow.features.export import write_stamp, write_trident
from bagflow.readers.feature_files.read import read_features, read_tiles
from bagflow.readers.feature_files.settings import Imported
from tests.stages.in_process import bagflow, read, run_study
from tests.workflow.studies import write_sheet

COORDS = np.array([[1003, 517], [1003, 1029], [1515, 517]])
FEATURES = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)
TRIDENT = {"patch_size": 256, "patch_size_level0": 512, "target_magnification": 20}


def write(path, about=(), on_coords=(), on_features=(), **datasets):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update(about)
        for name, values in datasets.items():
            file.create_dataset(name, data=values).attrs.update(
                on_coords if name == "coords" else on_features
            )
    return path


@pytest.fixture
def load(tmp_path):
    return lambda path, **config: api.extract(path, store=tmp_path / "store", **config)


@pytest.mark.parametrize("layout", ["clam", "trident", "stamp"])
def test_round_trip(trained, tmp_path, layout):
    bagflow("export", trained / "results/colon", "--format", layout, "--out", tmp_path)
    back = api.open_study(run_study(tmp_path, until="collect", samples="samples.csv"))
    for ours, theirs in zip(api.open_study(trained / "results/colon"), back, strict=True):
        assert (theirs.name, theirs.label) == (ours.name, ours.label)
        np.testing.assert_array_equal(theirs.features, ours.features)
        np.testing.assert_array_equal(theirs.coords, ours.coords)
        assert theirs.attributes["extent"] == 256
        assert theirs.attributes["preprocessing"]["encoder"] == {"name": "resnet50", "width": 1024}


def test_a_study_of_feature_files_trains_draws_and_predicts_as_its_slides_do(trained, tmp_path):
    bagflow("export", trained / "results/colon", "--format", "clam", "--out", tmp_path)
    study = run_study(tmp_path, until="draw", samples="samples.csv")
    for file in ("qupath/dsmirl/1.geojson", "models/dsmirl/repeat0-fold0.safetensors"):
        assert (study / file).read_bytes() == (trained / "results/colon" / file).read_bytes()

    def predict(study, path, **expected):
        return bagflow("predict", study / "models/dsmirl", path, "--out", tmp_path / "out", **expected)

    assert "1: tumour" in predict(study, tmp_path / "h5_files/1.h5")
    assert "cannot be applied to slides" in predict(study, trained / "1.svs", fails=True)
    assert "feature files" in predict(trained / "results/colon", tmp_path / "h5_files/1.h5", fails=True)
    other = write(tmp_path / "other.h5", features=FEATURES, coords=COORDS)
    about = {"patch_size": 256, "patch_level": 1, "downsample": (4, 4)}
    wide = np.ones((3, 1024), np.float32)
    coarse = write(tmp_path / "coarse.h5", (), about, {"encoder": "resnet50"}, features=wide, coords=COORDS)
    assert "tiles of different sizes" in predict(study, coarse, fails=True)
    assert "`encoder.width` is 8, not 1024" in predict(study, other, fails=True)


def test_clam_says_only_what_it_knows(tmp_path, load):
    path = write(tmp_path / "h5_files/a.h5", features=FEATURES, coords=COORDS.astype(np.int32))
    made = load(path).attributes
    assert (made["extent"], made["mpp"], made["preprocessing"]["encoder"]["name"]) == (None, None, "unknown")
    made = load(path, imported={"encoder": "uni", "tile_px": 500}).attributes
    assert (made["extent"], made["preprocessing"]["encoder"]["name"]) == (500, "uni")
    about = {"patch_size": 128, "patch_level": 1, "downsample": (4.0003, 4.0001)}
    write(tmp_path / "patches/a.h5", on_coords=about, coords=COORDS)
    assert load(path).attributes["extent"] == 512


def test_a_bare_tensor_takes_positions_from_beside_it(tmp_path, load):
    (path := tmp_path / "pt_files/a.pt").parent.mkdir()
    torch.save(torch.from_numpy(FEATURES), path)
    assert load(path).attributes["unit"] == "places in the file's order"
    write(tmp_path / "h5_files/a.h5", features=FEATURES, coords=COORDS)
    np.testing.assert_array_equal(load(path).coords, COORDS)
    np.testing.assert_allclose(load(path).features, FEATURES, rtol=2**-11)


def test_a_files_own_word_outranks_the_config(tmp_path, load):
    path = write(tmp_path / "a.h5", (), TRIDENT, {"encoder": "conch_v15"}, features=FEATURES, coords=COORDS)
    made = load(path, imported={"encoder": "uni", "tile_px": 100}).attributes
    assert (made["extent"], made["preprocessing"]["encoder"]["name"]) == (512, "conch_v15")


@pytest.mark.parametrize(
    ("about", "step"),
    [({"unit": "um", "tile_size_um": 256.0}, 256), ({"unit": "um", "tile_size": 256}, 256), ({}, 224)],
)
def test_every_age_of_stamp(tmp_path, load, about, step):
    grid = np.array([[1, 2], [2, 2], [2, 3]])
    path = write(tmp_path / "a.h5", about, feats=FEATURES, coords=np.float32(grid * step))
    for mpp, unit, extent in ((None, "µm", 256), (0.25, "level-0 pixels", 1024)):
        bag = load(path, mpp=mpp)
        assert (bag.attributes["unit"], bag.attributes["extent"]) == (unit, extent)
        np.testing.assert_array_equal(bag.coords, grid * extent)


@pytest.mark.parametrize(
    ("datasets", "cause"),
    [
        ({"features": FEATURES * 1e6, "coords": COORDS}, "not finite"),
        ({"features": FEATURES * np.nan, "coords": COORDS}, "not finite"),
        ({"features": FEATURES[:0], "coords": COORDS[:0]}, "no tiles"),
        ({"features": np.stack([FEATURES] * 2)}, "a row a tile"),
        ({"features": FEATURES, "coords": COORDS[:2]}, "3 tiles but 2 positions"),
        ({"features": FEATURES, "coords": COORDS * np.nan}, "an x and a y"),
        ({"feats": FEATURES, "coords": COORDS}, "unit"),
        ({"coords": COORDS}, "patch file"),
    ],
)
def test_a_bad_file_gives_its_cause_and_no_store(tmp_path, load, datasets, cause):
    with pytest.raises(SampleError, match=cause):
        load(write(tmp_path / "a.h5", **datasets))
    assert not list(tmp_path.glob("store/features/*"))


def test_damaged_files_and_pickles(tmp_path, load):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(Touches(), tmp_path / "a.pt")
    torch.save(torch.zeros(500, 8), tmp_path / "b.pt")
    for path in (write(tmp_path / "a.h5", features=FEATURES), tmp_path / "b.pt"):
        path.write_bytes(path.read_bytes()[:-1000])
    for name in ("a.pt", "b.pt", "a.h5"):
        with pytest.raises(SampleError, match="damaged"):
            load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("encoder", "width"), [("uni_v1", 8), ("resnet50", 4)])
def test_mixtures_are_refused(tmp_path, encoder, width):
    write(tmp_path / "a.h5", (), TRIDENT, {"encoder": "resnet50"}, features=FEATURES, coords=COORDS)
    write(tmp_path / "b.h5", (), TRIDENT, {"encoder": encoder}, features=FEATURES[:, :width], coords=COORDS)
    write_sheet(tmp_path, [{"path": "a.h5"}, {"path": "b.h5"}])
    with pytest.raises(InputError, match=f"encoder.name {encoder}, encoder.width {width}: `b`"):
        run_study(tmp_path, until="collect")


def test_exported_tables_and_what_is_left_alone(trained, tmp_path):
    command = "export", trained / "results/colon", "--format", "stamp", "--out"
    bagflow(*command, tmp_path / "a")
    slides = read(tmp_path / "a/slide.csv").merge(read(tmp_path / "a/clini.csv")).set_index("FILENAME")
    assert slides["label"][["0.h5", "1.h5"]].tolist() == ["normal", "tumour"]
    (tmp_path / "samples.csv").write_text("mine")
    assert "Choose another" in bagflow(*command, tmp_path, fails=True)
    assert "not a study" in bagflow("export", tmp_path, "--format", "clam", "--out", tmp_path, fails=True)


@pytest.mark.parametrize("axis", [0, 1])
def test_an_axis_of_length_one_is_dropped(tmp_path, load, monkeypatch, axis):
    monkeypatch.setattr("bagflow.readers.feature_files.read.ROWS_AT_ONCE", 2)
    path = write(tmp_path / "a.h5", features=np.expand_dims(FEATURES, axis), coords=COORDS[None])
    np.testing.assert_array_equal(np.concatenate(list(read_features(path))), FEATURES.astype(np.float16))
    np.testing.assert_array_equal(read_tiles(ImageSource(path=path), Imported()).coords, COORDS)


@pytest.mark.parametrize("array", [FEATURES, np.asfortranarray(FEATURES), FEATURES.astype(">f8")])
def test_tridents_pt_files_hold_an_array_and_keep_their_positions_beside_it(tmp_path, load, array):
    write(tmp_path / "patches/a_patches.h5", on_coords=TRIDENT, coords=COORDS)
    (path := tmp_path / "features_uni_v2/a.pt").parent.mkdir()
    torch.save(array, path)
    bag = load(path)
    np.testing.assert_array_equal(bag.features, FEATURES.astype(np.float16))
    np.testing.assert_array_equal(bag.coords, COORDS)
    assert (bag.attributes["extent"], bag.attributes["preprocessing"]["encoder"]["name"]) == (512, "uni_v2")


def test_an_array_of_objects_is_never_built(tmp_path, load):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for name, content in (("a.pt", Touches()), ("b.pt", 1.5)):
        torch.save(np.array([[content]], object), tmp_path / name)
        with pytest.raises(SampleError, match=r"more than a tensor|floating-point"):
            load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_slide_vectors_are_bags_of_one_instance(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(12, 8)) + 3 * (np.arange(12) % 2)[:, None]
    rows = [{"path": f"slide_features_titan/{n}.h5", "label": ["normal", "tumour"][n % 2]} for n in range(12)]
    for row, vector in zip(rows, vectors, strict=True):
        write(tmp_path / row["path"], on_coords=TRIDENT, features=vector, coords=COORDS)
    write_sheet(tmp_path, rows)
    study = run_study(tmp_path, until="draw", models=["dsmirl"])
    for bag in api.open_study(study):
        np.testing.assert_array_equal(bag.features, [vectors[int(bag.name)].astype(np.float16)])
        assert bag.attributes["preprocessing"]["encoder"]["name"] == "titan"


@pytest.mark.parametrize("has_patch_files", [False, True])
def test_clam_files_of_two_levels_are_refused_unless_the_pixel_sizes_explain_it(tmp_path, has_patch_files):
    for name, level, downsample in (("a", 0, 1), ("b", 1, 2)):
        coords = np.argwhere(np.ones((3, 3))) * 256 * downsample
        write(tmp_path / f"h5_files/{name}.h5", features=np.tile(FEATURES, (3, 1)), coords=coords)
        if has_patch_files:
            about = {"patch_size": 256, "patch_level": level, "downsample": (downsample,) * 2}
            write(tmp_path / f"patches/{name}.h5", on_coords=about, coords=coords)
    write_sheet(tmp_path, [{"path": "h5_files/a.h5"}, {"path": "h5_files/b.h5"}])
    with pytest.raises(InputError, match=r"256 level-0 pixels: `a`\s+512 level-0 pixels: `b`"):
        run_study(tmp_path, until="collect")
    write_sheet(tmp_path, [{"path": "h5_files/a.h5", "mpp": 0.499}, {"path": "h5_files/b.h5", "mpp": 0.23}])
    assert len(api.open_study(run_study(tmp_path, until="collect"))) == 2


@pytest.mark.parametrize(
    ("name", "width", "trident", "stamp"),
    [
        ("virchow", 2560, "virchow", "virchow-full"),
        ("virchow2@main", 2560, "virchow2", "virchow2-full"),
        ("virchow2", 1280, "virchow2-1280", "virchow2"),
        ("prov-gigapath", 1536, "gigapath", "gigapath"),
        ("uni2", 1536, "uni_v2", "uni2"),
        ("uni_v1", 1024, "uni_v1", "uni"),
        ("h-optimus-0", 1536, "hoptimus0", "h-optimus-0"),
    ],
)
def test_exports_carry_the_other_tools_name_for_the_encoder(tmp_path, load, name, width, trident, stamp):
    features = np.ones((3, width), np.float32)
    store = load(
        write(tmp_path / "a.h5", (), TRIDENT, {"encoder": name}, features=features, coords=COORDS), mpp=0.25
    ).store
    assert write_trident(store, "a", tmp_path).parent.name == f"features_{trident}"
    with h5py.File(write_stamp(store, "a", tmp_path)) as file:
        assert file.attrs["extractor"] == Path(file.filename).parent.name == stamp


@pytest.mark.parametrize("has_journal", [True, False])
@pytest.mark.parametrize("layout", ["clam", "trident", "stamp"])
def test_a_second_export_drops_a_withdrawn_patient_and_nothing_else(tmp_path, layout, has_journal):
    def export(*names, **expected):
        write_sheet(tmp_path, [{"path": f"{name}.h5", "mpp": 0.25} for name in names])
        study = run_study(tmp_path, until="collect")
        return bagflow("export", study, "--format", layout, "--out", tmp_path / "out", **expected)

    for scale, name in enumerate(("kept", "withdrawn", "mine"), 1):
        write(tmp_path / f"{name}.h5", on_coords=TRIDENT, features=FEATURES * scale, coords=COORDS)
    export("kept", "withdrawn")
    if not has_journal:
        (tmp_path / f"out/.bagflow-export-{layout}").unlink()
        (tmp_path / "out/.bagflow-export").touch()
    features = (tmp_path / "out" / read(tmp_path / "out/samples.csv")["path"][0]).parent
    (features / "mine.h5").write_text("mine")
    assert "Choose another" in export("kept", "mine", fails=True)
    assert (features / "withdrawn.h5").exists()
    export("kept")
    assert sorted(file.name for file in features.iterdir()) == ["kept.h5", "mine.h5"]
    assert (features / "mine.h5").read_text() == "mine"
    left = {file.relative_to(tmp_path / "out").parts[0] for file in (tmp_path / "out").rglob("withdrawn*")}
    assert left == (set() if has_journal else {"earlier"})
