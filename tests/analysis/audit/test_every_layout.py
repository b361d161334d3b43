"""The same documents give the same findings in every layout, as a slow oracle predicts them."""

import json
import shutil
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tokviz
from tests import real
from tests.analysis.audit import data
from tests.analysis.audit.data import BOS, DOCUMENTS, EOS, PAD, TOKENIZER, faults, json_lines
from tokviz.analysis.audit import origin, search, shard_scan
from tokviz.analysis.audit.row_view import open_row
from tokviz.runtime.resources import DEMOS

WORD, UNKNOWN, ABSENT = 100, 699, 700
(LINE_END,) = TOKENIZER.encode("\n")
MAX_LEN = 6
ONLY_IN_ROWS = ["non-canonical-ids"]
"""These ids are made up, and no text encodes to them."""


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    """The demo, with its last piece made the unknown token."""
    folder = shutil.copytree(DEMOS / "instruct", tmp_path_factory.mktemp("model") / "instruct")
    content = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    content["model"]["unk_token"] = TOKENIZER.piece(UNKNOWN)
    (folder / "tokenizer.json").write_text(json.dumps(content))
    return tokviz.load(folder)


class Document(NamedTuple):
    """Its padding is kept apart, so the oracle need not find it."""

    tokens: list
    before: int = 0
    after: int = 0
    mask: list | None = None

    @property
    def ids(self):
        return [PAD] * self.before + self.tokens + [PAD] * self.after


def oracle(document, must_end, room):
    """Return a document's faults, by the words of the manual. Its row has `room` for so many."""
    tokens, mask = document.tokens, document.mask
    own = [1] * len(tokens) if mask is None else mask[document.before :][: len(tokens)]
    counted = own if any(own) else [1] * len(tokens)
    last = max([n for n, id in enumerate(tokens) if counted[n] and id != LINE_END], default=0)
    ends = EOS in tokens[last:]
    found = {
        "id-out-of-range": ABSENT in tokens,
        "nothing-trained": not any(own),
        "eos-not-trained": ends and any(own) and (EOS, 1) not in zip(tokens, own, strict=True),
        "padding-trained": mask is not None and sum(mask) > sum(own),
        "answer-cut": mask is not None and any(own[room:]),
        "over-length": len(tokens) > room,
        "double-bos": tokens[:2] == [BOS, BOS],
        "missing-eos": must_end and not ends,
        "text-lost": UNKNOWN in tokens,
    }
    return {code for code, is_found in found.items() if is_found}


def columns(documents, mask_as="labels"):
    ids = [id for document in documents for id in document.ids]
    if documents[0].mask is None:
        return {"input_ids": ids}
    mask = [bit for document in documents for bit in document.mask]
    labels = [id if bit else -100 for id, bit in zip(ids, mask, strict=True)]
    return {"input_ids": ids, mask_as: labels if mask_as == "labels" else mask}


def rows(folder, documents, mask_as="labels"):
    return json_lines(folder / "a.jsonl", [columns([d], mask_as) for d in documents])


def attended(folder, documents):
    masks = ([0] * d.before + [1] * len(d.tokens) + [0] * d.after for d in documents)
    listed = [columns([d]) | {"attention_mask": m} for d, m in zip(documents, masks, strict=True)]
    return json_lines(folder / "a.jsonl", listed)


def packed(folder, documents, by):
    def row(pair):
        lengths = [len(document.ids) for document in pair]
        boundaries = {
            "seq_lengths": lengths,
            "position_ids": [n for length in lengths for n in range(length)],
            "attention_mask": [n for n, length in enumerate(lengths, 1) for _ in range(length)],
        }
        return columns(pair) | {by: boundaries[by]}

    pairs = [documents[n : n + 2] for n in range(0, len(documents), 2)]
    return json_lines(folder / "a.jsonl", map(row, pairs))


