"""Each panel is about what is on the screen, and input arrives as it was given."""

import json
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect
from safetensors.numpy import save_file

from tests.browser import Inspector, link, wait_until_drawn
from tests.folders import chat_model, write
from tokviz.runtime.resources import DEMOS

TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def test_the_second_of_a_doubled_bos_stays_pinned_and_has_its_own_reason(browser, url, tmp_path):
    with Inspector(browser, link(url, t="demo:chat", text="<s>Hi", view={"pieces": True})) as app:
        page, dialog = app.page, app.page.get_by_role("dialog")
        app.view.locator(".cell .chip").nth(1).click()
        expect(page).to_have_url(re.compile("pin"))
        page.goto(page.url)
        expect(app.pinned).to_contain_text("token 2 of")
        app.press("Why this token?")
        expect(dialog).to_contain_text("The pipeline of")
        expect(dialog).not_to_contain_text("did not choose")
        # A run that is under way at the dismissal draws the dialog once more.
        app.view.locator("button", has_text="White space").dispatch_event("click")
        page.wait_for_url(re.compile("blanks"))
        page.keyboard.press("Escape")
        wait_until_drawn(page)
        expect(dialog).to_have_count(0)
        app.view.locator(".cell .chip").first.click()
        app.press("Why this token?")
        expect(dialog).to_contain_text("did not choose")
        page.keyboard.press("Escape")

        app.view.locator(".cell .chip").nth(1).click()
        saved = tmp_path / "tokens.html"
        saved.write_bytes(app.download("HTML").read_bytes())
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(saved.as_uri())
        expect(page.locator(".pinned")).to_contain_text("token 2 of")
        page.locator(".cell .chip").first.click()
        expect(page.locator(".pinned")).to_contain_text("token 1 of")
        assert requests == [saved.as_uri()]


@pytest.mark.kept_tab
def test_ids_of_an_earlier_text_cannot_be_copied(opened_on):
    app = opened_on("Inspect", t="bytes", text="a", controls={"inspect_tab": "Copy ids"})
    code = app.page.get_by_test_id("stCode")
    expect(code).to_have_text("[97]")
    app.editor.press("End")
    is_offered = """(code) => code.querySelector("button").checkVisibility()"""
    type_on = f"""(code) => {{
      document.execCommand("insertText", false, "b");
      return [code.textContent, ({is_offered})(code)];
    }}"""
    assert code.evaluate(type_on) == ["[97]", False]
    expect(code).to_have_text("[97, 98]")
    wait_until_drawn(app.page)
    assert code.evaluate(is_offered)


@pytest.mark.kept_tab
def test_a_field_stays_with_its_corpus_and_a_pasted_path_is_whole(opened_on, tmp_path):
    rows = tmp_path / "rows"
    rows.write_text('{"body": "one"}\n')
    shard = tmp_path / "rows-2.npy"
    np.save(shard, np.arange(45_000, dtype=np.uint16) % 200 + 20)
    controls = {"data_corpus": str(rows), "corpus_field": "body"}
    app = opened_on("Data", t="bytes", controls=controls)
    page = app.page
    expect(page.get_by_text("Field: body")).to_be_visible()
    page.evaluate("path => navigator.clipboard.writeText(path)", str(shard))
    page.get_by_role("combobox", name="Training data").click()
    for key in ("Control+a", "Control+v", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Tokens 1 to 20,000 of 45,000")).to_be_visible()
    expect(page.get_by_text("Field: body")).to_have_count(0)
    app.button("Later").click()
    expect(page.get_by_text("Tokens 20,001 to 40,000 of 45,000")).to_be_visible()


def test_a_drop_or_a_paste_opens_the_right_page(browser, first_start, tmp_path):
    files = chat_model() | {".cache/huggingface/a.lock": "", "model.safetensors": "weights"}
    model = write(tmp_path / "mine", files)
    run = write(tmp_path / "run", {f"step-{n}/vocab.txt": f"[UNK]\n{n}\n" for n in (1, 2)})
    with Inspector(browser, first_start) as app:
        page = app.page
        app.drop(model)
        expect(app.lanes).to_have_text(["mine"])
        expect(page.get_by_role("alert").filter(has_text=re.compile("."))).to_have_count(0)
        app.paste_on_the_page('{"tokens": [72, 105]}')
        expect(page.get_by_role("tab", selected=True)).to_have_text("Decode ids")
        expect(page.locator(".st-key-decoded_view .cell")).to_be_visible()
        app.drop(run)
        app.button("Open this diff").click()
        expect(page.get_by_text("step-1 → step-2")).to_be_visible()
        app.paste_on_the_page(json.dumps({"messages": TURNS}))
        app.expect_page("Chat")
        app.sidebar.get_by_role("link", name=re.compile("[0-9] errors?, [0-9] warning")).click()
        app.expect_page("Lint")


def test_share_warns_of_a_path_and_embeds_it(inspector):
    inspector.button("Share").click()
    expect(inspector.page.get_by_text("Only the path of")).to_contain_text("gpt2")
    inspector.page.get_by_text("Embed the tokenizers").click()
    assert len(json.loads(inspector.download("Save the workspace").read_text())["files"]) == 3


def test_the_embeddings_follow_their_weights(opened_on, tmp_path):
    folder = shutil.copytree(DEMOS / "char", tmp_path / "model")
    (weights := folder / "model.safetensors").write_bytes(b"damaged")
    app = opened_on("Vocabulary", t=folder, controls={"vocabulary_tab": "Embeddings"})
    app.button("Read the embeddings").click()
    expect(app.page.get_by_role("alert")).to_contain_text("cannot be read", timeout=120_000)
    save_file({"wte.weight": np.ones((3, 4), np.float32)}, tmp_path / "next")
    (tmp_path / "next").replace(weights)
    expect(app.page.get_by_text("has 3 rows")).to_be_visible()
