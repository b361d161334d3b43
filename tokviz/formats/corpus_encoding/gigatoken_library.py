"""Run a BPE in gigatoken, which keeps each word's ids and is many times as fast as the others.

It gets a batch as one text, with control characters that it matches as special tokens: the marks.
"""

import json
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import Step
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.text import Mask
from tokviz.runtime.errors import TokvizError

MARKS = END, CUT, ADDED = "\0", "\1", "\2"
"""The end of a text, a split that leaves no token, and the place of an added token."""
FOUND = -1
"""Stands among the ids wherever a text has one of the strings `looked_for`."""

_BYTES_PER_CACHE = 48_000_000
"""gigatoken never forgets a word, so it is loaded anew after so much text."""


class Gigatoken:
    def __init__(self, tree: Mapping[str, Any], looked_for: Sequence[str] = ()) -> None:
        """`tree` is a `tokenizer.json` without added tokens. Each `looked_for` gives `FOUND`."""
        ids = tree["model"]["vocab"].values()
        # Of two merges with the same ids, gigatoken keeps the first and tokenizers the last.
        if len({*ids}) < len(ids):
            raise TokvizError("Several pieces share an id.")
        self._first_mark = max(ids) + 1
        flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        specials = [
            {"id": id, "content": content, "special": True} | flags
            for id, content in enumerate([*MARKS, *looked_for], self._first_mark)
        ]
        self._json = json.dumps({**tree, "added_tokens": specials})
        self._lock = threading.Lock()
        self._load()

    def _load(self) -> None:
        from gigatoken.gigatoken_rs import load_hf_json  # Most runs never need it.

        self._library: Any = None  # The old cache goes first.
        self._library, self._bytes_seen = load_hf_json(self._json), 0

    def encode(self, data: bytes, added: Sequence[int] | int = FOUND) -> EncodedBatch:
        """Encode texts that each have an `END`. `added` has the id for each `ADDED`."""
        with self._lock:
            if self._bytes_seen > _BYTES_PER_CACHE:
                self._load()
            self._bytes_seen += len(data)
            ids = self._library.encode(data).view(np.int32)
        is_kept = ids < self._first_mark
        places = np.flatnonzero(~is_kept)
        marks = ids[places] - self._first_mark
        is_gone = marks < MARKS.index(ADDED)
        ids[places[~is_gone]], is_kept[places[~is_gone]] = added, True
        ends = (places - np.cumsum(is_gone) + 1)[marks == MARKS.index(END)]
        return EncodedBatch(ids[is_kept].astype(np.int64), np.diff(ends, prepend=0))


def bpe_model(ids: Mapping[str, int], merges: Sequence[Sequence[str]], **settings: Any) -> Step:
    return {"type": "BPE", "vocab": ids, "merges": merges, **settings}


def with_native(
    backend: Backend, texts: PackedTexts, is_native: Mask, others: EncodedBatch
) -> EncodedBatch:
    """Encode the marked texts natively, and put them among the ids of the other texts."""
    if not is_native.any():
        return others
    places = np.flatnonzero(is_native)
    native = backend.encode_batch([texts[place] for place in places.tolist()], specials=False)
    before = places - np.arange(len(places))
    starts = np.concatenate([[0], np.cumsum(others.lengths)])[before]
    return EncodedBatch(
        np.insert(others.ids, np.repeat(starts, native.lengths), native.ids),
        np.insert(others.lengths, before, native.lengths),
    )
