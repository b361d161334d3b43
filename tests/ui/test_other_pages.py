"""Explanations, and the Vocabulary, Languages, Chat and Train pages."""

import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests import real
from tests.browser import Inspector, link
from tokviz.runtime.samples import parallel_samples

SMOLLM2 = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.kept_tab
def test_a_click_leads_to_the_merges(inspector):
    inspector.paste("She gazed")
    inspector.cell(0).locator(".run").last.click()
    inspector.press("Why this token?")
    dialog = inspector.page.get_by_role("dialog")
    expect(dialog.locator(".tv-node").first).to_contain_text("rank 49,999")
    expect(dialog.locator(".tv-state code")).to_have_text(["Ġgazed"])
    dialog.get_by_role("slider").press("ArrowLeft")
    expect(dialog.locator(".tv-state code")).to_have_text(["Ġg", "azed"])
    inspector.page.keyboard.press("Escape")
    inspector.paste("a")
    expect(dialog).to_have_count(0)


def test_the_dialog_names_the_options_and_closes_with_back(browser, url):
    address = link(url, "lint", t="demo:bpe", options={"demo:bpe": {"bos": True, "max_len": 3}})
    with Inspector(browser, address, on_inspect=False) as inspector:
        page = inspector.page
        inspector.go("Inspect")
        inspector.cell(0).locator(".inserted").click()
        inspector.press("Why this token?")
        expect(page.get_by_role("dialog")).to_contain_text("after it: BOS, at most 3 tokens.")
        page.go_back()
        expect(page.get_by_role("dialog")).to_have_count(0)
        inspector.expect_page("Lint")
        inspector.button("Open in Inspect").first.click()
        expect(page.get_by_text("Options were switched off")).to_be_visible()


@pytest.mark.kept_tab
def test_a_click_opens_a_piece_of_a_vocabulary_of_many_pages(opened_on):
    inspector = opened_on("Vocabulary")
    page = inspector.page
    table = page.get_by_test_id("stDataFrame")
    expect(table.get_by_role("gridcell", include_hidden=True).first).to_have_text("0")
    table.click(position={"x": 100, "y": 50}, delay=50)
    expect(page.locator(".tv-title")).to_have_text("!  (id 0, normal)")
    expect(table.get_by_role("button", name="Download as CSV")).to_have_count(0)


@pytest.mark.kept_tab
def test_colour_by_length(inspector):
    inspector.paste("a international")
    inspector.view.get_by_label("Colouring").select_option("length")
    expect(inspector.cell(0).locator(".run")).to_have_class(
        [re.compile(f"tint-{n}") for n in (5, 9)]
    )
    expect(inspector.view.locator(".scale")).to_contain_text("9 or more")


@pytest.mark.kept_tab
def test_search_open_and_compare(opened_on):
    inspector = opened_on("Vocabulary")
    page = inspector.page
    page.get_by_role("textbox", name="Search").fill("solidgold")
    expect(page.get_by_text("1 of 50,257 pieces")).to_be_visible()
    expect(page.locator(".tv-title")).to_contain_text("ĠSolidGoldMagikarp")
    inspector.tab("Scripts, lengths and overlap")
    expect(page.get_by_test_id("stVegaLiteChart")).to_have_count(2)


@pytest.mark.kept_tab
def test_lint_shows_a_templates_conversation_and_opens_a_findings_text(opened_on):
    inspector = opened_on("Lint", t="demo:instruct")
    finding = inspector.page.locator('[class*="st-key-lint-"]', has_text="template-leaks-repr")
    expect(finding.locator(".tv-trail")).to_contain_text('assistant: {"content": null}')
    finding = inspector.page.locator('[class*="st-key-lint-"]', has_text="special-in-text")
    finding.get_by_role("button", name="Open in Inspect").click()
    expect(inspector.editor).to_have_value("a<pad>b")


