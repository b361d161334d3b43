"""Check the special tokens: their roles, their flags, and how often a template adds them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tokviz.analysis.lint.finding import FileFix, Finding
from tokviz.analysis.lint.inspecting import first_giving, first_showing
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.definition import TEXT_SLOT, Stage
from tokviz.model.piece import PieceKind
from tokviz.runtime.wording import counted, listing

_CONTROL_SPELLING = re.compile(r"<\|[A-Za-z_]+\|>|</?s>|\[/?INST\]")


def padding_token(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report a padding token that is also EOS or the unknown token."""
    backend = handle.backend
    info = backend.info
    pad = None if info.pad is None else backend.piece(info.pad)
    if pad is None:
        return
    remedy = "Use a token of its own for padding, or mask by position and never by id."
    is_eos = info.pad == info.eos
    if is_eos:
        yield Finding(
            "pad-is-eos",
            "warning",
            f"Padding and EOS share the id {pad.id}, {pad.spelling}.",
            "A collator that masks padding by id masks EOS too, so the model never learns to stop.",
            remedy,
            example=pad.spelling,
            inspect_text=first_giving(handle, [pad.spelling], pad.id),
        )
    # Config files often name EOS as the unknown token of a model that never gives one.
    named_unknown = info.named_tokens.get("unk_token") == pad.spelling and not is_eos
    if pad.kind is PieceKind.UNKNOWN or named_unknown:
        yield Finding(
            "pad-is-unk",
            "warning",
            f"Padding and the unknown token share the id {pad.id}, {pad.spelling}.",
            "A mask that is built from ids hides unknown text along with the padding.",
            remedy,
        )


def template_doubles_bos(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report a post-processor that puts one token twice before the text."""
    backend = handle.backend
    steps = backend.definition.steps_of(Stage.POST_PROCESSOR) if backend.definition else []
    before_text = []
    for step in steps:
        if step["type"] == "Template" and TEXT_SLOT in step["tokens"]:
            before_text += step["tokens"][: step["tokens"].index(TEXT_SLOT)]
    repeated = next((token for token in before_text if before_text.count(token) > 1), None)
    if repeated:
        message = f"The template puts {repeated} twice before every text."
        finding = double_bos(handle, message, "a", backend.find(repeated))
        yield replace(finding, fix=FileFix.DOUBLED_BOS)


def specials_in_text(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report special tokens that a text gives by spelling them."""
    backend = handle.backend.unlimited
    names = [piece.spelling for piece in backend.info.specials if piece.kind is PieceKind.SPECIAL]
    encoded = backend.encode_batch(names, specials=False).split()
    matched = [name for name, ids in zip(names, encoded, strict=True) if backend.find(name) in ids]
    if matched:
        # A token with `single_word` on is matched only between words.
        texts = [f"a{matched[0]}b", f"a {matched[0]} b", matched[0]]
        yield Finding(
            "special-in-text",
            "info",
            f"Text can spell {counted(len(matched), 'special token')}: {listing(matched)}.",
            "A document or a user can end a turn or a sequence by typing one.",
            "Escape them in untrusted text, or encode that with special tokens split.",
            example=texts[0],
            inspect_text=first_giving(handle, texts, backend.find(matched[0])),
        )


def unflagged_control_tokens(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report added tokens such as `<|im_end|>` whose `special` flag is off, if there is a flag."""
    backend = handle.backend.unlimited
    if not backend.info.flags_specials:
        return
    unflagged = [
        piece.spelling
        for piece in backend.pieces
        if piece.kind is PieceKind.ADDED and _CONTROL_SPELLING.fullmatch(piece.spelling)
    ]
    if unflagged:
        yield Finding(
            "control-not-special",
            "info",
            f"{listing(unflagged)} look like control tokens, but are not marked special.",
            "Decoding leaves them in the text, even when it is asked to skip special tokens.",
            'Set "special" to true for those that users should not see.',
            example=unflagged[0],
            inspect_text=first_giving(handle, unflagged[:1], backend.find(unflagged[0])),
        )


def double_bos(handle: TokenizerHandle, message: str, text: str, id: int | None) -> Finding:
    """Report a text that starts with this token twice."""
    return Finding(
        "double-bos",
        "warning",
        message,
        "The model sees a start that it was not trained on, and answers worse.",
        "Let only one place add it.",
        text,
        inspect_text=first_showing(
            handle, [text], lambda result: id is not None and result.ids.count(id) > 1
        ),
    )
