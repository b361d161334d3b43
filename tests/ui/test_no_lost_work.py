"""Nothing typed, uploaded or trained is lost, and Back returns to where the user was."""

import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.browser import (
    PAINT_SECONDS,
    PASTE,
    Inspector,
    app,
    free_port,
    link,
    wait_until,
    wait_until_drawn,
)
from tests.scale import scaled

SIX = ["demo:unigram", "demo:bpe", "demo:pa", "demo:char", "demo:chat", "bytes"]


def test_undo_outlasts_other_pages_and_a_reload(inspector):
    page = inspector.page
    inspector.paste("mine")
    inspector.editor.press_sequentially(", all mine")
    inspector.go("Languages")
    page.get_by_test_id("stVegaLiteChart").first.locator(".mark-rect path").nth(5).click(
        position={"x": 5, "y": 5}
    )
    inspector.expect_page("Inspect")
    expect(inspector.editor).not_to_have_value("mine, all mine")
    inspector.go("Chat")
    inspector.go("Inspect")
    inspector.button("Undo").click()
    inspector.wait_for("mine, all mine")
    inspector.sample("White space")
    expect(inspector.editor).not_to_have_value("mine, all mine")
    page.reload()
    inspector.button("Undo").click()
    inspector.wait_for("mine, all mine")


def test_a_chat_message_outlasts_a_quick_click_and_its_removal(opened_on):
    inspector = opened_on("Chat")
    page = inspector.page
    messages = page.get_by_label("Message", exact=True)
    messages.first.fill("Why is")
    page.keyboard.type(" grass green?")
    page.get_by_role("link", name="Train").click(delay=60)
    inspector.expect_page("Train")
    inspector.go("Chat")
    expect(messages.first).to_have_value("Why is grass green?")
    inspector.button("✕").first.click()
    expect(messages).to_have_count(2)
    inspector.button("Undo").click()
    expect(messages.first).to_have_value("Why is grass green?")


@pytest.mark.kept_tab
def test_a_click_on_a_link_outlasts_a_change_during_the_press(inspector):
    page, train = inspector.page, inspector.page.get_by_role("link", name="Train")
    train.hover()
    page.mouse.down()
    expect(train).to_have_attribute("href", re.compile(r"train\?t="))
    inspector.editor.evaluate(PASTE, "mine")
    inspector.wait_for("mine")
    wait_until_drawn(page)
    page.mouse.up()
    inspector.expect_page("Train")


def test_a_trained_tokenizer_outlasts_leaving_a_failed_run_and_a_reload(opened_on):
    inspector = opened_on("Train")
    page, train = inspector.page, inspector.page.get_by_role("button", name="Train", exact=True)
    train.click()
    expect(page.get_by_text("Run 1")).to_be_visible()
    inspector.go("Inspect")
    inspector.go("Train")
    expect(page.get_by_text("It is in the sidebar's list")).to_be_visible()
    page.get_by_label("Vocabulary size").fill("3")
    train.click()
    expect(page.locator(".st-key-run-2").get_by_role("alert")).to_be_visible()
    page.reload()
    archive = zipfile.ZipFile(inspector.download("Download"))
    assert "unigram_default/sp.model" in archive.namelist()


def test_an_uploaded_corpus_outlasts_a_reload_and_is_missed_by_others(browser, opened_on):
    inspector = opened_on("Languages")
    page = inspector.page
    inspector.give_file("Files and fields", ("mine.txt", b"one\ntwo\n"))
    expect(page.get_by_test_id("stVegaLiteChart").first).to_contain_text("mine")
    expect(page).to_have_url(re.compile("upload"))
    page.reload()
    expect(page.get_by_test_id("stVegaLiteChart").first).to_contain_text("mine")
    for name in ("CSV", "JSON", "Report"):
        assert "tokviz-" not in re.sub("--tokviz-", "", inspector.download(name).read_text("utf-8"))
    with Inspector(browser, page.url, on_inspect=False) as other:
        expect(other.page.get_by_role("alert")).to_contain_text("corpus is not on this server")
        expect(other.page.get_by_test_id("stVegaLiteChart")).to_have_count(0)


