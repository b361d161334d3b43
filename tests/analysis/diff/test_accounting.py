"""Every key and file of a folder is compared, known to be harmless, or named as not compared."""

import json
from base64 import b64encode

import pytest

import tokviz
from tests.analysis.diff.test_folders import CONFIG, GENERATION, SOUND, both, with_file
from tests.folders import CHATML, chat_model, sentencepiece_model, tokenizer_json, write

MODEL, SENTENCE = "config.json", "sentence_bert_config.json"
PROMPTS, PROCESSOR = "config_sentence_transformers.json", "preprocessor_config.json"
FILE = SOUND["tokenizer.json"]
EMBEDDER = SOUND | {
    SENTENCE: {"max_seq_length": 256, "do_lower_case": False},
    PROMPTS: {"__version__": {"pytorch": "2.1"}, "prompts": {"query": "query: "}},
    PROCESSOR: {"patch_size": 14, "image_mean": [0.5]},
    MODEL: SOUND[MODEL] | {"image_token_id": 1, "text_config": {"video_token_id": 1}},
    "vocab.json": FILE["model"]["vocab"],
    "merges.txt": "#version: 0.2\na b\n",
    "notes.yaml": "a: 1\n",
}


def changed(file, **keys):
    return EMBEDDER | {file: EMBEDDER.get(file, {}) | keys}


HARMLESS = {
    "weights": EMBEDDER | {"model.safetensors": b"\0", "model.safetensors.index.json": {}},
    "a trainer's state": EMBEDDER
    | dict.fromkeys(["optimizer.pt", "rng_state_0.pth", "training_args.bin"], b"\0")
    | {"trainer_state.json": {}, "checkpoint-5/vocab.txt": "a", "runs/events": ""},
    "for people": EMBEDDER | {"README.md": "a", "LICENSE": "b", ".gitattributes": "c"},
    "architecture": changed(MODEL, num_hidden_layers=2, rope_scaling={"factor": 2}, dtype="half"),
    "labels": changed(MODEL, label2id={"token": 0}),
    "rows to spare": changed(MODEL, vocab_size=4096),
    "sampling": changed(GENERATION, top_k=5, repetition_penalty=1.1, _from_model_config=True),
    "a null": changed(MODEL, sep_token_id=None),
    "versions": changed(PROMPTS, __version__={"pytorch": "2.9"}, similarity_fn_name="dot"),
    "defaults": changed(PROMPTS, prompts={"query": "query: ", "document": ""})
    | {SENTENCE: {"max_seq_length": 256}},
    "pixels": changed(PROCESSOR, image_mean=[0.4]),
    "saved on Windows": EMBEDDER
    | {"merges.txt": "\ufeff#version: 0.2\r\na b\r\n", "notes.yaml": "a: 1\r\n"}
    | {"vocab.json": json.dumps(EMBEDDER["vocab.json"], indent=1, sort_keys=True)},
    "a role map that agrees": EMBEDDER | {"special_tokens_map.json": {"eos_token": "<|im_end|>"}},
}


@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_known_to_be_harmless(name, run, tmp_path):
    for output in both(run, tmp_path, EMBEDDER, HARMLESS[name]):
        assert (output["status"], output["verdict"], output["not_compared"]) == (0, "identical", [])


CAUSES = {
    (SENTENCE, "max_seq_length"): changed(SENTENCE, max_seq_length=128),
    (SENTENCE, "do_lower_case"): changed(SENTENCE, do_lower_case=True),
    (SENTENCE, "unreadable"): EMBEDDER | {SENTENCE: '{"max_seq_length": 256'},
    (PROMPTS, "prompts"): EMBEDDER | {PROMPTS: None},
    (PROMPTS, "default_prompt_name"): changed(PROMPTS, default_prompt_name="query"),
    (PROCESSOR, "patch_size"): changed(PROCESSOR, patch_size=16),
    (MODEL, "image_token_id"): changed(MODEL, image_token_id=2),
    (MODEL, "text_config.video_token_id"): changed(MODEL, text_config={"video_token_id": 2}),
    (GENERATION, "sequence_bias"): changed(GENERATION, sequence_bias=[[[2], -100.0]]),
    (CONFIG, "chat_template"): changed(CONFIG, chat_template="a") | {"chat_template.jinja": CHATML},
    ("chat_template.jinja", "byte_order_mark"): EMBEDDER
    | {"chat_template.jinja": "\ufeff" + CHATML},
    (MODEL, "vocab_size"): changed(MODEL, vocab_size=10),
}


