import itertools
import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.ct.files import files_of
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.read import open_volume
from bagflow.readers.ct.settings import CT
from bagflow.readers.kinds import Kind, kind_of
from tests.ct.scans import FORMATS, NAME, SERIES_UID, bag, body, write_itk, write_series

ORIENTATIONS = [
    "".join(letters)
    for axes in itertools.permutations(["LR", "PA", "SI"])
    for letters in itertools.product(*axes)
]


def is_volume(path):
    return kind_of(path) == Kind.VOLUME


@pytest.mark.parametrize("instances", ["slices", "patches"])
def test_every_format_gives_the_same_instances(tmp_path, instances):
    bags = [bag(write(tmp_path, body()), instances=instances) for write in FORMATS.values()]
    for tile_set, pixels in bags:
        assert np.array_equal(pixels, bags[0][1])
        assert np.array_equal(tile_set.overview, bags[0][0].overview)
        assert NAME not in json.dumps(tile_set.facts)
        assert SERIES_UID not in json.dumps(tile_set.facts)


@given(st.sampled_from(ORIENTATIONS), st.sampled_from(["nii", "mha"]))
def test_any_orientation_is_turned_upright_and_maps_back(tmp_path_factory, orientation, extension):
    voxels = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    path = write_itk(tmp_path_factory.mktemp("ct") / f"a.{extension}", voxels, orientation)
    axial = open_volume(ImageSource(path=path), CT())
    read = axial.load()
    assert np.array_equal([read(index) for index in range(3)], voxels[::-1])
    positions = np.argwhere(np.ones((5, 4, 3)))
    source = SimpleITK.ReadImage(path)
    assert [source[xyz] for xyz in axial.to_source(positions).tolist()] == voxels[::-1].T.ravel().tolist()
    assert np.array_equal(axial.from_source(axial.to_source(positions)), positions)


@pytest.mark.parametrize(
    "name", ["covid_ct_md/P002", "covid_ct_md/normal002", "dicom_lungmask", "nifti", "nrrd"]
)
def test_real_volumes_match_simpleitk_and_give_a_bag(data, name):
    folder = data / "ct" / name
    for path in folder.iterdir() if name in ("nifti", "nrrd") else [folder]:
        image = SimpleITK.ReadImage(
            path if path.is_file() else SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(path)
        )
        expected = SimpleITK.GetArrayFromImage(SimpleITK.DICOMOrient(image, "LPI"))
        axial = open_volume(ImageSource(path=path), CT())
        read = axial.load()
        np.testing.assert_allclose([read(z) for z in range(len(expected))], expected.clip(-1000), rtol=5e-4)
        corner = np.subtract(image.GetSize(), 1).tolist()
        expected_mm = image.TransformIndexToPhysicalPoint(corner)
        np.testing.assert_allclose((axial.volume.affine @ [*corner, 1])[:3], expected_mm, atol=1e-3)
        assert is_volume(path)
        assert len(bag(path)[1]) >= 1
        assert len(bag(path, mask="body")[1]) == len(expected)


def test_nifti_scaling_and_units_are_applied_once(tmp_path):
    plain = write_itk(tmp_path / "plain.nii", body())
    image = nibabel.Nifti1Image((2 * (body().T + 1024)).astype(np.uint16)[..., None], None)
    image.header.set_sform(np.diag([1e-3, 1e-3, 1e-3, 1]) @ nibabel.load(plain).affine)
    image.header.set_xyzt_units("meter")
    image.header.set_slope_inter(0.5, -1024)
    nibabel.save(image, tmp_path / "scaled.nii.gz")
    (tmp_path / "scaled.nii.gz").rename(tmp_path / "SCALED.NII.GZ")
    assert np.array_equal(bag(tmp_path / "SCALED.NII.GZ")[1], bag(plain)[1])


@pytest.mark.parametrize(("qform", "sform", "cause"), [(1, 1, "disagree"), (0, 0, "which way")])
def test_a_nifti_of_doubtful_orientation_is_refused(tmp_path, qform, sform, cause):
    image = nibabel.Nifti1Image(body().T, None)
    image.header.set_qform(np.diag([3, 3, 5, 1]), qform)
    image.header.set_sform(np.diag([-3, 3, 5, 1]), sform)
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(SampleError, match=cause):
        bag(tmp_path / "a.nii")


@pytest.mark.parametrize("space", ["", "3D-right-handed", "3D-left-handed", "scanner-xyz", "RAS"])
def test_an_nrrd_needs_an_anatomical_space(tmp_path, space):
    lines = f"space: {space}\nspace directions: (3,0,0) (0,3,0) (0,0,5)\n" if space else ""
    header = (
        f"NRRD0004\ntype: short\ndimension: 3\nsizes: 100 80 12\n{lines}endian: little\nencoding: raw\n\n"
    )
    (path := tmp_path / "a.nrrd").write_bytes(header.encode() + body().tobytes())
    assert Volumes(CT()).revision(ImageSource(path=path)) == (space != "RAS")
    if space == "RAS":
        assert len(bag(path)[1]) == 11
        return
    with pytest.raises(SampleError, match="which way"):
        bag(path)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
