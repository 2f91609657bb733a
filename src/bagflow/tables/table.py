"""A two-class table of bags, whatever file it came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bagflow.cohort.labels import label_key, order_classes
from bagflow.cohort.rows import Issues
from bagflow.cohort.settings import SheetSettings
from bagflow.errors import InputError
from bagflow.utils.files import atomic_write
from bagflow.utils.wording import quoted


@dataclass(frozen=True)
class BagTable:
    """Bags are ordered by their contents, so a table gives the same folds in whatever order it was saved."""

    bags: list[NDArray[np.float64]]
    labels: NDArray[np.int64]
    """1 for a positive bag, else 0."""

    @classmethod
    def of_instances(cls, features: NDArray[np.float64], ids: Sequence[str], labels: Sequence[str]) -> Self:
        """Make a table from one row of features, one bag id and one label for each instance."""
        if not features.size or not len(features) == len(ids) == len(labels):
            raise InputError("it needs features, a bag and a label for each instance.")
        if not (finite := np.isfinite(features).all(axis=1)).all():
            raise InputError(
                f"bag `{ids[int(finite.argmin())]}` has a missing or infinite value. Fill it in."
            )
        positive = _positive(labels)
        rows: dict[str, list[int]] = {}
        for row, bag in enumerate(ids):
            rows.setdefault(bag, []).append(row)
        if mixed := [bag for bag, instances in rows.items() if len(set(positive[instances])) > 1]:
            raise InputError(
                f"the rows of bag {quoted(mixed)} differ in their labels. "
                "Give every row its bag's label, and every bag an id of its own."
            )
        bags = [
            (features[instances].astype("<f8") + 0.0, int(positive[instances[0]]))
            for instances in rows.values()
        ]
        bags.sort(key=lambda pair: hashlib.sha256(pair[0].tobytes()).digest())
        return cls([bag for bag, _ in bags], np.array([label for _, label in bags]))

    def save(self, path: Path) -> None:
        with atomic_write(path) as draft:
            np.savez(draft, x=np.concatenate(self.bags), sizes=list(map(len, self.bags)), labels=self.labels)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            return cls(np.split(saved["x"], saved["sizes"].cumsum()[:-1]), saved["labels"])

    @cached_property
    def checksum(self) -> str:
        """Return the SHA-256 of the numbers, which the file's format does not change."""
        digest = hashlib.sha256()
        for bag, label in zip(self.bags, self.labels, strict=True):
            digest.update(f"{label} {bag.shape}".encode() + bag.tobytes())
        return digest.hexdigest()


def _meaning(label: str) -> str:
    try:
        return f"{float(label):g}"
    except ValueError:
        return label_key(label)


def _positive(labels: Sequence[str]) -> NDArray[np.bool_]:
    meanings = [_meaning(label) for label in labels]
    classes = set(meanings)
    positive = "1" if classes == {"-1", "1"} else order_classes(classes, SheetSettings(), Issues()).positive
    if positive is None:
        raise InputError(
            f"its labels are {quoted(sorted(classes))}. Use two: 1 for a positive bag, 0 for a negative."
        )
    return np.isin(meanings, positive)
