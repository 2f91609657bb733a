"""A run as its user sees it: a bar for each step, the jobs' messages, and the result."""

from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from time import monotonic, time
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeRemainingColumn

STEPS = {
    "demo": "Generating the demo",
    "weights": "Fetching the encoder",
    "tile": "Finding tissue",
    "extract": "Extracting features",
    "cluster": "Clustering",
    "train": "Training",
    "score": "Predicting",
    "measure": "Measuring",
    "draw": "Drawing heatmaps",
    "report": "Writing the report",
    "benchmark_score": "Cross-validating",
}
FIRST_LINE_AFTER_SECONDS = 600
"""Without a terminal, a step that is still running says so after this long, and after twice as long again."""


class Terminal:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(elapsed_when_finished=True)
        self._progress = Progress(
            "{task.description:<21}",
            *columns,
            console=self._console,
            disable=not self._console.is_terminal,
            speed_estimate_period=3600,
        )
        self._bars: dict[str, TaskID] = {}
        self._jobs: dict[str, int] = {}
        self._shares: dict[str, dict[str, float]] = defaultdict(dict)
        self._started: dict[str, float] = {}
        self._next_line: dict[str, float] = defaultdict(lambda: FIRST_LINE_AFTER_SECONDS)
        self._said: set[str] = set()
        self._errors: dict[str, bool] = {}
        self._folders: list[Path] = []
        self._since, self._worked, self._interrupted = time(), False, False

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def show(self, event: dict[str, Any]) -> None:
        """Take in one of the events that utils/status.py reports."""
        stage = event.get("stage", "")
        self._folders = [*map(Path, event.get("folders", ()))] or self._folders
        self._jobs |= event.get("jobs", {})
        self._worked |= "jobs" in event
        if "error" in event:
            self._errors[event["error"]] = event.get("unforeseen", False)
            self._shares[stage].pop(event.get("job", ""), None)
        elif "message" in event and (event["message"] not in self._said or stage == "check"):
            self._said.add(event["message"])
            self._console.print(event["message"])
        elif "share" in event and stage in STEPS:
            # A job may count through several parts of its work, and its bar must not fall back.
            share = max(min(event["share"], 0.99), self._shares[stage].get(event["job"], 0))
            self._shares[stage][event["job"]] = 1 if event.get("finished") else share
            self._advance(stage)

    def interrupt(self) -> None:
        self._interrupted = True

    def failure(self, log: Path) -> str:
        """Return the causes that the jobs gave."""
        if self._interrupted:
            return "Stopped. Finished work is kept: run the same command again to go on."
        return "\n".join(
            [*self._errors, *([f"The details are in {log}"] if any(self._errors.values()) else [])]
        )

    def close(self) -> None:
        from bagflow.commands.summary import closing_lines

        if not self._worked:
            self._console.print("Nothing to be done: everything is up to date.")
        for line in closing_lines(self._folders, self._since * self._worked) if self._folders else ():
            self._console.print(line)

    def _advance(self, stage: str) -> None:
        shares, title = self._shares[stage].values(), STEPS[stage]
        share = sum(shares) / max(self._jobs.get(stage, 1), len(shares))
        seconds = monotonic() - self._started.setdefault(stage, monotonic())
        if stage not in self._bars:
            self._bars[stage] = self._progress.add_task(title, total=1)
        self._progress.update(self._bars[stage], completed=share)
        if self._console.is_terminal:
            return
        if share == 1:
            self._console.print(f"{title}: done in {timedelta(seconds=round(seconds))}")
        elif share and seconds > self._next_line[stage]:
            self._next_line[stage] = 3 * seconds
            self._console.print(
                f"{title}: {share:.0%}, {timedelta(seconds=round(seconds / share - seconds))} left"
            )
