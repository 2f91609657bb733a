"""Every case of a result folder, in the order in which a reader should look at them."""

import numpy as np
import pandas as pd

from bagflow.mil.io import read_folds
from bagflow.render.results import Results
from bagflow.render.wording import WARNINGS

CASES_IN_A_GROUP = 4


def ordered_cases(results: Results, threshold: float | None = None) -> pd.DataFrame:
    """Judge the leading model's first repeat, and put first what is untrustworthy, wrong or unsure.

    `threshold` is that of a model that was trained elsewhere. A study's are read from its folds. The rows
    gain the columns of `Outcomes.judge`, and `warnings`.
    """
    rows = results.predictions
    rows = rows[(rows["model"] == results.lead) & (rows["repeat"] == 0)].reset_index(drop=True)
    if results.trained_here:
        folds = read_folds(results.paths.model(results.lead))
        rows["threshold"] = rows["fold"].map({f["fold"]: f["threshold"] for f in folds if not f["repeat"]})
    else:
        rows["threshold"] = threshold
    cases = results.outcomes.judge(rows)
    flags = cases.reindex(columns=list(WARNINGS), fill_value=False).astype(bool)
    cases["warnings"] = [[WARNINGS[flag] for flag in flags.columns[row]] for row in flags.to_numpy()]
    cases["untrusted"] = flags["far_from_training"]
    wrong = cases["error"] > 0
    within = cases["margin"].fillna(-cases["error"]) if len(results.tested) else cases["rank"]
    priority = np.select([cases["untrusted"], wrong, cases["remark"] != ""], range(3), 3)
    return cases.take(np.lexsort([within.mask(wrong, -cases["error"]), priority]))


def featured_cases(results: Results, cases: pd.DataFrame, seed: int) -> dict[str, pd.DataFrame]:
    """Choose a few cases of each kind to show in full, by the titles of their groups. None is in two."""
    groups = {"Not to be trusted": cases[cases["untrusted"]]}
    if len(results.tested):
        errors, unsure, successes = results.outcomes.groups
        groups[errors] = _in_turns(cases[cases["error"] > 0].sort_values("error", ascending=False))
        groups[unsure] = cases.dropna(subset="margin").sort_values("margin")
        groups[successes] = _in_turns(cases[cases["error"] < 0].sort_values("error"))
        groups["Drawn at random from the rest"] = cases.sample(frac=1, random_state=seed)
    else:
        groups["The first in the list"] = cases
    shown: list[int] = []
    for title, group in groups.items():
        groups[title] = group.drop(shown, errors="ignore")[:CASES_IN_A_GROUP]
        shown += list(groups[title].index)
    return {title: group for title, group in groups.items() if len(group)}


def _in_turns(cases: pd.DataFrame) -> pd.DataFrame:
    """Let each kind of case take its turn, so that false positives cannot crowd out false negatives."""
    return cases.take(cases.groupby("kind").cumcount().argsort(kind="stable"))
