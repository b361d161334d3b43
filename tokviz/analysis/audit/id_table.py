"""What the audit needs to know of each id, in arrays that millions of ids can be looked up in."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from tokviz.analysis.chat.control_tokens import ControlTokens, stop_ids
from tokviz.analysis.chat.conversation import EXAMPLE, ChatFormat, Conversation
from tokviz.analysis.chat.turns import lay_out
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.model.backend import Backend
from tokviz.model.piece import PieceKind
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError

# The bits of an id's flags.
ABSENT, UNKNOWN, CONTROL, BLANK, END, SEPARATOR = (1 << bit for bit in range(6))
"""An END ends a text or a turn. A SEPARATOR is one that stands only between documents."""

_CUSTOMARY_ENDS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>")
"""A chat model's EOS ends a turn, and its documents still end in one of these."""


@dataclass(frozen=True, eq=False)
class IdTable:
    view: Backend
    """The tokenizer as its model gets it."""
    flags: Ints
    """By id. One more entry, at the end, stands for every id that is out of range."""
    bos: int | None
    pads: tuple[int, ...]
    """The padding token and EOS, which trainers pad with where there is no such token."""

    @property
    def size(self) -> int:
        return len(self.flags) - 1

    def flags_of(self, ids: Ints) -> Ints:
        # As an unsigned number, a negative id is huge.
        places = np.minimum(ids.astype(np.int64, copy=False).view(np.uint64), self.size)
        flags: Ints = self.flags[places.view(np.int64)]
        return flags

    def ids_with(self, flag: int) -> list[int]:
        ids: list[int] = np.flatnonzero(self.flags[:-1] & flag).tolist()
        return ids

    @cached_property
    def has_ends(self) -> bool:
        return bool(self.ids_with(END))

    @cached_property
    def surfaces(self) -> list[bytes]:
        """By id, the text that gives each piece."""
        surfaces = [b""] * self.size
        for piece in self.view.pieces:
            surfaces[piece.id] = piece.surface
        return surfaces

    @cached_property
    def lengths(self) -> Ints:
        return np.array([*map(len, self.surfaces)], np.int64)


@lru_cache(maxsize=8)
def id_table(handle: TokenizerHandle) -> IdTable:
    view = as_its_model_sees(handle).backend
    pieces = view.pieces
    flags = np.full(pieces[-1].id + 2 if pieces else 1, ABSENT, np.uint8)
    by_kind = {PieceKind.UNKNOWN: UNKNOWN, PieceKind.SPECIAL: CONTROL, PieceKind.ADDED: CONTROL}
    flags[[piece.id for piece in pieces]] = [
        BLANK if piece.bytes.isspace() else by_kind.get(piece.kind, 0) for piece in pieces
    ]

    def controls(spellings: tuple[str, ...]) -> set[int]:
        ids = (view.find(spelling) for spelling in spellings)
        return {id for id in ids if id is not None and flags[id] & CONTROL}

    def role(name: str, in_file: int | None) -> int | None:
        spelling = handle.info.named_tokens.get(f"{name}_token")
        return view.find(spelling) if spelling else in_file

    stops = [id for id in stop_ids(handle) if view.piece(id)]
    turn_ends = controls(_turn_ends(handle))
    ends = {*stops, *turn_ends, *controls(_CUSTOMARY_ENDS)}
    flags[[*ends]] |= END
    # An encoder's template puts its end token between the texts of a pair too.
    in_template = view.encode("", specials=True).tolist()
    flags[[*ends - turn_ends - {*in_template[1:]}]] |= SEPARATOR
    pads = dict.fromkeys([role("pad", view.info.pad), *stops[:1]])
    return IdTable(view, flags, role("bos", view.info.bos), tuple(p for p in pads if p is not None))


def _turn_ends(handle: TokenizerHandle) -> tuple[str, ...]:
    """Return what ends the answer in an ordinary chat, if the tokenizer has a template."""
    if not handle.info.chat_template:
        return ()
    chat_format, conversations = ChatFormat.of(handle.info), [Conversation(EXAMPLE)]
    try:
        (chat,) = lay_out(chat_format, ControlTokens.of(handle), conversations)
    except TokvizError:  # That matters only for conversations, and they will say so.
        return ()
    answer = (chat.text or "")[slice(*chat.answers.get(1, (0, 0)))]
    return tuple(end for end in chat.ends if answer.endswith(end))
