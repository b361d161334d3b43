"""Find the bytes that each token of a `tokenizer.json` covers.

The library's token offsets are not used: they are in code points, trimmed by some post-processors,
and shifted after a byte that the vocabulary lacks. Instead the text is normalized with a trace,
each pre-token is found in the result, and its tokens are laid along it.

Here the normalizer turns `É`, two bytes, into `e`, one. The spans are those of the original text:

>>> from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
>>> from tokviz.formats.huggingface.backend import HuggingFace
>>> native = Tokenizer(models.WordPiece({"[UNK]": 0, "e": 1, "##te": 2, "!": 3}))
>>> native.normalizer = normalizers.BertNormalizer(lowercase=True)
>>> native.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
>>> import json, pathlib
>>> backend = HuggingFace(pathlib.Path("tokenizer.json"), json.loads(native.to_str()))
>>> spans = backend.encode_with_spans("Éte !", specials=False)
>>> spans.ids.tolist(), spans.start.tolist(), spans.end.tolist()
([1, 2, 3], [0, 2, 5], [2, 4, 6])
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from tokenizers import AddedToken

from tokviz.formats.huggingface.observer import Observation, Split
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.model.definition import PreToken, PreTokenized
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, covered, index_pieces_with_added
from tokviz.model.text import Ints, white_space_bytes
from tokviz.offsets.alignment import Alignment
from tokviz.offsets.tracing import Rewrite, trace
from tokviz.offsets.word_spans import Span, match_word


class _WordSpans(NamedTuple):
    texts: list[bytes]
    start: Ints
    end: Ints
    """Spans in the normalized text."""
    prefix: Ints
    """How many of a word's first bytes the pre-tokenizer made up."""


