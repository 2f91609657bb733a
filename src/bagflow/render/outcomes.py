"""How each task's outcomes and predictions are put into words, and which cases deserve a look."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bagflow.cohort.sample import Sample
from bagflow.render.wording import amount
from bagflow.tasks import Task
from bagflow.utils.wording import counted

CLOSE_CALL = np.log(2)
"""A call is close if its odds are within a factor of two of the threshold's."""
MAX_PROBABILITIES = 5


class Outcomes(ABC):
    """The words for one kind of task. Each method takes one model's rows of predictions.csv."""

    groups: ClassVar[tuple[str, str, str]]
    """The titles of the worst, the least sure and the best cases."""

    def __init__(self, task: Any) -> None:
        self.task = task

    @abstractmethod
    def question(self) -> str:
        """Say what is predicted, in words that follow "predicts"."""

    @abstractmethod
    def counts(self, rows: pd.DataFrame) -> str:
        """Sum up the known outcomes, as in "12 normal, 12 tumour"."""

    @abstractmethod
    def group(self, sample: Sample) -> str:
        """Name the group of outcomes that a sample belongs to."""

    @abstractmethod
    def outcomes(self, rows: pd.DataFrame) -> list[str]:
        """Word each known outcome. An unknown one is blank."""

    @abstractmethod
    def answers(self, rows: pd.DataFrame) -> dict[str, list[str]]:
        """Word the predictions as columns under their headings. The first is the answer itself."""

    @abstractmethod
    def judge(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give each row a `remark`, and the numbers that order the cases.

        `error` is above 0 for an error and below 0 for a success, the more so the clearer it is, and NaN if
        the outcome cannot tell. `margin` is the distance from another answer, and `rank` puts the most
        pressing case first. `kind` names the cases that are alike.
        """

    def summaries(self, rows: pd.DataFrame) -> list[str]:
        """Put each row's outcome and prediction into one line."""
        columns = {"Outcome": self.outcomes(rows), **self.answers(rows)}
        return [
            " · ".join(f"{heading}: {text}" for heading, text in zip(columns, texts, strict=True) if text)
            for texts in zip(*columns.values(), strict=True)
        ]


class ClassOutcomes(Outcomes):
    groups = ("Most confident errors", "Least sure", "Most confident successes")

    def question(self) -> str:
        *first, last = self.task.classes
        return f"{', '.join(first)} or {last}"

    def counts(self, rows: pd.DataFrame) -> str:
        return ", ".join(f"{(rows['label'] == name).sum():,} {name}" for name in self.task.classes)

    def group(self, sample: Sample) -> str:
        return str(sample.label)

    def outcomes(self, rows: pd.DataFrame) -> list[str]:
        return [label if isinstance(label, str) else "" for label in rows["label"]]

    def answers(self, rows: pd.DataFrame) -> dict[str, list[str]]:
        names = self.task.classes if len(self.task.classes) > 2 else [self._finding]
        columns = {f"Probability of {name}": rows[f"p_{name}"].to_numpy() for name in names}
        if len(names) > MAX_PROBABILITIES:
            columns = {"Its probability": self._probabilities(rows)[self._calls(rows)]}
        return {"Predicted": list(rows["predicted"])} | {
            heading: list(map(_probability, values)) for heading, values in columns.items()
        }

    def judge(self, rows: pd.DataFrame) -> pd.DataFrame:
        """An optional `threshold` column holds the probability from which the last class is called."""
        probabilities, calls = self._probabilities(rows).clip(1e-12), self._calls(rows)
        if len(self.task.classes) == 2 and "threshold" in rows:
            threshold = np.nan_to_num(rows["threshold"].to_numpy(float), nan=0.5)
            probabilities = probabilities / np.column_stack([1 - threshold, threshold])
        margin = np.log(probabilities[calls] / np.where(calls, 0, probabilities).max(1))
        known = rows["label"].notna().to_numpy()
        wrong = known & (rows["label"].astype(object) != rows["predicted"]).to_numpy()
        return rows.assign(
            remark=np.select([wrong, margin < CLOSE_CALL], ["Wrong", "Close call"], ""),
            error=np.where(known, np.where(wrong, 1, -1) * np.exp(margin), np.nan),
            margin=margin,
            rank=-rows[f"p_{self._finding}"],
            kind=rows["predicted"],
        )

    @property
    def _finding(self) -> str:
        findings = [name for name in self.task.classes if name != self.task.negative]
        return str(self.task.positive or findings[-1])

    def _probabilities(self, rows: pd.DataFrame) -> Any:
        return rows[[f"p_{name}" for name in self.task.classes]].to_numpy(float)

    def _calls(self, rows: pd.DataFrame) -> Any:
        return rows[["predicted"]].to_numpy(object) == np.array(self.task.classes, object)


class ValueOutcomes(Outcomes):
    groups = ("Largest errors", "", "Closest predictions")

    def question(self) -> str:
        return "a measurement"

    def counts(self, rows: pd.DataFrame) -> str:
        labels = rows["label"].astype(float)
        return f"values from {amount(labels.min())} to {amount(labels.max())}"

    def group(self, sample: Sample) -> str:
        return "Any"

    def outcomes(self, rows: pd.DataFrame) -> list[str]:
        return ["" if pd.isna(label) else f"{label:.6g}" for label in rows["label"]]

    def answers(self, rows: pd.DataFrame) -> dict[str, list[str]]:
        return {"Predicted": list(map(amount, rows["predicted"]))}

    def judge(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The largest tenth of the errors are remarked on."""
        residuals = rows["predicted"] - rows["label"].astype(float)
        error = residuals.abs() - residuals.abs().quantile(0.9)
        kind = np.where(residuals > 0, "Far too high", "Far too low")
        remark = np.where(error > 0, kind, "")
        return rows.assign(remark=remark, error=error, margin=np.nan, rank=-rows["predicted"], kind=kind)


class SurvivalOutcomes(Outcomes):
    groups = (
        "Least expected outcomes",
        "Nearest the cut-off between the risk groups",
        "Most expected outcomes",
    )

    def question(self) -> str:
        return "the risk of an event over time"

    def counts(self, rows: pd.DataFrame) -> str:
        return counted(rows["event"].sum(), "event")

    def group(self, sample: Sample) -> str:
        return "Event" if sample.event else "No event"

    def outcomes(self, rows: pd.DataFrame) -> list[str]:
        return [
            ""
            if pd.isna(time)
            else f"{'event at' if event else 'no event by'} {amount(time)} {self.task.unit}"
            for time, event in zip(rows["time"], rows["event"], strict=True)
        ]

    def answers(self, rows: pd.DataFrame) -> dict[str, list[str]]:
        columns = {
            "Predicted": [f"{group} risk" for group in rows["risk_group"]],
            "Relative hazard": [f"{ratio:.2f}×" for ratio in np.exp(rows["risk"])],
        }
        if horizon := self.task.horizon:
            columns[f"Risk by {horizon:,g} {self.task.unit}"] = list(map(_probability, rows["p_event"]))
        return columns

    def judge(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Only the earlier half of the events and the longer half of the other follow-ups can surprise."""
        time, event = rows["time"].astype(float), rows["event"].astype(float)
        early = (event == 1) & (time <= time[event == 1].median())
        long = (event == 0) & (time >= time[event == 0].median())
        error = rows["risk"] * np.select([early, long], [-1, 1], np.nan)
        kind = np.where(rows["risk"] > 0, "No event despite a high risk", "Early event despite a low risk")
        remark, risk = np.where(error > 0, kind, ""), rows["risk"]
        return rows.assign(remark=remark, error=error, margin=risk.abs(), rank=-risk, kind=kind)


OUTCOMES: dict[str, type[Outcomes]] = {
    "classification": ClassOutcomes,
    "ordinal": ClassOutcomes,
    "regression": ValueOutcomes,
    "survival": SurvivalOutcomes,
}


def outcomes_of(task: Task) -> Outcomes:
    return OUTCOMES[task.kind](task)


def _probability(value: float) -> str:
    """Never round to certainty."""
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else f"{value:.3f}"
