"""The lists that training jobs leave of their fits."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from bagflow.study.paths import ResultPaths
from bagflow.utils.files import atomic_write


def save_fits(fits: Mapping[str, list[Path]], path: Path) -> None:
    with atomic_write(path) as draft:
        draft.write_text(json.dumps({model: [fit.name for fit in fits[model]] for model in fits}))


def load_fits(lists: Iterable[Path], paths: ResultPaths) -> dict[str, list[Path]]:
    """Return each model's fit folders, in the order of the folds."""
    fits: dict[str, list[Path]] = defaultdict(list)
    for path in lists:
        for model, names in json.loads(path.read_bytes()).items():
            fits[model] += [paths.fits / name for name in names]
    return fits
