"""`diff` and `check` on all that reaches a model. transformers confirms each witness."""

import json
import random
import re

import pytest
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing

import tokviz
from tests import gguf_files, real
from tests.folders import CHATML, chat_model, sentencepiece_files, tokenizer_json, write

pytestmark = pytest.mark.usefixtures("fewer_probes")

SOUND = chat_model()


def both(run, folder, old, new):
    """Return the JSON of `diff` and of `check`, each with its exit status as `status`."""
    old, new = write(folder / "old", old), write(folder / "new", new)
    corpus = write(folder, {"corpus.txt": "Hello there\n"}) / "corpus.txt"
    assert run("snapshot", old, "--corpus", corpus, "--out", folder / "snapshot")[0] == 0
    results = run("diff", old, new, "--json"), run("check", new, folder / "snapshot", "--json")
    return [output | {"status": status} for status, output in results]


def with_file(name, **keys):
    return SOUND | {name: SOUND.get(name, {}) | keys}


def chat_ids(folder, conversation):
    try:
        return real.auto_tokenizer(folder).apply_chat_template(
            conversation["messages"],
            tools=conversation["tools"],
            add_generation_prompt=conversation["add_generation_prompt"],
            return_dict=False,
            **conversation["variables"],
        )
    except Exception:
        return None


SAME = {
    "a new version": with_file("generation_config.json", transformers_version="5.0.0"),
    "sampling": with_file("generation_config.json", temperature=0.5),
    "the architecture": with_file("config.json", hidden_size=8),
    "where it was loaded": chat_model(name_or_path="/runs/7", backend="tokenizers"),
    "a default stated": chat_model(clean_up_tokenization_spaces=False, padding_side="right"),
    "one stop id in a list": with_file("generation_config.json", eos_token_id=[2]),
    "a role as an object": chat_model(
        eos_token={"__type": "AddedToken", "content": "<|im_end|>", "special": True}
    ),
    "the Fast class": chat_model(tokenizer_class="GPT2TokenizerFast"),
    "the template in a file": chat_model(chat_template=...) | {"chat_template.jinja": CHATML},
    "a list of one template": chat_model(chat_template=[{"name": "default", "template": CHATML}]),
    "a comment in it": chat_model(chat_template="{# ChatML #}" + CHATML.replace("{{ ", "{{")),
    "reformatted": {n: json.dumps(v, indent=3, sort_keys=True) for n, v in SOUND.items()},
    "a role map that is not read": SOUND | {"special_tokens_map.json": {"eos_token": "a"}},
}


@pytest.mark.parametrize("name", SAME)
def test_what_changes_nothing_is_identical(name, run, tmp_path):
    for output in both(run, tmp_path, SOUND, SAME[name]):
        assert (output["status"], output["verdict"], output["ids_kept"]) == (0, "identical", True)


CONFIG, GENERATION = "tokenizer_config.json", "generation_config.json"
KEYS = [
    (chat_model(eos_token="<|endoftext|>"), CONFIG, "eos_token", False),
    (chat_model(pad_token=None), CONFIG, "pad_token", False),
    (chat_model(model_max_length=8), CONFIG, "model_max_length", False),
    (chat_model(padding_side="left"), CONFIG, "padding_side", False),
    (chat_model(split_special_tokens=True), CONFIG, "split_special_tokens", True),
    (chat_model(add_prefix_space=True), CONFIG, "add_prefix_space", True),
    (chat_model(extra_special_tokens=["<new>"]), CONFIG, "extra_special_tokens", True),
    (with_file(GENERATION, eos_token_id=0), GENERATION, "eos_token_id", False),
    (with_file(GENERATION, stop_strings=["\n"]), GENERATION, "stop_strings", False),
    (with_file("config.json", eos_token_id=0), "config.json", "eos_token_id", False),
]


@pytest.mark.parametrize(("new", "file", "key", "has_text"), KEYS, ids=[row[2] for row in KEYS])
def test_a_changed_key_is_a_cause(new, file, key, has_text, run, tmp_path):
    for output in both(run, tmp_path, SOUND, new):
        (cause,) = output["causes"]
        assert (output["status"], cause["stage"]) == (1, "config")
        assert (cause["file"], cause["key"], cause["has_witness"]) == (file, key, has_text)
        assert cause["effect"] in cause["summary"]


@pytest.mark.slow
@pytest.mark.parametrize("new", [row[0] for row in KEYS if row[3]], ids=range(3))
def test_a_keys_witness_differs_in_transformers(new, tmp_path):
    folders = write(tmp_path / "old", SOUND), write(tmp_path / "new", new)
    (cause,) = tokviz.diff(*folders).causes
    ids = [real.auto_tokenizer(folder).encode(cause.witness) for folder in folders]
    assert ids == [cause.old_ids, cause.new_ids]
    assert ids[0] != ids[1]


