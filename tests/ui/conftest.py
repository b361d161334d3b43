import pytest

from tests import real
from tests.browser import Inspector, app, chromium


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def url():
    with app(real.path("gpt2"), real.path("mistral"), real.path("bert")) as url:
        yield url


@pytest.fixture
def inspector(browser, url):
    """The Inspect page on GPT-2, Mistral v1 and BERT. An error on the page fails the test."""
    with Inspector(browser, url, permissions=["clipboard-read", "clipboard-write"]) as inspector:
        yield inspector
