"""`tokviz edit`: added tokens, roles, and what must never be lost."""

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

import tokviz
from tests import byte_level, folders, real
from tests.building.written import (
    TEXTS,
    auto_ids,
    auto_tokenizer,
    contents,
    native_ids,
    roles,
    stored,
)
from tests.scale import thorough
from tokviz.formats.huggingface import steps
from tokviz.runtime.errors import TokvizError

pytestmark = pytest.mark.usefixtures("fewer_probes")

CONFIG = "tokenizer_config.json"


@pytest.fixture
def model(tmp_path):
    files = folders.chat_model(tokenizer_class="PreTrainedTokenizerFast", custom_key=[1])
    others = {"README.md": "# Card", "model.safetensors": b"weights"}
    others |= {"special_tokens_map.json": {"eos_token": "<|im_end|>"}, "added_tokens.json": {}}
    return folders.write(tmp_path / "model", files | others)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_tokens_and_specials_get_the_next_ids_in_every_file(run, model, out):
    size, before = len(stored(model)["model"]["vocab"]), contents(model)
    edits = ["--add-token", "tokviz", "--add-special", "<|tool|>"]
    status, result = run("edit", model, "--out", out, *edits, "--json")
    assert (status, result["ids_kept"], result["verdict"]) == (0, True, "different")
    assert result["new_tokens"] == [
        {"id": size + n, "piece": text, "from_ids": native_ids(model, [text])[0]}
        for n, text in enumerate(["tokviz", "<|tool|>"])
    ]
    native = Tokenizer.from_file(str(out / "tokenizer.json"))
    assert native.encode("tokviz<|tool|>").ids == [size, size + 1]
    assert native.decode([size, size + 1]) == "tokviz"
    config = stored(out, CONFIG)
    assert config["added_tokens_decoder"][str(size + 1)]["special"]
    assert config["additional_special_tokens"] == ["<|tool|>"]
    assert stored(out, "added_tokens.json") == {"tokviz": size, "<|tool|>": size + 1}
    assert any("too few rows" in notice for notice in result["notices"])
    assert "embedding-rows" in [finding["code"] for finding in result["findings_new"]]

    assert contents(model) == before
    assert config["custom_key"] == [1]
    assert contents(out).keys() == before.keys() - {"model.safetensors"}
    assert result["written"] == [str(out / name) for name in contents(out)]


def test_a_role_is_set_in_every_file_and_a_list_of_stop_ids_grows(model, out):
    folders.write(model, {"generation_config.json": {"eos_token_id": [2, 0], "top_k": 5}})
    result = tokviz.edit(model, out, role={"eos": "<end>", "PAD": "<pad>"})
    end, pad = (token.id for token in result.new_tokens)
    for name in (CONFIG, "special_tokens_map.json"):
        assert (stored(out, name)["eos_token"], stored(out, name)["pad_token"]) == (
            "<end>",
            "<pad>",
        )
    assert stored(out, "config.json").items() >= {"eos_token_id": end, "pad_token_id": pad}.items()
    expected = {"eos_token_id": [2, 0, end], "top_k": 5, "pad_token_id": pad}
    assert stored(out, "generation_config.json") == expected
    assert [finding.code for finding in result.findings_new] == ["embedding-rows"]


def test_the_template_adds_the_new_bos(out, tmp_path):
    files = folders.chat_model(tokenizer_class="PreTrainedTokenizerFast", chat_template=...)
    template = steps.template([1, None, 2])
    for id, token in (("1", "<|im_start|>"), ("2", "<|im_end|>")):
        template["special_tokens"][id]["tokens"] = [token]
    files["tokenizer.json"]["post_processor"] = template
    result = tokviz.edit(folders.write(tmp_path / "model", files), out, role="bos=<s>")
    assert native_ids(out, [""], specials=True) == [[result.new_tokens[0].id, 2]]


