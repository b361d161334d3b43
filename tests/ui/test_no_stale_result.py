"""What is shown or saved belongs to what is on screen, or is marked as working."""

import base64
import csv
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect
from tokenizers import Tokenizer

from tests import real
from tests.browser import PAINT_SECONDS, Inspector, link, wait_until_drawn
from tokviz.runtime.resources import DEMOS

MEGABYTE = "Line after line, 1 2 3.\n" * 42_000

# Records each text that the editor holds while nothing is marked, with the ids in the tab.
# It looks after every change of the page.
WATCH = """(view) => {
  window.unmarked = new Set();
  const look = () => {
    if (document.documentElement.dataset.tokviz !== "current") return;
    const code = document.querySelector("[data-testid=stCode]")?.textContent;
    if (code) window.unmarked.add(JSON.stringify([window.area.value, JSON.parse(code)]));
  };
  const everything = { subtree: true, childList: true, attributes: true, characterData: true };
  new MutationObserver(look).observe(document.documentElement, everything);
}"""


@pytest.mark.kept_tab
def test_downloads_right_after_a_long_paste_hold_the_whole_new_text(opened_on):
    ids = real.load("gpt2").encode(MEGABYTE)
    inspector = opened_on("Inspect", t=real.path("gpt2"))
    inspector.paste(MEGABYTE, wait=False)
    html = inspector.download("HTML").read_text(encoding="utf-8")
    packed = base64.b64decode(re.search('data-tokens="(.*?)"', html)[1])
    saved = unpack_report(packed)
    assert (saved["excerpt"], saved["lanes"][0]["counts"]["tokens"]) == (None, len(ids))

    inspector.paste("short")
    inspector.tab("Token table")
    expect(inspector.button("Download CSV")).to_be_visible()
    inspector.paste(MEGABYTE, wait=False)
    with inspector.download("Download CSV").open(encoding="utf-8-sig", newline="") as file:
        assert [int(row["id"]) for row in csv.DictReader(file)] == ids


def unpack_report(packed):
    return json.loads(packed[4 : 4 + int.from_bytes(packed[:4], "little")])


@pytest.mark.kept_tab
def test_the_ids_to_copy_are_the_editors_or_are_marked(inspector):
    inspector.tab("Copy ids")
    code = inspector.page.get_by_test_id("stCode")
    expect(code).to_be_visible()
    inspector.editor.evaluate("(area) => { window.area = area; }")
    inspector.view.evaluate(WATCH)
    for text in ("one", "one two", "three"):
        inspector.paste(text, wait=False)
        inspector.editor.press_sequentially("!?")
        expect(code).to_have_text(json.dumps(real.load("gpt2").encode(f"{text}!?")))
    seen = [json.loads(pair) for pair in inspector.page.evaluate("[...window.unmarked]")]
    assert len(seen) >= 2
    assert [ids for _, ids in seen] == [real.load("gpt2").encode(text) for text, _ in seen]


@pytest.mark.kept_tab
def test_the_view_is_marked_from_the_keystroke_until_its_tokens(inspector):
    marked = inspector.editor.evaluate(
        """(area, view) => {
          area.value += "x";
          area.dispatchEvent(new Event("input"));
          return [view.ariaBusy, document.documentElement.dataset.tokviz];
        }""",
        inspector.view.element_handle(),
    )
    assert marked == ["true", "working"]
    expect(inspector.view).to_have_attribute("aria-busy", "false")
    assert inspector.painted_text() in (None, inspector.editor.input_value())


@pytest.mark.kept_tab
def test_a_components_data_that_comes_late_is_ignored(inspector):
    marked = inspector.page.evaluate(
        """() => {
          const before = document.documentElement.dataset.tokviz;
          window.tokviz.drawn({ data: { version: 1, serial: 1 } });
          return [before, document.documentElement.dataset.tokviz];
        }"""
    )
    assert marked[0] == marked[1]


@pytest.mark.kept_tab
def test_a_box_outlasts_an_old_component_that_takes_it_late(inspector):
    inspector.page.evaluate(
        """() => {
          const host = document.body.appendChild(document.createElement("div"));
          const parentElement = host.attachShadow({ mode: "open" });
          const removed = window.tokviz.editor({ parentElement });
          host.remove();
          removed();
        }"""
    )
    expect(inspector.editor).to_be_visible()


def test_a_verdict_follows_the_files_of_the_pair_and_of_the_corpus(browser, url, tmp_path):
    new = shutil.copytree(DEMOS / "bpe", tmp_path / "new")
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("in the end\n")
    controls = {"diff_corpus": str(corpus)}
    address = link(url, "regressions", compare=["demo:bpe", new], controls=controls)
    with Inspector(browser, address, on_inspect=False) as inspector:
        verdict = inspector.page.locator(".tv-verdict")
        expect(verdict).to_contain_text("Identical")
        (tmp_path / "next").write_bytes((DEMOS / "regressed" / "tokenizer.json").read_bytes())
        (tmp_path / "next").replace(new / "tokenizer.json")
        expect(verdict).to_contain_text("1 of 1 document")
        corpus.write_text("in the end\nno\n")
        expect(verdict).to_contain_text("1 of 2 documents")


def test_a_verdict_follows_a_zip_file(browser, url, tmp_path):
    new = tmp_path / "new.zip"

    def pack(demo):
        Path(shutil.make_archive(tmp_path / "next", "zip", DEMOS / demo)).replace(new)

    pack("bpe")
    address = link(url, "regressions", compare=["demo:bpe", new])
    with Inspector(browser, address, on_inspect=False) as inspector:
        verdict = inspector.page.locator(".tv-verdict")
        expect(verdict).to_contain_text("Identical")
        new.write_bytes(b"PK")
        expect(inspector.page.get_by_role("alert")).to_contain_text(
            "new.zip: it cannot be unpacked"
        )
        expect(verdict).to_have_count(0)
        pack("regressed")
        expect(verdict).to_contain_text("Different")


# In one task, so that the page cannot be drawn again between the two.
LEAVE_THE_BOX_AND_CLICK = "(button) => { document.activeElement.blur(); button.click(); }"


def saved_while_leaving(inspector, box, value, button):
    """Type into a box that commits when it is left, and leave it by clicking a download button."""
    target = inspector.button(button).locator("visible=true")
    expect(target).to_be_visible()
    wait_until_drawn(inspector.page)
    inspector.page.get_by_label(box, exact=True).fill(value)
    with inspector.page.expect_download(timeout=PAINT_SECONDS * 1000) as download:
        target.evaluate(LEAVE_THE_BOX_AND_CLICK)
    return download.value.path()


@pytest.mark.kept_tab
def test_a_report_has_the_number_that_its_click_commits(opened_on):
    inspector = opened_on("Data")
    report = saved_while_leaving(inspector, "Maximum length", "20", "Download the report")
    assert set(re.findall(r"maximum length of (\d+)", report.read_text("utf-8"))) == {"20"}


@pytest.mark.kept_tab
def test_an_edited_folder_has_the_number_that_its_click_commits(opened_on):
    inspector = opened_on("Edit", t="demo:bpe", controls={"edit_extend": 5})
    archive = zipfile.ZipFile(saved_while_leaving(inspector, "New pieces", "3", "Download"))
    edited = Tokenizer.from_buffer(archive.read("bpe_demo-edited/tokenizer.json"))
    source = Tokenizer.from_file(str(DEMOS / "bpe" / "tokenizer.json"))
    assert edited.get_vocab_size() == source.get_vocab_size() + 3
