"""Encode the text of stored ids again, and find where other ids come out.

    stored   Ġthe  Ġ c a t  Ġsat
    again    Ġthe  Ġcat     Ġsat

A difference is forgiven where a sound pipeline makes one: at a cut, beside an unknown token, and
where a prompt and its answer were encoded apart.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from tokviz.analysis.audit.id_table import BLANK, CONTROL, UNKNOWN, IdTable
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.stored_text import StoredDocument, StoredText
from tokviz.model.text import Ints, shared_length
from tokviz.runtime.errors import native_errors

_WINDOW = 64
_MOST_DIFFERENCES = 8
"""Of each document. One is enough to report it."""
_CUT_WORD = 4
"""The tokens beside a cut that can differ on its account: a character has up to four bytes."""
_SAMPLE = "It is 12 o'clock, isn't it?\nYes."


class Spelling(NamedTuple):
    """How to get the text of ids. By default, their pieces' bytes are joined, which is quickest."""

    space_at_start: bool = False
    space_after_control: bool = False
    """Where the tokenizer puts a space that the text lacks, as SentencePiece does."""
    by_decoder: bool = False
    """For WordPiece and the like, whose pieces hold no spaces."""


def differences(table: IdTable, text: StoredText, mask_edges: Ints) -> Iterator[range]:
    """Yield the tokens that do not come back. `mask_edges` has those at which the mask changes."""
    if not text.documents or (spelling := spelling_of(table)) is None:
        return
    with native_errors("the tokenizer fails on its text"):
        text = text._replace(documents=_between_textless_tokens(table, text))
        if not text.documents:
            return
        batch = table.view.encode_batch(_texts(table, text, spelling), specials=False).split()
        for document, again in zip(text.documents, batch, strict=True):
            ids = text.ids[document.start : document.stop]
            if len(ids) != len(again) or (ids != again).any():
                edges = mask_edges[slice(*mask_edges.searchsorted([document.start, document.stop]))]
                for run in _unforgiven(table, document, ids, again, edges - document.start):
                    yield range(document.start + run.start, document.start + run.stop)


def _between_textless_tokens(table: IdTable, text: StoredText) -> Sequence[StoredDocument]:
    """Cut the documents at each token that no text gives: an unknown one, or a control symbol."""
    controls = np.unique(text.ids[table.has(text.ids, CONTROL)]).tolist()
    is_unknown = table.has(text.ids, UNKNOWN)
    is_cut = is_unknown | np.isin(text.ids, [id for id in controls if not _is_matched(table, id)])
    if not is_cut.any():
        return text.documents
    parts = []
    for document in text.documents:
        runs = Runs.of(~is_cut[document.start : document.stop], document.start)
        for start, stop in zip(runs.start.tolist(), runs.stop.tolist(), strict=True):
            is_in_a_word = document.may_be_cut if start == document.start else is_unknown[start - 1]
            parts.append(document._replace(start=start, stop=stop, may_be_cut=bool(is_in_a_word)))
    return parts


def _is_matched(table: IdTable, id: int) -> bool:
    return id in table.view.encode(table.surfaces[id].decode(errors="replace"), specials=False)


@lru_cache(maxsize=8)
def spelling_of(table: IdTable) -> Spelling | None:
    """Find how to spell ids so that they come back. None if the tokenizer's own do not."""
    matched = (table.surfaces[id] for id in table.ids_with(CONTROL) if _is_matched(table, id))
    sample = _SAMPLE + next(matched, b"").decode(errors="ignore") + _SAMPLE
    ids = table.view.encode(sample, specials=False).astype(np.int64)
    ids = ids[~table.has(ids, UNKNOWN)]
    text = StoredText.of(table, ids, ids, [StoredDocument(0, 0, len(ids), False, False, None)])
    after = text.offsets[1:][table.has(ids, CONTROL)].tolist()
    joined = Spelling(text.data[:1] == b" ", any(text.data[at : at + 1] == b" " for at in after))
    for spelling in (joined, Spelling(by_decoder=True)):
        again = table.view.encode(_texts(table, text, spelling)[0], specials=False)
        if not any(_unforgiven(table, text.documents[0], ids, again, ids[:0])):
            return spelling
    return None


def _texts(table: IdTable, text: StoredText, spelling: Spelling) -> list[str]:
    """Spell each document, without the spaces that the tokenizer will add."""
    ranges = [(document.start, document.stop) for document in text.documents]
    if spelling.by_decoder:
        return [table.view.decode(text.ids[a:b].tolist(), keep_specials=True) for a, b in ranges]
    data, bounds = text.data, text.offsets[np.array(ranges)]
    if any(spelling):
        places = bounds[:, 0] if spelling.space_at_start else bounds[:0, 0]
        if spelling.space_after_control:
            places = np.union1d(places, text.offsets[1:][table.has(text.ids, CONTROL)])
        array = np.frombuffer(data + b"\0", np.uint8)
        places = places[array[places] == ord(" ")]
        data, bounds = np.delete(array, places).tobytes(), bounds - places.searchsorted(bounds)
    return [data[start:stop].decode(errors="replace") for start, stop in bounds.tolist()]


def _unforgiven(
    table: IdTable, document: StoredDocument, ids: Ints, again: Ints, edges: Ints
) -> Iterator[range]:
    words = np.flatnonzero(~table.has(ids, CONTROL | BLANK))
    first, stop = (int(words[0]), int(words[-1]) + 1) if len(words) else (0, len(ids))
    is_broken = table.spell(ids[-4:])[0].decode(errors="replace").endswith("\ufffd")
    found = 0
    for own, other in _blocks(ids, again):
        stored, redone = ids[own.start : own.stop], again[other.start : other.stop]
        is_blank = table.has(np.append(stored, redone), BLANK).all()
        is_first = own.start < _CUT_WORD * document.may_be_cut or (
            own.start == 0 and len(other) >= len(own)
        )
        is_at_an_edge = (
            own.start <= first or own.stop >= stop or any(np.isin([own.start, own.stop], edges))
        )
        if not (
            is_first
            or (is_broken and own.stop > len(ids) - _CUT_WORD)  # It was cut inside a character.
            or (is_blank and is_at_an_edge)
            or ((own.start < edges) & (edges < own.stop)).any()
        ):
            yield range(min(own.start, len(ids) - 1), max(own.stop, min(own.start + 1, len(ids))))
            if (found := found + 1) == _MOST_DIFFERENCES:
                return


def _blocks(ids: Ints, again: Ints) -> Iterator[tuple[range, range]]:
    """Yield the stretches in which two sequences differ, aligning only a window at each."""
    own = other = 0
    while True:
        same = shared_length(ids[own : own + 64 * _WINDOW], again[other : other + 64 * _WINDOW])
        own, other = own + same, other + same
        if own == len(ids) and other == len(again):
            return
        if same < 64 * _WINDOW:
            windows = ids[own : own + _WINDOW].tolist(), again[other : other + _WINDOW].tolist()
            block = next(
                b for b in Levenshtein.opcodes(*windows).as_matching_blocks() if b.a or b.b
            )
            yield range(own, own + block.a), range(other, other + block.b)
            own, other = own + block.a, other + block.b
