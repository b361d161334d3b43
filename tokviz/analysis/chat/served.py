"""Have a server render and tokenize a chat, by its own template."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tokviz.analysis.chat import turns
from tokviz.analysis.chat.conversation import CONTINUE, Conversation
from tokviz.formats.engines.program import Program, ProgramEngine
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.piece import Piece
from tokviz.model.spans import ByteStatus, TokenSpans, index_pieces
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.notices import Notice


class ServedChat(NamedTuple):
    result: Tokenization
    """It has no tokens if the server gives no ids."""
    contents: dict[int, tuple[int, int]]
    """By its index, the characters of each message whose content is in the text."""


def served_chat(handle: TokenizerHandle, conversation: Conversation) -> ServedChat:
    engine = handle.backend
    assert isinstance(engine, ProgramEngine)
    program, info = engine.program, handle.info
    prompt = program.prompt(conversation)
    text = prompt.text or ""
    spans = _no_tokens(text) if prompt.ids is None else engine.spans_of(text, prompt.tokens, False)
    notices = [*info.notices, *_notices(program, conversation)]
    result = Tokenization(handle.name, info.format, info.vocab_size, text, spans, text, notices)
    contents = turns.contents_in(text, conversation, lambda c: program.prompts([c])[0].text)
    return ServedChat(result, contents)


def _no_tokens(text: str) -> TokenSpans:
    none, status = np.empty(0, np.int64), np.full(len(text.encode()), ByteStatus.KEPT, np.uint8)
    return TokenSpans(*index_pieces(none, lambda id: Piece(id, "")), none, none, status)


def _notices(program: Program, chat: Conversation) -> Iterator[Notice]:
    if not program.gives_ids:
        yield Notice("no-ids", f"{program.title} gives no ids, and may add BOS to this text.")
    if program.closes_answers or chat.variables.get(CONTINUE):
        return
    if chat.messages[-1]["role"] == "assistant":
        sentence = f"{program.title} takes a final answer for one to continue, not a finished one."
        yield Notice("answer-left-open", sentence)
    elif not (chat.add_generation_prompt or program.gives_ids):
        yield Notice("always-prompts", f"{program.title} always adds the generation prompt.")
