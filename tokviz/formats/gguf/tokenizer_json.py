"""A BPE or WordPiece vocabulary in the terms of a `tokenizer.json`, as nearly as those allow."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from tokviz.formats.gguf import patterns
from tokviz.formats.gguf.pre_tokenizers import PreTokenizer
from tokviz.formats.gguf.roles import Ends
from tokviz.formats.gguf.vocabulary import MARKER, Vocabulary
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.definition import Definition, Step
from tokviz.runtime import limits

_ALPHABET = spell_bytes(bytes([*range(0xC0), *range(0xC2, 0xF5)]))
"""The bytes that UTF-8 uses."""
_TRAILING = r"[\p{M}\x{1160}-\x{11ff}]"


def bpe(pre: PreTokenizer, ids: Mapping[str, int], unknown: str | None) -> Step:
    """Return the stages and the model's settings."""
    normalizers = list(pre.normalizers)
    cuts = [*pre.first_cuts, *map(steps.split, pre.patterns)]
    decoders: list[Step] = [{"type": "ByteFallback"}, {"type": "Fuse"}]
    if pre.marks_spaces:
        normalizers.append(steps.replace_text(" ", MARKER))
        decoders.insert(0, steps.replace_text(MARKER, " "))
    if pre.prepends_marker:
        cuts.append(steps.metaspace("always", split=True))
    if pre.byte_level:
        built_in = pre.patterns[-1] == patterns.GPT2
        cuts[len(cuts) - built_in :] = [steps.byte_level(use_regex=built_in)]
        decoders = [steps.byte_level(use_regex=False)]
        # The library merges across a byte that the vocabulary lacks, and llama.cpp does not.
        if missing := missing_bytes(ids):
            cuts.append(steps.split("[" + "".join(rf"\x{{{ord(a):x}}}" for a in missing) + "]"))
    model: Step = {
        "type": "BPE",
        "unk_token": unknown,
        "byte_fallback": not pre.byte_level and not unknown,
        "ignore_merges": pre.ignore_merges,
        "merges": [],
    }
    stages = steps.stages(normalizer=normalizers, pre_tokenizer=cuts, decoder=decoders)
    return stages | {"model": model}


def missing_bytes(ids: Mapping[str, int]) -> list[str]:
    """Return the symbols of the byte-level alphabet that UTF-8 uses, and that are no tokens."""
    return [symbol for symbol in _ALPHABET if symbol not in ids]


def wordpiece(unknown: str) -> Step:
    """Return the stages and the model's settings. A word's first piece is marked, and no other."""
    normalizers = [
        steps.replace(r"[\p{Cc}\p{Cf}\p{Co}\x{fffd}&&\S]", ""),
        # llama.cpp keeps the first character of each decomposition. So an accent that was typed
        # on its own stays, which is why those are flagged beforehand. The text's first needs no
        # flag, and the library panics if it gets one.
        steps.replace(rf"(?<=[\s\S])(?={_TRAILING})", "\x01"),
        {"type": "NFD"},
        steps.replace(rf"(?<=[^\x01]){_TRAILING}", ""),
        steps.replace(r"\x01", ""),
        {"type": "Lowercase"},
    ]
    # Metaspace adds no marker to a word that starts with one.
    alone = patterns.BERT_ALONE
    normalizers.append(steps.replace(rf"(?<![^\s{alone}]){MARKER}", MARKER * 2))
    marker = steps.metaspace("always")
    cuts = [{"type": "WhitespaceSplit"}, steps.split(f"[{alone}]"), marker]
    stages = steps.stages(normalizer=normalizers, pre_tokenizer=cuts, decoder=[marker])
    return stages | {"model": steps.word_piece(unknown, "", limits.WORD_CHARACTERS)}


def outline(path: Path, pipeline: Step, vocabulary: Vocabulary, ends: Ends) -> Definition:
    """Return the definition of what `bpe` or `wordpiece` gave, without merges and added tokens."""
    content = _with_tables(pipeline, {}, ends)
    found = HuggingFace(path, content).outline
    settings = {**found.other_settings, "llama_cpp": True}
    return replace(found, ids=vocabulary.ids, other_settings=settings)


def whole(
    pipeline: Step, vocabulary: Vocabulary, ends: Ends, merges: Iterable[tuple[str, ...]] = ()
) -> Step:
    """Return the whole `tokenizer.json`. It can hold only the merges within the vocabulary."""
    ids = vocabulary.ids
    content = _with_tables(pipeline, ids, ends)
    if "merges" in content["model"]:
        usable = [(a, b) for a, b in merges if a in ids and b in ids and a + b in ids]
        content["model"]["merges"] = usable
    flags = {"single_word": False, "normalized": False}
    return content | {"added_tokens": [vars(token) | flags for token in vocabulary.added]}


def _with_tables(pipeline: Step, ids: Mapping[str, int], ends: Ends) -> Step:
    tables = {"post_processor": steps.around(*ends), "model": pipeline["model"] | {"vocab": ids}}
    return steps.EMPTY | pipeline | tables
