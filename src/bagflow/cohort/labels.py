"""Decide which labels are one class, and which class is the negative or the positive one."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from itertools import zip_longest

from bagflow.cohort.rows import Issues
from bagflow.cohort.settings import SheetSettings, Target
from bagflow.tasks.classification import Classification
from bagflow.utils.wording import quoted

_SYNONYMS = {"y": "yes", "true": "yes", "n": "no", "false": "no", "pos": "positive", "neg": "negative"}
NEGATIVE = {
    "no",
    "negative",
    "-",
    "normal",
    "benign",
    "healthy",
    "control",
    "absent",
    "none",
    "wildtype",
    "wt",
}
POSITIVE = {
    *("yes", "positive", "+", "tumour", "cancer", "carcinoma", "malignant", "metastasis", "abnormal"),
    *("disease", "diseased", "case", "present", "mutant", "mutated", "mut"),
}
SUBTYPES = {"carcinoma", "metastasis"}
"""These may stand beside another finding, such as a sarcoma or a primary."""


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """Return a label without its case, its spacing and the ways to write one word or number."""
    key = unicodedata.normalize("NFKC", label).casefold().replace("\N{MINUS SIGN}", "-")
    key = re.sub(r"(?<=[^\W\d])[-_](?=[^\W\d])|(?<=[^\W\d])_|(?<!\d)\s+|\s+(?!\d)", "", key).replace(
        "tumor", "tumour"
    )
    key = re.sub(r"^(-?\d+)([.,]00?)?(e\+00)?$", r"\1", key.rstrip(".") or key)
    return _SYNONYMS.get(key, key)


def order_classes(
    labels: Collection[str], settings: SheetSettings | Target, issues: Issues
) -> Classification:
    """Find the negative and the positive class, and order them all. `labels` has one spelling of each."""
    names = {label_key(label): label for label in labels}
    negative = _given("negative", settings.negative, names, issues)
    positive = _given("positive", settings.positive, names, issues)
    if positive and positive == negative:
        issues.problems.append(f"`negative` and `positive` are both `{names[positive]}`. Change one.")
        positive = None
    if positive and len(names) > 2:
        issues.problems.append(
            f"`positive` is for two classes, and the labels are {quoted(sorted(labels))}. "
            "Remove it from the config, or correct the labels."
        )
        positive = None
    negative = negative or _only(
        [key for key in names if key != positive and (positive or _is_negative(key, names))]
    )
    if len(names) == 2 and not positive:
        positive = _only([key for key in names if (key != negative if negative else key in POSITIVE)])
    if positive in POSITIVE - SUBTYPES and not negative:  # whatever stands beside `tumour` is its absence
        negative = _only([key for key in names if key not in POSITIVE])
        if negative:
            issues.training_note(f"`{names[negative]}` is taken as the class with no finding.")
    if len(names) > 1 and not negative:
        advice = (
            "If one is the finding to look for, set `positive` to it, which makes the other negative."
            if len(names) == 2
            else "If one means no finding, set `negative` to it."
        )
        issues.training_note(f"The classes {quoted(sorted(labels))} are treated alike. {advice}")
    order = sorted(names, key=lambda key: (key != negative, key == positive, key))
    return Classification(
        names=tuple(names[key] for key in order),
        negative=names[negative] if negative else None,
        positive=names[positive] if positive else None,
    )


def is_typo(typed: str, meant: str) -> bool:
    """Return whether a label looks like a slip of the finger for another.

    That is one wrong, missing or swapped letter inside a long word. A label that differs at a word's start or
    end, as MSI-L does from MSI-H and atypical from typical, is another class.
    """
    words: list[list[str]] = [re.findall(r"\w+|\S", label.casefold()) for label in (typed, meant)]
    differing = [pair for pair in zip_longest(*words, fillvalue="") if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    one, other = sorted(differing[0], key=len)
    if len(other) < 5 or not (one + other).isalpha() or one[:1] != other[0]:
        return False
    at = next((n for n, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), len(one))
    if len(one) != len(other):
        return one[at:] == other[at + 1 :]
    swapped = one[at : at + 2][::-1] + one[at + 2 :] == other[at:]
    return swapped or (at < len(one) - 1 and one[at + 1 :] == other[at + 1 :])


def _given(setting: str, label: str | None, names: dict[str, str], issues: Issues) -> str | None:
    if label is None or not names:
        return None
    if label_key(label) in names:
        return label_key(label)
    issues.problems.append(
        f"The config's `{setting}` is `{label}`, but the labels are {quoted(sorted(names.values()))}. "
        "Set it to one of them, in quotes."
    )
    return None


def _is_negative(key: str, keys: Collection[str]) -> bool:
    if key in NEGATIVE:
        return True
    if len(keys) != 2:  # 0 of 0, 1 and 2 may be just another subtype
        return False
    (other,) = set(keys) - {key}
    return (
        (key, other) == ("0", "1")
        or key in (f"non{other}", f"no{other}", f"not{other}")
        or any(
            key.endswith(minus) and other == key.removesuffix(minus) + plus
            for minus, plus in (("-", "+"), ("negative", "positive"), ("neg", "pos"))
        )
    )


def _only(keys: list[str]) -> str | None:
    return keys[0] if len(keys) == 1 else None
