"""How the app scales with the text, and how soon it starts: `python -m benchmarks.sizes`."""

import compileall
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import tokviz
from benchmarks.paint import PASTE_TIMED, SETTLE_MS, timed
from benchmarks.texts import make_text
from tests import real
from tests.browser import Inspector, app, chromium, free_port, server

CLICK = """(node) => new Promise((done) => {
  const began = performance.now();
  node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
})"""


def paste(inspector, text):
    inspector.paste("")
    inspector.page.wait_for_timeout(SETTLE_MS)
    times = timed(inspector, text, lambda: inspector.editor.evaluate(PASTE_TIMED, text))
    inspector.page.wait_for_timeout(SETTLE_MS)
    return times


def click(inspector):
    times = []
    for number in range(7):
        times.append(inspector.cell(0).locator(".run").nth(number).evaluate(CLICK))
        inspector.page.wait_for_timeout(600)
    return median(times)


def sizes(browser):
    with app(real.path("gpt2")) as url:
        inspector = Inspector(browser, url)
        paste(inspector, make_text(1000, 0))
        small = click(inspector)
        paste(inspector, make_text(100_000, 1))  # Starts the workers for long texts.
        text = make_text(1_000_000, 0)
        _, lines = paste(inspector, text)
        large = click(inspector)
        print(f"click: {small:.0f} ms at 1 KB, {large:.0f} ms at 1 MB, ratio {large / small:.2f}")
        _, one = paste(inspector, text.replace("\n", " "))
        print(f"1 MB: {lines:.0f} ms in lines, {one:.0f} ms in one, ratio {one / lines:.2f}")
        _, ten = paste(inspector, make_text(10_000_000, 0))
        print(f"10 MB: {ten:.0f} ms, {ten / lines:.1f} times 1 MB")
        inspector.page.close()


def start(browser, launch, selector):
    began, page = time.perf_counter(), browser.new_page()
    with launch() as url:
        page.goto(url)
        page.locator(selector).first.wait_for()
        seconds = time.perf_counter() - began
        page.close()
    return seconds


def starts(browser):
    compileall.compile_dir(tokviz.__path__[0], quiet=1)  # As installing does.
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "empty.py")
        script.write_text("import streamlit as st\nst.text('ready')\n")

        def empty():
            port = free_port()
            options = [f"--server.port={port}", "--server.headless=true"]
            return server([sys.executable, "-m", "streamlit", "run", script, *options], port)

        theirs = median(start(browser, empty, "text=ready") for _ in range(5))
    ours = median(start(browser, app, ".view .run") for _ in range(5))
    print(f"start: {ours:.1f} s, an empty app {theirs:.1f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    with chromium() as browser:
        starts(browser)
        sizes(browser)
