"""Make an estimator to fit, or apply a model that a study trained."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bagflow.api.bags import Bag, Clinical
from bagflow.errors import InputError, refuse
from bagflow.inference.bags import StoredFeatures
from bagflow.inference.model_card import FAR_FACTOR
from bagflow.inference.predictor import Predictor
from bagflow.mil import bag as mil
from bagflow.mil.cross_fitting import CrossFitted
from bagflow.mil.explanation import Explanation
from bagflow.mil.factory import make_estimator
from bagflow.readers.feature_files.tile_sizes import mixed_tile_sizes, unscaled_side_px
from bagflow.tasks import Task
from bagflow.utils.wording import quoted


def estimator(name: str = "dsmirl", *, task: Task | str | None = None, **settings: Any) -> CrossFitted:
    """Make a scikit-learn estimator over bags, with the workflow's defaults.

    Parameters
    ----------
    name
        As in a config's `models`: "ensemble", "dsmirl", "linear", "clinical", "ensemble+clinical"...
    task
        What to predict: "regression", "survival", or a task from `bagflow.tasks` such as `Ordinal`.
        By default, the classes that `fit` is given.
    **settings
        The model's own, such as `negative`, `epochs` or `seed`.

    Examples
    --------
    >>> model = estimator("linear", task="survival")
    >>> model.fit(features_of(bags), [(bag.time, bag.event) for bag in bags], groups=patients)
    >>> risks = model.predict(features_of(new_bags))
    """
    return make_estimator(name, task=task, **settings)


class Model(Predictor):
    """Load a trained model. Its folds answer together, as in `bagflow predict`.

    Parameters
    ----------
    folder
        A study's or a target's `models/<model>`, or a copy of it. Loading it runs no code from it.
    device
        "auto", "cpu" or "cuda".

    Attributes
    ----------
    card
        What model.json says, such as `task`, `covariates` and the held-out `performance`.

    Examples
    --------
    >>> model = Model("results/colon/models/dsmirl")
    >>> model.card.performance["auroc"]
    """

    def __init__(self, folder: str | Path, device: str = "auto") -> None:
        super().__init__(Path(folder).expanduser(), device)

    def predict(self, bag: Bag | Sequence[Bag], clinical: Clinical | None = None) -> dict[str, Any]:
        """Predict one bag, or several of one patient together.

        Parameters
        ----------
        bag
            Its features must have been made as the model's were, or InputError is raised.
        clinical
            Covariates by name, which add to or replace the bag's own. None stands for a missing value.

        Returns
        -------
        dict
            For classes and grades, each one's probability by its name. For regression, `predicted` and
            `training_mean`. For survival, `risk`, `risk_group` and, with a horizon, `p_event`.

        Examples
        --------
        >>> Model("results/colon/models/dsmirl").predict(bag)["tumour"]
        >>> Model("results/biopsies/targets/os/models/linear+clinical").predict(bag, {"Age": 71, "Sex": "F"})
        """
        explanation = self.explain(bag, clinical)
        if classes := self.card.task.classes:
            return dict(zip(classes, explanation.answer.tolist(), strict=True))
        return self.columns(explanation)

    def predict_columns(self, bag: Bag | Sequence[Bag], clinical: Clinical | None = None) -> dict[str, Any]:
        """Predict a bag's row of predictions.csv, with the call under the model's own threshold.

        Parameters
        ----------
        bag, clinical
            As for `predict`.

        Returns
        -------
        dict
            The task's columns, such as `predicted` and `p_<class>`, then `distance` and `far_from_training`.

        Examples
        --------
        >>> pd.DataFrame([model.predict_columns(bag) for bag in bags])
        """
        columns = self.columns(self.explain(bag, clinical))
        distance = round(max(self.distance(each.features) for each in _of_one_patient(bag)), 3)
        return columns | {"distance": distance, "far_from_training": distance > FAR_FACTOR}

    def explain(self, bag: Bag | Sequence[Bag], clinical: Clinical | None = None) -> Explanation:
        """Give the bag's answer, and what the model makes of each instance.

        Parameters
        ----------
        bag, clinical
            As for `predict`. The instances of several bags follow one another.

        Returns
        -------
        Explanation
            `answer`, and for each instance its `score` from 0 to 1 (for classes also called `probability`),
            `attention`, `cluster` and `representative`. The `clinical` model gives no instances.

        Examples
        --------
        >>> highest = bag.coords[model.explain(bag).score.argmax()]
        """
        bags = _of_one_patient(bag)
        self.card.refuse_others({each.name: each.attributes["preprocessing"] for each in bags})
        for each in bags:
            self._refuse_other_tile_size(each)
        values = {**bags[0].clinical, **(clinical or {})}
        if lacking := [name for name in self.card.covariates if name not in values]:
            raise InputError(f"The model needs the covariates {quoted(lacking)}. Give them as `clinical`.")
        self.warn_of_new_categories([values])
        return super().explain(mil.Bag(StoredFeatures([each.store for each in bags]), clinical=values))

    def _refuse_other_tile_size(self, bag: Bag) -> None:
        """CLAM's files state no scale, so the size of their tiles is compared."""
        if self.card.tile_side and (imported := self.card.cutting.imported):
            made = bag.attributes
            side = unscaled_side_px(
                made["scan"]["tool"], made["unit"], made["extent"], bag.store.coords, imported
            )
            if side:
                refuse(mixed_tile_sizes({"the model": self.card.tile_side, bag.name: (side, made["mpp"])}))


def _of_one_patient(bag: Bag | Sequence[Bag]) -> Sequence[Bag]:
    bags = [bag] if isinstance(bag, Bag) else bag
    if not len(bags) or not all(isinstance(each, Bag) for each in bags):
        raise InputError("A model takes a bag from `extract`, `open_study` or `open_bag`, or a list of them.")
    if len(patients := {each.patient_id for each in bags if each.patient_id}) > 1:
        raise InputError(
            f"A list is one patient's bags, but these are of {len(patients)}. Predict each alone."
        )
    return bags
