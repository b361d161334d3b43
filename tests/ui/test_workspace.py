"""Links, workspace files and exports."""

import json
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser import Inspector
from tokviz.runtime.resources import SAMPLE_TEXTS
from tokviz.ui.state.state import OPENING_TEXT

VERSION_1 = Path(__file__).with_name("workspace-v1.tokviz")


def saved(inspector):
    """Download the workspace file, and return its JSON."""
    return json.loads(inspector.save_workspace().read_text())


@pytest.mark.kept_tab
def test_the_link_restores_what_was_on_the_screen(browser, inspector):
    inspector.paste("नमस्ते & #1\r\n")
    inspector.page.get_by_text("Template tokens").click()
    inspector.press("Pieces")
    inspector.cell(1).locator(".chip").last.click()
    expect(inspector.page).to_have_url(re.compile("(?=.*pin)(?=.*specials=0)(?=.*text=)"))
    other = Inspector(browser, inspector.page.url)
    other.wait_for("नमस्ते & #1\r\n")
    expect(other.pinned).to_contain_text("<0x0A>")
    expect(other.view.locator(".frame.pieces")).to_have_count(1)
    expect(other.cell(2).locator(".inserted")).to_have_count(0)
    other.page.close()


def test_a_reload_keeps_what_the_other_pages_show(opened_on):
    inspector = opened_on("Chat")
    page = inspector.page
    page.get_by_label("Message", exact=True).first.fill("Why is grass green?")
    page.get_by_text("Open the assistant's turn").click()
    expect(page).to_have_url(re.compile("(?=.*grass)(?=.*prompt%22%3Afalse)"))
    page.reload()
    expect(page.locator(".cell").first).to_be_visible()
    expect(page.get_by_label("Message", exact=True).first).to_have_value("Why is grass green?")
    expect(page.get_by_label("Open the assistant's turn")).not_to_be_checked()
    inspector.go("Vocabulary")
    page.get_by_role("textbox", name="Search").fill("SolidGoldMagikarp")
    expect(page).to_have_url(re.compile("Magikarp"))
    page.reload()
    expect(page.get_by_text("id 43453")).to_be_visible()
    inspector.tab("Embeddings")
    expect(page).to_have_url(re.compile("Embeddings"))
    page.reload()
    expect(page.get_by_role("tab", name="Embeddings")).to_have_attribute("aria-selected", "true")


@pytest.mark.parametrize(
    ("name", "shown"), [("vocabulary", "Click a piece"), ("regressions", "Download the report")]
)
@pytest.mark.kept_tab
def test_a_choice_that_a_page_does_not_offer_gives_its_first(opened_on, name, shown):
    controls = dict.fromkeys(["diff_tab", "vocabulary_tab", "vocabulary_of", "search_as"], "gone")
    inspector = opened_on(name.title(), controls=controls, compare=["demo:bpe", "demo:regressed"])
    expect(inspector.page.get_by_text(shown).first).to_be_visible()


def test_a_link_neither_runs_nor_downloads(browser, url, tmp_path):
    names = [f"exec:touch {tmp_path / 'ran'}", "hf:google-bert/bert-large-uncased", "bytes"]
    visitor = Inspector(browser, f"{url}/?{urlencode({'t': names}, doseq=True)}")
    expect(visitor.sidebar.get_by_role("alert")).to_contain_text(
        ["cannot start", "not on this machine"]
    )
    expect(visitor.sidebar.get_by_role("button", name="Download it")).to_be_visible()
    expect(visitor.lanes).to_have_text(["bytes"])
    visitor.page.close()
    assert not (tmp_path / "ran").exists()


def test_version_1_opens_whole(inspector):
    inspector.give_file("Share", VERSION_1)
    expect(inspector.pinned).to_contain_text("LLAMA")
    expect(inspector.page.get_by_test_id("stPopoverBody")).to_have_count(0)
    migrated = {"tokviz_workspace": 3, "view": {"pieces": True, "pin": ["bytes", 3, 240]}}
    migrated["messages"] = None
    assert saved(inspector).items() >= (json.loads(VERSION_1.read_text()) | migrated).items()


