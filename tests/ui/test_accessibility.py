import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.browser import Inspector

OURS = '.st-key-editor, .st-key-view, [data-testid="stHtml"], [class*="st-key-witness"]'


def serious(page):
    violations = Axe().run(page, context=OURS).response["violations"]
    return [
        (found["id"], node["html"][:120], node["failureSummary"][:200])
        for found in violations
        if found["impact"] in ("serious", "critical")
        for node in found["nodes"]
    ]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious_in_our_components(browser, url, scheme):
    inspector = Inspector(browser, url, color_scheme=scheme)
    inspector.cell(0).locator(".run").first.click()
    found = serious(inspector.page)
    inspector.press("Pieces")
    found += serious(inspector.page)
    inspector.page.goto(f"{url}/regressions?compare=demo:bpe&compare=demo:regressed")
    inspector.page.locator(".st-key-witness-4 .cell").first.wait_for()
    found += serious(inspector.page)
    inspector.page.close()
    assert found == []
