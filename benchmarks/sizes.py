"""Time the app's start, and how it scales with the text: `python -m benchmarks.sizes`."""

import compileall
import tempfile
import time
from pathlib import Path
from statistics import median

import tokviz
from benchmarks.page_timing import plain_streamlit, time_paste
from benchmarks.texts import make_text
from tests import real
from tests.browser import Inspector, app, chromium

CLICKS = 7
STARTS = 5

# Clicks a token, and gives the time to the task after the next painted frame.
CLICK = """(node) => new Promise((done) => {
  const began = performance.now();
  node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
})"""


def median_click_ms(inspector):
    times = []
    for number in range(CLICKS):
        token = inspector.cell(0).locator(".run").nth(number)
        times.append(token.evaluate(CLICK))
        inspector.page.wait_for_timeout(600)
    return median(times)


def time_sizes(browser):
    """Time a click in 1 KB and in 1 MB, and pastes of 1 MB, of 1 MB on one line, and of 10 MB."""
    with app(real.path("gpt2")) as url:
        inspector = Inspector(browser, url)
        time_paste(inspector, make_text(1000, 0))
        small = median_click_ms(inspector)

        time_paste(inspector, make_text(100_000, 1))  # Starts the workers for long texts.
        megabyte = make_text(1_000_000, 0)
        _, lines = time_paste(inspector, megabyte)
        large = median_click_ms(inspector)
        print(f"click: {small:.0f} ms at 1 KB, {large:.0f} ms at 1 MB, ratio {large / small:.2f}")

        _, line = time_paste(inspector, megabyte.replace("\n", " "))
        print(f"1 MB: {lines:.0f} ms in lines, {line:.0f} ms in one, ratio {line / lines:.2f}")

        _, tenfold = time_paste(inspector, make_text(10_000_000, 0))
        print(f"10 MB: {tenfold:.0f} ms, {tenfold / lines:.1f} times 1 MB")
        inspector.page.close()


def median_start_seconds(browser, launch, selector):
    """Return the median time from launching a server until its page shows the selector."""
    times = []
    for _ in range(STARTS):
        began = time.perf_counter()
        page = browser.new_page()
        with launch() as url:
            page.goto(url)
            page.locator(selector).first.wait_for()
            times.append(time.perf_counter() - began)
            page.close()
    return median(times)


def time_start(browser):
    """Time the start of tokviz, up to its first tokens, against that of an empty Streamlit app."""
    compileall.compile_dir(tokviz.__path__[0], quiet=1)  # As installing does.
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "empty.py")
        script.write_text("import streamlit as st\nst.text('ready')\n")
        empty = median_start_seconds(browser, lambda: plain_streamlit(script), "text=ready")
    ours = median_start_seconds(browser, app, ".view .run")
    print(f"start: {ours:.1f} s, an empty app {empty:.1f} s, ratio {ours / empty:.2f}")


def main():
    with chromium() as browser:
        time_start(browser)
        time_sizes(browser)


if __name__ == "__main__":
    main()
