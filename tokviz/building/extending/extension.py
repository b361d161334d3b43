"""Learn new pieces from counted words, and append them to a `tokenizer.json`."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from tokviz.building.extending import marks, segmenting, vocabulary
from tokviz.building.extending.merging import LEAST_COUNT, Pairs, Tokens
from tokviz.building.extending.rules import KeptText, Rules
from tokviz.building.extending.vocabulary import NewPiece
from tokviz.building.extending.words import sample
from tokviz.formats.exporting import TokenizerJson
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.runtime.notices import Notice, Option
from tokviz.runtime.wording import counted

_NOTABLE_CUTS = 0.02
"""The share of the pre-tokens from which cuts at marks are worth a notice."""
_NEAR_THE_CAP = 0.95
_UNKNOWN_WEIGHT = 4
"""A character that would be unknown ranks with one that would take this many tokens more."""


class Learned(NamedTuple):
    """A new piece, with its id and the old ids of its text."""

    id: int
    piece: NewPiece
    from_ids: list[int]


class Extension(NamedTuple):
    pieces: Sequence[Learned]
    joined_marks: bool
    notices: Sequence[Notice]


def extend(
    content: TokenizerJson, count: int, words: Counter[str], kept: Counter[str], join_marks: bool
) -> Extension:
    """Add up to `count` pieces to the content, none of which the `kept` words would take."""
    old = segmenting.open_plain(content)
    words, kept = (segmenting.as_in_a_text(old, counts) for counts in (words, kept))
    characters = _characters(words)
    sampled = sample(words)
    joined = _joining_marks(content, sampled, characters)
    notices = []
    if join_marks and joined:
        content |= joined
        sentence = (
            "The pre-tokenizer now keeps the corpus's combining marks in their words. The GGUF "
            "converter of llama.cpp will not notice: it picks a pre-tokenizer by the ids of "
            "a test text, and would cut as before."
        )
        notices.append(Notice("marks-joined", sentence))
    elif join_marks:
        sentence = "No marks were joined: no regex cuts this corpus's words at them."
        notices.append(Notice("no-marks-joined", sentence))
    if not count:
        return Extension([], bool(join_marks and joined), notices)

    vocabulary.pin_added_tokens(content)
    first_id = vocabulary.next_id(content)
    learner = _Learner.of(content, words, kept, characters)
    pieces = learner.learn(count)
    vocabulary.append_pieces(content, pieces)
    new = segmenting.open_plain(content)
    from_ids = _old_ids(old, learner.rules.spelling, content, pieces)
    learned = [Learned(id, p, from_ids[p.spelling]) for id, p in enumerate(pieces, first_id)]

    if learner.rules.spares_latin and pieces:
        sentence = "Few of the corpus's letters are Latin, so no piece was made for those."
        notices.append(Notice("latin-spared", sentence))
    if len(pieces) < count:
        sentence = (
            f"Only {counted(len(pieces), 'piece')} of {count:,} could be made: no other pair "
            f"that may be merged occurs {LEAST_COUNT} times or more."
        )
        if kept:
            sentence += " No pair of the text to keep may be merged."
        notices.append(Notice("fewer-pieces", sentence))
    notices += _gain(old, new, sampled, cuts_marks=bool(joined) and not join_marks)
    if not learner.rules.spelling.byte_fallback and (lost := sum(not p.merge for p in pieces)):
        sentence = (
            f"{lost:,} of the pieces stand for text that was unknown or dropped, so the old "
            "count is too low."
        )
        notices.append(Notice("unknown-text", sentence))
    return Extension(learned, bool(join_marks and joined), notices)


@dataclass(frozen=True)
class _Learner:
    """The corpus as tokens of the old vocabulary, with each character that it lacks on trial."""

    ids: Mapping[str, int]
    missing: Sequence[str]
    tokens: Tokens
    rules: Rules
    kept: KeptText

    @classmethod
    def of(
        cls,
        content: TokenizerJson,
        words: Counter[str],
        kept: Counter[str],
        characters: Counter[str],
    ) -> "_Learner":
        native, model = segmenting.open_plain(content), content["model"]
        spelling, old_ids = Spelling.of(native, model), vocabulary.ids_of(model)
        rules = Rules.of(spelling, old_ids, characters)
        useful = {word: count for word, count in words.items() if rules.learns_from(word)}
        missing = segmenting.missing_characters(native, spelling, useful)
        trial = content | {"model": model | {"vocab": copy.copy(model["vocab"])}}
        vocabulary.append_pieces(trial, [*map(NewPiece, missing)])
        native = segmenting.open_plain(trial) if missing else native

        unmergeable = {*native.get_added_tokens_decoder(), *_unknown_ids(content)}
        if spelling.byte_fallback:
            unmergeable |= {old_ids.get(f"<0x{byte:02X}>", -1) for byte in range(256)}
        kept_tokens = segmenting.tokenize(native, kept, unmergeable)
        searched = () if "merges" in model else kept
        pre_tokens = {part for word in searched for part in segmenting.pre_tokens(native, word)}
        return cls(
            vocabulary.ids_of(trial["model"]),
            missing,
            segmenting.tokenize(native, useful, unmergeable),
            rules,
            KeptText(
                set(np.unique(kept_tokens.ids).tolist()),
                kept_tokens.pairs(),
                "".join("\0" + part for part in pre_tokens),
            ),
        )

    def learn(self, count: int) -> list[NewPiece]:
        """Return the characters and the merges that save the most tokens, the best first."""
        spellings = {id: spelling for spelling, id in self.ids.items()}
        taken, absent = set(self.ids), {self.ids[character] for character in self.missing}
        new_id = max(spellings) + 1
        characters = sorted(self._characters_by_gain())
        pairs, continuation = Pairs(self.tokens), self.rules.spelling.continuation
        pieces: list[NewPiece] = []
        while len(pieces) < count and ((pair := pairs.pop()) or characters):
            while characters and (pair is None or characters[-1][0] >= pair.frequency):
                pieces.append(NewPiece(character := characters.pop()[1]))
                absent.remove(self.ids[character])
            if pair is None or pair.left in absent or pair.right in absent:
                continue
            left, right = spellings[pair.left], spellings[pair.right]
            piece = left + right.removeprefix(continuation)
            if piece in taken or not self.rules.allows(piece):
                continue
            if not self.kept.could_take((pair.left, pair.right), piece, continuation):
                pieces.append(NewPiece(piece, (left, right)))
                taken.add(piece)
                spellings[new_id] = piece
                pairs.merge(pair.left, pair.right, into=new_id)
                new_id += 1
        return pieces[:count]

    def _characters_by_gain(self) -> Iterator[tuple[int, str]]:
        """Yield the missing characters that are worth a piece, each with the tokens it saves."""
        counts = np.bincount(self.tokens.ids, self.tokens.counts, max(self.ids.values()) + 1)
        spelling = self.rules.spelling
        for character in self.missing:
            id, size = self.ids[character], len(spelling.piece(0, character).bytes)
            gain = int(counts[id]) * (size - 1 if spelling.byte_fallback else _UNKNOWN_WEIGHT)
            if gain and self.rules.allows(character, True) and id not in self.kept.ids:
                yield gain, character


def _characters(words: Counter[str]) -> Counter[str]:
    """Count the characters of the corpus."""
    codes = np.frombuffer("".join(words).encode("utf-32-le"), np.uint32)
    counts = np.bincount(codes, np.repeat([*words.values()], [*map(len, words)]))
    return Counter({chr(code): int(counts[code]) for code in np.flatnonzero(counts).tolist()})


def _joining_marks(
    content: TokenizerJson, words: Counter[str], characters: Counter[str]
) -> TokenizerJson:
    """Return the `pre_tokenizer` that joins the marks, or nothing if it would not cut less."""
    found = marks.marks_of(characters)
    if not found:
        return {}
    present = content.get("pre_tokenizer")
    joining = marks.joining(present, found)
    before, after = (
        segmenting.count_pre_tokens(segmenting.open_pipeline(content, step), words)
        for step in (present, joining)
    )
    return {"pre_tokenizer": joining} if after < before * (1 - _NOTABLE_CUTS) else {}


def _unknown_ids(content: TokenizerJson) -> list[int]:
    model = content["model"]
    id = vocabulary.ids_of(model).get(model.get("unk_token") or "", model.get("unk_id"))
    return [] if id is None else [id]


def _old_ids(
    old: Tokenizer, spelling: Spelling, content: TokenizerJson, pieces: Sequence[NewPiece]
) -> dict[str, list[int]]:
    """Return the old ids of each piece's text.

    A model that marks the place in a word would take the text for a whole word. There, the ids are
    those of the piece's two parts.
    """
    if not (spelling.continuation or spelling.word_end):
        return {p.spelling: [t.id for t in old.model.tokenize(p.spelling)] for p in pieces}
    unknown, ids_by_piece = _unknown_ids(content), vocabulary.ids_of(content["model"])
    found: dict[str, list[int]] = {}
    for piece in pieces:
        parts = [found[p] if p in found else [ids_by_piece[p]] for p in piece.merge or ()]
        ids = [id for part in parts for id in part]
        found[piece.spelling] = unknown if not parts or {*unknown} & {*ids} else ids
    return found


def _gain(
    old: Tokenizer, new: Tokenizer, words: Counter[str], cuts_marks: bool
) -> Iterator[Notice]:
    """Say what the pieces save on the corpus, and whether the pre-tokenizer allows more."""
    before, after = (segmenting.count_tokens(side, words) for side in (old, new))
    if not before:
        return
    saving = 1 - after / before
    change = f"{saving:.0%} fewer" if saving >= 0 else f"{-saving:.0%} more"
    sentence = f"The corpus takes about {change} tokens, by its words taken one at a time."
    yield Notice("saving", sentence)
    cap = 1 - segmenting.count_pre_tokens(new, words) / before
    if cuts_marks:
        yield Notice(
            "cuts-marks",
            "The pre-tokenizer cuts words at combining marks, so no vocabulary can save more "
            f"than about {cap:.0%}.",
            Option.JOIN_MARKS,
        )
    elif new.pre_tokenizer and 0 <= cap * _NEAR_THE_CAP <= saving:
        sentence = f"No piece crosses the pre-tokenizer's cuts, which caps that at about {cap:.0%}."
        yield Notice("saving-capped", sentence)
