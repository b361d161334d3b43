"""The app, while the Hub fails and when it is back."""

import pytest
from playwright.sync_api import expect

from tests.browser import Inspector, app, link, wait_until_drawn
from tests.folders import chat_model, write
from tests.hub_mock import REPOSITORY, hub

NAME = f"hf:{REPOSITORY}"


def test_a_failure_keeps_the_name_and_gives_no_old_verdict(browser, tmp_path):
    clone = write(tmp_path / "clone", chat_model())
    with (
        hub([chat_model()], tmp_path) as server,
        app(env=server.environment()) as url,
        Inspector(browser, url) as inspector,
    ):
        page = inspector.page
        server.failure = 429
        inspector.add(NAME)
        expect(inspector.sidebar.get_by_role("alert")).to_contain_text("429 Too Many Requests")
        wait_until_drawn(page)  # Until the run ends, the old box stands beside the refilled one.
        expect(page.get_by_label("Path or Hub name")).to_have_value(NAME)
        server.failure = None
        page.get_by_role("button", name="Add", exact=True).click()
        expect(inspector.lanes.last).to_have_text("model")

        page.goto(link(url, "regressions", compare=[clone, NAME]))
        verdict = page.locator(".st-key-results")
        expect(verdict).to_contain_text("Identical")
        server.commit(chat_model(eos_token="<|endoftext|>"))
        server.failure = 503
        page.reload()
        messages = page.locator(".st-key-messages")
        expect(messages.get_by_role("alert")).to_contain_text("503 Service Unavailable")
        expect(page.get_by_text("Identical")).to_have_count(0)
        server.failure = "gated"
        messages.get_by_role("button", name="Retry").click()
        expect(messages.get_by_role("alert")).to_contain_text("gated")
        wait_until_drawn(page)
        expect(page.get_by_text("Identical")).to_have_count(0)
        server.failure = None
        messages.get_by_role("button", name="Retry").click()
        expect(page.locator(".st-key-results-causes")).to_contain_text("eos_token")


@pytest.mark.thorough
def test_a_hub_that_hangs_gets_its_whole_time_and_then_a_message(browser, tmp_path):
    with (
        hub([chat_model()], tmp_path) as server,
        app(env=server.environment()) as url,
        Inspector(browser, url) as inspector,
    ):
        server.failure = "hanging"
        inspector.add(NAME)
        alert = inspector.sidebar.get_by_role("alert")
        expect(alert).to_contain_text("did not answer", timeout=60_000)