@pytest.mark.slow
def test_cleaning_up_changes_the_decoding(tmp_path):
    files = sentencepiece_files("XLMRobertaTokenizer", "unigram", "sentencepiece.bpe.model")
    cleaning = files | {CONFIG: files[CONFIG] | {"clean_up_tokenization_spaces": True}}
    folders = write(tmp_path / "old", files), write(tmp_path / "new", cleaning)
    (cause,) = tokviz.diff(*folders).causes
    assert (cause.stage, cause.key) == ("config", "clean_up_tokenization_spaces")
    assert len({real.auto_tokenizer(folder).decode(cause.old_ids) for folder in folders}) == 2
    assert tokviz.diff(*folders, ids_only=True).passed


def test_an_unknown_key_is_listed_and_never_passed_as_identical(run, tmp_path):
    diff, check = both(run, tmp_path, SOUND, chat_model(frobnicate=3))
    for output in (diff, check):
        assert output["verdict"] == "no_difference_found"
        assert "frobnicate" in output["changes"][0]["summary"]
    assert (diff["status"], check["status"]) == (0, 1)
    assert run("check", tmp_path / "new", tmp_path / "snapshot")[1].split("\n")[1][:8] == "Changed."


def before_content(code):
    return chat_model(chat_template=CHATML.replace("{{ message.c", code + "{{ message.c"))


def named(**templates):
    listed = [{"name": name, "template": source} for name, source in templates.items()]
    return chat_model(chat_template=[{"name": "default", "template": CHATML}, *listed])


