"""Every file of the viewer, by its path. The server sends them, and an export writes them.

Paths hold numbers only, never an id. Data is wrapped in scripts, since a page that is opened from disk may
not fetch JSON.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path
from threading import RLock
from typing import Any

from PIL import Image

from bagflow.cohort.sample import Sample
from bagflow.features.cache import CacheEntry
from bagflow.readers.base import ORDER, Pixels
from bagflow.readers.preprocessing import Preprocessing
from bagflow.study.paths import ResultPaths
from bagflow.viewer import instances
from bagflow.viewer.cases import Record, describe_model, list_cases, model_title, overlay_layers
from bagflow.viewer.folders import ResultFolder, find_results
from bagflow.viewer.pseudonyms import Names
from bagflow.viewer.scans import UNREADABLE, Scan, SlideScan

STATIC = Path(__file__).with_name("static")
ASSETS = {path.relative_to(STATIC).as_posix(): path for path in STATIC.rglob("*.*")}
OPEN_SCANS = 2
JPEG_QUALITY = 85
NUMBER = r"\d{1,9}"


@dataclass(frozen=True)
class CaseList:
    """One model's cases in one result folder. Scans are given by their numbers in the site."""

    folder: ResultFolder
    model: str
    entries: list[Record]
    calls: dict[int, Record]
    """Each predicted scan's row of predictions.csv."""
    scans: dict[str, int]
    """By sample id."""
    revision: int
    """The folder's, when the list was read."""


