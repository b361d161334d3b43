"""Name the stage at which two tokenizers part ways on a text, by watching both.

This serves where no change can be put back: across formats, and against other programs.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from tokviz.analysis.diff.outputs import FAILED, Lens, View
from tokviz.model.definition import PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime.wording import quoted

_WHOLE = (PieceKind.SPECIAL, PieceKind.ADDED)
_WORD_MODELS = ("WordPiece", "WordLevel")


class Sign(NamedTuple):
    """Texts with one sign count as one cause."""

    stage: Stage
    kind: str = ""


UNEXPLAINED = Sign(Stage.UNEXPLAINED)


def diagnose(old: View, new: View, text: str, lens: Lens) -> tuple[Sign, str]:
    """The sign of a text that differs through this lens, and a sentence about it."""
    for side, view in (("old", old), ("new", new)):
        if FAILED in view.encode([text], lens).ids:
            return Sign(Stage.UNEXPLAINED, "fails"), f"The {side} one fails on this text."
    if lens is Lens.DECODED:
        before, after = (view.see([text], lens)[0] for view in (old, new))
        return _decoding(old.pieces(text), before, after)
    a, b = old.pieces(text, lens), new.pieces(text, lens)
    if lens is Lens.FULL or _differ_by_finishing(old, new, text, a, b):
        grew = [len(p) - len(view.pieces(text)) for p, view in ((a, old), (b, new))]
        if min(grew) < 0 or (lens is Lens.BARE and len(text) > 8):
            counts = _each(f"keeps {len(a):,} tokens", f"{len(b):,}")
            return Sign(Stage.POST_PROCESSOR, "length"), f"Truncation differs: {counts}."
        both = _each(f"gives {_spelled(a)}", _spelled(b))
        return Sign(Stage.POST_PROCESSOR), f"The template or the padding differs: {both}."
    if token := _matched_by_one(old, new, text, a, b):
        return Sign(Stage.ADDED_TOKENS), token
    first, second = old.bare.pre_tokenize(text), new.bare.pre_tokenize(text)
    if first is None or second is None:
        return UNEXPLAINED, (
            f"The tokens differ: {_each(f'gives {_spelled(a)}', _spelled(b))}. "
            "An engine shows only ids, so the stage cannot be seen."
        )
    return _before_the_model(old, new, first, second, text) or _at_the_model(
        old, new, first, second, a, b
    )


def _decoding(pieces: Sequence[Piece], before: object, after: object) -> tuple[Sign, str]:
    kind = "unknown" if any(piece.kind is PieceKind.UNKNOWN for piece in pieces) else ""
    old, new = (seen if isinstance(seen, tuple) else (seen, seen) for seen in (before, after))
    way = int(old[0] == new[0])
    both = _each(f"gives {_exactly(str(old[way]))}", _exactly(str(new[way])))
    return Sign(Stage.DECODER, kind), f"The same pieces decode differently: {both}."


def _differ_by_finishing(old: View, new: View, text: str, a: list[Piece], b: list[Piece]) -> bool:
    """An engine's padding and truncation cannot be switched off, so they show among its pieces."""
    if old.bare.definition and new.bare.definition:
        return False
    typed = [
        [p for p in own if p.kind is not PieceKind.SPECIAL or p.spelling in text] for own in (a, b)
    ]
    short, long = sorted(([piece.bytes for piece in own] for own in typed), key=len)
    if short == long:
        return len(a) != len(b)
    view = old if len(a) < len(b) else new
    is_end = len(short) > 4 and short in (long[: len(short)], long[-len(short) :])
    return is_end and len(view.pieces(f"{text} {text}")) == min(len(a), len(b))


def _matched_by_one(old: View, new: View, text: str, a: list[Piece], b: list[Piece]) -> str | None:
    for side, own, other in (("old", a, b), ("new", b, a)):
        theirs = {name for piece in other for name in (piece.spelling, piece.surface)}
        for piece in own:
            typed = piece.kind in _WHOLE and piece.surface in text.encode()
            if typed and piece.spelling not in theirs and piece.surface not in theirs:
                return f"Only the {side} one matches {piece.spelling} in the text as one token."
    for side, own, other in (("old", a, b), ("new", b, a)):
        if [piece.spelling for piece in own] == [text] and len(other) > 1:  # As `<unk>` can be.
            view = old if own is a else new
            if (stages := view.bare.pre_tokenize(text)) and any(
                word.added for word in stages.words
            ):
                return f"Only the {side} one matches {text} in the text as one token."
    return None


