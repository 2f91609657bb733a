"""Use bagflow from Python: open or extract bags, fit an estimator, apply a model and draw a heatmap.

Examples
--------
>>> from bagflow import api
>>> bag = api.extract("new/a.svs")
>>> model = api.Model("results/colon/models/dsmirl")
>>> model.predict(bag)
>>> api.heatmap(bag, model).savefig("a.png")
"""

from bagflow.api.bags import Bag, extract, features_of, open_bag, open_study
from bagflow.api.heatmaps import heatmap
from bagflow.api.models import Model, estimator

__all__ = ["Bag", "Model", "estimator", "extract", "features_of", "heatmap", "open_bag", "open_study"]
