"""Which kind of scan a study has, and the settings that cut it into instances."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from bagflow.readers.base import Modality
from bagflow.readers.ct.kind import is_volume
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.settings import CT
from bagflow.readers.feature_files.modality import FeatureFiles, is_feature_file
from bagflow.readers.feature_files.settings import Imported
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from bagflow.utils.settings import Settings
from bagflow.utils.wording import quoted


class Preprocessing(Settings):
    """How the scans of one study become instances. Model folders store this."""

    kind: Literal["slide", "volume"]
    tiling: Tiling
    ct: CT
    imported: Imported | None = None
    """Given when the scans are another tool's feature files, of slides."""

    @property
    def modality(self) -> Modality:
        if self.imported:
            return FeatureFiles(self.imported)
        return Slides(self.tiling) if self.kind == "slide" else Volumes(self.ct)

    @property
    def identity(self) -> dict[str, object]:
        """The settings that shape the instances. They are part of a feature store's name."""
        if self.imported:
            return {"imported": self.imported.model_dump(mode="json")}
        if self.kind == "slide":
            return {"tiling": self.tiling.model_dump(mode="json", exclude={"max_corrupt"})}
        return {"ct": self.ct.model_dump(mode="json")}


def choose_preprocessing(
    paths: Mapping[str, Path], tiling: Tiling, ct: CT, imported: Imported
) -> tuple[Preprocessing, list[str]]:
    """Choose the preprocessing for most of these scans, given by sample id. A mixture is a problem."""
    slides = Preprocessing(kind="slide", tiling=tiling, ct=ct)
    volumes = slides.model_copy(update={"kind": "volume"})
    feature_files = slides.model_copy(update={"imported": imported})
    choices = {choice.modality.title: choice for choice in (slides, feature_files, volumes)}
    samples = defaultdict(list)
    for name, path in paths.items():
        modality = FeatureFiles if is_feature_file(path) else Volumes if is_volume(path) else Slides
        samples[modality.title].append(name)
    found = [title for title in choices if title in samples]
    mixed = " and ".join(f"{title} ({quoted(samples[title])})" for title in found)
    problem = f"The sheet mixes {mixed}. One model cannot learn from both: give each kind its own sheet."
    commonest = max(choices, key=lambda title: len(samples[title]))
    return choices[commonest], [problem] if len(found) > 1 else []
