"""Decoding, encoding and the caller's writing run at once, from one scan straight into the next.

open (one scan ahead) -> decode blocks (threads) -> cut and batch -> encode (threads) -> the caller
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bagflow.errors import SampleError
from bagflow.features.encoders.encoder import Encoder, Encodings
from bagflow.features.encoders.fast_paths import CHECKED_TILES
from bagflow.features.encoders.stain import StainMap
from bagflow.features.failures import sample_errors
from bagflow.readers.base import Block, BlockReader, Positions
from bagflow.utils.devices import pin
from bagflow.utils.threads import prefetch

GPU_LAUNCHERS = 2
"""One thread queues a batch while the other waits for the last."""

Result = TypeVar("Result")
Opener = Callable[[], AbstractContextManager[BlockReader]]
StainFitter = Callable[[], StainMap | None]
Encoded = tuple[Positions, NDArray[np.float16]]
Decoded = tuple[Block, Tensor, Tensor]
Tiles = tuple[Positions, Tensor]


@dataclass(eq=False)
class SlideJob:
    """One scan on its way through. Its failure travels with it, and leaves the scans around it alone."""

    opener: Opener
    fit_stain: StainFitter | None = None
    stain: StainMap | None = None
    decoder: str = ""
    sharpness: list[NDArray[np.float32]] = field(default_factory=list)
    """The scores of each batch that the caller has taken."""
    precisions: set[str] = field(default_factory=set)
    failure: SampleError | None = None
    resources: ExitStack = field(default_factory=ExitStack)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Keep an error in reading this scan as its failure."""
        try:
            with sample_errors():
                yield
        except SampleError as error:
            self.failure = self.failure or error

    def open(self) -> list[Callable[[], Block]]:
        with self.guarded():
            self.stain = self.fit_stain() if self.fit_stain else None
            reader = self.resources.enter_context(self.opener())
            self.decoder = reader.decoder
            return list(reader.reads())
        return []

    def close(self) -> None:
        with self.guarded():
            self.resources.close()


def encode_scans(
    openers: Iterable[Opener],
    encoder: Encoder,
    threads: int,
    stain_fitters: Iterable[StainFitter] | None = None,
) -> Iterator[tuple[SlideJob, Iterator[Encoded]]]:
    """Yield each scan's job, with its coordinates and features in batches that may end in a SampleError."""
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        readers = encoders = _pool(stack, threads)
        depth = 64 + 4 * threads  # enough to stay busy while a worker decodes the next block
        if encoder.device.type == "cuda":
            encoders, depth = _pool(stack, GPU_LAUNCHERS), 2 * GPU_LAUNCHERS
        jobs = map(SlideJob, openers, stain_fitters) if stain_fitters else map(SlideJob, openers)
        blocks = prefetch(readers, _decodings(jobs, readers, encoder.device), threads + 2)
        for job, futures in _by_scan(prefetch(encoders, _encodings(blocks, encoder), depth)):
            yield job, _results(job, futures)


def _pool(stack: ExitStack, threads: int) -> Executor:
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    stack.callback(pool.shutdown, cancel_futures=True)
    return pool


def _decodings(
    jobs: Iterable[SlideJob], pool: Executor, device: torch.device
) -> Iterator[tuple[SlideJob, Callable[[], Decoded | None]]]:
    def decode(job: SlideJob, read: Callable[[], Block]) -> Decoded | None:
        decoded = None
        with job.guarded():
            if not job.failure and len((block := read()).coords):
                _require_sound(block)
                decoded = torch.from_numpy(block.pixels), torch.tensor(block.corners)
        return (block, pin(decoded[0], device), pin(decoded[1], device)) if decoded else None

    for job, reads in prefetch(pool, ((job, job.open) for job in jobs), 1):
        yield from ((job, partial(decode, job, read)) for read in reads.result())
        yield job, _end_of_scan


