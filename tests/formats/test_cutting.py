"""A long text is tokenized in parts only where that gives the native ids of the whole."""

import json
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer

import tokviz
from tests import folders, real
from tests.scale import scaled
from tokviz.formats.corpus_encoding import cuts
from tokviz.formats.huggingface import cutting, steps
from tokviz.formats.huggingface.backend import HuggingFace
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


def parts(native, text):
    with patch.object(cuts, "PART_LENGTH", 1):
        return cuts.parts(backend_of(native), text, " ")


backend_of = cache(lambda native: HuggingFace(Path("small"), json.loads(native.to_str())))


@given(st.lists(st.sampled_from(UNITS), max_size=30).map("".join))
def test_the_parts_give_the_ids_of_the_whole(text):
    for native in CAN_CUT:
        assert parts(native, "a the") == ["a", " the"]
        ids = [id for part in parts(native, text) for id in native.encode(part).ids]
        assert ids == native.encode(text).ids


@pytest.mark.parametrize(
    "options",
    [
        {"added": ["a the"]},
        {"added": [AddedToken("a", rstrip=True)]},
        {"normalizer": {"type": "Strip", "strip_left": True, "strip_right": True}},
        {"pre_tokenizer": steps.byte_level()},
        {"pre_tokenizer": split_by(r"\w+ \w+")},
    ],
)
def test_other_pipelines_get_the_whole_text(options):
    assert parts(tokenizer(**options), "a the") == ["a the"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["byte-level", "word-piece", "xlmr", "mistral"])
def test_a_long_text_has_the_spans_that_it_has_uncut(kind, monkeypatch):
    if kind in ("xlmr", "mistral"):
        loaded = real.load(kind)
    else:
        loaded = tokviz.load(tokenizer(kind, post_processor=steps.template([1, None, 2])))
    text = "".join([*topic_samples().values(), *parallel_samples().values()])[:: scaled(3, 1)]
    assert len(cuts.parts(loaded._handle.backend, text)) == 1
    whole = loaded.inspect(text)
    for module in (cuts, cutting):
        monkeypatch.setattr(module, "PART_LENGTH", 100)
    assert len(cuts.parts(loaded._handle.backend, text)) > 50
    cut = loaded.inspect(text)
    assert (cut.ids, cut.decoded, cut.losses) == (whole.ids, whole.decoded, whole.losses)
    for column in ("start", "end"):
        assert getattr(cut.spans, column).tolist() == getattr(whole.spans, column).tolist()
