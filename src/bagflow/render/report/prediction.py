"""Write a prediction's report and, if its samples have outcomes, measure the model on them."""

import logging

import pandas as pd

from bagflow.evaluation.metrics import METRICS
from bagflow.evaluation.results import ALWAYS, WHERE_THEY_APPLY, read_predictions, read_table, write_tables
from bagflow.inference.model_card import ModelCard
from bagflow.render.pages import write_page
from bagflow.render.report.gallery import gallery
from bagflow.render.report.page import downloads, page_values
from bagflow.render.results import Results
from bagflow.render.wording import Row, estimate
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study
from bagflow.utils.wording import quoted

log = logging.getLogger(__name__)

CASES_LOGGED = 20


def write_prediction_report(study: Study, card: ModelCard, paths: ResultPaths) -> None:
    predictions = read_predictions(paths, [card.model])
    written = write_tables(paths.folder, study, predictions)
    # The folder is the user's, so a table that this run did not write may be anything.
    tables = dict.fromkeys((*ALWAYS, *WHERE_THEY_APPLY), pd.DataFrame())
    tables |= {name: read_table(paths.folder, name) for name in written}
    results = Results(study, paths, [card.model], predictions, tables, card.target)
    values = page_values(results, paths)
    values["notes"] += ["The model was trained on synthetic data."] * card.synthetic
    values["calibrated"] = card.format_version > 1
    write_page(
        "prediction.html",
        paths.page("report"),
        **values,
        name=paths.folder.resolve().name,
        card=card,
        performance=_performance(card, results),
        gallery=gallery(results, threshold=card.decision.threshold),
        downloads=downloads(results, paths),
    )
    if len(rows := results.predictions) <= CASES_LOGGED:
        answers = results.outcomes.answers(rows)
        for bag, answer, *figures in zip(rows["bag_id"], *answers.values(), strict=True):
            log.info(" · ".join([f"{bag}: {answer}", *map("{}: {}".format, list(answers)[1:], figures)]))
    if len(results.tested) and pd.notna((leading := results.estimates()[results.metric])["value"]):
        log.info(f"{METRICS[results.metric].title} on {results.size}: {estimate(leading)}")
    for words, bags in values["flagged"].items():
        log.warning(f"Warning: {words}: {quoted(bags)}.")
    if card.synthetic:
        log.warning("Warning: The model was trained on synthetic data.")


def _performance(card: ModelCard, results: Results) -> list[Row]:
    """Give the key metrics that the model had on the held-out patients of its own study."""
    return [
        {"metric": name} | {key: float("nan") if value is None else value for key, value in found}
        for name in results.key_metrics
        if (found := card.performance.get(name))
    ]
