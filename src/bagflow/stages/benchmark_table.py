"""Fetch or read one table of bags."""

from pathlib import Path

from bagflow.tables.fetch import SOURCES, standard_table
from bagflow.tables.read import read_table


def run(dataset: str, data: list[Path], downloads: Path, out: Path) -> None:
    """`data` is the config's folder of tables, if it names one."""
    if dataset in SOURCES:
        standard_table(dataset, next(iter(data), None), downloads).save(out)
    else:
        read_table(Path(dataset).expanduser()).save(out)
