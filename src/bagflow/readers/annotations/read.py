"""Read an `roi` or an `annotation`, in any format, as one area."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import ParseError

import shapely
from shapely.geometry.base import BaseGeometry

from bagflow.cohort.formats import head
from bagflow.errors import InputError
from bagflow.readers.annotations.classes import UnknownLesionError, is_exclusion, is_healthy, lesion_classes
from bagflow.readers.annotations.geojson import read_geojson
from bagflow.readers.annotations.shapes import MAX_NESTING, Canvas, Shape
from bagflow.readers.annotations.xml import read_xml

MAX_MEGABYTES = 100
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PICTURE_STARTS = (b"\x89PNG", b"\xff\xd8\xff")
EXPORT_AGAIN = (
    "Export it again as QuPath GeoJSON, ASAP or Aperio XML, or a PNG or TIFF mask of the whole slide."
)


def read_region(path: Path, canvas: Canvas) -> BaseGeometry:
    """Return all that the file encloses, less its exclusions. It is empty if nothing was drawn."""
    shapes, exclusions = read_shapes(path, canvas)
    return _difference(shapes, exclusions)


def read_lesion(path: Path, canvas: Canvas, named: Collection[str] = ()) -> BaseGeometry:
    """Return the lesion's shapes, less exclusions and healthy tissue. `named` are its classes, if given."""
    shapes, exclusions = read_shapes(path, canvas)
    chosen = choose_classes(path, shapes, named)
    healthy = [shape for shape in shapes if shape.class_name not in chosen and is_healthy(shape.class_name)]
    return _difference([shape for shape in shapes if shape.class_name in chosen], exclusions + healthy)


def choose_classes(path: Path, shapes: list[Shape], named: Collection[str]) -> set[str]:
    try:
        return lesion_classes({shape.class_name for shape in shapes}, named)
    except UnknownLesionError as error:
        raise _unusable(path, str(error), "Name it in the config's `lesion_classes`.") from error


def read_shapes(path: Path, canvas: Canvas) -> tuple[list[Shape], list[Shape]]:
    """Return the file's areas and its exclusions. Raises InputError if it cannot be used."""
    try:
        drawn = _parse(path, canvas)
        shapes: list[Shape] = []
        exclusions: list[Shape] = []
        for shape in drawn:
            if not shape.area.is_empty:
                (exclusions if shape.negative or is_exclusion(shape.class_name) else shapes).append(shape)
        if shapes or not drawn:
            return shapes, exclusions
        cause = "it holds only points, lines or exclusions, and encloses no area"
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        cause = str(error.strerror)
    except RecursionError:
        cause = f"it is nested more than {MAX_NESTING} deep"
    except KeyError as error:
        cause = f"a shape has no {error}"
    except (json.JSONDecodeError, UnicodeDecodeError, ParseError, LookupError) as error:
        cause = f"it is not complete JSON or XML ({error})"
    except (TypeError, AttributeError, OverflowError):
        cause = "its contents are not laid out as shapes"
    except ValueError as error:
        cause = str(error)
    raise _unusable(path, cause, EXPORT_AGAIN)


def is_raster(path: Path) -> bool:
    return (
        os.access(path, os.R_OK) and path.is_file() and head(path, 4).startswith(TIFF_STARTS + PICTURE_STARTS)
    )


def _parse(path: Path, canvas: Canvas) -> list[Shape]:
    if is_raster(path):
        from bagflow.readers.annotations.raster import read_raster

        return [shape for shape in read_raster(path, canvas, head(path, 4) in TIFF_STARTS) if shape.area]
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise ValueError(f"it is larger than the limit of {MAX_MEGABYTES} MB")
    content = path.read_bytes()
    is_xml = content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
    return read_xml(content, canvas) if is_xml else read_geojson(content, canvas)


def _unusable(path: Path, cause: str, remedy: str) -> InputError:
    """Name the file without its folder, since the message reaches pages that are passed on."""
    return InputError(f"{path.name} cannot be used: {cause}. {remedy}")


def _difference(shapes: list[Shape], cuts: list[Shape]) -> BaseGeometry:
    tree = shapely.STRtree([cut.area for cut in cuts])
    parts = []
    for shape in shapes:
        near = (cuts[index] for index in tree.query(shape.area))
        # What is drawn wholly inside an exclusion is an island in it.
        holes = [c.area for c in near if c.layer == shape.layer and not c.area.contains_properly(shape.area)]
        parts.append(shape.area.difference(shapely.union_all(holes)) if holes else shape.area)
    return shapely.union_all(parts) if len(parts) > 1 else next(iter(parts), shapely.Polygon())
