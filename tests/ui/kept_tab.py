"""One loaded page for many tests, since loading Streamlit is a third of a short test's time.

Each test pastes a link into it, which resets all that the link's page shows. The visitor stays, so
a test must not be marked `kept_tab` if it uploads, trains, adds a path or goes back.
"""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.browser import Inspector, wait_until, wait_until_drawn

PASTE_A_LINK = """(address) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", address);
  document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
  const scrolling = "[data-testid=stMain], [data-testid=stSidebarContent]";
  for (const node of document.querySelectorAll(scrolling)) node.scrollTo(0, 0);
  return history.state.tokviz;
}"""


class KeptTab:
    def __init__(self, browser, url):
        self._browser, self._url = browser, url
        self._inspector = None

    @contextmanager
    def showing(self, address):
        inspector = self._inspector or Inspector(self._browser, self._url)
        page, self._inspector = inspector.page, None
        entry = page.evaluate(PASTE_A_LINK, address)
        assert wait_until(lambda: page.evaluate("history.state.tokviz") != entry, 60)
        wait_until_drawn(page)
        if inspector.view.count():
            expect(inspector.view).to_have_attribute("aria-busy", "false")
            assert wait_until(lambda: inspector.painted_text() is not None, 60)
        yield inspector
        wait_until_drawn(page)
        if inspector.errors or page.locator("[role=dialog], [data-testid=stException]").count():
            inspector.__exit__()  # A menu or a dialog would be in the next test's way.
        else:
            page.mouse.move(0, 0)
            self._inspector = inspector

    def close(self):
        if self._inspector:
            self._inspector.__exit__()
