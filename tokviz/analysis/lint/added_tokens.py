"""Check what added tokens do to the text around them."""

from collections.abc import Iterator
from typing import NamedTuple

from tokviz.analysis.lint.finding import Finding, Severity
from tokviz.analysis.lint.inspecting import first_giving
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.readings import PieceNamer, Speller, as_spelled
from tokviz.runtime.wording import counted, listing, quoted

_SPACINGS = ("a {} b", "a{}b", "a{}\nb")
_MOST_TOKENS = 5000


class _Respaced(NamedTuple):
    token: Piece
    text: str
    decoded: str


def split_words(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report added tokens that are matched inside words which the vocabulary has whole."""
    backend = handle.backend.unlimited
    added = {p.id: p for p in _added_tokens(backend) if p.spelling.strip().isalnum()}
    if not added:
        return
    texts = (p.bytes.decode(errors="replace") for p in backend.pieces if _starts_a_word(backend, p))
    words = [text for text in texts if text.strip().isalnum()]
    cut_words: dict[int, list[str]] = {}
    for word, ids in zip(words, backend.encode_batch(words, specials=False).split(), strict=True):
        for id in added.keys() & ids.tolist():
            if len(word.strip()) > len(added[id].spelling.strip()):
                cut_words.setdefault(id, []).append(word)
    if not cut_words:
        return
    # Words come in the order of their ids, which puts common ones first.
    id, (example, *_) = next(iter(cut_words.items()))
    pieces = [*map(backend.piece_or_placeholder, backend.encode(example, specials=False).tolist())]
    count = len({word for words in cut_words.values() for word in words})

    def message(name: PieceNamer) -> str:
        return (
            f"{counted(len(cut_words), 'added token')} "
            f"({listing([added[id].spelling for id in cut_words])}) can match inside a word, and "
            f"cut {counted(count, 'word')} of the vocabulary: {quoted(example)} becomes "
            f"{' '.join(map(name, pieces))}."
        )

    yield Finding(
        "added-token-splits-words",
        "warning",
        message(as_spelled),
        "Words that the model knows reach it as pieces that it has not seen together.",
        "Add such a token with single_word on, or put it in the model's own vocabulary.",
        example,
        inspect_text=first_giving(handle, [example], id),
        message_with_readings=message(Speller().name),
    )


def changed_spacing(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report added tokens beside which white space is lost or gained, unlike beside a word."""
    backend = handle.backend.unlimited
    spacings = [spacing for spacing in _SPACINGS if _is_kept(backend, spacing)]
    found = []
    for token in _added_tokens(backend)[:_MOST_TOKENS]:
        for text in (spacing.format(token.spelling) for spacing in spacings):
            ids, decoded = _round_trip(backend, text)
            if token.id in ids and _differs_in_spacing(text, decoded):
                found.append(_Respaced(token, text, decoded))
                break
    # A mask token is meant to swallow a space, and other specials seldom stand inside a text.
    templates = "".join(handle.info.chat_templates.values())
    in_texts = [
        f for f in found if f.token.kind is PieceKind.ADDED or f.token.spelling in templates
    ]
    if not found:
        return
    severity: Severity = "warning" if in_texts else "info"
    token, text, decoded = (in_texts or found)[0]
    names = [f.token.spelling for f in dict.fromkeys([*in_texts, *found])]
    yield Finding(
        "added-token-changes-spacing",
        severity,
        f"White space changes beside {counted(len(names), 'added token')} ({listing(names)}): "
        f"{quoted(text)} decodes as {quoted(decoded)}.",
        "The model sees other spacing than was written, and its output gains or loses spaces.",
        _spacing_remedy(backend, token),
        text,
        inspect_text=first_giving(handle, [text], token.id),
    )


def _added_tokens(backend: Backend) -> list[Piece]:
    return [p for p in backend.pieces if p.kind in (PieceKind.ADDED, PieceKind.SPECIAL)]


def _starts_a_word(backend: Backend, piece: Piece) -> bool:
    """Tell whether a piece is ordinary, and is not WordPiece's continuation of a word."""
    is_word_piece = backend.info.algorithm.startswith("WordPiece")
    is_start = not is_word_piece or backend.content_key(piece).startswith(b" ")
    return piece.kind is PieceKind.NORMAL and is_start


def _is_kept(backend: Backend, spacing: str) -> bool:
    """Tell whether a spacing survives around a letter, and is not altered around a sign."""
    letter, sign = spacing.format("a"), spacing.format("%")
    is_intact = _round_trip(backend, letter)[1] == letter
    return is_intact and not _differs_in_spacing(sign, _round_trip(backend, sign)[1])


def _differs_in_spacing(text: str, decoded: str) -> bool:
    return text != decoded and "".join(text.split()) == "".join(decoded.split())


def _round_trip(backend: Backend, text: str) -> tuple[list[int], str]:
    """Return a text's ids, and what they decode as."""
    try:
        ids = backend.encode(text, specials=False).tolist()
        return ids, backend.decode(ids, keep_specials=True)
    except Exception:  # The libraries raise no narrower class. `encoding-fails` reports it.
        return [], ""


def _spacing_remedy(backend: Backend, token: Piece) -> str:
    flags = backend.definition.added.get(token.spelling, {}) if backend.definition else {}
    if strips := [flag for flag in ("lstrip", "rstrip") if flags.get(flag)]:
        return f"Turn {listing(strips)} off for {token.spelling}, unless training had it on."
    return (
        "Add the prefix space only at the start of a text, as Metaspace does with the "
        'prepend_scheme "first", unless training had it after each token.'
    )
