"""Map the usual .pt file, one tensor as `torch.save` writes it, without PyTorch.

Importing PyTorch takes longer than reading hundreds of files, and it would read all of a file's values just
to give their shape. The file's pickle is only compared with the expected instructions, and never run.
"""

import pickletools
import re
import struct
from math import prod
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

MAX_PICKLE_BYTES = 1024
DTYPES = {"Half": "<f2", "Float": "<f4", "Double": "<f8"}
PLAIN_TENSOR = re.compile(
    r"PROTO:2 GLOBAL:torch\._utils _rebuild_tensor_v2 MARK "
    r"MARK BINUNICODE:storage GLOBAL:torch (?P<type>Half|Float|Double)Storage BINUNICODE:(?P<key>\d+) "
    r"BINUNICODE:[\w:]+ \d+ TUPLE BINPERSID "  # its device and its length
    r"0 (?P<rows>[1-9]\d*) (?P<width>[1-9]\d*) TUPLE2 (?P=width) 1 TUPLE2 "  # its offset, shape and strides
    r"NEW(TRUE|FALSE) GLOBAL:collections OrderedDict EMPTY_TUPLE REDUCE TUPLE REDUCE STOP",
    re.ASCII,
)
LOCAL_HEADER = struct.Struct("<4s22xHH")
"""What precedes a ZIP member: a signature, and the lengths of the name and the padding that follow."""


def map_plain_tensor(path: Path) -> NDArray[Any] | None:
    """Return the tensor, or None if the file is anything else. PyTorch then reads or refuses it."""
    try:
        with ZipFile(path) as archive:
            members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
            if any(member.compress_type != ZIP_STORED or member.flag_bits & 1 for member in members.values()):
                return None  # compressed or encrypted
            if "byteorder" in members and _head(archive, members["byteorder"]) != b"little":
                return None
            found = PLAIN_TENSOR.fullmatch(_instructions(_head(archive, members["data.pkl"])))
        if not found:
            return None
        values, dtype = members[f"data/{found['key']}"], np.dtype(DTYPES[found["type"]])
        shape = int(found["rows"]), int(found["width"])
        if prod(shape) * dtype.itemsize > values.compress_size:
            return None
        return np.asarray(np.memmap(path, dtype, "r", _offset(path, values), shape))
    except (BadZipFile, EOFError, KeyError, NotImplementedError, OSError, ValueError, struct.error):
        return None


def _head(archive: ZipFile, member: ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(MAX_PICKLE_BYTES)


def _instructions(pickled: bytes) -> str:
    """Spell a pickle out, with its integers bare and without the instructions that only fill its memo."""
    words = (
        str(value) if code.name.startswith("BININT") else code.name + ("" if value is None else f":{value}")
        for code, value, _ in pickletools.genops(pickled)
        if code.name != "BINPUT"
    )
    return " ".join(words)


def _offset(path: Path, member: ZipInfo) -> int:
    with path.open("rb") as file:
        file.seek(member.header_offset)
        signature, *lengths = LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))
        if signature != b"PK\3\4":
            raise BadZipFile(member.filename)
        return file.tell() + int(sum(lengths))
