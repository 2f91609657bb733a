import pytest

from tests.viewer.folders import finished, served


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """Eight patients of two slides each, and one that is excluded. Read only."""
    return finished(tmp_path_factory.mktemp("viewer") / "secret study", patients=8, each=2)


@pytest.fixture(scope="module")
def server(cohort):
    with served(cohort) as running:
        running.site.case_list(0, 0)  # numbers the scans, as a page does first
        yield running
