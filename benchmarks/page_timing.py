"""Time what happens in a browser page. The clock runs in the page, so Playwright adds nothing."""

import sys

from tests.browser import PASTE, free_port, server

SETTLE_MS = 1200  # Long enough for the app to finish what follows an edit.

# Sets `window.times` to a promise of two times: to the first paint, and to that of the whole text.
# Without a size, only `window.firstPaint` is set.
# Each runs from the input event to the task after the painted frame.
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
  window.firstPaint = reached(() => true);
  if (bytes) window.times = Promise.all([window.firstPaint, reached(whole)]);
  for (const type of ["paste", "keydown"]) {
    addEventListener(type, () => (window.began = performance.now()), { capture: true, once: true });
  }
}"""
PASTE_TIMED = f"(area, text) => {{ window.began = performance.now(); ({PASTE})(area, text); }}"


def time_paste(inspector, text):
    """Paste into an empty editor of an idle app.

    Return the milliseconds to the first paint, and to the paint of the whole text.
    """
    inspector.paste("")
    inspector.page.wait_for_timeout(SETTLE_MS)
    inspector.view.evaluate(WATCH, len(text.encode()))
    inspector.editor.evaluate(PASTE_TIMED, text)
    times = inspector.page.evaluate("window.times")
    inspector.page.wait_for_timeout(SETTLE_MS)
    return times


def plain_streamlit(script, *arguments):
    """Return a `server` that runs another Streamlit script, for comparison."""
    port = free_port()
    # Without an address, Streamlit would ask an outside host for the machine's public one.
    options = [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    command = [sys.executable, "-m", "streamlit", "run", script, *options, "--", *arguments]
    return server(command, port)
