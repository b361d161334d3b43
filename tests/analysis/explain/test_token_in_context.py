"""Every token is explained with the pieces that the native library gave at that place."""

from functools import cache

import pytest
from hypothesis import given
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer as NativeTokenizer
from tokenizers import models, normalizers, pre_tokenizers

from tests import real, slow, zoo
from tests.contract import TRAPS, texts
from tests.scale import few_examples, scaled, thorough
from tokviz.analysis.explain.explanation import explain, explain_token
from tokviz.loading.handle import open_spec
from tokviz.loading.names import locate
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.tokenizer import Tokenizer
from tokviz.runtime.samples import parallel_samples, topic_samples

REAL = ["gpt2", "bert", "t5", "t5-spm", "xlmr", "xlmr-spm", "mistral"]
DEMOS = ["demo:unigram", "demo:bpe"]
QUICK = [*DEMOS, "plain-word-piece"]
PADDING = "The cat sat on the mat, and the dog sat on the cat. " * 8
"""Longer than the first excerpt reaches."""


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    @cache
    def open_one(name):
        if name == "plain-word-piece":
            file = tmp_path_factory.mktemp(name) / "tokenizer.json"
            steps = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
            zoo.train(models.WordPiece(unk_token="<unk>"), *steps).save(str(file))
            return open_spec(TokenizerSpec(file))
        if name in zoo.NAMES:
            return open_spec(TokenizerSpec(zoo.build(name, tmp_path_factory.mktemp(name))))
        return real.load(name)._handle if name in REAL else open_spec(locate(name))

    return open_one


class Native:
    """The pieces and pre-tokens of a whole text, from the library and not through tokviz."""

    def __init__(self, handle):
        self.is_json = handle.file.suffix == ".json"
        if self.is_json:
            self.library = NativeTokenizer.from_file(str(handle.file))
            self.library.no_truncation()
            self.library.no_padding()
        else:
            self.library = SentencePieceProcessor(model_file=str(handle.file))

    def pieces(self, text):
        if self.is_json:
            ids = self.library.encode(text, add_special_tokens=False).ids
            added = self.library.get_added_tokens_decoder()  # As stored, not as normalized.
            return [
                added[id].content if id in added else self.library.id_to_token(id) for id in ids
            ]
        return self.library.id_to_piece(self.library.encode(text))

    def words(self, text):
        """Return the pre-token of each token of a text that has no added tokens."""
        if not self.is_json:
            return [self.library.normalize(text)] * len(self.pieces(text))
        normalizer, model = self.library.normalizer, self.library.model
        text = normalizer.normalize_str(text) if normalizer else text
        words = [word for word, _ in self.library.pre_tokenizer.pre_tokenize_str(text)]
        return [word for word in words for _ in model.tokenize(word)]


def explanations(handle, text, places=None):
    """Return the place and the explanation of each wanted token.

    Of tokens that a click cannot tell apart, the first stands for all.
    """
    spans = handle.backend.unlimited.encode_with_spans(text, specials=False)
    clicks = list(zip(spans.ids.tolist(), spans.start.tolist(), strict=True))
    first_places = {click: place for place, click in reversed(list(enumerate(clicks)))}
    wanted = range(len(clicks)) if places is None else places(len(clicks))
    firsts = dict.fromkeys(first_places[clicks[place]] for place in wanted)
    assert firsts or not clicks
    return [(at, explain_token(handle, text, *clicks[at], specials=True)) for at in firsts]


def check_pieces(explanation, place, native):
    """The reason's pieces, and the pipeline's, are the native ones around that very place."""
    (reason,) = explanation.reasons
    first = place - explanation.focus
    assert first >= 0
    assert 0 <= explanation.focus < len(reason.pieces)
    assert list(reason.pieces) == native[first : first + len(reason.pieces)]
    shown = list(explanation.pieces)
    starts = range(max(place - len(shown) + 1, 0), place + 1)
    assert not shown or any(native[at : at + len(shown)] == shown for at in starts)


def check_tokens(handle, native, text, step=1):
    pieces, words = native.pieces(text), native.words(text)
    assert pieces
    for place, explanation in explanations(handle, text, lambda count: range(0, count, step)):
        check_pieces(explanation, place, pieces)
        (reason,) = explanation.reasons
        assert (explanation.note, reason.replayed) == ("", True)
        assert reason.word in words[place]
        assert any(
            word == words[place] or ("…" in word and word.strip("…") in words[place])
            for word in explanation.words
        )
        assert explanation.text in text


@pytest.mark.parametrize(
    "name", [*slow.params([*QUICK, *REAL[:4], REAL[-1]], QUICK), *map(thorough, REAL[4:-1])]
)
def test_tokens_in_every_sample_language(opened, name):
    handle = opened(name)
    count = 2 if name in REAL else 1
    lines = [line for sample in parallel_samples().values() for line in sample.splitlines()[:count]]
    check_tokens(handle, Native(handle), "\n".join(lines), scaled(37, 1))