@pytest.mark.parametrize("place", CAUSES, ids=str)
def test_a_key_that_another_loader_goes_by_is_a_cause(place, run, tmp_path):
    for output in both(run, tmp_path, EMBEDDER, CAUSES[place]):
        assert (output["status"], output["verdict"]) == (1, "different")
        assert place in [(cause["file"], cause["key"]) for cause in output["causes"]]


def with_token(**keys):
    return FILE | {"added_tokens": [FILE["added_tokens"][0] | keys, *FILE["added_tokens"][1:]]}


FILES = [CONFIG, GENERATION, MODEL, SENTENCE, PROCESSOR, "special_tokens_map.json"]
NUMBERED = SOUND[CONFIG]["added_tokens_decoder"]
LISTED = [
    *((file, "frobnicate", changed(file, frobnicate=3)) for file in FILES),
    (GENERATION, "token_healing", changed(GENERATION, token_healing=True)),
    (MODEL, "max_length", changed(MODEL, max_length=5)),
    (MODEL, "sep_token_id", changed(MODEL, sep_token_id=1)),
    (CONFIG, "additional_special_tokens", changed(CONFIG, additional_special_tokens="<a>")),
    (
        CONFIG,
        "added_tokens_decoder",
        changed(CONFIG, added_tokens_decoder={f"{id}0": t for id, t in NUMBERED.items()}),
    ),
    ("tokenizer.json", "model.new", changed("tokenizer.json", model=FILE["model"] | {"new": 1})),
    ("tokenizer.json", "added_tokens.0.new", EMBEDDER | {"tokenizer.json": with_token(new=1)}),
    (
        "tokenizer.json",
        "decoder.new",
        changed("tokenizer.json", decoder=FILE["decoder"] | {"new": 1}),
    ),
]


@pytest.mark.parametrize(("file", "key", "new"), LISTED, ids=[f"{f} {k}" for f, k, _ in LISTED])
def test_any_other_key_is_a_listed_change(file, key, new, run, tmp_path):
    diff, check = both(run, tmp_path, EMBEDDER, new)
    for output in (diff, check):
        assert output["verdict"] == "no_difference_found"
        assert [(change["file"], change["key"]) for change in output["changes"]] == [(file, key)]
    assert (diff["status"], check["status"]) == (0, 1)


def test_an_unknown_key_of_a_file_by_itself(tmp_path):
    old, new = (write(tmp_path / n, {"a.json": with_token(new=n)}) / "a.json" for n in "12")
    assert [change.key for change in tokviz.diff(old, new).changes] == ["added_tokens.0.new"]


@pytest.mark.parametrize(("length", "verdict"), [(None, "different"), (8, "identical")])
def test_positions_count_as_a_length_that_is_not_stated(length, verdict, tmp_path):
    stated = {SENTENCE: {"max_seq_length": length}}
    sides = (changed(MODEL, max_position_embeddings=n) | stated for n in (512, 128))
    old, new = (write(tmp_path / str(n), files) for n, files in enumerate(sides))
    assert tokviz.diff(old, new).verdict == verdict


def test_a_template_that_keeps_only_the_last_messages(tmp_path):
    last = chat_model(chat_template=CHATML.replace("in messages", "in messages[-45:]"))
    (cause,) = tokviz.diff(write(tmp_path / "old", SOUND), write(tmp_path / "new", last)).causes
    assert len(cause.conversation.messages) == 46


def test_an_unknown_key_of_a_tekken_file(tmp_path):
    vocabulary = [{"rank": n, "token_bytes": b64encode(bytes([n])).decode()} for n in range(256)]
    sizes = {"default_vocab_size": 276, "default_num_special_tokens": 20, "pattern": r"\S+|\s+"}
    files = [{"config": sizes | {"version": v}, "vocab": vocabulary} for v in ("v3", "v7")]
    old, new = (write(tmp_path / str(n), {"tekken.json": file}) for n, file in enumerate(files))
    assert [change.key for change in tokviz.diff(old, new).changes] == ["config.version"]


