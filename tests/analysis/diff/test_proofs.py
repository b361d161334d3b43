"""Proofs across formats. The native libraries are the judges: no proof may be false."""

import json
from collections import Counter
from itertools import product
from pathlib import Path
from random import Random

import pytest
from tokenizers import AddedToken, Regex, decoders, normalizers, pre_tokenizers, processors

import tokviz
from tests import real, slow
from tests.byte_level import END, ENGLISH, random_vocabulary, write_ranks
from tests.scale import thorough
from tokviz.analysis.diff.proof import prove
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.patterns import PATTERNS
from tokviz.formats.ranks.backend import Ranks, RankTable
from tokviz.model.byte_alphabet import unspell_bytes

PLAIN = ENGLISH._replace(pieces=ENGLISH.pieces[:-1])


def every_word(letters, longest):
    return ["".join(w) for size in range(longest + 1) for w in product(letters, repeat=size)]


def is_proven(tokenizer, vocabulary):
    table = RankTable(vocabulary.ranks, {END: len(vocabulary.ranks)}, PATTERNS["gpt2"], True)
    merges = HuggingFace(Path("merges"), json.loads(tokenizer.to_str()))
    return prove(merges.definition, Ranks(Path("ranks"), "tiktoken", table).definition).is_whole


@pytest.mark.parametrize("count", [60, thorough(2000)])
@pytest.mark.parametrize(("letters", "longest"), [("ab", 9), ("abc", 6)])
def test_no_word_contradicts_the_proof_of_a_random_vocabulary(letters, longest, count):
    random, words, outcomes = Random(count), every_word(letters, longest), Counter()
    for _ in range(count):
        vocabulary = random_vocabulary(random, letters)
        tokenizer = vocabulary.tokenizer(ignore_merges=random.random() < 0.5)
        by_merges = [encoding.ids for encoding in tokenizer.encode_batch_fast(words)]
        agree = by_merges == [*map(vocabulary.encoding().encode_ordinary, words)]
        proven = is_proven(tokenizer, vocabulary)
        assert agree or not proven, vocabulary
        outcomes[agree, proven] += 1
    assert outcomes[False, False] > count / 10
    assert outcomes[True, True] > 2 * outcomes[True, False]


def compare(folder, tokenizer, vocabulary=PLAIN, pattern=PATTERNS["gpt2"], text=None):
    (folder / "merges").mkdir()
    tokenizer.save(str(file := folder / "merges/tokenizer.json"))
    ranks = write_ranks(folder / "ranks", vocabulary.ranks, {END: len(vocabulary.ranks)}, pattern)
    return tokviz.diff(file, ranks, text=text)


def test_merges_and_their_ranks_are_identical_and_the_output_says_what_was_proven(tmp_path, run):
    assert compare(tmp_path, PLAIN.tokenizer()).verdict == "identical"
    status, text = run(
        "diff", tmp_path / "ranks/small.tiktoken", tmp_path / "merges/tokenizer.json"
    )
    assert status == 0
    assert "Proven: every text gets the same ids" in " ".join(text.split())
    assert "the same 10 merges" in " ".join(text.split())


def then_bytes(step, use_regex=False):
    return pre_tokenizers.Sequence([step, pre_tokenizers.ByteLevel(False, use_regex=use_regex)])


def split(pattern, behavior="isolated"):
    return then_bytes(pre_tokenizers.Split(Regex(pattern), behavior))


STEPS = {
    "a normalizer": ("normalizer", normalizers.NFC()),
    "a prefix space": ("pre_tokenizer", pre_tokenizers.ByteLevel(add_prefix_space=True)),
    "no regex": ("pre_tokenizer", pre_tokenizers.ByteLevel(False, use_regex=False)),
    "single digits": ("pre_tokenizer", then_bytes(pre_tokenizers.Digits(True), use_regex=True)),
    "another regex": ("pre_tokenizer", split(PATTERNS["llama3"])),
    "matches removed": ("pre_tokenizer", split(PATTERNS["gpt2"], "removed")),
    "matches joined": ("pre_tokenizer", split(PATTERNS["gpt2"], "contiguous")),
    "another decoder": ("decoder", decoders.Fuse()),
    "a template": (
        "post_processor",
        processors.TemplateProcessing(f"$A {END}", special_tokens=[(END, len(PLAIN.ranks))]),
    ),
}
CALLS = {
    "truncation": lambda tokenizer: tokenizer.enable_truncation(512),
    "padding": lambda tokenizer: tokenizer.enable_padding(length=16),
    "an added token": lambda tokenizer: tokenizer.add_tokens(["zq"]),
    **{
        flag: lambda t, flag=flag: t.add_special_tokens([AddedToken(END, **{flag: True})])
        for flag in ("lstrip", "rstrip", "single_word")
    },
}


