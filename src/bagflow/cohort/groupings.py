"""Group a sheet's rows by their names and by unused columns, in the ways that could be patients."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bagflow.cohort.barcodes import patient_in_name
from bagflow.cohort.dates import has_date
from bagflow.cohort.missing import is_missing
from bagflow.cohort.paths import name_of
from bagflow.cohort.rows import Row

MIN_GROUPS = 6
MAX_WORD_GROUP = 4
MAX_CODE_GROUP = 8
"""Values that are not plainly ids count as patients only if a typical sample's group is this small."""
MAX_NAME_PARTS = 12
_ID_HEADING = re.compile(
    r"(?<![a-z])(id|uid|uuid|no|nr|num|number|accession|acc|barcode|identifier|pseudonym|specimen|block|biopsy)"
    r"(?![a-z]|\.? of )|^name$|surname|#(?! of )",
    re.IGNORECASE,
)
_MEASUREMENT = re.compile(r"[-+<>]?([1-9]\d{0,2}|0|\d*[.,]\d+) ?%?")
_PLACE_HEADING = re.compile(r"site|hospital|cent(er|re)|scanner|batch|institut|cohort|source", re.IGNORECASE)


@dataclass(frozen=True)
class Grouping:
    keys: Sequence[str]
    """Each row's group, or a blank."""
    heading: str | None = None
    """The column that it came from. Without one, it came from the names."""
    measurements: dict[str, float] | None = None
    """Each key's value, if they are short numbers, from which the label may well derive."""


def possible_patients(rows: list[Row], unused: dict[str, int]) -> list[Grouping]:
    """Return the groupings into many small groups. `unused` has the place of each unused heading."""
    ids, files = [row["sample_id"] for row in rows], [name_of(row["path"]) for row in rows]
    return [
        *_of_columns(rows, unused),
        *_of_names(rows, ids),
        *(_of_names(rows, files) if files != ids else ()),
    ]


def _of_columns(rows: list[Row], unused: dict[str, int]) -> Iterator[Grouping]:
    for heading, place in unused.items():
        texts = [row.raw[place] for row in rows]
        distinct = set(texts)
        if not MIN_GROUPS <= len(distinct) < len(texts):
            continue
        known = {text for text in distinct if not is_missing(text)}
        keys = [text.casefold() if text in known else "" for text in texts]
        is_id = _ID_HEADING.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))
        is_place = _PLACE_HEADING.search(heading)
        if not is_id and (
            is_place or not all(re.search(r"\d", text) and not has_date(text) for text in known)
        ):
            continue
        limit = _max_size(keys, len(rows)) if is_id and not is_place else MAX_CODE_GROUP
        if _are_many_small_groups(keys, limit):
            is_measurement = not is_id and all(map(_MEASUREMENT.fullmatch, known))
            yield Grouping(
                keys, heading, {text.casefold(): _size(text) for text in known} if is_measurement else None
            )


def _size(text: str) -> float:
    return float(text.strip("<> %").replace(",", "."))


def _of_names(rows: list[Row], names: list[str]) -> Iterator[Grouping]:
    """Group by each start of the name, by each of its parts, and by its folder."""
    # Public names say who the patient is, and their other parts are sites and stains.
    names = ["" if patient_in_name(name) else name.casefold() for name in names]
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
    """Ids with digits may each group many samples. A few words that group many are subtypes."""
    distinct = set(keys) - {""}
    have_digits = sum(bool(re.search(r"\d", key)) for key in distinct) > len(distinct) / 2
    return max(MAX_CODE_GROUP, n_rows // 4) if have_digits else max(MAX_WORD_GROUP, len(distinct) // 2)


def _are_many_small_groups(keys: Sequence[str], max_size: int) -> bool:
    sizes = Counter(filter(None, keys))
    by_sample = sorted(sizes[key] for key in keys if key)
    return MIN_GROUPS <= len(sizes) < len(by_sample) and by_sample[len(by_sample) // 2] <= max_size
