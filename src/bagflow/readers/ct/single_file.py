"""NIfTI, NRRD and MetaImage volumes."""

import re
import zlib
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy
from numpy.typing import NDArray

from bagflow.cohort.formats import named
from bagflow.errors import SampleError
from bagflow.readers.ct.files import files_of, lacks_anatomical_space
from bagflow.readers.ct.volume import LPS_TO_RAS, Plane, Volume, decoding, load_voxels, three_axes

ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS
MM_PER_NIFTI_UNIT = {"meter": 1000, "micron": 0.001}
NO_ORIENTATION = (
    "The file does not say which way the patient lies ({}), so left and right would be a guess. "
    "Convert it again from DICOM, for example with dcm2niix."
)


def open_nifti(header_file: Path, data_file: Path) -> Volume:
    """Open a .nii, which is both of these files, or a pair of .hdr and .img."""
    with decoding(header_file), _opened(header_file) as file:
        header = _nifti_header(file)
        shape = three_axes(header.get_data_shape())
        if header.get_data_dtype().kind not in "iuf":
            raise SampleError("The file holds colours, not Hounsfield units. Give the original CT volume.")
        affine = LPS_TO_RAS @ _nifti_affine(header)
        affine[:3] *= MM_PER_NIFTI_UNIT.get(header.get_xyzt_units()[0], 1)

    def load() -> Callable[[int], Plane]:
        with decoding(data_file), _opened(data_file) as file:
            stored = ArrayProxy(file, header, mmap=False).reshape(shape)  # type: ignore[no-untyped-call]
            voxels = load_voxels(lambda z: stored[:, :, z].T, shape)
            file.read(1)  # gzip checks its checksum only on reaching the end
        return lambda z: voxels[z].astype(np.float32)

    return Volume(shape, affine, load, "nibabel", nifti_header=header)


def _opened(path: Path) -> Any:
    return igzip.open(path, "rb") if named(path, (".gz",)) else path.open("rb")  # type: ignore[no-untyped-call]


def _nifti_header(file: Any) -> Any:
    start = file.read(540)
    classes: list[Any] = [nibabel.Nifti1Header, nibabel.Nifti2Header]
    for header_class in classes:
        if header_class.may_contain_header(start):
            return header_class(start[: header_class.sizeof_hdr])
    if nibabel.AnalyzeHeader.may_contain_header(start):  # type: ignore[no-untyped-call]
        raise SampleError(NO_ORIENTATION.format("it is in the Analyze 7.5 format"))
    raise ValueError("no NIfTI header")


def _nifti_affine(header: Any) -> NDArray[np.float64]:
    """Return the transform. Viewers use either of the two, so both must show the same way up."""
    forms = [form for form, code in (header.get_sform(coded=True), header.get_qform(coded=True)) if code]
    if not forms:
        raise SampleError(NO_ORIENTATION.format("it has neither a qform nor an sform"))
    first, last = forms[0], forms[-1]
    axes, other_axes = nibabel.aff2axcodes(first), nibabel.aff2axcodes(last)  # type: ignore[no-untyped-call]
    spacing, other_spacing = (np.linalg.norm(form[:3, :3], axis=0) for form in (first, last))
    if axes != other_axes or not np.allclose(spacing, other_spacing, rtol=0.15):
        raise SampleError(
            "The file's qform and sform disagree on its orientation or spacing. Copy the right one over the "
            "other (`fslorient -copysform2qform` or `-copyqform2sform`), or convert it again from DICOM."
        )
    return np.asarray(first, np.float64)


def open_itk(path: Path) -> Volume:
    import SimpleITK  # 100 MB that the other formats do without

    reader: Any = SimpleITK.ImageFileReader()  # type: ignore[no-untyped-call]
    reader.SetFileName(str(path))
    with decoding(path):
        reader.ReadImageInformation()
    shape = three_axes((*reader.GetSize(), 1, reader.GetNumberOfComponents()))
    n_axes = reader.GetDimension()
    if n_axes < 3 or lacks_anatomical_space(path):
        raise SampleError(NO_ORIENTATION.format("its header names no 3D anatomical space"))
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(reader.GetDirection(), (n_axes, n_axes)) * reader.GetSpacing())[:3, :3]
    affine[:3, 3] = reader.GetOrigin()[:3]

    def load() -> Callable[[int], Plane]:
        with decoding(path):
            _check_meta_image(path)
            image = reader.Execute()
        stored = SimpleITK.GetArrayViewFromImage(image).reshape(shape[::-1])
        voxels = load_voxels(stored.__getitem__, shape)
        return lambda z: voxels[z].astype(np.float32)

    return Volume(shape, affine, load, "SimpleITK")


def _check_meta_image(path: Path) -> None:
    """Inflate MetaImage data once beforehand, since ITK returns whatever it has when that fails."""
    if not named(path, (".mha", ".mhd")):
        return
    with path.open("rb") as file:
        header = list(takewhile(lambda line: not line.startswith(b"ElementDataFile"), file))
        if any(re.match(rb"CompressedData *= *[Tt1]", line) for line in header):
            data = files_of(path)[-1]
            zlib.decompress(file.read() if data == path else data.read_bytes(), wbits=ZLIB_OR_GZIP)
