"""`tokviz edit --fix`. Each fault is put into a sound model, which the fix must give back."""

import pytest
from tokenizers import Tokenizer

import tokviz
from tests import folders
from tests.building.written import TEXTS, contents, native_ids, stored
from tokviz.formats import exporting
from tokviz.formats.huggingface import steps

pytestmark = pytest.mark.usefixtures("fewer_probes")

TRUNCATION = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
PADDING = {"strategy": {"Fixed": 64}, "direction": "Left", "pad_to_multiple_of": None}
PADDING |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "<|endoftext|>"}


def template(*ids, stated=1):
    step = steps.template([*ids, None])
    step["special_tokens"]["1"] |= {"tokens": ["<|im_start|>"], "ids": [stated]}
    return step


def sound_model():
    files = folders.chat_model(tokenizer_class="PreTrainedTokenizerFast", chat_template=...)
    files["tokenizer.json"]["post_processor"] = template(1)
    return files


def codes(findings):
    return {finding.code for finding in findings if finding.severity != "info"}


@pytest.mark.parametrize(
    ("code", "file", "keys"),
    [
        ("baked-truncation", "tokenizer.json", {"truncation": TRUNCATION}),
        ("encoding-fails", "tokenizer.json", {"truncation": TRUNCATION | {"stride": 3}}),
        ("baked-padding", "tokenizer.json", {"padding": PADDING}),
        ("template-id-mismatch", "tokenizer.json", {"padding": PADDING | {"pad_id": 7}}),
        ("template-id-mismatch", "tokenizer.json", {"post_processor": template(1, stated=9)}),
        ("double-bos", "tokenizer.json", {"post_processor": template(1, 1)}),
        ("lossy-round-trip", "tokenizer.json", {"decoder": None}),
        ("config-id-mismatch", "config.json", {"bos_token_id": 70, "eos_token_id": 1}),
        ("config-id-mismatch", "generation_config.json", {"eos_token_id": 99_999}),
        ("config-id-mismatch", "generation_config.json", {"eos_token_id": None}),
    ],
)
def test_a_fault_is_mended(code, file, keys, tmp_path):
    files = sound_model()
    sound = folders.write(tmp_path / "sound", files)
    faulty = folders.write(tmp_path / "faulty", files | {file: files[file] | keys})
    assert code in tokviz.lint(faulty).fixable
    result = tokviz.edit(faulty, out := tmp_path / "out", fix=True)
    assert code in codes(result.findings_gone)
    assert not codes(tokviz.lint(out).findings)
    assert not codes(result.findings_new)
    assert stored(out, file) == stored(sound, file) or code == "lossy-round-trip"
    assert native_ids(out, TEXTS, specials=True) == native_ids(sound, TEXTS, specials=True)
    native = Tokenizer.from_file(str(out / "tokenizer.json"))
    assert native.decode_batch(native_ids(out, TEXTS)) == TEXTS


def test_saved_settings_go_from_the_config_too(tmp_path):
    files = sound_model()
    files["tokenizer.json"] |= {"truncation": TRUNCATION, "padding": PADDING}
    files["tokenizer.json"]["model"]["dropout"] = 0.1
    config = files["tokenizer_config.json"]
    saved = config | {"max_length": 4, "stride": 0, "pad_to_multiple_of": None}
    del saved["pad_token"]
    source = folders.write(tmp_path / "model", files | {"tokenizer_config.json": saved})
    tokviz.edit(source, tmp_path / "out", fix=True)
    assert stored(tmp_path / "out", "tokenizer_config.json") == config | {"padding_side": "left"}
    assert stored(tmp_path / "out")["model"]["dropout"] is None


def test_the_end_of_a_turn_joins_the_stop_ids_in_each_file(tmp_path):
    files = folders.chat_model(tokenizer_class=...)
    files["config.json"] = {"model_type": "llava", "text_config": {"eos_token_id": 0}}
    files["generation_config.json"] |= {"eos_token_id": 0}
    result = tokviz.edit(folders.write(tmp_path / "model", files), out := tmp_path / "o", fix=True)
    assert codes(result.findings_gone) == {"turn-end-not-stop"}
    assert stored(out, "generation_config.json")["eos_token_id"] == [0, 2]
    assert stored(out, "config.json") == {
        "model_type": "llava",
        "text_config": {"eos_token_id": [0, 2]},
    }


def test_byte_fallback_is_switched_on_with_its_decoder(tmp_path):
    bare = folders.write(tmp_path / "bare", {"sp.model": folders.sentencepiece_model("llama")})
    content = exporting.tokenizer_json(tokviz.load(bare)._backend)
    content["model"]["byte_fallback"] = False
    content["decoder"] = steps.metaspace("always")
    source = folders.write(tmp_path / "model", {"tokenizer.json": content})
    result = tokviz.edit(source, tmp_path / "out", fix=True)
    assert "byte-fallback-off" in codes(result.findings_gone)
    native = Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    assert native.decode(native.encode("a 𐍈").ids) == "a 𐍈"


def test_the_others_are_listed_with_a_reason_and_no_file_changes(run, tmp_path):
    source = folders.write(
        tmp_path / "model",
        folders.chat_model(tokenizer_class="PreTrainedTokenizerFast", pad_token="<|im_end|>"),
    )
    folders.write(source, {"config.json": None, "generation_config.json": None})
    status, result = run("edit", source, "--fix", "--out", tmp_path / "out", "--json")
    assert (status, result["verdict"]) == (0, "identical")
    assert contents(tmp_path / "out") == contents(source)
    reasons = {finding["code"]: finding["reason"] for finding in result["not_fixed"]}
    assert reasons.keys() == {finding.code for finding in tokviz.lint(source).findings}
    assert "--role pad=" in reasons["pad-is-eos"]
