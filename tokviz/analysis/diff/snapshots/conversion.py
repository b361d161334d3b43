"""Compare a GGUF file with a snapshot of another format, or the reverse.

Their steps are not comparable, but the added tokens, the token types and the template are. Of the
other pieces a snapshot has only digests. So the recorded side is assumed to have the present
side's pieces at its ids, and the digests say whether that is so.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tokviz.analysis.diff.changes.change import (
    Change,
    PipelineChange,
    Presence,
    TableChange,
    VocabularyChange,
)
from tokviz.analysis.diff.changes.settings import (
    added_token_changes,
    align_steps,
    step_changes,
    type_changes,
)
from tokviz.analysis.diff.growth import all_ids
from tokviz.analysis.diff.snapshots import file, fingerprint
from tokviz.analysis.diff.snapshots.fingerprint import Row
from tokviz.formats.gguf import converter
from tokviz.formats.gguf.token_types import type_name
from tokviz.formats.gguf.vocabulary import NO_TEXT
from tokviz.model.definition import TEXT_SLOT, Definition, Stage, Step
from tokviz.model.piece import FALLBACK_SPELLING, PieceKind
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

_WITH_CLASS = "sentencepiece-class"
"""Its definition leaves out the control and user-defined pieces of the model within."""
_STATES_ITS_TEMPLATE = ("huggingface", "sentencepiece", _WITH_CLASS)


class _Side(NamedTuple):
    definition: Definition
    assumed: frozenset[str] = frozenset()
    """The pieces that were taken from the other side, if the digests do not confirm them."""

    @property
    def model(self) -> Step:
        return next(iter(self.definition.steps_of(Stage.MODEL)), {})


@dataclass(frozen=True)
class RecordedConversion:
    """The changes from a snapshot to the present tokenizer, of which just one is a GGUF file."""

    changes: list[Change]
    ids_kept: bool | None
    gaps: list[str]
    """What could not be compared, in words."""
    token_ids: tuple[Mapping[str, int], Mapping[str, int]]

    @classmethod
    def of(cls, rows: list[Row], present: Definition) -> "RecordedConversion | None":
        """Return None if the snapshot records too little."""
        if file.version_of(rows) < 3 or not any("id_ranges" in row for row in rows):
            return None
        recorded = _with_assumed_pieces(rows, present)
        tables = fingerprint.changed_tables(rows, replace(recorded, merges=present.merges))
        pieces = [c for c in tables if c.key in ("vocabulary.changed", "ids.renumbered")]
        assumed = frozenset(recorded.ids.keys() - recorded.added.keys() if pieces else ())
        old, new = _Side(recorded, assumed), _Side(present)
        gguf_is_new = present.token_types is not None
        original, gguf = (old, new) if gguf_is_new else (new, old)

        changes = _token_changes(original, gguf, gguf_is_new)
        if further := _further_pieces(recorded, present):
            changes.append(VocabularyChange(Presence.ADDED, further, {}, len(further) > 1))
        gaps = []
        # Only BPE is spelled alike in both, so that another digest means other pieces.
        if recorded.family == present.family and old.model["type"] == new.model["type"]:
            changes += [_counted_without_padding(c, recorded, present) for c in pieces]
            changes += [c for c in tables if c.key == "merges.changed"]
        else:
            gaps += ["the model's pieces"] * bool(pieces)
            gaps += ["scores and merges"] * any(
                row["count"] for row in rows if row.get("table") in ("scores", "merges")
            )
        if original.definition.family == _WITH_CLASS:
            gaps.append("the types of the SentencePiece model's own pieces")
        if original.definition.family in _STATES_ITS_TEMPLATE:
            aligned = align_steps(_templates(recorded), _templates(present))
            changes += step_changes(Stage.POST_PROCESSOR, aligned)
        before, after = all_ids(recorded), all_ids(present)
        lost = [t for t in recorded.added if before[t] != after.get(t)]
        ids_kept = None if pieces or lost else True
        if any(change.key in ("ids.added_tokens", "ids.renumbered") for change in changes):
            ids_kept = False
        return cls(changes, ids_kept, gaps, (before, after))

    @property
    def notice(self) -> Notice:
        gaps = listing([*self.gaps, "normalization", "pre-tokenization", "added tokens' flags"], 8)
        sentence = (
            f"Just one of the two is a GGUF file, so only the stored texts test {gaps}. Decoding "
            "was not compared. `tokviz diff` on the two tokenizers tries more."
        )
        return Notice("only-stored-texts", sentence)

    def behind(self, text: str, old_ids: list[int], new_ids: list[int]) -> list[int]:
        """Return the indices of the changes that show in the two sides' ids for a text."""
        before, after = self.token_ids

        def shows(token: str) -> bool:
            old, new = before.get(token, -1), after.get(token, -1)
            return token in text and old_ids.count(old) != new_ids.count(new)

        return [
            index
            for index, change in enumerate(self.changes)
            if isinstance(change, PipelineChange) or any(map(shows, change.affected_tokens))
        ]


