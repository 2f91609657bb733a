"""Progress as plain lines, which read as well in a cluster's log as on a terminal."""

import logging
from datetime import timedelta
from time import monotonic

from bagflow.utils import status

EVERY_SECONDS = 10
REPORT_EVERY_SECONDS = 0.5

log = logging.getLogger(__name__)


class Progress:
    def __init__(self, doing: str, total: int, unit: str) -> None:
        self.doing, self.total, self.unit = doing, total, unit
        self.done = 0
        self._started = self._shown = self._reported = monotonic()

    def advance(self, count: int = 1) -> None:
        self.done += count
        now = monotonic()
        if self.total and now - self._reported >= REPORT_EVERY_SECONDS:
            self._reported = now
            status.report(share=self.done / self.total)
        if self.done and (self.done == self.total or now - self._shown >= EVERY_SECONDS):
            self._shown = now
            rate = self.done / max(now - self._started, 1e-9)
            left = timedelta(seconds=round((self.total - self.done) / rate))
            share = f"{self.done:,} of {self.total:,} {self.unit}"
            log.info(f"{self.doing}: {share}, {rate:,.1f} a second, {left} left", extra={"is_progress": True})
