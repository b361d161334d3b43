"""Check for text that does not survive encoding and decoding."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto

from tokviz.analysis.diff.probes import general
from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.analysis.diff.shrinking import shrink
from tokviz.analysis.lint.finding import FileFix, Finding, Severity
from tokviz.analysis.lint.inspecting import first_failing, first_showing, is_truncated
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.definition import Stage
from tokviz.model.piece import PieceKind
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.wording import listing, quoted

# The first probe with each outcome is its example, so the most readable come first.
_PROBES = [
    *["Hello, World", "naïve café", "a  b", "a\nb", "a\tb", " a", "a ", "it's a.", "½ ﬁ", "Ａ"],
    *["中文", "नमस्ते", "مرحبا", "Привет", "a🦙b", "𐍈", "0123456789"],
    *general.ALPHABET,
    *[f"a{chr(code)}b" for code in range(0x100)],
]
_STREAMED = "one small step"
_MAX_BYTES_LISTED = 32
_MANY_BYTE_PIECES = 200
"""A vocabulary with more `<0xNN>` pieces than this was made for byte fallback."""


class _RoundTrip(Enum):
    """What encoding and then decoding does to a text."""

    INTACT = auto()
    FAILS = auto()
    """The library raises an error."""
    UNKNOWN = auto()
    DROPPED = auto()
    """The model leaves a part out, with no unknown token in its place."""
    GARBLED = auto()
    """The pieces hold the text, but the decoder does not give it back."""
    RESPACED = auto()
    """Only the white space differs."""
    NORMALIZED = auto()


_NOT_ENCODED = (_RoundTrip.FAILS, _RoundTrip.UNKNOWN, _RoundTrip.DROPPED)


def lost_text(handle: TokenizerHandle) -> Iterator[Finding]:
    """Run this module's checks, and see whether the token view shows each example's loss."""

    def is_lossy(result: Tokenization) -> bool:
        return not result.round_trip and not is_truncated(result)

    backend = handle.backend.unlimited  # Truncation and padding would hide what a probe gives.
    missing = _bytes_without_a_piece(backend)
    causes = [*_missing_bytes(backend, missing), *_unused_fallback_pieces(backend)]
    codes = {finding.code for finding in causes if finding.example}

    def is_reported(text: str) -> bool:
        """Tell whether one of those causes keeps the text from being encoded."""
        if _try_round_trip(backend, text) not in _NOT_ENCODED:
            return False
        lacks_a_byte = not {*missing}.isdisjoint(_model_input(backend, text) + text.encode())
        return "byte-fallback-off" in codes or ("missing-bytes" in codes and lacks_a_byte)

    probes = [text for text in _PROBES if not (codes and is_reported(text))]
    for finding in (*causes, *_round_trip(backend, probes)):
        texts = [finding.example]
        shown = first_showing(handle, texts, is_lossy) or first_failing(handle, texts)
        yield replace(finding, inspect_text=shown)


def streaming(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report a decoder that spaces words otherwise when it gets their ids one at a time."""
    backend = handle.backend.unlimited
    if _try_round_trip(backend, _STREAMED) is not _RoundTrip.INTACT:
        return
    ids = backend.encode(_STREAMED, specials=False).tolist()
    streamed = "".join(backend.decode([id], keep_specials=True) for id in ids)
    if streamed != _STREAMED:
        yield Finding(
            "stream-decode-differs",
            "info",
            f"Decoded one by one, the ids of {quoted(_STREAMED)} give {quoted(streamed)}.",
            "A server that decodes each token by itself streams other text than it returns whole.",
            "Decode each new id along with those before it, as DecodeStream in tokenizers does.",
            _STREAMED,
        )


def _bytes_without_a_piece(backend: Backend) -> list[int]:
    """List them, if the tokenizer relies on bytes to cover every text."""
    info = backend.info
    if not (info.byte_level or info.byte_fallback):
        return []
    present = {piece.bytes[0] for piece in backend.pieces if piece.byte_piece}
    # A byte's piece that is an added token too has that kind, but the model still has it.
    in_model = backend.definition.ids if backend.definition else {}

    def spelling(byte: int) -> str:
        return spell_bytes(bytes([byte])) if info.byte_level else f"<0x{byte:02X}>"

    return [byte for byte in range(256) if byte not in present and spelling(byte) not in in_model]


