"""Only what bagflow wrote, and nobody has changed since, is ever removed."""

from hypothesis import given
from hypothesis import strategies as st

from bagflow.utils.files import atomic_write
from bagflow.utils.ownership import recording, remove_recorded

NAMES = st.sampled_from(["a.csv", "maps/a.jpg", "maps/b.jpg", "maps/deep/c.jpg"])
STEPS = st.tuples(st.sampled_from(["user", "file", "folder", "remove"]), NAMES)


@given(st.lists(STEPS, max_size=12))
def test_no_order_of_writes_loses_a_users_file(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("out")
    journal, users = folder / ".journal", set()
    for number, (action, name) in enumerate(steps):
        path = folder / name
        if action == "user":
            path.parent.mkdir(parents=True, exist_ok=True)
            users.discard(path.exists() and path.read_text())
            path.write_text(f"the user's {number}")
            users.add(path.read_text())
        elif action == "remove":
            remove_recorded(folder, journal)
        else:
            whole = action == "folder" and path.parent != folder
            remove_recorded(folder, journal)
            with recording(folder, journal), atomic_write(path.parent if whole else path) as draft:
                (draft / path.name if whole else draft).parent.mkdir(exist_ok=True)
                (draft / path.name if whole else draft).write_text("ours")
            assert path.read_text() == "ours"
    remove_recorded(folder, journal)
    assert {path.read_text() for path in folder.rglob("*.[cj]??")} == users