def test_the_text_outlasts_a_restart_of_the_server(browser):
    port, text = free_port(), "Too long for a link.\n" * 400
    with app(port=port) as url:
        inspector = Inspector(browser, url)
        inspector.paste(text)
    expect(inspector.page.locator("html")).to_have_attribute("data-tokviz", "offline")
    for _ in range(scaled(1, 7)):  # Streamlit would show a dialog after its sixth try.
        inspector.page.wait_for_event("requestfailed", lambda request: "health" in request.url)
    expect(inspector.editor).to_be_focused()
    with app(port=port):
        expect(inspector.page.locator("html")).to_have_attribute(
            "data-tokviz", "current", timeout=120_000
        )
        expect(inspector.editor).to_be_focused()
        inspector.page.keyboard.press("x")
        inspector.wait_for(f"{text}x")
        inspector.page.close()


@pytest.mark.kept_tab
def test_pasted_ids_keep_cr(opened_on):
    inspector = opened_on("Regressions", compare=["bytes", "bytes"])
    page = inspector.page
    inspector.tab("Ids from another engine")
    page.get_by_label("Text", exact=True).evaluate(PASTE, "x\r\ny")
    page.get_by_label("The ids that another engine gave").fill("120 13 10 121")
    expect(page.get_by_text("The ids are the same").first).to_be_visible()


def test_back_from_open_in_inspect_restores_lint_and_the_text(browser, url):
    with Inspector(browser, link(url, t=SIX)) as inspector:
        page = inspector.page
        inspector.paste("mine")
        inspector.tab("Token table")
        inspector.go("Lint")
        inspector.choose("Tokenizer", "chat")
        expect(page.get_by_text("<|im_start|>").first).to_be_visible()
        expect(page).to_have_url(re.compile("vocabulary_of"))
        inspector.expect_page("Lint")
        inspector.button("Open in Inspect").first.click()
        inspector.expect_page("Inspect")
        expect(inspector.lanes).to_have_count(6)
        expect(inspector.lanes.first).to_have_text("chat")
        page.go_back()
        inspector.expect_page("Lint")
        expect(page.get_by_role("combobox", name="Tokenizer", exact=True)).to_have_value("chat")
        page.go_back()
        inspector.expect_page("Inspect")
        inspector.wait_for("mine")
        expect(inspector.lanes.first).to_have_text("unigram_demo")
        expect(page.get_by_role("tab", selected=True)).to_have_text("Token table")
        page.go_forward()
        inspector.expect_page("Lint")


def test_back_restores_a_search_and_its_filters(inspector):
    page = inspector.page
    inspector.go("Vocabulary")
    inspector.choose("Status", "special")
    page.keyboard.press("Escape")
    page.get_by_role("textbox", name="Search").fill("end")
    expect(page.get_by_text("1 of 50,257 pieces")).to_be_visible()
    expect(page).to_have_url(re.compile("(?=.*search)(?=.*statuses)"))
    inspector.example("Digits")
    page.go_back()
    inspector.expect_page("Vocabulary")
    expect(page.get_by_role("textbox", name="Search")).to_have_value("end")
    expect(page.get_by_text("1 of 50,257 pieces")).to_be_visible()


def start_upload(inspector, menu, file):
    """Give a file to a menu. Return the upload's request, which waits until it is continued."""
    requests = []
    inspector.page.route("**/_stcore/upload_file/**", lambda route: requests.append(route))
    inspector.give_file(menu, file)
    inspector.page.keyboard.press("Escape")
    expect(inspector.page.get_by_test_id("stFileChipIconSpinner")).to_be_visible()
    assert wait_until(lambda: inspector.page.evaluate("true") and requests, PAINT_SECONDS)
    return requests[0]


def test_an_upload_arrives_though_the_user_tries_to_leave_its_menu(inspector):
    page = inspector.page
    request = start_upload(inspector, "Open a file", ("mine.txt", b"my upload"))
    page.keyboard.press("Escape")
    for place in (page.get_by_role("link", name="Train"), inspector.editor):
        place.click(force=True, position={"x": 5, "y": 5})
    request.continue_()
    inspector.wait_for("my upload")
    inspector.go("Train")


def test_a_cancelled_upload_lets_its_menu_close(inspector):
    start_upload(inspector, "Share", ("mine.tokviz", b"{}"))
    inspector.button("Cancel upload of mine.tokviz").click()
    inspector.page.keyboard.press("Escape")
    expect(inspector.page.get_by_test_id("stPopoverBody")).to_have_count(0)


def test_a_menu_that_closes_right_after_typing_keeps_the_text(opened_on):
    inspector = opened_on("Languages")
    page = inspector.page
    inspector.button("Files and fields").click()
    page.get_by_label("Field with the text").press_sequentially("body")
    page.keyboard.press("Escape")
    expect(page).to_have_url(re.compile("corpus_field.*body"))
