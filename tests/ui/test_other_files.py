"""The app accounts for a folder's other files as the command line does."""

from playwright.sync_api import expect

from tests.browser import link
from tests.folders import chat_model, write


def test_the_verdict_follows_every_file(inspector, url, tmp_path):
    files = chat_model() | {"rules/glossary.dat": "a"}
    old, new = (write(tmp_path / "run" / f"step-{step}", files) for step in (1, 2))
    page = inspector.page
    page.goto(link(url, t=old))
    expect(inspector.lanes).to_have_text(["step-1"])
    inspector.upload(new)
    expect(inspector.lanes).to_have_text(["step-1", "step-2"])
    inspector.go("Regressions")
    verdict = page.locator(".st-key-results")
    expect(verdict).to_contain_text("Not compared: rules/glossary.dat.")

    timeline = {"history_of": str(old.parent)}
    page.goto(link(url, "regressions", compare=[old, new], controls=timeline))
    results = [verdict, page.locator(".st-key-results-timeline")]
    for content in ("a", "b", "a"):
        write(new, {"rules/glossary.dat": content})
        for result in results:
            if content == "b":
                expect(result).to_contain_text("Not compared: rules/glossary.dat.")
            else:
                expect(result).not_to_contain_text("Not compared")
        expect(verdict).to_contain_text("Identical")
