import asyncio
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import require_program

FLAGS = ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def browser():
    """Debian's Chromium. Use it in a test that also has `page`."""
    path = require_program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=FLAGS)
        # Playwright leaves its loop marked as running, which would break asyncio.run in every later test.
        chromium.loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield chromium
        asyncio._set_running_loop(chromium.loop)
        chromium.close()


@pytest.fixture
def page(browser):
    """A page in a fresh profile. The test fails if `page.problems` is not empty at its end.

    That lists console errors, uncaught exceptions and requests to any host but 127.0.0.1, which are also stopped.
    A test that expects one, such as Chromium's report of a 401, takes it off the list.
    """
    asyncio._set_running_loop(browser.loop)
    context = browser.new_context()
    page = context.new_page()
    page.problems = []

    def is_elsewhere(url):
        return urlsplit(url).hostname not in (None, "127.0.0.1")

    def stop(route):
        page.problems.append(f"request to {route.request.url}")
        route.abort()

    context.route(is_elsewhere, stop)
    context.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
    context.on("weberror", lambda error: page.problems.append(str(error.error)))
    yield page
    context.close()
    asyncio._set_running_loop(None)
    assert page.problems == []