def matrix(folder, documents):
    width = max(len(document.ids) for document in documents)
    np.save(folder / "a.npy", [d.ids + [PAD] * (width - len(d.ids)) for d in documents])
    return folder / "a.npy"


def shard(write):
    return lambda folder, documents: write(folder, [document.ids for document in documents])


def datatrove(folder, documents):
    masks = documents[0].mask and [document.mask for document in documents]
    return data.datatrove(folder, [document.ids for document in documents], masks=masks)


WITH_MASKS = {
    "rows": rows,
    "rows, loss_mask": partial(rows, mask_as="loss_mask"),
    "rows, attention_mask": attended,
    "packed, seq_lengths": partial(packed, by="seq_lengths"),
    "packed, position_ids": partial(packed, by="position_ids"),
    "packed, attention_mask": partial(packed, by="attention_mask"),
    "datatrove": datatrove,
}
WITH_BOUNDARIES = WITH_MASKS | {"matrix": matrix, "megatron": shard(data.megatron)}
STREAMS = {"nanogpt": shard(data.nanogpt), "npy": shard(data.npy), "llm.c": shard(data.llm_c)}


def check(tokenizer, layouts, drawn, part, folders):
    """Audit each layout, in parts of a shard and in windows that documents reach across."""
    has_mask = drawn[0].mask is not None
    # A real text first, by which the width of bare ids is told.
    documents = [Document(DOCUMENTS[0], mask=[1] * len(DOCUMENTS[0]) if has_mask else None), *drawn]
    own = [(d.mask or [1] * len(d.ids))[d.before :][: len(d.tokens)] for d in documents]
    for name, write in layouts.items():
        file = write(folders.mktemp("data"), documents)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(origin, "measure", lambda *_: origin.Agreement(0, 0, 0))
            patch.setattr(shard_scan, "PART_TOKENS", part + len(DOCUMENTS[0]) * (name in STREAMS))
            patch.setattr(search, "WINDOW", part)
            result = tokviz.audit(
                tokenizer, file, max_len=MAX_LEN, dtype="uint16", ignore=ONLY_IN_ROWS
            )
            (scanned,), last = result.files, result.rows
            view = open_row(tokenizer._handle, scanned, last)

        expected, is_packed = {}, "packed" in name
        before = [len(documents[n - 1].tokens) * (is_packed and n % 2) for n in range(len(own))]
        rooms = [max(MAX_LEN - length, 0) for length in before]
        for number, document in enumerate(documents):
            if name == "llm.c":  # It writes the end token first.
                document = Document([EOS, *document.tokens[:-1]])
            for code in oracle(document, name != "llm.c", rooms[number]):
                expected.setdefault(code, set()).add(number // (1 + is_packed) + 1)
        assert faults(result) == {code: sorted(found) for code, found in expected.items()}, name
        assert {*view.evidence} - {*ONLY_IN_ROWS} == {
            code for code in expected if last in expected[code]
        }, name
        assert result.documents_by_length == Counter(len(d.tokens) for d in documents), name
        assert result.trained_tokens == sum(
            sum(d.mask or o) for d, o in zip(documents, own, strict=True)
        )
        assert result.cut.trained_tokens == sum(sum(b[r:]) for b, r in zip(own, rooms, strict=True))


starts = st.sampled_from([[], [BOS], [BOS, BOS]])
words = st.lists(st.sampled_from([WORD, WORD, LINE_END, UNKNOWN, ABSENT]), max_size=4)
texts = st.builds(lambda start, middle: [*start, WORD, *middle, WORD], starts, words)
endings = st.sampled_from([[], [EOS], [EOS, LINE_END], [EOS, *[LINE_END] * 9], [LINE_END]])
turns = st.builds(
    lambda texts: [id for text in texts for id in (*text, EOS)], st.lists(texts, max_size=1)
)
tokens = st.builds(lambda *parts: [id for part in parts for id in part], turns, texts, endings)
pads = st.sampled_from([0, 0, 1, 7])
unmasked = st.builds(Document, tokens, pads, pads, st.none())
parts = st.integers(3, 40)


@st.composite
def masked(draw):
    document = draw(unmasked)
    size = len(document.ids)
    first, stop = sorted(draw(st.integers(0, size)) for _ in range(2))
    run = [int(first <= n < stop) for n in range(size)]
    bits = st.lists(st.integers(0, 1), min_size=size, max_size=size)
    return document._replace(mask=draw(st.just(run) | bits))


few = settings(max_examples=settings().max_examples // 8)


@few
@given(st.lists(unmasked, min_size=1, max_size=6), parts)
@example([Document([WORD, EOS, *[LINE_END] * 9]), Document([WORD, EOS], after=3)], 5)
@pytest.mark.slow
def test_documents_with_stated_boundaries(tokenizer, tmp_path_factory, drawn, part):
    check(tokenizer, WITH_BOUNDARIES, drawn, part, tmp_path_factory)


@few
@given(st.lists(masked(), min_size=1, max_size=6), parts)
@example([Document([WORD, EOS, WORD], mask=[1, 0, 0]), Document([WORD], 1, 0, [1, 0])], 3)
@pytest.mark.slow
def test_documents_with_a_mask(tokenizer, tmp_path_factory, drawn, part):
    check(tokenizer, WITH_MASKS, drawn, part, tmp_path_factory)


@few
@given(st.lists(texts.map(lambda text: Document([*text, EOS])), min_size=1, max_size=6), parts)
def test_documents_that_only_their_end_token_separates(tokenizer, tmp_path_factory, drawn, part):
    check(tokenizer, {"rows": rows, **STREAMS}, drawn, part, tmp_path_factory)


@pytest.mark.parametrize("tail", [[LINE_END] * 9, [PAD] * 3])
@pytest.mark.parametrize("write", [data.nanogpt, data.npy])
def test_what_follows_an_end_token_in_a_stream(write, tail, tmp_path):
    result = tokviz.audit(TOKENIZER, write(tmp_path, [ids + tail for ids in DOCUMENTS]))
    assert result.findings == []
    assert result.tokens == sum(len(ids) + tail.count(LINE_END) for ids in DOCUMENTS)
    assert [notice.code for notice in result.notices] == ["padding"] * (PAD in tail)


@pytest.mark.parametrize("layout", ["rows", "matrix", "megatron"])
def test_a_document_of_nothing_but_padding(layout, tmp_path):
    documents = [*map(Document, DOCUMENTS), Document([], after=5)]
    result = tokviz.audit(TOKENIZER, WITH_BOUNDARIES[layout](tmp_path, documents))
    assert faults(result) == {"nothing-trained": [len(documents)]}


def test_rows_that_end_in_white_space_are_not_taken_for_cuts_from_a_stream(tmp_path):
    ended, unended = [*DOCUMENTS[0], *[LINE_END] * 9], [*DOCUMENTS[0][:-1], *[LINE_END] * 10]
    file = rows(tmp_path, [Document(ended), Document(unended)])
    assert faults(tokviz.audit(TOKENIZER, file)) == {"missing-eos": [2]}


@pytest.mark.slow
@pytest.mark.parametrize("before", [[], [WORD]])
def test_padding_inside_a_run_of_separators_starts_no_document(before, tmp_path):
    gpt2, separator = real.load("gpt2"), 50256
    ids = [*before, separator, WORD, separator, WORD, WORD, separator]
    row = {"input_ids": ids, "attention_mask": [1] * len(before) + [1, 0, 1, 1, 1, 1]}
    result = tokviz.audit(gpt2, json_lines(tmp_path / "a.jsonl", [row]), max_len=4)
    assert result.documents_by_length == ({3: 2} if before else {5: 1})
    assert result.cut.tokens == 1 + len(before)
