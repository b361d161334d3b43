"""`tokviz convert`. The native libraries and transformers read what it wrote."""

import json

import pytest
import tiktoken
from sentencepiece import SentencePieceProcessor
from tiktoken.load import load_tiktoken_bpe
from tokenizers import Tokenizer

import tokviz
from tests import byte_level, folders, gguf_files, real
from tests.building.written import (
    TEXTS,
    auto_ids,
    auto_tokenizer,
    check_alike_in_transformers_4,
    contents,
    role_ids,
    roles,
)
from tests.scale import thorough
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import SAMPLE_TEXTS


def native_ranks(folder):
    config = json.loads((folder / "tokenizer_config.json").read_bytes())
    specials = {token["content"]: int(id) for id, token in config["added_tokens_decoder"].items()}
    ranks = load_tiktoken_bpe(str(folder / "tokenizer.tiktoken"))
    encoding = tiktoken.Encoding(
        "written", pat_str=config["pat_str"], mergeable_ranks=ranks, special_tokens=specials
    )
    return lambda text: encoding.encode(text, allowed_special="all")


def native_json(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


@pytest.fixture(autouse=True)
def _no_tiktoken_cache(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")


@pytest.fixture
def model(tmp_path):
    others = {"README.md": "# Card", "onnx/notes.txt": "kept", "model.safetensors": b"weights"}
    return folders.write(tmp_path / "model", folders.chat_model(custom_key=[1]) | others)


def test_ranks_become_a_proven_tokenizer_json(run, tmp_path):
    vocabulary = byte_level.ENGLISH
    ranks = byte_level.write_ranks(tmp_path / "ranks", vocabulary.ranks, {byte_level.END: 267})
    status, result = run("convert", ranks, "--to", "huggingface", "--out", tmp_path / "o", "--json")
    assert (status, result["verdict"]) == (0, "identical")
    assert result["proof"]
    assert result["written"] == [str(tmp_path / "o" / name) for name in contents(tmp_path / "o")]
    encode = native_json(tmp_path / "o")
    for text in [*TEXTS, "xyz", "a xyz<|end|>"]:
        assert encode(text) == vocabulary.encoding().encode(text, allowed_special="all")


def test_a_byte_level_bpe_becomes_proven_ranks(run, model, tmp_path):
    status, result = run("convert", model, "--to", "TikToken", "--out", tmp_path / "o", "--json")
    assert (status, result["verdict"]) == (0, "identical")
    assert not any("Assumed" in notice for notice in result["notices"])
    texts = [*TEXTS, "<|im_start|>a<|im_end|>"]
    assert [*map(native_ranks(tmp_path / "o"), texts)] == [*map(native_json(model), texts)]


@pytest.mark.usefixtures("fewer_probes")
def test_a_step_that_ranks_cannot_hold_gives_a_witness(run, tmp_path):
    content = folders.tokenizer_json() | {"normalizer": {"type": "Lowercase"}}
    source = folders.write(tmp_path / "source", {"tokenizer.json": content})
    status, result = run("convert", source, "--to", "tiktoken", "--out", tmp_path / "o", "--json")
    assert (status, result["verdict"]) == (1, "different")
    cause = result["causes"][0]
    assert cause["old_ids"] == native_json(source)(cause["witness"])
    assert cause["new_ids"] == native_ranks(tmp_path / "o")(cause["witness"]) != cause["old_ids"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["llama", "unigram"])
@pytest.mark.usefixtures("fewer_probes")
def test_sentencepiece_keeps_its_ids_and_is_not_called_identical(kind, tmp_path):
    source = folders.write(tmp_path / "source", {"sp.model": folders.sentencepiece_model(kind)})
    result = tokviz.convert(source / "sp.model", "huggingface", tmp_path / "o")
    assert result.verdict != "identical"
    assert result.ids_kept
    processor = SentencePieceProcessor(str(source / "sp.model"))
    assert [*map(native_json(tmp_path / "o"), TEXTS)] == processor.encode(TEXTS)


@pytest.mark.slow
@pytest.mark.parametrize("kind", gguf_files.TINY)
@pytest.mark.usefixtures("fewer_probes")
def test_each_kind_of_gguf_keeps_its_ids(kind, tmp_path):
    source = gguf_files.write(tmp_path / "model.gguf", **gguf_files.TINY[kind])
    tokviz.convert(source, "huggingface", tmp_path / "o")
    assert [*contents(tmp_path / "o")] == ["tokenizer.json", "tokenizer_config.json"]
    old, new = tokviz.load(source), tokviz.load(tmp_path / "o")
    for text in ("a", "a ab", "b a"):
        assert new.encode(text) == old.encode(text)


@pytest.mark.parametrize("to", ["huggingface", "tiktoken"])
def test_the_description_and_every_key_are_kept(to, model, tmp_path):
    before = contents(model)
    result = tokviz.convert(model, to, tmp_path / "o")
    after = contents(tmp_path / "o")
    assert contents(model) == before
    for name in ("README.md", "config.json", "generation_config.json"):
        assert after[name] == before[name]
    assert json.loads(after["tokenizer_config.json"])["custom_key"] == [1]
    assert "model.safetensors" not in after
    assert any("model.safetensors" in notice for notice in result.notices)


@pytest.mark.parametrize("out", ["model", "model/inner", "."])
def test_the_source_is_never_the_destination(out, model, tmp_path):
    before = contents(tmp_path)
    with pytest.raises(TokvizError, match="source is never written to"):
        tokviz.convert(model, "huggingface", tmp_path / out, force=True)
    assert contents(tmp_path) == before


def test_force_replaces_a_tokenizer_and_nothing_else(run, model, tmp_path):
    command = ("convert", model, "--out", tmp_path / "o", "--to")
    assert run(*command, "tiktoken")[0] == 0
    status, message = run(*command, "huggingface")
    assert status == 2
    assert "--force" in message
    assert run(*command, "huggingface", "--force")[0] == 0
    assert "tokenizer.tiktoken" not in contents(tmp_path / "o")
    (tmp_path / "o" / "thesis.tex").write_text("Years of work")
    assert run(*command, "tiktoken", "--force")[0] == 2
    assert (tmp_path / "o" / "thesis.tex").exists()


@pytest.mark.parametrize(
    ("name", "to", "reason"),
    [("demo:unigram", "tiktoken", "no byte-level BPE"), ("demo:bpe", "gguf", "cannot write")],
)
def test_a_refusal_has_its_reason_and_leaves_nothing(name, to, reason, tmp_path):
    with pytest.raises(TokvizError, match=reason):
        tokviz.convert(name, to, tmp_path / "new" / "o")
    assert not [*tmp_path.iterdir()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "to"),
    [
        *((name, "huggingface") for name in ("bpe", "unigram", "char", "codepoint", "small-bpe")),
        *((name, "tiktoken") for name in ("bpe", "instruct")),
    ],
)
@pytest.mark.usefixtures("fewer_probes")
def test_transformers_gives_the_ids_and_roles_of_a_converted_demo(name, to, tmp_path):
    source = tokviz.load(f"demo:{name}")
    tokviz.convert(source, to, tmp_path / "o")
    assert auto_ids(tmp_path / "o", TEXTS) == [*map(source.encode, TEXTS)]
    assert roles(tmp_path / "o") == role_ids(source)
    check_alike_in_transformers_4(tmp_path / "o", TEXTS)


@pytest.mark.usefixtures("fewer_probes")
def test_a_missing_byte_is_named_as_the_cause(tmp_path):
    content = json.loads(byte_level.ENGLISH.tokenizer().to_str())
    vocabulary = content["model"]["vocab"]
    vocabulary["xy"] = vocabulary.pop("q")
    source = folders.write(tmp_path / "model", {"tokenizer.json": content})
    causes = {c.key: c for c in tokviz.convert(source, "tiktoken", tmp_path / "o").causes}
    assert causes["symptom.model.missing_byte"].witness == "q"
    assert "0x71" in causes["symptom.model.missing_byte"].summary
    assert "unexplained" not in [cause.stage for cause in causes.values()]


def test_a_proof_never_stands_under_no_difference_found(run, model, tmp_path):
    tokviz.convert(model, "tiktoken", tmp_path / "o")
    folders.write(tmp_path / "o", {"preprocessor_config.json": {"frobnicate": 1}})
    assert tokviz.diff(model, tmp_path / "o").verdict == "no_difference_found"
    output = run("diff", model, tmp_path / "o")[1]
    assert "Proven" in output
    assert "No difference found" not in output


@pytest.mark.slow
@pytest.mark.thorough
def test_gpt2_goes_to_ranks_and_back(tmp_path):
    source = real.directory("openai-community/gpt2")
    assert tokviz.convert(source, "tiktoken", tmp_path / "ranks").verdict == "identical"
    back = tokviz.convert(tmp_path / "ranks", "huggingface", tmp_path / "back")
    assert back.verdict == "identical"
    for folder in ("ranks", "back"):
        assert auto_ids(tmp_path / folder, TEXTS) == auto_ids(source, TEXTS)
        assert roles(tmp_path / folder) == roles(source)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["roberta", "smollm2"])
