"""Checks that each row's patient is known, so that none can end up on both sides of a split."""

import re

from bagflow.cohort.cells import PLACEHOLDERS, grouped, values
from bagflow.cohort.rows import Issues, Row
from bagflow.cohort.settings import Column, SheetSettings
from bagflow.utils.wording import listed, quoted

_PATIENT_IN_NAME = re.compile(r"TCGA-\w\w-\w{4}(?=-)|patient_\d+(?=_node_)")


def check_patients(rows: list[Row], settings: SheetSettings, issues: Issues) -> None:
    patients = grouped(rows, lambda row: row["patient_id"])
    if not patients:
        _check_unnamed(rows, issues)
        return
    if blank := [row for row in rows if not row["patient_id"]]:
        issues.problem(blank, "the patient is blank, though other rows name one. Fill it in on every row.")
    for patient, own in patients.items():
        if len(own) > 1 and patient.casefold() in PLACEHOLDERS:
            issues.problem(own, f"`{patient}` may be one patient or several unknown ones. Give each an id.")
        if len(values(own, "split")) > 1:
            issues.problem(
                own, f"patient `{patient}` is in {_tally(own, 'split')}. Keep a patient in one split."
            )
        if settings.bag == "patient" and len(values(own, "label")) > 1:
            issues.problem(
                own,
                f"patient `{patient}` has the labels {_tally(own, 'label')}. "
                "Correct them or, if a label describes one sample, set `bag: sample`.",
            )
    _check_lookalikes([own[0] for own in patients.values()], issues)


def _tally(rows: list[Row], column: Column) -> str:
    groups = grouped(rows, lambda row: row[column])
    return listed(f"`{value}` ({len(own)})" for value, own in sorted(groups.items()))


def _check_lookalikes(firsts: list[Row], issues: Issues) -> None:
    def parts(row: Row) -> tuple[str, ...]:
        return tuple(re.findall(r"\d+|[^\W\d_]+|[^\w\s.‐-―-]", row["patient_id"].casefold()))  # noqa: RUF001

    for alike in grouped(firsts, lambda row: tuple(part.lstrip("0") for part in parts(row))).values():
        if len(alike) == 1:
            continue
        names = quoted(values(alike, "patient_id"))
        if len({parts(row) for row in alike}) < len(alike):
            issues.problem(
                alike, f"patients {names} differ only in punctuation. Write them alike, or clearly apart."
            )
        else:
            issues.note(alike, f"{names} differ only in leading zeros, and count as different patients.")


def _check_unnamed(rows: list[Row], issues: Issues) -> None:
    """TCGA and Camelyon17 put the patient in a slide's name, and many of their patients have several."""

    def patient(row: Row) -> str:
        match = _PATIENT_IN_NAME.match(row["sample_id"])
        return match[0] if match else ""

    shared = {name: own for name, own in grouped(rows, patient).items() if len(own) > 1}
    if shared and values(rows, "label"):
        issues.problem(
            (row for own in shared.values() for row in own),
            f"by their names, several samples come from {quoted(sorted(shared))}. "
            "Add a `patient_id` column, so that no patient is split between folds.",
        )
