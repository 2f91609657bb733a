"""What the stages know of a study: its scans, where their results are kept, and which of them gave a bag."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from bagflow.cohort.sample import Cohort, ImageSource, Sample
from bagflow.mil.settings import Airs
from bagflow.readers.base import Modality
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.settings import CT
from bagflow.readers.feature_files.modality import FeatureFiles
from bagflow.readers.feature_files.settings import Imported
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from bagflow.utils.settings import Settings

Kind = Literal["slide", "volume"]

STUDY = "work/study.json"
"""The Study as it stands after extraction, in the study's folder."""
CLUSTERS = "work/clusters.npz"


class Preprocessing(Settings):
    """How the scans of one study become instances."""

    kind: Kind
    tiling: Tiling
    ct: CT
    imported: Imported | None = None
    """Given when the scans are another tool's feature files, of slides."""

    @property
    def modality(self) -> Modality:
        if self.imported:
            return FeatureFiles(self.imported)
        return Slides(self.tiling) if self.kind == "slide" else Volumes(self.ct)

    def clusters(self, airs: Airs) -> int:
        return {"slide": 4, "volume": 2}[self.kind] if airs.clusters == "auto" else airs.clusters

    @property
    def identity(self) -> dict[str, object]:
        """The settings that shape the instances."""
        if self.imported:
            return {"imported": self.imported.model_dump(mode="json")}
        if self.kind == "slide":
            return {"tiling": self.tiling.model_dump(mode="json", exclude={"max_corrupt"})}
        return {"ct": self.ct.model_dump(mode="json")}


class CacheEntry(Settings):
    """A scan and its places in the shared store, which are named after all that shapes their content."""

    scan: ImageSource
    fingerprint: str
    stamp: str
    tile_set: Path
    features: Path


def _by_bag(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    bags: dict[str, list[Sample]] = {}
    for sample in samples:
        bags.setdefault(sample.bag_id, []).append(sample)
    return dict(sorted(bags.items()))


class Study(Settings):
    """Every sample of `cohort` is either in `items` or in `excluded`, by its id."""

    cohort: Cohort
    preprocessing: Preprocessing
    items: dict[str, CacheEntry]
    excluded: dict[str, str]
    notes: tuple[str, ...]
    synthetic: bool

    @cached_property
    def usable(self) -> Cohort:
        """The samples that have both a bag and a label."""
        samples = tuple(s for s in self.cohort.samples if s.sample_id in self.entries and s.label is not None)
        return Cohort(samples=samples, task=self.cohort.task)

    @cached_property
    def bags(self) -> dict[str, list[Sample]]:
        """The usable samples by bag, in order of id."""
        return _by_bag(self.usable.samples)

    @cached_property
    def every_bag(self) -> dict[str, list[Sample]]:
        """Likewise, with or without a label."""
        return _by_bag(sample for sample in self.cohort.samples if sample.sample_id in self.entries)

    @cached_property
    def patient_of(self) -> dict[str, str]:
        """By bag."""
        return {bag: samples[0].patient_id for bag, samples in self.every_bag.items()}

    @cached_property
    def site_of(self) -> dict[str, str | None]:
        """By bag. One with samples from several sites is a group of its own."""
        bags = self.every_bag | self.bags
        return {bag: " + ".join(sorted({s.site for s in own if s.site})) or None for bag, own in bags.items()}

    def stores(self, bag: str) -> list[Path]:
        return [self.entries[sample.sample_id].features for sample in self.bags[bag]]

    def without(self, reasons: dict[str, str]) -> Self:
        """The same study, with these samples excluded too."""
        items = {name: item for name, item in self.entries.items() if name not in reasons}
        excluded = dict(sorted((self.excluded | reasons).items()))
        return self.model_validate(
            {key: getattr(self, key) for key in Study.model_fields} | {"items": items, "excluded": excluded}
        )

    def exclusion_lines(self) -> list[str]:
        if not self.excluded:
            return []
        heading = f"{len(self.excluded)} of {len(self.cohort.samples)} samples are excluded:"
        return [heading, *(f"  {name}: {reason}" for name, reason in self.excluded.items())]

    def exclusion_problems(self, max_excluded: float) -> list[str]:
        labelled = [sample for sample in self.cohort.samples if sample.label is not None]
        lost = len(labelled) - len(self.usable.samples)
        if lost > max_excluded * len(labelled):
            return [
                f"{lost} of {len(labelled)} labelled samples are excluded, which is over the limit of "
                f"{max_excluded:.0%}. Mend them, or raise `max_excluded`."
            ]
        lacking = sorted({str(s.label) for s in labelled} - {s.label for s in self.usable.samples})
        return [
            f"Every sample of class `{name}` is excluded. Mend them, or leave them out." for name in lacking
        ]
