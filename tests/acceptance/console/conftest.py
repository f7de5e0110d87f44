import pytest
from playwright.sync_api import sync_playwright

from tests.acceptance.console.driver import Console

CHROMIUM = "/usr/bin/chromium"


# Playwright keeps an event loop running, which must end before other tests start their own.
@pytest.fixture(scope="package")
def tab():
    """The tests share it, since opening a window and loading the page cost more than most do."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield Console(browser.new_page(permissions=["clipboard-read", "clipboard-write"]))
        browser.close()


@pytest.fixture
def console_at(tab, server, request):
    """Aims the tab at a URL. The test fails if the page does anything that Console notes."""
    yield tab.aim_at
    if tab.url == f"{server.url}/" and not request.session.testsfailed:
        tab.tidy()
    else:
        tab.unload()
    faults, tab.faults = tab.faults, []
    assert faults == []


@pytest.fixture
def console(console_at, server):
    return console_at(server.url)
