"""What a path holds, told from names and first bytes alone."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bagflow.cohort.formats import (
    DICOM,
    ITK,
    NIFTI,
    PICTURES,
    SLIDES,
    VENDOR_SLIDES,
    WHOLE_SLIDE_CLASS,
    head,
    is_dicom,
    named,
)
from bagflow.errors import SampleError

MAX_FILES = 50_000
DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.+?)\s*$", re.MULTILINE | re.IGNORECASE)


def is_volume(path: Path) -> bool:
    """Whether `path` is for the CT reader rather than the slide reader. A damaged file never raises."""
    if named(path, NIFTI + ITK):
        return True
    if named(path, PICTURES + SLIDES):
        return False
    try:
        files = list(islice(_walk(path), 100)) if path.is_dir() else [path]
        if dicom := next(filter(is_dicom, files), None):
            return WHOLE_SLIDE_CLASS.encode() not in head(dicom, 2048)
    except OSError:
        return named(path, DICOM)
    if any(named(file, VENDOR_SLIDES) for file in files):  # the pictures beside it are its thumbnails
        return False
    return not files or any(named(file, NIFTI + ITK + PICTURES + DICOM) for file in files)


def files_of(path: Path) -> list[Path]:
    """A folder's files at any depth, or a file and the data that it is the header of."""
    if path.is_dir():
        files = sorted(islice(_walk(path), MAX_FILES + 1))
        if len(files) > MAX_FILES:
            raise SampleError(f"The folder holds over {MAX_FILES:,} files. Give the folder of one scan.")
        return files
    if not path.is_file():
        raise SampleError(f"{path.name} does not exist. Correct its path in the sheet.")
    if named(path, ITK) and (found := DATA_FILE.search(head(path, 65536))) and found[1].upper() != b"LOCAL":
        data = path.parent / found[1].decode(errors="replace")
        if not data.is_file():
            raise SampleError(f"{path.name} is only a header. Put its data file, {data.name}, beside it.")
        return [path, data]
    return [path]


def _walk(folder: Path) -> Iterator[Path]:
    """Hidden files are left out: macOS writes a `._` twin of every slice onto shared drives."""
    for file in folder.rglob("*"):
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(folder).parts):
            yield file
