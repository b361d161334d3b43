"""Every page can be read: axe-core passes, and nothing is clipped in a narrow window."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser import Inspector, link, wait_until_drawn
from tests.scale import scaled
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
COLOURFUL = ["chat", "regressions", "data", "verify"]
"""With Inspect, these pages use every colour of the app's own."""


FRAME = [["[data-testid=stSidebar]"], [".tokviz-nav"]]
"""These are the same on every page."""


def violations(page, options, left_out):
    """Run axe-core, which the page must have. Of its report, only the violations are sent."""
    run = "async (given) => (await axe.run(...given)).violations"
    rules = page.evaluate(run, [{"exclude": left_out}, {"resultTypes": ["violations"], **options}])
    return [
        (rule["id"], node["html"][:120], node["failureSummary"][:200])
        for rule in rules
        for node in rule["nodes"]
    ]


def faults_of_every_page(inspector, options, pinned_token, pages=PAGES):
    """Go from Inspect through all pages, and return the faults by the page's name."""
    faults = {}

    def check(name, left_out):
        wait_until_drawn(inspector.page)
        found = violations(inspector.page, options, left_out) + inspector.page.evaluate(CLIPPED)
        if found:
            faults[name] = found

    inspector.page.evaluate(Axe().axe_script)
    frame = inspector.view.locator(".frame")
    assert frame.evaluate("(node) => node.scrollWidth === node.clientWidth")
    inspector.press("Pieces")
    inspector.view.locator(".cell .chip").nth(pinned_token).click()
    expect(inspector.pinned).to_be_visible()
    check("pieces", [])
    inspector.press("Text")
    for name in pages:
        inspector.go(name.capitalize())
        check(name, scaled(FRAME, []))
    return faults


def test_every_page_with_six_tokenizers(browser, url):
    """Both colour schemes share a tab, so that the server works out each page's results once."""
    with Inspector(browser, link(url, t=SIX), width=820) as inspector:
        page = inspector.page
        light = faults_of_every_page(inspector, {}, pinned_token=0)

        inspector.go("Inspect")
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 1440, "height": 1000})
        page.reload()
        inspector.wait_until_ready()
        inspector.expect_page("Inspect")
        expect(page.get_by_test_id("stApp")).to_have_css("color-scheme", "dark")
        dark = faults_of_every_page(
            inspector, scaled(COLOUR_RULES, {}), 1, scaled(COLOURFUL, PAGES)
        )
    assert (light, dark) == ({}, {})
