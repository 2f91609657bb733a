"""Put one scan's features into the shared store."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bagflow import __version__
from bagflow.errors import COPY_AGAIN, SampleError
from bagflow.features.cache import CacheEntry, record_failure
from bagflow.features.sharpness import write_sharpness
from bagflow.features.store import seal, write_arrays
from bagflow.readers.base import Positions, TileSet
from bagflow.utils.files import atomic_write


def store_features(
    entry: CacheEntry,
    tile_set: TileSet,
    batches: Iterable[tuple[Positions, NDArray[np.float16]]],
    width: int,
    describe: Callable[[], Mapping[str, object]],
    sharpness: Sequence[NDArray[np.float32]] = (),
) -> None:
    """Write the store, or record why the scan gives none.

    `describe` is called, and the batches' `sharpness` is read, after the last batch.
    """
    try:
        with atomic_write(entry.features, first_wins=True) as draft:
            if not (rows := write_arrays(draft, batches, len(tile_set.coords), width)):
                raise SampleError(f"None of its tiles can be decoded. {COPY_AGAIN}")
            if sharpness:
                write_sharpness(draft, np.concatenate(sharpness))
            geometry = {"extent": tile_set.extent, "unit": tile_set.unit, "mpp": tile_set.mpp}
            origin = {"fingerprint": entry.fingerprint, "stamp": entry.stamp, "bagflow": __version__}
            seal(draft, {**geometry, "dropped": len(tile_set.coords) - rows, **describe(), **origin})
    except SampleError as error:
        record_failure(entry, str(error))
