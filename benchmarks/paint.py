"""Time from input to paint in Chromium: `make benchmark`. docs/benchmarks.md has the method."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.page_timing import SETTLE_MS, WATCH, plain_streamlit, time_paste
from benchmarks.texts import make_text
from tests import real
from tests.browser import Inspector, app, chromium
from tokviz.runtime.samples import topic_samples

TOKENIZERS = ["gpt2", "smollm2", "bert", "xlmr"]
RUNS = 5
FIRST_PASTE_AFTER_MS = 2000
"""With the time that `time_paste` waits, about as long as it takes to fetch a text."""
BURSTS = 5
KEYSTROKES_PER_BURST = 10
VISUALIZER_TIMEOUT_SECONDS = 60

VISUALIZER = """
import sys, time
from tokenizers import Tokenizer
from tokenizers.tools import EncodingVisualizer
visualize = EncodingVisualizer(Tokenizer.from_file(sys.argv[1]), default_to_notebook=False)
text = sys.stdin.buffer.read().decode()
began = time.perf_counter()
visualize(text)
print(f"{(time.perf_counter() - began) * 1000:.0f} ms")
"""

# Clicks the button of span_per_token.py, and gives the time until every column is painted.
CLICK_AND_PAINT = """(button, columns) => new Promise((done) => {
  const began = performance.now();
  const poll = () => document.querySelectorAll(".tokens").length < columns
    ? requestAnimationFrame(poll)
    : setTimeout(() => done(performance.now() - began));
  button.click();
  poll();
})"""


def median_paste_ms(inspector, size, runs=RUNS):
    """Return the median times to the first paint and to the whole text, over several texts."""
    times = [time_paste(inspector, make_text(size, seed)) for seed in range(runs)]
    first, whole = zip(*times, strict=True)
    return median(first), median(whole)


def burst_ms(inspector):
    """Type several letters, and return the time to the first paint after each."""
    times, page = [], inspector.page
    for _ in range(KEYSTROKES_PER_BURST):
        inspector.view.evaluate(WATCH, 0)
        page.keyboard.press("e")
        times.append(page.evaluate("window.firstPaint"))
        page.wait_for_timeout(80)
    inspector.wait_until_ready()
    page.wait_for_timeout(SETTLE_MS)
    return times


def median_keystroke_ms(inspectors):
    """Return the median time of a keystroke in each page.

    The pages take turns in short bursts, so that the machine's noise hits them alike.
    """
    times = [[] for _ in inspectors]
    text = topic_samples()["welcome"]
    for _ in range(BURSTS):
        for inspector, page_times in zip(inspectors, times, strict=True):
            inspector.paste(text)
            inspector.page.wait_for_timeout(SETTLE_MS)
            page_times += burst_ms(inspector)
    return [median(page_times) for page_times in times]


def span_per_token_ms(browser, files):
    """Return the median time that span_per_token.py takes to paint 100 KB."""
    script = Path(__file__).with_name("span_per_token.py")
    times = []
    with tempfile.TemporaryDirectory() as folder:
        text_file = Path(folder, "text")
        with plain_streamlit(script, text_file, *files) as url:
            for seed in range(RUNS):
                text_file.write_text(make_text(100_000, seed), encoding="utf-8")
                page = browser.new_page(viewport={"width": 1440, "height": 1000})
                page.goto(url)
                button = page.get_by_role("button", name="Paint")
                button.wait_for()
                page.wait_for_timeout(SETTLE_MS)
                times.append(button.evaluate(CLICK_AND_PAINT, len(files)))
                page.close()
    return median(times)


def time_visualizer(file, size):
    """Say how long `EncodingVisualizer` takes just to write its HTML.

    That grows with the square of the text, so it runs in a process that can be stopped.
    """
    command = [sys.executable, "-c", VISUALIZER, file]
    text = make_text(size, 0).encode()
    try:
        output = subprocess.check_output(command, input=text, timeout=VISUALIZER_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return f"over {VISUALIZER_TIMEOUT_SECONDS} s"
    return output.decode().strip()


def time_long_texts(inspector, tokenizer_count, baseline_ms, short_keystroke_ms):
    """Time pastes of 100 KB against the baseline, then pastes of 1 MB and keystrokes in one."""
    first, whole = median_paste_ms(inspector, 100_000)
    print(f"100 KB, {tokenizer_count}: a span per token {baseline_ms:.0f} ms")
    print(f"  first paint {first:.0f} ms ({baseline_ms / first:.1f} times as fast)")
    print(f"  whole text {whole:.0f} ms ({baseline_ms / whole:.1f} times as fast)")

    first, whole = median_paste_ms(inspector, 1_000_000, runs=3)
    print(f"1 MB, {tokenizer_count}: first paint {first:.0f} ms, whole text {whole:.0f} ms")
    times = []
    for _ in range(3):
        times += burst_ms(inspector)
    ratio = median(times) / short_keystroke_ms
    print(f"  keystroke {median(times):.0f} ms ({ratio:.1f} times one in a short text)")


def time_first_paste(browser, files):
    """Time the first paste of 100 KB after a start against the second."""
    ratios = []
    for seed in range(3):
        with app(*files) as url, Inspector(browser, url) as inspector:
            inspector.page.wait_for_timeout(FIRST_PASTE_AFTER_MS)
            first, second = (time_paste(inspector, make_text(100_000, seed + n))[1] for n in (0, 9))
        print(f"after a start: the first paste {first:.0f} ms, the second {second:.0f} ms")
        ratios.append(first / second)
    print(f"  ratio {median(ratios):.1f}")


def main():
    files = [real.path(name) for name in TOKENIZERS]
    for size in (10_000, 100_000):
        print(f"{size // 1000} KB, 1: EncodingVisualizer {time_visualizer(files[0], size)}")
    with chromium() as browser:
        baselines = {count: span_per_token_ms(browser, files[:count]) for count in (1, 4)}
        with app(files[0]) as url_of_one, app(*files) as url_of_four:
            inspectors = {1: Inspector(browser, url_of_one), 4: Inspector(browser, url_of_four)}
            one, four = median_keystroke_ms(inspectors.values())
            print(f"keystroke: {one:.0f} ms with one tokenizer, {four:.0f} ms with four")
            print(f"  ratio {four / one:.2f}")
            first, whole = median_paste_ms(inspectors[1], 10_000)
            print(f"10 KB, 1: first paint {first:.0f} ms, whole text {whole:.0f} ms")
            for count, inspector in inspectors.items():
                time_long_texts(inspector, count, baselines[count], {1: one, 4: four}[count])
                inspector.page.close()
        time_first_paste(browser, files)


if __name__ == "__main__":
    main()