def _before_the_model(
    old: View, new: View, first: PreTokenized, second: PreTokenized, text: str
) -> tuple[Sign, str] | None:
    taken = [[word.data for word in stages.words if word.added] for stages in (first, second)]
    if all(taken) and taken[0] != taken[1]:
        both = _each(*(_exactly(b"".join(own).decode(errors="replace")) for own in taken))
        return Sign(Stage.ADDED_TOKENS, "flags"), f"An added token takes in other text: {both}."
    seen = [b"".join(word.data for word in stages.words) for stages in (first, second)]
    if _by_words(old, new):
        seen = [b"".join(data.split()) for data in seen]
    if seen[0] == seen[1]:
        return None
    tokens = {data.decode(errors="replace") for own in taken for data in own}
    a, b = first.normalized, second.normalized
    if _without_prefix(a, tokens) & _without_prefix(b, tokens):
        both = _each(*(_exactly(data.decode(errors="replace")) for data in seen))
        cut_by = any(view.bare.definition and _pre_tokenizes(view) for view in (old, new))
        stage = Stage.PRE_TOKENIZER if cut_by else Stage.NORMALIZER
        return Sign(stage, "spaces"), f"Other white space reaches the model: {both}."
    blank = "".join(a.split()) == "".join(b.split())
    kind = "spaces" if blank else "character" if len(text) == 1 else "sequence"
    if not blank and unicodedata.normalize("NFC", a.strip()) == unicodedata.normalize(
        "NFC", b.strip()
    ):
        kind = "composition"
    a, b = (a, b) if blank else (a.strip(" "), b.strip(" "))
    both = _each(f"makes {_exactly(a)}", _exactly(b))
    return Sign(Stage.NORMALIZER, kind), f"The normalizers differ: of {_exactly(text)}, {both}."


def _at_the_model(
    old: View, new: View, first: PreTokenized, second: PreTokenized, a: list[Piece], b: list[Piece]
) -> tuple[Sign, str]:
    words = [[word.data.strip() for word in s.words if word.data.strip()] for s in (first, second)]
    cut_alike = [w.data for w in first.words] == [w.data for w in second.words]
    crossed = not cut_alike and (_crosses(a, second) or _crosses(b, first))
    if (words[0] != words[1]) if _by_words(old, new) else crossed:
        cuts = (
            " ".join(quoted(w.data.decode(errors="replace")) for w in s.words)
            for s in (first, second)
        )
        both = _each(f"cuts it into {next(cuts)}", f"into {next(cuts)}")
        return Sign(Stage.PRE_TOKENIZER), f"The text is cut into other words: {both}."
    both = _each(f"gives {_spelled(a)}", _spelled(b))
    fallback = [view.bare.info.byte_fallback for view in (old, new)]
    if fallback[0] != fallback[1] and any(piece.kind is PieceKind.BYTE_FALLBACK for piece in a + b):
        state = "on" if fallback[1] else "off"
        return Sign(Stage.MODEL, "fallback"), f"Byte fallback is {state} in the new one: {both}."
    if sorted(piece.bytes for piece in a) == sorted(piece.bytes for piece in b):
        return Sign(Stage.MODEL, "tie"), f"The models break a tie in other ways: {both}."
    return Sign(Stage.MODEL), f"The models split the same word differently: {both}."


def _crosses(pieces: list[Piece], others: PreTokenized) -> bool:
    """Whether a token lies across a boundary that the other side's words have."""
    boundaries = set(accumulate(len(word.data) for word in others.words))
    if any(piece.kind is PieceKind.UNKNOWN for piece in pieces):
        # Its length is not known, but one unknown token for two words can only be fused.
        return len(pieces) < len(boundaries)
    ends = set(accumulate(len(piece.surface) for piece in pieces))
    return max(ends, default=0) == max(boundaries, default=0) and not boundaries <= ends


def _by_words(old: View, new: View) -> bool:
    return any(view.bare.info.algorithm in _WORD_MODELS for view in (old, new))


def _pre_tokenizes(view: View) -> bool:
    own = view.bare.definition
    return bool(own and own.steps_of(Stage.PRE_TOKENIZER))


def _without_prefix(normalized: str, tokens: set[str]) -> set[str]:
    """Some normalizers put a space before each stretch; others leave that to a later stage."""
    starts = "|".join(["^", *map(re.escape, tokens)])
    return {normalized, re.sub(f"({starts}) ", r"\1", normalized)}


def _each(old: str, new: str) -> str:
    return f"the old one {old}, the new one {new}" if old[0] != "“" else f"{old} against {new}"


def _spelled(pieces: Sequence[Piece]) -> str:
    return quoted(" ".join(piece.spelling for piece in pieces)) if pieces else "nothing"


def _exactly(text: str) -> str:
    """With the code points, where the eye cannot tell them."""
    if not text:
        return "nothing"
    hidden = len(text) < 7 and any(unicodedata.category(c)[0] in "MC" for c in text)
    codes = " ".join(f"U+{ord(c):04X}" for c in text.strip(" "))
    return quoted(text) + f" ({codes})" * (hidden or (len(text) < 4 and not text.isascii()))
