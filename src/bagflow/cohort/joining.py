"""Open the sheet, join the clinical table to it and keep the rows that the config asks for."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from bagflow.cohort.cells import clean
from bagflow.cohort.clinical import read_clinical
from bagflow.cohort.columns import Columns
from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.filters import kept_rows
from bagflow.cohort.paths import Finder
from bagflow.cohort.patients import check_headings, name_patients
from bagflow.cohort.rows import Issues, Row, headings_for, read_rows
from bagflow.cohort.sample import PatientFlow
from bagflow.cohort.scans import NO_FILE, rows_for_scans
from bagflow.cohort.settings import Column, ExternalCohort, SheetSettings
from bagflow.cohort.split_files import role_columns
from bagflow.errors import InputError

OF_A_PATIENT: tuple[Column, ...] = ("label", "split", "fold", "site")
"""Our columns that the clinical table may hold."""


@dataclass(frozen=True)
class Joined:
    columns: Columns
    """For the rows that are kept."""
    finder: Finder
    label: str | None
    """The heading of the label, if either table has one."""
    unused: dict[str, int]
    """The place of each column of the sheet that nothing reads."""
    patients_named: bool
    flow: PatientFlow
    """The counts of those who were dropped, which are the same for every target."""

    def flow_for(self, with_outcome: Collection[Row]) -> PatientFlow:
        """Complete the counts for a target, given the rows that have its outcome."""
        lacking = set(map(patient_of, self.columns.rows)) - set(map(patient_of, with_outcome))
        unmatched = len(lacking - self.columns.clinical.records.keys()) if self.columns.clinical else 0
        counts = {"unmatched": self.flow.unmatched + unmatched, "without_outcome": len(lacking) - unmatched}
        return self.flow.model_copy(update=counts)


def patient_of(row: Row) -> str:
    return row["patient_id"] or row["sample_id"] or row["path"]


def join(settings: SheetSettings, issues: Issues, external: ExternalCohort | None = None) -> Joined:
    """Read both tables. Raises InputError if there is no telling which rows are meant."""
    if settings.samples is None:
        raise InputError("There is no sheet. Name one in the config as `samples`.")
    path = settings.samples.expanduser()
    finder = Finder(path, settings.slides)
    # An external sheet may use the study's headings or ours.
    optional = settings.columns.keys() - external.columns.keys() if external else set()
    names_files = bool((settings.columns.keys() - optional) & {"path", "sample_id"})
    may_list_patients = bool(settings.slides) and not (settings.clinical or names_files)
    sheet = read_rows(path, settings.columns, issues, may_list_patients, optional)
    if finder.slides and not finder.slides.is_dir():
        raise InputError(f"The folder {finder.slides} is not found. Correct `slides` in the config.")
    for row in sheet.rows:
        row.cells.update({column: clean(text) for column, text in row.cells.items()})
    tabled = {row["patient_id"] for row in sheet.rows if sheet.lists_patients} - {""}
    if sheet.lists_patients and sheet.rows:
        sheet = replace(sheet, rows=rows_for_scans(sheet.rows, finder, settings, issues))
    fileless = [row for row in sheet.rows if not (row["path"] or row["sample_id"])]
    sheet = replace(sheet, rows=[row for row in sheet.rows if row["path"] or row["sample_id"]])
    for row in fileless:
        issues.problem([row], NO_FILE)
    patients_named = name_patients(sheet, settings)

    renamed = external.headings if external else {}
    named = [*_named_headings(settings), *renamed.values()]
    clinical = None
    if settings.clinical:
        patients = dict.fromkeys(row["patient_id"] for row in sheet.rows if row["patient_id"])
        wanted = [*named, *(settings.columns.get(column, column) for column in OF_A_PATIENT)]
        clinical = read_clinical(settings.clinical, patients, wanted, issues)
    columns = Columns(sheet, sheet.rows, clinical, issues, renamed)
    headings = _our_headings(columns, settings, optional)
    used = {*sheet.places.values(), *role_columns(sheet.header)}
    used.update(at for heading in named for at in sheet.header.find(heading))
    unused = {cell: at for at, cell in enumerate(sheet.header.cells) if cell and at not in used}
    if unused:
        issues.notes.append(f"Columns that are not used: {quoted_cells(unused)}.")
    if "patient_id" not in settings.columns.keys() - optional and not settings.patient_pattern:
        check_headings(sheet, unused, issues)

    columns = replace(columns, rows=kept_rows(settings, columns))
    for column in OF_A_PATIENT[1:]:
        if column in headings and column not in sheet.places:
            cells = columns.require(headings[column], "columns")
            cells.require_intact()
            for row, text in zip(columns.rows, cells.texts, strict=True):
                row.cells[column] = text
    return Joined(columns, finder, headings.get("label"), unused, patients_named, _count(columns, tabled))


def _named_headings(settings: SheetSettings) -> list[str]:
    return [
        *(heading for target in settings.targets.values() for heading in target.headings),
        *(variable.column for variable in (*settings.covariates, *settings.subgroups)),
        *settings.where,
        *settings.without,
    ]


def _our_headings(
    columns: Columns, settings: SheetSettings, optional: Collection[Column]
) -> dict[Column, str]:
    """Find the heading of each of our columns: in the sheet or, failing that, in the clinical table."""
    sheet, clinical = columns.sheet, columns.clinical
    headings = {name: sheet.header.cells[place] for name, place in sheet.places.items()}
    for name in OF_A_PATIENT:
        wanted = headings_for(name, settings.columns, optional)
        if clinical and name not in headings and (places := clinical.header.find(*wanted)):
            headings[name] = clinical.header.cells[places[0]]
    for name, heading in settings.columns.items():
        if name not in headings and name not in optional:
            columns.issues.problems.append(columns.absent(heading, "columns"))
    return headings


def _count(columns: Columns, tabled: set[str]) -> PatientFlow:
    """Count, and name in notes, the patients who are in one table only or were dropped."""
    clinical, notes = columns.clinical, columns.issues.notes
    listed, kept = (set(map(patient_of, rows)) for rows in (columns.sheet.rows, columns.rows))
    unmatched = listed - clinical.records.keys() if clinical else set()
    without_samples = sorted((clinical.records.keys() if clinical else tabled) - listed)
    if clinical and unmatched:
        notes.append(f"{_patients(unmatched)} no row in {clinical.name}: {quoted_cells(sorted(unmatched))}.")
    if without_samples:
        where = f"in {clinical.name}" if clinical else "in the sheet"
        notes.append(
            f"{_patients(without_samples)} a row {where}, but no sample: {quoted_cells(without_samples)}."
        )
    if n_dropped := len(columns.sheet.rows) - len(columns.rows):
        notes.append(
            f"`where` and `without` keep {len(kept):,} of {len(listed):,} patients, and drop {n_dropped:,} "
            "samples."
        )
    return PatientFlow(
        listed=len(listed),
        listed_samples=len(columns.sheet.rows),
        dropped=len(listed - kept - unmatched),
        unmatched=len(unmatched - kept),
        without_samples=len(without_samples),
    )


def _patients(names: Collection[str]) -> str:
    return f"{len(names):,} patients have" if len(names) > 1 else "1 patient has"
