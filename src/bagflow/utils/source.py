"""A checksum of bagflow's own code, so that results made by other code are made again."""

import re
from functools import cache
from hashlib import sha256
from pathlib import Path

from bagflow.utils.files import digest

PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^ *from (bagflow[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def source_digest(*modules: str) -> str:
    """Hash these modules, all of bagflow that they import, and any `templates` beside them.

    Nothing is imported, so this is quick enough for planning.
    """
    seen: set[str] = set()
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in seen:
            seen.add(module)
            waiting += _read(module)[1]
    return digest([(module, _read(module)[0]) for module in sorted(seen) if _read(module)[0]])


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """The module's checksum, which is empty if it has no file here, and the names that it imports."""
    stem = PACKAGE.joinpath(*module.split(".")[1:])
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if not path.is_file():
        return "", []
    text, imported = path.read_text(encoding="utf-8"), []
    for package, names in _IMPORT.findall(text):
        imported += [package, *(f"{package}.{name}" for name in re.findall(r"\b[a-z_]+\b", names))]
    templates = b"".join(file.read_bytes() for file in sorted(path.parent.glob("templates/*.*")))
    return sha256(text.encode() + templates).hexdigest(), imported
