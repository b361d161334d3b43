"""`lint` on a GGUF file goes by llama.cpp's rules."""

import pytest

import tokviz
from tests.folders import CHATML
from tests.gguf_files import CONTROL, UNUSED, small_bpe, write

CODES = {"turn-end-not-stop", "config-id-mismatch", "double-bos", "control-not-special"}
CODES |= {"unreachable-token"}
OWN_END = CHATML.replace("im_end", "done")
MARKERS = ["<|im_start|>", "<|im_end|>", "<|done|>"]


@pytest.mark.parametrize(
    ("template", "changes", "expected"),
    [
        (CHATML, {}, None),
        (OWN_END, {}, "turn-end-not-stop"),
        (OWN_END, {"eot_token_id": 262}, None),
        (OWN_END, {"eos_token_id": 262}, None),
        (CHATML, {"eos_token_id": 70}, "config-id-mismatch"),
        (CHATML, {"eos_token_id": None}, "config-id-mismatch"),
        (CHATML, {"padding_token_id": 9999}, "config-id-mismatch"),
        (CHATML, {"padding_token_id": 2**32 - 1}, None),
        ("{{ bos_token }}" + CHATML, {"add_bos_token": True}, None),
        ("{{ bos_token * 2 }}" + CHATML, {"add_bos_token": True}, "double-bos"),
        (CHATML, {"last": "<|tool|>"}, "control-not-special"),
        (CHATML, {"last": "<|channel|>"}, None),
        (CHATML, {"last": "<|eot_id|>"}, None),
    ],
)
def test_a_chat_model(tmp_path, template, changes, expected):
    fields = small_bpe(normal=[*MARKERS, "[PAD263]"], user_defined=[changes.get("last", "<think>")])
    fields["token_type"][-5:-1] = [CONTROL] * 3 + [UNUSED]
    fields |= {key: value for key, value in changes.items() if key != "last"}
    file = write(tmp_path / "model.gguf", other={"tokenizer.chat_template": template}, **fields)
    findings = [f for f in tokviz.lint(file).findings if f.code in CODES]
    codes = [f.code for f in findings if f.severity != "info" or f.code == "control-not-special"]
    assert codes == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("changes", "expected", "words"),
    [
        ({"pre": None}, "warning unknown-pre-tokenizer", "tokenizer.ggml.pre"),
        ({"pre": "new"}, "warning unknown-pre-tokenizer", "tokenizer.ggml.pre"),
        ({"eos_token_id": None}, "error config-id-mismatch", "control token"),
        (small_bpe(normal=["<think>"]), "warning unreachable-token", "token type"),
        (small_bpe(normal=["think"]), "warning unreachable-token", "merges"),
    ],
)
def test_a_fault_and_its_remedy(tmp_path, changes, expected, words):
    findings = tokviz.lint(write(tmp_path / "model.gguf", **small_bpe() | changes)).findings
    (finding,) = (finding for finding in findings if finding.severity != "info")
    assert f"{finding.severity} {finding.code}" == expected
    assert words in finding.remedy
