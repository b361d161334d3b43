"""One suite for every format: native ids, and every byte accounted for."""

import json
from itertools import product
from typing import NamedTuple

import pytest
import tokenizers
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor

import tokviz
from tests import real, slow, zoo
from tests.contract import TRAPS, check_accounting, check_contract, texts
from tests.formats import bare_cases, project_cases
from tests.scale import few_examples, scaled, thorough
from tokviz.formats.huggingface import steps
from tokviz.runtime.resources import DEMOS
from tokviz.runtime.samples import parallel_samples, topic_samples

DEMO_FILES = {
    "demo:unigram": "sp.model",
    "demo:bpe": "tokenizer.json",
    "demo:pa": "tokenizer.json",
    "demo:small-bpe": "tokenizer.json",
    "demo:yaml": "tokenizer.json",
    "demo:char": "vocab.json",
    "demo:codepoint": "vocab.json",
}
NAMES = ["bytes", *DEMO_FILES, *zoo.NAMES, *real.NAMES, *bare_cases.NAMES]
NAMES += project_cases.NAMES
QUICK = ["bytes", "demo:char", "demo:codepoint", *zoo.QUICK, *project_cases.QUICK]
REPEATED = ["whisper", "xlmr", "xlmr-spm"]
"""Large tokenizers with the kinds of steps that GPT-2 and T5 have."""
JSON_NAMES = slow.params([n for n in [*zoo.JSON, *real.JSON] if n not in REPEATED], zoo.QUICK)
JSON_NAMES += [thorough(name) for name in REPEATED if name in real.JSON]
CASES = [*slow.params([n for n in NAMES if n not in REPEATED], QUICK), *map(thorough, REPEATED)]


class Case(NamedTuple):
    tokenizer: object
    native: object
    """The reference: a function from a text and whether to add specials, to ids."""


def reference(file):
    """Return a `Case.native` for the file, which uses none of tokviz."""
    if file.suffix != ".json":
        processor = SentencePieceProcessor(model_file=str(file))
        return lambda text, specials: processor.encode(text)
    if file.name == "tokenizer.json":
        native = tokenizers.Tokenizer.from_file(str(file))
        return lambda text, specials: native.encode(text, add_special_tokens=specials).ids
    vocabulary = json.loads(file.read_text(encoding="utf-8"))
    if vocabulary["type"] == "char":
        return lambda text, specials: slow_character_ids(vocabulary, text)
    known = vocabulary["id_to_char"]
    return lambda text, specials: [known.index(c) + 1 if c in known else 0 for c in text]


def slow_character_ids(vocabulary, text):
    """Encode with a character vocabulary in the slow and obvious way."""
    ids = []
    while text:
        unit = next((s for s in vocabulary["special_tokens"] if text.startswith(s)), text[0])
        if unit in vocabulary["stoi"]:
            ids.append(vocabulary["stoi"][unit])
        text = text[len(unit) :]
    return ids


def opened(name, folder):
    """Return a published tokenizer, or one from the zoo, and its file."""
    if name in real.NAMES:
        return real.load(name), real.path(name)
    file = zoo.build(name, folder)
    return tokviz.load(file), file


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    name = request.param
    if name == "bytes":
        return Case(tokviz.load(name), lambda text, specials: list(text.encode()))
    if name in DEMO_FILES:
        file = DEMOS / name.removeprefix("demo:") / DEMO_FILES[name]
        return Case(tokviz.load(name), reference(file))
    if name in bare_cases.NAMES:
        path, native = bare_cases.build(name, tmp_path_factory.mktemp(name))
        return Case(tokviz.load(path), native)
    if name in project_cases.NAMES:
        path, assume, native = project_cases.build(name, tmp_path_factory.mktemp(name))
        return Case(tokviz.load(path, assume=assume), native)
    tokenizer, file = opened(name, tmp_path_factory.mktemp(name))
    return Case(tokenizer, reference(file))


@few_examples
@given(text=texts, specials=st.booleans())
@example(text="", specials=True)
@example(text="".join(TRAPS), specials=True)
@example(text=" ".join(TRAPS), specials=False)
def test_native_ids_and_exact_spans(case, text, specials):
    result = case.tokenizer.inspect(text, specials=specials)
    assert result.ids == case.native(text, specials)
    assert case.tokenizer.encode(text, specials=specials) == result.ids
    check_contract(result)


