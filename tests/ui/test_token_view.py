import pytest
from playwright.sync_api import expect

from tests import real
from tests.browser import Inspector

DRAWN = """(view) => [...view.querySelectorAll(".cell > *")].flatMap(({ mark }) =>
  mark.tokens.map((token) => [mark.lane.number, token]))"""
NAMES = ["gpt2", "mistral", "bert"]


@pytest.mark.parametrize("view", ["Text", "Pieces"])
@pytest.mark.kept_tab
def test_no_token_is_hidden(inspector, view):
    text = "क्षत्रिय हिन्दी\nالسلام عليكم\r\n\x00\u200b👨‍👩‍👧 ½\n"
    inspector.paste(text)
    inspector.press(view)
    counts = [len(real.load(name).encode(text)) for name in NAMES]
    expected = {(lane, token) for lane, count in enumerate(counts) for token in range(count)}
    assert set(map(tuple, inspector.view.evaluate(DRAWN))) == expected
    widths = inspector.view.locator(".cell > *").evaluate_all("all => all.map(n => n.offsetWidth)")
    assert min(widths) > 0


@pytest.mark.kept_tab
def test_a_grapheme_stays_whole_with_a_stripe_per_token(inspector):
    inspector.paste("👍🏽")
    run = inspector.cell(0).locator(".run")
    expect(run).to_have_text(["👍🏽"])
    seen, box = [], run.bounding_box()
    ids = real.load("gpt2").encode("👍🏽")
    for number in range(len(ids)):
        run.hover(position={"x": box["width"] * (number + 0.5) / len(ids), "y": 10})
        seen.append(int(inspector.tooltip.locator("dd").first.text_content()))
    assert seen == ids


@pytest.mark.kept_tab
def test_hover_is_linked_and_a_click_pins(inspector):
    inspector.paste("a 🦙")
    inspector.press("Pieces")
    chip = inspector.cell(1).locator(".byte-fallback").first
    chip.hover()
    expect(inspector.tooltip.locator("dd")).to_have_text(
        ["243", "<0xF0>", "F0", "U+1F999", "bytes 2–3", "byte fallback, partial"]
    )
    expect(inspector.cell(2).locator(".linked .label")).to_have_text("[UNK]")
    chip.click()
    expect(inspector.pinned).to_contain_text("LLAMA")


@pytest.mark.kept_tab
def test_the_keyboard_points_pins_and_jumps(inspector):
    inspector.paste("the 2024 cat tokviz")
    scroller = inspector.view.locator(".scroller")
    for key in ("ArrowRight", "ArrowRight"):
        scroller.press(key)
    expect(inspector.tooltip).to_contain_text("Ġ2024")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        scroller.press(key)
    expect(inspector.pinned).to_contain_text("DIGIT TWO")
    scroller.press("Escape")
    expect(inspector.pinned).to_be_hidden()
    scroller.press("n")
    expect(inspector.cell(0).locator(".current")).to_have_text([" 2024"])
    inspector.press("Next ›")
    expect(inspector.view.locator(".summary")).to_contain_text("Disagreement 2 of")


@pytest.mark.kept_tab
def test_losses_and_figures(inspector):
    inspector.paste("A\x01b 🦙")
    cell, header = inspector.cell(2), inspector.view.locator(".lane").nth(2)
    for status, text in (("rewritten", "A"), ("dropped", "U+0001"), ("unknown", "🦙")):
        expect(cell.locator(f".{status}")).to_have_text(text)
    expect(cell.locator(".inserted .label")).to_have_text(["[CLS]", "[SEP]"])
    for figure in ("4 tokens", "2.00 bytes/token", "1 unknown", "At line 1, column 1"):
        expect(header).to_contain_text(figure)
    expect(inspector.view.locator(".lane").first).to_contain_text("Round-trips")


def test_markup_stays_text(inspector):
    text = "<img src=x onerror=alert(1)> **b** $x$ :smile:"
    inspector.paste(text)
    expect(inspector.cell(0)).to_have_text(text)
    inspector.add(text)
    expect(inspector.sidebar.get_by_role("alert")).to_contain_text(
        f"{text}: no such file or directory."
    )


@pytest.mark.parametrize("unit", ["one line of text\n", "क्षि"], ids=["lines", "one line"])
@pytest.mark.kept_tab
def test_a_long_text_is_drawn_only_where_it_is_seen(inspector, unit):
    inspector.paste(unit * (300_000 // len(unit.encode())) + " end")
    expect(inspector.view).to_have_attribute("data-whole", "true")
    assert inspector.view.locator(".run").count() < 5000
    inspector.view.locator(".scroller").press("End")
    expect(inspector.tooltip).to_contain_text("Ġend")
    expect(inspector.view.locator(".pointed")).to_be_in_viewport()


COLOURS = """all => all.map(getComputedStyle).map((style) =>
  [style.color, style.backgroundColor].map((colour) => colour.match(/[\\d.]+/g).map(Number)))"""


def contrast(*colours):
    """Return WCAG's contrast ratio of two sRGB colours."""

    def luminance(colour):
        linear = [((value / 255 + 0.055) / 1.055) ** 2.4 for value in colour[:3]]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    darker, lighter = sorted(luminance(colour) for colour in colours)
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_tint_is_readable(browser, url, scheme):
    inspector = Inspector(browser, url, color_scheme=scheme)
    inspector.paste("a to that little international cat sat on one of the mats in my house")
    # The default tints meet WCAG's enhanced contrast, and those of a scale meet its minimum.
    for colouring, least in (("token", 7), ("length", 4.5)):
        inspector.view.get_by_label("Colouring").select_option(colouring)
        pairs = inspector.cell(0).locator(".run").evaluate_all(COLOURS)
        assert len({tuple(tint) for _, tint in pairs}) == 5
        assert min(contrast(ink, tint) for ink, tint in pairs) > least
    inspector.page.close()
