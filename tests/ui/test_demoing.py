"""What a demo needs: well-known tokenizers, examples, the presentation mode, and little noise."""

import json
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser import Inspector, link
from tokviz.ui.widgets.examples import EXAMPLES


def test_one_click_adds_a_well_known_tokenizer(inspector):
    inspector.button("Well-known").click()
    menu = inspector.page.get_by_test_id("stPopoverBody")
    expect(menu.get_by_role("button", name="Llama")).to_contain_text("needs a login")
    t5 = menu.get_by_role("button", name="T5")
    expect(t5).to_contain_text("google-t5/t5-small, about 2 MB, no login")
    t5.click()
    expect(inspector.lanes.last).to_have_text("t5-small")
    expect(menu).to_have_count(0)
    expect(inspector.sidebar).not_to_contain_text("also holds")


@pytest.mark.kept_tab
@pytest.mark.with_chart
def test_the_legend_and_the_bars_show_only_what_helps(opened_on):
    inspector = opened_on("Inspect", t=["demo:bpe", "demo:unigram"], text="the cat sat on the mat")
    bars = inspector.view.get_by_role("button", name="Disagreements")
    expect(bars).to_have_attribute("aria-pressed", "false")
    expect(inspector.view.locator(".legend")).not_to_contain_text("partial")
    inspector.paste("the cat sat on the 🦙")
    expect(inspector.view.locator(".legend")).to_contain_text("partial")
    inspector.paste_on_the_page(
        link("http://app", t=["demo:bpe", "demo:regressed"], text="in the end")
    )
    expect(inspector.lanes.last).to_have_text("bpe_regressed")
    expect(bars).to_have_attribute("aria-pressed", "true")


def test_an_error_names_a_control_and_no_flag(opened_on):
    inspector = opened_on("Languages")
    inspector.give_file("Files and fields", ("mine.jsonl", b'{"body": "one"}\n'))
    error = inspector.page.get_by_role("alert")
    expect(error).to_contain_text("under Files and fields")
    expect(error).not_to_contain_text(re.compile("--|tokviz-"))


def test_an_example_leaves_what_it_does_not_set(browser, url):
    options = json.dumps({"demo:bpe": {"bos": True}})
    visitor = Inspector(browser, f"{url}/?{urlencode({'t': 'demo:bpe', 'options': options})}")
    visitor.page.get_by_role("button", name="Examples").click()
    visitor.page.get_by_role("button", name="A regression").click()
    expect(visitor.page.get_by_text("4 causes")).to_be_visible()
    visitor.go("Inspect")
    expect(visitor.lanes).to_have_text(["bpe_demo"])
    expect(visitor.cell(0).locator(".inserted")).to_contain_text("<bos>")
    visitor.page.close()


def test_each_example_shows_its_point_whatever_was_set(browser, url):
    settings = {
        "t": "demo:bpe",
        "options": {"demo:bpe": {"max_len": 1}, "demo:chat": {"bos": True}},
        "view": {"pieces": True},
        "controls": {"stats_corpus": "/no/such/corpus"},
        "specials": 0,
        "present": 1,
    }
    with Inspector(browser, link(url, **settings)) as inspector:
        tokens = inspector.view.locator(".scroller")
        points = {
            "A split emoji": lambda: expect(tokens).to_contain_text("👍🏽"),
            "A doubled BOS": lambda: expect(tokens.get_by_text("<s>")).to_have_count(2),
            "Cost per language": lambda: expect(
                inspector.page.get_by_test_id("stVegaLiteChart").first
            ).to_contain_text("Hindi (hin_Deva)"),
        }
        for title, (example, lesson) in EXAMPLES.items():
            inspector.example(title)
            shown = f"{title}. {lesson.replace('`', '')}"
            expect(inspector.page.get_by_test_id("stAlert")).to_contain_text(shown)
            if example.text:
                inspector.wait_for(example.text)
            if title in points:
                points.pop(title)()
        assert not points
        expect(inspector.sidebar).to_be_hidden()


@pytest.mark.kept_tab
def test_the_presentation_mode(inspector):
    inspector.sidebar.get_by_role("button", name="Share").click()
    inspector.page.get_by_role("button", name="Present").click()
    expect(inspector.cell(0)).to_have_css("font-size", "30px")
    expect(inspector.sidebar).to_be_hidden()
    inspector.cell(0).locator(".run").first.click()
    inspector.page.keyboard.press("Escape")
    expect(inspector.pinned).to_be_hidden()
    expect(inspector.sidebar).to_be_hidden()
    inspector.page.keyboard.press("Escape")
    expect(inspector.editor).to_be_visible()