def _model_input(backend: Backend, text: str) -> bytes:
    try:
        pre_tokenized = backend.pre_tokenize(text)
    except Exception:  # As in `_try_round_trip`.
        return b""
    return b"".join(word.data for word in pre_tokenized.words) if pre_tokenized else b""


def _missing_bytes(backend: Backend, missing: list[int]) -> Iterator[Finding]:
    """Report the bytes without a piece, and what becomes of a text with one."""
    if not missing:
        return
    names = [f"0x{byte:02X}" for byte in missing[:_MAX_BYTES_LISTED]]
    if len(missing) > _MAX_BYTES_LISTED:
        names.append("…")
    message = f"{len(missing)} of the 256 bytes have no piece: {', '.join(names)}."
    texts = (f"a{text}b" for byte in missing for text in texts_containing(bytes([byte]))[:1])
    example = _first_text_with(backend, texts, _NOT_ENCODED)
    if example is None:
        yield Finding("missing-bytes", "info", message, "No text was found to need them.", "None.")
        return
    severity: Severity = "error"
    match _try_round_trip(backend, example):
        case _RoundTrip.DROPPED:
            consequence = "They vanish from the text without a trace, and merges cross the gap."
        case _RoundTrip.UNKNOWN:
            severity = "warning"
            consequence = "Text with them becomes the unknown token."
        case _:
            consequence = "Encoding fails on text with them."
    remedy = "Train with all 256 bytes as the initial alphabet, or clean them from the input."
    yield Finding("missing-bytes", severity, message, consequence, remedy, example)


def _unused_fallback_pieces(backend: Backend) -> Iterator[Finding]:
    """Report a vocabulary that has the pieces for byte fallback, in a model that has it off."""
    count = sum(backend.find(f"<0x{byte:02X}>") is not None for byte in range(256))
    if count > _MANY_BYTE_PIECES and not backend.info.byte_fallback:
        example = _first_text_with(backend, _PROBES, (_RoundTrip.UNKNOWN, _RoundTrip.DROPPED))
        yield Finding(
            "byte-fallback-off",
            "error" if example else "warning",
            f"The vocabulary has {count} <0xNN> pieces, but byte fallback is off.",
            "What the model learned as bytes now reaches it as the unknown token, or not at all.",
            'Set "byte_fallback" to true.',
            example,
            fix=FileFix.BYTE_FALLBACK if backend.info.algorithm in ("BPE", "Unigram") else None,
        )


def _round_trip(backend: Backend, probes: list[str]) -> Iterator[Finding]:
    """Report each way in which the probe texts are lost or changed, once and with an example."""
    examples: dict[_RoundTrip, str] = {}
    for text in probes:
        examples.setdefault(_try_round_trip(backend, text), text)
    for outcome, text in examples.items():
        match outcome:
            case _RoundTrip.FAILS:
                yield _encoding_fails(_shrink_example(backend, text, outcome))
            case _RoundTrip.DROPPED:
                yield _dropped(_shrink_example(backend, text, outcome))
            case _RoundTrip.UNKNOWN:
                yield _unknown(backend, _shrink_example(backend, text, outcome))
            case _RoundTrip.GARBLED:
                yield _garbled(backend, text)
            case _RoundTrip.NORMALIZED:
                yield _by_design(backend, text, Stage.NORMALIZER, "rewrites text")
            case _RoundTrip.RESPACED:
                yield _by_design(backend, text, Stage.PRE_TOKENIZER, "does not keep the spacing")


def _try_round_trip(backend: Backend, text: str) -> _RoundTrip:
    """Encode and decode a text, and return the worst that happens to it."""
    try:
        ids = backend.encode(text, specials=False).tolist()
        pieces = [backend.piece_or_placeholder(id) for id in ids]
        decoded = backend.decode([piece.id for piece in pieces], keep_specials=True)
    except Exception:  # The libraries raise no narrower class.
        return _RoundTrip.FAILS
    if decoded == text:
        return _RoundTrip.INTACT
    if any(piece.kind is PieceKind.UNKNOWN for piece in pieces):
        return _RoundTrip.UNKNOWN
    if model_input := _model_input(backend, text):
        model_output = b"".join(piece.surface for piece in pieces)
        if len(model_output) < len(model_input):
            return _RoundTrip.DROPPED
        # An added token can be stored as it was typed, and be decoded as it is normalized.
        forms = (data.decode(errors="replace") for data in (model_output, model_input))
        if not any(_equal_but_for_spacing(form, decoded) for form in forms):
            return _RoundTrip.GARBLED
    return _RoundTrip.RESPACED if _equal_but_for_spacing(text, decoded) else _RoundTrip.NORMALIZED


