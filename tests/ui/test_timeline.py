"""The timeline on the Regressions page."""

from playwright.sync_api import expect

from tests.browser import Inspector, link, wait_until_drawn
from tests.folders import chat_model, write

SOUND, NO_TEMPLATE = chat_model(), chat_model(chat_template=...)


def test_it_follows_a_folder_and_opens_a_diff(browser, url, tmp_path):
    def arrive(step, files):
        write(tmp_path / "draft", files).rename(run / f"checkpoint-{step}")

    run = write(tmp_path / "run", {})
    with Inspector(browser, link(url, "regressions"), on_inspect=False) as app:
        box = app.page.get_by_role("combobox", name="Timeline of")
        box.fill(str(run))
        app.page.get_by_role("option").last.click()
        timeline = app.page.locator(".st-key-results-timeline")
        expect(timeline).to_contain_text("No checkpoint with a tokenizer")
        arrive(500, SOUND)
        arrive(1000, SOUND)
        expect(timeline).to_contain_text("All 2 tokenizers are identical.")
        arrive(1500, NO_TEMPLATE)
        expect(timeline).to_contain_text("Among 3 tokenizers: at checkpoint-1500.")

        app.button("Open this diff").click()
        causes = app.page.locator(".st-key-results-causes")
        expect(causes).to_contain_text("1. chat template")
        expect(app.page.get_by_role("combobox", name="Old")).to_have_value("run/checkpoint-1000")
        wait_until_drawn(app.page)
        app.page.reload()
        expect(causes).to_contain_text("1. chat template")
        expect(app.button("Shown below")).to_be_disabled()
        assert "checkpoint-1500" in app.download("Download the timeline").read_text("utf-8")
