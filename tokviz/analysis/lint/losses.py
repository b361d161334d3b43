"""Text that does not survive the tokenizer."""

from collections.abc import Iterator

from tokviz.analysis.diff.probes import general
from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.analysis.diff.shrinking import shrink
from tokviz.analysis.lint.finding import Finding, Severity
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.model.piece import PieceKind
from tokviz.runtime.wording import listing, quoted

NEVER_IN_UTF_8 = {0xC0, 0xC1, *range(0xF5, 0x100)}

_PROBES = ["Hello, World", "naïve café", "a  b", "a\nb", "a\tb", " a", "a ", "it's a.", "½ ﬁ", "Ａ"]
_PROBES += ["中文", "नमस्ते", "مرحبا", "Привет", "a🦙b", "𐍈", "0123456789", *general.ALPHABET]
_PROBES += [f"a{chr(code)}b" for code in range(0x100)]
_REMEDY_UNKNOWN = "Train with byte fallback, or on bytes, if such text will occur."


def missing_bytes(backend: Backend) -> Iterator[Finding]:
    info = backend.info
    if not (info.byte_level or info.byte_fallback):
        return
    missing = sorted(set(range(256)) - {p.bytes[0] for p in backend.pieces if p.byte_piece})
    if not missing:
        return
    names = ", ".join(f"0x{byte:02X}" for byte in missing[:32]) + ", …" * (len(missing) > 32)
    message = f"{len(missing)} of the 256 bytes have no piece: {names}."
    texts = (f"a{t}b" for byte in missing for t in texts_containing(bytes([byte]))[:1])
    example = next(
        (text for text in texts if _fate(backend, text) in ("dropped", "unknown", "fails")), None
    )
    if example is None:
        yield Finding("missing-bytes", "info", message, "No text was found to need them.", "None.")
        return
    fate = _fate(backend, example)
    consequence = {
        "dropped": "They vanish from the text without a trace, and merges cross the gap.",
        "unknown": "Text with them becomes the unknown token.",
    }.get(fate or "", "Encoding fails on text with them.")
    remedy = "Train with all 256 bytes as the initial alphabet, or clean them from the input."
    severity: Severity = "warning" if fate == "unknown" else "error"
    yield Finding("missing-bytes", severity, message, consequence, remedy, example)


def round_trip(backend: Backend) -> Iterator[Finding]:
    """One finding for each way in which text is lost."""
    examples: dict[str | None, list[str]] = {}
    for text in _PROBES:
        examples.setdefault(_fate(backend, text), []).append(text)
    for fate, texts in examples.items():
        if fate is not None:
            text = texts[0]
            short = shrink(text, lambda text: bool(text) and _fate(backend, text) == fate)  # noqa: B023
            yield _finding(
                backend, fate, short if fate in ("fails", "dropped", "unknown") else text
            )


def fallback_pieces(backend: Backend) -> Iterator[Finding]:
    spare = [byte for byte in range(256) if backend.find(f"<0x{byte:02X}>") is not None]
    if len(spare) > 200 and not backend.info.byte_fallback:
        example = next(
            (text for text in _PROBES if _fate(backend, text) in ("unknown", "dropped")), None
        )
        yield Finding(
            "byte-fallback-off",
            "error" if example else "warning",
            f"The vocabulary has {len(spare)} <0xNN> pieces, but byte fallback is off.",
            "What the model learned as bytes now reaches it as the unknown token, or not at all.",
            'Set "byte_fallback" to true.',
            example,
        )


def _finding(backend: Backend, fate: str, text: str) -> Finding:
    code, info = "lossy-round-trip", backend.info
    if fate == "fails":
        message = f"Encoding fails on {quoted(text)}."
        remedy = "Give the model an unknown token that is in its vocabulary."
        return Finding(
            "encoding-fails", "error", message, "One such text stops a job.", remedy, text
        )
    if fate == "dropped":
        return Finding(
            code,
            "error",
            f"The model drops what its vocabulary lacks, such as {quoted(text)}, in silence.",
            "Different texts get the same ids, and nothing marks the gap.",
            "Add an unknown token or the missing characters, or train on all 256 bytes.",
            text,
        )
    if fate == "unknown":
        could = info.algorithm.startswith(("BPE", "Unigram")) and not info.byte_level
        off = could and not info.byte_fallback and backend.find("<0x00>") is None
        return Finding(
            "byte-fallback-off" if off else code,
            "warning" if off else "info",
            f"Text such as {quoted(text)} is unknown{', for lack of byte fallback' * off}.",
            "The model cannot read or write it, and token counts look better than they are.",
            _REMEDY_UNKNOWN,
            text,
        )
    decoded = backend.decode(backend.encode(text, specials=False).tolist(), keep_specials=True)
    change = f"{quoted(text)} decodes as {quoted(decoded)}"
    if fate == "garbled":
        message = f"The decoder does not undo the model's spelling: {change}."
        remedy = "Give it the decoder that matches its pre-tokenizer."
        return Finding(code, "error", message, "All generated text comes out wrong.", remedy, text)
    own = backend.definition
    stage = Stage.NORMALIZER if fate == "normalized" else Stage.PRE_TOKENIZER
    names = listing([step["type"] for step in own.steps_of(stage)], 6) if own else ""
    what = "rewrites text" if fate == "normalized" else "does not keep the spacing"
    return Finding(
        code,
        "info",
        f"By design it {what}{f' ({names})' if names else ''}: {change}.",
        "The exact text cannot be had back from the ids.",
        "Keep the source text, or its offsets, where that matters.",
        text,
    )


def _fate(backend: Backend, text: str) -> str | None:
    """The worst that befalls a text; None if it comes back whole."""
    try:
        pieces = [*map(backend.piece_or_placeholder, backend.encode(text, specials=False).tolist())]
        decoded = backend.decode([piece.id for piece in pieces], keep_specials=True)
    except Exception:  # The libraries raise no narrower class.
        return "fails"
    if decoded == text:
        return None
    if any(piece.kind is PieceKind.UNKNOWN for piece in pieces):
        return "unknown"
    stages = backend.pre_tokenize(text)
    seen = b"".join(word.data for word in stages.words) if stages else None
    spelled = b"".join(piece.surface for piece in pieces)
    if seen is not None and len(spelled) < len(seen):
        return "dropped"
    held, back = ("".join(own.split()) for own in (spelled.decode(errors="replace"), decoded))
    if held != back and stages:
        return "garbled"
    return "spacing" if back == "".join(text.split()) else "normalized"
