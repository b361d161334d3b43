import json
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests import real
from tests.browser import TOKVIZ, Inspector, app, free_port, server, wait_until
from tests.cli.test_hostile_files import BACKTRACKING, LETTERS, STALLING, split
from tests.scale import thorough
from tokviz.runtime.resources import DEMOS

ROOT = Path(__file__).parents[2]


@pytest.mark.kept_tab
def test_the_sidebar_states_a_tokenizers_facts(inspector):
    expect(inspector.sidebar.locator(".tokviz-card").nth(1).locator("dd")).to_have_text(
        [
            "0 errors, 0 warnings",
            "sentencepiece",
            "BPE",
            "32,000",
            "yes",
            "<unk> <s> </s>",
            "BOS 1, EOS 2",
            "tokenizer.model.v1, 493.4 KB",
        ]
    )


def test_a_broken_file_changes_nothing_and_a_changed_file_reloads(inspector, tmp_path):
    file = tmp_path / "v.json"
    file.write_text('{"type": "codepoint"')
    inspector.paste("ab")
    inspector.add(file)
    expect(inspector.sidebar.get_by_role("alert")).to_contain_text(f"{file}: not valid JSON")
    expect(inspector.lanes).to_have_count(3)
    expect(inspector.editor).to_have_value("ab")

    file.write_text('{"type": "codepoint", "id_to_char": ["a"]}')
    inspector.add(f'"{file}"')
    expect(inspector.view.locator(".lane").nth(3)).to_contain_text("1 unknown")
    file.write_text('{"type": "codepoint", "id_to_char": ["a", "b"]}')
    expect(inspector.view.locator(".lane").nth(3)).to_contain_text("0 unknown")


@pytest.mark.kept_tab
def test_a_hub_name_without_its_prefix_is_added(inspector):
    inspector.add("google-t5/t5-small")
    expect(inspector.lanes.last).to_have_text("t5-small")


def test_the_hub_cache_is_offered(inspector):
    real.path("roberta")
    inspector.page.reload()
    box = inspector.sidebar.get_by_role("combobox")
    box.click()
    box.press_sequentially("roberta-base")
    inspector.page.get_by_role("option", name="FacebookAI/roberta-base", exact=True).click()
    expect(inspector.lanes.last).to_have_text("roberta-base")


def test_a_folder_can_be_uploaded(inspector, tmp_path):
    folder = shutil.copytree(DEMOS / "unigram", tmp_path / "mine")
    (folder / "model.safetensors").write_bytes(b"weights")
    inspector.upload(folder)
    expect(inspector.lanes.last).to_have_text("unigram_demo")


@pytest.mark.kept_tab
def test_options_reach_their_tokenizer_alone(inspector):
    inspector.paste("A b")
    inspector.sidebar.get_by_role("button", name="Options").click()
    inspector.page.get_by_test_id("stPopoverBody").get_by_text("Add BOS").nth(1).click()
    expect(inspector.cell(1).locator(".inserted .label")).to_have_text(["<s>"])
    inspector.page.keyboard.press("Escape")
    inspector.page.get_by_text("Template tokens").click()
    expect(inspector.view.locator(".scroller .inserted")).to_have_count(1)


@pytest.mark.kept_tab
@pytest.mark.with_chart
def test_the_chart_the_table_and_the_way_back(inspector):
    page = inspector.page
    inspector.paste("a=😀")
    expect(page.get_by_test_id("stVegaLiteChart")).to_contain_text("bert-base-uncased")
    inspector.tab("Token table")
    expect(page.get_by_test_id("stDataFrame")).to_contain_text("f0 9f 98")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert "gpt2,1,28,'=,3d,1,2,normal" in download.value.path().read_text(encoding="utf-8")
    inspector.tab("Decode ids")
    page.get_by_label("Ids", exact=True).fill("[15496, 995]")
    expect(page.locator(".st-key-decoded_view .cell")).to_have_text("Hello world")
    page.get_by_label("Ids", exact=True).fill("99999")
    expect(page.get_by_text("gpt2 has no id 99999")).to_be_visible()