def test_a_4d_file_is_refused(tmp_path, name):
    SimpleITK.WriteImage(SimpleITK.JoinSeries([SimpleITK.GetImageFromArray(body())] * 2), tmp_path / name)
    with pytest.raises(SampleError, match="4D"):
        bag(tmp_path / name)


@pytest.mark.parametrize("share", [0, 0.0005, 0.5, 0.99])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_a_truncated_file_is_refused(tmp_path, name, compress, share):
    whole = write_itk(tmp_path / name, body(), compress=compress).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
    assert is_volume(tmp_path / name)
    with pytest.raises(SampleError, match=f"{name} is truncated"):
        bag(tmp_path / name)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
def test_a_changed_byte_in_a_compressed_file_is_noticed(tmp_path, name):
    content = bytearray(write_itk(tmp_path / name, body(), compress=True).read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SampleError, match="damaged"):
        bag(tmp_path / name)


def test_an_oversized_volume_is_refused_from_its_header(tmp_path):
    header = nibabel.load(write_itk(tmp_path / "a.nii", body())).header
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(SampleError, match="limit"):
        bag(tmp_path / "a.nii")


def test_a_header_and_its_data_are_both_fingerprinted(tmp_path):
    header = write_itk(tmp_path / "a.mhd", body())
    assert files_of(header) == [header, tmp_path / "a.raw"]
    (tmp_path / "a.raw").unlink()
    with pytest.raises(SampleError, match=r"a\.raw"):
        files_of(header)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(200)])
def test_pictures_are_taken_whole_in_natural_order(tmp_path, scale):
    greys = {"s1.png": 255, "S2.PNG": 10, "s10.png": 30, "s100.png": 40}
    for name, grey in greys.items():
        Image.fromarray(np.tri(64, dtype=np.uint8) * grey * scale).save(tmp_path / name)
    Image.fromarray(np.zeros((64, 64), scale.dtype)).save(tmp_path / "s3.png")
    (tmp_path / "._s1.png").write_text("macOS")
    tile_set, pixels = bag(tmp_path)
    assert tile_set.coords[:, 2].tolist() == [0, 1, 3, 4]
    assert pixels[:, 250, 5, 0].tolist() == list(greys.values())
    assert not pixels[:, 5, 200].any()
    assert tile_set.mpp is None


def test_several_folders_of_pictures_need_a_series(tmp_path):
    for name, size in [("day1/1.jpg", 64), ("day9/1.jpg", 64), ("day9/2.jpg", 64), ("day9/3.jpg", 50)]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.radial_gradient("L").resize((size, 64)).convert("RGB").save(tmp_path / name)
    with pytest.raises(SampleError, match=r"day1 \(1 pictures\); day9 \(3 pictures\)"):
        bag(tmp_path)
    tile_set, pixels = bag(tmp_path, series="day9")
    assert len(pixels) == 3
    assert "differ in size" in tile_set.concerns[0]


def test_histology_tiles_and_masks_are_not_taken_for_slices(tmp_path):
    Image.new("RGB", (64, 64), (200, 120, 180)).save(tmp_path / "1.jpg")
    with pytest.raises(SampleError, match="in colour"):
        bag(tmp_path)
    for name in ("1.jpg", "1_mask.png"):
        Image.radial_gradient("L").save(tmp_path / name)
    with pytest.raises(SampleError, match=r"1_mask\.png seems to be a mask"):
        bag(tmp_path)
    (tmp_path / "a.svs").touch()
    assert not is_volume(tmp_path)


def test_a_padded_volume_whose_intercept_was_never_applied_is_refused(tmp_path):
    stored = body() + 1024
    stored[:, :3] = -2000
    with pytest.raises(SampleError, match="not Hounsfield units"):
        bag(write_itk(tmp_path / "a.nrrd", stored))


def test_volumes_are_told_from_slides(tmp_path):
    assert all(is_volume(write(tmp_path, body())) for write in FORMATS.values())
    slide = write_series(tmp_path / "slide", body()[:1], SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage)
    Image.new("L", (8, 8)).save(slide / "a.png")
    Image.new("L", (8, 8), 240).save(tmp_path / "glass.png")
    slides = [slide, slide / "IM0", tmp_path / "glass.png", tmp_path / "absent.svs", tmp_path / "absent.h5"]
    assert not any(map(is_volume, slides))
    (slide / "IM0").unlink()
    assert is_volume(slide)


def test_the_modality_is_light_to_import():
    code = "import sys, bagflow.readers.ct.modality; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"SimpleITK", "pydicom", "nibabel", "scipy", "torch"} & set(loaded.split())
