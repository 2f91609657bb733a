"""Read a column of classes or categories: merge their spellings, and map them as the config says."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from bagflow.cohort.cells import commonest_spellings
from bagflow.cohort.columns import Cells
from bagflow.cohort.dates import quoted_cells
from bagflow.cohort.labels import label_key
from bagflow.cohort.rows import Issues
from bagflow.errors import InputError
from bagflow.utils.wording import quoted

_DASHES = ("–", "—", "\N{MINUS SIGN}")


def read_classes(
    cells: Cells,
    classes: Mapping[str, list[str]],
    missing: Collection[str],
    issues: Issues,
    named: Collection[str] = (),
) -> Cells:
    """Return the column with one name for each class, and blanks where it is not known.

    `named` are classes that the config names elsewhere. Like those of `classes`, they may be words such as
    `unknown`, which otherwise mean a missing value.
    """
    meanings = _meanings(classes)
    kept = [*meanings, *named]
    if "+" in cells.values:
        cells, kept = _mapped(cells, dict.fromkeys(_DASHES, "-")), [*kept, "-"]
    cells = cells.known(missing, kept)
    cells.require_intact()
    if broken := [text for text in cells.values if "\n" in text or "\r" in text]:
        raise InputError(
            f"{cells.at(broken)}`{cells.heading}` runs over several lines. Put one value in the cell."
        )
    if classes:
        if unlisted := [text for text in cells.values if label_key(text) not in meanings]:
            raise cells.error(
                unlisted, f", and the classes are {quoted(classes)}. List each under `classes` or `missing`."
            )
        return _mapped(cells, {text: meanings[label_key(text)] for text in cells.values})
    whole = {text: key for text in cells.values if text[0].isdigit() and (key := label_key(text)).isdecimal()}
    cells = _mapped(cells, whole)
    usual = commonest_spellings(filter(None, cells.texts), label_key)
    for spelling in sorted({usual[text] for text in usual if usual[text] != text}):
        others = [text for text in cells.values if text != spelling == usual[text]]
        issues.notes.append(f"{cells.at(others)}{quoted_cells(others)} taken as the class `{spelling}`.")
    return _mapped(cells, usual)


def _mapped(cells: Cells, names: Mapping[str, str]) -> Cells:
    return replace(cells, texts=[names.get(text, text) for text in cells.texts])


def _meanings(classes: Mapping[str, list[str]]) -> dict[str, str]:
    """Map the key of each listed value to its class."""
    if len({label_key(name) for name in classes} - {""}) < len(classes):
        raise InputError(
            f"The classes {quoted(classes)} need names that differ by more than case or spacing."
        )
    meanings: dict[str, str] = {}
    for name, listed in classes.items():
        for value in listed:
            if (other := meanings.setdefault(label_key(value), name)) != name:
                raise InputError(f"`{value}` is listed under both `{other}` and `{name}`. Keep one.")
    if "" in meanings:
        raise InputError(
            f"`{meanings['']}` lists a blank, which means that the class is not known. Remove it."
        )
    # A class's name means that class too, unless it is a number, which the table may use for something else.
    return {label_key(name): name for name in classes if not name.isdecimal()} | meanings
