import json
import math
from xml.etree import ElementTree

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bagflow.errors import InputError
from bagflow.readers.annotations import read as annotations
from bagflow.readers.annotations.read import read_lesion, read_region
from bagflow.readers.annotations.revision import roi_revision
from bagflow.readers.annotations.shapes import Canvas


def square(left, top, side):
    return [[left, top], [left + side, top], [left + side, top + side], [left, top + side]]


def feature(*rings, **properties):
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": rings},
        "properties": properties,
    }


def qupath(*shapes):
    features = [feature(ring, classification={"name": group}) for ring, group in shapes]
    return json.dumps({"type": "FeatureCollection", "features": features})


def asap(*shapes, kind="Polygon"):
    body = "".join(
        f'<Annotation Type="{kind}" PartOfGroup="{group}"><Coordinates>'
        + "".join(f'<Coordinate Order="{i}" X="{x}" Y="{y}"/>' for i, (x, y) in enumerate(ring))
        + "</Coordinates></Annotation>"
        for ring, group in shapes
    )
    return f"<ASAP_Annotations><Annotations>{body}</Annotations></ASAP_Annotations>"


def region(ring, kind=0, negative=False):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in ring)
    return f'<Region Type="{kind}" NegativeROA="{int(negative)}"><Vertices>{vertices}</Vertices></Region>'


def layers(*regions):
    body = "".join(f"<Annotation><Regions>{own}</Regions></Annotation>" for own in regions)
    return f"<Annotations>{body}</Annotations>"


def aperio(*shapes):
    return layers("".join(region(ring, negative=group == "Exclusion") for ring, group in shapes))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("outlines") / "outline"

    def read(text, origin=(0, 0), encoding="utf-8", lesions_only=False, named=()):
        path.write_text(text, encoding)
        return read_lesion(path, Canvas(origin), named) if lesions_only else read_region(path, Canvas(origin))

    return read


@pytest.mark.parametrize("write", [qupath, asap, aperio])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_exclusion_is_a_hole_that_may_hold_an_island(read, write, encoding):
    text = write(
        (square(20, 20, 50), "Exclusion"), (square(0, 0, 100), "Tumor"), (square(30, 30, 10), "Tumor")
    )
    assert read(text, encoding=encoding).area == 100**2 - 50**2 + 10**2


@pytest.mark.parametrize(("write", "shift"), [(qupath, 1), (asap, 0), (aperio, 0)])
def test_only_qupath_counts_from_the_scanned_area(read, write, shift):
    x, y = 10_000 * shift, 20_000 * shift
    assert read(write((square(5, 7, 10), "")), (10_000, 20_000)).bounds == (x + 5, y + 7, x + 15, y + 17)


def test_geojson_holes_and_multipolygons(read):
    parts = [[square(0, 0, 10), square(2, 2, 3)], [square(20, 0, 4)]]
    assert read(json.dumps({"type": "MultiPolygon", "coordinates": parts})).area == 100 - 9 + 16


@pytest.mark.parametrize("version", ["0.2", "0.3", "0.4"])
def test_cells_exported_with_an_annotation_are_not_part_of_it(tmp_path, version):
    def typed(ring, kind):
        if version == "0.2":
            return feature(ring) | {"id": f"Path{kind.title()}Object"}
        return feature(ring, **{"object_type" if version == "0.3" else "objectType": kind})

    path, drawn = tmp_path / "a.geojson", typed(square(0, 0, 10), "annotation")
    path.write_text(
        json.dumps([drawn, typed(square(50, 0, 3), "cell"), typed(square(60, 0, 3), "detection")])
    )
    assert read_region(path, Canvas()).area == 100
    assert roi_revision(path) == (version != "0.4")
    path.write_text(json.dumps([drawn]))
    assert roi_revision(path) == 0


@pytest.mark.parametrize("other", ["Region*", "Tissue", "Necrosis", "Normal tissue", "Tumor bed", "Foo", ""])
@pytest.mark.parametrize("lesion", ["Tumor", "metastases", "Muscle-invasive carcinoma", "Tumor: Positive"])
def test_only_the_lesions_class_counts_as_lesion(read, lesion, other):
    text = qupath((square(0, 0, 100), other), (square(10, 10, 5), lesion))
    assert read(text, lesions_only=True).area == 25
    assert read(text).area == 100**2


@pytest.mark.parametrize("classes", [("Foo", "Bar"), ("", "Necrosis"), ("Foo", "Normal"), ("Tissue",)])
def test_a_lesion_that_is_not_recognised_must_be_named(read, classes):
    text = qupath(*((square(20 * n, 0, 5 + n), name) for n, name in enumerate(classes)))
    with pytest.raises(InputError, match=r"which of its classes.*`lesion_classes`"):
        read(text, lesions_only=True)
    assert read(text, lesions_only=True, named=[classes[-1].upper()]).area == (4 + len(classes)) ** 2


@pytest.mark.parametrize("name", ["", "Foo"])
def test_the_only_class_of_a_file_is_its_lesion(read, name):
    assert read(asap((square(0, 0, 5), name), (square(1, 1, 1), "Exclusion")), lesions_only=True).area == 24


def test_a_file_without_the_named_class_has_no_lesion(read):
    assert read(qupath((square(0, 0, 5), "Tumor")), lesions_only=True, named=["DCIS"]).is_empty


