"""The report's tables of who was studied, and of what could give an outcome away."""

from collections.abc import Iterator

import pandas as pd

from bagflow.render.masks import MaskCard
from bagflow.render.results import Results
from bagflow.render.tables import Table
from bagflow.utils.wording import plural

MIN_ARTEFACT = 0.005
"""The share of a sample's area from which it counts as marked."""


def table_one(results: Results, caption: str = "Table 1. The patients") -> Table:
    table = results.tables["table1"]
    table = table.assign(
        characteristic=table["characteristic"].mask(table["characteristic"].duplicated(), "")
    )
    return Table(caption, ["Characteristic", "", *table.columns[2:]], table.to_numpy().tolist(), keys=2)


def confounder_tables(results: Results, masks: list[MaskCard]) -> Iterator[Table]:
    """Set size, pen and blur against the outcome, and colour profiles against the site, where they vary."""
    cards, nouns, task = {card.sample_id: card for card in masks}, results.nouns, results.task
    samples = pd.DataFrame(
        {"group": results.outcomes.group(sample), "site": sample.site or "not given"}
        | {"size": card.instances, "artefact": card.artefact_share}
        | {"blurred": card.is_blurred, "profile": card.icc_profile}
        for sample in results.study.usable.samples
        if (card := cards.get(sample.sample_id))
    )
    if samples.empty:
        return
    groups, noun = samples.groupby("group"), plural(nouns.sample).capitalize()
    columns = {
        noun: groups.size().map("{:,}".format),
        f"Median {plural(nouns.tile)}": groups["size"].median().map("{:,.0f}".format),
    }
    if (samples["artefact"] >= MIN_ARTEFACT).any():
        columns["With pen or artefacts"] = groups["artefact"].agg(lambda shares: _of(shares >= MIN_ARTEFACT))
        columns["Mean area left out"] = groups["artefact"].mean().map("{:.1%}".format)
    if samples["blurred"].any():
        columns["Blurred"] = groups["blurred"].agg(_of)
    table = pd.DataFrame(columns)
    table = table.reindex([name for name in task.classes if name in table.index] or table.index)
    yield Table(f"{noun} by outcome", ["Outcome", *table], table.reset_index().to_numpy().tolist())
    if samples["profile"].nunique() > 1:
        profiles = samples.groupby("site")["profile"].agg(_of).reset_index().to_numpy().tolist()
        yield Table("ICC colour profiles, which are never applied", ["Site", f"{noun} with one"], profiles)


def _of(flags: "pd.Series[bool]") -> str:
    return f"{flags.sum():,} of {len(flags):,}"
