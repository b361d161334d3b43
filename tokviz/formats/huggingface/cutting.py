"""Decode many ids in parts, since the library takes over 100 bytes for each byte of text."""

from collections.abc import Iterator

from tokenizers import Tokenizer

from tokviz.formats.corpus_encoding.cuts import PART_LENGTH
from tokviz.formats.huggingface.spelling import step_settings


def id_parts(native: Tokenizer, ids: list[int]) -> Iterator[list[int]]:
    """Yield the ids in parts that decode to the parts of their text.

    The byte-level decoder's bytes can be cut before any space. Other decoders get all ids at once.
    """
    start, end = 0, PART_LENGTH
    if len(ids) > end and [s["type"] for s in step_settings(native.decoder)] == ["ByteLevel"]:
        added = native.get_added_tokens_decoder()
        while end < len(ids):
            if ids[end] not in added and (native.id_to_token(ids[end]) or "").startswith("Ġ"):
                yield ids[start:end]
                start, end = end, end + PART_LENGTH
            else:
                end += 1
    yield ids[start:]
