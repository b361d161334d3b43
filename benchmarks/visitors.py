"""Watch the server's memory while ten browsers edit at once: `python -m benchmarks.visitors`.

It fails if a visitor sees another's text, or if a page raises an error.
"""

import psutil
from playwright.sync_api import expect

from tests.browser import Inspector, app, chromium

VISITORS = 10
EDITS_PER_VISITOR = 100


def server_megabytes():
    """Return the memory of the server and its workers: the children that are not the browser."""
    children = psutil.Process().children(recursive=True)
    return sum(child.memory_info().rss for child in children if "python" in child.name()) / 1e6


def edit_at_once(visitors, turn):
    """Paste a different text in each browser, and only then wait for each to show it."""
    texts = [f"visitor {number}, edit {turn}" + "." * (turn % 7) for number in range(len(visitors))]
    for visitor, text in zip(visitors, texts, strict=True):
        visitor.paste(text, wait=False)
    for visitor, text in zip(visitors, texts, strict=True):
        expect(visitor.cell(1)).to_have_text(text)


def main():
    with chromium() as browser, app() as url:
        visitors = [Inspector(browser, url) for _ in range(VISITORS)]
        for turn in range(1, EDITS_PER_VISITOR + 1):
            edit_at_once(visitors, turn)
            if turn % 20 == 0:
                print(f"after {turn * VISITORS} edits: {server_megabytes():.0f} MB")
        assert [error for visitor in visitors for error in visitor.errors] == []


if __name__ == "__main__":
    main()
