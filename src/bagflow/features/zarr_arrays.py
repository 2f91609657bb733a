"""Write and read the one kind of Zarr array that a store holds.

It is Zarr format 3, cut into chunks along its first axis. A chunk is its values, uncompressed and
little-endian, followed by their CRC-32C. The zarr library takes milliseconds to open such an array, and
copies each chunk twice. A study opens thousands and reads them in every epoch, so this module does it
directly. The tests compare it with zarr in both directions.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import NDArray

METADATA = "zarr.json"
CODECS = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}]
FILL_VALUES: dict[str, Any] = {"float16": "NaN", "int64": -(2**62)}
"""Other readers give these for a missing chunk, so they are values that no store holds."""
DAMAGE = (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError)


def write_group(path: Path, attributes: dict[str, Any]) -> None:
    metadata = {"attributes": attributes, "zarr_format": 3, "node_type": "group"}
    (path / METADATA).write_text(json.dumps(metadata))


def read_attributes(path: Path) -> dict[str, Any]:
    return dict(json.loads((path / METADATA).read_bytes())["attributes"])


def write_array(path: Path, parts: Iterable[NDArray[Any]], chunk_shape: tuple[int, ...], dtype: str) -> int:
    """Write the parts one after another as one array, a chunk at a time. Return its length."""
    path.mkdir(parents=True)
    rows = 0
    for number, values in enumerate(_in_chunks(parts, chunk_shape[0])):
        rows += len(values)
        chunk = np.empty(chunk_shape, np.dtype(dtype).newbyteorder("<"))
        chunk[: len(values)], chunk[len(values) :] = values, np.array(FILL_VALUES[dtype]).astype(dtype)
        with _chunk_file(path, number, chunk.ndim).open("wb") as file:
            file.writelines([chunk.data, _checksum(chunk)])
    metadata = {
        "shape": [rows, *chunk_shape[1:]],
        "data_type": dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": FILL_VALUES[dtype],
        "codecs": CODECS,
        "zarr_format": 3,
        "node_type": "array",
    }
    (path / METADATA).write_text(json.dumps(metadata))
    return rows


class Array:
    """An array for reading. Damage raises one of DAMAGE."""

    def __init__(self, path: Path, dtype: str) -> None:
        metadata = json.loads((path / METADATA).read_bytes())
        self.path, self.dtype = path, np.dtype(dtype).newbyteorder("<")
        self.rows, *self.row_shape = map(int, metadata["shape"])
        self.chunk_rows, *row_shape = map(int, metadata["chunk_grid"]["configuration"]["chunk_shape"])
        is_ours = (metadata["data_type"], metadata["codecs"], row_shape) == (dtype, CODECS, self.row_shape)
        if not is_ours or min(self.rows, self.chunk_rows) < 1:
            raise ValueError(f"`{path.name}` is not laid out as bagflow writes it")

    def read(self, rows: slice = slice(None)) -> NDArray[Any]:
        start, stop, step = rows.indices(self.rows)
        numbers = range(start // self.chunk_rows, -(-stop // self.chunk_rows))
        chunks = np.empty((len(numbers), self.chunk_rows, *self.row_shape), self.dtype)
        for number, chunk in zip(numbers, chunks, strict=True):
            with _chunk_file(self.path, number, chunk.ndim).open("rb") as file:
                file.readinto(chunk.data)
                if file.read() != _checksum(chunk):  # nothing is left of a file that was cut short
                    raise ValueError("a chunk fails its checksum")
        skipped = numbers.start * self.chunk_rows
        return chunks.reshape(-1, *self.row_shape)[start - skipped : stop - skipped : step]


def _in_chunks(parts: Iterable[NDArray[Any]], chunk_rows: int) -> Iterator[NDArray[Any]]:
    waiting: list[NDArray[Any]] = []
    rows = 0
    for part in parts:
        waiting.append(part)
        rows += len(part)
        if rows >= chunk_rows:
            *chunks, rest = np.split(np.concatenate(waiting), range(chunk_rows, rows + 1, chunk_rows))
            yield from chunks
            waiting, rows = [rest], len(rest)
    if rows:
        yield np.concatenate(waiting)


def _chunk_file(path: Path, number: int, dimensions: int) -> Path:
    return path / (f"c.{number}" + ".0" * (dimensions - 1))


def _checksum(chunk: NDArray[Any]) -> bytes:
    return int(google_crc32c.value(chunk)).to_bytes(4, "little")
