"""Tell what kind of scan a path holds, from names, first bytes and a glance at a few pictures."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from itertools import islice
from pathlib import Path

from bagflow.cohort.formats import (
    DICOM,
    FEATURES,
    ITK,
    NIFTI,
    SLIDES,
    VENDOR_SLIDES,
    WHOLE_SLIDE_CLASS,
    is_slide_folder,
    named,
)
from bagflow.cohort.sample import ImageSource
from bagflow.errors import SampleError
from bagflow.readers.ct.files import PAIRS, is_dicom, other_half
from bagflow.readers.errors import reader_errors
from bagflow.readers.folders import Member, is_zip, walk
from bagflow.readers.pictures import (
    FILE_TYPES,
    PICTURE_FILES,
    TIFF_FILES,
    has_dark,
    is_grey,
    read_header,
    read_picture,
)

FILES_SEEN = 100
GLANCES = 9
LARGEST_SLICE_PX = 2048
GLASS = 180
"""A grey picture with next to nothing darker than this is blank."""


class Kind(Enum):
    SLIDE = auto()
    FEATURES = auto()
    VOLUME = auto()
    TILES = auto()


class _Pictures(Enum):
    """Names cannot tell whether these are CT or histology."""

    FOLDER = auto()
    SINGLE = auto()


def kinds_of(scans: Mapping[str, ImageSource]) -> dict[str, Kind]:
    """Give each scan its kind. A damaged or unknown one goes with the others, whose reader will exclude it.

    Pictures are judged together from a few of them, so that planning stays quick and one odd picture does
    not make a mixed sheet.
    """
    groups: dict[Kind | _Pictures | None, list[str]] = defaultdict(list)
    for name, scan in scans.items():
        groups[_by_name(scan)].append(name)
    kinds = {name: kind for kind, names in groups.items() if isinstance(kind, Kind) for name in names}
    for form, otherwise in ((_Pictures.FOLDER, Kind.TILES), (_Pictures.SINGLE, Kind.SLIDE)):
        if names := groups[form]:
            among_slides = otherwise == Kind.SLIDE and groups[Kind.SLIDE]
            is_ct = not among_slides and _look_like_ct([scans[name].path for name in names])
            kinds |= dict.fromkeys(names, Kind.VOLUME if is_ct else otherwise)
    counts = Counter(kind for kind in kinds.values() if kind != Kind.FEATURES)
    usual = max(counts, key=counts.__getitem__, default=Kind.SLIDE)
    return {name: kinds.get(name, usual) for name in scans}


def kind_of(path: Path) -> Kind:
    return kinds_of({"": ImageSource(path=path)})[""]


def file_type(path: Path) -> str:
    """Name a scan's format, such as `JPEG` or `DICOM`. Each leaves traces that a model can learn."""
    try:
        files = list(islice(walk(path), FILES_SEEN))
        if not named(path, SLIDES) and _first_dicom(files):
            return "DICOM"
    except (OSError, SampleError):
        return ""
    suffixes = Counter(Path(file.name.lower().removesuffix(".gz")).suffix for file in files)
    counts = Counter[str]()
    for suffix, count in suffixes.items():
        counts[FILE_TYPES.get(suffix, suffix)] += count
    return max(sorted(counts), key=counts.__getitem__, default="")


def _by_name(scan: ImageSource) -> Kind | _Pictures | None:
    path = scan.path
    if named(path, FEATURES) and not path.is_dir():
        return Kind.FEATURES
    if named(path, NIFTI + ITK) or (named(path, PAIRS) and other_half(path).is_file()):
        return Kind.VOLUME
    if named(path, PICTURE_FILES) and not path.is_dir():
        return _Pictures.SINGLE if scan.mpp is None and scan.roi is None else Kind.SLIDE
    if named(path, SLIDES) or is_slide_folder(path):
        return Kind.SLIDE
    try:
        files = list(islice(walk(path), FILES_SEEN))
        if dicom := _first_dicom(files):
            return Kind.SLIDE if WHOLE_SLIDE_CLASS.encode() in _start(dicom) else Kind.VOLUME
    except (OSError, SampleError):
        return None
    if any(file.named(VENDOR_SLIDES) for file in files):  # the pictures beside it are its thumbnails
        return Kind.SLIDE
    if (path.is_dir() or is_zip(path)) and any(file.named(NIFTI + ITK + PAIRS + DICOM) for file in files):
        return Kind.VOLUME
    return _Pictures.FOLDER if any(file.named(PICTURE_FILES) for file in files) else None


def _first_dicom(files: list[Member]) -> Member | None:
    return next((file for file in files if not file.named(PICTURE_FILES) and is_dicom(file)), None)


def _start(file: Member) -> bytes:
    with reader_errors(lambda _: SampleError()):
        return file.read(2048)


def _look_like_ct(paths: Sequence[Path]) -> bool:
    """Glance at a few pictures, spread over the scans. Blank glass and damaged pictures have no vote."""
    chosen = paths[:: -(-len(paths) // GLANCES)]
    votes = []
    for path in chosen:
        files = sorted((file for file in walk(path) if file.named(PICTURE_FILES)), key=lambda f: f.relative)
        step = max(len(files) * len(chosen) // GLANCES, 1)
        votes += [_vote(file, alone=named(path, PICTURE_FILES)) for file in files[step // 2 :: step]]
    return sum(votes) > 0


def _vote(file: Member, alone: bool) -> int:
    """Return 1 for a CT slice, -1 for histology, and 0 if the picture does not tell."""
    try:
        header = read_header(file)
        if max(header.size) > LARGEST_SLICE_PX or (alone and header.is_microscopy):
            return -1
        pixels = read_picture(file, least_px=64)
    except SampleError:
        return -1 if file.named(TIFF_FILES) and alone else 0
    return -1 if not is_grey(pixels) else int(has_dark(pixels, GLASS))
