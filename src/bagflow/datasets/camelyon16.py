"""A sheet for Camelyon16, from its folder as the AWS Registry of Open Data or GigaScience distributes it."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError  # noqa: N812

from bagflow.cohort.table import read_tables
from bagflow.errors import InputError
from bagflow.utils.files import atomic_write
from bagflow.utils.wording import quoted

SLIDES = {"normal": 159, "tumor": 111, "test": 129}
LABELS = {"normal": "normal", "tumor": "tumour"}
WITHDRAWN = ("normal_086", "test_049")
"""The organisers removed these, which early copies still hold: one has tumour, and one is a duplicate."""
PARTLY_OUTLINED = (
    *(f"tumor_{n:03}" for n in (10, 15, 18, 20, 25, 29, 33, 34, 44, 46)),
    *(f"tumor_{n:03}" for n in (51, 54, 55, 56, 67, 79, 85, 92, 95, 110)),
    "test_114",
)
"""These have tumour outside their outlines, which therefore cannot judge a model's tiles."""

_NAME = r"(normal|tumor|test)_\d{3}"
_NO_SLIDES = re.compile(r"(.*_)?masks?|background_tissue|evaluation")
"""Folders of label images, which may be named like the slides."""


@dataclass(frozen=True)
class _Reference:
    label: str
    site: str


def write_sheet(folder: Path, sheet: Path, official_split: bool) -> list[str]:
    """Returns what the user should know. Annotations that come zipped are unpacked beside the sheet."""
    if sheet.exists():
        raise InputError(
            f"{sheet} exists already, and was left as it is. Remove it, or choose another --out."
        )
    files = list(_files(folder.expanduser().absolute()))
    slides = _slides(files, folder)
    references = _references(files)
    if unknown := [name for name in slides if name.startswith("test") and name not in references]:
        raise InputError(
            f"No reference.csv in {folder} gives the label of {quoted(unknown)}. "
            "Download it too: it comes in `evaluation` or in `testing`."
        )
    try:
        outlines = _outlines(files, sheet.absolute().with_name(f"{sheet.stem}-annotations"))
        rows = list(_rows(slides, references, outlines, official_split))
        with atomic_write(sheet) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check it, or choose another --out.") from None
    counts = Counter(name.split("_")[0] for name in slides)
    outlined = sum(bool(row["annotation"]) for row in rows)
    return [f"Wrote {sheet}: {len(rows)} slides, {outlined} outlined."] + [
        f"Note: there are {counts[kind]} {kind}_*.tif, where the whole data set has {count}."
        for kind, count in SLIDES.items()
        if counts[kind] != count
    ]


def _rows(
    slides: dict[str, Path], references: dict[str, _Reference], outlines: dict[str, Path], split: bool
) -> Iterator[dict[str, object]]:
    for name, path in slides.items():
        kind = name.split("_")[0]
        reference = references.get(name) or _Reference(LABELS[kind], "")
        row: dict[str, object] = {
            "sample_id": name,
            "path": path,
            "label": reference.label,
            "site": reference.site,
            "annotation": "" if name in PARTLY_OUTLINED else outlines.get(name, ""),
        }
        yield row | ({"split": "test" if kind == "test" else "train"} if split else {})


def _files(folder: Path) -> Iterator[Path]:
    """Folders may be links to other disks, and a link may lead back."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders.sort()
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield from (Path(parent, name) for name in sorted(names))


def _named(path: Path, suffix: str) -> bool:
    return bool(re.fullmatch(_NAME + re.escape(suffix), path.name.lower()))


def _slides(files: list[Path], folder: Path) -> dict[str, Path]:
    slides: dict[str, Path] = {}
    for path in files:
        name = path.stem.lower()
        wanted = _named(path, ".tif") and name not in WITHDRAWN
        if wanted and not _NO_SLIDES.fullmatch(path.parent.name.lower()):
            if name in slides:
                raise InputError(f"{slides[name]} and {path} are both `{name}`. Give the folder of one copy.")
            slides[name] = path
    if not slides:
        raise InputError(
            f"No slide such as tumor_001.tif was found in {folder}. "
            "Give the CAMELYON16 folder, which holds `images`, or `training` and `testing`."
        )
    return dict(sorted(slides.items()))


def _references(files: list[Path]) -> dict[str, _Reference]:
    """AWS lists every slide as `image,type,class,center`; GigaScience the test set, with no header."""
    references = {}
    for path in (path for path in files if path.name.lower() == "reference.csv"):
        for table in read_tables(path):
            header = [cell.lower() for _, cells in table.rows[:1] for cell in cells]
            for _, cells in table.rows:
                name, kind = (cell.lower().removesuffix(".tif") for cell in [*cells, ""][:2])
                if re.fullmatch(_NAME, name) and kind in LABELS:
                    centre = dict(zip(header, cells, strict=False)).get("center")
                    references[name] = _Reference(LABELS[kind], f"centre {centre}" if centre else "")
    return references


def _outlines(files: list[Path], unpacked: Path) -> dict[str, Path]:
    outlines = {path.stem.lower(): path for path in files if _named(path, ".xml")}
    for path in (path for path in files if path.name.lower() == "lesion_annotations.zip"):
        try:
            with ZipFile(path) as archive:
                for member in archive.namelist():
                    name = Path(member).stem.lower()
                    if _named(Path(member), ".xml") and name not in outlines:
                        outlines[name] = unpacked / f"{name}.xml"
                        with atomic_write(outlines[name]) as draft:
                            draft.write_bytes(archive.read(member))
        except (BadZipFile, ZlibError):
            raise InputError(f"{path} is damaged. Download it again.") from None
    return outlines
