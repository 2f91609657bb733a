"""Which `roi` files once gave the wrong tiles. Planning imports this, so it parses nothing."""

import re
from pathlib import Path

from bagflow.cohort.formats import head

MAX_BYTES = 100_000_000
OLD_QUPATH_ANNOTATION = re.compile(rb'"object_type"\s*:\s*"annotation"|"PathAnnotationObject"')
OLD_QUPATH_DETECTION = re.compile(rb'"object_type"\s*:\s*"(?!annotation")|"Path(Detection|Cell|Tile)Object"')


def roi_revision(roi: Path | None) -> int:
    """Return 1 for a file of QuPath 0.2 or 0.3 that has detections beside its annotations, else 0."""
    if (
        roi is None
        or not roi.is_file()
        or not head(roi, 64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
    ):
        return 0
    content = head(roi, min(roi.stat().st_size, MAX_BYTES))
    return int(bool(OLD_QUPATH_ANNOTATION.search(content) and OLD_QUPATH_DETECTION.search(content)))
