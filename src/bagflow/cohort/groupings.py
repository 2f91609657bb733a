"""Group a sheet's rows by their names and by unused columns, in the ways that could be patients."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bagflow.cohort.barcodes import patient_in_name
from bagflow.cohort.dates import has_date
from bagflow.cohort.missing import is_missing
from bagflow.cohort.rows import Row

MIN_GROUPS = 6
MAX_WORD_GROUP = 4
MAX_CODE_GROUP = 8
"""Values that are not plainly ids count as patients only if a typical sample's group is this small."""
MAX_NAME_PARTS = 12
_ID_HEADING = re.compile(
    r"(?<![a-z])(id|uid|uuid|no|nr|num|number|accession|acc|barcode|identifier|pseudonym|specimen|block|biopsy)"
    r"(?![a-z])|^name$|surname|#",
    re.IGNORECASE,
)
_PLACE_HEADING = re.compile(r"site|hospital|cent(er|re)|scanner|batch|institut|cohort|source", re.IGNORECASE)


@dataclass(frozen=True)
class Grouping:
    keys: Sequence[str]
    """Each row's group, or a blank."""
    heading: str | None = None
    """The column that it came from. Without one, it came from the names."""


def possible_patients(rows: list[Row], unused: dict[str, int]) -> list[Grouping]:
    """Return the groupings into many small groups. `unused` has the place of each unused heading."""
    return [*_of_columns(rows, unused), *_of_names(rows)]


def _of_columns(rows: list[Row], unused: dict[str, int]) -> Iterator[Grouping]:
    for heading, place in unused.items():
        texts = [row.raw[place] for row in rows]
        distinct = set(texts)
        if not MIN_GROUPS <= len(distinct) < len(texts):
            continue
        known = {text for text in distinct if not is_missing(text)}
        keys = [text.casefold() if text in known else "" for text in texts]
        if _ID_HEADING.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)):
            limit = _max_size(keys, len(rows))
        elif _PLACE_HEADING.search(heading) or not all(map(_could_be_id, known)):
            continue
        else:
            limit = MAX_CODE_GROUP
        if _are_many_small_groups(keys, limit):
            yield Grouping(keys, heading)


def _could_be_id(text: str) -> bool:
    """A short number may be a measurement, from which the label may well derive."""
    is_measurement = re.fullmatch(r"[-+<>]?([1-9]\d{0,2}|0|\d*[.,]\d+) ?%?", text)
    return bool(re.search(r"\d", text)) and not is_measurement and not has_date(text)


def _of_names(rows: list[Row]) -> Iterator[Grouping]:
    """Group by each start of the name, by each of its parts, and by its folder."""
    # Public names say who the patient is, and their other parts are sites and stains.
    names = ["" if patient_in_name(row["sample_id"]) else row["sample_id"].casefold() for row in rows]
    runs = [[run.end() for run in re.finditer(r"\d+|[^\W\d_]+", name)] for name in names]
    parts = [re.split(r"[\W_]+", name) for name in names]
    folders = [row["path"].rpartition("/")[0] if name else "" for row, name in zip(rows, names, strict=True)]
    candidates = [
        *(
            [name[: ends[n]] if n < len(ends) else name for name, ends in zip(names, runs, strict=True)]
            for n in range(min(MAX_NAME_PARTS, max(map(len, runs), default=0)))
        ),
        *(
            [split[n] if n < len(split) else "" for split in parts]
            for n in range(1, min(MAX_NAME_PARTS, max(map(len, parts), default=0)))
        ),
        folders,
        [folder.rpartition("/")[0] for folder in folders],
    ]
    seen = set()
    for keys in candidates:
        last_parts = [key.rpartition("/")[2] for key in set(keys)]
        if _are_many_small_groups(keys, _max_size(last_parts, len(rows))):
            numbers: dict[str, int] = {}
            partition = tuple(numbers.setdefault(key, len(numbers)) for key in keys)
            if partition not in seen:
                seen.add(partition)
                yield Grouping(keys)


def _max_size(keys: Sequence[str], n_rows: int) -> int:
    """Ids with digits may group any number of samples. A few words that group many are subtypes."""
    distinct = set(keys) - {""}
    have_digits = sum(bool(re.search(r"\d", key)) for key in distinct) > len(distinct) / 2
    return n_rows if have_digits else max(MAX_WORD_GROUP, len(distinct) // 2)


def _are_many_small_groups(keys: Sequence[str], max_size: int) -> bool:
    sizes = Counter(filter(None, keys))
    by_sample = sorted(sizes[key] for key in keys if key)
    return MIN_GROUPS <= len(sizes) < len(by_sample) and by_sample[len(by_sample) // 2] <= max_size
