"""One lopsided body, and the ways in which it can be saved. Arrays are (z, y, x) along LPS."""

import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import SimpleITK
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from bagflow.cohort.sample import ImageSource
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.settings import CT

SPACING = (3.1, 2.7, 5.0)
ORIGIN = (-150.0, -90.0, 40.0)
MARKER = np.s_[9:11, 18:26, 66:74]
"""Bone, high in the front of the left lung."""
NAME, SERIES_UID = "Secret^Name", "1.2.826.0.1.777"
ENCODERS = {
    uid.JPEGLosslessSV1: lambda a: imagecodecs.jpeg8_encode(a.view("u2"), lossless=True, bitspersample=16),
    uid.JPEGLSLossless: lambda a: imagecodecs.jpegls_encode(a.view("u2")),
    uid.JPEG2000Lossless: lambda a: imagecodecs.jpeg2k_encode(a, reversible=True, codecformat="j2k"),
}


def body():
    """Twelve slices, of which the lowest is empty."""
    y, x = np.mgrid[:80, :100]
    voxels = np.full((12, 80, 100), -1000, np.int16)
    voxels[1:, np.hypot((x - 52) / 45, (y - 38) / 33) < 1] = 40
    voxels[1:, np.abs(np.hypot((x - 52) / 39, (y - 38) / 28) - 1) < 0.05] = 700
    for side in (33, 71):
        voxels[1:, np.hypot((x - side) / 15, (y - 38) / 22) < 1] = -850
    voxels[1:] += np.random.default_rng(0).integers(0, 20, voxels[1:].shape, np.int16)
    voxels[MARKER] = 1500
    return voxels


def write_itk(path, voxels, orientation="LPS", spacing=SPACING, compress=False):
    image = SimpleITK.GetImageFromArray(voxels)
    image.SetSpacing(spacing)
    image.SetOrigin(ORIGIN)
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(image, orientation), path, compress)
    return path


def dataset(stored, syntax=uid.ExplicitVRLittleEndian, **tags):
    file = Dataset()
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = syntax
    file.update(
        {
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": uid.generate_uid(),
            "Modality": "CT",
            "PatientName": NAME,
            "SeriesInstanceUID": SERIES_UID,
            "SeriesNumber": 2,
            "Rows": stored.shape[-2],
            "Columns": stored.shape[-1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 16,
            "HighBit": 15,
            "PixelRepresentation": int(stored.dtype.kind == "i"),
        }
        | tags
    )
    if syntax in ENCODERS:
        file.PixelData = encapsulate([ENCODERS[syntax](a) for a in stored.reshape(-1, *stored.shape[-2:])])
    else:
        file.PixelData = stored.tobytes()
    return file


def write_slice(path, stored, height, **tags):
    geometry = {
        "ImagePositionPatient": [*ORIGIN[:2], round(ORIGIN[2] + height, 3)],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [SPACING[1], SPACING[0]],
        "SliceThickness": 2,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset(np.ascontiguousarray(stored), **geometry | tags).save_as(path, enforce_file_format=True)
    return path


def write_series(folder, voxels, heights=None, prefix="", **tags):
    """Unsigned with an intercept, without extensions, and with names and instance numbers shuffled."""
    rng = np.random.default_rng(1)
    heights = np.arange(len(voxels)) * SPACING[2] if heights is None else heights
    names, numbers = rng.permutation(len(voxels)), rng.permutation(len(voxels))
    for plane, height, name, number in zip(voxels, heights, names, numbers, strict=True):
        own = {"InstanceNumber": int(number), "RescaleIntercept": -1024, "RescaleSlope": 1}
        write_slice(folder / f"{prefix}IM{name}", (plane + 1024).astype(np.uint16), height, **own | tags)
    return folder


def write_enhanced(path, voxels, **tags):
    """One file, with its frames shuffled and an intercept for each."""

    def item(**values):
        one = Dataset()
        one.update(values)
        return [one]

    order = np.random.default_rng(2).permutation(len(voxels)).tolist()
    dataset(
        np.array([voxels[z] + 1024 + z for z in order], np.uint16),
        SOPClassUID=uid.EnhancedCTImageStorage,
        NumberOfFrames=len(voxels),
        SharedFunctionalGroupsSequence=item(
            PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
            PixelMeasuresSequence=item(PixelSpacing=[SPACING[1], SPACING[0]]),
        ),
        PerFrameFunctionalGroupsSequence=[
            item(
                PlanePositionSequence=item(ImagePositionPatient=[*ORIGIN[:2], ORIGIN[2] + z * SPACING[2]]),
                PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1024 - z),
            )[0]
            for z in order
        ],
        **tags,
    ).save_as(path, enforce_file_format=True)
    return path


def write_zip(folder, voxels):
    series = write_series(folder / "zipped" / "study" / "series", voxels)
    return Path(shutil.make_archive(folder / "scan", "zip", series.parents[1]))


FORMATS = {
    "zip": write_zip,
    "pair": lambda folder, voxels: write_itk(folder / "pair.hdr", voxels, "RAI"),
    "gzipped pair": lambda folder, voxels: write_itk(folder / "gz.img.gz", voxels, "LPI"),
    "dicom": lambda folder, voxels: write_series(folder / "series", voxels),
    "lossless": lambda folder, voxels: write_series(folder / "jpeg", voxels, syntax=uid.JPEGLosslessSV1),
    "enhanced": lambda folder, voxels: write_enhanced(folder / "enhanced.dcm", voxels),
    "enhanced-ls": lambda folder, voxels: write_enhanced(folder / "ls", voxels, syntax=uid.JPEGLSLossless),
    "nifti-ras": lambda folder, voxels: write_itk(folder / "ras.nii.gz", voxels, "RAS"),
    "nifti-pir": lambda folder, voxels: write_itk(folder / "pir.nii", voxels, "PIR"),
    "nrrd": lambda folder, voxels: write_itk(folder / "lai.nrrd", voxels, "LAI"),
    "mhd": lambda folder, voxels: write_itk(folder / "als.mhd", voxels, "ALS"),
}


def bag(path, series=None, **settings):
    """The layout, and its instances' pixels as (N, side, side, 3)."""
    volumes, scan = Volumes(CT(**settings)), ImageSource(path=path, series=series)
    tile_set = volumes.find_tiles(scan)
    with volumes.open(scan, tile_set) as source:
        blocks = [read() for read in source.reads()]
    assert np.array_equal(np.concatenate([block.coords for block in blocks]), tile_set.coords)
    assert len(tile_set.coords) <= volumes.read_header(scan).max_instances
    squares = [b.pixels[y : y + b.side, x : x + b.side] for b in blocks for x, y in b.corners]
    return tile_set, np.array(squares)