def test_code_is_compared_as_bytes_and_never_run(run, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\nfrom .helpers import cut\n"
    old = chat_model(auto_map={"AutoTokenizer": ["own.Own", None]})
    old |= {"own.py": trap, "helpers.py": "cut = 1\n"}
    for output in both(run, tmp_path, old, old | {"helpers.py": "cut = 2\n"}):
        assert [(cause["file"], cause["key"]) for cause in output["causes"]] == [
            ("helpers.py", "code")
        ]
    for output in both(run, tmp_path, old, old | {"table.csv": "a"}):
        assert (output["status"], output["verdict"]) == (0, "no_difference_found")
    assert not (tmp_path / "ran").exists()


OTHERS = {
    "notes.yaml": ("a: 2\n", "identical"),
    "extra/new.cfg": ("", "identical"),
    "vocab.json": (None, "identical"),
    "special_tokens_map.json": ({"eos_token": "a"}, "identical"),
    "merges.txt": ("#version: 0.2\nb a\n", "no_difference_found"),
}


@pytest.mark.parametrize("file", OTHERS)
def test_any_other_file_is_named_and_fails_nothing(file, run, tmp_path):
    content, verdict = OTHERS[file]
    for output in both(run, tmp_path, EMBEDDER, EMBEDDER | {file: content}):
        assert (output["status"], output["verdict"], output["not_compared"]) == (0, verdict, [file])
    folders = tmp_path / "old", tmp_path / "new"
    assert run("history", *folders, "--json")[1]["not_compared"] == [file]
    assert f"Not compared: {file}." in run("diff", *folders)[1].split("\n")[1]
    assert f"Not compared: {file}." in run("history", *folders)[1].split("\n")[0]


def test_a_sentencepiece_model_beside_the_file(tmp_path):
    kinds = "unigram", "bpe"
    folders = [
        write(tmp_path / k, SOUND | {"tokenizer.model": sentencepiece_model(k)}) for k in kinds
    ]
    result = tokviz.diff(*folders)
    assert (result.verdict, result.not_compared) == ("no_difference_found", ["tokenizer.model"])


def test_history_opens_a_checkpoint_whose_other_settings_changed(tmp_path):
    for step, files in enumerate([EMBEDDER, EMBEDDER, changed(SENTENCE, max_seq_length=8)]):
        write(tmp_path / f"checkpoint-{step}", files)
    (change,) = tokviz.history(tmp_path).changes
    assert (change.new, change.causes[0].key) == ("checkpoint-2", "max_seq_length")


def test_a_loaded_tokenizer_is_compared_as_it_was_loaded(tmp_path):
    old = tokviz.load(write(tmp_path, EMBEDDER))
    new = tokviz.load(write(tmp_path, changed(SENTENCE, max_seq_length=8) | {"notes.yaml": "b"}))
    result = tokviz.diff(old, new)
    assert [cause.key for cause in result.causes] == ["max_seq_length"]
    assert "notes.yaml" in result.not_compared


def test_a_snapshot_in_the_folder_is_no_other_file(run, tmp_path):
    folder = write(tmp_path, {"tokenizer.json": tokenizer_json(), "a.txt": "Hello\n"})
    run("snapshot", folder, "--corpus", folder / "a.txt", "--out", folder / "ids.jsonl")
    assert run("check", folder, folder / "ids.jsonl", "--json")[1]["not_compared"] == []


def test_a_subfolder_with_very_many_files_is_named_whole(tmp_path):
    old = write(tmp_path / "old", SOUND)
    new = write(tmp_path / "new", SOUND | {f"data/{n}.csv": "" for n in range(600)})
    assert tokviz.diff(old, new).not_compared == ["data/"]


def test_a_file_that_was_named_has_lost_no_other_file(tmp_path):
    folder = write(
        tmp_path, EMBEDDER | with_file(CONFIG, tokenizer_class="PreTrainedTokenizerFast")
    )
    (folder / MODEL).unlink()
    result = tokviz.diff(folder, folder / "tokenizer.json")
    assert (result.verdict, result.not_compared) == ("identical", [])
