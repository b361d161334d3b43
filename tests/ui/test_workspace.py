"""Links, workspace files, exports, the examples and the presentation mode."""

import json
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, urlencode

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from playwright.sync_api import expect

from tests.browser import Inspector
from tokviz.ui import workspace
from tokviz.ui.gallery import EXAMPLES
from tokviz.ui.workspace import Options, Workspace

VERSION_1 = Path(__file__).with_name("workspace-v1.tokviz")


@given(text=st.text(min_size=1), name=st.text(min_size=1), flag=st.booleans())
def test_a_link_and_a_file_give_the_workspace_back(text, name, flag):
    options = {name: Options(bos=True, max_len=3, assume={"pattern": text})}
    own = Workspace(
        "", [name], options, text, flag, not flag, {"pin": [0, 1, 2]}, [name, "bytes"], flag
    )
    own = replace(own, controls={"search": name}, messages=[{"role": "tool", "content": name}])
    assume(own.fits)
    assert workspace.from_params(parse_qs(urlencode(own.to_params(), doseq=True))) == own
    assert workspace.from_file(b"\xef\xbb\xbf" + own.to_file().encode(), "w") == own


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tokviz_workspace": None}, "not a workspace"),
        ({"tokviz_workspace": 2}, "Upgrade tokviz"),
        ({"text": 5}, '"text" is damaged'),
        ({"messages": [{"role": "user"}]}, '"messages" are damaged'),
        ({"tokenizers": [[]]}, "name or option"),
        ({"options": {"bytes": {"max_len": "x"}}}, '"max_len" is damaged'),
    ],
)
def test_a_damaged_workspace(change, message):
    with pytest.raises(ValueError, match=message):
        workspace.from_file(json.dumps(json.loads(VERSION_1.read_text()) | change).encode(), "w")


def test_the_address_restores_what_was_on_the_screen(browser, inspector):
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


def test_a_link_sets_only_the_controls_that_are_kept():
    controls = {"search": "a", "prompt": "no", "shelf": "x"}
    assert workspace.from_params({"controls": [json.dumps(controls)]}).controls == {"search": "a"}


def test_a_link_leaves_out_what_has_no_room():
    own = Workspace(text="a" * 5990, controls={"search": "b"})
    assert ([*own.to_params()], own.fits) == (["controls"], False)


def test_a_reload_keeps_what_the_other_pages_show(inspector):
    page = inspector.page
    inspector.go("Chat")
    page.get_by_label("Message", exact=True).first.fill("Why is grass green?")
    page.get_by_text("Open the assistant's turn").click()
    expect(page).to_have_url(re.compile("grass.*prompt%22%3Afalse"))
    page.reload()
    expect(page.locator(".cell").first).to_be_visible()
    expect(page.get_by_label("Message", exact=True).first).to_have_value("Why is grass green?")
    expect(page.get_by_label("Open the assistant's turn")).not_to_be_checked()
    inspector.go("Vocabulary")
    page.get_by_label("Search", exact=True).fill("SolidGoldMagikarp")
    expect(page).to_have_url(re.compile("Magikarp"))
    page.reload()
    expect(page.get_by_text("id 43453")).to_be_visible()
    inspector.tab("Lint")
    expect(page).to_have_url(re.compile("Lint"))
    page.reload()
    expect(page.get_by_role("tab", name="Lint")).to_have_attribute("aria-selected", "true")


@pytest.mark.parametrize(
    ("name", "shown"), [("vocabulary", "Click a piece"), ("regressions", "Download the report")]
)
def test_a_choice_that_a_page_does_not_offer_gives_its_first(browser, url, name, shown):
    controls = dict.fromkeys(["diff_tab", "vocabulary_tab", "vocabulary_of", "search_as"], "gone")
    page = browser.new_page()
    link = {"controls": json.dumps(controls), "compare": ["demo:bpe", "demo:regressed"]}
    page.goto(f"{url}/{name}?{urlencode(link, doseq=True)}")
    expect(page.get_by_text(shown).first).to_be_visible()
    page.close()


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


def test_version_1_opens_and_is_saved_as_it_was(inspector):
    page = inspector.page
    inspector.sidebar.get_by_role("button", name="Share").click()
    page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(VERSION_1)
    expect(inspector.pinned).to_contain_text("LLAMA")
    inspector.sidebar.get_by_role("button", name="Share").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the workspace").click()
    assert json.loads(download.value.path().read_text()) == json.loads(VERSION_1.read_text())


def test_exports(inspector):
    inspector.paste("a\x01<b> مرحبا")
    expect(inspector.page).to_have_url(re.compile("text="))  # The page has caught up.
    with inspector.page.expect_download() as picture:
        inspector.press("PNG")
    data = picture.value.path().read_bytes()
    assert (data[1:4], len(data) > 20_000) == (b"PNG", True)
    with inspector.page.expect_download() as report:
        inspector.page.get_by_role("button", name="HTML").click()
    inspector.page.set_content(report.value.path().read_text(encoding="utf-8"))
    expect(inspector.page.locator(".cell").first).to_contain_text("<b> مرحبا")


def test_each_example_opens_with_its_lesson(inspector):
    for title in EXAMPLES:
        inspector.go("Inspect")
        inspector.page.get_by_role("button", name="Examples").click()
        inspector.page.get_by_role("button", name=title).click()
        expect(inspector.page.get_by_test_id("stAlert")).to_contain_text(title)


def test_the_presentation_mode(inspector):
    inspector.sidebar.get_by_role("button", name="Share").click()
    inspector.page.get_by_role("button", name="Present").click()
    expect(inspector.cell(0)).to_have_css("font-size", "30px")
    expect(inspector.sidebar).to_be_hidden()
    inspector.page.get_by_role("button", name="Exit").click()
    expect(inspector.editor).to_be_visible()
