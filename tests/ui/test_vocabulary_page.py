"""The Vocabulary page."""

import re

from playwright.sync_api import expect
from sentencepiece import SentencePieceProcessor

from tests.browser import Inspector, link, wait_until_drawn
from tokviz.runtime.resources import DEMOS

NATIVE = SentencePieceProcessor(str(DEMOS / "unigram/sp.model"))


def test_a_piece_inside_words_the_order_of_all_pages_and_the_legend(browser, url):
    controls = {"piece": NATIVE.piece_to_id("ing")}
    address = link(url, "vocabulary", t=["demo:unigram", "demo:bpe", "demo:pa"], controls=controls)
    with Inspector(browser, address, width=1200, on_inspect=False) as app:
        page, table = app.page, app.page.get_by_test_id("stDataFrame")
        expect(page.locator(".tv-reason .chosen")).to_have_text("ing")
        expect(page.locator(".tv-reason .chosen")).to_be_in_viewport()

        first = table.get_by_role("gridcell", include_hidden=True).first
        expect(first).to_have_text("0")
        table.click(position={"x": 12, "y": 18}, delay=50)
        expect(first).to_have_text(str(len(NATIVE) - 1))
        expect(page).to_have_url(re.compile("piece_descending"))
        wait_until_drawn(page)

        table.hover(position={"x": 30, "y": 18})
        table.click(position={"x": 40, "y": 18}, delay=50)
        expect(page.get_by_role("menuitem").first).to_contain_text("Format")
        expect(table.get_by_role("button", name="Search")).to_have_count(0)
        page.keyboard.press("Escape")

        app.tab("Scripts, lengths and overlap")
        labels = page.locator(".role-legend-label")
        expect(labels).to_have_count(6)
        is_whole = """(labels) => labels.every((label) =>
          label.getBoundingClientRect().right
            <= label.closest("svg").getBoundingClientRect().right)"""
        assert labels.evaluate_all(is_whole)
