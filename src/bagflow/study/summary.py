"""What the terminal shows when a run ends."""

from bagflow.study.paths import ResultPaths
from bagflow.study.study import Study


def closing_lines(paths: ResultPaths, started: float) -> list[str]:
    """Name the pages written since `started`. Exclusions come last, where they are seen."""
    pages = {"Report": paths.page("report"), "Ablation": paths.page("ablation")}
    fresh = [p for p in (paths.study, *pages.values()) if p.exists() and p.stat().st_mtime >= started]
    lines = [f"{title}: {page.resolve()}" for title, page in pages.items() if page in fresh]
    return lines + (Study.load(paths.study).exclusion_lines() if fresh else [])
