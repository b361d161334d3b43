"""Name the stage at which two tokenizers part ways on a text, by watching both pipelines.

This serves where ablation cannot, since no change can be applied: across formats, and against
other programs. Say that on "É" one normalizer gives "e" and the other "é". The pipelines part at
the normalizer, over one character, so the symptom's key is `symptom.normalizer.character`. All
texts with that symptom count as one cause.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from tokviz.analysis.diff.outputs import FAILED_ID, Aspect, TokenizerRunner
from tokviz.analysis.diff.result import Cause
from tokviz.model.backend import Backend, around
from tokviz.model.definition import PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.readings import reading, with_reading
from tokviz.runtime.wording import quoted

_MATCHED_WHOLE = (PieceKind.SPECIAL, PieceKind.ADDED)
_MODELS_WITHOUT_SPACES = ("WordPiece", "WordLevel")
_LONGEST_TEMPLATE_WITNESS = 8
"""An engine's template shows on any short text. If it takes a longer one, it is truncation."""
_FEWEST_TOKENS_TRUNCATED_TO = 5
_LONGEST_WITH_HIDDEN_CODES = 6
_LONGEST_WITH_CODES = 3
_MOST_PIECES_READ = 12


class Symptom(NamedTuple):
    """How a text differs. Texts with one symptom count as one cause."""

    stage: Stage
    kind: str = ""
    """Tells apart the symptoms of one stage. It is part of the key, so it must never be renamed."""

    @property
    def key(self) -> str:
        """The stable name in the JSON: `symptom.STAGE`, or `symptom.STAGE.KIND`."""
        return f"symptom.{self.stage}.{self.kind}" if self.kind else f"symptom.{self.stage}"

    def as_cause(self, summary: str, witness: str) -> Cause:
        return Cause(str(self.stage), summary, witness, key=self.key)


UNEXPLAINED = Symptom(Stage.UNEXPLAINED)
UNRELATED = Symptom(Stage.MODEL, "unrelated")
SHIFTED_IDS = Symptom(Stage.IDS, "shifted")


class Diagnosis(NamedTuple):
    symptom: Symptom
    summary: str
    """A sentence about this very text, for people only."""


class _Tokenized(NamedTuple):
    """The text under diagnosis, in one of the two tokenizers."""

    name: str
    """`old` or `new`."""
    backend: Backend
    """Without truncation and padding."""
    runner: TokenizerRunner
    pieces: list[Piece]


def diagnose(old: TokenizerRunner, new: TokenizerRunner, text: str, aspect: Aspect) -> Diagnosis:
    """Find the symptom of a text that differs in this aspect."""
    for name, runner in (("old", old), ("new", new)):
        if FAILED_ID in runner.encode([text], aspect).ids:
            return _failure_symptom(name, runner.backend, text)
    if aspect is Aspect.DECODED_TEXT:
        return _decoder_symptom(old, new, text)
    before = _Tokenized("old", old.backend.unlimited, old, old.pieces(text, aspect))
    after = _Tokenized("new", new.backend.unlimited, new, new.pieces(text, aspect))
    return _encoding_symptom(before, after, text, aspect)


def _failure_symptom(name: str, backend: Backend, text: str) -> Diagnosis:
    """Explain why one side fails on a text, if it lacks a piece for one of the text's bytes."""
    if backend.info.byte_level and backend.definition:
        present = {piece.bytes[0] for piece in backend.pieces if len(piece.bytes) == 1}
        if missing := [f"0x{byte:02X}" for byte in sorted({*text.encode()} - present)]:
            summary = f"The {name} one has no piece for the byte {missing[0]}, and fails on it."
            return Diagnosis(Symptom(Stage.MODEL, "missing_byte"), summary)
    return Diagnosis(Symptom(Stage.UNEXPLAINED, "failure"), f"The {name} one fails on this text.")


def _encoding_symptom(old: _Tokenized, new: _Tokenized, text: str, aspect: Aspect) -> Diagnosis:
    """Rule out the post-processor, then go through the other stages in pipeline order."""
    if aspect is Aspect.FINAL_IDS or _is_an_engines_post_processing(old, new, text):
        return _post_processor_symptom(old, new, text, aspect)
    if diagnosis := _token_matched_by_one_side(old, new, text):
        return diagnosis
    old_input, new_input = old.backend.pre_tokenize(text), new.backend.pre_tokenize(text)
    if old_input is None or new_input is None:
        remark = " An engine shows only ids, so the stage cannot be seen."
        return _naming_pieces(UNEXPLAINED, "The tokens differ", old, new, remark)
    return (
        _token_flags_symptom(old_input, new_input)
        or _other_text_symptom(old, new, old_input, new_input, text)
        or _other_words_symptom(old, new, old_input, new_input)
        or _model_symptom(old, new)
    )


