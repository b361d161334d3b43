"""The tokenizer whose 256 ids are the UTF-8 bytes."""

from functools import cached_property

import numpy as np

from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.definition import Definition
from tokviz.model.piece import Piece
from tokviz.model.spans import TokenSpans, end_to_end, index_pieces
from tokviz.model.text import Ints

# There is no file to store spellings: printable ASCII is itself, the rest is named in hex.
_SPELLINGS = [chr(byte) if 0x20 <= byte < 0x7F else f"<0x{byte:02X}>" for byte in range(256)]


class RawBytes(Backend):
    """Gives each UTF-8 byte its own value as an id. It has no file, and is named `bytes`."""

    info = TokenizerInfo(format="bytes", algorithm="UTF-8 bytes", vocab_size=256, byte_level=True)

    def piece(self, id: int) -> Piece | None:
        return Piece(id, _SPELLINGS[id], bytes([id]), byte_piece=True) if 0 <= id < 256 else None

    def find(self, spelling: str) -> int | None:
        return _SPELLINGS.index(spelling) if spelling in _SPELLINGS else None

    def encode(self, text: str, specials: bool) -> Ints:
        return np.frombuffer(text.encode(), np.uint8)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        ids = self.encode(text, specials)
        return end_to_end(
            *index_pieces(ids, self.piece_or_placeholder), np.ones(len(ids), np.int64)
        )

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return bytes(ids).decode(errors="replace")

    @cached_property
    def definition(self) -> Definition:
        return Definition("bytes", {}, {spelling: id for id, spelling in enumerate(_SPELLINGS)})
