"""Runs summed up: as accuracy.csv's rows, as tables to read, and as a record of what made them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from bagflow.tables.papers import PUBLISHED

Records = Sequence[dict[str, Any]]
KEYS = ["dataset", "method", "protocol", "labels"]


def accuracies(records: Records) -> pd.DataFrame:
    """`std` is over the `n` repeats, or shuffles."""
    rows = pd.DataFrame(
        (record["dataset"], record["method"], protocol, record["labels"], accuracy)
        for record in records
        for protocol, accuracy in record["accuracy"].items()
    ).set_axis([*KEYS, "accuracy"], axis=1)
    ours = rows.groupby(KEYS, sort=False)["accuracy"].agg(mean="mean", std="std", n="size").reset_index()
    theirs = pd.DataFrame(
        [(*key, "real", *figures) for key, figures in PUBLISHED.items()],
        columns=["dataset", "method", "labels", "published", "published_std"],
    )
    return ours.merge(theirs, how="left")[[*KEYS, "mean", "std", "published", "published_std", "n"]]


def provenance(records: Records) -> dict[str, Any]:
    return {
        "seed": records[0]["seed"],
        "folds": records[0]["folds"],
        "random_states": {
            f"{record['labels']} {record['repeat']}": record["random_state"] for record in records
        },
        "versions": records[0]["versions"],
        "checksums": {record["dataset"]: record["checksum"] for record in records},
        "parameters": {record["method"]: record["parameters"] for record in records},
    }


def markdown(accuracy: pd.DataFrame) -> str:
    rows = accuracy.set_index(KEYS).to_dict("index")
    datasets, methods = accuracy["dataset"].unique(), accuracy["method"].unique()
    repeats, shuffles = (
        rows[datasets[0], methods[0], "held_out", labels]["n"] for labels in ("real", "shuffled")
    )

    def table(protocol: str, labels: str, beside: Callable[[str, str], str]) -> str:
        headings = [re.sub(r"([^\w .-])", r"\\\1", dataset) for dataset in datasets]
        lines = [["Method", *headings, "Mean"], ["---"] * (len(datasets) + 2)]
        for method in methods:
            of_method = [rows[dataset, method, protocol, labels] for dataset in datasets]
            cells = (
                _percent(row["mean"]) + _percent(row["std"], " ± {}") + beside(dataset, method)
                for dataset, row in zip(datasets, of_method, strict=True)
            )
            lines.append(
                [f"`{method}`", *cells, _percent(sum(row["mean"] for row in of_method) / len(of_method))]
            )
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def published(dataset: str, method: str) -> str:
        return _percent(rows[dataset, method, "held_out", "real"]["published"], " ({})")

    def control(dataset: str, method: str) -> str:
        return _percent(rows[dataset, method, "test_selected", "shuffled"]["mean"], " [{}]")

    parts = [
        "## Held out",
        f"Accuracy (%) ± its deviation over repeats (n = {repeats}). Published figures are in brackets.",
        table("held_out", "real", published),
        "## Held out, with shuffled labels",
        f"What chance alone scores (n = {shuffles}).",
        table("held_out", "shuffled", lambda dataset, method: ""),
        "## Test-selected: optimistic",
        "Each test fold picked its own threshold and epoch, so these do not estimate accuracy on new bags. "
        "In square brackets is what shuffled labels score in the same way.",
        table("test_selected", "real", control),
    ]
    return "\n\n".join(parts) + "\n"


def _percent(fraction: float, form: str = "{}") -> str:
    return "" if pd.isna(fraction) else form.format(f"{100 * fraction:.1f}")
