"""QuPath's GeoJSON."""

import json
from collections.abc import Iterator
from typing import Any

import shapely
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from bagflow.readers.annotations.shapes import MAX_NESTING, Canvas, Shape, enclosed, without_serial_number

Feature = dict[str, Any]


def read_geojson(content: bytes, canvas: Canvas) -> list[Shape]:
    """Read the annotations. Cells and tiles count only in a file that holds nothing else."""
    areas = list(_areas(json.loads(content), {}, 0))
    annotations = [(area, feature) for area, feature in areas if _is_annotation(feature)]
    return [
        Shape(translate(area, *canvas.origin), _class_name(feature.get("properties") or {}))
        for area, feature in annotations or areas
    ]


def _areas(node: Any, feature: Feature, depth: int) -> Iterator[tuple[BaseGeometry, Feature]]:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(node, list):
        children = node
    elif node["type"] == "FeatureCollection":
        children = node["features"]
    elif node["type"] == "GeometryCollection":
        children = node["geometries"]
    elif node["type"] == "Feature":
        children, feature = [node["geometry"]] if node["geometry"] else [], node
    elif node["type"] == "MultiPolygon":
        children = [{"type": "Polygon", "coordinates": rings} for rings in node["coordinates"]]
    else:
        rings = node["coordinates"] if node["type"] == "Polygon" else []
        shell, *holes = [enclosed(ring) for ring in rings or [[]]]
        yield shell.difference(shapely.union_all(holes)) if holes else shell, feature
        return
    for child in children:
        yield from _areas(child, feature, depth + 1)


def _is_annotation(feature: Feature) -> bool:
    """Read an object's type, which QuPath gives as `objectType`, in 0.3 `object_type`, and in 0.2 `id`."""
    properties = feature.get("properties") or {}
    if kind := properties.get("objectType") or properties.get("object_type"):
        return str(kind).lower() == "annotation"
    return feature.get("id") not in ("PathDetectionObject", "PathCellObject", "PathTileObject")


def _class_name(properties: dict[str, Any]) -> str:
    classification = properties.get("classification")
    if isinstance(classification, dict):
        return str(classification.get("name") or ": ".join(classification.get("names", ())))
    return str(classification or without_serial_number(str(properties.get("name") or "")))