TEMPLATES = {
    "lost": (SOUND, chat_model(chat_template=...)),
    "gained": (chat_model(chat_template=...), SOUND),
    "broken": (SOUND, chat_model(chat_template=CHATML + "{% if %}")),
    "always prompts": (
        SOUND,
        chat_model(chat_template=CHATML.replace("add_generation_prompt", "1")),
    ),
    "trims": (SOUND, chat_model(chat_template=CHATML.replace("content }}", "content | trim }}"))),
    "system": (SOUND, before_content("{% if message.role == 'system' %}!{% endif %}")),
    "a rare role": (SOUND, before_content("{% if message.role == 'critic' %}!{% endif %}")),
    "the ninth turn": (SOUND, before_content("{% if loop.index == 9 %}!{% endif %}")),
    "tools": (SOUND, before_content("{% if tools %}!{% endif %}")),
    "tool calls": (SOUND, before_content("{% if message.tool_calls %}!{% endif %}")),
    "thinking": (SOUND, before_content("{{ message.reasoning_content or '' }}")),
    "a variable": (SOUND, before_content("{% if effort == 'high' %}!{% endif %}")),
    "a marker": (SOUND, before_content("{% if '/quiet' in message.content %}!{% endif %}")),
    "for tools": (named(tool_use=CHATML), named(tool_use=CHATML + "!")),
    "by name": (named(rag=CHATML), named(rag=CHATML + "!")),
    "a named one lost": (named(rag=CHATML), SOUND),
    "a file wins": (SOUND, SOUND | {"chat_template.jinja": "!" + CHATML}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TEMPLATES)
def test_a_changed_template_has_a_witness_conversation(name, run, tmp_path):
    for output in both(run, tmp_path, *TEMPLATES[name]):
        (cause,) = output["causes"]
        assert (output["status"], cause["stage"], bool(cause["template_diff"])) == (
            1,
            "chat_template",
            True,
        )
        ids = [chat_ids(tmp_path / side, cause["conversation"]) for side in ("old", "new")]
        assert ids[0] != ids[1]
        assert [cause["old_ids"], cause["new_ids"]] == [found or [] for found in ids]
        assert len(cause["conversation"]["messages"]) == (9 if "ninth" in name else 1)


@pytest.mark.parametrize("name", ["gemma3", "llama3", "qwen2_5", "qwen3"])
def test_slips_in_a_published_template(name, outside_data, tmp_path):
    """Each slip puts a letter into one string that the template writes."""
    template = (outside_data / "chat-templates" / f"{name}.jinja").read_text("utf-8")
    old = write(tmp_path / "old", chat_model(chat_template=template))
    places = [match.end() for match in re.finditer(r"\{\{-? *['\"]", template)]
    places += [match.end() for match in re.finditer(r"\+ ['\"]", template)]
    for place in random.Random(name).sample(places, min(len(places), 5)):
        slipped = f"{template[:place]}x{template[place:]}"
        new = write(tmp_path / "new", chat_model(chat_template=slipped))
        (cause,) = tokviz.diff(old, new).to_dict()["causes"]
        assert chat_ids(old, cause["conversation"]) != chat_ids(new, cause["conversation"])


@pytest.mark.slow
def test_a_template_that_hangs_is_not_identical(tmp_path, short_time_limit):
    loop = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    new = write(tmp_path / "new", chat_model(chat_template=loop + CHATML))
    (cause,) = tokviz.diff(write(tmp_path / "old", SOUND), new).causes
    assert "did not finish" in cause.new.decoded


def test_a_gguf_files_template(tmp_path):
    fields = gguf_files.small_bpe()
    files = [tmp_path / "old.gguf", tmp_path / "new.gguf"]
    for file, template in zip(files, ("a", "b"), strict=True):
        gguf_files.write(file, other={"tokenizer.chat_template": template}, **fields)
    assert [cause.stage for cause in tokviz.diff(*files).causes] == ["chat_template"]


def test_a_file_by_itself_has_lost_no_config(tmp_path):
    alone = write(tmp_path / "alone", {"mine.json": tokenizer_json()}) / "mine.json"
    result = tokviz.diff(write(tmp_path / "whole", SOUND), alone)
    assert result.verdict == "identical"
    assert "Only the tokenizers were compared" in result.notices[0]


@pytest.mark.slow
@pytest.mark.parametrize("repository", ["openai-community/gpt2", "google-bert/bert-base-cased"])
def test_saving_with_transformers_fails_no_check(repository, tmp_path):
    names = ["tokenizer.json", "tokenizer_config.json", "config.json"]
    old, new = (real.copy(repository, tmp_path / side, *names) for side in ("old", "new"))
    real.auto_tokenizer(old).save_pretrained(new)
    assert tokviz.diff(old, new).causes == []


def test_a_byte_order_mark_is_skipped_but_is_a_change_for_transformers(run, tmp_path):
    marked = SOUND | {CONFIG: "\ufeff" + json.dumps(SOUND[CONFIG])}
    for output in both(run, tmp_path, SOUND, marked):
        assert output["verdict"] == "no_difference_found"
        assert [change["key"] for change in output["changes"]] == ["byte_order_mark"]
        assert f"byte-order mark in {CONFIG}" in output["notices"][0]
    assert tokviz.diff(tmp_path / "new", tmp_path / "old").verdict == "identical"


def test_a_template_that_only_a_processor_still_finds(run, tmp_path):
    moved = chat_model(chat_template=...) | {"chat_template.json": {"chat_template": CHATML}}
    for output in both(run, tmp_path, SOUND, moved):
        assert (output["status"], output["causes"][0]["file"]) == (1, "chat_template.json")


def test_the_template_for_pairs_fails_a_check(run, tmp_path):
    def with_pair(*between):
        tokenizer = Tokenizer.from_str(json.dumps(tokenizer_json("word-piece")))
        pair = ["$A", *between, "$B", "[SEP]"]
        tokenizer.post_processor = TemplateProcessing("$A [SEP]", pair, [("[SEP]", 3)])
        return {"tokenizer.json": tokenizer.to_str()}

    diff, check = both(run, tmp_path, with_pair("[SEP]"), with_pair())
    assert "other.pair" in [change["key"] for change in diff["changes"]]
    assert check["status"] == 1


def test_marks_that_moved_are_named(tmp_path):
    templates = ["{% generation %}a{% endgeneration %}b", "{% generation %}ab{% endgeneration %}"]
    folders = [
        write(tmp_path / str(n), chat_model(chat_template=t)) for n, t in enumerate(templates)
    ]
    (change,) = tokviz.diff(*folders).changes
    assert "other text under the loss" in change.summary


def test_a_step_that_the_class_replaces_anyway(tmp_path):
    digits = write(tmp_path / "old", SOUND | {"tokenizer.json": tokenizer_json("digits")})
    plain = tokenizer_json("digits") | {"pre_tokenizer": tokenizer_json()["pre_tokenizer"]}
    result = tokviz.diff(digits, write(tmp_path / "new", SOUND | {"tokenizer.json": plain}))
    assert result.verdict == "different"
    assert [(cause.stage, cause.file_only) for cause in result.causes] == [("pre_tokenizer", True)]


@pytest.mark.slow
def test_a_sentencepiece_folder_against_its_saved_copy(run, tmp_path):
    files = sentencepiece_files("T5Tokenizer", "t5", "spiece.model")
    files[CONFIG] |= {"clean_up_tokenization_spaces": True}
    real.auto_tokenizer(write(tmp_path / "old", files)).save_pretrained(tmp_path / "new")
    assert [output["causes"] for output in both(run, tmp_path, {}, {})] == [[], []]
