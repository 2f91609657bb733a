"""Read the clinical table, which has a row for each patient, and match it to the sheet's patients."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from bagflow.cohort.barcodes import tcga_patient
from bagflow.cohort.cells import clean, id_key, lookalike_key, spreadsheet_fault
from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.headers import PATIENT_HEADING, Header, find_header, heading_key, no_header
from bagflow.cohort.missing import is_missing
from bagflow.cohort.rows import OVERFLOW, Issues, at_rows
from bagflow.cohort.settings import ClinicalTable
from bagflow.cohort.table import read_tables
from bagflow.errors import InputError
from bagflow.utils.wording import listed, quoted

Record = tuple[int, list[str]]
"""A row's number and its cells."""


@dataclass(frozen=True)
class Clinical:
    name: str
    header: Header
    records: dict[str, list[Record]]
    """Each patient's rows. Patients of the sheet go by their id there, and the others by their id here."""


def read_clinical(
    settings: ClinicalTable, patients: Collection[str], headings: Collection[str], issues: Issues
) -> Clinical:
    """Read the table for these patients. The `headings` that the config names help to find its header."""
    path = settings.path.expanduser()
    header = _find_header(settings, headings)
    body = []
    for number, cells in header.body():
        if header.overflows(cells):
            issues.problems.append(at_rows([number], path.name) + OVERFLOW)
        elif cells[: len(header.cells)] != header.cells:
            body.append((number, cells))
    by_key = defaultdict(list)
    for patient in patients:
        by_key[patient_key(patient)].append(patient)
    place = _id_place(settings, header, body, by_key.keys())

    records: dict[str, list[Record]] = {}
    others: dict[str, str] = {}
    nameless, mangled = [], defaultdict(list)
    for record in body:
        if not (name := clean(record[1][place])):
            nameless.append(record[0])
        elif fault := spreadsheet_fault(name):
            mangled[fault].append(record[0])
        elif (key := patient_key(name)) in by_key:
            for patient in by_key[key]:
                records.setdefault(patient, []).append(record)
        elif not _is_subheading(name):
            records.setdefault(others.setdefault(key, name), []).append(record)
    for fault, numbers in mangled.items():
        issues.problems.append(f"{at_rows(numbers, path.name)}the patient is {fault}.")
    if nameless:
        issues.notes.append(f"{at_rows(nameless, path.name)}no patient is named, so not used.")
    _check_other_ids(header, place, {p: records[p] for p in patients if p in records}, path.name, issues)
    unmatched = [patient for patient in patients if patient not in records]
    _check_lookalikes(unmatched, others.values(), path.name, issues)
    if patients and len(unmatched) == len(patients):
        raise InputError(
            f"No patient of the sheet, such as {quoted_cells(unmatched[:2])}, is in {path.name}, whose "
            f"column `{header.cells[place]}` holds {quoted_cells(list(others.values())[:2]) or 'nothing'}. "
            "Name the right column as `clinical: {path: ..., patient_id: ...}`, or set `patient_pattern` "
            "to the part of a file's name that is the patient."
        )
    return Clinical(path.name, header, records)


def patient_key(name: str) -> str:
    """Return what two tables' ids of one patient have in common. A TCGA barcode may name a sample too."""
    return id_key(tcga_patient(name) or name)


def _find_header(settings: ClinicalTable, headings: Collection[str]) -> Header:
    path = settings.path.expanduser()
    tables = read_tables(path, "clinical")
    if settings.worksheet and tables and tables[0].worksheet:
        titles = [str(table.worksheet) for table in tables]
        tables = [
            table for table in tables if str(table.worksheet).casefold() == settings.worksheet.casefold()
        ]
        if not tables:
            raise InputError(f"{path.name} has no worksheet `{settings.worksheet}`, only {quoted(titles)}.")
    wanted = {heading_key(heading) for heading in headings}

    def score(header: Header) -> int:
        # A title may mention patients, and a line that was split at the wrong separator is one cell.
        if sum(map(bool, header.cells)) < 2:
            return 0
        named = len(wanted.intersection(header.keys))
        if _id_places(settings, header):
            return 1 + 2 * named
        return 0 if settings.patient_id else named

    remedy = "Name one, as in `clinical: {path: ..., worksheet: ...}`."
    if header := find_header(path, tables, score, remedy):
        return header
    raise no_header(
        path,
        tables,
        quoted([settings.patient_id or "patient_id"]),
        "Name the column of patients as `clinical: {path: ..., patient_id: ...}`.",
    )


def _id_places(settings: ClinicalTable, header: Header) -> list[int]:
    if settings.patient_id:
        return header.find(settings.patient_id)
    return [at for at, key in enumerate(header.keys) if key == "id" or PATIENT_HEADING.fullmatch(key)]


def _id_place(settings: ClinicalTable, header: Header, body: list[Record], keys: Collection[str]) -> int:
    """Find the column of patients. Among several, it is the only one that holds the sheet's ids."""
    places = _id_places(settings, header)
    if len(places) > 1:
        ids = {at: [patient_key(clean(cells[at])) for _, cells in body] for at in places}
        matching = {tuple(ids[at]): at for at in places if any(key in keys for key in ids[at])}
        places = sorted(matching.values()) or places[:1]
    if len(places) != 1:
        candidates = quoted(header.cells[at] for at in places)
        raise InputError(
            f"It is not clear which column of {settings.path.name} names the patients"
            f"{f': {candidates} could' if places else ''}. Say so, as in "
            f"`clinical: {{path: ..., patient_id: {header.cells[places[0] if places else 0]}}}`."
        )
    return places[0]


def _is_subheading(name: str) -> bool:
    """TCGA's and cBioPortal's files have several rows of headings."""
    return name.startswith(("#", "CDE_ID")) or name == "bcr_patient_barcode"


def _check_other_ids(
    header: Header, used: int, records: dict[str, list[Record]], table: str, issues: Issues
) -> None:
    """A table of cases or slides may have a column, such as MRN, which shows that several are one patient."""
    for place, key in enumerate(header.keys):
        if place == used or not PATIENT_HEADING.fullmatch(key) or key.startswith("case"):
            continue
        sharing = defaultdict(set)
        for patient, rows in records.items():
            for _, cells in rows:
                sharing[cells[place]].add(patient_key(patient))
        if shared := [name for name, keys in sharing.items() if len(keys) > 1 and not is_missing(name)]:
            numbers = (n for rows in records.values() for n, cells in rows if cells[place] == shared[0])
            issues.problems.append(
                f"{at_rows(numbers, table)}by `{header.cells[place]}` these are one patient, whom the sheet "
                "takes for several. Put that column in the sheet as `patient_id` or, if it names no "
                "patient, rename it."
            )


def _check_lookalikes(unmatched: list[str], others: Collection[str], table: str, issues: Issues) -> None:
    """A spreadsheet drops leading zeros from one table and not the other, which would lose those patients."""
    by_key = {lookalike_key(name): name for name in others} if unmatched else {}
    pairs = [(name, by_key[key]) for name in unmatched if (key := lookalike_key(name)) in by_key]
    if pairs:
        issues.problems.append(
            f"Patients of the sheet and of {table} differ only in punctuation or leading zeros: "
            f"{listed(f'`{here}` / `{there}`' for here, there in pairs)}. Write them alike, or clearly apart."
        )
