"""The files that hold one slide."""

from functools import lru_cache
from pathlib import Path

from bagflow.cohort.formats import WHOLE_SLIDE_CLASS, is_dicom
from bagflow.errors import SampleError, is_the_files_fault


def slide_files(path: Path) -> list[Path]:
    """An MRXS has a folder beside it, and each level of a DICOM slide is a file of the same series."""
    if path.is_dir():
        return list(_dicom_slides(path)) or _visible_files(path)
    if path.suffix.lower() == ".mrxs" and path.with_suffix("").is_dir():
        return [path, *_visible_files(path.with_suffix(""))]
    if path.is_file() and is_dicom(path):
        series = _dicom_slides(path.parent)
        return [path, *(other for other in series if other != path and series[other] == series.get(path))]
    return [path]


def entry_file(folder: Path) -> Path:
    """The file by which OpenSlide opens the DICOM slide in a folder."""
    series = _dicom_slides(folder)
    if not series:
        raise SampleError("The folder holds no DICOM slide. Give the path of the slide's own file.")
    if (count := len(set(series.values()))) > 1:
        raise SampleError(
            f"The folder holds {count} DICOM slides. Give the path of any one file of this slide."
        )
    return max(series, key=lambda file: file.stat().st_size)


def _visible_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))


def _dicom_slides(folder: Path) -> dict[Path, str]:
    """The series of each whole-slide file. A cohort may share one folder, which is then read once."""
    return _read_series(folder, folder.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _read_series(folder: Path, _modified_ns: int) -> dict[Path, str]:
    from pydicom import dcmread

    series = {}
    for file in _visible_files(folder):
        try:
            header = dcmread(
                file, stop_before_pixels=True, specific_tags=["SOPClassUID", "SeriesInstanceUID"]
            )
            if header.SOPClassUID == WHOLE_SLIDE_CLASS:
                series[file] = str(header.SeriesInstanceUID)
        except Exception as error:  # stray files are no part of any slide
            if not is_the_files_fault(error):
                raise
    return series
