"""Write the viewer as a folder that opens with no server."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bagflow.errors import InputError
from bagflow.readers.base import BACKGROUND
from bagflow.utils.files import DRAFT, atomic_write, discard
from bagflow.utils.ownership import recorded, recording, remove_recorded
from bagflow.utils.progress import Progress
from bagflow.utils.wording import quoted
from bagflow.viewer.cases import Record
from bagflow.viewer.pseudonyms import Pseudonyms
from bagflow.viewer.pyramid import TILE_PX, Address
from bagflow.viewer.scans import SlideScan
from bagflow.viewer.site import ASSETS, Site, script

JOURNAL = ".bagflow-view"
MPP = 2.0
BYTES_PER_PIXEL = 0.3
"""Of JPEG, for the estimate of an export's size."""
DESKTOP_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")

log = logging.getLogger(__name__)


@dataclass
class Pictures:
    """What an export holds of one scan."""

    thumbnails: set[tuple[int, ...]] = field(default_factory=set)
    images: list[str] = field(default_factory=list)


def write_export(
    site: Site,
    out: Path,
    mpp: float = MPP,
    cases: int | None = None,
    key: Path | None = None,
    threads: int = 1,
) -> Path:
    """Write a site into `out`, and return its index.html.

    Parameters
    ----------
    mpp
        The µm per pixel of the tissue. The top tiles and their surroundings are at full resolution.
    cases
        How many cases of each list to keep, from its top. By default, all.
    key
        Given this file, pseudonyms replace the ids, and it records which is which.
    """
    _refuse_others_files(out)
    if key:
        if key.resolve().is_relative_to(out.resolve()):
            raise InputError(f"The key {key} would be shared with the export. Put it elsewhere with --key.")
        site.names = Pseudonyms(key, (s for result in site.results for s in result.study.cohort.samples))
        log.info(f"{key} tells which pseudonym is which id. Keep it apart from the export.")
    if cases:
        site.only = _first_cases(site, cases)
    site.case_list(0, 0)  # a folder that cannot be read must not cost the last export
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / JOURNAL).touch()
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}.") from error
    for draft in list(out.rglob(f"{DRAFT}*")):
        discard(draft)
    remove_recorded(out, out / JOURNAL)
    with recording(out, out / JOURNAL), ThreadPoolExecutor(threads) as pool:
        scans = _write_data(site, out, mpp)
        for number, pictures in scans.items():
            pictures.images = _images(site, number, pictures.thumbnails, mpp)
        _announce(site, out, scans)
        progress = Progress("Exporting", len(scans), "samples")
        for number, pictures in scans.items():
            _write_scan(site, out, number, pictures, pool)
            progress.advance()
        for name in sorted(ASSETS, key=lambda name: name == "index.html"):  # last, so half an export has none
            _write(out / name, ASSETS[name].read_bytes())
    return out / "index.html"


def _refuse_others_files(out: Path) -> None:
    """Take only an empty folder or an untouched export, so that nothing is lost or shared by mistake."""
    journal = out / JOURNAL
    written = recorded(out, journal)

    def is_ours(path: Path) -> bool:
        is_draft = any(part.startswith(DRAFT) for part in path.relative_to(out).parts)
        status = path.lstat()
        unchanged = written.get(path) == [status.st_size, status.st_mtime_ns]
        return unchanged or path == journal or path.name in DESKTOP_FILES or (is_draft and journal.exists())

    files = (path for path in out.rglob("*") if path.is_symlink() or not path.is_dir())
    if other := next((path for path in files if not is_ours(path)), None):
        raise InputError(
            f"{out} holds {quoted([str(other.relative_to(out))])}, which is not as an export wrote it. "
            "Nothing was changed. Choose a new or empty folder."
        )


def _first_cases(site: Site, count: int) -> set[tuple[str, str]]:
    return {
        (result.cohort, sample.sample_id)
        for result in site.results
        for bag in result.cases(result.models[0])["bag_id"][:count]
        for sample in result.study.every_bag[bag]
    }


