"""Bags with a known answer, and small versions of every model."""

import numpy as np
import torch

from bagflow.mil import io
from bagflow.mil.catalogue import MODELS
from bagflow.mil.clustering import METHODS
from bagflow.mil.neural import NeuralClassifier
from bagflow.tasks import Classification

WIDTH = 9
VARIANTS = (
    {name: (name, {}) for name in MODELS if issubclass(MODELS[name], NeuralClassifier)}
    | {f"dsmirl-{method}": ("dsmirl", {"clustering": method}) for method in METHODS if method != "spectral"}
    | {"dsmirl-label": ("dsmirl", {"pooling": "label"})}
)
SMALL = {
    "widths": (32,),
    "attention_width": 8,
    "query_width": 8,
    "heads": 2,
    "landmarks": 32,
    "epochs": 15,
    "batch_size": 16,
    "learning_rate": 0.02,
    "validation": 0,
    "min_steps": 0,
    "mixed_precision": False,
    "device": "cpu",
}


def small(variant, **settings):
    name, own = VARIANTS[variant]
    model = MODELS[name](**own)
    known = {key for key, value in model.get_params().items() if value != ()}  # DSMIL has no dense layers
    return model.set_params(**{key: value for key, value in (SMALL | settings).items() if key in known})


def network_of(variant, classes=2, negative=0, task=None, **settings):
    """Return a network with torch's own random weights and biases."""
    task = task or Classification(names=range_of(classes), negative=negative)
    network = small(variant, **settings).build(WIDTH, task.n_outputs, task.negative_index)
    network.task = task
    return network


def range_of(count):
    return tuple(map(str, range(count)))


def finding(label):
    return 10.0 * (np.arange(WIDTH) // 3 == label)


def planted(labels, seed=0, negative=0):
    """Bags of noise in which three instances show the bag's class, unless that is the negative one."""
    rng, bags = np.random.default_rng(seed), []
    for label in labels:
        bag = rng.normal(size=(rng.integers(6, 14), WIDTH))
        if label != negative:
            bag[rng.choice(len(bag), 3, replace=False)] += finding(label)
        bags.append(bag.astype(np.float32))
    return bags


def padded(bags, filler=7.0):
    """A batch whose padding would be noticed, and its mask."""
    sizes = torch.tensor([len(bag) for bag in bags])
    instances = torch.nn.utils.rnn.pad_sequence([torch.as_tensor(bag) for bag in bags], True, filler)
    return instances, torch.arange(instances.shape[1]) < sizes[:, None]


def reloaded(name, model, folder):
    """Return the model after a round trip through a model folder."""
    io.save_model(folder / "fold", model, {"repeat": 0, "fold": 0})
    card = {"model": name, "task": model.task_.model_dump(), "folds": ["fold"]}
    io.assemble(folder / "model", list(folder.glob("fold.*")), card)
    return io.load_models(folder / "model", "cpu")[0, 0]


def same_state(first, second):
    return all(torch.equal(value, second.state()[name]) for name, value in first.state().items())