def test_normal_tissue_is_part_of_a_region_but_not_of_a_lesion(read):
    text = asap((square(0, 0, 10), "metastases"), (square(1, 1, 2), "normal"), (square(20, 0, 5), "Benign"))
    assert read(text).area == 125
    assert read(text, lesions_only=True).area == 96
    assert read(asap((square(0, 0, 10), "normal")), lesions_only=True).is_empty


def test_camelyon16_groups(read):
    assert read(asap((square(0, 0, 10), "_0"), (square(20, 0, 5), "_1"), (square(1, 1, 2), "_2"))).area == 121


def test_asap_with_decimal_commas(read):
    assert read(asap(([["0", "0"], ["2,5", "0"], ["2,5", "2"], ["0", "2"]], ""))).area == 5


def test_aperio_ellipses_rectangles_and_rulers(read):
    ellipse = read(layers(region([[10, 20], [110, 60]], kind=2) + region([[0, 0], [500, 500]], kind=4)))
    assert ellipse.bounds == pytest.approx((10, 20, 110, 60))
    assert ellipse.area == pytest.approx(math.pi * 50 * 20, rel=1e-3)
    assert read(layers(region([[10, 20], [110, 60]], kind=1))).area == 4000


def test_an_aperio_negative_region_cuts_only_its_own_layer(read):
    cut = region(square(0, 0, 10)) + region(square(5, 0, 10), negative=True)
    assert read(layers(cut, region(square(12, 0, 10)))).area == 50 + 100


def test_a_ring_that_crosses_itself_keeps_all_that_it_encloses(read):
    assert read(asap(([[0, 0], [10, 10], [10, 0], [0, 10]], ""))).area == 50
    loop = [[0, 0], [10, 0], [10, 8], [4, 8], [4, 4], [8, 4], [8, 10], [0, 10]]
    assert read(asap((loop, ""))).area == 100 - 2 * 2


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=12))
def test_any_scribble_gives_a_valid_area_within_its_hull(read, ring):
    outline = read(asap((ring, ""), (square(100, 0, 1), "")))
    assert outline.is_valid
    assert outline.geom_type in ("Polygon", "MultiPolygon")
    assert 1 <= outline.area <= 1 + shapely.MultiPoint(ring).convex_hull.area + 1e-9


@pytest.mark.parametrize("text", [qupath(), "[]", asap(), layers()])
def test_a_file_with_nothing_drawn_is_empty(read, text):
    assert read(text).is_empty


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not complete"),
        (qupath((square(0, 0, 9), ""))[:-9], "not complete"),
        (asap((square(0, 0, 9), ""))[:-9], "not complete"),
        ("<svg/>", "neither ASAP"),
        ('{"a": 1}', "no 'type'"),
        ("[1, 2]", "not laid out"),
        (json.dumps(feature([[0, 0], [1, math.nan], [1, 1]])), "not a position"),
        (asap((square(0, 0, 9), ""), kind="PointSet"), "no area"),
        (asap((square(0, 0, 9), "Exclusion")), "no area"),
        ("[" * 40 + "]" * 40, "nested"),
        ("[" * 100_000, "nested"),
        ("<a>" * 40, "nested"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations/>', "DOCTYPE"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unusable_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=f"{cause}.*Export"):
        read(text)


def test_a_missing_or_oversized_file_is_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_region(tmp_path / "absent.xml", Canvas())
    monkeypatch.setattr(annotations, "MAX_MEGABYTES", 1e-5)
    with pytest.raises(InputError, match="limit"):
        read(qupath())


def shoelace(ring):
    return abs(sum(x * v - u * y for (x, y), (u, v) in zip(ring, [*ring[1:], ring[0]], strict=True))) / 2


@pytest.mark.parametrize("name", ["holed", "qupath05", "region_annotation_results"])
def test_real_qupath_files(data, name):
    path = data / "annotations" / f"{name}.geojson"
    content = json.loads(path.read_text())
    features = content if isinstance(content, list) else content.get("features", [content])
    polygons = [own["geometry"]["coordinates"] for own in features]
    expected = sum(shoelace(shell) - sum(map(shoelace, holes)) for shell, *holes in polygons)
    assert read_region(path, Canvas()).area == pytest.approx(expected)


@pytest.mark.parametrize("name", ["patient_004_node_4", "CMU-1_classification"])
def test_real_asap_files(data, name):
    path = data / "annotations" / f"{name}.xml"
    rings = [
        [(float(point.get("X")), float(point.get("Y"))) for point in shape.iter("Coordinate")]
        for shape in ElementTree.parse(path).iter("Annotation")
    ]
    assert read_region(path, Canvas()).area == pytest.approx(sum(map(shoelace, rings)), rel=1e-3)


def test_a_real_aperio_file_has_the_areas_that_imagescope_recorded(data):
    path = data / "annotations" / "TCGA-EJ-5518-01Z-00-DX1.xml"
    outline = read_region(path, Canvas())
    recorded = sorted(float(own.get("Area")) for own in ElementTree.parse(path).iter("Region"))
    # The two smallest regions lie inside the others.
    assert sorted(part.area for part in outline.geoms) == pytest.approx(recorded[2:], rel=1e-3)
