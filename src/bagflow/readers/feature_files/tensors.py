"""Read the one array in a .pt file without running any code from it."""

import zipfile
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from bagflow.errors import COPY_AGAIN, SampleError
from bagflow.readers.errors import reader_errors

MAX_COMPRESSION_RATIO = 10
"""torch.save does not compress, so a file that inflates to more than this many times its size is not its."""
FLOATS = ("f2", "f4", "f8")
_LOADING = Lock()


class _Pickled:
    """Stands in for NumPy's classes while a file loads, and only notes what it is given.

    NumPy's own could be made to treat the file's bytes as pointers to objects.
    """

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Array(_Pickled): ...


class _OldArray(_Array): ...


class _ArrayType(_Pickled): ...


class _DataType(_Pickled): ...


STAND_INS: list[Any] = [
    (_Array, "numpy._core.multiarray._reconstruct"),
    (_OldArray, "numpy.core.multiarray._reconstruct"),
    (_ArrayType, "numpy.ndarray"),
    (_DataType, "numpy.dtype"),
]


def read_tensor(path: Path) -> NDArray[Any]:
    """Read a tensor, as CLAM saves, or a NumPy array, as TRIDENT does."""
    with reader_errors(lambda _: SampleError(f"It is damaged, or holds more than a tensor. {COPY_AGAIN}")):
        _refuse_zip_bomb(path)
        with _LOADING, torch.serialization.safe_globals(STAND_INS):  # the list is one for the process
            content = torch.load(path, map_location="cpu", weights_only=True)
        if isinstance(content, _Array):
            return _rebuilt(content)
        if not isinstance(content, torch.Tensor):
            raise SampleError("It does not hold one bare tensor or array. Give its .h5 file.")
        return (content.float() if content.dtype == torch.bfloat16 else content).detach().numpy()


def _refuse_zip_bomb(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if (
                sum(entry.file_size for entry in archive.infolist())
                > MAX_COMPRESSION_RATIO * path.stat().st_size
            ):
                raise SampleError(
                    f"It inflates to over {MAX_COMPRESSION_RATIO} times its size. Save it again with torch."
                )


def _rebuilt(array: _Array) -> NDArray[Any]:
    _version, shape, data_type, is_fortran, content = array.state
    code, byte_order = data_type.arguments[0], data_type.state[1]
    if code not in FLOATS or byte_order not in ("<", ">"):
        raise SampleError("Its array does not hold floating-point numbers. Give the features.")
    return np.frombuffer(content, byte_order + code).reshape(shape, order="F" if is_fortran else "C")
