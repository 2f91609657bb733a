"""Encode the instances of a shard's scans."""

from pathlib import Path

from bagflow.features.shard import Shard


def run(shard: Path, /, threads: int) -> None:
    Shard.load(shard).extract(threads)
