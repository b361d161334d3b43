"""`needs-transformers-5`, and what tokviz writes, against the real transformers 4.57 and 5."""

import json

import pytest

import tokviz
from tests import folders, random_folders, real, transformers_4
from tests.building.written import TEXTS
from tests.scale import scaled, thorough
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.lint.rules.needs_transformers_5 import check
from tokviz.formats.auto.tables import TABLES_4_FILE
from tokviz.loading.handle import file_view
from tokviz.runtime.resources import DEMOS

pytestmark = pytest.mark.slow

CONFIG = "tokenizer_config.json"
ALL_TEXTS = [*TEXTS, *random_folders.TEXTS]


def results(folder):
    """Run this one rule, and return its findings and its notices."""
    handle = tokviz.load(folder)._handle
    found = [*check(Context(handle, file_view(handle)))]
    return [f for f in found if isinstance(f, Finding)], [n for n in found if isinstance(n, str)]


def both_ids(folder, texts=ALL_TEXTS):
    return transformers_4.ids(folder, texts), real.auto_tokenizer(folder)(texts)["input_ids"]


def check_is_true(folder):
    """Hold the rule to both versions, and return what it said."""
    findings, notices = results(folder)
    if notices:
        return "not checked"
    old, new = both_ids(folder)
    if not findings:
        assert old == new, folder
        return "alike"
    (finding,) = findings
    assert (old is None) == ("cannot load" in finding.message), folder
    if old is None:
        return "refused"
    (old,), (new,) = both_ids(folder, [finding.example or ""])
    assert old != new, folder
    return "other ids"


def test_the_tables_are_those_of_transformers_4():
    assert json.loads(TABLES_4_FILE.read_bytes()) == transformers_4.tables()


def test_random_folders(tmp_path):
    seeds = range(scaled(30, 600))
    said = [check_is_true(folders.write(tmp_path / f"{n}", random_folders.files(n))) for n in seeds]
    assert {*said} == {"alike", "refused", "other ids", "not checked"}


@pytest.mark.parametrize(
    ("repository", "said"),
    [
        thorough("HuggingFaceTB/SmolLM2-135M-Instruct", "other ids"),
        ("google-bert/bert-base-uncased", "alike"),
        thorough("openai-community/gpt2", "alike"),
        thorough("FacebookAI/roberta-base", "alike"),
        thorough("openai/whisper-tiny", "alike"),
        thorough("sentence-transformers/all-mpnet-base-v2", "alike"),
        thorough("google-t5/t5-small", "alike"),
        thorough("FacebookAI/xlm-roberta-base", "alike"),
    ],
)
def test_a_published_model_gets_no_warning(repository, said):
    assert check_is_true(real.directory(repository)) == said
    assert {finding.severity for finding in results(real.directory(repository))[0]} <= {"info"}


@pytest.mark.parametrize("case", [thorough(c) for c in folders.SENTENCEPIECE_CLASSES[:-2]])
def test_each_class_as_version_5_saves_it(case, tmp_path):
    source = folders.write(tmp_path / "source", folders.sentencepiece_files(*case))
    real.auto_tokenizer(source).save_pretrained(tmp_path / "saved")
    check_is_true(source)
    check_is_true(tmp_path / "saved")


def saved_by_5(tmp_path, **config):
    template = "{{ image_token }}" + folders.CHATML
    files = folders.chat_model(chat_template=template, image_token="<image>", **config)
    tokenizer = real.auto_tokenizer(folders.write(tmp_path / "source", files))
    tokenizer.add_special_tokens({"extra_special_tokens": ["<a>"]})
    tokenizer.save_pretrained(tmp_path / "saved")
    return tmp_path / "saved"