@pytest.mark.thorough
def test_ranks_that_are_wrong_are_never_silently_so(name, tmp_path):
    result = tokviz.convert(real.directory(real.HUB[name][0]), "tiktoken", tmp_path / "o")
    assert not result.passed
    original = Tokenizer.from_file(str(real.path(name)))

    def differs(text):
        try:
            ids = native_ranks(tmp_path / "o")(text)
        except BaseException as error:  # tiktoken panics on a byte without a rank.
            return type(error).__name__ == "PanicException"
        return ids != original.encode(text, add_special_tokens=False).ids

    assert any(differs(cause.witness) for cause in result.causes)
    assert "unexplained" not in [cause.stage for cause in result.causes]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "files"),
    [
        thorough("gpt2", ["vocab.json", "merges.txt", "config.json"]),
        ("roberta", ["vocab.json", "merges.txt", "config.json"]),
        ("bert", ["vocab.txt", "config.json"]),
        thorough("t5", ["spiece.model", "config.json"]),
        thorough("xlmr", ["sentencepiece.bpe.model", "config.json"]),
    ],
)
def test_a_folder_without_a_tokenizer_json_stays_the_same_to_transformers(name, files, tmp_path):
    source = real.copy(real.abridged(name), tmp_path / "source", *files, "tokenizer_config.json")
    result = tokviz.convert(source, "huggingface", tmp_path / "o")
    assert result.passed
    old, new = auto_tokenizer(source), auto_tokenizer(tmp_path / "o")
    assert new(TEXTS).input_ids == old(TEXTS).input_ids
    assert new("a", "b") == old("a", "b")
    assert roles(tmp_path / "o") == roles(source)
    check_alike_in_transformers_4(tmp_path / "o", TEXTS)
    native = Tokenizer.from_file(str(tmp_path / "o" / "tokenizer.json"))
    assert [native.encode(text).ids for text in TEXTS] == old(TEXTS).input_ids


