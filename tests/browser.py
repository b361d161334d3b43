"""Start the app, and drive it in Chromium. The benchmark and the screenshots use this too."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

TOKVIZ = [sys.executable, "-m", "tokviz"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=30_000)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def server(command, port, **options):
    """Run the command, and yield its URL once it answers there."""
    url = f"http://127.0.0.1:{port}"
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
    for _ in range(1200):
        assert process.poll() is None, "the server exited"
        try:
            direct.open(f"{url}/_stcore/health").close()
            return
        except OSError:
            time.sleep(0.05)
    raise TimeoutError(url)


def app(*paths, port=None, **options):
    port = port or free_port()
    return server([*TOKVIZ, *map(str, paths), "--port", str(port), "--no-browser"], port, **options)


@contextmanager
def chromium():
    """Launch the Chromium in `CHROMIUM` or on the PATH, else Playwright's own."""
    names = ["chromium", "chromium-browser", "google-chrome"]
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


class Inspector:
    """The Inspect page, in a browser tab of its own."""

    def __init__(self, browser, url, width=1440, height=1000, **options):
        self.page = browser.new_page(viewport={"width": width, "height": height}, **options)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(url)
        self.editor = self.page.get_by_label("Text to tokenize")
        self.view = self.page.locator(".st-key-view .view")
        self.sidebar = self.page.get_by_test_id("stSidebar")
        self.lanes = self.view.locator(".lane .name")
        self.tooltip = self.view.locator(".tooltip")
        self.pinned = self.view.locator(".pinned")
        self.wait_until_ready()

    def wait_until_ready(self):
        expect(self.page.locator(".editor")).to_have_attribute("data-ready", "true")
        expect(self.view).to_have_attribute("data-whole", "true")

    def paste(self, text, wait=True):
        """Paste over the whole text."""
        self.editor.focus()
        if text:
            self.editor.evaluate(PASTE, text)
        else:
            self.editor.clear()
        if wait:
            self.wait_for(text)

    def wait_for(self, text):
        expect(self.view).to_have_attribute("data-bytes", str(len(text.encode())), timeout=120_000)

    def add(self, name):
        self.page.get_by_label("Path or Hub name").fill(str(name))
        self.page.get_by_role("button", name="Add", exact=True).click()

    def upload(self, folder):
        self.page.get_by_role("button", name="Upload a folder").click()
        body = self.page.get_by_test_id("stPopoverBody")
        body.locator("input").set_input_files(folder)
        body.get_by_role("button", name="Open").click()

    def sample(self, title):
        self.choose("Sample text", title)

    def choose(self, label, title):
        box = self.page.get_by_role("combobox", name=label)
        box.click()
        box.fill(title)
        self.page.get_by_role("option", name=title, exact=True).click()

    def go(self, title):
        self.page.get_by_role("link", name=title).click()

    def press(self, label):
        self.view.get_by_role("button", name=label, exact=True).click()

    def tab(self, title):
        self.page.get_by_role("tab", name=title).click()

    def cell(self, lane, row=0):
        return self.view.locator(".row").nth(row).locator(".cell").nth(lane)


PASTE = """(area, text) => {
  area.select();
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  area.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""
