"""Start the app, and drive it in Chromium. The benchmarks and the screenshots use this too."""

import json
import os
import shutil
import subprocess
import tempfile
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

from tests.processes import POLL_SECONDS, TOKVIZ, free_port, wait_until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# A test is over before V8's optimizers and parallel collector have paid for themselves.
FRUGAL = [
    "--disable-gpu",
    "--js-flags=--no-turbofan --no-maglev --single-threaded-gc --min-semi-space-size=64",
]
START_SECONDS = 60
PAINT_SECONDS = 120

PASTE = """(area, text) => {
  area.select();
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  area.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""

# Only the rows in sight are drawn, so the DOM lacks most of a long text. But each drawn token
# refers to the buffer that `token_view.pack` made: a header's size, the header, and then the text.
PAINTED_TEXT = """(view) => {
  if (view.dataset.whole !== "true") return null;
  const mark = view.querySelector(".cell > *")?.mark;
  if (!mark) return view.dataset.bytes === "0" ? "" : null;
  const { buffer } = mark.lane.index;
  const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
  const headerSize = new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(utf8.decode(new Uint8Array(buffer, 4, headerSize)));
  const [, size] = header.columns[0];
  if (header.excerpt || String(size) !== view.dataset.bytes) return null;
  return utf8.decode(new Uint8Array(buffer, 4 + 4 * Math.ceil(headerSize / 4), size));
}"""

IS_DRAWN = """() => document.documentElement.dataset.tokviz === "current"
  && document.querySelector("[data-test-script-state=notRunning]") !== null
  && document.querySelector(".tokviz-working") === null"""

expect.set_options(timeout=30_000)


@contextmanager
def server(command, port, path="", **options):
    """Run the command, and yield its URL once it answers there. Fail if it logs a traceback."""
    url = f"http://127.0.0.1:{port}{path}"
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT, **options)
        try:
            wait_until_healthy(url, process)
            yield url
        finally:
            process.terminate()
            process.wait(30)
            log.seek(0)
            output = log.read()
            assert "Traceback" not in output, output


def wait_until_healthy(url, process):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def answers():
        assert process.poll() is None, "the server exited"
        try:
            direct.open(f"{url}/_stcore/health").close()
        except OSError:
            return False
        return True

    if not wait_until(answers, START_SECONDS):
        raise TimeoutError(url)


def link(url, page="", **params):
    """Return a link of the app. A parameter that is a dictionary is written as JSON."""
    query = {key: json.dumps(v) if isinstance(v, dict) else v for key, v in params.items()}
    return f"{url}/{page}?{urlencode(query, doseq=True)}"


def app(*paths, port=None, **options):
    """Return a `server` that runs tokviz on these tokenizers. The options go to `Popen`."""
    port = port or free_port()
    return server([*TOKVIZ, *map(str, paths), "--port", str(port), "--no-browser"], port, **options)


@contextmanager
def chromium(frugal=False):
    """Launch the Chromium in `CHROMIUM` or on the PATH, else Playwright's own.

    A frugal one takes less processor time, but is no measure of the app's speed.
    """
    names = ["chromium", "chromium-browser", "google-chrome"]
    names = ["chromium-headless-shell", *names] if frugal else names
    installed = (shutil.which(name) for name in names if shutil.which(name))
    path = os.environ.get("CHROMIUM") or next(installed, None)
    with sync_playwright() as playwright:
        flags = QUIET + FRUGAL if frugal else QUIET
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


def wait_until_drawn(page):
    """Wait until the page shows the store's state, with nothing marked as working."""
    # By default it would be asked at every frame, and so keep the browser making frames.
    page.wait_for_function(IS_DRAWN, timeout=PAINT_SECONDS * 1000, polling=POLL_SECONDS * 1000)


