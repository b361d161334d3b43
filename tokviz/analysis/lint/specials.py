"""Special tokens, and what is done to the model's tokens afterwards."""

import re
from collections.abc import Iterator

from tokviz.analysis.lint.finding import Finding
from tokviz.model.backend import Backend
from tokviz.model.definition import TEXT_SLOT, Stage
from tokviz.model.piece import PieceKind
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.wording import counted, listing

_CONTROL = re.compile(r"<\|[A-Za-z_]+\|>|</?s>|\[/?INST\]")
_LONGEST_EXAMPLE = 20_000


def padding_token(backend: Backend) -> Iterator[Finding]:
    info = backend.info
    if info.pad is None or (pad := backend.piece(info.pad)) is None:
        return
    remedy = "Use a token of its own for padding, or mask by position and never by id."
    if info.pad == info.eos:
        yield Finding(
            "pad-is-eos",
            "warning",
            f"Padding and EOS share the id {pad.id}, {pad.spelling}.",
            "A collator that masks padding by id masks EOS too, so the model never learns to stop.",
            remedy,
            pad.spelling,
        )
    named = info.named_tokens.get("unk_token") == pad.spelling and info.pad != info.eos
    if pad.kind is PieceKind.UNKNOWN or named:
        yield Finding(
            "pad-is-unk",
            "warning",
            f"Padding and the unknown token share the id {pad.id}, {pad.spelling}.",
            "A mask that is built from ids hides unknown text along with the padding.",
            remedy,
        )


def finishing(backend: Backend) -> Iterator[Finding]:
    own = backend.definition
    steps = own.steps_of(Stage.POST_PROCESSOR) if own else []
    for step in steps:
        if step["type"] == "Truncation":
            length = step["max_length"]
            yield from _failure(backend, "a " * (min(length, limits.PADDED_LENGTH) + 6))
            yield Finding(
                "baked-truncation",
                "warning",
                f"The file cuts every text to {counted(length, 'token')}.",
                "Loaders that follow the file drop the rest of a long text without a word.",
                'Set "truncation" to null, and truncate where the model is called.',
                "a " * (length + 6) if length < _LONGEST_EXAMPLE else None,
            )
        if step["type"] == "Padding":
            size = counted(step["length"], "token") if step["length"] else "a batch's longest"
            yield Finding(
                "baked-padding",
                "warning",
                f"The file pads every text to {size}.",
                "Token counts are too high, and padding reaches code that passes no mask.",
                'Set "padding" to null, and pad where the model is called.',
                "a" if step["length"] or step["pad_to_multiple_of"] else None,
            )
    ahead = [t for s in steps if s["type"] == "Template" for t in s["tokens"][: _slot(s["tokens"])]]
    if twice := next((token for token in ahead if ahead.count(token) > 1), None):
        yield doubled_bos(f"The template puts {twice} twice before every text.", "a")


def _failure(backend: Backend, text: str) -> Iterator[Finding]:
    try:
        with native_errors("Encoding fails on a text that is to be cut"):
            backend.encode(text, specials=True)
    except TokvizError as error:
        advice = "One long text stops a job.", 'Set "truncation" to null.'
        yield Finding("encoding-fails", "error", str(error), *advice, text[:_LONGEST_EXAMPLE])


def doubled_bos(message: str, example: str) -> Finding:
    consequence = "The model sees a start that it was not trained on, and answers worse."
    return Finding(
        "double-bos", "warning", message, consequence, "Let only one place add it.", example
    )


def claims(backend: Backend) -> Iterator[Finding]:
    by_place: dict[str, dict[str, None]] = {}
    for place, token, id in backend.definition.declared_ids if backend.definition else ():
        if (actual := backend.find(token)) != id:
            truth = "is not in the vocabulary" if actual is None else f"is {actual}"
            by_place.setdefault(place, {})[f"{token} the id {id}, though it {truth}"] = None
    for place, faults in by_place.items():
        message = f"The {place} gives {listing([*faults])}."
        if place == "list of added tokens":
            consequence = "The library renumbers them on load, so other loaders give other ids."
            yield Finding(
                "added-id-mismatch", "warning", message, consequence, "Close the gap in the ids."
            )
        else:
            yield Finding(
                "template-id-mismatch",
                "error" if place == "template" else "warning",
                message,
                "Texts get another token there than the one that is named.",
                f"Correct the id in the {place}.",
                "a",
            )


def typed_specials(backend: Backend) -> Iterator[Finding]:
    names = [piece.spelling for piece in backend.info.specials if piece.kind is PieceKind.SPECIAL]
    batch = backend.encode_batch(names, specials=False).split()
    live = [name for name, ids in zip(names, batch, strict=True) if backend.find(name) in ids]
    if live:
        yield Finding(
            "special-in-text",
            "info",
            f"Text can spell {counted(len(live), 'special token')}: {listing(live)}.",
            "A document or a user can end a turn or a sequence by typing one.",
            "Escape them in untrusted text, or encode that with special tokens split.",
            f"a{live[0]}b",
        )
    plain = [
        p.spelling
        for p in backend.pieces
        if p.kind is PieceKind.ADDED and _CONTROL.fullmatch(p.spelling)
    ]
    if plain and backend.info.flags_specials:
        yield Finding(
            "control-not-special",
            "info",
            f"{listing(plain)} look like control tokens, but are not marked special.",
            "Decoding leaves them in the text, even when it is asked to skip special tokens.",
            'Set "special" to true for those that users should not see.',
            plain[0],
        )


def dropout(backend: Backend) -> Iterator[Finding]:
    if backend.definition and (rate := backend.definition.other_settings.get("dropout")):
        yield Finding(
            "baked-dropout",
            "warning",
            f"The file stores a BPE dropout of {rate}.",
            "Other loaders give the same text other ids on every call.",
            'Set "dropout" to null for inference.',
        )


def _slot(tokens: list[object]) -> int:
    return tokens.index(TEXT_SLOT) if TEXT_SLOT in tokens else 0
