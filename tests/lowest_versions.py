"""Each command works when every direct dependency is at its lower bound.

`make lowest` builds that environment and names it in `TOKVIZ_LOWEST`; a plain pytest run does not
collect this file. The tests themselves run on the pinned versions, and start the other
environment's programs outside the checkout, so those see only the installed wheel.
"""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pyarrow
import pyarrow.feather
import pyarrow.json
import pyarrow.parquet
import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from playwright.sync_api import expect

from tests import served_model, servers
from tests.browser import chromium, free_port, server, wait_until_drawn
from tests.release import cases, links
from tests.release.inputs import ROOT, write_inputs
from tests.ui.tabs import ReusingBrowser
from tokviz.runtime.resources import FAULTY_DATA

BIN = Path(os.environ["TOKVIZ_LOWEST"]).absolute() / "bin"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lowest")
    write_inputs(folder)
    rows = pyarrow.table({"text": ["the cat", "é", "a"], "lang": ["en", "fr", "en"]})
    pyarrow.parquet.write_table(rows, folder / "rows.parquet")
    shutil.copytree(FAULTY_DATA, folder / "faulty_data")
    (folder / "chat.json").write_text('[{"role": "user", "content": "Hi"}]')
    ids = pyarrow.json.read_json(FAULTY_DATA / "ids.jsonl")
    pyarrow.parquet.write_table(ids, folder / "ids.parquet")
    pyarrow.feather.write_feather(ids, folder / "ids.arrow")
    packed = pyarrow.compress((FAULTY_DATA / "ids.jsonl").read_bytes(), "zstd", asbytes=True)
    (folder / "ids.jsonl.zst").write_bytes(packed)
    return folder


@pytest.fixture(autouse=True)
def among_the_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("HF_HUB_CACHE", str(inputs / "hub"))  # Empty, so that names do download.


