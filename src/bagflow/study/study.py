"""A study: its samples, where their features are kept, and which of them gave a bag."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from bagflow.cohort.sample import Cohort, Sample
from bagflow.features.cache import CacheEntry, failure_of
from bagflow.readers.preprocessing import Preprocessing
from bagflow.utils.settings import Settings

MAX_EXCLUSIONS_SHOWN = 12


def _by_bag(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    bags: dict[str, list[Sample]] = {}
    for sample in samples:
        bags.setdefault(sample.bag_id, []).append(sample)
    return dict(sorted(bags.items()))


class Study(Settings):
    """Every sample of `cohort` is either in `entries` or in `excluded`, by its id."""

    cohort: Cohort
    preprocessing: Preprocessing
    entries: dict[str, CacheEntry]
    excluded: dict[str, str]
    notes: tuple[str, ...]
    synthetic: bool

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """Read the keys that version 0.1 stored."""
        if isinstance(stored, dict) and "cutting" in stored:
            stored |= {"preprocessing": stored.pop("cutting"), "entries": stored.pop("items")}
            stored["cohort"]["task"] = stored["cohort"].pop("classes")
            for entry in stored["entries"].values():
                entry["tile_set"] = entry.pop("layout")
        return stored

    @cached_property
    def usable(self) -> Cohort:
        """The samples that have both a bag and a label."""
        samples = tuple(s for s in self.cohort.samples if s.sample_id in self.entries and s.has_outcome)
        return self.cohort.subset(samples)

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
    def patient_of_sample(self) -> dict[str, str]:
        return {sample.sample_id: sample.patient_id for sample in self.cohort.samples}

    @cached_property
    def site_of(self) -> dict[str, str | None]:
        """By bag. One with samples from several sites is a group of its own."""
        bags = self.every_bag | self.bags
        return {bag: " + ".join(sorted({s.site for s in bags[bag] if s.site})) or None for bag in bags}

    def stores(self, bag: str) -> list[Path]:
        return [self.entries[sample.sample_id].features for sample in self.bags[bag]]

    def without(self, reasons: dict[str, str]) -> Self:
        """Exclude these samples too."""
        entries = {name: entry for name, entry in self.entries.items() if name not in reasons}
        excluded = dict(sorted((self.excluded | reasons).items()))
        return self.changed(entries=entries, excluded=excluded)

    def changed(self, **fields: object) -> Self:
        """Return a copy with other fields. Unlike `model_copy`, it forgets the cached properties."""
        return self.model_validate({key: getattr(self, key) for key in Study.model_fields} | fields)

    def without_failures(self) -> Self:
        """Exclude the samples that tiling or extraction could not read."""
        return self.without({name: why for name, e in self.entries.items() if (why := failure_of(e))})

    def exclusion_lines(self) -> list[str]:
        if not self.excluded:
            return []
        lines = [f"  {name}: {reason}" for name, reason in self.excluded.items()]
        if len(lines) > MAX_EXCLUSIONS_SHOWN:
            lines[MAX_EXCLUSIONS_SHOWN - 1 :] = ["  The others are listed in samples.csv."]
        return [f"{len(self.excluded):,} of {len(self.cohort.samples):,} samples are excluded:", *lines]

    def exclusion_problems(self, max_excluded: float) -> list[str]:
        labelled = self.cohort.with_outcome
        lost = len(labelled) - len(self.usable.samples)
        if lost > max_excluded * len(labelled):
            return [
                f"{lost} of {len(labelled)} labelled samples are excluded, which is over the limit of "
                f"{max_excluded:.0%}. Mend them, or raise `max_excluded`."
            ]
        lacking = {s.label for s in labelled} - {s.label for s in self.usable.samples}
        return [
            f"Every sample of class `{name}` is excluded. Mend them, or leave them out."
            for name in self.cohort.task.classes
            if name in lacking
        ]
