"""A GGUF file against another, against its snapshot, and against the folder that it was made of."""

import json

import pytest

import tokviz
from tests import folders, gguf_files, real
from tests.folders import CHATML, chat_model
from tests.gguf_files import CONTROL, NORMAL, UNUSED, USER_DEFINED, convert
from tests.scale import thorough

CONFIG = "tokenizer_config.json"
TYPE = "added_tokens.type"


def keys(found):
    return sorted(entry.key for entry in found)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    files = chat_model(bos_token=None)
    tokenizer, listed = files["tokenizer.json"], files[CONFIG]["added_tokens_decoder"]
    size = len(tokenizer["model"]["vocab"])
    for id, content in enumerate(["<think>", "<|tool|>", "<|done|>"], size):
        listed[str(id)] = listed["0"] | {"content": content, "special": False}
        tokenizer["added_tokens"].append(listed[str(id)] | {"id": id})
    return folders.write(tmp_path_factory.mktemp("folder"), files)


@pytest.fixture(scope="module")
def faithful(folder, tmp_path_factory):
    return convert(folder, tmp_path_factory.mktemp("gguf") / "faithful.gguf")


@pytest.fixture(scope="module")
def corpus(faithful):
    """One line, which takes the place of the slower probes."""
    faithful.with_name("corpus.txt").write_text("a<|im_start|>b")
    return faithful.with_name("corpus.txt")


@pytest.fixture(scope="module")
def snapshot(faithful):
    gguf_files.snapshot(faithful, faithful.with_name("snapshot.jsonl"))
    return faithful.with_name("snapshot.jsonl")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "causes", "witness"),
    [
        ({"types": {"<|im_end|>": NORMAL}}, [TYPE], ""),
        ({"types": {"<|im_start|>": NORMAL}}, [TYPE], "<|im_start|>"),
        ({"types": {"<|im_start|>": USER_DEFINED}}, [TYPE], "<|im_start|>"),
        ({"types": {"a": UNUSED}}, [TYPE], "a"),
        ({"eot_token_id": 1}, ["eot_token", "stop_tokens"], ""),
        ({"fim_sep_token_id": 1}, ["stop_tokens"], ""),
        ({"not_invented_yet": True}, [], None),
        ({"pre": "mpt"}, [], None),
    ],
)
def test_two_files(folder, faithful, snapshot, tmp_path, changes, causes, witness):
    new = convert(folder, tmp_path / "new.gguf", **changes)
    for result in (tokviz.diff(faithful, new), gguf_files.check(new, snapshot)):
        assert keys(result.causes) == causes
        assert result.verdict == ("different" if causes else "no_difference_found")
        assert len(result.changes) >= 1
        assert all(cause.witness == witness for cause in result.causes)
        if TYPE in causes:
            assert keys(result.changes) == [TYPE]
            assert f"The type of {next(iter(changes['types']))} went" in result.causes[0].summary


def test_other_metadata_is_harmless(folder, faithful, snapshot, tmp_path):
    new = convert(folder, tmp_path / "new.gguf", name="Another", architecture="qwen2")
    assert (
        tokviz.diff(faithful, new).verdict == gguf_files.check(new, snapshot).verdict == "identical"
    )


def test_an_older_snapshot_has_the_older_ids_and_no_types(tmp_path):
    """Version 2 matched the leftmost of two added tokens."""
    file = gguf_files.write(tmp_path / "a.gguf", **gguf_files.small_bpe(user_defined=["xy", "yzz"]))
    gguf_files.snapshot(file, tmp_path / "s", text="xyzz")
    header, *rows = map(json.loads, (tmp_path / "s").read_text().splitlines())
    rows = [row for row in rows if not row.keys() & {"token_type", "stop_tokens", "own_key"}]
    rows[-2]["ids"] = [id for part in ("xy", "z", "z") for id in tokviz.load(file).encode(part)]
    for version, verdict in [(2, "no_difference_found"), (3, "different")]:
        lines = map(json.dumps, [header | {"tokviz_snapshot": version}, *rows])
        (tmp_path / "s").write_text("\n".join(lines) + "\n")
        assert gguf_files.check(file, tmp_path / "s").verdict == verdict


