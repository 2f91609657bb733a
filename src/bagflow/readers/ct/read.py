"""Choose the reader for a scan."""

import re

from bagflow.cohort.formats import DICOM, ITK, NIFTI, named
from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.ct.dicom import open_dicom
from bagflow.readers.ct.files import MAX_FILES, PAIRS, files_of, is_dicom
from bagflow.readers.ct.pictures import open_pictures
from bagflow.readers.ct.settings import CT
from bagflow.readers.ct.single_file import open_itk, open_nifti
from bagflow.readers.ct.volume import Axial, Volume
from bagflow.readers.errors import damaged
from bagflow.readers.folders import Member, is_zip, members
from bagflow.readers.pictures import PICTURE_FILES

OTHER_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".7z", ".rar")


def open_volume(scan: ImageSource, settings: CT) -> Axial:
    """Read a scan's headers. Its pixels are decoded only when they are asked for."""
    if scan.mpp is not None or scan.roi is not None:
        raise SampleError("The `mpp` and `roi` columns are for slides. Leave them empty for a CT volume.")
    if not scan.path.is_dir():
        files = files_of(scan.path)
        if named(scan.path, ITK):
            return Axial(open_itk(scan.path))
        if named(scan.path, NIFTI) or len(files) == 2:
            return Axial(open_nifti(files[0], files[-1]))
        if named(scan.path, OTHER_ARCHIVES):
            raise SampleError(
                f"{scan.path.name} is an archive, but not a zip. Unpack it, and give the folder."
            )
    return Axial(_open_slices(scan, settings))


def _open_slices(scan: ImageSource, settings: CT) -> Volume:
    files = members(scan.path, MAX_FILES)
    dicoms = dict.fromkeys(filter(is_dicom, files))
    patterns = set(map(_without_digits, dicoms))
    for file in files:
        if file not in dicoms and (file.named(DICOM) or _without_digits(file) in patterns):
            raise damaged(file)  # a stray file is ignored, but this one is named like a slice
    if dicoms:
        return open_dicom(list(dicoms), scan.series, settings.missing_slices == "skip")
    if volume := next((file for file in files if file.named(NIFTI + ITK + PAIRS)), None):
        problem = (
            "The path is a zip. Unzip it, and give" if is_zip(scan.path) else "The path is a folder. Give"
        )
        raise SampleError(f"{problem} the volume's own file, such as {volume.name}.")
    if pictures := [file for file in files if file.named(PICTURE_FILES)]:
        return open_pictures(pictures, scan.series)
    raise SampleError(
        f"{scan.path.name} holds no DICOM, PNG, JPEG or TIFF slices, and is not NIfTI, NRRD or MetaImage. "
        "Check its path in the sheet."
    )


def _without_digits(file: Member) -> str:
    return re.sub(r"[0-9]+", "0", file.name)
