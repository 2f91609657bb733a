"""The XML of ASAP, Aperio ImageScope and Hamamatsu NDP.view."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import scale
from shapely.geometry.base import BaseGeometry

from bagflow.readers.annotations.shapes import MAX_NESTING, Canvas, Shape, enclosed, without_serial_number

APERIO_RECTANGLE, APERIO_ELLIPSE, APERIO_MARKERS = "1", "2", ("3", "4", "5")


def read_xml(content: bytes, canvas: Canvas) -> list[Shape]:
    root = fromstring(content, XMLParser(target=_LimitedTree()))
    if root.tag == "ASAP_Annotations":
        return [_asap_shape(annotation) for annotation in root.iter("Annotation")]
    if root.tag == "Annotations":
        return [
            Shape(
                _aperio_area(region),
                layer.get("Name") or without_serial_number(region.get("Text", "")),
                region.get("NegativeROA") == "1",
                number,
            )
            for number, layer in enumerate(root.iter("Annotation"))
            for region in layer.iter("Region")
        ]
    if root.tag == "annotations":
        return _ndpa_shapes(root, canvas)
    raise ValueError(f"<{root.tag}> starts neither ASAP's XML nor Aperio's nor an NDPA file")


class _LimitedTree(TreeBuilder):
    """Refuses deep nesting, and the entities with which a small file can swell."""

    depth = 0

    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which no annotation program writes")

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise RecursionError
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def _points(elements: Iterable[Element]) -> list[list[float]]:
    # ASAP writes decimal commas on a computer that is set to them.
    return [[float(element.attrib[axis].replace(",", ".")) for axis in "XY"] for element in elements]


def _asap_shape(annotation: Element) -> Shape:
    ordered = sorted(annotation.iter("Coordinate"), key=lambda point: int(point.get("Order", 0)))
    is_area = annotation.get("Type") not in ("Dot", "PointSet", "Measurement")
    group = annotation.get("PartOfGroup", "")
    return Shape(enclosed(_points(ordered) if is_area else []), "" if group == "None" else group)


def _aperio_area(region: Element) -> BaseGeometry:
    kind = region.get("Type")
    points = [] if kind in APERIO_MARKERS else _points(region.iter("Vertex"))
    if kind in (APERIO_RECTANGLE, APERIO_ELLIPSE) and len(points) == 2:
        (left, top), (right, bottom) = points
        points = [[left, top], [right, top], [right, bottom], [left, bottom]]
    area = enclosed(points)
    if kind == APERIO_ELLIPSE and not area.is_empty:
        left, top, right, bottom = area.bounds
        return scale(area.envelope.centroid.buffer(0.5, quad_segs=32), right - left, bottom - top)
    return area


def _ndpa_shapes(root: Element, canvas: Canvas) -> list[Shape]:
    corner_nm, pixel_nm = _ndpi_placement(canvas)
    shapes = []
    for view in root.iter("ndpviewstate"):
        if (unit := view.findtext("coordformat", "nanometers").strip()) != "nanometers":
            raise ValueError(f"its positions are in {unit[:20]}, and not in nanometers")
        for annotation in view.iter("annotation"):
            area = enclosed((_ndpa_ring_nm(annotation) - corner_nm) / pixel_nm)
            shapes.append(Shape(area, without_serial_number(view.findtext("title", ""))))
    return shapes


def _ndpa_ring_nm(annotation: Element) -> NDArray[np.float64]:
    """Return no points for a pin, an arrow, a ruler or an open line. A rectangle is a freehand ring."""

    def centre(element: Element) -> list[float]:
        return [float(element.findtext(axis, "nan")) for axis in "xy"]

    if annotation.get("type") == "circle":
        circle = shapely.Point(centre(annotation)).buffer(float(annotation.findtext("radius", "0")), 32)
        return np.asarray(shapely.get_coordinates(circle))
    is_ring = annotation.get("type") == "freehand" and annotation.findtext("closed", "1").strip() != "0"
    return np.reshape([centre(point) for point in annotation.iter("point") if is_ring], (-1, 2))


def _ndpi_placement(canvas: Canvas) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the scan's top-left corner and its pixel size, in nanometres.

    NDPA counts from the centre of the glass, and an NDPI says where its own centre lies from there.
    """
    import openslide

    try:
        with openslide.OpenSlide(canvas.slide or "") as slide:
            centre = [float(slide.properties[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY"]
            pixel_nm = 1000 * np.array([float(slide.properties[f"openslide.mpp-{axis}"]) for axis in "xy"])
            return centre - pixel_nm * slide.dimensions / 2, pixel_nm
    except (openslide.OpenSlideError, KeyError) as error:
        raise ValueError("an NDPA file can be placed only on the NDPI slide that it was drawn on") from error
