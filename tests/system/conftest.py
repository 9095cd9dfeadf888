"""The browser that the system tests drive."""

import shutil

import pytest

OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
TIMEOUT_MS = 90_000


@pytest.fixture
def page():
    """A Chromium page that can load only local files and loopback URLs."""
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        executable = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.route(
            lambda url: not url.startswith(("http://127.0.0.1:", "file:")),
            lambda route: route.abort(),
        )
        page.set_default_timeout(TIMEOUT_MS)
        expect.set_options(timeout=TIMEOUT_MS)
        yield page
        browser.close()
