import json

import pytest
from playwright.sync_api import expect

from tests import real
from tests.browser import Inspector, wait_until_drawn
from tests.scale import scaled
from tokviz.runtime.samples import topic_samples

RECORD_EDITOR_TOPS = """window.tops = new Set();
(function record() {
  const box = document.querySelector(".st-key-editor")?.getBoundingClientRect();
  if (box?.height > 50) tops.add(box.top);
  requestAnimationFrame(record);
})();"""


def expect_text(inspector, text):
    """Wait until the server's copy is this text, judging by the ids that it offers to copy."""
    inspector.tab("Copy ids")
    ids = inspector.page.get_by_test_id("stCode")
    expect(ids).to_have_text(json.dumps(real.load("gpt2").encode(text)))


@pytest.mark.kept_tab
def test_waiting_for_a_text_accepts_no_other_of_its_size(inspector):
    for text in ("\ufeffé\r\n", "a line\n" * 2000 + "a"):
        inspector.paste(text)
        with pytest.raises(AssertionError, match="The view shows"):
            inspector.wait_for(text[:-1] + "b", seconds=1)


@pytest.mark.kept_tab
def test_fast_typing_loses_nothing(inspector):
    text = "The quick brown fox 🦊 jumps.\n" * scaled(3, 12)
    inspector.paste("")
    inspector.editor.press_sequentially(text, delay=3)
    expect(inspector.editor).to_have_value(text)
    expect_text(inspector, text)


@pytest.mark.kept_tab
def test_pasted_cr_lf_survives_edits_and_undo(inspector):
    inspector.page.evaluate("navigator.clipboard.writeText('a\\r\\nb\\r\\nc')")
    for key in ("Control+a", "Control+v", "ArrowLeft", "Enter", "x"):
        inspector.editor.press(key)
    expect_text(inspector, "a\r\nb\r\n\nxc")
    for key in ("Control+Home", "ArrowRight", "Delete"):
        inspector.editor.press(key)
    expect_text(inspector, "ab\r\n\nxc")
    inspector.editor.press("Control+z")
    expect(inspector.editor).to_have_value("a\nb\n\nxc")
    expect_text(inspector, "a\r\nb\r\n\nxc")


def test_a_sample_can_be_undone_and_a_reload_keeps_the_text(inspector):
    inspector.editor.fill("mine")
    inspector.sample("White space")
    expect_text(inspector, topic_samples()["whitespace"])
    inspector.page.get_by_role("button", name="Undo").click()
    expect_text(inspector, "mine")
    inspector.page.reload()
    expect_text(inspector, "mine")


def test_a_reload_keeps_a_text_that_is_too_long_for_the_browser(browser, url, inspector):
    text = "A long line.\r\n" * 20_000
    inspector.paste(text)
    for _ in range(2):
        inspector.page.reload()
        inspector.wait_for(text)
    expect(inspector.page.locator(".editor .size")).to_have_text("280,000 bytes · CR LF kept")
    other = Inspector(browser, url)
    other.wait_for(topic_samples()["welcome"])
    other.page.close()


def test_an_uploaded_file_keeps_its_line_ends_and_a_bad_one_changes_nothing(inspector):
    inspector.page.get_by_role("button", name="Open a file").click()
    for data in (b"\xef\xbb\xbfa\r\nb", b"caf\xe9"):
        file = {"name": "*x*.txt", "mimeType": "text/plain", "buffer": data}
        inspector.page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(
            file
        )
        inspector.wait_for("a\r\nb")
    expect(inspector.page.get_by_text("*x*.txt: not UTF-8")).to_be_visible()
    inspector.page.keyboard.press("Escape")
    expect_text(inspector, "a\r\nb")


@pytest.mark.kept_tab
def test_a_long_text_is_edited_in_parts(inspector):
    text = "word and\r\n" * 2000
    inspector.paste(text)
    inspector.page.get_by_label("Next part").click()
    inspector.editor.press("X")
    expect_text(inspector, f"{text[:3000]}X{text[3000:]}")
    for key in ("Control+a", "y"):
        inspector.editor.press(key)
    expect_text(inspector, "y")


def test_the_editor_stays_in_place_while_the_rest_of_the_page_arrives(browser, url):
    with browser.new_context() as context:
        context.add_init_script(RECORD_EDITOR_TOPS)
        with Inspector(context, url) as inspector:
            page = inspector.page
            expect(page.get_by_role("tab", name="Token table")).to_be_visible()
            wait_until_drawn(page)
            top = page.locator(".st-key-editor").bounding_box()["y"]
            assert page.evaluate("[...tops]") == [top]
