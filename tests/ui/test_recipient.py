"""The recipient of a link or a workspace sees what the sender saw, or is told what is missing."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests import real
from tests.browser import Inspector, app, link
from tokviz.runtime.resources import DEMOS

BERT, T5 = "hf:google-bert/bert-base-uncased", "hf:google-t5/t5-small"


def test_one_click_downloads_all_that_a_link_lacks(browser, tmp_path):
    options = {BERT: {"max_len": 2}}
    with app(env=os.environ | {"HF_HUB_CACHE": str(tmp_path)}) as url:
        id = real.load("t5").encode("the cat")[0]
        view = {"pin": [T5, 0, id]}
        address = link(url, t=[BERT, T5], text="the cat", options=options, view=view)
        with Inspector(browser, address) as inspector:
            expect(inspector.sidebar.get_by_role("alert")).to_contain_text([BERT, T5])
            inspector.button("Download them from the Hub").click()
            expect(inspector.lanes).to_have_text(["bert-base-uncased", "t5-small"])
            expect(inspector.cell(0).locator(".truncated")).to_contain_text(["cat"])
            expect(inspector.pinned.locator(".heading")).to_contain_text("t5-small")


@pytest.mark.kept_tab
def test_a_pin_on_dropped_text_is_shared(browser, inspector):
    inspector.paste("a \x01 b")
    inspector.cell(2).locator(".dropped").click()
    expect(inspector.page).to_have_url(re.compile("pin"))
    with Inspector(browser, inspector.page.url) as other:
        expect(other.pinned).to_contain_text("no token")
        expect(other.pinned).to_contain_text("U+0001")


def test_a_pin_stays_with_its_tokenizer_when_another_is_missing(browser, url):
    address = link(url, t=["/no/such/folder", "bytes"], text="ab", view={"pin": [1, 1, 98]})
    with Inspector(browser, address) as inspector:
        expect(inspector.pinned).to_contain_text("LATIN SMALL LETTER B")
        expect(inspector.page.get_by_text("Not shown: /no/such/folder")).to_be_visible()


@pytest.mark.kept_tab
def test_a_reload_keeps_the_pin_on_a_long_text(inspector):
    inspector.paste("a line of text\n" * 3400 + "🦙")
    for key in ("End", "Enter"):
        inspector.view.locator(".scroller").press(key)
    expect(inspector.page).to_have_url(re.compile("pin"))
    inspector.page.reload()
    expect(inspector.pinned).to_contain_text("LLAMA")


def test_a_link_without_its_text_does_not_show_the_tabs_own(inspector, url):
    inspector.paste("earlier")
    inspector.page.goto(link(url, t="bytes", cut="text"))
    expect(inspector.page.get_by_text("no room for its text")).to_be_visible()
    inspector.wait_for("")
    inspector.button("Undo").click()
    inspector.wait_for("earlier")


def test_a_workspace_carries_an_upload_to_another_server(browser, inspector, first_start, tmp_path):
    inspector.upload(shutil.copytree(DEMOS / "char", tmp_path / "mine"))
    expect(inspector.lanes.last).to_have_text("mine")
    inspector.paste("the cat")
    inspector.cell(3).locator(".run").first.click()
    inspector.button("Share").click()
    expect(inspector.page.get_by_text("does not hold your uploads")).to_be_visible()
    file = inspector.download("Save the workspace")
    with Inspector(browser, first_start) as recipient:
        recipient.give_file("Share", file)
        expect(recipient.lanes).to_have_text(inspector.lanes.all_inner_texts())
        expect(recipient.pinned).to_have_text(inspector.pinned.text_content())