@pytest.mark.kept_tab
def test_a_cell_opens_its_costliest_sentences(opened_on):
    inspector = opened_on("Languages")
    page = inspector.page
    chart = page.get_by_test_id("stVegaLiteChart").first
    expect(chart).to_contain_text("hin_Deva")
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert download.value.path().read_text().startswith("tokenizer,group,documents")
    chart.locator(".mark-rect path").nth(5).click(position={"x": 5, "y": 5})
    expect(inspector.editor).to_have_value(re.compile("^[\u0900-\u097f].*(\n.*){4}$"))

    def costs(text):
        return [len(ids) for ids in real.load("gpt2").encode_batch(text.splitlines())]

    highest = sorted(costs(parallel_samples()["hin_Deva"]), reverse=True)[:5]
    assert costs(inspector.editor.input_value()) == highest


@pytest.mark.kept_tab
@pytest.mark.parametrize(("name", "is_lossy"), [("bytes", False), ("demo:char", True)])
def test_languages_opens_with_its_conclusion_and_explains_only_its_marks(opened_on, name, is_lossy):
    inspector = opened_on("Languages", t=[name, "demo:bpe"], controls={"metric": "length_p95"})
    results = inspector.page.locator(".st-key-results")
    expect(results).to_contain_text(re.compile(r"^bpe_demo needs.*Corpus: parallel \(640"))
    expect(results).to_contain_text("Tokens per document")
    assert ("⚠ Over 10%" in results.inner_text()) == is_lossy


@pytest.mark.kept_tab
def test_a_lossy_cell_is_grey_and_not_the_palest(opened_on):
    page = opened_on("Languages", t=real.path("t5")).page
    cells = page.get_by_test_id("stVegaLiteChart").first.locator(".mark-rect path")
    expect(cells.nth(0)).to_have_attribute("fill", "#c9cbd3")  # Arabic
    expect(cells.nth(3)).to_have_attribute("fill", "rgb(253, 246, 227)")  # English


def test_chat(opened_on):
    inspector = opened_on("Chat")
    page = inspector.page
    expect(page.get_by_role("alert").first).to_contain_text("adds another")
    expect(page.get_by_role("note")).to_contain_text("No chat template in gpt2, ")
    inspector.add(SMOLLM2)
    for left in (2, 1):
        page.get_by_role("button", name="✕").last.click()
        expect(page.get_by_label("Message", exact=True)).to_have_count(left)
    page.get_by_label("Message").fill("Hello there")
    expect(page.locator(".cell .tint-0")).to_have_text(["Hello", " there"])


def test_train_download_and_inspect(opened_on):
    inspector = opened_on("Train")
    page = inspector.page
    page.get_by_role("button", name="Train", exact=True).click()
    with page.expect_download(timeout=60_000) as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == "unigram_default.zip"
    facts = page.locator(".st-key-run-1 dd")
    expect(facts).to_have_text(["Sample sentences (16 languages)", "default"])
    assert zipfile.ZipFile(download.value.path()).namelist() == [
        "unigram_default/meta.json",
        "unigram_default/sp.model",
        "unigram_default/tokenizer.0.0.0.json",
        "unigram_default/tokenizer.model",
        "unigram_default/tokenizer_config.json",
    ]
    page.get_by_role("button", name="Open in Inspect").click()
    expect(inspector.lanes.first).to_have_text("unigram_default")
    chips = inspector.sidebar.get_by_test_id("stMultiSelect").locator("span[title]")
    expect(chips.first).to_have_text("unigram_default")
    inspector.go("Languages")
    expect(page.get_by_text("If pieces of unigram_default were learned")).to_be_visible()


def test_a_click_adds_the_file_where_it_gives_other_ids(browser, url):
    real.directory(SMOLLM2.removeprefix("hf:"))
    with Inspector(browser, link(url, t=SMOLLM2, text="x =  1")) as inspector:
        note = inspector.page.get_by_role("note").filter(has_text="tokenizer.json")
        expect(note).to_contain_text("GPT2Tokenizer")
        inspector.button("Add the file").click()
        expect(inspector.lanes).to_have_count(2)
        inspector.page.reload()
        expect(inspector.lanes.last).to_contain_text("tokenizer.json")
        expect(inspector.view).to_contain_text("1 disagreement")
        inspector.paste("x")
        expect(note).to_have_count(0)
