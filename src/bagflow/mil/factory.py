"""Making any model that a config can name."""

from typing import Any

from bagflow.errors import InputError
from bagflow.mil.catalogue import CLINICAL, JOINT_SUFFIX, MODELS
from bagflow.mil.clinical import Clinical
from bagflow.mil.combination import Joint
from bagflow.mil.cross_fitting import CrossFitted
from bagflow.mil.recipe import TrainConfig


def model_class(name: str) -> type[CrossFitted]:
    if name not in MODELS.names:
        raise InputError(f"There is no model `{name}`. Choose one of {', '.join(MODELS)}.")
    return Clinical if name == CLINICAL else Joint if name.endswith(JOINT_SUFFIX) else MODELS[name]


def make_estimator(name: str, **settings: Any) -> CrossFitted:
    """Make an estimator with the workflow's defaults.

    Parameters
    ----------
    name
        As in a config's `models`: "ensemble", "dsmirl", "linear", "clinical", "ensemble+clinical"...
    settings
        The model's own, such as `task`, `negative` or `epochs`. As in a config, a model that has no network
        ignores the settings of their training.

    Examples
    --------
    >>> model = make_estimator("ensemble", task="regression").fit(bags, ages, groups=patients)
    """
    estimator = model_class(name)()
    if isinstance(estimator, Joint):
        image_model = name.removesuffix(JOINT_SUFFIX)
        shared = {key: settings.pop(key) for key in settings.keys() & CrossFitted().get_params().keys()}
        make_estimator(image_model, **settings)  # refuses an unknown setting
        settings = {"model": image_model, "settings": settings, **shared}
    ignored = vars(TrainConfig()).keys() - estimator.get_params().keys()
    estimator.set_params(**{key: value for key, value in settings.items() if key not in ignored})
    return estimator
