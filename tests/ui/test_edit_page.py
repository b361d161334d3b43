"""The Edit page, and the way to it from Lint."""

import json
import zipfile

import pytest
from playwright.sync_api import expect
from tokenizers import Tokenizer

from tests import folders
from tests.browser import PASTE, Inspector, link, wait_until_drawn

TRUNCATION = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    files = folders.chat_model(tokenizer_class="PreTrainedTokenizerFast") | {"README.md": "# Card"}
    files["tokenizer.json"]["truncation"] = TRUNCATION
    return folders.write(tmp_path_factory.mktemp("edit") / "model", files)


def downloaded(inspector):
    archive = zipfile.ZipFile(inspector.download("Download"))
    return {name.removeprefix("model-edited/"): archive.read(name) for name in archive.namelist()}


def test_a_finding_is_fixed_and_the_folder_downloaded(browser, url, model):
    with Inspector(browser, link(url, "lint", t=model), on_inspect=False) as inspector:
        inspector.page.get_by_role("button", name="Fix").click()
        inspector.expect_page("Edit")
        expect(inspector.page.get_by_text("1 lint finding gone")).to_be_visible()
        expect(inspector.page.locator(".tv-verdict.good")).to_be_visible()
        expect(inspector.page.locator(".tv-stage.good")).to_have_text("baked-truncation")
        files = downloaded(inspector)
        assert json.loads(files["tokenizer.json"])["truncation"] is None
        assert files["README.md"] == b"# Card"
        inspector.page.go_back()
        inspector.expect_page("Lint")


def test_the_text_shows_before_and_after_and_a_reload_keeps_the_edit(browser, url, model):
    with Inspector(browser, link(url, "edit", t=model), 1200, 700, on_inspect=False) as inspector:
        page, cells = inspector.page, inspector.page.locator(".st-key-results-text .cell")
        page.get_by_label("Text", exact=True).fill("zq")
        page.get_by_label("Tokens to add").evaluate(PASTE, "zq\r\n\r\n<b>x</b>")
        for _ in range(2):
            expect(page.locator(".tv-verdict", has_text="2 new tokens")).to_be_visible()
            expect(cells.nth(0).locator(".chip .label")).to_have_text(["z", "q"])
            expect(cells.nth(1).locator(".chip .label")).to_have_text(["zq"])
            expect(page.locator(".tv-verdict")).to_contain_text("1 fewer token: 1, not 2")
            for part in (page.locator(".tv-verdict"), inspector.button("Download"), cells.nth(1)):
                expect(part).to_be_in_viewport()
            page.reload()
            wait_until_drawn(page)
        tokenizer = Tokenizer.from_buffer(downloaded(inspector)["tokenizer.json"])
        assert tokenizer.encode("<b>x</b>").tokens == ["<b>x</b>"]
        inspector.button("Open in Inspect").click()
        inspector.expect_page("Inspect")
        expect(inspector.lanes).to_have_text(["model", "model-edited"])
        inspector.wait_for("zq")


def test_a_refusal_shows_its_reason_and_no_earlier_result(browser, url, model):
    with Inspector(browser, link(url, "edit", t=model), on_inspect=False) as inspector:
        box = inspector.page.get_by_label("Padding")
        box.fill("<pad>")
        box.press("Enter")
        expect(inspector.button("Download")).to_be_visible()
        box.fill("é")
        box.press("Enter")
        expect(inspector.page.get_by_text("it cannot hold this edit")).to_be_visible()
        expect(inspector.button("Download")).to_have_count(0)


def test_each_edit_has_one_name_for_its_maker_and_for_a_recipient(browser, url):
    names = ["bpe_demo", "bpe_demo-edited #2", "bpe_demo-edited"]
    with Inspector(browser, link(url, t="demo:bpe")) as inspector:
        for tokens in (["zq"], ["zq", "qz"]):
            inspector.go("Edit")
            inspector.page.get_by_label("Tokens to add").fill("\n".join(tokens))
            expect(inspector.page.get_by_text(f"{len(tokens)} new token").first).to_be_visible()
            inspector.button("Open in Inspect").click()
            inspector.expect_page("Inspect")
        expect(inspector.lanes).to_have_text(names)
        with Inspector(browser, url) as recipient:
            recipient.give_file("Share", inspector.save_workspace())
            expect(recipient.lanes).to_have_text(names)
