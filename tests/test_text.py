"""Users' text stays text in file names and spreadsheets."""

import csv

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bagflow.utils.files import atomic_write, safe_name
from bagflow.utils.spreadsheets import read_csv, write_csv

TEXT = st.text("'=+-@ab01.,\"/ é", min_size=1, max_size=6)


@given(st.lists(TEXT, min_size=1, max_size=8))
@example(["=1+1", "'=a", "-1", "+", "@a", "007", "1e5", "NA", "-a"])
def test_csv_holds_no_formula_and_reads_back_unchanged(tmp_path_factory, ids):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    write_csv(pd.DataFrame({"id": ids, "value": -0.1}), path)
    with path.open(newline="") as file:
        for cell, value in list(csv.reader(file))[1:]:
            assert value == "-0.1"
            assert cell[0] not in "=@"
            assert cell[0] not in "+-" or set(cell[1:]) <= set("0123456789.")
    assert read_csv(path, ["id"])["id"].tolist() == ids


@given(st.sets(TEXT | st.text(max_size=300), min_size=1))
@example({"a/b", "a_b", "..", "../x", "-rf"})
def test_names_stay_in_their_folder_and_apart(ids):
    names = {safe_name(text) for text in ids}
    assert len(names) == len(ids)
    assert not [
        name for name in names if "/" in name or name.startswith((".", "-")) or len(name.encode()) > 200
    ]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail():
        with atomic_write(tmp_path / "a") as draft:
            draft.write_text("half")
            raise OSError

    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError):  # noqa: PT011
        fail()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
