import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.read import open_volume
from bagflow.readers.ct.settings import CT
from bagflow.readers.ct.volume import decoding
from tests.ct.scans import (
    ENCODERS,
    NAME,
    ORIGIN,
    SERIES_UID,
    SPACING,
    bag,
    body,
    dataset,
    write_series,
    write_slice,
)


def hounsfield(path, series=None, **settings):
    """From feet to head, like the arrays that were written."""
    axial = open_volume(ImageSource(path=path, series=series), CT(**settings))
    return np.array(list(map(axial.load(), range(axial.shape[2]))))[::-1]


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, *ENCODERS]
)
def test_each_slice_has_its_own_rescale_and_padding_is_air(tmp_path, syntax):
    stored = np.tile(np.array([24, 1024, -2000, 3000, -5], np.int16), (8, 2))
    write_slice(tmp_path / "a", stored, 0, syntax=syntax, RescaleSlope=1, RescaleIntercept=-1024)
    write_slice(
        tmp_path / "b",
        stored,
        1,
        syntax=syntax,
        RescaleSlope=0.5,
        RescaleIntercept=-9,
        PixelPaddingValue=3000,
    )
    assert hounsfield(tmp_path)[:, 0, :5].tolist() == [
        [-1000, 0, -1000, 1976, -1000],
        [3, 503, -1000, -1000, -11.5],
    ]


def test_coronal_files_give_axial_slices(tmp_path):
    for y in range(80):
        position = [ORIGIN[0], round(y * SPACING[1], 3), 0]
        geometry = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1], "PixelSpacing": [SPACING[2], SPACING[0]]}
        write_slice(tmp_path / str(y), body()[::-1, y], 0, ImagePositionPatient=position, **geometry)
    assert np.array_equal(hounsfield(tmp_path), body())


def test_a_tilted_gantry_keeps_each_slice_in_place(tmp_path):
    for z in range(4):
        write_slice(tmp_path / str(z), body()[z], 5 * z, ImageOrientationPatient=[1, 0, 0, 0, 0.96, -0.28])
    affine = open_volume(ImageSource(path=tmp_path), CT()).volume.affine
    expected = np.add(ORIGIN, [0, 10 * SPACING[1] * 0.96, 15 - 10 * SPACING[1] * 0.28])
    np.testing.assert_allclose((affine @ [0, 10, 3, 1])[:3], expected)


def test_scouts_and_stray_files_are_ignored(tmp_path):
    write_series(tmp_path / "study" / "axial", body())
    coronal = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
    write_slice(tmp_path / "unmarked", body()[0], 0, **coronal)
    write_series(tmp_path / "scout", body()[:2], SeriesInstanceUID="1.2", ImageType=["A", "B", "LOCALIZER"])
    write_series(tmp_path / "pet", body(), SeriesInstanceUID="1.3", Modality="PT")
    dose_report = dataset(body()[0], SOPClassUID=uid.SecondaryCaptureImageStorage, SeriesInstanceUID="1.4")
    dose_report.save_as(tmp_path / "dose.dcm", enforce_file_format=True)
    screen = dataset(body()[0], SeriesInstanceUID="1.5", ImageType=["DERIVED", "SECONDARY", "SCREEN SAVE"])
    screen.save_as(tmp_path / "screen.dcm", enforce_file_format=True)
    write_slice(tmp_path / "protocol", body()[0], 0, SeriesInstanceUID="1.6", SeriesNumber=501)
    (tmp_path / "069.xml").write_text("<LidcReadMessage/>")
    (tmp_path / "._IM1.dcm").write_text("macOS")
    assert np.array_equal(hounsfield(tmp_path), body())


def test_files_without_a_preamble_are_read(tmp_path):
    for file in write_series(tmp_path, body(), syntax=uid.ImplicitVRLittleEndian).iterdir():
        old = pydicom.dcmread(file)
        old.preamble = None
        del old.file_meta
        old.save_as(file)
    assert np.array_equal(hounsfield(tmp_path), body())


def test_several_series_are_listed_without_identifiers(tmp_path):
    write_series(tmp_path, body(), SeriesDescription=NAME)
    write_series(
        tmp_path, body()[:5], prefix="b", SeriesInstanceUID="1.5", SeriesNumber=7, SeriesDescription="Lung"
    )
    for series in (None, "9"):
        with pytest.raises(SampleError, match=r"`series` column: 2 \(12 axial .*; 7 \(5 axial") as raised:
            bag(tmp_path, series)
        assert NAME not in str(raised.value)
        assert SERIES_UID not in str(raised.value)
    assert [len(hounsfield(tmp_path, series)) for series in ("2", "7", "lung", SERIES_UID)] == [12, 5, 5, 12]


def test_two_phases_in_one_series_need_a_choice(tmp_path):
    write_series(tmp_path, body(), AcquisitionNumber=1)
    write_series(tmp_path, body() + 7, prefix="b", AcquisitionNumber=2)
    with pytest.raises(SampleError, match=r"2_1 .* 2_2"):
        bag(tmp_path)
    assert np.array_equal(hounsfield(tmp_path, "2_2"), body() + 7)