@pytest.mark.slow
@pytest.mark.parametrize("file", [thorough("tekken_240718.json"), "tokenizer.model.v1"])
@pytest.mark.usefixtures("fewer_probes")
def test_mistrals_files(file, tmp_path):
    source = tokviz.load(real.MISTRAL_DATA / file)
    result = tokviz.convert(source, "huggingface", tmp_path / "o")
    assert result.ids_kept
    assert auto_ids(tmp_path / "o", TEXTS) == [*map(source.encode, TEXTS)]
    assert roles(tmp_path / "o") == role_ids(source)


def test_an_extended_tokenizer_with_added_tokens_becomes_proven_ranks(tmp_path):
    source = folders.write(tmp_path / "source", {"tokenizer.json": folders.tokenizer_json()})
    corpus = SAMPLE_TEXTS / "parallel" / "hin_Deva.txt"
    tokviz.edit(source, tmp_path / "edited", add_token="tokviz", extend=20, corpus=corpus)
    assert tokviz.convert(tmp_path / "edited", "tiktoken", tmp_path / "o").verdict == "identical"


@pytest.mark.slow
@pytest.mark.parametrize("token", ["x<|", thorough("|>x"), thorough("im_end")])
@pytest.mark.usefixtures("fewer_probes")
def test_added_tokens_that_overlap_across_the_two_rounds_get_no_proof(token, tmp_path):
    source = folders.write(tmp_path / "source", {"tokenizer.json": folders.tokenizer_json()})
    tokviz.edit(source, tmp_path / "edited", add_token=token)
    result = tokviz.convert(tmp_path / "edited", "tiktoken", tmp_path / "o")
    assert result.verdict != "identical"
    assert not any("split the same word" in cause.summary for cause in result.causes)


def test_config_files_that_differ_are_not_called_definitions(run, tmp_path):
    source = folders.write(tmp_path / "bare", {"vocab.txt": "[UNK]\n[CLS]\n[SEP]\na\n##b\n"})
    status, output = run("convert", source, "--to", "huggingface", "--out", tmp_path / "out")
    assert status == 0
    assert "No text that was tried differs, but the config files differ." in output
    assert "Proven: as they were read, both have the same steps" in output