class Inspector:
    """The app in a new browser tab. A lane is one tokenizer's column in the token view.

    Given a browser, it is a new visitor. Given a browser's context, it is that visitor's next tab.
    """

    def __init__(self, browser, url, width=1440, height=1000, on_inspect=True, **options):
        self.page = browser.new_page(**options)
        self.page.set_viewport_size({"width": width, "height": height})
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(url)
        self.editor = self.page.get_by_label("Text to tokenize")
        self.view = self.page.locator(".st-key-view .view")
        self.sidebar = self.page.get_by_test_id("stSidebar")
        self.lanes = self.view.locator(".lane .name")
        self.tooltip = self.view.locator(".tooltip")
        self.pinned = self.view.locator(".pinned")
        if on_inspect:
            self.wait_until_ready()
        wait_until_drawn(self.page)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Close the tab. An error on the page fails the test."""
        exceptions = self.page.get_by_test_id("stException").all_inner_texts()
        self.page.close()
        assert (self.errors, exceptions) == ([], [])

    def wait_until_ready(self):
        expect(self.page.locator(".editor")).to_have_attribute("data-ready", "true")
        expect(self.view).to_have_attribute("data-whole", "true")

    def paste(self, text, wait=True):
        """Replace the editor's whole text by pasting, and wait until it is painted."""
        self.editor.focus()
        if text:
            self.editor.evaluate(PASTE, text)
        else:
            self.editor.clear()
        if wait:
            self.wait_for(text)

    def painted_text(self):
        """Return the text whose tokens the view shows, or None until it has painted all of one."""
        return self.view.evaluate(PAINTED_TEXT)

    def wait_for(self, text, seconds=PAINT_SECONDS):
        """Wait until the view shows the tokens of exactly this text."""
        # The size comes first, since it is cheap to poll even for megabytes.
        size = str(len(text.encode()))
        expect(self.view).to_have_attribute("data-bytes", size, timeout=seconds * 1000)
        painted = wait_until(lambda: self.painted_text() == text, seconds)
        assert painted, f"The view shows {self.painted_text()!r:.200}, and not {text!r:.200}."

    def add(self, name):
        """Add a tokenizer by typing its name in the sidebar."""
        self.page.get_by_label("Path or Hub name").fill(str(name))
        self.page.get_by_role("button", name="Add", exact=True).click()

    def upload(self, folder):
        """Add a tokenizer by uploading its folder, or a file."""
        self.button("Upload a folder").click()
        with self.page.expect_file_chooser() as chooser:
            self.button("Choose a folder" if folder.is_dir() else "Choose files or a ZIP").click()
        chooser.value.set_files(folder)

    def drop(self, *paths):
        """Drag files or folders from the desktop onto the page."""
        devtools = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [*map(str, paths)], "dragOperationsMask": 1}
        for type in ("dragEnter", "dragOver", "drop"):
            devtools.send(
                "Input.dispatchDragEvent", {"type": type, "x": 700, "y": 80, "data": data}
            )
        devtools.detach()

    def paste_on_the_page(self, text):
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.page.get_by_role("heading", level=1).click()
        self.page.keyboard.press("Control+v")

    def sample(self, title):
        self.choose("Sample text", title)

    def choose(self, label, title):
        """Pick an option in the select box that has this label."""
        box = self.page.get_by_role("combobox", name=label, exact=True)
        box.click()
        box.fill(title)
        self.page.get_by_role("option", name=title, exact=True).click()

    def go(self, title):
        """Switch to another page of the app."""
        self.page.get_by_role("link", name=title).click()
        self.expect_page(title)

    def expect_page(self, title):
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)
        wait_until_drawn(self.page)

    def button(self, name):
        return self.page.get_by_role("button", name=name)

    def download(self, name):
        """Click a download button, and return the file's path."""
        with self.page.expect_download(timeout=PAINT_SECONDS * 1000) as download:
            self.button(name).click()
        return download.value.path()

    def give_file(self, menu, file):
        """Open a menu, and give its uploader a path, or a name and bytes."""
        self.button(menu).click()
        if isinstance(file, tuple):
            file = {"name": file[0], "mimeType": "application/octet-stream", "buffer": file[1]}
        self.page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(file)

    def save_workspace(self):
        self.button("Share").click()
        path = self.download("Save the workspace")
        self.page.keyboard.press("Escape")
        return path

    def example(self, title):
        self.button("Examples").click()
        self.button(title).click()
        expect(self.page.get_by_test_id("stAlert")).to_contain_text(title)

    def press(self, label):
        """Click a button in the token view."""
        self.view.get_by_role("button", name=label, exact=True).click()

    def tab(self, title):
        self.page.get_by_role("tab", name=title).click()

    def cell(self, lane, row=0):
        """Locate one tokenizer's tokens in one of the drawn rows."""
        return self.view.locator(".row").nth(row).locator(".cell").nth(lane)
