"""The files that hold one volume, told from names and first bytes alone."""

import re
from pathlib import Path

from bagflow.cohort.formats import ITK, head, named, starts_as_dicom
from bagflow.errors import SampleError
from bagflow.readers.errors import damaged, reader_errors
from bagflow.readers.folders import Member, files_on_disk

MAX_FILES = 50_000
PAIRS = (".hdr", ".img", ".hdr.gz", ".img.gz")
DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.+?)\s*$", re.MULTILINE | re.IGNORECASE)
NRRD_SPACE = re.compile(rb"^space: *(.+?)\s*$", re.MULTILINE | re.IGNORECASE)
ANATOMICAL_SPACE = re.compile(rb"(ras|las|lps)t?|(left|right).(anterior|posterior).superior(.time)?", re.I)


def files_of(path: Path) -> list[Path]:
    """List a folder's files at any depth, or a file and the data that it is the header of."""
    if path.is_dir():
        return files_on_disk(path, MAX_FILES)
    if not path.is_file():
        raise SampleError(f"{path.name} does not exist. Correct its path in the sheet.")
    if named(path, PAIRS) and not is_dicom(Member.of(path)):
        if not (other := other_half(path)).is_file():
            raise SampleError(f"{path.name} is half of a pair. Put {other.name} beside it.")
        return sorted([path, other])
    if named(path, ITK) and (found := DATA_FILE.search(head(path, 65536))) and found[1].upper() != b"LOCAL":
        data = path.parent / found[1].decode(errors="replace")
        if not data.is_file():
            raise SampleError(f"{path.name} is only a header. Put its data file, {data.name}, beside it.")
        return [path, data]
    return [path]


def other_half(path: Path) -> Path:
    """Name the .img of an .hdr, or the reverse. Either may be gzipped alone."""
    stem, extension = re.split(r"(?i)\.(hdr|img)(?:\.gz)?$", path.name)[:2]
    other = "img" if extension.lower() == "hdr" else "hdr"
    plain = path.with_name(f"{stem}.{other.upper() if extension.isupper() else other}")
    zipped = plain.with_name(f"{plain.name}.gz")
    return zipped if zipped.is_file() and not plain.is_file() else plain


def is_dicom(file: Member) -> bool:
    with reader_errors(lambda _: damaged(file)):
        return starts_as_dicom(file.read(132))


def lacks_anatomical_space(path: Path) -> bool:
    """Tell whether an NRRD's axes say nothing of the patient, as with `3D-right-handed` or `scanner-xyz`."""
    if not (named(path, (".nrrd", ".nhdr")) and path.is_file()):
        return False
    space = NRRD_SPACE.search(re.split(rb"\r?\n\r?\n", head(path, 2**20), maxsplit=1)[0])
    return not (space and ANATOMICAL_SPACE.fullmatch(space[1]))
