"""The Verify page, on files and on a server."""

import pytest
from playwright.sync_api import expect

from tests import served_model, servers
from tests.browser import Inspector, link, wait_until_drawn
from tests.release.cases import page_text


def cell(page, status, place):
    return page.locator(f".st-key-check-{status}-{place} button")


def test_a_failure_opens_both_sides(browser, url):
    example = link(url, "verify", t=["demo:instruct", "demo:converted"])
    with Inspector(browser, example, on_inspect=False) as app:
        page = app.page
        expect(page.locator(".tv-verdict")).to_contain_text("checks failed")
        expect(page.locator(".st-key-failure-0 .cell")).to_have_count(2)
        cell(page, "failed", "chat-1").click()
        expect(page.locator(".st-key-results")).to_contain_text("<|end|><|assistant|>")
        wait_until_drawn(page)
        assert "other-template" in page_text(app.download("Download HTML").read_text("utf-8"))
        assert "| vocabulary |" in app.download("Download Markdown").read_text("utf-8")


@pytest.mark.thorough
def test_a_server_is_asked_only_on_request(browser, url, tmp_path):
    folder = served_model.write(tmp_path / "model")
    flags = "--override-kv", f"tokenizer.ggml.eos_token_id=int:{served_model.PAD}"
    with (
        servers.llama_server(served_model.convert(folder), *flags) as address,
        Inspector(browser, link(url, "verify", t=folder), on_inspect=False) as app,
    ):
        app.add(address)
        expect(app.button("Ask the servers")).to_be_visible()
        wait_until_drawn(app.page)
        expect(app.page.locator(".st-key-checks")).to_have_count(0)
        app.button("Ask the servers").click()
        expect(cell(app.page, "failed", "stop-1")).to_contain_text("ran")
        expect(cell(app.page, "passed", "chat-1")).to_contain_text("ran")
        assert address.partition("//")[2].replace(":", "%3A") not in app.page.url
