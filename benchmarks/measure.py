"""Measure the time and memory of whole commands, start-up included.

A child inherits its parent's peak memory, so a benchmark that uses this imports nothing heavy first.
"""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

PYTHON = sys.executable
# So that children find `benchmarks` from any folder.
os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    """User and system time, of all its processes."""
    mib: float
    """The peak of its largest process."""
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.mib:,.0f} MiB"


def timed(*command: object) -> Cost:
    start = perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(output)
    mib = usage.ru_maxrss / 1024  # KiB on Linux
    return Cost(perf_counter() - start, usage.ru_utime + usage.ru_stime, mib, output)


def bagflow(*arguments: object) -> Cost:
    return timed(PYTHON, "-m", "bagflow", *arguments)


def workflow(*arguments: object, **config: object) -> Cost:
    Path("study.json").write_text(json.dumps({"study": "s", **config}, default=str))
    return bagflow("run", "--configfile", "study.json", "--cores", "all", *arguments)


def seconds_by_rule() -> dict[str, float]:
    """Add up the times that the jobs of each rule left in logs/*.tsv, in the order in which they ended."""
    seconds = defaultdict(float)
    for path in sorted(Path("results/s").rglob("logs/*.tsv"), key=os.path.getmtime):
        job = next(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))
        seconds[path.stem.partition("-")[0]] += float(job["s"])
    return dict(seconds)
