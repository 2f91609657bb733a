"""CT in a zip, a pair of files or TIFF slices, and what a sheet of such paths is taken for."""

import tracemalloc
import zipfile

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers import folders
from bagflow.readers.ct.files import files_of
from bagflow.readers.kinds import Kind, file_type, kind_of, kinds_of
from tests.ct.scans import bag, body, write_itk, write_series, write_zip

GREY = ((body().clip(-1000, 1000) + 1000) // 8).astype(np.uint8)


def test_both_halves_of_a_pair_are_one_scan(tmp_path):
    header, data = write_itk(tmp_path / "a.hdr", body()), tmp_path / "a.img"
    assert files_of(header) == files_of(data) == [header, data]
    assert np.array_equal(bag(header)[1], bag(data)[1])
    data.write_bytes(data.read_bytes()[:-100])
    with pytest.raises(SampleError, match=r"a\.img is truncated"):
        bag(header)
    data.unlink()
    with pytest.raises(SampleError, match=r"Put a\.img beside it"):
        bag(header)


def test_analyze_has_no_orientation_and_is_refused(tmp_path):
    nibabel.save(nibabel.AnalyzeImage(body().T, np.diag([3, 3, 5, 1])), tmp_path / "a.img")
    with pytest.raises(SampleError, match=r"which way.*Analyze"):
        bag(tmp_path / "a.hdr")


@pytest.mark.parametrize("voxels", [(body() + 1024).astype(np.uint16), body(), body().astype(np.float32)])
def test_tiff_slices_and_stacks_give_the_instances_of_16_bit_pngs(tmp_path, voxels):
    for name in ("png", "tif"):
        (tmp_path / name).mkdir()
    for z, plane in enumerate(voxels):
        Image.fromarray((body()[z] + 1024).astype(np.uint16)).save(tmp_path / "png" / f"{z}.png")
        tifffile.imwrite(tmp_path / "tif" / f"{z}.tif", plane, compression="zlib")
    tifffile.imwrite(tmp_path / "stack.tif", voxels)
    for path in (tmp_path / "tif", tmp_path / "stack.tif"):
        assert kind_of(path) == Kind.VOLUME
        assert np.array_equal(bag(path)[1], bag(tmp_path / "png")[1])


@pytest.mark.parametrize("options", [{"tile": (16, 16)}, {"imagej": True}, {"ome": True}])
def test_a_tiff_of_microscopy_channels_is_no_volume(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", GREY[:5], metadata={"axes": "CYX"}, **options)
    assert kind_of(tmp_path / "a.tif") == Kind.SLIDE


def test_a_row_for_each_slice_is_ct_even_with_a_tint(tmp_path):
    Image.fromarray(GREY[3]).save(tmp_path / "grey.png")
    Image.fromarray(np.dstack([GREY[3], GREY[3], GREY[3] + 20])).save(tmp_path / "tinted.png")
    assert kind_of(tmp_path / "grey.png") == kind_of(tmp_path / "tinted.png") == Kind.VOLUME
    (tile_set, grey), (_, tinted) = bag(tmp_path / "grey.png"), bag(tmp_path / "tinted.png")
    assert (len(grey), tile_set.concerns) == (1, ())
    assert np.abs(grey.astype(int) - tinted).max() <= 3
    assert kinds_of({"a": ImageSource(path=tmp_path / "grey.png", mpp=8)}) == {"a": Kind.SLIDE}
    among_slides = {name: ImageSource(path=tmp_path / name) for name in ("grey.png", "a.svs")}
    assert set(kinds_of(among_slides).values()) == {Kind.SLIDE}


def test_an_unknown_file_among_volumes_is_excluded_as_one(tmp_path):
    paths = [write_itk(tmp_path / "a.nii", body())]
    for name, cause in (("b.tar.gz", "not a zip"), ("c.zip", "truncated"), ("d.vol", "holds no DICOM")):
        paths.append(tmp_path / name)
        paths[-1].write_bytes(b"nothing")
        with pytest.raises(SampleError, match=cause):
            bag(paths[-1])
    assert set(kinds_of({path.name: ImageSource(path=path) for path in paths}).values()) == {Kind.VOLUME}


def test_a_changed_byte_in_a_zip_is_noticed(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in write_series(tmp_path / "series", body()).iterdir():
            archive.write(file, file.name)
    content = bytearray((tmp_path / "a.zip").read_bytes())
    content[10_000] ^= 1
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(SampleError, match="damaged"):
        bag(tmp_path / "a.zip")


def test_a_zip_is_read_in_place_whatever_its_names(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in write_series(tmp_path / "series", body()).iterdir():
            archive.writestr(f"../{file.name}", file.read_bytes())
            archive.writestr(f"__MACOSX/._{file.name}.dcm", b"macOS")
    before = set(tmp_path.rglob("*"))
    assert np.array_equal(bag(tmp_path / "a.zip")[1], bag(tmp_path / "series")[1])
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("method", "cause"), [(zipfile.ZIP_DEFLATED, "limit"), (zipfile.ZIP_BZIP2, "method")]
)
def test_a_zip_that_swells_is_refused_unread(tmp_path, monkeypatch, method, cause):
    monkeypatch.setattr(folders, "ANY_RATIO_BELOW_BYTES", 10**5)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        archive.writestr("1.dcm", bytes(10**6))
    with pytest.raises(SampleError, match=f"{cause}.*Unzip"):
        bag(tmp_path / "a.zip")


def test_a_file_type_is_that_of_the_pixels_and_not_of_their_container(tmp_path):
    for name in ("a/1.JPG", "a/2.jpeg", "b/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(GREY[3]).save(tmp_path / name)
    paths = [tmp_path / "a", tmp_path / "a/1.JPG", tmp_path / "b", write_zip(tmp_path, body())]
    paths += [write_itk(tmp_path / name, body()) for name in ("c.nii", "c.nii.gz")]
    assert list(map(file_type, paths)) == ["JPEG", "JPEG", "PNG", "DICOM", ".nii", ".nii"]


def test_a_member_is_not_inflated_past_its_stated_size(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("1.dcm", bytes(20 * 10**6))
        archive.infolist()[0].file_size = 5000
    (member,) = folders.members(tmp_path / "a.zip", 1)
    tracemalloc.start()
    with pytest.raises(zipfile.BadZipFile):
        member.read(2**31)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


def test_slices_cropped_to_the_body_are_still_ct(tmp_path):
    Image.fromarray(GREY[3] // 2 + 100).convert("RGB").save(tmp_path / "1.jpg")
    assert kind_of(tmp_path) == kind_of(tmp_path / "1.jpg") == Kind.VOLUME
