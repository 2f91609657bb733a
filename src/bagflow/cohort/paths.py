"""Find the file that a cell means."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from bagflow.cohort.barcodes import short_barcodes
from bagflow.cohort.formats import (
    ANALYZE,
    DICOM,
    FEATURES,
    ITK,
    NIFTI,
    PICTURES,
    SLIDES,
    TIFF,
    ZARR,
    is_slide_folder,
    named,
)
from bagflow.errors import InputError
from bagflow.utils.wording import listed

_KNOWN = (
    *SLIDES,
    *(f".ome{end}" for end in TIFF),
    *PICTURES,
    *DICOM,
    *NIFTI,
    *ITK,
    *FEATURES,
    ".zip",
    *ANALYZE,
)
_EXTENSION = re.compile(rf"(?<=.)({'|'.join(map(re.escape, _KNOWN))})$", re.IGNORECASE)


def default_id(path: Path) -> str:
    """Return a file's name without its extension. Other dots stay, as in TCGA's names and DICOM's."""
    name = unicodedata.normalize("NFC", path.name)
    return name if path.is_dir() and not named(path, ZARR) else _EXTENSION.sub("", name)


def name_of(text: str) -> str:
    """Return the default id for what a cell says, before its file has been looked for."""
    return _EXTENSION.sub("", text.replace("\\", "/").strip('"').rstrip("/").rpartition("/")[2])


class Finder:
    """Finds files beside a sheet, and scans by name in a slide folder. Raises InputError for the rest."""

    def __init__(self, sheet: Path, slides: Path | None) -> None:
        self.folder = sheet.parent.resolve()
        self.slides = slides.expanduser().resolve() if slides else None

    def file(self, text: str) -> Path:
        if path := self._beside_sheet(text):
            return path
        if re.match(r"[A-Za-z]:[\\/]|\\\\", text):
            raise InputError(f"`{text}` is a Windows path. Write it relative to the sheet's folder.")
        raise InputError(
            f"`{text}` is not found. Correct it (paths start at {self.folder}) or delete the row."
        )

    def scan(self, text: str) -> Path:
        if self.slides is None:
            return self.file(text)
        return self._beside_sheet(text) or self.named(text)

    def named(self, name: str) -> Path:
        found = self._scans_by_name.get(unicodedata.normalize("NFC", name.replace("\\", "/")), [])
        # An MRXS slide keeps its pixels in a folder of the same name.
        found = [path for path in found if not path.is_dir()] or found
        if len(found) > 1:
            raise InputError(f"`{name}` could be {listed(sorted(found))}. Say which in a `path` column.")
        if not found:
            raise InputError(f"no slide in {self.slides} is named `{name}`. Add it, or delete the row.")
        return found[0]

    def scans(self) -> list[Path]:
        """Return every file of a known kind in the slide folder."""
        found = {path for paths in self._scans_by_name.values() for path in paths}
        return sorted(
            path for path in found if _EXTENSION.search(path.name) and not path.name.startswith(".")
        )

    def _beside_sheet(self, text: str) -> Path | None:
        # macOS stores an accent apart from its letter; Windows quotes a copied path.
        for spelling in (text, text.replace("\\", "/").strip('"')):
            for form in (spelling, *(unicodedata.normalize(form, spelling) for form in ("NFC", "NFD"))):
                path = self.folder / os.path.expanduser(form)  # noqa: PTH111 (Path's raises on `~name`)
                if os.path.exists(path):  # noqa: PTH110 (Path's raises on a long name)
                    return path.parent.resolve() / path.name if ".." in form else path
        return None

    @cached_property
    def _scans_by_name(self) -> dict[str, list[Path]]:
        assert self.slides
        scans = defaultdict(list)
        visited = {self.slides}
        for parent, folders, files in os.walk(self.slides, followlinks=True):
            here = Path(parent)
            names = list(filter(_EXTENSION.search, files))
            for folder in sorted(folders):
                target = (here / folder).resolve()
                if folder.startswith(".") or target in visited:
                    folders.remove(folder)
                elif is_slide_folder(here / folder):  # its thousands of chunks are no scans
                    folders.remove(folder)
                    names.append(folder)
                visited.add(target)
            within = here.relative_to(self.slides).parts
            for name in (*folders, *names):
                for key in {name, _EXTENSION.sub("", name), "/".join((*within, name)), *short_barcodes(name)}:
                    scans[unicodedata.normalize("NFC", key)].append(here / name)
        return scans
