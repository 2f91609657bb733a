"""How large a job's input is, for the memory and time that it asks of a scheduler.

Nothing has been tiled when jobs are planned, so instances are estimated, generously, from the files' sizes.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from bagflow.study.manifest import Plan

BYTES_PER_INSTANCE = {"scan": 15_000, "feature file": 1_000}


@dataclass(frozen=True)
class Sizes:
    """In millions of instances."""

    plan: Plan

    @cached_property
    def cohort(self) -> float:
        return sum(self._samples.values())

    @cached_property
    def largest_bag(self) -> float:
        bags: Counter[str] = Counter()
        for sample in self.plan.intake.study.cohort.samples:
            bags[sample.bag_id] += round(1e6 * self._samples.get(sample.sample_id, 0))
        return max(bags.values(), default=0) / 1e6

    def shard(self, name: str) -> list[float]:
        """Each of its scans."""
        return [self._contents[item.fingerprint] for item in self.plan.shards[name].items]

    @cached_property
    def _samples(self) -> dict[str, float]:
        intake = self.plan.intake
        each = BYTES_PER_INSTANCE["feature file" if intake.study.preprocessing.imported else "scan"]
        return {name: n_bytes / each / 1e6 for name, n_bytes in intake.n_bytes.items()}

    @cached_property
    def _contents(self) -> dict[str, float]:
        return {
            item.fingerprint: self._samples[name] for name, item in self.plan.intake.study.entries.items()
        }
