"""The words that tables use for a value that is not known."""

import re
from functools import lru_cache

_WORDS = {
    *("", "na", "n/a", "n.a", "#n/a", "#na", "nan", "nat", "null", "n/d", "n.d", "n/k", "k.a"),
    *("unknown", "unk", "missing", "tbd", "pending", "discrepancy", "unavailable", "unspecified"),
    *("unreported", "undetermined", "unevaluable", "no data", "no information", "no result", "no value"),
    *("cannot be assessed", "cannot be determined", "not allowed to collect"),
}
_NOT_KNOWN = re.compile(
    r"(data )?not ?(available|applicable|evaluated|evaluable|reported|assessed|assessable|done|known"
    r"|specified|performed|tested|determined|recorded|collected|provided|stated|given|documented|measured)"
    r"|[-–—−?_*]+"  # noqa: RUF001
)


@lru_cache(maxsize=4096)
def is_missing(text: str) -> bool:
    """Return whether a cell is blank or says so, as `NA`, `[Not Available]` and GDC's `'--` do."""
    words = re.sub(r"(?<=\w)[-_\s]+(?=\w)", " ", text.casefold().strip("[]()<>'\". "))
    return words in _WORDS or bool(_NOT_KNOWN.fullmatch(words))
