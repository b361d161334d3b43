"""The Data page, and what the Chat page shows of training."""

import json

import pytest
from playwright.sync_api import expect

from tests.analysis.audit import data
from tests.browser import Inspector, link, wait_until_drawn
from tests.release.cases import page_text


def test_a_finding_opens_its_row(browser, url, tmp_path):
    with Inspector(browser, link(url, "data", t=data.NAME), on_inspect=False) as app:
        page = app.page
        row = page.locator(".st-key-row")
        page.locator(".st-key-show-special-in-content").get_by_role("button").click()
        expect(row.locator(".cell .tint-9")).to_have_text(["<|end|>"])
        expect(row.locator(".cell .tint-2").first).to_have_text("T")
        page.locator(".st-key-show-answer-cut").get_by_role("button").click()
        expect(row.locator(".legend")).to_contain_text("trained, but cut")
        expect(row).to_contain_text("the cut takes 15 trained tokens")
        page.locator(".st-key-show-content-dropped").get_by_role("button").click()
        expect(row.locator("del")).to_contain_text("Please close the window")
        app.choose("Loss", "All tokens")
        expect(page.locator(".st-key-show-prompt-trained")).to_have_count(0)
        app.button("Template").click()
        page.get_by_label("Variables").fill("thinking=true")
        expect(page.get_by_role("note").filter(has_text="enable_thinking?")).to_be_visible()
        wait_until_drawn(page)
        page.reload()
        expect(app.button("Template: 1 variable")).to_be_visible()
        expect(row.locator("del")).to_contain_text("Please close the window")

        shard = data.megatron(tmp_path, data.DOCUMENTS)
        app.give_file("Files and fields", [shard, shard.with_suffix(".idx")])
        expect(page.locator(".tv-verdict")).to_contain_text("as a Megatron shard of uint16")
        page.keyboard.press("Escape")
        # The verdict arrives before the box, which is the example's until then.
        number = page.get_by_label(f"Row, of {len(data.DOCUMENTS)}")
        number.fill("30")
        number.press("Enter")
        expect(row.locator(".cell")).to_have_text(f"{data.SENTENCES[29]}<|end|>")
        report = page_text(app.download("Download the report").read_text("utf-8"))
        assert "No fault found" in report


@pytest.mark.kept_tab
def test_pasted_json_variables_and_an_edited_template(opened_on):
    app = opened_on("Chat", t=data.NAME)
    page = app.page
    results = page.locator(".st-key-results")
    app.tab("JSON")
    app.button("An example with a tool").click()
    expect(results.locator(".legend")).to_contain_text("tool")
    page.get_by_label("Conversation as JSON").fill("[{")
    expect(results.locator(".tokviz-error")).to_contain_text("not valid JSON")
    page.get_by_label("Conversation as JSON").fill(json.dumps(data.exchange(0)))
    app.choose("`enable_thinking`", "true")
    expect(results.locator(".scroller")).to_contain_text("<think>")
    app.choose("Colour by", "What is trained")
    expect(results.get_by_role("note")).to_contain_text("was inferred")
    expect(results.locator(".cell .tint-2").last).to_have_text("<|end|>")

    results.get_by_text("The template", exact=True).click()
    app.button("Try an edited copy").click()
    expect(results).to_contain_text("both give the same ids and the same mask")
    page.get_by_label("The edited template").fill("Other {{ messages | length }}")
    expect(results).to_contain_text("and the edited one “Other 2”")
    expect(results.locator("del")).to_have_text([m["content"] for m in data.exchange(0)])
    assert "instruct (edited)" in app.download("Download HTML").read_text("utf-8")
