"""Whether Snakemake can tell which results are out of date.

It compares each job's parameters with its records in .snakemake/. Those may have been deleted, may describe
another copy of the results, or may be switched off by `--rerun-triggers mtime`. Then a changed plan starts a
new *generation*, whose marker file is newer than every result. Features and finished fits are still reused.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from pydantic import Field

from bagflow.study.paths import ResultPaths
from bagflow.utils.files import atomic_write
from bagflow.utils.settings import Settings

SNAKEMAKE_RECORDS = Path(".snakemake/bagflow")


class History(Settings):
    study_id: str = Field(default_factory=lambda: token_hex(12))
    """Tells this study from another that takes its name."""
    generation: int = 0
    plan: str | None = None
    """The digest of every run's plan in this generation, or None if they differed."""
    token: str = ""
    """Names a file among Snakemake's records, which shows that they cover this generation."""

    @classmethod
    def of(cls, paths: ResultPaths) -> "History":
        with suppress(FileNotFoundError, ValueError):
            return cls.load(paths.history)
        started = paths.generation("").glob("[0-9]*")
        return cls(generation=max((int(path.name) for path in started), default=0))


@dataclass(frozen=True)
class Run:
    """How Snakemake was asked to run."""

    retry: bool = False
    """Whether scans that failed before are tried again."""
    compares_parameters: bool = True


def next_history(paths: ResultPaths, plan: str, run: Run) -> History:
    history = History.of(paths)
    has_records = (SNAKEMAKE_RECORDS / history.token / _place(paths)).is_file()
    if not run.retry and (history.plan == plan or (has_records and run.compares_parameters)):
        return history.model_copy(update={"plan": plan if history.plan == plan else None})
    return History(
        study_id=history.study_id, generation=history.generation + 1, plan=plan, token=token_hex(8)
    )


def save_history(history: History, paths: ResultPaths, keeps_records: bool) -> None:
    previous = History.of(paths)
    if keeps_records and history.token != previous.token:
        with atomic_write(SNAKEMAKE_RECORDS / history.token / _place(paths)) as draft:
            draft.touch()
    if not (marker := paths.generation(history.generation)).exists():
        with atomic_write(marker) as draft:
            draft.touch()
    if history != previous:
        history.save(paths.history)


def _place(paths: ResultPaths) -> str:
    """Snakemake's records go by path, so they do not follow a renamed study."""
    return paths.folder.resolve().name
