"""What the terminal shows when a run ends: the result, the exclusions, and where to look."""

import csv
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bagflow.mil.catalogue import MODELS
from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def closing_lines(folders: Sequence[Path], since: float = 0) -> list[str]:
    """Describe what has been written `since`, in a study's folder, which comes first, and those inside it."""

    def is_new(path: Path) -> bool:
        return path.exists() and path.stat().st_mtime >= since

    root, *_ = everywhere = list(map(ResultPaths, folders))
    pages = {"Report": root.page("report"), "Masks": root.page("masks")}
    if is_new(pages["Report"]):
        del pages["Masks"]
    places = [f"{title}: {page.resolve()}" for title, page in pages.items() if is_new(page)]
    if not root.table("overview").exists():  # else that page leads to the others
        reports = (paths.page("report") for paths in everywhere[1:])
        places += [f"Report: {report.resolve()}" for report in reports if is_new(report)]
    places += [f"Ablation: {p.page('ablation').resolve()}" for p in everywhere if is_new(p.page("ablation"))]
    if any(is_new(paths.page("report")) for paths in everywhere):
        places.append(f"Viewer: bagflow view {shlex.quote(str(root.folder))}")
    lines, exclusions = [], dict[tuple[str, ...], None]()
    for paths in everywhere:
        parts = paths.folder.relative_to(root.folder).parts
        name = ", ".join(parts[1::2])
        if paths.table("metrics").exists() and (is_new(paths.table("metrics")) or places):
            tested = "external" if "external" in parts[::2] else "held out"
            lines += [f"{name}: {result}" if name else result for result in _leading_result(paths, tested)]
        if paths.study.exists() and (is_new(paths.study) or places):
            exclusions[tuple(Study.load(paths.study).exclusion_lines())] = None  # targets share theirs
    if not places and is_new(root.table("samples")):
        places = [f"Samples: {root.table('samples').resolve()}"]
    return lines + places + [line for block in exclusions for line in block]


def _leading_result(paths: ResultPaths, tested: str) -> Iterator[str]:
    from bagflow.evaluation.metrics import METRICS, SIGNIFICANCE

    row, p = _first_row(paths.table("metrics")), _first_row(paths.table("against_chance")).get("p")
    if row.get("value"):
        value, *limits = (float(row[column]) for column in ("value", "ci_low", "ci_high") if row[column])
        interval = " (95% interval {:.2f} to {:.2f})".format(*limits) if limits else ""
        doubt = ", not shown to be better than chance" if p and float(p) >= SIGNIFICANCE else ""
        title, metric = MODELS.title(row["model"]), METRICS[row["metric"]].title
        yield f"{title}, {tested}: {metric} {value:.3f}{interval}{doubt}"


def _first_row(table: Path) -> dict[str, str]:
    with suppress(FileNotFoundError), table.open(encoding="utf-8", newline="") as file:
        return next(csv.DictReader(file), {})
    return {}
