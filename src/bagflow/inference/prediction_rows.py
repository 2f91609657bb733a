"""A model's view of one bag, as rows of the result tables."""

from collections.abc import Iterator, Sequence

from bagflow.cohort.sample import Sample
from bagflow.features.store import Store
from bagflow.mil.neural import Explanation
from bagflow.tasks.classification import Classification

INSTANCE_COLUMNS = ("cluster", "representative", "attention", "probability")


def prediction(sample: Sample, explanation: Explanation, classes: Classification) -> dict[str, object]:
    probabilities = explanation.bag_probabilities
    return {
        "bag_id": sample.bag_id,
        "label": sample.label,
        "predicted": classes.names[probabilities.argmax()],
        **{f"p_{name}": value for name, value in zip(classes.names, probabilities, strict=True)},
    }


def instances(
    samples: Sequence[Sample], stores: Sequence[Store], explanation: Explanation, classes: Classification
) -> Iterator[dict[str, object]]:
    """The bag's instances, handed back to the samples that they came from."""
    values = {name: getattr(explanation, name) for name in INSTANCE_COLUMNS}
    values |= {f"p_{name}": explanation.class_probabilities[:, c] for c, name in enumerate(classes.names)}
    start = 0
    for sample, store in zip(samples, stores, strict=True):
        own = {name: column[start : start + len(store)] for name, column in values.items()}
        yield {"sample_id": sample.sample_id, **dict(zip("xyz", store.coords().T, strict=False)), **own}
        start += len(store)
