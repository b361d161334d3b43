"""Browser tabs that are wiped and used again, since a used tab has Streamlit's scripts compiled.

A new tab takes about four times the processor time to open the app.
"""

from collections import Counter
from functools import partial
from urllib.parse import urlsplit

# The page runs on until it is left, so it must not store anything more.
WIPE_STORAGE = """() => {
  Storage.prototype.setItem = () => {};
  localStorage.clear();
  sessionStorage.clear();
}"""
# Without a graphics card, the frames of fades and spinners cost a quarter of the browser's time.
# And while an expander opens, which a script animates, a button in it moves from under a click.
NO_ANIMATIONS = """{
  const sheet = new CSSStyleSheet();
  const still = "animation: none !important; transition: none !important";
  sheet.replaceSync(`*, ::before, ::after { ${still} }`);
  document.adoptedStyleSheets = [sheet];
  const { animate } = Element.prototype;
  Element.prototype.animate = function (keyframes) {
    return animate.call(this, keyframes, 0);
  };
}"""
MOST_USES = 8
"""A tab grows with each page that it has shown, and gets slower."""
CLIPBOARD = ["clipboard-read", "clipboard-write"]


def origin(url):
    return urlsplit(url).netloc


class ReusingBrowser:
    """A Playwright browser whose `new_page` may return a tab that an earlier test closed.

    Each tab is a new visitor all the same: it has a context of its own, with no cookie, storage,
    route or history. An init script cannot be taken back, so add one only in a `new_context`.
    """

    def __init__(self, browser):
        self.new_context = browser.new_context
        self._browser = browser
        self._idle = []
        self._uses = Counter()

    def new_page(self, color_scheme="light", **options):
        """Return a blank tab. With any other of Playwright's options, it is a new one."""
        if options:
            return self._browser.new_page(color_scheme=color_scheme, **options)
        page = self._idle.pop() if self._idle else self._open()
        page.emulate_media(color_scheme=color_scheme)
        return page

    def _open(self):
        page, visited = self.new_context(permissions=CLIPBOARD).new_page(), set()
        page.add_init_script(NO_ANIMATIONS)
        page.on("framenavigated", lambda frame: visited.add(origin(frame.url)))
        page.close = partial(self._take_back, page, visited, page.viewport_size)
        return page

    def _take_back(self, page, visited, size):
        self._uses[page] += 1
        can_wipe = visited - {""} == {origin(page.url)}  # A page reaches only its origin's storage.
        if not can_wipe or self._uses[page] == MOST_USES:
            page.context.close()
            return
        page.evaluate(WIPE_STORAGE)
        page.goto("about:blank")
        page.unroute_all()
        page.context.clear_cookies()
        page.mouse.move(0, 0)
        page.set_viewport_size(size)
        devtools = page.context.new_cdp_session(page)
        devtools.send("Page.resetNavigationHistory")
        devtools.detach()
        visited.clear()
        self._idle.append(page)