class SpanFinder:
    """Turns what the library did with a text into spans, or into pre-tokens."""

    def __init__(
        self,
        spelling: Spelling,
        steps: Sequence[Rewrite],
        added: dict[int, AddedToken],
        lookup: Callable[[int, bool], Piece],
    ) -> None:
        """`lookup` takes an id, and whether it was matched as an added token."""
        self._spelling = spelling
        self._steps = [*steps, spelling.unmark] if spelling.marker else steps
        self._added = added
        self._lookup = lookup

    def encode_with_spans(self, text: str, observed: Observation) -> TokenSpans:
        alignment = self._normalize(text, observed.splits)
        words = self._find_words(alignment, observed.splits)
        word_of = np.array(observed.encoding.word_ids, np.int64)
        is_added = np.array([split[2] is not None for split in observed.splits], bool)
        ids = np.array(observed.encoding.ids, np.int64)
        pieces, index = index_pieces_with_added(ids, is_added[word_of], self._lookup)

        # Nearly always a word's tokens add up to it, and lie end to end.
        lengths = np.array([len(piece.surface) for piece in pieces], np.int64)[index]
        edges = np.concatenate([[0], np.cumsum(lengths)])
        first = np.searchsorted(word_of, np.arange(len(words.texts) + 1))
        start = edges[:-1] - edges[first[word_of]]
        end = start + lengths
        blank = white_space_bytes(alignment.text)
        status = np.where(blank, np.uint8(ByteStatus.SEPARATOR), np.uint8(ByteStatus.DROPPED))
        status[covered(words.start, words.end, len(status))] = ByteStatus.KEPT

        uneven = np.diff(edges[first]) != [len(word) for word in words.texts]
        for number in np.flatnonzero(uneven | is_added).tolist():
            tokens = slice(first[number], first[number + 1])
            word_pieces = [pieces[row] for row in index[tokens].tolist()]
            if is_added[number]:
                ranges, statuses = self._match_added(words.texts[number], word_pieces[0])
            else:
                ranges, statuses = match_word(
                    words.texts[number], word_pieces, self._spelling.byte_level
                )
            start[tokens], end[tokens] = [span[0] for span in ranges], [span[1] for span in ranges]
            status[words.start[number] : words.end[number]] = statuses[words.prefix[number] :]

        start, end = words.start[word_of] + np.maximum([start, end] - words.prefix[word_of], 0)
        return alignment.project(TokenSpans(pieces, index, start, end, status))

    def pre_tokenize(self, text: str, observed: Observation) -> PreTokenized:
        ids: list[list[int]] = [[] for _ in observed.splits]
        for id, number in zip(observed.encoding.ids, observed.encoding.word_ids, strict=True):
            ids[number or 0].append(id)
        words = []
        for split, word_ids in zip(observed.splits, ids, strict=True):
            data = self._added_text(split) if split[2] else self._spelling.to_bytes(split[0])
            words.append(PreToken(data, bool(split[2]), split[0], word_ids))
        return PreTokenized(self._normalize(text, observed.splits).text, words)

    def _normalize(self, text: str, splits: list[Split]) -> Alignment:
        """Normalize the text, keeping which characters became which.

        As in the library, each stretch between unnormalized added tokens is normalized by itself.
        """
        if not self._steps:
            return Alignment.identity(text)
        data, parts, cursor = text.encode(), [], 0
        for _, (start, end), tokens in splits:
            if tokens and not self._added[tokens[0].id].normalized and end > cursor:
                start = max(start, cursor)
                parts.append(trace(data[cursor:start].decode(), self._steps))
                steps = [] if self._added[tokens[0].id].special else [self._spelling.unmark]
                parts.append(trace(data[start:end].decode(), steps))
                cursor = end
        return Alignment.join([*parts, trace(data[cursor:].decode(), self._steps)])

    def _find_words(self, alignment: Alignment, splits: list[Split]) -> _WordSpans:
        """Locate each pre-token in the normalized text.

        The library's offsets are only a hint, believed where the text bears them out.
        """
        text = alignment.text.encode()
        hints = alignment.locate(np.array([split[1][0] for split in splits], np.int64)).tolist()
        spelled = {split[0] for split in splits}
        as_bytes = {word: self._spelling.to_bytes(word) for word in spelled}
        texts = [as_bytes[s[0]] if s[2] is None else self._added_text(s) for s in splits]
        starts, prefixes, cursor = [], [], 0
        for word, hint in zip(texts, hints, strict=True):
            at, prefix = max(hint, cursor), 0
            if not text.startswith(word, at):
                at, prefix = self._search_word(text, word, cursor, at)
            starts.append(at)
            prefixes.append(prefix)
            cursor = at + len(word) - prefix
        start, made_up = np.array(starts, np.int64), np.array(prefixes, np.int64)
        sizes = np.array([len(word) for word in texts], np.int64)
        return _WordSpans(texts, start, start + sizes - made_up, made_up)

    def _search_word(self, text: bytes, word: bytes, cursor: int, hint: int) -> tuple[int, int]:
        """Return where a word starts, and how many of its first bytes are not in the text."""
        prefix = int(word.startswith(b" "))
        if text.startswith(word[prefix:], hint):
            at = hint
        elif (at := text.find(word[prefix:], cursor)) < 0:
            return cursor, len(word)
        # A marker put before each word stands for the space that was split off. A byte-level
        # prefix does not: it also goes where no space was, as before a comma.
        if prefix and self._spelling.marker and at > cursor and text[at - 1] == word[0]:
            return at - 1, 0
        return at, prefix

    def _added_text(self, split: Split) -> bytes:
        """Return the bytes that an added token matched."""
        text, _, tokens = split
        token = self._added[tokens[0].id] if tokens else None
        verbatim = token and token.special and not token.normalized
        return (text if verbatim else self._spelling.unmark(text)).encode()

    def _match_added(self, word: bytes, piece: Piece) -> tuple[list[Span], bytearray]:
        """Return an added token's span in the text that it matched, and each byte's status.

        It can swallow the white space beside it, or match in normalized form.
        """
        content = piece.surface if piece.surface in word else word.decode().strip().encode() or word
        start = word.find(content)
        same = content == piece.surface or piece.kind is PieceKind.SPECIAL
        status = bytearray([ByteStatus.DROPPED]) * len(word)
        status[start : start + len(content)] = [
            ByteStatus.KEPT if same else ByteStatus.REWRITTEN
        ] * len(content)
        return [(start, start + len(content))], status
