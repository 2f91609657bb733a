"""A headless Chromium for the tests of pages. conftest.py loads these fixtures, which skip without one."""

import shutil

import pytest

QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
LAPTOP, TABLET = {"width": 1366, "height": 768}, {"width": 768, "height": 1024}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    # One for each module: while Playwright runs, so does an event loop, and Snakemake cannot start its own.
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def tab(browser):
    """A page of a laptop's size. The test fails if a script in it throws."""
    errors = []
    with browser.new_context(viewport=LAPTOP) as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        yield page
    assert errors == []
