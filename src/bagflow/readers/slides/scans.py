"""Choosing the scan in a file that holds several images."""

import re
from collections.abc import Mapping

from bagflow.errors import SampleError
from bagflow.readers.slides.pyramid import Size

_PHOTOGRAPH = re.compile(r"\b(label|macro|thumbnail|overview)\b", re.IGNORECASE)


def is_photograph(name: str) -> bool:
    """Tell by an image's name whether it shows the label or the whole glass, which may name the patient."""
    return bool(_PHOTOGRAPH.search(name))


def choose_scan(sizes: Mapping[str, Size], series: str | None) -> str:
    """Return the number of the only scan, or of the one that the sheet's `series` column names."""
    if not sizes:
        raise SampleError("The file holds a label or an overview, but no scan. Give the scan's own file.")
    if series is None and len(sizes) == 1:
        (series,) = sizes
    if series is None or series not in sizes:
        choices = ", ".join(
            f"{number} ({width:,} × {height:,} px)" for number, (width, height) in sizes.items()
        )
        raise SampleError(f"The file holds these scans: {choices}. Put one's number in a `series` column.")
    return series
