"""A SentencePiece model under one of transformers' Python classes.

The class cuts its added tokens out of a text, has the model cut what lies between them, and looks
each piece up in a vocabulary of its own.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.formats.sentencepiece.definitions import digest
from tokviz.model.backend import Backend
from tokviz.model.definition import (
    SPLIT_SPECIALS,
    TEXT_SLOT,
    Definition,
    PreToken,
    PreTokenized,
    Stage,
    Step,
)
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, covered, end_to_end, index_pieces, join_spans
from tokviz.model.text import Ints
from tokviz.runtime import limits

_LANGUAGE_CODE = re.compile(">>.*?<<", re.DOTALL)


@dataclass(frozen=True)
class Wrapping:
    """What the class adds to the model."""

    ids: Mapping[str, int]
    """Its vocabulary, without the added tokens that are new."""
    added: Mapping[str, Step]
    """The id and the flags of each added token."""
    unknown: str
    skipped: Collection[str]
    """The tokens that decoding treats as special."""
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    """The tokens that its template puts around a text."""
    matches_added: bool = True
    replacements: Sequence[tuple[str, str]] = ()
    """Applied to the decoded text."""
    marian: bool = False
    """Whether a leading `>>fr<<` is one token, and a decoded special has a space after it."""
    target: str | None = None
    """A digest of the files that encode the target language."""


class _Part(NamedTuple):
    """A stretch of a text: one whole token, or else text for the model."""

    start: int
    text: str
    whole: bool


class WrappedSentencePiece(Backend):
    def __init__(self, model: SentencePieceModel, wrapping: Wrapping) -> None:
        self._model, self._wrapping = model, wrapping
        added = wrapping.added
        self._ids = {**wrapping.ids, **{token: added[token]["id"] for token in added}}
        self._spellings = {id: spelling for spelling, id in self._ids.items()}
        limits.check_vocabulary(str(model.path), max(self._spellings), max(map(len, self._ids)))
        self._unknown_id = self._ids[wrapping.unknown]
        matched = sorted(added, key=len, reverse=True) if wrapping.matches_added else []
        self._added_pattern = re.compile("|".join(map(re.escape, matched)) or "(?!)")
        special_ids = {self._unknown_id, *(t["id"] for t in added.values() if t["special"])}
        self.info = replace(
            model.info,
            vocab_size=len(self._spellings),
            specials=[self.piece_or_placeholder(id) for id in sorted(special_ids)],
            bos=None,
            eos=None,
            pad=None,
        )

    def piece(self, id: int) -> Piece | None:
        spelling = self._spellings.get(id)
        if spelling is None:
            return None
        if id == self._unknown_id:
            return Piece(id, spelling, kind=PieceKind.UNKNOWN)
        if token := self._wrapping.added.get(spelling):
            if token["special"]:
                return Piece(id, spelling, kind=PieceKind.SPECIAL)
            return Piece(id, spelling, spelling.encode(), PieceKind.ADDED)
        model_id = self._model.find(spelling)
        if model_id is None:
            return Piece(id, spelling, spelling.replace("▁", " ").encode())
        return self._model.piece_or_placeholder(model_id)._replace(id=id)

    def find(self, spelling: str) -> int | None:
        return self._ids.get(spelling)

    @cached_property
    def pieces(self) -> list[Piece]:
        return [self.piece_or_placeholder(id) for id in sorted(self._spellings)]

    def encode(self, text: str, specials: bool) -> Ints:
        spellings = [spelling for part in self._parts(text) for spelling in self._spell(part)]
        if specials:
            spellings = [*self._wrapping.before, *spellings, *self._wrapping.after]
        return self._numbered(spellings)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        parts, offset, position = [], 0, 0
        for part in self._parts(text):
            offset += len(text[position : part.start].encode())
            position = part.start
            parts.append((offset, self._spans(part)))
        spans = join_spans(parts, len(text.encode()), ByteStatus.DROPPED)
        ends = (self._wrapping.before, self._wrapping.after) if specials else ((), ())
        before, after = (
            [self.piece_or_placeholder(id).as_special() for id in self._numbered(end).tolist()]
            for end in ends
        )
        return spans.surround(before, after)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        wrapping = self._wrapping
        special_ids = {self._ids.get(token) for token in wrapping.skipped}
        text = ""
        kept = ids if keep_specials else [id for id in ids if id not in special_ids]
        for is_special, run in groupby(kept, special_ids.__contains__):
            spellings = [self._spellings[id] for id in run]
            if is_special:
                text += "".join(spelling + " " * wrapping.marian for spelling in spellings)
            else:
                text += self._model.decode_spellings(spellings)
        text = (text.replace("▁", " ") if wrapping.marian else text).strip()
        for old, new in wrapping.replacements:
            text = text.replace(old, new)
        return text

    def pre_tokenize(self, text: str) -> PreTokenized:
        words: list[PreToken] = []
        for part in self._parts(text):
            ids = self._numbered(self._spell(part)).tolist()
            if part.whole:
                words.append(PreToken(part.text.encode(), True, part.text, ids))
            else:
                words += [w._replace(ids=ids) for w in self._model.pre_tokenize(part.text).words]
        return PreTokenized(b"".join(word.data for word in words).decode(), words)

    @cached_property
    def definition(self) -> Definition:
        wrapping, inner = self._wrapping, self._model.definition
        template = [*wrapping.before, TEXT_SLOT, *wrapping.after]
        decoder: list[Step] = [
            {"type": "Marian" if wrapping.marian else "Join", "skipped": sorted(wrapping.skipped)},
            *({"type": "Replace", "pattern": a, "content": b} for a, b in wrapping.replacements),
        ]
        (model,) = inner.steps[Stage.MODEL]
        # The vocabulary can hold pieces that the model lacks, and the other way round.
        unshared = {piece: inner.scores.get(piece) for piece in inner.ids.keys() ^ wrapping.ids}
        return replace(
            inner,
            family="sentencepiece-class",
            steps={
                **inner.steps,
                Stage.ADDED_TOKENS: [] if wrapping.matches_added else [SPLIT_SPECIALS],
                Stage.MODEL: [model | {"unk_token": wrapping.unknown}],
                Stage.POST_PROCESSOR: [{"type": "Template", "tokens": template}],
                Stage.DECODER: [*inner.steps[Stage.DECODER], *decoder],
            },
            ids=wrapping.ids,
            scores={piece: inner.scores.get(piece, 0.0) for piece in wrapping.ids},
            added=wrapping.added,
            other_settings={
                "sentencepiece": digest([unshared, inner.added]),
                "target": wrapping.target,
            },
            build=None,
        )

    def _parts(self, text: str) -> Iterator[_Part]:
        """Cut a text at its added tokens. White space that one swallows is in no part."""
        start, strips_start = 0, False
        for match in self._added_pattern.finditer(text):
            token = self._wrapping.added[match[0]]
            yield from self._between(text, start, match.start(), strips_start, token["lstrip"])
            yield _Part(match.start(), match[0], whole=True)
            start, strips_start = match.end(), token["rstrip"]
        yield from self._between(text, start, len(text), strips_start, strips_end=False)

    def _between(
        self, text: str, start: int, end: int, strips_start: bool, strips_end: bool
    ) -> Iterator[_Part]:
        if strips_start:
            start = end - len(text[start:end].lstrip())
        if strips_end:
            end = start + len(text[start:end].rstrip())
        if self._wrapping.marian and (code := _LANGUAGE_CODE.match(text, start, end)):
            yield _Part(start, code[0], whole=True)
            start = code.end()
        if start < end:
            yield _Part(start, text[start:end], whole=False)

    def _spell(self, part: _Part) -> list[str]:
        return [part.text] if part.whole else self._model.spell(part.text)

    def _numbered(self, spellings: Sequence[str]) -> Ints:
        return np.array([self._ids.get(s, self._unknown_id) for s in spellings], np.int64)

    def _spans(self, part: _Part) -> TokenSpans:
        """Take the model's spans, and let the vocabulary decide which tokens are unknown."""
        spellings = self._spell(part)
        pieces, index = index_pieces(self._numbered(spellings), self.piece_or_placeholder)
        data = part.text.encode()
        if part.whole and part.text == self._wrapping.unknown:
            pieces = [pieces[0].as_special()]
        if part.whole:
            spans = end_to_end(pieces, index, np.array([len(data)]))
        else:
            spans = self._model.encode_with_spans(part.text, specials=False)
            was_unknown = spans.where(lambda piece: piece.kind is PieceKind.UNKNOWN)
            for number in np.flatnonzero(was_unknown).tolist():
                place = slice(spans.start[number], spans.end[number])
                is_kept = data[place] == spellings[number].encode()
                spans.status[place] = ByteStatus.KEPT if is_kept else ByteStatus.REWRITTEN
            spans = replace(spans, pieces=pieces, index=index)
        unknown = spans.where(lambda piece: piece.kind is PieceKind.UNKNOWN)
        in_unknown = covered(spans.start[unknown], spans.end[unknown], len(data))
        spans.status[in_unknown] = ByteStatus.UNKNOWN
        return spans
