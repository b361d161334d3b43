"""Find the spaces at which a text can be cut, so that its parts get the ids of the whole.

That takes two things. Each step of the pipeline must look no further than a space: `cuts_of` knows
which do. And the characters beside the space must be ordinary ones, which is tried for each:

>>> import tokviz
>>> texts = PackedTexts.of(["one two,  three one"])
>>> cuts_of(tokviz.load("demo:bpe")._handle.backend).words(texts).distinct
['one', 'two,  three']
"""

import re
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from tokviz.formats.corpus_encoding.characters import CharacterTable
from tokviz.formats.patterns import DIGITS_THEN_GPT2, known_pattern
from tokviz.formats.ranks.normal_form import split_pattern
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import Definition, Stage, Step
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.text import Ints, character_starts, code_points

PART_LENGTH = 200_000
"""A library takes over 100 bytes for each byte that it encodes at once."""
NEVER_COMPOSING = {"BertNormalizer", "NFD", "StripAccents", "Lowercase"}
"""The normalizers that never make one character of several."""

_SEARCHED = 1000
"""So many characters at a time are searched for a part's end."""
_MARKER = "▁"
_KNOWN, _ENDS_A_PART, _STARTS_A_PART, _APART = 1, 2, 4, 8
_CAN_END = r"(?!\p{GCB=Prepend})[\p{L}\p{M}\p{N}\p{P}\p{S}]"
_CAN_START = r"(?![\p{GCB=Extend}\p{GCB=SpacingMark}])[\p{L}\p{N}\p{P}\p{S}]"
"""Neither joins the space in one grapheme, which is what SentencePiece's table is applied to."""
_BY_CHARACTER = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer"}
_BY_CHARACTER |= {"Precompiled", "Nmt"}
_AT_THE_ENDS = {"Strip", "Prepend"}
_SPACE_RUNS = (" {2,}", " +", r"\s+")
_SPLIT_AT_SPACES = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_SAMPLE = ["The", "quick", "fox", "(12)", "é"]


class Words(NamedTuple):
    """Texts that were cut, without the spaces at the cuts."""

    distinct: list[str]
    order: Ints
    """For each word of the texts, its place in `distinct`."""
    counts: Ints
    """How many words each text has."""


class Cuts:
    def __init__(self, backend: Backend, space: str, added: list[str]) -> None:
        self._backend = backend
        self.space = space
        """What opens each part but the first: the space, or nothing if the pipeline adds one."""
        self._in_added = {_MARKER, *_forms("".join(token[0] + token[-1] for token in added))}
        self._classes = CharacterTable(self._classify)

    def places(self, points: Ints, every: int = 1) -> Ints:
        """Return where a text's code points can be cut. One space in `every` is considered."""
        spaces = np.flatnonzero(points[1:-1] == ord(" "))[::every] + 1
        before, after = self._classes[np.stack([points[spaces - 1], points[spaces + 1]])]
        places: Ints = spaces[((before & _ENDS_A_PART) > 0) & ((after & _STARTS_A_PART) > 0)]
        return places

    def words(self, texts: PackedTexts) -> Words:
        """Cut the texts wherever they can be."""
        data, starts = np.frombuffer(texts.data, np.uint8), character_starts(texts.data)
        return _cut(data, starts[self.places(texts.points)], texts.ends)

    def holds(self, cases: list[list[str]]) -> list[bool]:
        """Tell for each list of parts whether they get the ids of the text that they make up."""
        parts = [[first, *(self.space + part for part in rest)] for first, *rest in cases]
        ids, lengths = self._backend.encode_batch([*chain.from_iterable(parts)], specials=False)
        starts = np.cumsum([0, *map(len, parts)])[:-1]
        cut = EncodedBatch(ids, np.add.reduceat(lengths, starts)).split()
        whole = self._backend.encode_batch([*map(" ".join, cases)], specials=False).split()
        return [*map(np.array_equal, cut, whole)]

    def _classify(self, characters: list[str]) -> list[int]:
        """Try each character beside a cut: alone, in a word, and after or before more space.

        One that gives no token will not do, since the space would then stand beside another.
        """
        import regex  # Slow to import, and a short text never needs it.

        start, end = regex.compile(_CAN_START), regex.compile(_CAN_END)
        can_start = [bool(start.match(c)) for c in characters]
        cases = [
            [f" {c}", f"a{c}", f"a  {c}", *[f"{c}a", c, f"{c}  a"] * starts, "a"]
            for c, starts in zip(characters, can_start, strict=True)
        ]
        is_kept = self._backend.encode_batch(characters, specials=False).lengths > 0
        is_usable = is_kept & self.holds(cases)
        return [
            _KNOWN | _ENDS_A_PART * bool(end.match(c)) | _STARTS_A_PART * starts
            if usable and self._in_added.isdisjoint(_forms(c))
            else _KNOWN
            for c, starts, usable in zip(characters, can_start, is_usable, strict=True)
        ]