@pytest.mark.parametrize("name", slow.params([*STEPS, *CALLS], ["a normalizer", "truncation"]))
def test_another_step_is_never_identical(tmp_path, name):
    tokenizer = PLAIN.tokenizer()
    if name in STEPS:
        setattr(tokenizer, *STEPS[name])
    else:
        CALLS[name](tokenizer)
    # With a text that shows nothing, the verdict rests on the proof alone.
    result = compare(tmp_path, tokenizer, text="a")
    assert result.verdict != "identical"
    assert "decode to the same" not in (result.proof or "")


def swapped(items, first, second):
    items = list(items)
    items[first], items[second] = items[second], items[first]
    return items


@pytest.mark.parametrize(
    "changed",
    [
        PLAIN._replace(merges=PLAIN.merges[:-1]),
        PLAIN._replace(merges=swapped(PLAIN.merges, 6, 7)),
        PLAIN._replace(pieces=swapped(PLAIN.pieces, 0, 1)),
    ],
    ids=["a merge lost", "two merges swapped", "two ids swapped"],
)
@pytest.mark.usefixtures("fewer_probes")
def test_another_table_has_a_witness_and_no_proof(tmp_path, changed):
    result = compare(tmp_path, changed.tokenizer())
    assert (result.verdict, result.proof) == ("different", None)


@pytest.mark.parametrize(("whole_words", "verdict"), [(True, "identical"), (False, "different")])
def test_a_piece_without_a_merge_needs_ignore_merges(tmp_path, whole_words, verdict):
    tokenizer = ENGLISH.tokenizer(ignore_merges=whole_words)
    assert compare(tmp_path, tokenizer, ENGLISH).verdict == verdict


def test_an_unknown_regex_is_not_proven_and_the_notice_says_why(tmp_path):
    tokenizer = PLAIN.tokenizer()
    tokenizer.pre_tokenizer = split(pattern := r" ?[a-z]+|[\s\S]")
    result = compare(tmp_path, tokenizer, pattern=pattern)
    assert (result.verdict, result.proof) == ("no_difference_found", None)
    assert any("its pre-tokenizer is not among" in notice for notice in result.notices)


def naive_ranks(name, folder):
    """Write a published tokenizer's ids as ranks, as people's own scripts do."""
    stored = json.loads((real.abridged(name) / "tokenizer.json").read_bytes())
    specials = {token["content"]: token["id"] for token in stored["added_tokens"]}
    pieces = stored["model"]["vocab"].items()
    ranks = {unspell_bytes(piece): id for piece, id in pieces if piece not in specials}
    return write_ranks(folder / "ranks", ranks, specials)


@pytest.mark.slow
def test_gpt2_is_identical_to_its_ranks_and_to_its_bare_files(tmp_path):
    ranks = naive_ranks("gpt2", tmp_path)
    bare = real.copy(real.abridged("gpt2"), tmp_path / "bare", "vocab.json", "merges.txt")
    whole = real.copy(real.abridged("gpt2"), tmp_path / "whole", "tokenizer.json")
    for old, new in [(whole, ranks), (ranks, bare), (bare, whole)]:
        result = tokviz.diff(old, new)
        assert result.verdict == "identical"
        assert result.proof.startswith("Proven")


@pytest.mark.slow
@pytest.mark.parametrize("name", [thorough("roberta"), thorough("smollm2")])
def test_ids_that_do_not_act_as_ranks_are_different(tmp_path, name):
    result = tokviz.diff(real.path(name), naive_ranks(name, tmp_path))
    assert (result.verdict, result.proof) == ("different", None)
