"""Every page can be read: axe-core passes, and nothing is clipped in a narrow window."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.browser import Inspector, link, wait_until_drawn
from tests.scale import THOROUGH
from tokviz.ui.navigation import PAGES

SIX = ["demo:unigram", "demo:bpe", "demo:pa", "demo:char", "demo:chat", "demo:codepoint"]

# Lists the texts that are cut off, by an element that hides its overflow or by the window's edge.
CLIPPED = """() => {
  const within = (root) => [...root.querySelectorAll("*")]
    .flatMap((node) => [node, ...(node.shadowRoot ? within(node.shadowRoot) : [])]);
  const isClipped = (node) => {
    const isCut = ["hidden", "clip"].includes(getComputedStyle(node).overflowX);
    const isPage = node.matches("[data-testid=stMain]");
    return (isCut || isPage) && node.clientWidth > 1 && node.scrollWidth > node.clientWidth + 1;
  };
  return within(document.body)
    .filter((node) => node.checkVisibility() && isClipped(node))
    .map((node) => (node.value || node.textContent).slice(0, 60))
    .filter(Boolean);
}"""


# The other rules are about the markup, which is the same in both colour schemes.
COLOUR_RULES = {"runOnly": ["color-contrast", "link-in-text-block"]}


def violations(page, options):
    results = Axe().run(page, options={"resultTypes": ["violations"], **options})
    return [
        (rule["id"], node["html"][:120], node["failureSummary"][:200])
        for rule in results.response["violations"]
        for node in rule["nodes"]
    ]


@pytest.mark.parametrize(("scheme", "width"), [("light", 820), ("dark", 1440)])
def test_every_page_with_six_tokenizers(browser, url, scheme, width):
    faults, options = {}, COLOUR_RULES if scheme == "dark" and not THOROUGH else {}
    with Inspector(browser, link(url, t=SIX), width, color_scheme=scheme) as inspector:

        def check(name):
            wait_until_drawn(inspector.page)
            if found := violations(inspector.page, options) + inspector.page.evaluate(CLIPPED):
                faults[name] = found

        frame = inspector.view.locator(".frame")
        assert frame.evaluate("(node) => node.scrollWidth === node.clientWidth")
        inspector.press("Pieces")
        inspector.view.locator(".cell .chip").first.click()
        check("pieces")
        inspector.press("Text")
        for name in PAGES:
            inspector.go(name.capitalize())
            check(name)
    assert faults == {}
