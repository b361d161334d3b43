"""Find the faults in one sequence of ids, and count its tokens."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokviz.analysis.audit.id_table import ABSENT, BLANK, END, SEPARATOR, UNKNOWN, IdTable
from tokviz.loading.ids import MASKED
from tokviz.model.text import Ints, Mask

Faults = dict[str, Ints]
"""For each code, the positions of the tokens at fault."""


@dataclass
class TokenSequence:
    """What a model is given of one row. A row of preference data has two."""

    ids: Ints
    trained: Mask | None = None
    """None if the row has no mask, and so all is trained."""
    attended: Mask | None = None
    labels: Ints | None = None
    starts: Ints | None = None
    """Where each document starts, if the row says so."""
    should_end: bool = True
    """False for a text to which a trainer may yet add EOS, and for a cut from a stream."""
    in_a_shard: bool = False
    """Such a document has no padding, and must end in an end token whatever its mask."""
    text: str | None = None
    """What tokviz encoded. None for stored ids."""
    title: str = ""
    faults: Faults = field(default_factory=dict)
    """Those that only the text shows."""
    loss_detail: str = ""
    """What was lost, if `text-lost` is among those."""
    target_tokens: int | None = None
    """The number of labels, if they are an encoder-decoder's output and not the ids again."""


class Checked(NamedTuple):
    faults: Faults
    lengths: list[int]
    """Of each document, without padding."""
    trained: int
    cut: int
    trained_cut: int
    padding: Mask | None


def check(sequence: TokenSequence, table: IdTable, max_len: int | None) -> Checked:
    """Check each document of a sequence. Where one fault brings another, report the first."""
    ids, trained, faults = sequence.ids, sequence.trained, dict(sequence.faults)
    flags = table.flags_of(ids)
    any_flags = int(np.bitwise_or.reduce(flags, initial=0))

    def note(code: str, positions: Ints) -> None:
        if len(positions):
            faults[code] = (
                np.concatenate([faults[code], positions]) if code in faults else positions
            )

    if any_flags & ABSENT:
        note("id-out-of-range", np.flatnonzero(flags & ABSENT))
    if sequence.labels is not None:
        note("labels-differ", _differing_labels(ids, sequence.labels))
    has_sound_mask = trained is not None and "labels-differ" not in faults

    padding = (
        _padding(sequence, flags, table)
        if not sequence.in_a_shard and sequence.text is None
        else None
    )
    positions = np.arange(len(ids))
    if padding is not None:
        if trained is not None and has_sound_mask:
            note("padding-trained", np.flatnonzero(trained & padding))
        positions = np.flatnonzero(~padding)
        ids, flags = ids[positions], flags[positions]
        trained = None if trained is None else trained[positions]
    if any_flags & UNKNOWN and sequence.text is None:
        note("text-lost", positions[flags & UNKNOWN > 0])

    lengths, cut, trained_cut = [], 0, 0
    for start, stop in pairwise(_document_edges(sequence, positions, flags, any_flags)):
        lengths.append(stop - start)
        places, own = positions[start:stop], None if trained is None else trained[start:stop]
        if stop - start > 1 and ids[start] == ids[start + 1] == table.bos:
            note("double-bos", places[:2])
        mask = own if has_sound_mask else None
        if mask is not None and not mask.any():
            note("nothing-trained", places)
            mask = None
        if sequence.should_end and table.has_ends:
            code, at = _ending_fault(flags[start:stop], mask, sequence.in_a_shard)
            note(code, places[at])
        if max_len is not None and stop - start > max_len:
            note("over-length", places[max_len:])
            lost = places[max_len:] if own is None else places[max_len:][own[max_len:]]
            note("answer-cut", lost[: 0 if own is None else None])
            cut, trained_cut = cut + stop - start - max_len, trained_cut + len(lost)
    if not lengths and sequence.trained is not None:  # It is all padding.
        note("nothing-trained", np.arange(len(sequence.ids)))
    count = len(ids) if sequence.trained is None else int(np.count_nonzero(sequence.trained))
    if sequence.target_tokens is not None:
        count, trained_cut = sequence.target_tokens, 0
    return Checked(faults, lengths, count, cut, trained_cut, padding)


def _differing_labels(ids: Ints, labels: Ints) -> Ints:
    """Return where a label is neither masked nor its id. A lacking or a spare one counts too."""
    shared = min(len(ids), len(labels))
    differing = np.flatnonzero((labels[:shared] != ids[:shared]) & (labels[:shared] != MASKED))
    return differing if len(ids) == len(labels) or len(differing) else np.array([len(ids) - 1])


def _padding(sequence: TokenSequence, flags: Ints, table: IdTable) -> Mask | None:
    """Go by the attention mask, or else by a run of the padding token at either end."""
    ids = sequence.ids
    if sequence.attended is not None and not sequence.attended.all():
        return ~sequence.attended
    if not len(ids):
        return None
    # The unknown token pads too, but only outside BOS and EOS is it sure to be padding.
    first_pads, last_pads = (ids[at] in table.pads or flags[at] & UNKNOWN for at in (0, -1))
    if not (first_pads or last_pads):
        return None
    padding = np.zeros(len(ids), bool)
    if last_pads:
        others = np.flatnonzero(ids != ids[-1])
        start = int(others[-1]) + 1 if len(others) else 0
        # Where padding is EOS, the first of the run is real, unless the text has ended before it.
        words = flags[:start][flags[:start] & BLANK == 0]
        has_ended = len(words) and words[-1] & END
        is_real = flags[-1] & END and not (has_ended and start < len(ids) - 1)
        padding[start + bool(is_real) :] = has_ended or ids[-1] in table.pads
    count = int(np.argmax(ids != ids[0]))
    if first_pads and (ids[0] in table.pads or ids[count] == table.bos):
        # A text can start with one EOS. Where that is BOS too, two are a doubled BOS.
        may_be_real = (2 if ids[0] == table.bos else 1) if flags[0] & END else 0
        padding[: count - (ids[0] == table.bos) if count > may_be_real else 0] = True
    return padding if padding.any() else None


def _document_edges(
    sequence: TokenSequence, positions: Ints, flags: Ints, any_flags: int
) -> list[int]:
    """Return where each document starts among the tokens that are no padding, and their number."""
    if sequence.starts is not None:
        starts = positions.searchsorted(sequence.starts).tolist()
    elif any_flags & SEPARATOR and sequence.text is None and _is_all_trained(sequence, positions):
        is_separator = flags & SEPARATOR > 0
        is_start = is_separator[:-1] & ~is_separator[1:]
        is_start[: int(np.argmin(is_separator))] = False  # Those at the start open the text.
        words = np.flatnonzero(flags & BLANK == 0)
        starts = (np.flatnonzero(is_start[: words[-1] if len(words) else 0]) + 1).tolist()
    else:
        starts = []
    return sorted({0, *starts, len(positions)})


def _is_all_trained(sequence: TokenSequence, positions: Ints) -> bool:
    return sequence.trained is None or bool(sequence.trained[positions].all())


def _ending_fault(flags: Ints, trained: Mask | None, in_a_shard: bool) -> tuple[str, Ints]:
    """Look for an end token at or after the last trained word, and for one that is trained."""
    is_word = flags & BLANK == 0
    words = np.flatnonzero(is_word if trained is None or in_a_shard else is_word & trained)
    ends = np.flatnonzero(flags & END)
    last = words[-1] if len(words) else 0
    if not len(ends) or ends[-1] < last:
        return "missing-eos", np.array([last])
    if trained is None or trained[ends].any():
        return "", ends[:0]
    return "eos-not-trained", ends[ends >= last][:1]