class _BertCuts(Cuts):
    """BERT splits at every space, and around each of some characters, such as a comma.

    Its words are cut down to those pre-tokens, which repeat more, and are unknown only as a whole.
    """

    def __init__(self, backend: Backend, added: list[str]) -> None:
        super().__init__(backend, " ", added)
        self._inside_added = {*_forms("".join(added))}
        self._stands_apart = CharacterTable(self._try_between_letters)

    def words(self, texts: PackedTexts) -> Words:
        is_apart, is_space = self._stands_apart[texts.points] == _APART, texts.points == ord(" ")
        is_space[texts.point_ends] = True
        new = np.flatnonzero((is_apart[:-1] | is_apart[1:]) & ~(is_space[:-1] | is_space[1:])) + 1
        places = character_starts(texts.data)[new]
        spaced = np.insert(np.frombuffer(texts.data, np.uint8), places, ord(" "))
        spaces = np.flatnonzero(spaced == ord(" "))
        return _cut(spaced, spaces, texts.ends + np.searchsorted(places, texts.ends))

    def _try_between_letters(self, characters: list[str]) -> list[int]:
        """Tell which characters are pre-tokens of their own, and part of no added token."""
        split = self._backend.pre_tokenize(" ".join(f"a{character}a" for character in characters))
        words = [b"" if word.added else word.data for word in split.words] if split else []
        apart = {b for a, b, c in zip(words, words[1:], words[2:], strict=False) if a == c == b"a"}
        apart.discard(b"a")
        return [
            _APART if c.encode() in apart and self._inside_added.isdisjoint(_forms(c)) else _KNOWN
            for c in characters
        ]


def _cut(data: Ints, spaces: Ints, ends: Ints) -> Words:
    """Cut the bytes of packed texts at their ends, and at these spaces."""
    import pyarrow as pa  # Slow to import.

    is_gap = np.zeros(len(data), bool)
    is_gap[spaces] = is_gap[ends] = True
    gaps = np.flatnonzero(is_gap)
    counts = np.diff(np.searchsorted(gaps, ends), prepend=-1)
    offsets = np.concatenate([[0], gaps - np.arange(len(gaps))]).astype(np.int64)
    buffers = pa.py_buffer(offsets), pa.py_buffer(data[~is_gap])
    found = pa.LargeStringArray.from_buffers(len(gaps), *buffers).dictionary_encode()
    order = np.frombuffer(found.indices.buffers()[1], np.int32, len(found))
    return Words(found.dictionary.to_pylist(), order, counts)


def _forms(character: str) -> str:
    """Return a character with what the usual normalizers can make of it."""
    return character + unicodedata.normalize("NFKD", character).casefold()


@lru_cache(maxsize=6)
def cuts_of(backend: Backend) -> Cuts | None:
    """Return where a tokenizer's texts can be cut, or None if that cannot be proven."""
    definition = backend.definition
    if definition is None or definition.opaque or backend.info.limits_length:
        return None
    added = [text for text in definition.added if text.strip(f" \t\r\n{_MARKER}") or text in " ▁"]
    if (
        definition.family not in ("huggingface", "sentencepiece")
        or any(re.search(rf"[\s{_MARKER}]", token) for token in added)
        or not all(map(_is_local, definition.steps_of(Stage.NORMALIZER)))
        or not _model_stops_at_spaces(definition)
    ):
        return None
    if _splits_like_bert(definition):
        return _BertCuts(backend, added)
    tried = (Cuts(backend, space, added) for space in (" ", ""))
    return next((cuts for cuts in tried if cuts.holds([_SAMPLE])[0]), None)


def parts(backend: Backend, text: str, space: str | None = None) -> list[str]:
    """Cut a long text before spaces. With a `space`, only if that is the one of its `Cuts`."""
    cuts = cuts_of(backend) if len(text) >= 2 * PART_LENGTH else None
    starts, at = [0], PART_LENGTH
    while cuts and space in (None, cuts.space) and at < len(text):
        places = cuts.places(code_points(text[at - 1 : at + _SEARCHED + 1]))[:1].tolist()
        starts += [at - 1 + place for place in places]
        at = starts[-1] + PART_LENGTH if places else at + _SEARCHED
    return [text[start:end] for start, end in pairwise([*starts, len(text)])]


def _splits_like_bert(definition: Definition) -> bool:
    """Tell whether the pipeline drops every space, and looks at one character at a time."""
    normalizers = {step["type"] for step in definition.steps_of(Stage.NORMALIZER)}
    return (
        definition.steps_of(Stage.PRE_TOKENIZER) == [{"type": "BertPreTokenizer"}]
        and normalizers <= NEVER_COMPOSING
        and not any(
            content.isspace() or token["lstrip"] or token["rstrip"] or token["single_word"]
            for content, token in definition.added.items()
        )
    )


def _is_local(normalizer: Step) -> bool:
    """Tell whether a step changes only characters, runs of white space or the ends of a text."""
    match normalizer:
        case {"type": "Replace", "pattern": {"Regex": pattern}}:
            return pattern in _SPACE_RUNS
        case {"type": "Replace", "pattern": {"String": text}}:
            return bool(text == " " or not re.search(rf"[\s{_MARKER}]", text))
        case {"type": "SentencePiece"}:
            return not normalizer["treat_whitespace_as_suffix"]
    return normalizer["type"] in _BY_CHARACTER | _AT_THE_ENDS


def _model_stops_at_spaces(definition: Definition) -> bool:
    """Tell whether the model gets each word alone, or is a BPE that never merges two.

    A Unigram model that gets a whole text is neither: its sums of scores are rounded along it.
    """
    steps, (model,) = definition.steps_of(Stage.PRE_TOKENIZER), definition.steps[Stage.MODEL]
    if pattern := split_pattern(steps):
        return pattern == DIGITS_THEN_GPT2 or bool(known_pattern(pattern, in_tiktoken=False))
    if not {step["type"] for step in steps} <= {*_SPLIT_AT_SPACES, "Metaspace", "Digits"}:
        return False
    if any(step["type"] in _SPLIT_AT_SPACES or step.get("split") for step in steps):
        return True
    has_affixes = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    is_plain = model["type"] == "BPE" and not (has_affixes or model.get("ignore_merges"))
    return is_plain and _MARKER in definition.ids and not joins_words(definition)


def joins_words(definition: Definition) -> bool:
    """Tell whether a piece has a space after another character."""
    return bool(re.search(f"[^\0{_MARKER} ][{_MARKER} ]", "\0".join(definition.ids)))
