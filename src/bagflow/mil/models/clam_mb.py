"""CLAM with an attention branch for each class."""

from dataclasses import dataclass

from bagflow.mil.catalogue import ModelInfo
from bagflow.mil.models.clam_sb import CLAMNetwork, SingleBranchCLAM
from bagflow.mil.network import Network


@dataclass(kw_only=True, eq=False, repr=False)
class MultiBranchCLAM(SingleBranchCLAM):
    """Each class pools the bag with its own attention, over gates that they share."""

    def build(self, features: int, classes: int, negative: int | None) -> Network:
        return CLAMNetwork(self, features, classes, negative, branches=classes)


INFO = ModelInfo(
    title="CLAM-MB",
    method="Multi-branch clustering-constrained attention multiple-instance learning (CLAM-MB; Lu et al., "
    "Nature Biomedical Engineering 2021) has one branch of gated attention for each class.",
)
MODEL = MultiBranchCLAM
