"""Which kind of scan a study has, and the settings that cut it into instances."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from bagflow.cohort.sample import ImageSource
from bagflow.readers.base import Modality
from bagflow.readers.ct.modality import Volumes
from bagflow.readers.ct.settings import CT
from bagflow.readers.feature_files.modality import FeatureFiles
from bagflow.readers.feature_files.settings import Imported
from bagflow.readers.kinds import Kind, kinds_of
from bagflow.readers.slides.modality import Slides
from bagflow.readers.slides.settings import Tiling
from bagflow.readers.tile_folders.modality import TileFolders
from bagflow.utils.settings import Settings
from bagflow.utils.wording import quoted


class Preprocessing(Settings):
    """How the scans of one study become instances. Model folders store this."""

    kind: Literal["slide", "volume", "tiles"]
    tiling: Tiling
    ct: CT
    imported: Imported | None = None
    """Given when the scans are another tool's feature files, of slides."""

    @property
    def modality(self) -> Modality:
        if self.imported:
            return FeatureFiles(self.imported)
        if self.kind == "tiles":
            return TileFolders()
        return Slides(self.tiling) if self.kind == "slide" else Volumes(self.ct)

    @property
    def has_slides(self) -> bool:
        """Whether each scan is a whole-slide image that can be opened."""
        return self.kind == "slide" and not self.imported

    @property
    def identity(self) -> dict[str, object]:
        """The settings that shape the instances. They are part of a feature store's name."""
        if self.imported:
            return {"imported": self.imported.model_dump(mode="json")}
        if self.kind == "tiles":
            return {"tiles": {"cut": "beforehand"}}
        if self.kind == "slide":
            return {"tiling": self.tiling.model_dump(mode="json", exclude={"max_corrupt"})}
        return {"ct": self.ct.model_dump(mode="json")}


def choose_preprocessing(
    scans: Mapping[str, ImageSource], tiling: Tiling, ct: CT, imported: Imported
) -> tuple[Preprocessing, list[str]]:
    """Choose the preprocessing for most of these scans, given by sample id. A mixture is a problem."""
    slides = Preprocessing(kind="slide", tiling=tiling, ct=ct)
    choices = {
        Kind.SLIDE: slides,
        Kind.FEATURES: slides.model_copy(update={"imported": imported}),
        Kind.VOLUME: slides.model_copy(update={"kind": "volume"}),
        Kind.TILES: slides.model_copy(update={"kind": "tiles"}),
    }
    samples = defaultdict(list)
    for name, kind in kinds_of(scans).items():
        samples[kind].append(name)
    found = [kind for kind in choices if kind in samples]
    mixed = " and ".join(f"{choices[kind].modality.title} ({quoted(samples[kind])})" for kind in found)
    problem = f"The sheet mixes {mixed}. One model cannot learn from both: give each kind its own sheet."
    commonest = max(choices, key=lambda kind: len(samples[kind]))
    return choices[commonest], [problem] if len(found) > 1 else []
