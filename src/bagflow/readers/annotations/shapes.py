"""What every annotation format is read into, and the slide that it is placed on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

MAX_NESTING = 32
MAX_COORDINATE_PX = 1e8


@dataclass(frozen=True)
class Shape:
    """An area in level-0 pixels of the slide's canvas."""

    area: BaseGeometry
    class_name: str = ""
    negative: bool = False
    """Whether the file marks it as cut out, whatever its class."""
    layer: int = 0
    """An exclusion cuts only into its own layer."""


@dataclass(frozen=True)
class Canvas:
    """What is known of the slide. Masks need its size, and NDPA files the slide itself."""

    origin: tuple[float, float] = (0, 0)
    """The corner of the scanned area, from which QuPath counts."""
    size: tuple[int, int] | None = None
    scanned_size: tuple[int, int] | None = None
    slide: Path | None = None


def enclosed(points: Any) -> BaseGeometry:
    """Return the area inside a ring, which a hand may have left open or drawn across itself."""
    ring = np.array([point[:2] for point in points], float).reshape(len(points), 2)
    if not (np.abs(ring) < MAX_COORDINATE_PX).all():
        raise ValueError("a coordinate is not a position on a slide")
    if len(ring) < 3:
        return shapely.Polygon()
    return shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False)


def without_serial_number(title: str) -> str:
    """Turn a shape's own title into a class, so that `tumour 1` and `tumour 2` are one."""
    return title.strip().rstrip("0123456789").rstrip(" _-#.")
