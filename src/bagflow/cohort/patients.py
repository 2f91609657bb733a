"""Name each row's patient, and check that none can end up on both sides of a split."""

import re
from collections import Counter
from difflib import get_close_matches

from bagflow.cohort.barcodes import patient_in_name
from bagflow.cohort.cells import grouped, lookalike_key, values
from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.headers import PATIENT_HEADING, heading_key
from bagflow.cohort.missing import is_missing
from bagflow.cohort.paths import name_of
from bagflow.cohort.rows import Issues, Row, Sheet
from bagflow.cohort.settings import SheetSettings
from bagflow.errors import InputError
from bagflow.utils.wording import listed, quoted


def name_patients(sheet: Sheet, settings: SheetSettings) -> bool:
    """Fill in the patients that the sheet leaves to its samples' names. Return whether they are known.

    If they are not, and there is a clinical table, each sample's name stands for its patient there.
    """
    rows = sheet.rows
    names = [row["sample_id"] or name_of(row["path"]) for row in rows]
    if sheet.lists_patients or (any(row["patient_id"] for row in rows) and not settings.patient_pattern):
        return True
    if settings.patient_pattern:
        patients = [patient_by_pattern(settings.patient_pattern, name) for name in names]
        if unmatched := [name for name, patient in zip(names, patients, strict=True) if name and not patient]:
            raise InputError(f"`patient_pattern` finds no patient in {quoted(unmatched)}. Correct it.")
    elif settings.clinical or sheet.is_split_file:
        patients = [patient_in_name(name) for name in names]
    else:
        return False
    if any(patients) or settings.clinical:
        for row, name, patient in zip(rows, names, patients, strict=True):
            row.cells["patient_id"] = patient or name
    return all(patients)


def patient_by_pattern(pattern: re.Pattern[str], name: str) -> str:
    """Return what the pattern matches in a name or, if it has a group, what its first group does."""
    match = pattern.search(name)
    return (match and match[1 if pattern.groups else 0]) or ""


def check_headings(sheet: Sheet, unused: dict[str, int], issues: Issues) -> None:
    """Refuse to ignore a column that seems to name patients."""
    for heading, place in unused.items():
        key = heading_key(heading)
        named = PATIENT_HEADING.fullmatch(key) or get_close_matches(key, ["patientid"], 1, 0.88)
        if named and ("patient_id" not in sheet.places or _joins_cases(sheet, place)):
            issues.problems.append(
                f"Row {sheet.header.number}: `{heading}` seems to name patients, who must not be split "
                f"between folds. Set `columns: {{patient_id: {heading}}}` in the config or, if it does not, "
                "rename it."
            )


def _joins_cases(sheet: Sheet, place: int) -> bool:
    """A case may be a patient, as in CLAM, or one of a patient's visits, as in a laboratory's records."""
    case = sheet.places["patient_id"]
    pairs = {(row.raw[place], row.raw[case]) for row in sheet.rows if row.raw[place] and row.raw[case]}
    return sheet.header.keys[case].startswith("case") and len(dict(pairs)) < len(pairs)


def check_patients(rows: list[Row], issues: Issues) -> None:
    """List the ids that may hide one patient behind two names, or two behind one."""
    patients = grouped(rows, lambda row: row["patient_id"])
    if patients and (blank := [row for row in rows if not row["patient_id"]]):
        issues.problem(blank, "the patient is blank, though other rows name one. Fill it in on every row.")
    for patient, listing in patients.items():
        if len(listing) > 1 and is_missing(patient):
            issues.problem(
                listing, f"`{patient}` may be one patient or several unknown ones. Give each an id."
            )
        if len(listing) > 1 and len(values(listing, "split")) > 1:
            counts = Counter(row["split"] for row in listing if row["split"])
            tally = listed(f"`{split}` ({count})" for split, count in sorted(counts.items()))
            issues.problem(listing, f"patient `{patient}` is in {tally}. Keep a patient in one split.")
    firsts = (listing[0] for listing in patients.values())
    for alike in grouped(firsts, lambda row: lookalike_key(row["patient_id"])).values():
        if len(alike) > 1:
            issues.problem(
                alike,
                f"patients {quoted_cells(values(alike, 'patient_id'))} differ only in punctuation or "
                "leading zeros. Write them alike, or clearly apart.",
            )


def check_public_names(rows: list[Row], issues: Issues) -> None:
    """TCGA and Camelyon17 put the patient in a slide's name, so the sheet must not split that patient."""

    def by_name(row: Row) -> str:
        names = (row["sample_id"], row["path"].rpartition("/")[2], row["patient_id"])
        return next(filter(None, map(patient_in_name, names)), "")

    split = {
        patient: listing
        for patient, listing in grouped(rows, by_name).items()
        if len({row["patient_id"] or row for row in listing}) > 1
    }
    if split:
        pattern = "TCGA-..-...." if min(split).startswith("TCGA") else r"patient_\d+"
        remedy = "Correct the `patient_id` column" if rows[0]["patient_id"] else "Add a `patient_id` column"
        issues.problem(
            (row for listing in split.values() for row in listing),
            f"by their names, several samples come from {quoted(sorted(split))}, but they count as "
            f"different patients. {remedy}, or set `patient_pattern: '{pattern}'`, so that no patient is "
            "split between folds.",
        )