@pytest.mark.parametrize("name", [*DEMOS, thorough("xlmr")])
def test_every_token_of_the_opening_text(opened, name):
    handle = opened(name)
    check_tokens(handle, Native(handle), topic_samples()["welcome"])


@pytest.mark.slow
@pytest.mark.parametrize("name", [thorough("xlmr"), "xlmr-spm"])
def test_tokens_of_a_long_line_without_spaces(opened, name):
    handle = opened(name)
    line = "".join(parallel_samples()["jpn_Jpan"].splitlines()[:12])
    check_tokens(handle, Native(handle), line, scaled(13, 1))


@pytest.fixture(scope="module", params=slow.params(zoo.NAMES, ["cut-left", "llama"]))
def odd(request, opened):
    handle = opened(request.param)
    return handle, Native(handle)


def test_odd_tokenizers_on_odd_text_far_from_the_ends(odd):
    handle, native = odd
    text = PADDING + " ".join(TRAPS).replace("<unk>", "") + PADDING
    pieces = native.pieces(text)
    for place, explanation in explanations(
        handle, text, lambda count: range(0, count, scaled(59, 1))
    ):
        check_pieces(explanation, place, pieces)
        assert explanation.reasons[0].replayed


@few_examples
@given(text=texts)
def test_a_short_text_has_the_stages_of_its_full_explanation(odd, text):
    handle, native = odd
    full = explain(handle, text)
    for place, explanation in explanations(handle, text, lambda n: range(n // 2, n)[:1]):
        check_pieces(explanation, place, native.pieces(text))
        if not explanation.is_excerpt:
            for stage in ("text", "steps", "added", "normalized", "words", "pieces", "finished"):
                assert getattr(explanation, stage) == getattr(full, stage)


@pytest.mark.parametrize("name", ["demo:char", "bytes"])
def test_a_model_without_choices_in_a_long_text(opened, name):
    handle, text = opened(name), parallel_samples()["hye_Armn"] * 10
    native = [token.piece for token in Tokenizer(handle).inspect(text, specials=False).tokens]
    for place, explanation in explanations(handle, text, lambda count: range(0, count, 2001)):
        check_pieces(explanation, place, native)
        assert "no choices" in explanation.reasons[0].sentence
        assert len(explanation.reasons[0].word) == 1


def test_no_stage_shows_the_cut(opened):
    """By itself, an excerpt would gain a leading `▁`, and lose its first space when decoded."""
    handle, text = opened("demo:unigram"), PADDING + "one\ntotal " + PADDING
    for _, explanation in explanations(handle, text, lambda count: range(40, count - 40, 5)):
        assert explanation.is_excerpt
        assert explanation.decoded == explanation.text
        assert explanation.normalized == [(explanation.text, explanation.text)]
        assert explanation.words == ["…" + explanation.text.replace(" ", "▁") + "…"]


@pytest.mark.parametrize("name", ["cut-left", "cut-right"])
def test_the_template_and_truncation_are_those_of_the_whole_text(opened, name):
    handle, text = opened(name), PADDING
    library = NativeTokenizer.from_file(str(handle.file))
    finished = [*map(library.id_to_token, library.encode(text).ids)]
    ends = [e for _, e in explanations(handle, text, lambda count: (0, count // 2, count - 1))]
    expected = [finished, [], []] if name == "cut-right" else [[], [], finished]
    assert [explanation.finished for explanation in ends] == expected
    for token in Tokenizer(handle).inspect(text).tokens:
        explanation = explain_token(handle, text, token.id, token.start, specials=True)
        assert ("did not choose" in explanation.note) == (token.kind == "special")


def test_a_token_after_preprocessing(opened):
    handle, text = opened("demo:small-bpe"), "userName: maxRetry_count\n" * 30
    preprocess = "match-nopunct"
    tokens = Tokenizer(handle).inspect(text, specials=False, preprocess=preprocess).tokens
    assert tokens
    for place, token in list(enumerate(tokens))[::9]:
        explanation = explain_token(handle, text, token.id, token.start, False, preprocess)
        check_pieces(explanation, place, [token.piece for token in tokens])


@pytest.mark.parametrize("name", [*QUICK, "fused-unknowns"])
@pytest.mark.parametrize("unit", ["e", "🦙", "the"])
def test_a_huge_word_has_a_note_and_no_other_pieces(opened, name, unit):
    handle, text = opened(name), "a " + unit * 25_001
    native = Native(handle).pieces(text)
    ((place, explanation),) = explanations(handle, text, lambda count: [count * 2 // 3])
    check_pieces(explanation, place, native)
    assert explanation.note
    assert len(explanation.reasons[0].word) < 1000


def test_an_engine_says_that_it_has_no_explanation(opened):
    assert "only ids" in explain_token(opened("exec:true"), "a" * 30_000, 1, 0, True).note
