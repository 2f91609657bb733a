"""Find patients that the sheet does not name, whose samples could be trained on and then tested.

A patient's samples share a label. So if the samples' names, or an unused column, form many small groups
whose labels agree more often than chance allows, those groups are probably patients.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from math import exp, log

from bagflow.cohort.cells import values
from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.groupings import MAX_WORD_GROUP, Grouping, possible_patients
from bagflow.cohort.joining import Joined
from bagflow.cohort.paths import name_of
from bagflow.cohort.patients import check_public_names
from bagflow.cohort.rows import Row
from bagflow.cohort.settings import SheetSettings

SIGNIFICANCE = 0.02
"""Shared among the groupings that are tried."""
MIN_KAPPA = 0.5
"""Agreement within groups must reach this far from chance towards 1."""


def check_leaks(joined: Joined, outcomes: Sequence[Sequence[Hashable]], settings: SheetSettings) -> None:
    """List a problem if the sheet takes one patient for several. `outcomes` has each target's, by row."""
    rows, issues = joined.columns.rows, joined.columns.issues
    n_problems = len(issues.problems)
    check_public_names(rows, issues)
    if issues.training and len(issues.problems) == n_problems and _may_hide_patients(joined, settings):
        groupings = possible_patients(rows, joined.unused)
        for grouping in groupings:
            independent = (known for known in outcomes if not _is_cut_from(grouping, known))
            if any(_p_value(grouping.keys, known) < SIGNIFICANCE / len(groupings) for known in independent):
                issues.problems.append(_message(grouping, rows))
                break
    if not joined.patients_named and len(issues.problems) == n_problems:
        issues.training_note(
            "No column names the patient, so each sample is taken for a patient. If any two come from one, "
            "add a `patient_id` column."
        )


def _may_hide_patients(joined: Joined, settings: SheetSettings) -> bool:
    """A patient column with no repeat may hold accessions, or a copy of the samples' names."""
    sheet, rows = joined.columns.sheet, joined.columns.rows
    if not joined.patients_named:
        return True
    is_stated = "patient_id" in settings.columns or settings.patient_pattern or sheet.lists_patients
    if is_stated or "patient_id" not in sheet.places or len(values(rows, "patient_id")) < len(rows):
        return False
    is_copy = all(name_of(row["patient_id"]) == name_of(row["sample_id"]) for row in rows)
    return is_copy or sheet.header.keys[sheet.places["patient_id"]].startswith("case")


def _is_cut_from(grouping: Grouping, outcomes: Sequence[Hashable]) -> bool:
    """Tell whether the outcomes are ranges of a measurement. They then seldom change as it rises."""
    if not (sizes := grouping.measurements):
        return False
    pairs = [pair for pair in zip(grouping.keys, outcomes, strict=True) if pair[0] and pair[1] is not None]
    rising = [outcome for _, outcome in sorted(pairs, key=lambda pair: (sizes[pair[0]], str(pair[1])))]
    return sum(one != other for one, other in pairwise(rising)) <= 2 * len(set(rising))


def _p_value(keys: Sequence[str], outcomes: Sequence[Hashable]) -> float:
    """Bound the chance that outcomes agree this often within groups. A group of k has k - 1 chances to."""
    groups = defaultdict(list)
    for key, outcome in zip(keys, outcomes, strict=True):
        if key and outcome is not None:
            groups[key].append(outcome)
    trials = sum(len(group) - 1 for group in groups.values())
    if not trials:
        return 1.0
    # Where a group is simply a class, as in class1_001 to class6_001, the names only repeat the label.
    known = [outcome for outcome in outcomes if outcome is not None]
    if len(groups) <= len(set(known)) and trials > MAX_WORD_GROUP * len(groups):
        return 1.0
    chance = _agreement(known)
    observed = (
        sum((len(group) - 1) * _agreement(group) for group in groups.values() if len(group) > 1) / trials
    )
    if not 0 < chance < 1 or observed - chance < MIN_KAPPA * (1 - chance):
        return 1.0
    # Chernoff's bound on the binomial tail, which is exact when every group agrees.
    shares = ((observed, chance), (1 - observed, 1 - chance))
    return exp(-trials * sum(seen * log(seen / expected) for seen, expected in shares if seen > 0))


def _agreement(outcomes: Sequence[Hashable]) -> float:
    """Return the share of pairs that are equal."""
    return sum(n * (n - 1) for n in Counter(outcomes).values()) / (len(outcomes) * (len(outcomes) - 1))


def _message(grouping: Grouping, rows: list[Row]) -> str:
    sizes = Counter(filter(None, grouping.keys))
    shared = min(key for key in sizes if sizes[key] > 1)
    members = [row["sample_id"] for row, key in zip(rows, grouping.keys, strict=True) if key == shared][:3]
    if grouping.heading:
        source, remedy = f"`{grouping.heading}` puts", f"set `columns: {{patient_id: {grouping.heading}}}`"
    else:
        source = "Their names put" if "/" not in shared else "Their folders put"
        remedy = (
            "add a `patient_id` column, or set `patient_pattern` to the part of a name that is the patient"
        )
        remedy += (
            f", as in `patient_pattern: '{pattern}'`"
            if (pattern := _pattern(shared, members[0], rows))
            else ""
        )
    return (
        f"{source} the {sizes.total():,} samples in {len(sizes):,} groups, such as {quoted_cells(members)}, "
        "whose labels agree beyond chance. If these are patients, they must not be split between folds: "
        f"{remedy}. If every sample is of another patient, say so with `patient_pattern: '.+'`."
    )


def _pattern(start: str, name: str, rows: list[Row]) -> str:
    """Suggest a regular expression for the `start` of this name, if every name starts in that way."""
    pattern = "^" + re.sub(r"\d+", r"\\d+", re.escape(name[: len(start)]).replace(r"\-", "-"))
    fits = name.casefold().startswith(start) and all(re.match(pattern, row["sample_id"]) for row in rows)
    return pattern if fits else ""