def _require_sound(block: Block) -> None:
    """Catch a reader's slip on the host. On a GPU, an index out of bounds would end the whole process."""
    height, width, channels = block.pixels.shape
    is_inside = block.corners.min() >= 0 and (block.corners + block.side <= (width, height)).all()
    is_rgb = channels == 3 and block.pixels.dtype == np.uint8
    if not (is_rgb and is_inside and block.side > 0 and len(block.corners) == len(block.coords)):
        raise ValueError(f"a block of {block.pixels.dtype} {block.pixels.shape} does not hold its RGB tiles")


def _encodings(
    blocks: Iterable[tuple[SlideJob, Future[Decoded | None]]], encoder: Encoder
) -> Iterator[tuple[SlideJob, Callable[[], tuple[Positions, Encodings] | None]]]:
    def encode(job: SlideJob, batch: list[Tiles]) -> tuple[Positions, Encodings]:
        coords, parts = zip(*batch, strict=True)
        return np.concatenate(coords), encoder.encode(parts, job.stain)

    is_checked = False
    for job, futures in _by_scan(blocks):
        try:
            cuts: Iterator[Tiles] = (
                (block.coords, encoder.cut(pixels, corners, block.side))
                for block, pixels, corners in _done(futures)
            )
            if not is_checked and (first := _first_tiles(cuts)):
                # Checking here, and not in a worker, makes the choice of path the same in every run.
                encoder.check(_spread(first), job.stain)
                is_checked, cuts = True, chain(first, cuts)
            yield from ((job, partial(encode, job, batch)) for batch in _batched(cuts, encoder))
        finally:
            job.close()
        yield job, _end_of_scan


def _first_tiles(cuts: Iterator[Tiles]) -> list[Tiles]:
    """Take blocks until they hold enough tiles to check a fast path on."""
    first: list[Tiles] = []
    while sum(len(coords) for coords, _ in first) < CHECKED_TILES and (cut := next(cuts, None)):
        first.append(cut)
    return first


def _spread(cuts: list[Tiles]) -> Tensor:
    """Pick evenly spaced tiles of one size."""
    tiles = [tile for _, part in cuts for tile in part if tile.shape == cuts[0][1].shape[1:]]
    rows = np.linspace(0, len(tiles) - 1, min(CHECKED_TILES, len(tiles))).astype(int)
    return torch.stack([tiles[row].cpu() for row in rows])


def _batched(cuts: Iterable[Tiles], encoder: Encoder) -> Iterator[list[Tiles]]:
    """Regroup tiles of one size into batches, as views. The batch size may fall on the way."""
    for _, alike in groupby(cuts, lambda cut: cut[1].shape[1:]):
        batch: list[Tiles] = []
        room = encoder.batch_size
        for coords, tiles in alike:
            start = 0
            while start < len(coords):
                rows = slice(start, min(start + room, len(coords)))
                batch.append((coords[rows], tiles[rows]))
                start, room = rows.stop, room - (rows.stop - start)
                if not room:
                    yield batch
                    batch, room = [], encoder.batch_size
        if batch:
            yield batch


def _results(
    job: SlideJob, futures: Iterable[Future[tuple[Positions, Encodings] | None]]
) -> Iterator[Encoded]:
    for coords, encodings in _done(futures):
        job.sharpness.append(encodings.sharpness)
        job.precisions |= encodings.precisions
        yield coords, encodings.features
    if job.failure:
        raise job.failure


def _by_scan(pairs: Iterable[tuple[SlideJob, Result]]) -> Iterator[tuple[SlideJob, Iterator[Result]]]:
    return ((job, (result for _, result in group)) for job, group in groupby(pairs, itemgetter(0)))


def _done(futures: Iterable[Future[Result | None]]) -> Iterator[Result]:
    return (result for future in futures if (result := future.result()) is not None)


def _end_of_scan() -> None:
    """Follow each scan's calls, so that a scan with no instances is still seen."""