@pytest.mark.slow
def test_a_faithful_conversion_passes(folder, faithful):
    for result in (tokviz.diff(folder, faithful), tokviz.diff(faithful, folder)):
        assert (result.changes, result.causes) == ([], [])
        assert (result.verdict, result.ids_kept) == ("no_difference_found", True)
        assert "not-proven" in [notice.code for notice in result.notices]


def llama(path):
    files = folders.sentencepiece_files("LlamaTokenizer", "llama", "tokenizer.model")
    return folders.write(path, files | {"config.json": {"bos_token_id": 1, "eos_token_id": 2}})


def bert(path):
    roles = {f"{role}_token": f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}
    config = {"tokenizer_class": "BertTokenizer", **roles}
    files = {
        "tokenizer.json": folders.tokenizer_json("word-piece"),
        "tokenizer_config.json": config,
    }
    return folders.write(path, files)


def published(name):
    return lambda _: real.path(name).parent


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "pre"),
    [
        (llama, None),
        (bert, None),
        thorough(published("bert"), None),
        thorough(published("smollm2"), "smollm"),
        thorough(published("roberta"), "roberta-bpe"),
    ],
)
def test_only_llama_cpps_own_ways_set_a_faithful_conversion_apart(tmp_path, make, pre):
    source = make(tmp_path / "folder")
    file = convert(source, tmp_path / "model.gguf", pre)
    result, tokenizers = tokviz.diff(source, file), [tokviz.load(side) for side in (source, file)]
    assert result.changes == []
    assert result.ids_kept
    for cause in result.causes:
        assert tokenizers[0].encode(cause.witness) != tokenizers[1].encode(cause.witness)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "causes"),
    [
        ({"eos_token_id": 0}, ["eos_token"]),
        ({"eos_token_id": None}, ["eos_token", "stop_tokens"]),
        ({"padding_token_id": 2}, ["pad_token"]),
        ({"eot_token_id": 1}, ["stop_tokens"]),
        ({"add_bos_token": True}, ["symptom.post_processor"]),
        ({"types": {"<|im_start|>": NORMAL}}, [TYPE]),
        ({"types": {"<|im_end|>": NORMAL, "<think>": CONTROL}}, [TYPE, TYPE]),
        ({"other": {}}, ["chat_template.removed"]),
        ({"other": {"tokenizer.chat_template": "a" + CHATML}}, ["chat_template.changed"]),
    ],
)
def test_a_faulty_conversion(folder, corpus, tmp_path, changes, causes):
    file = convert(folder, tmp_path / "model.gguf", **changes)
    result = tokviz.diff(folder, file, corpus=corpus)
    assert (keys(result.causes), result.passed, result.unexercised) == (causes, False, [])
    reverse = tokviz.diff(file, folder, corpus=corpus)
    assert (len(reverse.causes), reverse.passed) == (len(causes), False)


def test_a_lost_merge_is_named(folder, faithful, tmp_path):
    first, *rest = gguf_files.read(faithful)["merges"]
    file = convert(folder, tmp_path / "model.gguf", merges=rest)
    text = first.replace(" ", "").replace("Ġ", " ")
    assert keys(tokviz.diff(folder, file, text=text).causes) == ["merges.removed"]


def test_it_says_when_the_folders_class_is_what_departs(tmp_path):
    files = chat_model()
    words = [
        {"type": "Digits", "individual_digits": True},
        files["tokenizer.json"]["pre_tokenizer"],
    ]
    files["tokenizer.json"]["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": words}
    model = files["tokenizer.json"]["model"]
    model["vocab"]["77"] = len(model["vocab"])
    model["merges"].append(["7", "7"])
    source = folders.write(tmp_path / "folder", files)
    file = convert(source, tmp_path / "model.gguf", "smollm")
    (cause,) = tokviz.diff(source, file, text="77").causes
    assert "The GGUF file agrees with the folder's own" in cause.summary


