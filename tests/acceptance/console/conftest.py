import pytest
from playwright.sync_api import sync_playwright

from tests.acceptance.console.driver import Console

CHROMIUM = "/usr/bin/chromium"


# Playwright keeps an event loop running, which must end before other tests start their own.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield launched
        launched.close()


@pytest.fixture
def console_at(browser):
    """Opens a tab for a URL. The test fails if the page does anything that Console notes."""
    opened = []

    def open_tab(url, **options):
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        opened.append(Console(context.new_page(), url))
        return opened[-1]

    yield open_tab
    for console in opened:
        console.page.context.close()
    assert [fault for console in opened for fault in console.faults] == []


@pytest.fixture
def console(console_at, server):
    return console_at(server.url)
