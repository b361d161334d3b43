"""The tokens on which generation stops, and those that follow an answer in a chat."""

import re
from functools import partial
from itertools import takewhile

from tokviz.analysis.chat.control_tokens import is_control
from tokviz.analysis.lint.context import FIRST_ANSWER, FIRST_QUESTION, Context
from tokviz.model.backend import Backend
from tokviz.model.config_files import as_ids
from tokviz.model.piece import Piece, PieceKind

NAMES_AN_END = re.compile(r"end|eo[stm]|return|</s>|</assistant>|<turn\|>", re.IGNORECASE)


def is_ordinary(piece: Piece) -> bool:
    """Tell whether a piece is one of those that any text is made of, and so no token to stop on."""
    return piece.kind in (PieceKind.NORMAL, PieceKind.BYTE_FALLBACK)


def generation_stops(context: Context) -> tuple[int, ...]:
    """Return the stop ids: llama.cpp's for a GGUF file, else the config's, else the EOS."""
    model = context.model
    if model.info.stop_ids is not None:
        return tuple(model.info.stop_ids)
    config_files = context.backend.config_files
    stated = config_files.generation.get("eos_token_id") if config_files else None
    eos = context.file.info.named_tokens.get("eos_token")
    return as_ids(stated.value if stated else eos and model.find(eos))


def generation_setting(context: Context, key: str) -> object:
    config_files = context.backend.config_files
    stated = config_files.generation.get(key) if config_files else None
    return stated.value if stated else None


def stop_strings(context: Context) -> list[str]:
    stated = generation_setting(context, "stop_strings")
    return [s for s in (stated if isinstance(stated, list) else [stated]) if isinstance(s, str)]


def answer_endings(context: Context) -> list[int]:
    """Return the control tokens that directly follow an answer."""
    chats = context.chats
    texts = chats.answered, chats.second_prompt
    # Some templates end the last answer with another token than the earlier ones.
    last, earlier = (_after_the_answer(context.model, text) for text in texts)
    return [*last[:1], *earlier] if earlier else last


def opens_a_turn(context: Context, id: int) -> bool:
    """Tell whether a control token starts turns, as `<|im_start|>` does, and ends none."""
    model, chats = context.model, context.chats
    spelling = model.piece_or_placeholder(id).spelling
    if NAMES_AN_END.search(spelling) or (chats.answered or "").rstrip().endswith(spelling):
        return False
    before, question, _ = (chats.prompt or "").partition(FIRST_QUESTION)
    ids = model.encode(before, specials=False).tolist() if question else []
    controls = [*filter(partial(is_control, model), ids)]
    return id in (*_leading_controls(model, before), *controls[-1:])


def _after_the_answer(model: Backend, text: str | None) -> list[int]:
    return _leading_controls(model, (text or "").partition(FIRST_ANSWER)[2])


def _leading_controls(model: Backend, text: str) -> list[int]:
    ids = model.encode(text.lstrip(), specials=False).tolist() if text.strip() else []
    if ids and not (is_control(model, ids[0]) or model.piece_or_placeholder(ids[0]).bytes.strip()):
        del ids[0]  # A prefix space.
    return [*takewhile(partial(is_control, model), ids)]