@pytest.mark.usefixtures("fewer_probes")
def test_a_stop_id_that_the_converter_leaves_behind(folder, faithful, tmp_path):
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    stops = {"eos_token_id": [2, tokviz.load(folder).encode("<|done|>")[0]]}
    source = folders.write(tmp_path, files | {"generation_config.json": stops})
    result = tokviz.diff(source, faithful)
    (cause,) = result.causes
    assert "not-proven" not in [notice.code for notice in result.notices]
    assert cause.key == "stop_tokens"
    assert cause.config.old_value == ["<|im_end|>", "<|done|>"]
    assert cause.config.new_value == ["<|endoftext|>", "<|im_end|>"]


def both_checks(folder, file, tmp_path, text):
    """Check the file against the folder's snapshot, and the folder against the file's."""
    for old, new in ((folder, file), (file, folder)):
        yield gguf_files.check(new, gguf_files.snapshot(old, tmp_path / "s", text=text))


@pytest.mark.parametrize(
    ("changes", "causes"),
    [
        ({}, []),
        ({"eos_token_id": 0}, ["eos_token"]),
        ({"types": {"<|im_end|>": NORMAL}}, [TYPE]),
        ({"types": {"<|im_start|>": NORMAL, "q": UNUSED}}, [TYPE, TYPE]),
    ],
)
def test_a_snapshot_across_a_conversion(folder, tmp_path, changes, causes):
    file = convert(folder, tmp_path / "model.gguf", **changes)
    for result in both_checks(folder, file, tmp_path, "<|im_start|>a<|tool|><|im_end|>"):
        assert keys(result.causes) == keys(result.changes) == causes
        assert (result.passed, result.ids_kept) == (not causes, True)
        assert "only-stored-texts" in [notice.code for notice in result.notices]


def test_a_snapshot_shows_a_new_token_and_a_lost_merge(folder, faithful, tmp_path):
    fields = gguf_files.read(faithful)
    fields["tokens"][-5], fields["token_type"][-5] = "<|new|>", CONTROL
    file = gguf_files.write(tmp_path / "a.gguf", **fields | {"merges": fields["merges"][1:]})
    results = both_checks(folder, file, tmp_path, "a")
    for result, presence in zip(results, ["added", "removed"], strict=True):
        assert keys(result.changes) == [f"added_tokens.{presence}", "merges.changed"]
        assert "<|new|>" in result.changes[0].summary
        assert not result.passed


def test_a_snapshot_shows_a_piece_in_place_of_padding(folder, faithful, tmp_path):
    fields = gguf_files.read(faithful)
    fields["tokens"][-5], fields["token_type"][-5] = "qqq", NORMAL
    results = both_checks(folder, gguf_files.write(tmp_path / "a.gguf", **fields), tmp_path, "a")
    assert [keys(r.changes) for r in results] == [["vocabulary.added"], ["vocabulary.changed"]]


def with_a_plain_piece_that_llama_cpp_retypes(path):
    files = chat_model(bos_token=None)
    vocabulary = files["tokenizer.json"]["model"]["vocab"]
    vocabulary["[EOT]"] = len(vocabulary)
    return folders.write(path, files)


@pytest.mark.parametrize("make", [llama, bert, with_a_plain_piece_that_llama_cpp_retypes])
def test_a_snapshot_lists_no_change_for_the_converters_own_ways(tmp_path, make):
    source = make(tmp_path / "folder")
    file = convert(source, tmp_path / "a.gguf", add_bos_token=make is bert)
    for result in both_checks(source, file, tmp_path, "a"):
        assert (result.changes, result.passed) == ([], True)


@pytest.mark.parametrize(("role", "where"), [("bos", "before"), ("eos", "after")])
def test_it_says_what_each_side_adds(folder, tmp_path, role, where):
    changes = {f"add_{role}_token": True, f"{role}_token_id": 2}
    (cause,) = tokviz.diff(folder, convert(folder, tmp_path / "a.gguf", **changes), text="a").causes
    assert f"adds nothing, the new one adds “<|im_end|>” {where} it." in cause.summary
