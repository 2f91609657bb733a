"""Draw one bag's heatmap as a Matplotlib figure."""

import pandas as pd
from matplotlib.figure import Figure

from bagflow.api.bags import Bag, Clinical
from bagflow.api.models import Model
from bagflow.errors import InputError
from bagflow.features.tile_sets import load_tile_set
from bagflow.inference.model_card import FAR_FACTOR
from bagflow.inference.prediction_rows import answer_columns, instance_columns
from bagflow.mil import bag as mil
from bagflow.mil.cross_fitting import CrossFitted
from bagflow.readers.feature_files.modality import bare_tile_set
from bagflow.render.heatmaps import as_figure, read_top_tiles
from bagflow.render.layers import layers_of
from bagflow.render.outcomes import outcomes_of
from bagflow.render.slide import SlideView
from bagflow.render.volume import VolumeView
from bagflow.render.wording import WARNINGS
from bagflow.study.outlines import lesion_outline
from bagflow.tasks import Task


def heatmap(bag: Bag, model: Model | CrossFitted, clinical: Clinical | None = None) -> Figure:
    """Draw a slide or a CT volume as the model sees it, in the layout of a study's heatmaps.

    Parameters
    ----------
    bag
        One from `open_bag` or from a feature file has no picture, and is drawn on the bare grid of tiles.
    model
        A `Model` or a fitted estimator, of any task. The `clinical` model has nothing to draw.
    clinical
        Covariates for `<model>+clinical`, as for `Model.predict`. They change the caption, but not the map.

    Examples
    --------
    >>> heatmap(extract("new/a.svs"), Model("results/colon/models/dsmirl")).savefig("a.png")
    """
    task: Task
    if isinstance(model, Model):
        trained: Model = model
        task, explanation = trained.card.task, trained.explain(bag, clinical)
        row = trained.columns(explanation)
        warnings = [WARNINGS["far_from_training"]] * (trained.distance(bag.features) > FAR_FACTOR)
    else:
        given = mil.Bag(bag.features, clinical={**bag.clinical, **(clinical or {})})
        explanation, warnings = next(model.explain([given])), []
        row = answer_columns(explanation, model.task_, model.calibration_.reference)
        task = model.task_
    if not len(explanation.score):
        raise InputError("This model reads only the covariates, so it has no heatmap.")
    # The bag's outcome may be that of another target than the model's, so the caption leaves it out.
    summary = outcomes_of(task).summaries(pd.DataFrame([dict.fromkeys(task.columns) | row]))
    positions = dict(zip("xyz", bag.coords.T, strict=False))
    instances = pd.DataFrame(positions | instance_columns(explanation, task))
    view = _volume_view(bag, task) if "z" in positions else _slide_view(bag, task, instances)
    return as_figure(view.draw(instances, bag.name, [" · ".join([*warnings, *summary])]))


def _volume_view(bag: Bag, task: Task) -> VolumeView:
    if not (bag.origin and bag.origin.entry.scan.path.exists()):
        raise InputError(f"A heatmap of `{bag.name}` needs its CT volume. Give that file to `extract`.")
    return VolumeView(bag.origin.entry.scan, bag.origin.preprocessing.ct, layers_of(task))


def _slide_view(bag: Bag, task: Task, instances: pd.DataFrame) -> SlideView:
    if not (origin := bag.origin):
        made = bag.attributes
        grid = bare_tile_set(bag.coords, made["extent"], made["unit"], made["mpp"], {})
        return SlideView(grid, layers_of(task), {})
    tile_set, scan = load_tile_set(origin.entry.tile_set), origin.entry.scan
    tiles = (
        read_top_tiles(scan, origin.preprocessing, tile_set, task, [instances]) if scan.path.exists() else {}
    )
    return SlideView(tile_set, layers_of(task), tiles, lesion_outline(origin.sample, tile_set))