def _write_data(site: Site, out: Path, mpp: float) -> dict[int, Pictures]:
    """Write every model's cases and scores, and gather the tiles that they show."""
    scans: dict[int, Pictures] = defaultdict(Pictures)
    _write(out / "data/index.js", script(site.index() | {"exported": True, "mpp": mpp}))
    for result, folder in enumerate(site.results):
        for model in range(len(folder.models)):
            with atomic_write(out / f"data/{result}/{model}") as draft:
                draft.mkdir()
                (draft / "cases.js").write_bytes(script(site.cases(result, model)))
                (draft / "gallery.js").write_bytes(script(gallery := site.gallery(result, model)))
                for tile in _tiles(gallery):
                    scans[tile["scan"]].thumbnails.add(tuple(tile["at"]))
                for number in site.case_list(result, model).scans.values():
                    scores = site.scores(result, model, number)
                    (draft / f"{number}.js").write_bytes(script(scores))
                    shown = _tiles(scores["evidence"] if scores else [])
                    scans[number].thumbnails.update(tuple(tile["at"]) for tile in shown)
    return scans


def _images(site: Site, number: int, top_tiles: set[tuple[int, ...]], mpp: float) -> list[str]:
    """Name a volume's slices in its first window, or the tiles of a pyramid that hold tissue."""
    scan, described = site.scan(number), site.describe(number)
    if described["problem"] or not isinstance(scan, SlideScan):
        return [f"0_{index}" for index in range(len(described.get("slices", ())))]
    pyramid, tile_set = scan.pyramid, scan.tile_set
    tissue = np.argwhere(_coarse(tile_set.mask != BACKGROUND))[:, ::-1] * 4 * tile_set.downsample
    addresses: set[Address] = set()
    for level in range(pyramid.top + 1):
        downsample = pyramid.downsample(level)
        if downsample >= tile_set.downsample:
            addresses |= pyramid.covering(level, [0, 0], max(pyramid.width, pyramid.height))
        elif downsample * (tile_set.mpp or 1) > mpp / 2**0.5:
            addresses |= pyramid.covering(level, tissue, 4 * tile_set.downsample)
        addresses |= pyramid.covering(level, list(top_tiles), tile_set.extent)
    return [_joined(address) for address in sorted(addresses)]


def _coarse(marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark each 4 × 4 block that has a marked pixel."""
    for axis in (0, 1):
        marked = np.logical_or.reduceat(marked, np.arange(0, marked.shape[axis], 4), axis)
    return marked


def _announce(site: Site, out: Path, scans: dict[int, Pictures]) -> None:
    n_bytes = BYTES_PER_PIXEL * TILE_PX**2 * sum(len(each.images) + 1 for each in scans.values())
    what = "pictures of patients" if site.names.are_pseudonyms else "ids and pictures of patients"
    log.info(f"Writing about {n_bytes / 1e6:,.0f} MB for {len(scans):,} samples. The folder holds {what}.")
    if n_bytes > shutil.disk_usage(out).free:
        raise InputError(f"{out} has no room for that. Export fewer --cases, or at a larger --mpp.")


def _write_scan(site: Site, out: Path, number: int, pictures: Pictures, pool: ThreadPoolExecutor) -> None:
    described = site.describe(number) | {"stored": pictures.images}
    if "windows" in described:
        described["windows"] = described["windows"][:1]
    if described["problem"]:
        scan = site.scan(number)
        log.warning(f"Warning: {quoted([scan.sample.sample_id])} is exported without its pixels.")
    names = ["overview", *(f"images/{name}" for name in pictures.images)]
    names += [f"tiles/{_joined(at)}" for at in sorted(pictures.thumbnails)]
    with atomic_write(out / f"scans/{number}") as draft:
        for folder in ("images", "tiles"):
            (draft / folder).mkdir(parents=True)
        (draft / "scan.js").write_bytes(script(described))

        def write(name: str) -> None:
            if picture := site.get(f"scans/{number}/{name}.jpg"):
                (draft / f"{name}.jpg").write_bytes(picture)

        list(pool.map(write, names))


def _tiles(groups: Iterable[Record]) -> list[Record]:
    return [tile for group in groups for tile in group["tiles"]]


def _joined(numbers: Iterable[int]) -> str:
    return "_".join(map(str, numbers))


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(content)
