import json
from copy import deepcopy

import pytest

import tokviz
from tests import folders, real
from tests.analysis.diff.pairs import CUT, METASPACE, add_bos, native, save
from tokviz.formats import exporting
from tokviz.model.byte_alphabet import spell_bytes

GPT2, SMOLLM2 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"


def serious(name):
    return {f.code: f for f in tokviz.lint(name).findings if f.severity != "info"}


@pytest.mark.slow
def test_nothing_untrue_of_gpt2():
    assert serious(real.directory(GPT2)) == {}


@pytest.mark.slow
def test_smollm2():
    found = serious(real.directory(SMOLLM2))
    assert found.keys() == {"missing-bytes", "class-rebuilds-pipeline", "pad-is-eos"}
    assert found["missing-bytes"].message.startswith("21 of the 256 bytes")
    assert {finding.severity for finding in found.values()} == {"warning"}
    example = found["missing-bytes"].example
    assert native(real.path("smollm2"))(example)[1] == "ab" != example


@pytest.mark.slow
def test_what_bert_does_by_design_is_info():
    findings = tokviz.lint(real.directory("google-bert/bert-base-uncased")).findings
    assert {finding.severity for finding in findings} == {"info"}
    assert any("“hello, world”" in finding.message for finding in findings)


@pytest.mark.slow
@pytest.mark.thorough
def test_xlm_rs_files_disagree():
    findings = tokviz.lint(real.directory("FacebookAI/xlm-roberta-base")).findings
    messages = " ".join(f.message for f in findings if f.code == "files-disagree")
    assert "ids +1" in messages
    assert "The normalizers differ" in messages


def test_the_small_bpe_loses_text_in_silence(run):
    status, output = run("lint", "demo:small-bpe", "--json")
    errors = {f["code"]: f["example"] for f in output["findings"] if f["severity"] == "error"}
    assert (status, [*errors]) == (1, ["missing-bytes"])
    assert tokviz.load("demo:small-bpe").inspect(errors["missing-bytes"]).counts.lost_bytes


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("bytes", set()),
        ("demo:unigram", set()),
        ("demo:pa", set()),
        ("demo:chat", {"double-bos"}),
        ("demo:codepoint", {"pad-is-unk"}),
        ("demo:char", {"lossy-round-trip"}),
        ("demo:regressed", {"unreachable-token"}),
    ],
)
def test_the_demos(name, codes):
    assert serious(name).keys() == codes


def wrong_bos(tree):
    add_bos(tree)
    tree["post_processor"]["special_tokens"]["<s>"]["ids"] = [2]


PADDING = {"strategy": {"Fixed": 8}, "direction": "Right", "pad_type_id": 0}


@pytest.fixture(scope="module")
def small_llama(tmp_path_factory):
    """Return the `tokenizer.json` of a small BPE with byte fallback."""
    files = {"sp.model": folders.sentencepiece_model("llama")}
    folder = folders.write(tmp_path_factory.mktemp("llama"), files)
    return exporting.tokenizer_json(tokviz.load(folder / "sp.model")._backend)


def add_token(tree, content, gap=0):
    id = len(tree["model"]["vocab"]) + gap
    tree["added_tokens"].append(exporting.added_token(id, content, special=False))


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("byte-fallback-off", lambda tree: tree["model"].update(byte_fallback=False)),
        ("missing-bytes", lambda tree: tree["model"]["vocab"].pop("<0x0A>")),
        ("id-gap", lambda tree: tree["model"]["vocab"].update({"<0x0A>": 40000})),
        ("duplicate-id", lambda tree: tree["model"]["vocab"].update(zzzz=300)),
        ("baked-truncation", lambda tree: tree.update(truncation=CUT)),
        ("baked-padding", lambda t: t.update(padding=PADDING | {"pad_id": 1, "pad_token": "<s>"})),
        ("encoding-fails", lambda tree: tree.update(truncation=CUT | {"strategy": "OnlySecond"})),
        ("baked-dropout", lambda tree: tree["model"].update(dropout=0.1)),
        ("template-id-mismatch", wrong_bos),
        ("added-id-mismatch", lambda tree: add_token(tree, "<new>", gap=5)),
        ("control-not-special", lambda tree: add_token(tree, "<|im_end|>")),
        ("lossy-round-trip", lambda tree: tree.update(decoder=METASPACE)),
        ("encoding-fails", lambda t: t["model"].update(byte_fallback=False, unk_token="<none>")),
    ],
)
def test_each_fault(code, change, small_llama, tmp_path):
    def codes(tree):
        findings = tokviz.lint(save(tree, tmp_path / "t")).findings
        assert all(finding.fix or finding.why_not_fixed for finding in findings)
        return {f.code for f in findings if f.severity != "info" or f.code == "control-not-special"}

    faulty = deepcopy(small_llama)
    change(faulty)
    assert code in codes(faulty) - codes(small_llama)


def test_padding_that_is_unknown_matters_only_if_some_text_is(small_llama, tmp_path):
    tree = deepcopy(small_llama) | {"padding": PADDING | {"pad_id": 0, "pad_token": "<unk>"}}
    assert "pad-is-unk" not in serious(save(tree, tmp_path / "whole"))
    del tree["model"]["vocab"]["<0xF0>"]
    assert "pad-is-unk" in serious(save(tree, tmp_path / "lacking"))


@pytest.mark.parametrize(
    ("byte", "severity"),
    [(0x04, "warning"), (0xF1, "warning"), (0x09, "error"), (0x85, "error"), (0xF3, "error")],
)
def test_a_missing_byte_is_an_error_only_if_writing_needs_it(byte, severity, tmp_path):
    lacking = spell_bytes(bytes([byte]))
    tree = folders.tokenizer_json() | {"added_tokens": []}
    alphabet = [piece for piece in tree["model"]["vocab"] if len(piece) == 1 and piece != lacking]
    tree["model"] |= {"vocab": {piece: id for id, piece in enumerate(alphabet)}, "merges": []}
    assert serious(save(tree, tmp_path / "t"))["missing-bytes"].severity == severity


@pytest.mark.slow
def test_a_stale_merges_file(tmp_path):
    folder = real.copy(
        real.abridged("gpt2"), tmp_path, "tokenizer.json", "vocab.json", "merges.txt"
    )
    merges = (folder / "merges.txt").read_text("utf-8")
    (folder / "merges.txt").write_text(merges.removesuffix("Ġg azed\n"), "utf-8")
    assert serious(folder)["files-disagree"].example == " gazed"
    (folder / "merges.txt").write_text(merges, "utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": True}))
    assert "do_lower_case" in serious(folder)["files-disagree"].message
