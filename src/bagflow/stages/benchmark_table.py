"""Fetch or read one table of bags."""

from pathlib import Path

from bagflow.tables.fetch import SOURCES, standard_table
from bagflow.tables.plan import Table
from bagflow.tables.read import read_table


def run(request: Table, threads: int) -> None:
    if request.dataset in SOURCES:
        table = standard_table(request.dataset, request.data, request.downloads)
    else:
        table = read_table(Path(request.dataset).expanduser())
    table.save(request.target)
    bags, features = len(table.bags), table.bags[0].shape[1]
    print(f"{request.dataset}: {bags} bags of {features} features, {table.labels.sum()} of them positive.")