@pytest.mark.parametrize(
    "name", ["TokenizersBackend", "Qwen3_5Tokenizer", thorough("Qwen2Tokenizer")]
)
def test_a_folder_saved_by_version_5_is_refused_until_it_is_fixed(name, tmp_path):
    saved, fixed = saved_by_5(tmp_path, tokenizer_class=name), tmp_path / "fixed"
    (finding,) = (f for f in tokviz.lint(saved).findings if f.code == "needs-transformers-5")
    assert finding.severity == "warning"
    assert "has a list in extra_special_tokens" in finding.message
    old, expected = both_ids(saved)
    assert old is None

    assert not tokviz.edit(saved, fixed, fix=True).causes
    assert both_ids(fixed) == (expected, expected)
    assert results(fixed) == ([], [])
    messages = [{"role": "user", "content": "a"}]
    assert transformers_4.chat(fixed, messages).startswith("<image>")


def test_a_named_token_that_only_version_5_gives_the_template(tmp_path):
    config = {"chat_template": "a{{ image_token }}", "image_token": "<|im_end|>"}
    folders.write(tmp_path, folders.chat_model(**config))
    assert transformers_4.chat(tmp_path, [{"role": "user", "content": ""}]) == "a"
    ((finding,), _) = results(tmp_path)
    assert "writes image_token, which transformers 4.57 leaves empty" in finding.message


def test_a_bos_that_only_version_4_adds_is_a_warning_that_no_edit_decides(tmp_path):
    files = folders.chat_model(tokenizer_class="LlamaTokenizer", add_bos_token=True)
    ((finding,), _) = results(folders.write(tmp_path / "source", files))
    assert (finding.severity, finding.fix) == ("warning", None)
    assert "gives 1 in transformers 4.57, and no ids in version 5" in finding.message
    tokviz.edit(tmp_path / "source", tmp_path / "out", add_token=["new"])
    assert both_ids(tmp_path / "out", [""]) == ([[1]], [[]])


SOURCES = {
    "Llama": lambda: folders.sentencepiece_files(*folders.SENTENCEPIECE_CLASSES[0]),
    "T5": lambda: folders.sentencepiece_files("T5Tokenizer", "t5", "spiece.model"),
    "only a model": lambda: {"sp.model": folders.sentencepiece_model("unigram")},
    "merges": lambda: (
        random_folders.bare(folders.tokenizer_json())
        | {CONFIG: {"tokenizer_class": "GPTNeoXTokenizer"}}
    ),
    "a prefix space": lambda: {"tokenizer.json": (DEMOS / "small-bpe/tokenizer.json").read_bytes()},
    "ESM": lambda: {
        "vocab.txt": "<cls>\n<pad>\n<eos>\n<unk>\nA\nT",
        CONFIG: {"tokenizer_class": "EsmTokenizer"},
    },
    "a new model type": lambda: (
        folders.chat_model(tokenizer_class=...) | {"config.json": {"model_type": "new"}}
    ),
}


def check_alike(folder):
    old, new = both_ids(folder)
    assert old == new
    assert results(folder) == ([], [])


@pytest.mark.parametrize(
    "name", [name if name in ("a prefix space", "merges") else thorough(name) for name in SOURCES]
)
def test_what_edit_and_convert_write(name, tmp_path):
    source = folders.write(tmp_path / "source", SOURCES[name]())
    tokviz.convert(source, "huggingface", tmp_path / "converted")
    check_alike(tmp_path / "converted")
    tokviz.edit(source, tmp_path / "edited", add_special=["<a>"])
    check_alike(tmp_path / "edited")
    assert real.auto_tokenizer(tmp_path / "edited").tokenize("<a>")[-1] == "<a>"


def test_a_rank_file_has_a_stand_in_for_both_and_an_older_one_gets_it(tmp_path):
    source, ranks = folders.write(tmp_path / "source", folders.chat_model()), tmp_path / "ranks"
    tokviz.convert(source, "tiktoken", ranks)
    check_alike(ranks)

    (ranks / "tokenizer.0.0.0.json").rename(ranks / "tokenizer.5.0.0.json")
    config = json.loads((ranks / CONFIG).read_bytes())
    folders.write(ranks, {CONFIG: config | {"fast_tokenizer_files": ["tokenizer.5.0.0.json"]}})
    assert check_is_true(ranks) == "refused"
    tokviz.edit(ranks, tmp_path / "fixed", fix=True)
    check_alike(tmp_path / "fixed")
