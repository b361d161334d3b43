"""The Chat page."""

import json

from playwright.sync_api import expect

from tests.browser import Inspector, link, wait_until_drawn

FAILING = "{% if a %}{% set own = 1 %}{% endif %}{{ own }}{{ raise_exception('No way') }}"


def test_an_edited_template_stays_with_its_tokenizer_and_blocks_no_download(browser, url):
    address = link(
        url, "chat", t=["demo:chat", "demo:instruct"], controls={"chat_template": FAILING}
    )
    with Inspector(browser, address, on_inspect=False) as app:
        page, box = app.page, app.page.get_by_role("textbox", name="The edited template")
        titles = page.locator(".st-key-results .tv-title")
        expect(page.get_by_role("alert").filter(has_text="No way")).to_contain_text("chat (edited)")
        expect(page.get_by_role("combobox", name="`a`")).to_be_visible()
        expect(page.get_by_role("combobox", name="`own`")).to_have_count(0)
        saved = app.download("Download HTML").read_text("utf-8")
        assert "No way" in saved
        assert saved.count("of content") == 2

        page.get_by_text("The template", exact=True).click()
        app.button("Try an edited copy").click()
        expect(titles).to_have_text(["chat", "instruct", "instruct (edited)"])
        expect(page.get_by_text("No way")).to_have_count(0)
        wait_until_drawn(page)
        box.fill("")
        expect(titles).to_have_text(["chat", "instruct"])
        expect(box).to_be_visible()
        page.get_by_text("The template", exact=True).click()
        app.button("Go on with your copy").click()
        expect(box).to_have_value(FAILING)

        app.sidebar.get_by_role("button", name="Remove demo:chat").click()
        expect(page.get_by_text("The edited template is for demo:chat")).to_be_visible()
        expect(titles).to_have_text(["instruct"])


def test_the_controls_show_what_pasted_json_sets(browser, url):
    record = {"messages": [{"role": "user", "content": "Hi"}], "add_generation_prompt": False}
    record |= {"chat_template_kwargs": {"enable_thinking": True}, "model": "mine"}
    controls = {"chat_input": "JSON", "chat_json": json.dumps(record), "chat_variables": ["a b=1"]}
    address = link(url, "chat", t="demo:instruct", controls=controls)
    with Inspector(browser, address, width=1200, on_inspect=False) as app:
        page, box = app.page, app.page.get_by_label("Conversation as JSON")
        switch, rows = page.get_by_label("Open the assistant's turn"), page.locator(".cell")
        expect(rows.last).to_contain_text("Hi")
        expect(switch).not_to_be_checked()
        expect(page.get_by_placeholder("JSON: true")).to_be_visible()
        expect(page.get_by_text("a b", exact=True)).to_be_visible()
        expect(page.get_by_text("Not used: model.")).to_be_visible()
        assert box.bounding_box()["height"] > 300
        box.fill(json.dumps(record | {"add_generation_prompt": None}))
        expect(rows.last).to_contain_text("<think>")
        expect(switch).to_be_checked()
