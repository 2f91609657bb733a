import nibabel
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydantic import ValidationError
from scipy import ndimage

from bagflow.cohort.sample import ImageSource
from bagflow.datasets.phantoms import Chest, write_phantoms
from bagflow.errors import SampleError
from bagflow.readers.ct.mask import body_mask, lung_mask
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.read import open_volume
from bagflow.readers.ct.settings import CT
from bagflow.readers.ct.source import cut
from tests.ct.scans import SPACING, bag, body, write_itk


def test_slices_are_radiological_and_to_scale(tmp_path):
    tile_set, pixels = bag(write_itk(tmp_path / "a.nii", body(), "RAI"), window={"level": 1100, "width": 2})
    assert tile_set.coords[:, 2].tolist() == list(range(11))  # the empty slice is dropped
    index, row, column = np.nonzero(pixels[..., 0])
    assert set(index) == {1, 2}
    offset_mm = (np.array([column.mean(), row.mean()]) - 127.5) * 1.5
    np.testing.assert_allclose(offset_mm, np.multiply([69.5 - 52, 21.5 - 38], SPACING[:2]), atol=3.2)
    assert (tile_set.extent, tile_set.unit, tile_set.mpp) == (384, "mm", 3100)


@given(st.integers(0, 99), st.integers(0, 79), st.floats(8, 150), st.floats(8, 150))
def test_a_cut_samples_where_it_says(column, row, width, height):
    ramp = np.add.outer(10 * np.arange(80), np.arange(100)).astype(np.float32)
    square = cut(ramp, (column, row), np.array([width, height]), 64)
    steps = (np.arange(64) + 0.5) / 64 - 0.5
    x, y = np.meshgrid(column + steps * width, row + steps * height)
    inside = (x > 3) & (x < 96) & (y > 3) & (y < 76)
    np.testing.assert_allclose(square[inside], (10 * y + x)[inside], atol=1)
    assert (square[(x < -1) | (x > 100) | (y < -1) | (y > 80)] == -1000).all()


def test_three_windows_are_three_channels(tmp_path):
    voxels = body()
    voxels[:, 30:46, 44:60] = 60
    _, pixels = bag(write_itk(tmp_path / "a.nii", voxels), window=["Lung", "mediastinum", "brain"])
    expected = [(60 + 1350) / 1500 * 255, (60 + 125) / 350 * 255, 60 / 80 * 255]
    assert pixels[0, 128, 128].tolist() == np.rint(expected).tolist()


@pytest.mark.parametrize(
    ("window", "cause"), [("liver", "not lung"), (["lung", "bone"], "one window or three")]
)
def test_a_wrong_window_is_explained(window, cause):
    with pytest.raises(ValidationError, match=cause):
        CT(window=window)


def test_settings_survive_json():
    settings = CT(window=["lung", {"level": 1, "width": 2}, "bone"])
    assert CT.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize("padding", [-2048, -3024, np.nan])
def test_padding_is_air(tmp_path, padding):
    padded = np.where(body() == -1000, padding, body()).astype(np.float32)
    plain = bag(write_itk(tmp_path / "plain.nrrd", body()))
    assert np.array_equal(bag(write_itk(tmp_path / "padded.nrrd", padded))[1], plain[1])


@pytest.mark.parametrize("values", [body() + 1024, (body() + 1000) / 2500, body() - 1024])
def test_values_that_are_not_hounsfield_units_are_refused(tmp_path, values):
    with pytest.raises(SampleError, match=r"not Hounsfield|intercept|enough anatomy"):
        bag(write_itk(tmp_path / "a.nii", values))


def test_the_encoder_never_sees_the_couch_unless_asked(tmp_path):
    voxels = body()
    voxels[1:, 77] = 400
    plain, couch = write_itk(tmp_path / "a.nii", body()), write_itk(tmp_path / "b.nii", voxels)
    for mask in ("auto", "body", "none"):
        assert np.array_equal(bag(plain, mask=mask)[1], bag(couch, mask=mask)[1]) == (mask != "none")


def test_with_no_air_left_in_the_lungs_the_whole_body_is_used(tmp_path):
    solid = write_itk(tmp_path / "a.nii", np.where((body() > -900) & (body() < -800), 30, body()))
    tile_set, pixels = bag(solid)
    assert "No aerated lung" in tile_set.concerns[0]
    assert np.array_equal(pixels, bag(solid, mask="body")[1])


@pytest.mark.parametrize("part", [np.s_[:, :, 64:], np.s_[:, 64:], np.s_[18:]], ids=["left", "back", "bases"])
@pytest.mark.parametrize("name", ["P002", "normal002"])
def test_the_lung_mask_keeps_real_lungs_that_are_filled_in(data, name, part):
    axial = open_volume(ImageSource(path=data / "ct/covid_ct_md" / name), CT())
    coarse = np.array(
        [Image.fromarray(plane).reduce(4) for plane in map(axial.load(), range(axial.shape[2]))]
    )
    lungs = np.array([ndimage.binary_fill_holes(plane > -500) & (plane <= -500) for plane in coarse])
    parts, _ = ndimage.label(lungs)
    lungs &= np.bincount(parts.ravel())[parts] > lungs.sum() / 5  # not the gas in the bowel
    coarse[part][lungs[part]] = 30
    mask = lung_mask(coarse, body_mask(coarse), 4 * axial.spacing_mm[0], axial.spacing_mm[2])
    assert mask[lungs].mean() > 0.97