@given(st.sets(st.integers(2, 10), min_size=1, max_size=4), st.sampled_from([0.625, 1, 5]))
def test_missing_slices_are_refused_or_left_empty(tmp_path_factory, missing, gap_mm):
    kept = np.setdiff1d(range(12), list(missing))
    folder = write_series(tmp_path_factory.mktemp("ct"), body()[kept], kept * gap_mm)
    with pytest.raises(SampleError, match="missing"):
        bag(folder)
    tile_set, _ = bag(folder, missing_slices="skip")
    assert tile_set.coords[::-1, 2].tolist() == kept[1:].tolist()
    assert tile_set.facts["affine_lps"][2][2] == pytest.approx(gap_mm)
    assert f"{len(missing)} slice positions" in tile_set.concerns[0]


def test_rounded_positions_are_no_gap(tmp_path):
    heights = (np.arange(12) * 0.625).round(1)
    assert np.array_equal(hounsfield(write_series(tmp_path / "whole", body(), heights)), body())
    holed = write_series(tmp_path / "holed", np.delete(body(), 5, 0), np.delete(heights, 5))
    assert np.array_equal(np.delete(hounsfield(holed, missing_slices="skip"), 5, 0), np.delete(body(), 5, 0))


def test_a_repeated_position_is_refused(tmp_path):
    with pytest.raises(SampleError, match="same position, 41 mm"):
        bag(write_series(tmp_path, body()[:5], [0, 1, 1, 2, 3]))


def test_an_mr_series_is_refused(tmp_path):
    with pytest.raises(SampleError, match="only MR"):
        bag(write_series(tmp_path, body(), Modality="MR", SOPClassUID=uid.MRImageStorage))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1])
def test_an_end_slice_cut_anywhere_is_never_dropped_silently(tmp_path, syntax):
    write_series(tmp_path, body()[:3])
    last = write_slice(tmp_path / "IM3", body()[3], 15, syntax=syntax)
    whole = last.read_bytes()
    for length in [*range(0, 900, 7), len(whole) // 2, len(whole) - 20]:
        last.write_bytes(whole[:length])
        with pytest.raises(SampleError, match="IM3 is truncated"):
            hounsfield(tmp_path)


@pytest.mark.parametrize("error", [MemoryError(), OSError(5, "Input/output error")])
def test_a_broken_machine_is_not_blamed_on_the_file(tmp_path, error):
    with pytest.raises(type(error)), decoding(tmp_path):
        raise error


HEAD_MM = np.cumsum([0] + [4] * 13 + [1.08] + [7] * 13)


def write_head(folder, heights, numbers=None):
    """Each slice's tissue has its own index as its value."""
    for index, height in enumerate(heights):
        plane = np.where(body()[3] > -990, index, -1000).astype(np.int16)
        number = index + 1 if numbers is None else int(numbers[index])
        write_slice(folder / f"{index}.dcm", plane, height, InstanceNumber=number)
    return folder


@pytest.mark.parametrize(("step", "count"), [(0, 28), (5, 21), (10, 12)])
@pytest.mark.parametrize("missing_slices", ["refuse", "skip"])
def test_a_complete_series_with_two_spacings_is_thinned_by_distance(tmp_path, step, count, missing_slices):
    settings = {"window": {"level": 0, "width": 255}, "step": step, "missing_slices": missing_slices}
    tile_set, pixels = bag(write_head(tmp_path, HEAD_MM), **settings)
    heights = HEAD_MM[pixels[:, 128, 128, 0] - 128]
    assert len(set(heights)) == len(heights) == count
    assert -np.diff(heights).max() >= step
    assert tile_set.concerns == ("The series is complete, but its slices lie 1.08 to 7 mm apart.",)
    np.testing.assert_allclose(tile_set.coords[:, 2] * tile_set.facts["affine_lps"][2][2], heights, atol=0.55)
    was_wrong = step > 0 and missing_slices == "skip"
    assert Volumes(CT(**settings)).revision(ImageSource(path=tmp_path)) == was_wrong


@pytest.mark.parametrize("renumbered", [False, True])
def test_a_slice_lost_from_an_uneven_series_is_noticed(tmp_path, renumbered):
    numbers = None if renumbered else np.delete(np.arange(28), 20)
    with pytest.raises(SampleError, match="missing"):
        bag(write_head(tmp_path, np.delete(HEAD_MM, 20), numbers))


def test_copied_files_and_reformats_are_ignored(tmp_path):
    write_series(tmp_path, body())
    (tmp_path / "IM3 (1)").write_bytes((tmp_path / "IM3").read_bytes())
    tags = {"SeriesInstanceUID": "1.9", "SeriesNumber": 602, "ImageType": ["DERIVED", "SECONDARY", "MPR"]}
    tags["ImageOrientationPatient"] = [1, 0, 0, 0, 0, -1]
    for y in range(4):
        write_slice(tmp_path / f"mpr{y}", body()[:, y], 0, ImagePositionPatient=[0, y, 0], **tags)
    assert np.array_equal(hounsfield(tmp_path), body())
    assert hounsfield(tmp_path, "602").shape == (12, 4, 100)