def _decoder_symptom(old: TokenizerRunner, new: TokenizerRunner, text: str) -> Diagnosis:
    old_kept, old_skipped = _both_decodings(old, text)
    new_kept, new_skipped = _both_decodings(new, text)
    before, after = (old_kept, new_kept) if old_kept != new_kept else (old_skipped, new_skipped)
    has_unknown = any(piece.kind is PieceKind.UNKNOWN for piece in old.pieces(text))
    symptom = Symptom(Stage.DECODER, "unknown_token" if has_unknown else "")
    both = _old_and_new(f"gives {_exactly(before)}", _exactly(after))
    return Diagnosis(symptom, f"The same pieces decode differently: {both}.")


def _both_decodings(runner: TokenizerRunner, text: str) -> tuple[str, str]:
    """Return the decoded text with special tokens kept, and with them skipped."""
    (output,) = runner.outputs([text], Aspect.DECODED_TEXT)
    kept, skipped = output if isinstance(output, tuple) else (output, output)
    return str(kept), str(skipped)


def _is_an_engines_post_processing(old: _Tokenized, new: _Tokenized, text: str) -> bool:
    """Detect an engine's padding or truncation, which cannot be switched off for `PIECES`."""
    if old.backend.definition and new.backend.definition:
        return False
    short, long = sorted((_bytes_from_the_text(side, text) for side in (old, new)), key=len)
    if short == long:
        return len(old.pieces) != len(new.pieces)
    is_one_end = short in (long[: len(short)], long[-len(short) :])
    if len(short) < _FEWEST_TOKENS_TRUNCATED_TO or not is_one_end:
        return False
    # A side that truncates gives no more tokens for twice the text.
    shorter = old if len(old.pieces) < len(new.pieces) else new
    return len(shorter.runner.pieces(f"{text} {text}")) == len(shorter.pieces)


def _bytes_from_the_text(side: _Tokenized, text: str) -> list[bytes]:
    """Return the bytes of each piece, but for special tokens that the text does not contain."""
    return [
        piece.bytes
        for piece in side.pieces
        if piece.kind is not PieceKind.SPECIAL or piece.spelling in text
    ]


def _post_processor_symptom(
    old: _Tokenized, new: _Tokenized, text: str, aspect: Aspect
) -> Diagnosis:
    tokens_gained = [len(side.pieces) - len(side.runner.pieces(text)) for side in (old, new)]
    engine_truncates = aspect is Aspect.PIECES and len(text) > _LONGEST_TEMPLATE_WITNESS
    if min(tokens_gained) < 0 or engine_truncates:
        counts = _old_and_new(f"keeps {len(old.pieces):,} tokens", f"{len(new.pieces):,}")
        symptom = Symptom(Stage.POST_PROCESSOR, "truncation")
        return Diagnosis(symptom, f"Truncation differs: {counts}.")
    symptom, claim = Symptom(Stage.POST_PROCESSOR), "Other tokens are added around a text"
    # Around a text without tokens, what comes before cannot be told from what comes after.
    sample = text if old.runner.pieces(text) else "a"
    before, after = (_added_around(side.runner, sample) for side in (old, new))
    if not before or not after or before == after:
        return _naming_pieces(symptom, claim, old, new)
    return Diagnosis(symptom, f"{claim}: {_old_and_new(f'adds {before}', f'adds {after}')}.")


def _added_around(runner: TokenizerRunner, text: str) -> str | None:
    """Say what the template and the padding add, or None unless they keep the text's own tokens."""
    own = [piece.id for piece in runner.pieces(text)]
    final = runner.pieces(text, Aspect.FINAL_IDS)
    if not own or not (found := around(own, [piece.id for piece in final])):
        return None
    start = len(found[0])
    ends = {"before": final[:start], "after": final[start + len(own) :]}
    added = [f"{_quoted_with_readings(p)} {where} it" for where, p in ends.items() if p]
    return " and ".join(added) or "nothing"


