"""The stored ids of a batch of rows without their padding, and the bytes that they spell."""

from collections.abc import Sequence
from typing import NamedTuple

from tokviz.analysis.audit.id_table import IdTable
from tokviz.model.text import Ints


class StoredDocument(NamedTuple):
    number: int
    """Its place among the batch's documents."""
    start: int
    stop: int
    """Its tokens, as indices of `StoredText.ids`."""
    may_be_cut: bool
    """Whether it can start inside a text."""
    is_chunk: bool
    sampled_from: int | None
    """In a rollout, the position in the batch at which the prompt ends."""


class StoredText(NamedTuple):
    ids: Ints
    positions: Ints
    """Where each id is in the batch, which has padding too."""
    data: bytes
    offsets: Ints
    """The byte at which each token starts, and at which the last one ends."""
    documents: Sequence[StoredDocument]
    """Those that have only ids of the tokenizer."""

    @classmethod
    def of(
        cls, table: IdTable, ids: Ints, positions: Ints, documents: Sequence[StoredDocument]
    ) -> "StoredText":
        data, offsets = table.spell(ids) if documents else (b"", ids[:0])
        return cls(ids, positions, data, offsets, documents)

    def token_at(self, places: Ints) -> Ints:
        """Return the index of the token that holds each of these bytes."""
        return (self.offsets.searchsorted(places, "right") - 1).clip(0, len(self.ids) - 1)