def tokviz(command, status=0):
    """Run a command on the lowest versions, and return its JSON, or else its text."""
    done = subprocess.run([BIN / "tokviz", *shlex.split(command)], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in command else done.stdout + done.stderr


def python(code, *arguments):
    """Run code on the lowest versions, and return the lines that it prints."""
    command = [BIN / "python", "-c", code, *arguments]
    return subprocess.check_output(command, text=True).splitlines()


def ids(result):
    return [token["id"] for token in result["tokens"]]


def page_text(name):
    return " ".join(cases.page_text(Path(name).read_text(encoding="utf-8")))


def test_every_page_of_the_app():
    """This takes longest, so it comes first."""
    port = free_port()
    command = [BIN / "tokviz", "serve", "--port", str(port), "--no-browser"]
    with server(command, port) as url, chromium(frugal=True) as browser:
        page = ReusingBrowser(browser).new_page()
        charts, tables = page.locator(".vega-embed .marks"), page.get_by_test_id("stDataFrame")

        def expect_no_exception():
            wait_until_drawn(page)
            assert page.get_by_test_id("stException").all_inner_texts() == []

        for name in links.LINKS:
            links.follow(page, url, name)
            expect_no_exception()

        for address, tab, element in [
            ("/", "Counts", charts),
            ("/", "Token table", tables),
            ("/vocabulary", "Pieces", tables),
            ("/vocabulary", "Scripts, lengths and overlap", charts),
        ]:
            page.goto(url + address)
            page.get_by_role("tab", name=tab).click()
            expect(element.first).to_be_visible()
            expect_no_exception()

        page.goto(url + "/data")
        expect(page.locator(".st-key-row .view")).to_be_visible()
        expect_no_exception()

        page.goto(url + "/train")
        page.get_by_role("button", name="Train", exact=True).click()
        expect(page.get_by_text("It is in the sidebar's list")).to_be_visible()
        expect_no_exception()


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="some bounds have wheels only up to 3.11")
def test_each_bound_is_the_installed_version():
    """The resolver passes over a bound that was never released, or that another package forbids."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"].values()
    lines = project["dependencies"] + [line for extra in extras for line in extra]
    bounds = {}
    for requirement in map(Requirement, lines):
        if requirement.marker and not requirement.marker.evaluate():
            continue
        (bound,) = [clause.version for clause in requirement.specifier if clause.operator == ">="]
        bounds[requirement.name] = Version(bound)
    del bounds["torch"]
    code = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]), sep='\\n')"
    assert dict(zip(bounds, map(Version, python(code, *bounds)), strict=True)) == bounds


def test_the_wheel_is_what_runs():
    (file,) = python("import tokviz; print(tokviz.__file__)")
    assert Path(file).resolve().is_relative_to(BIN.parent.resolve())


def test_help_lists_the_commands_that_this_file_runs():
    """Give a new command a test below, and then add it here."""
    listed = re.findall(r"^  (\w+)", tokviz("--help"), re.MULTILINE)
    assert set(listed) == {
        *("serve", "show", "count", "vocab", "chat", "diff", "snapshot", "check", "history"),
        *("lint", "audit", "verify", "stats", "train", "edit", "convert", "completion"),
    }


def test_count_vocab_and_completion():
    assert tokviz("count bytes chat.json --json")["tokens"] == Path("chat.json").stat().st_size
    assert tokviz("vocab demo:bpe ight --json")["pieces"][0]["piece"] == "ight"
    assert "--join-marks" in tokviz("completion bash")


@pytest.mark.parametrize("name", ["bpe", "unigram"])
def test_edit_and_convert(name):
    edits = "--add-token tokviz --extend 5 --corpus rows.parquet"
    assert tokviz(f"edit demo:{name} {edits} --out {name}-edited --json")["ids_kept"]
    differs = int(name == "unigram")  # Only a tokenizer.json finds <unk> in a text.
    command = f"convert demo:{name} --to huggingface --out {name}-json --json"
    assert tokviz(command, differs)["ids_kept"]


@pytest.mark.parametrize(
    "command",
    [
        "show demo:bpe demo:unigram wordpiece ranks tekken ctc --file text.txt --explain --json",
        "show bpe.gguf sentencepiece.gguf unigram.gguf wordpiece.gguf --file text.txt --json",
        "show demo:bpe demo:unigram --text 'The naïve cats' --explain",
        "lint demo:chat --json",
        "lint demo:unigram --json",
        "history demo:chat same two-changes --json",
        "chat demo:instruct --messages chat.json --set enable_thinking=true --json",
        "audit demo:instruct faulty_data --max-len 96 --candidates demo:bpe --json",
        "audit demo:instruct ids.parquet ids.arrow ids.jsonl.zst --json",
        "diff demo:chat two-changes --corpus lines.txt --json",
        "diff sentencepiece.gguf unigram.gguf --text 'a b<x>' --json",
    ],
)
def test_the_result_is_that_of_the_pinned_versions(command, run):
    status, expected = run(*shlex.split(command))
    assert status in (0, 1)
    assert tokviz(command, status) == expected


def test_a_hub_name():
    (result,) = tokviz("show hf:openai-community/gpt2 --text 'Hello world' --json")["results"]
    assert ids(result) == [15496, 995]


def test_engines():
    engine = shlex.quote(f"exec:{cases.python()} shifted.py")
    shown = tokviz(f"show bytes {engine} transformers:byt5 --text ab --no-specials --json")
    assert [ids(result) for result in shown["results"]] == [[97, 98], [100, 101], [100, 101]]


@pytest.mark.slow
def test_verify_against_a_server(tmp_path):
    model = served_model.write(tmp_path / "model")
    with servers.llama_server(served_model.convert(model)) as address:
        assert tokviz(f"verify {model} --against {address} --json")["passed"]
    assert "cannot be reached" in tokviz(f"show {address} --text a", status=2)


def test_diff():
    assert "merge" in tokviz("diff demo:bpe demo:regressed --html diff.html", status=1)
    assert "merge" in page_text("diff.html")


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["text", "json"])
def test_diff_keeps_its_status_when_nothing_reads_its_output(options):
    reader, writer = os.pipe()
    os.close(reader)
    command = [BIN / "tokviz", "diff", "demo:bpe", "demo:regressed", *options]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")  # A traceback would exit with 1 too.


def test_snapshot_and_check():
    tokviz("snapshot demo:chat --corpus lines.txt --out chat.snapshot")
    tokviz("check same chat.snapshot")
    assert "Lowercase" in tokviz("check lowercase chat.snapshot", status=1)


def test_stats():
    tokviz("stats bytes --corpus rows.parquet --group-by lang --csv stats.csv --html stats.html")
    rows = csv.DictReader(Path("stats.csv").read_text(encoding="utf-8-sig").splitlines())
    assert {row["group"]: row["tokens"] for row in rows} == {"en": "8", "fr": "2"}
    assert "French (fr)" in page_text("stats.html")


def test_stats_on_a_dask_cluster():
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = "stats demo:unigram --corpus parallel --json"
    with ExitStack() as stack:
        for words in (["scheduler", "--port", str(port)], ["worker", address, "--no-nanny"]):
            process = stack.enter_context(subprocess.Popen([BIN / "dask", *words, *loopback]))
            stack.callback(process.kill)
        assert tokviz(f"{command} --scheduler {address}") == tokviz(command)


@pytest.mark.parametrize("flavor", ["unigram", "bpe"])
def test_train(flavor):
    tokviz(f"train {flavor} --corpus parallel --vocab-size 400 --out {flavor}")
    (result,) = tokviz(f"show {flavor} --text 'the é' --json")["results"]
    assert (result["vocab_size"], result["round_trip"]) == (400, True)


def test_data_frames():
    code = """
import tokviz
print(tokviz.load("bytes").inspect("é").to_frame()["id"].tolist())
print(tokviz.show("bytes", text="a").to_frame()["id"].tolist())
print(tokviz.diff("demo:chat", "lowercase").to_frame()["stage"].tolist())
print(tokviz.stats("bytes", corpus="rows.parquet").to_frame()["tokens"].tolist())
print("severity" in tokviz.lint("demo:char").to_frame())
"""
    assert python(code) == ["[195, 169]", "[97]", "['normalizer']", "[10]", "True"]
