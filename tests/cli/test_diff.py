import json
import subprocess
import sys

import pytest

from tests.analysis.diff.pairs import ROWS, native
from tokviz.corpus import batch, lines
from tokviz.runtime.resources import DEMOS, SAMPLE_TEXTS

EXAMPLE = ["demo:bpe", "demo:regressed"]


@pytest.mark.slow
def test_json(run, tmp_path):
    status, output = run("diff", *ROWS["last merge"].files(tmp_path, whole=True), "--json")
    assert (status, output["version"], output["verdict"]) == (1, 1, "different")
    assert output["documents"] == {"total": 0, "different": 0}
    (cause,) = output["causes"]
    assert (
        cause.items()
        >= {
            "stage": "model",
            "summary": "The merge Ġg + azed (rank 49999) was removed.",
            "witness": " gazed",
            "old_ids": [50255],
            "new_ids": [308, 13865],
            "documents": 0,
        }.items()
    )


def test_exit_status(run):
    assert run("diff", "demo:bpe", "demo:bpe")[0] == 0
    assert run("diff", *EXAMPLE, "--text", "a")[0] == 0
    assert run("diff", "demo:bpe", "/no/such") == (
        2,
        "tokviz: /no/such: no such file or directory.\n",
    )


def test_a_corpus_is_counted_as_the_library_counts_it(run, monkeypatch):
    files = sorted((SAMPLE_TEXTS / "parallel").iterdir())
    old, new = (native(DEMOS / name[5:] / "tokenizer.json") for name in EXAMPLE)
    rows = [
        (f.stem, old(t)[0], new(t)[0]) for f in files for t in f.read_text("utf-8").splitlines()
    ]
    status, output = run("diff", *EXAMPLE, "--corpus", SAMPLE_TEXTS / "parallel", "--json")
    assert status == 1
    assert output["documents"] == {"total": len(rows), "different": sum(a != b for _, a, b in rows)}
    assert output["tokens"]["new"] == sum(len(ids) for _, _, ids in rows)
    changed = {group["group"]: group["different"] for group in output["groups"]}
    assert changed == {f.stem: sum(a != b for g, a, b in rows if g == f.stem) for f in files}

    model = output["causes"][-1]
    assert model["documents"] == sum(428 in ids for _, ids, _ in rows)
    worst = model["examples"][0]
    text = (
        (SAMPLE_TEXTS / "parallel" / "eng_Latn.txt")
        .read_text("utf-8")
        .splitlines()[worst["line"] - 1]
    )
    assert (worst["text"], worst["file"][-12:]) == (text, "eng_Latn.txt")

    for module in (batch, lines):
        monkeypatch.setattr(module, "CHARACTERS", 900)
    assert run("diff", *EXAMPLE, "--corpus", SAMPLE_TEXTS / "parallel", "--json")[1] == output


def test_groups_from_a_field(run, tmp_path):
    rows = [
        {"body": "in the end", "meta": {"lang": "en"}},
        {"body": "Ende", "meta": {"lang": "de"}},
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = ["--corpus", tmp_path, "--field", "body", "--group-by", "meta.lang", "--json"]
    groups = run("diff", *EXAMPLE, *options)[1]["groups"]
    assert [(group["group"], group["different"]) for group in groups] == [("en", 1), ("de", 0)]


@pytest.mark.slow
def test_a_decoder_and_a_renumbering_show_in_a_corpus(run, tmp_path):
    (tmp_path / "corpus").write_text("hello\nthe zebra\n")
    for name in ("decoder", "ids"):
        output = run(
            "diff", *ROWS[name].files(tmp_path), "--corpus", tmp_path / "corpus", "--json"
        )[1]
        assert output["documents"] == {"total": 2, "different": 1}
        assert {cause["stage"] for cause in output["causes"]} == {name}


@pytest.mark.slow
def test_the_terminal_gets_no_escapes_or_markup(run):
    output = run("diff", "demo:bpe", "bytes", "--text", "[red]\x1b[2J")[1]
    assert "\x1b" not in output
    assert "[red]⟨ESC⟩[2J" in output


@pytest.mark.slow
@pytest.mark.parametrize("form", [[], ["--json"]])
@pytest.mark.parametrize(("new", "status"), [("demo:bpe", 0), ("demo:regressed", 1)])
def test_a_closed_pipe_leaves_the_status_as_it_is(new, status, form):
    command = [sys.executable, "-m", "tokviz", "diff", "demo:bpe", new, "--text", " the", *form]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", status)
