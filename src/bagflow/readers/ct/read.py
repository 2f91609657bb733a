"""Choose the reader for a scan."""

import re
from pathlib import Path

from bagflow.cohort.formats import DICOM, ITK, NIFTI, PICTURES, is_dicom, named
from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.ct.dicom import open_dicom
from bagflow.readers.ct.kind import files_of
from bagflow.readers.ct.pictures import open_pictures
from bagflow.readers.ct.settings import CT
from bagflow.readers.ct.single_file import open_itk, open_nifti
from bagflow.readers.ct.volume import Axial, damaged


def open_volume(scan: ImageSource, settings: CT) -> Axial:
    """Reads headers only."""
    if scan.mpp is not None or scan.roi is not None:
        raise SampleError("The `mpp` and `roi` columns are for slides. Leave them empty for a CT volume.")
    files = files_of(scan.path)
    if named(scan.path, NIFTI) and scan.path.is_file():
        return Axial(open_nifti(scan.path))
    if named(scan.path, ITK) and scan.path.is_file():
        return Axial(open_itk(scan.path))
    dicoms = {file for file in files if is_dicom(file)}
    patterns = set(map(_without_digits, dicoms))
    for file in sorted(set(files) - dicoms):
        if named(file, DICOM) or _without_digits(file) in patterns:
            raise damaged(file)  # a stray file is ignored, but this one is named like a slice
    if dicoms:
        return Axial(open_dicom(sorted(dicoms), scan.series, settings.missing_slices == "skip"))
    if volume := next((file for file in files if named(file, NIFTI + ITK)), None):
        raise SampleError(f"The path is a folder. Give the volume's own file, such as {volume.name}.")
    if pictures := [file for file in files if named(file, PICTURES)]:
        return Axial(open_pictures(pictures, scan.path, scan.series))
    raise SampleError(f"{scan.path.name} holds no DICOM, PNG or JPEG slices. Check its path in the sheet.")


def _without_digits(file: Path) -> str:
    return re.sub(r"[0-9]+", "0", file.name)
