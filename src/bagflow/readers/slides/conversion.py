"""Naming a format that cannot be read, and the command that converts it."""

import shlex
from pathlib import Path

from bagflow.cohort.formats import OTHER_SLIDES, PICTURES, SLIDES, is_dicom, named
from bagflow.errors import COPY_AGAIN, SampleError

_ARCHIVES = {b"PK\x03\x04": ("a zip archive", "unzip"), b"\x1f\x8b\x08": ("a gzip archive", "gunzip")}
_ISYNTAX = "isyntax2raw write_tiles {file} tiles.zarr && raw2ometiff --rgb tiles.zarr {copy}"
_BFCONVERT = "bfconvert -noflat -bigtiff -tilex 512 -tiley 512 -compression LZW {options}{file} {copy}"
_ZARR = "raw2ometiff --rgb {file} whole.ome.tif && " + _BFCONVERT.replace("{file}", "whole.ome.tif")
_VENDOR_ONLY = (".kfb", ".sdpc", ".mdsx", ".tmap", ".i2syntax")
"""No open converter reads these."""


def how_to_convert(path: Path, options: str = "") -> str:
    """Say how to make an OME-TIFF of this slide. The command can be pasted into a shell in its folder."""
    if named(path, (*_VENDOR_ONLY, ".mrxs")):
        return "Export it as SVS or tiled TIFF from the scanner's own software."
    if named(path, (".isyntax",)):
        tool, command = "Glencoe Software's tools", _ISYNTAX
    elif path.is_dir():  # Bio-Formats itself reads no Zarr
        tool, command = "raw2ometiff and Bio-Formats", _ZARR
    else:
        tool, command = "Bio-Formats", _BFCONVERT
    file, copy = _quoted(path.name), _quoted(f"{path.stem.removesuffix('.ome')}-converted.ome.tif")
    return (
        f"Convert it with {tool}: `{command.format(options=options and f'{options} ', file=file, copy=copy)}`"
    )


def unknown_format(path: Path, first_bytes: bytes) -> SampleError:
    """Explain a file that no reader recognises. It is called damaged only if its name promises more."""
    if name := OTHER_SLIDES.get(path.suffix.lower()):
        return SampleError(f"It is in the {name} format, which bagflow cannot read. {how_to_convert(path)}")
    for signature, (name, command) in _ARCHIVES.items():
        if first_bytes.startswith(signature):
            return SampleError(f"It is {name}. Unpack the slide with `{command} {_quoted(path.name)}`.")
    if first_bytes.startswith(b"version https://git-lfs"):
        return SampleError("It is a Git LFS pointer, and not the slide. Fetch that with `git lfs pull`.")
    if is_dicom(path):
        return SampleError("It is a DICOM file, but not of a whole slide.")
    if named(path, (*SLIDES, *PICTURES, ".dcm")):
        return SampleError(
            f"It does not start as a {path.suffix} file does, so it is misnamed or damaged. {COPY_AGAIN}"
        )
    return SampleError(f"It is in no slide format that bagflow can read. {how_to_convert(path)}")


def _quoted(name: str) -> str:
    return shlex.quote(f"./{name}" if name.startswith("-") else name)