@pytest.mark.slow
def test_a_new_token_leaves_the_gaps_and_the_loose_tokens_alone(out, tmp_path):
    content = folders.tokenizer_json()
    vocabulary = content["model"]["vocab"]
    last = max(vocabulary, key=vocabulary.get)
    vocabulary[last] += 10
    source = folders.write(tmp_path / "model", {"tokenizer.json": content})
    (token,) = tokviz.edit(source, out, add_special="<new>").new_tokens
    assert token.id == vocabulary[last] + 1
    assert native_ids(out, ["<new>"]) == [[token.id]]


def test_a_token_that_is_there_keeps_its_id(model, out):
    result = tokviz.edit(model, out, add_special="<|im_end|>", add_token="a")
    assert not result.new_tokens
    assert native_ids(out, ["a<|im_end|>"]) == native_ids(model, ["a<|im_end|>"])
    assert "no new id" in result.remarks[0]


@pytest.mark.slow
def test_a_bare_sentencepiece_model_stays_one(out, tmp_path):
    source = folders.write(tmp_path / "model", {"sp.model": folders.sentencepiece_model("llama")})
    result = tokviz.edit(source, out, add_token="tok viz", role="pad=<pad>")
    old, new = (SentencePieceProcessor(str(folder / "sp.model")) for folder in (source, out))
    word, pad = (token.id for token in result.new_tokens)
    assert (word, new.pad_id()) == (len(old), pad)
    assert word in new.encode("a tok viz")
    assert new.encode(TEXTS) == old.encode(TEXTS)


def test_a_dry_run_writes_nothing(run, model, tmp_path):
    before = contents(tmp_path)
    status, text = run("edit", model, "--add-token", "tokviz", "--dry-run", "--out", tmp_path / "o")
    assert (status, contents(tmp_path)) == (0, before)
    assert "Nothing was written" in text
    assert "tokviz" in text


def test_text_to_keep_refuses_a_token_that_would_change_it(model, out, tmp_path):
    (keep := tmp_path / "keep.txt").write_text("fine\nthe hospital\n")
    with pytest.raises(TokvizError, match=r"keep\.txt, line 2"):
        tokviz.edit(model, out, add_token="hosp", keep=keep)
    assert not out.exists()
    assert "2 documents" in tokviz.edit(model, out, add_token="zzz", keep=keep).remarks[-2]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ([], "Name an edit"),
        (["--add-token", ""], "1 to 1,000"),
        (["--add-token", "café"], "other bytes"),
        (["--add-token", "x", "--add-special", "x"], "Choose one"),
        (["--role", "sep=x"], "no role"),
        (["--role", "eos=a", "--role", "EOS=b"], "two tokens"),
        (["--extend", "5"], "need a corpus"),
        (["--extend", "-5"], "Extend by 1 to"),
    ],
)
def test_a_refusal_has_its_reason(options, reason, run, model, out):
    status, message = run("edit", model, "--out", out, *options)
    assert (status, out.exists()) == (2, False)
    assert reason in message


def test_what_a_format_cannot_hold_is_refused(out, tmp_path):
    ranks = byte_level.write_ranks(tmp_path / "ranks", byte_level.ENGLISH.ranks, {})
    for source, edits, reason in [
        (ranks, {"add_token": "x y"}, "tokviz convert"),
        ("demo:char", {"add_token": "x y"}, "tokviz convert"),
        ("demo:bpe", {"role": "eos=<end>"}, "ids 1 to 3"),
    ]:
        with pytest.raises(TokvizError, match=reason):
            tokviz.edit(source, out, **edits)
    assert not out.exists()


def test_a_model_whose_positions_follow_the_padding_id_keeps_that(model, out):
    folders.write(model, {"config.json": {"model_type": "xlm-roberta", "pad_token_id": 1}})
    with pytest.raises(TokvizError, match="positions"):
        tokviz.edit(model, out, role="pad=<pad>")
    assert not tokviz.lint(model, ignore="class-rebuilds-pipeline").fixable


