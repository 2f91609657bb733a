"""The files that hold one slide."""

import io
import os
from functools import lru_cache
from pathlib import Path

from bagflow.cohort.formats import WHOLE_SLIDE_CLASS, ZARR_METADATA, is_dicom, is_zarr
from bagflow.errors import SampleError, is_the_files_fault

_SAMPLED_CHUNKS = 256
_SERIES_INSTANCE_UID = 0x0020000E


class BoundedFile(io.BufferedReader):
    """A file for pydicom, which would reserve whatever length a damaged header gives an element."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._n_bytes = path.stat().st_size

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size and min(size, self._n_bytes))


def slide_files(path: Path) -> list[Path]:
    """List the files to fingerprint.

    An MRXS and a VSI have a folder beside them, and each level of a DICOM slide is a file of the same series.
    A Zarr folder may have a million chunks, so an even sample of them stands for all.
    """
    if is_zarr(path):
        metadata, chunks = zarr_files(path)
        return list(map(Path, [*metadata, *chunks[:: -1 - len(chunks) // _SAMPLED_CHUNKS]]))
    if path.is_dir():
        return list(_dicom_slides(path)) or vsi_scan_files(_vsi_of(path)) or _visible_files(path)
    if path.suffix.lower() == ".mrxs" and path.with_suffix("").is_dir():
        return [path, *_visible_files(path.with_suffix(""))]
    if path.is_file() and is_dicom(path):
        series = _dicom_slides(path.parent)
        return [path, *(other for other in series if other != path and series[other] == series.get(path))]
    return [path, *vsi_scan_files(path)] if path.suffix.lower() == ".vsi" else [path]


def entry_file(folder: Path) -> Path:
    """Return the file by which the slide in a folder is opened: a DICOM slide's largest, or a VSI's own."""
    if vsi_scan_files(vsi := _vsi_of(folder)):
        if not vsi.is_file():
            raise SampleError(f"The folder holds the scans of an Olympus VSI. Put `{vsi.name}` beside it.")
        return vsi
    series = _dicom_slides(folder)
    if not series:
        raise SampleError(
            "The folder holds no DICOM slide or Zarr image. Give the path of the slide's own file."
        )
    if (count := len(set(series.values()))) > 1:
        raise SampleError(
            f"The folder holds {count} DICOM slides. Give the path of any one file of this slide."
        )
    return max(series, key=lambda file: file.stat().st_size)


def zarr_files(folder: Path) -> tuple[list[str], list[str]]:
    """List a Zarr folder's metadata files and its chunks, each in order."""
    metadata, chunks = [], []
    for parent, _, names in os.walk(folder):
        metadata += [f"{parent}/{name}" for name in names if name in ZARR_METADATA]
        chunks += [f"{parent}/{name}" for name in names if name[-1].isdigit() and not name.startswith(".")]
    return sorted(metadata), sorted(chunks)


def vsi_folder(path: Path) -> Path:
    return path.parent / f"_{path.stem}_"


def vsi_scan_files(path: Path) -> list[Path]:
    return sorted(vsi_folder(path).glob("stack*/frame*.ets"))


def _vsi_of(folder: Path) -> Path:
    return folder.parent / f"{folder.name[1:-1]}.vsi"


def _visible_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))


def _dicom_slides(folder: Path) -> dict[Path, str]:
    """Find the series of each whole-slide file. A cohort may share one folder, which is then read once."""
    return _read_series(folder, folder.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _read_series(folder: Path, _modified_ns: int) -> dict[Path, str]:
    from pydicom.filereader import read_partial

    series = {}
    for file in _visible_files(folder):
        try:
            with BoundedFile(
                file
            ) as opened:  # what follows the series can list every frame, and take seconds
                header = read_partial(opened, stop_when=lambda tag, *_: tag > _SERIES_INSTANCE_UID)
            if header.SOPClassUID == WHOLE_SLIDE_CLASS:
                series[file] = str(header.SeriesInstanceUID)
        except Exception as error:  # stray files are no part of any slide
            if not is_the_files_fault(error):
                raise
    return series
