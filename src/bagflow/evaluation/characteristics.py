"""Table 1: who the patients are. It shows only the outcome, the site, the covariates and the subgroups."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pandas as pd

from bagflow.evaluation.held_out import SCORED
from bagflow.study.study import Study

MISSING = "Missing"
NUMBER = re.compile(r"((?:(?<!\S)-)?\d+(?:\.\d+)?)")
MAX_LEVELS = 12
"""The rarer levels of a characteristic beyond these share one row."""


def clinical_columns(study: Study, names: Iterable[str]) -> pd.DataFrame:
    """Tabulate covariates or subgroups by bag. A column of numbers is of floats, and any other of objects."""
    columns = {}
    for name in names:
        values = [
            next((value for sample in samples if (value := sample.clinical.get(name)) is not None), None)
            for samples in study.bags.values()
        ]
        is_text = any(isinstance(value, str) for value in values)
        columns[name] = pd.Series(values, list(study.bags), object if is_text else float)
    return pd.DataFrame(columns, pd.Index(list(study.bags)))


def in_reading_order(levels: Iterable[str]) -> list[str]:
    """Sort levels so that `T2` precedes `T10`, and `under 60` precedes `60 and over`."""
    # Text and numbers alternate, and the text comes first even if it is empty.
    parts = {
        level: [float(part) if place % 2 else part for place, part in enumerate(NUMBER.split(level))]
        for level in levels
    }
    are_ranges = all(len(split) > 1 for split in parts.values()) and not all(s[0] for s in parts.values())
    if are_ranges:
        return sorted(parts, key=lambda level: (parts[level][1], not parts[level][0], level))
    return sorted(parts, key=lambda level: (parts[level], level))


def table_one(study: Study, without: Collection[str] = (), development: Study | None = None) -> pd.DataFrame:
    """Describe the patients with a bag and an outcome: all together, and by outcome.

    The bags in `without` are left out. A `development` cohort gets a column in front.
    """
    cohort = (development or study).cohort
    names = list(dict.fromkeys([*cohort.covariates, *cohort.subgroups]))
    groups, described = _described(study, names, without)
    columns = {"External" if development else "All": described}
    if development:
        columns = {"Development": _described(development, names, ())[1]} | columns
    headed = [*columns.items()]
    if groups is not None:
        headed += [(str(name), described[(groups == name).to_numpy()]) for name in groups.cat.categories]
    rows = [
        row
        for place, name in enumerate(described.columns)
        for row in _rows(name, [patients.iloc[:, place] for _, patients in headed])
    ]
    headings = [f"{heading} (n={patients.index.nunique():,})" for heading, patients in headed]
    return pd.DataFrame(rows, columns=["characteristic", "level", *headings])


def _described(
    study: Study, names: list[str], without: Collection[str]
) -> tuple["pd.Series[Any] | None", pd.DataFrame]:
    """Give each bag's outcome group, and its characteristics under its patient's id."""
    task, bags = study.cohort.task, [bag for bag in study.bags if bag not in without]
    outcomes = {column: [getattr(study.bags[bag][0], column) for bag in bags] for column in task.columns}
    groups, outcome = SCORED[task.kind].describe_outcomes(pd.DataFrame(outcomes, bags), task)
    parts = [clinical_columns(study, names).loc[bags], outcome]
    if "site" not in map(str.casefold, names):
        parts.insert(1, pd.DataFrame({"Site": [study.site_of[bag] for bag in bags]}, bags, dtype=object))
    return groups, pd.concat(parts, axis=1).set_axis([study.patient_of[bag] for bag in bags])


def _rows(name: str, columns: list["pd.Series[Any]"]) -> Iterator[list[str]]:
    known = [column.dropna() for column in columns]
    sizes = [column.index.nunique() for column in columns]
    if not any(map(len, known)):
        return
    if all(values.empty or values.dtype == float for values in known):
        yield [name, "Median (quartiles)", *map(_quartiles, known)]
    else:
        for level, members in _levels(known).items():
            counts = [values.index[values.isin(members)].nunique() for values in known]
            yield [name, level, *map(_share, counts, sizes)]
    missing = [size - values.index.nunique() for size, values in zip(sizes, known, strict=True)]
    if any(missing):
        yield [name, MISSING, *map(_share, missing, sizes)]


def _levels(columns: list["pd.Series[Any]"]) -> dict[str, list[str]]:
    """Name each row, and the levels that it counts."""
    if isinstance(columns[0].dtype, pd.CategoricalDtype):
        return {level: [level] for level in columns[0].cat.categories}
    common = pd.concat([values.astype(str) for values in columns]).value_counts().index.tolist()
    shown = len(common) if len(common) <= MAX_LEVELS else MAX_LEVELS - 1
    rest = {f"{len(common) - shown} others": common[shown:]} if common[shown:] else {}
    return {level: [level] for level in in_reading_order(common[:shown])} | rest


def _quartiles(values: "pd.Series[Any]") -> str:
    if values.empty:
        return ""
    quartiles = values.groupby(level=0).mean().quantile([0.5, 0.25, 0.75])
    return "{} ({} to {})".format(*(f"{q:,.0f}" if abs(q) >= 100 else f"{q:.3g}" for q in quartiles))


def _share(count: int, size: int) -> str:
    return f"{count:,} ({count / size:.0%})" if size else "0"
