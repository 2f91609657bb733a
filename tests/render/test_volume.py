import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK
from PIL import Image

from bagflow.cohort.sample import ImageSource
from bagflow.readers.ct.settings import CT
from bagflow.render.layers import REPRESENTATIVE_COLOUR, layers_of
from bagflow.render.volume import VolumeView
from tests.ct.scans import FORMATS, MARKER, NAME, bag, body, write_itk
from tests.evaluation.predictors import TWO

BONE = {"window": {"level": 1100, "width": 2}, "instances": "patches", "size": 48}


def draw(path, picture, settings=BONE, **columns):
    """Score the instances that show the marker."""
    tile_set, pixels = bag(path, **settings)
    hit = pixels.any(axis=(1, 2, 3))
    scores = {"cluster": hit * 1, "representative": hit, "attention": hit / 50, "probability": hit * 0.8}
    instances = pd.DataFrame(tile_set.coords, columns=list("xyz")).assign(**scores | columns)
    view = VolumeView(ImageSource(path=path), CT(**settings), layers_of(TWO))
    view.draw(instances, "title", ["caption"]).save(picture, quality=95, subsampling=0)
    view.write_overlay(instances, "probability", picture.with_suffix(".nii.gz"))
    return SimpleITK.ReadImage(picture.with_suffix(".nii.gz"))


@pytest.mark.parametrize("name", ["dicom", "enhanced", "nifti-ras", "nifti-pir", "nrrd", "mhd"])
def test_the_overlay_lands_on_the_same_anatomy(tmp_path, name):
    path = FORMATS[name](tmp_path, body())
    overlay = draw(path, tmp_path / "a.1.jpg")
    reference = SimpleITK.ReadImage(write_itk(tmp_path / "reference.mha", body()))
    source = reference if name in ("dicom", "enhanced") else SimpleITK.ReadImage(path)
    assert overlay.GetSize() == source.GetSize()
    assert overlay.IsCongruentImageGeometry(source, 1e-4, 1e-4)
    scores = SimpleITK.GetArrayFromImage(
        SimpleITK.Resample(overlay, reference, interpolator=SimpleITK.sitkNearestNeighbor)
    )
    np.testing.assert_allclose(scores[MARKER], 0.8, atol=0.003)
    z, y, x = np.nonzero(scores)
    assert set(z) == {9, 10}
    assert x.min() > 66 - 13
    assert y.max() < 26 + 14


def test_the_picture_shows_the_patients_left_on_the_right(tmp_path):
    voxels = body()
    voxels[10] = voxels[8]
    draw(write_itk(tmp_path / "scan.nii", voxels, "RAS"), tmp_path / "a.jpg")
    montage = np.asarray(Image.open(tmp_path / "a.jpg"), int)[120:880, :990]
    rows, columns = np.nonzero(np.abs(montage - REPRESENTATIVE_COLOUR).max(axis=2) < 30)
    assert columns.min() > 400
    assert rows.max() < 380


def test_the_overlay_takes_no_text_from_its_source(tmp_path):
    image = nibabel.load(write_itk(tmp_path / "scan.nii", body()))
    image.header["descrip"] = NAME
    nibabel.save(image, tmp_path / "named.nii")
    draw(tmp_path / "named.nii", tmp_path / "a.jpg")
    assert NAME.encode() not in nibabel.load(tmp_path / "a.nii.gz").header.binaryblock
