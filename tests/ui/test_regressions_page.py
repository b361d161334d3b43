import json
import re

import pytest
from playwright.sync_api import expect

import tokviz
from tests.analysis.diff.pairs import save
from tokviz.runtime.resources import DEMOS
from tokviz.ui.state.tokenizer_list import FIRST_DEMOS


@pytest.fixture
def visitor(opened_on):
    return opened_on("Regressions", compare=["demo:bpe", "demo:regressed"])


def test_the_example_and_the_way_to_inspect(opened_on):
    visitor = opened_on("Regressions", t=FIRST_DEMOS)
    page = visitor.page
    expect(page.locator(".tv-verdict")).to_contain_text("4 causes")
    stages = ["1. added tokens", "2. normalizer", "3. pre-tokenizer", "4. model"]
    expect(page.locator(".tv-stage")).to_have_text(stages)
    expect(page.locator(".st-key-witness-4 .cell .chip .label")).to_have_text(["␣the", "␣th", "e"])
    names = page.locator(".st-key-witness-4 .name")
    expect(names).to_have_count(2)
    for name in names.all():
        name.hover(position={"x": 2, "y": 8}, timeout=10_000)  # Fails if anything covers it.
    page.get_by_role("button", name="Open in Inspect").last.click()
    expect(visitor.editor).to_have_value(" the")
    expect(visitor.lanes).to_have_text(["bpe_demo", "bpe_regressed"])


@pytest.mark.kept_tab
def test_the_text_survives_a_visit(visitor):
    visitor.go("Inspect")
    visitor.wait_until_ready()
    visitor.paste("mine")
    visitor.go("Regressions")
    expect(visitor.page.locator(".tv-verdict")).to_be_visible()
    visitor.go("Inspect")
    expect(visitor.editor).to_have_value("mine")


def test_an_uploaded_corpus(visitor):
    page = visitor.page
    page.get_by_role("button", name="Files and fields").click()
    file = {"name": "mine.csv", "mimeType": "text/csv", "buffer": b"text\nin the end\nno"}
    page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(file)
    expect(page.locator(".tv-verdict")).to_contain_text("1 of 2 documents changed")
    expect(page.locator(".tv-table").first.get_by_text("mine.csv:2", exact=True)).to_be_visible()
    page.keyboard.press("Escape")
    assert "corpus 1" not in visitor.download("Download the report").read_text(encoding="utf-8")


@pytest.mark.kept_tab
def test_the_vocabulary_diff_and_pasted_ids(visitor):
    page = visitor.page
    visitor.choose("New", "demo:pa")
    expect(page.locator(".tv-verdict")).to_contain_text("Unrelated")
    visitor.tab("Vocabulary diff")
    page.get_by_label("Filter").fill("428")
    expect(page.get_by_text(re.compile(r"^[12] of [0-9,]+ pieces"))).to_be_visible()
    visitor.tab("Ids from another engine")
    page.get_by_label("Text", exact=True).fill(" the")
    page.get_by_label("The ids that another engine gave").fill("[358, 72]")
    expect(page.get_by_text("bpe_demo: They part at token 1: 428 (Ġthe)")).to_be_visible()


def test_the_report_works_offline_and_keeps_text_as_text(browser, tmp_path):
    markup = "</script><img src=x onerror=alert(1)>"
    tree = json.loads((DEMOS / "yaml" / "tokenizer.json").read_bytes())
    tree["added_tokens"].append(tree["added_tokens"][0] | {"id": 1024, "content": markup})
    result = tokviz.diff("demo:yaml", save(tree, tmp_path / "new"))
    (tmp_path / "diff.html").write_text(result.to_html(), encoding="utf-8")
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "diff.html").as_uri())
    expect(page.locator(".tv-cause")).to_contain_text(markup)
    page.locator(".chip.special").hover()
    expect(page.locator(".tooltip")).to_contain_text(markup)
    assert page.locator("img").count() == 0
    page.close()
