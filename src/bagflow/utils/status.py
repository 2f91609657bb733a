"""What jobs tell `bagflow run` while they work: lines of JSON in the file that VARIABLE names, if any."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

VARIABLE = "BAGFLOW_STATUS"

_job: dict[str, str] = {}


def report(**event: object) -> None:
    if path := os.environ.get(VARIABLE):
        # A node may not see the file, or the disk may be full. The job's log still has everything.
        with suppress(OSError), Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps(_job | event) + "\n")


@contextmanager
def reporting(stage: str | None = None) -> Iterator[None]:
    """Report a job's start, and its end or the reason why it failed."""
    if stage:
        _job.update(stage=stage, job=token_hex(4))
        report(share=0)
    try:
        yield
    except SystemExit as error:
        report(error=str(error.code), share=0)
        raise
    except Exception as error:
        report(error=f"The step `{stage or 'plan'}` failed: {error!r}", unforeseen=True, share=0)
        raise
    report(share=1, finished=True)


class StatusHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not getattr(record, "is_progress", False):
            report(message=record.getMessage())