def _with_assumed_pieces(rows: list[Row], present: Definition) -> Definition:
    """Return the recorded definition, with the present pieces wherever it does not name its own."""
    added, types = fingerprint.recorded_added_tokens(rows), fingerprint.recorded_types(rows)
    known = all_ids(present)
    own = {t: id for t in types or () if t not in known and (id := converter.padding_id(t))}
    own |= {token: flags["id"] for token, flags in added.items()}
    spellings = {id: piece for piece, id in known.items() if piece not in own}
    spellings |= {id: token for token, id in own.items()}
    (ranges,) = (row["id_ranges"] for row in rows if "id_ranges" in row)
    ids = {p: id for id, p in spellings.items() if any(a <= id <= b for a, b in ranges)}
    (family,) = (row["family"] for row in rows if "family" in row)
    steps = fingerprint.recorded_steps(rows, present)
    return Definition(family, steps, ids, added=added, token_types=types)


def _further_pieces(recorded: Definition, present: Definition) -> dict[str, int]:
    """Return the model's pieces at ids that the recorded side lacks, or only pads."""
    taken = {id for piece, id in all_ids(recorded).items() if not _is_padding(piece, recorded)}
    further = {p: id for p, id in present.ids.items() if id not in taken and p not in recorded.ids}
    return {
        piece: id
        for piece, id in further.items()
        if not (piece in present.added or piece.startswith(NO_TEXT) or _is_padding(piece, present))
    }


def _is_padding(token: str, side: Definition) -> bool:
    types = side.token_types
    return types is not None and (
        types.get(token) == "unused" or converter.padding_id(token) is not None
    )


def _counted_without_padding(change: Change, recorded: Definition, present: Definition) -> Change:
    """Count the pieces of both sides alike: with the added tokens, and without the padding."""
    assert isinstance(change, TableChange)

    def correction(side: Definition) -> int:
        padding = sum(converter.padding_id(token) is not None for token in side.token_types or ())
        return len(side.added.keys() - side.ids.keys()) - padding

    old, new = change.old_count + correction(recorded), len(present.ids) + correction(present)
    return replace(change, old_count=old, new_count=new)


def _token_changes(original: _Side, gguf: _Side, gguf_is_new: bool) -> list[Change]:
    """List the tokens of a wrong type, the added tokens of just one side, and those that moved."""
    ours, theirs = all_ids(original.definition), all_ids(gguf.definition)
    stored_types = gguf.definition.token_types or {}
    retyped: dict[str, tuple[str, str]] = {}
    only_ours: dict[str, Step] = {}
    matched: set[str] = set()
    has_moved = False
    for token, stored_as in _counterparts(original, gguf):
        kind, is_added = _kind(original, token), token in original.definition.added
        if stored_as is None:
            only_ours |= {token: {}} if is_added else {}
            continue
        matched.add(stored_as)
        has_moved |= is_added and ours[token] != theirs[stored_as]
        stored = stored_types.get(stored_as, "normal")
        fitting = converter.fitting_types(
            token,
            kind,
            is_added,
            from_sentencepiece=original.definition.family.startswith("sentencepiece"),
            to_sentencepiece=gguf.definition.family == "gguf-sentencepiece",
        )
        is_unknowable = original.definition.family == _WITH_CLASS and kind is PieceKind.NORMAL
        if stored in map(type_name, fitting) or is_unknowable:
            continue
        if is_added and stored_as in gguf.assumed and stored == "normal":
            only_ours[token] = {}
        elif token in original.assumed and stored_as in gguf.definition.added:
            matched.remove(stored_as)
        else:
            types = converter.kind_name(kind), stored
            retyped[token] = types if gguf_is_new else (types[1], types[0])
    only_theirs: dict[str, Step] = {
        token: {}
        for token in gguf.definition.added
        if token not in matched and converter.padding_id(token) is None
    }
    old, new = (only_ours, only_theirs) if gguf_is_new else (only_theirs, only_ours)
    moves = [TableChange(Stage.IDS, "added_tokens")] * has_moved
    return [*type_changes(retyped), *added_token_changes(old, new), *moves]


def _counterparts(original: _Side, gguf: _Side) -> Iterator[tuple[str, str | None]]:
    """Yield each piece that is not plain text on both sides, with its spelling in the GGUF file."""
    theirs, is_word_piece = all_ids(gguf.definition), gguf.model.get("type") == "WordPiece"
    by_id = {id: token for token, id in theirs.items()}
    for token, id in all_ids(original.definition).items():
        there = by_id.get(id, "")
        is_typed = there in (gguf.definition.token_types or ()) or there in gguf.definition.added
        if token.startswith(NO_TEXT) or (not is_typed and _kind(original, token) == "normal"):
            continue
        if converter.is_same_spelling(token, there, is_word_piece):
            yield token, there
        else:
            yield token, token if token in theirs else None


def _kind(original: _Side, token: str) -> PieceKind:
    if token == original.model.get("unk_token"):
        return PieceKind.UNKNOWN
    if flags := original.definition.added.get(token):
        return PieceKind.SPECIAL if flags.get("special", True) else PieceKind.ADDED
    is_byte = original.model.get("byte_fallback") and FALLBACK_SPELLING.fullmatch(token)
    return PieceKind.BYTE_FALLBACK if is_byte else PieceKind.NORMAL


def _templates(definition: Definition) -> Sequence[Step]:
    steps = definition.steps_of(Stage.POST_PROCESSOR)
    return [step for step in steps if step["type"] == "Template" and step["tokens"] != [TEXT_SLOT]]