@pytest.mark.kept_tab
def test_yaml_shows_what_was_cut_or_replaced(inspector):
    inspector.add("demo:yaml")
    expect(inspector.lanes).to_have_count(4)
    inspector.paste(f"k: [{'a' * 66}, {'b' * 256}]")
    inspector.page.get_by_text("Read as YAML", exact=True).first.click()
    expect(inspector.cell(3).locator(".truncated")).to_have_text("aa")
    inspector.tab("YAML fields")
    expect(inspector.page.get_by_text("1 cut and 1 replaced")).to_be_visible()
    inspector.editor.fill("a: [")
    expect(inspector.view.get_by_role("alert")).to_contain_text("Not valid YAML at line 1")


@pytest.mark.parametrize("launcher", ["tokviz", thorough("streamlit")])
def test_the_first_start_is_offline_and_on_loopback(browser, launcher, tmp_path):
    port = free_port()
    options = {
        "cwd": tmp_path,
        "env": {**os.environ, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"},
    }
    if launcher == "tokviz":
        launch = app(port=port, **options)
    else:
        command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py"]
        command += ["--server.headless=true", f"--server.port={port}"]
        launch = server(command, port, **options)
    with launch as url:
        inspector = Inspector(browser, url)
        requests = []
        inspector.page.on("request", lambda request: requests.append(request.url))
        inspector.page.reload()
        expect(inspector.lanes).to_have_text(["unigram_demo", "bpe_demo", "pa_demo"])
        expect(inspector.page.get_by_test_id("stVegaLiteChart")).to_be_visible()
        inspector.page.close()
        assert [r for r in requests if not r.startswith((url, "blob:", "data:"))] == []
        if sys.platform == "linux":  # This fails if the server took the port on every interface.
            socket.create_server(("127.0.0.2", port)).close()


@pytest.mark.slow
def test_the_browser_is_opened(tmp_path):
    opener, opened = tmp_path / "opener", tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}\n')
    opener.chmod(0o755)
    port = free_port()
    environment = {**os.environ, "BROWSER": str(opener)}
    with server([*TOKVIZ, "--port", str(port)], port, env=environment) as url:
        wait_until(lambda: opened.exists() and opened.read_text(), seconds=10)
    assert opened.read_text() == f"{url}/"


def test_an_assumption_can_be_changed(inspector, tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\na\n")
    inspector.paste("A")
    inspector.add(tmp_path)
    lane = inspector.view.locator(".lane").nth(3)
    expect(lane).to_contain_text("0 unknown")
    inspector.sidebar.get_by_role("button", name="Options").click()
    inspector.choose("Lowercase", "no")
    expect(lane).to_contain_text("1 unknown")
    expect(inspector.sidebar).to_contain_text("lowercase=no (as chosen)")


@pytest.mark.kept_tab
def test_the_browser_cannot_start_a_command(inspector, tmp_path):
    inspector.add(f"exec:touch {tmp_path / 'ran'}")
    expect(inspector.sidebar.get_by_role("alert")).to_contain_text("cannot start a command")
    assert not (tmp_path / "ran").exists()


def test_a_text_in_another_encoding(inspector, tmp_path):
    (tmp_path / "old.txt").write_text("café", encoding="cp1252")
    inspector.page.get_by_role("button", name="Open a file").click()
    inspector.page.locator("input[type=file]").last.set_input_files(tmp_path / "old.txt")
    expect(inspector.page.get_by_text("old.txt: not UTF-8 text")).to_be_visible()
    inspector.choose("Encoding", "cp1252")
    expect(inspector.editor).to_have_value("café")


def test_a_tokenizer_that_hangs_leaves_the_others_working(browser, tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": LETTERS} | split(BACKTRACKING)))
    with app(tmp_path, "bytes", env={**os.environ, "TOKVIZ_TIMEOUT": "3"}) as url:
        inspector = Inspector(browser, url)
        inspector.paste(STALLING)
        expect(inspector.view.get_by_role("alert")).to_contain_text("did not finish in time")
        expect(inspector.lanes).to_have_text(["bytes"])
        inspector.paste("a")
        expect(inspector.lanes).to_have_count(2)
        inspector.page.close()
