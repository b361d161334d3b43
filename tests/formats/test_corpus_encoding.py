"""Each fast path for a corpus gives the ids of the native library."""

import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sentencepiece import SentencePieceTrainer
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

import tokviz
from tests import real
from tests.byte_level import END, ENGLISH, random_vocabulary
from tests.scale import few_examples, scaled, thorough
from tokviz.analysis.stats.losses import LossMeter
from tokviz.analysis.stats.word_losses import WordLosses
from tokviz.analysis.token_counts import Source, count_tokens
from tokviz.formats.corpus_encoding import by_words, encoder, gigatoken_library
from tokviz.formats.corpus_encoding.by_words import WordEncoder
from tokviz.formats.corpus_encoding.byte_fallback import ByteFallbackEncoder
from tokviz.formats.corpus_encoding.byte_level import ByteLevelEncoder
from tokviz.formats.corpus_encoding.cuts import cuts_of
from tokviz.formats.corpus_encoding.encoder import CorpusEncoder
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.patterns import PATTERNS, TEKKEN
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.formats.sentencepiece.proto import ModelType, PieceType, new_model
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.spans import ByteStatus
from tokviz.runtime.resources import DEMOS, SAMPLE_TEXTS

PARTS = [END, "<s>", "[UNK]", " the", "ing", "rer", " 12", "xyz", "é", "e\u0301", " \u0301", "'s"]
PARTS += ["\n", " ", " ", "\x04", "\u200b", "\u0600", "▁", "¨", "½", "中", "\0", "\1", "\2", "a b"]
TEXTS = st.lists(st.lists(st.sampled_from(PARTS) | st.text(max_size=3)).map("".join), min_size=1)
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
MERGES = [("▁", "t"), ("h", "e"), ("▁t", "he"), ("▁", "▁"), ("▁", "a"), ("▁▁", "▁"), ("i", "n")]
SCORES = {"▁t": -1, "he": -2, "▁the": -3, "▁a": -4, "rer": -5, "▁▁": -9, "▁▁▁": -9}
MARKING = normalizers.Replace(" ", "▁")
LACKS_BYTES = tokviz.load("demo:instruct")


def backend_of(tokenizer):
    if isinstance(tokenizer, bytes):
        return SentencePieceModel(Path("small"), tokenizer)
    return HuggingFace(Path("small"), json.loads(tokenizer.to_str()))


def fast_path(backend):
    """Return it alone. Its `CorpusEncoder` would hide a fault, by falling back on the library."""
    return CorpusEncoder(backend, specials=False, is_large=True).fast


def check(fast, backend, texts):
    expected = backend.encode_batch(texts, specials=False).split()
    found = fast(PackedTexts.of(texts)).split()
    assert [ids.tolist() for ids in found] == [ids.tolist() for ids in expected]


def byte_level_with(pattern=None, digits=False, nfc=False, **options):
    """Its ids are not in the order of its merges, and it lacks a byte."""
    tokenizer = ENGLISH._replace(pieces=ENGLISH.pieces[::-1]).tokenizer(**options)
    steps = [pre_tokenizers.Digits(individual_digits=True)] * digits
    steps += [pre_tokenizers.Split(Regex(pattern), "isolated")] if pattern else []
    steps += [pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not pattern)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.normalizer = normalizers.NFC() if nfc else None
    tree = json.loads(tokenizer.to_str())
    tree["model"]["vocab"]["unused"] = tree["model"]["vocab"].pop("Ą")
    return Tokenizer.from_str(json.dumps(tree))


def unigram_with(*steps, rstrip=False):
    pieces = ["<unk>", "▁", "▁the", "ing", "▁a", "▁b", *"abeghinrt12"]
    tokenizer = Tokenizer(models.Unigram([(p, -1 - n / 10) for n, p in enumerate(pieces)], 0))
    tokenizer.normalizer = normalizers.Sequence([*steps])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    tokenizer.add_special_tokens([AddedToken("<s>", lstrip=True, rstrip=rstrip), END])
    return tokenizer


def as_llama(merges=(("▁", "a"), ("▁", "▁"))):
    pieces = ["<unk>", "▁", *"abeghinrt", *map("".join, merges)]
    ids = {piece: id for id, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(ids, [*merges], unk_token="<unk>", fuse_unk=True))
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.add_special_tokens(["<s>"])
    return tokenizer


