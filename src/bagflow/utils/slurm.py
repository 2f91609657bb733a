"""A mend for Snakemake's SLURM plugin, which waits for ever on a pre-empted job that is not requeued."""

import sys
from time import monotonic
from typing import Any

REQUEUED_WITHIN_SECONDS = 60
"""A job that SLURM requeues is PREEMPTED only for a moment."""


def fail_preempted_jobs() -> None:
    """Have the plugin, if it is loaded, see a job that stays PREEMPTED as failed, so that it is retried."""
    plugin: Any = sys.modules.get("snakemake_executor_plugin_slurm")
    if not (query := getattr(plugin, "query_job_status", None)):
        return
    since: dict[str, float] = {}

    async def query_job_status(*arguments: Any, **options: Any) -> Any:
        states, seconds = await query(*arguments, **options)
        for job, state in (states or {}).items():
            if state != "PREEMPTED":
                since.pop(job, None)
            elif monotonic() - since.setdefault(job, monotonic()) >= REQUEUED_WITHIN_SECONDS:
                states[job] = "FAILED"
        return states, seconds

    plugin.query_job_status = query_job_status
