"""Cohorts, posteriors and the browser that several folders share."""

import shutil
from urllib.parse import urlsplit

import pytest
from hypothesis import settings
from joint import examples, references
from playwright.sync_api import sync_playwright

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small_cohort():
    return examples.small_cohort()


@pytest.fixture(scope="session")
def small_fit(small_cohort):
    return examples.model().fit(small_cohort)


@pytest.fixture(scope="session")
def small_posteriors(small_cohort):
    return {term: examples.model(association=term).sample(small_cohort, seed=1) for term in ("value", "area")}


@pytest.fixture(scope="session")
def pbc_posterior():
    return references.pbc_posterior("value+slope")


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Playwright holds the thread's event loop, so it lasts no longer than one module."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """`open_page(url, width)` opens a page as a new user. A script's error or a request to another host fails."""
    users, faults = [], []

    def open_page(url, width=1280):
        def refuse(route):
            faults.append(f"request to {route.request.url}")
            route.abort()

        user = browser.new_context(viewport={"width": width, "height": 900})
        user.set_default_timeout(300_000)  # a server's first answer may compile the kernels on a busy machine
        users.append(user)
        user.route(lambda address: urlsplit(address).netloc not in ("", urlsplit(url).netloc), refuse)
        page = user.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(url)
        return page

    yield open_page
    for user in users:
        user.close()
    assert not faults
