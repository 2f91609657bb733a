"""Set every method's accuracy beside the published one."""

import json
from pathlib import Path

from bagflow.tables.results import write_results


def run(scores: list[Path], out: Path) -> None:
    write_results([record for path in scores for record in json.loads(path.read_bytes())], out.parent)
