"""Which arrays of a Zarr folder are the slide's levels, and what their axes and pixel size are."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bagflow.cohort.formats import is_zarr
from bagflow.errors import SampleError
from bagflow.readers.slides.errors import UnsupportedError
from bagflow.readers.slides.limits import MAX_METADATA_BYTES
from bagflow.readers.slides.pyramid import Mpp, Size
from bagflow.readers.slides.scans import choose_scan, is_photograph

_UM_IN = {"nanometer": 1e-3, "micrometer": 1, "micron": 1, "um": 1, "µm": 1, "millimeter": 1e3, "meter": 1e6}
_CHANNEL_NAMES = ("s", "rgb", "channel")


@dataclass(frozen=True)
class ZarrImage:
    levels: list[Path]
    """The folder of each array. The finest is first."""
    axes: tuple[str, ...]
    mpp: Mpp = None
    name: str = ""
    described: bool = False
    """Whether OME's metadata says that the arrays are levels of one image."""

    @property
    def size(self) -> Size:
        shape = read_metadata(self.levels[0])["shape"]
        return shape[self.axes.index("x")], shape[self.axes.index("y")]


def find_image(folder: Path, series: str | None) -> ZarrImage:
    """Find the scan: the folder's own image or, as bioformats2raw writes them, one of its numbered groups."""
    if own := _image(folder):
        images = {series or "0": own}
    else:
        images = {group.name: image for group in _numbered(folder) if (image := _image(group))}
    if not images:
        raise SampleError(
            "This Zarr folder holds no image at its top. Give the path of the image's own group."
        )
    sizes = {number: image.size for number, image in images.items() if not is_photograph(image.name)}
    return images[choose_scan(sizes, series)]


def read_metadata(folder: Path) -> dict[str, Any]:
    """Read an array's or a group's metadata, in Zarr 2 or 3, as Zarr 3 lays it out."""

    def read(name: str) -> Any:
        file = folder / name
        if file.is_file() and file.stat().st_size > MAX_METADATA_BYTES:
            raise UnsupportedError(
                f"This Zarr's metadata is past the limit of {MAX_METADATA_BYTES >> 20} MB."
            )
        return json.loads(file.read_bytes()) if file.is_file() else {}

    return dict(read("zarr.json") or {**read(".zarray"), "attributes": read(".zattrs")})


def _image(folder: Path) -> ZarrImage | None:
    metadata = read_metadata(folder)
    attributes = metadata.get("attributes") or {}
    if multiscales := attributes.get("ome", attributes).get("multiscales"):
        return _ome_image(folder, multiscales[0])
    arrays = (
        [folder]
        if "shape" in metadata
        else [each for each in _numbered(folder) if "shape" in read_metadata(each)]
    )
    return ZarrImage(arrays, _axes(arrays[0], None)) if arrays else None


def _ome_image(folder: Path, multiscale: dict[str, Any]) -> ZarrImage:
    datasets = multiscale["datasets"]
    paths = [Path(dataset["path"]) for dataset in datasets]
    if any(path.is_absolute() or ".." in path.parts for path in paths):
        raise ValueError("a level lies outside its folder")
    levels = [folder / path for path in paths]
    if not is_zarr(levels[0]):
        raise ValueError("its finest level is missing")
    described = multiscale.get("axes") or (multiscale.get("coordinateSystems") or [{}])[0].get("axes", ())
    described = [axis if isinstance(axis, dict) else {"name": axis} for axis in described]
    axes = _axes(levels[0], ["c" if axis.get("type") == "channel" else axis["name"] for axis in described])
    steps = [
        *datasets[0].get("coordinateTransformations", ()),
        *multiscale.get("coordinateTransformations", ()),
    ]
    scales = [
        step["scale"] for outer in steps for step in outer.get("transformations", [outer]) if "scale" in step
    ]

    def microns(name: str) -> float:
        axis = axes.index(name)
        size = float(_UM_IN.get(described[axis].get("unit"), 0))
        for scale in scales:
            size *= scale[axis]
        return size

    x, y = map(microns, "xy") if described and scales else (0, 0)
    return ZarrImage(levels, axes, (x, y) if x and y else None, str(multiscale.get("name") or ""), True)


def _axes(array: Path, names: list[str] | None) -> tuple[str, ...]:
    """Name an array's axes t, c, z, y and x: as the image or the array does, or else by their lengths."""
    metadata = read_metadata(array)
    shape = metadata["shape"]
    names = (
        names or metadata.get("dimension_names") or metadata.get("attributes", {}).get("_ARRAY_DIMENSIONS")
    )
    axes = tuple("c" if str(name).lower() in _CHANNEL_NAMES else str(name).lower() for name in names or ())
    if len(set(axes)) == len(shape) and {"x", "y"} <= set(axes):
        return axes
    usual = {2: "yx", 3: "yxc" if shape[-1:] in ([3], [4]) else "cyx", 5: "tczyx"}
    if len(shape) not in usual:
        raise SampleError(
            f"This Zarr array of shape {tuple(shape)} names no x and y axes. Save it as OME-Zarr."
        )
    return tuple(usual[len(shape)])


def _numbered(folder: Path) -> list[Path]:
    found = (each for each in folder.iterdir() if each.name.removeprefix("s").isdecimal() and is_zarr(each))
    return sorted(found, key=lambda each: int(each.name.removeprefix("s")))
