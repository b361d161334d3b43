"""A long text is tokenized in parts only where that gives the native ids of the whole."""

import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer

import tokviz
from tests import folders
from tests.scale import scaled
from tokviz.formats.huggingface import cutting, steps
from tokviz.formats.patterns import KNOWN_PATTERNS
from tokviz.runtime.samples import parallel_samples, topic_samples

UNITS = [
    " ",
    " ",
    "  ",
    "a",
    "the",
    "Σ",
    "क",
    "ि",
    "中",
    "가",
    "1",
    "'s",
    ",",
    "\n",
    "<|im_end|>",
    "xy",
]


def tokenizer(kind="byte-level", added=(), **stages):
    native = Tokenizer.from_str(json.dumps(folders.tokenizer_json(kind) | stages))
    native.add_tokens(list(added))
    return native


def split_by(pattern, prefix_space=False):
    words = [steps.split(pattern), steps.byte_level(prefix_space=prefix_space)]
    return steps.sequence("pre_tokenizer", words)


CAN_CUT = [
    tokenizer("digits", normalizer={"type": "NFKD"}),
    tokenizer("word-piece", [AddedToken("xy", single_word=True)]),
    tokenizer(
        added=[AddedToken("xy", lstrip=True), "  "], pre_tokenizer=steps.byte_level(True, True)
    ),
    *(tokenizer(pre_tokenizer=split_by(known.portable[0], True)) for known in KNOWN_PATTERNS),
]


@given(st.lists(st.sampled_from(UNITS), max_size=30).map("".join))
def test_the_parts_give_the_ids_of_the_whole(text):
    for native in CAN_CUT:
        assert cutting.can_cut(native)
        ids = [id for part in cutting.parts(text, 1) for id in native.encode(part).ids]
        assert ids == native.encode(text).ids


@pytest.mark.parametrize(
    "options",
    [
        {"added": ["a the"]},
        {"added": [AddedToken("xy", rstrip=True)]},
        {"normalizer": {"type": "Strip", "strip_left": True, "strip_right": True}},
        {"pre_tokenizer": steps.byte_level()},
        {"pre_tokenizer": split_by(r"\w+ \w+")},
    ],
)
def test_other_pipelines_get_the_whole_text(options):
    assert not cutting.can_cut(tokenizer(**options))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["byte-level", "word-piece"])
def test_a_long_text_has_the_spans_that_it_has_uncut(kind, monkeypatch):
    native = tokenizer(kind, post_processor=steps.template([1, None, 2]))
    text = "".join([*topic_samples().values(), *parallel_samples().values()]) * scaled(2, 10)
    monkeypatch.setattr(cutting, "PART_LENGTH", scaled(25_000, cutting.PART_LENGTH))
    monkeypatch.setattr(cutting, "parts", partial(cutting.parts, length=cutting.PART_LENGTH))
    assert len(text) > 2 * cutting.PART_LENGTH
    cut = tokviz.load(native).inspect(text)
    monkeypatch.setattr(cutting, "can_cut", lambda _: False)
    whole = tokviz.load(native).inspect(text)
    assert cut.ids == native.encode(text).ids
    assert cut.decoded == native.decode(cut.ids[1:-1], skip_special_tokens=False)
    assert (cut.spans.start.tolist(), cut.losses) == (whole.spans.start.tolist(), whole.losses)
