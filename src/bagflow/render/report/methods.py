"""Write methods.txt: what was done, in the words of a paper."""

from collections.abc import Iterable, Iterator

from bagflow.cohort.sites import site_folds
from bagflow.config import Config
from bagflow.evaluation.bootstrap import DRAWS
from bagflow.evaluation.classes import classes_measured
from bagflow.evaluation.tables import model_info
from bagflow.mil.io import read_card, read_folds, training_curves
from bagflow.render.figures.flow import flow_steps
from bagflow.render.pages import TEMPLATES
from bagflow.render.results import Results
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.files import atomic_write

PARAGRAPHS = (
    ("patients", "outcome", "preprocessing"),
    ("models", "covariates", "training", "output"),
    ("validation", "external", "statistics", "software"),
)
"""The blocks of the template. The checklist quotes them singly."""


def write_methods(results: Results, config: Config, paths: ResultPaths) -> dict[str, str]:
    """Describe the study that trained the models. Returns each block's text, and all of it as `text`."""
    folder = results.paths.model(results.lead)
    models = list(dict.fromkeys(_with_parts(results.models)))
    epochs = [
        r["epoch"] for m in results.models for r in training_curves(results.paths.model(m)) if r["kept"]
    ]
    template = TEMPLATES.get_template("methods.txt")
    context = template.new_context(
        {
            "results": results,
            "study": results.study,
            "task": results.task,
            "nouns": results.nouns,
            "config": config,
            "target": results.target,
            "flow": flow_steps(results),
            "models": {name: model_info(name) for name in models},
            "measured": classes_measured(results.task),
            "made": read_card(folder)["preprocessing"],
            "versions": read_folds(folder)[0]["versions"],
            "epochs": sorted(set(epochs)),
            "folds": results.folds,
            "sites": held_out_sites(results.study, config),
            "draws": DRAWS,
        }
    )
    blocks = {name: " ".join("".join(block(context)).split()) for name, block in template.blocks.items()}
    text = "\n\n".join(" ".join(filter(None, map(blocks.get, names))) for names in PARAGRAPHS)
    with atomic_write(paths.methods) as draft:
        draft.write_text(f"{text}\n", encoding="utf-8")
    return blocks | {"text": text}


def held_out_sites(study: Study, config: Config) -> list[str]:
    """Name each fold's site, if sites were held out."""
    return list(site_folds(study.usable)) if config.evaluation.hold_out == "sites" else []


def _with_parts(models: Iterable[str]) -> Iterator[str]:
    """Yield each model after the ones that it combines."""
    for name in models:
        yield from _with_parts(model_info(name).parts)
        yield name
