"""From the `y` that an estimator is given to a task, and to inner folds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter

from bagflow.cohort.labels import order_classes
from bagflow.cohort.rows import Issues
from bagflow.cohort.settings import SheetSettings
from bagflow.mil.estimator import Indices, Split, classes_of
from bagflow.tasks import AnyTask, Classification, Task

AUTO = "auto"


def task_for(y: NDArray[Any], task: Task | str | None, negative: Any) -> Task:
    """Return the given task, the one that a name such as "survival" stands for, or that of y's classes."""
    if task is not None and negative != AUTO:
        raise ValueError("give `negative` or `task`, not both: a task names its own negative class")
    if isinstance(task, Task):
        return task
    if task is not None:
        return TypeAdapter(AnyTask).validate_python({"kind": task})
    names = tuple(map(str, classes := classes_of(y)))
    if negative == AUTO:
        negative = order_classes(names, SheetSettings(), Issues()).negative
    elif negative is not None:
        if negative not in classes.tolist():
            raise ValueError(f"`negative` is {negative!r}, but the classes are {classes.tolist()}")
        negative = names[classes.tolist().index(negative)]
    return Classification(names=names, negative=negative)


def inner_splits(strata: Indices, groups: ArrayLike | None, share: float, seed: int) -> list[Split]:
    """Deal the groups to folds of about this share, stratum by stratum, so that each is held out once.

    scikit-learn's splitters refuse a stratum with fewer members than there are folds.
    """
    rows = np.arange(len(strata))
    if not share:
        return [Split(rows)]
    names, group_of = np.unique(rows if groups is None else np.asarray(groups), return_inverse=True)
    if len(names) < 2 or len(group_of) != len(rows):
        raise ValueError("`groups` needs one value for each bag, and at least two different values")
    rarity = np.bincount(strata).argsort(kind="stable").argsort()
    rarest = np.full(len(names), len(rarity))
    np.minimum.at(rarest, group_of, rarity[strata])
    order = np.lexsort([np.random.default_rng(seed).permutation(len(names)), rarest])
    count = min(max(2, round(1 / share)), len(names))
    fold_of = (order.argsort() % count)[group_of]
    return [Split(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(count)]
