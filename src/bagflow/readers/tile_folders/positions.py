"""Where tiles lie on their slide, as their file names tell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bagflow.readers.base import ORDER, PIXELS, Positions
from bagflow.readers.grids import commonest_step, in_rows

NAMED_UNITS = "units of the file names"
MIN_SHARE = 0.75
"""Of the names that must give a position. The other pictures are no tiles."""
FEW_TILES = 8


def _labelled(label: str, group: str) -> str:
    return rf"(?=.*(?<![a-z])(?:{label})[ =_:-]?(?P<{group}>\d{{1,8}})(?!\d))"


X, Y, COLUMN, ROW = (
    _labelled("x", "x"),
    _labelled("y", "y"),
    _labelled("c|col|column", "x"),
    _labelled("r|row", "y"),
)
PATTERNS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        # QuPath: slide [d=2,x=512,y=1024,w=512,h=512]
        r".*\[(?:d=[\d.]+,)?x=(?P<x>\d{1,8}),y=(?P<y>\d{1,8}),w=(?P<width>\d{1,8}),h=\d+",
        # histolab: tile_7_level0_512-1024-768-1280
        r".*level\d+_(?P<x>\d{1,8})-(?P<y>\d{1,8})-(?P<right>\d{1,8})-\d+$",
        X + Y,
        COLUMN + ROW,
        # The last two numbers, with only punctuation between them: 12_34, or tile_(512.0, 1024.0)
        r"(?:.*?[^a-z\d])??(?P<x>\d{1,8})(?:\.\d+)?(?:[ ,_-]+|x)(?P<y>\d{1,8})(?:\.\d+)?\D*$",
    )
]


@dataclass(frozen=True)
class Layout:
    kept: list[int]
    """The indices of the names that are tiles."""
    coords: Positions
    extent: int
    unit: str


def lay_out(stems: Sequence[str], side_px: int) -> Layout:
    """Place the tiles by the first pattern that gives each its own position, or else in their order."""
    for pattern in PATTERNS:
        found = {index: match for index, stem in enumerate(stems) if (match := pattern.match(stem[-200:]))}
        if len(found) < MIN_SHARE * len(stems):
            continue
        coords = np.array([[int(match["x"]), int(match["y"])] for match in found.values()], np.int64)
        if len(np.unique(coords, axis=0)) < len(coords):
            continue
        if {"width", "right"} & pattern.groupindex.keys():
            widths = Counter(map(_width, found.values()))
            return Layout(list(found), coords, max(widths.most_common(1)[0][0], 1), PIXELS)
        # Of many tiles, some share a column and some a row. A number that never repeats is a serial number.
        is_serial = any(len(set(axis)) == len(axis) > FEW_TILES for axis in coords.T.tolist())
        if is_serial and pattern is PATTERNS[-1]:
            continue
        step = commonest_step(coords) or 1
        # Columns and rows rather than pixels. A sparse choice of them may have no two that are adjacent.
        if step < side_px / 4 and coords.max() < 4096:
            return Layout(list(found), coords * side_px, side_px, NAMED_UNITS)
        # Tiles that were cut at a lower magnification lie further apart than their own side.
        is_grid = (
            step > side_px and np.mean((coords - coords[0]) % step == 0) > 0.5 and len(coords) > FEW_TILES
        )
        return Layout(list(found), coords, step if is_grid else side_px, NAMED_UNITS)
    return Layout(list(range(len(stems))), in_rows(len(stems)) * side_px, side_px, ORDER)


def _width(match: re.Match[str]) -> int:
    numbers = {name: int(text) for name, text in match.groupdict().items()}
    return numbers["width"] if "width" in numbers else numbers["right"] - numbers["x"]
