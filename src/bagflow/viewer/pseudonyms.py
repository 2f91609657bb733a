"""What the page calls samples and patients: their ids, or random pseudonyms."""

import secrets
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from bagflow.cohort.sample import Sample
from bagflow.errors import InputError
from bagflow.utils.files import digest
from bagflow.utils.spreadsheets import read_csv, write_csv

COLUMNS = ["pseudonym", "kind", "id"]
LETTERS = "23456789CFGHJMPQRVWX"
"""They spell no words, and cannot be mistaken for one another."""
LENGTH = 6


class Names:
    """The sheet's own ids."""

    are_pseudonyms = False

    def sample(self, sample: Sample) -> str:
        return sample.sample_id

    def patient(self, sample: Sample) -> str:
        return sample.patient_id

    def storage(self, folder: Path) -> str:
        """Name the place where a browser keeps the verdicts on a folder's cases."""
        return digest(str(folder))

    def message(self, text: str, otherwise: str) -> str:
        """Give a text that may hold an id, a path or a file's name, or else a neutral one."""
        return otherwise if self.are_pseudonyms else text


class Pseudonyms(Names):
    """Random names, which a key file keeps the same from one export to the next."""

    are_pseudonyms = True

    def __init__(self, key: Path, samples: Iterable[Sample]) -> None:
        table = _read_key(key)
        self._names = {(kind, name): pseudonym for pseudonym, kind, name in table[COLUMNS].to_numpy()}
        taken, rows = set(self._names.values()), []
        for sample in samples:
            for kind, name in (("patient", sample.patient_id), ("sample", sample.sample_id)):
                while (kind, name) not in self._names:
                    pseudonym = f"{kind[0].upper()}-{''.join(secrets.choice(LETTERS) for _ in range(LENGTH))}"
                    if pseudonym not in taken:
                        taken.add(pseudonym)
                        self._names[kind, name] = pseudonym
                        rows.append((pseudonym, kind, name))
        if rows:
            try:
                write_csv(pd.concat([table, pd.DataFrame(rows, columns=COLUMNS)]), key)
            except PermissionError as error:
                raise InputError(f"The key {key} cannot be written. Choose a place with --key.") from error

    def sample(self, sample: Sample) -> str:
        return str(self._names["sample", sample.sample_id])

    def patient(self, sample: Sample) -> str:
        return str(self._names["patient", sample.patient_id])

    def storage(self, folder: Path) -> str:
        """Use the key's first pseudonym, since even a digest of the path would confirm a guess."""
        return digest(next(iter(self._names.values())))


def _read_key(key: Path) -> pd.DataFrame:
    if not key.exists():
        return pd.DataFrame(columns=COLUMNS)
    problem = f"{key} is not a key as bagflow writes it, and was left as it is. Choose another with --key."
    try:
        table = read_csv(key, COLUMNS)
    except (ValueError, OSError) as error:
        raise InputError(problem) from error
    if list(table.columns) != COLUMNS:
        raise InputError(problem)
    return table
