"""The owner adds a running server as a lane, and sees its tokens and its prompt."""

from playwright.sync_api import expect

from tests import served_model, servers
from tests.browser import Inspector, link


def test_a_server_has_a_lane_and_a_chat(browser, url, tmp_path):
    file = served_model.convert(served_model.write(tmp_path / "model"))
    start = link(url, t="demo:chat")
    with servers.llama_server(file) as address, Inspector(browser, start) as inspector:
        page = inspector.page
        inspector.add(address)
        inspector.paste("Hello<|done|>")
        expect(inspector.cell(1)).to_contain_text("<|done|>")
        assert address.rpartition(":")[2] not in page.url.partition("?")[2]
        inspector.go("Chat")
        expect(page.locator(".st-key-results")).to_contain_text("<|turn|>")
