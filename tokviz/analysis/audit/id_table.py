"""The tokenizer as an audit uses it, with arrays that millions of ids can be looked up in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np
from numpy.typing import NDArray

from tokviz.analysis.audit.runs import NONE, Runs
from tokviz.analysis.chat.control_tokens import ControlTokens, stop_ids
from tokviz.analysis.chat.conversation import EXAMPLE, ChatFormat, Conversation
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.turns import RenderedChat, lay_out
from tokviz.analysis.stats.losses import LossMeter
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.model.backend import Backend
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.model.piece import PieceKind
from tokviz.model.text import Ints, Mask
from tokviz.runtime.errors import TokvizError

# The bits of an id's flags.
ABSENT, UNKNOWN, CONTROL, BLANK, END, SEPARATOR, PAD = (1 << bit for bit in range(7))
"""An END ends a text or a turn. A SEPARATOR is one that stands only between documents.
A PAD is the padding token, or EOS, which trainers pad with where there is no such token."""

_CUSTOMARY_ENDS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>")
"""A chat model's EOS ends a turn, and its documents still end in one of these."""
_CUSTOMARY_TURN_ENDS = ("<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|end|>")
"""Without a template to tell by, these separate no documents."""
_FEW_IDS = 3
"""For so few ids, a comparison with each is quicker than a table."""


@dataclass(frozen=True, eq=False)
class IdTable:
    handle: TokenizerHandle
    model: TokenizerHandle
    """The same tokenizer, as its model gets it."""
    flags: Ints
    """By id. One more entry, at the end, stands for every id that is out of range."""
    bos: int | None
    chat_format: ChatFormat

    @property
    def view(self) -> Backend:
        return self.model.backend

    @property
    def size(self) -> int:
        return len(self.flags) - 1

    def has(self, ids: Ints, flag: int) -> Mask:
        places = ids.astype(np.int64)
        places[places < 0] = self.size
        found: Mask = self.flags.take(places, mode="clip") & flag > 0
        return found

    def runs_with(self, ids: Ints, flag: int, offset: int = 0) -> Runs:
        """Find where `has` holds. In a long array, this is far faster if few ids have the flag."""
        wanted = self.ids_with(flag)
        if flag & ABSENT and ids.max() < self.size and (ids.dtype.kind == "u" or ids.min() >= 0):
            wanted.remove(self.size)
        if len(wanted) > _FEW_IDS or self.size in wanted:
            return Runs.of(self.has(ids, flag), offset)
        return reduce(Runs.__or__, (Runs.of(ids == id, offset) for id in wanted), NONE)

    def ids_with(self, flag: int) -> list[int]:
        ids: list[int] = np.flatnonzero(self.flags & flag > 0).tolist()
        return ids

    def render(self, conversations: Sequence[Conversation]) -> list[RenderedChat]:
        return lay_out(self.chat_format, self.controls, conversations)

    @cached_property
    def controls(self) -> ControlTokens:
        return ControlTokens.of(self.handle)

    @cached_property
    def tested_strings(self) -> set[str]:
        """The strings that the templates compare with, such as the roles that they know."""
        sources = map(read_source, self.chat_format.templates.values())
        return {string for source in sources for string in source.tested_strings}

    @cached_property
    def loss_meter(self) -> LossMeter:
        return LossMeter(self.view)

    @cached_property
    def has_ends(self) -> bool:
        return bool(self.ids_with(END))

    def spell(self, ids: Ints) -> tuple[bytes, Ints]:
        """Join the ids' surfaces. Return them, and where each starts and the last one ends."""
        places = np.where(ids < 0, self.size, np.minimum(ids, self.size))
        offsets = np.append(0, np.cumsum(self.lengths[places]))
        return b"".join(self.surfaces[places].tolist()), offsets

    @cached_property
    def surfaces(self) -> NDArray[np.object_]:
        """By id, the bytes that give each piece. An id that is out of range has none."""
        surfaces = np.full(self.size + 1, b"", object)
        for piece in self.view.pieces:
            is_unknown = piece.kind is PieceKind.UNKNOWN
            surfaces[piece.id] = piece.spelling.encode() if is_unknown else piece.surface
        return surfaces

    @cached_property
    def lengths(self) -> Ints:
        return np.array([*map(len, self.surfaces)], np.int64)


@lru_cache(maxsize=8)
def id_table(handle: TokenizerHandle, template: str | None) -> IdTable:
    """Make the table for a tokenizer, with a chat template in place of its own or with None."""
    model = as_its_model_sees(handle)
    view, pieces = model.backend, model.backend.pieces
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

    table = IdTable(
        handle, model, flags, role("bos", view.info.bos), ChatFormat.of(handle.info, template)
    )
    stops = [id for id in stop_ids(handle) if view.piece(id)]
    turn_ends = controls(_turn_ends(table))
    ends = {*stops, *turn_ends, *controls(_CUSTOMARY_ENDS)}
    flags[[*ends]] |= END
    # An encoder's template puts its end token between the texts of a pair too.
    in_template = view.encode("", specials=True).tolist()
    turn_ends = turn_ends or controls(_CUSTOMARY_TURN_ENDS)
    flags[[*ends - turn_ends - {*in_template[1:]}]] |= SEPARATOR
    pad = role("pad", view.info.pad)
    flags[[*stops[:1], *([pad] if pad is not None and view.piece(pad) else [])]] |= PAD
    return table


def _turn_ends(table: IdTable) -> tuple[str, ...]:
    """Return what ends the answer in an ordinary chat, if the tokenizer has a template."""
    if DEFAULT_TEMPLATE not in table.chat_format.templates:
        return ()
    try:
        (chat,) = table.render([Conversation(EXAMPLE)])
    except TokvizError:  # That matters only for conversations, and they will say so.
        return ()
    answer = (chat.text or "")[slice(*chat.answers.get(1, (0, 0)))]
    return tuple(end for end in chat.ends if answer.endswith(end))
