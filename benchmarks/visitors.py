"""Ten browsers at once, then 1,000 edits: `python -m benchmarks.visitors`."""

import psutil
from playwright.sync_api import expect

from tests.browser import Inspector, app, chromium

VISITORS, EDITS = 10, 1000


def server_megabytes():
    processes = (p for p in psutil.Process().children(recursive=True) if "python" in p.name())
    return sum(process.memory_info().rss for process in processes) / 1e6


if __name__ == "__main__":
    with chromium() as browser, app() as url:
        visitors = [Inspector(browser, url) for _ in range(VISITORS)]
        for turn in range(1, EDITS // VISITORS + 1):
            texts = [
                f"visitor {number}, edit {turn}" + "." * (turn % 7) for number in range(VISITORS)
            ]
            for visitor, text in zip(visitors, texts, strict=True):
                visitor.paste(text, wait=False)
            for visitor, text in zip(visitors, texts, strict=True):
                expect(visitor.cell(1)).to_have_text(text)
            if turn % 20 == 0:
                print(f"after {turn * VISITORS} edits: {server_megabytes():.0f} MB")
        assert [error for visitor in visitors for error in visitor.errors] == []