class Site:
    """The viewer of a folder and the results inside it. Several threads may share it.

    `scans` is a folder in which to look for scans that are no longer where the sheet said.
    """

    def __init__(self, folder: Path, scans: Path | None = None, blinded: bool = False) -> None:
        self.folder, self.results, self.blinded = folder.resolve(), find_results(folder), blinded
        self.names = Names()
        self.only: set[tuple[str, str]] | None = None
        """The cohorts and ids of the samples to list, if not all."""
        self._moved_to, self._lock = scans, RLock()
        self._numbers: dict[tuple[str, str], int] = {}
        self._sources: list[tuple[Sample, CacheEntry, Preprocessing]] = []
        self._case_lists, self._scans = cache(self._case_list), lru_cache(OPEN_SCANS)(self._scan)
        self._galleries = cache(self.gallery)
        self._routes: dict[str, Callable[..., bytes | None]] = {
            "data/index.js": lambda: script(self.index()),
            "data/N/N/cases.js": lambda result, model: script(self.cases(result, model)),
            "data/N/N/gallery.js": lambda result, model: script(self._galleries(result, model)),
            "data/N/N/N.js": lambda result, model, scan: script(self.scores(result, model, scan)),
            "scans/N/scan.js": lambda scan: script(self.describe(scan)),
            "scans/N/overview.jpg": lambda scan: jpeg(self.scan(scan).overview()),
            "scans/N/images/N_N(?:_N)?.jpg": lambda scan, *address: jpeg(self.scan(scan).image(address)),
            "scans/N/tiles/-?N_-?N(?:_N)?.jpg": lambda scan, *at: jpeg(self.scan(scan).thumbnail(at)),
        }

    @property
    def default_key(self) -> Path:
        """Where the pseudonyms are recorded: with the results, which hold the ids anyway."""
        return ResultPaths(self.folder).table("pseudonyms")

    def get(self, path: str) -> bytes | None:
        """Make the file at a path. Returns None if there is none, or if its scan cannot be read."""
        if path in ASSETS:
            return ASSETS[path].read_bytes()
        for route, make in self._routes.items():
            if re.fullmatch(route.replace(".", r"\.").replace("N", NUMBER), path, re.ASCII):
                try:
                    return make(*map(int, re.findall(r"-?\d+", path)))
                except NotFoundError:
                    return None
                except UNREADABLE:
                    if not path.startswith("scans/"):
                        raise
        return None

    def index(self) -> Record:
        """Name the results and their models."""
        cohorts = list(dict.fromkeys(["", *(result.cohort for result in self.results)]))
        results = []
        for result in self.results:
            cohort = self.names.message(result.cohort, f"External cohort {cohorts.index(result.cohort)}")
            key = " · ".join(filter(None, [result.target, result.cohort and cohort]))
            models = [{"name": model, "title": model_title(model)} for model in result.models]
            results.append({"key": key, "title": key or "Held out", "models": models})
        return {
            "title": self.names.message(self.folder.name, "bagflow"),
            "storage": self.names.storage(self.folder),
            "blinded": self.blinded,
            "results": results,
        }

    def case_list(self, result: int, model: int) -> CaseList:
        with self._lock:
            return self._case_lists(result, model)

    def cases(self, result: int, model: int) -> Record:
        listed = self.case_list(result, model)
        about = describe_model(listed.folder, listed.model)
        return about | {"cases": listed.entries, "total": len(listed.folder.study.cohort.samples)}

    def scores(self, result: int, model: int, number: int) -> Record | None:
        """Give a scan's layers, and the tiles for and against its call. Returns None if it has none."""
        listed, scan = self.case_list(result, model), self.scan(number)
        folder, scoring = listed.folder, listed.folder.overlay_model(listed.model)
        if folder.revision(listed.model) != listed.revision:  # new scores must not pass for the old call's
            return {"outdated": True, "evidence": []}
        if not scoring or number not in listed.calls:
            return None
        rows = instances.read_instances(folder.paths.instances(scoring), scan.sample.sample_id)
        if rows.empty:
            return None
        try:
            places, side = scan.places(instances.coordinates(rows)), scan.side
        except UNREADABLE:
            return None
        evidence = instances.evidence(rows, places, side, folder.study.cohort.task, listed.calls[number])
        layers = overlay_layers(folder, listed.model)
        return instances.packed_layers(rows, places, layers) | {"evidence": evidence}

    def gallery(self, result: int, model: int) -> list[Record]:
        listed = self.case_list(result, model)
        if not (scoring := listed.folder.overlay_model(listed.model)):
            return []
        path, task = listed.folder.paths.instances(scoring), listed.folder.study.cohort.task
        groups = instances.cohort_gallery(path, task, listed.scans)
        for tile in (tile for group in groups for tile in group["tiles"]):
            tile["scan"] = listed.scans[tile.pop("sample")]
        return groups

    def scan(self, number: int) -> Scan:
        with self._lock:
            return self._scans(number)

    def describe(self, number: int) -> Record:
        """Give a scan's geometry and outlines, or just the problem if even those cannot be had."""
        scan = self.scan(number)
        try:
            described, problem = scan.describe(), scan.problem()
        except UNREADABLE as error:
            described, problem = {"concerns": []}, str(error)
        neutral = "The tiles have no positions, and are shown in their order." * (
            described.get("unit") == ORDER
        )
        concerns = dict.fromkeys(self.names.message(text, neutral) for text in described["concerns"])
        problem = problem and self.names.message(problem, "Its file could not be read.")
        return described | {"concerns": list(filter(None, concerns)), "problem": problem}

    def _case_list(self, result: int, model: int) -> CaseList:
        folder = _numbered(self.results, result)
        name, study = _numbered(folder.models, model), folder.study
        revision, rows = folder.revision(name), folder.cases(name)
        calls = {row["bag_id"]: row for row in rows.to_dict("records")}
        listed = CaseList(folder, name, [], {}, {}, revision)
        for sample, entry in list_cases(folder, rows, self.names):
            key = folder.cohort, sample.sample_id  # targets share their scans
            if self.only is not None and key not in self.only:
                continue
            if stored := study.entries.get(sample.sample_id):
                if key not in self._numbers:
                    self._numbers[key] = len(self._sources)
                    self._sources.append((sample, stored, study.preprocessing))
                entry["scan"] = listed.scans[sample.sample_id] = self._numbers[key]
                if "answers" in entry:
                    listed.calls[entry["scan"]] = calls[sample.bag_id]
            listed.entries.append(entry)
        return listed

    def _scan(self, number: int) -> Scan:
        sample, entry, preprocessing = _numbered(self._sources, number)
        scan = entry.scan.model_copy(update={"path": self._located(entry.scan.path)})
        annotation = sample.annotation and self._located(sample.annotation)
        sample = sample.model_copy(update={"scan": scan, "annotation": annotation})
        entry = entry.model_copy(update={"scan": scan})
        if preprocessing.kind == "volume":
            from bagflow.viewer.volumes import VolumeScan  # slow to import

            return VolumeScan(sample, entry, preprocessing)
        return (SlideScan if preprocessing.has_slides else Scan)(sample, entry, preprocessing)

    def _located(self, path: Path) -> Path:
        """Find a moved file by the longest end of its path that exists in the given folder."""
        if self._moved_to is None:
            return path
        candidates = (self._moved_to.joinpath(*path.parts[start:]) for start in range(1, len(path.parts)))
        return next((candidate for candidate in candidates if candidate.exists()), path)


class NotFoundError(LookupError):
    """A path's number is out of range."""


def script(data: object) -> bytes:
    return f"document.currentScript.data = {json.dumps(data, separators=(',', ':'))};".encode()


def jpeg(pixels: Pixels | None) -> bytes | None:
    if pixels is None:
        return None
    Image.fromarray(pixels).save(file := BytesIO(), "jpeg", quality=JPEG_QUALITY)
    return file.getvalue()


def _numbered(items: Sequence[Any], number: int) -> Any:
    if number >= len(items):
        raise NotFoundError(number)
    return items[number]