def test_a_workspace_is_of_the_moment_it_is_saved(browser, inspector):
    page, text = inspector.page, "a long text " * 600
    inspector.paste(text)
    inspector.press("Pieces")
    expect(page).to_have_url(re.compile("(?=.*cut=text)(?=.*pieces)"))
    assert saved(inspector)["view"] == {"pieces": True}
    recipient = Inspector(browser, page.url)
    expect(recipient.page.get_by_text("no room for its text")).to_be_visible()
    recipient.page.close()

    inspector.go("Vocabulary")
    assert saved(inspector)["page"] == "vocabulary"
    page.reload()
    expect(page.get_by_text("Click a piece")).to_be_visible()
    expect(page).to_have_url(re.compile("cut=text"))
    expect(page.get_by_text("no room for its text")).to_have_count(0)
    assert saved(inspector)["text"] == text


def test_back_takes_one_press_for_each_page(inspector):
    page = inspector.page
    inspector.go("Chat")
    for text in ("one", "two"):
        page.get_by_label("Message", exact=True).first.fill(text)
        expect(page).to_have_url(re.compile(f"%22{text}%22"))
    inspector.go("Inspect")
    inspector.paste("typed")
    expect(page).to_have_url(re.compile("text=typed"))
    page.reload()
    inspector.wait_for("typed")
    page.go_back()
    expect(page.get_by_label("Message", exact=True).first).to_have_value("two")
    page.go_back()
    inspector.wait_for(OPENING_TEXT)
    inspector.button("Undo").click()
    inspector.wait_for("typed")


@pytest.mark.kept_tab
@pytest.mark.parametrize(("reference", "shown"), [("deu_Latn", "deu_Latn"), ("gone", "eng_Latn")])
def test_a_link_keeps_the_corpus_and_the_reference(opened_on, reference, shown):
    controls = {"reference": reference, "stats_corpus": str(SAMPLE_TEXTS / "parallel")}
    page = opened_on("Languages", t="bytes", controls=controls).page
    expect(page.get_by_text(re.compile(f"Premium over .*{shown}"))).to_be_visible()
    expect(page).to_have_url(re.compile("stats_corpus"))


def test_exports(inspector):
    inspector.paste("a\x01<b> مرحبا")
    expect(inspector.page).to_have_url(re.compile("text="))  # The page has caught up.
    with inspector.page.expect_download() as picture:
        inspector.press("PNG")
    data = picture.value.path().read_bytes()
    assert (data[1:4], len(data) > 20_000) == (b"PNG", True)
    inspector.cell(0).locator(".run").first.click()
    expect(inspector.page).to_have_url(re.compile("pin"))
    with inspector.page.expect_download() as report:
        inspector.page.get_by_role("button", name="HTML").click()
    inspector.page.set_content(report.value.path().read_text(encoding="utf-8"))
    expect(inspector.page.locator(".cell").first).to_contain_text("<b> مرحبا")
    expect(inspector.page.locator(".pinned")).to_contain_text("LATIN SMALL LETTER A")


@pytest.mark.kept_tab
def test_a_picture_has_the_rows_in_sight(inspector):
    inspector.paste("a line\n" * 300)
    row_height = inspector.view.locator(".row").first.bounding_box()["height"]

    def picture_at(top):
        inspector.view.locator(".scroller").evaluate("(node, top) => node.scrollTo(0, top)", top)
        with inspector.page.expect_download() as picture:
            inspector.press("PNG")
        return picture.value.path().read_bytes()

    first, second = picture_at(2000), picture_at(2000 + 50 * row_height)
    assert first != second  # Only the line numbers tell them apart.
    height = int.from_bytes(first[20:24]) / 2  # From the PNG's header, at twice the resolution.
    assert height == pytest.approx(inspector.view.bounding_box()["height"], abs=100)
