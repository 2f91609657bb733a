"""Decoding, encoding and the caller's writing run at once, from one scan straight into the next.

open (one scan ahead) -> decode blocks (threads) -> cut and batch -> encode (threads) -> the caller
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bagflow.errors import SampleError
from bagflow.features.encoders.encoder import Encoder
from bagflow.readers.base import Block, BlockReader, Positions
from bagflow.utils.devices import pin
from bagflow.utils.threads import prefetch

GPU_LAUNCHERS = 2
"""One thread queues a batch while the other waits for the last."""

Item = TypeVar("Item")
Opener = Callable[[], AbstractContextManager[BlockReader]]
Encoded = tuple[Positions, NDArray[np.float16]]
Decoded = tuple[Block, Tensor, Tensor]


@dataclass(eq=False)
class SlideJob:
    """One scan on its way through. Its failure travels with it, and leaves the scans around it alone."""

    opener: Opener
    decoder: str = ""
    failure: SampleError | None = None
    resources: ExitStack = field(default_factory=ExitStack)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except SampleError as error:
            self.failure = self.failure or error

    def open(self) -> list[Callable[[], Block]]:
        with self.guarded():
            source = self.resources.enter_context(self.opener())
            self.decoder = source.decoder
            return list(source.reads())
        return []


def encode_scans(
    openers: Iterable[Opener], encoder: Encoder, threads: int
) -> Iterator[tuple[SlideJob, Iterator[Encoded]]]:
    """For each scan in turn, its coordinates and features in batches, which may end in a SampleError."""
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        readers = encoders = _pool(stack, threads)
        depth = 64 + 4 * threads  # enough to stay busy while a worker decodes the next block
        if encoder.device.type == "cuda":
            encoders, depth = _pool(stack, GPU_LAUNCHERS), 2 * GPU_LAUNCHERS
        blocks = prefetch(readers, _decodings(openers, readers, encoder.device), threads + 2)
        for job, futures in _by_scan(prefetch(encoders, _encodings(blocks, encoder), depth)):
            yield job, _results(job, futures)


def _pool(stack: ExitStack, threads: int) -> Executor:
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    stack.callback(pool.shutdown, cancel_futures=True)
    return pool


def _decodings(
    openers: Iterable[Opener], pool: Executor, device: torch.device
) -> Iterator[tuple[SlideJob, Callable[[], Decoded | None]]]:
    def decode(job: SlideJob, read: Callable[[], Block]) -> Decoded | None:
        with job.guarded():
            if not job.failure and len((block := read()).coords):
                pixels, corners = torch.from_numpy(block.pixels), torch.tensor(block.corners)
                return block, pin(pixels, device), pin(corners, device)
        return None

    for job, reads in prefetch(pool, ((p, p.open) for p in map(SlideJob, openers)), 1):
        yield from ((job, partial(decode, job, read)) for read in reads.result())
        yield job, _nothing


def _encodings(
    blocks: Iterable[tuple[SlideJob, Future[Decoded | None]]], encoder: Encoder
) -> Iterator[tuple[SlideJob, Callable[[], Encoded | None]]]:
    def encode(coords: Positions, squares: Tensor) -> Encoded:
        return coords, encoder(squares)

    for job, futures in _by_scan(blocks):
        with job.resources:
            cuts = ((b.coords, encoder.cut(pixels, corners, b.side)) for b, pixels, corners in _done(futures))
            yield from ((job, partial(encode, *batch)) for batch in _batched(cuts, encoder.batch_size))
        yield job, _nothing


def _batched(cuts: Iterable[tuple[Positions, Tensor]], size: int) -> Iterator[tuple[Positions, Tensor]]:
    for _, alike in groupby(cuts, lambda cut: cut[1].shape[1:]):
        coords: list[Positions] = []
        squares: list[Tensor] = []
        for more_coords, more_squares in alike:
            coords.append(more_coords)
            squares.append(more_squares)
            if (count := sum(map(len, coords))) >= size:
                all_coords, all_squares, full = (
                    np.concatenate(coords),
                    torch.cat(squares),
                    count - count % size,
                )
                yield from (
                    (all_coords[i : i + size], all_squares[i : i + size]) for i in range(0, full, size)
                )
                coords, squares = [all_coords[full:]], [all_squares[full:]]
        if any(map(len, coords)):
            yield np.concatenate(coords), torch.cat(squares)


def _results(job: SlideJob, futures: Iterable[Future[Encoded | None]]) -> Iterator[Encoded]:
    yield from _done(futures)
    if job.failure:
        raise job.failure


def _by_scan(items: Iterable[tuple[SlideJob, Item]]) -> Iterator[tuple[SlideJob, Iterator[Item]]]:
    return ((job, (item for _, item in group)) for job, group in groupby(items, itemgetter(0)))


def _done(futures: Iterable[Future[Item | None]]) -> Iterator[Item]:
    return (result for future in futures if (result := future.result()) is not None)


def _nothing() -> None:
    """Ends every scan's calls, so that one with no instances is still seen."""
