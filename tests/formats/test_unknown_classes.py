"""A folder whose class tokviz does not know says so, whatever its files and the command."""

import pytest

import tokviz
from tests import folders, random_folders
from tests.formats.bare_cases import rank_lines

CONFIG = "tokenizer_config.json"
OWN_CODE = {"auto_map": {"AutoTokenizer": ["home.HomeTokenizer", None]}}
FILES = {
    "json": lambda: {"tokenizer.json": folders.tokenizer_json()},
    "word-piece": lambda: {"tokenizer.json": folders.tokenizer_json("word-piece")},
    "merges": lambda: random_folders.bare(folders.tokenizer_json()),
    "lines": lambda: {"vocab.txt": "[UNK]\na\n##a"},
    "characters": lambda: {"vocab.json": {"a": 0, "b": 1, "<unk>": 2}},
    "ranks": lambda: {"qwen.tiktoken": rank_lines({bytes([n]): n for n in range(256)})},
    "sentencepiece": lambda: {"spiece.model": folders.sentencepiece_model("t5")},
    "tekken beside": lambda: FILES["json"]() | {"tekken.json": "{}"},
}


@pytest.mark.parametrize(
    ("kind", "config", "model", "words"),
    [
        ("lines", {"tokenizer_class": "BertJapaneseTokenizer"}, None, "class BertJapaneseTok"),
        ("merges", None, {"model_type": "biogpt"}, "class BioGptTokenizer"),
        ("characters", None, {"tokenizer_class": "VitsTokenizer"}, "class VitsTokenizer"),
        ("sentencepiece", None, {"model_type": "siglip"}, "class SiglipTokenizer"),
        ("ranks", OWN_CODE, None, "own class HomeTokenizer"),
        ("json", OWN_CODE, {"model_type": "qwen2"}, "own class HomeTokenizer"),
        (
            "json",
            None,
            {"model_type": "encoder-decoder", "encoder": {"model_type": "xglm"}},
            "XGLM",
        ),
        ("json", {"tokenizer_class": "MarianTokenizer"}, None, "what MarianTokenizer makes of"),
        ("word-piece", {"tokenizer_class": "GPT2Tokenizer"}, None, "what GPT2Tokenizer makes of"),
        ("sentencepiece", {"tokenizer_class": "GPT2Tokenizer"}, None, "what GPT2Tokenizer makes"),
        ("tekken beside", None, {"model_type": "mistral"}, "If mistral-common is installed"),
    ],
)
def test_however_the_class_was_chosen(kind, config, model, words, tmp_path):
    folders.write(tmp_path, FILES[kind]() | {CONFIG: config, "config.json": model})
    notices = tokviz.load(tmp_path).inspect("a").notices
    (notice,) = (notice for notice in notices if notice.code == "unknown-class")
    assert words in notice


@pytest.mark.slow
@pytest.mark.usefixtures("fewer_probes")
def test_in_every_command(run, tmp_path):
    files = folders.chat_model(tokenizer_class="HomeTokenizer")
    first, model = (folders.write(tmp_path / "run" / f"checkpoint-{n}", files) for n in (1, 2))
    (data := tmp_path / "data.jsonl").write_text('{"text": "a b"}\n')
    (messages := tmp_path / "messages.json").write_text('[{"role": "user", "content": "a"}]')
    commands = [
        ("show", model, "--text", "a"),
        ("count", model, data),
        ("stats", model, "--corpus", data),
        ("vocab", model),
        ("chat", model, "--messages", messages),
        ("lint", model),
        ("audit", model, data),
        ("diff", first, model),
        ("history", model.parent),
        ("snapshot", model, "--out", tmp_path / "snapshot"),
        ("check", model, tmp_path / "snapshot"),
        ("edit", model, "--add-token", "new", "--dry-run"),
        ("convert", model, "--to", "huggingface", "--out", tmp_path / "out"),
    ]
    outputs = {words[0]: " ".join(run(*words)[1].split()) for words in commands}
    assert {
        name: out for name, out in outputs.items() if "class HomeTokenizer, so" not in out
    } == {}
