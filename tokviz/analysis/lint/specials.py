"""Check the special tokens: their roles, their flags, and how often a template adds them."""

import re
from collections.abc import Iterator

from tokviz.analysis.chat import chat_tokens
from tokviz.analysis.lint.finding import Finding
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.definition import TEXT_SLOT, Stage
from tokviz.model.piece import PieceKind
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import counted, listing

_CONTROL_SPELLING = re.compile(r"<\|[A-Za-z_]+\|>|</?s>|\[/?INST\]")


def padding_token(backend: Backend) -> Iterator[Finding]:
    """Report a padding token that is also EOS or the unknown token."""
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


def template_doubles_bos(backend: Backend) -> Iterator[Finding]:
    """Report a post-processor that puts one token twice before the text."""
    steps = backend.definition.steps_of(Stage.POST_PROCESSOR) if backend.definition else []
    before_text = []
    for step in steps:
        if step["type"] == "Template" and TEXT_SLOT in step["tokens"]:
            before_text += step["tokens"][: step["tokens"].index(TEXT_SLOT)]
    repeated = next((token for token in before_text if before_text.count(token) > 1), None)
    if repeated:
        yield _double_bos(f"The template puts {repeated} twice before every text.", example="a")


def chat_template(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report a chat template that fails on one message, or that leads to BOS twice."""
    if not handle.info.chat_template:
        return
    try:
        chat = chat_tokens.chat(handle, chat_tokens.EXAMPLE[:1])
    except TokvizError as error:
        consequence = "Even a chat of one message cannot be rendered."
        yield Finding("chat-template-fails", "warning", str(error), consequence, "Correct it.")
        return
    if chat.doubled_bos:
        yield _double_bos(chat.doubled_bos, example=chat.result.text)


def specials_in_text(backend: Backend) -> Iterator[Finding]:
    """Report special tokens that a text gives by spelling them."""
    names = [piece.spelling for piece in backend.info.specials if piece.kind is PieceKind.SPECIAL]
    encoded = backend.encode_batch(names, specials=False).split()
    matched = [name for name, ids in zip(names, encoded, strict=True) if backend.find(name) in ids]
    if matched:
        yield Finding(
            "special-in-text",
            "info",
            f"Text can spell {counted(len(matched), 'special token')}: {listing(matched)}.",
            "A document or a user can end a turn or a sequence by typing one.",
            "Escape them in untrusted text, or encode that with special tokens split.",
            example=f"a{matched[0]}b",
        )


def unflagged_control_tokens(backend: Backend) -> Iterator[Finding]:
    """Report added tokens such as `<|im_end|>` whose `special` flag is off, if there is a flag."""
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
        )


def _double_bos(message: str, example: str) -> Finding:
    return Finding(
        "double-bos",
        "warning",
        message,
        "The model sees a start that it was not trained on, and answers worse.",
        "Let only one place add it.",
        example,
    )
