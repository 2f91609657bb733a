"""What a scan's name or first bytes say of its format."""

import os
from pathlib import Path

from bagflow.errors import is_the_files_fault

TIFF = (".tif", ".tiff", ".btf", ".tf2", ".tf8")
OTHER_SLIDES = {
    ".isyntax": "Philips iSyntax",
    ".i2syntax": "Philips iSyntax 2",
    ".kfb": "KFBio KFB",
    ".sdpc": "Sqray SDPC",
    ".mdsx": "Motic MDSX",
    ".tmap": "UNIC TMAP",
    ".nd2": "Nikon ND2",
    ".lif": "Leica LIF",
    ".zvi": "Zeiss ZVI",
    ".oir": "Olympus OIR",
    ".oib": "Olympus OIB",
    ".ims": "Imaris",
}
"""Formats that are known by name, but cannot be read."""
VENDOR_SLIDES = (
    ".svs",
    ".svslide",
    ".ndpi",
    ".mrxs",
    ".scn",
    ".bif",
    ".czi",
    ".vms",
    ".vmu",
    ".avs",
    ".qptiff",
    ".vsi",
    *OTHER_SLIDES,
)
ZARR = (".ome.zarr", ".zarr")
SLIDE_PICTURES = (".bmp", ".webp", ".jp2")
SLIDES = TIFF + VENDOR_SLIDES + ZARR + SLIDE_PICTURES
PICTURES = (".png", ".jpg", ".jpeg")
DICOM = (".dcm", ".dicom", ".ima")
NIFTI = (".nii", ".nii.gz")
ANALYZE = (".hdr", ".img", ".img.gz")
ITK = (".nrrd", ".nhdr", ".mha", ".mhd")
FEATURES = (".h5", ".hdf5", ".pt")

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ZARR_METADATA = (".zgroup", ".zarray", ".zattrs", "zarr.json")
WHOLE_SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"


def named(path: Path, extensions: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(extensions)


def has_series(path: Path) -> bool:
    """Tell whether it can hold several scans, as DICOM, a folder, a VSI and an OME-TIFF can."""
    if named(path, (".vsi",)):
        return True
    if not (named(path, TIFF) and path.is_file()):
        return not named(path, VENDOR_SLIDES + SLIDE_PICTURES + PICTURES + NIFTI + ITK + FEATURES + ANALYZE)
    from tifffile import TiffFile

    try:
        with TiffFile(path) as tiff:
            return bool(tiff.is_ome)
    except Exception as error:  # its reader will say what is wrong
        if not is_the_files_fault(error):
            raise
        return True


def is_zarr(path: Path) -> bool:
    is_folder = os.path.isdir(path)  # noqa: PTH112 (Path's can raise)
    return is_folder and any(os.path.isfile(path / name) for name in ZARR_METADATA)  # noqa: PTH113


def is_slide_folder(path: Path) -> bool:
    """Tell whether a folder holds the pieces of one slide: a Zarr image, or the scans of an Olympus VSI."""
    return is_zarr(path) or (path.name.startswith("_") and any(path.glob("stack*/*.ets")))


def is_vsi(path: Path) -> bool:
    """Tell an Olympus VSI by its name or, as it also passes for a TIFF, by the header of its metadata."""
    return named(path, (".vsi",)) or (first := head(path, 12))[:4] + first[8:] == b"II*\0\x18\0IS"


def is_dicom(path: Path) -> bool:
    return starts_as_dicom(head(path, 132))


def starts_as_dicom(first: bytes) -> bool:
    """Look for the standard's marker or, as old archives leave that out, a first element of group 0008."""
    return first[128:] == b"DICM" or (first[:2] == b"\x08\0" and first[3:4] == b"\0")


def head(path: Path, n_bytes: int) -> bytes:
    with path.open("rb") as file:
        return file.read(n_bytes)