@pytest.mark.parametrize("name", JSON_NAMES)
def test_inserted_tokens_and_decoded_text_are_the_librarys(name, tmp_path):
    tokenizer, file = opened(name, tmp_path)
    native = tokenizers.Tokenizer.from_file(str(file))

    @given(text=texts)
    @example(text="the cat")
    @settings(max_examples=settings().max_examples // 4)
    def check(text):
        result, encoding = tokenizer.inspect(text), native.encode(text)
        # The mask marks the tokens of the template and the padding, but not a typed special token.
        added = [bool(flag) for flag in encoding.special_tokens_mask]
        assert [token.inserted and token.kind == "special" for token in result.tokens] == added
        typed = [id for id, is_added in zip(encoding.ids, added, strict=True) if not is_added]
        assert result.decoded == native.decode(typed, skip_special_tokens=False)

    check()


def test_the_vocabulary_lists_every_piece(case):
    backend = case.tokenizer._backend
    listed = {piece.id for piece in backend.pieces}
    beyond = range(backend.info.vocab_size, backend.info.vocab_size + 1000)
    assert [id for id in beyond if backend.piece(id) and id not in listed] == []
    assert len(listed) == backend.info.vocab_size
    some = backend.pieces[:600] + backend.pieces[600::50]
    assert some == [backend.piece(piece.id) for piece in some]


def test_sample_texts(case):
    samples = [*topic_samples().values(), *(text[:300] for text in parallel_samples().values())]
    assert case.tokenizer.encode_batch(samples) == [case.native(text, True) for text in samples]
    for text in samples[:: scaled(2, 1)]:
        check_contract(case.tokenizer.inspect(text))


@few_examples
@given(text=texts, preprocess=st.sampled_from(["match", "match-nopunct"]), cut=st.integers(0, 20))
def test_preprocessing_and_cutting_account_for_every_byte(case, text, preprocess, cut):
    result = case.tokenizer.inspect(text, preprocess=preprocess, max_len=cut)
    assert result.ids == case.tokenizer.inspect(text, preprocess=preprocess).ids[:cut]
    check_accounting(result)


@few_examples
@given(text=texts, data=st.data())
def test_ids_in_any_order_get_spans_in_their_decoded_text(case, text, data):
    ids = data.draw(st.permutations(case.native(text, True)))
    result = case.tokenizer.inspect_ids(ids)
    assert result.ids == ids
    check_accounting(result)


def test_ids_get_spans_where_no_decoder_turns_the_marker_into_a_space(tmp_path):
    tokenizer = tokviz.load(zoo.build("llama", tmp_path))
    result = tokenizer.inspect_ids([*map(tokenizer._backend.find, "▁▁cat▁act")])
    check_accounting(result)
    assert covered_texts(result) == [*"▁▁cat▁act"]


@pytest.mark.parametrize("decoder", [None, {"type": "Fuse"}], ids=["no decoder", "Fuse"])
@pytest.mark.parametrize(
    ("spellings", "options", "pre_tokenizer"),
    [
        (["▁", "▁a", "a", "<0x3C>", "<0x20>"], {"byte_fallback": True}, steps.metaspace("always")),
        (["Ġ", "Ġa", "a", "Ã", "Ã©", "Ċ"], {}, steps.byte_level()),
        (["a", "##a", "#", "###"], {"continuing_subword_prefix": "##"}, None),
        (["a", "a</w>", "<", "w</w>"], {"end_of_word_suffix": "</w>"}, None),
    ],
    ids=["marker", "byte-level", "continuation", "word-end"],
)
def test_ids_lie_on_the_spellings_that_a_decoder_leaves(
    spellings, options, pre_tokenizer, decoder, tmp_path
):
    vocabulary = {spelling: id for id, spelling in enumerate(spellings)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": [], **options}
    content = {"model": model, "pre_tokenizer": pre_tokenizer, "decoder": decoder}
    (tmp_path / "tokenizer.json").write_text(json.dumps(content))
    tokenizer = tokviz.load(tmp_path / "tokenizer.json")
    for ids in product(range(len(spellings)), repeat=3):
        result = tokenizer.inspect_ids(ids)
        check_accounting(result)
        assert covered_texts(result) == [spellings[id] for id in ids]


def test_a_first_token_keeps_its_continuation_mark_in_its_span(tmp_path):
    native = tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0, "##a": 1}))
    native.decoder = tokenizers.decoders.WordPiece()
    native.save(str(tmp_path / "tokenizer.json"))
    result = tokviz.load(tmp_path / "tokenizer.json").inspect_ids([1, 1])
    assert covered_texts(result) == ["##a", "a"]


def covered_texts(result):
    return [result.text.encode()[token.start : token.end].decode() for token in result.tokens]


def test_a_space_that_the_decoder_strips_is_not_found_later():
    tokenizer = tokviz.load("demo:unigram")
    space, zero = (tokenizer._backend.find(spelling) for spelling in ("▁", "<0x30>"))
    result = tokenizer.inspect_ids([space, zero, space])
    assert result.text == "0 "
    assert [(token.start, token.end) for token in result.tokens] == [(0, 0), (0, 1), (1, 2)]


@pytest.mark.parametrize("name", JSON_NAMES)
def test_the_shortcut_for_repeated_words_changes_no_span(name, tmp_path):
    tokenizer, _ = opened(name, tmp_path)

    @given(parts=st.lists(texts, min_size=1, max_size=3))
    @example(parts=["My cat\x01 sat,", "½ é\n"])
    @settings(max_examples=settings().max_examples // 4)
    def check(parts):
        text = " ".join(parts * 6)
        expected = tokenizer.inspect(text)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("tokviz.formats.huggingface.backend._LONG", 0)
            result = tokenizer.inspect(text)
        assert result.tokens == expected.tokens
        assert result.losses == expected.losses
        check_contract(result)

    check()