def _token_matched_by_one_side(old: _Tokenized, new: _Tokenized, text: str) -> Diagnosis | None:
    """Detect an added token that only one side finds in the text."""

    def only(side: _Tokenized, token: str) -> Diagnosis:
        summary = f"Only the {side.name} one matches {token} in the text as one token."
        return Diagnosis(Symptom(Stage.ADDED_TOKENS), summary)

    for side, other in ((old, new), (new, old)):
        spellings = {piece.spelling for piece in other.pieces}
        surfaces = {piece.surface for piece in other.pieces}
        for piece in side.pieces:
            matched = piece.kind in _MATCHED_WHOLE and piece.surface in text.encode()
            if matched and piece.spelling not in spellings and piece.surface not in surfaces:
                return only(side, piece.spelling)
    # `<unk>` can be an added token too, although its piece is of another kind.
    for side, other in ((old, new), (new, old)):
        if [piece.spelling for piece in side.pieces] == [text] and len(other.pieces) > 1:
            model_input = side.backend.pre_tokenize(text)
            if model_input and _added_tokens_in(model_input):
                return only(side, text)
    return None


def _token_flags_symptom(old_input: PreTokenized, new_input: PreTokenized) -> Diagnosis | None:
    """Detect added tokens that both sides match, but with other text around them."""
    old_tokens, new_tokens = _added_tokens_in(old_input), _added_tokens_in(new_input)
    if not old_tokens or not new_tokens or old_tokens == new_tokens:
        return None
    both = _one_against_the_other(b"".join(old_tokens), b"".join(new_tokens))
    symptom = Symptom(Stage.ADDED_TOKENS, "flags")
    return Diagnosis(symptom, f"An added token takes in other text: {both}.")


def _other_text_symptom(
    old: _Tokenized, new: _Tokenized, old_input: PreTokenized, new_input: PreTokenized, text: str
) -> Diagnosis | None:
    """Detect that other text reaches the two models, however it is cut into words."""
    old_data = b"".join(word.data for word in old_input.words)
    new_data = b"".join(word.data for word in new_input.words)
    if _has_a_model_without_spaces(old, new):
        old_data, new_data = b"".join(old_data.split()), b"".join(new_data.split())
    if old_data == new_data:
        return None

    tokens = {
        _as_text(token) for token in _added_tokens_in(old_input) + _added_tokens_in(new_input)
    }
    old_forms = _with_and_without_prefix_spaces(old_input.normalized, tokens)
    new_forms = _with_and_without_prefix_spaces(new_input.normalized, tokens)
    if old_forms.isdisjoint(new_forms):
        return _normalizer_symptom(old_input.normalized, new_input.normalized, text)
    definitions = filter(None, (old.backend.definition, new.backend.definition))
    pre_tokenizes = any(definition.steps_of(Stage.PRE_TOKENIZER) for definition in definitions)
    symptom = Symptom(Stage.PRE_TOKENIZER if pre_tokenizes else Stage.NORMALIZER, "white_space")
    both = _one_against_the_other(old_data, new_data)
    return Diagnosis(symptom, f"Other white space reaches the model: {both}.")


def _normalizer_symptom(old: str, new: str, text: str) -> Diagnosis:
    """Classify the difference between two normalized forms of the text."""
    if "".join(old.split()) == "".join(new.split()):
        kind = "white_space"
    else:
        old, new = old.strip(" "), new.strip(" ")
        if unicodedata.normalize("NFC", old.strip()) == unicodedata.normalize("NFC", new.strip()):
            kind = "composition"
        elif len(text) == 1:
            kind = "character"
        else:
            kind = "sequence"
    both = _old_and_new(f"makes {_exactly(old)}", _exactly(new))
    summary = f"The normalizers differ: of {_exactly(text)}, {both}."
    return Diagnosis(Symptom(Stage.NORMALIZER, kind), summary)


def _other_words_symptom(
    old: _Tokenized, new: _Tokenized, old_input: PreTokenized, new_input: PreTokenized
) -> Diagnosis | None:
    """Detect that the same text is cut into other words, in a way that matters to the tokens."""
    old_words = [word.data for word in old_input.words]
    new_words = [word.data for word in new_input.words]
    if old_words == new_words:
        return None
    if _has_a_model_without_spaces(old, new):
        matters = _stripped(old_words) != _stripped(new_words)
    else:
        matters = _crosses_words(old.pieces, new_words) or _crosses_words(new.pieces, old_words)
    if not matters:
        return None
    before, after = (" ".join(quoted(_as_text(w)) for w in side) for side in (old_words, new_words))
    both = _old_and_new(f"cuts it into {before}", f"into {after}")
    return Diagnosis(Symptom(Stage.PRE_TOKENIZER), f"The text is cut into other words: {both}.")


