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
from bagflow.utils.files import atomic_write, digest
from bagflow.utils.settings import Settings

SNAKEMAKE_RECORDS = Path(".snakemake/bagflow")


class History(Settings):
    study_id: str = Field(default_factory=lambda: token_hex(12))
    """Tells this study from another that takes its name."""
    generation: int = 0
    plan: str | None = None
    """The digest of every run's plan in this generation, or None if they differed."""
    token: str = ""
    """New for each run. While a file among Snakemake's records holds it too, they describe these results."""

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
    has_records = _token_file(paths).is_file() and _token_file(paths).read_text() == history.token
    if run.retry or not (history.plan == plan or (has_records and run.compares_parameters)):
        return History(
            study_id=history.study_id, generation=history.generation + 1, plan=plan, token=token_hex(8)
        )
    same = {"plan": plan if history.plan == plan else None}
    return history.model_copy(update=same | {"token": token_hex(8) if has_records else ""})


def save_history(history: History, paths: ResultPaths, keeps_records: bool) -> None:
    if keeps_records and history.token:
        with atomic_write(_token_file(paths)) as draft:
            draft.write_text(history.token)
    if not (marker := paths.generation(history.generation)).exists():
        with atomic_write(marker) as draft:
            draft.touch()
    history.save(paths.history)


def _token_file(paths: ResultPaths) -> Path:
    """Snakemake's records go by path, so they do not follow a renamed study."""
    return SNAKEMAKE_RECORDS / digest(str(paths.folder))