def _equal_but_for_spacing(first: str, second: str) -> bool:
    return "".join(first.split()) == "".join(second.split())


def _first_text_with(
    backend: Backend, texts: Iterable[str], outcomes: tuple[_RoundTrip, ...]
) -> str | None:
    return next((text for text in texts if _try_round_trip(backend, text) in outcomes), None)


def _shrink_example(backend: Backend, text: str, outcome: _RoundTrip) -> str:
    return shrink(text, lambda part: bool(part) and _try_round_trip(backend, part) is outcome)


def _encoding_fails(text: str) -> Finding:
    return Finding(
        "encoding-fails",
        "error",
        f"Encoding fails on {quoted(text)}.",
        "One such text stops a job.",
        "Give the model an unknown token that is in its vocabulary.",
        example=text,
    )


def _dropped(text: str) -> Finding:
    return Finding(
        "lossy-round-trip",
        "error",
        f"The model drops what its vocabulary lacks, such as {quoted(text)}, in silence.",
        "Different texts get the same ids, and nothing marks the gap.",
        "Add an unknown token or the missing characters, or train on all 256 bytes.",
        example=text,
    )


def _unknown(backend: Backend, text: str) -> Finding:
    """Warn where byte fallback would have saved the text. Elsewhere unknowns are by design."""
    info = backend.info
    could_fall_back = info.algorithm.startswith(("BPE", "Unigram")) and not info.byte_level
    # Byte pieces that are there but switched off are for `_unused_fallback_pieces` to report.
    has_byte_pieces = info.byte_fallback or backend.find("<0x00>") is not None
    consequence = "The model cannot read or write it, and token counts look better than they are."
    remedy = "Train with byte fallback, or on bytes, if such text will occur."
    if could_fall_back and not has_byte_pieces:
        message = f"Text such as {quoted(text)} is unknown, for lack of byte fallback."
        return Finding("byte-fallback-off", "warning", message, consequence, remedy, text)
    message = f"Text such as {quoted(text)} is unknown."
    return Finding("lossy-round-trip", "info", message, consequence, remedy, text)


def _garbled(backend: Backend, text: str) -> Finding:
    return Finding(
        "lossy-round-trip",
        "error",
        f"The decoder does not undo the model's spelling: {_describe_decoding(backend, text)}.",
        "All generated text comes out wrong.",
        "Give it the decoder that matches its pre-tokenizer.",
        example=text,
        fix=FileFix.BYTE_LEVEL_DECODER if _is_plain_bytes(backend, text) else None,
    )


def _is_plain_bytes(backend: Backend, text: str) -> bool:
    """Tell whether the pieces of a text spell its bytes, with no marker besides."""
    ids = backend.encode(text, specials=False).tolist()
    spelled = "".join(backend.piece_or_placeholder(id).spelling for id in ids)
    return backend.info.byte_level and spelled == spell_bytes(_model_input(backend, text))


def _by_design(backend: Backend, text: str, stage: Stage, effect: str) -> Finding:
    """Describe a change that a stage is meant to make, and name that stage's steps."""
    steps = backend.definition.steps_of(stage) if backend.definition else []
    if steps:
        effect += f" ({listing([step['type'] for step in steps], 6)})"
    return Finding(
        "lossy-round-trip",
        "info",
        f"By design it {effect}: {_describe_decoding(backend, text)}.",
        "The exact text cannot be had back from the ids.",
        "Keep the source text, or its offsets, where that matters.",
        example=text,
    )


def _describe_decoding(backend: Backend, text: str) -> str:
    decoded = backend.decode(backend.encode(text, specials=False).tolist(), keep_specials=True)
    return f"{quoted(text)} decodes as {quoted(decoded)}"
