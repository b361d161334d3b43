"""A model's folder gives one set of ids in every command, and its file gives its library's."""

import json
import pickle
from pathlib import Path

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

import tokviz
from tests.contract import TRAPS
from tests.folders import chat_model, sentencepiece_files, tokenizer_json, write
from tokviz.loading.handle import as_its_model_sees, file_view
from tokviz.loading.loader import load_tokenizers
from tokviz.runtime.notices import Option

CONFIG, FILE = "tokenizer_config.json", "tokenizer.json"
SOUND = chat_model()
SIZE = len(SOUND[FILE]["model"]["vocab"])
NUMBERED = SOUND[CONFIG]["added_tokens_decoder"]
WITH_TOOL = chat_model(added_tokens_decoder=NUMBERED | {str(SIZE): {"content": "<tool>"}})
TRUNCATION = {"max_length": 3, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
DIGITS = tokenizer_json("digits")["pre_tokenizer"]


def in_file(files=SOUND, **keys):
    return files | {FILE: files[FILE] | keys}


def native_ids(folder, text):
    return Tokenizer.from_file(str(folder / FILE)).encode(text).ids


def test_a_token_that_only_the_config_adds_is_one_token_everywhere(run, tmp_path):
    old, new = write(tmp_path / "old", SOUND), write(tmp_path / "new", WITH_TOOL)
    text = write(tmp_path, {"text.txt": "<tool>"}) / "text.txt"
    spelled_out = native_ids(new, "<tool>")
    assert len(spelled_out) > 1
    assert tokviz.load(new / FILE).encode("<tool>") == spelled_out
    tokenizer = tokviz.load(new)
    assert tokenizer.encode("<tool>") == tokenizer.inspect("<tool>").ids == [SIZE]
    assert (tokenizer.vocab_size, tokenizer.piece(SIZE)) == (SIZE + 1, "<tool>")
    assert run("count", new, text)[1].split()[0] == "1"
    assert tokviz.stats(new, corpus=text).to_frame()["tokens"].tolist()[0] == 1
    for name, count in ((new, 1), (new / FILE, len(spelled_out))):
        assert run("audit", name, text, "--json")[1]["tokens"] == count

    result = tokviz.diff(old, new, text="<tool>")
    assert result.tokens == {"old": len(spelled_out), "new": 1}
    assert [(c.stage, c.token_change) for c in result.causes] == [("config", 1 - len(spelled_out))]
    assert tokviz.diff(old / FILE, new / FILE, text="<tool>").verdict == "identical"
    assert tokviz.diff(new / FILE, new).verdict == "different"


@pytest.mark.parametrize(
    ("files", "differing", "setting"),
    [
        (WITH_TOOL, "a<tool>", "the config files add <tool>"),
        (chat_model(add_prefix_space=True), "the", "sets add_prefix_space to true"),
        (chat_model(split_special_tokens=True), "<|im_end|>", "sets split_special_tokens to true"),
        (in_file(truncation=TRUNCATION), "a b c d e", "switches off the file's truncation"),
        (in_file(normalizer={"type": "Lowercase"}), "A", "GPT2Tokenizer, replaces the file's norm"),
        (in_file(WITH_TOOL, normalizer={"type": "Lowercase"}), "A", "the file's normalizer"),
        (in_file(WITH_TOOL, normalizer={"type": "Lowercase"}), "<tool>", "add <tool>"),
    ],
)
def test_a_notice_names_the_setting_only_where_the_file_differs(
    files, differing, setting, tmp_path
):
    tokenizer = tokviz.load(write(tmp_path, files))
    result = tokenizer.inspect(differing)
    assert result.ids != native_ids(tmp_path, differing)
    (notice,) = result.notices
    assert (notice.code, notice.option) == ("file-differs", Option.FILE)
    assert setting in notice
    assert tokenizer.encode(" a") == native_ids(tmp_path, " a")
    assert not tokenizer.inspect(" a").notices
    assert not tokviz.load(tmp_path / FILE).inspect(differing).notices


def test_an_unknown_class_keeps_the_files_pipeline_and_adds_the_configs_tokens(tmp_path):
    files = in_file(WITH_TOOL, normalizer={"type": "Lowercase"})
    write(tmp_path, files | {CONFIG: files[CONFIG] | {"tokenizer_class": "HomeTokenizer"}})
    tokenizer = tokviz.load(tmp_path)
    assert tokenizer.encode("THE<tool>") == [*native_ids(tmp_path, "the"), SIZE]
    assert [notice.code for notice in tokenizer.inspect("THE").notices] == ["unknown-class"]


def test_a_folder_without_config_files_is_its_file(tmp_path):
    write(tmp_path, {FILE: SOUND[FILE] | {"truncation": TRUNCATION}})
    assert tokviz.load(tmp_path).encode("a b c d e") == native_ids(tmp_path, "a b c d e")


def test_opening_a_folder_reads_no_merges_and_builds_no_second_model(tmp_path):
    assert tokviz.load(write(tmp_path / "sound", SOUND))._backend.in_file is None
    tokenizer = tokviz.load(write(tmp_path / "tool", WITH_TOOL))
    tokenizer.inspect("a<tool>")
    assert "definition" not in vars(tokenizer._backend) | vars(tokenizer._backend.in_file)


def test_the_file_view_can_be_taken_without_a_backend(tmp_path):
    held = pickle.loads(pickle.dumps(tokviz.load(write(tmp_path, WITH_TOOL))._handle))
    file = pickle.loads(pickle.dumps(file_view(held)))
    assert (file.name, file.info.vocab_size, file.is_open) == (held.name, SIZE, False)
    assert file.backend.encode("<tool>", True).tolist() == native_ids(tmp_path, "<tool>")
    assert file.backend.config_files.config == WITH_TOOL[CONFIG]
    assert as_its_model_sees(file).backend.find("<tool>") == SIZE


def test_a_folder_and_its_file_get_names_of_their_own(tmp_path):
    folder = write(tmp_path / "model", SOUND)
    names = [handle.name for handle in load_tokenizers([folder, folder / FILE])]
    assert names == ["model", "model/tokenizer.json"]


def test_a_named_sentencepiece_file_keeps_its_ids_in_chats_and_audits(tmp_path):
    write(tmp_path, sentencepiece_files("XLMRobertaTokenizer", "unigram", "tokenizer.model"))
    native = SentencePieceProcessor(model_file=str(tmp_path / "tokenizer.model"))
    backend = as_its_model_sees(tokviz.load(tmp_path / "tokenizer.model")._handle).backend
    texts = [text for text in TRAPS if "<" not in text]
    expected = [*native.encode(texts), [1, *native.encode("the"), 2]]
    texts.append("<s>the</s>")
    assert [ids.tolist() for ids in backend.encode_batch(texts, True).split()] == expected
    assert [backend.encode_with_spans(text, True).ids.tolist() for text in texts] == expected


@pytest.mark.parametrize("config", [SOUND, WITH_TOOL], ids=["plain", "with a config token"])
@pytest.mark.parametrize(
    ("keys", "stage"),
    [
        ({"truncation": TRUNCATION}, "post_processor"),
        ({"normalizer": {"type": "Lowercase"}}, "normalizer"),
    ],
)
def test_a_change_that_only_the_file_shows(keys, stage, config, run, tmp_path):
    old, new = write(tmp_path / "old", config), write(tmp_path / "new", in_file(config, **keys))
    corpus = write(tmp_path, {"corpus.txt": "A b c d e\n"}) / "corpus.txt"
    outputs = [run("diff", old, new, "--json"), run("diff", old, new, "--corpus", corpus, "--json")]
    for recorded, present in ((old, new), (new, old)):
        snapshot = tmp_path / f"{recorded.name}.snapshot"
        assert run("snapshot", recorded, "--corpus", corpus, "--out", snapshot)[0] == 0
        assert run("check", recorded, snapshot, "--json")[1]["verdict"] == "identical"
        outputs.append(run("check", present, snapshot, "--json"))
    for status, output in outputs:
        (cause,) = output["causes"]
        assert (status, cause["stage"], cause["file_only"]) == (1, stage, True)
        assert "servers and converters that read tokenizer.json" in cause["summary"]
        assert native_ids(old, cause["witness"]) != native_ids(new, cause["witness"])


def test_a_change_of_the_file_that_only_the_folder_shows(tmp_path):
    """The file cuts digits apart, so only its class ever applies a merge of two."""
    model = SOUND[FILE]["model"]
    merged = {"vocab": model["vocab"] | {"97": SIZE}, "merges": [*model["merges"], ["9", "7"]]}
    old = write(tmp_path / "old", in_file(pre_tokenizer=DIGITS))
    new = write(tmp_path / "new", in_file(pre_tokenizer=DIGITS, model=model | merged))
    assert native_ids(old, "97") == native_ids(new, "97")
    assert [(c.witness, c.new_ids) for c in tokviz.diff(old, new).causes] == [("97", [SIZE])]


def test_a_change_to_both_is_one_cause_beside_a_config_key(run, tmp_path):
    old = write(tmp_path / "old", in_file(pre_tokenizer=DIGITS))
    model = SOUND[FILE]["model"] | {"merges": SOUND[FILE]["model"]["merges"][:-1]}
    new = write(tmp_path / "new", in_file(WITH_TOOL, pre_tokenizer=DIGITS, model=model))
    causes = run("diff", old, new, "--json")[1]["causes"]
    assert [(cause["stage"], "file_only" in cause) for cause in causes] == [
        ("model", False),
        ("config", False),
    ]


def test_a_snapshot_has_the_folders_ids(run, tmp_path):
    folder, snapshot = write(tmp_path / "model", WITH_TOOL), tmp_path / "snapshot"
    corpus = write(tmp_path, {"corpus.txt": "<tool>"}) / "corpus.txt"
    run("snapshot", folder, "--corpus", corpus, "--out", snapshot)
    assert json.loads(snapshot.read_text("utf-8").splitlines()[-2])["ids"] == [SIZE]
    assert run("check", folder / FILE, snapshot)[0] == 1
    status, output = run("check", write(tmp_path / "sound", SOUND), snapshot, "--json")
    assert (status, [cause["stage"] for cause in output["causes"]]) == (1, ["config"])


@pytest.mark.parametrize(("version", "folder"), [(2, "model"), (3, "embedder")])
def test_a_stored_snapshot_of_a_folder_that_differs_from_its_file(version, folder, run):
    stored = Path(__file__).with_name("snapshots")
    status, output = run("check", stored / folder, stored / f"v{version}.jsonl", "--json")
    assert (status, output["verdict"], output["not_compared"]) == (0, "identical", [])


@pytest.mark.slow
def test_the_config_can_send_auto_tokenizer_to_a_versioned_file(run, tmp_path):
    from transformers import AutoTokenizer

    names = ["tokenizer.3.json", "tokenizer.4.0.0.json", "tokenizer.99.0.json"]
    files = chat_model(fast_tokenizer_files=names) | dict.fromkeys(names, SOUND[FILE])
    unmerged = SOUND[FILE] | {"model": SOUND[FILE]["model"] | {"merges": []}}
    old, new = write(tmp_path / "old", files), write(tmp_path / "new", files | {names[1]: unmerged})
    ids = AutoTokenizer.from_pretrained(new).encode(" the cat")
    assert tokviz.load(new).encode(" the cat") == ids != native_ids(new, " the cat")
    assert tokviz.diff(old, new).verdict == "different"
    run("snapshot", old, "--out", tmp_path / "snapshot")
    assert [run("check", folder, tmp_path / "snapshot")[0] for folder in (old, new)] == [0, 1]


def test_both_files_of_a_folder_converted_to_tiktoken_are_compared(tmp_path):
    source = write(tmp_path / "source", SOUND)
    for name in ("old", "json", "ranks"):
        tokviz.convert(source, "tiktoken", tmp_path / name)
    stand_in = json.loads((path := tmp_path / "json" / "tokenizer.0.0.0.json").read_text("utf-8"))
    path.write_text(json.dumps(stand_in | {"model": stand_in["model"] | {"merges": []}}))
    (ranks,) = (tmp_path / "ranks").glob("*.tiktoken")
    ranks.write_text("\n".join(ranks.read_text().splitlines()[:-1]))
    verdicts = [
        tokviz.diff(tmp_path / "old", tmp_path / n).verdict for n in ("old", "json", "ranks")
    ]
    assert verdicts == ["identical", "different", "different"]


@pytest.mark.parametrize("setting", ["dropout", "type_id"])
def test_check_fails_on_a_setting_that_no_ids_show(setting, run, tmp_path):
    def files(is_changed):
        text = {"Sequence": {"id": "A", "type_id": int(is_changed and setting == "type_id")}}
        pair = [text, {"Sequence": {"id": "B", "type_id": 1}}]
        template = {
            "type": "TemplateProcessing",
            "single": [text],
            "pair": pair,
            "special_tokens": {},
        }
        dropout = 0.1 if is_changed and setting == "dropout" else None
        return in_file(model=SOUND[FILE]["model"] | {"dropout": dropout}, post_processor=template)

    old, new = write(tmp_path / "old", files(False)), write(tmp_path / "new", files(True))
    run("snapshot", old, "--out", snapshot := tmp_path / "snapshot")
    assert [run("check", folder, snapshot)[0] for folder in (old, new)] == [0, 1]
    assert run("check", new, snapshot, "--allow-unexercised")[0] == 0


@pytest.mark.slow
def test_lint_finds_an_added_token_that_the_config_leaves_out(tmp_path):
    added = SOUND[FILE]["added_tokens"]
    files = in_file(added_tokens=[*added, added[0] | {"id": SIZE, "content": "<tool>"}])
    folder = write(tmp_path, files)
    assert tokviz.load(folder).encode("<tool>") != native_ids(folder, "<tool>") == [SIZE]
    (finding,) = (f for f in tokviz.lint(folder).findings if f.code == "files-disagree")
    assert "<tool>" in finding.message