def _model_symptom(old: _Tokenized, new: _Tokenized) -> Diagnosis:
    """Classify a difference that arises although both models get the same input."""
    if [piece.spelling for piece in old.pieces] == [piece.spelling for piece in new.pieces]:
        for before, after in zip(old.pieces, new.pieces, strict=True):
            if (before.kind is PieceKind.SPECIAL) != (after.kind is PieceKind.SPECIAL):
                side = "old" if before.kind is PieceKind.SPECIAL else "new"
                summary = f"{_exactly(before.spelling)} is a special token only in the {side} one."
                return Diagnosis(Symptom(Stage.ADDED_TOKENS, "special"), summary)
    falls_back = new.backend.info.byte_fallback
    has_byte_pieces = any(p.kind is PieceKind.BYTE_FALLBACK for p in old.pieces + new.pieces)
    if has_byte_pieces and old.backend.info.byte_fallback != falls_back:
        claim = f"Byte fallback is {'on' if falls_back else 'off'} in the new one"
        return _naming_pieces(Symptom(Stage.MODEL, "byte_fallback"), claim, old, new)
    if sorted(piece.bytes for piece in old.pieces) == sorted(piece.bytes for piece in new.pieces):
        claim = "The models break a tie in other ways"
        return _naming_pieces(Symptom(Stage.MODEL, "tie"), claim, old, new)
    claim = "The models split the same word differently"
    return _naming_pieces(Symptom(Stage.MODEL), claim, old, new)


def _added_tokens_in(model_input: PreTokenized) -> list[bytes]:
    return [word.data for word in model_input.words if word.added]


def _stripped(words: list[bytes]) -> list[bytes]:
    return [word.strip() for word in words if word.strip()]


def _crosses_words(pieces: list[Piece], other_words: list[bytes]) -> bool:
    """Tell whether a token lies across a boundary between the other side's words."""
    boundaries = set(accumulate(len(word) for word in other_words))
    if any(piece.kind is PieceKind.UNKNOWN for piece in pieces):
        # Its length is not known, but one unknown token for two words can only be fused.
        return len(pieces) < len(boundaries)
    ends = set(accumulate(len(piece.surface) for piece in pieces))
    same_length = max(ends, default=0) == max(boundaries, default=0)
    return same_length and not boundaries <= ends


def _has_a_model_without_spaces(old: _Tokenized, new: _Tokenized) -> bool:
    return any(side.backend.info.algorithm in _MODELS_WITHOUT_SPACES for side in (old, new))


def _with_and_without_prefix_spaces(normalized: str, added_tokens: set[str]) -> set[str]:
    """Return the text, and the text without a space at its start or after an added token.

    Some normalizers put those spaces in, and others leave that to a later stage.
    """
    starts = "|".join(["^", *map(re.escape, added_tokens)])
    return {normalized, re.sub(f"({starts}) ", r"\1", normalized)}


def _as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def _old_and_new(old: str, new: str) -> str:
    return f"the old one {old}, the new one {new}"


def _one_against_the_other(old: bytes, new: bytes) -> str:
    before, after = _exactly(_as_text(old)), _exactly(_as_text(new))
    return f"{before} against {after}" if old else _old_and_new(before, after)


def _naming_pieces(
    symptom: Symptom, claim: str, old: _Tokenized, new: _Tokenized, remark: str = ""
) -> Diagnosis:
    """Return a diagnosis that backs its claim with the pieces of both sides."""
    before, after = _quoted_with_readings(old.pieces), _quoted_with_readings(new.pieces)
    return Diagnosis(symptom, f"{claim}: {_old_and_new(f'gives {before}', after)}.{remark}")


def _quoted_with_readings(pieces: Sequence[Piece]) -> str:
    """Quote the first pieces with their readings. A cut through a reading would falsify it."""
    first = pieces[:_MOST_PIECES_READ]
    if not any(reading(piece.spelling, piece.bytes) for piece in first):
        return quoted(" ".join(piece.spelling for piece in pieces)) if pieces else "nothing"
    names = " ".join(with_reading(piece.spelling, piece.bytes) for piece in first)
    return f"“{names} …”" if len(pieces) > len(first) else f"“{names}”"


def _exactly(text: str) -> str:
    """Quote a text, and add its code points if it is short and the eye cannot tell them."""
    if not text:
        return "nothing"
    has_marks_or_controls = any(unicodedata.category(c)[0] in "MC" for c in text)
    longest = _LONGEST_WITH_HIDDEN_CODES if has_marks_or_controls else _LONGEST_WITH_CODES
    if len(text) > longest or (text.isascii() and not has_marks_or_controls):
        return quoted(text)
    codes = " ".join(f"U+{ord(c):04X}" for c in text.strip(" "))
    return f"{quoted(text)} ({codes})"
