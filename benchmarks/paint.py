"""Time from input to paint in Chromium: `make benchmark`. docs/benchmarks.md has the method."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.texts import make_text
from tests import real
from tests.browser import PASTE, Inspector, app, chromium, free_port, server
from tokviz.runtime.samples import topic_samples

TOKENIZERS = ["gpt2", "smollm2", "bert", "xlmr"]
RUNS = 7
KEYSTROKES = 100
SETTLE_MS = 1200
PATIENCE_SECONDS = 60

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

# Each promise is timed in the page, from the input event to the task after the painted frame.
WATCH = """(view, bytes) => {
  // Streamlit can mount the view anew when a very large message arrives.
  const current = () => view.isConnected ? view : [...document.querySelectorAll(".st-key-view *")]
    .map((host) => host.shadowRoot?.querySelector(".view")).find(Boolean) ?? view;
  const reached = (test) => new Promise((done) => {
    const check = () => {
      const { dataset } = current();
      if (dataset.painted === before || !test(dataset)) return;
      observer.disconnect();
      clearInterval(timer);
      done(performance.now() - window.began);
    };
    const [observer, timer] = [new MutationObserver(check), setInterval(check, 100)];
    observer.observe(view, { attributeFilter: ["data-painted"] });
  });
  const before = view.dataset.painted;
  const whole = (dataset) => dataset.whole === "true" && dataset.bytes === String(bytes);
  window.times = Promise.all([reached(() => true), reached(whole)]);
  for (const type of ["paste", "keydown"]) {
    addEventListener(type, () => (window.began = performance.now()), { capture: true, once: true });
  }
}"""
PASTE_TIMED = f"(area, text) => {{ window.began = performance.now(); ({PASTE})(area, text); }}"
BASELINE = """(button, columns) => new Promise((done) => {
  const began = performance.now();
  const poll = () => document.querySelectorAll(".tokens").length < columns
    ? requestAnimationFrame(poll)
    : setTimeout(() => done(performance.now() - began));
  button.click();
  poll();
})"""


def timed(inspector, text, act):
    """Return the milliseconds to the first paint, and to the paint of the whole text."""
    inspector.view.evaluate(WATCH, len(text.encode()))
    act()
    return inspector.page.evaluate("window.times")


def paste(inspector, size, runs):
    times = []
    for seed in range(runs):
        text = make_text(size, seed)
        inspector.paste("")
        inspector.page.wait_for_timeout(SETTLE_MS)
        times.append(
            timed(inspector, text, lambda t=text: inspector.editor.evaluate(PASTE_TIMED, t))
        )
    inspector.page.wait_for_timeout(SETTLE_MS)
    return [median(column) for column in zip(*times, strict=True)], text


def keystroke(inspector, text):
    return timed(inspector, text, lambda: inspector.page.keyboard.press("e"))[0]


def typing(inspectors):
    """The pages take turns in short bursts, so that the machine's noise hits them alike."""
    times = [[] for _ in inspectors]
    for _ in range(KEYSTROKES // 10):
        for inspector, page_times in zip(inspectors, times, strict=True):
            text = topic_samples()["welcome"]
            inspector.paste(text)
            inspector.page.wait_for_timeout(SETTLE_MS)
            for _ in range(10):
                text += "e"
                page_times.append(keystroke(inspector, text))
                inspector.page.wait_for_timeout(80)
            inspector.page.wait_for_timeout(SETTLE_MS)
    return [median(page_times) for page_times in times]


def span_per_token(browser, files):
    port, times = free_port(), []
    with tempfile.TemporaryDirectory() as folder:
        text_file, script = Path(folder, "text"), Path(__file__).with_name("span_per_token.py")
        command = [sys.executable, "-m", "streamlit", "run", script, f"--server.port={port}"]
        with server([*command, "--server.headless=true", "--", text_file, *files], port) as url:
            for seed in range(RUNS):
                text_file.write_text(make_text(100_000, seed), encoding="utf-8")
                page = browser.new_page(viewport={"width": 1440, "height": 1000})
                page.goto(url)
                button = page.get_by_role("button", name="Paint")
                button.wait_for()
                page.wait_for_timeout(SETTLE_MS)
                times.append(button.evaluate(BASELINE, len(files)))
                page.close()
    return median(times)


def visualizer(file, size):
    """Time only the writing of its HTML, which grows with the square of the text."""
    command, text = [sys.executable, "-c", VISUALIZER, file], make_text(size, 0).encode()
    try:
        return subprocess.check_output(command, input=text, timeout=PATIENCE_SECONDS).decode()[:-1]
    except subprocess.TimeoutExpired:
        return f"over {PATIENCE_SECONDS} s"


def main():
    files = [real.path(name) for name in TOKENIZERS]
    for size in (10_000, 100_000):
        print(f"{size // 1000} KB, 1: EncodingVisualizer {visualizer(files[0], size)}")
    with chromium() as browser:
        baselines = [span_per_token(browser, files[:count]) for count in (1, 4)]
        with app(files[0]) as one, app(*files) as four:
            inspectors = [Inspector(browser, url) for url in (one, four)]
            single, several = typing(inspectors)
            print(f"keystroke: {single:.0f} ms with one tokenizer, {several:.0f} ms with four")
            print(f"  ratio {several / single:.2f}")
            (first, whole), _ = paste(inspectors[0], 10_000, RUNS)
            print(f"10 KB, 1: first paint {first:.0f} ms, whole text {whole:.0f} ms")
            for count, inspector, baseline in zip((1, 4), inspectors, baselines, strict=True):
                (first, whole), _ = paste(inspector, 100_000, RUNS)
                print(f"100 KB, {count}: a span per token {baseline:.0f} ms")
                print(f"  first paint {first:.0f} ms ({baseline / first:.1f} times as fast)")
                print(f"  whole text {whole:.0f} ms ({baseline / whole:.1f} times as fast)")
                (first, whole), text = paste(inspector, 1_000_000, RUNS)
                print(f"1 MB, {count}: first paint {first:.0f} ms, whole text {whole:.0f} ms")
                print(f"  keystroke {keystroke(inspector, text + 'e'):.0f} ms")
                inspector.page.close()


if __name__ == "__main__":
    main()
