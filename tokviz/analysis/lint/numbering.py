"""Check the ids: gaps, duplicates, and ids that a file states twice and differently."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from tokviz.analysis.lint.finding import FileFix, Finding
from tokviz.analysis.lint.inspecting import first_showing
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.readings import PieceNamer, Speller, as_spelled
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.wording import counted, listing


def id_gaps(backend: Backend) -> Iterator[Finding]:
    """Report numbers below the highest id that no piece has."""
    ids = np.array([piece.id for piece in backend.pieces], np.int64)
    if not len(ids):
        return
    gaps = np.setdiff1d(np.arange(ids.max()), ids)
    if len(gaps):
        yield Finding(
            "id-gap",
            "warning",
            f"The ids skip {counted(len(gaps), 'number')}: {listing([str(id) for id in gaps])}.",
            f"An embedding matrix of {len(ids):,} rows, one per piece, is too small.",
            f"Size it for {ids.max() + 1:,} ids, or renumber the pieces.",
        )


def duplicate_ids(backend: Backend) -> Iterator[Finding]:
    """Report pieces of the model that share an id."""
    ids = backend.definition.ids if backend.definition else {}
    pieces_per_id = Counter(ids.values())
    sharing = [piece for piece, id in ids.items() if pieces_per_id[id] > 1]

    def message(name: PieceNamer) -> str:
        named = [f"{name(piece)} ({ids[piece]})" for piece in sharing]
        return f"Several pieces have one id: {listing(named, 4)}."

    if sharing:
        yield Finding(
            "duplicate-id",
            "error",
            message(as_spelled),
            "The model cannot tell them apart, and only one of them can be decoded.",
            "Give each piece an id of its own.",
            message_with_readings=message(Speller.of(backend).name),
        )


def misdeclared_ids(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report each place in the file, such as the template, that gives a token the wrong id."""
    backend = handle.backend
    declared_ids = backend.definition.declared_ids if backend.definition else ()
    faults_by_place: dict[str, list[str]] = {}
    wrong_ids: dict[str, set[int]] = {}
    lacks_a_token = set()
    for place, token, declared in dict.fromkeys(declared_ids):
        actual = backend.find(token)
        if actual != declared:
            truth = "is not in the vocabulary" if actual is None else f"is {actual}"
            fault = f"{token} the id {declared}, though it {truth}"
            faults_by_place.setdefault(place, []).append(fault)
            wrong_ids.setdefault(place, set()).add(declared)
            if actual is None:
                lacks_a_token.add(place)
    for place, faults in faults_by_place.items():
        message = f"The {place} gives {listing(faults)}."
        if place == "list of added tokens":
            yield Finding(
                "added-id-mismatch",
                "warning",
                message,
                "The library renumbers them on load, so other loaders give other ids.",
                "Close the gap in the ids.",
            )
        else:
            fix = FileFix.TEMPLATE_IDS if place == "template" else FileFix.PADDING_ID
            yield Finding(
                "template-id-mismatch",
                "error" if place == "template" else "warning",
                message,
                "Texts get another token there than the one that is named.",
                f"Correct the id in the {place}.",
                example="a",
                inspect_text=first_showing(handle, ["a"], partial(_inserts, wrong_ids[place])),
                fix=None if place in lacks_a_token else fix,
            )


def _inserts(ids: set[int], result: Tokenization) -> bool:
    return any(token.inserted and token.id in ids for token in result.tokens)