def test_step_thins_the_slices(tmp_path):
    assert bag(write_itk(tmp_path / "a.nii", body()), step=12)[0].coords[:, 2].tolist() == [11, 8, 5, 2]


def test_a_field_that_cuts_the_body_is_a_concern(tmp_path):
    assert not bag(write_itk(tmp_path / "a.nii", body()))[0].concerns
    assert "outside the 128 mm" in bag(tmp_path / "a.nii", spacing=0.5)[0].concerns[0]


@pytest.mark.parametrize("mask", ["body", "lungs"])
def test_patches_cover_a_wholly_consolidated_lung(tmp_path, mask):
    lungs = (body() > -900) & (body() < -800)
    voxels = body()
    voxels[:, :, 52:][lungs[:, :, 52:]] = 30
    voxels[:5][lungs[:5]] = 30
    tile_set, _ = bag(write_itk(tmp_path / "a.nii", voxels), instances="patches", mask=mask, size=48)
    z, y, x = np.nonzero(lungs)
    offsets_mm = np.abs(np.column_stack([x, y, z])[:, None] - tile_set.coords) * SPACING
    assert (offsets_mm <= [18, 18, 0]).all(axis=2).any(axis=1).all()
    assert len(tile_set.coords) < 11 * 9 * 6


def test_the_lung_mask_drops_the_lower_abdomen_and_the_couch():
    trunk = np.repeat(body()[3:4], 40, axis=0).astype(np.float32)
    trunk[10:][(trunk[10:] > -900) & (trunk[10:] < -800)] = 40
    trunk[:, 74] = 100
    outline = body_mask(trunk)
    assert not outline[:, 74].any()
    assert np.flatnonzero(lung_mask(trunk, outline, 3, 10).any(axis=(1, 2))).tolist() == list(range(18))


def test_the_body_mask_keeps_lung_that_a_crop_lays_open():
    assert body_mask(body()[3:4, 25:50, 30:75].astype(np.float32)).all()


def test_phantoms_repeat_and_differ_only_by_their_opacities(tmp_path):
    sheet = write_phantoms(tmp_path, 2, seed=3)
    assert sheet.read_text().split()[1:] == ["phantom-000.nii.gz,negative", "phantom-001.nii.gz,positive"]
    assert not nibabel.load(tmp_path / "truth/phantom-000.nii.gz").get_fdata().any()
    ill = nibabel.load(tmp_path / "phantom-001.nii.gz").get_fdata().T
    truth = nibabel.load(tmp_path / "truth/phantom-001.nii.gz").get_fdata().T > 0
    assert np.array_equal(ill, Chest(np.random.default_rng([3, 1])).scan(ill=True)[0])
    added = ill - Chest(np.random.default_rng([3, 1])).scan(ill=False)[0]
    assert 150 < added[truth].mean() < 800
    assert np.mean(added[~truth] == 0) > 0.97


NOT_CT = {
    "MR": (body() + 1000) / 3,
    "PET": (body() + 1000) / 800,
    "offset": body() + 1024,
    "padded offset": np.where(np.arange(100) < 5, -2000, body() + 1024),
}


@pytest.mark.parametrize("kind", NOT_CT)
def test_a_volume_that_its_window_flattens_is_refused_with_a_window_that_works(tmp_path, kind):
    path = write_itk(tmp_path / "a.nii", NOT_CT[kind].astype(np.float32))
    for mask, cause in (("auto", "not Hounsfield"), ("none", "flattens")):
        with pytest.raises(SampleError, match=cause) as raised:
            bag(path, mask=mask)
        tile_set, pixels = bag(path, **yaml.safe_load(str(raised.value).split("`")[1])["ct"])
        assert not [concern for concern in tile_set.concerns if "window" in concern]
        assert pixels[5].std() > 20


def test_a_window_for_hounsfield_units_on_other_values_is_a_concern(tmp_path):
    tile_set, _ = bag(write_itk(tmp_path / "a.nii", body() + 1024), mask="none", window="bone")
    assert "window is for Hounsfield units" in tile_set.concerns[0]


def test_instances_are_shown_in_the_order_asked(tmp_path):
    path, rows = write_itk(tmp_path / "a.nii", body()), [20, 0, 21, 1]
    tile_set, pixels = bag(path, instances="patches")
    shown = Volumes(CT(instances="patches")).tiles(ImageSource(path=path), tile_set, tile_set.coords[rows])
    assert np.array_equal(shown, pixels[rows])