def falling_back(*steps, pre_tokenizer=None, merges=MERGES):
    made = [piece for merge in merges for piece in (*merge, "".join(merge))]
    pieces = dict.fromkeys(["<unk>", *BYTES, *"▁\0abeghinrt", *made])
    ids = {piece: id for id, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(ids, [*merges], unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Sequence([*steps]), pre_tokenizer
    tokenizer.add_special_tokens(["<s>"])
    tokenizer.add_tokens(["rer", "▁xyz"])
    return tokenizer


def sentencepiece_with(scores, has_prefix=True):
    """`scores` has the longer pieces. "é" is in a piece, but is none itself."""
    model = new_model()
    model.trainer_spec.model_type, model.trainer_spec.byte_fallback = ModelType.BPE, True
    model.normalizer_spec.add_dummy_prefix = has_prefix
    model.normalizer_spec.remove_extra_whitespaces = False
    types = {"<unk>": "UNKNOWN", "<s>": "CONTROL", "xyz": "USER_DEFINED", "re": "UNUSED"}
    types |= dict.fromkeys(BYTES, "BYTE")
    for piece in dict.fromkeys([*types, *"▁\1abeghinrt", *scores, "éa"]):
        kind = PieceType[types.get(piece, "NORMAL")]
        model.pieces.add(piece=piece, score=scores.get(piece, -99.0), type=kind)
    return model.SerializeToString()


def normalizing_sentencepiece():
    """It has the library's default normalizer, which trims spaces and makes one of U+200B."""
    lines, model = iter(["the rivers ring", "a thing 12"]), io.BytesIO()
    options = {"model_type": "bpe", "vocab_size": 30, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=lines, model_writer=model, **options)
    return model.getvalue()


def as_bert():
    pieces = [
        "[UNK]",
        "the",
        "##ing",
        "中",
        "'",
        *"abeghinrt1",
        *(f"##{c}" for c in "abeghinrt\u0903"),
    ]
    tokenizer = Tokenizer(models.WordPiece({piece: id for id, piece in enumerate(pieces)}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.add_special_tokens(["[UNK]", END])
    return tokenizer


BYTE_LEVEL = {
    "gpt2": byte_level_with(),
    "smollm2": byte_level_with(digits=True),
    "llama3": byte_level_with(PATTERNS["llama3"], ignore_merges=True),
    "qwen2": byte_level_with(PATTERNS["qwen2"], nfc=True),
    "o200k": byte_level_with(PATTERNS["o200k"]),
    "tekken": byte_level_with(TEKKEN),
}
BYTE_FALLBACK = {
    "llama2": falling_back(normalizers.Prepend("▁"), MARKING),
    "metaspace": falling_back(pre_tokenizer=pre_tokenizers.Metaspace("▁", "first", split=False)),
    "gemma": falling_back(MARKING, pre_tokenizer=pre_tokenizers.Split(" ", "merged_with_previous")),
    "mistral": sentencepiece_with(SCORES),
    "gemma-model": sentencepiece_with(SCORES, has_prefix=False),
}
BY_WORDS = {
    "cl100k": byte_level_with(PATTERNS["cl100k"]),
    "albert": unigram_with(
        *[normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase()],
        *[normalizers.Replace(Regex(" {2,}"), " "), normalizers.Strip()],
        rstrip=True,
    ),
    "nfkc": unigram_with(normalizers.NFKC()),
    "llama": as_llama(),
    "bert": as_bert(),
    "nmt": normalizing_sentencepiece(),
}


KINDS = {ByteLevelEncoder: BYTE_LEVEL, ByteFallbackEncoder: BYTE_FALLBACK, WordEncoder: BY_WORDS}
SMALL = BYTE_LEVEL | BYTE_FALLBACK | BY_WORDS


@pytest.fixture(scope="module", params=SMALL)
def small(request):
    fast = fast_path(backend := backend_of(SMALL[request.param]))
    assert request.param in KINDS[type(fast)]
    return fast, backend


@given(TEXTS)
@example(["", "a ", " b", "xyz", "a<s> b <s>a  b", "a \u0301 b ¨ a", "a  1 \n2", " \u0301 the"])
@example(["éa", "rer", "   a", " ", "the xyz", "a\0b", "<0x41>", "a\nb"])
def test_any_texts_get_the_native_ids(small, texts):
    check(*small, texts)


@pytest.mark.slow
def test_every_code_point_gets_the_native_ids(small):
    points = np.r_[:0xD800, 0xE000 : sys.maxunicode + 1][:: scaled(997, 1)].tolist()
    for start in range(0, len(points), 20_000):
        characters = map(chr, points[start : start + 20_000])
        check(*small, [f"the{c} the {c}ing {c} 12{c}12  {c}'s" for c in characters])


@few_examples
@given(st.randoms(use_true_random=True), st.booleans())
def test_any_merges_get_the_native_ids(random, whole_words):
    vocabulary = random_vocabulary(random, "ab")
    backend = backend_of(vocabulary.tokenizer(ignore_merges=whole_words))
    words = ["".join(random.choices("ab", k=length)) for length in (3, 6, 14, 17, 40, 300)]
    check(fast_path(backend), backend, [*vocabulary.pieces, *words])


@few_examples
@given(st.randoms(use_true_random=True))
def test_any_merges_or_scores_with_byte_fallback_get_the_native_ids(random):
    merges = [("▁", "a"), *random_vocabulary(random, "ab").merges, ("▁", "▁")]
    scores = {"".join(merge): -random.randrange(25) for merge in merges}
    texts = ["".join(random.choices("aaabb ", k=length)) for length in [*range(20), 40, 300]]
    texts += ["".join(random.choices("ab", k=length)) for length in (14, 17, 40, 300)]
    for tokenizer in (falling_back(MARKING, merges=merges), sentencepiece_with(scores)):
        fast = fast_path(backend := backend_of(tokenizer))
        assert isinstance(fast, ByteFallbackEncoder)
        check(fast, backend, texts)


def test_threads_share_a_cache_that_starts_anew_when_full(monkeypatch):
    monkeypatch.setattr(by_words, "_MOST_WORDS", 2)
    monkeypatch.setattr(gigatoken_library, "_BYTES_PER_CACHE", 500)
    batches = [[f"a the {'ring' * n} be{'t' * (n % 7)} a"] for n in range(40)]
    for backend in map(backend_of, (BYTE_LEVEL["gpt2"], BY_WORDS["llama"])):
        with ThreadPoolExecutor(4) as pool:
            assert len([*pool.map(partial(check, fast_path(backend), backend), batches)]) == 40


def test_what_cannot_be_proven_stays_with_the_library():
    joins_words = as_llama([("a", "▁")])
    looks_far = unigram_with(normalizers.Replace(Regex("a.*b"), "c"))
    unsplit, spaced, cut = (unigram_with() for _ in range(3))
    unsplit.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    spaced.add_tokens(["a b"])
    cut.enable_truncation(5)
    for tokenizer in (joins_words, looks_far, unsplit, spaced, cut):
        assert fast_path(backend_of(tokenizer)) is None
    assert cuts_of(tokviz.load("demo:unigram")._handle.backend) is None


def test_pieces_that_share_an_id_stay_with_the_library():
    tree = json.loads(falling_back(MARKING, merges=[("a", "b"), ("e", "b")]).to_str())
    tree["model"]["vocab"]["e"] = tree["model"]["vocab"]["a"]
    assert fast_path(HuggingFace(Path("small"), tree)) is None


def test_a_wrong_id_ends_the_fast_path():
    corpus_encoder = CorpusEncoder(backend := backend_of(BYTE_LEVEL["gpt2"]), False, True)
    corpus_encoder.fast = lambda texts: backend.encode_batch([t.upper() for t in texts], False)
    check(corpus_encoder, backend, ["the ring"])
    assert corpus_encoder.fast is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["smollm2", "bert", "xlmr", *map(thorough, ["gpt2", "t5"])])
def test_flores_gets_the_native_ids_with_the_template(name, outside_data):
    files = sorted((outside_data / "flores200/devtest").iterdir())
    lines = [line for file in files for line in file.read_text().splitlines()[: scaled(20, 1000)]]
    corpus_encoder = CorpusEncoder(tokviz.load(real.path(name))._handle.backend, True, True)
    expected = Tokenizer.from_file(str(real.path(name))).encode_batch_fast(lines)
    assert [ids.tolist() for ids in corpus_encoder(lines).split()] == [e.ids for e in expected]
    assert corpus_encoder.fast


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mistral", thorough("mistral-v3")])
def test_flores_gets_the_ids_of_sentencepiece(name, outside_data):
    files = sorted((outside_data / "flores200/devtest").iterdir())
    lines = [line for file in files for line in file.read_text().splitlines()[: scaled(20, 1000)]]
    fast = fast_path(backend := tokviz.load(real.path(name))._handle.backend)
    assert isinstance(fast, ByteFallbackEncoder)
    check(fast, backend, [*lines, "def f():\n    return [INST]  1", " \0\3"])


@pytest.fixture(scope="module", params=["bert", "nfkc", "llama", "nmt"])
def word_losses(request):
    meter = LossMeter(backend := backend_of(BY_WORDS[request.param]))
    return WordLosses(backend, fast_path(backend), meter), backend


@given(TEXTS.filter(all))
@example([" the ring ", "a\u200b", "\u200bthe"])
@example(["[UNK]", "é\u3000", "<s>"])
@example(["the,中\u0301ξ.[UNK]x", "ξ\u200b  \u0301a", " "])
def test_words_lose_what_their_texts_lose(word_losses, texts):
    losses, backend = word_losses
    has_unknown = backend.encode_batch(texts, specials=False).count_of([0]) > 0
    statuses = [backend.encode_with_spans(text, specials=False).status for text in texts]
    expected = np.isin(np.concatenate(statuses), [ByteStatus.DROPPED, ByteStatus.UNKNOWN]).sum()
    assert losses.lost_bytes(PackedTexts.of(texts), has_unknown, [0]) == expected


def test_berts_words_lose_what_the_lines_of_flores_lose(outside_data):
    backend = tokviz.load(real.path("bert"))._handle.backend
    files = sorted((outside_data / "flores200").rglob("*dev*"))
    texts = [line for f in files if f.is_file() for line in f.read_text("utf-8").splitlines()[:10]]
    status = backend.encode_with_spans("\n".join(texts), specials=False).status
    expected = np.isin(status, [ByteStatus.DROPPED, ByteStatus.UNKNOWN]).sum()
    losses = WordLosses(backend, fast_path(backend), LossMeter(backend))
    assert (
        losses.lost_bytes(PackedTexts.of(texts), np.ones(len(texts), bool), [100])
        == expected
        > 1000
    )


@pytest.mark.parametrize("name", ["smollm2", "albert"])
@pytest.mark.usefixtures("fewer_probes")
def test_stats_and_diff_are_the_same_either_way(name, monkeypatch, tmp_path):
    lines = [*(SAMPLE_TEXTS / "parallel/deu_Latn.txt").read_text().splitlines(), " ".join(PARTS)]
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(lines))
    SMALL[name].save(str(tmp_path / "tokenizer.json"))
    old, new, results = tokviz.load(tmp_path), tokviz.load(DEMOS / "bpe"), []
    for bytes_per_piece in (0, 10**9):
        monkeypatch.setattr(encoder, "_BYTES_PER_PIECE", bytes_per_piece)
        found = tokviz.stats(old, corpus=corpus), tokviz.diff(old, new, corpus=corpus)
        results.append([result.to_dict() for result in found])
    assert results[0] == results[1]
    assert results[0][0]["rows"][0]["bytes_lost"]


@pytest.fixture(scope="module", params=["smollm2", "albert", "llama", "metaspace"])
def loaded(request):
    native = SMALL[request.param]
    return tokviz.load(native)._handle, native


@few_examples
@given(TEXTS)
@example(["a the", " ring a b ", "a", " b the <s>", " a"])
def test_a_text_in_chunks_has_the_count_of_the_whole(loaded, chunks):
    handle, native = loaded
    counts = count_tokens(handle, [Source("text", chunks, size=None)])
    assert counts.tokens == len(native.encode("".join(chunks), add_special_tokens=False))


@given(st.lists(st.sampled_from(["\x04", "X", "€", "t", "he", " ", "1", "<|end|>"])).map("".join))
def test_tokens_pass_over_missing_bytes_as_they_do_when_observed(text):
    backend = LACKS_BYTES._handle.backend
    if quick := backend._spans_end_to_end(text):
        ours, observed = quick[1], backend._spans_observed(text)[1]
        for column in ("ids", "start", "end", "status"):
            assert getattr(ours, column).tolist() == getattr(observed, column).tolist()
    else:
        assert "<|end|>" in text


@pytest.mark.parametrize("added", ["a", "A", "a,", ",", "t,h"])
def test_berts_words_keep_their_ids_beside_an_added_token(added):
    native = Tokenizer.from_str(BY_WORDS["bert"].to_str())
    native.add_tokens([added])
    backend = backend_of(native)
    check(fast_path(backend), backend, ["the river, a,a t,he", "xAy 1e,,中a"])