@pytest.mark.parametrize("token", ["m²", "a  b"])
def test_a_token_that_no_text_would_give_is_refused(token, out, tmp_path):
    source = folders.write(tmp_path / "model", {"sp.model": folders.sentencepiece_model("t5")})
    with pytest.raises(TokvizError, match="no text would give"):
        tokviz.edit(source, out, add_token=token)


def test_a_bare_vocabulary_keeps_its_roles_and_gets_no_false_finding(out, tmp_path):
    pieces = "\n".join(folders.tokenizer_json("word-piece")["model"]["vocab"])
    source = folders.write(tmp_path / "model", {"vocab.txt": "\ufeff" + pieces})
    result = tokviz.edit(source, out, add_token="Hello")
    assert not [finding for finding in result.findings_new if finding.severity == "error"]
    named = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "mask", "cls", "sep", "pad")}
    assert stored(out, CONFIG).items() >= named.items()
    assert contents(out)["vocab.txt"] == pieces.encode()


def test_what_is_left_behind_is_named(model, out):
    folders.write(model, {"vocab.txt": "[UNK]"})
    result = tokviz.edit(model / "tokenizer.json", out, role="bos=<B>")
    assert any("not its directory: vocab.txt" in remark for remark in result.remarks)
    assert any("spells out <|im_start|>" in remark for remark in result.remarks)


def test_force_spares_another_file_of_the_same_name(model, out):
    folders.write(out, {"README.md": "Years of work"})
    with pytest.raises(TokvizError, match="more than a tokenizer"):
        tokviz.edit(model, out, add_token="tokviz", force=True)


def test_a_fix_keeps_what_the_user_assumed(out, tmp_path):
    source = folders.write(tmp_path / "model", {"vocab.txt": "[UNK]\na\nb"})
    result = tokviz.edit(tokviz.load(source, assume={"lowercase": "no"}), out, fix=True)
    assert result.verdict == "identical"
    with pytest.raises(TokvizError, match="to fix"):
        tokviz.edit("bytes", dry_run=True, fix=True)


def test_a_piece_stays_text_in_the_report(model, out):
    result = tokviz.edit(model, out, add_token="<script>alert(1)</script>")
    assert "<script>alert" not in result.to_html()
    assert result.to_frame().piece.tolist() == ["<script>alert(1)</script>"]


def specials(tokenizer):
    return {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}


def check_in_transformers(source, out):
    """Add three tokens, and have transformers read the result."""
    result = tokviz.edit(source, out, add_token="tokviz", add_special="<|t|>", role="pad=<|p|>")
    old, new = auto_tokenizer(source), auto_tokenizer(out)
    ids = {token.piece: token.id for token in result.new_tokens}
    assert new.get_vocab() == old.get_vocab() | ids
    assert roles(out) == roles(source) | {"pad": ids["<|p|>"]}
    assert "<|t|>" in new.all_special_tokens
    assert specials(new) == specials(old) | {"<|t|>", "<|p|>"}
    assert new(TEXTS).input_ids == old(TEXTS).input_ids
    texts = [*TEXTS, "a tokviz b<|t|>c"]
    assert {ids["tokviz"], ids["<|t|>"]} <= {*auto_ids(out, texts)[-1]}
    assert auto_ids(out, texts) == native_ids(out, texts)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["smollm2", *map(thorough, ["bert", "gpt2", "t5", "whisper"])])
def test_transformers_reads_an_edited_model(name, out):
    check_in_transformers(real.abridged(name), out)


# BPE and Unigram, ids that the class moves, and tokens that it appends.
USUAL_CLASSES = {"Llama", "Gemma", "T5"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        files if files[0].removesuffix("Tokenizer") in USUAL_CLASSES else thorough(files)
        for files in folders.SENTENCEPIECE_CLASSES[:-2]
    ],
    ids=lambda files: files[0].removesuffix("Tokenizer"),
)
def test_transformers_reads_an_edited_folder_that_had_no_tokenizer_json(files, out, tmp_path):
    source = folders.write(tmp_path / "model", folders.sentencepiece_files(*files))
    check_in_transformers(source, out)
