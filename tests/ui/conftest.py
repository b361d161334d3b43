"""The fixtures import Playwright themselves, since `make quick` runs `state` without it."""

from contextlib import ExitStack

import pytest

from tests import real
from tests.ui.tabs import ReusingBrowser


@pytest.fixture(scope="package")
def browser():
    from tests.browser import chromium

    with chromium(frugal=True) as browser:
        yield ReusingBrowser(browser)


@pytest.fixture(scope="package")
def url():
    from tests.browser import app

    with app(real.path("gpt2"), real.path("mistral"), real.path("bert")) as url:
        yield url


@pytest.fixture(scope="package")
def first_start():
    """The address of an app that was given no tokenizer."""
    from tests.browser import app

    with app() as url:
        yield url


@pytest.fixture
def inspector(browser, url):
    """The Inspect page on GPT-2, Mistral v1 and BERT. An error on the page fails the test."""
    from tests.browser import Inspector

    with Inspector(browser, url) as inspector:
        yield inspector


@pytest.fixture
def opened_on(browser, url):
    """Return an `inspector` that starts on another page, which spares painting Inspect first."""
    from tests.browser import Inspector, link

    def open_page(title):
        inspector = Inspector(browser, link(url, title.lower()), on_inspect=False)
        tabs.enter_context(inspector).expect_page(title)
        return inspector

    with ExitStack() as tabs:
        yield open_page
