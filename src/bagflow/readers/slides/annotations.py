"""Outlines drawn in QuPath, ASAP or Aperio ImageScope."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely
from shapely.affinity import scale, translate
from shapely.geometry.base import BaseGeometry

from bagflow.errors import InputError

MAX_MEGABYTES = 100
MAX_NESTING = 32
MAX_COORDINATE_PX = 1e8

# Camelyon16 calls its exclusions `_2`.
_EXCLUDED = re.compile(r"exclu(de|ded|sions?)|ignored?\*?|holes?|art[ei]facts?|_2")
_NO_LESION = re.compile(r"normal|benign|negative|healthy|stroma|non?[ _-]?tumou?r")
_APERIO_RECTANGLE, _APERIO_ELLIPSE, _APERIO_MARKERS = "1", "2", ("3", "4", "5")


@dataclass(frozen=True)
class _Drawn:
    area: BaseGeometry
    group: str = ""
    negative: bool = False
    layer: int = 0
    """An exclusion cuts only into its own layer."""


def read_outline(
    path: Path, origin: tuple[float, float] = (0, 0), *, lesions_only: bool = False
) -> BaseGeometry:
    """All that the file encloses, less holes and exclusions, in level-0 pixels of the slide's canvas.

    QuPath counts from `origin`, the corner of the scanned area. With `lesions_only`, areas named as
    normal tissue are exclusions too. The result is empty if nothing was drawn.
    """
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise ValueError(f"it is larger than the limit of {MAX_MEGABYTES} MB")
        content = path.read_bytes()
        if content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
            return _combine(_read_xml(content), lesions_only)
        return translate(_combine(_read_geojson(content), lesions_only), *origin)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        cause = str(error.strerror)
    except RecursionError:
        cause = f"it is nested more than {MAX_NESTING} deep"
    except KeyError as error:
        cause = f"a shape has no {error}"
    except (json.JSONDecodeError, UnicodeDecodeError, ElementTree.ParseError, LookupError) as error:
        cause = f"it is not complete JSON or XML ({error})"
    except (TypeError, AttributeError, OverflowError):
        cause = "its contents are not laid out as shapes"
    except ValueError as error:
        cause = str(error)
    raise InputError(
        f"The outline {path} cannot be used: {cause}. "
        "Export the annotations again as QuPath GeoJSON, ASAP XML or Aperio XML."
    )


def _combine(drawn: list[_Drawn], lesions_only: bool) -> BaseGeometry:
    kept: list[_Drawn] = []
    cuts: list[_Drawn] = []
    for shape in drawn:
        group = shape.group.strip().casefold()
        cut = shape.negative or _EXCLUDED.fullmatch(group) or (lesions_only and _NO_LESION.fullmatch(group))
        if not shape.area.is_empty:
            (cuts if cut else kept).append(shape)
    if drawn and not kept and not (lesions_only and cuts):
        raise ValueError("it holds only points, lines or exclusions, and encloses no area")
    tree = shapely.STRtree([cut.area for cut in cuts])
    parts = []
    for shape in kept:
        near = (cuts[index] for index in tree.query(shape.area))
        # What is drawn wholly inside an exclusion is an island in it.
        holes = [
            cut.area
            for cut in near
            if cut.layer == shape.layer and not cut.area.contains_properly(shape.area)
        ]
        parts.append(shape.area.difference(shapely.union_all(holes)) if holes else shape.area)
    return shapely.union_all(parts) if parts else shapely.Polygon()


def _enclosed(points: Any) -> BaseGeometry:
    """The area inside a ring, which a hand may have left open or drawn across itself."""
    ring = np.array([point[:2] for point in points], float).reshape(len(points), 2)
    if not (np.abs(ring) < MAX_COORDINATE_PX).all():
        raise ValueError("a coordinate is not a position on a slide")
    if len(ring) < 3:
        return shapely.Polygon()
    return shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False)


def _read_geojson(content: bytes) -> list[_Drawn]:
    shapes = list(_geojson_shapes(json.loads(content), {}, 0))
    # Cells and tiles exported along with the annotations are results, and no part of the outline.
    annotations = [shape for shape in shapes if shape[1].get("objectType", "annotation") == "annotation"]
    return [_Drawn(area, _class_name(properties)) for area, properties in annotations or shapes]


def _geojson_shapes(node: Any, properties: Any, depth: int) -> Iterator[tuple[BaseGeometry, Any]]:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(node, list):
        children = node
    elif node["type"] == "FeatureCollection":
        children = node["features"]
    elif node["type"] == "GeometryCollection":
        children = node["geometries"]
    elif node["type"] == "Feature":
        children, properties = [node["geometry"]] if node["geometry"] else [], node.get("properties") or {}
    elif node["type"] == "MultiPolygon":
        children = [{"type": "Polygon", "coordinates": rings} for rings in node["coordinates"]]
    else:
        rings = node["coordinates"] if node["type"] == "Polygon" else []
        shell, *holes = [_enclosed(ring) for ring in rings or [[]]]
        yield shell.difference(shapely.union_all(holes)) if holes else shell, properties
        return
    for child in children:
        yield from _geojson_shapes(child, properties, depth + 1)


def _class_name(properties: Any) -> str:
    named = properties.get("classification") or properties
    return str(named.get("name", "") if isinstance(named, dict) else named)


class _PlainTree(ElementTree.TreeBuilder):
    """Refuses deep nesting, and the entities with which a small file can swell."""

    depth = 0

    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which no annotation program writes")

    def start(self, tag: str, attributes: dict[str, str], /) -> ElementTree.Element:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise RecursionError
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> ElementTree.Element:
        self.depth -= 1
        return super().end(tag)


def _read_xml(content: bytes) -> list[_Drawn]:
    root = ElementTree.fromstring(content, ElementTree.XMLParser(target=_PlainTree()))
    if root.tag == "ASAP_Annotations":
        return [_asap_shape(annotation) for annotation in root.iter("Annotation")]
    if root.tag == "Annotations":
        return [
            _Drawn(_aperio_area(region), layer.get("Name", ""), region.get("NegativeROA") == "1", number)
            for number, layer in enumerate(root.iter("Annotation"))
            for region in layer.iter("Region")
        ]
    raise ValueError(f"<{root.tag}> starts neither ASAP's XML nor Aperio's")


def _points(elements: Any) -> list[list[float]]:
    # ASAP writes decimal commas on a computer that is set to them.
    return [[float(element.attrib[axis].replace(",", ".")) for axis in "XY"] for element in elements]


def _asap_shape(annotation: ElementTree.Element) -> _Drawn:
    ordered = sorted(annotation.iter("Coordinate"), key=lambda point: int(point.get("Order", 0)))
    is_area = annotation.get("Type") not in ("Dot", "PointSet", "Measurement")
    return _Drawn(_enclosed(_points(ordered) if is_area else []), annotation.get("PartOfGroup", ""))


def _aperio_area(region: ElementTree.Element) -> BaseGeometry:
    kind = region.get("Type")
    points = [] if kind in _APERIO_MARKERS else _points(region.iter("Vertex"))
    if kind in (_APERIO_RECTANGLE, _APERIO_ELLIPSE) and len(points) == 2:
        (left, top), (right, bottom) = points
        points = [[left, top], [right, top], [right, bottom], [left, bottom]]
    area = _enclosed(points)
    if kind == _APERIO_ELLIPSE and not area.is_empty:
        left, top, right, bottom = area.bounds
        return scale(area.envelope.centroid.buffer(0.5, quad_segs=32), right - left, bottom - top)
    return area
