"""Audits of shards, and where their ids came from."""

import random
from functools import partial

import numpy as np
import pytest

import tokviz
from tests import real
from tests.analysis.audit import data
from tests.analysis.audit.data import BOS, DOCUMENTS, EOS, SENTENCES, TOKENIZER, faults
from tests.scale import scaled, thorough
from tokviz.analysis.audit import shard_scan
from tokviz.analysis.audit.row_view import open_row
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Option

WRITERS = {
    "nanogpt": data.nanogpt,
    "nanogpt, 32 bits": partial(data.nanogpt, dtype="<u4"),
    "nanogpt, 64 bits": partial(data.nanogpt, dtype="<i8"),
    "llm.c": data.llm_c,
    "llm.c, 32 bits": partial(data.llm_c, dtype="<u4"),
    "megatron": data.megatron,
    "megatron, 32 bits": partial(data.megatron, dtype="<i4"),
    "datatrove": data.datatrove,
    "datatrove, 32 bits": partial(data.datatrove, dtype="<u4"),
    "npy": data.npy,
    "npy, big-endian": partial(data.npy, dtype=">u2"),
    "npy, bare": data.olmo,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_each_layout(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(shard_scan, "PART_TOKENS", 101)
    WRITERS[kind](tmp_path, DOCUMENTS)
    (tmp_path / "meta.pkl").write_bytes(b"\x80\x04N.")
    result = tokviz.audit(TOKENIZER, tmp_path)
    assert (result.layout, result.findings) == (kind.partition(",")[0], [])
    assert (result.rows, result.tokens) == (len(DOCUMENTS), sum(map(len, DOCUMENTS)))
    assert result.origin == [("instruct", 1, "yes")]
    for number, document in enumerate(DOCUMENTS, 1):
        (shown,) = open_row(TOKENIZER._handle, result.files[0], number, None).sequences
        assert shown.result.ids == ([EOS, *document[:-1]] if "llm.c" in kind else document)


def test_megatron_by_any_of_its_names(tmp_path):
    data.megatron(tmp_path, [*DOCUMENTS[:2], DOCUMENTS[2][:-1], [BOS, BOS, *DOCUMENTS[3]]])
    for names in (["train"], ["train.idx"], ["train.bin", "train.idx"]):
        result = tokviz.audit(TOKENIZER, [tmp_path / name for name in names])
        assert faults(result) == {"double-bos": [4], "missing-eos": [3]}


def test_a_stream_may_be_cut_anywhere_but_must_end_somewhere(tmp_path):
    stream = [id for document in DOCUMENTS for id in document]
    assert faults(tokviz.audit(TOKENIZER, data.nanogpt(tmp_path, [stream[5:-5]]))) == {}
    unended = [document[:-1] for document in DOCUMENTS]
    assert faults(tokviz.audit(TOKENIZER, data.nanogpt(tmp_path, unended)))["missing-eos"] == [1]


@pytest.mark.parametrize(
    ("written", "read"), [("<u4", "uint16"), ("<u2", "uint32"), ("<i8", "int32")]
)
def test_the_wrong_width(written, read, tmp_path):
    found = faults(tokviz.audit(TOKENIZER, data.nanogpt(tmp_path, DOCUMENTS, written), dtype=read))
    assert found.keys() - {"id-out-of-range"} == {"wrong-width"}


def test_an_ambiguous_width_is_asked_for(tmp_path):
    file = data.nanogpt(tmp_path, [[0, 1, 2, 3] * 50])
    with pytest.raises(ValueError, match=r"could have 16 bits or 32\. Say which with --dtype"):
        tokviz.audit(TOKENIZER, file)
    assert tokviz.audit(TOKENIZER, file, dtype="uint16").rows == 51


@pytest.mark.parametrize(
    ("kind", "name", "damage", "message"),
    [
        ("nanogpt", "train.bin", lambda b: b[:-1], "cut short"),
        ("nanogpt", "train.bin", lambda b: b"", "the file is empty"),
        ("nanogpt, 32 bits", "train.bin", lambda b: b[:-2], "cut short"),
        ("llm.c", "train.bin", lambda b: b[:-2], "cut short: its header counts"),
        ("llm.c", "train.bin", lambda b: b + b"\0\0", "too long: its header counts"),
        ("llm.c", "train.bin", lambda b: b[:99], "cut short inside"),
        ("megatron", "train.bin", lambda b: b[:-2], "points past the data"),
        ("megatron", "train.bin", lambda b: b[:99], "points past the data"),
        ("megatron", "train.idx", lambda b: b[:-8], "but its header needs"),
        ("datatrove", "00.ds", lambda b: b[:-2], "points past the data"),
        ("datatrove", "00.ds.index", lambda b: b[:-1], "is damaged"),
        ("npy", "part.npy", lambda b: b[:-4], "cut short"),
        ("npy", "part.npy", lambda b: b.replace(b"'<i4'", b"'|O' "), "never unpickles"),
        ("npy", "part.npy", lambda b: b.replace(b"'<i4'", b"'<f4'"), "an array of float32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_shard(kind, name, damage, message, tmp_path):
    file = WRITERS[kind](tmp_path, DOCUMENTS)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(ValueError, match=message) as error:
        tokviz.audit(TOKENIZER, file)
    assert str(error.value).startswith(f"{file}: ")


@pytest.mark.parametrize("kind", ["nanogpt", "llm.c", "megatron", "datatrove", "npy"])
def test_any_damage_gives_a_result_or_a_message(kind, tmp_path):
    choose, outcomes = random.Random(kind), set()
    for _ in range(60):
        file = WRITERS[kind](tmp_path, DOCUMENTS[:4])
        victim = choose.choice(sorted(tmp_path.iterdir()))
        content = bytearray(victim.read_bytes())
        for _ in range(choose.randint(1, 3)):
            place = choose.randrange(min(len(content), choose.choice([12, 40, 130, 2000])))
            content[place] = choose.choice([0, 1, 127, 128, 255])
        victim.write_bytes(content[: choose.choice([None, None, choose.randrange(len(content))])])
        try:
            result = tokviz.audit(TOKENIZER, file, max_len=9)
            outcomes.add(bool(result.to_dict()))
        except TokvizError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_which_candidate_wrote_the_ids(tmp_path):
    written = [
        [id for id in tokviz.load("demo:yaml").encode(text) if id < 700] for text in SENTENCES
    ]
    rows = data.json_lines(tmp_path / "a.jsonl", [{"input_ids": ids} for ids in written])
    assert faults(tokviz.audit(TOKENIZER, rows)) == {"wrong-tokenizer": [1]}
    file = data.nanogpt(tmp_path, DOCUMENTS)
    result = tokviz.audit("demo:bpe", file, candidates=["demo:yaml", TOKENIZER])
    assert [origin.verdict for origin in result.origin] == ["no", "no", "yes"]
    assert "With instruct, 100% does." in result.findings[0].message
    (finding, *_) = tokviz.audit("demo:bpe", file).findings
    assert (finding.counts_files, finding.message.option) == (True, Option.CANDIDATES)


def test_a_tokenizer_that_any_ids_fit_claims_nothing(tmp_path):
    file = data.nanogpt(tmp_path, [np.arange(900) % 60 + 20])
    assert tokviz.audit("demo:char", file).origin[0].verdict == "unknown"


PUBLISHED = ["gpt2", "roberta", "smollm2", "bert", "t5", "mistral", *scaled([], ["xlmr"])]


@pytest.mark.parametrize(
    "writer", ["gpt2", "bert", "mistral", *map(thorough, ["t5", "roberta", "smollm2", "xlmr"])]
)
def test_the_origin_of_published_tokenizers_ids(writer, outside_data, tmp_path):
    """Rows are cut at both ends, and their halves are encoded apart, which must not mislead."""
    tokenizers = {name: real.load(name) for name in PUBLISHED}
    encode = tokenizers[writer].encode
    for language in ["eng_Latn", "deu_Latn", *["hin_Deva", "zho_Hans"] * (writer != "t5")]:
        (source,) = outside_data.glob(f"flores200/**/{language}.dev")
        rows = []
        for line in source.read_text("utf-8").splitlines()[:60]:
            first, space, rest = line.partition(" ")
            rows.append((encode(first + space) + encode(rest, specials=False))[:-2])
        file = data.json_lines(tmp_path / "a.jsonl", rows)
        result = tokviz.audit(tokenizers[writer], file, candidates=[*tokenizers.values()])
        own, *others = result.origin
        # BERT has a piece for each Chinese character, and any order of those comes back.
        assert own.verdict == "yes" or (writer, language) == ("bert", "zho_Hans"), (language, own)
        fitting = [name for name, o in zip(PUBLISHED, others, strict=True) if o.verdict == "yes"]
        assert {*fitting} <= {writer}, (language, others)
        if language == "eng_Latn":
            assert [o.verdict for o in others].count("no") == len(PUBLISHED) - 1, others


def test_ids_that_wrapped_around_in_16_bits(outside_data, tmp_path):
    tekken = tokviz.load(real.MISTRAL_DATA / "tekken_240911.json")
    (source,) = outside_data.glob("flores200/**/eng_Latn.dev")
    rows = tekken.encode_batch(source.read_text("utf-8").splitlines()[:200], eos=True)
    assert [*faults(tokviz.audit(tekken, data.nanogpt(tmp_path, rows, "<u2")))] == ["wrong-width"]
    assert faults(tokviz.audit(tekken, data.nanogpt(tmp_path, rows, "<u4"))) == {}
