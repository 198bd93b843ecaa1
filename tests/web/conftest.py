import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other modules cannot live with
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Needs a browser: put chromium on the PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=program)
        yield running
        running.close()


@pytest.fixture
def refusals():
    """The HTTP statuses that a test provokes, which the browser always writes to its console."""
    return []


@pytest.fixture
def page(browser, refusals):
    """Fails the test on anything else in the console, on a script's error, and on a request to a second origin."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    opened = context.new_page()
    opened.set_default_timeout(PATIENCE_MS)
    said, origins = [], set()
    opened.on("console", lambda message: said.append(message.text))
    opened.on("pageerror", lambda error: said.append(str(error)))
    opened.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield opened
    context.close()
    assert [text for text in said if not any(f"status of {status} " in text for status in refusals)] == []
    assert len(origins) == 1
