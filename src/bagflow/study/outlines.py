"""The lesions that the sheet's `annotation` column outlines, to check, judge or draw them."""

from collections import defaultdict

from shapely.geometry.base import BaseGeometry

from bagflow.cohort.sample import Sample
from bagflow.errors import InputError, SampleError
from bagflow.readers.annotations.read import choose_classes, is_raster, read_lesion, read_shapes
from bagflow.readers.annotations.shapes import Canvas
from bagflow.readers.base import PIXELS, TileSet
from bagflow.study.study import Study
from bagflow.utils.wording import quoted


def unreadable_annotations(study: Study) -> list[str]:
    """Return notes on annotations that cannot be used, and on which classes were taken for the lesion.

    A sample whose annotation cannot be used is trained on all the same, and shown with no outline.
    """
    if not study.preprocessing.modality.has_outlines:
        return []
    unusable: dict[str, list[str]] = defaultdict(list)
    taken: set[str] = set()
    seen: set[str] = set()
    for sample in study.cohort.samples:
        if sample.annotation is None:
            continue
        try:
            shapes, _ = read_shapes(sample.annotation, _canvas(sample, study))
            taken |= choose_classes(sample.annotation, shapes, sample.lesion_classes)
            seen |= {shape.class_name for shape in shapes}
        except InputError as error:
            unusable[str(error).removeprefix(sample.annotation.name)].append(sample.sample_id)
        except SampleError:
            continue  # the slide's own exclusion says why
    notes = [
        f"{quoted(ids)} {'has' if len(ids) == 1 else 'have'} no outline, as the annotation{cause}"
        for cause, ids in unusable.items()
    ]
    if len(seen) > 1 or seen - taken:
        notes.append(
            f"Annotation classes that count as lesion: {_names(taken)}. Those that do not: "
            f"{_names(seen - taken)}. To change that, list the lesion's in `lesion_classes`."
        )
    return notes


def lesion_outline(sample: Sample, tile_set: TileSet) -> BaseGeometry | None:
    """Read the lesion in level-0 pixels. Returns None if there is no annotation that can be placed."""
    if sample.annotation is None or tile_set.unit != PIXELS:  # imported tiles may not be placed in pixels
        return None
    facts = tile_set.facts
    x, y = facts["bounds"][:2]
    canvas = Canvas((x, y), facts.get("size"), facts.get("scanned_size"), sample.scan.path)
    try:
        return read_lesion(sample.annotation, canvas, sample.lesion_classes)
    except InputError:
        return None


def _canvas(sample: Sample, study: Study) -> Canvas:
    """Describe the slide before it is tiled. Only a mask needs it to be opened."""
    if not (study.preprocessing.has_slides and sample.annotation and is_raster(sample.annotation)):
        return Canvas(slide=sample.scan.path)
    from bagflow.readers.slides.opening import open_slide
    from bagflow.readers.slides.tiling import canvas_of

    with open_slide(sample.scan, verify=False) as slide:
        return canvas_of(slide, sample.scan)


def _names(classes: set[str]) -> str:
    return quoted(name or "no class" for name in sorted(classes)) or "none"
