"""Every method of the comparison, with the one setting that it has on all tables."""

from collections.abc import Callable
from typing import Any

from bagflow.classic.diverse_density import DiverseDensity
from bagflow.classic.elimination import GFSAllPositiveAPR, GFSElimCountAPR, GFSElimKdeAPR
from bagflow.classic.hypotheses import Exponential, ThreeLayerNetwork
from bagflow.classic.iterated_discrim import IteratedDiscrimAPR
from bagflow.classic.kernels import MIGraph, MIKernel
from bagflow.classic.mi_svm import MiSVM
from bagflow.classic.open_framework import MultiInstanceNetwork, OpenMIL
from bagflow.classic.optimisers import BackPropagation, QuasiNewton
from bagflow.classic.rectangles import AllPositiveAPR
from bagflow.classic.summaries import BagTrees, Blend
from bagflow.mil.estimator import BagClassifier
from bagflow.tables.settings import Method

CLASSIC: dict[Method, Callable[[], BagClassifier]] = {
    "open_exponential": lambda: OpenMIL(Exponential(), QuasiNewton()),
    "open_network": lambda: OpenMIL(ThreeLayerNetwork(), BackPropagation()),
    "apr_iterated_discrim": IteratedDiscrimAPR,
    "apr_elim_kde": GFSElimKdeAPR,
    "apr_elim_count": GFSElimCountAPR,
    "apr_gfs_all_positive": GFSAllPositiveAPR,
    "apr_all_positive": AllPositiveAPR,
    "mi_neural_network": lambda: MultiInstanceNetwork(ThreeLayerNetwork(), BackPropagation()),
    "diverse_density": DiverseDensity,
    "mi_svm": MiSVM,
    "mi_graph": MIGraph,
    "mi_kernel": MIKernel,
    "bag_trees": BagTrees,
    "blend": Blend,
}

NEURAL_RECIPE: dict[str, Any] = {
    # The layers of mi-Net and AttMIL.
    "widths": (256, 128, 64),
    "dropout": 0.5,
    "initial_gain": 1.0,
    # DSMIL's optimiser, with its rate for one bag scaled up to a batch.
    "optimiser": "adam",
    "schedule": "epochs",
    "mixed_precision": False,
    "bag_noise": 0,
    "weight_decay": 5e-3,
    "batch_size": 16,
    "learning_rate": 3e-3,
    # The training loss has levelled by then, and the last epoch is kept.
    "epochs": 20,
    "validation": 0,
    "balanced": False,
    # Musk2's bags of a thousand instances would pad every batch.
    "max_instances": 32,
    "splits_at_once": 10,
    "device": "cpu",
}


def estimator(method: Method) -> BagClassifier:
    return CLASSIC[method]() if method in CLASSIC else _neural(method)


def _neural(method: Method) -> BagClassifier:
    # Imported here, so that a job of classic methods does not wait for torch.
    from bagflow.mil.models.attmil import AttMIL
    from bagflow.mil.models.dsmil import DSMIL
    from bagflow.mil.models.dsmirl import DSMIRL
    from bagflow.mil.models.minet import MiNet

    networks: dict[Method, BagClassifier] = {
        "mi_net": MiNet(**NEURAL_RECIPE),
        "attmil": AttMIL(**NEURAL_RECIPE, attention_width=64),
        "dsmil": DSMIL(**NEURAL_RECIPE).set_params(widths=(), epochs=40),  # as published
        "dsmirl": DSMIRL(**NEURAL_RECIPE, attention_width=64, clusters=2),
        "dsmirl_k3": DSMIRL(**NEURAL_RECIPE, attention_width=64, clusters=3),
        "dsmirl_k4": DSMIRL(**NEURAL_RECIPE, attention_width=64, clusters=4),
    }
    return networks[method]
