"""WordPiece: the tokenizer model `bert`. A word's first piece starts with ▁, and none with ##.

The tokenizers library takes cubic time in a word's length, and has other Unicode tables. So this
model runs in Python, once for each distinct word.
"""

import unicodedata
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import regex

from tokviz.formats.gguf import patterns, tokenizer_json
from tokviz.formats.gguf.reconstruction import Reconstruction
from tokviz.formats.gguf.roles import Ends
from tokviz.formats.gguf.unicode_version import NEWER
from tokviz.formats.gguf.vocabulary import MARKER, Vocabulary
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.model.backend import EncodedBatch
from tokviz.model.definition import Definition, PreToken, PreTokenized, Stage
from tokviz.model.piece import PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, covered, index_pieces
from tokviz.model.text import Ints, byte_offsets, code_points, white_space_bytes
from tokviz.offsets.tracing import trace
from tokviz.runtime.errors import TokvizError

_SPELLING = Spelling(marker=MARKER)
_WORDS_KEPT = 100_000
_DELETED = regex.compile(r"(?!\s)[\p{Cc}\p{Cf}\p{Co}\ufffd]|[\x1c-\x1f]")
_ALONE = regex.compile(f"[{patterns.for_python(patterns.BERT_ALONE)}]")
_HAN_BLOCKS = 0x20000
"""From here on, llama.cpp sets a character apart by its block, whether it knows it or not."""


class _Normalized(dict[int, str]):
    """A `str.translate` table: each character's first in NFD, in lower case; no controls."""

    def __missing__(self, code: int) -> str:
        result = chr(code)
        if not NEWER.match(result):
            first = unicodedata.normalize("NFD", result)[0]
            result = "" if _DELETED.match(first) else first.lower()
        self[code] = result
        return result


class _SpacedOut(dict[int, str]):
    """A `str.translate` table that puts spaces around each character that is a word by itself."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        is_known = code >= _HAN_BLOCKS or not NEWER.match(character)
        result = self[code] = (
            f" {character} " if is_known and _ALONE.match(character) else character
        )
        return result


_NORMALIZED, _SPACED_OUT = _Normalized(), _SpacedOut()


class GgufWordPiece(Reconstruction):
    def __init__(self, path: Path, vocabulary: Vocabulary, ends: Ends, unknown: str) -> None:
        self._unknown = vocabulary.ids[unknown]
        super().__init__(path, vocabulary, ends, "WordPiece", _SPELLING, True, [self._unknown])
        self._longest = max(map(len, vocabulary.ids))
        self._word_ids = lru_cache(_WORDS_KEPT)(self._match)

    @cached_property
    def approximation(self) -> HuggingFace:
        pipeline = tokenizer_json.wordpiece(self.vocabulary.tokens[self._unknown])
        return HuggingFace(self.path, tokenizer_json.whole(pipeline, self.vocabulary, self.ends))

    def _encode_plain(self, texts: list[str]) -> EncodedBatch:
        words = (_words(_normalize(text)) for text in texts)
        return EncodedBatch.of([[*chain.from_iterable(map(self._word_ids, row))] for row in words])

    def _plain_words(self, text: str) -> PreTokenized:
        normalized = _normalize(text)
        words = [
            PreToken(_SPELLING.to_bytes(MARKER + word), False, MARKER + word, self._word_ids(word))
            for word in _words(normalized)
        ]
        return PreTokenized(_SPELLING.unmark(normalized), words)

    def _plain_spans(self, text: str) -> TokenSpans:
        """Lay the tokens along the characters of the normalized text that are no white space."""
        alignment = trace(text, [_normalize])
        words, at = _words(alignment.text), byte_offsets(alignment.text)
        ids, counts = EncodedBatch.of([*map(self._word_ids, words)])
        pieces, index = index_pieces(ids, lambda id: self._as_matched(id, is_whole=False))
        sizes = np.array([len(word) for word in words], np.int64)
        in_words = np.flatnonzero(~white_space_bytes(alignment.text)[at[:-1]])
        word_starts = in_words[np.cumsum(sizes) - sizes]

        # In characters, and with the marker before each word.
        lengths = np.array([len(piece.spelling) for piece in pieces], np.int64)[index]
        firsts = np.cumsum(counts) - counts
        lengths[firsts[counts == 1]] = sizes[counts == 1] + 1
        end: Ints = np.cumsum(lengths)
        end += np.repeat(word_starts - 1 - (end - lengths)[firsts], counts)
        start: Ints = end - lengths
        # The marker stands for the space before its word, if there is one.
        start[firsts] += code_points(f"\0{alignment.text}")[word_starts] != ord(" ")

        alignment = replace(alignment, text=_SPELLING.unmark(alignment.text))
        at = byte_offsets(alignment.text)
        start, end, status = at[start], at[end], np.full(at[-1], ByteStatus.SEPARATOR, np.uint8)
        is_unknown = np.array([piece.kind is PieceKind.UNKNOWN for piece in pieces], bool)[index]
        status[covered(start, end, len(status))] = ByteStatus.KEPT
        status[covered(start[is_unknown], end[is_unknown], len(status))] = ByteStatus.UNKNOWN
        return alignment.project(TokenSpans(pieces, index, start, end, status))

    def _describe(self) -> Definition:
        pipeline = tokenizer_json.wordpiece(self.vocabulary.tokens[self._unknown])
        outline = tokenizer_json.outline(self.path, pipeline, self.vocabulary, self.ends)
        # It spells every piece in another way than a tokenizer.json does.
        return replace(outline, family="gguf-wordpiece")

    def _rebuilt(
        self, definition: Definition, vocabulary: Vocabulary, ends: Ends
    ) -> "GgufWordPiece":
        unknown = definition.steps[Stage.MODEL][0]["unk_token"]
        if unknown not in vocabulary.ids:
            raise TokvizError(f"{self.path}: with this change, it has no unknown token.")
        return GgufWordPiece(self.path, vocabulary, ends, unknown)

    def _match(self, word: str) -> tuple[int, ...]:
        """Take the longest piece again and again. If none fits, the whole word is unknown."""
        word, ids, start = MARKER + word, self.vocabulary.ids, 0
        found = []
        while start < len(word):
            end = min(len(word), start + self._longest)
            while end > start and word[start:end] not in ids:
                end -= 1
            if end == start:
                return (self._unknown,)
            found.append(ids[word[start:end]])
            start = end
        return tuple(found)


def _normalize(text: str) -> str:
    return text.translate(_NORMALIZED)


def _words(normalized: str) -> list[str]:
    return normalized.translate(_SPACED_OUT).split()
