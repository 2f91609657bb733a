"""Slides' annotations, for the stages that check, judge or draw them."""

from shapely.geometry.base import BaseGeometry

from bagflow.cohort.sample import Sample
from bagflow.errors import InputError
from bagflow.readers.base import TileSet
from bagflow.readers.feature_files.modality import PIXELS
from bagflow.readers.slides.annotations import read_outline
from bagflow.study.study import Study


def unreadable_annotations(study: Study) -> list[str]:
    """A note for each. Its sample is trained on all the same, and shown with no outline."""
    notes = []
    for sample in study.cohort.samples:
        try:
            if sample.annotation and study.preprocessing.modality.has_outlines:
                read_outline(sample.annotation)
        except InputError as error:
            notes.append(f"`{sample.sample_id}` has no outline: {error}")
    return notes


def lesion_outline(sample: Sample, tile_set: TileSet) -> BaseGeometry | None:
    """None if there is no annotation, or if `unreadable_annotations` reports it."""
    if sample.annotation is None or tile_set.unit != PIXELS:  # imported tiles may not be placed in pixels
        return None
    x, y = tile_set.facts["bounds"][:2]
    try:
        return read_outline(sample.annotation, (x, y), lesions_only=True)
    except InputError:
        return None
