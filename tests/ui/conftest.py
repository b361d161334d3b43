"""The fixtures import Playwright themselves, since `make quick` runs `state` without it."""

from contextlib import ExitStack, closing

import pytest

from tests import real
from tests.ui.tabs import ReusingBrowser

LAUNCHED = ("gpt2", "mistral", "bert")


@pytest.fixture(scope="package")
def browser():
    from tests.browser import chromium

    with chromium(frugal=True) as browser:
        yield ReusingBrowser(browser)


@pytest.fixture(scope="package")
def url():
    from tests.browser import app

    with app(*map(real.path, LAUNCHED)) as url:
        yield url


@pytest.fixture(scope="package")
def first_start():
    """The address of an app that was given no tokenizer."""
    from tests.browser import app

    with app() as url:
        yield url


@pytest.fixture(scope="package")
def kept_tab(browser, url):
    from tests.ui.kept_tab import KeptTab

    with closing(KeptTab(browser, url)) as tab:
        yield tab


@pytest.fixture
def opened_on(request, browser, url):
    """Return a function that opens a page, by its title and its link's parameters.

    It starts on GPT-2, Mistral v1 and BERT, as a new visitor unless the test is marked `kept_tab`.
    Inspect opens on a tab that is quicker to draw than its chart, unless the mark is `with_chart`.
    An error on the page fails the test.
    """
    from tests.browser import Inspector, link

    def open_page(title, **params):
        page = "" if title == "Inspect" else title.lower()
        if not (page or request.node.get_closest_marker("with_chart")):
            params = {"controls": {"inspect_tab": "Decode ids"}} | params
        if request.node.get_closest_marker("kept_tab"):
            launched = {"t": [*map(real.path, LAUNCHED)]}
            tab = request.getfixturevalue("kept_tab").showing(link(url, page, **launched | params))
        else:
            tab = Inspector(browser, link(url, page, **params), on_inspect=not page)
        (inspector := tabs.enter_context(tab)).expect_page(title)
        return inspector

    with ExitStack() as tabs:
        yield open_page


@pytest.fixture
def inspector(opened_on):
    return opened_on("Inspect")
